// A scalar sum or product whose `out` points to a wider number accumulates in that width, as it does in CUB.
#pragma once

#include <gridfold/operators/partial.cuh>
#include <gridfold/operators/standard.cuh>

namespace gridfold::detail {

template <class Wide, arithmetic Step>
struct arithmetic_in : builtin {
  template <class T, class Position>
  using reducer = arithmetic_reducer<T, Step, Wide>;
};

// The operator with Wide as its accumulator, if it is one of those that follow `out`.
template <class Wide, class Op>
GRIDFOLD_HOST_DEVICE auto accumulating_in([[maybe_unused]] const Op& op) {
  if constexpr (is_one_of<Op, sum, product, cuda::std::plus<>>) {
    return arithmetic_in<Wide, cuda::std::is_same_v<Op, product> ? arithmetic::multiply : arithmetic::add>{};
  } else {
    return op;
  }
}

template <class Wide, class Op, class Value>
GRIDFOLD_HOST_DEVICE auto accumulating_in(const identity_op<Op, Value>& declared);

template <class Wide, class Op>
GRIDFOLD_HOST_DEVICE auto accumulating_in(const commutative_op<Op>& declared) {
  return gridfold::commutative(detail::accumulating_in<Wide>(declared.op));
}

template <class Wide, class Op, class Value>
GRIDFOLD_HOST_DEVICE auto accumulating_in(const identity_op<Op, Value>& declared) {
  return gridfold::with_identity(detail::accumulating_in<Wide>(declared.op), declared.value);
}

// What Items are accumulated in on their way to a Target. Integers that end as floats are rounded only then.
template <class Item, class Target>
using accumulator_for = cuda::std::conditional_t<
    is_float<Target>, cuda::std::conditional_t<is_float<Item>, Target, long long>,
    cuda::std::conditional_t<is_integer<Item> && cuda::std::is_integral_v<Target>, Target, Item>>;

// The operator that reduces Items into `out`.
template <class Item, class Out, class Op>
GRIDFOLD_HOST_DEVICE auto op_for_out(const Op& op) {
  if constexpr (cuda::std::is_pointer_v<Out> && is_number<Item>) {
    using wide = accumulator_for<Item, cuda::std::remove_cv_t<cuda::std::remove_pointer_t<Out>>>;
    if constexpr (sizeof(wide) > sizeof(result_t<Op, Item>)) {
      return detail::accumulating_in<wide>(op);
    } else {
      return op;
    }
  } else {
    return op;
  }
}

} // namespace gridfold::detail
