// As mistakes.cu, for the calls that need -rdc=true.
#include <gridfold/dynamic.cuh>

namespace gf = gridfold;

__global__ void parent(float* x, int n, gf::workspace_ref ws) {
#if MISTAKE == 1 // takes a range
  gf::launch_child_reduce(x, gf::sum{}, x, ws).check();
#elif MISTAKE == 2 // gridfold::offsets
  gf::launch_child_segmented_reduce(gf::items(x, n), &n, gf::sum{}, x, ws).check();
#elif MISTAKE == 3 // continuation must be
  gf::launch_child_reduce(gf::items(x, n), gf::sum{}, x, ws, [] {}).check();
#elif MISTAKE == 4 // a callable f()
  gf::launch_child_segmented_reduce(gf::items(x, n), gf::fixed_length(2), gf::sum{}, x, ws, [](float) {}).check();
#elif MISTAKE == 5 // only launch_child_reduce takes gridfold::concurrent
  gf::launch_child_segmented_reduce(gf::items(x, n), gf::fixed_length(2), gf::sum{}, x, ws, gf::concurrent).check();
#else
  gf::launch_child_reduce(gf::items(x, n), gf::sum{}, x, ws).check();
#endif
}
