// The reducers that a destination chooses, on the host.
#include "../support/cases.hpp"
#include "../support/serial.hpp"

#include <gridfold/by_key/cells.cuh>
#include <gridfold/host.cuh>

namespace test {
namespace {

namespace detail = gf::detail;

template <class Target, class T, class Op>
auto into(const std::vector<T>& items, Op op, uint64_t seed = 0) {
  return reduce_serially(items, detail::op_into<Target*>(op), seed);
}

TEST(Widened, ExactSumsRoundOnce) {
  EXPECT_EQ(into<double>(std::vector<float>{0x1p24F, 1}, gf::exact_sum{}), 16777217);
  EXPECT_EQ(into<double>(std::vector<float>{0x1p100F, 0x1p47F, 0x1p-149F}, gf::exact_sum{}), 0x1p100 + 0x1p48);
  EXPECT_EQ(into<double>(std::vector<float>{0x1p100F, 0x1p47F}, gf::exact_sum{}), 0x1p100);
  EXPECT_EQ(into<double>(std::vector<float>{-0x1p-149F}, gf::exact_sum{}), -0x1p-149);
  // Each lies just past a tie, and would land on it if it were first rounded to its items' type.
  EXPECT_EQ(into<float>(std::vector<double>{1, 0x1p-24, 0x1p-900}, gf::exact_sum{}), 1 + 0x1p-23F);
  EXPECT_EQ(into<float>(std::vector<double>{0x1p-150, 0x1p-900}, gf::exact_sum{}), 0x1p-149F);
  EXPECT_EQ(__half2float(into<__half>(std::vector<float>{1, 0x1p-11F, 0x1p-100F}, gf::exact_sum{})), 1 + 0x1p-10F);
  EXPECT_TRUE(near(into<double>(std::vector<float>{-0.0F}, gf::exact_sum{}), -0.0));
  EXPECT_TRUE(near(into<float>(std::vector<double>{-1e300}, gf::exact_sum{}), -INFINITY));
}

// As reduce_by_key makes the sum: a cell that overflows carries into the next but one.
template <class Real, class T>
Real through_cells(const std::vector<T>& items) {
  using R = detail::unwrapped_sum_reducer<T, Real>;
  std::vector<uint64_t> cells(detail::cells<R>::rows);
  for (const T item : items) {
    detail::cells<R>::split(item, 0, 0, [&](detail::cell_rule, int row, uint64_t amount) {
      for (; amount != 0; row += 2) {
        const int carry = detail::carry_of(cells.at(row), amount);
        cells[row] += std::exchange(amount, carry);
      }
    });
  }
  return R::finish(detail::cells<R>::join(0, [&](int row) { return cells.at(row); }));
}

template <class T>
void check_unwrapped() {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::vector<T> items(seed % 40);
    __int128_t sum = 0;
    for (std::size_t k = 0; k < items.size(); ++k) {
      const T extreme = seed % 2 == 0 ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest();
      sum += items[k] = seed % 3 == 0 ? extreme : static_cast<T>(support::hash(k, seed));
    }
    ASSERT_EQ(into<double>(items, gf::sum{}, seed), static_cast<double>(sum)) << "seed " << seed;
    ASSERT_EQ(into<float>(items, gf::sum{}, seed), static_cast<float>(sum)) << "seed " << seed;
    const auto rounded = into<__nv_bfloat16>(items, gf::sum{}, seed);
    ASSERT_EQ(__bfloat162float(rounded), __bfloat162float(__double2bfloat16(static_cast<double>(sum))))
        << "seed " << seed;
    ASSERT_EQ(through_cells<double>(items), static_cast<double>(sum)) << "seed " << seed;
  }
}

TEST(Widened, SumsOfIntegersNeverWrap) {
  check_unwrapped<signed char>();
  check_unwrapped<int>();
  check_unwrapped<unsigned>();
  check_unwrapped<int64_t>();
  check_unwrapped<uint64_t>();
}

TEST(Widened, ProductsOfIntegersNeverWrap) {
  EXPECT_EQ(into<double>(std::vector<int>(20, 10), gf::product{}), 1e20);
  std::vector<int> with_zero(401, -10);
  with_zero.push_back(0);
  EXPECT_TRUE(near(into<double>(with_zero, gf::product{}), 0));
}

TEST(Widened, StatisticsAreMadeInDouble) {
  const std::vector<float> items = {0, -20};
  EXPECT_NEAR(into<double>(items, gf::log_sum_exp{}), std::log1p(std::exp(-20.0)), 1e-15);
  EXPECT_NEAR(into<gf::softmax_result<double>>(items, gf::softmax_stats{}).sum, 1 + std::exp(-20.0), 1e-15);
  EXPECT_EQ(into<gf::moments_result<float>>(std::vector<int>{1, 2}, gf::moments{}).mean, 1.5F);
}

TEST(Widened, ACallableAccumulatesInItsOwnResultType) {
  const auto add = [](auto a, auto b) { return a + b; };
  EXPECT_EQ(reduce_serially(std::vector<unsigned char>(3, 200), add), 600);
  EXPECT_EQ(reduce_serially(std::vector<int>(3, 1000000000), [](long long a, long long b) { return a + b; }),
            3000000000);
}

TEST(Widened, PartialsOfAnExactSumRoundToTheDestination) {
  const std::vector<float> items = {0x1p24F, 1};
  using partial = gf::partial_t<gf::exact_sum, float>;
  EXPECT_EQ(
      into<double>(std::vector<partial>{gf::partial(gf::exact_sum{}, gf::items(items.data(), 2))}, gf::exact_sum{}),
      16777217);
}

TEST(Commutative, AppliesToEachPartOfAFuse) {
  const auto first = [](int a, int) { return a; };
  const auto op = gf::fuse(first, gf::fuse(gf::sum{}, gf::with_identity(first, 7)));
  EXPECT_FALSE((detail::reducer_t<decltype(gf::fuse(op)), int>::commutative));
  EXPECT_TRUE((detail::reducer_t<decltype(gf::commutative(op)), int>::commutative));
  EXPECT_EQ(cuda::std::get<1>(cuda::std::get<1>(reduce_serially(std::vector<int>{4}, gf::commutative(op)))), 4);
}

} // namespace
} // namespace test
