// moments and log_sum_exp.
#pragma once

#include <gridfold/operators/builtin.cuh>

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace gridfold {

/// What `moments` gives. m2 is the sum of squared deviations from the mean. Empty input gives all zeros.
template <class Real>
struct moments_result {
  int64_t count;
  Real mean;
  Real m2;

  /// m2 / (count - ddof), or NaN unless count > ddof.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE Real variance(int64_t ddof = 0) const {
    return count > ddof ? m2 / static_cast<Real>(count - ddof) : detail::quiet_nan<Real>();
  }
};

namespace detail {

// As in NumPy, statistics of integers are doubles.
template <class T>
using real_t = cuda::std::conditional_t<is_float<T>, wide_t<T>, double>;

// Merges means and squared deviations pairwise. The mean is an unevaluated sum of two numbers, so the difference
// of two means stays accurate even when the items agree in nearly all their digits.
template <class Item>
struct moments_reducer : reducer_defaults {
  using real = real_t<Item>;
  using result = moments_result<real>;
  struct state {
    int64_t count;
    real mean, mean_error, m2;
  };

  GRIDFOLD_HOST_DEVICE static state identity() { return {0, 0, 0, 0}; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) {
    const auto value = static_cast<real>(widen(item));
    return {1, value, 0, value * 0}; // an item that is not finite has no variance
  }

  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    const bool left_is_larger = left.count >= right.count;
    const state more = select(left_is_larger, left, right);
    const state fewer = select(left_is_larger, right, left);
    if (fewer.count == 0) return more;

    const int64_t count = more.count + fewer.count;
    const real weight = static_cast<real>(fewer.count) / static_cast<real>(count);
    const real gap = (fewer.mean - more.mean) + (fewer.mean_error - more.mean_error);
    // The weight is at most a half, so the weighted means have a finite gap even if the means do not.
    const real shift = is_infinite(gap) ? fewer.mean * weight - more.mean * weight : gap * weight;
    const real step = more.mean_error + shift;
    const real mean = more.mean + step;
    return {count, mean, step - (mean - more.mean), more.m2 + fewer.m2 + shift * gap * static_cast<real>(more.count)};
  }
  GRIDFOLD_HOST_DEVICE static result finish(const state& total) { return {total.count, total.mean, total.m2}; }
};

// Keeps the sum of exp(item - peak), where peak is the largest item so far.
template <class Item>
struct log_sum_exp_reducer : reducer_defaults {
  using result = real_t<Item>;
  struct state {
    result peak, scaled_sum;
  };

  GRIDFOLD_HOST_DEVICE static state identity() { return {-infinity<result>(), 0}; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) { return {static_cast<result>(widen(item)), 1}; }

  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    const bool left_is_higher = left.peak >= right.peak;
    const state high = select(left_is_higher, left, right);
    const state low = select(left_is_higher, right, left);
    const result gap = low.peak == high.peak ? 0 : low.peak - high.peak; // equal infinities have no difference
    if constexpr (cuda::std::is_same_v<result, float>) {
      return {high.peak, high.scaled_sum + low.scaled_sum * ::expf(gap)};
    } else {
      return {high.peak, high.scaled_sum + low.scaled_sum * ::exp(gap)};
    }
  }

  GRIDFOLD_HOST_DEVICE static result finish(const state& total) {
    if constexpr (cuda::std::is_same_v<result, float>) {
      return total.peak + ::logf(total.scaled_sum);
    } else {
      return total.peak + ::log(total.scaled_sum);
    }
  }
};

} // namespace detail

/// The count, mean and variance, in one pass and without cancellation. Gives a moments_result.
struct moments : detail::builtin {
  template <class T, class Position>
  using reducer = detail::moments_reducer<T>;
};

/// log(sum(exp(item))), without overflow. Empty input, or all -inf, gives -inf.
struct log_sum_exp : detail::builtin {
  template <class T, class Position>
  using reducer = detail::log_sum_exp_reducer<T>;
};

} // namespace gridfold
