// Kernels that make a random sequence of the in-kernel calls.
#pragma once

#include "reduce_calls.cuh"
#include "segment_calls.cuh"
#include "selection_calls.cuh"
#include "writing_calls.cuh"

namespace soak {

__device__ inline void check_planned_shape(const job& j, int planned_blocks) {
  const call c{j.book, {verb::launch_persistent, on_host, 0, {planned_blocks, static_cast<int>(blockDim.x)}}};
  c.check(static_cast<int>(gridDim.x) == planned_blocks);
}

template <class Group>
__device__ void reduce_or_write(const Group& group, const job& j, dice d) {
  if (d.below(4) == 0) return reduce_call(group, j, d);
  writing_call(group, j, d);
}

// Each takes long to compile, so they have files of their own.
__global__ void __launch_bounds__(1024) grid_verbs(job j, int planned_blocks);
__global__ void __launch_bounds__(1024) block_verbs(job j, int planned_blocks);
__global__ void __launch_bounds__(1024) selection_verbs(job j, int planned_blocks);
__global__ void __launch_bounds__(1024) matrix_verbs(job j, int planned_blocks);
__global__ void __launch_bounds__(1024) long_top_k_verbs(job j, int planned_blocks);
__global__ void __launch_bounds__(1024) warp_group_top_k_verbs(job j, int planned_blocks);
__global__ void __launch_bounds__(1024) ordinary(job j);

} // namespace soak
