// single_pass_reduce: a grid-wide reduction in an ordinary launch.
#pragma once

#include <gridfold/group/exchange/single_pass.cuh>
#include <gridfold/input/input.cuh>

#include <cuda/std/optional>

namespace gridfold {

/// Reduces the input across a grid of any size, in any launch. Gives a cuda::std::optional that is filled in one
/// thread of the grid.
///
/// Every thread of the grid calls it, except that threads may have returned if each brings its own items: one in every
/// block must remain. It is the launch's only use of the workspace, and is not a barrier. The same launch gives the
/// same bits.
template <class Grid, class Input, class Op>
GRIDFOLD_DEVICE auto single_pass_reduce(const Grid& grid, const Input& input, const Op& op, workspace_ref workspace) {
  static_assert(
      detail::group_traits<Grid>::is_grid,
      "gridfold: single_pass_reduce takes cooperative_groups::this_grid(). For a smaller group, use gridfold::reduce");
  if constexpr (detail::group_traits<Grid>::is_grid && detail::check_input<Input>()) {
    const auto reducer = detail::reducer_for<Input>(op);
    using R = cuda::std::remove_const_t<decltype(reducer)>;
    detail::single_pass<detail::kernel_of::caller, R> pass{detail::workspace_layout(workspace)};
    detail::state_t<R> total;
    const auto items = detail::input_of(grid, input);
    const auto outcome = items.template outcome<Op>();
    using optional = cuda::std::optional<decltype(outcome(reducer, total))>;
    if (pass.fold(reducer, items, total)) return optional(outcome(reducer, total));
    return optional();
  } else {
    return cuda::std::optional<int>();
  }
}

} // namespace gridfold
