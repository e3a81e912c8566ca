// What the hand-written row kernels share. Their blocks are one-dimensional and made of whole warps. Unless a kernel
// says otherwise, rows are 16-byte aligned and their width is a multiple of 8.
#pragma once

#include <cooperative_groups.h>
#include <cuda_bf16.h>

#include <cmath>
#include <cstdint>
#include <cstring>

namespace peers {

namespace cg = cooperative_groups;
using bf16 = __nv_bfloat16;

inline constexpr unsigned all_lanes = 0xffffffff;

// Eight values that move as one 16-byte word.
struct alignas(16) packed {
  __nv_bfloat162 pairs[4];
};
struct floats {
  float at[8];
};

__device__ __forceinline__ packed load_pack(const bf16* row, int index) {
  const uint4 bits = reinterpret_cast<const uint4*>(row)[index];
  packed pack;
  memcpy(static_cast<void*>(&pack), &bits, sizeof bits);
  return pack;
}

// From an array that the kernel does not write.
__device__ __forceinline__ packed load_constant_pack(const bf16* row, int index) {
  const uint4 bits = __ldg(reinterpret_cast<const uint4*>(row) + index);
  packed pack;
  memcpy(static_cast<void*>(&pack), &bits, sizeof bits);
  return pack;
}

__device__ __forceinline__ void store_pack(bf16* row, int index, packed pack) {
  uint4 bits;
  memcpy(&bits, static_cast<const void*>(&pack), sizeof bits);
  reinterpret_cast<uint4*>(row)[index] = bits;
}

__device__ __forceinline__ floats widen(packed pack) {
  std::uint32_t words[4];
  memcpy(words, static_cast<const void*>(&pack), sizeof words);
  floats values;
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    values.at[2 * j] = __uint_as_float(words[j] << 16);
    values.at[2 * j + 1] = __uint_as_float(words[j] & 0xffff0000);
  }
  return values;
}

__device__ __forceinline__ packed narrow(floats values) {
  packed pack;
#pragma unroll
  for (int j = 0; j < 4; ++j) pack.pairs[j] = __floats2bfloat162_rn(values.at[2 * j], values.at[2 * j + 1]);
  return pack;
}

__device__ __forceinline__ packed add_packs(packed a, packed b) {
#pragma unroll
  for (int j = 0; j < 4; ++j) a.pairs[j] = __hadd2(a.pairs[j], b.pairs[j]);
  return a;
}

__device__ __forceinline__ float sum_of_squares(packed pack) {
  const floats values = widen(pack);
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 8; ++j) sum += values.at[j] * values.at[j];
  return sum;
}

__device__ __forceinline__ float pack_max(packed pack) {
  const __nv_bfloat162 pair = __hmax2(__hmax2(pack.pairs[0], pack.pairs[1]), __hmax2(pack.pairs[2], pack.pairs[3]));
  return fmaxf(__bfloat162float(pair.x), __bfloat162float(pair.y));
}

// Every thread gets the result of these.
__device__ __forceinline__ float warp_sum(float value) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

__device__ __forceinline__ unsigned warp_total(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(all_lanes, value);
#else
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
#endif
}

template <int Lanes = 32>
__device__ __forceinline__ float warp_max(float value) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2)
    value = fmaxf(value, __shfl_xor_sync(all_lanes, value, distance));
  return value;
}

// These have one barrier each, so `scratch` (32 shared values) must not be reused before another barrier.
__device__ __forceinline__ float block_sum(float value, float* scratch) {
  value = warp_sum(value);
  const int lane = threadIdx.x % 32;
  if (lane == 0) scratch[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_sum(lane < blockDim.x / 32 ? scratch[lane] : 0);
}

__device__ __forceinline__ float2 block_sum(float2 value, float2* scratch) {
  value = {warp_sum(value.x), warp_sum(value.y)};
  const int lane = threadIdx.x % 32;
  if (lane == 0) scratch[threadIdx.x / 32] = value;
  __syncthreads();
  value = lane < blockDim.x / 32 ? scratch[lane] : float2{0, 0};
  return {warp_sum(value.x), warp_sum(value.y)};
}

__device__ __forceinline__ float block_max(float value, float* scratch) {
  value = warp_max(value);
  const int lane = threadIdx.x % 32;
  if (lane == 0) scratch[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_max(lane < blockDim.x / 32 ? scratch[lane] : -INFINITY);
}

} // namespace peers
