// A reducer that has_estimate names a far cheaper one as its `estimator`, whose is_certain(total) tells whether
// finish(total) is the reducer's own result. A call tries that first, if it can still make the real fold afterwards.
// On a grid, by_plain_sums(own, add) takes the place of a fold of the estimator's states.
#pragma once

#include <gridfold/operators/leaves.cuh>

namespace gridfold::detail {

template <class R>
using leaf_has_estimate = cuda::std::bool_constant<R::has_estimate>;

// Any outcome but `finished` needs the real state.
template <class R, class Outcome>
inline constexpr bool is_estimated = any_leaf<leaf_has_estimate, R> && cuda::std::is_same_v<Outcome, finished>;

// For map_leaves.
struct estimated_leaf {
  template <class R>
  GRIDFOLD_HOST_DEVICE auto operator()([[maybe_unused]] const R& leaf, leaf_value<void>) const {
    if constexpr (R::has_estimate) {
      return typename R::estimator{};
    } else {
      return leaf;
    }
  }
};

template <class R>
GRIDFOLD_HOST_DEVICE auto estimator_of(const R& reducer) {
  return detail::map_leaves(reducer, estimated_leaf{});
}

// `total` is a state of estimator_of(R).
template <class R, class State>
GRIDFOLD_HOST_DEVICE bool is_certain(const State& total) {
  bool certain = true;
  detail::each_leaf<R>([&]([[maybe_unused]] auto place) {
    using leaf = reducer_at<decltype(place)>;
    if constexpr (leaf::has_estimate) certain &= leaf::estimator::is_certain(place.state(total));
  });
  return certain;
}

} // namespace gridfold::detail
