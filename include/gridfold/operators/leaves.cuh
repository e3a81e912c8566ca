// The one walk over a composite operator. A fuse, a built-in on an array or a vector type, and a guard are made of
// other reducers, their *parts*. Every other reducer is a *leaf*.
#pragma once

#include <gridfold/operators/reducer.cuh>

namespace gridfold::detail {

// Each composite reducer specialises this, beside its own definition:
//
//   parts                            the numbers of its parts. An array has one part, which serves all its elements
//   part<K>(reducer)                 that part
//   part_of<K, Value>                what that part has of a type that is shaped like the result, or else void
//   with_parts(reducer, parts...)    the same composite, of other parts
//   map_states(reducer, state, f)    the state in which each part's state s has become f(part, s)
template <class R>
struct composite {
  using parts = cuda::std::index_sequence<>;
};

template <class R>
inline constexpr bool is_leaf = composite<R>::parts::size() == 0;

// Names a leaf's part of the type that a walk carries along.
template <class Value>
struct leaf_value {};

template <class R, class Parts = typename composite<R>::parts>
struct leaves_of;

// The reducer in which each leaf has become f(leaf, leaf_value<V>), where V is that leaf's part of Value.
template <class Value = void, class R, class F>
GRIDFOLD_HOST_DEVICE auto map_leaves(const R& reducer, const F& f) {
  if constexpr (is_leaf<R>) {
    return f(reducer, leaf_value<Value>{});
  } else {
    return leaves_of<R>::template map<Value>(reducer, f);
  }
}

// The state in which each leaf's state s has become f(leaf, s).
template <class R, class F>
GRIDFOLD_HOST_DEVICE state_t<R> map_leaf_states(const R& reducer, const state_t<R>& state, const F& f) {
  if constexpr (is_leaf<R>) {
    return f(reducer, state);
  } else {
    return composite<R>::map_states(
        reducer, state, [&](const auto& part, const auto& own) { return detail::map_leaf_states(part, own, f); });
  }
}

// Whether Test<Leaf>::value holds for some leaf.
template <template <class> class Test, class R>
GRIDFOLD_HOST_DEVICE constexpr bool any_leaf() {
  if constexpr (is_leaf<R>) {
    return Test<R>::value;
  } else {
    return leaves_of<R>::template any<Test>();
  }
}

template <class R, size_t... K>
struct leaves_of<R, cuda::std::index_sequence<K...>> {
  using shape = composite<R>;

  template <class Value, class F>
  GRIDFOLD_HOST_DEVICE static auto map(const R& reducer, const F& f) {
    return shape::with_parts(reducer, detail::map_leaves<typename shape::template part_of<K, Value>>(
                                          shape::template part<K>(reducer), f)...);
  }

  template <template <class> class Test>
  GRIDFOLD_HOST_DEVICE static constexpr bool any() {
    return (any_leaf<Test, decltype(shape::template part<K>(cuda::std::declval<R>()))>() || ...);
  }
};

} // namespace gridfold::detail
