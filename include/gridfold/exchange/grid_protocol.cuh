// The block-to-block protocol of a cooperative grid. docs/grid-exchange.md says why it is correct.
//
// It is written on global_atomic and a *team*, the threads of one block that speak for it. On the GPU the team is
// the block's first warp. The host tests run the same code with teams of one thread, under ThreadSanitizer.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/exchange/addends.cuh>
#include <gridfold/exchange/ordering.cuh>
#include <gridfold/exchange/tuning.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// What a cooperative grid's turns use up. It is zeroed at the end of each epoch.
struct epoch_words {
  // Copies stand far apart, and not by a power of two, so that different slices of L2 serve them.
  word counters[tuning::exchange_copies][tuning::turns_per_epoch + 34][line_words];
  word tagged[2][tuning::exchange_copies][tuning::max_tagged_words * tuning::max_tagged_blocks];
  uint32_t grid_turns[2 * line_words];             // [0]: the turns that grids have taken in this epoch
  uint32_t block_turns[max_cooperative_blocks][8]; // [b][0]: the same, as of block b's last turn
};

GRIDFOLD_HOST_DEVICE epoch_words& epoch_of(workspace_layout layout) {
  return laid_over<epoch_words>(layout.header().cycled);
}

// Within a launch a block's own record of the turn is current. At its first call that record may date from an older
// launch, and then the grid's is the later one. A stale grid record does no harm, so both may come from L1.
struct turn_records {
  uint32_t own = 0, grid = 0;

  GRIDFOLD_DETAIL_PROTOCOL void read(workspace_layout layout, unsigned block) {
    own = global_atomic(epoch_of(layout).block_turns[block][0]).load_cached();
    grid = global_atomic(epoch_of(layout).grid_turns[0]).load_cached();
  }
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL unsigned turn() const { return max_of(own, grid); }
};

// A plain barrier, for one thread of each block. The arrivals add up to 2^31, so the last flips the word's top bit.
// It stands in for grid.sync(), so that the protocol needs nothing but the workspace.
GRIDFOLD_DETAIL_PROTOCOL void wait_for_all_blocks(workspace_layout layout, unsigned block, unsigned blocks) {
  const global_atomic arrivals(layout.header().barrier[0]);
  const uint32_t phase =
      arrivals.fetch_add<memory_order::acq_rel>(block == 0 ? top_bit<uint32_t> + 1 - blocks : 1) >> 31;
  while (arrivals.load<memory_order::acquire>() >> 31 == phase) {
  }
}

// One block's part in one turn. Turns count from zero in each epoch.
class exchange {
 public:
  GRIDFOLD_DETAIL_PROTOCOL exchange(workspace_layout layout, unsigned block, unsigned blocks, unsigned turn)
      : layout_(layout), block_(block), blocks_(blocks), turn_(turn) {}

  // One thread per block, once it has heard from every block: they have all read their turn by then.
  GRIDFOLD_DETAIL_PROTOCOL void record_turn() const {
    if (block_ == 0) global_atomic(epoch().grid_turns[0]).store(turn_ + 1);
  }

  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL bool ends_epoch() const { return turn_ == tuning::turns_per_epoch - 1; }

  // Every thread of the grid, after the turn that ends an epoch.
  template <class GridBarrier>
  GRIDFOLD_DETAIL_PROTOCOL static void start_epoch(workspace_layout layout, unsigned thread, unsigned threads,
                                                   const GridBarrier& grid_barrier) {
    grid_barrier(); // nobody still polls these words
    auto* words = reinterpret_cast<word*>(&epoch_of(layout));
    GRIDFOLD_NO_UNROLL
    for (unsigned k = thread; k < word_count<epoch_words> / 2; k += threads) {
      words[k] = 0;
    }
    grid_barrier(); // nobody adds to a word that is yet to be zeroed
  }

  // Adding exchange: the team adds to this turn's line and waits until all blocks have.
  // Each thread gets its share of the line: the words lane, lane + Team::stride, and so on.
  template <class Addends, ordering Order, class Team>
  GRIDFOLD_DETAIL_PROTOCOL auto add_and_wait(const Team& team, addend mine) const {
    constexpr memory_order adding = Order == ordering::barrier ? memory_order::acq_rel : memory_order::relaxed;
    constexpr memory_order polling = Order == ordering::barrier ? memory_order::acquire : memory_order::relaxed;
    constexpr int share = (Addends::words + Team::stride - 1) / Team::stride;
    const unsigned copies = blocks_ <= tuning::max_blocks_on_one_copy ? 1 : tuning::exchange_copies;
    const auto line = [&](unsigned k) { return epoch().counters[(block_ + k) & (copies - 1)][turn_]; };
    const auto index_of = [&](int k) { return team.lane() + k * Team::stride; };

    // The thread whose word it is adds to the copy that this block polls, and its neighbours to the others.
    // Waiting for that add to return keeps polls from queueing ahead of it, and the last block may not poll at all.
    word sum = 0;
    for (unsigned k = (team.lane() - mine.index) % Team::stride; k < copies; k += team.size()) {
      const global_atomic target(line(k)[mine.index]);
      const word before = target.template fetch_add<adding>(mine.amount);
      if (k != 0) continue;
      record_own_turn();
      sum = before + mine.amount;
    }
    auto seen = make_pack<share>([&](int k) { return index_of(k) == mine.index ? sum : 0; });
    if (Addends::words == 1 && team.lane() != 0) return seen;

    const auto arrived = [&] {
      uint32_t count = 0;
      GRIDFOLD_UNROLL
      for (int k = 0; k < share; ++k) {
        count += static_cast<uint32_t>(seen[k]) & Addends::max_blocks;
      }
      return Addends::words == 1 ? count : team.sum(count);
    };
    while (arrived() != blocks_) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < share; ++k) {
        if (index_of(k) < Addends::words) seen[k] = global_atomic(line(0)[index_of(k)]).template load<polling>();
      }
    }
    return seen;
  }

  // The total, in the team's first thread.
  template <ordering Order, class Team>
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL uint32_t add(const Team& team, uint32_t value) const {
    return int32_addends::decode(add_and_wait<int32_addends, Order>(team, int32_addends::encode(value))[0]);
  }

  // The team has Team::stride threads, and the grid at most float_addends::max_blocks blocks.
  template <ordering Order, class Team>
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL float add(const Team& team, float value) const {
    const auto bins = add_and_wait<float_addends, Order>(team, float_addends::encode(value));
    double total = -0.0;
    GRIDFOLD_UNROLL
    for (int k = 0; k < bins.size; ++k) {
      const double bin = float_addends::decode(team.lane() + k * Team::stride, bins[k]);
      total = team.add_in_order(total, bin, bins[k] != 0);
    }
    return static_cast<float>(total);
  }

  // Counted exchange: the team publishes a value, and its first thread waits until all blocks have.
  // Then read() gives any block's.
  template <int Words, class Team>
  GRIDFOLD_DETAIL_PROTOCOL void publish_and_wait(const Team& team, const pack<uint32_t, Words>& value) const {
    if (team.lane() == 0) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Words; ++k) {
        published(block_, k).store(value[k]);
      }
    }
    team.sync(); // the threads that release the count have seen the value written
    static_cast<void>(add<ordering::barrier>(team, uint32_t{0}));
  }

  template <int Words>
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL pack<uint32_t, Words> read(unsigned block) const {
    return make_pack<Words>([&](int k) { return published(block, k).load(); });
  }

  // Tagged exchange: each word carries its turn, so it needs no fence, and orders nothing else.
  template <int Words, class Team>
  GRIDFOLD_DETAIL_PROTOCOL void post(const Team& team, const pack<uint32_t, Words>& value) const {
    for (unsigned copy = team.lane(); copy < tuning::exchange_copies; copy += team.size()) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Words; ++k) {
        // Tags only rise, so this is a store; but an atomic reaches a line that is being polled 0.2 us sooner.
        tagged(copy, block_, k).raise_to((word{turn_ + 1} << 32) | value[k]);
      }
      if (copy == 0) record_own_turn();
    }
  }

  template <int Words>
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL pack<uint32_t, Words> await(unsigned block) const {
    pack<uint32_t, Words> value{};
    for (bool current = false; !current;) {
      current = true;
      GRIDFOLD_UNROLL
      for (int k = 0; k < Words; ++k) {
        const word seen = tagged(own_copy(), block, k).load();
        value[k] = static_cast<uint32_t>(seen);
        current &= (seen >> 32) == turn_ + 1;
      }
    }
    return value;
  }

 private:
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL epoch_words& epoch() const { return epoch_of(layout_); }
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL unsigned own_copy() const { return block_ % tuning::exchange_copies; }

  // While the block waits anyway. A block barrier follows before the next call reads it.
  GRIDFOLD_DETAIL_PROTOCOL void record_own_turn() const {
    global_atomic(epoch().block_turns[block_][0]).store_cached(turn_ + 1);
  }

  // Turns alternate between two sets of slots: a block can be one turn ahead of another, never two.
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL global_atomic<uint32_t> published(unsigned block, int k) const {
    return global_atomic(layout_.dirty(turn_ % 2, k * blocks_ + block));
  }
  [[nodiscard]] GRIDFOLD_DETAIL_PROTOCOL global_atomic<word> tagged(unsigned copy, unsigned block, int k) const {
    return global_atomic(epoch().tagged[turn_ % 2][copy][k * tuning::max_tagged_blocks + block]);
  }

  workspace_layout layout_;
  unsigned block_;
  unsigned blocks_;
  unsigned turn_;
};

} // namespace gridfold::detail
