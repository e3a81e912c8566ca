// The segments of a matrix, by launcher and on each group.
#include "../support/more_cases.hpp"
#include "../support/segmentations.cuh"

namespace test {
namespace {

using MatrixSegments = gpu_test;

// About `rows` rows, in a mixture that the seed chooses.
segmentation some_rows(int64_t rows, uint64_t seed) {
  segmentation all;
  for (int64_t s = 0; all.items < rows; ++s) {
    const int64_t laws[] = {support::uniform_length(s, 33) - 1, std::min(support::power_law_length(s), rows / 2),
                            s == 9 ? rows * 3 / 4 : s % 3, rows, s % 300 == 170 ? rows / 3 + 1 : 0};
    all.add(laws[seed % 5]);
  }
  if (seed % 2 == 0) all.add(0);
  return all;
}

enum class form : unsigned char { offsets, spans, keys, fixed, planned_offsets, planned_spans };

// Calls run(matrix, segments, out, seed) for several widths, pitches and mixtures, and checks every column of each
// segment.
template <class Case, form Form, class Run>
void check_matrices(const Run& run, const std::vector<int>& widths = {1, 3, 8, 20, 64, 133, 1000, 20008}) {
  using item = typename Case::item;
  static uint64_t seed = 0; // so that each group meets other mixtures at a width
  for (const int columns : widths) {
    ++seed;
    const int64_t rows = std::max((is_short_run() ? 20000 : 100000) / (columns + 4), 5);
    const int pitch = columns + (seed % 3 == 0 ? 8 : seed % 7 == 0 ? 1 : 0);
    const int64_t length = seed % 2 == 0 ? rows / 4 : 1 + support::hash(seed) % 40;
    segmentation segments = Form == form::fixed ? fixed_segmentation(rows, length) : some_rows(rows, seed);
    if (segments.count() * columns > 400000) segments = fixed_segmentation(rows, length);
    const int64_t count = segments.count();
    if (Form == form::spans || Form == form::planned_spans) {
      for (int64_t s = 0; s < count; ++s)
        segments.starts[s] = static_cast<int64_t>(support::hash(s) % (segments.items - segments.lengths[s] + 1));
    }
    SCOPED_TRACE(testing::Message() << count << " segments of " << segments.items << " x " << columns << ", seed "
                                    << seed);
    const guarded offsets(segments.offsets<int>()), keys(segments.keys());
    const guarded starts(segments.starts), lengths(segments.lengths);
    const auto items = inputs_for<Case>(segments.items * pitch, seed).back();
    const guarded in(items, seed % 11 == 0 ? alignof(item) : 0);
    const guarded<result_of<Case>> out(count * columns);
    const auto matrix = gf::matrix(static_cast<const item*>(in.data()), segments.items, columns, pitch);
    const auto spans = gf::spans(starts.data(), lengths.data(), count);
    if constexpr (Form == form::offsets) run(matrix, gf::offsets(offsets.data(), count), out.data(), seed);
    if constexpr (Form == form::spans) run(matrix, spans, out.data(), seed);
    if constexpr (Form == form::keys) run(matrix, gf::sorted_keys(keys.data(), count), out.data(), seed);
    if constexpr (Form == form::fixed) run(matrix, gf::fixed_length(length), out.data(), seed);
    if constexpr (Form == form::planned_offsets || Form == form::planned_spans) {
      const auto plan = Form == form::planned_spans
                            ? gf::segment_plan(spans, segments.items)
                            : gf::segment_plan(gf::offsets(offsets.data(), count), segments.items);
      run(matrix, plan.ref(), out.data(), seed);
      support::finish();
    }
    const auto results = out.read();
    for (int64_t s = 0; s < count; ++s) {
      for (int column = 0; column < columns; ++column) {
        maybe_items<item> own;
        for (int64_t k = 0; k < segments.lengths[s]; ++k)
          own.emplace_back(items[(segments.starts[s] + k) * pitch + column]);
        ASSERT_TRUE(Case::check(results[s * columns + column], own)) << "in segment " << s << ", column " << column;
      }
    }
  }
}

template <class Case, form Form>
void check_launched() {
  const auto of = [](int blocks, int threads) { return gf::launch_options{}.blocks(blocks).threads(threads); };
  const gf::workspace roomy, small(gf::workspace_bytes<gf::sum, float>(700));
  for (const auto& options : {gf::launch_options{}, of(5, 96), of(is_short_run() ? 70 : 150, 32), of(3, 1024)}) {
    check_matrices<Case, Form>([&](const auto& matrix, const auto& segments, auto* out, uint64_t seed) {
      ASSERT_OK(gf::launch_segmented_reduce(matrix, segments, Case::op(), out, seed % 5 == 0 ? small : roomy, options));
    });
  }
}

TEST_F(MatrixSegments, OffsetsSum) { check_launched<sum_case<float>, form::offsets>(); }
TEST_F(MatrixSegments, OffsetsKeepOrder) { check_launched<order_case, form::offsets>(); }
TEST_F(MatrixSegments, SpansArgMax) { check_launched<arg_case<float>, form::spans>(); }
TEST_F(MatrixSegments, KeysSumBfloat16) { check_launched<sum_case<__nv_bfloat16>, form::keys>(); }
TEST_F(MatrixSegments, FixedSumAndArgMin) {
  check_launched<fused_case<sum_case<std::int8_t>, arg_case<std::int8_t, -1>>, form::fixed>();
}
TEST_F(MatrixSegments, PlansKeepOrder) {
  check_launched<order_case, form::planned_offsets>();
  check_launched<order_case, form::planned_spans>();
}

// The first two calls are relaxed, and follow each other at once.
template <class Case, class Matrix, class Segments>
__global__ void __launch_bounds__(1024)
    by_group(int kind, Matrix matrix, Segments segments, result_of<Case>* out, gf::workspace_ref ws) {
  if (kind == 0)
    gf::segmented_reduce(cg::tiled_partition<32>(cg::this_thread_block()), matrix, segments, Case::op(), out);
  GRIDFOLD_NO_UNROLL
  for (int pass = 0; pass < 2; ++pass) {
    if (kind == 1) gf::segmented_reduce(cg::this_thread_block(), matrix, segments, Case::op(), out, gf::relaxed);
    if (kind == 2) gf::segmented_reduce(cg::this_grid(), matrix, segments, Case::op(), out, ws, gf::relaxed);
  }
}

template <class Case, form Form>
void check_groups() {
  use_large_card();
  const gf::workspace ws;
  for (const auto& shape :
       {std::array<int, 3>{0, 1, 32}, {1, 1, 256}, {1, 1, 77}, {1, 1, 5}, {2, 2, 1024}, {2, 100, 45}, {2, 40, 3}}) {
    SCOPED_TRACE(testing::Message() << "group " << shape[0] << ", " << shape[1] << " blocks of " << shape[2]);
    if (is_short_run() && shape[2] < 32) continue;
    const auto run = [&](auto matrix, auto segments, auto* out, uint64_t) {
      launch_together(by_group<Case, decltype(matrix), decltype(segments)>, shape[1], shape[2], 0, shape[0], matrix,
                      segments, out, ws.ref());
    };
    check_matrices<Case, Form>(run, {2, 24, 64, 301});
  }
}

TEST_F(MatrixSegments, GroupsSumOffsets) { check_groups<sum_case<float>, form::offsets>(); }
TEST_F(MatrixSegments, GroupsKeepOrderInSpans) { check_groups<order_case, form::spans>(); }

// It counts its calls.
struct by_place {
  int* calls;
  int columns;
  __host__ __device__ int operator()(int64_t segment, int64_t row, int64_t column, int item) const {
#ifdef __CUDA_ARCH__
    atomicAdd(calls + row * columns + column, 1);
#else
    ++calls[row * columns + column];
#endif
    return static_cast<int>(item + 3 * segment + 5 * row + 7 * column);
  }
};

struct add_wide {
  long long* sums;
  int columns;
  __device__ void operator()(int64_t segment, int64_t column, long long sum) const {
    sums[segment * columns + column] += sum;
  }
};

TEST_F(MatrixSegments, GatheredRowsAreMappedOnceAndAWiderOutWidens) {
  const gf::workspace ws;
  for (const int columns : {5, 72}) {
    constexpr int stored = 50;
    const segmentation segments = some_rows(3000, 1);
    std::vector<int> table(std::size_t{stored} * columns);
    for (std::size_t k = 0; k < table.size(); ++k) table[k] = 2000000000 + static_cast<int>(k);
    std::vector<short> indices(segments.items);
    std::vector<long long> expected(segments.count() * columns);
    for (int64_t s = 0; s < segments.count(); ++s) {
      for (int64_t row = segments.starts[s]; row < segments.starts[s] + segments.lengths[s]; ++row) {
        indices[row] = static_cast<short>(support::hash(row) % stored);
        for (int c = 0; c < columns; ++c)
          expected[s * columns + c] += table[indices[row] * columns + c] + 3 * s + 5 * row + 7LL * c;
      }
    }
    const guarded in(table), offsets(segments.offsets<int>());
    const guarded rows(indices);
    const guarded count(std::vector<int64_t>{segments.count()});
    const device_array<int> calls(segments.items * columns);
    const device_array<long long> sums(expected.size());
    const auto gathered = gf::matrix(in.data(), stored, columns).gather(rows.data(), segments.items);
    ASSERT_OK(gf::launch_segmented_reduce(gathered.enumerate().with_segment().map(by_place{calls.data(), columns}),
                                          gf::offsets(offsets.data(), gf::device_count(count.data())), gf::sum{},
                                          add_wide{sums.data(), columns}, ws));
    EXPECT_EQ(sums.read(), expected);
    EXPECT_EQ(calls.read(), std::vector<int>(calls.size(), 1));
  }
}

TEST_F(MatrixSegments, MomentsOfEachSample) {
  constexpr int samples = 3, pixels = 700, channels = 40;
  std::vector<__nv_bfloat16> x(std::size_t{samples} * pixels * channels);
  for (std::size_t k = 0; k < x.size(); ++k) { // each channel has two values, 2 apart, in turn
    const std::size_t value = k / (pixels * channels) * 50 + k % channels + k / channels % 2 * 2;
    x[k] = static_cast<float>(value);
  }
  const guarded in(x);
  const guarded<gf::moments_result<float>> out(std::size_t{samples} * channels);
  const gf::workspace ws;
  ASSERT_OK(gf::launch_segmented_reduce(gf::matrix(in.data(), samples * pixels, channels), gf::fixed_length(pixels),
                                        gf::moments{}, out.data(), ws));
  const auto found = out.read();
  for (int k = 0; k < samples * channels; ++k) {
    const int mean = k / channels * 50 + k % channels + 1;
    EXPECT_NEAR(found[k].mean, mean, 1e-4);
    EXPECT_NEAR(found[k].variance(), 1, 1e-4);
  }
}

TEST_F(MatrixSegments, ErrorsNameTheCause) {
  const guarded<float> data(100);
  const gf::workspace ws;
  const auto launch = [&](const auto& matrix, float* out) {
    return gf::launch_segmented_reduce(matrix, gf::fixed_length(2), gf::sum{}, out, ws);
  };
  const auto matrix = gf::matrix(data.data(), 4, 10);
  expect_error(launch(matrix, data.data() + 39), cudaErrorInvalidValue, "overlaps the items");
  expect_error(launch(matrix, nullptr), cudaErrorInvalidValue, "`out` is null");
  expect_error(launch(gf::matrix(data.data(), -4, 10), data.data()), cudaErrorInvalidValue, "negative size: -4 rows");
  expect_error(launch(matrix.gather(static_cast<const int*>(nullptr), 3), data.data() + 40), cudaErrorInvalidValue,
               "gather's indices is null");
  ASSERT_OK(launch(gf::matrix(data.data(), 4, 0), nullptr));
  ASSERT_OK(launch(gf::matrix(data.data(), 0, 10), nullptr));
  support::finish();
  EXPECT_TRUE(data.untouched());
}

using MatrixSegmentsDeathTest = gpu_test;

TEST_F(MatrixSegmentsDeathTest, BadIndicesOffsetsAndSizesTrap) {
  const device_array<float> data(400), out(400);
  const device_array<int> indices(std::vector<int>{0, 3, -1, 4}), offsets(std::vector<int>{0, 3, 2, 4});
  const gf::workspace ws;
  const auto matrix = gf::matrix(static_cast<const float*>(data.data()), 4, 100);
  const auto launch = [&](const auto& rows, const auto& segments) {
    gf::launch_segmented_reduce(rows, segments, gf::sum{}, out.data(), ws).check();
  };
  expect_trap([&] { launch(matrix.gather(indices.data(), 3), gf::fixed_length(2)); },
              "the index -1 at position 2, which is outside the 4 rows");
  expect_trap([&] { launch(matrix.gather(indices.data() + 3, 1), gf::fixed_length(2)); }, "the index 4 at position 0");
  const auto bad = gf::offsets(offsets.data(), 3);
  expect_trap([&] { launch(matrix, bad); }, "segment 1 has the offsets 3 and 2");
  const auto by_block = [&](auto rows, float* to) {
    on_grid(by_group<sum_case<float>, decltype(rows), std::decay_t<decltype(bad)>>, 1, 64)(1, rows, bad, to, ws.ref());
  };
  expect_trap([&] { by_block(gf::matrix(matrix.first, 4, 100, 99), out.data()); }, "100 columns and a pitch of 99");
  expect_trap([&] { by_block(matrix, data.data()); }, "would overlap the matrix");
}

} // namespace
} // namespace test
