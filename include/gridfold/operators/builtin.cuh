// What the built-in operators share: they take numbers, and work element by element on arrays and vector types.
#pragma once

#include <gridfold/operators/leaves.cuh>

namespace gridfold {

/// A value and where it was found. An index of -1 means that there was no item.
template <class T>
struct indexed {
  T value;
  int64_t index;
};

namespace detail {

template <class Inner, class Item>
struct elementwise_reducer : reducer_defaults {
  using parts = cuda::std::index_sequence<0>;
  static constexpr int repeats = elements<Item>::count;
  static constexpr bool symmetric = Inner::symmetric;

  using state = pack<state_t<Inner>, repeats>;
  using result = typename elements<Item>::template rebind<typename Inner::result>;

  GRIDFOLD_HOST_DEVICE static state identity() {
    return make_pack<repeats>([](int) { return Inner::identity(); });
  }
  GRIDFOLD_HOST_DEVICE static state empty() {
    return make_pack<repeats>([](int) { return detail::empty_state(Inner{}); });
  }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t position) {
    return make_pack<repeats>([&](int k) { return Inner::lift(detail::element(item, k), position); });
  }
  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    return make_pack<repeats>([&](int k) { return Inner::combine(left[k], right[k]); });
  }
  GRIDFOLD_HOST_DEVICE static result finish(const state& total) {
    return detail::bit_cast<result>(make_pack<repeats>([&](int k) { return Inner::finish(total[k]); }));
  }

  template <size_t, class Value>
  using part_of = typename elements<Value>::type;
  template <size_t>
  GRIDFOLD_HOST_DEVICE static Inner part() {
    return {};
  }
  template <size_t, class State>
  GRIDFOLD_HOST_DEVICE static auto& state_of(State& states, int k) {
    return states[k];
  }
  template <size_t>
  GRIDFOLD_HOST_DEVICE static auto item_of(const Item& item, int k) {
    return detail::element(item, k);
  }
  template <class Part>
  GRIDFOLD_HOST_DEVICE static elementwise_reducer<Part, Item> with_parts(const Part&) {
    return {};
  }
};

// A built-in derives from this, and names its reducer for one number as `reducer<T, Position>`.
struct builtin {
  template <class T>
  static constexpr bool takes = is_number<T>;

  // Whether a caller might mean something else than its elements' results.
  template <class T>
  static constexpr bool is_ambiguous_on = false;
};

template <class Op>
struct binder<Op, cuda::std::enable_if_t<cuda::std::is_base_of_v<builtin, Op>>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const Op& op) {
    if constexpr (Op::template is_ambiguous_on<Item>) {
      static_assert(always_false<Op, Item>,
                    "gridfold: a float2 or double2 may be a cuComplex, so its product is ambiguous. Map it to a "
                    "cuda::std::complex, or to a cuda::std::array for the product of each element");
      return refused_reducer<Item>{};
    } else if constexpr (elements<Item>::count > 0) {
      return elementwise_reducer<decltype(bind<typename elements<Item>::type, Position>(op)), Item>{};
    } else if constexpr (Op::template takes<Item>) {
      return typename Op::template reducer<Item, Position>{};
    } else {
      static_assert(always_false<Op, Item>,
                    "gridfold: this built-in operator does not take this item type. Built-ins take numbers (bit_and, "
                    "bit_or and bit_xor only integers, exact_sum only floats), and arrays and vector types of them. "
                    "Complex numbers go to sum, product and norm2, 128-bit integers to sum, product and the extrema, "
                    "and a partial to the operator that made it. Use gridfold::fuse for a tuple, and your own "
                    "callable or gridfold::reducer for any other type");
      return refused_reducer<Item>{};
    }
  }
};

} // namespace detail
} // namespace gridfold
