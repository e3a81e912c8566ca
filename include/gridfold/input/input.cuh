// The input contract. input_traits<Input> is all that a verb knows of a kind of input:
//
//   item                                  what a position has: a value, or an optional if it may be dropped
//   may_be_empty                          whether the group as a whole may have none
//   position<Rank>                        an integer that holds the positions, where Rank holds the group's ranks
//   count(group, input)                   the group's count of positions. It traps on misuse
//   fold(group, input, count, reducer)    this thread's state. Folding those in rank order gives the total
//   is_per_thread                         whether a thread that has returned takes only its own items with it
//   is_repeatable                         whether a second fold calls none of the caller's code
//   is_shared                             whether it is a range, which any thread can read anywhere: see walk.cuh
//
// An input that is not shared lies in the threads' registers, and each warp has consecutive positions. It also has
//
//   own_items, own_run                    a thread's items, and how many in a row have rising positions
//   own_position(group, input, k)         the position of a thread's item k
//   each_run(group, input, take)          calls take(k, items, position) with packs of this thread's items, from item k
#pragma once

#include <gridfold/group/common_memory.cuh>
#include <gridfold/input/list_fold.cuh>
#include <gridfold/input/strided.cuh>
#include <gridfold/operators/operators.cuh>

namespace gridfold::detail {

// What a group's walk of a range counts in. A grid may have more threads than 32 bits can step over.
template <class Group>
using walk_index =
    cuda::std::conditional_t<group_traits<Group>::is_grid || group_traits<Group>::is_launched, int64_t, unsigned>;

// One value for each thread.
template <class Input>
struct input_traits {
  using item = Input;
  static constexpr bool may_be_empty = is_optional<Input>;
  static constexpr bool is_per_thread = true, is_shared = false, is_repeatable = true;
  static constexpr int own_items = 1, own_run = 1;
  template <class Rank>
  using position = Rank;

  template <class Group>
  GRIDFOLD_DEVICE static int64_t count(const Group& group, const Input&) {
    return static_cast<int64_t>(group.num_threads());
  }
  template <class Group>
  GRIDFOLD_DEVICE static int64_t own_position(const Group& group, const Input&, int) {
    return static_cast<int64_t>(group.thread_rank());
  }
  template <class Group, class R>
  GRIDFOLD_DEVICE static state_t<R> fold(const Group& group, const Input& input, int64_t, const R& reducer) {
    return detail::lift(reducer, input, own_position(group, input, 0));
  }
  template <class Group, class Take>
  GRIDFOLD_DEVICE static void each_run(const Group& group, const Input& input, const Take& take) {
    take(0, pack<Input, 1>{{input}}, own_position(group, input, 0));
  }
};

template <class Source, class Count, class Stage>
struct input_traits<range<Source, Count, Stage>> {
  using Range = range<Source, Count, Stage>;
  using item = staged_t<Range>;
  static constexpr bool may_be_empty = true;
  static constexpr bool is_per_thread = false, is_shared = true, is_repeatable = is_plain_array<Range>;
  template <class>
  using position = int64_t;

  template <class Group>
  GRIDFOLD_DEVICE static int64_t count([[maybe_unused]] const Group& group, const Range& items) {
    constexpr bool is_checked = group_traits<Group>::is_launched;
    int64_t count = 0;
    if constexpr (is_listed<Range>) {
      count = detail::listed_count(group, items);
    } else {
      count = detail::count_of(items);
    }
    if constexpr (!is_checked || is_count_in_memory<Count>) {
      if (GRIDFOLD_UNLIKELY(count < 0)) {
        fail(is_listed<Range> ? "gridfold: a count of concat is negative, or zipped lists differ in their counts\n"
             : count == mismatched_count ? "gridfold: the zipped ranges differ in their counts\n"
                                         : "gridfold: a range's count is negative: %lld\n",
             count);
      }
    }
    if constexpr (!is_checked) {
      auto summary = static_cast<uint32_t>(count);
      detail::each_array_of(items, [&](const auto& array) {
        detail::require_common_items(group, array.first);
        summary = detail::with_address(summary, array.first);
      });
      detail::require_one_range(group, summary, count);
    }
    return count;
  }

  template <class Group, class R, class Index = walk_index<Group>>
  GRIDFOLD_DEVICE static state_t<R> fold(const Group& group, const Range& items, int64_t count, const R& reducer) {
    if constexpr (is_listed<Range>) {
      return detail::fold_listed(group, group_traits<Group>::readers(group), items, reducer, count);
    } else {
      return detail::fold_range<Index>(group_traits<Group>::readers(group), items, reducer, 0, count);
    }
  }
};

template <class Input>
using item_t = present_t<typename input_traits<Input>::item>;

// Whether a verb can take this as its input.
template <class Input>
GRIDFOLD_HOST_DEVICE constexpr bool check_input() {
  constexpr bool is_bare_array = cuda::std::is_pointer_v<Input> || cuda::std::is_array_v<Input>;
  static_assert(!is_bare_array,
                "gridfold: a pointer or C array is not an input. Pass gridfold::items(pointer, count) for an array "
                "that the group shares, or gridfold::each(array) for a thread's own");
  static_assert(!is_matrix<Input>,
                "gridfold: only the segmented calls and launch_column_reduce take a matrix. For all its items, pass "
                "gridfold::items(matrix)");
  return !is_bare_array && !is_matrix<Input>;
}

// The reducer for this input. Rank is an integer type that holds every rank of the group.
template <class Input, class Rank = int64_t, class Op>
GRIDFOLD_HOST_DEVICE auto reducer_for([[maybe_unused]] const Op& op) {
  using position = typename input_traits<Input>::template position<Rank>;
  using R = reducer_t<Op, item_t<Input>, position>;
  if constexpr (sizeof(state_t<R>) > max_accumulator_bytes) {
    static_assert(always_false<Input>,
                  "gridfold: the accumulator is larger than gridfold::max_accumulator_bytes (640 "
                  "bytes). Reduce the item in several parts");
    return refused_reducer<item_t<Input>>{};
  } else {
    static_assert(R::has_identity || !input_traits<Input>::may_be_empty,
                  "gridfold: this input may be empty, so the operator needs an identity: pass "
                  "gridfold::with_identity(op, value)");
    return detail::bind<item_t<Input>, position>(op);
  }
}

template <class Input, class Op>
using reducer_for_t = decltype(detail::reducer_for<Input>(cuda::std::declval<const Op&>()));

template <class Input, class Op>
using outcome_for_t = outcome_t<Op, item_t<Input>>;

// An input that a group has checked and counted. Every thread makes it, before a barrier lets others change a count in
// memory.
template <class Group, class Input>
struct group_input {
  using traits = input_traits<Input>;
  const Group& group;
  const Input& input;
  int64_t count;

  GRIDFOLD_DEVICE auto readers() const { return group_traits<Group>::readers(group); }

  template <class Op>
  [[nodiscard]] GRIDFOLD_DEVICE outcome_for_t<Input, Op> outcome() const {
    return outcome_for_t<Input, Op>{count};
  }

  // This thread's state, or a scope_total.
  template <class R>
  GRIDFOLD_DEVICE auto fold([[maybe_unused]] const R& reducer) const {
    if constexpr (R::has_own_folds && group_traits<Group>::has_whole_blocks) {
      return own_folds<R>::block_total(*this, block_workers{});
    } else {
      return traits::fold(group, input, count, reducer);
    }
  }

  template <class Take>
  GRIDFOLD_DEVICE void each_run(const Take& take) const {
    traits::each_run(group, input, take);
  }
};

template <class Group, class Input>
GRIDFOLD_DEVICE group_input<Group, Input> input_of(const Group& group, const Input& input) {
  return {group, input, input_traits<Input>::count(group, input)};
}

} // namespace gridfold::detail
