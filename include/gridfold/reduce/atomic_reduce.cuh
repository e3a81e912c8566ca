// atomic_reduce: reduce within a group, then one atomic.
#pragma once

#include <gridfold/operators/atomic_update.cuh>
#include <gridfold/reduce/all_reduce.cuh>

namespace gridfold {
namespace detail {

// A range with no items has a state that is not quite the identity: a float sum's is +0.
template <class Group, class Input>
GRIDFOLD_DEVICE bool is_known_empty([[maybe_unused]] const Group& group, [[maybe_unused]] const Input& input) {
  if constexpr (is_range<Input>) {
    return detail::checked_count(group, input) == 0;
  } else if constexpr (is_held<Input>) {
    return input.layout.is_empty();
  } else {
    return false;
  }
}

} // namespace detail

/// Reduces the input across the group and combines the result into `*target`, in global or shared memory, with one
/// relaxed atomic per group (per block, for a grid). It works in any launch, and is not a barrier.
///
/// Every thread of the group calls it. The caller initialises the target; empty input leaves it alone.
/// The operator must be commutative, with a 4- or 8-byte result as its accumulator, or an array of those.
/// Float sums and products depend on the order in which groups arrive.
template <class Group, class Input, class Op, class Target>
GRIDFOLD_DEVICE void atomic_reduce(const Group& group, const Input& input, const Op& op, const Target& target) {
  const auto reducer = detail::reducer_for<Input>(op);
  using R = cuda::std::remove_const_t<decltype(reducer)>;
  constexpr bool combines = detail::can_combine_atomically<R>() && !detail::is_partial_op<Op>;
  static_assert(
      combines,
      "gridfold: atomic_reduce takes commutative operators whose accumulator is their 4- or 8-byte result, and "
      "arrays of those. Use gridfold::single_pass_reduce for this one, or declare gridfold::commutative(op)");
  if constexpr (detail::check_group<Group>() && combines) {
    const bool empty = detail::is_known_empty(group, input);
    auto state = detail::thread_state(group, input, reducer);
    if constexpr (detail::level_of<Group> == detail::level::block || detail::level_of<Group> == detail::level::grid) {
      const auto scope = detail::scope_of(group);
      state = detail::fold_to_first_warp<detail::warps::tested>(scope, reducer, state);
      if (scope.rank() == 0 && !empty) detail::combine_into(reducer, state, target);
      scope.sync(); // the first warp is done with the warps' totals
    } else {
      state = detail::group_fold<detail::ordering::relaxed>(group, reducer, state, detail::no_workspace{});
      if (group.thread_rank() == 0 && !empty) detail::combine_into(reducer, state, target);
    }
  }
}

} // namespace gridfold
