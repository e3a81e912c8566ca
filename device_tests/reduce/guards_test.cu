// Misuse of the verbs that would give a wrong result, and so traps; and what only resembles it.
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Guards = gpu_test;
using GuardsDeathTest = gpu_test;

enum class misuse : unsigned char {
  own_range,
  own_load,
  own_pointer,
  own_count,
  shared_range,
  own_out,
  own_store,
  shared_across,
  shared_store,
  shared_segments,
  shifted_store,
  widening_store,
  segments_in_place,
  other_lanes,
  short_tile,
  cluster_range,
  cluster_across,
  cluster_top_k
};

__global__ void __launch_bounds__(128) commit(misuse how, float* x, int four, gf::workspace_ref ws) {
  auto& memory = shared_variable<cg::block_tile_memory<128>>();
  auto& shared = shared_variable<float[64]>();
  const auto block = cg::this_thread_block(memory);
  const auto grid = cg::this_grid();
  const auto row = gf::items(x, 64);
  float own[4] = {1, 1, 1, 1};
  switch (how) {
    case misuse::own_range:
      *x = gf::all_reduce(block, gf::items(own, four), gf::sum{});
      break;
    case misuse::own_load:
      *x = gf::all_reduce(block, gf::load<4>(block, own, four), gf::sum{});
      break;
    case misuse::own_pointer:
      *x = gf::all_reduce(block, gf::items(x + 4 * threadIdx.x, 4), gf::sum{});
      break;
    case misuse::own_count:
      *x = gf::all_reduce(cg::tiled_partition<8>(block), gf::items(x, threadIdx.x), gf::sum{});
      break;
    case misuse::shared_range:
      *x = gf::all_reduce(grid, gf::items(shared, 64), gf::sum{}, ws);
      break;
    case misuse::own_out:
      gf::segmented_reduce(block, row, gf::fixed_length(16), gf::sum{}, own);
      break;
    case misuse::own_store:
      gf::load<4>(block, x, four).store(own);
      break;
    case misuse::shared_across:
      gf::reduce_across(grid, row, gf::sum{}, shared, ws);
      break;
    case misuse::shared_store:
      gf::store(grid, row, shared);
      break;
    case misuse::shared_segments:
      gf::segmented_reduce(grid, row, gf::fixed_length(1), gf::sum{}, shared, ws);
      break;
    case misuse::shifted_store:
      gf::store(block, row, x + 1);
      break;
    case misuse::widening_store:
      gf::store(block, row, reinterpret_cast<double*>(x));
      break;
    case misuse::segments_in_place:
      gf::segmented_reduce(block, row, gf::fixed_length(2), gf::sum{}, x);
      break;
    case misuse::other_lanes: {
      const auto all = cg::coalesced_threads();
      *x = gf::all_reduce(cg::binary_partition(all, threadIdx.x % 2 == 0), gf::load<4>(all, x, four), gf::sum{});
      break;
    }
    case misuse::short_tile:
      *x = gf::all_reduce(cg::tiled_partition<32>(block), 1.0F, gf::sum{});
      break;
#ifdef SUPPORT_HAS_CLUSTERS
    case misuse::cluster_range:
      *x = gf::all_reduce(cg::this_cluster(), gf::items(shared, 64), gf::sum{});
      break;
    case misuse::cluster_across:
      gf::reduce_across(cg::this_cluster(), row, gf::sum{}, shared);
      break;
    case misuse::cluster_top_k:
      gf::top_k(cg::this_cluster(), row, 4, reinterpret_cast<gf::indexed<float>*>(shared));
      break;
#endif
    default:
      break;
  }
  x[1] = own[four - 1] + shared[four];
}

void expect_trap_for(misuse how, const char* words, unsigned threads = 64) {
  const unsigned cluster = how >= misuse::cluster_range ? 2 : 0;
  if (cluster > 0 && !has_clusters(commit)) GTEST_SKIP() << "clusters need sm_90";
  expect_trap(
      [&] {
        const gf::workspace ws;
        const device_array<float> x(1000);
        launch_together(commit, 2, threads, cluster, how, x.data(), 4, ws.ref());
      },
      words);
}

TEST_F(GuardsDeathTest, OwnRange) { expect_trap_for(misuse::own_range, "64 threads.*gridfold::each"); }
TEST_F(GuardsDeathTest, OwnLoad) { expect_trap_for(misuse::own_load, "64 threads.*gridfold::each"); }
TEST_F(GuardsDeathTest, OwnPointer) { expect_trap_for(misuse::own_pointer, "same array and count.*with 4 items"); }
TEST_F(GuardsDeathTest, OwnCount) { expect_trap_for(misuse::own_count, "same array and count"); }
TEST_F(GuardsDeathTest, SharedRange) { expect_trap_for(misuse::shared_range, "2 blocks are to share.*gridfold::each"); }
TEST_F(GuardsDeathTest, OwnOut) { expect_trap_for(misuse::own_out, "64 threads share the writing"); }
TEST_F(GuardsDeathTest, OwnStore) { expect_trap_for(misuse::own_store, "64 threads share the writing"); }
TEST_F(GuardsDeathTest, SharedAcross) { expect_trap_for(misuse::shared_across, "all_reduce_across"); }
TEST_F(GuardsDeathTest, SharedStore) { expect_trap_for(misuse::shared_store, "2 blocks share the writing"); }
TEST_F(GuardsDeathTest, SharedSegments) { expect_trap_for(misuse::shared_segments, "2 blocks share the writing"); }
TEST_F(GuardsDeathTest, ShiftedStore) { expect_trap_for(misuse::shifted_store, "starts 4 bytes after"); }
TEST_F(GuardsDeathTest, WideningStore) { expect_trap_for(misuse::widening_store, "starts 0 bytes after"); }
TEST_F(GuardsDeathTest, SegmentsInPlace) { expect_trap_for(misuse::segments_in_place, "32 segments would overlap"); }
TEST_F(GuardsDeathTest, OtherLanes) {
  expect_trap_for(misuse::other_lanes, "had 32 threads, and this other one has 16");
}
TEST_F(GuardsDeathTest, ShortTile) { expect_trap_for(misuse::short_tile, "", 48); }
TEST_F(GuardsDeathTest, ClusterRange) { expect_trap_for(misuse::cluster_range, "2 blocks are to share"); }
TEST_F(GuardsDeathTest, ClusterAcross) { expect_trap_for(misuse::cluster_across, "2 blocks share the writing"); }
TEST_F(GuardsDeathTest, ClusterTopK) { expect_trap_for(misuse::cluster_top_k, "2 blocks share the writing"); }

__global__ void without_tile_memory(float* x) {
  *x = gf::all_reduce(cg::tiled_partition<64>(cg::this_thread_block()), 1.0F, gf::sum{});
}

TEST_F(GuardsDeathTest, ALargeTileNeedsItsMemoryBelowSm80) {
  cudaFuncAttributes attributes{};
  support::check(cudaFuncGetAttributes(&attributes, without_tile_memory));
  const device_array<float> x(1);
  const auto launch = [&] { on_grid(without_tile_memory, 1, 64)(x.data()); };
  if (attributes.ptxVersion < 80) return expect_trap(launch, "block_tile_memory");
  launch();
  EXPECT_EQ(x.at(0), 64);
}

__global__ void one_owner(float* out, int four, gf::workspace_ref ws) {
  auto& shared = shared_variable<float[64]>();
  const auto block = cg::this_thread_block();
  const float own[4] = {1, 2, 3, 4};
  shared[threadIdx.x] = 1;
  block.sync();
  out[0] = gf::all_reduce(cg::tiled_partition<1>(block), gf::items(own, four), gf::sum{});
  out[1] = gf::all_reduce(cg::this_grid(), gf::items(shared, 64), gf::sum{}, ws);
}

TEST_F(Guards, ALoneThreadOrBlockMayReduceItsOwnMemory) {
  const gf::workspace ws;
  const guarded<float> out(2);
  launch_together(one_owner, 1, 64, 0, out.data(), 4, ws.ref());
  EXPECT_EQ(out.read(), (std::vector<float>{10, 64}));
}

__global__ void mapped_from_one_block([[maybe_unused]] float* out) {
#ifdef SUPPORT_HAS_CLUSTERS
  auto& shared = shared_variable<float[64]>();
  const auto cluster = cg::this_cluster();
  shared[threadIdx.x] = static_cast<float>(cluster.block_rank());
  cluster.sync();
  *out = gf::all_reduce(cluster, gf::items(cluster.map_shared_rank(shared, 1), 64), gf::sum{});
#endif
}

TEST_F(Guards, AClusterMayShareOneBlocksMemory) {
  if (!has_clusters(mapped_from_one_block)) GTEST_SKIP() << "clusters need sm_90";
  const guarded<float> out(1);
  launch_together(mapped_from_one_block, 4, 64, 4, out.data());
  EXPECT_EQ(out.read()[0], 64);
}

} // namespace
} // namespace test
