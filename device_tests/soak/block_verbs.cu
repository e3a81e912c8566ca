// The soak's kernels for a block, its parts and a cluster.
#include "verb_kernels.cuh"

namespace soak {
namespace {

template <class Group>
__device__ void calls_if_member(const Group& group, const job& j, dice d) {
  if (!group.is_member()) return;
#pragma unroll 1
  for (int left = d.from_one_to(3); left > 0; --left) reduce_or_write(group, j, dice{~d.next()});
}

// Two runs of warps make their own calls at once, while the block's other warps go on to the next step.
__device__ void warp_group_calls(const job& j, dice d) {
  const int warps = static_cast<int>(blockDim.x / 32);
  if (warps == 0) return;
  const int first = d.skewed(warps - 1, 4), middle = first + d.from_one_to(warps - first);
  const int end = middle + d.below(warps - middle + 1);
  cg::this_thread_block().sync(); // earlier groups are done with the named barriers
  calls_if_member(gf::warp_group<1>(first, middle - first), j, dice{d.state + 1});
  if (end > middle) calls_if_member(gf::warp_group<2>(middle, end - middle), j, dice{d.state + 2});
}

} // namespace

// Mostly the verbs of a block and of its parts, between some of the grid's. A tile's size must divide the block's.
__global__ void __launch_bounds__(1024) block_verbs(job j, int planned_blocks) {
  __shared__ cg::block_tile_memory<1024> memory;
  const auto block = cg::this_thread_block(memory);
  const auto grid = cg::this_grid();
  check_planned_shape(j, planned_blocks);
#pragma unroll 1
  for (int step = 0; step < 30; ++step) {
    dice d = j.start_step(step);
    const int where = d.below(20);
    if (where < 4 && blockDim.x % 32 == 0) {
      const auto warp = cg::tiled_partition<32>(block);
      if (where < 2) reduce_or_write(warp, j, d);
      if (where == 2) top_k_call(warp, j, d);
      if (where == 3) warp_segmented_call(warp, j, d);
    }
    if ((where == 4 || where == 5) && blockDim.x % 64 == 0) reduce_or_write(cg::tiled_partition<64>(block), j, d);
    if (where >= 6 && where < 9) warp_group_calls(j, d);
    if (where >= 9 && where < 12) reduce_or_write(block, j, d);
    if (where == 12) top_k_call(block, j, d);
    if (where == 13) held_top_k_call(block, j, d);
    if (where == 14 || where == 15) block_segmented_call(j, d);
    if (where == 16)
      segmented_call(grid, j, j.parts.as(form::sorted_keys), gf::sorted_keys(j.parts.keys, j.parts.segments),
                     gf::relaxed);
    if (where > 16) reduce_or_write(grid, j, d);
  }
}

__global__ void __launch_bounds__(1024) ordinary(job j) {
  constexpr int cluster_steps = 16;
#if __CUDA_ARCH__ >= 900
  const auto cluster = cg::this_cluster();
#pragma unroll 1
  for (int step = 0; step < cluster_steps; ++step) {
    dice d = j.start_step(step);
    const int where = d.below(16);
    if (where < 9) all_reduce_call(cluster, j, d);
    if (where >= 9 && where < 12) across_call(cluster, j, d);
    if (where == 12) top_k_call(cluster, j, d);
    if (where == 13) selection_call(cluster, j, d);
    if (where > 13) reduce_or_write(cluster, j, d);
  }
#endif
  single_pass_call(j, j.start_step(cluster_steps));
}

} // namespace soak
