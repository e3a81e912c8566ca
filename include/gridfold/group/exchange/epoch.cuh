// An *epoch* is one call's use of a cooperative grid's workspace. Each takes fresh words, so that nothing needs a reset
// between calls. When they run out, the grid zeroes them all and a new *cycle* begins. docs/grid-exchange.md says why
// this is correct.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/group/exchange/cooperative.cuh>
#include <gridfold/group/exchange/tuning.cuh>

namespace gridfold::detail {

// What the epochs of a cycle use up.
struct cycle_words {
  static constexpr unsigned record_rows = 1024, record_group = 32;
  // An accumulator slot is room for one replica of a sum or a barrier. Consecutive ones stand far apart, and not by a
  // power of two, so that different slices of L2 serve them.
  static constexpr unsigned accumulator_words = 4 * line_words;

  word accumulators[tuning::accumulator_slots * accumulator_words];
  word tagged[2 * tuning::replicas * tuning::max_tagged_words * tuning::max_tagged_blocks];
  word tagged_table[tuning::tagged_table_words];
  uint32_t block_epochs[record_rows][max_cooperative_blocks / record_rows]; // each block's next epoch
  uint32_t group_epochs[max_cooperative_blocks / record_group];             // the same for groups of consecutive blocks
  uint32_t group_tickets[max_cooperative_blocks / warp_size][8];            // [0]: zero between epochs
};

GRIDFOLD_HOST_DEVICE cycle_words& cycle_of(workspace_layout layout) {
  static_assert(sizeof(cycle_words) == sizeof(workspace_header::cycled));
  return laid_over<cycle_words>(layout.header().cycled);
}

// An epoch's number rises within a cycle. From the top, it holds the epoch's first free accumulator slot; which of two
// sets of slots it uses; and, in a block's record, a mark that the block has started a call and is yet to wait for it.
struct epoch_number {
  static constexpr uint32_t started = 1, odd = 2, accumulator = 4;

  // Whether the largest epoch might not fit.
  GRIDFOLD_HOST_DEVICE static bool ends_cycle(unsigned number) {
    return number >= (tuning::accumulator_slots - (tuning::max_parts + 1) * tuning::replicas) * accumulator;
  }
};

// A block's epoch is the later of its own record and its group's. In each epoch a block advances its own, and the grid
// advances the records of the blocks that it lacks, which a larger grid will read. So within a launch no block reads a
// record that another writes, and both may come from L1.
struct epoch_records {
  static constexpr unsigned group = cycle_words::record_group;
  // Those of the rest of the grid's last group, and of the groups after it, have numbers below this.
  static constexpr unsigned absent_records = group + max_cooperative_blocks / group;

  uint32_t own = 0, of_own_group = 0;

  GRIDFOLD_DEVICE static global_atomic<uint32_t> of_block(workspace_layout layout, unsigned block) {
    return global_atomic(block_record(layout, block));
  }
  GRIDFOLD_DEVICE static global_atomic<uint32_t> of_group(workspace_layout layout, unsigned block) {
    return global_atomic(cycle_of(layout).group_epochs[block / group]);
  }

  GRIDFOLD_DEVICE static void advance_absent(workspace_layout layout, unsigned blocks, unsigned number, unsigned next) {
    const unsigned block = number < group ? (blocks - 1) / group * group + number : (number - group) * group;
    uint32_t& record = number < group ? block_record(layout, block) : cycle_of(layout).group_epochs[number - group];
    if (block >= blocks) global_atomic(record).store_cached(next);
  }

  [[nodiscard]] GRIDFOLD_DEVICE bool has_started() const { return (own & epoch_number::started) != 0; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned number() const { return max_of(own, of_own_group); }

 private:
  GRIDFOLD_DEVICE static uint32_t& block_record(workspace_layout layout, unsigned block) {
    return cycle_of(layout).block_epochs[block % cycle_words::record_rows][block / cycle_words::record_rows];
  }
};

GRIDFOLD_DEVICE bool needs_replicas() { return resident_blocks() > tuning::max_blocks_without_replicas; }

// The accumulator slots that an epoch takes: for how many sums, whether they have replicas, and whether the barrier has
// too. By default it has only a barrier.
struct epoch_needs {
  unsigned sums = 0;
  bool replicated = needs_replicas();
  bool replicated_barrier = replicated;
};

// Where one epoch's words lie, as one block sees them.
struct epoch {
  workspace_layout layout;
  unsigned number;
  epoch_needs needs;
  unsigned block = opaque(resident_block());

  [[nodiscard]] GRIDFOLD_DEVICE unsigned replicas() const { return needs.replicated ? tuning::replicas : 1; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned half() const { return number / epoch_number::odd % 2; }

  [[nodiscard]] GRIDFOLD_DEVICE unsigned next_number() const {
    const unsigned taken = max_of((needs.sums + (needs.replicated_barrier ? 1 : 0)) * replicas(), 1U);
    return (number + taken * epoch_number::accumulator) ^ epoch_number::odd;
  }

  // A word of a sum's accumulator. Replica 0 is the one that this block polls.
  [[nodiscard]] GRIDFOLD_DEVICE word& accumulator(unsigned sum, unsigned replica, unsigned index) const {
    const unsigned taken =
        number / epoch_number::accumulator + sum * replicas() + ((block + replica) & (replicas() - 1));
    const unsigned place =
        taken % tuning::replicas * (tuning::accumulator_slots / tuning::replicas) + taken / tuning::replicas;
    return cycle_of(layout).accumulators[place * cycle_words::accumulator_words + index];
  }

  // One of the workspace's dirty slots. Epochs alternate between two sets: a block can be one epoch ahead of another,
  // never two.
  [[nodiscard]] GRIDFOLD_DEVICE uint32_t& slot(unsigned index) const { return layout.dirty(half(), index); }
};

// The lanes of a warp share the calls f(0) to f(count - 1), one for each replica.
template <warps Shape, class F>
GRIDFOLD_DEVICE void each_replica(unsigned count, const F& f) {
  const auto lanes = own_lanes<Shape>(block_scope{});
  GRIDFOLD_NO_UNROLL
  for (unsigned replica = lane_in_block(); replica < count; replica += lanes.size()) {
    f(replica);
    if (Shape == warps::whole) break;
  }
}

} // namespace gridfold::detail
