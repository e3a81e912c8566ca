// The one shape that every operator takes before a group runs it.
//
// An operator bound to an item type is a *reducer*:
//
//   state, result          the accumulator (plain bytes) and what the caller gets
//   identity()             the state that changes nothing; groups pad with it
//   lift(item, position)   the state of one item
//   combine(left, right)   associative
//   finish(state)          the result
//
// and the flags of reducer_defaults.
#pragma once

#include <gridfold/arch/convert.cuh>
#include <gridfold/arch/lambda.cuh>
#include <gridfold/core/optional.cuh>

#include <cuda/std/type_traits>

namespace gridfold {

/// The largest accumulator, in bytes. A user's type takes 4 bytes more than its own size.
inline constexpr size_t max_accumulator_bytes = 640;

namespace detail {

// The families for which the hardware, or a group, has a faster way than calling combine().
enum class family : unsigned char {
  other,
  sum,
  bit_and,
  bit_or,
  bit_xor,
  extremum,
  arg_extremum,
  radix_key,
  callable,
  custom,
  statistic,
  upward_sums, // of doubles, each rounded towards +infinity
};

struct reducer_defaults {
  static constexpr family kind = family::other;
  // The numbers of a composite's parts, and how many states each part has. See leaves.cuh.
  using parts = cuda::std::index_sequence<>;
  static constexpr int repeats = 1;
  // Operands may be taken in any order.
  static constexpr bool commutative = true;
  // combine(a, b) and combine(b, a) finish to the same bits, so lanes need not agree on an order.
  static constexpr bool symmetric = false;
  // finish(identity()) means something, so the input may be empty.
  static constexpr bool has_identity = true;
  // finish() computes something, so results cannot be combined in the place of states.
  static constexpr bool transforms = false;
  // The state depends on the items' positions in a way that rebase() cannot shift.
  static constexpr bool hides_positions = false;
  // Host code may be wrong about the size of the state, which follows what a __device__ lambda returns.
  static constexpr bool hides_state = false;
  // absorb(state, item, position) is a cheaper combine(state, lift(item, position)).
  static constexpr bool has_absorb = false;
  // summarize(visit, sample) gives the state of up to 1024 items far sooner than combine() would. visit(f) calls f on
  // each item, and sample(f) on at least a quarter of them. Both may be called again.
  static constexpr bool has_summary = false;
  // Groups leave some steps to own_folds<R>: see group/warp_fold.cuh.
  static constexpr bool has_own_folds = false;
  // absorb_run(state, items) takes the place of absorbing a pack of items one by one.
  static constexpr bool takes_runs = false;
  // The code of lift() is so long that a loop over a range should not take more items than this at once.
  static constexpr int most_batch_items = 1024;
  // See estimate.cuh.
  static constexpr bool has_estimate = false;
  // States order as the unsigned keys of radix_key.cuh do.
  static constexpr bool is_ordered = false;
  // The 32-bit words that a state takes in the workspace, beyond its own.
  static constexpr int extra_words = 0;
};

template <class R>
using state_t = typename R::state;

template <class R>
inline constexpr bool is_callable = R::kind == family::callable;

// A scope's total, which a barrier has made visible in shared memory. A thread may bring it to a fold instead of a
// state of its own. Left there, a large one takes no registers.
template <class State>
struct scope_total {
  const State& state;
  GRIDFOLD_HOST_DEVICE operator const State&() const { return state; } // NOLINT(google-explicit-constructor)
};

enum class operands : unsigned char { in_order, any_order };

// Stands in after a static_assert, so that the compiler has nothing more to say.
template <class Item>
struct refused_reducer : reducer_defaults {
  using state = int;
  using result = Item;
  GRIDFOLD_HOST_DEVICE static state identity() { return 0; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item&, int64_t) { return 0; }
  GRIDFOLD_HOST_DEVICE static state combine(state, state) { return 0; }
  GRIDFOLD_HOST_DEVICE static result finish(state) { return detail::bit_cast<Item>(words_of<Item>{}); }
};

// binder<Op>::bind<Item, Position>(op) gives the reducer. Position is the integer type that holds positions.
// The primary template, for plain callables, is in callable.cuh.
template <class Op, class = void>
struct binder;

// An item type may choose another binder.
template <class Op, class Item>
struct binder_for : binder<Op> {};

template <class Item, class Position = int64_t, class Op>
GRIDFOLD_HOST_DEVICE auto bind(const Op& op) {
  return binder_for<Op, Item>::template bind<Item, Position>(op);
}

template <class Op, class Item, class Position = int64_t>
using reducer_t = decltype(detail::bind<Item, Position>(cuda::std::declval<const Op&>()));

template <class R, class = void>
inline constexpr bool has_empty_state = false;
template <class R>
inline constexpr bool has_empty_state<R, cuda::std::void_t<decltype(&R::empty)>> = true;

// The state of an input that is known to have no items. It differs from the identity only for float sums.
template <class R>
GRIDFOLD_HOST_DEVICE state_t<R> empty_state(const R& reducer) {
  if constexpr (has_empty_state<R>) {
    return reducer.empty();
  } else {
    return reducer.identity();
  }
}

// The state of an item, or of an optional one.
template <class R, class Item>
GRIDFOLD_HOST_DEVICE state_t<R> lift(const R& reducer, const Item& item, int64_t position) {
  if constexpr (is_optional<Item>) {
    return item ? reducer.lift(*item, position) : reducer.identity();
  } else {
    return reducer.lift(item, position);
  }
}

// The state followed by an item, or by an optional one.
template <class R, class Item>
GRIDFOLD_HOST_DEVICE state_t<R> absorb_item(const R& reducer, const state_t<R>& state, const Item& item,
                                            int64_t position) {
  if constexpr (R::has_absorb) {
    return detail::is_present(item) ? reducer.absorb(state, detail::present(item), position) : state;
  } else {
    return reducer.combine(state, detail::lift(reducer, item, position));
  }
}

// Combines state_at(First) to state_at(First + Count - 1) in order, as a balanced tree.
template <int Count, int First = 0, class R, class StateAt>
GRIDFOLD_HOST_DEVICE state_t<R> fold_tree(const R& reducer, const StateAt& state_at) {
  if constexpr (Count == 1) {
    return state_at(First);
  } else {
    const state_t<R> left = detail::fold_tree<Count / 2, First>(reducer, state_at);
    return reducer.combine(left, detail::fold_tree<Count - Count / 2, First + Count / 2>(reducer, state_at));
  }
}

// An *outcome* turns a total into what the caller gets. It is made from the count of the positions that were reduced.
// An operator has this one unless it specialises outcome_for.
struct finished {
  template <class R>
  using result = typename R::result;

  GRIDFOLD_HOST_DEVICE explicit finished(int64_t) {}
  template <class R, class Total>
  GRIDFOLD_HOST_DEVICE result<R> operator()(const R& reducer, const Total& total) const {
    return reducer.finish(total);
  }
};

template <class Op, class Item>
struct outcome_for {
  using type = finished;
};
template <class Op, class Item>
using outcome_t = typename outcome_for<Op, Item>::type;

template <class Op, class Item>
using outcome_result_t = typename outcome_t<Op, Item>::template result<reducer_t<Op, Item>>;

template <class Op>
inline constexpr bool is_finished = cuda::std::is_same_v<outcome_t<Op, int>, finished>;

// For the operators that wrap others, whose outcomes they would lose.
template <class... Ops>
GRIDFOLD_HOST_DEVICE constexpr void check_wrapped() {
  static_assert((is_finished<Ops> && ...),
                "gridfold: partial goes around the whole operator, as in gridfold::partial(gridfold::fuse(a, b))");
}

} // namespace detail

/// The type that reducing items of type Item with Op gives.
template <class Op, class Item>
using result_t = detail::outcome_result_t<cuda::std::decay_t<Op>, detail::present_t<cuda::std::decay_t<Item>>>;

} // namespace gridfold
