// The soak's kernel for a cooperative grid.
#include "verb_kernels.cuh"

namespace soak {

// Mostly the grid's verbs. There are two cooperative kernels because reduce_by_key and top_k do not fit in one's
// static shared memory, beside the rest.
__global__ void __launch_bounds__(1024) grid_verbs(job j, int planned_blocks) {
  const auto grid = cg::this_grid();
  const segmentation& parts = j.parts;
  check_planned_shape(j, planned_blocks);
#pragma unroll 1
  for (int step = 0; step < 40; ++step) {
    dice d = j.start_step(step);
    const int where = d.below(30);
    // After a call that is no barrier, lanes may meet here on different steps, and so with different dice.
    if (where < 2) all_reduce_call(cg::labeled_partition(cg::coalesced_threads(), step), j, d);
    if (where >= 2 && where < 5) all_reduce_call(cg::this_thread_block(), j, d);
    if (where >= 5 && where < 10) all_reduce_call(grid, j, d, j.ws);
    if (where >= 10 && where < 14) all_reduce_call(grid, j, d, j.ws, gf::relaxed);
    if (where == 14)
      segmented_call(grid, j, parts.as(form::spans), gf::spans(parts.offsets, parts.lengths, parts.segments));
    if (where == 15) segmented_call(grid, j, parts, gf::offsets(parts.offsets, parts.segments));
    if (where == 16) segmented_call(grid, j, parts, gf::offsets(parts.offsets, parts.segments), gf::relaxed);
    if (where == 17) segmented_call(grid, j, j.planned, j.plan);
    if (where == 18) segmented_call(grid, j, j.planned, j.plan, gf::relaxed);
    if (where == 19 || where == 20) started_call(j, d);
    if (where == 21) started_call(j, d, gf::relaxed);
    if (where == 22) keyed_call(j, d);
    if (where >= 23 && where < 26) across_call(grid, j, d);
    if (where == 26) reduce_call(grid, j, d);
    if (where > 26) writing_call(grid, j, d);
  }
}

} // namespace soak
