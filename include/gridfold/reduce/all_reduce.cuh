// all_reduce and reduce.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/reduce/options.cuh>

namespace gridfold {

namespace detail {

template <ordering Order, class Group, class E>
GRIDFOLD_DEVICE state_t<E> fold_estimates(const Group& group, const E& estimator, const state_t<E>& own,
                                          workspace_ref workspace) {
  if constexpr (group_traits<Group>::is_grid && is_leaf<E>) {
    static_assert(max_cooperative_blocks + max_block_threads < 1 << 14);
    return E::by_plain_sums(own, [&](double2 pair) {
      const reducer_t<sum, double2> adder{};
      return detail::group_fold<Order>(group, adder, adder.lift(pair, 0), workspace);
    });
  } else {
    return detail::group_fold<Order>(group, estimator, own, workspace);
  }
}

// Every thread of the group gets the same estimate, so all or none go on to the real fold.
template <ordering Order, class Group, class Input, class R>
GRIDFOLD_DEVICE typename R::result estimate_or_fold(const group_input<Group, Input>& items, const R& reducer,
                                                    workspace_ref workspace) {
  const auto estimator = detail::estimator_of(reducer);
  const auto finish = [&](const auto& own, const auto& real_own) {
    const auto estimate = detail::fold_estimates<Order>(items.group, estimator, own, workspace);
    if (GRIDFOLD_LIKELY(detail::is_certain<R>(estimate))) return estimator.finish(estimate);
    return reducer.finish(detail::group_fold<ordering::relaxed>(items.group, reducer, real_own(), workspace));
  };
  if constexpr (R::has_own_folds && group_traits<Group>::has_whole_blocks) {
    return own_folds<R>::with_estimate(items, finish);
  } else if constexpr (input_traits<Input>::is_repeatable) {
    return finish(items.fold(estimator), [&] { return items.fold(reducer); });
  } else {
    return reducer.finish(detail::group_fold<Order>(items.group, reducer, items.fold(reducer), workspace));
  }
}

template <ordering Order, class Options, class Group, class Input, class Op>
GRIDFOLD_DEVICE auto all_reduce([[maybe_unused]] const Group& group, [[maybe_unused]] const Input& input,
                                [[maybe_unused]] const Op& op, [[maybe_unused]] Options options) {
  if constexpr (Options::template suit<Group>() && check_input<Input>()) {
    const auto reducer = detail::reducer_for<Input, int32_t>(op); // co-resident threads have 32-bit ranks
    const auto items = detail::input_of(group, input);
    if constexpr (is_estimated<cuda::std::remove_const_t<decltype(reducer)>, outcome_for_t<Input, Op>>) {
      return detail::estimate_or_fold<Order>(items, reducer, options.workspace);
    } else {
      return items.template outcome<Op>()(
          reducer, detail::group_fold<Order>(group, reducer, items.fold(reducer), options.workspace));
    }
  } else {
    return 0;
  }
}

} // namespace detail

/// Reduces the input across the group, and gives every thread the result, with the same bits.
///
/// Every thread of the group calls it. The operator must be associative. The same launch gives the same bits.
/// On a group of several warps it is a barrier on exit, and may be called again at once.
///
/// The options are a workspace, and then gridfold::relaxed. A grid needs the workspace and a cooperative launch; other
/// groups ignore it. If it is relaxed, a cluster's or grid's call does not make other blocks' writes visible.
template <class Group, class Input, class Op, class... Options>
GRIDFOLD_DEVICE auto all_reduce(const Group& group, const Input& input, const Op& op, Options... options) {
  return detail::all_reduce<detail::options_t<Options...>::order>(group, input, op, detail::options_of(options...));
}

/// As all_reduce, but gives a cuda::std::optional that is filled in rank 0 only, and is not a barrier.
template <class Group, class Input, class Op, class... Options>
GRIDFOLD_DEVICE auto reduce(const Group& group, const Input& input, const Op& op, Options... options) {
  const auto result = detail::all_reduce<detail::ordering::relaxed>(group, input, op, detail::options_of(options...));
  using optional = cuda::std::optional<cuda::std::remove_const_t<decltype(result)>>;
  if constexpr (detail::group_traits<Group>::is_group) {
    if (group.thread_rank() == 0) return optional(result);
  }
  return optional();
}

} // namespace gridfold
