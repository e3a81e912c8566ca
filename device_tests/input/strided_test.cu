// Ranges over matrices and mdspans.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

#include <cuda/std/mdspan>

namespace test {
namespace {

using Strided = gpu_test;
using StridedDeathTest = gpu_test;

template <class Case, class Range>
__global__ void by_block(Range range, result_of<Case>* out) {
  *out = gf::all_reduce(cg::this_thread_block(), range, Case::op());
}

template <class Range, class T>
__global__ void copy_out(Range range, T* to) {
  gf::store(cg::this_grid(), range, to);
}

// `expected` are the range's items, in order.
template <class Case, class Range>
void check_range(const Range& range, const std::vector<typename Case::item>& expected, const gf::workspace& ws) {
  const guarded<result_of<Case>> out(3);
  ASSERT_OK(gf::launch_reduce(range, Case::op(), out.data(), ws));
  ASSERT_OK(gf::launch_reduce(range, Case::op(), out.data() + 1, ws, gf::launch_options{}.blocks(3).threads(32)));
  on_grid(by_block<Case, Range>, 1, 45)(range, out.data() + 2);
  for (const auto& found : out.read()) EXPECT_TRUE(check_slice<Case>(found, expected, 0, expected.size()));
  const guarded<typename Case::item> copy(expected.size());
  on_grid(copy_out<Range, typename Case::item>, 2, 64)(range, copy.data());
  const auto copied = copy.read();
  EXPECT_TRUE(std::equal(copied.begin(), copied.end(), expected.begin(), same_bytes<typename Case::item>));
}

// What lies between the rows is poison, which any result would show.
template <class Case>
void check_matrices() {
  using item = typename Case::item;
  struct shape {
    int rows, columns, pitch, shift;
  };
  const gf::workspace ws;
  for (const shape at : {shape{0, 5, 5, 0},
                         {5, 0, 3, 0},
                         {1, 1, 1, 0},
                         {9, 64, 80, 0},
                         {9, 64, 80, 1},
                         {7, 67, 80, 0},
                         {7, 64, 71, 3},
                         {200, 3, 4, 0},
                         {50, 1, 9, 0},
                         {3, 1100, 1100, 2}}) {
    SCOPED_TRACE(testing::Message() << at.rows << " x " << at.columns << ", pitch " << at.pitch);
    const auto items = make_items<Case>(static_cast<std::size_t>(at.rows) * at.columns, at.pitch);
    const guarded<item> memory(items.empty() ? 0 : (at.rows - 1) * at.pitch + at.columns, at.shift * alignof(item));
    for (std::ptrdiff_t row = 0; row < at.rows && !items.empty(); ++row) {
      support::check(cudaMemcpy(memory.data() + row * at.pitch, &items[row * at.columns], at.columns * sizeof(item),
                                cudaMemcpyHostToDevice));
    }
    check_range<Case>(gf::items(gf::matrix(memory.data(), at.rows, at.columns, at.pitch)), items, ws);
  }
}

TEST_F(Strided, MatrixOfFloats) { check_matrices<arg_case<float>>(); }
TEST_F(Strided, MatrixOfBytes) { check_matrices<sum_case<unsigned char>>(); }
TEST_F(Strided, MatrixOfHalves) { check_matrices<maximum_case<__half>>(); }
TEST_F(Strided, MatrixInOrder) { check_matrices<order_case>(); }

template <std::size_t Rank>
void check_mdspan(cuda::std::array<int, Rank> extents, cuda::std::array<int, Rank> strides, int start) {
  using Case = arg_case<int>;
  using shape = cuda::std::dextents<int, Rank>;
  const cuda::std::layout_stride::mapping<shape> layout(shape(extents), strides);
  const auto all = make_items<Case>(start + layout.required_span_size(), start);
  const guarded memory(all);
  int count = 1;
  for (const int extent : extents) count *= extent;
  std::vector<int> expected;
  for (int position = 0; position < count; ++position) {
    int offset = start, rest = position;
    for (int k = Rank - 1; k >= 0; rest /= extents[k--]) offset += rest % extents[k] * strides[k];
    expected.push_back(all[offset]);
  }
  const gf::workspace ws;
  check_range<Case>(gf::items(cuda::std::mdspan(memory.data() + start, layout)), expected, ws);
}

TEST_F(Strided, Mdspans) {
  check_mdspan<1>({100}, {1}, 0);
  check_mdspan<1>({100}, {3}, 1);
  check_mdspan<2>({13, 21}, {1, 13}, 0);         // column-major
  check_mdspan<3>({8, 8, 8}, {196, 14, 1}, 633); // inside a halo of three
  check_mdspan<3>({5, 4, 16}, {160, 20, 1}, 4);  // aligned rows
  check_mdspan<4>({2, 3, 5, 7}, {400, 99, 18, 2}, 0);
}

struct squared_difference {
  __host__ __device__ int operator()(int64_t position, int a, int b) const {
    return position < 60 ? (a - b) * (a - b) : 0;
  }
};

TEST_F(Strided, ZipsWithOtherPitches) {
  const device_array<int> threes(std::vector<int>(200, 3)), fives(std::vector<int>(200, 5)), out(1);
  const gf::workspace ws;
  const auto both =
      gf::zip(gf::items(gf::matrix(threes.data(), 8, 12, 16)), gf::items(gf::matrix(fives.data(), 8, 12, 13)));
  ASSERT_OK(gf::launch_reduce(both.enumerate().map(squared_difference{}), gf::sum{}, out.data(), ws));
  EXPECT_EQ(out.at(0), 60 * 4);
}

// A pitch of zero repeats one row.
TEST_F(Strided, MoreThan32BitsOfPositions) {
  if (is_short_run()) GTEST_SKIP() << "needs full speed";
  const device_array<unsigned char> row(std::vector<unsigned char>(100003, 2));
  const device_array<long long> out(1);
  const gf::workspace ws;
  ASSERT_OK(gf::launch_reduce(gf::items(gf::matrix(row.data(), 50000, 100003, 0)), gf::sum{}, out.data(), ws));
  EXPECT_EQ(out.at(0), 2LL * 50000 * 100003);
}

TEST_F(Strided, BadMatricesAreRefused) {
  const device_array<float> data(10);
  const gf::workspace ws;
  const auto reduce = [&](const float* first, int rows, int columns) {
    return gf::launch_reduce(gf::items(gf::matrix(first, rows, columns)), gf::sum{}, data.data(), ws);
  };
  expect_error(reduce(data.data(), -2, -3), cudaErrorInvalidValue, "negative");
  expect_error(reduce(nullptr, 2, 3), cudaErrorInvalidValue, "null");
}

TEST_F(StridedDeathTest, StoreOverItsOwnRowsTraps) {
  const device_array<float> data(100);
  const auto range = gf::items(gf::matrix(data.data(), 5, 8, 16));
  expect_trap([&] { on_grid(copy_out<std::remove_const_t<decltype(range)>, float>, 1, 32)(range, data.data()); },
              "overlaps");
}

} // namespace
} // namespace test
