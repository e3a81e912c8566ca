// The scalar types that the built-in operators know, and the wider types they compute in.
#pragma once

#include <gridfold/core/bits.cuh>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda/std/limits>
#include <cuda/std/type_traits>

namespace gridfold {

/// Whether copying a T's bytes copies the T, as it must for an item or a state of a user's operator. Specialise it for
/// a type that only spells out its copy constructor, such as a fixed-size Eigen vector.
template <class T>
inline constexpr bool moves_as_bytes =
    (cuda::std::is_trivially_copy_constructible_v<T> && cuda::std::is_trivially_destructible_v<T>) ||
    cuda::std::is_same_v<T, __half2> || cuda::std::is_same_v<T, __nv_bfloat162>;

} // namespace gridfold

namespace gridfold::detail {

template <class T, class... Any>
inline constexpr bool is_one_of = (cuda::std::is_same_v<T, Any> || ...);

template <class T>
inline constexpr bool is_half = is_one_of<T, __half, __nv_bfloat16>;

template <class T>
inline constexpr bool is_narrow_float = is_half<T> || is_one_of<T, __nv_fp8_e4m3, __nv_fp8_e5m2>;

template <class T>
inline constexpr bool is_float = is_one_of<T, float, double> || is_narrow_float<T>;

template <class T, bool = cuda::std::is_integral_v<T>>
inline constexpr bool is_integer = false;
template <class T>
inline constexpr bool is_integer<T, true> = sizeof(T) <= 8;

template <class T>
inline constexpr bool is_number = is_float<T> || is_integer<T>;

// Only some built-ins take these, so they do not count as numbers.
template <class T>
inline constexpr bool is_int128 = cuda::std::is_integral_v<T> && !is_integer<T>;

// Whether both are floats or both integers, and Wide has more bytes.
template <class Wide, class Narrow>
GRIDFOLD_HOST_DEVICE constexpr bool is_wider() {
  if constexpr ((is_float<Wide> && is_float<Narrow>) ||
                (cuda::std::is_integral_v<Wide> && cuda::std::is_integral_v<Narrow>)) {
    return sizeof(Wide) > sizeof(Narrow);
  } else {
    return false;
  }
}

// The 4- or 8-byte type that holds every T exactly.
template <class T>
using wide_t = cuda::std::conditional_t<is_narrow_float<T>, float,
                                        cuda::std::conditional_t<is_integer<T> && sizeof(T) < 4, int, T>>;

// The conversions are spelled out because PyTorch builds turn the implicit ones off.
template <class T>
GRIDFOLD_HOST_DEVICE wide_t<T> widen(const T& value) {
  if constexpr (cuda::std::is_same_v<T, __half>) {
    return __half2float(value);
  } else if constexpr (cuda::std::is_same_v<T, __nv_bfloat16>) {
    // Unlike __bfloat162float, this takes one instruction for the upper half of a word too.
    return detail::bit_cast<float>(uint32_t{detail::bit_cast<unsigned short>(value)} << 16);
  } else {
    return static_cast<wide_t<T>>(value);
  }
}

// As in NumPy, statistics and norms of integers are doubles.
template <class T>
using real_t = cuda::std::conditional_t<is_float<T>, wide_t<T>, double>;

template <class T>
GRIDFOLD_HOST_DEVICE constexpr bool is_nan(T value) {
  if constexpr (is_float<T>) {
    return value != value; // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

template <class T>
GRIDFOLD_HOST_DEVICE bool has_sign_bit(T value) {
  return (to_bits(value) & top_bit<T>) != 0;
}

template <class T>
GRIDFOLD_HOST_DEVICE constexpr T infinity() {
  return cuda::std::numeric_limits<T>::infinity();
}

template <class Real>
GRIDFOLD_HOST_DEVICE bool is_infinite(Real value) {
  return value == infinity<Real>() || value == -infinity<Real>();
}

template <class T>
GRIDFOLD_HOST_DEVICE constexpr T quiet_nan() {
  return cuda::std::numeric_limits<T>::quiet_NaN();
}

// A float or double as significand * 2^scale, in units of the smallest subnormal.
template <class Real>
struct float_parts {
  static constexpr int fraction_bits = cuda::std::numeric_limits<Real>::digits - 1;
  static constexpr uint32_t special_exponent = 2 * cuda::std::numeric_limits<Real>::max_exponent - 1;
  static constexpr int max_scale = special_exponent - 2;
  static constexpr int unit_exponent = cuda::std::numeric_limits<Real>::min_exponent - 1 - fraction_bits;

  bits_of<Real> significand; // of no meaning for infinities and NaN, which decide a sum by their flags
  uint32_t scale;
  bool negative;

  GRIDFOLD_HOST_DEVICE explicit float_parts(Real value) : negative(has_sign_bit(value)) {
    const bits_of<Real> magnitude = to_bits(value) & ~top_bit<Real>;
    scale = max_of(static_cast<uint32_t>(magnitude >> fraction_bits), 1U) - 1;
    significand = magnitude - (bits_of<Real>{scale} << fraction_bits);
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool is_finite() const { return scale <= max_scale; }
};

// For an exponent that gives a normal number.
template <class Real>
GRIDFOLD_HOST_DEVICE Real power_of_two(int exponent) {
  using parts = float_parts<Real>;
  const uint32_t top_word = (exponent + parts::special_exponent / 2) << parts::fraction_bits % 32;
  return detail::bit_cast<Real>(bits_of<Real>{top_word} << (8 * sizeof(Real) - 32));
}

} // namespace gridfold::detail
