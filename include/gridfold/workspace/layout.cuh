// Where things lie in a workspace. The layout is the same on every architecture, and all zeros is a valid state.
#pragma once

#include <gridfold/operators/reducer.cuh>
#include <gridfold/workspace/ref.cuh>

namespace gridfold::detail {

using word = unsigned long long;

inline constexpr unsigned line_words = 16;

// No card holds a larger cooperative grid: 256 SMs of 32 blocks.
inline constexpr unsigned max_cooperative_blocks = 8192;

// The fixed part, by how long its contents last. Fields that different blocks write stand a cache line apart.
struct workspace_header {
  word cycled[61312];                                       // used up by a cooperative grid's calls, and zeroed by them
  uint32_t barrier[2 * line_words];                         // [0]: zero between barriers, but for its top bit
  uint32_t ticket[2 * line_words];                          // [0] and [1]: zero between launches
  uint32_t gate[2 * line_words];                            // [0] to [2]: zero between launches
  word meetings[line_words];                                // [0] and [1]: zero between launches
  word atomic_target[max_accumulator_bytes / sizeof(word)]; // holds anything
  word scratch[16896];                                      // holds anything
  word kept[7 * line_words];                                // lasts from launch to launch
};

// Two features that a cooperative grid may call in turn, with no barrier between, each keep to one half of the scratch.
inline constexpr size_t half_scratch_words = sizeof(workspace_header::scratch) / sizeof(word) / 2;

// A feature's own structure, laid over a part of the header.
template <class T, size_t Words>
GRIDFOLD_HOST_DEVICE T& laid_over(word (&region)[Words]) {
  static_assert(sizeof(T) <= sizeof region);
  return *reinterpret_cast<T*>(region);
}

// After the header come numbered slots, 32 to a page. An exchange needs a slot for each 32-bit word of each block.
struct slot_page {
  static constexpr unsigned slots = 32;
  word clean[slots];        // zero between launches
  uint32_t dirty[2][slots]; // hold anything; epochs alternate between the two
};

class workspace_layout {
 public:
  GRIDFOLD_HOST_DEVICE explicit workspace_layout(workspace_ref workspace) : workspace_(workspace) {}

  GRIDFOLD_HOST_DEVICE static constexpr size_t bytes_for(size_t slots) {
    return sizeof(workspace_header) + (slots + slot_page::slots - 1) / slot_page::slots * sizeof(slot_page);
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE cuda::std::uintptr_t address() const {
    return reinterpret_cast<cuda::std::uintptr_t>(workspace_.data());
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE size_t bytes() const { return workspace_.size(); }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool is_aligned() const { return address() % 16 == 0; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool holds(size_t slots) const {
    return all_of(address() != 0, is_aligned(), workspace_.size() >= bytes_for(slots));
  }
  // Whether the first `slots` clean slots lie within the size, in fewer instructions.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool reaches(unsigned slots) const {
    constexpr unsigned each = sizeof(slot_page) / slot_page::slots;
    return all_of(is_aligned(), workspace_.size() >= sizeof(workspace_header) + size_t{slots} * each);
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE size_t slots() const {
    return (workspace_.size() - sizeof(workspace_header)) / sizeof(slot_page) * slot_page::slots;
  }

  // How many of `blocks` have `block_slots` each. A lone block needs none.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE size_t blocks_served(size_t blocks, size_t block_slots) const {
    return slots() >= blocks * block_slots ? blocks : max_of<size_t>(slots() / block_slots, 1);
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE workspace_header& header() const {
    return *static_cast<workspace_header*>(workspace_.data());
  }

  template <class Index>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE word& clean(Index slot) const {
    return page(slot).clean[slot % slot_page::slots];
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE uint32_t& dirty(unsigned half, unsigned slot) const {
    return page(slot).dirty[half][slot % slot_page::slots];
  }

 private:
  template <class Index>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE slot_page& page(Index slot) const {
    return reinterpret_cast<slot_page*>(&header() + 1)[slot / slot_page::slots];
  }

  workspace_ref workspace_;
};

// The slots that one block needs for a state.
template <class R>
inline constexpr size_t block_slots = word_count<state_t<R>> + R::extra_words;

// The most that any call on a cooperative grid may take for one block: room for two states, or for one vector access.
template <class R>
inline constexpr size_t most_cooperative_slots = max_of<size_t>(2 * word_count<state_t<R>>, 4);

template <class Count>
GRIDFOLD_HOST_DEVICE constexpr Count in_whole_pages(Count slots) {
  return (slots + slot_page::slots - 1) / slot_page::slots * slot_page::slots;
}

// A lone block exchanges nothing, so the smallest workspace serves it whatever its state.
GRIDFOLD_HOST_DEVICE constexpr size_t grid_slots(size_t blocks, size_t slots_per_block) {
  return blocks > 1 ? blocks * slots_per_block : 1;
}

// The members of each meeting in the tree of a single pass: about as many as a warp can request at once, or twice.
GRIDFOLD_HOST_DEVICE constexpr unsigned tree_radix(size_t slots_per_block) {
  return slots_per_block <= 2 ? 64 : slots_per_block <= 8 ? 32 : 16;
}

// The slots of that tree. Each meeting takes a node above it, a ticket and some padding, and there are up to 8 levels.
GRIDFOLD_HOST_DEVICE constexpr size_t tree_slots(size_t blocks, size_t slots_per_block) {
  const size_t meetings = blocks / (tree_radix(slots_per_block) - 1) + 8;
  return blocks > 1 ? blocks * slots_per_block + meetings * (slots_per_block + max_of<size_t>(slots_per_block, 8)) : 1;
}

// The same for a cooperative grid's exchange, which keeps each word of 32 blocks in one page.
GRIDFOLD_HOST_DEVICE constexpr size_t exchange_slots(size_t blocks, size_t slots_per_block) {
  return blocks > 1 ? in_whole_pages(blocks) * slots_per_block : 1;
}

} // namespace gridfold::detail
