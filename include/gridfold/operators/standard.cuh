// The plus, bitwise and extremum functors of libcu++ and cooperative groups. They are commutative, keep their own
// types, and on numbers take the built-ins' fast paths.
#pragma once

#include <gridfold/arch/toolkit.cuh>
#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/bitwise.cuh>
#include <gridfold/operators/callable.cuh>
#include <gridfold/operators/extrema.cuh>

namespace gridfold::detail {

// Converts each item to the functor's type before Base sees it.
template <class Base, class T>
struct converting_reducer : Base {
  template <class Item>
  GRIDFOLD_HOST_DEVICE state_t<Base> lift(const Item& item, int64_t position) const {
    return Base::lift(detail::convert<T>(item), position);
  }
};

// Rounds to T at each step, as operator+ does. PyTorch builds turn that operator off.
struct narrow_plus {
  template <class T>
  GRIDFOLD_HOST_DEVICE T operator()(const T& a, const T& b) const {
    return detail::convert<T>(widen(a) + widen(b));
  }
};

// Declared is the functor's template argument; void means the item's own type.
template <class Declared, family Kind>
struct standard_binder {
  template <class Item, class Position, class Op>
  GRIDFOLD_HOST_DEVICE static auto bind([[maybe_unused]] const Op& op) {
    using T = cuda::std::conditional_t<cuda::std::is_void_v<Declared>, Item, Declared>;
    if constexpr (Kind == family::sum && is_number<T> && !is_narrow_float<T>) {
      return converted<T, Item>(arithmetic_reducer<T, arithmetic::add, T>{});
    } else if constexpr (Kind != family::sum && is_integer<T>) {
      return converted<T, Item>(bitwise_reducer<T, Kind>{});
    } else if constexpr (Kind == family::sum && is_narrow_float<T>) {
      return guarded<when_empty::fallback>(converted<T, Item>(callable_reducer<narrow_plus, T>{}), narrow<T>(0));
    } else {
      return guarded<when_empty::undefined>(converted<T, Item>(callable_reducer<Op, T>{{}, op}), no_fallback{});
    }
  }

  // The conversion lies within the guard, since with_identity and commutative replace that.
  template <when_empty Empty, class R, class Fallback>
  GRIDFOLD_HOST_DEVICE static auto guarded(const R& reducer, const Fallback& fallback) {
    return guarded_reducer<R, Empty, operands::any_order>{{}, reducer, fallback};
  }

  template <class T, class Item, class R>
  GRIDFOLD_HOST_DEVICE static auto converted(const R& reducer) {
    if constexpr (cuda::std::is_same_v<T, Item>) {
      return reducer;
    } else {
      return converting_reducer<R, T>{reducer};
    }
  }
};

template <class T>
struct binder<cuda::std::plus<T>> : standard_binder<T, family::sum> {};
template <class T>
struct binder<cuda::std::bit_and<T>> : standard_binder<T, family::bit_and> {};
template <class T>
struct binder<cuda::std::bit_or<T>> : standard_binder<T, family::bit_or> {};
template <class T>
struct binder<cuda::std::bit_xor<T>> : standard_binder<T, family::bit_xor> {};

#ifdef GRIDFOLD_DETAIL_HAS_CUDA_EXTREMA
// Equal items of other types may differ, and the functor keeps the first, so for those it is a plain callable.
template <class Declared, wanted Wanted>
struct extremum_binder {
  template <class Item, class Position, class Op>
  GRIDFOLD_HOST_DEVICE static auto bind([[maybe_unused]] const Op& op) {
    if constexpr (is_ordered<Item> && is_one_of<Declared, void, Item>) {
      return extremum_reducer<Item, Wanted, nans::win>{};
    } else {
      return callable_binder::bind<Item, Position>(op);
    }
  }
};

template <class T>
struct binder<cuda::minimum<T>> : extremum_binder<T, wanted::smallest> {};
template <class T>
struct binder<cuda::maximum<T>> : extremum_binder<T, wanted::largest> {};
#endif

#ifdef __CUDACC__
template <class T>
struct binder<cooperative_groups::plus<T>> : standard_binder<T, family::sum> {};
template <class T>
struct binder<cooperative_groups::bit_and<T>> : standard_binder<T, family::bit_and> {};
template <class T>
struct binder<cooperative_groups::bit_or<T>> : standard_binder<T, family::bit_or> {};
template <class T>
struct binder<cooperative_groups::bit_xor<T>> : standard_binder<T, family::bit_xor> {};
#endif

} // namespace gridfold::detail
