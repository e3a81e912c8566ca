// Values that blocks leave for each other in the workspace's clean slots.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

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

  // Once for each value, with what peek() gave.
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

} // namespace gridfold::detail
