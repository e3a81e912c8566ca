// single_pass_reduce: a grid-wide reduction in an ordinary launch.
#pragma once

#include <gridfold/group/exchange/single_pass.cuh>
#include <gridfold/input/input.cuh>

#include <cuda/std/optional>

namespace gridfold {

/// Reduces the input across a grid of any size, in any launch. Gives a cuda::std::optional that is filled in one
/// thread of the grid.
///
/// Every thread of the grid calls it, and it is the launch's only use of the workspace. It is not a barrier.
/// The same launch gives the same bits.
template <class Grid, class Input, class Op>
GRIDFOLD_DEVICE auto single_pass_reduce(const Grid& grid, const Input& input, const Op& op, workspace_ref workspace) {
  static_assert(
      detail::group_traits<Grid>::is_grid,
      "gridfold: single_pass_reduce takes cooperative_groups::this_grid(). For a smaller group, use gridfold::reduce");
  if constexpr (detail::group_traits<Grid>::is_grid && detail::check_input<Input>()) {
    const auto reducer = detail::reducer_for<Input>(op);
    using R = cuda::std::remove_const_t<decltype(reducer)>;
    const detail::workspace_layout layout(workspace);
    const size_t needed = detail::grid_slots(detail::grid_blocks(), detail::block_slots<R>);
    if (GRIDFOLD_UNLIKELY(!layout.holds(needed))) {
      detail::fail(
          "gridfold: single_pass_reduce on this grid needs a 16-byte aligned workspace of %llu bytes, but it has "
          "%llu. Size it with gridfold::workspace_bytes<Op, Item>(blocks)\n",
          layout.bytes_for(needed), layout.bytes());
    }

    const detail::single_pass<detail::warps::tested> pass(layout);
    detail::state_t<R> total;
    const auto items = detail::input_of(grid, input);
    const auto outcome = items.template outcome<Op>();
    using optional = cuda::std::optional<decltype(outcome(reducer, total))>;
    if (pass.fold(reducer, items.fold(reducer), total)) return optional(outcome(reducer, total));
    return optional();
  } else {
    return cuda::std::optional<int>();
  }
}

} // namespace gridfold
