// The (key, value) pairs of reduce_by_key, and the operators that it takes.
#pragma once

#include <gridfold/by_key/cells.cuh>
#include <gridfold/input/input.cuh>

namespace gridfold::detail {

// What follows the key in a tuple: one element, or a tuple of several.
template <class Key, class Value>
GRIDFOLD_HOST_DEVICE Value value_of(const cuda::std::tuple<Key, Value>& pair, cuda::std::index_sequence<0>) {
  return cuda::std::get<1>(pair);
}
template <class Key, class First, class Second, class... More, size_t... K>
GRIDFOLD_HOST_DEVICE auto value_of(const cuda::std::tuple<Key, First, Second, More...>& pair,
                                   cuda::std::index_sequence<K...>) {
  return detail::tuple_of(cuda::std::get<K + 1>(pair)...);
}

template <class Item>
struct pair_traits {
  static constexpr bool is_pair = false;
};
template <class Key, class First, class... More>
struct pair_traits<cuda::std::tuple<Key, First, More...>> {
  static constexpr bool is_pair = cuda::std::is_integral_v<Key>;
  using places = cuda::std::index_sequence_for<First, More...>;
  using value = cuda::std::conditional_t<sizeof...(More) == 0, First, cuda::std::tuple<First, More...>>;
};

template <class Pairs>
using pair_traits_of = pair_traits<item_t<Pairs>>;

// Positions have 32 bits, so that an arg state fits a cell.
template <class Op, class Value>
using keyed_reducer_t = reducer_t<Op, present_t<Value>, int>;

template <class Op, class Value>
GRIDFOLD_HOST_DEVICE constexpr bool check_keyed_op() {
  using R = keyed_reducer_t<Op, Value>;
  constexpr bool has_cells = state_cells<R>::rows > 0;
  constexpr bool fits = sizeof(state_t<R>) <= max_accumulator_bytes;
  static_assert(
      has_cells,
      "gridfold: reduce_by_key takes only operators whose result cannot depend on the order: sum, which is exact here, "
      "exact_sum, norm2, the extrema, the bitwise operators, and arg_min and arg_max of plain values of up to 64 bits. "
      "For any other, sort the items and use gridfold::sorted_keys");
  static_assert(!has_cells || fits,
                "gridfold: the accumulator is larger than gridfold::max_accumulator_bytes (640 bytes). Reduce the item "
                "in several parts");
  return has_cells && fits;
}

template <class Pairs, class Op>
GRIDFOLD_HOST_DEVICE constexpr bool check_keyed() {
  if constexpr (!check_input<Pairs>()) {
    return false;
  } else if constexpr (!pair_traits_of<Pairs>::is_pair) {
    static_assert(always_false<Pairs>,
                  "gridfold: each item of reduce_by_key is a cuda::std::tuple of an integer key and a value, as from "
                  "gridfold::zip(keys, values)");
    return false;
  } else {
    return check_keyed_op<Op, typename pair_traits_of<Pairs>::value>();
  }
}

// The reducer of the pairs' values into `out`.
template <class Pairs, class Out, class Op>
GRIDFOLD_HOST_DEVICE auto keyed_reducer_for(const Op& op) {
  using value = present_t<typename pair_traits_of<Pairs>::value>;
  return detail::bind<value, int>(detail::op_into<Out>(op));
}

} // namespace gridfold::detail
