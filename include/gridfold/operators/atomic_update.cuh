// Combines one number into memory with a relaxed atomic. Nothing waits for that, unless it is a compare-and-swap.
#pragma once

#include <gridfold/arch/memory.cuh>
#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/bitwise.cuh>
#include <gridfold/operators/callable.cuh>
#include <gridfold/operators/extrema.cuh>
#include <gridfold/operators/unwrapped.cuh>

namespace gridfold::detail {

// Whether the total of the leaf R can be combined into a T.
template <class R, class T>
GRIDFOLD_HOST_DEVICE constexpr bool has_atomic() {
  using result = typename R::result;
  constexpr bool is_word = sizeof(T) == 4 || sizeof(T) == 8;
  if constexpr (R::kind == family::extremum) {
    constexpr bool keeps_sign = cuda::std::is_signed_v<T> || !cuda::std::is_signed_v<result>;
    return is_half<T> ? is_float<result> && sizeof(result) <= 4
                      : is_word && (cuda::std::is_same_v<T, result> || (is_wider<T, result>() && keeps_sign));
  } else if constexpr (is_unwrapped_sum<R>) {
    return is_word || is_half<T>;
  } else if constexpr (R::kind == family::sum && (is_half<T> || is_wider<T, state_t<R>>())) {
    return is_half<T> ? cuda::std::is_same_v<state_t<R>, float> : is_word;
  } else {
    return R::commutative && !R::transforms && is_word && cuda::std::is_same_v<T, result> &&
           (cuda::std::is_same_v<state_t<R>, result> || is_bitwise<R> || is_callable<R> || R::kind == family::custom);
  }
}

template <class T>
using atomic_bits = cuda::std::conditional_t<sizeof(T) == 8, unsigned long long,
                                             cuda::std::conditional_t<sizeof(T) == 4, unsigned, unsigned short>>;
template <class T>
using atomic_signed = cuda::std::conditional_t<sizeof(T) == 8, long long, int>;

// It compares bits, not values: a NaN is not equal to itself, and would spin for ever.
template <class T, class Next>
GRIDFOLD_DEVICE void update_by_swap(void* target, const Next& next_of) {
  using bits = atomic_bits<T>;
  auto* word = static_cast<bits*>(target);
  bits seen = *static_cast<volatile bits*>(word);
  for (;;) {
    const auto next = detail::bit_cast<bits>(next_of(detail::bit_cast<T>(seen)));
    if (next == seen) return;
    const bits found = atomicCAS(word, seen, next);
    if (found == seen) return;
    seen = found;
  }
}

template <wanted Wanted, class Integer>
GRIDFOLD_DEVICE void integer_extremum(void* target, Integer value) {
  if constexpr (Wanted == wanted::largest) {
    atomicMax(static_cast<Integer*>(target), value);
  } else {
    atomicMin(static_cast<Integer*>(target), value);
  }
}

// Floats without a sign bit order as signed integers do, and those with one in reverse, as unsigned integers. Under
// that order one NaN beats everything, and any other must be seen first.
//
// Updates only ever move the target one way. So any value that it has held will do for that look: one that beats this
// update shows that the update would change nothing.
template <wanted Wanted, nans Nans, class T>
GRIDFOLD_DEVICE void float_extremum(T* target, wide_t<T> value) {
  using rule = extremum_reducer<T, Wanted, Nans>;
  constexpr wanted reversed = Wanted == wanted::largest ? wanted::smallest : wanted::largest;
  const auto seen = widen(detail::bit_cast<T>(load_recent(reinterpret_cast<const atomic_bits<T>*>(target))));
  if (beats<Wanted>(seen, value) || to_bits(seen) == to_bits(value) || is_nan(Nans == nans::win ? seen : value)) return;
  if (is_half<T> || (Nans == nans::lose && is_nan(seen))) {
    detail::update_by_swap<T>(target, [&](T old) { return narrow<T>(rule::combine(widen(old), value)); });
  } else if constexpr (!is_half<T>) {
    if (is_nan(value)) value = detail::bit_cast<T>(Wanted == wanted::largest ? ~top_bit<T> : ~bits_of<T>{0});
    if (has_sign_bit(value)) {
      integer_extremum<reversed>(target, detail::bit_cast<atomic_bits<T>>(value));
    } else {
      integer_extremum<Wanted>(target, detail::bit_cast<atomic_signed<T>>(value));
    }
  }
}

template <class T>
GRIDFOLD_DEVICE void add_atomically(T* target, wide_t<T> value) {
  [[maybe_unused]] const auto add = [&](T old) { return narrow<T>(unfused_add(widen(old), value)); };
  if constexpr (cuda::std::is_same_v<T, float>) {
    // The native add flushes subnormals. Beside an addend of this size none can matter or arise, and +0 changes only
    // -0.
    if (GRIDFOLD_LIKELY(fabsf(value) >= 0x1p-100F)) {
      atomicAdd(target, value);
    } else if (to_bits(value) == 0) {
      atomicCAS(reinterpret_cast<unsigned*>(target), top_bit<float>, 0U);
    } else if (to_bits(value) != top_bit<float>) {
      detail::update_by_swap<T>(target, add);
    }
  } else if constexpr (cuda::std::is_same_v<T, __nv_bfloat16> && !has_bfloat16_atomics) {
    detail::update_by_swap<T>(target, add);
  } else {
    atomicAdd(target, narrow<T>(value));
  }
}

// Combines a leaf's state into *target, where has_atomic. The identity makes no update.
template <class R, class T>
GRIDFOLD_DEVICE void combine_atomically(const R& reducer, const state_t<R>& state, T* target) {
  if constexpr (is_callable<R>) {
    if (state.present == 0) return;
    detail::update_by_swap<words_of<T>>(target,
                                        [&](const auto& old) { return reducer.combine_present(old, state.value); });
  } else if constexpr (is_unwrapped_sum<R>) {
    detail::add_atomically(target, widen(reducer.finish(state)));
  } else {
    if (!(is_float_sum<R> && cuda::std::is_same_v<T, float>) && to_bits(state) == to_bits(reducer.identity())) return;
    [[maybe_unused]] auto* word = reinterpret_cast<atomic_bits<T>*>(target);
    if constexpr (R::kind == family::sum && is_float<T>) {
      detail::add_atomically(target, detail::convert<wide_t<T>>(state));
    } else if constexpr (R::kind == family::sum) {
      atomicAdd(word, static_cast<atomic_bits<T>>(state));
    } else if constexpr (R::kind == family::bit_and) {
      atomicAnd(word, state);
    } else if constexpr (R::kind == family::bit_or) {
      atomicOr(word, state);
    } else if constexpr (R::kind == family::bit_xor) {
      atomicXor(word, state);
    } else if constexpr (R::kind != family::extremum) {
      detail::update_by_swap<state_t<R>>(target, [&](const state_t<R>& old) { return reducer.combine(old, state); });
    } else if constexpr (is_float<T>) {
      detail::float_extremum<R::want, R::nan_rule>(target, detail::convert<wide_t<T>>(state));
    } else {
      using integer = cuda::std::conditional_t<cuda::std::is_signed_v<T>, atomic_signed<T>, atomic_bits<T>>;
      integer_extremum<R::want>(target, static_cast<integer>(state));
    }
  }
}

} // namespace gridfold::detail
