// The destination decides the accumulator, on every path and for every kind of `out`.
#include "../support/gpu_test.cuh"

#include <thrust/device_ptr.h>
#include <thrust/iterator/transform_output_iterator.h>
#include <cuda/std/complex>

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
  const std::size_t bytes = is_short_run() ? 4096 : 4096 * 4096;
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

constexpr int billion = 1000000000;

TEST_F(Widening, LeavesOfCompositeOperators) {
  const gf::workspace ws;
  const std::vector<int> ints(3, billion);
  using cuda::std::tuple;
  EXPECT_TRUE((reduced_into<tuple<long long, int>>(ints, gf::fuse(gf::sum{}, gf::maximum{}), ws)) ==
              tuple(3000000000, billion));
  EXPECT_EQ(reduced_into<longlong2>(std::vector<int2>(3, {1, billion}), gf::sum{}, ws).y, 3000000000);
  EXPECT_EQ(reduced_into<double3>(std::vector<float3>{{0, 0, 0x1p24F}, {0, 0, 1}}, gf::sum{}, ws).z, 0x1p24 + 1);
  EXPECT_EQ(reduced_into<long long>(std::vector<int>(), gf::with_identity(gf::sum{}, 1LL << 40), ws), 1LL << 40);
  using complex = cuda::std::complex<float>;
  EXPECT_EQ(reduced_into<cuda::std::complex<double>>(std::vector<complex>{0x1p24F, 1}, gf::sum{}, ws).real(),
            0x1p24 + 1);
}

TEST_F(Widening, RoundsOnceToTheDestination) {
  const gf::workspace ws;
  const std::vector<float> huge(4, 0x1.8p127F);
  EXPECT_EQ(reduced_into<double>(std::vector<float>{0x1p24F, 1}, gf::exact_sum{}, ws), 16777217);
  EXPECT_EQ(reduced_into<double>(huge, gf::exact_sum{}, ws), 0x1.8p129);
  EXPECT_EQ(reduced_into<double>(huge, gf::norm2{}, ws), 0x1.8p128);
  EXPECT_EQ(reduced_into<gf::moments_result<double>>(std::vector<float>{0x1p24F, 1}, gf::moments{}, ws).mean,
            8388608.5);
  EXPECT_EQ(reduced_into<double>(std::vector<int64_t>(6, 1700000000000000000), gf::sum{}, ws), 1.02e19);
  EXPECT_EQ(reduced_into<double>(std::vector<int>(20, 10), gf::product{}, ws), 1e20);
  EXPECT_EQ(reduced_into<float>(std::vector<short>(100001, -32768), gf::sum{}, ws), -32768.0F * 100001);
}

struct keep {
  long long* out;
  __device__ void operator()(long long result) const { *out = result; }
};

struct keep_any {
  long long* out;
  template <class T>
  __device__ void operator()(T result) const {
    *out = result;
  }
};

struct add_long {
  __host__ __device__ long long operator()(long long a, long long b) const { return a + b; }
};

struct rounded {
  __host__ __device__ long long operator()(float v) const { return llroundf(v); }
};

// Extended lambdas cannot stand in a test's body, which is private.
void reduce_into_each_kind(const int* in, const float* fractions, long long* out, const gf::workspace& ws) {
  const auto items = gf::items(in, 3);
  const auto add = gf::with_identity([] __device__(long long a, long long b) { return a + b; }, 0);
  gf::launch_reduce(items, gf::sum{}, thrust::device_pointer_cast(out), ws).check();
  gf::launch_reduce(items, gf::sum{}, keep{out + 1}, ws).check();
  gf::launch_reduce(items, gf::sum{}, [=] __device__(long long total) { out[2] = total; }, ws).check();
  gf::launch_reduce(items, gf::sum{}, [=] __host__ __device__(const long long& total) { out[3] = total; }, ws).check();
  gf::launch_reduce(items, gf::with_identity(add_long{}, 0), keep_any{out + 4}, ws).check();
  gf::launch_reduce(items, gf::commutative(add), out + 5, ws).check();
  gf::launch_reduce(items, gf::sum{}, thrust::make_transform_output_iterator(out + 6, cuda::std::negate<>{}), ws)
      .check();
  gf::launch_reduce(gf::items(fractions, 2), gf::sum{}, thrust::make_transform_output_iterator(out + 7, rounded{}), ws)
      .check();
  gf::launch_reduce(items, gf::sum{}, keep_any{out + 8}, ws).check();
  gf::launch_reduce(items, cuda::std::plus<int>{}, out + 9, ws).check();
}

// The last two cannot be seen to want more than an int.
TEST_F(Widening, EveryKindOfOut) {
  const gf::workspace ws;
  const guarded in(std::vector<int>(3, billion));
  const guarded fractions(std::vector<float>{0.9F, 0.9F});
  const guarded<long long> out(10);
  reduce_into_each_kind(in.data(), fractions.data(), out.data(), ws);
  totals expected(6, 3000000000);
  expected.insert(expected.end(), {-3000000000, 2, -1294967296, -1294967296});
  EXPECT_EQ(out.read(), expected);
}

// The host cannot see that these take doubles, and the workspaces have just the room for the grids that it plans.
void reduce_into_device_lambdas(const int64_t* in, const int* keys, double* out, gf::workspace_ref ws) {
  const auto items = gf::items(in, 600000);
  const auto at = [=](int first) { return out + first; };
  double *flat = at(0), *segments = at(1), *columns = at(3), *keyed = at(5);
  gf::launch_reduce(items, gf::sum{}, [=] __device__(double total) { *flat = total; }, ws).check();
  gf::launch_segmented_reduce(
      items, gf::fixed_length(300000), gf::sum{}, [=] __device__(int64_t s, double total) { segments[s] = total; }, ws)
      .check();
  gf::launch_column_reduce(
      gf::matrix(in, 300000, 2), gf::sum{}, [=] __device__(int64_t c, double total) { columns[c] = total; }, ws)
      .check();
  gf::launch_reduce_by_key(
      gf::zip(gf::items(keys, 600000), items), 2, gf::sum{},
      [=] __device__(int64_t k, double total) { keyed[k] = total; }, ws)
      .check();
}

TEST_F(Widening, DeviceLambdasOnEveryLauncher) {
  for (const double item : {1.7e18, -1.7e18}) {
    const guarded in(std::vector<int64_t>(600000, static_cast<int64_t>(item)));
    const guarded keys(std::vector<int>(600000, 1));
    const guarded<double> out(7);
    const tight_workspace ws(256);
    reduce_into_device_lambdas(in.data(), keys.data(), out.data(), ws.ref());
    const double half = item * 300000;
    EXPECT_EQ(out.read(), (std::vector<double>{2 * half, half, half, half, half, 0, 2 * half}));
    ws.check_bands();
  }
}

__global__ void across_and_by_key(const int* in, const int* keys, float* out, long long* wide, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  gf::reduce_across(grid, gf::items(in, 1), gf::sum{}, [&](int64_t, long long total) { *wide = total; }, ws);
  gf::reduce_by_key(grid, gf::zip(gf::items(keys, 3), gf::items(in, 3)), 1, gf::sum{}, out, ws);
}

TEST_F(Widening, InAKernel) {
  const gf::workspace ws;
  const guarded in(std::vector<int>(3, -billion)), keys(std::vector<int>(3, 0));
  const guarded<float> out(1);
  const guarded<long long> wide(1);
  launch_together(across_and_by_key, 3, 64, 0, in.data(), keys.data(), out.data(), wide.data(), ws.ref());
  EXPECT_EQ(out.read()[0], -3e9F);
  EXPECT_EQ(wide.read()[0], -3000000000);
}

__global__ void __launch_bounds__(256)
    segments_by_grid(const int* in, const int* offsets, long long* out, gf::workspace_ref ws) {
  gf::segmented_reduce(cg::this_grid(), gf::items(in, 60000), gf::offsets(offsets, 2), gf::sum{}, out, ws);
}

// A long long takes two slots of the workspace for each block of an array, and four for each block of segments.
TEST_F(Widening, SegmentsAndColumnsInATightWorkspace) {
  use_large_card();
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
