// segmented_reduce: each worker finds its stretch of the merge path and walks it, and split segments are joined.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/reduce/options.cuh>
#include <gridfold/segments/matrix_guards.cuh>
#include <gridfold/segments/matrix_walk.cuh>
#include <gridfold/segments/own_items.cuh>
#include <gridfold/segments/short_segments.cuh>

namespace gridfold {
namespace detail {

struct carries_buffer;

// Every thread of a block or a grid. The segments' count is not in memory.
template <class Lanes, class Group, class Range, class Segments, class Results>
GRIDFOLD_DEVICE void fold_segments(const Lanes& lanes, Group group, const Range& range, int64_t items,
                                   const Segments& segments, const Results& results) {
  using R = decltype(results.reducer);
  auto& carries = *block_scope::scratch<carries_buffer, block_carries<R>>();
  auto path = detail::merge_path_of(segments, items);
  bool even = Lanes::fixed_size == warp_size && detail::folds_evenly<R>(segments);
  if constexpr (chunk_format<Range>::items > 1) even = even && items <= tuning::max_even_thread_items * group.threads();
  bool splits = !even;
  if constexpr (is_planned<Segments>) splits &= segments.splits;
  const worker_place place = group.place(lanes, splits);
  detail::measure_path(lanes, group, place, path);
  if (place.works() && even) {
    if constexpr (may_fold_evenly<R, Segments>)
      detail::fold_even_segments(range, items, segments, path.segments, place, results);
  } else if (place.works()) {
    const worker_share share{detail::find_stretch(lanes, path, place)};
    if (splits) carries.start(lanes, place.own, results.reducer, share);
    detail::walk_share(lanes, range, items, segments, share, results,
                       [&carries, own = place.own](portion which, int64_t length, const state_t<R>& total) {
                         carries.note(own, which, length, total);
                       });
  }
  group.before_join(splits);
  if (splits && carries.join(lanes, place, results, group.template carries<R>(place.blocks, 1))) group.after_join();
}

// Every lane of a warp that has all the segments to itself.
template <class Range, class Segments, class Results>
GRIDFOLD_DEVICE void fold_by_warp(const Range& range, int64_t items, const Segments& segments, const Results& results) {
  const auto path = detail::merge_path_of(segments, items);
  detail::walk_share(tile_worker{}, range, items, segments, {{path.front(), path.back()}}, results,
                     [](portion, int64_t, const auto&) {});
}

template <class Items, class Op, class Out>
GRIDFOLD_DEVICE auto results_for(const Op& op, const Out& out) {
  return segment_results<reducer_for_t<Items, op_into_t<Out, Op>>, outcome_for_t<Items, Op>, Out>{
      detail::reducer_for<Items>(detail::op_into<Out>(op)), out};
}

// Traps unless the segments, whose count is not in memory, can divide this many items.
template <class Segments>
GRIDFOLD_DEVICE void require_valid_size(const Segments& segments, [[maybe_unused]] int64_t items) {
  if constexpr (is_planned<Segments>) {
    if (GRIDFOLD_UNLIKELY(segments.cuts == nullptr))
      fail("gridfold: the segment plan is null, or has been moved from\n");
    if (GRIDFOLD_UNLIKELY(items < segments.items))
      fail("gridfold: the segment plan was made for %lld items, but the range has %lld\n", segments.items, items);
  } else if constexpr (is_fixed<Segments>) {
    if (GRIDFOLD_UNLIKELY(segments.length <= 0))
      fail("gridfold: fixed_length(%lld): the length must be 1 or more\n", segments.length);
  } else {
    if (GRIDFOLD_UNLIKELY(segments.count < 0)) fail("gridfold: the segment count is negative: %lld\n", segments.count);
  }
}

// Results would overwrite items that are yet to be read. Where the range's count may be no more than a limit,
// only its first item is known to be there.
template <class Range, class Segments, class Out>
GRIDFOLD_HOST_DEVICE bool writes_over_items([[maybe_unused]] const Range& range, [[maybe_unused]] int64_t items,
                                            [[maybe_unused]] const Segments& segments,
                                            [[maybe_unused]] const Out& out) {
  bool found = false;
  if constexpr (is_array_pointer<Out>) {
    detail::each_array_of(range, [&](const auto& array) {
      found |= detail::overlap(array.first, array.span(has_bounds<Segments> ? min_of<int64_t>(items, 1) : items), out,
                               detail::segment_count(segments, items));
    });
  }
  return found;
}

template <class Range, class Segments, class Out>
GRIDFOLD_DEVICE void require_valid_call(const Range& range, int64_t items, const Segments& segments, const Out& out) {
  detail::require_valid_size(segments, items);
  if (GRIDFOLD_UNLIKELY(detail::writes_over_items(range, items, segments, out)))
    fail("gridfold: the results of %lld segments would overlap the %lld items\n",
         detail::segment_count(segments, items), items);
}

template <class Group, class Items, class Segments>
GRIDFOLD_DEVICE constexpr bool check_segmented() {
  using traits = group_traits<Group>;
  constexpr bool shares =
      traits::is_whole_warp || traits::is_grid || (traits::has_whole_blocks && !traits::spans_blocks);
  static_assert(shares, "gridfold: segmented_reduce takes a thread_block_tile<32>, a thread_block or a grid_group");
  constexpr bool reaches = !traits::is_grid || input_traits<Items>::is_shared || is_matrix<Items>;
  static_assert(
      reaches,
      "gridfold: a grid's segments divide a range, since a block cannot reach the registers of another. Store "
      "the items, and pass gridfold::items(pointer, count)");
  if constexpr (is_matrix<Items>) {
    return shares && check_segment_form<Segments>();
  } else {
    return shares && reaches && check_input<Items>() && check_segment_form<Segments>();
  }
}

// Every thread of a warp, block or grid.
template <ordering Order, class Group, class Range, class Segments, class Results>
GRIDFOLD_DEVICE void fold_shared_segments(const Range& range, int64_t items, const Segments& segments,
                                          const Results& results, [[maybe_unused]] workspace_layout layout) {
  [[maybe_unused]] const auto fold_by = [&](const auto& workers) {
    if (GRIDFOLD_LIKELY(block_scope::size() >= warp_size)) {
      detail::fold_segments(warp_worker{}, workers, range, items, segments, results);
    } else {
      detail::fold_segments(thread_worker{}, workers, range, items, segments, results);
    }
  };
  if constexpr (group_traits<Group>::is_grid) {
    // The sums of spans lie in the workspace until every block has found its stretch.
    constexpr ordering order = is_spans<Segments> ? ordering::barrier : Order;
    // A matrix has as many blocks as the workspace serves.
    require_cooperative_grid(
        layout, is_matrix<Range> ? 1 : grid_slots(opaque(resident_blocks()), carry_slots<decltype(results.reducer)>));
    fold_by(cooperative_segment_grid<order>(layout));
    if constexpr (order == ordering::barrier) grid_barrier(layout);
  } else if constexpr (group_traits<Group>::has_whole_blocks) {
    fold_by(segment_block{});
  } else {
    detail::fold_by_warp(range, items, segments, results);
  }
}

} // namespace detail

/// Reduces each segment of the input, and hands the results to `out`: a pointer, or a callable f(segment, result)
/// that runs exactly once for each segment. An empty segment gives the identity. The segments of a gridfold::matrix are
/// runs of rows, and each column of each gets a result: out[segment * columns + column], or f(segment, column, result).
///
/// Every thread of the group calls it: a warp, a block or a cooperative grid, which needs a range, and a workspace
/// after `out`. The same launch gives the same bits, and runs `out` on the same threads in the same order. It is a
/// barrier on exit, unless gridfold::relaxed comes last. Then the results are visible once the caller's next barrier
/// has completed.
template <class Group, class Items, class Segments, class Op, class Out, class... Options>
GRIDFOLD_DEVICE void segmented_reduce([[maybe_unused]] const Group& group, [[maybe_unused]] const Items& input,
                                      [[maybe_unused]] const Segments& described, [[maybe_unused]] const Op& op,
                                      [[maybe_unused]] Out out, [[maybe_unused]] Options... options) {
  using given = detail::options_t<Options...>;
  if constexpr (!detail::check_segmented<Group, Items, Segments>()) {
    return;
  } else if constexpr (given::template suit<Group>()) {
    const auto segments = detail::counted(described);
    [[maybe_unused]] const detail::workspace_layout layout(detail::options_of(options...).workspace);
    detail::require_common_out(group, out);
    if constexpr (detail::is_matrix<Items>) {
      detail::require_valid_matrix(group, input);
      detail::require_valid_size(segments, input.rows);
      detail::require_apart(input, segments, out);
      detail::fold_shared_segments<given::order, Group>(input, input.rows, segments,
                                                        detail::strip_results_for<false>(input, op, out), layout);
    } else if constexpr (detail::input_traits<Items>::is_shared) {
      const int64_t count = detail::input_of(group, input).count;
      detail::require_valid_call(input, count, segments, out);
      detail::list_cursor cursor;
      detail::fold_shared_segments<given::order, Group>(detail::with_cursor(group, input, cursor), count, segments,
                                                        detail::results_for<Items>(op, out), layout);
    } else {
      const auto items = detail::input_of(group, input);
      detail::require_valid_size(segments, items.count);
      detail::fold_own_segments(items, segments, detail::results_for<Items>(op, out));
    }
    if constexpr (given::order == detail::ordering::barrier && !detail::group_traits<Group>::is_grid) group.sync();
  }
}

} // namespace gridfold
