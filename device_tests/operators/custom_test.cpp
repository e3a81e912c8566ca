// Users' reducers, norms, complex numbers and 128-bit integers, on the host: what the seeded cases leave out.
#include "../support/more_cases.hpp"
#include "../support/serial.hpp"

#include <cuda/functional>

namespace test {
namespace {

using complex = cuda::std::complex<double>;

template <class Op, class Item>
using bound = gf::detail::reducer_t<Op, Item>;

template <class T, class Op>
auto on_host(const std::vector<T>& items, const Op& op) {
  return gf::finish(op, gf::partial(op, gf::items(items.data(), items.size())));
}

static_assert(std::is_same_v<result_of<mean_case>, double>);
static_assert(std::is_same_v<result_of<hash_case>, affine>);
static_assert(bound<decltype(mean_case::op()), float>::commutative);
static_assert(!bound<decltype(hash_case::op()), unsigned char>::commutative);
static_assert(bound<decltype(gf::commutative(hash_case::op())), unsigned char>::commutative);
static_assert(std::is_same_v<gf::result_t<gf::norm2, __half>, float>);
static_assert(std::is_same_v<gf::result_t<gf::norm2, int>, double>);
static_assert(std::is_same_v<gf::result_t<gf::norm2, float3>, float3>);
static_assert(std::is_same_v<gf::result_t<gf::norm2, thrust::complex<float>>, float>);
static_assert(std::is_same_v<gf::result_t<gf::product, complex>, complex>);
static_assert(std::is_same_v<gf::result_t<gf::minimum, __uint128_t>, __uint128_t>);

// Its absorb differs from its combine, so the result shows which ran.
struct count_absorbed final {
  using state = int;
  static state identity() { return 0; }
  template <class Item>
  static state lift(const Item&) {
    return 0;
  }
  template <class Item>
  static state absorb(state s, const Item&) {
    return s + 1;
  }
  static state combine(state a, state b) { return a + b; }
};

TEST(Reducer, AbsorbsTheItemsThatAreKept) {
  const auto op = gf::reducer(count_absorbed{});
  const auto odd = gf::generate(11, [](int64_t i) { return i; }).filter([](int64_t i) { return i % 2 == 1; });
  EXPECT_EQ(gf::finish(op, gf::partial(op, odd)), 5);
}

TEST(Reducer, TakesAResultForEmptyInput) {
  EXPECT_EQ(reduce_serially(std::vector<float>{}, gf::with_identity(mean_case::op(), 7)), 7);
  EXPECT_EQ(reduce_serially(std::vector<float>{1, 2}, gf::with_identity(mean_case::op(), 7)), 1.5);
}

template <class T>
void check_norm_edges() {
  using limits = std::numeric_limits<T>;
  const T inf = limits::infinity(), nan = limits::quiet_NaN(), most = limits::max(), tiny = limits::denorm_min();
  const auto norm = [](const std::vector<T>& items) { return reduce_serially(items, gf::norm2{}); };
  for (int exponent = limits::min_exponent - limits::digits; exponent < limits::max_exponent - 4; ++exponent) {
    const T unit = std::ldexp(T{1}, exponent);
    ASSERT_EQ(norm({15 * unit, -20 * unit}), 25 * unit) << "2^" << exponent; // a power of two lies between them
  }
  EXPECT_TRUE(near(norm({}), 0));
  EXPECT_TRUE(near(norm({-T{0}}), 0));
  EXPECT_EQ(norm({tiny, -most, 1}), most);
  EXPECT_EQ(norm({tiny, 1}), 1);
  EXPECT_EQ(norm({most, most}), inf);
  EXPECT_EQ(norm({1, -inf}), inf);
  for (const T other : {tiny, T{1}, most, inf}) EXPECT_TRUE(std::isnan(norm({other, nan}))) << other;
  const auto none = gf::items(&most, 1).filter([](T) { return false; });
  EXPECT_TRUE(near(gf::finish(gf::norm2{}, gf::partial(gf::norm2{}, none)), 0));
}

TEST(Norm, FloatsAtEveryScale) { check_norm_edges<float>(); }
TEST(Norm, DoublesAtEveryScale) { check_norm_edges<double>(); }

TEST(Norm, IntegersWhoseSquaresOverflow) {
  EXPECT_EQ(reduce_serially(std::vector<int64_t>{int64_t{3} << 60, -(int64_t{4} << 60)}, gf::norm2{}), 5 * 0x1p60);
}

TEST(Complex, PaddingLeavesAnInfinityAlone) {
  const complex found = reduce_serially(std::vector<complex>{{INFINITY, -0.0}}, gf::product{});
  EXPECT_TRUE(near(found.real(), INFINITY));
  EXPECT_TRUE(near(found.imag(), -0.0));
}

TEST(Complex, ArraysGoElementByElement) {
  using pair = cuda::std::array<complex, 2>;
  const std::vector<pair> items{{{{1, 2}, {0, 1}}}, {{{3, 4}, {0, 1}}}};
  EXPECT_TRUE(reduce_serially(items, gf::product{}) == (pair{{{-5, 10}, {-1, 0}}}));
  EXPECT_TRUE(reduce_serially(items, gf::sum{}) == (pair{{{4, 6}, {0, 2}}}));
}

// Each of these makes a tuple of two whose second is complex.
TEST(Complex, ZipsEnumeratesAndFuses) {
  const std::vector<complex> items{{1, 2}, {3, 4}, {0, -1}};
  const auto range = gf::items(items.data(), 3);
  const auto total = [](const auto& op, const auto& input) { return gf::finish(op, gf::partial(op, input)); };
  const auto products = gf::zip(range, range).map([](complex a, complex b) { return conj(a) * b; });
  EXPECT_TRUE(total(gf::sum{}, products) == complex(31, 0));
  const auto later = range.enumerate().filter([](int64_t at, complex) { return at > 0; });
  const auto [positions, product] = total(gf::fuse(gf::sum{}, gf::product{}), later);
  EXPECT_EQ(positions, 3);
  EXPECT_TRUE(product == complex(4, -3));
}

TEST(Complex, FusesThrustsToo) {
  using number = thrust::complex<float>;
  const auto [norm, sum] = on_host(std::vector<number>{{1, 2}, {2, 4}}, gf::fuse(gf::norm2{}, gf::sum{}));
  EXPECT_EQ(norm, 5);
  EXPECT_TRUE(sum == number(3, 6));
}

TEST(Complex, LongSumsOfFloatsAreCompensated) {
  const auto found = on_host(std::vector<thrust::complex<float>>(1 << 22, {0.1F, -0.3F}), gf::sum{});
  EXPECT_FLOAT_EQ(found.real(), 0.1F * (1 << 22));
  EXPECT_FLOAT_EQ(found.imag(), -0.3F * (1 << 22));
}

struct keyed {
  int key, payload;
  friend bool operator<(keyed a, keyed b) { return a.key < b.key; }
};

TEST(StandardExtrema, HaveIdentitiesForNumbers) {
#if CCCL_VERSION >= 2008000
  static_assert(bound<cuda::maximum<>, float>::commutative);
  static_assert(bound<cuda::minimum<short>, short>::commutative);
  EXPECT_EQ(on_host(std::vector<float>{}, cuda::maximum<>{}), -INFINITY);
  EXPECT_EQ(on_host(std::vector<short>{}, cuda::minimum<short>{}), 32767);
  EXPECT_EQ(on_host(std::vector<double>{-3, -1, -2}, cuda::maximum<double>{}), -1);

  const auto guarded = gf::with_identity(cuda::minimum<>{}, 9.0);
  static_assert(sizeof(bound<std::decay_t<decltype(guarded)>, double>::state) > sizeof(double), "it notes an item");
  EXPECT_EQ(reduce_serially(std::vector<double>{}, guarded), 9);
  EXPECT_EQ(reduce_serially(std::vector<double>{12, 10, 11}, guarded), 10);

  static_assert(!bound<cuda::maximum<>, keyed>::commutative);
  static_assert(std::is_same_v<gf::result_t<cuda::maximum<double>, float>, double>);
  EXPECT_EQ(reduce_serially(std::vector<keyed>{{1, 0}, {5, 1}, {5, 2}}, cuda::maximum<>{}).payload, 1);
#else
  GTEST_SKIP() << "cuda::maximum needs CCCL 2.8";
#endif
}

} // namespace
} // namespace test
