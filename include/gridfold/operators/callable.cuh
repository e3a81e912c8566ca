// Users' callables as operators, and the two things that can be declared about one.
#pragma once

#include <gridfold/operators/builtin.cuh>

namespace gridfold {
namespace detail {

// A user's type may have no default constructor or assignment, so the state holds its bytes.
template <class Op, class T>
struct callable_reducer : reducer_defaults {
  static constexpr family kind = family::callable;
  static constexpr bool commutative = false;
  using state = words_of<T>;
  using result = T;

  mutable Op op;

  GRIDFOLD_HOST_DEVICE static state lift(const T& item, int64_t) { return detail::to_words(item); }
  GRIDFOLD_HOST_DEVICE state combine(const state& left, const state& right) const {
    T a = detail::bit_cast<T>(left);
    T b = detail::bit_cast<T>(right);
    return detail::to_words(static_cast<T>(op(a, b)));
  }
  GRIDFOLD_HOST_DEVICE static result finish(const state& total) { return detail::bit_cast<T>(total); }
};

struct no_fallback {};

enum class when_empty : unsigned char { undefined, fallback };

template <class R>
inline constexpr operands operands_of = R::commutative ? operands::any_order : operands::in_order;

// Gives Inner an identity that it never sees: a state that is marked as absent.
template <class Inner, when_empty Empty, operands Order = operands_of<Inner>>
struct guarded_reducer : reducer_defaults {
  static constexpr family kind = family::guarded;
  static constexpr bool commutative = Order == operands::any_order;
  static constexpr bool has_identity = Empty == when_empty::fallback;
  static constexpr bool hides_positions = Inner::hides_positions;
  using inner_type = Inner;
  using result = typename Inner::result;
  struct state {
    state_t<Inner> value;
    uint32_t present;
  };

  Inner inner;
  cuda::std::conditional_t<has_identity, result, no_fallback> fallback; // the result for empty input

  GRIDFOLD_HOST_DEVICE static state identity() { return {}; }
  template <class Item>
  GRIDFOLD_HOST_DEVICE state lift(const Item& item, int64_t position) const {
    return {inner.lift(item, position), 1};
  }
  GRIDFOLD_HOST_DEVICE state combine(const state& left, const state& right) const {
    if (right.present == 0) return left;
    if (left.present == 0) return right;
    return {inner.combine(left.value, right.value), 1};
  }
  GRIDFOLD_HOST_DEVICE result finish(const state& total) const {
    if constexpr (has_identity) {
      if (total.present == 0) return fallback;
    }
    return inner.finish(total.value);
  }
};

template <class Op, class Item>
constexpr GRIDFOLD_HOST_DEVICE bool combines() {
  if constexpr (is_device_lambda<Op>) {
    return true; // host code cannot ask
  } else {
    return cuda::std::is_invocable_r_v<Item, Op&, Item&, Item&>;
  }
}

struct callable_binder {
  template <class Item, class Position, class Op>
  GRIDFOLD_HOST_DEVICE static auto bind([[maybe_unused]] const Op& op) {
    if constexpr (!moves_as_bytes<Item>) {
      static_assert(always_false<Item>,
                    "gridfold: items must be trivially copyable, since they move as bytes. If copying this type's "
                    "bytes copies it, specialise gridfold::moves_as_bytes");
      return refused_reducer<Item>{};
    } else if constexpr (!combines<Op, Item>()) {
      static_assert(always_false<Op>,
                    "gridfold: the operator must be a built-in such as gridfold::sum{}, or a callable that takes two "
                    "items and returns one. Wrap a struct with its own accumulator in gridfold::reducer. The order of "
                    "arguments is (group, input, operator)");
      return refused_reducer<Item>{};
    } else {
      return guarded_reducer<callable_reducer<Op, Item>, when_empty::undefined>{{}, {{}, op}, {}};
    }
  }
};

template <class Op, class>
struct binder : callable_binder {};

template <class Op>
struct commutative_op {
  Op op;
};

template <class Op, class Value>
struct identity_op {
  Op op;
  Value value;
};

template <class Op>
struct binder<commutative_op<Op>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const commutative_op<Op>& declared) {
    const auto reducer = detail::bind<Item, Position>(declared.op);
    using R = cuda::std::remove_const_t<decltype(reducer)>;
    if constexpr (is_guarded<R>) {
      constexpr when_empty empty = R::has_identity ? when_empty::fallback : when_empty::undefined;
      return guarded_reducer<typename R::inner_type, empty, operands::any_order>{{}, reducer.inner, reducer.fallback};
    } else if constexpr (R::kind == family::custom) {
      return typename R::in_any_order{{}, reducer.user};
    } else {
      return reducer;
    }
  }
};

template <class Op, class Value>
struct binder<identity_op<Op, Value>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const identity_op<Op, Value>& declared) {
    const auto reducer = detail::bind<Item, Position>(declared.op);
    using R = cuda::std::remove_const_t<decltype(reducer)>;
    const auto fallback = detail::convert<typename R::result>(declared.value);
    if constexpr (is_guarded<R>) {
      return guarded_reducer<typename R::inner_type, when_empty::fallback, operands_of<R>>{{}, reducer.inner, fallback};
    } else {
      return guarded_reducer<R, when_empty::fallback, operands_of<R>>{{}, reducer, fallback};
    }
  }
};

} // namespace detail

/// Declares that `op` may take its operands in any order. Ranges reduce faster, and atomic_reduce accepts it.
template <class Op>
GRIDFOLD_HOST_DEVICE detail::commutative_op<Op> commutative(Op op) {
  detail::check_wrapped<Op>();
  return {op};
}

/// Gives `op` the result `value` for empty input. Groups never pad with it.
template <class Op, class Value>
GRIDFOLD_HOST_DEVICE detail::identity_op<Op, Value> with_identity(Op op, Value value) {
  detail::check_wrapped<Op>();
  return {op, value};
}

} // namespace gridfold
