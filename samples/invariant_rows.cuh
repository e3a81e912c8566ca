// RMSNorm and log-softmax whose bits depend on nothing but the row. Sums are exact, a maximum has no order, and no map
// adds to a product, which the compiler might fuse in one copy of it and not in another.
#pragma once

#include <support/clusters.cuh>
#include <support/rows.cuh>

namespace invariant {

using namespace rows;

struct square {
  __host__ __device__ float operator()(float v) const { return v * v; }
};

struct exp_below {
  float peak;
  __host__ __device__ float operator()(float v) const { return expf(v - peak); }
};

// These two write `count` items of a row, once its totals are known.
template <class Group>
__device__ void write_norm(const Group& group, const bf16* x, const bf16* weight, bf16* y, int count, float squares,
                           int width) {
  const float scale = rsqrtf(squares / static_cast<float>(width) + epsilon);
  const auto pairs = gf::zip(gf::items(x, count), gf::items(weight, count));
  gf::store(group, pairs.map([=](float v, float w) { return v * scale * w; }), y);
}

template <class Group>
__device__ void write_log_softmax(const Group& group, const bf16* x, float* y, int count, float peak, float sum) {
  const float log_sum = logf(sum);
  gf::store(group, gf::items(x, count).map([=](float v) { return (v - peak) - log_sum; }), y);
}

// Who takes a row.
struct by_block {
  __device__ static auto group() { return cg::this_thread_block(); }
  __device__ static std::size_t row() { return blockIdx.x; }
};
#ifdef SUPPORT_HAS_CLUSTERS
struct by_cluster {
  __device__ static auto group() { return cg::this_cluster(); }
  __device__ static std::size_t row() { return cg::this_grid().cluster_index().x; }
};
#else
struct by_cluster : by_block {};
#endif

template <class By>
__global__ void rms_norm(const bf16* x, const bf16* weight, bf16* y, int width) {
  const auto group = By::group();
  const std::size_t start = By::row() * width;
  const float squares = gf::all_reduce(group, gf::items(x + start, width).map(square{}), gf::exact_sum{});
  write_norm(group, x + start, weight, y + start, width, squares, width);
}

template <class By>
__global__ void log_softmax(const bf16* x, float* y, int width) {
  const auto group = By::group();
  const std::size_t start = By::row() * width;
  const auto row = gf::items(x + start, width);
  const float peak = gf::all_reduce(group, row, gf::maximum{});
  const float sum = gf::all_reduce(group, row.map(exp_below{peak}), gf::exact_sum{});
  write_log_softmax(group, x + start, y + start, width, peak, sum);
}

} // namespace invariant
