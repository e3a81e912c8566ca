// segmented_reduce inside a kernel, by a warp, a block and a cooperative grid.
#include "../support/segmentations.cuh"

namespace test {
namespace {

using InKernelSegments = gpu_test;

// Runs twice, and between the runs another thread overwrites each result, so both the barrier and the reuse show.
template <class Case, class Range, class Segments>
__global__ void __launch_bounds__(1024)
    by_group(int kind, Range range, Segments segments, int64_t count, result_of<Case>* out, gf::workspace_ref ws) {
  const auto run = [&](const auto& group) {
#pragma unroll 1
    for (int pass = 0; pass < 2; ++pass) {
      gf::segmented_reduce(group, range, segments, Case::op(), out, ws);
      if (pass == 1) break;
      for (int64_t s = group.thread_rank(); s < count; s += group.num_threads())
        memset(static_cast<void*>(out + s), 0x11, sizeof *out);
      group.sync();
    }
  };
  if (kind == 0) run(cg::tiled_partition<32>(cg::this_thread_block()));
  if (kind == 1) run(cg::this_thread_block());
  if (kind == 2) run(cg::this_grid());
}

template <class Case>
struct on_group {
  int kind, blocks, threads;
  gf::workspace_ref ws;

  template <class Range, class Segments>
  void operator()(const Range& range, const Segments& segments, result_of<Case>* out, uint64_t) const {
    const int64_t count = gf::detail::segment_count(segments, range.count);
    launch_together(by_group<Case, Range, Segments>, blocks, threads, 0, kind, range, segments, count, out, ws);
  }
};

template <class Case, class Check>
void on_every_group(const Check& check) {
  const gf::workspace ws;
  for (const auto& [kind, blocks, threads] :
       {std::tuple{0, 1, 32}, {1, 1, 256}, {1, 1, 77}, {1, 1, 5}, {2, 1, 64}, {2, 30, 1024}, {2, 100, 45}, {2, 9, 3}}) {
    SCOPED_TRACE(testing::Message() << "group " << kind << ", " << blocks << " blocks of " << threads);
    if (rounds(1) == 1 || threads >= 32) check(on_group<Case>{kind, blocks, threads, ws});
  }
}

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
      by_every_warp<<<2, threads>>>(range.source.first, range.count, segments.offsets, segments.count, out);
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
  expect_trap([&] { zero_length<<<1, 32>>>(data.data()); }, "fixed length of 1 or more");
}

} // namespace
} // namespace test
