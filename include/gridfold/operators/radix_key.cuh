// Minimum, maximum and arg states as unsigned keys in which the larger key wins, so that one integer maximum,
// redux.sync among them, serves them all.
#pragma once

#include <gridfold/operators/extrema.cuh>

namespace gridfold::detail {

// All ones if the top bit is set, and zero if not.
template <class Bits>
GRIDFOLD_HOST_DEVICE Bits sign_mask(Bits bits) {
  return static_cast<Bits>(static_cast<cuda::std::make_signed_t<Bits>>(bits) >> (8 * sizeof(Bits) - 1));
}

// An unsigned integer that orders as the number does, with -0 below +0.
template <class T>
GRIDFOLD_HOST_DEVICE bits_of<T> to_ordered(T value) {
  if constexpr (is_float<T>) {
    return to_bits(value) ^ (sign_mask(to_bits(value)) | top_bit<T>);
  } else {
    return to_bits(value) ^ (cuda::std::is_signed_v<T> ? top_bit<T> : 0);
  }
}

template <class T>
GRIDFOLD_HOST_DEVICE T from_ordered(bits_of<T> ordered) {
  if constexpr (is_float<T>) {
    return detail::bit_cast<T>(ordered ^ (~sign_mask(ordered) | top_bit<T>));
  } else {
    return detail::bit_cast<T>(ordered ^ (cuda::std::is_signed_v<T> ? top_bit<T> : 0));
  }
}

template <wanted Wanted, class T>
GRIDFOLD_HOST_DEVICE bits_of<T> to_directed(T value) {
  return Wanted == wanted::largest ? to_ordered(value) : ~to_ordered(value);
}

// Every NaN takes the highest or the lowest key. Both decode to a NaN.
template <wanted Wanted, nans Nans, class T>
GRIDFOLD_HOST_DEVICE bits_of<T> to_key(T value) {
  const bits_of<T> nan_key = Nans == nans::win ? ~bits_of<T>{0} : 0;
  return is_nan(value) ? nan_key : to_directed<Wanted>(value);
}

template <wanted Wanted, class T>
GRIDFOLD_HOST_DEVICE T from_key(bits_of<T> key) {
  return from_ordered<T>(Wanted == wanted::largest ? key : ~key);
}

// A key for the arg operators, under which the two zeros tie, and so do all NaNs, which win. A float's is its signed
// magnitude, counted from -inf: NaNs of either sign land above +inf, where one minimum merges them. That needs no
// predicate, which would take a warp three times as long as an integer step.
template <wanted Wanted, class T>
GRIDFOLD_HOST_DEVICE bits_of<T> to_tying_key(T value) {
  if constexpr (is_float<T>) {
    const bits_of<T> zero_key = to_bits(infinity<T>());
    const bits_of<T> sign = sign_mask(to_bits(value));
    const bits_of<T> negate = Wanted == wanted::largest ? sign : ~sign;
    return min_of(((to_bits(value) & ~top_bit<T>)^negate) + (zero_key - negate), 2 * zero_key + 1);
  } else {
    return to_directed<Wanted>(value);
  }
}

// A zero comes back as +0.
template <wanted Wanted, class T>
GRIDFOLD_HOST_DEVICE T from_tying_key(bits_of<T> key) {
  if constexpr (is_float<T>) {
    const bits_of<T> zero_key = to_bits(infinity<T>());
    const bits_of<T> directed = Wanted == wanted::largest ? key - zero_key : zero_key - key;
    const bits_of<T> sign = sign_mask(directed);
    return detail::bit_cast<T>(((directed ^ sign) - sign) | (directed & top_bit<T>));
  } else {
    return from_key<Wanted, T>(key);
  }
}

// The largest of multi-word keys. The last word is the most significant.
template <int Words>
struct radix_key_reducer : reducer_defaults {
  static constexpr family kind = family::radix_key;
  static constexpr bool symmetric = true;
  using state = pack<uint32_t, Words>;
  using result = state;

  GRIDFOLD_HOST_DEVICE static state identity() { return {}; }
  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    bool take_right = false;
    GRIDFOLD_UNROLL
    for (int k = 0; k < Words; ++k) {
      take_right = right[k] > left[k] || (right[k] == left[k] && take_right);
    }
    return make_pack<Words>([&](int k) { return take_right ? right[k] : left[k]; });
  }
};

// radix_keys<R> converts between a leaf's states and its keys. A leaf that has none stands for itself.
template <class R, family = R::is_ordered ? R::kind : family::other>
struct radix_keys {
  using reducer = R;
  GRIDFOLD_HOST_DEVICE static state_t<R> encode(const state_t<R>& state) { return state; }
  GRIDFOLD_HOST_DEVICE static state_t<R> decode(const state_t<R>& state) { return state; }
};

template <class R>
struct radix_keys<R, family::extremum> {
  using value = state_t<R>;
  using reducer = radix_key_reducer<word_count<value>>;

  GRIDFOLD_HOST_DEVICE static state_t<reducer> encode(value state) {
    return detail::to_words(to_key<R::want, R::nan_rule>(state));
  }
  GRIDFOLD_HOST_DEVICE static value decode(const state_t<reducer>& key) {
    return from_key<R::want, value>(detail::bit_cast<bits_of<value>>(key));
  }
};

// The value's key stands above the complemented index. The two zeros are equal here, so -0 takes the key of +0,
// and its sign rides below the index. The empty index, -1, gives the lowest low part.
template <class R>
struct radix_keys<R, family::arg_extremum> {
  using value = typename R::value_type;
  using index = typename R::index_type;
  struct parts {
    words_of<index> low;
    words_of<value> high;
  };
  using reducer = radix_key_reducer<word_count<parts>>;

  // Then NaN moves from the highest key to the lowest, and the numbers' keys rise by one.
  static constexpr bool nan_is_last = is_float<value> && R::nan_rule == nans::lose;
  GRIDFOLD_HOST_DEVICE static bits_of<value> nan_key() { return to_tying_key<R::want>(quiet_nan<value>()); }

  GRIDFOLD_HOST_DEVICE static state_t<reducer> encode(const state_t<R>& state) {
    const bool minus_zero = is_float<value> && to_bits(state.value) == top_bit<value>;
    bits_of<value> high = to_tying_key<R::want>(state.value);
    if constexpr (nan_is_last) high = high == nan_key() ? 0 : high + 1;
    const bits_of<index> low = ~to_bits(state.index()) * 2 + (minus_zero ? 1 : 0);
    return detail::to_words(parts{detail::to_words(low), detail::to_words(high)});
  }

  GRIDFOLD_HOST_DEVICE static state_t<R> decode(const state_t<reducer>& key) {
    const auto both = detail::bit_cast<parts>(key);
    const auto low = detail::bit_cast<bits_of<index>>(both.low);
    const bits_of<value> sign = is_float<value> ? static_cast<bits_of<value>>(low) << (8 * sizeof(value) - 1) : 0;
    auto high = detail::bit_cast<bits_of<value>>(both.high);
    if constexpr (nan_is_last) high = high == 0 ? nan_key() : high - 1;
    const value found = from_tying_key<R::want, value>(high);
    // Ranks and positions leave the top two bits clear, so a signed shift gives back -1 too. A caller's index may not.
    const index at = R::keeps_own_index && low != 0 ? static_cast<index>(~low / 2) : static_cast<index>(~low) >> 1;
    return R::make(detail::bit_cast<value>(to_bits(found) | sign), at);
  }
};

template <class R>
using is_ordered_leaf = cuda::std::bool_constant<R::is_ordered>;
template <class R>
using is_builtin_leaf = cuda::std::bool_constant<R::is_ordered || R::symmetric>;

// Whether groups fold R in key form: some leaves have keys, and lanes may then combine all in either order.
template <class R>
inline constexpr bool has_radix_key = any_leaf<is_ordered_leaf, R> && every_leaf<is_builtin_leaf, R>;

// The reducer and the states in which each ordered leaf has become its keys, if R has_radix_key.
template <class R>
struct key_form {
  template <class Leaf>
  using keys = radix_keys<Leaf, has_radix_key<R> && Leaf::is_ordered ? Leaf::kind : family::other>;

  template <class Leaf>
  GRIDFOLD_HOST_DEVICE auto operator()([[maybe_unused]] const Leaf& leaf, leaf_value<void>) const {
    if constexpr (has_radix_key<R>) {
      return typename keys<Leaf>::reducer{};
    } else {
      return leaf;
    }
  }
  GRIDFOLD_HOST_DEVICE static auto reducer_of(const R& reducer) { return detail::map_leaves(reducer, key_form{}); }

  // A scope_total stays as it is.
  template <class Own>
  GRIDFOLD_HOST_DEVICE static auto encode(const Own& own) {
    if constexpr (has_radix_key<R>) {
      return detail::state_by_leaves<R>(
          [&](auto place) { return keys<reducer_at<decltype(place)>>::encode(place.state(own)); });
    } else {
      return own;
    }
  }
  template <class Keys>
  GRIDFOLD_HOST_DEVICE static state_t<R> decode(const Keys& all) {
    return detail::state_by_leaves<R>(
        [&](auto place) { return keys<reducer_at<decltype(place)>>::decode(place.state(all)); });
  }
};

template <class R>
using key_reducer_t = decltype(key_form<R>::reducer_of(cuda::std::declval<const R&>()));

} // namespace gridfold::detail
