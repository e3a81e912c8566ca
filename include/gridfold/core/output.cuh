// Hands a result to an `out` argument: a pointer, an output iterator or a callable.
#pragma once

#include <gridfold/core/numbers.cuh>

#include <cuda/std/type_traits>

namespace gridfold::detail {

// The type that a result is assigned from. Between numbers it is the target's, since assignment may lack the
// conversion.
template <class Target, class Result>
using assigned_as = cuda::std::conditional_t<is_number<Target> && is_number<Result>, Target, Result>;

template <class Out, class Result, class = void>
struct assigned {
  using type = Result;
};
template <class T, class Result>
struct assigned<T*, Result> {
  using type = assigned_as<cuda::std::remove_cv_t<T>, Result>;
};
template <class Iterator, class Result>
struct assigned<Iterator, Result,
                cuda::std::enable_if_t<is_narrow_float<typename Iterator::value_type> ||
                                       (is_narrow_float<Result> && is_number<typename Iterator::value_type>)>> {
  using type = assigned_as<typename Iterator::value_type, Result>;
};
template <class Out, class Result>
using assigned_t = typename assigned<Out, Result>::type;

template <class Out, class Result, class = void>
inline constexpr bool is_assignable_at = false;
template <class Out, class Result>
inline constexpr bool is_assignable_at<
    Out, Result,
    cuda::std::void_t<decltype(cuda::std::declval<Out&>()[0] = cuda::std::declval<assigned_t<Out, Result>>())>> = true;

template <class Out, class Result>
GRIDFOLD_DEVICE void deliver(Out out, const Result& result) {
  if constexpr (cuda::std::is_invocable_v<Out&, const Result&>) {
    out(result);
  } else if constexpr (is_assignable_at<Out, Result>) {
    out[0] = detail::convert<assigned_t<Out, Result>>(result);
  } else {
    static_assert(always_false<Out>,
                  "gridfold: 'out' must be a pointer to gridfold::result_t<Op, Item>, or a callable f(result)");
  }
}

template <class Out, class Result>
GRIDFOLD_DEVICE void deliver(Out out, int64_t segment, const Result& result) {
  if constexpr (cuda::std::is_invocable_v<Out&, int64_t, const Result&>) {
    out(segment, result);
  } else if constexpr (is_assignable_at<Out, Result>) {
    out[segment] = detail::convert<assigned_t<Out, Result>>(result);
  } else {
    static_assert(
        always_false<Out>,
        "gridfold: 'out' must be a pointer to gridfold::result_t<Op, Item>, or a callable f(segment, result)");
  }
}

} // namespace gridfold::detail
