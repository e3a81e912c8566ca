// A worker's share of the merge path, and the walk over its segments: one by one for a thread, and a batch of 32 at a
// time for a warp.
#pragma once

#include <gridfold/segments/batches.cuh>

namespace gridfold::detail {

// What a worker has of a segment that it shares: the end of one that began before its stretch, or part of one that goes
// on.
enum class portion : unsigned char { head, tail };

// A worker's stretch of the path, and what it has of the segments at its edges.
struct worker_share {
  path_stretch stretch;

  [[nodiscard]] GRIDFOLD_DEVICE bool passes() const {
    return stretch.from.open && stretch.to.open && stretch.to.segment <= stretch.from.segment;
  }
  [[nodiscard]] GRIDFOLD_DEVICE bool has_head() const { return stretch.from.open && !passes(); }

  // `whole` is the segment that it ends.
  template <class Index>
  [[nodiscard]] GRIDFOLD_DEVICE extent head(const basic_extent<Index>& whole, int64_t items) const {
    return extent_between(stretch.from.item, int64_t{whole.begin} + whole.length, items);
  }
  [[nodiscard]] GRIDFOLD_DEVICE extent tail(int64_t items) const {
    return extent_between(passes() ? stretch.from.item : stretch.to.item - stretch.to.offset, stretch.to.item, items);
  }

  // The position in its segment of the first item that the worker has of it.
  [[nodiscard]] GRIDFOLD_DEVICE int64_t origin(int64_t segment) const {
    return segment == stretch.from.segment ? stretch.from.offset : 0;
  }
};

// A segment, and the position in it of the first item to fold.
struct segment_part {
  int64_t segment, origin;
};

// Calls take(part, its extent, is_shared, portion) for each segment of the share.
template <class Segments, class Take>
GRIDFOLD_DEVICE void each_segment(const thread_worker& lane, int64_t items, const Segments& segments,
                                  const worker_share& share, const Take& take) {
  const path_stretch& stretch = share.stretch;
  detail::sample_keys(lane, segments, stretch, items);
  segment_batches<Segments> batches(segments, stretch);
  GRIDFOLD_NO_UNROLL
  for (int64_t segment = stretch.from.segment; segment < stretch.to.segment + (stretch.to.open ? 1 : 0); ++segment) {
    const bool is_tail = segment == stretch.to.segment, is_head = segment == stretch.from.segment && stretch.from.open;
    const auto whole = detail::checked_extent(segments, segment, batches.request(lane, segment, 1), items);
    const extent own = is_tail   ? share.tail(items)
                       : is_head ? share.head(whole, items)
                                 : extent{whole.begin, whole.length};
    take(segment_part{segment, share.origin(segment)}, own, is_tail || is_head,
         is_tail ? portion::tail : portion::head);
  }
}

// `count` segments from `first`, with one in each lane; or else the share's head and tail, in the first two.
template <class Index>
struct segment_batch {
  basic_extent<Index> own;
  int64_t first;
  int count;
  bool at_edges;
  worker_share share;

  [[nodiscard]] GRIDFOLD_DEVICE segment_part part_of(int member) const {
    const int64_t segment = at_edges && member == 1 ? share.stretch.to.segment : first + member;
    return {segment, at_edges ? share.origin(segment) : 0};
  }
};

// Every lane of a warp. Calls take(batch, whether this lane has a segment in it) for each batch of the share.
template <class Lanes, class Segments, class Take>
GRIDFOLD_DEVICE void each_segment_batch(const Lanes& lanes, int64_t items, const Segments& segments,
                                        const worker_share& share, const Take& take) {
  const path_stretch& stretch = share.stretch;
  const int lane = static_cast<int>(lanes.rank());
  detail::sample_keys(lanes, segments, stretch, items);
  segment_batches<Segments> batches(segments, stretch);
  int64_t first = stretch.from.segment;
  int64_t remaining = max_of<int64_t>(stretch.to.segment - first, 0);
  const auto batch_size = [&] { return remaining >= warp_size ? int{warp_size} : static_cast<int>(remaining); };

  // The head and the tail are a batch of their own, in the first two lanes.
  bool at_edges = stretch.from.open || stretch.to.open;
  int count = at_edges ? (share.has_head() ? 1 : 0) : batch_size();
  int advance = at_edges ? (stretch.from.open ? 1 : 0) : warp_size;
  if (!at_edges && count == 0) return;
  const auto own_extent = [&](const auto& bounds) {
    auto found = detail::checked_extent(segments, lane < count ? first + lane : 0, bounds, items);
    if (is_planned<Segments> && lane >= count) found = {};
    return found;
  };
  auto own = own_extent(batches.request(lanes, first, count));
  using index = decltype(own.begin);
  bool present = lane < count;
  if (GRIDFOLD_UNLIKELY(at_edges)) {
    present = present || (lane == 1 && stretch.to.open);
    const extent part = !present ? extent{} : lane == 0 ? share.head(own, items) : share.tail(items);
    own = {static_cast<index>(part.begin), static_cast<index>(part.length)};
  }

  GRIDFOLD_NO_UNROLL
  for (;;) {
    lanes.rejoin();
    remaining -= advance;
    const int next_count = batch_size();
    const auto requested =
        batches.request(lanes, first + advance, next_count, remaining >= tuning::read_ahead_segments + warp_size);
    take(segment_batch<index>{own, first, at_edges ? 2 : count, at_edges, share}, present);
    if (next_count <= 0) break;
    first += advance, advance = warp_size, count = next_count, at_edges = false;
    own = own_extent(requested);
    present = lane < count;
  }
}

} // namespace gridfold::detail
