// Sums and products whose `out` points to a wider number than their result.
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Widening = gpu_test;
using totals = std::vector<long long>;

template <class Out, gf::reduce_method Method = gf::reduce_method::single_pass, class T, class Op>
Out reduced_into(const std::vector<T>& items, Op op, gf::workspace_ref ws) {
  const guarded in(items, sizeof(T));
  const guarded<Out> out(1);
  gf::launch_reduce<Method>(gf::items(in.data(), items.size()), op, out.data(), ws).check();
  return out.read()[0];
}

TEST_F(Widening, IntsByEveryMethod) {
  const gf::workspace ws;
  each_method([&](auto method) {
    for (const int count : {3000, rounds(9000000) + 3000})
      EXPECT_EQ((reduced_into<long long, method.value>(std::vector<int>(count, 1000000), gf::sum{}, ws)),
                1000000LL * count);
  });
  EXPECT_TRUE(reduced_into<__int128>(totals(4096, -(1LL << 62)), gf::sum{}, ws) == -(__int128{1} << 74));
}

TEST_F(Widening, OtherItemsAndOperators) {
  const gf::workspace ws;
  const std::size_t bytes = rounds(1) > 1 ? 4096 : 4096 * 4096;
  EXPECT_EQ(reduced_into<long long>(std::vector<unsigned char>(bytes, 200), gf::sum{}, ws), 200LL * bytes);
  EXPECT_EQ(reduced_into<long long>(std::vector<short>(100001, -32768), gf::sum{}, ws), -32768LL * 100001);
  EXPECT_EQ(reduced_into<long long>(std::vector<unsigned>(3, ~0U), gf::sum{}, ws), 3LL * ~0U);
  EXPECT_EQ(reduced_into<int>(std::vector<signed char>(1000, -100), cuda::std::plus<>{}, ws), -100000);
  EXPECT_EQ(reduced_into<long long>(std::vector<int>(39, -3), gf::product{}, ws), -4052555153018976267);
  EXPECT_EQ(reduced_into<double>(std::vector<float>{1e30F, 1e30F}, gf::product{}, ws), double{1e30F} * 1e30F);
  EXPECT_EQ(reduced_into<double>(std::vector<float>{0x1p40F, 1, 1}, gf::sum{}, ws), 0x1p40 + 2);
  EXPECT_EQ(reduced_into<float>(std::vector<__half>(3, __float2half(60000)), cuda::std::plus<>{}, ws), 180000);
  EXPECT_EQ(reduced_into<double>(std::vector<int>(3000, 1000000), gf::sum{}, ws), 3e9);

  const auto declared = gf::commutative(gf::with_identity(cuda::std::plus<>{}, 5));
  EXPECT_EQ(reduced_into<long long>(std::vector<int>(3000, 1000000), declared, ws), 3000000000);
  EXPECT_EQ(reduced_into<long long>(std::vector<int>(), declared, ws), 5);
}

struct keep {
  long long* out;
  __device__ void operator()(long long result) const { *out = result; }
};

TEST_F(Widening, TypedFunctorsAndCallablesKeepTheirWidth) {
  const gf::workspace ws;
  const std::vector<int> items(3000, 1000000);
  EXPECT_EQ(reduced_into<long long>(items, cuda::std::plus<int>{}, ws), -1294967296);
  const guarded in(items);
  const guarded<long long> out(1);
  ASSERT_OK(gf::launch_reduce(gf::items(in.data(), 3000), gf::sum{}, keep{out.data()}, ws));
  EXPECT_EQ(out.read()[0], -1294967296);
}

__global__ void __launch_bounds__(256)
    segments_by_grid(const int* in, const int* offsets, long long* out, gf::workspace_ref ws) {
  gf::segmented_reduce(cg::this_grid(), gf::items(in, 60000), gf::offsets(offsets, 2), gf::sum{}, out, ws);
}

// A long long takes two slots of the workspace for each block of an array, and four for each block of segments.
TEST_F(Widening, SegmentsAndColumnsInATightWorkspace) {
  const guarded in(std::vector<int>(60000, 1000000));
  const guarded offsets(std::vector<int>{0, 3000, 60000});
  const auto items = gf::items(static_cast<const int*>(in.data()), 60000);
  const tight_workspace for_arrays(2 * 32), for_segments(4 * 32);
  const auto exactly_32 = gf::launch_options{}.blocks(32);
  const auto results_of = [](std::size_t count, const auto& launch) {
    const guarded<long long> out(count);
    launch(out.data()).check();
    return out.read();
  };
  EXPECT_EQ(
      results_of(1, [&](auto out) { return gf::launch_reduce(items, gf::sum{}, out, for_arrays.ref(), exactly_32); }),
      totals{60000000000});
  const gf::workspace_ref ws = for_segments.ref();
  for (const auto& options : {gf::launch_options{}, exactly_32}) {
    EXPECT_EQ(results_of(2,
                         [&](auto out) {
                           return gf::launch_segmented_reduce(items, gf::offsets(offsets.data(), 2), gf::sum{}, out, ws,
                                                              options);
                         }),
              (totals{3000000000, 57000000000}));
    EXPECT_EQ(results_of(20,
                         [&](auto out) {
                           return gf::launch_column_reduce(gf::matrix(in.data(), 3000, 20), gf::sum{}, out, ws,
                                                           options);
                         }),
              totals(20, 3000000000));
  }
  for (const int threads : {256, 45}) {
    EXPECT_EQ(results_of(2,
                         [&](auto out) {
                           return gf::launch_persistent(segments_by_grid,
                                                        gf::launch_options{}.blocks(32).threads(threads), in.data(),
                                                        offsets.data(), out, ws);
                         }),
              (totals{3000000000, 57000000000}));
  }
  for_arrays.check_bands();
  for_segments.check_bands();
}

} // namespace
} // namespace test
