// check_segments: finds the first bad offset, span or key.
#pragma once

#include <gridfold/launch/array.cuh>
#include <gridfold/launch/segments.cuh>

namespace gridfold {
namespace detail {

// For each kind of segments: how many entries there are, whether one is bad, and what to call it.
template <class Segments>
struct segment_rules;

template <class Offset>
struct segment_rules<offset_segments<Offset>> {
  static constexpr const char* entry = "offset ";
  static constexpr const char* fault = " is negative, below the one before it, or past the end of the items";
  static int64_t entries(const offset_segments<Offset>& segments, int64_t) {
    return segments.count > 0 ? segments.count + 1 : 0;
  }
  GRIDFOLD_HOST_DEVICE static bool is_bad(const offset_segments<Offset>& segments, int64_t items, int64_t k) {
    const auto offset = static_cast<int64_t>(segments.offsets[k]);
    return offset < (k > 0 ? static_cast<int64_t>(segments.offsets[k - 1]) : 0) || offset > items;
  }
};

template <class Start, class Length>
struct segment_rules<span_segments<Start, Length>> {
  static constexpr const char* entry = "span ";
  static constexpr const char* fault = " has a negative start or length, or passes the end of the items";
  static int64_t entries(const span_segments<Start, Length>& segments, int64_t) { return segments.count; }
  GRIDFOLD_HOST_DEVICE static bool is_bad(const span_segments<Start, Length>& segments, int64_t items, int64_t k) {
    const auto start = static_cast<int64_t>(segments.starts[k]);
    const auto length = static_cast<int64_t>(segments.lengths[k]);
    return start < 0 || length < 0 || length > items - start;
  }
};

template <class Key>
struct segment_rules<key_segments<Key>> {
  static constexpr const char* entry = "key ";
  static constexpr const char* fault = " is negative, below the one before it, or not below the key count";
  static int64_t entries(const key_segments<Key>&, int64_t items) { return items; }
  GRIDFOLD_HOST_DEVICE static bool is_bad(const key_segments<Key>& segments, int64_t, int64_t k) {
    const auto key = static_cast<int64_t>(segments.keys[k]);
    return key < (k > 0 ? static_cast<int64_t>(segments.keys[k - 1]) : 0) || key >= segments.count;
  }
};

inline constexpr int64_t no_bad_entry = (cuda::std::numeric_limits<int64_t>::max)();

template <class Segments>
struct bad_entry {
  Segments segments;
  int64_t items;
  GRIDFOLD_HOST_DEVICE int64_t operator()(int64_t k) const {
    return segment_rules<Segments>::is_bad(segments, items, k) ? k : int64_t{no_bad_entry};
  }
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Segments>
status check_entries(const Segments& segments, int64_t item_count, workspace_ref workspace,
                     const launch_request& asked) {
  using rules = segment_rules<Segments>;
  const auto entries =
      gridfold::generate(rules::entries(segments, item_count), bad_entry<Segments>{segments, item_count});
  GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace));
  auto* found = reinterpret_cast<int64_t*>(workspace_layout(workspace).header().cell);
  const array_job<cuda::std::remove_const_t<decltype(entries)>, minimum, int64_t*> job{entries, {}, found};
  launch_request request;
  request.stream = asked.stream;
  request.dependent_launch = asked.dependent_launch;
  GRIDFOLD_DETAIL_TRY(detail::launch_job(job, workspace, request));

  int64_t first = 0;
  GRIDFOLD_DETAIL_TRY(from_cuda(cudaMemcpyAsync(&first, found, sizeof first, cudaMemcpyDeviceToHost, asked.stream),
                                "checking segments"));
  GRIDFOLD_DETAIL_TRY(from_cuda(cudaStreamSynchronize(asked.stream), "checking segments"));
  if (first != no_bad_entry) return fault(cudaErrorInvalidValue, rules::entry, first, rules::fault);
  return {};
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Checks segments in device memory against a range of `item_count` items. A failure names the first bad entry.
/// Unlike a launcher, it waits for the stream.
template <class Segments>
status check_segments(const Segments& segments, int64_t item_count, workspace_ref workspace,
                      const launch_options& options = {}) {
  if constexpr (detail::check_segment_form<Segments>()) {
    if (item_count < 0) return detail::negative_count(item_count);
    GRIDFOLD_DETAIL_TRY(detail::check_segment_arguments(segments, item_count));
    if constexpr (!detail::is_fixed<Segments>) {
      GRIDFOLD_DETAIL_TRY(detail::check_entries(segments, item_count, workspace, request_of(options)));
    }
  }
  return {};
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
