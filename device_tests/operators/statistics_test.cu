// moments, log_sum_exp and softmax_stats on hard items, by each way in which they merge many at once.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Statistics = gpu_test;
using limits = std::numeric_limits<float>;

constexpr int threads = 160, held_items = 32, ways = 5;

template <class Op, class T>
__global__ void __launch_bounds__(threads) in_kernel(const T* in, int count, gf::result_t<Op, T>* out) {
  const auto block = cg::this_thread_block();
  const auto held = gf::load<held_items>(block, in, count);
  out[0] = gf::all_reduce(block, held, Op{});
  out[1] = gf::all_reduce(block, held.filter([](T) { return true; }), Op{});
  out[2] = gf::all_reduce(cg::tiled_partition<8>(block), gf::items(in, count), Op{});
}

// Held, held and filtered, as a range on a tile, as a launched range, and as a column.
template <class Op, class T>
std::vector<gf::result_t<Op, T>> every_way(const std::vector<T>& items, gf::workspace_ref ws) {
  const auto count = static_cast<int>(items.size());
  const guarded in(items, count % 3 * sizeof(T));
  const guarded<gf::result_t<Op, T>> out(ways);
  on_grid(in_kernel<Op, T>, 1, threads)(in.data(), count, out.data());
  gf::launch_reduce(gf::items(in.data(), count), Op{}, out.data() + 3, ws).check();
  gf::launch_column_reduce(gf::matrix(in.data(), count, 1), Op{}, out.data() + 4, ws, gf::launch_options{}.threads(32))
      .check();
  return out.read();
}

// `count` of `most`, with `odd` in one place.
template <class T>
std::vector<T> one_among(int count, T most, T odd, int place) {
  std::vector<T> items(count, most);
  items[place % count] = odd;
  return items;
}

template <class T>
void check_moments(const std::vector<T>& items, gf::workspace_ref ws) {
  long double mean = 0, m2 = 0, spread = 0;
  for (const T item : items) mean += (static_cast<long double>(item) - items[0]) / items.size();
  const long double offset = mean;
  mean += items[0];
  for (const T item : items) {
    const long double gap = (static_cast<long double>(item) - items[0]) - offset;
    m2 += gap * gap, spread += std::abs(gap) / items.size();
  }
  const long double epsilon = std::numeric_limits<T>::epsilon();
  for (const auto& found : every_way<gf::moments>(items, ws)) {
    EXPECT_EQ(found.count, static_cast<int64_t>(items.size()));
    EXPECT_TRUE(near(found.mean, mean, epsilon * (std::abs(mean) + 8 * spread)));
    EXPECT_TRUE(m2 > std::numeric_limits<T>::max() ? near(found.m2, INFINITY) : near(found.m2, m2, 16 * epsilon * m2));
  }
}

TEST_F(Statistics, MomentsLoseNoDigits) {
  const gf::workspace ws;
  for (const int count : {1, 2, 3, 37, 1000, threads * held_items}) {
    for (const int place : {0, 1, 999}) {
      SCOPED_TRACE(testing::Message() << count << " items, the odd one at " << place);
      for (const float value : {0.1F, -3e38F, limits::max(), 1e-30F})
        check_moments(std::vector<float>(count, value), ws);
      check_moments(one_among(count, 1e9F, std::nextafter(1e9F, 0.0F), place), ws);
      check_moments(one_among(count, 0.1F, 1e7F, place), ws);
      check_moments(one_among(count, 3e38F, -3e38F, place), ws);
      check_moments(one_among(count, 1e15, 1e15 + 0.125, place), ws);
      check_moments(one_among(count, -1.7e308, 1.7e308, place), ws);
      check_moments(make_items<moments_case<float>>(count, place), ws);
      for (const int length : {4, 8, 32}) { // the first items of a thread, or of a warp, are unlike the rest
        std::vector<float> step = make_items<sum_case<float>>(count, place);
        for (int i = 0; i < std::min(count, length); ++i) step[i] += 1e5F;
        check_moments(step, ws);
      }
      check_moments(make_items<sum_case<float>>(count, place), ws);
    }
  }
}

TEST_F(Statistics, MomentsOfVectorsGoElementByElement) {
  using pairs = elements_case<moments_case<float>, 2, float2>;
  const gf::workspace ws;
  for (const int count : {1, 37, 5000}) {
    const auto items = make_items<pairs>(count, count);
    for (const auto& found : every_way<gf::moments>(items, ws)) EXPECT_TRUE(check_slice<pairs>(found, items, 0, count));
  }
}

TEST_F(Statistics, MomentsOfItemsThatAreNotFinite) {
  const gf::workspace ws;
  for (const float odd : {limits::infinity(), -limits::infinity(), limits::quiet_NaN()}) {
    for (const int place : {0, 5, 500}) {
      for (const auto& found : every_way<gf::moments>(one_among(777, 2.0F, odd, place), ws)) {
        EXPECT_EQ(found.count, 777);
        EXPECT_FALSE(std::isfinite(found.mean));
        EXPECT_TRUE(std::isnan(found.m2));
      }
    }
  }
  for (const auto& found : every_way<gf::moments>(std::vector<float>{}, ws))
    EXPECT_TRUE(found.count == 0 && found.mean == 0 && found.m2 == 0);
}

void check_softmax(const std::vector<float>& items, long double peak, long double sum, gf::workspace_ref ws) {
  for (const auto& found : every_way<gf::softmax_stats>(items, ws)) {
    EXPECT_TRUE(near(found.max, peak));
    EXPECT_TRUE(near(found.sum, sum, sum == std::round(sum) ? 0 : 1e-6 * sum));
  }
  const long double expected = std::isinf(peak) ? peak : peak + std::log(sum);
  for (const float found : every_way<gf::log_sum_exp>(items, ws))
    EXPECT_TRUE(near(found, expected, std::isfinite(expected) ? 1e-6 + 2e-7 * std::abs(expected) : 0));
}

TEST_F(Statistics, SoftmaxOfHardRows) {
  const gf::workspace ws;
  constexpr float inf = limits::infinity(), nan = limits::quiet_NaN();
  check_softmax({}, -inf, 0, ws);
  for (const int count : {2, 37, 1024, threads * held_items}) {
    for (const int place : {0, 1, 999}) {
      SCOPED_TRACE(testing::Message() << count << " items, the odd one at " << place);
      for (const float value : {0.0F, -1e9F, -3e38F, 3e38F})
        check_softmax(std::vector<float>(count, value), value, count, ws);
      check_softmax(std::vector<float>(count, -inf), -inf, 0, ws);
      check_softmax(one_among(count, -inf, -3e38F, place), -3e38F, 1, ws);
      check_softmax(one_among(count, -3e38F, 3e38F, place), 3e38F, 1, ws);
      check_softmax(one_among(count, 1e7F, 1e7F + 3, place), 1e7F + 3, 1 + (count - 1) * std::exp(-3.0L), ws);
      check_softmax(one_among(count, 1.0F, inf, place), inf, nan, ws);
      for (const float most : {1.0F, inf, -inf}) check_softmax(one_among(count, most, nan, place), nan, nan, ws);

      const auto items = make_items<log_sum_exp_case>(count, place);
      const float peak = *std::max_element(items.begin(), items.end());
      long double sum = 0;
      for (const float item : items) sum += std::exp(exactly(item) - peak);
      check_softmax(items, peak, sum, ws);
    }
  }
}

template <class T>
__global__ void probabilities(T* row) {
  row[threadIdx.x] =
      gf::all_reduce(cg::this_thread_block(), row[threadIdx.x], gf::softmax_stats{}).probability(row[threadIdx.x]);
}

template <class T>
void check_probabilities() {
  for (const T level : {T{0}, T{-1e9}, T{-3e38}}) {
    const auto items = one_among(1000, level, -std::numeric_limits<T>::infinity(), 5);
    const guarded row(items);
    on_grid(probabilities<T>, 1, 1000)(row.data());
    const auto found = row.read();
    for (int k = 0; k < 1000; ++k)
      ASSERT_NEAR(found[k], k == 5 ? 0 : 1 / 999.0, 4e-3 * std::numeric_limits<T>::epsilon());
  }
  const guarded masked(std::vector<T>(100, -std::numeric_limits<T>::infinity()));
  on_grid(probabilities<T>, 1, 100)(masked.data());
  EXPECT_EQ(masked.read(), std::vector<T>(100, 0));
  const guarded row(std::vector<T>{3, -17});
  on_grid(probabilities<T>, 1, 2)(row.data());
  EXPECT_NEAR(row.read()[1] * (1 + std::exp(20.0)), 1, 30 * std::numeric_limits<T>::epsilon());
}

TEST_F(Statistics, ProbabilitiesOfMaskedRowsSumToOne) {
  check_probabilities<float>();
  check_probabilities<double>();
}

} // namespace
} // namespace test
