// The plus, bitwise and extremum functors of libcu++ and cooperative groups. They are commutative, keep their own
// types, and on numbers take the built-ins' fast paths.
#pragma once

#include <gridfold/arch/toolkit.cuh>
#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/bitwise.cuh>
#include <gridfold/operators/callable.cuh>
#include <gridfold/operators/extrema.cuh>

namespace gridfold::detail {

// A functor that names its type. Each item is converted to that before Base sees it, and no destination widens it.
template <class Base, class T>
struct converting_reducer : Base {
  template <class Item>
  GRIDFOLD_HOST_DEVICE state_t<Base> lift(const Item& item, int64_t position) const {
    return Base::lift(detail::convert<T>(item), position);
  }
};

// Rounds to T at each step, as operator+ does. PyTorch builds turn that operator off.
template <class Declared>
struct narrow_plus {
  template <class T>
  GRIDFOLD_HOST_DEVICE T operator()(const T& a, const T& b) const {
    return detail::convert<T>(widen(a) + widen(b));
  }
};

template <class Declared, class T>
using narrow_sum_reducer = callable_reducer<narrow_plus<Declared>, T, operands::any_order, float>;

// Declared is the functor's template argument; void means the item's own type.
template <class Declared, family Kind>
struct standard_binder {
  template <class Item, class Position, class Op>
  GRIDFOLD_HOST_DEVICE static auto bind([[maybe_unused]] const Op& op) {
    using T = cuda::std::conditional_t<cuda::std::is_void_v<Declared>, Item, Declared>;
    if constexpr (Kind == family::sum && is_number<T> && !is_narrow_float<T>) {
      return converted(arithmetic_reducer<T, arithmetic::add, T>{});
    } else if constexpr (Kind != family::sum && is_integer<T>) {
      return converted(bitwise_reducer<T, Kind>{});
    } else if constexpr (Kind == family::sum && is_narrow_float<T>) {
      return narrow_sum_reducer<Declared, T>{};
    } else {
      return callable_reducer<Op, T, operands::any_order>{{}, op, {}};
    }
  }

  template <class R>
  GRIDFOLD_HOST_DEVICE static auto converted(const R& reducer) {
    if constexpr (cuda::std::is_void_v<Declared>) {
      return reducer;
    } else {
      return converting_reducer<R, Declared>{reducer};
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

// Equal items of other types may differ, and the functor keeps the first, so for those it is a plain callable.
template <class Declared, wanted Wanted>
struct extremum_binder {
  template <class Item, class Position, class Op>
  GRIDFOLD_HOST_DEVICE static auto bind([[maybe_unused]] const Op& op) {
    if constexpr (is_comparable<Item> && is_one_of<Declared, void, Item>) {
      return extremum_reducer<Item, Wanted, nans::win>{};
    } else {
      return callable_binder::bind<Item, Position>(op);
    }
  }
};

#ifdef GRIDFOLD_DETAIL_HAS_CUDA_EXTREMA
template <class T>
struct binder<cuda::minimum<T>> : extremum_binder<T, wanted::smallest> {};
template <class T>
struct binder<cuda::maximum<T>> : extremum_binder<T, wanted::largest> {};
#endif

#ifdef GRIDFOLD_DEVICE
template <class T>
struct binder<cooperative_groups::plus<T>> : standard_binder<T, family::sum> {};
template <class T>
struct binder<cooperative_groups::less<T>> : extremum_binder<T, wanted::smallest> {};
template <class T>
struct binder<cooperative_groups::greater<T>> : extremum_binder<T, wanted::largest> {};
template <class T>
struct binder<cooperative_groups::bit_and<T>> : standard_binder<T, family::bit_and> {};
template <class T>
struct binder<cooperative_groups::bit_or<T>> : standard_binder<T, family::bit_or> {};
template <class T>
struct binder<cooperative_groups::bit_xor<T>> : standard_binder<T, family::bit_xor> {};
#endif

} // namespace gridfold::detail
