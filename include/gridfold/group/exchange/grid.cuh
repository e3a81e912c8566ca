// Folds across a cooperative grid, by whichever exchange is fastest for the operator and the grid.
#pragma once

#include <gridfold/group/exchange/parted.cuh>
#include <gridfold/workspace/ref.cuh>

namespace gridfold::detail {

// Calls f with the exchange for a usual grid.
template <ordering Order, waiting When, class R, class F>
GRIDFOLD_DEVICE auto with_exchange(const F& f) {
  if constexpr (can_be_added<R> || can_be_parted<R>) {
    using without_replicas = parted_exchange<Order, When, R, false>;
    if (GRIDFOLD_LIKELY(without_replicas::serves_grid())) return f(without_replicas{});
  }
  if constexpr (can_be_added<R>) {
    return f(parted_exchange<Order, When, R, true>{});
  } else {
    if constexpr (word_count<state_t<R>> <= tuning::max_whole_tagged_words) {
      if (tagged_exchange<Order, When, R>::serves_grid()) return f(tagged_exchange<Order, When, R>{});
    }
    return f(counted_exchange<warps::whole, When, R>{});
  }
}

template <class R>
GRIDFOLD_DEVICE bool is_usual_grid(workspace_layout layout) {
  constexpr bool fixed_point = can_be_added<R> && part_types<R, double, float>::count > 0;
  const unsigned blocks = resident_blocks();
  return all_of(has_whole_warps(block_scope{}),
                in_range(blocks, 2, fixed_point ? fixed_point_words::max_blocks : max_cooperative_blocks),
                layout.holds(in_whole_pages(blocks) * unsigned{block_slots<R>}));
}

// The shapes that the fast exchanges leave out.
template <class R, class Own>
GRIDFOLD_DEVICE state_t<R> unusual_grid_fold(const R& reducer, const Own& own, workspace_layout layout) {
  require_cooperative_grid(layout, exchange_slots(opaque(resident_blocks()), block_slots<R>));
  if (resident_blocks() == 1) {
    started_call_check(layout).require_none();
    return broadcast_first(block_scope{}, detail::fold_to_first_warp<warps::any>(block_scope{}, reducer, own));
  }
  using exchange = counted_exchange<warps::any, waiting::at_once, R>;
  return exchange::finish(exchange::start(layout, reducer, own), reducer).end();
}

template <ordering Order, class R, class Own>
GRIDFOLD_DEVICE state_t<R> grid_fold(const R& reducer, const Own& own, workspace_ref workspace) {
  const workspace_layout layout(workspace);
  if (GRIDFOLD_UNLIKELY(!is_usual_grid<R>(layout))) return detail::unusual_grid_fold(reducer, own, layout);
  const auto fold = [&](auto exchange) { return exchange.finish(exchange.start(layout, reducer, own), reducer); };
  return detail::with_exchange<Order, waiting::at_once, R>(fold).end();
}

// The same in two halves. Between them the block's record bears a mark, which stops other grid calls. An unusual grid
// makes the whole fold at the start, and keeps the total.
template <ordering Order, class R>
class started_fold {
 public:
  template <class Own>
  GRIDFOLD_DEVICE started_fold(const R& reducer, const Own& own, workspace_layout layout) : sent_{{layout, false}} {
    if (GRIDFOLD_UNLIKELY(!is_usual_grid<R>(layout))) {
      total_ = detail::unusual_grid_fold(reducer, own, layout);
      sent_.read = {layout, block_scope::rank() == 0};
    } else {
      sent_ = detail::with_exchange<Order, waiting::later, R>(
          [&](auto exchange) { return exchange.start(layout, reducer, own); });
    }
    sent_.read.mark_started(true);
  }

  GRIDFOLD_DEVICE state_t<R> finish(const R& reducer) const { // NOLINT(modernize-use-nodiscard)
    if (GRIDFOLD_UNLIKELY(!is_usual_grid<R>(sent_.read.layout()))) {
      sent_.read.mark_started(false);
      block_scope::sync(); // the next call reads the record
      return total_;
    }
    const auto wait = [&](auto exchange) { return exchange.finish(sent_, reducer); };
    const state_t<R> total = detail::with_exchange<Order, waiting::later, R>(wait).end();
    block_scope::sync(); // the totals and the epoch are read, before the wait for another workspace writes them
    return total;
  }

 private:
  sent sent_;
  state_t<R> total_{};
};

} // namespace gridfold::detail
