// What a workspace keeps between a cooperative grid's turns, and how a block finds its turn there.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/core/bits.cuh>
#include <gridfold/group/exchange/tuning.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// What a cooperative grid's turns use up. It is zeroed at the end of each epoch.
struct epoch_words {
  static constexpr unsigned record_rows = 1024, record_group = 32;

  // A tally is room for one copy of a sum or a barrier. Consecutive ones stand far apart, and not by a power of two, so
  // that different slices of L2 serve them.
  static constexpr unsigned tally_words = 4 * line_words;
  word tallies[tuning::epoch_tallies * tally_words];
  word tagged[2 * tuning::exchange_copies * tuning::max_tagged_words * tuning::max_tagged_blocks];
  word tagged_table[tuning::tagged_table_words];
  uint32_t block_turns[record_rows][max_cooperative_blocks / record_rows]; // each block's next turn
  uint32_t group_turns[max_cooperative_blocks / record_group];             // the same for groups of consecutive blocks
};

GRIDFOLD_HOST_DEVICE epoch_words& epoch_of(workspace_layout layout) {
  static_assert(sizeof(epoch_words) == sizeof(workspace_header::cycled));
  return laid_over<epoch_words>(layout.header().cycled);
}

// A turn's number rises within an epoch. From the top, it holds the turn's first free tally; which of two sets of slots
// it uses; and, in a block's record, a mark that the block has started a call and is yet to wait for it.
struct turn_number {
  static constexpr uint32_t started = 1, odd = 2, tally = 4;
};

// A block's turn is the later of its own record and its group's. In each turn a block advances its own, and the grid
// advances the records of the blocks that it lacks, which a larger grid will read. So within a launch no block reads a
// record that another writes, and both may come from L1.
struct turn_records {
  static constexpr unsigned group = epoch_words::record_group;

  // Those of the rest of the grid's last group, and of the groups after it, have numbers below this.
  static constexpr unsigned absent_records = group + max_cooperative_blocks / group;

  uint32_t own = 0, of_own_group = 0;

  GRIDFOLD_DEVICE static global_atomic<uint32_t> of_block(workspace_layout layout, unsigned block) {
    return global_atomic(block_record(layout, block));
  }

  GRIDFOLD_DEVICE static global_atomic<uint32_t> of_group(workspace_layout layout, unsigned block) {
    return global_atomic(epoch_of(layout).group_turns[block / group]);
  }

  GRIDFOLD_DEVICE static void advance_absent(workspace_layout layout, unsigned blocks, unsigned number, unsigned next) {
    const unsigned block = number < group ? (blocks - 1) / group * group + number : (number - group) * group;
    uint32_t& record = number < group ? block_record(layout, block) : epoch_of(layout).group_turns[number - group];
    if (block >= blocks) global_atomic(record).store_cached(next);
  }

  GRIDFOLD_DEVICE void read(workspace_layout layout, unsigned block) {
    own = of_block(layout, block).load_cached();
    of_own_group = of_group(layout, block).load_cached();
  }

  [[nodiscard]] GRIDFOLD_DEVICE bool has_started() const { return (own & turn_number::started) != 0; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned turn() const { return max_of(own, of_own_group); }

 private:
  GRIDFOLD_DEVICE static uint32_t& block_record(workspace_layout layout, unsigned block) {
    return epoch_of(layout).block_turns[block % epoch_words::record_rows][block / epoch_words::record_rows];
  }
};

} // namespace gridfold::detail
