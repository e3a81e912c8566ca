// The size of a workspace for one operator and one grid.
#pragma once

#include <gridfold/workspace/layout.cuh>

namespace gridfold {

/// The size of a workspace in which `blocks` blocks can reduce items of type Item with Op, by any verb.
template <class Op, class Item>
GRIDFOLD_HOST_DEVICE constexpr size_t workspace_bytes(size_t blocks) {
  using R = detail::reducer_t<Op, detail::present_t<Item>>;
  // Segments need more for each block, but only a cooperative grid can make that call.
  const size_t for_segments = detail::min_of<size_t>(blocks, detail::max_cooperative_blocks) * detail::carry_slots<R>;
  return detail::workspace_layout::bytes_for(
      detail::max_of(detail::in_whole_pages(blocks) * detail::block_slots<R>, for_segments));
}

/// The same, with room for reduce_across and all_reduce_across to take vectors of `length` items in one round.
template <class Op, class Item>
GRIDFOLD_HOST_DEVICE constexpr size_t across_workspace_bytes(size_t blocks, size_t length) {
  using R = detail::reducer_t<Op, detail::present_t<Item>>;
  return detail::max_of(
      workspace_bytes<Op, Item>(blocks),
      detail::workspace_layout::bytes_for(blocks * detail::in_whole_pages(length) * detail::block_slots<R>));
}

} // namespace gridfold
