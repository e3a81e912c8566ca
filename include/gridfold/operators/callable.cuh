// Users' callables as operators, and gridfold::commutative.
#pragma once

#include <gridfold/arch/returned.cuh>
#include <gridfold/operators/builtin.cuh>

namespace gridfold {
namespace detail {

struct no_fallback {};

// A callable has no identity, so groups pad with a state that is marked as absent. A user's type may have no default
// constructor or assignment, so the state holds its bytes.
template <int Words>
struct marked_value {
  pack<uint32_t, Words> value;
  uint32_t present;
};

// It accumulates in T.
template <class Op, class T, operands Order = operands::in_order, class Fallback = no_fallback>
struct callable_reducer : reducer_defaults {
  static constexpr family kind = family::callable;
  static constexpr bool commutative = Order == operands::any_order;
  static constexpr bool has_identity = !cuda::std::is_same_v<Fallback, no_fallback>;
  static constexpr bool hides_state = hides_return_type<Op> && cuda::std::is_arithmetic_v<wide_t<T>>;
  using state = marked_value<word_count<T>>;
  using result = T;

  mutable Op op;
  Fallback fallback; // the result for empty input

  GRIDFOLD_HOST_DEVICE static state identity() { return {}; }
  template <class Item>
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) {
    return {detail::to_words(detail::convert<T>(item)), 1};
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE words_of<T> combine_present(const words_of<T>& left,
                                                                 const words_of<T>& right) const {
    T a = detail::bit_cast<T>(left);
    T b = detail::bit_cast<T>(right);
    return detail::to_words(detail::returned(static_cast<T>(op(a, b))));
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE state combine(const state& left, const state& right) const {
    if (right.present == 0) return left;
    if (left.present == 0) return right;
    return {combine_present(left.value, right.value), 1};
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE result finish(const state& total) const {
    if constexpr (has_identity) {
      if (total.present == 0) return conversion<result, Fallback>::of(fallback);
    }
    return detail::bit_cast<T>(total.value);
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE callable_reducer<Op, T, operands::any_order, Fallback> in_any_order() const {
    return {{}, op, fallback};
  }
  template <class Value>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE callable_reducer<Op, T, Order, Value> with_fallback(const Value& value) const {
    return {{}, op, value};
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
      return callable_reducer<Op, typename accumulator_of<Op, Item>::type>{{}, op, {}};
    }
  }
};

template <class Op, class>
struct binder : callable_binder {};

template <class Op>
struct commutative_op {
  Op op;
};

// For map_leaves. Only users' operators change: any other that keeps order has a reason.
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

} // namespace detail

/// Declares that `op` may take its operands in any order. Ranges reduce faster, and atomic_reduce accepts it.
template <class Op>
GRIDFOLD_HOST_DEVICE detail::commutative_op<Op> commutative(Op op) {
  detail::check_wrapped<Op>();
  return {op};
}

} // namespace gridfold
