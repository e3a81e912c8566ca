// One warp walks its segments a batch of 32 at a time. Each segment gets a team of lanes that suits its length, and a
// round serves as many teams as fit in the warp. The whole warp takes a long segment, with wide loads.
#pragma once

#include <gridfold/segments/teams.cuh>

namespace gridfold::detail {

// The walks call results.deliver(segment, length, total) for each whole segment of the share, and note(portion, length,
// total) for each other, in one lane.
template <class Range, class Segments, class Results, class Note>
GRIDFOLD_DEVICE void walk_share(const thread_worker& lane, const Range& range, int64_t items, const Segments& segments,
                                const worker_share& share, const Results& results, const Note& note) {
  detail::each_segment(lane, items, segments, share, [&](segment_part part, extent own, bool is_shared, portion which) {
    const auto total = detail::fold_range(lane_readers(lane), detail::in_segment(range, part.segment), results.reducer,
                                          own.begin, own.length, part.origin);
    if (is_shared) {
      note(which, own.length, total);
    } else {
      results.deliver(part.segment, own.length, total);
    }
  });
}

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
      lanes, range, results.reducer, batch.own, present, count, [&](int member) { return batch.part_of(member); },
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
  [[maybe_unused]] read_ahead<typename Range::source_type> ahead;
  detail::each_segment_batch(lanes, items, segments, share, [&](const auto& batch, bool present) {
    using index = decltype(batch.own.begin);
    [[maybe_unused]] auto readable = // the items before this will be read, in order
        static_cast<index>(min_of<int64_t>(share.stretch.to.item, (cuda::std::numeric_limits<index>::max)()));
    if constexpr (has_vector_loads<Range> && (is_spans<Segments> || is_planned<Segments>)) {
      const auto last_end = shuffle_up(all_lanes, static_cast<unsigned>(batch.own.begin + batch.own.length), 1);
      if (lanes.votes(present && last_end != static_cast<unsigned>(batch.own.begin)) > 1) readable = 0;
    }
    const auto read_from = [&]([[maybe_unused]] index position, [[maybe_unused]] unsigned bytes) {
      if constexpr (has_vector_loads<Range>) {
        if (!batch.at_edges) ahead.at(range.source, position, readable, bytes);
      }
    };

    if constexpr (Results::template estimates<Range>) {
      const auto estimate = [&](const auto& estimates) {
        detail::fold_batch(lanes, range, batch, present, estimates, read_from, [](auto...) {});
      };
      const unsigned left =
          batch.at_edges ? lanes.votes(present) : results.estimate(batch.first, estimate); // carries are no estimates
      if (GRIDFOLD_UNLIKELY(left != 0))
        detail::cold_fold_batch(lanes, range, batch, (left >> lanes.rank() & 1) != 0, results, note);
    } else {
      detail::fold_batch(lanes, range, batch, present, results, read_from, note);
    }
  });
}

} // namespace gridfold::detail
