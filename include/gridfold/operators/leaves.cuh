// The one walk over a composite operator. A fuse, a built-in on an array or a vector type, and with_identity are made
// of other reducers, their *parts*. Every other reducer is a *leaf*. Beside `parts` and `repeats`, a composite has
//
//   part<K>()                  that part. An array has one, which repeats for each element
//   state_of<K>(state, i)      a reference to that part's state number i
//   item_of<K>(item, i)        what that state sees of an item
//   part_of<K, Value>          what that part has of a type that is shaped like the result, or else void
//   with_parts(parts...)       the same composite, of other parts
//
// Its state is a pack of its one part's states, or a record of its parts' states.
#pragma once

#include <gridfold/core/record.cuh>
#include <gridfold/operators/reducer.cuh>

namespace gridfold::detail {

template <class R>
inline constexpr bool is_leaf = R::parts::size() == 0;

template <size_t K, class R>
using part_t = decltype(cuda::std::declval<R>().template part<K>());

// A *place* finds one part or leaf within a reducer, a state or an item. This is the place of the whole.
template <class R>
struct whole_place {
  using type = R;
  GRIDFOLD_HOST_DEVICE static R reducer(const R& whole) { return whole; }
  template <class State>
  GRIDFOLD_HOST_DEVICE static State& state(State& whole) {
    return whole; // NOLINT(bugprone-return-const-ref-from-parameter): it is read within the caller's expression
  }
  template <class Item>
  GRIDFOLD_HOST_DEVICE static Item item(const Item& whole) {
    return whole;
  }
};

// Part K of what lies at Outer.
template <class Outer, size_t K>
struct part_place {
  using composite = typename Outer::type;
  using type = part_t<K, composite>;
  Outer outer;
  int repeat;

  template <class R>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE type reducer(const R& whole) const {
    return outer.reducer(whole).template part<K>();
  }
  template <class State>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto& state(State& whole) const {
    return composite::template state_of<K>(outer.state(whole), repeat);
  }
  // An item that may be absent gives a part that may be.
  template <class Item>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto item(const Item& whole) const {
    const auto own = outer.item(whole);
    if constexpr (is_optional<cuda::std::remove_const_t<decltype(own)>>) {
      using part = cuda::std::optional<present_t<decltype(composite::template item_of<K>(*own, 0))>>;
      return own ? part(composite::template item_of<K>(*own, repeat)) : part();
    } else {
      return composite::template item_of<K>(own, repeat);
    }
  }
};

// The reducer that lies at a place.
template <class Place>
using reducer_at = typename Place::type;

// Names a leaf's part of the type that map_leaves carries along.
template <class Value>
struct leaf_value {};

template <class R, class Parts = typename R::parts>
struct walk;

// The reducer in which each leaf has become f(leaf, leaf_value<V>), where V is that leaf's part of Value. A leaf that
// keeps its type stays as it is.
template <class Value = void, class R, class F>
GRIDFOLD_HOST_DEVICE auto map_leaves(const R& reducer, const F& f) {
  if constexpr (is_leaf<R>) {
    return f(reducer, leaf_value<Value>{});
  } else {
    return walk<R>::template map<Value>(reducer, f);
  }
}

// The state of a composite in which each part has f(its place).
template <class R, class F>
GRIDFOLD_HOST_DEVICE auto state_by_parts(const F& f) {
  return walk<R>::make_state(whole_place<R>{}, f);
}

// The state in which each leaf has f(its place).
template <class R, class F, class Place = whole_place<R>>
GRIDFOLD_HOST_DEVICE auto state_by_leaves(const F& f, Place place = {}) {
  if constexpr (is_leaf<R>) {
    return f(place);
  } else {
    return walk<R>::make_state(place,
                               [&](auto part) { return detail::state_by_leaves<reducer_at<decltype(part)>>(f, part); });
  }
}

// Calls f(place) for each leaf, in order. The loop over an array is unrolled Unroll times.
template <class R, int Unroll = max_accumulator_bytes, class F, class Place = whole_place<R>>
GRIDFOLD_HOST_DEVICE void each_leaf(const F& f, Place place = {}) {
  if constexpr (is_leaf<R>) {
    f(place);
  } else {
    [[maybe_unused]] constexpr int step = min_of(Unroll, R::repeats);
    GRIDFOLD_UNROLL_BY_STEP
    for (int repeat = 0; repeat < R::repeats; ++repeat) {
      walk<R>::template each<Unroll>(place, repeat, f);
    }
  }
}

// The sum of Measure<Leaf>::value over the leaves.
template <template <class> class Measure, class R>
GRIDFOLD_HOST_DEVICE constexpr int sum_over_leaves() {
  if constexpr (is_leaf<R>) {
    return Measure<R>::value;
  } else {
    return walk<R>::template sum<Measure>();
  }
}

template <class>
using counts_once = cuda::std::true_type;

template <template <class> class Test, class R>
inline constexpr bool any_leaf = sum_over_leaves<Test, R>() > 0;
template <template <class> class Test, class R>
inline constexpr bool every_leaf = sum_over_leaves<Test, R>() == sum_over_leaves<counts_once, R>();

template <class R>
GRIDFOLD_HOST_DEVICE auto first_leaf(const R& reducer) {
  if constexpr (is_leaf<R>) {
    return reducer;
  } else {
    return detail::first_leaf(reducer.template part<0>());
  }
}
template <class R>
using first_leaf_t = decltype(detail::first_leaf(cuda::std::declval<const R&>()));

template <class R, size_t... K>
struct walk<R, cuda::std::index_sequence<K...>> {
  template <class Value, class F>
  GRIDFOLD_HOST_DEVICE static auto map(const R& reducer, const F& f) {
    return rebuilt(reducer,
                   detail::map_leaves<typename R::template part_of<K, Value>>(reducer.template part<K>(), f)...);
  }

  template <class... Parts>
  GRIDFOLD_HOST_DEVICE static auto rebuilt(const R& reducer, [[maybe_unused]] const Parts&... parts) {
    if constexpr ((cuda::std::is_same_v<Parts, part_t<K, R>> && ...)) {
      return reducer;
    } else {
      return reducer.with_parts(parts...);
    }
  }

  template <class Place, class F>
  GRIDFOLD_HOST_DEVICE static auto make_state(Place place, const F& f) {
    if constexpr (is_pack<state_t<R>>) {
      return make_pack<R::repeats>([&](int repeat) { return f(part_place<Place, 0>{place, repeat}); });
    } else {
      return record<decltype(f(part_place<Place, K>{place, 0}))...>{{f(part_place<Place, K>{place, 0})}...};
    }
  }

  template <int Unroll, class Place, class F>
  GRIDFOLD_HOST_DEVICE static void each(Place place, int repeat, const F& f) {
    (detail::each_leaf<part_t<K, R>, Unroll>(f, part_place<Place, K>{place, repeat}), ...);
  }

  template <template <class> class Measure>
  GRIDFOLD_HOST_DEVICE static constexpr int sum() {
    return R::repeats * (sum_over_leaves<Measure, part_t<K, R>>() + ...);
  }
};

} // namespace gridfold::detail
