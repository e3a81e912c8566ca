// Ranges of every item size on every group; maps, filters and iterators.
#include "../support/groups.cuh"

#include <thrust/device_ptr.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace test {
namespace {

using Range = gpu_test;

TEST_F(Range, SumOfInt8) { check_ranges_on_all_groups<sum_case<std::int8_t>>(); }
TEST_F(Range, ArgMaxOfHalf) { check_ranges_on_all_groups<arg_case<__half>>(); }
TEST_F(Range, SumOfFloat) { check_ranges_on_all_groups<sum_case<float>>(); }
TEST_F(Range, MinimumOfThreeBytes) { check_ranges_on_all_groups<elements_case<minimum_case<unsigned char>, 3>>(); }
TEST_F(Range, SumOfEightBytesAtAnyAddress) { check_ranges_on_all_groups<elements_case<sum_case<unsigned char>, 8>>(); }
TEST_F(Range, KeepsOrder) { check_ranges_on_all_groups<order_case>(); }

// Row r has its one best item at position r. A lost item shows in an extremum only if it would have won.
template <class T>
__global__ void best_of_rows(const T* rows, int width, int64_t* found) {
  const auto block = cg::this_thread_block();
  const auto row = gf::items(rows + std::size_t{blockIdx.x} * width, width);
  const int64_t index = gf::all_reduce(block, row, gf::arg_max{}).index;
  found[blockIdx.x] = static_cast<float>(gf::all_reduce(block, row, gf::maximum{})) == 1 ? index : -1;
}

template <class T>
void check_every_position_can_win() {
  const int width = is_short_run() ? 67 : 2501; // odd, so that the rows start at every address
  std::vector<T> rows(static_cast<std::size_t>(width) * width, static_cast<T>(0.0F));
  std::vector<int64_t> expected(width);
  for (int r = 0; r < width; ++r) rows[r * width + r] = static_cast<T>(1.0F), expected[r] = r;
  const guarded in(rows);
  for (const int threads : {32, 75}) {
    const guarded<int64_t> found(width);
    on_grid(best_of_rows<T>, width, threads)(in.data(), width, found.data());
    EXPECT_EQ(found.read(), expected);
  }
}

TEST_F(Range, EveryPositionCanWin) {
  check_every_position_can_win<float>();
  check_every_position_can_win<__half>();
}

struct twice {
  __host__ __device__ int operator()(int value) const { return 2 * value; }
};

// values[i] is i.
__global__ void staged(const int* values, const int* count, int* visits, int64_t* out) {
  const auto block = cg::this_thread_block();
  const auto all = gf::items(values, gf::device_count(count));
  const auto visit = [=](int value) { return atomicAdd(visits + value, 1), value; };
  const auto odd = [](int value) { return value % 2 == 1; };
  const affine composed =
      gf::all_reduce(block, gf::generate(*count, [](int64_t i) { return affine(2 * i + 3, i + 7); }), order_case::op());
  const int64_t results[] = {
      gf::all_reduce(block, all.map(visit).filter(odd).map(visit).map(twice{}), gf::sum{}),
      gf::all_reduce(block, all.filter(odd), gf::arg_min{}).index,
      gf::all_reduce(block, all.filter([](int) { return false; }), gf::arg_max{}).index,
      gf::all_reduce(block, gf::items(thrust::device_pointer_cast(values), *count), gf::maximum{}),
      gf::all_reduce(block,
                     gf::items(thrust::make_transform_iterator(thrust::make_counting_iterator(0), twice{}), *count),
                     gf::sum{}),
      composed.scale,
      composed.shift};
  if (threadIdx.x == blockDim.x - 1) memcpy(out, results, sizeof results);
}

TEST_F(Range, StagesRunOnceAndKeepPositions) {
  std::vector<int> host(1000);
  for (int i = 0; i < 1000; ++i) host[i] = i;
  for (const int threads : {1, 45, 256}) {
    const guarded values(host, 4);
    const device_array<int> count(std::vector<int>{1000}), visits(1000);
    const device_array<int64_t> out(7);
    on_grid(staged, 1, threads)(values.data(), count.data(), visits.data(), out.data());
    EXPECT_EQ(out.read(), (std::vector<int64_t>{500000, 1, -1, 999, 999000, 3251033249, 2839347008}));
    const std::vector<int> seen = visits.read();
    for (int i = 0; i < 1000; ++i) ASSERT_EQ(seen[i], 1 + i % 2) << i;
  }
}

using RangeDeathTest = gpu_test;

TEST_F(RangeDeathTest, NegativeCountTraps) {
  const device_array<float> data(1000);
  expect_trap(
      [&] { on_grid(reduce_range<sum_case<float>>, 1, 32)(group_kind::block, data.data(), -1, data.data(), {}); },
      "count is negative");
}

} // namespace
} // namespace test
