// Segments that are known to be short need no merge path and no carries: each gets a few lanes to itself.
// These are for the library's own kernels, which have one dimension and whole warps.
#pragma once

#include <gridfold/fold/range_fold.cuh>
#include <gridfold/segments/merge_path.cuh>

namespace gridfold::detail {

// Lanes lanes take turns at the items of each segment, Batch each at a time. extent_at(segment) says where those lie,
// and gives no items past the last segment.
template <int Lanes, int Batch, class Range, class ExtentAt, class Carries>
GRIDFOLD_DEVICE void fold_short_segments(const Range& range, int64_t segments, const ExtentAt& extent_at,
                                         const Carries& carries) {
  const auto& reducer = carries.inner;
  const int lane = static_cast<int>(threadIdx.x % Lanes);
  const int own = static_cast<int>(threadIdx.x / Lanes);
  const unsigned per_block = blockDim.x / Lanes;
  GRIDFOLD_NO_UNROLL
  for (int64_t first = int64_t{blockIdx.x} * per_block; first < segments; first += int64_t{gridDim.x} * per_block) {
    const extent items = extent_at(first + own);
    const int count = static_cast<int>(items.length);
    auto total = reducer.identity();
    GRIDFOLD_NO_UNROLL
    for (int next = lane; next < count; next += Batch * Lanes) {
      const int64_t position = items.begin + next;
      total = detail::absorb_states(reducer, total,
                                    detail::lift_items<Batch>(
                                        reducer, position, Lanes, [&](int k) { return k * Lanes < count - next; },
                                        [&](int k) { return detail::staged_item(range, position + k * Lanes); }));
    }
    if constexpr (Lanes == warp_size) {
      total = detail::warp_fold(full_warp{}, reducer, total);
    } else { // with the whole warp's mask, which is a constant
      total = detail::fold_by_butterfly<1, Lanes>(all_lanes, reducer, total);
    }
    if (lane == 0 && first + own < segments) carries.emit(first + own, items.begin, items.begin + count, total);
  }
}

// The lanes are a constant in each case, which makes the loads' offsets constants too.
template <int Log2 = 0, class Range, class Carries>
GRIDFOLD_DEVICE void fold_fixed_by_lanes(const Range& range, int length, int64_t segments, int lanes_log2,
                                         const Carries& carries) {
  if (lanes_log2 == Log2) {
    const auto extent_at = [&](int64_t segment) { return extent_of(fixed_segments{length}, segment, range.count); };
    detail::fold_short_segments<1 << Log2, tuning::direct_batch>(range, segments, extent_at, carries);
  } else if constexpr (Log2 < 5) {
    detail::fold_fixed_by_lanes<Log2 + 1>(range, length, segments, lanes_log2, carries);
  }
}

// Every block reads all of a few offsets, so all come to the same answer. If no segment is long, a warp takes each.
template <class Range, class Offset, class Carries>
GRIDFOLD_DEVICE bool fold_if_all_short(const Range& range, const offset_segments<Offset>& segments,
                                       const Carries& carries) {
  const int count = static_cast<int>(segments.count);
  const int64_t items = detail::count_of(range);
  const auto offset = [&](int k) { return static_cast<int64_t>(segments.offsets[k]); };

  bool unsuitable = false;
  GRIDFOLD_NO_UNROLL
  for (int first = static_cast<int>(threadIdx.x); first < count; first += 4 * static_cast<int>(blockDim.x)) {
    GRIDFOLD_UNROLL
    for (int j = 0; j < 4; ++j) {
      const int k = min_of(first + j * static_cast<int>(blockDim.x), count - 1);
      const auto begin = static_cast<uint64_t>(offset(k)); // a negative one comes out too large
      const auto end = static_cast<uint64_t>(offset(k + 1));
      unsuitable |=
          !all_of(begin <= end, end <= static_cast<uint64_t>(items), end - begin <= tuning::max_direct_length);
    }
  }
  if (block_scope::sync_any(unsuitable)) return false;

  const auto extent_at = [&](int64_t segment) -> extent {
    if (segment >= count) return {};
    const int64_t begin = offset(static_cast<int>(segment));
    return {begin, offset(static_cast<int>(segment) + 1) - begin};
  };
  constexpr int batch =
      sizeof(state_t<decltype(carries.inner)>) <= 8 ? 2 * tuning::direct_batch : tuning::direct_batch / 2;
  detail::fold_short_segments<warp_size, batch>(range, count, extent_at, carries);
  return true;
}

} // namespace gridfold::detail
