// On a card with slow doubles, an exact sum of floats uses none.
#include <gridfold/device.cuh>

namespace gf = gridfold;
namespace cg = cooperative_groups;

extern "C" {
// PTX exact_value: some atom.shared.add.u32, 0 f64
__global__ void exact_value(float* x) {
  x[threadIdx.x] = gf::all_reduce(cg::this_thread_block(), x[threadIdx.x], gf::exact_sum{});
}

// PTX exact_range: some atom.shared.add.u32, 0 f64
__global__ void exact_range(const float* x, int count, float* out) {
  out[threadIdx.x] = gf::all_reduce(cg::this_thread_block(), gf::items(x, count), gf::exact_sum{});
}
}
