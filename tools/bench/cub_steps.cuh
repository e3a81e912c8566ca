// The peers' building blocks: CUB's block reduction with a broadcast, and a grid all-reduce made from it.
#pragma once

#include <cooperative_groups.h>
#include <cub/block/block_reduce.cuh>
#include <cub/version.cuh>
#include <cuda/functional>

namespace bench {

#if CUB_VERSION >= 200800
using larger = cuda::maximum<>;
using plus = cuda::std::plus<>;
#else
using larger = cub::Max;
using plus = cub::Sum;
#endif

// The total, in the first thread.
template <int Threads, cub::BlockReduceAlgorithm Algorithm = cub::BLOCK_REDUCE_WARP_REDUCTIONS, class T, class Op>
__device__ T cub_reduce(T value, Op op) {
  using block = cub::BlockReduce<T, Threads, Algorithm>;
  __shared__ typename block::TempStorage storage;
  return block(storage).Reduce(value, op);
}

template <class T>
__device__ T from_first_thread(T value) {
  __shared__ cub::Uninitialized<T> result;
  if (threadIdx.x == 0) result.Alias() = value;
  __syncthreads();
  return result.Alias();
}

template <int Threads, cub::BlockReduceAlgorithm Algorithm = cub::BLOCK_REDUCE_WARP_REDUCTIONS, class T, class Op>
__device__ T cub_all_reduce(T value, Op op) {
  return from_first_thread(cub_reduce<Threads, Algorithm>(value, op));
}

// For floats other than NaN. Those without a sign order as signed integers do, and the others in reverse.
__device__ inline void atomic_maximum(float* target, float value) {
  if (__float_as_int(value) >= 0) {
    atomicMax(reinterpret_cast<int*>(target), __float_as_int(value));
  } else {
    atomicMin(reinterpret_cast<unsigned*>(target), __float_as_uint(value));
  }
}

// A grid of up to Threads blocks is small, and needs no loop over them.
enum class grid_size : unsigned char { small, any };

// One grid.sync(). Successive calls must alternate between two arrays of partials.
template <int Threads, grid_size Size = grid_size::any, class T, class Op>
__device__ T cub_grid_all_reduce(T value, Op op, T identity, T* partials) {
  value = cub_reduce<Threads>(value, op);
  if (threadIdx.x == 0) partials[blockIdx.x] = value;
  cooperative_groups::this_grid().sync();
  if constexpr (Size == grid_size::small) {
    value = threadIdx.x < gridDim.x ? partials[threadIdx.x] : identity;
  } else {
    value = identity;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += Threads) value = op(value, partials[block]);
  }
  return cub_all_reduce<Threads>(value, op);
}

} // namespace bench
