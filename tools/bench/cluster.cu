// Clusters, beside CUB with the toolkit's barrier.
#include "chain.cuh"
#include "cub_steps.cuh"

namespace bench {
namespace {

constexpr int threads = 256;
constexpr int cluster_blocks = 8;

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
template <class... Relaxed>
struct cluster_ours {
  __device__ float operator()(float x, chain_context) const {
    return gf::all_reduce(cg::this_cluster(), x, gf::sum{}, Relaxed{}...);
  }
};

// Each block writes its total to every block, into one of two buffers.
struct cluster_cub {
  __device__ float operator()(float x, chain_context context) const {
    __shared__ float4 totals[2][cluster_blocks / 4];
    const auto cluster = cg::this_cluster();
    const float4* own = totals[context.turn % 2];
    x = cub_reduce<threads>(x, plus{});
    if (threadIdx.x < 32) x = __shfl_sync(~0U, x, 0);
    if (threadIdx.x < cluster_blocks) {
      cluster.map_shared_rank(&totals[context.turn % 2][0].x, static_cast<int>(threadIdx.x))[cluster.block_rank()] = x;
    }
    cluster.sync();
    return ((own[0].x + own[0].y) + (own[0].z + own[0].w)) + ((own[1].x + own[1].y) + (own[1].z + own[1].w));
  }
};

template <class Step>
__global__ void __cluster_dims__(cluster_blocks, 1, 1)
    cluster_chain(const float* in, float* out, int calls, float gain, chain_context context) {
  cg::this_cluster().sync(); // the peer needs every block to have started
  run_chain<Step>(in, out, calls, gain, context);
}
#else
template <class...>
struct cluster_ours;
struct cluster_cub;
template <class Step>
__global__ void cluster_chain(const float*, float*, int, float, chain_context) {
  __trap();
}
#endif

void clusters(report& out) {
  cudaFuncAttributes attributes{};
  support::check(cudaFuncGetAttributes(&attributes, cluster_chain<cluster_cub>));
  if (attributes.ptxVersion < 90) {
    out.skip("clusters", "they need a build for sm_90 or later");
    return;
  }
  const chain_timer sum({8 * cluster_blocks, threads, cluster_blocks * threads, 5000}, sum_of);
  const entry peer = sum("CUB + cluster.sync()", cluster_chain<cluster_cub>);
  out.add("cluster of 8, sum", sum("ours", cluster_chain<cluster_ours<>>).time, {peer});
  out.add("cluster of 8, sum, relaxed", sum("ours", cluster_chain<cluster_ours<gf::relaxed_t>>).time, {peer});
}

const registration suite("cluster", clusters);

} // namespace
} // namespace bench
