// each: several items for each thread, from an array of its own.
#pragma once

#include <gridfold/core/bits.cuh>

#include <cuda/std/array>

namespace gridfold {
namespace detail {

template <class T, int N>
struct own_items {
  static_assert(N <= 1024, "gridfold: each takes up to 1024 items for a thread. For more, use a range");
  using item = T;
  static constexpr int count = N;
  pack<T, N> values;
};

template <class T>
inline constexpr bool is_each = false;
template <class T, int N>
inline constexpr bool is_each<own_items<T, N>> = true;

} // namespace detail

/// The items of this thread's own array, as input for a verb. Item k has the position rank * N + k.
template <class T, size_t N>
GRIDFOLD_DEVICE detail::own_items<T, N> each(const T (&array)[N]) {
  return {detail::make_pack<N>([&](int k) { return array[k]; })};
}

template <class T, size_t N>
GRIDFOLD_DEVICE detail::own_items<T, N> each(const cuda::std::array<T, N>& array) {
  return {detail::make_pack<N>([&](int k) { return array[k]; })};
}

} // namespace gridfold
