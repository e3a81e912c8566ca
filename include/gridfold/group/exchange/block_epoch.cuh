// A block's way through one epoch. Each step gives what the next needs:
//
//   read_epoch          some warps request the block's records, and the block's own fold hides those loads
//   share_epoch()       after a block barrier, one of them tells the others the number, and advances the records
//   shared_epoch.end()  once the block has heard from all blocks, and after another block barrier
#pragma once

#include <gridfold/group/exchange/barrier.cuh>

namespace gridfold::detail {

struct epoch_numbers_buffer;

// An epoch whose number every thread may read, once a block barrier has followed share_epoch().
class [[nodiscard]] shared_epoch {
 public:
  [[nodiscard]] GRIDFOLD_DEVICE epoch current() const { return {layout_, numbers().current, {}}; }

  // Every thread. If the cycle is used up, the grid zeroes its words.
  GRIDFOLD_DEVICE void end() const {
    if (GRIDFOLD_LIKELY(!epoch_number::ends_cycle(numbers().next))) return;
    const unsigned thread = opaque(resident_block()) * block_scope::size() + block_scope::rank();
    grid_barrier(layout_); // nobody still polls these words
    auto* words = reinterpret_cast<word*>(&cycle_of(layout_));
    GRIDFOLD_NO_UNROLL
    for (unsigned k = thread; k < word_count<cycle_words> / 2; k += resident_blocks() * block_scope::size()) {
      words[k] = 0;
    }
    grid_barrier(layout_); // nobody adds to a word that is yet to be zeroed
  }

 private:
  friend class read_epoch;

  struct alignas(8) both_numbers {
    unsigned current, next;
  };

  GRIDFOLD_DEVICE shared_epoch(workspace_layout layout, waiting when) : layout_(layout), when_(when) {}

  // A started call shares its epoch while the block may still be reading that of a call on another workspace.
  [[nodiscard]] GRIDFOLD_DEVICE both_numbers& numbers() const {
    return block_scope::scratch<epoch_numbers_buffer, both_numbers, 2>()[when_ == waiting::later ? 1 : 0];
  }

  workspace_layout layout_;
  waiting when_;
};

// An epoch whose number only the threads that read it know.
class read_epoch {
 public:
  // Every thread. Those that pass `reads` request the records.
  GRIDFOLD_DEVICE read_epoch(workspace_layout layout, bool reads) : layout_(layout) {
    if (!reads) return;
    records_.own = epoch_records::of_block(layout, resident_block()).load_cached();
    records_.of_own_group = epoch_records::of_group(layout, resident_block()).load_cached();
  }

  // For a number that another thread has read, which keeps the mark of a started call.
  GRIDFOLD_DEVICE read_epoch(workspace_layout layout, epoch_records records) : layout_(layout), records_(records) {}

  [[nodiscard]] GRIDFOLD_DEVICE workspace_layout layout() const { return layout_; }
  [[nodiscard]] GRIDFOLD_DEVICE epoch current(epoch_needs needs = {}) const {
    return {layout_, records_.number(), needs};
  }

  // Traps on misuse, before a warp that read waits for another block. It is free while what was sent is on its way.
  GRIDFOLD_DEVICE void check() const {
    if (GRIDFOLD_UNLIKELY(!all_of(looks_cooperative(), !records_.has_started())))
      fail(looks_cooperative() ? needs_wait : needs_cooperative_launch);
  }

  // Every thread, after a block barrier: the block has then read this epoch's records, and what the last one shared.
  // Warp `sharer` does the work, and must have read.
  template <waiting When>
  GRIDFOLD_DEVICE shared_epoch share_epoch(epoch_needs needs = {}, unsigned sharer = 0) const {
    const shared_epoch shared(layout_, When);
    if (block_scope::rank() / warp_size != sharer) return shared;
    const epoch now = current(needs);
    const unsigned next = now.next_number(), lanes = min_of(opaque(block_scope::size()), warp_size);
    if (lane_in_block() == 0) {
      shared.numbers() = {now.number, next};
      epoch_records::of_block(layout_, now.block).store_cached(next);
    }
    GRIDFOLD_NO_UNROLL
    for (unsigned k = now.block * lanes + lane_in_block(); k < epoch_records::absent_records;
         k += resident_blocks() * lanes) {
      epoch_records::advance_absent(layout_, resident_blocks(), k, next);
    }
    return shared;
  }

  // Sets or clears the mark of a started call, after a block barrier. share_epoch() clears it too.
  GRIDFOLD_DEVICE void mark_started(bool started) const {
    if (block_scope::rank() == 0)
      epoch_records::of_block(layout_, resident_block())
          .store_cached(records_.number() | (started ? epoch_number::started : 0));
  }

 private:
  workspace_layout layout_;
  epoch_records records_;
};

// For a call that takes no epoch. Work between the two steps hides the load.
class started_call_check {
 public:
  GRIDFOLD_DEVICE explicit started_call_check(workspace_layout layout) {
    if (block_scope::rank() == 0) records_ = {epoch_records::of_block(layout, resident_block()).load_cached()};
  }
  GRIDFOLD_DEVICE void require_none() const {
    if (records_.has_started()) fail(needs_wait);
  }

 private:
  epoch_records records_{};
};

// A barrier empties L1, so this spares the next call a wait for its records. In a large grid, where the blocks of an SM
// empty it for each other, it would only add to the traffic.
GRIDFOLD_DEVICE void prefetch_records(const epoch& now) {
  if (now.needs.replicated) return;
  epoch_records::of_block(now.layout, resident_block()).prefetch();
  epoch_records::of_group(now.layout, resident_block()).prefetch();
}

// A block whose last warp passes the epoch's barrier as soon as the block has passed its own.
template <bool MayBeOneWarp>
struct arriving_block : block_scope {
  const read_epoch& read;
  epoch_needs needs;

  GRIDFOLD_DEVICE void sync() const {
    block_scope::sync(); // the block's writes come before its arrival
    if (!in_last_warp()) return;
    if (MayBeOneWarp && GRIDFOLD_UNLIKELY(size() == warp_size)) read.check(); // no other warp will
    const epoch_barrier<waiting::at_once> barrier{read.current(needs)};
    barrier.wait(barrier.arrive());
    prefetch_records(barrier.now);
  }
};

// An exchange has two steps. start(layout, reducer, own) sends the block's total, and gives a `sent`.
// finish(sent, reducer) waits for the other blocks', and gives a `received`. If it waits later, an exchange keeps
// nothing between the two that a warp or block call could overwrite.
struct sent {
  read_epoch read;
  arrival arrived{};
};

template <class State>
class [[nodiscard]] received {
 public:
  GRIDFOLD_DEVICE received(const State& total, shared_epoch shared) : total_(total), shared_(shared) {}

  // Ends the epoch, and gives the grid's total.
  [[nodiscard]] GRIDFOLD_DEVICE State end() const {
    shared_.end();
    return total_;
  }

 private:
  State total_;
  shared_epoch shared_;
};

} // namespace gridfold::detail
