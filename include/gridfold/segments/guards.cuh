// The traps on bad offsets, spans and sorted keys. Every segment's bounds are checked by the worker that delivers it.
//
// A way out of the walk would slow all its shuffles. So a thread only notes what it finds, goes on with bounds that do
// no harm, and traps at the end.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/segments/merge_path.cuh>

namespace gridfold::detail {

// A bad segment, or for sorted keys an item at or before a bad key. The place is in local memory, to spare registers.
struct suspect {
  volatile int64_t& place;
  bool found = false;

  GRIDFOLD_DEVICE void note_if(bool wrong, int64_t where) {
    if (wrong) place = where;
    found |= wrong;
  }
};

template <class Segments>
GRIDFOLD_DEVICE void report([[maybe_unused]] const Segments& segments, int64_t segment,
                            [[maybe_unused]] int64_t items) {
  if constexpr (is_planned<Segments>) {
    fail("gridfold: segment %lld has changed since its plan was made. Make a new segment_plan\n", segment);
  } else if constexpr (!is_fixed<Segments>) {
    const auto bounds = detail::bounds_of(segments, segment);
    fail(is_offsets<Segments>
             ? "gridfold: segment %lld has the offsets %lld and %lld, which decrease or lie outside the %lld items\n"
             : "gridfold: segment %lld is a span from %lld, of length %lld, which does not lie within the %lld items\n",
         segment, bounds.start, bounds.end, items);
  }
}

template <class Keys>
GRIDFOLD_DEVICE void report(const key_segments<Keys>& segments, int64_t item, int64_t items) {
  GRIDFOLD_NO_UNROLL
  for (int64_t left = items; left > 0; --left, item = item + 1 < items ? item + 1 : 0) {
    const int64_t key = detail::key_at(segments.keys, item), next = min_of(item + 1, items - 1);
    if (key >= segments.count) {
      fail("gridfold: sorted_keys has the key %llu at position %lld, which is not below the key count, %lld\n",
           segments.keys(item), item, segments.count);
    }
    if (key > detail::key_at(segments.keys, next)) {
      fail("gridfold: sorted_keys are out of order: the key %lld at position %lld and the key %lld at position %lld\n",
           segments.keys(item), item, segments.keys(next), next);
    }
  }
  fail("gridfold: sorted_keys changed during the call\n");
}

// Calls work(suspect), and then traps if this thread has noted anything.
template <class Segments, class Work>
GRIDFOLD_DEVICE void with_suspect(const Segments& segments, int64_t items, const Work& work) {
  volatile int64_t place; // NOLINT(cppcoreguidelines-init-variables): only a fault is to touch it
  suspect noted{place};
  work(noted);
  if (GRIDFOLD_UNLIKELY(noted.found)) detail::report(segments, place, items);
}

// A plan may read the caller's arrays. If those change, it gives their new segments, so long as they lie within the
// items and still hold its cuts.
template <class Segments, class Bounds>
GRIDFOLD_DEVICE auto checked_extent([[maybe_unused]] const Segments& segments, [[maybe_unused]] int64_t segment,
                                    const Bounds& bounds, int64_t items, [[maybe_unused]] suspect& noted) {
  if constexpr (is_offsets<Segments> || is_spans<Segments>) {
    const bool within = bounds.lies_within(items);
    noted.note_if(!within, segment);
    return select(within, bounds.as_extent(), decltype(bounds.as_extent()){});
  } else if constexpr (is_planned<Segments>) {
    const extent found = bounds.extent_in(segments, segment);
    const bool within = static_cast<uint64_t>(found.begin) + found.length <= static_cast<uint64_t>(items);
    noted.note_if(!within, segment);
    return select(within, found, extent{});
  } else {
    return bounds.extent_in(items);
  }
}

// Every lane of a worker, before its walk.
template <class Lanes, class Segments>
GRIDFOLD_DEVICE void check_stretch(const Lanes&, const Segments&, const path_stretch&, int64_t, suspect&) {}

template <class Lanes>
GRIDFOLD_DEVICE void check_stretch(const Lanes&, const planned_segments& plan, const path_stretch& stretch, int64_t,
                                   suspect& noted) {
  const path_cut& cut = stretch.to; // the next worker's starts there
  if (cut.open)
    noted.note_if(cut.offset <= 0 || cut.offset >= extent_of(plan, cut.segment, plan.items).length, cut.segment);
}

// Reading every key would double the time of long segments. So a worker checks pairs that are spread over its stretch,
// from the key before it to the key after it. That covers every key of a short stretch, and the last key of all.
template <class Lanes, class Keys>
GRIDFOLD_DEVICE void check_stretch(const Lanes& lanes, const key_segments<Keys>& segments, const path_stretch& stretch,
                                   int64_t items, suspect& noted) {
  if (items == 0) return;
  const int64_t low = stretch.from.segment == 0 && !stretch.from.open ? 0 : max_of<int64_t>(stretch.from.item - 1, 0);
  const int64_t high = clamp(stretch.to.segment == segments.count ? items : stretch.to.item, low, items - 1);
  GRIDFOLD_NO_UNROLL
  for (unsigned done = 0; done < warp_size; done += lanes.size()) {
    const unsigned pair = done + lanes.rank();
    const int64_t first = low + (((high - low) * pair) >> 5), last = low + (((high - low) * (pair + 1)) >> 5);
    const int64_t a = detail::key_at(segments.keys, first), b = detail::key_at(segments.keys, min_of(first + 1, last)),
                  c = detail::key_at(segments.keys, last);
    noted.note_if(!all_of(a <= b, b <= c, c < segments.count), first);
  }
}

} // namespace gridfold::detail
