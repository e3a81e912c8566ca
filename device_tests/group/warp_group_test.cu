// Groups of some of a block's warps: warp groups, which reduce at once while other warps have exited, and large tiles.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using WarpGroup = gpu_test;
using Tile = gpu_test;

constexpr int held_items = 4;

// Each thread writes the result of a range, of held items, and of one value each.
template <class Case, class Group>
__device__ void reduce_three_ways(const Group& group, const typename Case::item* in, int count, result_of<Case>* out) {
  const auto size = static_cast<int>(group.num_threads());
  GRIDFOLD_NO_UNROLL
  for (int fewer = 3; fewer >= 0; --fewer) { // calls follow each other at once
    out[0] = gf::all_reduce(group, gf::items(in, count - fewer), Case::op());
    out[1] = gf::all_reduce(group, gf::load<held_items>(group, in + 1, held_items * size - 1 - fewer), Case::op());
    out[2] = gf::all_reduce(group, in[group.thread_rank() + fewer], Case::op());
  }
}

// For the group of `size` threads from `first`, whose items start at `start`.
template <class Case>
void check_group(const std::vector<result_of<Case>>& found, const std::vector<typename Case::item>& items, int first,
                 int size, int start, int count) {
  for (const int thread : {first, first + size / 2 + 1, first + size - 1}) {
    SCOPED_TRACE(testing::Message() << "thread " << thread);
    EXPECT_TRUE(check_slice<Case>(found[3 * thread], items, start, count));
    EXPECT_TRUE(check_slice<Case>(found[3 * thread + 1], items, start + 1, held_items * size - 1));
    EXPECT_TRUE(check_slice<Case>(found[3 * thread + 2], items, start, size));
  }
}

__device__ int rank_in_block() { return static_cast<int>(cg::this_thread_block().thread_rank()); }

// Warp 0 exits. The next `first_warps` take the first 2000 items, and all but one of the rest take the other 8000.
template <class Case>
__global__ void __launch_bounds__(512)
    two_groups(const typename Case::item* in, int first_warps, result_of<Case>* out) {
  const gf::warp_group<1> one(1, first_warps);
  const gf::warp_group<15> other(first_warps + 2, 14 - first_warps);
  if (one.is_member()) reduce_three_ways<Case>(one, in, 2000, out + 3 * rank_in_block());
  if (other.is_member()) reduce_three_ways<Case>(other, in + 2000, 8000, out + 3 * rank_in_block());
}

template <class Case>
void check_two_groups() {
  for (const int first_warps : {1, 3, 9}) {
    for (const auto& items : inputs_for<Case>(10000, first_warps)) {
      const guarded in(items);
      const guarded<result_of<Case>> out(3 * 512);
      on_grid(two_groups<Case>, 1, first_warps == 3 ? dim3(16, 8, 4) : dim3(512))(in.data(), first_warps, out.data());
      const auto found = out.read();
      check_group<Case>(found, items, 32, 32 * first_warps, 0, 2000);
      check_group<Case>(found, items, 32 * (first_warps + 2), 32 * (14 - first_warps), 2000, 8000);
    }
  }
}

TEST_F(WarpGroup, SumOfFloat) { check_two_groups<sum_case<float>>(); }
TEST_F(WarpGroup, SumOfInt) { check_two_groups<sum_case<int>>(); }
TEST_F(WarpGroup, ArgMax) { check_two_groups<arg_case<float>>(); }
TEST_F(WarpGroup, Moments) { check_two_groups<moments_case<float>>(); }
TEST_F(WarpGroup, KeepsOrder) { check_two_groups<order_case>(); }
TEST_F(WarpGroup, ExactSum) { check_two_groups<exact_case<float>>(); }

// Tile t takes 3000 items from 100 t.
template <class Case, int Size>
__global__ void __launch_bounds__(1024) tiles(const typename Case::item* in, result_of<Case>* out) {
  auto& memory = shared_variable<cg::block_tile_memory<1024>>();
  const auto tile = cg::tiled_partition<Size>(cg::this_thread_block(memory));
  reduce_three_ways<Case>(tile, in + 100 * tile.meta_group_rank(), 3000, out + 3 * rank_in_block());
}

template <class Case, int Size>
void check_tiles() {
  for (const auto& items : inputs_for<Case>(5000, Size + 3)) {
    const guarded in(items);
    const guarded<result_of<Case>> out(3 * 1024);
    on_grid(tiles<Case, Size>, 1, 1024)(in.data(), out.data());
    const auto found = out.read();
    for (int tile = 0; tile < 1024 / Size; ++tile) check_group<Case>(found, items, tile * Size, Size, 100 * tile, 3000);
  }
}

TEST_F(Tile, SumOfFloatOn64) { check_tiles<sum_case<float>, 64>(); }
TEST_F(Tile, ArgMaxOn128) { check_tiles<arg_case<float>, 128>(); }
TEST_F(Tile, KeepsOrderOn256) { check_tiles<order_case, 256>(); }
TEST_F(Tile, MomentsOn512) { check_tiles<moments_case<double>, 512>(); }
TEST_F(Tile, ExactSumOn128) { check_tiles<exact_case<float>, 128>(); }

// Each thread reads what its neighbour wrote before the group's last all_reduce.
template <class Group>
__device__ void other_verbs(const Group& group, int* copy, int* totals) {
  const auto size = static_cast<int>(group.num_threads());
  const auto rank = static_cast<int>(group.thread_rank());
  gf::store(group, gf::generate(1000, [](int64_t i) { return i; }), copy);
  group.sync();
  gf::atomic_reduce(group, gf::items(copy, 1000), gf::sum{}, totals);
  if (const auto largest = gf::reduce(group, rank, gf::maximum{})) atomicAdd(totals + 1, *largest);
  stall(rank == size - 1 ? 5000 : 0);
  copy[1000 + rank] = rank + 1;
  gf::all_reduce(group, 1, gf::sum{});
  atomicAdd(totals + 2, copy[1000 + (rank + 33) % size]);
}

__global__ void __launch_bounds__(256) other_verbs_on_both(int* copies, int* totals) {
  auto& memory = shared_variable<cg::block_tile_memory<256>>();
  const auto tile = cg::tiled_partition<128>(cg::this_thread_block(memory));
  if (threadIdx.x < 128) other_verbs(tile, copies, totals);
  if (const gf::warp_group<2> group(5, 3); group.is_member()) other_verbs(group, copies + 2000, totals + 3);
}

TEST_F(Tile, AndWarpGroupsServeTheOtherVerbs) {
  const device_array<int> copies(4000), totals(6);
  on_grid(other_verbs_on_both, 1, 256)(copies.data(), totals.data());
  EXPECT_EQ(totals.read(), (std::vector<int>{499500, 127, 128 * 129 / 2, 499500, 95, 96 * 97 / 2}));
}

__global__ void count_members(int first_warp, int warps, int* out) {
  *out = gf::all_reduce(gf::warp_group<1>(first_warp, warps), 1, gf::sum{});
}

using WarpGroupDeathTest = gpu_test;

TEST_F(WarpGroupDeathTest, RunsOutsideTheBlockTrap) {
  const device_array<int> out(1);
  for (const auto run : {int2{1, 2}, int2{-1, 2}, int2{0, 0}}) // the third warp is not whole
    expect_trap([&] { on_grid(count_members, 1, 90)(run.x, run.y, out.data()); }, "within the whole warps");
}

TEST_F(WarpGroupDeathTest, StrangersTrap) {
  const device_array<int> out(1);
  expect_trap([&] { on_grid(count_members, 1, 96)(1, 2, out.data()); }, "that it is not in");
}

} // namespace
} // namespace test
