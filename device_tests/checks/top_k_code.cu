// top_k without launch bounds. With no register from R62 on, a block may have 1024 threads.
// STACK for the items that find a list full.
#include <gridfold/device.cuh>

namespace gf = gridfold;
namespace cg = cooperative_groups;
using bf16 = __nv_bfloat16;

extern "C" {

// SASS top_of_floats: 0 [^U]R(6[2-9]|[7-9][0-9]|[12][0-9][0-9])
__global__ void top_of_floats(const float* x, int width, int k, gf::indexed<float>* best) {
  gf::top_k(cg::this_thread_block(), gf::items(x + std::size_t{blockIdx.x} * width, width), k, best + blockIdx.x * k);
}

// SASS top_of_doubles: 0 [^U]R(6[2-9]|[7-9][0-9]|[12][0-9][0-9])
__global__ void top_of_doubles(const double* x, std::int64_t count, int k, gf::indexed<double>* best) {
  gf::top_k<2048>(cg::this_thread_block(), gf::items(x, count), k, best);
}

// SASS top_by_cluster: 0 [^U]R(6[2-9]|[7-9][0-9]|[12][0-9][0-9])
__global__ void top_by_cluster(const bf16* x, int count, int k, gf::indexed<bf16>* best) {
  gf::top_k<2048>(cg::this_cluster(), gf::items(x, count), k, best);
}
}
