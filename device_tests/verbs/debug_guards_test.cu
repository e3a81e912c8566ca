// Misuse that is too costly to look for, except under -G, with which this file is compiled.
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using DebugGuards = gpu_test;
using DebugGuardsDeathTest = gpu_test;

// Each group is one warp, so neither can wait for the other.
template <int SecondBarrier>
__global__ void two_warps(int rounds, unsigned* out) {
  const auto repeat = [&](const auto& warp) {
    for (int round = 0; round < rounds; ++round) out[threadIdx.x] = gf::all_reduce(warp, threadIdx.x, gf::maximum{});
  };
  threadIdx.x < 32 ? repeat(gf::warp_group<1>(0, 1)) : repeat(gf::warp_group<SecondBarrier>(1, 1));
}

TEST_F(DebugGuards, WarpGroupsOnTwoBarriersWork) {
  const guarded<unsigned> out(64);
  two_warps<2><<<1, 64>>>(100, out.data());
  const std::vector<unsigned> found = out.read();
  EXPECT_EQ(found.front(), 31U);
  EXPECT_EQ(found.back(), 63U);
}

TEST_F(DebugGuardsDeathTest, WarpGroupsOnOneBarrier) {
  expect_trap([] { const device_array<unsigned> out(64); two_warps<1><<<1, 64>>>(10000, out.data()); }, "shares its barrier");
}

} // namespace
} // namespace test
