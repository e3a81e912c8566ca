// launch_segmented_reduce, check_segments and launch_column_reduce.
#include "../support/launchers.cuh"
#include "../support/segment_calls.cuh"

namespace test {
namespace {

using Segments = gpu_test;
using Columns = gpu_test;

using float_sum = sum_case<float>;
using vector_sum = elements_case<float_sum, 3, float3>;
using sum_and_arg = fused_case<sum_case<__half>, arg_case<__half, -1>>;

TEST_F(Segments, OffsetsSum) { check_offsets<float_sum>(launcher<float_sum>{}); }
TEST_F(Segments, OffsetsKeepOrder) { check_offsets<order_case, int64_t>(launcher<order_case>{}); }
TEST_F(Segments, OffsetsFloat3) { check_offsets<vector_sum, unsigned>(launcher<vector_sum>{}); }
TEST_F(Segments, OffsetsFused) { check_offsets<sum_and_arg>(launcher<sum_and_arg>{}); }
TEST_F(Segments, OffsetsBytes) { check_offsets<sum_case<std::int8_t>>(launcher<sum_case<std::int8_t>>{}); }

// Indices count from each segment's start, however deep in the operator they lie.
struct wrapped_args : elements_case<arg_case<short>, 2> {
  __host__ __device__ static auto op() { return gf::with_identity(gf::arg_max{}, none()); }
  __host__ __device__ static cuda::std::array<gf::indexed<short>, 2> none() { return {{{0, -1}, {0, -1}}}; }
};
TEST_F(Segments, OffsetsArgMaxOfArraysWithAnIdentity) { check_offsets<wrapped_args>(launcher<wrapped_args>{}); }

TEST_F(Segments, KeysArgMax) { check_keys<arg_case<float>>(launcher<arg_case<float>>{}); }
TEST_F(Segments, KeysSum) { check_keys<float_sum>(launcher<float_sum>{}); }
TEST_F(Segments, SpansArgMax) { check_spans<arg_case<float>>(launcher<arg_case<float>>{}); }
TEST_F(Segments, SpansSum) { check_spans<float_sum>(launcher<float_sum>{}); }
TEST_F(Segments, FixedArgMax) { check_fixed<arg_case<float>>(launcher<arg_case<float>>{}); }

template <class Case, class Integer = int>
void check_long(std::size_t workspace_bytes = gf::default_workspace_bytes()) {
  const gf::workspace ws(workspace_bytes);
  const auto run = [&](const auto& range, const auto& segments, auto out, uint64_t) {
    ASSERT_OK(gf::launch_segmented_reduce(range, segments, Case::op(), out, ws));
  };
  check_offsets<Case, Integer>(run, long_segmentations());
}

TEST_F(Segments, LongSum) { check_long<float_sum>(); }
TEST_F(Segments, LongFloat3) { check_long<vector_sum, unsigned>(); }
TEST_F(Segments, LongFused) { check_long<sum_and_arg>(); }
TEST_F(Segments, LongBytes) { check_long<sum_case<std::int8_t>>(); }
TEST_F(Segments, LongInASmallWorkspace) { check_long<float_sum>(0); }

TEST_F(Segments, LongFixedArgMax) {
  const gf::workspace ws;
  uint64_t seed = 0;
  for (const int64_t length : {2049, 16384, 16385, 20000, 33333, 150000, 1 << 30}) {
    const segmentation segments = fixed_segmentation(is_short_run() ? 100000 : 5000003, length);
    check_segments_with<arg_case<float>>(segments, ++seed, [&](auto in, int64_t count, auto out) {
      ASSERT_OK(gf::launch_segmented_reduce(gf::items(in, count), gf::fixed_length(length), gf::arg_max{}, out, ws));
    });
  }
}

struct one {
  __host__ __device__ int64_t operator()(int64_t) const { return 1; }
};

struct count_calls {
  int64_t* totals;
  __device__ void operator()(int64_t segment, int64_t total) const {
    atomicAdd(reinterpret_cast<unsigned long long*>(totals + segment), total + (1ULL << 50));
  }
};

// With many tiny ones the warps walk the path; with few, split blocks share the huge one.
TEST_F(Segments, GiantsPastThirtyTwoBitsAndTinyOnes) {
  for (const int count : {rounds(4000000), 3000}) {
    segmentation segments;
    for (int s = 0; s < count; ++s) segments.add(s == 500 && !is_short_run() ? (int64_t{1} << 32) + 7 : 1 + s % 8);
    segments.add(0);
    const device_array<int64_t> offsets(segments.offsets<int64_t>()), totals(segments.count());
    const gf::workspace ws;
    ASSERT_OK(gf::launch_segmented_reduce(
        gf::generate(segments.items, one{}), gf::offsets(offsets.data(), segments.count()), gf::sum{},
        count_calls{totals.data()}, ws, gf::launch_options{}.threads(count > 3000 ? 1024 : 0)));
    const std::vector<int64_t> found = totals.read();
    for (int64_t s = 0; s < segments.count(); ++s) ASSERT_EQ(found[s], segments.lengths[s] + (int64_t{1} << 50)) << s;
  }
}

TEST_F(Segments, SameBitsOnEveryRun) {
  for (const segmentation& segments : {segmentations()[4], long_segmentations().back()}) {
    const device_array<int> offsets(segments.offsets<int>());
    const auto items = make_items<float_sum>(segments.items, 1);
    const device_array<float> in(items);
    const gf::workspace ws;
    std::vector<float> first;
    for (int run = 0; run < rounds(20); ++run) {
      const guarded<float> out(segments.count());
      ASSERT_OK(gf::launch_segmented_reduce(gf::items(static_cast<const float*>(in.data()), in.size()),
                                            gf::offsets(offsets.data(), segments.count()), gf::sum{}, out.data(), ws));
      if (run == 0) first = out.read();
      ASSERT_EQ(out.read(), first);
    }
    for (int64_t s = 0; s < segments.count(); ++s)
      ASSERT_TRUE(check_slice<float_sum>(first[s], items, segments.starts[s], segments.lengths[s]));
  }
}

// The guard bands hold huge values, so a stray read shows in the sums.
TEST_F(Segments, ErrorsNameTheCause) {
  const device_array<int> entries(std::vector<int>{0, 2, 2, 7, 5, 3});
  const guarded<float> out(6);
  const gf::workspace ws;
  ASSERT_OK(gf::check_segments(gf::offsets(entries.data(), 3), 7, ws));
  expect_error(gf::check_segments(gf::offsets(entries.data(), 5), 7, ws), cudaErrorInvalidValue, "offset 4 ");
  expect_error(gf::check_segments(gf::offsets(entries.data(), 3), 6, ws), cudaErrorInvalidValue, "offset 3 ");
  expect_error(gf::check_segments(gf::sorted_keys(entries.data(), 8), 6, ws), cudaErrorInvalidValue, "key 4 ");
  expect_error(gf::check_segments(gf::sorted_keys(entries.data(), 7), 4, ws), cudaErrorInvalidValue, "key 3 ");
  expect_error(gf::check_segments(gf::spans(entries.data(), entries.data() + 1, 3), 8, ws), cudaErrorInvalidValue,
               "span 2 ");
  const auto range = gf::items(static_cast<const float*>(out.data()), 6);
  expect_error(gf::launch_segmented_reduce(range, gf::fixed_length(0), gf::sum{}, out.data(), ws),
               cudaErrorInvalidValue, "fixed_length(0)");
  expect_error(gf::launch_segmented_reduce(range, gf::offsets(entries.data(), -1), gf::sum{}, out.data(), ws),
               cudaErrorInvalidValue, "negative");
  expect_error(gf::launch_segmented_reduce(range, gf::fixed_length(2), gf::sum{}, out.data() + 3, ws),
               cudaErrorInvalidValue, "overlaps the items");
  expect_error(gf::launch_segmented_reduce(range, gf::offsets(entries.data(), 2), gf::sum{}, out.data(), ws),
               cudaErrorInvalidValue, "overlaps the items");
  expect_error(gf::launch_column_reduce(gf::matrix(out.data(), 2, 3, 2), gf::sum{}, out.data(), ws),
               cudaErrorInvalidValue, "pitch");
  EXPECT_TRUE(out.untouched());
}

// A caller who does not know the last offset gives a limit for the count.
TEST_F(Segments, ResultsMayLieBeyondTheLastOffset) {
  const device_array<int> offsets(std::vector<int>{0, 1, 3});
  const guarded memory(std::vector<float>{1, 2, 3, 0, 0});
  const gf::workspace ws;
  ASSERT_OK(gf::launch_segmented_reduce(gf::items(memory.data(), 1 << 30), gf::offsets(offsets.data(), 2), gf::sum{},
                                        memory.data() + 3, ws));
  EXPECT_EQ(memory.read(), (std::vector<float>{1, 2, 3, 1, 5}));
}

TEST_F(Columns, Sum) {
  const gf::workspace ws;
  check_columns<float_sum>(ws);
}

TEST_F(Columns, ArgMax) {
  const gf::workspace ws;
  check_columns<arg_case<__half>>(ws);
}

TEST_F(Columns, KeepOrder) {
  const gf::workspace ws;
  check_columns<order_case>(ws);
}

// Every byte is zero, but for a 1 near the end.
TEST_F(Columns, AndFixedLengthsPastThirtyTwoBits) {
  constexpr int64_t pitch = 1 << 16, rows = pitch + 9, best_row = rows - 2;
  if (support::gpu().totalGlobalMem < 2 * rows * pitch || is_short_run()) GTEST_SKIP() << "needs 4 GiB, at full speed";
  const device_array<unsigned char> bytes(rows * pitch);
  support::check(cudaMemset(bytes.data() + best_row * pitch + 2, 1, 1));
  const gf::workspace ws;
  for (const int64_t columns : {3, 4096}) {
    const device_array<int> sums(columns);
    ASSERT_OK(gf::launch_column_reduce(gf::matrix(bytes.data(), rows, columns, pitch), gf::sum{}, sums.data(), ws));
    EXPECT_EQ(sums.read(0, 3), (std::vector<int>{0, 0, 1}));
  }
  const device_array<int> sums(5); // a thread starts past 32 bits
  ASSERT_OK(gf::launch_column_reduce(gf::matrix(bytes.data(), 2, 5, best_row * pitch), gf::sum{}, sums.data(), ws));
  EXPECT_EQ(sums.read(), (std::vector<int>{0, 0, 1, 0, 0}));
  for (const int64_t length : {int64_t{2048}, pitch}) {
    const device_array<int> totals(rows * pitch / length);
    ASSERT_OK(gf::launch_segmented_reduce(gf::items(bytes.data(), bytes.size()), gf::fixed_length(length), gf::sum{},
                                          totals.data(), ws));
    EXPECT_EQ(totals.at(best_row * pitch / length), 1);
  }
}

TEST_F(Columns, SmallWorkspacesGetFewerBlocks) {
  for (const std::size_t slots : {1, 300}) {
    const tight_workspace ws(slots);
    check_columns<float_sum>(ws.ref());
    ws.check_bands();
  }
}

} // namespace
} // namespace test
