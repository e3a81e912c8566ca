// The ways to say where segments lie.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda/std/type_traits>

namespace gridfold {
namespace detail {

template <class Offset>
struct offset_segments {
  const Offset* offsets;
  int64_t count;
};

template <class Start, class Length>
struct span_segments {
  const Start* starts;
  const Length* lengths;
  int64_t count;
};

struct fixed_segments {
  int64_t length;
};

template <class Key>
struct key_segments {
  const Key* keys;
  int64_t count;
};

template <class T>
inline constexpr bool is_spans = false;
template <class Start, class Length>
inline constexpr bool is_spans<span_segments<Start, Length>> = true;

template <class T>
inline constexpr bool is_offsets = false;
template <class Offset>
inline constexpr bool is_offsets<offset_segments<Offset>> = true;

template <class T>
inline constexpr bool is_fixed = cuda::std::is_same_v<T, fixed_segments>;

template <class T>
inline constexpr bool is_keys = false;
template <class Key>
inline constexpr bool is_keys<key_segments<Key>> = true;

template <class T>
inline constexpr bool is_segments = is_offsets<T> || is_spans<T> || is_fixed<T> || is_keys<T>;

} // namespace detail

/// Segment s holds the items from starts[s] up to starts[s + 1]: segment_count + 1 non-decreasing integers, as in CSR.
template <class Offset>
GRIDFOLD_HOST_DEVICE detail::offset_segments<Offset> offsets(const Offset* starts, int64_t segment_count) {
  static_assert(cuda::std::is_integral_v<Offset>, "gridfold: offsets must be integers");
  return {starts, segment_count};
}

/// Segment s holds lengths[s] items from starts[s]. Spans may overlap, leave gaps and come in any order.
template <class Start, class Length>
GRIDFOLD_HOST_DEVICE detail::span_segments<Start, Length> spans(const Start* starts, const Length* lengths,
                                                                int64_t segment_count) {
  static_assert(cuda::std::is_integral_v<Start> && cuda::std::is_integral_v<Length>,
                "gridfold: the starts and lengths of spans must be integers");
  return {starts, lengths, segment_count};
}

/// Segments of `length` items each. The last may be short.
GRIDFOLD_HOST_DEVICE detail::fixed_segments fixed_length(int64_t length) { return {length}; }

/// Item i belongs to segment keys[i]. Keys do not decrease and lie from 0 up to key_count; each of those gets a result.
template <class Key>
GRIDFOLD_HOST_DEVICE detail::key_segments<Key> sorted_keys(const Key* keys, int64_t key_count) {
  static_assert(cuda::std::is_integral_v<Key>, "gridfold: sorted keys must be integers");
  return {keys, key_count};
}

} // namespace gridfold
