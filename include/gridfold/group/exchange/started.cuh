// A grid's fold in two halves. Between them a block's record of the turn bears a mark, which stops other grid calls.
#pragma once

#include <gridfold/group/exchange/grid.cuh>

namespace gridfold::detail {

// An unusual grid makes the whole fold at the start, and keeps the total.
template <ordering Order, class R>
class started_fold {
  using choices = exchanges_for<Order, waiting::later, R>;

 public:
  GRIDFOLD_DEVICE explicit started_fold(workspace_layout layout) : turn_(layout, waiting::later) {}

  template <class Own>
  GRIDFOLD_DEVICE void start(const R& reducer, const Own& own) {
    if (GRIDFOLD_UNLIKELY(!is_usual_grid<R>(turn_.layout()))) {
      total_ = detail::unusual_grid_fold(reducer, own, turn_.layout());
      turn_.read_if(block_scope::rank() == 0);
    } else {
      choices::choose([&](auto exchange) { exchange.start(turn_, reducer, own); });
    }
    turn_.mark_started(true);
  }

  GRIDFOLD_DEVICE state_t<R> finish(const R& reducer) {
    if (GRIDFOLD_UNLIKELY(!is_usual_grid<R>(turn_.layout()))) {
      turn_.mark_started(false);
      block_scope::sync(); // the next call reads the record
      return total_;
    }
    const state_t<R> total = choices::choose([&](auto exchange) { return exchange.finish(turn_, reducer); });
    turn_.end();
    block_scope::sync(); // the totals and the turn are read, before the wait for another workspace writes them
    return total;
  }

 private:
  grid_turn turn_;
  state_t<R> total_{};
};

} // namespace gridfold::detail
