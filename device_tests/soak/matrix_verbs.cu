// The soak's kernel for the segments of matrices, whose carries do not fit beside the other verbs' shared memory.
#include "verb_kernels.cuh"

namespace soak {

// Between those come the grid's other calls that leave carries or totals in the workspace.
__global__ void __launch_bounds__(1024) matrix_verbs(job j, int planned_blocks) {
  const auto grid = cg::this_grid();
  check_planned_shape(j, planned_blocks);
#pragma unroll 1
  for (int step = 0; step < 18; ++step) {
    dice d = j.start_step(step);
    const int where = d.below(9);
    if (where < 4) matrix_call(j, d);
    if (where == 4) all_reduce_call(grid, j, d, j.ws, gf::relaxed);
    if (where == 5) segmented_call(grid, j, j.parts, gf::offsets(j.parts.offsets, j.parts.segments), gf::relaxed);
    if (where == 6 || where == 7) other_input_call(grid, j, d);
    if (where == 8) other_input_call(cg::this_thread_block(), j, d);
  }
}

} // namespace soak
