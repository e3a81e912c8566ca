// The destination decides: each leaf of an operator accumulates in, or rounds to, the type that its result goes to.
#pragma once

#include <gridfold/operators/norm.cuh>
#include <gridfold/operators/output.cuh>
#include <gridfold/operators/standard.cuh>
#include <gridfold/operators/statistics.cuh>
#include <gridfold/operators/unwrapped.cuh>

namespace gridfold::detail {

// The leaf that stands for R when its result goes to a Target, which is void if that cannot be seen. An extremum is
// right in any type, and a user's operator, or a functor that names its type, keeps its own.
template <class R, class Target, class = void>
struct leaf_into {
  GRIDFOLD_HOST_DEVICE static R of(const R& leaf) { return leaf; }
};

// The base of a leaf_into that is another built-in.
template <class Wide>
struct becomes {
  template <class R>
  GRIDFOLD_HOST_DEVICE static Wide of(const R&) {
    return {};
  }
};

template <class Item, arithmetic Step, class Result, class Target>
struct leaf_into<arithmetic_reducer<Item, Step, Result>, Target>
    : becomes<cuda::std::conditional_t<
          cuda::std::is_integral_v<Item> && is_float<Target>,
          cuda::std::conditional_t<Step == arithmetic::add, unwrapped_sum_reducer<Item, Target>,
                                   unwrapped_product_reducer<Item>>,
          arithmetic_reducer<Item, Step, cuda::std::conditional_t<is_wider<Target, Result>(), Target, Result>>>> {};

template <class T, class Target>
struct leaf_into<narrow_sum_reducer<void, T>, Target, cuda::std::enable_if_t<is_wider<Target, T>()>>
    : becomes<arithmetic_reducer<T, arithmetic::add, Target>> {};

template <class Item, class Target>
struct leaf_into<complex_product_reducer<Item, float>, Target,
                 cuda::std::enable_if_t<cuda::std::is_same_v<typename complex_traits<Target>::part, double>>>
    : becomes<complex_product_reducer<Item, double>> {};

template <class Number, class Result, class Target>
struct leaf_into<wide_squares<Number, Result>, Target, cuda::std::enable_if_t<is_float<Target>>>
    : becomes<wide_squares<Number, Target>> {};

template <class Item, class Number, class Result, class Target>
struct leaf_into<complex_squares<Item, wide_squares<Number, Result>>, Target, cuda::std::enable_if_t<is_float<Target>>>
    : becomes<complex_squares<Item, wide_squares<Number, Target>>> {};

template <class Item, class Result, class Real>
struct leaf_into<moments_reducer<Item, Result>, moments_result<Real>> : becomes<moments_reducer<Item, Real>> {};

template <class Item>
struct leaf_into<log_sum_exp_reducer<Item, float>, double> : becomes<log_sum_exp_reducer<Item, double>> {};

template <class Item>
struct leaf_into<softmax_reducer<Item, float>, softmax_result<double>> : becomes<softmax_reducer<Item, double>> {};

// For map_leaves.
struct widened_leaf {
  template <class R, class Target>
  GRIDFOLD_HOST_DEVICE auto operator()(const R& leaf, leaf_value<Target>) const {
    return leaf_into<R, Target>::of(leaf);
  }
};

template <class Target, class Result>
struct settled_target {
  using type = Target;
};
template <class T, class Result>
struct settled_target<if_wider<T>, Result> {
  using type = cuda::std::conditional_t<is_wider<T, Result>(), T, void>;
};

// The reducer whose result goes to a Target, which is a destination_t.
template <class Target, class R>
GRIDFOLD_HOST_DEVICE auto widened(const R& reducer) {
  return detail::map_leaves<typename settled_target<Target, typename R::result>::type>(reducer, widened_leaf{});
}

// The same as an operator.
template <class Op, class Target>
struct widened_op {
  Op op;
};

template <class Op, class Target>
struct binder<widened_op<Op, Target>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const widened_op<Op, Target>& declared) {
    return detail::widened<Target>(detail::bind<Item, Position>(declared.op));
  }
};

// The operator whose result goes to `out`. A total that is not finished is the same whatever receives it.
template <class Out, class Op>
GRIDFOLD_HOST_DEVICE auto op_into(const Op& op) {
  if constexpr (!is_finished<Op>) {
    return op;
  } else {
    return widened_op<Op, destination_t<Out>>{op};
  }
}

template <class Out, class Op>
using op_into_t = decltype(detail::op_into<Out>(cuda::std::declval<const Op&>()));

} // namespace gridfold::detail
