// Hand-written top-k: the columns of the largest items, largest first. The lower column wins a tie.
#pragma once

#include "packs.cuh"

namespace peers {

// One warp per row. Fast because the row stays in registers and each of the eight rounds is only shuffles.
static __global__ void warp_top8_of_256(const float* x, int rows, int* out) {
  const int lane = threadIdx.x % 32, row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  if (row >= rows) return;
  float held[8];
#pragma unroll
  for (int j = 0; j < 8; ++j) held[j] = x[row * 256 + j * 32 + lane];
  int result = 0; // lane k keeps the winner of round k
#pragma unroll
  for (int round = 0; round < 8; ++round) {
    float best = held[0];
    int column = lane;
#pragma unroll
    for (int j = 1; j < 8; ++j) {
      if (held[j] > best) {
        best = held[j];
        column = j * 32 + lane;
      }
    }
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) {
      const float other = __shfl_xor_sync(all_lanes, best, distance);
      const int other_column = __shfl_xor_sync(all_lanes, column, distance);
      if (other > best || (other == best && other_column < column)) {
        best = other;
        column = other_column;
      }
    }
    if (lane == round) result = column;
#pragma unroll
    for (int j = 0; j < 8; ++j)
      if (column == j * 32 + lane) held[j] = -INFINITY;
  }
  if (lane < 8) out[row * 8 + lane] = result;
}

// Keys order by value, then by the inverted column, which is the low word.
__device__ __forceinline__ unsigned long long ranking_key(bf16 value, int column) {
  unsigned bits = __bfloat16_as_ushort(value);
  bits ^= (bits & 0x8000) ? 0xffff : 0x8000;
  return static_cast<unsigned long long>(bits) << 32 | ~unsigned(column);
}

inline constexpr int top_k_threads = 1024;

// One block per row. Fast because the K-th largest of the 32 warp maxima is a threshold that few items reach, and only
// those are ranked. There is no fallback: the result is wrong if more than `capacity` reach it, as in a row of equal
// items.
template <int K>
__global__ void __launch_bounds__(top_k_threads) block_top_k(const bf16* x, int width, int* out) {
  static_assert(K <= top_k_threads / 32, "the threshold needs K warps");
  constexpr int capacity = 2048;
  __shared__ float warp_maxima[32], shared_threshold;
  __shared__ unsigned long long candidates[capacity];
  __shared__ int gathered;
  const bf16* row = x + size_t(blockIdx.x) * width;
  const int thread = threadIdx.x;

  float thread_max = -INFINITY;
#pragma unroll 4
  for (int i = thread; i < width / 8; i += top_k_threads) thread_max = fmaxf(thread_max, pack_max(load_pack(row, i)));
  const float maximum = warp_max(thread_max);
  if (thread % 32 == 0) warp_maxima[thread / 32] = maximum;
  if (thread == 0) gathered = 0;
  __syncthreads();

  if (thread < 32) {
    int rank = 0;
    for (int j = 0; j < 32; ++j)
      rank += warp_maxima[j] > warp_maxima[thread] || (warp_maxima[j] == warp_maxima[thread] && j < thread);
    if (rank == K - 1) shared_threshold = warp_maxima[thread];
  }
  __syncthreads();

  if (const float threshold = shared_threshold; thread_max >= threshold) {
#pragma unroll 4
    for (int i = thread; i < width / 8; i += top_k_threads) {
      const packed pack = load_pack(row, i);
      if (pack_max(pack) >= threshold) {
        const floats values = widen(pack);
#pragma unroll
        for (int j = 0; j < 8; ++j)
          if (values.at[j] >= threshold)
            candidates[atomicAdd(&gathered, 1) & (capacity - 1)] =
                ranking_key(__float2bfloat16(values.at[j]), i * 8 + j);
      }
    }
  }
  __syncthreads();

  const int count = min(gathered, capacity);
  for (int i = thread; i < count; i += top_k_threads) {
    int rank = 0;
    for (int j = 0; j < count; ++j) rank += candidates[j] > candidates[i];
    if (rank < K) out[blockIdx.x * K + rank] = ~unsigned(candidates[i]);
  }
}

} // namespace peers
