// atomic_reduce: reduce within a group, then one atomic.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/operators/atomic_update.cuh>

namespace gridfold {
/// Reduces the input across the group and combines the result into `*target`, in global or shared memory, with one
/// relaxed atomic per group (per block, for a grid). It works in any launch, and is not a barrier.
///
/// Every thread of the group calls it. The caller initialises the target; empty input leaves it alone.
/// The operator must be commutative, with a 4- or 8-byte result as its accumulator, or an array of those.
/// Float sums and products depend on the order in which groups arrive.
template <class Group, class Input, class Op, class Target>
GRIDFOLD_DEVICE void atomic_reduce(const Group& group, const Input& input, const Op& op, const Target& target) {
  if constexpr (detail::check_group<Group>() && detail::check_input<Input>()) {
    using traits = detail::group_traits<Group>;
    const auto reducer = detail::reducer_for<Input>(op);
    constexpr bool combines =
        detail::can_combine_atomically<detail::reducer_for_t<Input, Op>>() && detail::is_finished<Op>;
    static_assert(
        combines,
        "gridfold: atomic_reduce takes commutative operators whose accumulator is their 4- or 8-byte result, and "
        "arrays of those. Use gridfold::single_pass_reduce for this one, or declare gridfold::commutative(op)");
    if constexpr (combines) {
      const auto items = detail::input_of(group, input);
      // No items have a state that is not quite the identity: a float sum's is +0.
      const bool updates = !detail::input_traits<Input>::may_be_empty || items.count != 0;
      if constexpr (traits::is_grid || (traits::has_whole_blocks && !traits::spans_blocks)) {
        const auto scope = traits::scope(group);
        const auto total = detail::fold_to_first_warp<detail::warps::tested>(scope, reducer, items.fold(reducer));
        if (scope.rank() == 0 && updates) detail::combine_into(reducer, total, target);
        scope.sync(); // the first warp is done with the warps' totals
      } else {
        const auto total = detail::group_fold<detail::ordering::relaxed>(group, reducer, items.fold(reducer));
        if (group.thread_rank() == 0 && updates) detail::combine_into(reducer, total, target);
      }
    }
  }
}

} // namespace gridfold
