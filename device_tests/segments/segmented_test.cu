// segmented_reduce inside a kernel, by a warp, a block and a cooperative grid.
#include "../support/segment_calls.cuh"

namespace test {
namespace {

using InKernelSegments = gpu_test;

TEST_F(InKernelSegments, OffsetsSum) {
  on_every_group<sum_case<float>>([](const auto& run) { check_offsets<sum_case<float>>(run); });
}
TEST_F(InKernelSegments, KeysKeepOrder) {
  on_every_group<order_case>([](const auto& run) { check_keys<order_case>(run); });
}
TEST_F(InKernelSegments, SpansKeepOrder) {
  on_every_group<order_case>([](const auto& run) { check_spans<order_case>(run); });
}

TEST_F(InKernelSegments, OffsetsArgMax) {
  on_every_group<arg_case<float>>([](const auto& run) { check_offsets<arg_case<float>>(run); });
}
TEST_F(InKernelSegments, FixedSumAndArgMin) {
  using both = fused_case<sum_case<float>, arg_case<float, -1>>;
  on_every_group<both>([](const auto& run) { check_fixed<both>(run, 30000); });
}

// Each warp has a stretch of the segments to itself, so the warps of a block walk side by side.
__global__ void __launch_bounds__(1024)
    by_every_warp(const float* items, int64_t item_count, const int* offsets, int64_t count, float* out) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int64_t warps = cg::this_grid().num_threads() / 32;
  const int64_t own = cg::this_grid().thread_rank() / 32;
  const int64_t first = count * own / warps;
  gf::segmented_reduce(warp, gf::items(items, item_count),
                       gf::offsets(offsets + first, count * (own + 1) / warps - first), gf::sum{}, out + first);
}

TEST_F(InKernelSegments, SeveralWarpsOfABlockAtOnce) {
  for (const int threads : {96, 1024}) {
    check_offsets<sum_case<float>>([&](const auto& range, const auto& segments, float* out, uint64_t) {
      on_grid(by_every_warp, 2, threads)(range.source.first, range.count, segments.offsets.first, segments.count, out);
    });
  }
}

TEST_F(InKernelSegments, WorkspaceBytesServesAGrid) {
  const int blocks = std::min(132, support::gpu().multiProcessorCount);
  const gf::workspace ws(gf::workspace_bytes<gf::sum, float>(blocks));
  check_offsets<sum_case<float>>(on_group<sum_case<float>>{2, blocks, 64, ws}, {segmentations()[4]});
}

// No barrier parts the calls, so each must guard the shared memory that the one before may still be reading.
__global__ void __launch_bounds__(1024)
    between_sums(const int* starts, const int* lengths, int count, int* out, int* wrong, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const int size = static_cast<int>(grid.num_threads());
  for (int round = 0; round < count; ++round) {
    const int total = gf::all_reduce(grid, round + 1, gf::sum{}, ws);
    gf::segmented_reduce(grid, gf::generate(300, [=](int64_t) { return round; }), gf::spans(starts, lengths, 2),
                         gf::sum{}, out, ws);
    if (total != size * (round + 1) || out[0] != 100 * round || out[1] != 200 * round) atomicAdd(wrong, 1);
  }
  atomicAdd(wrong + 1, 1);
}

TEST_F(InKernelSegments, SpansFollowAnotherCallAtOnce) {
  const gf::workspace ws;
  const device_array<int> starts(std::vector<int>{200, 0}), lengths(std::vector<int>{100, 200}), out(2);
  for (const int threads : {1024, 77}) {
    const device_array<int> wrong(2);
    launch_together(between_sums, 4, threads, 0, starts.data(), lengths.data(), rounds(1000), out.data(), wrong.data(),
                    ws.ref());
    EXPECT_EQ(wrong.read(), (std::vector<int>{0, 4 * threads}));
  }
}

using InKernelSegmentsDeathTest = gpu_test;

__global__ void zero_length(float* data) {
  gf::segmented_reduce(cg::tiled_partition<32>(cg::this_thread_block()), gf::items(data, 5), gf::fixed_length(0),
                       gf::sum{}, data + 5);
}

TEST_F(InKernelSegmentsDeathTest, ZeroLengthTraps) {
  const device_array<float> data(10);
  expect_trap([&] { on_grid(zero_length, 1, 32)(data.data()); }, "fixed_length.0.: the length must be 1 or more");
}

TEST_F(InKernelSegmentsDeathTest, ANegativeCountTraps) {
  const device_array<float> data(10);
  const device_array<int> offsets(1);
  const on_group<sum_case<float>> by_a_warp{0, 1, 32, {}};
  const auto items = gf::items(static_cast<const float*>(data.data()), int64_t{5});
  expect_trap([&] { by_a_warp(items, gf::offsets(offsets.data(), int64_t{-2}), data.data() + 5, 0); },
              "segment count is negative: -2");
}

} // namespace
} // namespace test
