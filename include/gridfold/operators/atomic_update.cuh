// Combines one result into memory with a relaxed atomic.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/operators/bitwise.cuh>
#include <gridfold/operators/with_identity.cuh>

namespace gridfold::detail {

template <class R>
using has_atomic = cuda::std::bool_constant<R::commutative && !R::transforms &&
                                            (sizeof(typename R::result) == 4 || sizeof(typename R::result) == 8) &&
                                            (cuda::std::is_same_v<state_t<R>, typename R::result> || is_bitwise<R> ||
                                             is_callable<R> || R::kind == family::custom)>;

template <class R>
GRIDFOLD_HOST_DEVICE constexpr bool can_combine_atomically() {
  return every_leaf<has_atomic, R> && !R::transforms && (is_leaf<R> || !is_tuple<typename R::result>);
}

template <class T>
using atomic_bits = cuda::std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
template <class T>
using atomic_signed = cuda::std::conditional_t<sizeof(T) == 8, long long, int>;

// It compares bits, not values: a NaN is not equal to itself, and would spin for ever.
template <class T, class Combine>
GRIDFOLD_DEVICE void combine_by_swap(const T& value, void* target, const Combine& combine) {
  using bits = atomic_bits<T>;
  auto* word = static_cast<bits*>(target);
  bits seen = *static_cast<volatile bits*>(word);
  for (;;) {
    const auto next = detail::bit_cast<bits>(combine(detail::bit_cast<T>(seen), value));
    if (next == seen) return;
    const bits found = atomicCAS(word, seen, next);
    if (found == seen) return;
    seen = found;
  }
}

template <wanted Wanted, class Integer>
GRIDFOLD_DEVICE Integer integer_extremum(void* target, Integer value) {
  auto* word = static_cast<Integer*>(target);
  return Wanted == wanted::largest ? atomicMax(word, value) : atomicMin(word, value);
}

// Floats without a sign bit order as signed integers do, and those with one in reverse, as unsigned integers.
// Under that order one NaN beats everything, so every NaN that comes, or is displaced, is written as that one.
template <wanted Wanted, class T>
GRIDFOLD_DEVICE void float_extremum(void* target, T value) {
  constexpr wanted reversed = Wanted == wanted::largest ? wanted::smallest : wanted::largest;
  const auto offer = [&](T offered) {
    if (has_sign_bit(offered))
      return detail::bit_cast<T>(integer_extremum<reversed>(target, detail::bit_cast<atomic_bits<T>>(offered)));
    return detail::bit_cast<T>(integer_extremum<Wanted>(target, detail::bit_cast<atomic_signed<T>>(offered)));
  };
  if (is_nan(value) || is_nan(offer(value))) {
    offer(detail::bit_cast<T>(Wanted == wanted::largest ? ~top_bit<T> : ~bits_of<T>{0}));
  }
}

// Combines a leaf's state into *target. The identity makes no update.
template <class R>
GRIDFOLD_DEVICE void combine_atomically(const R& reducer, const state_t<R>& state, void* target) {
  using T = state_t<R>;
  if constexpr (is_callable<R>) {
    if (state.present == 0) return;
    detail::combine_by_swap(state.value, target,
                            [&](const auto& a, const auto& b) { return reducer.combine_present(a, b); });
  } else {
    if (to_bits(state) == to_bits(reducer.identity())) return;
    [[maybe_unused]] auto* word = static_cast<atomic_bits<T>*>(target);
    [[maybe_unused]] const auto combine = [&](const T& a, const T& b) { return reducer.combine(a, b); };
    if constexpr (R::kind == family::sum && cuda::std::is_same_v<T, float>) {
      // The native add flushes subnormals. Beside an addend of this size none can matter or arise.
      if (GRIDFOLD_LIKELY(fabsf(state) >= 0x1p-100F)) {
        atomicAdd(static_cast<float*>(target), state);
      } else {
        detail::combine_by_swap(state, target, combine);
      }
    } else if constexpr (R::kind == family::sum) {
      using addend = cuda::std::conditional_t<is_float<T>, T, atomic_bits<T>>;
      atomicAdd(static_cast<addend*>(target), static_cast<addend>(state));
    } else if constexpr (R::kind == family::bit_and) {
      atomicAnd(word, state);
    } else if constexpr (R::kind == family::bit_or) {
      atomicOr(word, state);
    } else if constexpr (R::kind == family::bit_xor) {
      atomicXor(word, state);
    } else if constexpr (R::kind != family::extremum) {
      detail::combine_by_swap(state, target, combine);
    } else if constexpr (!is_float<T>) {
      using integer = cuda::std::conditional_t<cuda::std::is_signed_v<T>, atomic_signed<T>, atomic_bits<T>>;
      integer_extremum<R::want>(target, static_cast<integer>(state));
    } else if constexpr (R::nan_rule == nans::win) {
      float_extremum<R::want>(target, state);
    } else {
      detail::combine_by_swap(state, target, combine);
    }
  }
}

template <class T>
GRIDFOLD_DEVICE void* atomic_address(T* target) {
  if constexpr (alignof(T) < sizeof(T)) {
    if (reinterpret_cast<cuda::std::uintptr_t>(target) % sizeof(T) != 0) {
      fail("gridfold: atomic_reduce needs a target that is aligned to its own size, %lld bytes, but it is at %#llx\n",
           sizeof(T), reinterpret_cast<cuda::std::uintptr_t>(target));
    }
  }
  return target;
}

// Where number k of a result goes: within one whole target, or within one of an array of elements' targets.
template <class Number, bool IsWhole, class Target>
GRIDFOLD_DEVICE Number* number_in(const Target& target, int k) {
  if constexpr (IsWhole) {
    return const_cast<Number*>(reinterpret_cast<const Number*>(target)) + k;
  } else {
    constexpr int each = sizeof *target[0] / sizeof(Number);
    return reinterpret_cast<Number*>(target[k / each]) + k % each;
  }
}

// The target is a pointer to the result. For an array result it may also be a pointer to the first element, or an
// array of pointers.
template <class R, class Target>
GRIDFOLD_DEVICE void combine_into(const R& reducer, const state_t<R>& state, const Target& target) {
  using result = typename R::result;
  using element = cuda::std::conditional_t<is_complex<result>, typename complex_traits<result>::part,
                                           typename elements<result>::type>;
  using pointer = cuda::std::decay_t<Target>;
  constexpr int count = is_complex<result> ? 2 : max_of(elements<result>::count, 1);
  constexpr bool is_whole = cuda::std::is_same_v<pointer, result*> ||
                            (!is_leaf<R> && !cuda::std::is_void_v<element> && cuda::std::is_same_v<pointer, element*>);
  constexpr bool is_scattered = !is_leaf<R> && !cuda::std::is_void_v<element> &&
                                is_one_of<Target, cuda::std::array<element*, count>, element* [count]>;
  static_assert(is_whole || is_scattered,
                "gridfold: the target must be a pointer to gridfold::result_t<Op, Item>. For an array it may also "
                "point to the first element, or be an array of one pointer for each element");
  int next = 0;
  detail::each_leaf<R>([&]([[maybe_unused]] auto place) {
    using leaf = reducer_at<decltype(place)>;
    using number = typename leaf::result;
    if constexpr ((is_whole || is_scattered) && !cuda::std::is_same_v<leaf, presence_reducer>) {
      detail::combine_atomically(place.reducer(reducer), place.state(state),
                                 detail::atomic_address(detail::number_in<number, is_whole>(target, next)));
      ++next;
    }
  });
}

} // namespace gridfold::detail
