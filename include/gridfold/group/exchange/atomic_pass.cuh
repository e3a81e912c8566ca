// Folds across a grid in an ordinary launch, with one atomic for each block.
#pragma once

#include <gridfold/group/exchange/meeting.cuh>
#include <gridfold/group/scope_fold.cuh>
#include <gridfold/operators/atomic_target.cuh>
#include <gridfold/operators/output.cuh>

namespace gridfold::detail {

// Lets every block of an ordinary launch combine into one target. The first block to start fills the target and opens
// the gate, and the last to leave reads the total. One thread of each block makes the calls.
class target_gate {
 public:
  GRIDFOLD_DEVICE explicit target_gate(workspace_layout layout) : header_(layout.header()) {}

  template <class Fill>
  GRIDFOLD_DEVICE void arrive(unsigned blocks, const Fill& fill) const {
    if (take_ticket(header_.ticket[0], blocks) != 0) return;
    fill();
    remaining().store<memory_order::release>(blocks);
  }

  // True in the last block, which then sees every block's update. The gate is shut again by then.
  template <class Update>
  [[nodiscard]] GRIDFOLD_DEVICE bool pass(const Update& update) const {
    while (remaining().load<memory_order::acquire>() == 0) {
    }
    update();
    return remaining().fetch_add<memory_order::acq_rel>(~0U) == 1;
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<uint32_t> remaining() const { return global_atomic(header_.gate[0]); }

  workspace_header& header_;
};

// The target holds a whole result, so that must be what the blocks combine.
template <class R, class Result = typename R::result>
inline constexpr bool takes_atomic_pass = targets_of<R, Result*>::fit() == atomic_fit::fits &&
                                          !first_leaf_t<R>::transforms && !is_half<typename first_leaf_t<R>::result>;

// The atomic method: every block combines its total into a target in the workspace. A float sum's target is a double,
// since hundreds of float adds in a row would cost it a digit.
template <class R>
class atomic_pass {
  using target_reducer = cuda::std::conditional_t<is_float_sum<R>, plain_sum<double>, R>;
  using target = typename target_reducer::result;

 public:
  GRIDFOLD_DEVICE atomic_pass(workspace_layout layout, const R& reducer, bool empty)
      : reducer_(reducer), target_(reinterpret_cast<target*>(layout.header().atomic_target)), gate_(layout) {
    if (block_scope::rank() != 0) return;
    gate_.arrive(gridDim.x, [&] {
      const auto start =
          detail::convert<target>(reducer.finish(select(empty, detail::empty_state(reducer), reducer.identity())));
      *reinterpret_cast<words_of<target>*>(target_) = detail::to_words(start);
    });
  }

  template <class Own, class Out>
  GRIDFOLD_DEVICE void fold(const Own& own, const Out& out) const {
    const state_t<R> state = detail::fold_to_first_warp<warps::whole>(block_scope{}, reducer_, own);
    const auto update = [&] {
      if constexpr (is_float_sum<R>) {
        detail::combine_into(target_reducer{}, state, target_);
      } else {
        detail::combine_into(reducer_, state, target_);
      }
    };
    if (block_scope::rank() == 0 && gate_.pass(update))
      detail::deliver(out, detail::convert<typename R::result>(*target_));
  }

 private:
  const R& reducer_;
  target* target_;
  target_gate gate_;
};

} // namespace gridfold::detail
