// Kernels whose PTX is checked. A comment above each says what it must have, how often, and what it must lack.
// None may read local memory.
#include <gridfold/gridfold.cuh>

namespace gf = gridfold;
namespace cg = cooperative_groups;

#define WARP cg::tiled_partition<32>(cg::this_thread_block())
#define OWN x[threadIdx.x]

extern "C" {

// PTX warp_int_sum: 1 redux.sync.add, 0 shfl.sync
__global__ void warp_int_sum(int* x) { OWN = gf::all_reduce(WARP, OWN, gf::sum{}); }

// PTX warp_maximum: 1 redux.sync.max, 0 shfl.sync
__global__ void warp_maximum(float* x) { OWN = gf::all_reduce(WARP, OWN, gf::maximum{}); }

// PTX warp_arg_min: 2 redux.sync.max, 0 shfl.sync
__global__ void warp_arg_min(float* x) { OWN = static_cast<float>(gf::all_reduce(WARP, OWN, gf::arg_min{}).index); }

// PTX warp_eight_sums: 17 shfl.sync
__global__ void warp_eight_sums(cuda::std::array<float, 8>* x) { OWN = gf::all_reduce(WARP, OWN, gf::sum{}); }

// PTX block_range: some ld.v4.u32, 0 ld.global.nc
__global__ void block_range(const float* __restrict__ in, int n, float* x) {
  OWN = gf::all_reduce(cg::this_thread_block(), gf::items(in, n), gf::maximum{});
}

// Items move as words: ptxas miscompiles a store of one byte of a bfloat16.
// PTX convert_and_store: 4 st.L1::no_allocate.v4.u32, 0 (ld|st|cvt)[.a-z0-9]*[.][ubs]8
__global__ void convert_and_store(const __nv_bfloat16* in, int n, __nv_bfloat16* out) {
  gf::load<16>(cg::this_thread_block(), in, n).map([](__nv_bfloat16 v) { return 2 * __bfloat162float(v); }).store(out);
}

// PTX short_runs: 0 (ld|st|cvt)[.a-z0-9]*[.][ubs]8
__global__ void short_runs(const float* in, const __half* halves, int n, __nv_bfloat16* out, float* wider) {
  gf::load<1>(cg::this_thread_block(), in, n).store(out);
  gf::load<2>(cg::this_thread_block(), in, n).store(out + 4096);
  gf::load<4>(cg::this_thread_block(), halves, n).store(wider);
}

// PTX narrow_results: 0 [.][ubs]8
__global__ void narrow_results(cuda::std::array<__nv_bfloat16, 3>* x, gf::indexed<__nv_bfloat16>* best) {
  best[threadIdx.x] = gf::all_reduce(WARP, OWN[0], gf::arg_max{});
  OWN = gf::all_reduce(WARP, OWN, gf::maximum{});
}

struct two_floats {
  float a, b;
};

// PTX value_in_memory: 0 [.][ubs]8
__global__ void value_in_memory(two_floats* x) {
  OWN = gf::all_reduce(WARP, OWN, [](two_floats p, two_floats q) { return two_floats{p.a * q.a, p.b + q.b}; });
}

// A missing barrier hardly ever shows in a result. Each way through a block's fold has two, one of which may
// stand in a function of its own.
// PTX block_int_sum: 4 bar.sync
__global__ void block_int_sum(int* x) { OWN = gf::all_reduce(cg::this_thread_block(), OWN, gf::sum{}); }

// PTX block_float_sum: 7 bar.sync
__global__ void block_float_sum(float* x) { OWN = gf::all_reduce(cg::this_thread_block(), OWN, gf::sum{}); }

// PTX block_moments: some bar.sync
__global__ void block_moments(float* x) { OWN = gf::all_reduce(cg::this_thread_block(), OWN, gf::moments{}).m2; }

#if __CUDA_ARCH__ >= 900
// PTX cluster_relaxed: some st.async, some try_wait.parity.acquire.cluster, 0 fence.acq_rel
__global__ void cluster_relaxed(float* x) { OWN = gf::all_reduce(cg::this_cluster(), OWN, gf::sum{}, gf::relaxed); }

// PTX cluster_barrier: some st.async, some fence.acq_rel.cluster
__global__ void cluster_barrier(float* x) { OWN = gf::all_reduce(cg::this_cluster(), OWN, gf::sum{}); }
#endif

// PTX grid_relaxed: some atom.relaxed.gpu.global.add.u64
__global__ void grid_relaxed(float* x, gf::workspace_ref ws) {
  OWN = gf::all_reduce(cg::this_grid(), OWN, gf::sum{}, ws, gf::relaxed);
}

// PTX grid_barrier: some atom.acq_rel.gpu.global.add.u32, some atom.acq_rel.gpu.global.add.u64
// PTX grid_barrier: some ld.acquire.gpu.global.b64
__global__ void grid_barrier(float* x, gf::workspace_ref ws) {
  OWN = gf::all_reduce(cg::this_grid(), OWN, gf::sum{}, ws);
}

// PTX grid_started: some atom.release.gpu.global.add.u32, some ld.acquire.gpu.global.b32
__global__ void grid_started(double* x, gf::workspace_ref ws) {
  OWN = gf::start_all_reduce(cg::this_grid(), OWN, gf::sum{}, ws).wait();
}

#if __CUDA_ARCH__ == 900
// PTX warp_double_sum: 2 mma.sync, 0 shfl.sync, 1 match.all
__global__ void warp_double_sum(double* x) { OWN = gf::all_reduce(WARP, OWN, gf::sum{}); }
#endif

// PTX grid_arg_max: some red.relaxed.gpu.global.max.u64
__global__ void grid_arg_max(double* x, gf::workspace_ref ws) {
  OWN = gf::all_reduce(cg::this_grid(), OWN, gf::arg_max{}, ws, gf::relaxed).value;
}

// PTX atomic_maximum: some atom.global.max.s32, 0 atom.global.cas
__global__ void atomic_maximum(float* x, float* out) { gf::atomic_reduce(WARP, OWN, gf::maximum{}, out); }

// PTX lets_the_next_in: 1 griddepcontrol.wait, 1 griddepcontrol.launch_dependents
__global__ void lets_the_next_in() { gf::detail::await_earlier_kernels(); }

// PTX exact_float: some atom.shared.add.u32, some mma.sync[.a-z0-9]*[.]rp
__global__ void exact_float(float* x) { OWN = gf::all_reduce(cg::this_thread_block(), OWN, gf::exact_sum{}); }
}
