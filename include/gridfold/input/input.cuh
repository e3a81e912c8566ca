// Turns a verb's input, whichever kind it is, into a reducer and one state per thread.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/exact/digit_table.cuh>
#include <gridfold/group/traits.cuh>
#include <gridfold/input/each.cuh>
#include <gridfold/input/held_fold.cuh>
#include <gridfold/operators/operators.cuh>

namespace gridfold::detail {

template <class Input, class = void>
struct input_traits { // one value per thread
  using item = present_t<Input>;
  static constexpr bool per_thread = true;
  static constexpr bool may_be_empty = is_optional<Input>;
};

template <class Input>
struct input_traits<Input, cuda::std::enable_if_t<is_range<Input>>> {
  using item = present_t<staged_t<Input>>;
  static constexpr bool per_thread = false;
  static constexpr bool may_be_empty = true;
};

template <class Input>
struct input_traits<Input, cuda::std::enable_if_t<is_held<Input>>> {
  using item = present_t<typename Input::item>;
  static constexpr bool per_thread = false;
  static constexpr bool may_be_empty = true;
};

template <class Input>
struct input_traits<Input, cuda::std::enable_if_t<is_each<Input>>> : input_traits<typename Input::item> {};

template <class Input>
inline constexpr bool is_bare_array = cuda::std::is_pointer_v<Input> || cuda::std::is_array_v<Input>;

template <class R>
inline constexpr bool fits_accumulator = sizeof(state_t<R>) <= max_accumulator_bytes;

// The reducer for this input. Rank is an integer type that holds every rank of the group.
template <class Input, class Rank = int64_t, class Op>
GRIDFOLD_HOST_DEVICE auto reducer_for([[maybe_unused]] const Op& op) {
  using traits = input_traits<Input>;
  using item = typename traits::item;
  using position = cuda::std::conditional_t<traits::per_thread, Rank, int64_t>;
  if constexpr (is_bare_array<Input>) {
    static_assert(always_false<Input>,
                  "gridfold: a pointer or C array is not an input. Pass gridfold::items(pointer, count) for an array "
                  "that the group shares, or gridfold::each(array) for a thread's own");
    return refused_reducer<int>{};
  } else if constexpr (!fits_accumulator<reducer_t<Op, item, position>>) {
    static_assert(always_false<Input>,
                  "gridfold: the accumulator is larger than gridfold::max_accumulator_bytes (640 "
                  "bytes). Reduce the item in several parts");
    return refused_reducer<item>{};
  } else {
    static_assert(reducer_t<Op, item, position>::has_identity || !traits::may_be_empty,
                  "gridfold: this input may be empty, so the operator needs an identity: pass "
                  "gridfold::with_identity(op, value)");
    return detail::bind<item, position>(op);
  }
}

template <class Input, class Op>
using reducer_for_t = decltype(detail::reducer_for<Input>(cuda::std::declval<const Op&>()));

// Every thread of the group: the range's count. A bad range traps, unless a launcher has refused it already.
template <class Group, class Range>
GRIDFOLD_DEVICE int64_t checked_count([[maybe_unused]] const Group& group, const Range& range) {
  int64_t count = 0;
  if constexpr (is_listed<Range>) {
    count = detail::listed_count(readers_of(group).lanes, range);
  } else {
    count = detail::count_of(range);
  }
  if constexpr (!cuda::std::is_same_v<Group, plain_grid> || is_count_in_memory<typename Range::count_type>) {
    if (GRIDFOLD_UNLIKELY(count < 0)) {
      fail(is_listed<Range> ? "gridfold: a count of concat is negative, or zipped lists differ in their counts\n"
           : count == mismatched_count ? "gridfold: the zipped ranges differ in their counts\n"
                                       : "gridfold: a range's count is negative: %lld\n",
           count);
    }
  }
  if constexpr (!cuda::std::is_same_v<Group, plain_grid>) {
    auto summary = static_cast<uint32_t>(count);
    detail::each_array_of(range, [&](const auto* first) {
      detail::require_common_items(group, first);
      summary = detail::with_address(summary, first);
    });
    detail::require_one_range(group, summary, count);
  }
  return count;
}

template <class Input, class Op>
using outcome_for_t = outcome_t<Op, typename input_traits<Input>::item>;

// The outcome of reducing this input across the group. Every thread makes it, before a barrier lets others change a
// count in memory.
template <class Op, class Group, class Input>
GRIDFOLD_DEVICE outcome_for_t<Input, Op> outcome_of([[maybe_unused]] const Group& group,
                                                    [[maybe_unused]] const Input& input) {
  using outcome = outcome_for_t<Input, Op>;
  if constexpr (!outcome::counts_positions) {
    return outcome{0};
  } else if constexpr (is_range<Input>) {
    return outcome{detail::checked_count(group, input)};
  } else if constexpr (is_held<Input>) {
    return outcome{input.layout.count()};
  } else if constexpr (is_each<Input>) {
    return outcome{static_cast<int64_t>(group.num_threads()) * Input::count};
  } else {
    return outcome{static_cast<int64_t>(group.num_threads())};
  }
}

// This thread's state or, for an exact sum of whole blocks, the block's total.
template <class Group, class Input, class R>
GRIDFOLD_DEVICE auto thread_state([[maybe_unused]] const Group& group, [[maybe_unused]] const Input& input,
                                  [[maybe_unused]] const R& reducer) {
  if constexpr (is_bare_array<Input>) {
    return reducer.identity();
  } else if constexpr (is_exact<R> && level_of<Group> >= level::block) {
    const digit_table<R> columns;
    if constexpr (is_range<Input>) {
      return columns.total_of_range(readers_of(group), input, detail::checked_count(group, input));
    } else {
      return columns.total_with(detail::thread_state(group, input, columns.depositor()));
    }
  } else if constexpr (is_range<Input>) {
    if constexpr (is_listed<Input>) {
      return detail::fold_listed(readers_of(group), input, reducer, detail::checked_count(group, input));
    } else {
      return detail::fold_range(readers_of(group), input, reducer, 0, detail::checked_count(group, input));
    }
  } else if constexpr (is_held<Input>) {
    input.require_loaded_by(group);
    return detail::fold_held(input, reducer);
  } else if constexpr (is_each<Input>) {
    const int64_t position = static_cast<int64_t>(group.thread_rank()) * Input::count;
    return detail::absorb_runs<so_far::no_items>(reducer, reducer.identity(),
                                                 [&](const auto& take) { take(input.values, position); });
  } else {
    return detail::lift(reducer, input, static_cast<int64_t>(group.thread_rank()));
  }
}

} // namespace gridfold::detail
