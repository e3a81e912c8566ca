// Segments of items that lie in the threads' registers. Each warp has consecutive positions, and folds its part of each
// segment that reaches into them. A block then joins the warps' parts.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/segments/spans.cuh>

namespace gridfold::detail {

// Sees only the items of one segment, at their positions within it.
template <class R>
struct one_segment_reducer : reducer_defaults {
  static constexpr bool commutative = R::commutative;
  using state = state_t<R>;
  const R& inner;
  basic_extent<int> items;

  [[nodiscard]] GRIDFOLD_DEVICE state identity() const { return inner.identity(); }
  template <class Item>
  [[nodiscard]] GRIDFOLD_DEVICE state lift(const Item& item, int64_t position) const {
    const auto offset = static_cast<unsigned>(position - items.begin);
    return offset < static_cast<unsigned>(items.length) ? inner.lift(item, offset) : identity();
  }
  [[nodiscard]] GRIDFOLD_DEVICE state combine(const state& left, const state& right) const {
    return detail::fast_combine(inner, left, right);
  }
};

// This thread's state. In any order, it need look only at the runs that reach into the segment.
template <class Items, class R>
GRIDFOLD_DEVICE state_t<R> fold_one_segment(const Items& items, const one_segment_reducer<R>& one) {
  if constexpr (R::commutative) {
    state_t<R> state = one.identity();
    items.each_run([&](int, const auto& run, int64_t position) {
      const int offset = static_cast<int>(position) - one.items.begin, end = offset + size_of<decltype(run)>;
      if (end <= 0 || offset >= one.items.length) return;
      if (offset >= 0 && end <= one.items.length) {
        state = detail::absorb_runs<so_far::some_items, size_of<decltype(run)>>(
            one.inner, state, [&](const auto& take) { take(run, offset, 0); });
      } else {
        state = detail::absorb(one, state, run, position);
      }
    });
    return state;
  } else {
    return items.fold(one);
  }
}

// One thread's look at one segment of a block's items.
template <class Segments, class Path>
GRIDFOLD_DEVICE basic_extent<int> find_segment([[maybe_unused]] const Segments& segments,
                                               [[maybe_unused]] const Path& path, int64_t segment, int64_t items) {
  if constexpr (is_keys<Segments>) {
    const auto start_of = [&](int64_t key) {
      return static_cast<int>(path.start_of(thread_worker{}, key, items, in_proportion(key, path.segments, items)));
    };
    const int begin = start_of(segment);
    return {begin, max_of(start_of(segment + 1) - begin, 0)};
  } else {
    const auto found = detail::checked_extent(segments, segment, detail::bounds_of(segments, segment), items);
    return {static_cast<int>(found.begin), static_cast<int>(found.length)};
  }
}

struct own_segments_buffer;

// Every thread of a warp or block. It takes a batch of segments at a time, one for each lane of its shortest warp.
template <class Group, class Input, class Segments, class Results>
GRIDFOLD_DEVICE void fold_own_segments(const group_input<Group, Input>& items, const Segments& segments,
                                       const Results& results) {
  using R = decltype(results.reducer);
  constexpr bool is_block = group_traits<Group>::has_whole_blocks;
  constexpr unsigned room =
      is_block ? clamp<size_t>(tuning::own_segment_bytes / sizeof(state_t<R>), 1, warp_size) : warp_size;
  const auto group = items.readers();
  const auto& lanes = group.lanes;
  const unsigned lane = group.scope_rank % warp_size, batch = min_of((group.scope_size - 1) % warp_size + 1, room);
  const auto path = detail::merge_path_of(segments, items.count);
  detail::sample_keys(lanes, segments, {path.front(), path.back()}, items.count);

  int low = max_int_items, high = 0; // the warp's positions lie between these
  items.each_run([&](int, const auto& run, int64_t position) {
    low = min_of(low, static_cast<int>(position));
    high = max_of(high, static_cast<int>(position) + size_of<decltype(run)>);
  });
  low = detail::warp_fold(lanes, reducer_t<minimum, int>{}, low);
  high = detail::warp_fold(lanes, reducer_t<maximum, int>{}, high);

  GRIDFOLD_NO_UNROLL
  for (int64_t first = 0; first < path.segments; first += batch) {
    const bool has_segment = lane < batch && first + lane < path.segments;
    const basic_extent<int> own =
        has_segment ? detail::find_segment(segments, path, first + lane, items.count) : basic_extent<int>{};
    state_t<R> total = results.reducer.identity();
    GRIDFOLD_NO_UNROLL
    for (unsigned rest = __ballot_sync(lanes.mask(), max_of(own.begin, low) < min_of(own.begin + own.length, high));
         rest != 0; rest &= rest - 1) {
      const unsigned member = lowest_bit(rest);
      const one_segment_reducer<R> one{{}, results.reducer, shuffle(lanes.mask(), own, member)};
      total = select(lane == member, detail::warp_fold(lanes, results.reducer, detail::fold_one_segment(items, one)),
                     total);
    }
    if constexpr (is_block) {
      auto* parts = block_scope::scratch<own_segments_buffer, state_t<R>, max_block_warps * room>();
      if (has_segment) parts[group.scope_rank / warp_size * room + lane] = total;
      block_scope::sync(); // every warp's parts are written
      GRIDFOLD_NO_UNROLL
      for (unsigned warp = 1; has_segment && group.scope_rank < warp_size && warp < warp_count(block_scope{}); ++warp) {
        total = results.reducer.combine(total, parts[warp * room + lane]);
      }
      block_scope::sync(); // and read
    }
    if (has_segment && group.scope_rank < warp_size) results.deliver(first + lane, own.length, total);
  }
}

} // namespace gridfold::detail
