// The fix-up: joins the segments that cross from one worker's stretch of the merge path into the next.
#pragma once

#include <gridfold/core/output.cuh>
#include <gridfold/operators/positions.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// A worker's carry is what it cannot finish alone: the first segment that it ends may have begun before it, and its
// last items, the carry-out, may belong to a segment that goes on. Folding the carries in order, as a reducer,
// delivers each such segment.
template <class R, class Outcome, class Out>
struct carry_reducer : reducer_defaults {
  static constexpr bool commutative = false;
  static constexpr bool once = true;

  struct state {
    int64_t segment;   // the first that ends here, or -1
    int64_t first_end; // where that ends
    int64_t last_end;  // where the last one ends
    state_t<R> head;   // the items before first_end
    state_t<R> tail;   // the items after last_end, or all if no segment ends here
  };

  static_assert(word_count<state> == carry_slots<R>);
  static_assert(!R::hides_positions,
                "gridfold: the segmented calls do not take a reducer whose lift has a position. Put each item's index "
                "in the item instead, with enumerate()");

  R inner;
  Out out;

  // Delivers the segment whose items lie from `start` up to `end`.
  GRIDFOLD_DEVICE void emit(int64_t segment, int64_t start, int64_t end, state_t<R> total) const {
    if constexpr (has_empty_state<R>) {
      if (start == end) total = inner.empty();
    }
    detail::deliver(out, segment, Outcome{end - start}(inner, detail::rebase(inner, total, start)));
  }

  [[nodiscard]] GRIDFOLD_DEVICE state identity() const { return {-1, 0, 0, inner.identity(), inner.identity()}; }

  [[nodiscard]] GRIDFOLD_DEVICE state combine(state left, const state& right) const {
    const bool right_ends = right.segment >= 0;
    const state_t<R> joined = inner.combine(left.tail, select(right_ends, right.head, right.tail));
    if (!right_ends) {
      left.tail = joined;
      return left;
    }
    if (left.segment < 0) return {right.segment, right.first_end, right.last_end, joined, right.tail};
    emit(right.segment, left.last_end, right.first_end, joined);
    return {left.segment, left.first_end, right.last_end, left.head, right.tail};
  }

  // One thread, with the fold of all workers. `first` is where the first segment starts.
  GRIDFOLD_DEVICE void finish(const state& total, int64_t first) const {
    if (total.segment >= 0) emit(total.segment, first, total.first_end, total.head);
  }
};

} // namespace gridfold::detail
