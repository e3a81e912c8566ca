// One warp walks its stretch a batch of segments at a time: a lane folds a short segment alone, and the warp shares
// a long one. This serves spans, whose items lie anywhere, and accumulators too large to keep one per item.
#pragma once

#include <gridfold/fold/range_fold.cuh>
#include <gridfold/segments/carries.cuh>
#include <gridfold/segments/merge_path.cuh>

namespace gridfold::detail {

// The part of one segment that lies in a warp's stretch. Only the last fragment of a stretch can fail to end.
struct fragment {
  bool ends;
  int64_t begin, count; // its items in the range
  int64_t position;     // that of its first item, on a scale along which each segment starts where the last ended
};

// Fragments gives a batch with next(): lane k gets the fragment of segment `first_segment` + k, and later batches go
// on.
template <class Lanes, class Range, class Fragments, class Carries>
GRIDFOLD_DEVICE state_t<Carries> walk_fragments(const Lanes& lanes, const Range& range, Fragments fragments,
                                                int64_t first_segment, const Carries& carries) {
  const auto& reducer = carries.inner;
  const unsigned mask = lanes.mask();
  const unsigned lane = lane_id();
  state_t<Carries> result = carries.identity();

  GRIDFOLD_NO_UNROLL
  for (int64_t segment = first_segment + lane;; segment += lanes.size()) {
    const fragment own = fragments.next();
    const bool is_long = own.count > tuning::max_lane_fragment;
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
      carries.emit(segment, own.position, end, total);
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
struct path_fragments {
  const Lanes& lanes;
  const Path& path;
  path_stretch left;

  GRIDFOLD_DEVICE fragment next() {
    const int64_t segment = left.from.segment + lane_id();
    const bool ends = segment < left.to.segment;
    const int64_t end = ends ? min_of(path.end(segment, left.from.item, left.to.item), left.to.item) : left.to.item;
    const int64_t before = shuffle_up(lanes.mask(), end, 1);
    const int64_t begin = lane_id() == 0 ? left.from.item : before;
    left.from = {shuffle(lanes.mask(), end, lanes.size() - 1), left.from.segment + lanes.size()};
    return {ends, begin, max_of<int64_t>(end - begin, 0), begin};
  }
};

} // namespace gridfold::detail
