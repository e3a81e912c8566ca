// The operators, run on the host through the interface that the groups use.
#include "../support/more_cases.hpp"
#include "../support/serial.hpp"

#include <numeric>

namespace test {
namespace {

template <class Case>
class Operator : public testing::Test {};

using all_cases =
    testing::Types<sum_case<float>, sum_case<double>, sum_case<bool>, sum_case<std::int8_t>, sum_case<std::uint16_t>,
                   sum_case<int>, sum_case<int64_t>, sum_case<__half>, sum_case<__nv_bfloat16>, sum_case<__nv_fp8_e4m3>,
                   sum_case<std::int8_t, cuda::std::plus<>>, product_case, float_product_case, xor_case,
                   bits_case<int, true>, bits_case<uint64_t, true>, bits_case<short, false>, maximum_case<float>,
                   minimum_case<double>, maximum_case<__half>, minimum_case<__nv_fp8_e5m2>, minimum_case<std::uint8_t>,
                   maximum_case<int64_t>, extremum_case<float, gf::maximum_number, 1, true>,
                   extremum_case<double, gf::minimum_number, -1, true>, arg_case<float>, arg_case<double, -1>,
                   arg_case<std::int16_t, -1>, moments_case<float>, moments_case<double>, log_sum_exp_case,
                   exact_case<float>, exact_case<double>, exact_case<__half, float>, order_case, large_case<1>,
                   large_case<11>, elements_case<sum_case<float>, 3, float3>,
                   elements_case<sum_case<signed char>, 4, char4>, elements_case<arg_case<float>, 5>,
                   elements_case<exact_case<float>, 2, float2>, fused_case<maximum_case<float>, arg_case<float, -1>>,
                   mean_case, hash_case, weighted_case, fused_case<mean_case, arg_case<float>>, norm_case<float>,
                   norm_case<double>, norm_case<__half>, norm_case<int>, elements_case<norm_case<double>, 2, double2>,
                   complex_norm_case<cuda::std::complex<float>>, complex_norm_case<thrust::complex<double>>,
                   complex_sum_case<cuda::std::complex<float>>, complex_sum_case<thrust::complex<double>>,
                   complex_product_case<cuda::std::complex<double>>, complex_product_case<thrust::complex<float>>,
                   int128_case<__int128_t, gf::sum>, int128_case<__uint128_t, gf::product>, int128_extrema_case>;

TYPED_TEST_SUITE(Operator, all_cases, numbered);

TYPED_TEST(Operator, MatchesTheReferenceForAnyBracketing) {
  using item = typename TypeParam::item;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    for (const auto& items : inputs_for<TypeParam>(seed < 4 ? seed : support::hash(seed) % 300, seed)) {
      ASSERT_TRUE(TypeParam::check(reduce_serially(items, TypeParam::op(), seed),
                                   maybe_items<item>(items.begin(), items.end())))
          << "seed " << seed;
    }
  }
}

// The checks themselves must be able to fail, at the largest size that the GPU's tests use.
TEST(Cases, OneLostOrDoubledItemFailsAFloatSum) {
  const auto items = make_items<sum_case<float>>((1 << 23) + 5, summable);
  const auto total = static_cast<float>(std::accumulate(items.begin(), items.end(), 0.0));
  const auto passes = [&](float found) { return bool(check_slice<sum_case<float>>(found, items, 0, items.size())); };
  EXPECT_TRUE(passes(total));
  EXPECT_FALSE(passes(total - 1));
  EXPECT_FALSE(passes(total + 1));
}

static_assert(std::is_same_v<gf::result_t<gf::sum, __nv_fp8_e5m2>, float>);
static_assert(std::is_same_v<gf::result_t<gf::product, std::uint16_t>, int>);
static_assert(std::is_same_v<gf::result_t<gf::maximum, __half>, __half>);
static_assert(std::is_same_v<gf::result_t<gf::bit_or, bool>, bool>);
static_assert(std::is_same_v<gf::result_t<gf::sum, uchar4>, int4>);
static_assert(std::is_same_v<gf::result_t<gf::sum, __half2>, float2>);
static_assert(std::is_same_v<gf::result_t<gf::arg_max, gf::indexed<short>>, gf::indexed<short>>);
static_assert(std::is_same_v<gf::result_t<gf::moments, int>, gf::moments_result<double>>);
static_assert(std::is_same_v<gf::result_t<cuda::std::plus<>, __half>, __half>);
static_assert(std::is_same_v<gf::result_t<gf::sum, cuda::std::optional<short>>, int>);

TEST(Operators, OrderOfTheKnownAffineMaps) {
  const affine found = reduce_serially(make_items<order_case>(1000, 0), then_apply{});
  EXPECT_EQ(found.scale, 3251033249U);
  EXPECT_EQ(found.shift, 2839347008U);
}

TEST(Operators, EdgesOfSumsAndLogSumExp) {
  EXPECT_TRUE(near(reduce_serially(std::vector<float>{-0.0F, -0.0F}, gf::sum{}), -0.0));
  EXPECT_EQ(reduce_serially(std::vector<float>{}, gf::with_identity(gf::maximum{}, 5)), 5);
  EXPECT_EQ(reduce_serially(std::vector<float>{2}, gf::with_identity(gf::maximum{}, 5)), 2);
  EXPECT_EQ(reduce_serially(std::vector<float>{-INFINITY, -INFINITY}, gf::log_sum_exp{}), -INFINITY);
  EXPECT_EQ(reduce_serially(std::vector<float>{INFINITY, 1, INFINITY}, gf::log_sum_exp{}), INFINITY);
  EXPECT_TRUE(std::isnan(reduce_serially(std::vector<float>{1, NAN, 2}, gf::log_sum_exp{})));
  EXPECT_EQ(reduce_serially(std::vector<short>{0x0ff0, 0x00ff}, gf::bit_and{}), 0x00f0);
}

TEST(Operators, MomentsWithManyEqualDigits) {
  std::vector<double> items(2000, 1e12 + 0.25);
  for (std::size_t k = 0; k < items.size(); k += 2) items[k] += 0x1p-13;
  const auto found = reduce_serially(items, gf::moments{});
  EXPECT_NEAR(found.variance() / 0x1p-28, 1, 1e-9);
  EXPECT_NEAR(found.variance(1) / found.variance(), 2000.0 / 1999, 1e-12);
  EXPECT_TRUE(std::isnan(found.variance(2000)));
}

template <class T>
void check_mean_of_extremes(T large) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const auto even = reduce_serially(std::vector<T>{large, -large, large, -large}, gf::moments{}, seed);
    const auto uneven = reduce_serially(std::vector<T>{-large, large, large, large}, gf::moments{}, seed);
    EXPECT_NEAR(even.mean / large, 0, 1e-6);
    EXPECT_NEAR(uneven.mean / large, 0.5, 1e-6);
    EXPECT_EQ(even.m2, std::numeric_limits<T>::infinity());
  }
}

TEST(Operators, MeanOfValuesWhoseGapOverflows) {
  EXPECT_EQ(reduce_serially(std::vector<float>{3e38F, -3e38F}, gf::moments{}).mean, 0);
  check_mean_of_extremes(3e38F);
  check_mean_of_extremes(std::numeric_limits<double>::max());
}

TEST(Operators, MomentsShowAnItemThatIsNotFinite) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    std::vector<float> items(1 + seed / 3, 2);
    items[seed % items.size()] = std::vector<float>{INFINITY, -INFINITY, NAN}[seed % 3];
    const auto found = reduce_serially(items, gf::moments{}, seed);
    EXPECT_FALSE(std::isfinite(found.mean)) << seed;
    EXPECT_TRUE(std::isnan(found.m2)) << seed;
  }
}

// As a lane sums its batch.
template <class T>
T summarized(const std::vector<T>& items) {
  using reducer = gf::detail::reducer_t<gf::exact_sum, T>;
  const auto visit_first = [&](std::size_t count) {
    return [&items, count](const auto& take) { std::for_each_n(items.begin(), count, take); };
  };
  return reducer::finish(reducer::summarize(visit_first(items.size()), visit_first((items.size() + 3) / 4)));
}

template <class T>
void check_hard_sums() {
  for (const auto& [items, expected] : hard_sums<T>()) {
    EXPECT_TRUE(near(reduce_serially(items, gf::exact_sum{}), expected));
    EXPECT_TRUE(check_slice<exact_case<T>>(expected, items, 0, items.size())) << "the reference itself";
    EXPECT_TRUE(items.size() > 1024 || near(summarized(items), expected));
  }
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const auto items = make_items<exact_case<T>>(501, seed);
    EXPECT_TRUE(check_slice<exact_case<T>>(summarized(items), items, 0, 501)) << "seed " << seed;
    for (const int shards : {1, 2, 7, 64}) {
      gf::exact_state<T> total{};
      for (int k = 0; k < shards; ++k) {
        total +=
            reduce_serially(std::vector<T>(items.begin() + 501 * k / shards, items.begin() + 501 * (k + 1) / shards),
                            gf::exact_sum_state{});
      }
      EXPECT_TRUE(check_slice<exact_case<T>>(total.round(), items, 0, 501)) << shards << " shards, seed " << seed;
    }
  }
}

TEST(ExactSum, HardSumsAndShardsOfFloats) { check_hard_sums<float>(); }
TEST(ExactSum, HardSumsAndShardsOfDoubles) { check_hard_sums<double>(); }

// The hardware rounds the sum of two numbers correctly, so it is a second reference.
TEST(ExactSum, PairsMatchTheHardware) {
  for (uint64_t k = 0; k < 20000; ++k) {
    const auto a = gf::detail::bit_cast<double>(support::hash(k));
    const double b = std::ldexp(a * support::uniform(k, 1), -static_cast<int>(k % 60));
    ASSERT_TRUE(near(reduce_serially(std::vector<double>{a, b}, gf::exact_sum{}), a + b));
    const auto c = gf::detail::bit_cast<float>(a);
    const auto d = static_cast<float>(std::ldexp(c * support::uniform(k, 2), -static_cast<int>(k % 30)));
    ASSERT_TRUE(near(reduce_serially(std::vector<float>{c, d}, gf::exact_sum{}), c + d));
  }
}

} // namespace
} // namespace test
