// The destination decides: each leaf of an operator accumulates in, or rounds to, the type that its result goes to.
#pragma once

#include <gridfold/operators/norm.cuh>
#include <gridfold/operators/output.cuh>
#include <gridfold/operators/standard.cuh>
#include <gridfold/operators/statistics.cuh>
#include <gridfold/operators/unwrapped.cuh>
#include <gridfold/partial/partial.cuh>

namespace gridfold::detail {

// The leaf that stands for R when its result goes to a Target, which is void if that cannot be seen. An extremum is
// right in any type, and a user's operator, or a functor that names its type, keeps its own.
template <class R, class Target, class = void>
struct leaf_into {
  using type = R;
};

template <class R, class Target>
using leaf_into_t = typename leaf_into<R, Target>::type;

template <class Item, arithmetic Step, class Result, class Target>
struct leaf_into<arithmetic_reducer<Item, Step, Result>, Target> {
  using unwrapped = cuda::std::conditional_t<Step == arithmetic::add, unwrapped_sum_reducer<Item, Target>,
                                             unwrapped_product_reducer<Item>>;
  using type = cuda::std::conditional_t<
      cuda::std::is_integral_v<Item> && is_float<Target>, unwrapped,
      arithmetic_reducer<Item, Step, cuda::std::conditional_t<is_wider<Target, Result>(), Target, Result>>>;
};

template <class T, class Target>
struct leaf_into<narrow_sum_reducer<T>, Target, cuda::std::enable_if_t<is_wider<Target, T>()>> {
  using type = arithmetic_reducer<T, arithmetic::add, Target>;
};

// The same, once with_identity has replaced its guard.
template <class T, class Target>
struct leaf_into<callable_reducer<narrow_plus, T, operands::any_order>, Target,
                 cuda::std::enable_if_t<is_wider<Target, T>()>> : leaf_into<narrow_sum_reducer<T>, Target> {};

template <class Sum, class Item, class Target>
struct leaf_into<complex_sum_reducer<Sum, Item>, Target> {
  using type = complex_sum_reducer<leaf_into_t<Sum, typename complex_traits<Target>::part>, Item>;
};

template <class Item, class Target>
struct leaf_into<complex_product_reducer<Item, float>, Target,
                 cuda::std::enable_if_t<cuda::std::is_same_v<typename complex_traits<Target>::part, double>>> {
  using type = complex_product_reducer<Item, double>;
};

template <class Item, class Result, class Target>
struct leaf_into<exact_reducer<Item, Result>, Target, cuda::std::enable_if_t<is_float<Result> && is_float<Target>>> {
  using type = exact_reducer<Item, Target>;
};

template <class Number, class Result, class Target>
struct leaf_into<wide_squares<Number, Result>, Target, cuda::std::enable_if_t<is_float<Target>>> {
  using type = wide_squares<Number, Target>;
};

template <class Item, class Squares, class Target>
struct leaf_into<complex_squares<Item, Squares>, Target> {
  using type = complex_squares<Item, leaf_into_t<Squares, Target>>;
};

template <class Item, class Result, class Real>
struct leaf_into<moments_reducer<Item, Result>, moments_result<Real>> {
  using type = moments_reducer<Item, Real>;
};

template <class Item>
struct leaf_into<log_sum_exp_reducer<Item, float>, double> {
  using type = log_sum_exp_reducer<Item, double>;
};

template <class Item>
struct leaf_into<softmax_reducer<Item, float>, softmax_result<double>> {
  using type = softmax_reducer<Item, double>;
};

// For map_leaves.
struct widened_leaf {
  template <class R, class Target>
  GRIDFOLD_HOST_DEVICE leaf_into_t<R, Target> operator()([[maybe_unused]] const R& leaf, leaf_value<Target>) const {
    if constexpr (cuda::std::is_same_v<leaf_into_t<R, Target>, R>) {
      return leaf;
    } else {
      return {};
    }
  }

  // Partials can be rounded to another type, but their items can no longer be accumulated in one.
  template <class Op, class Item, class Inner, class Target>
  GRIDFOLD_HOST_DEVICE auto operator()(const merging_reducer<Op, Item, Inner>& merging, leaf_value<Target>) const {
    using wide = decltype(detail::map_leaves<Target>(merging.inner, *this));
    if constexpr (cuda::std::is_same_v<state_t<wide>, state_t<Inner>>) {
      return merging_reducer<Op, Item, wide>{{}, detail::map_leaves<Target>(merging.inner, *this)};
    } else {
      static_assert(always_false<Target>,
                    "gridfold: these partials were accumulated in a narrower type than 'out' takes. Map the items to "
                    "the wider type before making partials, or point 'out' at gridfold::result_t<Op, Item>. In "
                    "launch_all_reduce, mark an 'out' lambda __host__ __device__");
      return merging;
    }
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

// The operator whose result goes to `out`. A partial is the same whatever receives it.
template <class Out, class Op>
GRIDFOLD_HOST_DEVICE auto op_into(const Op& op) {
  if constexpr (is_partial_op<Op>) {
    return op;
  } else {
    return widened_op<Op, destination_t<Out>>{op};
  }
}

template <class Out, class Op>
using op_into_t = decltype(detail::op_into<Out>(cuda::std::declval<const Op&>()));

} // namespace gridfold::detail
