// States that a grid exchanges part by part, and users' large values.
#include "../support/grids.cuh"

namespace test {
namespace {

using GridParts = gpu_test;

template <class Case, class... Relaxed>
__global__ void __launch_bounds__(1024)
    reduce_grid(const typename Case::item* in, result_of<Case>* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  GRIDFOLD_NO_UNROLL
  for (int call = 0; call < 3; ++call) // the second uses the other set of slots, and the third the first again
    out[grid.thread_rank()] =
        gf::all_reduce(grid, in[(grid.thread_rank() + 2 - call) % grid.num_threads()], Case::op(), ws, Relaxed{}...);
}

template <class Case, class... Relaxed>
void check() {
  check_on_all_grids<Case>(reduce_grid<Case, Relaxed...>);
}

TEST_F(GridParts, TwoDoubles) { check<elements_case<sum_case<double>, 2, double2>>(); }
TEST_F(GridParts, SixteenDoubles) { check<elements_case<sum_case<double>, 16>, gf::relaxed_t>(); }
TEST_F(GridParts, SeventeenFloatsAreCounted) { check<elements_case<sum_case<float>, 17>>(); }
TEST_F(GridParts, FiveFloats) { check<elements_case<sum_case<float>, 5>>(); }
TEST_F(GridParts, LongIntegers) { check<elements_case<sum_case<long long>, 3>>(); }
TEST_F(GridParts, SumAndMaximumOfDoubles) { check<fused_case<sum_case<double>, maximum_case<double>>>(); }
TEST_F(GridParts, KeysOfTwoWidths) { check<fused_case<arg_case<double, -1>, maximum_case<double>>, gf::relaxed_t>(); }
TEST_F(GridParts, ExactSumBringsAReadyTotal) { check<exact_case<float>>(); }
TEST_F(GridParts, SevenDoublesOfAUser) { check<large_case<7>>(); }
TEST_F(GridParts, LargeValueInOrder) { check<large_order_case>(); }

// Every type of part at once, with two of the same width among the keys. Each has a closed form.
__global__ void __launch_bounds__(1024) every_part(int* wrong, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto rank = static_cast<int>(grid.thread_rank()), size = static_cast<int>(grid.num_threads());
  const auto sums = cuda::std::make_tuple(3, double2{0.5, -2.0 * rank}, 1.0F, -(1LL << 33), rank % 2 == 0);
  const gf::sum sum;
  const auto [ints, doubles, floats, longs, even] = gf::all_reduce(grid, sums, gf::fuse(sum, sum, sum, sum, sum), ws);
  const auto [most, count, least, where] =
      gf::all_reduce(grid, rank + 5, gf::fuse(gf::maximum{}, sum, gf::minimum{}, gf::arg_max{}), ws);
  const bool right = ints == 3 * size && doubles.x == size / 2.0 && doubles.y == size * (1.0 - size) &&
                     floats == static_cast<float>(size) && longs == -(1LL << 33) * size && even == (size + 1) / 2 &&
                     most == size + 4 && least == 5 && where.index == size - 1 && where.value == most &&
                     count == static_cast<int>(size * (size + 9LL) / 2);
  atomicAdd(wrong + (right ? 1 : 0), 1);
}

TEST_F(GridParts, EveryTypeAtOnce) {
  const gf::workspace ws;
  for (const grid_shape shape : grid_shapes(every_part)) {
    const device_array<int> tally(2);
    launch_together(every_part, shape.blocks, shape.threads, 0, tally.data(), ws.ref());
    EXPECT_EQ(tally.read(), (std::vector<int>{0, static_cast<int>(shape.size())})) << shape;
  }
}

} // namespace
} // namespace test
