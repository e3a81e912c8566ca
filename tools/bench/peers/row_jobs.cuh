// Hand-written RMSNorm with FP8 output, GroupNorm, Gumbel sampling and the peaks of columns.
#pragma once

#include "norms.cuh"

#include <cuda_fp8.h>
#include <support/clusters.cuh>

namespace peers {

using fp8 = __nv_fp8_e4m3;

struct quantize_args {
  const bf16 *x, *weight;
  fp8* codes;
  float* scales;
  int width;
};

// Stores the scale for items of at most this magnitude, and gives the factor that turns them into codes.
__device__ __forceinline__ float store_scale(float peak, float* place, bool is_writer) {
  const float scale = fmaxf(peak, 1e-10F) * (1 / 448.0F);
  if (is_writer) *place = scale;
  return __fdividef(1, scale);
}

__device__ __forceinline__ void store_codes(fp8* row, int index, const floats& values, float factor) {
  const auto pair = [&](int j) -> unsigned {
    return __nv_cvt_float2_to_fp8x2({values.at[j] * factor, values.at[j + 1] * factor}, __NV_SATFINITE, __NV_E4M3);
  };
  reinterpret_cast<uint2*>(row)[index] = {pair(0) | pair(2) << 16, pair(4) | pair(6) << 16};
}

// Multiplies the values by the weights, and gives their largest magnitude, or `peak` if that is more.
__device__ __forceinline__ float weigh(floats& values, packed weights, float peak) {
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    values.at[j] *= widen(weights).at[j];
    peak = fmaxf(peak, fabsf(values.at[j]));
  }
  return peak;
}

template <int Packs>
__device__ __forceinline__ void load_with_weights(const quantize_args& args, packed* x, packed* weight) {
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (const int i = threadIdx.x + k * blockDim.x; 8 * i < args.width) {
      x[k] = load_constant_pack(args.x + size_t(blockIdx.x) * args.width, i);
      weight[k] = load_constant_pack(args.weight, i);
    }
  }
}

// A scale for each row. One exchange carries the sum of squares and the peak.
template <int Packs>
__global__ void quantize_row(quantize_args args) {
  __shared__ float2 scratch[32];
  packed x[Packs] = {}, weight[Packs] = {};
  load_with_weights<Packs>(args, x, weight);
  floats values[Packs];
  float squares = 0, peak = 0;
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    values[k] = widen(x[k]);
    for (const float value : values[k].at) squares += value * value;
    peak = weigh(values[k], weight[k], peak);
  }
  const unsigned lane = threadIdx.x % 32;
  squares = warp_sum(squares), peak = warp_max(peak);
  if (lane == 0) scratch[threadIdx.x / 32] = {squares, peak};
  __syncthreads();
  const float2 part = lane < blockDim.x / 32 ? scratch[lane] : float2{0, 0};
  const float norm = rsqrtf(warp_sum(part.x) / args.width + norm_epsilon);
  const float factor = norm * store_scale(warp_max(part.y) * norm, args.scales + blockIdx.x, threadIdx.x == 0);
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (const int i = threadIdx.x + k * blockDim.x; 8 * i < args.width)
      store_codes(args.codes + size_t(blockIdx.x) * args.width, i, values[k], factor);
  }
}

// A scale for each 128 items, which are the packs of 16 lanes.
template <int Packs>
__global__ void quantize_groups(quantize_args args) {
  __shared__ float scratch[32];
  const size_t start = size_t(blockIdx.x) * args.width;
  packed x[Packs] = {}, weight[Packs] = {};
  load_with_weights<Packs>(args, x, weight);
  float squares = 0;
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    const floats values = widen(x[k]);
    for (const float value : values.at) squares += value * value;
  }
  const float norm = rsqrtf(block_sum(squares, scratch) / args.width + norm_epsilon);
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    const int i = threadIdx.x + k * blockDim.x;
    floats values = widen(x[k]);
    const float peak = warp_max<16>(weigh(values, weight[k], 0)) * norm;
    const float factor =
        norm * store_scale(peak, args.scales + (start + 8 * i) / 128, 8 * i < args.width && i % 16 == 0);
    if (8 * i < args.width) store_codes(args.codes + start, i, values, factor);
  }
}

// NCHW, with this many groups in a sample.
inline constexpr int norm_groups = 32;
struct group_norm_args {
  const bf16 *x, *weight, *bias;
  bf16* y;
  int channels, pixels; // of one group, and of one channel
};

__device__ __forceinline__ float silu(float value) { return __fdividef(value, 1 + __expf(-value)); }

// A cluster holds one group. The pixels are a multiple of 8, so a pack has one channel.
template <int Packs>
__global__ void __launch_bounds__(1024) group_norm([[maybe_unused]] group_norm_args args) {
#ifdef SUPPORT_HAS_CLUSTERS
  __shared__ float2 scratch[32], totals[32];
  const auto cluster = cg::this_cluster();
  cluster.barrier_arrive();
  const unsigned count = args.channels * args.pixels, group = cg::this_grid().cluster_index().x;
  const size_t start = size_t(group) * count;
  const auto index = [&](int k) { return cluster.thread_rank() + k * cluster.num_threads(); };
  packed held[Packs];
#pragma unroll
  for (int k = 0; k < Packs; ++k)
    if (8 * index(k) < count) held[k] = load_constant_pack(args.x + start, index(k));
  const float origin = args.x[start];
  float2 sums{0, 0};
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (8 * index(k) >= count) continue;
    const floats values = widen(held[k]);
    for (const float value : values.at) sums.x += value - origin, sums.y += (value - origin) * (value - origin);
  }
  sums = block_sum(sums, scratch);
  cluster.barrier_wait();
  if (threadIdx.x < cluster.num_blocks()) *cluster.map_shared_rank(totals + cluster.block_rank(), threadIdx.x) = sums;
  cluster.sync();
  sums = threadIdx.x % 32 < cluster.num_blocks() ? totals[threadIdx.x % 32] : float2{0, 0};
  const float mean = warp_sum(sums.x) / count, scale = rsqrtf(warp_sum(sums.y) / count - mean * mean + norm_epsilon);
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (8 * index(k) >= count) continue;
    const int channel = group % norm_groups * args.channels + 8 * index(k) / args.pixels;
    const float a = scale * float(args.weight[channel]), b = float(args.bias[channel]) - (origin + mean) * a;
    floats values = widen(held[k]);
    for (float& value : values.at) value = silu(value * a + b);
    store_pack(args.y + start, index(k), narrow(values));
  }
#endif
}

struct sample_args {
  const float* logits;
  int* tokens;
  int vocabulary; // a multiple of 4
  float inverse_temperature;
};

// Gumbel noise from a hash of the row and the token. __logf is too coarse near 1, where the winners are.
__device__ __forceinline__ float gumbel(unsigned row, unsigned token) {
  unsigned bits = (row * 0x9e3779b9 + token) * 0x7feb352d;
  bits = (bits ^ bits >> 15) * 0x846ca68b;
  const float u = ((bits ^ bits >> 16) >> 9) * 0x1p-23F + 0x1p-24F;
  return -__logf(u < 0.03F ? u * (1 + u * (0.5F + u * (1 / 3.0F))) : -__logf(1 - u));
}

// A cluster takes a row.
template <int Unroll>
__global__ void __launch_bounds__(1024) gumbel_sample([[maybe_unused]] sample_args args) {
#ifdef SUPPORT_HAS_CLUSTERS
  __shared__ float values[2][32];
  __shared__ int indices[2][32];
  const auto cluster = cg::this_cluster();
  cluster.barrier_arrive();
  const unsigned row = cg::this_grid().cluster_index().x, lane = threadIdx.x % 32;
  const auto* logits = reinterpret_cast<const float4*>(args.logits + size_t(row) * args.vocabulary);
  float best = -INFINITY;
  int token = 0;
#pragma unroll Unroll
  for (int i = cluster.thread_rank(); i < args.vocabulary / 4; i += cluster.num_threads()) {
    const float4 four = __ldg(logits + i);
    const float logit[] = {four.x, four.y, four.z, four.w};
    for (int j = 0; j < 4; ++j) {
      const float key = logit[j] * args.inverse_temperature + gumbel(row, 4 * i + j);
      if (key > best) best = key, token = 4 * i + j;
    }
  }
  const auto agree = [&] {
    const float peak = warp_max(best);
    token = __reduce_min_sync(all_lanes, best == peak ? token : INT32_MAX), best = peak;
  };
  const auto gather = [&](int level, unsigned count) {
    best = lane < count ? values[level][lane] : -INFINITY, token = indices[level][lane];
    agree();
  };
  agree();
  if (lane == 0) values[0][threadIdx.x / 32] = best, indices[0][threadIdx.x / 32] = token;
  __syncthreads();
  gather(0, blockDim.x / 32);
  cluster.barrier_wait();
  if (threadIdx.x == 0) {
    *cluster.map_shared_rank(&values[1][cluster.block_rank()], 0) = best;
    *cluster.map_shared_rank(&indices[1][cluster.block_rank()], 0) = token;
  }
  cluster.sync();
  if (cluster.thread_rank() >= 32) return;
  gather(1, cluster.num_blocks());
  if (lane == 0) args.tokens[row] = token;
#endif
}

// The grid is (columns / 256, any) blocks of 32 x Lines threads. The peaks start at zero. Magnitudes order as integers.
template <int Lines>
__global__ void column_peaks(const bf16* x, int rows, int columns, float* peaks) {
  __shared__ uint4 tile[Lines][32];
  uint4 best{};
#pragma unroll 8
  for (int row = blockIdx.y * Lines + threadIdx.y; row < rows; row += gridDim.y * Lines) {
    const uint4 v = __ldg(reinterpret_cast<const uint4*>(x + size_t(row) * columns) + blockIdx.x * 32 + threadIdx.x);
    constexpr unsigned mask = 0x7fff7fff;
    best = {__vmaxu2(best.x, v.x & mask), __vmaxu2(best.y, v.y & mask), __vmaxu2(best.z, v.z & mask),
            __vmaxu2(best.w, v.w & mask)};
  }
  tile[threadIdx.y][threadIdx.x] = best;
  __syncthreads();
  const int column = threadIdx.y * 32 + threadIdx.x;
  unsigned peak = 0;
  for (const auto& line : tile) peak = max(peak, unsigned{reinterpret_cast<const std::uint16_t*>(line)[column]});
  atomicMax(reinterpret_cast<unsigned*>(peaks) + blockIdx.x * 256 + column, peak << 16);
}

} // namespace peers
