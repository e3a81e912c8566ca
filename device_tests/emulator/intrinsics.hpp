// CUDA's built-in device functions, as far as gridfold, its tests and its solver use them.
#pragma once

#include "machine.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace emulator {

// The lanes that come to this line, in the same instance of any template, before any of the warp has gone on.
unsigned active_lanes(const char* file, int line);

// mma.m8n8k4 of doubles, added to -0.
std::array<double, 2> matrix_product(double left, double right, bool upwards);

template <class T>
using same = std::enable_if_t<true, T>;

// Gives the old value. Only one thread runs at a time, so the two halves are atomic just to tell ThreadSanitizer so.
template <class T, class Next>
T update(T* address, const Next& next) {
  before_write();
  T old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  T changed = next(old);
  __atomic_compare_exchange(address, &old, &changed, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return old;
}

inline float flushed(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

} // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier)
inline constexpr int warpSize = 32;

void __syncwarp(unsigned mask = ~0U);
inline void __cluster_barrier_arrive_relaxed() { emulator::cluster_arrive(); }
inline void __cluster_barrier_wait() { emulator::cluster_wait(); }
unsigned __shfl_sync(unsigned mask, unsigned value, int lane, int width = warpSize);
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance);
unsigned __shfl_up_sync(unsigned mask, unsigned value, unsigned distance, int width = warpSize);
unsigned __shfl_down_sync(unsigned mask, unsigned value, unsigned distance);
unsigned __reduce_add_sync(unsigned mask, unsigned value);
unsigned __reduce_and_sync(unsigned mask, unsigned value);
unsigned __reduce_or_sync(unsigned mask, unsigned value);
unsigned __reduce_xor_sync(unsigned mask, unsigned value);
unsigned __reduce_max_sync(unsigned mask, unsigned value);
unsigned __ballot_sync(unsigned mask, bool vote);
unsigned __match_any_sync(unsigned mask, unsigned value);
template <class T, class = std::enable_if_t<sizeof(T) == 8>>
unsigned __match_any_sync(unsigned mask, T value) {
  const unsigned low = __match_any_sync(mask, static_cast<unsigned>(value));
  return low & __match_any_sync(mask, static_cast<unsigned>(value >> 32));
}
unsigned __match_all_sync(unsigned mask, unsigned value, int* same);
inline int __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0 ? 1 : 0; }
inline int __all_sync(unsigned mask, bool vote) { return __ballot_sync(mask, !vote) == 0 ? 1 : 0; }
[[gnu::always_inline]] inline unsigned __activemask(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  return emulator::active_lanes(file, line);
}

inline void __syncthreads() { emulator::block_barrier(); }
inline int __syncthreads_count(bool vote) { return static_cast<int>(emulator::block_barrier(vote).votes); }
inline int __syncthreads_or(bool vote) { return __syncthreads_count(vote) != 0 ? 1 : 0; }
inline void __threadfence() { emulator::fence(); }

inline void __nanosleep(unsigned) { emulator::before_poll(); }
inline long long clock64() { return emulator::read_clock(); }
[[noreturn]] inline void __trap() { emulator::fault("a trap"); }

inline unsigned __isLocal(const void* address) { return emulator::is_on_own_stack(address) ? 1 : 0; }
inline unsigned __isShared(const void* address) {
  const auto own = static_cast<int>(emulator::rank_of_block() % emulator::own_launch().cluster_blocks);
  return emulator::owner_of_shared(address) == own ? 1 : 0;
}

inline int __popc(unsigned word) { return __builtin_popcount(word); }
inline int __ffs(int word) { return __builtin_ffs(word); }
inline int __clzll(long long word) { return word == 0 ? 64 : __builtin_clzll(word); }
inline unsigned __brev(unsigned word) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed = reversed << 1 | (word >> bit & 1);
  return reversed;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((std::uint64_t{high} << 32 | low) >> shift % 32);
}
template <class Four>
Four __dp4a(Four a, Four b, Four start) {
  using byte = std::conditional_t<std::is_signed_v<Four>, std::int8_t, std::uint8_t>;
  auto sum = static_cast<unsigned>(start);
  for (int shift = 0; shift < 32; shift += 8) sum += static_cast<byte>(a >> shift) * static_cast<byte>(b >> shift);
  return static_cast<Four>(sum);
}
inline float __fdividef(float a, float b) { return a / b; }
inline int __float2int_ru(float value) {
  return std::isnan(value) ? 0 : static_cast<int>(std::fmin(std::fmax(std::ceil(double{value}), -0x1p31), 0x1p31 - 1));
}
// NOLINTEND(bugprone-reserved-identifier)

template <class T>
T atomicAdd(T* address, emulator::same<T> value) {
  return emulator::update(address, [=](T old) -> T {
    if constexpr (std::is_same_v<T, float>) {
      return emulator::flushed(emulator::flushed(old) + emulator::flushed(value));
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<std::make_unsigned_t<T>>(old) + value;
    } else {
      return old + value;
    }
  });
}
template <class T>
T atomicAnd(T* address, emulator::same<T> value) {
  return emulator::update(address, [=](T old) { return old & value; });
}
template <class T>
T atomicOr(T* address, emulator::same<T> value) {
  return emulator::update(address, [=](T old) { return old | value; });
}
template <class T>
T atomicXor(T* address, emulator::same<T> value) {
  return emulator::update(address, [=](T old) { return old ^ value; });
}
template <class T>
T atomicMax(T* address, emulator::same<T> value) {
  return emulator::update(address, [=](T old) { return old < value ? value : old; });
}
template <class T>
T atomicMin(T* address, emulator::same<T> value) {
  return emulator::update(address, [=](T old) { return value < old ? value : old; });
}
template <class T>
T atomicExch(T* address, emulator::same<T> value) {
  return emulator::update(address, [=](T) { return value; });
}
template <class T>
T atomicCAS(T* address, emulator::same<T> expected, emulator::same<T> value) {
  return emulator::update(address, [=](T old) { return old == expected ? value : old; });
}
