// A product that is fused into a sum's first add rounds differently in its own lane than in the lane that it is
// shuffled to. Both nvcc and ptxas may fuse, but neither touches an add that names its rounding.
#include <gridfold/device.cuh>

namespace gf = gridfold;
namespace cg = cooperative_groups;

// The product is far from the sum, and its factors live on, which is when nvcc would rather compute it again.
template <class T, class Reduce>
__device__ void reduce_a_product(T* x, unsigned* other, const Reduce& reduce) {
  const T a = x[threadIdx.x], b = x[threadIdx.x + 32];
  const T product = a * b;
  unsigned work = other[threadIdx.x];
#pragma unroll
  for (unsigned k = 0; k < 300; ++k) work = __brev(work) * (2 * k + 3);
  other[threadIdx.x] = work;
  x[threadIdx.x] = reduce(cg::tiled_partition<32>(cg::this_thread_block()), product);
  x[threadIdx.x + 32] = a;
  x[threadIdx.x + 64] = b;
}

struct own_sum {
  using state = float;
  __device__ static state identity() { return 0; }
  __device__ static state lift(float item) { return item; }
  __device__ static state combine(state a, state b) { return a + b; }
};

extern "C" {

// PTX floats: 5 add.rn.f32, 0 add.f32, 0 fma
__global__ void floats(float* x, unsigned* other) {
  reduce_a_product(x, other, [](auto warp, float p) { return gf::all_reduce(warp, p, gf::sum{}); });
}

// The tensor cores make four of the five steps where they are fast.
// PTX doubles: some add.rn.f64, 0 add.f64, 0 fma
__global__ void doubles(double* x, unsigned* other) {
  reduce_a_product(x, other, [](auto warp, double p) { return gf::all_reduce(warp, p, cuda::std::plus<>{}); });
}

// PTX vectors: some add.rn.f32, 0 add.f32, 0 fma
__global__ void vectors(float* x, unsigned* other) {
  reduce_a_product(x, other, [](auto warp, float p) { return gf::all_reduce(warp, float3{p, 1, p}, gf::sum{}).z; });
}

// A user's add names no rounding, but its operands are chosen at run time, so there is no product to fuse.
// PTX callable: some selp, 0 fma
__global__ void callable(float* x, unsigned* other) {
  reduce_a_product(x, other,
                   [](auto warp, float p) { return gf::all_reduce(warp, p, [](float a, float b) { return a + b; }); });
}

// PTX callable_on_a_small_tile: some selp, 0 fma
__global__ void callable_on_a_small_tile(float* x, unsigned* other) {
  reduce_a_product(x, other, [](auto warp, float p) {
    return gf::all_reduce(cg::tiled_partition<4>(warp), p, [](float a, float b) { return a + b; });
  });
}

// Here nvcc may see that the order is no matter, and fuse. So every lane takes the first one's total.
// PTX reducer: 5 shfl.sync.bfly, 1 shfl.sync.idx
__global__ void reducer(float* x, unsigned* other) {
  reduce_a_product(x, other, [](auto warp, float p) { return gf::all_reduce(warp, p, gf::reducer(own_sum{})); });
}
}
