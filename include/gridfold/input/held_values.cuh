// What a thread keeps of held items: their values, and which of them the filters have kept.
#pragma once

#include <gridfold/input/access.cuh>
#include <gridfold/input/stages.cuh>

namespace gridfold::detail {

// A thread's values. Each kind has `item`, `arity` as a stage has, and at(k, position).
template <class T, int Run, int Slots>
struct slot_values {
  using item = T;
  static constexpr size_t arity = 0;
  pack<item_run<T, Run>, Slots> slots;

  [[nodiscard]] GRIDFOLD_DEVICE T at(int k, int64_t) const { return slots[k / Run][k % Run]; }
  GRIDFOLD_DEVICE void set(int k, const T& value) { slots[k / Run].set(k % Run, value); }
};

struct position_values {
  using item = int64_t;
  static constexpr size_t arity = 0;
  GRIDFOLD_DEVICE static int64_t at(int, int64_t position) { return position; }
};

template <class Indices, class... Parts>
struct zipped_values_base;
template <size_t... K, class... Parts>
struct zipped_values_base<cuda::std::index_sequence<K...>, Parts...> {
  using arities = cuda::std::index_sequence<Parts::arity...>;
  using item = decltype(detail::zip_items(arities{}, cuda::std::declval<typename Parts::item>()...));
  static constexpr size_t arity = zipped_arity<Parts::arity...>;
  record<Parts...> parts;

  [[nodiscard]] GRIDFOLD_DEVICE item at(int k, int64_t position) const {
    return detail::zip_items(arities{}, detail::part<K>(parts).at(k, position)...);
  }
};
template <class... Parts>
using zipped_values = zipped_values_base<cuda::std::index_sequence_for<Parts...>, Parts...>;

// Which of a thread's items the filters have kept.
struct all_kept {
  GRIDFOLD_DEVICE static constexpr bool has(int, int = 1) { return true; }
  GRIDFOLD_DEVICE static constexpr bool has_within(int, int) { return true; }
};

template <int N>
struct some_kept {
  pack<uint32_t, (N + 31) / 32> bits;

  // Whether it has every one of `count` items of a run.
  [[nodiscard]] GRIDFOLD_DEVICE bool has(int k, int count = 1) const {
    return (~bits[k / 32] & ((1U << count) - 1) << k % 32) == 0;
  }
  // Item k of the run from `first`, for a k that is only known at run time.
  [[nodiscard]] GRIDFOLD_DEVICE bool has_within(int first, int k) const {
    return (bits[first / 32] >> (first % 32 + k) & 1) != 0;
  }
};

template <class First, class... Rest>
GRIDFOLD_DEVICE auto kept_by_all(const First& first, const Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return first;
  } else if constexpr (cuda::std::is_same_v<First, all_kept>) {
    return detail::kept_by_all(rest...);
  } else if constexpr ((cuda::std::is_same_v<Rest, all_kept> && ...)) {
    return first;
  } else {
    const First others = detail::kept_by_all(rest...);
    return First{make_pack<size_of<decltype(first.bits)>>([&](int k) { return first.bits[k] & others.bits[k]; })};
  }
}

} // namespace gridfold::detail
