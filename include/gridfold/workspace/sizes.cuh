// The size of a workspace for one operator and one grid.
#pragma once

#include <gridfold/workspace/layout.cuh>

namespace gridfold {

/// The size of a workspace in which `blocks` blocks can reduce items of type Item with Op, by any verb.
template <class Op, class Item>
GRIDFOLD_HOST_DEVICE constexpr size_t workspace_bytes(size_t blocks) {
  using R = detail::reducer_t<Op, detail::present_t<Item>>;

  const size_t cooperative =
      detail::min_of<size_t>(blocks, detail::max_cooperative_blocks) * detail::most_cooperative_slots<R>;
  return detail::workspace_layout::bytes_for(detail::largest_of(detail::in_whole_pages(blocks) * detail::block_slots<R>,
                                                                detail::tree_slots(blocks, detail::block_slots<R>),
                                                                cooperative));
}

} // namespace gridfold
