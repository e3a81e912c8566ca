// Zipped and enumerated ranges with every verb and launcher, mapped matrices, and gridfold::store.
#include "../support/groups.cuh"

#include <thrust/iterator/counting_iterator.h>

#include <numeric>

namespace test {
namespace {

using Zip = gpu_test;
using Matrix = gpu_test;
using bfloat16 = __nv_bfloat16;

int number(int64_t i, int seed) { return static_cast<int>(support::hash(i, seed) % 9) - 3; }

template <class T>
std::vector<T> numbers(int64_t count, int seed) {
  std::vector<T> items;
  items.reserve(count);
  for (int64_t i = 0; i < count; ++i) items.push_back(static_cast<T>(static_cast<float>(number(i, seed))));
  return items;
}

// It depends on the position, so items that are paired or placed wrongly show.
struct weigh {
  template <class A, class B>
  __host__ __device__ int operator()(int64_t i, A a, B b) const {
    return static_cast<int>(i % 5 + 1) * static_cast<int>(a) * static_cast<int>(b);
  }
};

int weighed(int64_t from, int64_t to) {
  int total = 0;
  for (int64_t i = from; i < to; ++i) total += weigh{}(i, number(i, 1), number(i, 2));
  return total;
}

template <class Range>
__global__ void __launch_bounds__(1024) reduce_and_store(Range items, int* total, float* stored) {
  *total = gf::all_reduce(cg::this_thread_block(), items, gf::sum{});
  gf::store(cg::this_thread_block(), items, stored);
}

template <class A, class B>
void check_pair() {
  const gf::workspace ws;
  int trial = 0;
  for (const int count : {0, 1, 2, 7, 8, 9, 15, 16, 17, 31, 33, 255, 1023, 4097, 70001}) {
    for (int repeat = 0; repeat < (is_short_run() ? 1 : 6); ++repeat, ++trial) {
      const std::size_t shift = trial % 16, other = trial % 2 == 0 ? shift : support::hash(trial) % 16;
      SCOPED_TRACE(testing::Message() << count << " items, shifts " << shift << " and " << other);
      const guarded a(numbers<A>(count, 1), shift * sizeof(A));
      const guarded b(numbers<B>(count, 2), other * sizeof(B));
      const auto items = gf::zip(gf::items(a.data(), count), gf::items(b.data(), count)).enumerate().map(weigh{});
      const guarded<int> totals(2);
      const guarded<float> stored(count, (trial % 3 == 0 ? other : shift) * sizeof(float));
      on_grid(reduce_and_store<decltype(items)>, 1, trial % 4 == 0 ? 5 : 96)(items, totals.data(), stored.data());
      ASSERT_OK(gf::launch_reduce(items, gf::sum{}, totals.data() + 1, ws));
      ASSERT_EQ(totals.read(), std::vector<int>(2, weighed(0, count)));
      const auto found = stored.read();
      for (int i = 0; i < count; ++i) ASSERT_EQ(found[i], weighed(i, i + 1)) << i;
    }
  }
}

TEST_F(Zip, FloatsWithFloats) { check_pair<float, float>(); }
TEST_F(Zip, FloatsWithBfloat16) { check_pair<float, bfloat16>(); }
TEST_F(Zip, BytesWithDoubles) { check_pair<signed char, double>(); }

template <class Range>
__global__ void __launch_bounds__(256) other_verbs(Range items, const int* offsets, int* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  gf::atomic_reduce(grid, items, gf::sum{}, out);
  if (const auto total = gf::reduce(grid, items, gf::sum{}, ws)) out[1] = *total;
  if (grid.thread_rank() < 32) gf::segmented_reduce(warp, items, gf::offsets(offsets, 3), gf::sum{}, out + 2);
  gf::segmented_reduce(grid, items, gf::offsets(offsets, 3), gf::sum{}, out + 5, ws);
}

TEST_F(Zip, WithTheOtherVerbsAndLaunchers) {
  constexpr int count = 300001;
  const gf::workspace ws;
  const std::vector<int> ends{0, 13, 200000, count};
  std::vector<int> owners(count);
  for (int i = 0; i < count; ++i) owners[i] = i < ends[1] ? 0 : (i < ends[2] ? 1 : 2);
  const device_array<int> offsets(ends), keys(owners), lengths(std::vector<int>{13, 200000 - 13, count - 200000});
  const std::vector<int> parts{weighed(0, 13), weighed(13, 200000), weighed(200000, count)};
  for (const std::size_t other : {3, 4}) {
    const guarded a(numbers<float>(count, 1), 3 * sizeof(float));
    const guarded b(numbers<bfloat16>(count, 2), other * sizeof(bfloat16));
    const auto items = gf::zip(gf::items(a.data(), count), gf::items(b.data(), count)).enumerate().map(weigh{});
    const device_array<int> out(8);
    ASSERT_OK(gf::launch_persistent(other_verbs<std::remove_const_t<decltype(items)>>,
                                    gf::launch_options{}.max_blocks(9), items, offsets.data(), out.data(), ws));
    EXPECT_EQ(out.read(0, 2), std::vector<int>(2, weighed(0, count)));
    EXPECT_EQ(out.read(2, 3), parts);
    EXPECT_EQ(out.read(5, 3), parts);

    const auto check_segments = [&](const auto& segments, const std::vector<int>& expected) {
      const guarded<int> found(expected.size());
      ASSERT_OK(gf::launch_segmented_reduce(items, segments, gf::sum{}, found.data(), ws));
      EXPECT_EQ(found.read(), expected);
    };
    check_segments(gf::offsets(offsets.data(), 3), parts);
    check_segments(gf::spans(offsets.data(), lengths.data(), 3), parts);
    check_segments(gf::sorted_keys(keys.data(), 3), parts);
    std::vector<int> rows;
    for (int first = 0; first < count; first += 50) rows.push_back(weighed(first, std::min(first + 50, count)));
    check_segments(gf::fixed_length(50), rows);
  }
}

struct to_affine {
  __host__ __device__ affine operator()(unsigned scale, unsigned shift) const { return {scale, shift}; }
};

TEST_F(Zip, KeepsOrderWithAnIteratorAndADeviceCount) {
  constexpr int count = 50003;
  const auto expected = make_items<order_case>(count, 0);
  std::vector<unsigned> scales;
  scales.reserve(count);
  for (const affine& each : expected) scales.push_back(each.scale);
  const guarded in(scales, 4);
  const device_array<int> device_count(std::vector<int>{count});
  const guarded<affine> out(1);
  const auto items = gf::zip(gf::items(in.data(), gf::device_count(device_count.data())),
                             gf::items(thrust::counting_iterator<unsigned>(7), count));
  ASSERT_OK(gf::launch_reduce(items.map(to_affine{}), order_case::op(), out.data(), gf::workspace()));
  EXPECT_TRUE(check_slice<order_case>(out.read()[0], expected, 0, count));
}

// Nested zips flatten, a tuple that a map gives stays one argument, and every part's callables run for every item.
__global__ void nest_and_drop(const int* x, int count, int* calls, double* out, short* stored) {
  const auto block = cg::this_thread_block();
  const auto all = gf::items(x, count);
  const auto odd = all.filter([](int v) { return v % 2 != 0; });
  const auto pairs = all.map([=](int v) {
    atomicAdd(calls, 1);
    return cuda::std::make_tuple(v, 10);
  });
  const auto kept = gf::zip(gf::zip(odd, gf::generate(count, [](int64_t i) { return 2 * i; })), pairs)
                        .filter([](int v, int64_t, const cuda::std::tuple<int, int>&) { return v % 3 != 0; })
                        .map([](int v, int64_t twice, cuda::std::tuple<int, int> pair) {
                          return static_cast<int>(v + twice + cuda::std::get<1>(pair));
                        });
  const auto both = gf::all_reduce(block, gf::zip(kept, all), gf::fuse(gf::moments{}, gf::arg_max{}));
  gf::store(block, kept, stored);
  out[0] = static_cast<double>(cuda::std::get<0>(both).count);
  out[1] = cuda::std::get<0>(both).mean;
  out[2] = static_cast<double>(cuda::std::get<1>(both).index);
}

TEST_F(Zip, NestsDropsAndFeedsFuse) {
  constexpr int count = 1000;
  std::vector<int> items(count);
  std::iota(items.begin(), items.end(), 0);
  std::vector<short> expected(count, 0x7b7b);
  double kept = 0, total = 0;
  for (int i = 1; i < count; i += 2) {
    if (i % 3 != 0) expected[i] = static_cast<short>(3 * i + 10), kept += 1, total += 3 * i + 10;
  }
  const guarded in(items, 8);
  const guarded<short> stored(count);
  const device_array<int> calls(1);
  const device_array<double> out(3);
  on_grid(nest_and_drop, 1, 64)(in.data(), count, calls.data(), out.data(), stored.data());
  EXPECT_EQ(out.at(0), kept);
  EXPECT_NEAR(out.at(1), total / kept, 1e-11);
  EXPECT_EQ(out.at(2), 997);
  EXPECT_EQ(stored.read(), expected);
  EXPECT_EQ(calls.at(0), 2 * count);
}

TEST_F(Zip, LaunchersNameWhatIsWrong) {
  const gf::workspace ws;
  const device_array<float> x(100);
  const guarded<int> out(1);
  const auto launch = [&](const float* second, int count) {
    const auto items = gf::zip(gf::items(x.data(), 100), gf::items(second, count)).enumerate().map(weigh{});
    return gf::launch_reduce(items, gf::sum{}, out.data(), ws);
  };
  expect_error(launch(x.data(), 99), cudaErrorInvalidValue, "differ in their counts");
  expect_error(launch(nullptr, 100), cudaErrorInvalidValue, "pointer is null");
  expect_error(launch(reinterpret_cast<const float*>(reinterpret_cast<const char*>(x.data()) + 2), 100),
               cudaErrorMisalignedAddress, "not aligned");
  EXPECT_TRUE(out.untouched());
}

using ZipDeathTest = gpu_test;

TEST_F(ZipDeathTest, CountsThatDifferTrapInAKernel) {
  const device_array<float> x(100);
  const device_array<int> out(1);
  const auto items = gf::zip(gf::items(x.data(), 100), gf::items(x.data(), 99)).enumerate().map(weigh{});
  expect_trap([&] { on_grid(reduce_and_store<decltype(items)>, 1, 32)(items, out.data(), x.data()); },
              "differ in their counts");
}

struct doubled {
  int* calls;
  __device__ float operator()(bfloat16 v) const {
    atomicAdd(calls, 1);
    return 2 * float(v);
  }
};

// The diagonal is dropped.
struct by_place {
  __host__ __device__ cuda::std::optional<float> operator()(int64_t row, int64_t column, float v) const {
    if (row == column) return {};
    return v + static_cast<float>(row % 3 + 5 * column);
  }
};

TEST_F(Matrix, MapAndEnumerate) {
  const gf::workspace ws;
  for (const auto shape : {int2{1, 1}, int2{37, 5}, int2{20011, 70}, int2{3, 3000}}) {
    const int rows = shape.x, columns = shape.y, pitch = columns + 3;
    const guarded in(numbers<bfloat16>(int64_t{rows} * pitch, 1), 2);
    const device_array<int> calls(1);
    const auto matrix =
        gf::matrix(in.data(), rows, columns, pitch).map(doubled{calls.data()}).enumerate().map(by_place{});
    const guarded<double> sums(columns);
    const guarded<gf::moments_result<float>> stats(columns);
    ASSERT_OK(gf::launch_column_reduce(matrix, gf::sum{}, sums.data(), ws));
    ASSERT_OK(gf::launch_column_reduce(matrix, gf::moments{}, stats.data(), ws));
    EXPECT_EQ(calls.at(0), 2 * rows * columns);
    const auto found_sums = sums.read();
    const auto found_stats = stats.read();
    for (int column = 0; column < columns; ++column) {
      double sum = 0, squares = 0, count = 0;
      for (int row = 0; row < rows; ++row) {
        if (const auto v = by_place{}(row, column, 2.0F * number(int64_t{row} * pitch + column, 1)))
          sum += *v, squares += double{*v} * *v, count += 1;
      }
      ASSERT_EQ(found_sums[column], sum) << column;
      ASSERT_EQ(found_stats[column].count, count) << column;
      const double m2 = count > 0 ? squares - sum * sum / count : 0;
      ASSERT_NEAR(found_stats[column].m2, m2, 1e-5 * m2 + 1e-6) << column;
    }
  }
}

struct gathered_term {
  const int* x;
  __host__ __device__ long long operator()(short weight, int index) const { return weight * x[index]; }
};

// It is long enough for the launcher to stream it, and its arrays are aligned differently.
TEST_F(Zip, ALongMappedRangeGathers) {
  if (is_short_run()) GTEST_SKIP() << "needs full speed";
  constexpr int count = 12000001;
  std::vector<int> indices(count), x(1000);
  std::vector<short> weights(count + 1);
  for (int k = 0; k < 1000; ++k) x[k] = 7 * k;
  long long expected = 0;
  for (int i = 0; i < count; ++i) {
    indices[i] = static_cast<int>(support::hash(i) % 1000), weights[i + 1] = static_cast<short>(i % 5);
    expected += gathered_term{x.data()}(weights[i + 1], indices[i]);
  }
  const guarded device_indices(indices), device_x(x);
  const guarded device_weights(weights);
  const guarded<long long> out(2);
  const gf::workspace ws;
  for (const int skipped : {0, 1}) {
    const auto terms = gf::zip(gf::items(device_weights.data() + 1 + skipped, count - skipped),
                               gf::items(device_indices.data() + skipped, count - skipped));
    ASSERT_OK(gf::launch_reduce(terms.map(gathered_term{device_x.data()}), gf::sum{}, out.data() + skipped, ws));
  }
  EXPECT_EQ(out.read(), std::vector<long long>(2, expected)); // the first weight is 0
}

} // namespace
} // namespace test
