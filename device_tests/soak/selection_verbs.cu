// The soak's kernel for selections, whose histograms do not fit beside the other verbs' shared memory.
#include "verb_kernels.cuh"

namespace soak {

// Between the selections come the grid's calls that share their barrier and their part of the workspace.
__global__ void __launch_bounds__(1024) selection_verbs(job j, int planned_blocks) {
  const auto grid = cg::this_grid();
  const segmentation& parts = j.parts;
  check_planned_shape(j, planned_blocks);
#pragma unroll 1
  for (int step = 0; step < 20; ++step) {
    dice d = j.start_step(step);
    const int where = d.below(10);
    if (where < 5) selection_call(grid, j, d, j.ws);
    if (where == 5) selection_call(cg::this_thread_block(), j, d);
    if (where == 6) all_reduce_call(grid, j, d, j.ws, gf::relaxed);
    if (where == 7) segmented_call(grid, j, parts, gf::offsets(parts.offsets, parts.segments), gf::relaxed);
    if (where > 7)
      segmented_call(grid, j, parts.as(form::spans), gf::spans(parts.offsets, parts.lengths, parts.segments));
  }
}

} // namespace soak
