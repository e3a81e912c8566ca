// The size of a workspace for one operator and one grid.
#pragma once

#include <gridfold/workspace/layout.cuh>

namespace gridfold {

/// The size of a workspace in which `blocks` blocks can reduce items of type Item with Op, by any verb.
template <class Op, class Item>
GRIDFOLD_HOST_DEVICE constexpr size_t workspace_bytes(size_t blocks) {
  using R = detail::reducer_t<Op, detail::present_t<Item>>;
  // Only a cooperative grid reduces segments, or vectors, whose states move at least 16 bytes at a time.
  const size_t cooperative = detail::min_of<size_t>(blocks, detail::max_cooperative_blocks) *
                             detail::max_of<size_t>(detail::carry_slots<R>, 4);
  return detail::workspace_layout::bytes_for(
      detail::max_of(detail::in_whole_pages(blocks) * detail::block_slots<R>, cooperative));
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
