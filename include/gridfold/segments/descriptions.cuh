// The ways to say where segments lie. Their arrays are sources of integers, and their counts are those of ranges.
#pragma once

#include <gridfold/input/range.cuh>

#include <cuda/std/type_traits>

namespace gridfold {
namespace detail {

template <class Offsets, class Count = int64_t>
struct offset_segments {
  Offsets offsets;
  Count count;
};

template <class Starts, class Lengths, class Count = int64_t>
struct span_segments {
  Starts starts;
  Lengths lengths;
  Count count;
};

struct fixed_segments {
  int64_t length;
};

template <class Keys, class Count = int64_t>
struct key_segments {
  Keys keys;
  Count count;
};

// A place on the merge path, as a plan keeps it.
struct alignas(16) stored_cut {
  int64_t item;
  int64_t code; // from the top: the segment, the items by which a finer cut lies further, and a bit for an open one
};

// Segments of any form that a segment_plan has checked and cut into tiles of equal work.
struct planned_segments {
  const uint32_t* starts = nullptr;
  const uint32_t* ends = nullptr;
  const stored_cut* cuts = nullptr; // one more than there are tiles
  int64_t count = 0;
  int64_t items = 0;
  int64_t steps = 0;
  unsigned tiles = 0;
  int mean_length = 0;      // if they are even, rounded up
  int words = 1;            // in each of the starts and the ends
  bool wide = false;        // their second words are needed
  bool has_lengths = false; // in the place of ends
  bool splits = false;      // some cut lies within a segment
  bool even = false;        // the segments are short and alike, so each can have the same few lanes
};

template <class T>
inline constexpr bool is_spans = false;
template <class Starts, class Lengths, class Count>
inline constexpr bool is_spans<span_segments<Starts, Lengths, Count>> = true;

template <class T>
inline constexpr bool is_offsets = false;
template <class Offsets, class Count>
inline constexpr bool is_offsets<offset_segments<Offsets, Count>> = true;

template <class T>
inline constexpr bool is_fixed = cuda::std::is_same_v<T, fixed_segments>;

template <class T>
inline constexpr bool is_keys = false;
template <class Keys, class Count>
inline constexpr bool is_keys<key_segments<Keys, Count>> = true;

template <class T>
inline constexpr bool is_planned = cuda::std::is_same_v<T, planned_segments>;

template <class T>
inline constexpr bool is_segments = is_offsets<T> || is_spans<T> || is_fixed<T> || is_keys<T> || is_planned<T>;

// Whether arrays give the bounds, so that the count of the items may be no more than a limit.
template <class T>
inline constexpr bool has_bounds = is_offsets<T> || is_spans<T> || is_planned<T>;

// What a host call takes its argument for: a segment_plan stands for its ref().
template <class T>
using segments_in =
    cuda::std::conditional_t<cuda::std::is_convertible_v<const T&, planned_segments>, planned_segments, T>;

template <class Segments>
GRIDFOLD_HOST_DEVICE constexpr bool check_segment_form() {
  static_assert(is_segments<Segments>,
                "gridfold: describe the segments with gridfold::offsets, spans, fixed_length or sorted_keys, or pass "
                "a segment_plan, which kernels take as a gridfold::segment_plan_ref");
  return is_segments<Segments>;
}

// Calls f on each source of the caller's that the segments read.
template <class Segments, class F>
GRIDFOLD_HOST_DEVICE void each_array([[maybe_unused]] const Segments& segments, [[maybe_unused]] const F& f) {
  if constexpr (is_offsets<Segments>) f(segments.offsets);
  if constexpr (is_keys<Segments>) f(segments.keys);
  if constexpr (is_spans<Segments>) {
    f(segments.starts);
    f(segments.lengths);
  }
}

// The same segments, with this count.
template <class Offsets, class Count>
GRIDFOLD_HOST_DEVICE offset_segments<Offsets> recounted(const offset_segments<Offsets, Count>& segments,
                                                        int64_t count) {
  return {segments.offsets, count};
}
template <class Starts, class Lengths, class Count>
GRIDFOLD_HOST_DEVICE span_segments<Starts, Lengths> recounted(const span_segments<Starts, Lengths, Count>& segments,
                                                              int64_t count) {
  return {segments.starts, segments.lengths, count};
}
template <class Keys, class Count>
GRIDFOLD_HOST_DEVICE key_segments<Keys> recounted(const key_segments<Keys, Count>& segments, int64_t count) {
  return {segments.keys, count};
}

// On the device: the same segments, with a count that is not in memory.
template <class Segments>
GRIDFOLD_HOST_DEVICE auto counted(const Segments& segments) {
  if constexpr (is_fixed<Segments> || is_planned<Segments>) {
    return segments;
  } else {
    return detail::recounted(segments, detail::read_count(segments.count, serial_list_sum{}));
  }
}

template <class Segments>
inline constexpr bool has_known_count =
    cuda::std::is_same_v<decltype(detail::counted(cuda::std::declval<Segments>())), Segments>;

// The number of segments. `items` is negative if only the device knows it, and so is the result.
template <class Segments>
GRIDFOLD_HOST_DEVICE int64_t segment_count([[maybe_unused]] const Segments& segments, [[maybe_unused]] int64_t items) {
  if constexpr (is_fixed<Segments>) {
    return items < 0 ? -1 : divide_up(items, segments.length);
  } else if constexpr (is_count_in_memory<decltype(segments.count)>) {
    return -1;
  } else {
    return segments.count;
  }
}

template <class Source>
GRIDFOLD_HOST_DEVICE int64_t integer_at(const Source& source, int64_t k) {
  return static_cast<int64_t>(source(k));
}

// A key for comparing with others: all negative ones are -1, and an unsigned one never is.
template <class Keys>
GRIDFOLD_HOST_DEVICE int64_t key_at(const Keys& keys, int64_t k) {
  const int64_t key = detail::integer_at(keys, k);
  return key >= 0 ? key : cuda::std::is_signed_v<typename Keys::raw> ? -1 : static_cast<int64_t>(~uint64_t{0} >> 1);
}

template <class Iterator>
GRIDFOLD_HOST_DEVICE auto integer_source(Iterator first) {
  [[maybe_unused]] auto source = gridfold::items(first, 0).source;
  if constexpr (cuda::std::is_integral_v<decltype(source(0))>) {
    return source;
  } else {
    static_assert(always_false<Iterator>,
                  "gridfold: offsets, sorted keys, and the starts and lengths of spans must be integers");
    return pointer_source<int>{};
  }
}

template <class Iterator>
using integer_source_t = decltype(detail::integer_source(cuda::std::declval<Iterator>()));

} // namespace detail

/// What kernels take of a segment_plan, by value.
using segment_plan_ref = detail::planned_segments;

/// Segment s holds the items from starts[s] up to starts[s + 1]: segment_count + 1 non-decreasing integers, as in CSR.
template <class Iterator, class Count>
GRIDFOLD_HOST_DEVICE auto offsets(Iterator starts, Count segment_count) {
  return detail::offset_segments<detail::integer_source_t<Iterator>, decltype(detail::as_count(segment_count))>{
      detail::integer_source(starts), detail::as_count(segment_count)};
}

/// Segment s holds lengths[s] items from starts[s]. Spans may overlap, leave gaps and come in any order.
template <class Starts, class Lengths, class Count>
GRIDFOLD_HOST_DEVICE auto spans(Starts starts, Lengths lengths, Count segment_count) {
  return detail::span_segments<detail::integer_source_t<Starts>, detail::integer_source_t<Lengths>,
                               decltype(detail::as_count(segment_count))>{
      detail::integer_source(starts), detail::integer_source(lengths), detail::as_count(segment_count)};
}

/// Segments of `length` items each. The last may be short.
GRIDFOLD_HOST_DEVICE detail::fixed_segments fixed_length(int64_t length) { return {length}; }

/// Item i belongs to segment keys[i]. Keys do not decrease, and each from 0 up to key_count gets a result. Items
/// with negative keys are dropped, and a larger key traps.
template <class Iterator, class Count>
GRIDFOLD_HOST_DEVICE auto sorted_keys(Iterator keys, Count key_count) {
  return detail::key_segments<detail::integer_source_t<Iterator>, decltype(detail::as_count(key_count))>{
      detail::integer_source(keys), detail::as_count(key_count)};
}

} // namespace gridfold
