// Sets of lanes, and the warp instructions that move values among them.
#pragma once

#include <gridfold/arch/target.cuh>
#include <gridfold/core/bits.cuh>

namespace gridfold::detail {

inline constexpr unsigned all_lanes = ~0U;

#ifdef __CUDACC__
GRIDFOLD_DEVICE unsigned lane_id() {
  unsigned lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// The same value, which the compiler can no longer see through. On a rare path it keeps what follows from being
// hoisted out of the caller's loop, where it would hold registers all the time.
GRIDFOLD_DEVICE unsigned opaque(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Tells ptxas that a whole warp is at this very instruction, by one that requires it and that it then drops. In a
// kernel that can print, it learns nothing from __syncwarp(), and tests before each run of shuffles whether the lanes
// have parted.
GRIDFOLD_DEVICE void rejoin_warp() {
  [[maybe_unused]] unsigned unused = 0;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(unused) : "r"(0));
}

#ifdef __CUDACC_DEBUG__ // there the other form of a barrier counts a warp as soon as some of its lanes arrive
#define GRIDFOLD_DETAIL_ALIGNED ".aligned"
#else
#define GRIDFOLD_DETAIL_ALIGNED ""
#endif

// A barrier among this many threads, in whole warps.
template <int Barrier>
GRIDFOLD_DEVICE void named_barrier(unsigned threads) {
  asm volatile("barrier.sync" GRIDFOLD_DETAIL_ALIGNED " %0, %1;" ::"n"(Barrier), "r"(threads) : "memory");
}

// The same, which tells in how many of them the condition holds.
template <int Barrier>
GRIDFOLD_DEVICE unsigned counting_barrier(unsigned threads, bool condition) {
  unsigned count = 0;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; barrier.red.popc" GRIDFOLD_DETAIL_ALIGNED ".u32 %0, %1, %2, p; }"
               : "=r"(count)
               : "n"(Barrier), "r"(threads), "r"(unsigned{condition})
               : "memory");
  return count;
}
#undef GRIDFOLD_DETAIL_ALIGNED
#endif

// The place of the lowest bit that is set, or -1.
GRIDFOLD_DEVICE int lowest_bit(unsigned bits) { return __ffs(static_cast<int>(bits)) - 1; }

// An aligned run of Size lanes, Size being a power of two.
template <int Size>
struct tile_lanes {
  static constexpr int fixed_size = Size;
  [[nodiscard]] GRIDFOLD_DEVICE static unsigned mask() {
    return Size == warp_size ? all_lanes : (all_lanes >> (warp_size - Size)) << (lane_id() & ~(Size - 1U));
  }
  [[nodiscard]] GRIDFOLD_DEVICE static unsigned rank() { return lane_id() % Size; }
  [[nodiscard]] GRIDFOLD_DEVICE static unsigned size() { return Size; }
};

// A whole warp within a call of a block, or of several warps, which all its lanes reach together as they do a barrier.
// The lanes of a caller's tile may come to a call from different branches.
struct full_warp : tile_lanes<warp_size> {};

// Any lanes at all.
struct some_lanes {
  static constexpr int fixed_size = 0;
  unsigned members;
  [[nodiscard]] GRIDFOLD_DEVICE unsigned mask() const { return members; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned rank() const { return __popc(members & ((1U << lane_id()) - 1)); }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned size() const { return __popc(members); }
};

// All the lanes of a warp that have not exited. An instruction waits only for those, so its mask can be a constant, but
// it must not read the others.
struct live_lanes {
  unsigned own = 0, count = 0;
  [[nodiscard]] GRIDFOLD_DEVICE static unsigned mask() { return all_lanes; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned rank() const { return own; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned size() const { return count; }
};
template <class Lanes>
GRIDFOLD_DEVICE live_lanes as_live(const Lanes& lanes) {
  return {lanes.rank(), lanes.size()};
}

// The first `count` lanes, or the whole warp if that is more. `count` is at least 1.
GRIDFOLD_DEVICE some_lanes first_lanes(unsigned count) { return {all_lanes >> (warp_size - min_of(count, warp_size))}; }

// The lane that has `rank` members below it, if there is one.
GRIDFOLD_DEVICE unsigned lane_of_member(unsigned members, unsigned rank) {
  unsigned lane = 0;
  GRIDFOLD_NO_UNROLL
  for (unsigned step = warp_size / 2; step > 0; step /= 2) {
    if (static_cast<unsigned>(__popc(members & ((1U << (lane + step)) - 1))) <= rank) lane += step;
  }
  return lane;
}

template <class T, class MoveWord>
GRIDFOLD_DEVICE T move_words(const T& value, const MoveWord& move_word) {
  words_of<T> words = detail::to_words(value);
  GRIDFOLD_UNROLL
  for (int k = 0; k < word_count<T>; ++k) {
    words[k] = move_word(words[k]);
  }
  return detail::bit_cast<T>(words);
}

template <class T>
GRIDFOLD_DEVICE T shuffle(unsigned mask, const T& value, unsigned lane, int width = warp_size) {
  return detail::move_words(value,
                            [=](uint32_t word) { return __shfl_sync(mask, word, static_cast<int>(lane), width); });
}

template <class T>
GRIDFOLD_DEVICE T shuffle_xor(unsigned mask, const T& value, int distance) {
  return detail::move_words(value, [=](uint32_t word) { return __shfl_xor_sync(mask, word, distance); });
}

template <class T>
GRIDFOLD_DEVICE T shuffle_up(unsigned mask, const T& value, unsigned distance, int width = warp_size) {
  return detail::move_words(value, [=](uint32_t word) { return __shfl_up_sync(mask, word, distance, width); });
}

template <class T>
GRIDFOLD_DEVICE T shuffle_down(unsigned mask, const T& value, unsigned distance) {
  return detail::move_words(value, [=](uint32_t word) { return __shfl_down_sync(mask, word, distance); });
}

inline constexpr bool has_redux = GRIDFOLD_DETAIL_ARCH >= 800;

enum class redux_op : unsigned char { add, bit_and, bit_or, bit_xor, unsigned_max };

// One redux.sync.
template <redux_op Kind>
GRIDFOLD_DEVICE uint32_t redux([[maybe_unused]] unsigned mask, [[maybe_unused]] uint32_t word) {
#if GRIDFOLD_DETAIL_ARCH >= 800
  if constexpr (Kind == redux_op::add) {
    return __reduce_add_sync(mask, word);
  } else if constexpr (Kind == redux_op::bit_and) {
    return __reduce_and_sync(mask, word);
  } else if constexpr (Kind == redux_op::bit_or) {
    return __reduce_or_sync(mask, word);
  } else if constexpr (Kind == redux_op::bit_xor) {
    return __reduce_xor_sync(mask, word);
  } else {
    return __reduce_max_sync(mask, word);
  }
#else
  static_assert(always_false<cuda::std::integral_constant<redux_op, Kind> >,
                "redux.sync needs sm_80: check has_redux first");
  return 0;
#endif
}

} // namespace gridfold::detail
