// Float sums of very many items, on every path on which one thread adds up a long run of them.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

#include <support/fill.cuh>

namespace test {
namespace {

class LongSums : public gpu_test {
 protected:
  void SetUp() override {
    gpu_test::SetUp();
    if (!IsSkipped() && is_short_run() && !is_emulated) GTEST_SKIP() << "needs full speed";
  }
};

// Equal items are the worst case, since every add rounds the same way.
struct tenth {
  __host__ __device__ float operator()(int64_t) const { return 0.1F; }
};

constexpr int64_t many = is_emulated ? 1 << 20 : 1 << 28;

device_array<float> tenths() {
  device_array<float> items(many);
  support::fill(items.data(), many, tenth{});
  return items;
}

verdict is_sum_of(int64_t count, float found) { return near(found, count * exactly(0.1F), count * 0.1L * 1e-6L); }

TEST_F(LongSums, Arrays) {
  const auto in = tenths();
  const device_array<float> out(1);
  const gf::workspace ws;
  each_method([&](auto method) {
    ASSERT_OK(gf::launch_reduce<method.value>(gf::items(in.data(), many), gf::sum{}, out.data(), ws));
    EXPECT_TRUE(is_sum_of(many, out.at(0)));
    ASSERT_OK(gf::launch_reduce<method.value>(gf::generate(32 * many, tenth{}), gf::sum{}, out.data(), ws));
    EXPECT_TRUE(is_sum_of(32 * many, out.at(0)));
  });
}

struct latest {
  __host__ __device__ float operator()(float, float b) const { return b; }
};

struct first_result {
  float* out;
  template <class Tuple>
  __device__ void operator()(int64_t, const Tuple& results) const {
    *out = cuda::std::get<0>(results);
  }
};

constexpr int64_t many_for_a_warp = is_emulated ? 1 << 18 : 1 << 22;

__global__ void by_one_warp(const float* in, float* out) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto items = gf::items(in, many_for_a_warp);
  const auto in_order = gf::fuse(gf::sum{}, gf::with_identity(latest{}, 0));
  out[0] = gf::all_reduce(warp, items, gf::with_identity(gf::sum{}, 0));
  out[1] = gf::all_reduce(warp, gf::items(reinterpret_cast<const float3*>(in), many_for_a_warp), gf::sum{}).z;
  out[2] = cuda::std::get<1>(gf::all_reduce(warp, items, gf::fuse(gf::arg_max{}, gf::sum{})));
  out[3] = cuda::std::get<0>(gf::all_reduce(warp, items, in_order));
  gf::segmented_reduce(warp, items, gf::fixed_length(many), gf::sum{}, out + 4);
  gf::segmented_reduce(warp, gf::generate(many_for_a_warp, tenth{}), gf::fixed_length(many), gf::sum{}, out + 5);
  gf::segmented_reduce(warp, items, gf::fixed_length(many), in_order, first_result{out + 6});
}

TEST_F(LongSums, OneWarpWithEveryKindOfOperator) {
  const auto in = tenths();
  const guarded<float> out(7);
  on_grid(by_one_warp, 1, 32)(in.data(), out.data());
  int call = 0;
  for (const float found : out.read()) EXPECT_TRUE(is_sum_of(many_for_a_warp, found)) << "call " << call++;
}

TEST_F(LongSums, SegmentsAndColumns) {
  const auto in = tenths();
  const auto items = gf::items(static_cast<const float*>(in.data()), many);
  const device_array<int> ends(std::vector<int>{0, many});
  const gf::workspace ws;
  for (const auto& options : {gf::launch_options{}, gf::launch_options{}.blocks(8)}) {
    const guarded<float> out(5);
    ASSERT_OK(gf::launch_segmented_reduce(items, gf::offsets(ends.data(), 1), gf::sum{}, out.data(), ws, options));
    ASSERT_OK(gf::launch_segmented_reduce(items, gf::spans(ends.data(), ends.data() + 1, 1), gf::sum{}, out.data() + 1,
                                          ws, options));
    ASSERT_OK(gf::launch_column_reduce(gf::matrix(in.data(), many / 3, 3), gf::sum{}, out.data() + 2, ws, options));
    const std::vector<float> found = out.read();
    for (int k = 0; k < 5; ++k) EXPECT_TRUE(is_sum_of(k < 2 ? many : many / 3, found[k])) << "result " << k;
  }
}

__global__ void tenth_from_each(float* out, gf::workspace_ref ws) {
  if (const auto total = gf::single_pass_reduce(cg::this_grid(), 0.1F, gf::sum{}, ws)) *out = *total;
}

TEST_F(LongSums, AMillionBlocks) {
  constexpr int blocks = is_emulated ? 1 << 14 : 1 << 20;
  const gf::workspace ws(gf::workspace_bytes<gf::sum, float>(blocks));
  const guarded<float> out(1);
  on_grid(tenth_from_each, blocks, 32)(out.data(), ws);
  EXPECT_TRUE(is_sum_of(32 * blocks, out.read()[0]));
}

TEST_F(LongSums, KeepInfinitiesAndNegativeZero) {
  const gf::workspace ws;
  const auto one_warp = gf::launch_options{}.blocks(1).threads(32);
  std::vector<float> items(100000, -0.0F);
  EXPECT_TRUE(near(launched<gf::sum>(items, ws, one_warp), -0.0));
  items[7] = INFINITY;
  EXPECT_TRUE(near(launched<gf::sum>(items, ws, one_warp), INFINITY));
  items[7 + 512 * 100] = -INFINITY;
  EXPECT_TRUE(near(launched<gf::sum>(items, ws, one_warp), NAN));
  EXPECT_TRUE(near(launched<gf::sum>(std::vector<float>(100000, -1e37F), ws, one_warp), -INFINITY));
}

} // namespace
} // namespace test
