// all_reduce and reduce.
#pragma once

#include <gridfold/group/exchange/cluster.cuh>
#include <gridfold/group/exchange/grid.cuh>
#include <gridfold/input/input.cuh>

#include <cuda/std/optional>

namespace gridfold {
namespace detail {

// Gives every thread of the group the total of their states.
template <ordering Order, class Group, class R, class Own, class Workspace>
GRIDFOLD_DEVICE state_t<R> group_fold([[maybe_unused]] const Group& group, const R& reducer,
                                      [[maybe_unused]] const Own& own, [[maybe_unused]] Workspace workspace) {
  if constexpr (level_of<Group> == level::warp) {
    return detail::warp_fold(lanes_of(group), reducer, own);
  } else if constexpr (level_of<Group> == level::warp_run) {
    const auto scope = scope_of(group);
    scope.claim_barrier();
    const state_t<R> total = detail::scope_fold<warps::whole>(scope, reducer, own);
    scope.require_sole_user();
    return total;
  } else if constexpr (level_of<Group> == level::block) {
    return detail::scope_fold<warps::tested>(scope_of(group), reducer, own);
  } else if constexpr (has_radix_key<R>) { // keys all the way, rather than there and back at each level
    return radix_keys<R>::decode(
        detail::group_fold<Order>(group, typename radix_keys<R>::reducer{}, radix_keys<R>::encode(own), workspace));
  } else if constexpr (level_of<Group> == level::tile) {
    return detail::tile_fold(scope_of(group), reducer, own);
  } else if constexpr (level_of<Group> == level::cluster) {
    return detail::cluster_fold<Order>(group, reducer, own);
  } else if constexpr (check_workspace_given<Group, Workspace>()) {
    return detail::grid_fold<Order>(reducer, own, workspace);
  } else {
    return reducer.identity();
  }
}

template <ordering Order, class Group, class Input, class Op, class Workspace>
GRIDFOLD_DEVICE auto all_reduce([[maybe_unused]] const Group& group, const Input& input, [[maybe_unused]] const Op& op,
                                [[maybe_unused]] Workspace workspace) {
  if constexpr (check_group<Group>()) {
    const auto reducer = detail::reducer_for<Input, int32_t>(op); // co-resident threads have 32-bit ranks
    const auto outcome = detail::outcome_of<Op>(group, input);
    const auto own = detail::thread_state(group, input, reducer);
    if constexpr (level_of<Group> == level::block && is_exact<decltype(reducer)>) { // it is finished where it lies
      using result = decltype(outcome(reducer, own.state));
      if constexpr (is_float<result>) {
        return own.state.template round<result, lying::in_memory>();
      } else {
        return outcome(reducer, own.state);
      }
    } else {
      return outcome(reducer, detail::group_fold<Order>(group, reducer, own, workspace));
    }
  } else {
    return 0;
  }
}

template <class Group, class Input, class Op, class Workspace>
GRIDFOLD_DEVICE auto reduce(const Group& group, const Input& input, const Op& op, Workspace workspace) {
  const auto result = detail::all_reduce<ordering::relaxed>(group, input, op, workspace);
  using optional = cuda::std::optional<cuda::std::remove_const_t<decltype(result)>>;
  if constexpr (level_of<Group> != level::unsupported) {
    if (group.thread_rank() == 0) return optional(result);
  }
  return optional();
}

} // namespace detail

/// Reduces the input across the group, and gives every thread the result, with the same bits.
///
/// Every thread of the group calls it. The operator must be associative. The same launch gives the same bits.
/// On a group of several warps it is a barrier on exit, and may be called again at once.
/// A grid needs the workspace and a cooperative launch; other groups ignore it.
template <class Group, class Input, class Op>
GRIDFOLD_DEVICE auto all_reduce(const Group& group, const Input& input, const Op& op) {
  return detail::all_reduce<detail::ordering::barrier>(group, input, op, detail::no_workspace{});
}

template <class Group, class Input, class Op>
GRIDFOLD_DEVICE auto all_reduce(const Group& group, const Input& input, const Op& op, workspace_ref workspace) {
  return detail::all_reduce<detail::ordering::barrier>(group, input, op, workspace);
}

/// The same, but on a cluster or grid it does not make other blocks' writes visible.
template <class Group, class Input, class Op>
GRIDFOLD_DEVICE auto all_reduce(const Group& group, const Input& input, const Op& op, relaxed_t) {
  return detail::all_reduce<detail::ordering::relaxed>(group, input, op, detail::no_workspace{});
}

template <class Group, class Input, class Op>
GRIDFOLD_DEVICE auto all_reduce(const Group& group, const Input& input, const Op& op, workspace_ref workspace,
                                relaxed_t) {
  return detail::all_reduce<detail::ordering::relaxed>(group, input, op, workspace);
}

/// As all_reduce, but gives a cuda::std::optional that is filled in rank 0 only, and is not a barrier.
template <class Group, class Input, class Op>
GRIDFOLD_DEVICE auto reduce(const Group& group, const Input& input, const Op& op) {
  return detail::reduce(group, input, op, detail::no_workspace{});
}

template <class Group, class Input, class Op>
GRIDFOLD_DEVICE auto reduce(const Group& group, const Input& input, const Op& op, workspace_ref workspace) {
  return detail::reduce(group, input, op, workspace);
}

} // namespace gridfold
