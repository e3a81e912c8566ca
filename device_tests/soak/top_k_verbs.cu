// The soak's kernels for the long lists of top_k, which do not fit beside the other verbs' shared memory.
#include "verb_kernels.cuh"

namespace soak {

__global__ void __launch_bounds__(1024) long_top_k_verbs(job j, int planned_blocks) {
  const auto block = cg::this_thread_block();
  check_planned_shape(j, planned_blocks);
#pragma unroll 1
  for (int step = 0; step < 6; ++step) {
    dice d = j.start_step(step);
    if (d.heads()) {
      top_k_call<2048>(block, j, d, gf::smallest);
    } else if (blockDim.x % 4 == 0) {
      own_top_k_call(cg::tiled_partition<4>(block), j, d);
    }
  }
}

// The block's first warp and its other whole ones each keep to their own pace.
__global__ void __launch_bounds__(1024) warp_group_top_k_verbs(job j, int planned_blocks) {
  check_planned_shape(j, planned_blocks);
  const auto warps = static_cast<int>(blockDim.x / 32);
  if (warps < 2) return;
  const gf::warp_group<1> first(0, 1);
  const gf::warp_group<2> others(1, warps - 1);
#pragma unroll 1
  for (int step = 0; step < 4; ++step) {
    const dice d = j.start_step(step);
    if (first.is_member()) top_k_call(first, j, d);
    if (others.is_member()) top_k_call(others, j, d, gf::smallest);
  }
}

} // namespace soak
