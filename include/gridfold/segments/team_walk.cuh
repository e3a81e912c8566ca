// One warp walks its segments a batch of 32 at a time. Each segment gets a team of lanes that suits its length, and a
// round serves as many teams as fit in the warp. The whole warp takes a long segment, with wide loads.
#pragma once

#include <gridfold/segments/batches.cuh>
#include <gridfold/segments/teams.cuh>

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

// The walks call results.deliver(segment, length, total) for each whole segment of the share, and note(portion, length,
// total) for each other, in one lane.
template <class Range, class Segments, class Results, class Note>
GRIDFOLD_DEVICE void walk_share(const thread_worker& lane, const Range& range, int64_t items, const Segments& segments,
                                const worker_share& share, const Results& results, const Note& note) {
  const path_stretch& stretch = share.stretch;
  detail::sample_keys(lane, segments, stretch, items);
  segment_batches<Segments> batches(segments, stretch);
  GRIDFOLD_NO_UNROLL
  for (int64_t segment = stretch.from.segment; segment < stretch.to.segment + (stretch.to.open ? 1 : 0); ++segment) {
    const bool is_tail = segment == stretch.to.segment, is_head = segment == stretch.from.segment && stretch.from.open;
    const auto whole = detail::checked_extent(segments, segment, batches.request(lane, segment, 1), items);
    const extent part = is_tail   ? share.tail(items)
                        : is_head ? share.head(whole, items)
                                  : extent{whole.begin, whole.length};
    const auto total = detail::fold_range(lane_readers(lane), detail::in_segment(range, segment), results.reducer,
                                          part.begin, part.length, share.origin(segment));
    if (is_tail || is_head) {
      note(is_tail ? portion::tail : portion::head, part.length, total);
    } else {
      results.deliver(segment, part.length, total);
    }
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
};

// Every lane. read_from(item, bytes) is told where each round begins, and how far to read ahead.
template <class Lanes, class Range, class Index, class Results, class ReadFrom, class Note>
GRIDFOLD_DEVICE void fold_batch(const Lanes& lanes, const Range& range, const segment_batch<Index>& batch, bool present,
                                const Results& results, const ReadFrom& read_from, const Note& note) {
  using R = decltype(results.reducer);
  using sizes = team_sizes<Range, R>;
  const int count = batch.count;
  // Many segments that need one lane each are quicker where they are.
  if constexpr (!sizes::costly) {
    bool single = present && batch.own.length <= tuning::lane_batch;
    int singles = __popc(lanes.votes(single));
    if (sizes::streams && singles != count && singles >= tuning::min_singles && sizes::is_light(batch.own.length))
      single = present, singles = count;
    if (!batch.at_edges && (singles == count || (count >= tuning::min_full_batch && singles >= tuning::min_singles))) {
      read_from(lanes.from(batch.own.begin, 0), tuning::single_read_ahead_bytes);
      if (single) {
        const int64_t segment = batch.first + static_cast<int>(lanes.rank());
        results.deliver(segment, batch.own.length,
                        detail::fold_strided<sizes::batch>(detail::in_segment(range, segment), results.reducer,
                                                           batch.own.begin, static_cast<int>(batch.own.length), 1, 0));
        present = false;
      }
      if (singles == count) return;
    }
  }
  detail::fold_by_teams(
      lanes, range, results.reducer, batch.own, present, count,
      [&](int member) {
        const int64_t segment = batch.at_edges && member == 1 ? batch.share.stretch.to.segment : batch.first + member;
        return segment_part{segment, batch.at_edges ? batch.share.origin(segment) : 0};
      },
      [&](Index position) { read_from(position, tuning::read_ahead_bytes); },
      [&](int64_t segment, int member, Index length, const state_t<R>& total) {
        if (GRIDFOLD_LIKELY(!batch.at_edges)) {
          results.deliver(segment, length, total);
        } else {
          note(member == 0 ? portion::head : portion::tail, length, total);
        }
      });
}

// Inlined, the real fold would push the registers of the estimates' walk out to memory.
template <class Lanes, class Range, class Index, class Results, class Note>
GRIDFOLD_COLD void cold_fold_batch(Lanes lanes, Range range, segment_batch<Index> batch, bool present, Results results,
                                   Note note) {
  detail::fold_batch(lanes, range, batch, present, results, [](Index, unsigned) {}, note);
}

template <class Lanes, class Range, class Segments, class Results, class Note>
GRIDFOLD_DEVICE void walk_share(const Lanes& lanes, const Range& range, int64_t items, const Segments& segments,
                                const worker_share& share, const Results& results, const Note& note) {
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
  [[maybe_unused]] read_ahead<typename Range::source_type> ahead;
  const auto last_item =
      static_cast<index>(min_of<int64_t>(stretch.to.item, (cuda::std::numeric_limits<index>::max)()));

  GRIDFOLD_NO_UNROLL
  for (;;) {
    lanes.rejoin();
    remaining -= advance;
    const int next_count = batch_size();
    const auto requested =
        batches.request(lanes, first + advance, next_count, remaining >= tuning::read_ahead_segments + warp_size);

    [[maybe_unused]] index readable = last_item; // the items before this will be read, in order
    if constexpr (has_vector_loads<Range> && (is_spans<Segments> || is_planned<Segments>)) {
      const auto last_end = shuffle_up(all_lanes, static_cast<unsigned>(own.begin + own.length), 1);
      if (lanes.votes(present && last_end != static_cast<unsigned>(own.begin)) > 1) readable = 0;
    }
    const auto read_from = [&]([[maybe_unused]] index position, [[maybe_unused]] unsigned bytes) {
      if constexpr (has_vector_loads<Range>) {
        if (!at_edges) ahead.at(range.source, position, readable, bytes);
      }
    };

    const segment_batch<index> batch{own, first, at_edges ? 2 : count, at_edges, share};
    if constexpr (Results::template estimates<Range>) {
      const auto estimate = [&](const auto& estimates) {
        detail::fold_batch(lanes, range, batch, present, estimates, read_from, [](auto...) {});
      };
      const unsigned left =
          at_edges ? lanes.votes(present) : results.estimate(first, estimate); // carries are no estimates
      if (GRIDFOLD_UNLIKELY(left != 0))
        detail::cold_fold_batch(lanes, range, batch, (left >> lane & 1) != 0, results, note);
    } else {
      detail::fold_batch(lanes, range, batch, present, results, read_from, note);
    }

    if (next_count <= 0) break;
    first += advance, advance = warp_size, count = next_count, at_edges = false;
    own = own_extent(requested);
    present = lane < count;
  }
}

} // namespace gridfold::detail
