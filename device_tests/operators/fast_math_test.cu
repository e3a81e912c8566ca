// Extrema of subnormal floats. This file is built with --use_fast_math, whose comparisons take those for zero.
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
