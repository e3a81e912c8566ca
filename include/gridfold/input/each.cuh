// each: several items for each thread, from an array of its own.
#pragma once

#include <gridfold/input/input.cuh>

#include <cuda/std/array>

namespace gridfold {
namespace detail {

template <class T, int N>
struct each_items {
  static_assert(N <= 1024, "gridfold: each takes up to 1024 items for a thread. For more, use a range");
  pack<T, N> values;
};

template <class T, int N>
struct input_traits<each_items<T, N>> : input_traits<T> {
  using Input = each_items<T, N>;
  static constexpr int own_items = N;

  template <class Group>
  GRIDFOLD_DEVICE static int64_t count(const Group& group, const Input&) {
    return static_cast<int64_t>(group.num_threads()) * N;
  }
  template <class Group>
  GRIDFOLD_DEVICE static int64_t own_position(const Group& group, const Input&, int k) {
    return static_cast<int64_t>(group.thread_rank()) * N + k;
  }
  template <class Group, class Take>
  GRIDFOLD_DEVICE static void each_run(const Group& group, const Input& input, const Take& take) {
    take(0, input.values, own_position(group, input, 0));
  }
  template <class Group, class R>
  GRIDFOLD_DEVICE static state_t<R> fold(const Group& group, const Input& input, int64_t, const R& reducer) {
    const int64_t position = own_position(group, input, 0);
    return detail::absorb_runs<so_far::no_items, N>(reducer, reducer.identity(),
                                                    [&](const auto& take) { take(input.values, position, 0); });
  }
};

} // namespace detail

/// The items of this thread's own array, as input for a verb. Item k has the position rank * N + k.
template <class T, size_t N>
GRIDFOLD_DEVICE detail::each_items<T, N> each(const T (&array)[N]) {
  return {detail::make_pack<N>([&](int k) { return array[k]; })};
}

template <class T, size_t N>
GRIDFOLD_DEVICE detail::each_items<T, N> each(const cuda::std::array<T, N>& array) {
  return {detail::make_pack<N>([&](int k) { return array[k]; })};
}

} // namespace gridfold
