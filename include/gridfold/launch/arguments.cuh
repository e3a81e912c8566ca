// Checks of a launcher's arguments, shared by the host and the device.
#pragma once

#include <gridfold/core/status.cuh>
#include <gridfold/input/range.cuh>

namespace gridfold::detail {

template <class Items>
GRIDFOLD_HOST_DEVICE constexpr bool check_range() {
  static_assert(is_range<Items>,
                "gridfold: a launcher takes a range: pass gridfold::items(pointer, count), gridfold::items(matrix) or "
                "gridfold::generate(count, f)");
  return is_range<Items>;
}

template <class Stage>
GRIDFOLD_HOST_DEVICE constexpr bool check_visible() {
  static_assert(!Stage::hides_type,
                "gridfold: host code cannot see what a __device__ lambda returns. Mark it __host__ __device__, give it "
                "a trailing return type, or wrap it in cuda::proclaim_return_type");
  return !Stage::hides_type;
}

template <class Items>
GRIDFOLD_HOST_DEVICE constexpr bool check_host_range() {
  if constexpr (check_range<Items>()) {
    return check_visible<typename Items::stage_type>();
  } else {
    return false;
  }
}

// The range's count, or -1 if it is in device memory.
template <class Range>
GRIDFOLD_HOST_DEVICE int64_t known_count([[maybe_unused]] const Range& items) {
  if constexpr (is_count_in_memory<typename Range::count_type>) {
    return -1;
  } else {
    return items.count;
  }
}

GRIDFOLD_HOST_DEVICE fault negative_count(int64_t count) {
  if (count == mismatched_count) return fault(cudaErrorInvalidValue, "the zipped ranges differ in their counts");
  return fault(cudaErrorInvalidValue, "the count is negative: ", count);
}

GRIDFOLD_HOST_DEVICE fault check_part(int64_t count) { return count < 0 ? negative_count(count) : fault(); }

template <class Integer>
GRIDFOLD_HOST_DEVICE fault check_part(const count_in_memory<Integer>& count) {
  return count.pointer == nullptr ? fault(cudaErrorInvalidValue, "device_count has a null pointer") : fault();
}

template <class Integer>
GRIDFOLD_HOST_DEVICE fault check_part(const listed_counts<Integer>& list) {
  return list.arrays < 0 ? fault(cudaErrorInvalidValue, "concat's array count is negative, or above 2^30") : fault();
}

// `count` is negative if only the device knows it.
template <class Source>
GRIDFOLD_HOST_DEVICE fault check_part([[maybe_unused]] const Source& source, [[maybe_unused]] int64_t count) {
  if constexpr (has_first_item<Source>) {
    constexpr size_t alignment = alignof(typename Source::raw);
    if (source.first == nullptr && count != 0)
      return fault(cudaErrorInvalidValue, "the items' pointer is null, and their count is not zero");
    if (reinterpret_cast<cuda::std::uintptr_t>(source.first) % alignment != 0)
      return fault(cudaErrorMisalignedAddress, "the items' pointer is not aligned to their type's ", alignment,
                   " bytes");
  }
  return {};
}

template <class T, class Integer>
GRIDFOLD_HOST_DEVICE fault check_part(const list_source<T, Integer>& source, int64_t) {
  if (source.list.arrays != 0 && (source.pointers == nullptr || source.list.counts == nullptr))
    return fault(cudaErrorInvalidValue, "one of concat's lists is null, and its array count is not zero");
  return {};
}

template <class Range>
GRIDFOLD_HOST_DEVICE fault check_items(const Range& items) {
  fault first;
  const auto note = [&](const fault& found) {
    if (first.ok()) first = found;
  };
  detail::each_count(items.count, [&](const auto& count) { note(detail::check_part(count)); });
  detail::each_source(items.source,
                      [&](const auto& source) { note(detail::check_part(source, detail::known_count(items))); });
  return first;
}

template <class Out>
GRIDFOLD_HOST_DEVICE fault check_out([[maybe_unused]] const Out& out) {
  if constexpr (cuda::std::is_pointer_v<Out>) {
    if (out == nullptr) return fault(cudaErrorInvalidValue, "`out` is null");
  }
  return {};
}

} // namespace gridfold::detail
