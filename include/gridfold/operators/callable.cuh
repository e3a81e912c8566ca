// Users' callables as operators, and the two things that can be declared about one.
#pragma once

#include <gridfold/arch/returned.cuh>
#include <gridfold/operators/builtin.cuh>

namespace gridfold {
namespace detail {

// It accumulates in T. A user's type may have no default constructor or assignment, so the state holds its bytes.
template <class Op, class T, operands Order = operands::in_order>
struct callable_reducer : reducer_defaults {
  static constexpr family kind = family::callable;
  static constexpr bool commutative = Order == operands::any_order;
  static constexpr bool hides_state = hides_return_type<Op> && cuda::std::is_arithmetic_v<wide_t<T>>;
  using state = words_of<T>;
  using result = T;

  mutable Op op;

  template <class Item>
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) {
    return detail::to_words(detail::convert<T>(item));
  }

  GRIDFOLD_HOST_DEVICE state combine(const state& left, const state& right) const {
    T a = detail::bit_cast<T>(left);
    T b = detail::bit_cast<T>(right);
    return detail::to_words(detail::returned(static_cast<T>(op(a, b))));
  }

  GRIDFOLD_HOST_DEVICE static result finish(const state& total) { return detail::bit_cast<T>(total); }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE callable_reducer<Op, T, operands::any_order> in_any_order() const {
    return {{}, op};
  }
};

struct no_fallback {};

template <class State>
struct guarded_state {
  State value;
  uint32_t present;
};

// Gives Inner an identity that it never sees: a state that is marked as absent.
template <class Inner, class Fallback>
struct guarded_reducer : reducer_defaults {
  static constexpr family kind = family::guarded;
  static constexpr bool commutative = Inner::commutative;
  static constexpr bool has_identity = !cuda::std::is_same_v<Fallback, no_fallback>;
  static constexpr bool hides_positions = Inner::hides_positions;
  using inner_type = Inner;
  using state = guarded_state<state_t<Inner>>;
  using result = typename Inner::result;

  Inner inner;
  Fallback fallback; // the result for empty input, as the caller gave it: `result` may yet be widened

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
      if (total.present == 0) return conversion<result, Fallback>::of(fallback);
    }
    return inner.finish(total.value);
  }
};

template <class Inner, class Fallback = no_fallback>
GRIDFOLD_HOST_DEVICE guarded_reducer<Inner, Fallback> guarded(const Inner& inner, const Fallback& fallback = {}) {
  return {{}, inner, fallback};
}

template <class Inner, class Fallback>
struct composite<guarded_reducer<Inner, Fallback>> {
  using whole = guarded_reducer<Inner, Fallback>;
  using parts = cuda::std::index_sequence<0>;

  template <size_t, class Value>
  using part_of = Value;

  template <size_t>
  GRIDFOLD_HOST_DEVICE static Inner part(const whole& reducer) {
    return reducer.inner;
  }

  template <class Part>
  GRIDFOLD_HOST_DEVICE static auto with_parts(const whole& reducer, const Part& inner) {
    return detail::guarded(inner, reducer.fallback);
  }

  template <class F>
  GRIDFOLD_HOST_DEVICE static state_t<whole> map_states(const whole& reducer, const state_t<whole>& state, const F& f) {
    return {f(reducer.inner, state.value), state.present};
  }
};

template <class Op, class T>
using combined_t =
    cuda::std::decay_t<decltype(cuda::std::declval<Op&>()(cuda::std::declval<T&>(), cuda::std::declval<T&>()))>;

// A callable on numbers accumulates in the type that it returns, unless the items' own is wider.
template <class Op, class Item, class = void>
struct accumulator_of {
  using type = Item;
};
template <class Op, class Item>
struct accumulator_of<Op, Item,
                      cuda::std::enable_if_t<cuda::std::is_arithmetic_v<wide_t<Item>> && !misreports_return_type<Op>,
                                             cuda::std::void_t<combined_t<Op, Item>>>> {
  using own = combined_t<Op, Item>;
  using type = cuda::std::conditional_t<(is_number<own> || is_int128<own>) && !is_wider<Item, own>(), own, Item>;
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
      return detail::guarded(callable_reducer<Op, typename accumulator_of<Op, Item>::type>{{}, op});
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

// For map_leaves. Partials keep their order, since each one's positions follow those before it.
struct unordered_leaf {
  template <class R, class Value>
  GRIDFOLD_HOST_DEVICE auto operator()(const R& leaf, leaf_value<Value>) const {
    if constexpr (!R::commutative && (R::kind == family::callable || R::kind == family::custom)) {
      return leaf.in_any_order();
    } else {
      return leaf;
    }
  }
};

template <class Op>
struct binder<commutative_op<Op>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const commutative_op<Op>& declared) {
    return detail::map_leaves(detail::bind<Item, Position>(declared.op), unordered_leaf{});
  }
};

template <class Op, class Value>
struct binder<identity_op<Op, Value>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const identity_op<Op, Value>& declared) {
    const auto reducer = detail::bind<Item, Position>(declared.op);
    if constexpr (is_guarded<decltype(reducer)>) {
      return detail::guarded(reducer.inner, declared.value);
    } else {
      return detail::guarded(reducer, declared.value);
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
