// One warp walks its stretch a batch of segments at a time: a lane folds a short segment alone, and the warp shares
// a long one. This serves spans, whose items lie anywhere, and accumulators too large to keep one per item.
#pragma once

#include <gridfold/detail/range_fold.cuh>
#include <gridfold/detail/segment_path.cuh>
#include <gridfold/detail/segment_seam.cuh>

namespace gridfold::detail {

// The part of one segment that lies in a warp's stretch. Only the last piece of a stretch can fail to end.
struct piece {
  bool ends;
  int64_t begin, count; // its items in the range
  int64_t position;     // that of its first item, on a scale along which each segment starts where the last ended
};

// Pieces gives a batch with next(): lane k gets the piece of segment `first_segment` + k, and later batches go on.
template <class Lanes, class Range, class Pieces, class Seam>
GRIDFOLD_DEVICE state_t<Seam> walk_pieces(const Lanes& lanes, const Range& range, Pieces pieces, int64_t first_segment,
                                          const Seam& seam) {
  const auto& reducer = seam.inner;
  const unsigned mask = lanes.mask();
  const unsigned lane = lane_id();
  state_t<Seam> result = seam.identity();

  GRIDFOLD_NO_UNROLL
  for (int64_t segment = first_segment + lane;; segment += lanes.size()) {
    const piece own = pieces.next();
    const bool is_long = own.count > tuning::max_lane_piece;
    auto total = reducer.identity();
    if (own.count > 0 && !is_long) {
      total = detail::fold_range(lane_readers(tile_lanes<1>{}), range, reducer, own.begin, own.count, own.position);
    }
    GRIDFOLD_NO_UNROLL
    for (unsigned rest = __ballot_sync(mask, is_long); rest != 0; rest &= rest - 1) {
      const unsigned owner = __ffs(static_cast<int>(rest)) - 1;
      const auto share = detail::fold_range(lane_readers(lanes), range, reducer, shuffle(mask, own.begin, owner),
                                            shuffle(mask, own.count, owner), shuffle(mask, own.position, owner));
      total = select(lane == owner, detail::warp_fold(lanes, reducer, share), total);
    }

    const int64_t end = own.position + own.count;
    if (own.ends && segment == first_segment) {
      result.segment = segment;
      result.first_end = end;
      result.head = total;
    } else if (own.ends) {
      seam.emit(segment, own.position, end, total);
    }
    const unsigned ended = __popc(__ballot_sync(mask, own.ends));
    if (ended > 0) result.last_end = shuffle(mask, end, ended - 1);
    if (ended < lanes.size()) {
      result.tail = shuffle(mask, total, ended);
      return result;
    }
  }
}

template <class Lanes, class Path>
struct path_pieces {
  const Lanes& lanes;
  const Path& path;
  path_stretch left;

  GRIDFOLD_DEVICE piece next() {
    const int64_t segment = left.from.segment + lane_id();
    const bool ends = segment < left.to.segment;
    const int64_t end = ends ? lesser(path.end(segment, left.from.item, left.to.item), left.to.item) : left.to.item;
    const int64_t before = shuffle_up(lanes.mask(), end, 1);
    const int64_t begin = lane_id() == 0 ? left.from.item : before;
    left.from = {shuffle(lanes.mask(), end, lanes.size() - 1), left.from.segment + lanes.size()};
    return {ends, begin, greater<int64_t>(end - begin, 0), begin};
  }
};

// The sum of `value` over this lane and those before it.
template <class Lanes>
GRIDFOLD_DEVICE int64_t running_sum(const Lanes& lanes, int64_t value) {
  GRIDFOLD_UNROLL
  for (unsigned distance = 1; distance < warp_size; distance *= 2) {
    const int64_t before = shuffle_up(lanes.mask(), value, distance);
    if (distance <= lane_id()) value += before;
  }
  return value;
}

// Spans, cut to the range. Their path takes one step for each item of a span, and one more to end it.
template <class Spans>
struct span_list {
  Spans spans;
  int64_t items;

  [[nodiscard]] GRIDFOLD_DEVICE int64_t start(int64_t span) const {
    return clamp<int64_t>(static_cast<int64_t>(spans.starts[span]), 0, items);
  }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t cost(int64_t span) const {
    return clamp<int64_t>(static_cast<int64_t>(spans.lengths[span]), 0, items - start(span)) + 1;
  }
};

template <class Lanes, class Spans>
struct span_pieces {
  const Lanes& lanes;
  const span_list<Spans>& list;
  int64_t span;                 // the next batch's first
  int64_t span_steps;           // where on the path it starts
  int64_t from_steps, to_steps; // this warp's stretch

  GRIDFOLD_DEVICE piece next() {
    const int64_t own = span + lane_id();
    const bool exists = own < list.spans.count;
    const int64_t cost = exists ? list.cost(own) : 0;
    const int64_t after = span_steps + running_sum(lanes, cost);
    const int64_t first = greater(after - cost, from_steps);
    const int64_t count = greater<int64_t>(lesser(after - 1, to_steps) - first, 0);
    span += lanes.size();
    span_steps = shuffle(lanes.mask(), after, lanes.size() - 1);
    return {exists && after <= to_steps, exists ? list.start(own) + first - (after - cost) : 0, count, first - own};
  }
};

// The first index from `first`, below `end`, whose cost takes the running total past `steps`; or else `end`.
// `passed` grows by the costs before it.
template <class Lanes, class CostOf>
GRIDFOLD_DEVICE int64_t skip_costs(const Lanes& lanes, int64_t first, int64_t end, const CostOf& cost_of, int64_t steps,
                                   int64_t& passed) {
  GRIDFOLD_NO_UNROLL
  for (; first < end; first += lanes.size()) {
    const bool exists = first + lane_id() < end;
    const int64_t after = passed + running_sum(lanes, exists ? cost_of(first + lane_id()) : 0);
    const unsigned skipped = __popc(__ballot_sync(lanes.mask(), exists && after <= steps));
    if (skipped > 0) passed = shuffle(lanes.mask(), after, skipped - 1);
    if (skipped < lanes.size()) return first + skipped;
  }
  return end;
}

template <class Lanes, class CostOf>
GRIDFOLD_DEVICE int64_t sum_costs(const Lanes& lanes, int64_t first, int64_t end, const CostOf& cost_of) {
  int64_t sum = 0;
  for (int64_t k = first + lane_id(); k < end; k += lanes.size()) {
    sum += cost_of(k);
  }
  return detail::warp_fold(lanes, arithmetic_reducer<int64_t, false>{}, sum);
}

} // namespace gridfold::detail
