// moves_as_bytes, with Eigen's fixed-size vectors as items and as a reducer's state.
#include "../support/gpu_test.cuh"

#include <Eigen/Core>

template <>
inline constexpr bool gf::moves_as_bytes<Eigen::Vector3f> = true;
template <>
inline constexpr bool gf::moves_as_bytes<Eigen::Vector2d> = true;

namespace test {
namespace {

struct add_points {
  __host__ __device__ Eigen::Vector3f operator()(const Eigen::Vector3f& a, const Eigen::Vector3f& b) const {
    return a + b;
  }
};

// The sum of x and of z squared.
struct two_sums {
  using state = Eigen::Vector2d;
  __host__ __device__ static state identity() { return {0.0, 0.0}; }
  __host__ __device__ static state lift(const Eigen::Vector3f& p) { return {double{p.x()}, double{p.z()} * p.z()}; }
  __host__ __device__ static state combine(const state& a, const state& b) { return a + b; }
};

auto both() { return gf::fuse(gf::with_identity(add_points{}, Eigen::Vector3f(0, 0, 0)), gf::reducer(two_sums{})); }

std::vector<Eigen::Vector3f> points() {
  std::vector<Eigen::Vector3f> all;
  all.reserve(5000);
  for (int k = 0; k < 5000; ++k) all.emplace_back(k, 1, -2);
  return all;
}

template <class Result>
void check_totals(const Result& found) {
  EXPECT_EQ(cuda::std::get<0>(found), Eigen::Vector3f(12497500, 5000, -10000));
  EXPECT_EQ(cuda::std::get<1>(found), Eigen::Vector2d(12497500, 20000));
}

TEST(EigenOnTheHost, PartialsMerge) {
  const auto all = points();
  const auto first = gf::partial(both(), gf::items(all.data(), 77));
  const auto rest = gf::partial(both(), gf::items(all.data() + 77, all.size() - 77));
  check_totals(gf::finish(both(), gf::merge(both(), first, rest)));
}

using EigenOnTheDevice = gpu_test;

TEST_F(EigenOnTheDevice, Launched) {
  const gf::workspace ws;
  const guarded in(points());
  const guarded<gf::result_t<decltype(both()), Eigen::Vector3f>> out(1);
  ASSERT_OK(gf::launch_reduce(gf::items(in.data(), 5000), both(), out.data(), ws));
  check_totals(out.read()[0]);
}

} // namespace
} // namespace test
