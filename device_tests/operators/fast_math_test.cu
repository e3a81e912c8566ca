// Subnormal floats. This file is built with --use_fast_math, whose comparisons and conversions take those for zero.
#include "../support/groups.cuh"
#include "../support/segmentations.cuh"

namespace test {
namespace {

using FastMath = gpu_test;

template <class Case>
struct of_subnormals : Case {
  static float make(uint64_t i, uint64_t seed) { return static_cast<float>(1e-39 * support::uniform(i, seed)); }
};

using arg_max_case = of_subnormals<arg_case<float>>;
using both_case = fused_case<of_subnormals<minimum_case<float>>, arg_case<float, -1>>;

TEST_F(FastMath, ArgMaxAgreesWithMaximum) {
  const gf::workspace ws;
  const std::vector<float> items = {1e-42F, 5e-40F, 1e-42F};
  EXPECT_EQ(launched<gf::arg_max>(items, ws).index, 1);
  EXPECT_EQ(launched<gf::maximum>(items, ws), 5e-40F);
}

__global__ void store_both_ways(const float* in, double* wide, float* narrow) {
  const auto block = cg::this_thread_block();
  gf::store(block, gf::items(in, 2), wide);
  block.sync();
  gf::load<1>(block, wide, 2).store(narrow);
}

TEST_F(FastMath, SubnormalsReachADouble) {
  constexpr float tiny = 0x1p-140F;
  const guarded in(std::vector<float>{3 * tiny, 4 * tiny});
  const guarded keys(std::vector<int>{0, 0});
  const auto items = gf::items(in.data(), 2);
  const gf::workspace ws;
  const guarded<double> out(7);
  const guarded<float> narrow(2);
  ASSERT_OK(gf::launch_reduce_by_key(gf::zip(gf::items(keys.data(), 2), items), 1, gf::sum{}, out.data(), ws));
  ASSERT_OK(gf::launch_reduce(items, gf::sum{}, out.data() + 1, ws));
  ASSERT_OK(gf::launch_reduce(items, gf::exact_sum{}, out.data() + 2, ws));
  ASSERT_OK(gf::launch_reduce(items, gf::norm2{}, out.data() + 3, ws));
  ASSERT_OK(gf::launch_reduce(items, gf::maximum{}, out.data() + 4, ws));
  on_grid(store_both_ways, 1, 2)(in.data(), out.data() + 5, narrow.data());
  std::vector<double> expected = {7, 7, 7, 5, 4, 3, 4};
  for (double& each : expected) each *= 0x1p-140;
  EXPECT_EQ(out.read(), expected);
  EXPECT_EQ(narrow.read(), in.read());
  EXPECT_EQ(launched<gf::norm2>(in.read(), ws), 5 * tiny);
}

TEST_F(FastMath, ArgMaxOfRanges) { check_ranges_on_all_groups<arg_max_case>(); }
TEST_F(FastMath, MinimumAndArgMinOfValues) { check_values_on_all_groups<both_case>(); }

TEST_F(FastMath, MinimumAndArgMinOfSegments) {
  const gf::workspace ws;
  const auto launch = [&](const auto& range, const auto& segments, auto out, uint64_t) {
    ASSERT_OK(gf::launch_segmented_reduce(range, segments, both_case::op(), out, ws));
  };
  check_offsets<both_case>(launch);
}

} // namespace
} // namespace test
