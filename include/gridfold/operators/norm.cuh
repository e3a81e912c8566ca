// norm2. Its states are plain sums of squares in double, so it takes the sums' fast paths between threads and blocks.
#pragma once

#include <gridfold/operators/arithmetic.cuh>

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace gridfold {
namespace detail {

// For floats and integers. A double holds the sum of any 2^63 of their squares, and the smallest square too.
template <class Number, class Result = real_t<Number>>
struct wide_squares : plain_sum<double> {
  static constexpr bool transforms = true;
  using result = Result;

  GRIDFOLD_HOST_DEVICE static double lift(const Number& item, int64_t) {
    const auto value = detail::convert<double>(item);
    return value * value;
  }
  GRIDFOLD_HOST_DEVICE static result finish(double total) {
    return detail::convert<result>(::fabs(::sqrt(total))); // the identity is -0
  }
};

// For doubles, Blue's algorithm: tiny and huge values are scaled by a power of two, and have sums of their own.
// Every square lies between 2^-1000 and 2^960.
struct scaled_squares : elementwise_reducer<plain_sum<double>, cuda::std::array<double, 3>> {
  static constexpr bool transforms = true;
  static constexpr double up = 0x1p600, down = 0x1p-600;
  using result = double;

  GRIDFOLD_HOST_DEVICE static state lift(double item, int64_t) {
    const bool tiny = ::fabs(item) < 0x1p-500;
    const bool huge = ::fabs(item) > 0x1p480; // NaN is neither
    const double scaled = item * (tiny ? up : (huge ? down : 1));
    const double square = scaled * scaled;
    return {{tiny ? square : 0, tiny || huge ? 0 : square, huge ? square : 0}};
  }

  template <size_t>
  GRIDFOLD_HOST_DEVICE static double item_of(double item, int k) {
    return lift(item, 0)[k];
  }

  // What underflows in joining a sum to the one above it is too small to change that one.
  GRIDFOLD_HOST_DEVICE static double finish(const state& total) {
    const double tiny = total[0], middle = total[1], huge = total[2];
    if (is_nan(middle)) return quiet_nan<double>();
    if (huge > 0) return ::sqrt(huge + middle * down * down) * up;
    if (middle > 0) return ::sqrt(middle + tiny * down * down);
    return ::fabs(::sqrt(tiny)) * down;
  }
};

template <class Number>
using squares_of = cuda::std::conditional_t<cuda::std::is_same_v<Number, double>, scaled_squares, wide_squares<Number>>;

template <class Item, class Base = squares_of<typename complex_traits<Item>::part>>
struct complex_squares : Base {
  GRIDFOLD_HOST_DEVICE static state_t<Base> lift(const Item& item, int64_t position) {
    const auto parts = detail::parts_of(item);
    return Base::combine(Base::lift(parts[0], position), Base::lift(parts[1], position));
  }
  template <size_t>
  GRIDFOLD_HOST_DEVICE static double item_of(const Item& item, int k) {
    return lift(item, 0)[k];
  }
};

template <class Item, bool = is_complex<Item>>
struct norm_for {
  using type = squares_of<Item>;
};
template <class Item>
struct norm_for<Item, true> {
  using type = complex_squares<Item>;
};

} // namespace detail

/// The Euclidean norm of real or complex numbers, with no overflow or underflow on the way. Doubles and integers give
/// double, and other floats give float.
struct norm2 : detail::builtin {
  template <class T>
  static constexpr bool takes = detail::is_number<T> || detail::is_complex<T>;
  template <class T, class Position>
  using reducer = typename detail::norm_for<T>::type;
};

} // namespace gridfold
