// check_segments: finds the first bad offset, span or key.
#pragma once

#include <gridfold/launch/array.cuh>
#include <gridfold/segments/launch.cuh>

namespace gridfold {
namespace detail {

// For each kind of segments: how many entries there are, whether one is bad, and what to call it.
template <class Segments>
struct segment_rules;

template <class Offsets>
struct segment_rules<offset_segments<Offsets>> {
  static constexpr const char* entry = "offset ";
  static constexpr const char* fault = " is negative, below the one before it, or past the end of the items";
  GRIDFOLD_HOST_DEVICE static int64_t entries(const offset_segments<Offsets>& segments, int64_t) {
    return segments.count > 0 ? segments.count + 1 : 0;
  }
  GRIDFOLD_HOST_DEVICE static bool is_bad(const offset_segments<Offsets>& segments, int64_t items, int64_t k) {
    const auto offset = detail::integer_at(segments.offsets, k);
    return offset < (k > 0 ? detail::integer_at(segments.offsets, k - 1) : 0) || offset > items;
  }
};

template <class Starts, class Lengths>
struct segment_rules<span_segments<Starts, Lengths>> {
  static constexpr const char* entry = "span ";
  static constexpr const char* fault = " has a negative start or length, or passes the end of the items";
  GRIDFOLD_HOST_DEVICE static int64_t entries(const span_segments<Starts, Lengths>& segments, int64_t) {
    return segments.count;
  }
  GRIDFOLD_HOST_DEVICE static bool is_bad(const span_segments<Starts, Lengths>& segments, int64_t items, int64_t k) {
    const auto start = detail::integer_at(segments.starts, k);
    const auto length = detail::integer_at(segments.lengths, k);
    return start < 0 || length < 0 || length > items - start;
  }
};

template <class Keys>
struct segment_rules<key_segments<Keys>> {
  static constexpr const char* entry = "key ";
  static constexpr const char* fault = " is below the one before it, or not below the key count";
  GRIDFOLD_HOST_DEVICE static int64_t entries(const key_segments<Keys>&, int64_t items) { return items; }
  GRIDFOLD_HOST_DEVICE static bool is_bad(const key_segments<Keys>& segments, int64_t, int64_t k) {
    const int64_t key = detail::key_at(segments.keys, k);
    return key < (k > 0 ? detail::key_at(segments.keys, k - 1) : -1) || key >= segments.count;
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

template <class Segments>
fault bad_entry_fault(int64_t entry) {
  return fault(cudaErrorInvalidValue, segment_rules<Segments>::entry, entry, segment_rules<Segments>::fault);
}

inline namespace GRIDFOLD_DETAIL_ABI {

// Waits for the stream.
template <class T>
status read_from_device(const T* from, T& to, cudaStream_t stream) {
  GRIDFOLD_DETAIL_TRY(
      from_cuda(cudaMemcpyAsync(&to, from, sizeof to, cudaMemcpyDeviceToHost, stream), "checking segments"));
  return from_cuda(cudaStreamSynchronize(stream), "checking segments");
}

// Checks the arguments, and then gives the status of check(segments), with their count read if it is in memory.
template <class Segments, class Check>
status with_known_count(const Segments& segments, int64_t item_count, cudaStream_t stream, const Check& check) {
  if (item_count < 0) return negative_count(item_count);
  GRIDFOLD_DETAIL_TRY(detail::check_segment_arguments(segments, item_count));
  if constexpr (has_known_count<Segments>) {
    return check(segments);
  } else {
    cuda::std::decay_t<decltype(*segments.count.pointer)> count{};
    GRIDFOLD_DETAIL_TRY(detail::read_from_device(segments.count.pointer, count, stream));
    return detail::with_known_count(detail::recounted(segments, static_cast<int64_t>(count)), item_count, stream,
                                    check);
  }
}

template <class Segments>
status check_entries(const Segments& segments, int64_t item_count, workspace_ref workspace,
                     const launch_request& asked) {
  using rules = segment_rules<Segments>;
  const auto entries =
      gridfold::generate(rules::entries(segments, item_count), bad_entry<Segments>{segments, item_count});
  GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace));
  auto* found = reinterpret_cast<int64_t*>(workspace_layout(workspace).header().atomic_target);
  const array_job<cuda::std::remove_const_t<decltype(entries)>, minimum, int64_t*> job{entries, {}, found};
  launch_request request;
  request.stream = asked.stream;
  request.dependent_launch = asked.dependent_launch;
  GRIDFOLD_DETAIL_TRY(detail::launch_job(job, workspace, request));

  int64_t first = 0;
  GRIDFOLD_DETAIL_TRY(detail::read_from_device(found, first, asked.stream));
  if (first != no_bad_entry) return bad_entry_fault<Segments>(first);
  return {};
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Checks segments in device memory against a range of `item_count` items. A failure names the first bad entry.
/// Unlike a launcher, it waits for the stream.
template <class Described>
status check_segments(const Described& described, int64_t item_count, const detail::workspace_use& workspace,
                      const launch_options& options = {}) {
  using Segments = detail::segments_in<Described>;
  if constexpr (detail::check_segment_form<Segments>()) {
    const Segments& segments = described;
    const detail::launch_request& request = request_of(options);
    return detail::with_known_count(segments, item_count, request.stream, [&]([[maybe_unused]] const auto& counted) {
      if constexpr (detail::is_fixed<Segments> || detail::is_planned<Segments>) {
        return status{};
      } else {
        return detail::in_stream_order(workspace, request.stream, [&] {
          return detail::check_entries(counted, item_count, workspace.ref(), request);
        });
      }
    });
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
