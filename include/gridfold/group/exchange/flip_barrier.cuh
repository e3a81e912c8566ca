// The barrier between the blocks of a cooperative grid.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/core/bits.cuh>
#include <gridfold/group/exchange/ordering.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// An acquire holds the thread until its add has returned.
template <waiting When>
inline constexpr memory_order arriving = When == waiting::at_once ? memory_order::acq_rel : memory_order::release;

// A barrier on one word, for one thread of each block. The arrivals add up to 2^31, so the last flips the word's top
// bit. It stands in for grid.sync(), so that the protocol needs nothing but the workspace.
template <waiting When>
struct flip_barrier {
  global_atomic<uint32_t> arrivals;
  uint32_t share;

  GRIDFOLD_DEVICE flip_barrier(uint32_t& counter, unsigned block, unsigned blocks)
      : arrivals(counter), share(block == 0 ? top_bit<uint32_t> + 1 - blocks : 1) {}

  [[nodiscard]] GRIDFOLD_DEVICE uint32_t arrive() const { return arrivals.fetch_add<arriving<When>>(share); }

  // Waiting for the add to return keeps polls from queueing ahead of it, and the last block need not poll at all.
  GRIDFOLD_DEVICE void wait(uint32_t before) const {
    for (uint32_t seen = When == waiting::at_once ? before + share : before; (seen ^ before) >> 31 == 0;) {
      seen = arrivals.load<memory_order::acquire>();
    }
  }
};

GRIDFOLD_DEVICE void wait_for_all_blocks(workspace_layout layout, unsigned block, unsigned blocks) {
  const flip_barrier<waiting::at_once> barrier(layout.header().barrier[0], block, blocks);
  barrier.wait(barrier.arrive());
}

} // namespace gridfold::detail
