// Folds across a grid in an ordinary launch, with one atomic for each block.
#pragma once

#include <gridfold/exchange/single_pass_protocol.cuh>
#include <gridfold/fold/scope_fold.cuh>
#include <gridfold/operators/atomic_update.cuh>
#include <gridfold/operators/output.cuh>

namespace gridfold::detail {

// The atomic method: every block combines its total into a cell in the workspace. A float sum's cell is a double,
// since hundreds of float adds in a row would cost it a digit.
template <class R>
class atomic_pass {
  using cell_reducer = cuda::std::conditional_t<is_float_sum<R>, plain_sum<double>, R>;
  using cell = typename cell_reducer::result;

 public:
  GRIDFOLD_DEVICE atomic_pass(workspace_layout layout, const R& reducer, bool empty)
      : reducer_(reducer), cell_(reinterpret_cast<cell*>(layout.header().cell)), gate_(layout) {
    if (block_scope::rank() != 0) return;
    gate_.arrive(gridDim.x, [&] {
      const auto start =
          detail::convert<cell>(reducer.finish(select(empty, detail::empty_state(reducer), reducer.identity())));
      *reinterpret_cast<words_of<cell>*>(cell_) = detail::to_words(start);
    });
  }

  template <class Own, class Out>
  GRIDFOLD_DEVICE void fold(const Own& own, const Out& out) const {
    const state_t<R> state = detail::final_block_fold<warps::whole>(reducer_, own);
    const auto update = [&] {
      if constexpr (is_float_sum<R>) {
        detail::combine_into(cell_reducer{}, state, cell_);
      } else {
        detail::combine_into(reducer_, state, cell_);
      }
    };
    if (block_scope::rank() == 0 && gate_.pass(update))
      detail::deliver(out, detail::convert<typename R::result>(*cell_));
  }

 private:
  const R& reducer_;
  cell* cell_;
  cell_gate gate_;
};

} // namespace gridfold::detail
