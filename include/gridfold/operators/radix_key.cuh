// Minimum, maximum and arg states as unsigned keys in which the larger key wins, so that one integer maximum,
// redux.sync among them, serves them all.
#pragma once

#include <gridfold/operators/extrema.cuh>
#include <gridfold/operators/fuse.cuh>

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

template <class R>
inline constexpr bool has_radix_key = R::is_ordered;

// A fuse of built-ins has, if some part has.
template <class Indices, class... Rs>
inline constexpr bool has_radix_key<fused_reducer<Indices, Rs...>> =
    (has_radix_key<Rs> || ...) && ((has_radix_key<Rs> || Rs::symmetric) && ...);

// radix_keys<R> converts between R's states and keys.
template <class R, family = R::kind>
struct radix_keys;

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

// The same, where a reducer without keys stands for itself.
template <class R, bool = has_radix_key<R>>
struct radix_keys_if_any {
  using reducer = R;
  GRIDFOLD_HOST_DEVICE static R reducer_of(const R& own) { return own; }
  template <class Own>
  GRIDFOLD_HOST_DEVICE static Own encode(const Own& own) {
    return own;
  }
  GRIDFOLD_HOST_DEVICE static state_t<R> decode(const state_t<R>& state) { return state; }
};
template <class R>
struct radix_keys_if_any<R, true> : radix_keys<R> {
  GRIDFOLD_HOST_DEVICE static typename radix_keys<R>::reducer reducer_of(const R&) { return {}; }
};

template <size_t... K, class... Rs>
struct radix_keys<fused_reducer<cuda::std::index_sequence<K...>, Rs...>, family::fused> {
  using reducer = fused_reducer<cuda::std::index_sequence<K...>, typename radix_keys_if_any<Rs>::reducer...>;

  GRIDFOLD_HOST_DEVICE static state_t<reducer> encode(const record<state_t<Rs>...>& state) {
    return {{radix_keys_if_any<Rs>::encode(detail::part<K>(state))}...};
  }
  GRIDFOLD_HOST_DEVICE static record<state_t<Rs>...> decode(const state_t<reducer>& key) {
    return {{radix_keys_if_any<Rs>::decode(detail::part<K>(key))}...};
  }
};

} // namespace gridfold::detail
