// A range's count: an int64_t, or something that only the device can read.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda/std/type_traits>

namespace gridfold {
namespace detail {

template <class Integer>
struct count_in_memory {
  const Integer* pointer;
};

// The counts of a list of arrays.
template <class Integer>
struct listed_counts {
  const Integer* counts;
  int arrays; // negative if the caller's number is outside 0 to max_int_items

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t count_at(int k) const {
    return static_cast<int64_t>(k < arrays ? counts[k] : Integer{0});
  }
};

// The counts of two zipped ranges.
template <class A, class B>
struct matched_counts {
  A first;
  B second;
};

template <class Count>
inline constexpr bool is_count_in_memory = !cuda::std::is_same_v<Count, int64_t>;

template <class Count>
inline constexpr bool has_list = false;
template <class Integer>
inline constexpr bool has_list<listed_counts<Integer>> = true;
template <class A, class B>
inline constexpr bool has_list<matched_counts<A, B>> = has_list<A> || has_list<B>;

// The count of zipped ranges that differ. It is negative, so the tests that every range gets find it.
inline constexpr int64_t mismatched_count = -(int64_t{1} << 62);

template <class A, class B>
GRIDFOLD_HOST_DEVICE auto match_counts(const A& first, const B& second) {
  if constexpr (is_count_in_memory<A> || is_count_in_memory<B>) {
    return matched_counts<A, B>{first, second};
  } else {
    return first == second ? first : mismatched_count;
  }
}

template <class Integer>
GRIDFOLD_HOST_DEVICE count_in_memory<Integer> as_count(count_in_memory<Integer> count) {
  return count;
}

template <class Count>
GRIDFOLD_HOST_DEVICE int64_t as_count([[maybe_unused]] Count count) {
  if constexpr (cuda::std::is_integral_v<Count>) {
    return static_cast<int64_t>(count);
  } else {
    static_assert(always_false<Count>,
                  "gridfold: a count is an integer, or gridfold::device_count(pointer) for one in device memory");
    return 0;
  }
}

// One thread's sum of a list's counts, or -1 if any is negative.
struct serial_list_sum {
  template <class Integer>
  GRIDFOLD_HOST_DEVICE int64_t operator()(const listed_counts<Integer>& list) const {
    int64_t total = 0;
    int64_t signs = list.arrays;
    for (int k = 0; k < list.arrays; ++k) {
      total += static_cast<int64_t>(list.counts[k]);
      signs |= static_cast<int64_t>(list.counts[k]);
    }
    return signs < 0 ? -1 : total;
  }
};

template <class ListSum>
GRIDFOLD_HOST_DEVICE int64_t read_count(int64_t count, const ListSum&) {
  return count;
}
template <class Integer, class ListSum>
GRIDFOLD_HOST_DEVICE int64_t read_count(const count_in_memory<Integer>& count, const ListSum&) {
  return static_cast<int64_t>(*count.pointer);
}
template <class Integer, class ListSum>
GRIDFOLD_HOST_DEVICE int64_t read_count(const listed_counts<Integer>& list, const ListSum& sum) {
  return sum(list);
}
template <class A, class B, class ListSum>
GRIDFOLD_HOST_DEVICE int64_t read_count(const matched_counts<A, B>& both, const ListSum& sum) {
  return detail::match_counts(detail::read_count(both.first, sum), detail::read_count(both.second, sum));
}

template <class Integer>
GRIDFOLD_HOST_DEVICE listed_counts<Integer> first_list(const listed_counts<Integer>& list) {
  return list;
}
template <class A, class B>
GRIDFOLD_HOST_DEVICE auto first_list(const matched_counts<A, B>& both) {
  if constexpr (has_list<A>) {
    return detail::first_list(both.first);
  } else {
    return detail::first_list(both.second);
  }
}

// Calls f on each count that is not a pair of others.
template <class Count, class F>
GRIDFOLD_HOST_DEVICE void each_count(const Count& count, const F& f) {
  f(count);
}
template <class A, class B, class F>
GRIDFOLD_HOST_DEVICE void each_count(const matched_counts<A, B>& both, const F& f) {
  detail::each_count(both.first, f);
  detail::each_count(both.second, f);
}

} // namespace detail

/// A count in device memory, read when the reduction runs.
template <class Integer>
GRIDFOLD_HOST_DEVICE detail::count_in_memory<Integer> device_count(const Integer* pointer) {
  static_assert(cuda::std::is_integral_v<Integer>, "gridfold: device_count takes a pointer to an integer");
  return {pointer};
}

} // namespace gridfold
