// select and quantile, against a sort on the host and against NumPy.
#include "trials.cuh"

namespace test::selection {
namespace {

using Select = gpu_test;

template <class T>
struct found {
  cuda::std::optional<T> from_smallest, from_largest;
  double quantile;
};

// Every member writes what it got. The calls follow each other at once.
template <where Where, class From, class T>
__global__ void __launch_bounds__(1024)
    choose(const T* in, int count, int k, double q, found<T>* out, gf::workspace_ref ws) {
  on_group<Where>([&](const auto& group) {
    const auto input = From::input(group, in, count, nullptr);
    const auto from_smallest = gf::select(group, input, k, ws);
    const auto quantile = gf::quantile(group, input, q, ws);
    static_assert(std::is_same_v<decltype(quantile), const decltype(gf::result_t<gf::moments, T>::mean)>);
    out[cg::this_grid().thread_rank()] = {from_smallest, gf::select(group, input, k, ws, gf::largest), quantile};
  });
}

inline long double quantile_of(const std::vector<long double>& sorted, double q) {
  if (sorted.empty() || std::isnan(sorted.back())) return NAN;
  const double place = q * static_cast<double>(sorted.size() - 1);
  const long double low = sorted[static_cast<std::size_t>(place)], part = place - std::floor(place);
  return part == 0 ? low : low * (1 - part) + sorted[static_cast<std::size_t>(place) + 1] * part;
}

template <class T>
void check_found(const found<T>& got, const std::vector<long double>& sorted, int k, double q) {
  const bool exists = k >= 0 && k < static_cast<int>(sorted.size());
  ASSERT_EQ(got.from_smallest.has_value(), exists);
  ASSERT_EQ(got.from_largest.has_value(), exists);
  if (exists) {
    ASSERT_TRUE(near(exactly(*got.from_smallest), sorted[k]));
    ASSERT_TRUE(near(exactly(*got.from_largest), sorted[sorted.size() - 1 - k]));
  }
  const long double expected = quantile_of(sorted, q);
  if (std::isnan(expected)) {
    ASSERT_TRUE(std::isnan(got.quantile)) << got.quantile;
  } else if (std::isinf(expected)) {
    ASSERT_EQ(got.quantile, expected);
  } else {
    const auto place = static_cast<std::size_t>(q * static_cast<double>(sorted.size() - 1));
    const long double cancelled = 1e-15L * std::abs(sorted[place]);
    const long double rounded =
        sizeof(gf::detail::real_t<T>) == 4 ? 6e-8L * std::abs(expected) + 1e-45L : 1e-15L * std::abs(expected);
    ASSERT_LE(std::abs(got.quantile - expected), cancelled + rounded) << got.quantile << " is not " << expected;
  }
}

template <where Where, class T, class From = from_range<T>>
void check_select() {
  const auto kernel = choose<Where, From, T>;
  if (Where == where::cluster && !has_clusters(kernel)) GTEST_SKIP() << "clusters need sm_90";
  const gf::workspace ws;
  for (int number = 0; number < trial<Where>::count(); ++number) {
    const trial<Where> one(kernel, number);
    const auto items = one.template items<T>(From::capacity, 4);
    const auto count = static_cast<int>(items.size());
    std::vector<long double> sorted;
    for (int i = 0; i < count; ++i) {
      if (From::item(items, i)) sorted.push_back(exactly(items[i]));
    }
    std::sort(sorted.begin(), sorted.end(), [](long double a, long double b) {
      return sorts_before(a, b) || (a == b && std::signbit(a) && !std::signbit(b));
    });
    const auto size = static_cast<int>(sorted.size());
    const int ks[] = {-1, 0, size / 2, size - 1, size, one.dice(2, size + 1), one.dice(2, size + 1)};
    const double qs[] = {0, 0.5, 1, one.dice(9, 1000) / 1000.0, one.dice(9, 1000) / 1000.0};
    const int k = ks[one.dice(3, 7)];
    const double q = qs[one.dice(10, 5)];
    SCOPED_TRACE(testing::Message() << one << ": place " << k << " and quantile " << q << " of " << size);

    const guarded in(items, one.dice(8, 16) * sizeof(T));
    const guarded<found<T>> out(one.threads());
    one.launch(kernel, in.data(), count, k, q, out.data(), ws.ref());
    const auto all = out.read();
    for (std::size_t thread = one.first_member(); thread < all.size(); thread += 1 + thread / 64)
      ASSERT_NO_FATAL_FAILURE(check_found(all[thread], sorted, k, q)) << "in thread " << thread;
  }
}

TEST_F(Select, WarpHeldFloats) { check_select<where::warp, float, from_held<float, 8>>(); }
TEST_F(Select, WarpRangeOfInt64) { check_select<where::warp, int64_t>(); }
TEST_F(Select, TileOfSeveralWarps) { check_select<where::tile_128, __half>(); }
TEST_F(Select, WarpGroupEach) { check_select<where::warp_group, int, from_each<int, 3>>(); }
TEST_F(Select, BlockRangeOfFloats) { check_select<where::block, float>(); }
TEST_F(Select, BlockFilteredDoubles) { check_select<where::block, double, from_filter<double>>(); }
TEST_F(Select, BlockHeldBfloat16) { check_select<where::block, bfloat16, from_held<bfloat16, 16>>(); }
TEST_F(Select, BlockValuesOfFp8) { check_select<where::block, __nv_fp8_e4m3, from_values<__nv_fp8_e4m3>>(); }
TEST_F(Select, ClusterRangeOfFloats) { check_select<where::cluster, float>(); }
TEST_F(Select, GridRangeOfFloats) { check_select<where::grid, float>(); }
TEST_F(Select, GridValuesOfDoubles) { check_select<where::grid, double, from_values<double>>(); }
TEST_F(Select, GridEachOfBytes) { check_select<where::grid, signed char, from_each<signed char, 2>>(); }

double quantile_on_block(const std::vector<double>& items, double q) {
  const device_array<double> in(items);
  const device_array<found<double>> out(64);
  on_grid(choose<where::block, from_filter<double>, double>, 1, 64)(in.data(), static_cast<int>(items.size()), 0, q,
                                                                    out.data(), {});
  return out.at(0).quantile;
}

// The filter drops every third position.
std::vector<double> between_dropped(const std::vector<double>& kept) {
  std::vector<double> all;
  for (const double item : kept) {
    if (all.size() % 3 == 0) all.push_back(NAN);
    all.push_back(item);
  }
  return all;
}

// The values are those of numpy.quantile.
TEST_F(Select, QuantilesAreNumPys) {
  std::vector<double> items(60);
  for (int i = 0; i < 60; ++i) items[i] = (i * 37 + 11) % 101 * 0.37 - 9;
  const std::pair<double, double> expected[] = {
      {0, -9.0},    {0.01, -8.3451}, {0.25, 0.43499999999999917}, {0.37, 4.627099999999999},
      {0.5, 9.685}, {0.9, 24.337},   {0.999, 27.95634},           {1, 28.0}};
  for (const auto& [q, value] : expected) EXPECT_EQ(quantile_on_block(between_dropped(items), q), value) << q;
}

TEST_F(Select, QuantilesBesideInfinitiesAndOverflow) {
  EXPECT_EQ(quantile_on_block(between_dropped({1, 2, INFINITY}), 0.5), 2);
  EXPECT_EQ(quantile_on_block(between_dropped({1, INFINITY}), 0.5), INFINITY);
  EXPECT_EQ(quantile_on_block(between_dropped({-1.5e308, 1.5e308}), 0.5), 0);
}

// All but the last three items are equal, so one slot would overflow.
__global__ void choose_among_many(int64_t count, int* out) {
  const auto items = gf::generate(count, [=](int64_t i) { return static_cast<unsigned char>(i < count - 3 ? 1 : 2); });
  const auto block = cg::this_thread_block();
  const auto last_equal = gf::select(block, items, count - 4), first_larger = gf::select(block, items, 2, gf::largest);
  out[0] = last_equal.value_or(0);
  out[1] = first_larger.value_or(0);
}

TEST_F(Select, MoreThan32BitsOfItems) {
  if (is_short_run()) GTEST_SKIP() << "it takes too long";
  const device_array<int> out(2);
  on_grid(choose_among_many, 1, 1024)((int64_t{1} << 32) + 10, out.data());
  EXPECT_EQ(out.read(), (std::vector<int>{1, 2}));
}

using SelectDeathTest = gpu_test;

TEST_F(SelectDeathTest, AQOutsideItsRangeTraps) {
  const device_array<float> in(10);
  const device_array<found<float>> out(64);
  const auto launch = on_grid(choose<where::block, from_range<float>, float>, 1, 64);
  for (const double q : {1.001, double{NAN}})
    expect_trap([&] { launch(in.data(), 10, 0, q, out.data(), {}); }, "q from 0 to 1");
}

TEST_F(SelectDeathTest, TooManyItemsForTheThreadsTrap) {
  const device_array<int> out(2);
  expect_trap([&] { on_grid(choose_among_many, 1, 32)(int64_t{1} << 35, out.data()); }, "too many.*by 32 threads");
}

TEST_F(SelectDeathTest, AGridNeedsAWorkspace) {
  const device_array<float> in(10);
  const device_array<found<float>> out(64);
  expect_trap(
      [&] {
        launch_together(choose<where::grid, from_range<float>, float>, 2, 32, 0, in.data(), 10, 0, 0.5, out.data(),
                        gf::workspace_ref{});
      },
      "needs a 16-byte aligned workspace");
}

} // namespace
} // namespace test::selection
