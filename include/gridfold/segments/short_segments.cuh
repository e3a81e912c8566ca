// Segments that are known to be short need no merge path and no carries: each gets the same few lanes to itself.
#pragma once

#include <gridfold/segments/teams.cuh>

namespace gridfold::detail {

// Whether segments can be known to be short and alike, and the reducer suits lanes that take turns at a few items.
template <class R, class Segments>
inline constexpr bool may_fold_evenly =
    (is_fixed<Segments> || is_planned<Segments>) && R::commutative && !summarizes<R>;

template <class R, class Segments>
GRIDFOLD_HOST_DEVICE bool folds_evenly([[maybe_unused]] const Segments& segments) {
  if constexpr (!may_fold_evenly<R, Segments>) {
    return false;
  } else if constexpr (is_fixed<Segments>) {
    return segments.length <= tuning::max_even_length;
  } else {
    return segments.even;
  }
}

// The lanes that share each of `count` such segments, as a power of two up to a warp. They get a batch each, or less
// if some of the `threads` would otherwise idle.
template <class Segments>
GRIDFOLD_HOST_DEVICE int even_lanes_log2(const Segments& segments, int64_t count, int64_t threads) {
  int mean = 0;
  if constexpr (is_fixed<Segments>) {
    mean = static_cast<int>(segments.length);
  } else {
    mean = segments.mean_length;
  }
  int log2 = 0;
  GRIDFOLD_UNROLL
  for (int k = 0; k < warp_size_log2; ++k) {
    if (mean > tuning::lane_batch << k || (mean > tuning::min_even_lane_items << k && count <= threads >> (k + 1)))
      log2 = k + 1;
  }
  return log2;
}

// Warps take turns at the segments, which keeps what neighbouring ones gather in the caches. `lanes` is a constant if
// Lanes is, which makes the loads' offsets constants too.
template <int Batch, int Lanes = 0, class Range, class Segments, class Results>
GRIDFOLD_DEVICE void fold_short_segments(const Range& range, int64_t items, const Segments& segments, int64_t count,
                                         int lanes_log2, const worker_place& place, const Results& results) {
  const int lanes = 1 << lanes_log2;
  const int rank = static_cast<int>(lane_id()) & (lanes - 1);
  const unsigned team = lane_id() >> lanes_log2;
  const int64_t stride = place.count() << (warp_size_log2 - lanes_log2);
  int64_t first = place.index() << (warp_size_log2 - lanes_log2);
  // With a test of the rank in the loop, nvcc would give the first lanes a loop of their own, and split every load.
  const int64_t delivered = rank == 0 ? count : 0;
  const auto request = [&](int64_t segment) {
    return segment < count ? detail::bounds_of(segments, segment) : decltype(detail::bounds_of(segments, 0)){};
  };
  [[maybe_unused]] auto next = request(is_planned<Segments> ? first + team : count);
  GRIDFOLD_NO_UNROLL
  for (; first < count; first += stride) {
    const int64_t segment = first + team;
    const auto bounds = is_planned<Segments> ? next : request(segment);
    if constexpr (is_planned<Segments>) next = request(segment + stride);
    const auto own = detail::checked_extent(segments, segment < count ? segment : 0, bounds, items);
    const int length = static_cast<int>(own.length);
    const auto fold_round = [&](const auto& own_results, bool is_left) {
      const auto& reducer = own_results.reducer;
      auto total = detail::fold_strided<Batch>(detail::in_segment(range, segment), reducer, int64_t{own.begin} + rank,
                                               length - rank, lanes, rank);
      if constexpr (Lanes == 0) {
        total = detail::fold_teams(reducer, total, lanes - 1 - rank, lanes);
      } else if constexpr (Lanes == warp_size) {
        total = detail::warp_fold(full_warp{}, reducer, total);
      } else { // with the whole warp's mask, which is a constant
        total = detail::fold_by_butterfly<1, Lanes>(all_lanes, reducer, total);
      }
      if (all_of(segment < delivered, is_left)) own_results.deliver(segment, length, total);
    };
    if constexpr (Results::template estimates<Range>) {
      const unsigned left = results.estimate(first, [&](const auto& estimates) { fold_round(estimates, true); });
      if (GRIDFOLD_UNLIKELY(left != 0)) fold_round(results, (left >> team & 1) != 0);
    } else {
      fold_round(results, true);
    }
  }
}

// A warp of any group, for segments that folds_evenly() admits.
template <class Range, class Segments, class Results>
GRIDFOLD_DEVICE void fold_even_segments(const Range& range, int64_t items, const Segments& segments, int64_t count,
                                        const worker_place& place, const Results& results) {
  constexpr int batch = team_sizes<Range, decltype(results.reducer)>::batch;
  const int lanes_log2 = detail::even_lanes_log2(segments, count, place.count() * warp_size);
  detail::fold_short_segments<batch>(range, items, segments, count, lanes_log2, place, results);
}

// The rest is for the library's own kernels, which have one dimension and whole warps.
GRIDFOLD_DEVICE worker_place plain_place() {
  return {threadIdx.x / warp_size, blockDim.x / warp_size, blockIdx.x, gridDim.x};
}

template <int Log2 = 0, class Range, class Segments, class Results>
GRIDFOLD_DEVICE void fold_by_constant_lanes(const Range& range, const Segments& segments, int64_t count, int lanes_log2,
                                            const Results& results) {
  if (lanes_log2 == Log2) {
    constexpr int batch = team_sizes<Range, decltype(results.reducer)>::batch;
    detail::fold_short_segments<batch, 1 << Log2>(range, range.count, segments, count, Log2, plain_place(), results);
  } else if constexpr (Log2 < warp_size_log2) {
    detail::fold_by_constant_lanes<Log2 + 1>(range, segments, count, lanes_log2, results);
  }
}

// Every block reads all of a few offsets, so all come to the same answer. If no segment is long, a warp takes each.
template <class Range, class Offsets, class Results>
GRIDFOLD_DEVICE bool fold_if_all_short(const Range& range, int64_t items, const offset_segments<Offsets>& segments,
                                       const Results& results) {
  const int count = static_cast<int>(segments.count);
  bool any_long = false;
  GRIDFOLD_NO_UNROLL
  for (int first = static_cast<int>(threadIdx.x); first < count; first += 4 * static_cast<int>(blockDim.x)) {
    GRIDFOLD_UNROLL
    for (int j = 0; j < 4; ++j) {
      const auto bounds = detail::bounds_of(segments, min_of(first + j * static_cast<int>(blockDim.x), count - 1));
      any_long |= bounds.extent_in(items).length > tuning::max_direct_length;
    }
  }
  if (block_scope::sync_any(any_long)) return false;
  using sizes = team_sizes<Range, decltype(results.reducer)>;
  constexpr int batch = sizes::item_bytes <= 4 && !sizes::costly ? 2 * sizes::most_fitting : sizes::most_fitting;
  detail::fold_short_segments<batch, warp_size>(range, items, segments, count, warp_size_log2, plain_place(), results);
  return true;
}

} // namespace gridfold::detail
