// The traps on bad offsets, spans and sorted keys. Every segment's bounds are checked by the worker that delivers it.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/segments/merge_path.cuh>

namespace gridfold::detail {

// A plan may read the caller's arrays. If those change, it gives their new segments, unless one no longer holds a cut
// that the plan has made in it.
inline constexpr const char* changed_plan =
    "gridfold: segment %lld has changed since its plan was made. Make a new segment_plan\n";

template <class Segments, class Bounds>
GRIDFOLD_DEVICE auto checked_extent([[maybe_unused]] const Segments& segments, [[maybe_unused]] int64_t segment,
                                    const Bounds& bounds, int64_t items) {
  if constexpr (is_offsets<Segments> || is_spans<Segments>) {
    if (GRIDFOLD_UNLIKELY(!bounds.lies_within(items))) {
      detail::fail_in_loop(
          is_offsets<Segments>
              ? "gridfold: segment %lld has the offsets %lld and %lld, which decrease or lie outside the %lld items\n"
              : "gridfold: segment %lld is a span from %lld, of length %lld, which does not lie within the %lld "
                "items\n",
          segment, bounds.start, bounds.end, items);
    }
    return bounds.as_extent();
  } else { // a plan's were checked when it was made
    return detail::extent_from(segments, segment, bounds, items);
  }
}

template <class Lanes, class Segments>
GRIDFOLD_DEVICE void sample_keys(const Lanes&, const Segments&, const path_stretch&, int64_t) {}

// Reading every key would double the time of long segments. So a worker checks eight runs of four that are spread over
// its stretch, from the key before it to the key after it. That covers every key of a short stretch, and the last of
// all.
template <class Lanes, class Keys>
GRIDFOLD_DEVICE void sample_keys(const Lanes& lanes, const key_segments<Keys>& segments, const path_stretch& stretch,
                                 int64_t items) {
  if (items == 0) return;
  const int64_t low = stretch.from.segment == 0 && !stretch.from.open ? 0 : max_of<int64_t>(stretch.from.item - 1, 0);
  const int64_t high = clamp(stretch.to.segment == segments.count ? items : stretch.to.item, low, items - 1);
  const int64_t span = max_of<int64_t>(high - low, warp_size);
  const auto place = [&](unsigned k) { return min_of(low + (span * (k / 4) >> 3) + k % 4, high); };
  GRIDFOLD_NO_UNROLL
  for (unsigned pair = lanes.rank(); pair < warp_size; pair += lanes.size()) {
    const int64_t first = place(pair), last = place(pair + 1), key = detail::key_at(segments.keys, last);
    if (GRIDFOLD_UNLIKELY(detail::key_at(segments.keys, first) > key)) {
      detail::fail_in_loop(
          "gridfold: sorted_keys are out of order: the key %lld at position %lld and the key %lld at position %lld\n",
          segments.keys(first), first, segments.keys(last), last);
    }
    if (GRIDFOLD_UNLIKELY(key >= segments.count)) {
      detail::fail_in_loop(
          "gridfold: sorted_keys has the key %llu at position %lld, which is not below the key count, %lld\n",
          segments.keys(last), last, segments.count);
    }
  }
}

} // namespace gridfold::detail
