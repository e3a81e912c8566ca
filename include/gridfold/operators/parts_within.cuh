// The sums and radix keys among an operator's leaves.
#pragma once

#include <gridfold/operators/arithmetic.cuh>

namespace gridfold::detail {

// What a sum adds: float, double, or the unsigned integer of its width. Any other type, such as __int128, stays.
template <class T>
using addend_t = cuda::std::conditional_t<is_integer<T>, bits_of<T>, T>;

// parts_within<R, T> describes the sums that add T, or the keys that are a T:
//
//   count            how many there are
//   each(a, b, f)    calls f on each pair of them within two of R's states
template <class R, class T>
struct parts_within {
  template <class Leaf>
  using is_one = cuda::std::bool_constant<(Leaf::kind == family::sum || Leaf::kind == family::radix_key) &&
                                          cuda::std::is_same_v<addend_t<state_t<Leaf>>, T>>;
  static constexpr int count = sum_over_leaves<is_one, R>();

  template <class F>
  GRIDFOLD_HOST_DEVICE static void each(state_t<R>& a, state_t<R>& b, const F& f) {
    detail::each_leaf<R>([&]([[maybe_unused]] auto place) {
      if constexpr (is_one<reducer_at<decltype(place)>>::value) f(place.state(a), place.state(b));
    });
  }
};

template <class R>
using is_sum_or_key = cuda::std::bool_constant<R::kind == family::radix_key ||
                                               (R::kind == family::sum &&
                                                is_one_of<addend_t<state_t<R>>, double, float, uint64_t, uint32_t>)>;

} // namespace gridfold::detail
