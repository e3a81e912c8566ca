// The ways in which whole runs of items are read, folded and written: skewed, packed, in pairs and in slabs.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Runs = gpu_test;
using bfloat16 = __nv_bfloat16;
using limits = std::numeric_limits<float>;

template <class T>
struct second {
  __host__ __device__ T operator()(const T&, const T& item) const { return item; }
};

template <class T>
__global__ void copy_second(const T* a, const T* b, int count, T* out) {
  gf::store(cg::this_thread_block(), gf::zip(gf::items(a, count), gf::items(b, count)).map(second<T>{}), out);
}

template <class T>
void check_every_skew() {
  constexpr int run = gf::detail::chunking<T>::items;
  for (const int count : {2 * run, 4 * run - 1, 333}) {
    std::vector<T> items(count);
    for (int i = 0; i < count; ++i) items[i] = gf::detail::bit_cast<T>(support::hash(i));
    for (std::size_t shift = 0; shift < 16; shift += alignof(T)) {
      SCOPED_TRACE(testing::Message() << count << " items, shifted by " << shift);
      const std::size_t other = count % 3 * alignof(T);
      const guarded<T> a(count, other), b(items, shift), out(count, other);
      on_grid(copy_second<T>, 1, 7)(a.data(), b.data(), count, out.data());
      EXPECT_EQ(std::memcmp(out.read().data(), items.data(), count * sizeof(T)), 0);

      // The accesses around a skewed run reach into the runs beside it.
      const auto plan = gf::detail::plan_for(gf::zip(gf::items(a.data(), count), gf::items(b.data(), count)), 0, count);
      const bool is_skewed = reinterpret_cast<std::uintptr_t>(b.data() + plan.head) % 16 != 0;
      EXPECT_TRUE(!is_skewed || plan.chunks == 0 || std::min(plan.head, plan.tail) >= run);
    }
  }
}

TEST_F(Runs, AreCutFromEverySkew) {
  check_every_skew<unsigned char>();
  check_every_skew<short>();
  check_every_skew<uchar3>();
  check_every_skew<int>();
  check_every_skew<cuda::std::array<short, 4>>();
}

template <class T>
__global__ void extrema_of_rows(const T* rows, float* out) {
  const auto op = gf::fuse(gf::maximum{}, gf::minimum{}, gf::maximum_number{}, gf::minimum_number{});
  const auto row = gf::items(rows + std::size_t{blockIdx.x} * 8, 8);
  const auto all = gf::all_reduce(cg::this_thread_block(), gf::zip(row, row, row, row), op);
  float* own = out + std::size_t{blockIdx.x} * 4;
  own[0] = cuda::std::get<0>(all), own[1] = cuda::std::get<1>(all);
  own[2] = cuda::std::get<2>(all), own[3] = cuda::std::get<3>(all);
}

// Each row is one run, of one value with another in one place.
template <class T>
void check_packed_extrema(float tiny) {
  const std::vector<float> rising{-limits::infinity(), -1, -tiny, -0.0F, 0.0F, tiny, 2, limits::quiet_NaN()};
  const std::size_t nan = rising.size() - 1;
  std::vector<T> rows;
  std::vector<float> expected;
  for (std::size_t low = 0; low <= nan; ++low) {
    for (std::size_t high = low; high <= nan; ++high) {
      for (int place = 0; place < 16; ++place) {
        for (int k = 0; k < 8; ++k) rows.emplace_back(rising[(k == place % 8) == (place < 8) ? high : low]);
        expected.insert(expected.end(),
                        {rising[high], rising[high == nan ? nan : low], rising[high == nan ? low : high], rising[low]});
      }
    }
  }
  const guarded in(rows);
  const guarded<float> out(expected.size());
  on_grid(extrema_of_rows<T>, static_cast<unsigned>(rows.size() / 8), 1)(in.data(), out.data());
  const auto found = out.read();
  for (std::size_t k = 0; k < found.size(); ++k)
    ASSERT_TRUE(std::isnan(expected[k]) ? std::isnan(found[k]) : same_bytes(found[k], expected[k])) << k;
}

TEST_F(Runs, PackedExtremaKeepNanZerosAndSubnormals) {
  check_packed_extrema<__half>(0x1p-24F);
  check_packed_extrema<bfloat16>(0x1p-133F);
}

template <class Code>
__global__ void encode(const float* x, int count, Code* out) {
  gf::store(cg::this_thread_block(), gf::items(x, count), out);
  gf::load<8>(cg::this_thread_block(), x, count).store(out + count);
}

template <class Code>
void check_codes() {
  std::vector<float> items{limits::infinity(), -limits::infinity(), limits::quiet_NaN(), -0.0F};
  for (int i = 0; i < 1020; ++i) items.push_back(std::ldexp(static_cast<float>(i % 33 - 16), i % 41 - 24));
  const guarded in(items);
  const guarded<Code> out(2 * items.size());
  on_grid(encode<Code>, 1, 128)(in.data(), static_cast<int>(items.size()), out.data());
  const auto found = out.read();
  for (std::size_t k = 0; k < found.size(); ++k) ASSERT_TRUE(same_bytes(found[k], Code(items[k % items.size()]))) << k;
}

TEST_F(Runs, PairsGetTheCodesOfSingleItems) {
  check_codes<__nv_fp8_e4m3>();
  check_codes<__nv_fp8_e5m2>();
}

__global__ void take_as_floats(const bfloat16* x, int count, float* out) {
  const auto block = cg::this_thread_block();
  const auto add = [](int64_t i, const float& a, bfloat16 b) { return static_cast<float>(i) + 2 * a + float(b); };
  const auto is_positive = [](float v) { return v > 0; };
  const auto row = gf::items(x, count);
  gf::store(block, gf::zip(row.filter(is_positive), row).enumerate().map(add), out);
  const auto held = gf::load<16>(block, x, count);
  gf::zip(held.filter(is_positive), held).enumerate().map(add).store(out + count);
}

TEST_F(Runs, CallablesMayTakeBfloat16AsFloat) {
  constexpr int count = 601;
  std::vector<bfloat16> items(count);
  for (int i = 0; i < count; ++i) items[i] = static_cast<float>(i % 7 - 2) / 4;
  const guarded in(items, 6);
  const guarded out(std::vector<float>(std::size_t{2} * count, -1));
  on_grid(take_as_floats, 1, 64)(in.data(), count, out.data());
  const auto found = out.read();
  for (int k = 0; k < 2 * count; ++k) {
    const float item = items[k % count];
    ASSERT_EQ(found[k], item > 0 ? k % count + 3 * item : -1) << k;
  }
}

struct by_place {
  __host__ __device__ int operator()(int64_t row, int64_t column, int item) const {
    return item * static_cast<int>(row % 3 + column % 5 + 1);
  }
};

template <class T>
void check_columns_in_runs(int rows, int columns, const gf::launch_options& options) {
  SCOPED_TRACE(testing::Message() << rows << " x " << columns);
  const int pitch = columns + 16;
  std::vector<T> items(static_cast<std::size_t>(rows) * pitch);
  std::vector<int> sums(columns);
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = static_cast<T>(support::hash(i) % 100);
    const auto row = static_cast<int64_t>(i / pitch), column = static_cast<int64_t>(i % pitch);
    if (column < columns) sums[column] += by_place{}(row, column, items[i]);
  }
  const guarded in(items);
  const guarded<int> out(columns);
  const gf::workspace ws;
  ASSERT_OK(gf::launch_column_reduce(gf::matrix(in.data(), rows, columns, pitch).enumerate().map(by_place{}), gf::sum{},
                                     out.data(), ws, options));
  EXPECT_EQ(out.read(), sums);
}

TEST_F(Runs, NarrowColumnsAreReadTogether) {
  for (const int2 shape : {int2{0, 8}, int2{1, 8}, int2{3, 2008}, int2{37, 136}, int2{5003, 24}, int2{1031, 520}}) {
    check_columns_in_runs<short>(shape.x, shape.y, {});
    check_columns_in_runs<unsigned char>(shape.x, shape.y, gf::launch_options{}.threads(96).max_blocks(3));
  }
}

__global__ void __launch_bounds__(1024) long_row(unsigned char* bytes, int64_t count, int64_t* out) {
  const auto block = cg::this_thread_block();
  gf::store(block, gf::generate(count, [](int64_t i) { return static_cast<unsigned char>(i >> 31); }), bytes);
  block.sync();
  out[0] = gf::all_reduce(block, gf::items(bytes, count).map([](int v) { return int64_t{v}; }), gf::sum{});
  out[1] = gf::all_reduce(block, gf::items(bytes, count), gf::arg_max{}).index;
  out[2] = gf::all_reduce(block, gf::items(bytes, count).map([](float v) { return v; }), gf::moments{}).count;
}

TEST_F(Runs, ABlockTakesMoreThan32BitsOfItems) {
  if (is_short_run()) GTEST_SKIP() << "it needs a GPU at full speed";
  constexpr int64_t slab = int64_t{1} << 31;
  const device_array<unsigned char> bytes(2 * slab + 100);
  const guarded<int64_t> out(3);
  on_grid(long_row, 1, 1024)(bytes.data() + 3, slab, out.data());
  EXPECT_EQ(out.read(), (std::vector<int64_t>{0, 0, slab}));
  on_grid(long_row, 1, 1024)(bytes.data() + 3, 2 * slab + 77, out.data());
  EXPECT_EQ(out.read(), (std::vector<int64_t>{slab + 154, 2 * slab, 2 * slab + 77}));
}

} // namespace
} // namespace test
