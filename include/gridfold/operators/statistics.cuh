// moments, log_sum_exp and softmax_stats.
//
// Their combine() takes dozens of instructions, so each has two ways to merge many states at once. Both first agree on
// a centre or a peak, after which only sums are left:
//
//   summarize(visit, sample)   the state of many items, as reducer.cuh describes
//   across(own, fold, first)   the total of one state in each lane. fold(reducer, value) reduces a real or sums a
//                              count, and first(value) gives the first lane's
#pragma once

#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/extrema.cuh>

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

/// What `softmax_stats` gives: the largest item, and the sum of exp(item - max). Empty input, or all -inf, gives -inf
/// and 0. With a NaN or +inf among the items, the sum is NaN.
template <class Real>
struct softmax_result {
  Real max;
  Real sum;

  /// exp(x - max) / sum, or 0 if the sum is 0.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE Real probability(Real x) const {
    const bool none = sum == 0; // neither choice depends on x, so a loop makes them once
    return detail::quick_exp(x - (none ? detail::infinity<Real>() : max)) * detail::quick_inverse(none ? 1 : sum);
  }
};

namespace detail {

template <class Real>
using plain_maximum = extremum_reducer<Real, wanted::largest, nans::win>;

// Merges means and squared deviations pairwise. The mean is an unevaluated sum of two numbers, so the difference
// of two means stays accurate even when the items agree in nearly all their digits.
template <class Item, class Result = real_t<Item>>
struct moments_reducer : reducer_defaults {
  static constexpr family kind = family::statistic;
  static constexpr bool has_summary = true;
  using real = cuda::std::common_type_t<real_t<Item>, Result>;
  using result = moments_result<Result>;
  struct state {
    int64_t count;
    real mean, mean_error, m2;
  };

  GRIDFOLD_HOST_DEVICE static state identity() { return {0, 0, 0, 0}; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) {
    const real value = detail::convert<real>(item);
    return {1, value, 0, value * 0}; // an item that is not finite has no variance
  }

  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    if (left.count == 0) return right;
    const bool left_is_larger = left.count >= right.count;
    const state more = select(left_is_larger, left, right);
    const state fewer = select(left_is_larger, right, left);
    if (fewer.count == 0) return more;

    const int64_t count = more.count + fewer.count;
    const real weight = static_cast<real>(fewer.count) * quick_inverse(static_cast<real>(count));
    const real gap = (fewer.mean - more.mean) + (fewer.mean_error - more.mean_error);
    // The weight is at most a half, so the weighted means have a finite gap even if the means do not.
    const real shift = is_infinite(gap) ? fewer.mean * weight - more.mean * weight : gap * weight;
    const real step = more.mean_error + shift;
    const real mean = more.mean + step;
    return {count, mean, step - (mean - more.mean), more.m2 + fewer.m2 + shift * gap * static_cast<real>(more.count)};
  }
  GRIDFOLD_HOST_DEVICE static result finish(const state& total) {
    return {total.count, detail::convert<Result>(total.mean), detail::convert<Result>(total.m2)};
  }

  // The centre is the sample's mean, about which the squares are at most five times those about the true one. If they
  // overflow, nothing can correct it, so then it is the true mean.
  template <class Visit>
  GRIDFOLD_HOST_DEVICE static state summarize(const Visit& visit, const Visit& sample) {
    int count = 0;
    real centre = 0, offsets = 0, squares = 0;
    const auto add_up = [&](const Visit& centring) {
      centre = mean_of(centring), count = 0, offsets = 0, squares = 0;
      visit([&](const Item& item) {
        const real offset = detail::convert<real>(item) - centre;
        offsets += offset;
        squares += offset * offset;
        ++count;
      });
    };
    add_up(sample);
    if (GRIDFOLD_UNLIKELY(!(squares < infinity<real>()))) add_up(visit);
    return about(centre, count, quick_inverse(static_cast<real>(max_of(count, 1))), offsets, squares);
  }

  // The sums of some items' offsets from a centre, and of their squares. Any states' sums about one centre add up, so a
  // whole block merges them as it would plain numbers.
  struct sum_about_centre : reducer_defaults {
    static constexpr bool symmetric = true;
    struct state {
      uint32_t count;
      real offsets, squares;
    };
    GRIDFOLD_HOST_DEVICE static state identity() { return {0, 0, 0}; }
    GRIDFOLD_HOST_DEVICE static state combine(const state& a, const state& b) {
      return {a.count + b.count, unfused_add(a.offsets, b.offsets), unfused_add(a.squares, b.squares)};
    }
  };
  using shifted_sum = sum_about_centre; // by another name, or the sum itself would seem to have one

  // Merges the states of up to 1024 threads, where add(reducer, value) gives every thread the sum. If the centre is too
  // far from the mean, it fails in all threads, and only the total's mean is of use.
  template <class Add>
  GRIDFOLD_HOST_DEVICE static bool merge_about(real centre, const state& own, const Add& add, state& total) {
    const auto count = static_cast<uint32_t>(own.count);
    const auto weight = static_cast<real>(count);
    const real offset = (own.mean - centre) + own.mean_error;
    const real m2 = own.count < (1 << 22) ? own.m2 : infinity<real>(); // or the sum of the counts might wrap
    const auto sums = add(shifted_sum{}, state_t<shifted_sum>{count, weight * offset, m2 + weight * offset * offset});
    const real inverse = quick_inverse(max_number<real>(static_cast<real>(sums.count), 1));
    total = about(centre, sums.count, inverse, sums.offsets, sums.squares);
    return is_near_mean(inverse, sums.offsets, sums.squares);
  }

  // The first lane's mean is usually near enough to be the centre. If too much would cancel, the true mean is found.
  template <class Fold, class First>
  GRIDFOLD_HOST_DEVICE static state across(const state& own, const Fold& fold, const First& first) {
    const int64_t count = fold(plain_sum<int64_t>{}, own.count);
    const bool any = own.count > 0;
    const auto weight = static_cast<real>(own.count);
    const real inverse = quick_inverse(max_number<real>(static_cast<real>(count), 1));
    real centre = first(own.mean), offsets = 0, squares = 0;
    const auto add_up = [&] {
      const real offset = any ? (own.mean - centre) + own.mean_error : 0;
      offsets = fold(plain_sum<real>{}, weight * offset);
      squares = fold(plain_sum<real>{}, own.m2 + weight * offset * offset);
    };
    add_up();
    if (GRIDFOLD_UNLIKELY(!is_near_mean(inverse, offsets, squares))) {
      const real half_peak = fold(plain_maximum<real>{}, any ? own.mean : -infinity<real>()) / 2;
      centre = 2 * (half_peak + fold(plain_sum<real>{}, any ? weight * inverse * (own.mean / 2 - half_peak) : 0));
      add_up();
    }
    return about(centre, count, inverse, offsets, squares);
  }

 private:
  // It is found from the first item, so that equal items give it exactly, and scaled so as not to overflow.
  template <class Visit>
  GRIDFOLD_HOST_DEVICE static real mean_of(const Visit& visit) {
    constexpr real scale = real{1} / 4096;
    int count = 0;
    real first = 0;
    real gaps = 0;
    visit([&](const Item& item) {
      if (count++ == 0) {
        first = detail::convert<real>(item) * scale;
      } else {
        gaps += detail::convert<real>(item) * scale - first;
      }
    });
    return (first + gaps * quick_inverse(static_cast<real>(max_of(count, 1)))) / scale;
  }

  // Whether sums about a centre lose at most two bits of the variance.
  GRIDFOLD_HOST_DEVICE static bool is_near_mean(real inverse, real offsets, real squares) {
    return all_of(offsets * inverse * offsets <= real{0.75} * squares, squares < infinity<real>());
  }

  // From the sums of the items' offsets from a centre near their mean, and of those offsets' squares.
  GRIDFOLD_HOST_DEVICE static state about(real centre, int64_t count, real inverse, real offsets, real squares) {
    const bool finite = squares < infinity<real>();
    const real error = finite ? offsets * inverse : 0;
    const real mean = centre + error;
    const real m2 = finite ? max_of<real>(0, squares - offsets * error) : infinity<real>() + centre * 0;
    return {count, mean, error - (mean - centre), m2};
  }
};

// Keeps the sum of exp(item - peak), where peak is the largest item so far.
template <class Item, class Real>
struct exponent_sum_reducer : reducer_defaults {
  static constexpr family kind = family::statistic;
  static constexpr bool has_summary = true;
  using real = Real;
  struct state {
    real peak, scaled_sum;
  };

  GRIDFOLD_HOST_DEVICE static state identity() { return {-infinity<real>(), 0}; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) { return {detail::convert<real>(item), 1}; }

  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    const bool left_is_higher = left.peak >= right.peak;
    const state high = select(left_is_higher, left, right);
    return {high.peak, high.scaled_sum + sum_below(high.peak, select(left_is_higher, right, left))};
  }

  template <class Visit>
  GRIDFOLD_HOST_DEVICE static state summarize(const Visit& visit, const Visit&) {
    real peak = -infinity<real>();
    visit([&](const Item& item) { peak = max_number(peak, detail::convert<real>(item)); }); // a NaN shows in the sum
    const real shift = is_infinite(peak) ? 0 : peak;
    real sum = 0;
    visit([&](const Item& item) { sum += quick_exp(detail::convert<real>(item) - shift); });
    return {peak, sum};
  }

  template <class Fold, class First>
  GRIDFOLD_HOST_DEVICE static state across(const state& own, const Fold& fold, const First&) {
    const real peak = fold(plain_maximum<real>{}, own.peak);
    return {peak, fold(plain_sum<real>{}, sum_below(peak, own))};
  }

 private:
  GRIDFOLD_HOST_DEVICE static real sum_below(real peak, const state& low) {
    return low.scaled_sum * quick_exp(low.peak == peak ? 0 : low.peak - peak); // equal infinities have no difference
  }
};

template <class Item, class Real = real_t<Item>>
struct log_sum_exp_reducer : exponent_sum_reducer<Item, Real> {
  using result = Real;

  GRIDFOLD_HOST_DEVICE static result finish(const state_t<exponent_sum_reducer<Item, Real>>& total) {
    if constexpr (cuda::std::is_same_v<result, float>) {
      return total.peak + ::logf(total.scaled_sum);
    } else {
      return total.peak + ::log(total.scaled_sum);
    }
  }
};

template <class Item, class Real = real_t<Item>>
struct softmax_reducer : exponent_sum_reducer<Item, Real> {
  using real = Real;
  using result = softmax_result<real>;

  // What the sum holds beside a peak that is not finite depends on how the items were grouped.
  GRIDFOLD_HOST_DEVICE static result finish(const state_t<exponent_sum_reducer<Item, Real>>& total) {
    if (is_nan(total.peak) || is_nan(total.scaled_sum)) return {quiet_nan<real>(), quiet_nan<real>()};
    if (is_infinite(total.peak)) return {total.peak, total.peak < 0 ? 0 : quiet_nan<real>()};
    return {total.peak, total.scaled_sum};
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

/// What a softmax needs. Unlike log_sum_exp it keeps the maximum apart, so huge logits lose nothing. Gives a
/// softmax_result.
struct softmax_stats : detail::builtin {
  template <class T, class Position>
  using reducer = detail::softmax_reducer<T>;
};

} // namespace gridfold
