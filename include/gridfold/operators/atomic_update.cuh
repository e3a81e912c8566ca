// Combines one result into memory with a relaxed atomic.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/operators/bitwise.cuh>
#include <gridfold/operators/callable.cuh>
#include <gridfold/operators/extrema.cuh>

namespace gridfold::detail {

template <class R>
GRIDFOLD_HOST_DEVICE constexpr bool can_combine_atomically() {
  using result = typename R::result;
  if constexpr (R::transforms) {
    return false;
  } else if constexpr (R::kind == family::elementwise) {
    return can_combine_atomically<typename R::inner>();
  } else if constexpr (!R::commutative || !(sizeof(result) == 4 || sizeof(result) == 8)) {
    return false;
  } else if constexpr (is_guarded<R>) {
    using inner = typename R::inner_type;
    return inner::kind == family::callable || (inner::kind != family::elementwise && can_combine_atomically<inner>());
  } else {
    return cuda::std::is_same_v<state_t<R>, result> || is_bitwise<R> || R::kind == family::custom;
  }
}

template <class T>
using atomic_bits = cuda::std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
template <class T>
using atomic_signed = cuda::std::conditional_t<sizeof(T) == 8, long long, int>;

// It compares bits, not values: a NaN is not equal to itself, and would spin for ever.
template <class R>
GRIDFOLD_DEVICE void combine_by_swap(const R& reducer, const state_t<R>& state, void* target) {
  using bits = atomic_bits<state_t<R>>;
  auto* word = static_cast<bits*>(target);
  bits seen = *static_cast<volatile bits*>(word);
  for (;;) {
    const auto next = detail::bit_cast<bits>(reducer.combine(detail::bit_cast<state_t<R>>(seen), state));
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

// Combines a state of a scalar reducer into *target. The identity makes no update.
template <class R>
GRIDFOLD_DEVICE void combine_atomically(const R& reducer, const state_t<R>& state, void* target) {
  using T = state_t<R>;
  if constexpr (is_guarded<R>) {
    if (state.present == 0) return;
    if constexpr (R::inner_type::kind == family::callable) {
      detail::combine_by_swap(reducer.inner, state.value, target);
    } else {
      detail::combine_atomically(reducer.inner, state.value, target);
    }
  } else {
    if (to_bits(state) == to_bits(reducer.identity())) return;
    [[maybe_unused]] auto* word = static_cast<atomic_bits<T>*>(target);
    if constexpr (R::kind == family::sum && cuda::std::is_same_v<T, float>) {
      // The native add flushes subnormals. Beside an addend of this size none can matter or arise.
      if (GRIDFOLD_LIKELY(fabsf(state) >= 0x1p-100F)) {
        atomicAdd(static_cast<float*>(target), state);
      } else {
        detail::combine_by_swap(reducer, state, target);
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
      detail::combine_by_swap(reducer, state, target);
    } else if constexpr (!is_float<T>) {
      using integer = cuda::std::conditional_t<cuda::std::is_signed_v<T>, atomic_signed<T>, atomic_bits<T>>;
      integer_extremum<R::want>(target, static_cast<integer>(state));
    } else if constexpr (R::nan_rule == nans::win) {
      float_extremum<R::want>(target, state);
    } else {
      detail::combine_by_swap(reducer, state, target);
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

// The target is a pointer to the result. For an array result it may also be a pointer to the first element, or an
// array of pointers.
template <class R, class Target>
GRIDFOLD_DEVICE void combine_into(const R& reducer, const state_t<R>& state, const Target& target) {
  using result = typename R::result;
  using pointer = cuda::std::decay_t<Target>;
  if constexpr (R::kind == family::elementwise) {
    using inner = typename R::inner;
    using part = typename inner::result;
    GRIDFOLD_UNROLL
    for (int k = 0; k < R::count; ++k) {
      if constexpr (is_one_of<pointer, result*, part*>) {
        detail::combine_into(inner{}, state[k], reinterpret_cast<part*>(const_cast<pointer>(target)) + k);
      } else {
        static_assert(
            cuda::std::is_same_v<Target, cuda::std::array<part*, R::count>> ||
                cuda::std::is_same_v<Target, part * [R::count]>,
            "gridfold: the target must point to gridfold::result_t<Op, Item> or to its first element, or be an "
            "array of one pointer for each element");
        detail::combine_into(inner{}, state[k], target[k]);
      }
    }
  } else if constexpr (cuda::std::is_same_v<pointer, result*>) {
    detail::combine_atomically(reducer, state, detail::atomic_address(const_cast<pointer>(target)));
  } else {
    static_assert(always_false<Target>, "gridfold: the target must be a pointer to gridfold::result_t<Op, Item>");
  }
}

} // namespace gridfold::detail
