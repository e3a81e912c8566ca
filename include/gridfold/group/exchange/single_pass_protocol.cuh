// The block-to-block protocol of an ordinary launch: one block collects what all have left for it.
//
// Blocks take a ticket as they enter, and the last to do so collects. Every other block has started by then, so
// waiting for them is safe, and the ticket's latency hides behind the block's own work.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// One thread per block. Gives the number of blocks that entered before. The counter is zero again after the last.
GRIDFOLD_DEVICE unsigned take_ticket(uint32_t& counter, unsigned blocks) {
  return global_atomic(counter).fetch_cycle(blocks - 1);
}

// Room for `count` values, a clean slot for each word, from slot `first`. All are zero again once they are taken.
class marked_slots {
 public:
  GRIDFOLD_DEVICE marked_slots(workspace_layout layout, size_t first, unsigned count)
      : layout_(layout), first_(first), count_(count) {}

  // The marks of a word. The flag means what the caller likes.
  static constexpr word ready = word{1} << 32;
  static constexpr word flag = word{1} << 33;

  // Each word carries its own ready mark, so no fence is needed.
  template <int Words>
  GRIDFOLD_DEVICE void leave(unsigned index, const pack<uint32_t, Words>& value, word marks = ready) const {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Words; ++k) {
      slot(index, k).raise_to(marks | value[k]); // as in tagged_values::post, an atomic lands sooner than a store
    }
  }

  // A first look at a value, which does not wait.
  template <int Words>
  [[nodiscard]] GRIDFOLD_DEVICE pack<word, Words> peek(unsigned index) const {
    return make_pack<Words>([&](int k) { return slot(index, k).load(); });
  }

  // The collector, once for each value, with what peek() gave.
  template <int Words>
  [[nodiscard]] GRIDFOLD_DEVICE pack<uint32_t, Words> take(unsigned index, pack<word, Words> seen) const {
    for (;; seen = peek<Words>(index)) {
      word marks = ready;
      GRIDFOLD_UNROLL
      for (int k = 0; k < Words; ++k) {
        marks &= seen[k];
      }
      if (marks != 0) break;
    }
    return make_pack<Words>([&](int k) {
      slot(index, k).store(0);
      return static_cast<uint32_t>(seen[k]);
    });
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<word> slot(unsigned index, int k) const {
    return global_atomic(layout_.clean(first_ + size_t{count_} * k + index));
  }

  workspace_layout layout_;
  size_t first_;
  unsigned count_;
};

// Lets every block of an ordinary launch combine into one target. The first block to start fills the target and opens
// the gate, and the last to leave reads the total. One thread of each block makes the calls.
class target_gate {
 public:
  GRIDFOLD_DEVICE explicit target_gate(workspace_layout layout) : header_(layout.header()) {}

  template <class Fill>
  GRIDFOLD_DEVICE void arrive(unsigned blocks, const Fill& fill) const {
    if (take_ticket(header_.ticket[0], blocks) != 0) return;
    fill();
    remaining().store<memory_order::release>(blocks);
  }

  // True in the last block, which then sees every block's update. The gate is shut again by then.
  template <class Update>
  [[nodiscard]] GRIDFOLD_DEVICE bool pass(const Update& update) const {
    while (remaining().load<memory_order::acquire>() == 0) {
    }
    update();
    return remaining().fetch_add<memory_order::acq_rel>(~0U) == 1;
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<uint32_t> remaining() const { return global_atomic(header_.gate[0]); }

  workspace_header& header_;
};

// Deals out tasks that all blocks need done. A block claims tasks until none is left, so it waits only for blocks that
// are running. One thread of each block makes the calls.
class task_gate {
 public:
  GRIDFOLD_DEVICE explicit task_gate(workspace_layout layout) : header_(layout.header()) {}

  // A task's number, or one past them all.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned claim() const { return global_atomic(header_.gate[0]).fetch_add(1); }
  GRIDFOLD_DEVICE void finish() const { global_atomic(header_.gate[1]).fetch_add<memory_order::acq_rel>(1); }

  // Waits until the results of all are visible. The last block to pass leaves the gate as it was found.
  GRIDFOLD_DEVICE void pass(unsigned tasks, unsigned blocks) const {
    while (global_atomic(header_.gate[1]).load<memory_order::acquire>() != tasks) {
    }
    if (global_atomic(header_.gate[2]).fetch_add<memory_order::acq_rel>(1) != blocks - 1) return;
    global_atomic(header_.gate[2]).store(0);
    global_atomic(header_.gate[0]).store(0);
    global_atomic(header_.gate[1]).store(0);
  }

 private:
  workspace_header& header_;
};

// Sums of 32-bit words, for exact sums: blocks add to a clean slot, which also counts them, so the collector reads
// one slot for each word rather than one for each block.
class counted_sums {
 public:
  static constexpr unsigned max_blocks = 0xffff;

  GRIDFOLD_DEVICE counted_sums(workspace_layout layout, unsigned words, unsigned blocks)
      : layout_(layout), words_(words), blocks_(blocks) {}

  GRIDFOLD_DEVICE void add(unsigned block, unsigned k, uint32_t value) const {
    slot(block, k).fetch_add(word{value} * (max_blocks + 1) + 1);
  }

  // The collector, once for each word.
  [[nodiscard]] GRIDFOLD_DEVICE word take(unsigned k) const {
    word total = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned first = 0; first < blocks_; first += max_blocks) {
      word seen = 0;
      while ((seen & max_blocks) != min_of(blocks_ - first, unsigned{max_blocks})) seen = slot(first, k).load();
      slot(first, k).store(0);
      total += seen / (max_blocks + 1);
    }
    return total;
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<word> slot(unsigned block, unsigned k) const {
    return global_atomic(layout_.clean(block / max_blocks * words_ + k));
  }

  workspace_layout layout_;
  unsigned words_;
  unsigned blocks_;
};

} // namespace gridfold::detail
