// Statistics, arrays, fused operators and users' types, on every group.
#include "../support/groups.cuh"
#include "../support/more_cases.hpp"

namespace test {
namespace {

using Compound = gpu_test;

TEST_F(Compound, MomentsOfOptionalFloat) { check_values_on_all_groups<moments_case<float>, true>(); }
TEST_F(Compound, LogSumExp) { check_values_on_all_groups<log_sum_exp_case>(); }
TEST_F(Compound, SumOfFloat3) { check_values_on_all_groups<elements_case<sum_case<float>, 3, float3>>(); }
TEST_F(Compound, SumOfElevenHalves) { check_values_on_all_groups<elements_case<sum_case<__half>, 11>>(); }
TEST_F(Compound, MaximumOfFloat3) { check_values_on_all_groups<elements_case<maximum_case<float>, 3, float3>>(); }
TEST_F(Compound, WithIdentityOfOptionals) { check_values_on_all_groups<fallback_case<sum_case<float>>, true>(); }
TEST_F(Compound, FusedSumAndArgMax) { check_values_on_all_groups<fused_case<sum_case<float>, arg_case<float>>>(); }
TEST_F(Compound, KeepsOrderAndShowsOnlyRealValues) { check_values_on_all_groups<order_case, true>(); }
TEST_F(Compound, OptionalLargeValuesInOrder) { check_values_on_all_groups<large_order_case, true>(); }
TEST_F(Compound, ElevenDoubles) { check_values_on_all_groups<large_case<11>>(); }

TEST_F(Compound, MeanOfValuesWhoseGapOverflows) {
  const gf::workspace ws;
  std::vector<float> items(100000, 3e38F);
  for (std::size_t k = 0; k < items.size(); k += 4) items[k] = -3e38F;
  EXPECT_NEAR(launched<gf::moments>(items, ws).mean / 3e38, 0.5, 1e-6);
  EXPECT_EQ(launched<gf::moments>(std::vector<float>{3e38F, -3e38F}, ws).mean, 0);
}

struct assorted {
  cuda::std::tuple<int, double, unsigned char> fused;
  gf::indexed<float> own_index;
  double own_type;
  float2 halves;
  __nv_fp8_e5m2 fp8;
  int truths;
  unsigned scale, shift;
  double last_of_32;
};

__global__ void reduce_assorted(assorted* out) {
  const auto block = cg::this_thread_block();
  const int t = static_cast<int>(threadIdx.x);
  const auto f = static_cast<float>(t);
  assorted& mine = out[t];
  mine.fused = gf::all_reduce(block, cuda::std::make_tuple(t, -1.0 * t, static_cast<unsigned char>(0xf0 | t)),
                              gf::fuse([](int a, int b) { return a + b; }, gf::minimum{}, gf::bit_and{}));
  mine.own_index =
      gf::all_reduce(block, gf::indexed<float>{static_cast<float>(t % 4), (int64_t{1} << 62) + 100 - t}, gf::arg_max{});
  mine.own_type = gf::all_reduce(block, 0x1p24F + 2 * f, cg::plus<double>{});
  mine.halves = gf::all_reduce(block, __floats2half2_rn(60000, f), gf::sum{});
  mine.fp8 = gf::all_reduce(block, gf::detail::narrow<__nv_fp8_e5m2>(t == 7 ? INFINITY : f), gf::maximum{});
  mine.truths = gf::all_reduce(block, t % 3 == 0, gf::sum{});
  const affine composed = gf::all_reduce(block, affine(2 * t + 3, t + 7), then_apply{});
  mine.scale = composed.scale;
  mine.shift = composed.shift;
  doubles<32> large{};
  large.at[31] = t;
  mine.last_of_32 = gf::all_reduce(block, large, large_case<32>::add{}).at[31];
}

TEST_F(Compound, AssortedTypesInOneKernel) {
  const guarded<assorted> out(33);
  on_grid(reduce_assorted, 1, 33)(out.data());
  for (const assorted& found : out.read()) {
    EXPECT_TRUE(found.fused == cuda::std::make_tuple(528, -32.0, 0xf0));
    EXPECT_EQ(found.own_index.index, (int64_t{1} << 62) + 69);
    EXPECT_EQ(found.own_type, 33 * 0x1p24 + 1056);
    EXPECT_EQ(found.halves.x, 33 * 60000.0F);
    EXPECT_EQ(found.halves.y, 528);
    EXPECT_EQ(static_cast<float>(found.fp8), INFINITY);
    EXPECT_EQ(found.truths, 11);
    EXPECT_EQ(found.scale, 3339230147U);
    EXPECT_EQ(found.shift, 1036539431U);
    EXPECT_EQ(found.last_of_32, 528);
  }
}

} // namespace
} // namespace test
