// Hand-written reductions over segments of rows.
#pragma once

#include "packs.cuh"

namespace peers {

// A thread for each segment and column. With `sources`, it takes the mean of the rows that they name.
template <bool Gathers, class T>
__global__ void by_segment_and_column(const T* x, const int* sources, const int* offsets, int segments, int width,
                                      float* out) {
  const unsigned own = blockIdx.x * blockDim.x + threadIdx.x, segment = own / width, column = own % width;
  if (segment >= static_cast<unsigned>(segments)) return;
  const int first = offsets[segment], end = offsets[segment + 1];
  float sum = 0;
#pragma unroll 4
  for (int row = first; row < end; ++row)
    sum += static_cast<float>(x[std::int64_t{Gathers ? sources[row] : row} * width + column]);
  out[own] = Gathers ? sum / static_cast<float>(max(end - first, 1)) : sum;
}

// The same mean, with a warp for each node and four columns for each lane.
static __global__ void neighbours_by_warp(const float4* x, const int* sources, const int* offsets, int nodes, int runs,
                                          float4* out) {
  const unsigned node = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (node >= static_cast<unsigned>(nodes)) return;
  const int first = offsets[node], end = offsets[node + 1];
  const auto degree = static_cast<float>(max(end - first, 1));
  for (int run = static_cast<int>(threadIdx.x % 32); run < runs; run += 32) {
    float4 sum{};
#pragma unroll 4
    for (int edge = first; edge < end; ++edge) {
      const float4 v = __ldg(x + std::int64_t{sources[edge]} * runs + run);
      sum = {sum.x + v.x, sum.y + v.y, sum.z + v.z, sum.w + v.w};
    }
    out[std::int64_t{node} * runs + run] = {sum.x / degree, sum.y / degree, sum.z / degree, sum.w / degree};
  }
}

inline constexpr int norm_groups = 32;

// GroupNorm's statistics in NHWC: each group's sum of offsets from its first item, and of their squares. They start at
// zero. `parts` blocks share a sample. A block has a multiple of channels / 8 threads, and 64 bytes of dynamic shared
// memory for each.
static __global__ void group_sums_nhwc(const bf16* x, int pixels, int channels, int parts, float2* statistics) {
  extern __shared__ float2 by_item[];
  const int packs = channels / 8, per_group = channels / norm_groups, thread = static_cast<int>(threadIdx.x);
  const int lines = static_cast<int>(blockDim.x) / packs, sample = static_cast<int>(blockIdx.x) / parts;
  x += std::int64_t{sample} * pixels * channels;
  float origin[8];
  float2 sums[8] = {};
  for (int k = 0; k < 8; ++k) origin[k] = x[(thread % packs * 8 + k) / per_group * per_group];
#pragma unroll 4
  for (int pixel = static_cast<int>(blockIdx.x) % parts * lines + thread / packs; pixel < pixels;
       pixel += parts * lines) {
    const floats values = widen(load_pack(x + std::int64_t{pixel} * channels, thread % packs));
    for (int k = 0; k < 8; ++k) {
      const float offset = values.at[k] - origin[k];
      sums[k] = {sums[k].x + offset, sums[k].y + offset * offset};
    }
  }
  for (int k = 0; k < 8; ++k) by_item[8 * thread + k] = sums[k];
  __syncthreads();
  const auto add_to = [](float2& total, float2 more) { total = {total.x + more.x, total.y + more.y}; };
  for (int c = thread; c < channels; c += static_cast<int>(blockDim.x)) {
    for (int line = 1; line < lines; ++line) add_to(by_item[c], by_item[line * channels + c]);
  }
  __syncthreads();
  if (thread >= norm_groups) return;
  float2 total{};
  for (int c = 0; c < per_group; ++c) add_to(total, by_item[thread * per_group + c]);
#if __CUDA_ARCH__ >= 900
  atomicAdd(statistics + sample * norm_groups + thread, total);
#else
  atomicAdd(&statistics[sample * norm_groups + thread].x, total.x);
  atomicAdd(&statistics[sample * norm_groups + thread].y, total.y);
#endif
}

inline constexpr int head_size = 128;

// out[head] is the sum over the splits of softmax(lse[head])[split] * parts[head][split].
struct split_attention {
  const float *parts, *lse;
  bf16* out;
  int splits;
};

// Warps warps share a head's splits, and a lane takes four columns. With one warp for a head, a block has four heads.
template <int Warps>
__global__ void merge_splits(split_attention job) {
  __shared__ float4 shares[Warps][32];
  const int lane = static_cast<int>(threadIdx.x % 32), warp = Warps == 1 ? 0 : static_cast<int>(threadIdx.x / 32);
  const std::size_t head = Warps == 1 ? blockIdx.x * 4 + threadIdx.x / 32 : blockIdx.x;
  const float* lse = job.lse + head * job.splits;
  const auto* parts = reinterpret_cast<const float4*>(job.parts + head * job.splits * head_size) + lane;
  float peak = -INFINITY, total = 0;
  for (int s = lane; s < job.splits; s += 32) peak = fmaxf(peak, __ldg(lse + s));
  for (int distance = 16; distance > 0; distance /= 2) peak = fmaxf(peak, __shfl_xor_sync(all_lanes, peak, distance));
  for (int s = lane; s < job.splits; s += 32) total += __expf(__ldg(lse + s) - peak);
  float4 sum{};
  const auto add = [&](float w, float4 v) {
    sum = {sum.x + w * v.x, sum.y + w * v.y, sum.z + w * v.z, sum.w + w * v.w};
  };
#pragma unroll 4
  for (int s = warp; s < job.splits; s += Warps) add(__expf(__ldg(lse + s) - peak), __ldg(parts + s * 32));
  if constexpr (Warps > 1) {
    shares[warp][lane] = sum;
    __syncthreads();
    if (warp > 0) return;
    for (int k = 1; k < Warps; ++k) add(1, shares[k][lane]);
  }
  for (int distance = 16; distance > 0; distance /= 2) total += __shfl_xor_sync(all_lanes, total, distance);
  const float scale = __fdividef(1, total);
  struct alignas(8) four {
    __nv_bfloat162 low, high;
  };
  reinterpret_cast<four*>(job.out + head * head_size)[lane] = {__floats2bfloat162_rn(sum.x * scale, sum.y * scale),
                                                               __floats2bfloat162_rn(sum.z * scale, sum.w * scale)};
}

} // namespace peers
