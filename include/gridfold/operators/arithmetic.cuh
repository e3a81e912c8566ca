// sum and product.
#pragma once

#include <gridfold/arch/floats.cuh>
#include <gridfold/operators/complex.cuh>

namespace gridfold {
namespace detail {

enum class arithmetic : unsigned char { add, multiply };

// Result may be narrower than an int, or wider than the items.
template <class Item, arithmetic Step, class Result = wide_t<Item>>
struct arithmetic_reducer : reducer_defaults {
  static constexpr family kind = Step == arithmetic::multiply ? family::other : family::sum;
  static constexpr bool symmetric = true;
  using state = wide_t<Result>;
  using result = Result;

  // A float sum pads with -0, since +0 would turn a sum of -0 into +0.
  GRIDFOLD_HOST_DEVICE static state identity() {
    if constexpr (is_float<state> && Step == arithmetic::add) {
      return -state{0};
    } else {
      return empty();
    }
  }
  GRIDFOLD_HOST_DEVICE static state empty() { return state{Step == arithmetic::multiply ? 1 : 0}; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) { return detail::convert<state>(widen(item)); }

  GRIDFOLD_HOST_DEVICE static state combine(state left, state right) {
    if constexpr (!is_float<state>) { // unsigned arithmetic wraps where signed would be undefined
      const auto a = static_cast<cuda::std::make_unsigned_t<state>>(left);
      const auto b = static_cast<cuda::std::make_unsigned_t<state>>(right);
      return static_cast<state>(Step == arithmetic::multiply ? a * b : a + b);
    } else if constexpr (Step == arithmetic::multiply) {
      return left * right;
    } else {
      return unfused_add(left, right);
    }
  }

  GRIDFOLD_HOST_DEVICE static result finish(state total) {
    // Double arithmetic keeps the payload of one operand's NaN, and lanes differ in which that is.
    if constexpr (cuda::std::is_same_v<state, double>) {
      if (is_nan(total)) return quiet_nan<double>();
    }
    return detail::convert<result>(total);
  }
};

template <class T>
using plain_sum = arithmetic_reducer<T, arithmetic::add>;

template <class Item, arithmetic Step, bool = is_complex<Item>>
struct arithmetic_for {
  using type = arithmetic_reducer<Item, Step>;
};
template <class Item>
struct arithmetic_for<Item, arithmetic::add, true> {
  using type = complex_sum_reducer<plain_sum<typename complex_traits<Item>::part>, Item>;
};
template <class Item>
struct arithmetic_for<Item, arithmetic::multiply, true> {
  using type = complex_product_reducer<Item>;
};

template <arithmetic Step>
struct arithmetic_builtin : builtin {
  template <class T>
  static constexpr bool takes = is_number<T> || is_int128<T> || is_complex<T>;

  template <class T>
  static constexpr bool is_ambiguous_on = Step == arithmetic::multiply && is_one_of<T, float2, double2>;
  template <class T, class Position>
  using reducer = typename arithmetic_for<T, Step>::type;
};

template <class R>
inline constexpr bool is_float_sum = R::kind == family::sum && cuda::std::is_same_v<state_t<R>, float>;

template <class R>
inline constexpr bool is_double_sum = R::kind == family::sum && cuda::std::is_same_v<state_t<R>, double>;

template <class R>
inline constexpr bool is_int32_sum = R::kind == family::sum && is_one_of<state_t<R>, int, unsigned>;

} // namespace detail

/// The sum of real or complex numbers. Floats narrower than float give float, integers narrower than int give int, and
/// integers wrap.
struct sum : detail::arithmetic_builtin<detail::arithmetic::add> {};

/// The product, with the result types of sum.
struct product : detail::arithmetic_builtin<detail::arithmetic::multiply> {};

} // namespace gridfold
