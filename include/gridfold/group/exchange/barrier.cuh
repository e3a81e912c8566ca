// The barrier between the blocks of a cooperative grid.
#pragma once

#include <gridfold/group/exchange/epoch.cuh>
#include <gridfold/group/exchange/ordering.cuh>

namespace gridfold::detail {

// An acquire holds the thread until its add has returned.
template <waiting When>
inline constexpr memory_order arriving = When == waiting::at_once ? memory_order::acq_rel : memory_order::release;

// What a wait needs of its arrival: the barrier's word before the block arrived.
struct arrival {
  uint32_t before = 0;
};

// A barrier on one word, for one thread of each block. The arrivals add up to 2^31, so the last flips the word's top
// bit. It stands in for grid.sync(), so that the protocol needs nothing but the workspace.
template <waiting When>
struct flip_barrier {
  global_atomic<uint32_t> arrivals;
  uint32_t share;

  GRIDFOLD_DEVICE flip_barrier(uint32_t& counter, unsigned member, unsigned members = resident_blocks())
      : arrivals(counter), share(member == 0 ? top_bit<uint32_t> + 1 - members : 1) {}

  [[nodiscard]] GRIDFOLD_DEVICE arrival arrive() const { return {arrivals.fetch_add<arriving<When>>(share)}; }

  // Waiting for the add to return keeps polls from queueing ahead of it, and the last block need not poll at all.
  GRIDFOLD_DEVICE void wait(arrival own) const {
    const uint32_t before = own.before;
    for (uint32_t seen = When == waiting::at_once ? before + share : before; (seen ^ before) >> 31 == 0;) {
      seen = arrivals.load<memory_order::acquire>();
    }
  }
};

// Every thread of the grid. It takes no epoch.
GRIDFOLD_DEVICE void grid_barrier(workspace_layout layout) {
  block_scope::sync(); // the block's writes come before its arrival
  if (block_scope::rank() == 0) {
    const flip_barrier<waiting::at_once> barrier(layout.header().barrier[0], resident_block());
    barrier.wait(barrier.arrive());
  }
  block_scope::sync(); // every block has arrived
}

// An epoch's barrier, for one warp of each block. A block barrier precedes the arrival, and another follows the wait.
template <waiting When, warps Shape = warps::whole>
struct epoch_barrier {
  epoch now;
  unsigned member = now.block, members = resident_blocks(); // of those who arrive

  [[nodiscard]] GRIDFOLD_DEVICE arrival arrive() const {
    arrival own;
    each_replica<Shape>(now.replicas(), [&](unsigned replica) {
      const arrival seen = at(replica).arrive();
      if (replica == lane_in_block()) own = seen;
    });
    return own;
  }

  // For a warp that will wait in the place of the one that arrives. Until the block has arrived, this is as good as
  // what arrive() gives.
  [[nodiscard]] GRIDFOLD_DEVICE arrival expect() const { return {now.needs.replicated ? 0 : at(0).arrivals.load()}; }

  GRIDFOLD_DEVICE void wait(arrival own) const {
    if (lane_in_block() == 0) at(0).wait(own);
  }

 private:
  // A small grid's barrier has a fixed word, so its fence need not wait for the epoch to be read. Replicas must be
  // fresh, since a block's adds to them may land in any order.
  [[nodiscard]] GRIDFOLD_DEVICE flip_barrier<When> at(unsigned replica) const {
    return {now.needs.replicated ? reinterpret_cast<uint32_t&>(now.accumulator(now.needs.sums, replica, 0))
                                 : now.layout.header().barrier[0],
            member, members};
  }
};

} // namespace gridfold::detail
