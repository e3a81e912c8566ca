// The hand-written way to sum several values at once.
#pragma once

namespace peers {

inline constexpr unsigned all_lanes = ~0U;

// Sums N values over a warp in about N shuffles, where N is a power of two up to 32. Lane l gets the total of value
// l / (32 / N).
template <int Bit = 16, int N, class T>
__device__ __forceinline__ T spread_sum(const T (&values)[N], unsigned lane) {
  if constexpr (Bit == 0) {
    return values[0];
  } else if constexpr (N == 1) {
    const T sum[1] = {values[0] + __shfl_xor_sync(all_lanes, values[0], Bit)};
    return spread_sum<Bit / 2>(sum, lane);
  } else {
    const bool upper = (lane & Bit) != 0;
    T kept[N / 2];
#pragma unroll
    for (int k = 0; k < N / 2; ++k) {
      const T low = values[k], high = values[k + N / 2];
      kept[k] = (upper ? high : low) + __shfl_xor_sync(all_lanes, upper ? low : high, Bit);
    }
    return spread_sum<Bit / 2>(kept, lane);
  }
}

// Adds up one value for each lane over the block's warps. Every warp gets the totals.
template <class T>
__device__ __forceinline__ T across_warps(T value, T (&table)[32][32]) {
  __syncthreads();
  table[threadIdx.x / 32][threadIdx.x % 32] = value;
  __syncthreads();
  T total = 0;
  for (unsigned warp = 0; warp < blockDim.x / 32; ++warp) total += table[warp][threadIdx.x % 32];
  return total;
}

// The largest of a warp's words.
__device__ __forceinline__ unsigned warp_max(unsigned word) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(all_lanes, word);
#else
  for (int distance = 16; distance > 0; distance /= 2) word = max(word, __shfl_xor_sync(all_lanes, word, distance));
  return word;
#endif
}

} // namespace peers
