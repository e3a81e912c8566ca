// A block's place in a cooperative grid, and the traps on a launch that is not one.
#pragma once

#include <gridfold/arch/limits.cuh>
#include <gridfold/arch/toolkit.cuh>
#include <gridfold/group/scope.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

GRIDFOLD_DEVICE unsigned lane_in_block() { return block_scope::rank() % warp_size; }
GRIDFOLD_DEVICE bool in_first_warp() { return block_scope::rank() < warp_size; }
GRIDFOLD_DEVICE bool in_last_warp() { return (block_scope::rank() | (warp_size - 1)) + 1 >= block_scope::size(); }

// A cooperative grid's sizes fit 32 bits.
GRIDFOLD_DEVICE unsigned resident_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
GRIDFOLD_DEVICE unsigned resident_block() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }

// is_valid() stays true in ordinary launches once their stream has had a cooperative one. Such a grid still gets the
// right result if it is all resident; one that is too large for any card of this many SMs is stopped here.
GRIDFOLD_DEVICE bool looks_cooperative() {
  constexpr unsigned most_threads_per_sm = 2048;
  constexpr unsigned most_blocks_per_sm = 32;
  const unsigned threads = min_of(resident_blocks(), max_cooperative_blocks + 1) *
                           max_of(block_scope::size(), most_threads_per_sm / most_blocks_per_sm);
  return all_of(cg::this_grid().is_valid(), threads <= sm_count() * most_threads_per_sm);
}

inline constexpr const char* needs_cooperative_launch =
    "gridfold: a grid-wide call needs a cooperative launch. Launch the kernel with gridfold::launch_persistent, or use "
    "gridfold::single_pass_reduce, which works in any launch\n";
inline constexpr const char* needs_wait =
    "gridfold: a grid-wide call came between start_all_reduce and its wait(). Wait first, or use another workspace\n";

GRIDFOLD_DEVICE void require_cooperative_grid(workspace_layout layout, size_t slots) {
  if (!looks_cooperative()) fail(needs_cooperative_launch);
  if (!layout.holds(slots) || resident_blocks() > max_cooperative_blocks) {
    fail(
        "gridfold: this call on %lld blocks needs a 16-byte aligned workspace of %lld bytes, but it has %lld at %#llx. "
        "Use a gridfold::workspace of the default size, or of gridfold::workspace_bytes<Op, Item>(blocks)\n",
        resident_blocks(), layout.bytes_for(slots), layout.bytes(), layout.address());
  }
}

} // namespace gridfold::detail
