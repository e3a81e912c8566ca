// with_identity: a result of the caller's choice for empty input.
#pragma once

#include <gridfold/operators/callable.cuh>
#include <gridfold/operators/extrema.cuh>
#include <gridfold/operators/fuse.cuh>

namespace gridfold {

namespace detail {

// 1 if there was an item, and 0 if not.
struct presence_reducer : extremum_reducer<unsigned, wanted::largest, nans::win> {};

// Inner, fused with a part that tells whether it has seen an item. So Inner keeps all its fast paths.
template <class Inner, class Presence, class Fallback,
          class Base = fused_reducer<cuda::std::index_sequence<0, 1>, Inner, Presence>>
struct fallback_reducer : Base {
  static constexpr bool has_identity = true;
  static constexpr bool transforms = Inner::transforms;
  using result = typename Inner::result;

  Fallback fallback; // as the caller gave it: `result` may yet be widened

  template <class Item>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE state_t<Base> lift(const Item& item, int64_t position) const {
    return {{detail::part<0>(this->each).lift(item, position)}, {1}};
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE result finish(const state_t<Base>& total) const {
    if (detail::part<1>(total) == 0) return conversion<result, Fallback>::of(fallback);
    return detail::part<0>(this->each).finish(detail::part<0>(total));
  }

  template <size_t, class Value>
  using part_of = Value;
  template <size_t Part, class Item>
  GRIDFOLD_HOST_DEVICE static auto item_of([[maybe_unused]] const Item& item, int) {
    if constexpr (Part == 0) {
      return item;
    } else {
      return 1U;
    }
  }
  template <class First, class Second>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE fallback_reducer<First, Second, Fallback> with_parts(const First& first,
                                                                                          const Second& second) const {
    return {Base::with_parts(first, second), fallback};
  }
};

template <class Op, class Value>
struct identity_op {
  Op op;
  Value value;
};

template <class Op, class Value>
struct binder<identity_op<Op, Value>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const identity_op<Op, Value>& declared) {
    using R = reducer_t<Op, Item, Position>;
    const R inner = detail::bind<Item, Position>(declared.op);
    if constexpr (is_callable<R> && !R::has_identity) { // its state has such a mark already
      return inner.with_fallback(declared.value);
    } else {
      return fallback_reducer<R, presence_reducer, Value>{{{}, {{inner}, {}}}, declared.value};
    }
  }
};

} // namespace detail

/// Gives `op` the result `value` for empty input. Groups never pad with it.
template <class Op, class Value>
GRIDFOLD_HOST_DEVICE detail::identity_op<Op, Value> with_identity(Op op, Value value) {
  detail::check_wrapped<Op>();
  return {op, value};
}

} // namespace gridfold
