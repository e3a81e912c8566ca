// Merge-path partition of items and segment ends: each worker gets equal work, whatever the lengths.
//
// The items and the segments' ends are merged into one sequence, the path, on which each step takes an item or ends a
// segment. A worker's share of it is a stretch, so a huge segment is shared out, and so is a run of empty ones.
// All that is read from the caller's arrays is clamped: bad offsets or keys give wrong results, never a wild access.
#pragma once

#include <gridfold/segments/descriptions.cuh>
#include <gridfold/segments/tuning.cuh>

namespace gridfold::detail {

// A place on the path: the next item to take, and the segment that is open.
struct path_point {
  int64_t item;
  int64_t segment;
};

struct path_stretch {
  path_point from, to;
};

// Narrows down the first index in [0, last] at which a rising test holds, with one probe per lane in each round.
// The test is taken to hold at `last`.
class rising_search {
 public:
  // The first round looks closely around the guess, which ends the search if lengths are even.
  GRIDFOLD_HOST_DEVICE rising_search(int64_t last, int64_t guess, unsigned lanes)
      : high_(last), base_(clamp<int64_t>(guess - lanes / 2, 0, last)), lanes_(lanes) {}

  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool done() const { return low_ >= high_; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t found() const { return high_; }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t probe(unsigned lane) const { return base_ + lane * step_; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool is_open(unsigned lane) const { return probe(lane) < high_; }

  // `failed` is the number of lanes whose probe is open and fails the test.
  GRIDFOLD_HOST_DEVICE void narrow(unsigned failed) {
    if (failed > 0) low_ = probe(failed - 1) + 1;
    if (failed < lanes_) high_ = min_of(high_, probe(failed));
    step_ = static_cast<int64_t>(static_cast<uint64_t>(max_of<int64_t>(high_ - low_, 0)) / (lanes_ + 1)) + 1;
    base_ = low_ + step_ - 1;
  }

 private:
  int64_t low_ = 0;
  int64_t high_;
  int64_t base_;
  int64_t step_ = 1;
  unsigned lanes_;
};

// A path has `first` and `last` items and `segments`. end(s, from, to) is where segment s ends, if that lies in
// [from, to]; `from` if before; and some larger number if after.
//
// A place `steps` along it is found by a search over axis_size() + 1 indices, for the first whose reach() is enough.
struct merge_path {
  int64_t first, last, segments;
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t length() const { return last - first + segments; }
};

// Paths that know where a segment ends. The search runs over segments.
template <class EndOf>
struct path_by_ends : merge_path {
  EndOf end_of;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t end(int64_t segment, int64_t from, int64_t) const {
    return max_of(end_of(segment), from);
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t axis_size() const { return segments; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t reach(int64_t segment) const {
    return segment + clamp(end_of(segment), first, last) - first;
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE path_point point(int64_t steps, int64_t segment) const {
    return {clamp(first + steps - segment, first, last), segment};
  }
};

template <class Offset>
struct offset_ends {
  const Offset* offsets;
  GRIDFOLD_HOST_DEVICE int64_t operator()(int64_t segment) const { return static_cast<int64_t>(offsets[segment + 1]); }
};

struct fixed_ends {
  int64_t length, items;
  GRIDFOLD_HOST_DEVICE int64_t operator()(int64_t segment) const { return min_of((segment + 1) * length, items); }
};

// A path that knows each item's segment. The search runs over items.
template <class Key>
struct path_by_keys : merge_path {
  const Key* keys;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t key(int64_t item) const {
    return clamp<int64_t>(static_cast<int64_t>(keys[item]), 0, segments);
  }
  // One read settles it for a segment that goes on, so most keys of long segments are never read.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t end(int64_t segment, int64_t from, int64_t to) const {
    if (to < last && static_cast<int64_t>(keys[to]) <= segment) return to + 1;
    GRIDFOLD_NO_UNROLL
    while (from < to) {
      const int64_t middle = (from + to) >> 1;
      const bool inside = static_cast<int64_t>(keys[middle]) <= segment;
      from = inside ? middle + 1 : from;
      to = inside ? to : middle;
    }
    return from;
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t axis_size() const { return last; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t reach(int64_t item) const { return item + key(item); }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE path_point point(int64_t steps, int64_t item) const {
    return {item, clamp<int64_t>(steps - item, 0, segments)};
  }
};

template <class Offset>
GRIDFOLD_HOST_DEVICE path_by_ends<offset_ends<Offset>> merge_path_of(const offset_segments<Offset>& segments,
                                                                     int64_t items) {
  if (segments.count == 0) return {{0, 0, 0}, {segments.offsets}};
  const int64_t first = clamp<int64_t>(static_cast<int64_t>(segments.offsets[0]), 0, items);
  const int64_t last = clamp<int64_t>(static_cast<int64_t>(segments.offsets[segments.count]), first, items);
  return {{first, last, segments.count}, {segments.offsets}};
}

GRIDFOLD_HOST_DEVICE path_by_ends<fixed_ends> merge_path_of(const fixed_segments& segments, int64_t items) {
  return {{0, items, divide_up(items, segments.length)}, {segments.length, items}};
}

template <class Key>
GRIDFOLD_HOST_DEVICE path_by_keys<Key> merge_path_of(const key_segments<Key>& segments, int64_t items) {
  return {{0, segments.count == 0 ? 0 : items, segments.count}, segments.keys};
}

// The stretch of one worker. count_lanes(tests, a, b) counts the worker's lanes for which tests(lane).from and .to
// hold. Both ends are searched in the same rounds, so that their reads overlap.
template <class Path, class CountLanes>
GRIDFOLD_HOST_DEVICE path_stretch find_stretch(const Path& path, int64_t worker, int64_t workers, unsigned lanes,
                                               const CountLanes& count_lanes) {
  if (workers == 1 || path.length() == 0) return {{path.first, 0}, {path.last, path.segments}};
  const int64_t from_steps = share_start(path.length(), worker, workers);
  const int64_t to_steps = share_start(path.length(), worker + 1, workers);
  const float slope = static_cast<float>(path.axis_size()) / static_cast<float>(path.length());
  const auto start = [&](int64_t steps) {
    return rising_search(path.axis_size(), static_cast<int64_t>(slope * static_cast<float>(steps)), lanes);
  };
  rising_search from = start(from_steps);
  rising_search to = start(to_steps);

  struct tests {
    bool from, to;
  };
  const auto fails = [&](const rising_search& search, int64_t steps, unsigned lane) {
    return !search.done() && search.is_open(lane) && path.reach(search.probe(lane)) < steps;
  };
  GRIDFOLD_NO_UNROLL
  while (!from.done() || !to.done()) {
    unsigned from_failed = 0;
    unsigned to_failed = 0;
    count_lanes([&](unsigned lane) { return tests{fails(from, from_steps, lane), fails(to, to_steps, lane)}; },
                from_failed, to_failed);
    if (!from.done()) from.narrow(from_failed);
    if (!to.done()) to.narrow(to_failed);
  }
  const path_point begin = path.point(from_steps, from.found());
  const path_point end = path.point(to_steps, to.found());
  return {begin, {max_of(end.item, begin.item), max_of(end.segment, begin.segment)}};
}

// One segment's items, cut to the range.
struct extent {
  int64_t begin, length;
};

template <class Offset>
GRIDFOLD_HOST_DEVICE extent extent_of(const offset_segments<Offset>& segments, int64_t segment, int64_t items) {
  const int64_t begin = clamp<int64_t>(static_cast<int64_t>(segments.offsets[segment]), 0, items);
  return {begin, clamp<int64_t>(static_cast<int64_t>(segments.offsets[segment + 1]), begin, items) - begin};
}

GRIDFOLD_HOST_DEVICE extent extent_of(const fixed_segments& segments, int64_t segment, int64_t items) {
  const int64_t begin = segment * segments.length;
  return {begin, min_of(segments.length, items - begin)};
}

// Where segments get a block each, one that is longer than a stretch of the path is split instead. A few split blocks
// divide the path among themselves, and fold only the parts of such segments. Only a stretch's first and last segment
// can be one.
struct split_rule {
  int64_t least; // no segment of up to this length is split
  unsigned split_blocks;

  // `steps` is the length of the path. The two spare items allow for the rounding of a stretch's ends.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool holds(int64_t length, int64_t steps) const {
    return length > least && (length - 2) * split_blocks > steps;
  }
};

// What a split block folds of one segment: nothing, unless that is split.
struct split_part {
  int64_t segment = -1;
  int64_t length = 0; // of the whole segment
  int64_t origin = 0; // the position of the first item within it
  extent items{};
};

// The first segment that ends in a stretch, and the one that is open at its end.
enum class stretch_end : unsigned char { head, tail };

template <class Segments>
GRIDFOLD_HOST_DEVICE split_part part_of(const Segments& segments, const merge_path& path, const split_rule& rule,
                                        const path_stretch& stretch, stretch_end which) {
  const bool goes_on = which == stretch_end::tail;
  const int64_t segment = goes_on ? stretch.to.segment : stretch.from.segment;
  if (segment >= (goes_on ? path.segments : stretch.to.segment)) return {};
  const extent whole = extent_of(segments, segment, path.last);
  if (!rule.holds(whole.length, path.length())) return {};
  const auto cut = [&](int64_t item) {
    return clamp<int64_t>((item & -tuning::split_cut_items) - whole.begin, 0, whole.length);
  };
  const int64_t from = cut(stretch.from.item);
  const int64_t to = goes_on ? cut(stretch.to.item) : whole.length;
  const int64_t count = min_of<int64_t>(to - from, max_int_items); // only bad offsets give more
  return {segment, whole.length, from, {whole.begin + from, count}};
}

} // namespace gridfold::detail
