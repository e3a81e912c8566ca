// Hand-written log-sum-exp and softmax, for rows of any alignment and of any width from 8. They scale a logit before
// they subtract the maximum, so huge logits come out wrong.
#pragma once

#include "packs.cuh"

#include <support/clusters.cuh>

namespace peers {

inline constexpr float log2_e = 1.44269504F;
inline constexpr float lowest_logit = -1e30F; // finite, so that the difference of two empty maxima is not NaN

// Splits a row into aligned packs and at most 14 loose items before and after them.
struct row_split {
  int head, packs, loose;
  __device__ __forceinline__ row_split(const bf16* row, int width) {
    head = ((16 - (reinterpret_cast<uintptr_t>(row) & 15)) & 15) / sizeof(bf16);
    packs = (width - head) / 8;
    loose = width - packs * 8;
  }
  __device__ __forceinline__ int loose_column(int k) const { return k < head ? k : k + packs * 8; }
};

__device__ __forceinline__ float fast_exp2(float value) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

// The sum of exp(item - shift), at one multiply-add and one ex2 per item.
__device__ __forceinline__ float sum_of_exps(packed pack, float shift) {
  const floats values = widen(pack);
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 8; ++j) sum += fast_exp2(values.at[j] * log2_e - shift * log2_e);
  return sum;
}

// One block per row. Fast because four loads are in flight per thread and the sum is rescaled once per 32 items.
static __global__ void __launch_bounds__(1024) log_sum_exp(const bf16* x, int width, float* out) {
  __shared__ float scratch[64];
  const bf16* row = x + size_t(blockIdx.x) * width;
  const int thread = threadIdx.x, threads = blockDim.x;
  const row_split split(row, width);
  float maximum = lowest_logit, sum = 0;
  if (thread < split.loose) {
    maximum = __bfloat162float(row[split.loose_column(thread)]);
    sum = 1;
  }
  int i = thread;
  for (; i + 3 * threads < split.packs; i += 4 * threads) {
    packed packs[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) packs[k] = load_pack(row + split.head, i + k * threads);
    float raised = maximum;
#pragma unroll
    for (int k = 0; k < 4; ++k) raised = fmaxf(raised, pack_max(packs[k]));
    sum *= fast_exp2((maximum - raised) * log2_e);
    maximum = raised;
#pragma unroll
    for (int k = 0; k < 4; ++k) sum += sum_of_exps(packs[k], maximum);
  }
  for (; i < split.packs; i += threads) {
    const packed pack = load_pack(row + split.head, i);
    const float raised = fmaxf(maximum, pack_max(pack));
    sum = sum * fast_exp2((maximum - raised) * log2_e) + sum_of_exps(pack, raised);
    maximum = raised;
  }
  const float row_max = block_max(maximum, scratch);
  const float row_sum = block_sum(sum * fast_exp2((maximum - row_max) * log2_e), scratch + 32);
  const float result = row_max + __logf(row_sum);
  if (thread == 0) out[blockIdx.x] = result;
}

// One cluster of up to 16 blocks per row, with 8 * Packs * (threads in the cluster) >= width; x and y are aligned
// alike. Fast because the cluster's registers hold the row, so it is read once, and the blocks trade (max, sum) in one
// exchange.
template <int Packs>
__global__ void cluster_softmax([[maybe_unused]] const bf16* x, [[maybe_unused]] int width, [[maybe_unused]] bf16* y) {
#ifdef SUPPORT_HAS_CLUSTERS
  __shared__ float scratch[64];
  __shared__ float2 mailbox[16];
  const cg::cluster_group cluster = cg::this_cluster();
  const int blocks = cluster.num_blocks(), thread = threadIdx.x, threads = blockDim.x;
  const size_t start = size_t(blockIdx.x / blocks) * width;
  const row_split split(x + start, width);
  const int first = cluster.block_rank() * threads * Packs + thread;
  const bool has_loose = cluster.block_rank() == 0 && thread < split.loose;
  cluster.barrier_arrive();

  const float loose = has_loose ? __bfloat162float(x[start + split.loose_column(thread)]) : lowest_logit;
  packed held[Packs];
#pragma unroll
  for (int k = 0; k < Packs; ++k)
    if (first + k * threads < split.packs) held[k] = load_pack(x + start + split.head, first + k * threads);
  float maximum = loose, sum = 0;
#pragma unroll
  for (int k = 0; k < Packs; ++k)
    if (first + k * threads < split.packs) maximum = fmaxf(maximum, pack_max(held[k]));
#pragma unroll
  for (int k = 0; k < Packs; ++k)
    if (first + k * threads < split.packs) sum += sum_of_exps(held[k], maximum);
  if (has_loose) sum += __expf(loose - maximum);
  const float part_max = block_max(maximum, scratch);
  const float part_sum = block_sum(sum * __expf(maximum - part_max), scratch + 32);

  cluster.barrier_wait(); // every block has started, so its mailbox may be written
  if (thread < blocks) cluster.map_shared_rank(mailbox, thread)[cluster.block_rank()] = {part_max, part_sum};
  cluster.sync();
  const int lane = thread & 31;
  const float2 part = lane < blocks ? mailbox[lane] : float2{lowest_logit, 0};
  const float row_max = warp_max(part.x);
  const float log_sum = row_max + __logf(warp_sum(part.y * __expf(part.x - row_max)));

  if (has_loose) y[start + split.loose_column(thread)] = __float2bfloat16(__expf(loose - log_sum));
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (first + k * threads < split.packs) {
      floats values = widen(held[k]);
#pragma unroll
      for (int j = 0; j < 8; ++j) values.at[j] = fast_exp2(values.at[j] * log2_e - log_sum * log2_e);
      store_pack(y + start + split.head, first + k * threads, narrow(values));
    }
  }
#endif
}

} // namespace peers
