// bit_and, bit_or and bit_xor.
#pragma once

#include <gridfold/operators/builtin.cuh>

namespace gridfold {
namespace detail {

template <class Item, family Kind>
struct bitwise_reducer : reducer_defaults {
  static constexpr family kind = Kind;
  static constexpr bool symmetric = true;
  using state = bits_of<Item>;
  using result = Item;

  GRIDFOLD_HOST_DEVICE static state identity() { return Kind == family::bit_and ? ~state{0} : state{0}; }
  GRIDFOLD_HOST_DEVICE static state lift(Item item, int64_t) { return static_cast<state>(widen(item)); }
  GRIDFOLD_HOST_DEVICE static state combine(state left, state right) {
    if constexpr (Kind == family::bit_and) {
      return left & right;
    } else if constexpr (Kind == family::bit_or) {
      return left | right;
    } else {
      return left ^ right;
    }
  }
  GRIDFOLD_HOST_DEVICE static result finish(state total) { return static_cast<result>(total); }
};

template <class R>
inline constexpr bool is_bitwise =
    R::kind == family::bit_and || R::kind == family::bit_or || R::kind == family::bit_xor;

template <family Kind>
struct bitwise : builtin {
  template <class T>
  static constexpr bool takes = is_integer<T>;
  template <class T, class Position>
  using reducer = bitwise_reducer<T, Kind>;
};

} // namespace detail

/// Bitwise reductions of integers and bool. The result has the item's type.
struct bit_and : detail::bitwise<detail::family::bit_and> {};
struct bit_or : detail::bitwise<detail::family::bit_or> {};
struct bit_xor : detail::bitwise<detail::family::bit_xor> {};

} // namespace gridfold
