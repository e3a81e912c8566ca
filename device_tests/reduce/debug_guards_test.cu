// What differs under -G, with which this file is compiled: more misuse is reported, and the lanes of a warp drift
// apart.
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
  on_grid(two_warps<2>, 1, 64)(100, out.data());
  const std::vector<unsigned> found = out.read();
  EXPECT_EQ(found.front(), 31U);
  EXPECT_EQ(found.back(), 63U);
}

TEST_F(DebugGuardsDeathTest, WarpGroupsOnOneBarrier) {
  expect_trap(
      [] {
        const device_array<unsigned> out(64);
        on_grid(two_warps<1>, 1, 64)(10000, out.data());
      },
      "shares its barrier");
}

__global__ void short_tile(float* out) {
  *out = gf::all_reduce(cg::tiled_partition<32>(cg::this_thread_block()), 1.0F, gf::sum{});
}

TEST_F(DebugGuardsDeathTest, ShortTile) {
  expect_trap(
      [] {
        const device_array<float> out(1);
        on_grid(short_tile, 1, 48)(out.data());
      },
      "tile of 32 threads.*block of 48");
}

// Before each sum a quarter of the lanes sleep, and others each time.
template <class Group>
__device__ void sum_after_naps(const Group& group, unsigned* wrong) {
  for (unsigned round = 1; round < 100; ++round) {
    if (support::hash(threadIdx.x, round) % 4 == 0) {
      for (int nap = 0; nap < 20; ++nap) __nanosleep(100);
    }
    const auto value = static_cast<float>(round);
    if (gf::all_reduce(group, value, gf::sum{}) != value * static_cast<float>(group.num_threads())) atomicAdd(wrong, 1);
  }
}

__global__ void parted_lanes(bool by_cluster, unsigned* wrong) {
  if (!by_cluster) {
    sum_after_naps(cg::this_thread_block(), wrong);
    sum_after_naps(gf::warp_group<1>(0, static_cast<int>(blockDim.x / 32)), wrong);
  }
#ifdef SUPPORT_HAS_CLUSTERS
  if (by_cluster) sum_after_naps(cg::this_cluster(), wrong);
#endif
}

TEST_F(DebugGuards, BarriersWaitForEveryLane) {
  const device_array<unsigned> wrong(std::vector<unsigned>{0, 0});
  on_grid(parted_lanes, 4, 256)(false, wrong.data());
  if (has_clusters(parted_lanes)) launch_together(parted_lanes, 4, 256, 2, true, wrong.data() + 1);
  EXPECT_EQ(wrong.read(), (std::vector<unsigned>{0, 0}));
}

} // namespace
} // namespace test
