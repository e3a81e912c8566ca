// Segments that are known to be short need no merge path and no carries: each gets a few lanes to itself.
// These are for the library's own kernels, which have one dimension and whole warps.
#pragma once

#include <gridfold/fold/range_fold.cuh>
#include <gridfold/segments/merge_path.cuh>

namespace gridfold::detail {

// One lane's share of `count` items from `begin`, when `lanes` lanes take turns at them.
template <int Batch, class Range, class R>
GRIDFOLD_DEVICE state_t<R> fold_share(const Range& range, const R& reducer, int64_t begin, int count, int lane,
                                      int lanes) {
  state_t<R> total = reducer.identity();
  GRIDFOLD_NO_UNROLL
  for (int first = lane; first < count; first += Batch * lanes) {
    const int64_t position = begin + first;
    const auto states = make_pack<Batch>([&](int k) {
      state_t<R> one = reducer.identity();
      if (k * lanes < count - first)
        one = detail::lift(reducer, range.stage(range.source(position + k * lanes)), position + k * lanes);
      return one;
    });
    total = detail::fast_combine(reducer, total, detail::fold_tree<Batch>(reducer, [&](int k) { return states[k]; }));
  }
  return total;
}

template <int Lanes, class Range, class Carries>
GRIDFOLD_DEVICE void fold_fixed_by(const Range& range, fixed_ends ends, int64_t segments, const Carries& carries) {
  const int lane = static_cast<int>(threadIdx.x % Lanes);
  const int own = static_cast<int>(threadIdx.x / Lanes);
  const unsigned per_block = blockDim.x / Lanes;
  GRIDFOLD_NO_UNROLL
  for (int64_t first = int64_t{blockIdx.x} * per_block; first < segments; first += int64_t{gridDim.x} * per_block) {
    const int64_t begin = (first + own) * static_cast<int>(ends.length);
    const int count = static_cast<int>(min_of(ends.items - begin, ends.length)); // negative past the last segment
    const auto share = detail::fold_share<tuning::direct_batch>(range, carries.inner, begin, count, lane, Lanes);
    const auto total = detail::fold_by_butterfly<1, Lanes>(all_lanes, carries.inner, share);
    if (lane == 0 && count > 0) carries.emit(first + own, begin, begin + count, total);
  }
}

// The lanes are a constant in each case, which makes the loads' offsets constants too.
template <int Log2 = 0, class Range, class Carries>
GRIDFOLD_DEVICE void fold_fixed_by_lanes(const Range& range, fixed_ends ends, int64_t segments, int lanes_log2,
                                         const Carries& carries) {
  if (lanes_log2 == Log2) {
    detail::fold_fixed_by<1 << Log2>(range, ends, segments, carries);
  } else if constexpr (Log2 < 5) {
    detail::fold_fixed_by_lanes<Log2 + 1>(range, ends, segments, lanes_log2, carries);
  }
}

// Every block reads all of a few offsets, so all come to the same answer. If no segment is long, a warp takes each.
template <class Range, class Offset, class Carries>
GRIDFOLD_DEVICE bool fold_if_all_short(const Range& range, const offset_segments<Offset>& segments,
                                       const Carries& carries) {
  const int count = static_cast<int>(segments.count);
  const int64_t items = detail::count_of(range);
  const auto offset = [&](int k) { return static_cast<int64_t>(segments.offsets[k]); };
  int segment =
      static_cast<int>(min_of<uint64_t>((uint64_t{blockIdx.x} * blockDim.x + threadIdx.x) / warp_size, count));
  const int warps_in_grid = static_cast<int>(min_of<uint64_t>(uint64_t{gridDim.x} * (blockDim.x / warp_size), count));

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
  if (__syncthreads_or(unsuitable) != 0) return false;

  const int lane = static_cast<int>(threadIdx.x % warp_size);
  GRIDFOLD_NO_UNROLL
  for (; segment < count; segment += warps_in_grid) {
    const int64_t begin = offset(segment);
    const int64_t end = offset(segment + 1);
    constexpr int batch =
        sizeof(state_t<decltype(carries.inner)>) <= 8 ? 2 * tuning::direct_batch : tuning::direct_batch / 2;
    const auto share =
        detail::fold_share<batch>(range, carries.inner, begin, static_cast<int>(end - begin), lane, warp_size);
    const auto total = detail::warp_fold(full_warp{}, carries.inner, share);
    if (lane == 0) carries.emit(segment, begin, end, total);
  }
  return true;
}

} // namespace gridfold::detail
