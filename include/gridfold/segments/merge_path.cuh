// Merge-path partition of items and segment ends: each worker gets equal work, whatever the lengths.
//
// The items and the segments' ends are merged into one sequence, the path, on which an item takes one step and an end
// takes several. A worker's share is a stretch between two cuts, so a huge segment is shared out, and so is a run of
// empty ones. A cut moves back to the start of a short segment, so that only long ones are split.
//
// All that a search reads from the caller's arrays is clamped, so that bad ones do no harm until the walk traps on
// them. And a cut depends on nothing but its place, so the workers on its two sides always agree on whether it splits.
#pragma once

#include <gridfold/segments/descriptions.cuh>
#include <gridfold/segments/tuning.cuh>

namespace gridfold::detail {

// One segment's items, cut to the range.
template <class Index>
struct basic_extent {
  Index begin, length;
};
using extent = basic_extent<int64_t>;

GRIDFOLD_HOST_DEVICE extent extent_between(int64_t begin, int64_t end, int64_t items) {
  const uint64_t first = min_of<uint64_t>(begin, items); // a negative one comes out too large
  return {static_cast<int64_t>(first), static_cast<int64_t>(clamp<uint64_t>(end, first, items) - first)};
}

GRIDFOLD_HOST_DEVICE int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

// What the arrays say of a segment, as it is loaded. Nothing waits for the loads until extent_in(), which works in 32
// bits where every end fits them.
template <class First, class Second, bool IsLength = false>
struct segment_bounds {
  static constexpr bool narrow = sizeof(First) <= 4 && sizeof(Second) <= 4 &&
                                 (!IsLength || (cuda::std::is_signed_v<First> && cuda::std::is_signed_v<Second>));
  using index = cuda::std::conditional_t<narrow, uint32_t, int64_t>;

  First start;
  Second end;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t unclamped_end() const {
    return wrapping_add(IsLength ? static_cast<int64_t>(start) : 0, static_cast<int64_t>(end));
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool lies_within(int64_t items) const {
    using bits = cuda::std::make_unsigned_t<index>;
    const auto last = static_cast<bits>(narrow ? min_of<int64_t>(items, 0xffffffff) : items);
    const auto own_end = static_cast<bits>(unclamped_end());
    return all_of(!IsLength || static_cast<int64_t>(start) >= 0, static_cast<int64_t>(end) >= 0,
                  static_cast<bits>(start) <= own_end, own_end <= last);
  }

  // For bounds that lie within the items.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE basic_extent<index> as_extent() const {
    return {static_cast<index>(start), static_cast<index>(end) - (IsLength ? 0 : static_cast<index>(start))};
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE basic_extent<index> extent_in(int64_t items) const {
    if constexpr (narrow) {
      const auto last = static_cast<uint32_t>(min_of<int64_t>(items, 0xffffffff));
      const uint32_t first = min_of(static_cast<uint32_t>(start), last);
      return {first, clamp(static_cast<uint32_t>(unclamped_end()), first, last) - first};
    } else {
      return extent_between(static_cast<int64_t>(start), unclamped_end(), items);
    }
  }
};

// A plan's bounds have been checked. The upper halves of its integers matter only past 2^32 items, and are read late,
// from the cache, so that all plans share one kernel at little cost.
struct planned_bounds {
  uint32_t start, end;

  GRIDFOLD_HOST_DEVICE static planned_bounds at(const planned_segments& plan, int64_t segment, int half = 0) {
    const int64_t place = segment * plan.words + half;
    return {plan.starts[place], plan.ends[place]};
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE extent extent_in(const planned_segments& plan, int64_t segment) const {
    if (GRIDFOLD_LIKELY(!plan.wide)) return {start, end - (plan.has_lengths ? 0 : start)};
    const planned_bounds upper = at(plan, segment, 1);
    const int64_t begin = int64_t{upper.start} << 32 | start;
    return {begin, (int64_t{upper.end} << 32 | end) - (plan.has_lengths ? 0 : begin)};
  }
};

template <class Offsets>
GRIDFOLD_HOST_DEVICE auto bounds_of(const offset_segments<Offsets>& segments, int64_t segment) {
  using offset = typename Offsets::raw;
  return segment_bounds<offset, offset>{segments.offsets(segment), segments.offsets(segment + 1)};
}

template <class Starts, class Lengths>
GRIDFOLD_HOST_DEVICE auto bounds_of(const span_segments<Starts, Lengths>& segments, int64_t segment) {
  return segment_bounds<typename Starts::raw, typename Lengths::raw, true>{segments.starts(segment),
                                                                           segments.lengths(segment)};
}

GRIDFOLD_HOST_DEVICE segment_bounds<int64_t, int64_t, true> bounds_of(const fixed_segments& segments, int64_t segment) {
  return {segment * segments.length, segments.length};
}

GRIDFOLD_HOST_DEVICE planned_bounds bounds_of(const planned_segments& plan, int64_t segment) {
  return planned_bounds::at(plan, segment);
}

template <class Segments, class Bounds>
GRIDFOLD_HOST_DEVICE auto extent_from([[maybe_unused]] const Segments& segments, [[maybe_unused]] int64_t segment,
                                      const Bounds& bounds, [[maybe_unused]] int64_t items) {
  if constexpr (is_planned<Segments>) {
    return bounds.extent_in(segments, segment);
  } else {
    return bounds.extent_in(items);
  }
}

template <class Segments>
GRIDFOLD_HOST_DEVICE extent extent_of(const Segments& segments, int64_t segment, int64_t items) {
  const auto found = detail::extent_from(segments, segment, detail::bounds_of(segments, segment), items);
  return {found.begin, found.length};
}

// A place on the path, before an item of a segment. It is open if that is not the segment's first.
struct path_cut {
  int64_t segment;
  int64_t item;
  int64_t offset = 0; // of the item in the segment
  bool open = false;
};

struct path_stretch {
  path_cut from, to;
};

// The first index below `last` at which a rising test holds, or else `last`. In each round every lane makes one probe:
// lanes.count(f) gives the number of ranks for which f(rank) is true. The first round looks ever further to both sides
// of the guess, which ends the search if that is right.
template <class Lanes, class Test>
GRIDFOLD_HOST_DEVICE int64_t search(const Lanes& lanes, int64_t last, int64_t guess, const Test& holds) {
  int64_t low = 0, high = last;
  const auto narrow = [&](const auto& probe) {
    const unsigned failed = lanes.count([&](unsigned rank) { return probe(rank) < high && !holds(probe(rank)); });
    const int64_t above = failed < lanes.size() ? min_of(high, probe(failed)) : high;
    if (failed > 0) low = probe(failed - 1) + 1;
    high = above;
  };
  narrow([&](unsigned rank) {
    const int side = static_cast<int>(rank) - static_cast<int>(lanes.size() / 2);
    const int distance = (1 << 2 * (side < 0 ? -side : side)) / 4;
    return max_of<int64_t>(guess + (side < 0 ? -distance : distance), 0);
  });
  GRIDFOLD_NO_UNROLL
  while (low < high) { // NOLINT(bugprone-infinite-loop): narrow() changes both
    const auto step = static_cast<int64_t>(static_cast<uint64_t>(high - low) / (lanes.size() + 1)) + 1;
    const int64_t first = low + step - 1;
    narrow([=](unsigned rank) { return first + rank * step; });
  }
  return high;
}

// The index that lies as far through `count` as `steps` does through `length`.
GRIDFOLD_HOST_DEVICE int64_t in_proportion(int64_t steps, int64_t length, int64_t count) {
  const double slope = static_cast<double>(count) / static_cast<double>(max_of<int64_t>(length, 1));
  return static_cast<int64_t>(slope * static_cast<double>(steps));
}

// Every path has these, and cut(lanes, steps), which gives the cut at or before that many steps.
struct merge_path {
  int64_t first, last; // items
  int64_t segments;
  int64_t grain = tuning::cut_items; // a segment is cut at multiples of this power of two, which may be lowered

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t length() const { return last - first + tuning::end_steps * segments; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE path_cut front() const { return {0, first}; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE path_cut back() const { return {segments, last}; }

  // The cut at or before an offset in a segment.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE path_cut cut_within(int64_t segment, const extent& whole, int64_t offset) const {
    offset = max_of<int64_t>(min_of(offset, whole.length - 1), 0) & -grain;
    return {segment, whole.begin + offset, offset, offset > 0};
  }
};

// Offsets and fixed lengths, which say where a segment ends. The search runs over segments.
template <class Segments>
struct path_by_ends : merge_path {
  Segments list;

  template <class Lanes>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE path_cut cut(const Lanes& lanes, int64_t steps) const {
    const auto item_at_cut = [&](int64_t ends) { return first + steps - tuning::end_steps * ends; };
    const int64_t segment = detail::search(lanes, segments, in_proportion(steps, length(), segments), [&](int64_t k) {
      return detail::bounds_of(list, k).unclamped_end() > item_at_cut(k + 1);
    });
    if (segment == segments) return back();
    const extent whole = detail::extent_of(list, segment, last);
    return cut_within(segment, whole, item_at_cut(segment) - whole.begin);
  }
};

// Sorted keys, which say which segment an item is in. The search runs over items. Those with negative keys come before
// the path.
template <class Keys>
struct path_by_keys : merge_path {
  Keys keys;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t key(int64_t item) const {
    const int64_t clamped = clamp<int64_t>(detail::integer_at(keys, item), 0, segments - 1);
    return item < first ? -1 : clamped;
  }

  // The segment's first item, which is no later than `latest`.
  template <class Lanes>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t start_of(const Lanes& lanes, int64_t segment, int64_t latest,
                                                      int64_t guess) const {
    return detail::search(lanes, latest, guess, [&](int64_t k) { return key(k) >= segment; });
  }

  template <class Lanes>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE path_cut cut(const Lanes& lanes, int64_t steps) const {
    const int64_t item = detail::search(lanes, last, first + in_proportion(steps, length(), last - first),
                                        [&](int64_t k) { return k - first + tuning::end_steps * key(k) >= steps; });
    const int64_t before = item > 0 ? key(item - 1) : -1;
    const int64_t after = item < last ? key(item) : segments;
    if (before != after) return {clamp<int64_t>((steps - item + first) / tuning::end_steps, before + 1, after), item};
    const int64_t start = start_of(lanes, after, item, item);
    return cut_within(after, {start, item + 1 - start}, item - start);
  }
};

template <class Offsets>
GRIDFOLD_HOST_DEVICE path_by_ends<offset_segments<Offsets>> merge_path_of(const offset_segments<Offsets>& segments,
                                                                          int64_t items) {
  if (segments.count == 0) return {{0, 0, 0}, segments};
  const extent all = extent_between(detail::integer_at(segments.offsets, 0),
                                    detail::integer_at(segments.offsets, segments.count), items);
  return {{all.begin, all.begin + all.length, segments.count}, segments};
}

GRIDFOLD_HOST_DEVICE path_by_ends<fixed_segments> merge_path_of(const fixed_segments& segments, int64_t items) {
  return {{0, items, segment_count(segments, items)}, segments};
}

template <class Keys>
GRIDFOLD_HOST_DEVICE path_by_keys<Keys> merge_path_of(const key_segments<Keys>& segments, int64_t items) {
  const int64_t last = segments.count == 0 ? 0 : items;
  int64_t first = 0;
  if (cuda::std::is_signed_v<typename Keys::raw> && last > 0 &&
      GRIDFOLD_UNLIKELY(detail::integer_at(segments.keys, 0) < 0)) {
    GRIDFOLD_NO_UNROLL
    for (int64_t high = last; first < high;) {
      const int64_t middle = first + (high - first) / 2;
      const bool dropped = detail::integer_at(segments.keys, middle) < 0;
      first = dropped ? middle + 1 : first;
      high = dropped ? high : middle;
    }
  }
  return {{first, last, segments.count}, segments.keys};
}

// The cut before share `index` of `shares` equal ones. `steps` is the path's length.
template <class Lanes, class Path>
GRIDFOLD_HOST_DEVICE path_cut cut_before_share(const Lanes& lanes, const Path& path, int64_t steps, int64_t index,
                                               int64_t shares) {
  if (index == 0) return path.front();
  if (index == shares || steps == 0) return path.back();
  return path.cut(lanes, share_start(steps, index, shares));
}

} // namespace gridfold::detail
