// Partial results: a total that is not finished, with the count of the positions that it covers.
//
// partial(op) binds to op's own reducer, so the verbs fold it in the same way. Only its outcome differs.
#pragma once

#include <gridfold/operators/widening.cuh>

namespace gridfold {
namespace detail {

// It names no type of the user's, whose namespace argument-dependent lookup would search.
template <int Words>
struct partial_state {
  /// How many items this covers, dropped ones included. With none, as in a zeroed partial, the rest means nothing.
  int64_t positions;
  pack<uint64_t, Words> bytes;
};
template <class Op, class Item>
using partial_state_t = partial_state<(sizeof(state_t<reducer_t<Op, Item>>) + 7) / 8>;

template <class Op, class Item>
struct partial_result : partial_state_t<Op, Item> {};

template <class Op>
struct partial_op {
  Op op;
};
template <class Op, class Item>
struct partial_for {
  using type = partial_result<Op, Item>;
};
template <class Op, class Item>
struct partial_for<Op, partial_result<Op, Item>> {
  using type = partial_result<Op, Item>;
};

template <class R>
GRIDFOLD_HOST_DEVICE constexpr bool check_partial() {
  if constexpr (R::hides_positions) {
    static_assert(always_false<R>,
                  "gridfold: a partial cannot shift the positions that a reducer's lift has taken. Put each item's "
                  "index in the item instead, with enumerate() and a map");
  } else if constexpr (!R::has_identity) {
    static_assert(always_false<R>,
                  "gridfold: a partial may be empty, so its operator needs an identity: pass "
                  "gridfold::with_identity(op, value)");
  }
  return !R::hides_positions && R::has_identity;
}

// Makes the state's positions count from `start`.
template <class R>
GRIDFOLD_HOST_DEVICE state_t<R> rebase(const state_t<R>& state, int64_t start) {
  return detail::state_by_leaves<R>([&](auto place) {
    using leaf = reducer_at<decltype(place)>;
    const state_t<leaf> own = place.state(state);
    if constexpr (leaf::kind == family::arg_extremum) {
      return leaf::make(own.value, own.index() - (leaf::keeps_own_index || own.index() < 0 ? 0 : start));
    } else {
      return own;
    }
  });
}

// Reduces partials. The order is kept, since each one's positions follow those before it.
template <class Op, class Item, class Inner = reducer_t<Op, Item>>
struct merging_reducer : reducer_defaults {
  using state = partial_state_t<Op, Item>;
  using result = typename Inner::result;
  static constexpr bool commutative = false;
  static constexpr bool transforms = true;

  Inner inner;

  GRIDFOLD_HOST_DEVICE static state wrap(const state_t<Inner>& total, int64_t positions) {
    const auto words = detail::to_words(total);
    return {positions, make_pack<size_of<decltype(state::bytes)>>([&](int k) {
              const uint64_t high = 2 * k + 1 < words.size ? words[(2 * k + 1) % words.size] : 0;
              return high << 32 | words[2 * k];
            })};
  }
  GRIDFOLD_HOST_DEVICE static state_t<Inner> unwrap(const state& partial) {
    return detail::bit_cast<state_t<Inner>>(partial.bytes);
  }

  GRIDFOLD_HOST_DEVICE static state identity() { return {}; }
  GRIDFOLD_HOST_DEVICE static state lift(const state& item, int64_t) { return item; }
  GRIDFOLD_HOST_DEVICE state combine(const state& left, const state& right) const {
    if (right.positions == 0) return left;
    if (left.positions == 0) return right;
    return wrap(inner.combine(unwrap(left), detail::rebase<Inner>(unwrap(right), -left.positions)),
                left.positions + right.positions);
  }
  GRIDFOLD_HOST_DEVICE result finish(const state& total) const {
    return inner.finish(detail::select(total.positions == 0, detail::empty_state(inner), unwrap(total)));
  }
};

// Partials can be rounded to another type, but their items can no longer be accumulated in one.
template <class Op, class Item, class Inner, class Target>
struct leaf_into<merging_reducer<Op, Item, Inner>, Target> {
  GRIDFOLD_HOST_DEVICE static auto of(const merging_reducer<Op, Item, Inner>& merging) {
    using wide = decltype(detail::map_leaves<Target>(merging.inner, widened_leaf{}));
    if constexpr (cuda::std::is_same_v<state_t<wide>, state_t<Inner>>) {
      return merging_reducer<Op, Item, wide>{{}, detail::map_leaves<Target>(merging.inner, widened_leaf{})};
    } else {
      static_assert(always_false<Target>,
                    "gridfold: these partials were accumulated in a narrower type than 'out' takes. Map the items to "
                    "the wider type before making partials, or point 'out' at gridfold::result_t<Op, Item>. In "
                    "launch_all_reduce, mark an 'out' lambda __host__ __device__");
      return merging;
    }
  }
};

template <class Op, class Own>
struct binder_for<Op, partial_result<Op, Own>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind([[maybe_unused]] const Op& op) {
    if constexpr (check_partial<reducer_t<Op, Own>>()) {
      return merging_reducer<Op, Own>{{}, detail::bind<Own>(op)};
    } else {
      return refused_reducer<Item>{};
    }
  }
};

// Positions are 64 bits wide whatever the group, so that all of an operator's partials are alike.
template <class Op>
struct binder<partial_op<Op>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind([[maybe_unused]] const partial_op<Op>& declared) {
    if constexpr (check_partial<reducer_t<Op, Item>>()) {
      return detail::bind<Item>(declared.op);
    } else {
      return refused_reducer<Item>{};
    }
  }
};

// The outcome of partial(op).
template <class Op, class Item>
struct unfinished {
  template <class R>
  using result = typename partial_for<Op, Item>::type;

  int64_t positions;

  template <class R>
  GRIDFOLD_HOST_DEVICE result<R> operator()(const R&, [[maybe_unused]] const state_t<R>& total) const {
    if constexpr (!cuda::std::is_same_v<R, reducer_t<Op, Item>>) { // it was refused
      return {};
    } else if constexpr (cuda::std::is_same_v<result<R>, Item>) { // partials have counted their own positions
      return {total};
    } else {
      return {merging_reducer<Op, Item>::wrap(total, positions)};
    }
  }
};

template <class Op, class Item>
struct outcome_for<partial_op<Op>, Item> {
  using type = unfinished<Op, Item>;
};

template <class Op, class Own>
GRIDFOLD_HOST_DEVICE constexpr bool check_own_partial() {
  static_assert(cuda::std::is_same_v<Op, Own>,
                "gridfold: merge and finish take the operator that made the partial, without gridfold::partial");
  return cuda::std::is_same_v<Op, Own>;
}

} // namespace detail

/// What partial(op) gives for items of type Item: plain bytes, the same on the host and the device. It is an item for
/// `op` too. Its member `positions` counts the items that it covers, and a zeroed one is empty.
template <class Op, class Item>
using partial_t =
    typename detail::partial_for<cuda::std::decay_t<Op>, detail::present_t<cuda::std::decay_t<Item>>>::type;

/// The operator that gives a partial_t instead of the result of `op`.
template <class Op>
GRIDFOLD_HOST_DEVICE auto partial(Op op) {
  if constexpr (!detail::is_finished<Op>) {
    return op;
  } else {
    return detail::partial_op<Op>{op};
  }
}

/// The partial of the items of `a` followed by those of `b`. Indices count from the first item of `a`.
template <class Op, class Own, class Item>
[[nodiscard]] GRIDFOLD_HOST_DEVICE detail::partial_result<Own, Item> merge(
    [[maybe_unused]] const Op& op, const detail::partial_result<Own, Item>& a,
    [[maybe_unused]] const detail::partial_result<Own, Item>& b) {
  if constexpr (detail::check_own_partial<Op, Own>()) {
    return {detail::bind<detail::partial_result<Own, Item>>(op).combine(a, b)};
  } else {
    return a;
  }
}

/// What `op` gives for the items of the partial.
template <class Op, class Own, class Item>
[[nodiscard]] GRIDFOLD_HOST_DEVICE result_t<Own, Item> finish([[maybe_unused]] const Op& op,
                                                              const detail::partial_result<Own, Item>& partial) {
  if constexpr (detail::check_own_partial<Op, Own>()) {
    return detail::bind<detail::partial_result<Own, Item>>(op).finish(partial);
  } else {
    return detail::refused_reducer<result_t<Own, Item>>::finish(0);
  }
}

} // namespace gridfold
