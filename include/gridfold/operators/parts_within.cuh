// The sums and ordered keys within an operator's state: its own, or those of its elements and fused parts.
#pragma once

#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/fuse.cuh>

namespace gridfold::detail {

// What a sum adds: float, double, or the unsigned integer of its width. Any other type, such as __int128, stays.
template <class T>
using addend_t = cuda::std::conditional_t<is_integer<T>, bits_of<T>, T>;

// parts_within<R, T> describes the sums that add T, or the keys that are a T:
//
//   count            how many there are
//   each(a, b, f)    calls f on each pair of them within two of R's states
template <class R, class T, family = R::kind>
struct parts_within {
  static constexpr int count = (R::kind == family::sum && cuda::std::is_same_v<addend_t<state_t<R>>, T>) ||
                                       (R::kind == family::radix_key && cuda::std::is_same_v<state_t<R>, T>)
                                   ? 1
                                   : 0;
  template <class F>
  GRIDFOLD_HOST_DEVICE static void each([[maybe_unused]] state_t<R>& a, [[maybe_unused]] state_t<R>& b,
                                        [[maybe_unused]] const F& f) {
    if constexpr (count > 0) f(a, b);
  }
};

template <class R, class T>
struct parts_within<R, T, family::elementwise> {
  using inner = parts_within<typename R::inner, T>;
  static constexpr int count = R::count * inner::count;
  template <class F>
  GRIDFOLD_HOST_DEVICE static void each(state_t<R>& a, state_t<R>& b, const F& f) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < R::count; ++k) {
      inner::each(a[k], b[k], f);
    }
  }
};

template <class R, class T>
struct parts_within<R, T, family::guarded> {
  using inner = parts_within<typename R::inner_type, T>;
  static constexpr int count = inner::count;
  template <class F>
  GRIDFOLD_HOST_DEVICE static void each(state_t<R>& a, state_t<R>& b, const F& f) {
    if (b.present != 0) inner::each(a.value, b.value, f);
  }
};

template <size_t... K, class... Rs, class T>
struct parts_within<fused_reducer<cuda::std::index_sequence<K...>, Rs...>, T, family::fused> {
  static constexpr int count = (parts_within<Rs, T>::count + ...);
  template <class F>
  GRIDFOLD_HOST_DEVICE static void each(record<state_t<Rs>...>& a, record<state_t<Rs>...>& b, const F& f) {
    (parts_within<Rs, T>::each(static_cast<field<K, state_t<Rs>>&>(a).value,
                               static_cast<field<K, state_t<Rs>>&>(b).value, f),
     ...);
  }
};

// Whether the state holds nothing else.
template <class R, family = R::kind>
inline constexpr bool is_sums_and_keys =
    R::kind == family::radix_key ||
    (R::kind == family::sum && is_one_of<addend_t<state_t<R>>, double, float, uint64_t, uint32_t>);
template <class R>
inline constexpr bool is_sums_and_keys<R, family::elementwise> = is_sums_and_keys<typename R::inner>;
template <class Indices, class... Rs>
inline constexpr bool is_sums_and_keys<fused_reducer<Indices, Rs...>, family::fused> = (is_sums_and_keys<Rs> && ...);

} // namespace gridfold::detail
