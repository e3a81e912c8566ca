// Sums that are built to defeat the estimate of an exact sum, by every way to one. This file is built with
// --use_fast_math.
#include "../support/groups.cuh"

#include <random>

namespace test {
namespace {

using Estimate = gpu_test;

constexpr int width = 64;

bool same_sum(float found, float expected) {
  return std::isnan(expected) ? same_bytes(found, std::numeric_limits<float>::quiet_NaN())
                              : same_bytes(found, expected);
}

// Rows of `width` items, and the sum of each.
struct hard_rows {
  std::vector<float> items, sums;

  // Each hard sum stands among -0, and among pairs that cancel, which are too wide apart for a double.
  hard_rows() {
    auto cases = hard_sums<float>();
    cases.erase(cases.begin()); // no items
    cases.push_back({{0x1p-100F, 0x1p-124F, 0x1p-149F}, 0x1.000002p-100F});
    cases.push_back({{0x1p60F, 0x1p-140F, -0x1p60F}, 0x1p-140F});
    cases.push_back({{0x1p30F, 64, 0x1p-24F}, 0x1.000002p30F}); // the first bit that a double drops breaks the tie
    cases.push_back({{0x1p30F, 192, -0x1p-24F}, 0x1.000002p30F});
    cases.push_back({{0x1p126F, 0x1p126F, -0x1p125F}, 0x1.8p126F});
    cases.push_back({{3, 4, 0x1p-60F}, 7});
    for (const auto& [terms, sum] : cases) {
      for (const int spread : {0, 20, 200}) {
        std::mt19937 random(sums.size());
        std::vector<float> row = terms;
        for (int k = 0; spread > 0 && k < 20; ++k) {
          const float term = std::ldexp(static_cast<float>(support::uniform(random())),
                                        static_cast<int>(random() % spread) - spread / 2);
          row.insert(row.end(), {term, -term});
        }
        row.resize(width, -0.0F);
        if (spread > 0) std::shuffle(row.begin(), row.end(), random);
        items.insert(items.end(), row.begin(), row.end());
        sums.push_back(spread > 0 ? sum + 0.0F : sum);
      }
    }
  }
};

enum way : unsigned char { values, held, plain, mapped, fused, fused_values, none_kept, ways };

struct count_call {
  int* calls;
  __device__ float operator()(float v) const { return atomicAdd(calls, 1), v; }
};

// The group takes all the rows, with up to N items in each thread.
template <int N, class Group, class... Options>
__device__ void sum_rows(const float* items, int rows, float* out, int* calls, const Group& group, Options... options) {
  const auto both = gf::fuse(gf::maximum{}, gf::exact_sum{});
  for (int r = 0; r < rows; ++r, items += width, out += ways) {
    float own[N];
    for (int k = 0; k < N; ++k) {
      const auto place = group.thread_rank() + k * group.num_threads();
      own[k] = place < width ? items[place] : -0.0F;
    }
    const auto row = gf::items(items, width);
    const float sums[] = {gf::all_reduce(group, gf::each(own), gf::exact_sum{}, options...),
                          gf::all_reduce(group, gf::load<N>(group, items, width), gf::exact_sum{}, options...),
                          gf::all_reduce(group, row, gf::exact_sum{}, options...),
                          gf::all_reduce(group, row.map(count_call{calls}), gf::exact_sum{}, options...),
                          cuda::std::get<1>(gf::all_reduce(group, row, both, options...)),
                          cuda::std::get<1>(gf::all_reduce(group, gf::each(own), both, options...)),
                          gf::all_reduce(group, row.filter([](float) { return false; }), gf::exact_sum{}, options...)};
    if (group.thread_rank() + 1 == group.num_threads()) memcpy(out, sums, sizeof sums);
  }
}

template <group_kind Kind, int N>
__global__ void __launch_bounds__(128)
    in_group(const float* items, int rows, float* out, int* calls, gf::workspace_ref ws) {
  if constexpr (Kind == group_kind::tile_4) {
    sum_rows<N>(items, rows, out, calls, cg::tiled_partition<4>(cg::this_thread_block()));
  } else if constexpr (Kind == group_kind::block) {
    sum_rows<N>(items, rows, out, calls, cg::this_thread_block());
  } else if constexpr (Kind == group_kind::grid) {
    sum_rows<N>(items, rows, out, calls, cg::this_grid(), ws);
  } else {
#ifdef SUPPORT_HAS_CLUSTERS
    sum_rows<N>(items, rows, out, calls, cg::this_cluster());
#endif
  }
}

template <group_kind Kind, int N>
void check_group(unsigned blocks, unsigned threads) {
  SCOPED_TRACE(testing::Message() << blocks << " blocks of " << threads << ", N = " << N);
  const hard_rows rows;
  const auto count = static_cast<int>(rows.sums.size());
  const guarded in(rows.items, threads % 3 * sizeof(float));
  const guarded<float> out(std::size_t{ways} * count);
  const device_array<int> calls(1);
  const gf::workspace ws;
  launch_together(in_group<Kind, N>, blocks, threads, Kind == group_kind::cluster ? blocks : 0, in.data(), count,
                  out.data(), calls.data(), ws.ref());
  const auto found = out.read();
  for (int k = 0; k < ways * count; ++k) {
    ASSERT_PRED2(same_sum, found[k], k % ways == none_kept ? 0 : rows.sums[k / ways])
        << "row " << k / ways << ", way " << k % ways;
  }
  EXPECT_EQ(calls.at(0), width * count);
}

TEST_F(Estimate, OnATile) { check_group<group_kind::tile_4, 16>(1, 4); }

TEST_F(Estimate, OnABlock) {
  for (const unsigned threads : {64, 75}) check_group<group_kind::block, 1>(1, threads);
  for (const unsigned threads : {2, 96}) check_group<group_kind::block, 32>(1, threads);
}

TEST_F(Estimate, OnACluster) {
  if (!has_clusters(in_group<group_kind::cluster, 1>)) GTEST_SKIP() << "this build has no clusters";
  check_group<group_kind::cluster, 1>(2, 32);
}

TEST_F(Estimate, OnAGrid) {
  check_group<group_kind::grid, 1>(2, 32);
  check_group<group_kind::grid, 1>(5, 13);
}

// Rounding a float again would get these wrong.
TEST_F(Estimate, SegmentsRoundOnceToTheirOut) {
  const device_array<float> items(
      std::vector<float>{1, 0x1p-11F, 0x1p-70F, 1, 0x1p-53F, 0x1p-120F, 1, 0x1p-11F, 0x1p-40F});
  const device_array<__half> halves(3);
  const device_array<double> doubles(3);
  const gf::workspace ws;
  ASSERT_OK(
      gf::launch_segmented_reduce(gf::items(items.data(), 9), gf::fixed_length(3), gf::exact_sum{}, halves.data(), ws));
  ASSERT_OK(gf::launch_segmented_reduce(gf::items(items.data(), 9), gf::fixed_length(3), gf::exact_sum{},
                                        doubles.data(), ws));
  const auto found = halves.read();
  EXPECT_EQ(std::vector<float>(found.begin(), found.end()), (std::vector<float>{1 + 0x1p-10F, 1, 1 + 0x1p-10F}));
  EXPECT_EQ(doubles.read(), (std::vector<double>{1 + 0x1p-11, 1 + 0x1p-52, 1 + 0x1p-11 + 0x1p-40}));
}

struct count_and_store {
  float* sums;
  int* calls;
  __device__ void operator()(int64_t segment, float sum) const { sums[segment] = sum, atomicAdd(calls + segment, 1); }
};

// Hard rows stand among easy segments of every length, empty ones too.
TEST_F(Estimate, SegmentsAreDeliveredOnce) {
  const hard_rows rows;
  for (const int easy : {0, 40}) {
    std::vector<float> items, expected;
    std::vector<int> offsets{0};
    const auto end_segment = [&](float sum) {
      offsets.push_back(static_cast<int>(items.size())), expected.push_back(sum);
    };
    for (std::size_t r = 0; r < rows.sums.size(); ++r) {
      const auto row = rows.items.begin() + static_cast<std::ptrdiff_t>(r) * width;
      items.insert(items.end(), row, row + (r % 3 == 0 ? 6 : width)); // the rest of those is -0
      end_segment(rows.sums[r]);
      for (int k = 0; k < easy; ++k) {
        const auto length = static_cast<int>(support::hash(k, r) % (k == 7 ? 600 : 5));
        items.insert(items.end(), length, 0.5F);
        end_segment(0.5F * static_cast<float>(length));
      }
    }
    const guarded in(items);
    const device_array<int> ends(offsets), calls(expected.size());
    const guarded<float> out(expected.size());
    const gf::workspace ws;
    ASSERT_OK(gf::launch_segmented_reduce(gf::items(in.data(), items.size()), gf::offsets(ends.data(), expected.size()),
                                          gf::exact_sum{}, count_and_store{out.data(), calls.data()}, ws,
                                          gf::launch_options{}.max_blocks(2)));
    const auto found = out.read();
    for (std::size_t k = 0; k < found.size(); ++k) ASSERT_PRED2(same_sum, found[k], expected[k]) << "segment " << k;
    EXPECT_EQ(calls.read(), std::vector<int>(expected.size(), 1));
  }
}

TEST_F(Estimate, Columns) {
  const hard_rows rows;
  const auto count = static_cast<int>(rows.sums.size());
  std::vector<float> items(rows.items.size());
  for (std::size_t k = 0; k < items.size(); ++k) items[k % width * count + k / width] = rows.items[k];
  const guarded in(items);
  const guarded<float> out(count);
  const gf::workspace ws;
  ASSERT_OK(gf::launch_column_reduce(gf::matrix(in.data(), width, count), gf::exact_sum{}, out.data(), ws));
  const auto found = out.read();
  for (int k = 0; k < count; ++k) ASSERT_PRED2(same_sum, found[k], rows.sums[k]) << "column " << k;
}

} // namespace
} // namespace test
