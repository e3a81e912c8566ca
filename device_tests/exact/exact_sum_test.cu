// exact_sum on the GPU. This file is built with --use_fast_math.
#include "../support/groups.cuh"
#include "../support/segmentations.cuh"

#include <random>

namespace test {
namespace {

using Exact = gpu_test;

TEST_F(Exact, OptionalFloatsOnEveryGroup) { check_values_on_all_groups<exact_case<float>, true>(); }
TEST_F(Exact, RangesOfFloatsOnEveryGroup) { check_ranges_on_all_groups<exact_case<float>>(); }

template <class T, class Real = T>
void check_any_launch_and_order() {
  using Case = exact_case<T, Real>;
  const gf::workspace ws;
  for (uint64_t seed = 0; seed < 5; ++seed) {
    auto items = make_items<Case>(is_short_run() ? 4097 : 300001, seed);
    const Real first = launched<gf::exact_sum>(items, ws);
    ASSERT_TRUE(check_slice<Case>(first, items, 0, items.size())) << "seed " << seed;
    std::mt19937 random(seed);
    for (const auto& options : {gf::launch_options{}.threads(32).blocks(1),
                                gf::launch_options{}.threads(1024).blocks(3), gf::launch_options{}.blocks(777)}) {
      std::shuffle(items.begin(), items.end(), random);
      ASSERT_TRUE(near(launched<gf::exact_sum>(items, ws, options), first)) << "seed " << seed;
    }
    ASSERT_TRUE(near(launched<gf::exact_sum, gf::reduce_method::grid_sync>(items, ws), first)) << "seed " << seed;
  }
}

TEST_F(Exact, FloatsForAnyLaunchAndOrder) { check_any_launch_and_order<float>(); }
TEST_F(Exact, DoublesForAnyLaunchAndOrder) { check_any_launch_and_order<double>(); }
TEST_F(Exact, Bfloat16ForAnyLaunchAndOrder) { check_any_launch_and_order<__nv_bfloat16, float>(); }

template <class T>
void check_hard_sums() {
  const gf::workspace ws;
  for (const auto& [items, expected] : hard_sums<T>()) {
    EXPECT_TRUE(near(launched<gf::exact_sum>(items, ws), expected));
    EXPECT_TRUE(near(launched<gf::exact_sum>(items, ws, gf::launch_options{}.blocks(3)), expected));
  }
}

TEST_F(Exact, HardSumsOfFloats) { check_hard_sums<float>(); }
TEST_F(Exact, HardSumsOfDoubles) { check_hard_sums<double>(); }

// Its significand is all ones and shifts by 15 bits, so the digits are as large as they can be.
struct heaviest {
  float first; // a tiny one keeps every later item out of a thread's double
  __host__ __device__ float operator()(int64_t i) const { return i < 1 << 20 ? -first : -0x1.fffffep1F; }
};

TEST_F(Exact, PastThirtyTwoBits) {
  if (is_short_run()) GTEST_SKIP() << "needs full speed";
  const gf::workspace ws;
  const device_array<float> out(1);
  for (const float first : {0.0F, 0x1p-100F}) {
    ASSERT_OK(gf::launch_reduce(gf::generate((int64_t{1} << 33) + (1 << 20), heaviest{first}), gf::exact_sum{},
                                out.data(), ws, gf::launch_options{}.threads(1024).blocks(128)));
    EXPECT_EQ(out.at(0), -0x1.fffffep34F);
  }
}

__global__ void round_on_device(gf::exact_state<float> state, float* out) { *out = state.round(); }

TEST_F(Exact, ShardsAgree) {
  const gf::workspace ws;
  const device_array<float> rounded(1);
  for (const uint64_t seed : {1, 2, 4}) {
    const auto items = make_items<exact_case<float>>(10001, seed);
    for (const int shards : {1, 2, 7, 64}) {
      gf::exact_state<float> total{};
      for (int k = 0; k < shards; ++k) {
        total += launched<gf::exact_sum_state>(
            std::vector<float>{items.begin() + 10001 * k / shards, items.begin() + 10001 * (k + 1) / shards}, ws);
      }
      on_grid(round_on_device, 1, 1)(total, rounded.data());
      EXPECT_TRUE(check_slice<exact_case<float>>(total.round(), items, 0, 10001)) << shards << " shards";
      EXPECT_TRUE(near(rounded.at(0), total.round()));
    }
  }
}

TEST_F(Exact, Segments) {
  const gf::workspace ws;
  const auto launch = [&](const auto& range, const auto& segments, auto out, uint64_t seed) {
    ASSERT_OK(gf::launch_segmented_reduce(range, segments, gf::exact_sum{}, out, ws,
                                          gf::launch_options{}.threads(seed % 2 == 0 ? 256 : 1024)));
  };
  check_offsets<exact_case<float>>(launch);
  check_keys<exact_case<float>>(launch);
  check_fixed<exact_case<double>>(launch);
}

__global__ void __launch_bounds__(1024) sum_rows(const float* rows, float* out) {
  out[blockIdx.x] = gf::all_reduce(cg::this_thread_block(),
                                   gf::load<16>(cg::this_thread_block(), rows + std::size_t{4096} * blockIdx.x, 4096),
                                   gf::exact_sum{});
}

TEST_F(Exact, BatchInvariance) {
  const auto items = make_items<exact_case<float>>(std::size_t{9} * 4096, 1);
  const device_array<float> in(items), out(9);
  for (const int threads : {256, 1024}) {
    for (const int batch : {1, 9}) {
      on_grid(sum_rows, batch, threads)(in.data(), out.data());
      EXPECT_TRUE(check_slice<exact_case<float>>(out.at(0), items, 0, 4096));
    }
  }
}

} // namespace
} // namespace test
