// The version, and the macros that let one source serve nvcc, clang, NVRTC and a plain host compiler.
#pragma once

#if __cplusplus < 201703L && !defined(_MSVC_LANG)
#error "gridfold needs C++17 or later: compile with -std=c++17"
#endif

#include <cuda/std/cstddef>
#include <cuda/std/cstdint>

#define GRIDFOLD_VERSION_MAJOR 0
#define GRIDFOLD_VERSION_MINOR 3
#define GRIDFOLD_VERSION_PATCH 0

// The inline namespace of the types whose layout belongs to a version. Objects that were built with different versions
// fail to link if they pass such a type to each other.
#define GRIDFOLD_DETAIL_VERSION v0_3

// nvcc's -rdc=true, or clang's -fgpu-rdc.
#if defined(__CUDACC_RDC__) || defined(__CLANG_RDC__)
#define GRIDFOLD_DETAIL_RELOCATABLE
#endif

// clang would leave the larger lambdas as calls, whose captures then go through local memory.
#if defined(__clang__) && defined(__CUDA__) && defined(__CUDA_ARCH__)
#define GRIDFOLD_DETAIL_INLINE __forceinline__ __attribute__((flatten))
#else
#define GRIDFOLD_DETAIL_INLINE __forceinline__
#endif

#ifdef __CUDACC__
#define GRIDFOLD_HOST_DEVICE __host__ __device__ GRIDFOLD_DETAIL_INLINE
#define GRIDFOLD_DEVICE __device__ GRIDFOLD_DETAIL_INLINE
// A rare path. Inlined, it would cost every call site registers, code and compile time.
#ifdef GRIDFOLD_DETAIL_RELOCATABLE // compiled apart, it could take more registers than its caller's bounds allow
#define GRIDFOLD_COLD GRIDFOLD_DEVICE
#else
#define GRIDFOLD_COLD __device__ __noinline__
#endif
#define GRIDFOLD_HOST_DEVICE_COLD __host__ __device__ __noinline__
#else
#define GRIDFOLD_HOST_DEVICE inline
#define GRIDFOLD_HOST_DEVICE_COLD
#endif

#ifdef __CUDA_ARCH__
#define GRIDFOLD_UNROLL _Pragma("unroll")
#define GRIDFOLD_UNROLL_BY_4 _Pragma("unroll 4")
#define GRIDFOLD_UNROLL_BY_STEP _Pragma("unroll step") // a constant that is in scope
#define GRIDFOLD_NO_UNROLL _Pragma("unroll 1")
#else
#define GRIDFOLD_UNROLL
#define GRIDFOLD_UNROLL_BY_4
#define GRIDFOLD_UNROLL_BY_STEP
#define GRIDFOLD_NO_UNROLL
#endif

// Declares an empty constant that host and device code can both pass.
#ifdef __CUDA_ARCH__
#define GRIDFOLD_DETAIL_TAG __device__ constexpr
#else
#define GRIDFOLD_DETAIL_TAG constexpr
#endif

// Before a host-and-device template whose argument exists on one side only, and which is called only on that side.
#if defined(__NVCC__)
#define GRIDFOLD_ONE_SIDED _Pragma("nv_exec_check_disable")
#else
#define GRIDFOLD_ONE_SIDED
#endif

// A taken branch costs about as much as a shuffle, so the usual case must be the straight path.
#if defined(__CUDA_ARCH__) || defined(__GNUC__)
#define GRIDFOLD_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)
#else
#define GRIDFOLD_LIKELY(condition) (condition)
#endif
#define GRIDFOLD_UNLIKELY(condition) (!GRIDFOLD_LIKELY(!(condition)))

namespace gridfold {

using cuda::std::int32_t;
using cuda::std::int64_t;
using cuda::std::size_t;
using cuda::std::uint32_t;
using cuda::std::uint64_t;

namespace detail {

inline constexpr unsigned warp_size = 32;
inline constexpr int warp_size_log2 = 5;
inline constexpr unsigned max_block_threads = 1024;
inline constexpr unsigned max_block_warps = max_block_threads / warp_size;

// Up to this many items can be read with 32-bit indices, with room for the last stride past the end.
inline constexpr int max_int_items = 1 << 30;

template <class...>
inline constexpr bool always_false = false;

template <class T>
GRIDFOLD_HOST_DEVICE constexpr T min_of(T a, T b) {
  return b < a ? b : a;
}

template <class T>
GRIDFOLD_HOST_DEVICE constexpr T max_of(T a, T b) {
  return a < b ? b : a;
}

template <class T, class... Rest>
GRIDFOLD_HOST_DEVICE constexpr T largest_of(T first, Rest... rest) {
  ((first = max_of(first, rest)), ...);
  return first;
}

template <class T>
GRIDFOLD_HOST_DEVICE constexpr T clamp(T value, T low, T high) {
  return min_of(max_of(value, low), high);
}

// low <= value <= high, with one comparison.
GRIDFOLD_HOST_DEVICE constexpr bool in_range(unsigned value, unsigned low, unsigned high) {
  return value - low <= high - low;
}

// One test and one branch, where && would make several.
template <class... Conditions>
GRIDFOLD_HOST_DEVICE constexpr bool all_of(Conditions... conditions) {
  return (static_cast<unsigned>(conditions) & ...) != 0;
}

// For a dividend that is not negative. It cannot overflow.
template <class T>
GRIDFOLD_HOST_DEVICE constexpr T divide_up(T dividend, T divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

// The largest power of two up to both. They are 1 or more.
GRIDFOLD_HOST_DEVICE constexpr int power_of_two_within(size_t number, int most) {
  int power = 1;
  while (2 * power <= most && 2 * static_cast<size_t>(power) <= number) power *= 2;
  return power;
}

// Where share `index` of `shares` starts, when `total` is divided evenly. It rises with `index`, and dividing doubles
// takes a fraction of the time of dividing 64-bit integers.
GRIDFOLD_HOST_DEVICE int64_t share_start(int64_t total, int64_t index, int64_t shares) {
  const double each = static_cast<double>(total) / static_cast<double>(shares);
  return index >= shares ? total : min_of(static_cast<int64_t>(each * static_cast<double>(index)), total);
}

} // namespace detail
} // namespace gridfold
