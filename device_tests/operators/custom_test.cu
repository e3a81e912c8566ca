// Users' reducers, norms, complex numbers and 128-bit integers, on every group and by the launchers.
#include "../support/groups.cuh"
#include "../support/launchers.cuh"
#include "../support/more_cases.hpp"
#include "../support/segment_calls.cuh"

namespace test {
namespace {

using Custom = gpu_test;
using complex = cuda::std::complex<float>;

TEST_F(Custom, MeanOfOptionals) { check_values_on_all_groups<mean_case, true>(); }
TEST_F(Custom, RangesKeepOrder) { check_ranges_on_all_groups<hash_case>(); }
TEST_F(Custom, RangesGivePositions) { check_ranges_on_all_groups<weighted_case>(); }
TEST_F(Custom, SegmentsGivePositions) {
  const launcher<weighted_case> launch;
  check_offsets<weighted_case>(launch);
  check_offsets<weighted_case>(
      [&](const auto& items, const auto& segments, auto out, uint64_t) { launch(items, segments, out, 0); },
      long_segmentations());
}
TEST_F(Custom, FusedWithABuiltIn) { check_launchers<fused_case<mean_case, arg_case<float>>>(); }
TEST_F(Custom, LaunchersKeepOrder) { check_launchers<hash_case>(); }
TEST_F(Custom, NormOfDoubles) { check_values_on_all_groups<norm_case<double>>(); }
TEST_F(Custom, LaunchedNorms) {
  check_launchers<norm_case<float>>();
  check_array_launcher<complex_norm_case<thrust::complex<double>>>();
}
TEST_F(Custom, ComplexSum) { check_values_on_all_groups<complex_sum_case<thrust::complex<double>>>(); }
TEST_F(Custom, ComplexProduct) { check_values_on_all_groups<complex_product_case<complex>, true>(); }
TEST_F(Custom, ExtremaOf128Bits) { check_values_on_all_groups<int128_extrema_case>(); }
TEST_F(Custom, SumAndProductOf128Bits) {
  check_array_launcher<int128_case<__int128_t, gf::sum>>();
  check_array_launcher<int128_case<__uint128_t, gf::product>>();
}

#if CCCL_VERSION >= 2008000
TEST_F(Custom, StandardMaximum) { check_array_launcher<extremum_case<float, cuda::maximum<>, 1>>(); }
#endif

// Any order will do, but each gives another result.
struct any_item {
  using state = unsigned;
  static constexpr bool commutative = true;
  __device__ static state identity() { return 0; }
  __device__ static state lift(unsigned item) { return item; }
  __device__ static state combine(state a, state b) { return a != 0 ? a : b; }
};

__global__ void pick_ranks(uint3* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto block = cg::this_thread_block();
  const auto op = gf::reducer(any_item{});
  const auto own = static_cast<unsigned>(grid.thread_rank());
  out[own].x = gf::all_reduce(cg::tiled_partition<32>(block), own + 1, op);
  out[own].y = gf::all_reduce(block, own + 1, op);
  out[own].z = gf::all_reduce(grid, own + 1, op, ws);
}

TEST_F(Custom, EveryThreadGetsTheSameOfManyRightResults) {
  const gf::workspace ws;
  for (const unsigned threads : {64, 256, 1024}) {
    gf::launch_shape shape{};
    const auto options = gf::launch_options{}.threads(static_cast<int>(threads));
    ASSERT_OK(gf::plan_persistent(pick_ranks, options, shape));
    const unsigned count = shape.blocks * threads;
    const guarded<uint3> out(count);
    ASSERT_OK(gf::launch_persistent(pick_ranks, options, out.data(), ws));
    const std::vector<uint3> found = out.read();
    const auto check_groups_of = [&](unsigned size, unsigned uint3::* picked) {
      for (unsigned k = 0; k < count; ++k) {
        ASSERT_EQ((found[k].*picked - 1) / size, k / size) << "a group of " << size;
        ASSERT_EQ(found[k].*picked, found[k / size * size].*picked) << "a group of " << size;
      }
    };
    check_groups_of(32, &uint3::x);
    check_groups_of(threads, &uint3::y);
    check_groups_of(count, &uint3::z);
  }
}

struct conjugate_times {
  __host__ __device__ complex operator()(complex a, complex b) const { return conj(a) * b; }
};

__global__ void held_dot(const complex* x, const complex* y, int count, complex* out) {
  const auto block = cg::this_thread_block();
  const auto held = gf::load<4>(block, x, count);
  const auto both = gf::fuse(gf::norm2{}, gf::sum{});
  *out = cuda::std::get<1>(gf::all_reduce(block, gf::zip(held, held.load(y)).map(conjugate_times{}), both));
}

TEST_F(Custom, ComplexDotProducts) {
  const gf::workspace ws;
  const guarded x(std::vector<complex>(999, {1, 2})), y(std::vector<complex>(999, {3, 4}), 8);
  const guarded<complex> out(2);
  const auto products = gf::zip(gf::items(x.data(), 999), gf::items(y.data(), 999)).map(conjugate_times{});
  ASSERT_OK(gf::launch_reduce(products, gf::sum{}, out.data(), ws));
  on_grid(held_dot, 1, 256)(x.data(), y.data(), 999, out.data() + 1);
  for (const complex found : out.read()) EXPECT_TRUE(found == complex(11 * 999, -2 * 999));
}

struct targets {
  complex sum;
  uint64_t weighted;
};

__global__ void add_atomically(targets* to) {
  const auto block = cg::this_thread_block();
  gf::atomic_reduce(block, complex(1, -2), gf::sum{}, &to->sum);
  gf::atomic_reduce(cg::tiled_partition<32>(block), 3U, weighted_case::op(), &to->weighted);
}

TEST_F(Custom, Atomics) {
  const device_array<targets> to(1);
  on_grid(add_atomically, 50, 64)(to.data());
  EXPECT_TRUE(to.at(0).sum == complex(3200, -6400));
  EXPECT_EQ(to.at(0).weighted, 100U * 3 * 528);

  const gf::workspace ws;
  EXPECT_TRUE((launched<gf::sum, gf::reduce_method::atomic>(std::vector<complex>(100000, {1, -2}), ws)) ==
              complex(100000, -200000));
}

} // namespace
} // namespace test
