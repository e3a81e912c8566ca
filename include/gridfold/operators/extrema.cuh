// minimum and maximum, their NaN-skipping forms, and arg_min and arg_max.
// These are the definitions. operators/radix_key.cuh gives the same orders as integers, for the fast paths.
#pragma once

#include <gridfold/arch/floats.cuh>
#include <gridfold/operators/builtin.cuh>

namespace gridfold {
namespace detail {

template <wanted Wanted, class T>
GRIDFOLD_HOST_DEVICE bool beats(T a, T b) {
  return Wanted == wanted::largest ? compare<relation::less>(b, a) : compare<relation::less>(a, b);
}

template <wanted Wanted, class T>
GRIDFOLD_HOST_DEVICE bool beats_or_ties(T a, T b) {
  return Wanted == wanted::largest ? compare<relation::at_most>(b, a) : compare<relation::at_most>(a, b);
}

template <class T>
GRIDFOLD_HOST_DEVICE bool ties(T a, T b) {
  return compare<relation::equal>(a, b);
}

// The value that every other value of type Item beats or equals.
template <wanted Wanted, class Item>
GRIDFOLD_HOST_DEVICE wide_t<Item> weakest() {
  if constexpr (is_float<Item>) {
    return Wanted == wanted::largest ? -infinity<wide_t<Item>>() : infinity<wide_t<Item>>();
  } else {
    return Wanted == wanted::largest ? cuda::std::numeric_limits<Item>::lowest()
                                     : (cuda::std::numeric_limits<Item>::max)();
  }
}

template <class Item, wanted Wanted, nans Nans>
struct extremum_reducer : reducer_defaults {
  static constexpr family kind = family::extremum;
  static constexpr wanted want = Wanted;
  static constexpr nans nan_rule = Nans;
  static constexpr bool is_ordered = !is_int128<Item>;
  using state = wide_t<Item>;
  using result = Item;

  GRIDFOLD_HOST_DEVICE static state identity() {
    if constexpr (is_float<Item> && Nans == nans::lose) {
      return quiet_nan<state>();
    } else {
      return weakest<Wanted, Item>();
    }
  }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) { return widen(item); }

  GRIDFOLD_HOST_DEVICE static state combine(state left, state right) {
    bool take_right = beats<Wanted>(right, left);
    if constexpr (is_float<Item>) {
      take_right |= is_nan(Nans == nans::win ? right : left);
      take_right |= ties(right, left) && has_sign_bit(Wanted == wanted::largest ? left : right); // -0 ranks below +0
    }
    return take_right ? right : left;
  }
  GRIDFOLD_HOST_DEVICE static result finish(state total) { return narrow<Item>(total); }
};

template <class T>
struct indexed_traits {
  static constexpr bool is_indexed = false;
  using value = T;
};
template <class T>
struct indexed_traits<indexed<T>> {
  static constexpr bool is_indexed = true;
  using value = T;
};

template <class Item, class Position, wanted Wanted>
struct arg_reducer : reducer_defaults {
  static constexpr family kind = family::arg_extremum;
  static constexpr wanted want = Wanted;
  static constexpr nans nan_rule = nans::win;
  static constexpr bool keeps_own_index = indexed_traits<Item>::is_indexed;
  using number = typename indexed_traits<Item>::value;
  static constexpr bool is_ordered = !is_int128<number>;
  using value_type = wide_t<number>;
  using index_type = cuda::std::conditional_t<keeps_own_index, int64_t, Position>;
  using result = indexed<number>;

  // The index is kept as bytes, so that a float and a 64-bit index take 12 bytes rather than 16.
  struct state {
    value_type value;
    words_of<index_type> index_words;
    [[nodiscard]] GRIDFOLD_HOST_DEVICE index_type index() const { return detail::bit_cast<index_type>(index_words); }
  };

  GRIDFOLD_HOST_DEVICE static state make(value_type value, int64_t index) {
    return {value, detail::to_words(static_cast<index_type>(index))};
  }
  GRIDFOLD_HOST_DEVICE static state identity() { return make(weakest<Wanted, number>(), -1); }

  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, [[maybe_unused]] int64_t position) {
    if constexpr (keeps_own_index) {
      return item.index < 0 ? identity() : make(widen(item.value), item.index);
    } else {
      return make(widen(item), position);
    }
  }

  // Compared as unsigned, the empty index is the last, so it loses every tie.
  GRIDFOLD_HOST_DEVICE static bool precedes(const state& a, const state& b) {
    const bool earlier = to_bits(a.index()) < to_bits(b.index());
    if (is_nan(a.value)) return earlier || !is_nan(b.value);
    return beats<Wanted>(a.value, b.value) || (ties(a.value, b.value) && earlier);
  }
  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    const bool take_right = precedes(right, left);
    return make(take_right ? right.value : left.value, take_right ? right.index() : left.index());
  }
  GRIDFOLD_HOST_DEVICE static result finish(const state& total) { return {narrow<number>(total.value), total.index()}; }
};

template <class T>
inline constexpr bool is_comparable = is_number<T> || is_int128<T>;

template <wanted Wanted, nans Nans>
struct extremum : builtin {
  template <class T>
  static constexpr bool takes = is_comparable<T>;
  template <class T, class Position>
  using reducer = extremum_reducer<T, Wanted, Nans>;
};

template <wanted Wanted>
struct arg_extremum : builtin {
  template <class T>
  static constexpr bool takes = is_comparable<typename indexed_traits<T>::value>;
  template <class T, class Position>
  using reducer = arg_reducer<T, Position, Wanted>;
};

} // namespace detail

/// The smallest and the largest item. NaN propagates, and -0 ranks below +0.
struct minimum : detail::extremum<detail::wanted::smallest, detail::nans::win> {};
struct maximum : detail::extremum<detail::wanted::largest, detail::nans::win> {};

/// The same, skipping NaN. Floats that are empty or all NaN give NaN.
struct minimum_number : detail::extremum<detail::wanted::smallest, detail::nans::lose> {};
struct maximum_number : detail::extremum<detail::wanted::largest, detail::nans::lose> {};

/// The extreme item and its index, as in NumPy: the lowest index among equals, and the first NaN wins.
/// The index is the rank or position; `indexed` items keep their own.
struct arg_min : detail::arg_extremum<detail::wanted::smallest> {};
struct arg_max : detail::arg_extremum<detail::wanted::largest> {};

} // namespace gridfold
