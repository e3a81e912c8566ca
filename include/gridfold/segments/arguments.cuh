// What the launchers can tell of segments before their kernel runs.
#pragma once

#include <gridfold/launch/arguments.cuh>
#include <gridfold/segments/descriptions.cuh>
#include <gridfold/segments/tuning.cuh>

namespace gridfold::detail {

template <class Source>
GRIDFOLD_HOST_DEVICE bool is_null(const Source&) {
  return false;
}
template <class T>
GRIDFOLD_HOST_DEVICE bool is_null(const pointer_source<T>& source) {
  return source.first == nullptr;
}

// `items` is negative if only the device knows it.
template <class Segments>
GRIDFOLD_HOST_DEVICE fault check_segment_arguments(const Segments& segments, [[maybe_unused]] int64_t items) {
  if constexpr (is_fixed<Segments>) {
    if (segments.length <= 0)
      return fault(cudaErrorInvalidValue, "fixed_length(", segments.length, "): the length must be 1 or more");
  } else if constexpr (is_planned<Segments>) {
    if (segments.cuts == nullptr)
      return fault(cudaErrorInvalidValue, "the segment plan is null, or has been moved from");
    if (items >= 0 && items < segments.items) {
      return fault(cudaErrorInvalidValue, "the segment plan was made for ", segments.items,
                   " items, but the range has ", items);
    }
  } else {
    if constexpr (is_count_in_memory<decltype(segments.count)>) {
      GRIDFOLD_DETAIL_TRY(detail::check_part(segments.count));
    } else if (segments.count < 0) {
      return fault(cudaErrorInvalidValue, "the segment count is negative: ", segments.count);
    }
    bool has_null = false;
    detail::each_array(segments, [&](const auto& array) { has_null |= detail::is_null(array); });
    if (has_null && (is_keys<Segments> ? items : detail::segment_count(segments, items)) != 0)
      return fault(cudaErrorInvalidValue, "the segments' pointer is null, and their count is not zero");
  }
  return {};
}

// About the length of the merge path, or -1 if only the device knows it. `items` and `hint` may be negative.
template <class Segments>
GRIDFOLD_HOST_DEVICE int64_t expected_steps(const Segments& segments, [[maybe_unused]] int64_t items,
                                            [[maybe_unused]] int64_t hint) {
  if constexpr (is_planned<Segments>) {
    return segments.steps;
  } else {
    if (items < 0 || (is_spans<Segments> && hint >= 0)) items = hint; // spans may overlap
    const int64_t count = detail::segment_count(segments, items);
    if (items < 0 || (count < 0 && hint < 0)) return -1;
    return count < 0 ? hint : items + tuning::end_steps * count;
  }
}

GRIDFOLD_HOST_DEVICE fault out_overlaps_items() {
  return fault(cudaErrorInvalidValue,
               "`out` overlaps the items, so results would overwrite items that are yet to be read");
}

} // namespace gridfold::detail
