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

// Routing as in samples/top_k.cuh. A lane has 8 consecutive experts, so four lanes have a group.
template <class Job>
__global__ void route_by_groups([[maybe_unused]] Job job) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  const int token = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (token >= job.tokens) return;
  const auto sigmoid = [](float value) { return __fdividef(1, 1 + __expf(-value)); };
  const float* logits = job.logits + size_t(token) * 256;
  float score[8], first = -INFINITY, second = -INFINITY;
  for (int k = 0; k < 8; k += 4) {
    const float4 four = __ldg(reinterpret_cast<const float4*>(logits + 8 * lane + k));
    const float4 bias = __ldg(reinterpret_cast<const float4*>(job.bias + 8 * lane + k));
    score[k] = sigmoid(four.x) + bias.x;
    score[k + 1] = sigmoid(four.y) + bias.y;
    score[k + 2] = sigmoid(four.z) + bias.z;
    score[k + 3] = sigmoid(four.w) + bias.w;
  }
  for (const float value : score) {
    second = fmaxf(second, fminf(first, value));
    first = fmaxf(first, value);
  }
  for (int distance = 1; distance < 4; distance *= 2) {
    const float other_first = __shfl_xor_sync(all_lanes, first, distance);
    const float other_second = __shfl_xor_sync(all_lanes, second, distance);
    second = fmaxf(fminf(first, other_first), fmaxf(second, other_second));
    first = fmaxf(first, other_first);
  }
  int rank = 0;
  for (int group = 0; group < 8; ++group) {
    const float other = __shfl_sync(all_lanes, first + second, 4 * group);
    rank += other > first + second || (other == first + second && group < lane / 4);
  }
  // The winning groups' 128 scores are dealt out again, four to a lane, as integers in the same order.
  unsigned left = __ballot_sync(all_lanes, rank < 4) & 0x11111111;
  for (int group = 0; group < 3; ++group) left &= group < lane / 8 ? left - 1 : left;
  const int source = __ffs(left) - 1 + lane % 8 / 2, base = 8 * source + lane % 2 * 4;
  int key[4];
  for (int k = 0; k < 4; ++k) {
    const float low = __shfl_sync(all_lanes, score[k], source), high = __shfl_sync(all_lanes, score[k + 4], source);
    const int bits = __float_as_int(lane % 2 != 0 ? high : low);
    key[k] = bits ^ (bits >> 31 & INT32_MAX);
  }
  int expert = 0;
  for (int round = 0; round < 8; ++round) {
    const int best = __reduce_max_sync(all_lanes, max(max(key[0], key[1]), max(key[2], key[3])));
    int own = 256;
    for (int k = 3; k >= 0; --k) own = key[k] == best ? base + k : own;
    const int winner = __reduce_min_sync(all_lanes, own);
    for (int k = 0; k < 4; ++k) key[k] = winner == base + k ? INT32_MIN : key[k];
    if (lane == round) expert = winner;
  }
  const float gate = sigmoid(__ldg(logits + expert));
  float total = gate;
  for (int distance = 4; distance > 0; distance /= 2) total += __shfl_xor_sync(all_lanes, total, distance);
  if (lane >= 8) return;
  job.experts[token * 8 + lane] = expert;
  job.gates[token * 8 + lane] = __fdividef(gate, total);
#endif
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
