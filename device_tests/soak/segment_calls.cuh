// Calls of segmented_reduce and reduce_by_key, and the checks that their launchers share.
#pragma once

#include "job.cuh"

namespace soak {

struct check_segment {
  call c;
  segmentation parts;

  __device__ void operator()(int64_t s, int total) const {
    c.deliver(s >= 0 && s < parts.segments && is_sum_between(total, parts.start_of(s), parts.start_of(s + 1)), s);
  }
};

// `segments` describes `parts` to the library.
template <class Group, class Segments, class... Relaxed>
__device__ void segmented_call(const Group& group, const job& j, const segmentation& parts, const Segments& segments,
                               Relaxed... relaxed) {
  const verb what =
      cuda::std::is_same_v<Segments, gf::segment_plan_ref> ? verb::planned_reduce : verb::segmented_reduce;
  const call c =
      j.begin(group, what, parts.segments, static_cast<int>(parts.given_as), parts.segments, parts.items, parts.length);
  gf::segmented_reduce(group, gf::items(j.items, parts.items), segments, gf::sum{}, check_segment{c, parts}, j.ws,
                       relaxed...);
}

// Every block does all the work, so it takes the plan only if that is small, and otherwise some of the offsets.
__device__ inline void block_segmented_call(const job& j, dice d) {
  const auto block = cg::this_thread_block();
  if (d.heads() && j.planned.items <= 64 * size_of(block))
    return segmented_call(block, j, j.planned, j.plan, gf::relaxed);
  segmentation some = j.parts;
  some.segments = d.skewed(min(j.parts.segments, 4 * size_of(block)), 4);
  some.offsets += d.below(j.parts.segments - some.segments + 1);
  segmented_call(block, j, some, gf::offsets(some.offsets, some.segments));
}

template <class Warp>
__device__ void warp_segmented_call(const Warp& warp, const job& j, dice d) {
  const int items = d.skewed(2048, 6), length = 1 + d.skewed(600, 8);
  segmented_call(warp, j, segmentation::fixed(items, length), gf::fixed_length(length));
}

// The rows of `parts`, of which each has its number plus the column's. They all gather the first items.
struct matrix_rows {
  struct zeros {
    using value_type = int;
    using difference_type = int64_t;
    __host__ __device__ zeros operator+(int64_t) const { return {}; }
    __host__ __device__ int operator*() const { return 0; }
  };
  struct add_row {
    __host__ __device__ int operator()(int64_t row, int64_t, int item) const { return static_cast<int>(row) + item; }
  };

  segmentation parts;
  int columns;
  call c{};

  __host__ __device__ matrix_rows(const segmentation& given, int most_items, dice& d)
      : parts(given), columns(1 + d.skewed(most_items / (given.items + given.segments + most_items / 600 + 1), 3)) {}

  [[nodiscard]] __host__ __device__ auto matrix(const int* items) const {
    return gf::matrix(items, 1, columns).gather(zeros{}, parts.items).enumerate().map(add_row{});
  }
  __device__ void operator()(int64_t s, int64_t column, int total) const {
    const int start = parts.start_of(s), end = parts.start_of(s + 1);
    const auto of_rows = static_cast<int>(total - (end - start) * column);
    c.deliver(column >= 0 && column < columns && is_sum_between(of_rows, start, end), s);
  }
};

__device__ inline void matrix_call(const job& j, dice d) {
  const auto grid = cg::this_grid();
  matrix_rows rows(j.parts, 64 * size_of(grid), d);
  const segmentation& parts = rows.parts;
  rows.c = j.begin(grid, verb::matrix_segments, parts.segments * rows.columns, static_cast<int>(form::offsets),
                   parts.segments, parts.items, rows.columns);
  const auto segments = gf::offsets(parts.offsets, parts.segments);
  if (d.heads()) return gf::segmented_reduce(grid, rows.matrix(j.items), segments, gf::sum{}, rows, j.ws);
  gf::segmented_reduce(grid, rows.matrix(j.items), segments, gf::sum{}, rows, j.ws, gf::relaxed);
}

// Item i has the key i % keys.
struct as_pair {
  int keys;
  uint64_t seed;

  __host__ __device__ cuda::std::tuple<int, float> operator()(int i) const {
    lag_at(i, seed);
    return {i % keys, static_cast<float>(i)};
  }
};

// A float sum by key is exact, and rounded once.
struct check_key {
  call c;
  int items, keys;

  __device__ void operator()(int64_t key, float total) const {
    const int64_t own = (items - key + keys - 1) / keys;
    const int64_t exact = key * own + own * (own - 1) / 2 * keys;
    c.deliver(key >= 0 && key < keys && total == static_cast<float>(exact), key);
  }
};

__device__ inline void keyed_call(const job& j, dice d) {
  const auto grid = cg::this_grid();
  const int keys = 1 + d.skewed(5000, 12), count = min(j.parts.items, 64 * size_of(grid));
  const check_key out{j.begin(grid, verb::reduce_by_key, keys, count, keys), count, keys};
  gf::reduce_by_key(grid, gf::items(j.items, count).map(as_pair{keys, d.next()}), keys, gf::sum{}, out, j.ws);
}

} // namespace soak
