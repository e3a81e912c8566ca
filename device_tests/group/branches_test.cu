// A warp whose lanes make one call from two branches.
#include "../support/gpu_test.cuh"

#include <cmath>
#include <numeric>

namespace test {
namespace {

using Branches = gpu_test;

template <int Copy>
__device__ __noinline__ double sum_in_copy(double value, double* out) {
  const double total = gf::all_reduce(cg::tiled_partition<32>(cg::this_thread_block()), value, gf::sum{});
  out[Copy] = total; // the copies differ, so that the compiler cannot merge them
  return total;
}

__global__ void apart_and_together(const double* in, unsigned lanes, double* apart, double* together, double* sink) {
  const unsigned rank = blockIdx.x * warpSize + threadIdx.x;
  double* own_sink = sink + 3 * rank;
  together[rank] = sum_in_copy<0>(in[rank], own_sink);
  apart[rank] =
      (lanes >> threadIdx.x & 1) != 0 ? sum_in_copy<1>(in[rank], own_sink) : sum_in_copy<2>(in[rank], own_sink);
}

// Together the lanes may use the tensor cores, and apart they shuffle.
TEST_F(Branches, ASumOfDoublesHasTheSameBits) {
  constexpr int warps = 200;
  std::vector<double> items(warps * 32, -0.0);
  for (std::size_t k = 32; k < items.size(); ++k)
    items[k] = std::ldexp(support::uniform(k, 1), static_cast<int>(support::hash(k) % 20));
  const guarded in(items);
  for (const unsigned lanes : {1U, 0xffffU, 0xaaaaaaaaU}) {
    const guarded<double> apart(items.size()), together(items.size()), sink(3 * items.size());
    on_grid(apart_and_together, warps, 32)(in.data(), lanes, apart.data(), together.data(), sink.data());
    const std::vector<double> found = apart.read();
    EXPECT_EQ(found, together.read());
    EXPECT_TRUE(std::signbit(found[0]));
    EXPECT_NEAR(found[32], std::accumulate(&items[32], &items[64], 0.0), 1e-7);
  }
}

} // namespace
} // namespace test
