// Warps, blocks and clusters: run-time shapes, calls back to back, and the barrier on exit.
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Block = gpu_test;
using Cluster = gpu_test;

__global__ void sum_ranks(int* wrong) {
  const auto block = cg::this_thread_block();
  const int size = static_cast<int>(block.num_threads());
  const int mine = static_cast<int>(block.thread_rank()) + 1;
  const int expected = size * (size + 1) / 2;
  const auto root_only = gf::reduce(block, static_cast<double>(mine), gf::sum{});
  const int faults = (gf::all_reduce(block, mine, gf::sum{}) != expected) +
                     (gf::all_reduce(block, static_cast<float>(mine), gf::sum{}) != static_cast<float>(expected)) +
                     (gf::all_reduce(block, static_cast<float>(-mine), gf::maximum{}) != -1) +
                     (gf::all_reduce(block, static_cast<float>(mine), gf::arg_max{}).index != size - 1) +
                     !signbit(gf::all_reduce(block, -0.0F, gf::sum{})) +
                     (mine == 1 ? !root_only || *root_only != expected : root_only.has_value());
  atomicAdd(wrong + size, faults + 0x10000);
}

TEST_F(Block, EverySizeFromOneKernel) {
  const device_array<int> wrong(1025);
  const int step = is_short_run() ? 31 : 1;
  for (int size = 1; size <= 1024; size += step) on_grid(sum_ranks, 1, size)(wrong.data());
  const std::vector<int> found = wrong.read();
  for (int size = 1; size <= 1024; size += step) EXPECT_EQ(found[size], size * 0x10000) << size << " threads";
}

TEST_F(Block, TwoAndThreeDimensions) {
  const device_array<int> wrong(1025);
  on_grid(sum_ranks, 1, dim3(16, 16))(wrong.data());
  on_grid(sum_ranks, 1, dim3(3, 5, 7))(wrong.data());
  EXPECT_EQ(wrong.at(256), 256 * 0x10000);
  EXPECT_EQ(wrong.at(105), 105 * 0x10000);
}

__global__ void divergent_lanes(int* out) {
  const int lane = static_cast<int>(threadIdx.x);
  const bool chosen = lane == 1 || lane == 4 || lane == 9 || lane == 31;
  const auto group = cg::binary_partition(cg::tiled_partition<32>(cg::this_thread_block()), chosen);
  if (chosen)
    out[lane] = gf::all_reduce(group, lane, gf::sum{}) +
                100 * static_cast<int>(gf::all_reduce(group, static_cast<float>(lane), gf::sum{}));
}

TEST_F(Block, DivergentLanes) {
  const device_array<int> out(32);
  on_grid(divergent_lanes, 1, 32)(out.data());
  for (const int lane : {1, 4, 9, 31}) EXPECT_EQ(out.at(lane), 4545);
}

// Calls that share buffers follow each other, each twice running, while now and then a warp falls behind.
// Every round also passes a value to a neighbour through memory, with the reduction as the only barrier.
template <class Group>
__device__ void back_to_back(const Group& group, int count, int* mail, int* wrong) {
  const int size = static_cast<int>(group.num_threads());
  const int rank = static_cast<int>(group.thread_rank());
  int faults = 0;
  for (int round = 0; round < count; ++round) {
    const auto dice = support::hash(round, blockIdx.x * 32 + threadIdx.x / 32);
    const auto lag = [&](int k) { stall((dice >> (4 * k)) % 16 == 0 ? 1500 : 0); };
    const int small = round % 1000;
    mail[rank] = round;
    lag(0);
    faults += gf::all_reduce(group, rank + round, gf::maximum{}) != size - 1 + round;
    faults += mail[(rank + 37) % size] != round;
    lag(1);
    faults += gf::all_reduce(group, round, gf::sum{}) != size * round;
    faults +=
        gf::all_reduce(group, static_cast<float>(small), gf::sum{}, gf::relaxed) != static_cast<float>(size * small);
    lag(2);
    faults += gf::all_reduce(group, static_cast<float>(small + 1), gf::sum{}) != static_cast<float>(size * (small + 1));
    faults += gf::all_reduce(group, rank + round, [](int, int b) { return b; }) != size - 1 + round;
    lag(3);
    faults += gf::all_reduce(group, rank - round, [](int a, int) { return a; }) != -round;
  }
  atomicAdd(wrong, faults);
  atomicAdd(wrong + 1, 1);
}

__global__ void __launch_bounds__(1024) block_rounds(int count, int* mail, int* wrong) {
  back_to_back(cg::this_thread_block(), count, mail, wrong);
}

TEST_F(Block, BackToBackWithDelays) {
  for (const int threads : {1024, 256, 180, 8}) {
    const device_array<int> mail(threads), wrong(2);
    on_grid(block_rounds, 1, threads)(rounds(20000), mail.data(), wrong.data());
    EXPECT_EQ(wrong.read(), (std::vector<int>{0, threads}));
  }
}

__global__ void __launch_bounds__(1024)
    cluster_rounds([[maybe_unused]] int count, [[maybe_unused]] int* mail, [[maybe_unused]] int* wrong) {
#ifdef SUPPORT_HAS_CLUSTERS
  back_to_back(cg::this_cluster(), count, mail, wrong);
#endif
}

TEST_F(Cluster, BackToBackWithDelays) {
  if (!has_clusters(cluster_rounds)) GTEST_SKIP() << "clusters need sm_90";
  for (const auto& [blocks, threads] : {std::pair{8, 256}, {2, 1024}, {3, 50}, {16, 64}, {8, 3}}) {
    const device_array<int> mail(static_cast<std::size_t>(blocks) * threads), wrong(2);
    launch_together(cluster_rounds, blocks, threads, blocks, rounds(20000), mail.data(), wrong.data());
    EXPECT_EQ(wrong.read(), (std::vector<int>{0, blocks * threads}));
  }
}

__global__ void sum_and_exit([[maybe_unused]] int* out) {
#ifdef SUPPORT_HAS_CLUSTERS
  const auto cluster = cg::this_cluster();
  if (cluster.block_rank() == blockIdx.x / cluster.num_blocks() % cluster.num_blocks()) stall(20000);
  out[blockIdx.x * blockDim.x + threadIdx.x] =
      gf::all_reduce(cluster, static_cast<int>(blockIdx.x), gf::sum{}, gf::relaxed);
#endif
}

TEST_F(Cluster, BlocksMayExitAtOnce) {
  if (!has_clusters(sum_and_exit)) GTEST_SKIP() << "clusters need sm_90";
  const int blocks = 8 * rounds(2000);
  for (const int size : {1, 2, 4, 8}) {
    const guarded<int> out(std::size_t{64} * blocks);
    launch_together(sum_and_exit, blocks, 64, size, out.data());
    const std::vector<int> found = out.read();
    for (int k = 0; k < 64 * blocks; ++k)
      ASSERT_EQ(found[k], 64 * (k / 64 / size * size * size + size * (size - 1) / 2)) << k;
  }
}

} // namespace
} // namespace test
