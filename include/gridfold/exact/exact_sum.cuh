// exact_sum: the true sum of floats, rounded once.
#pragma once

#include <gridfold/exact/integer.cuh>
#include <gridfold/operators/widening.cuh>

namespace gridfold {

/// An exact sum of floats or doubles before rounding. Adding states word by word as 64-bit integers, for example
/// with ncclAllReduce or MPI_Allreduce, gives the state of all their items. Up to 2^30 states may be added.
template <class Real>
struct exact_state {
  static constexpr int size = detail::exact_integer<Real>::size + detail::seen_flag_count;
  int64_t words[size];

  GRIDFOLD_HOST_DEVICE exact_state& operator+=(const exact_state& other) {
    for (int k = 0; k < size; ++k) words[k] += other.words[k];
    return *this;
  }

  /// What exact_sum gives for the same items, on the host or the device.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE Real round() const;
};

namespace detail {

// The integer's words, then a count for each flag.
template <class Real>
GRIDFOLD_HOST_DEVICE exact_state<Real> unrounded_state(const exact_integer<Real>& total) {
  constexpr int size = exact_integer<Real>::size;
  exact_state<Real> state{};
  GRIDFOLD_UNROLL
  for (int k = 0; k < state.size; ++k) {
    state.words[k] = k < size ? total.words[k % size] : (total.seen >> (k % size)) & 1;
  }
  return state;
}

template <class Real>
GRIDFOLD_HOST_DEVICE exact_integer<Real> carried(const exact_state<Real>& state) {
  exact_integer<Real> total{};
  total.add([&](int k) { return state.words[k]; });
  GRIDFOLD_UNROLL
  for (int k = 0; k < seen_flag_count; ++k) {
    if (state.words[total.size + k] != 0) total.seen |= 1U << k;
  }
  return total;
}

template <class Item, class Result>
struct interval_reducer : reducer_defaults {
  static constexpr family kind = family::upward_sums;
  static constexpr bool symmetric = true;
  using state = interval;
  using result = Result;

  GRIDFOLD_HOST_DEVICE static state identity() { return interval::at(-0.0); }
  GRIDFOLD_HOST_DEVICE static state empty() { return interval::at(0); }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) {
    return interval::at(detail::convert<double>(item));
  }
  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) { return left.plus(right); }
  GRIDFOLD_HOST_DEVICE static result finish(const state& total) { return detail::convert<Result>(total.high); }

  // A grid's fastest exchange adds plain doubles: here the upper bounds, and how far each may be too high. add(pair)
  // gives their sums. None is more than 2^14 adds deep, so they round by less than 2^-39 of the terms' magnitudes.
  template <class Add>
  GRIDFOLD_HOST_DEVICE static state by_plain_sums(const state& own, const Add& add) {
    const auto sums = add(double2{own.high, 2 * (own.high + own.minus_low) + ::fabs(own.high) * 0x1p-39});
    return sums[1] == 0 ? interval::at(sums[0]) : interval::at(sums[0]).plus({sums[1], sums[1]});
  }

  // Only the exact way can tell -0 from no items at all, and gives NaN its bits. 0 - x turns a low end of -0 into +0.
  GRIDFOLD_HOST_DEVICE static bool is_certain(const state& total) {
    const auto high = detail::to_words(finish(total)),
               low = detail::to_words(detail::convert<Result>(0 - total.minus_low));
    return all_of(high[0] == low[0], high[high.size - 1] == low[low.size - 1], total.high >= -total.minus_low);
  }
};

// Result is a float type, or the exact_state.
template <class Item, class Result>
struct exact_reducer : reducer_defaults {
  static constexpr bool has_summary = true;
  static constexpr bool has_own_folds = true;
  static constexpr bool symmetric = true;
  static constexpr int extra_words = seen_flag_count - 1; // blocks exchange the unrounded form
  using item = Item;
  using real = wide_t<Item>;
  using state = exact_integer<real>;
  using result = Result;
  static constexpr bool has_estimate = has_fast_doubles && sizeof(real) == 4 && is_float<Result>;
  using estimator = interval_reducer<Item, Result>;

  GRIDFOLD_HOST_DEVICE static state identity() { return {}; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& value, int64_t) { return state::from(widen(value)); }
  GRIDFOLD_HOST_DEVICE static state combine(state left, const state& right) {
    left.add([&](int k) { return int64_t{right.words[k]}; });
    left.seen |= right.seen;
    return left;
  }
  template <class Visit>
  GRIDFOLD_HOST_DEVICE static state summarize(const Visit& visit, const Visit&) {
    return state::of_all([&](const auto& take) { visit([&](const Item& value) { take(widen(value)); }); });
  }
  // The total is a state, or a scope_total, which is rounded where it lies.
  template <class Total>
  GRIDFOLD_HOST_DEVICE static result finish(const Total& total) {
    constexpr lying where = cuda::std::is_same_v<Total, state> ? lying::in_registers : lying::in_memory;
    if constexpr (is_float<Result>) {
      return static_cast<const state&>(total).template round<Result, where>();
    } else {
      return unrounded_state<real>(total);
    }
  }
};

template <class Item, class Result, class Target>
struct leaf_into<exact_reducer<Item, Result>, Target, cuda::std::enable_if_t<is_float<Result> && is_float<Target>>>
    : becomes<exact_reducer<Item, Target>> {};

enum class rounding : unsigned char { once, never };

template <rounding Rounding>
struct exact : builtin {
  template <class T>
  static constexpr bool takes = is_float<T>;
  template <class T, class Position>
  using reducer =
      exact_reducer<T, cuda::std::conditional_t<Rounding == rounding::once, wide_t<T>, exact_state<wide_t<T>>>>;
};

} // namespace detail

template <class Real>
GRIDFOLD_HOST_DEVICE Real exact_state<Real>::round() const {
  return detail::carried(*this).round();
}

/// The true sum, rounded once to nearest even: the same bits for any launch, order and GPU.
/// Floats narrower than float give float. Infinities, NaN and signed zeros follow IEEE 754.
struct exact_sum : detail::exact<detail::rounding::once> {};

/// exact_sum without the rounding. Gives an exact_state.
struct exact_sum_state : detail::exact<detail::rounding::never> {};

} // namespace gridfold
