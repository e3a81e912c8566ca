// Hand-written medians and top-p sampling.
#pragma once

#include "packs.cuh"

#include <support/clusters.cuh>

namespace peers {

struct bin_choice {
  unsigned digit, below;
};

// Finds the bin that holds rank k. Thread t brings the bins from t * Each, and every thread gets the answer.
template <int Each>
__device__ bin_choice find_bin(const unsigned (&counts)[Each], unsigned k) {
  __shared__ unsigned warp_totals[32];
  __shared__ bin_choice found;
  const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  unsigned own = 0;
  for (const unsigned count : counts) own += count;
  unsigned through = own;
  for (unsigned distance = 1; distance < 32; distance *= 2)
    if (const unsigned earlier = __shfl_up_sync(all_lanes, through, distance); lane >= distance) through += earlier;
  if (lane == 31) warp_totals[warp] = through;
  __syncthreads();
  unsigned below = through - own + warp_total(lane < warp ? warp_totals[lane] : 0);
  for (int j = 0; j < Each; below += counts[j++])
    if (below <= k && k < below + counts[j]) found = {threadIdx.x * Each + j, below};
  __syncthreads();
  return found;
}

// The upper median of floats that are not negative, with a block of 256 for each row of 4096.
static __global__ void row_medians(const float* rows, float* medians) {
  __shared__ unsigned bins[4][256];
  uint4 held[4];
  for (int j = 0; j < 4; ++j) {
    held[j] = reinterpret_cast<const uint4*>(rows)[blockIdx.x * 1024 + j * 256 + threadIdx.x];
    bins[j][threadIdx.x] = 0;
  }
  __syncthreads();
  unsigned prefix = 0, k = 2048;
#pragma unroll
  for (int pass = 0, shift = 23; pass < 4; ++pass, shift = max(shift - 8, 0)) {
    const int bits = pass < 3 ? 8 : 7;
    for (const uint4& four : held) {
      for (const unsigned item : {four.x, four.y, four.z, four.w})
        if (item >> (shift + bits) == prefix) atomicAdd(&bins[pass][item >> shift & ((1 << bits) - 1)], 1);
    }
    __syncthreads();
    const bin_choice choice = find_bin({bins[pass][threadIdx.x]}, k);
    prefix = prefix << bits | choice.digit;
    k -= choice.below;
  }
  if (threadIdx.x == 0) medians[blockIdx.x] = __uint_as_float(prefix);
}

// The same for a cooperative grid of blocks of 1024. The count is a multiple of 4, and `totals` is 3 x 2048 zeros.
static __global__ void __launch_bounds__(1024) grid_median(const float* x, int count, unsigned* totals, float* out) {
  __shared__ unsigned bins[2048];
  unsigned prefix = 0, k = count / 2;
  for (int pass = 0; pass < 3; ++pass, totals += 2048) {
    bins[threadIdx.x] = bins[threadIdx.x + 1024] = 0;
    __syncthreads();
    const int shift = 20 - 10 * pass;
    for (unsigned i = blockIdx.x * 1024 + threadIdx.x; i < count / 4; i += gridDim.x * 1024) {
      const uint4 four = reinterpret_cast<const uint4*>(x)[i];
      for (const unsigned item : {four.x, four.y, four.z, four.w})
        if (pass == 0 || item >> (shift + 10) == prefix) atomicAdd(&bins[item >> shift & (pass > 0 ? 1023 : 2047)], 1);
    }
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < 2048; bin += 1024)
      if (bins[bin] != 0) atomicAdd(totals + bin, bins[bin]);
    cg::this_grid().sync();
    const uint2 own = __ldcg(reinterpret_cast<const uint2*>(totals) + threadIdx.x);
    const bin_choice choice = find_bin({own.x, own.y}, k);
    prefix = prefix << 10 | choice.digit;
    k -= choice.below;
  }
  if (blockIdx.x + threadIdx.x == 0) *out = __uint_as_float(prefix);
}

// The first lane whose running sum passes `target`, or else the last with any mass. `target` becomes an offset in it.
__device__ __forceinline__ unsigned pick_lane(float mass, float& target) {
  float running = mass;
  for (unsigned distance = 1; distance < 32; distance *= 2)
    if (const float earlier = __shfl_up_sync(all_lanes, running, distance); threadIdx.x % 32 >= distance)
      running += earlier;
  const auto passed = static_cast<int>(__ballot_sync(all_lanes, mass > 0 && running > target));
  const int lane = passed != 0 ? __ffs(passed) - 1 : 31 - __clz(static_cast<int>(__ballot_sync(all_lanes, mass > 0)));
  target -= __shfl_sync(all_lanes, running - mass, lane);
  return lane;
}

// In (0, 1).
__host__ __device__ inline float draw_uniform(unsigned row, unsigned round) {
  unsigned bits = (row * 0x9e3779b9 + round) * 0x7feb352d;
  bits = (bits ^ bits >> 15) * 0x846ca68b;
  return static_cast<float>((bits ^ bits >> 16) >> 9) * 0x1p-23F + 0x1p-24F;
}

// Top-p by rejection: it draws among the items above a floor, accepts if the mass above the drawn item is under top_p,
// and otherwise raises the floor to it. So it never finds the threshold. A cluster holds a row, whose length is a
// multiple of 4. The running sum goes by thread, so another shape draws another token.
template <int Packs, class Job>
__global__ void __launch_bounds__(1024) top_p_by_rejection([[maybe_unused]] Job job) {
#ifdef SUPPORT_HAS_CLUSTERS
  __shared__ float warp_peaks[32], block_peaks[32], warp_masses[32], block_masses[2][32], drawn;
  const auto cluster = cg::this_cluster();
  __cluster_barrier_arrive();
  const unsigned row = cg::this_grid().cluster_index().x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const unsigned warps = blockDim.x / 32, blocks = cluster.num_blocks();
  const auto* logits = reinterpret_cast<const float4*>(job.logits + size_t{row} * job.vocabulary);
  const auto read = [&](const float* slots, unsigned count, float otherwise) {
    return lane < count ? slots[lane] : otherwise;
  };
  const auto publish = [&](float* slots, float value) {
    if (threadIdx.x < blocks) *cluster.map_shared_rank(slots + cluster.block_rank(), threadIdx.x) = value;
    cluster.sync();
  };
  float held[4 * Packs], peak = -INFINITY;
  for (int k = 0; k < Packs; ++k) {
    const int i = cluster.thread_rank() + k * cluster.num_threads();
    const float4 four = i < job.vocabulary / 4 ? __ldg(logits + i) : float4{-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    memcpy(held + 4 * k, &four, sizeof four);
  }
  for (const float item : held) peak = fmaxf(peak, item);
  if (peak = warp_max(peak); lane == 0) warp_peaks[warp] = peak;
  __syncthreads();
  __cluster_barrier_wait();
  publish(block_peaks, warp_max(read(warp_peaks, warps, -INFINITY)));
  peak = warp_max(read(block_peaks, blocks, -INFINITY));
  for (float& item : held) item = __expf((item - peak) * job.inverse_temperature);

  float floor = 0, limit = 0;
  for (unsigned round = 0;; ++round) {
    float own = 0;
    for (const float item : held) own += item > floor ? item : 0;
    if (const float mass = warp_sum(own); lane == 0) warp_masses[warp] = mass;
    __syncthreads();
    publish(block_masses[round % 2], warp_sum(read(warp_masses, warps, 0)));
    const float block_mass = read(block_masses[round % 2], blocks, 0), mass = warp_sum(block_mass);
    if (round == 0) limit = job.top_p * mass;
    if (mass < limit) break;
    float target = draw_uniform(row, round) * mass;
    if (pick_lane(block_mass, target) == cluster.block_rank() &&
        pick_lane(read(warp_masses, warps, 0), target) == warp && pick_lane(own, target) == lane) {
      int chosen = 0;
      float value = 0;
      target = fmaxf(target, 0);
      for (int k = 0; k < 4 * Packs; ++k) {
        if (!(held[k] > floor && target >= 0)) continue;
        chosen = k;
        value = held[k];
        target -= value;
      }
      job.tokens[row] = 4 * (cluster.thread_rank() + chosen / 4 * cluster.num_threads()) + chosen % 4;
      for (unsigned block = 0; job.top_p < 1 && block < blocks; ++block)
        *cluster.map_shared_rank(&drawn, block) = value;
    }
    if (job.top_p >= 1) break;
    cluster.sync();
    floor = drawn;
  }
#endif
}

} // namespace peers
