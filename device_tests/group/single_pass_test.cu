// single_pass_reduce: a grid in an ordinary launch.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using SinglePass = gpu_test;
using SinglePassDeathTest = gpu_test;

template <class Case>
__global__ void one_pass(const typename Case::item* in, result_of<Case>* out, int* filled, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  if (support::hash(grid.block_rank()) % 64 == 0) stall(20000);
  if (const auto result = gf::single_pass_reduce(grid, in[grid.thread_rank()], Case::op(), ws)) {
    *out = *result;
    atomicAdd(filled, 1);
  }
}

template <class Case>
void check_one_pass() {
  const int many = is_short_run() ? 100 : 100 * most_blocks(one_pass<Case>, 3);
  const gf::workspace ws(gf::workspace_bytes<decltype(Case::op()), typename Case::item>(std::max(many, 300)));
  uint64_t seed = 0;
  for (const auto& [blocks, threads] :
       {std::pair<dim3, dim3>{1, 100}, {2, 1}, {dim3(5, 4, 3), dim3(7, 9)}, {300, 256}, {many, 3}, {33, 32}}) {
    for (const auto& items :
         inputs_for<Case>(std::size_t{blocks.x} * blocks.y * blocks.z * threads.x * threads.y, ++seed)) {
      const guarded in(items);
      const guarded<result_of<Case>> out(1);
      const device_array<int> filled(1);
      on_grid(one_pass<Case>, blocks, threads)(in.data(), out.data(), filled.data(), ws);
      EXPECT_TRUE(check_slice<Case>(out.read()[0], items, 0, items.size())) << blocks.x << " blocks";
      EXPECT_EQ(filled.at(0), 1);
    }
  }
}

TEST_F(SinglePass, Sum) { check_one_pass<sum_case<float>>(); }
TEST_F(SinglePass, ArgMax) { check_one_pass<arg_case<double>>(); }
TEST_F(SinglePass, KeepsOrder) { check_one_pass<order_case>(); }
TEST_F(SinglePass, ExactSum) { check_one_pass<exact_case<float>>(); }
TEST_F(SinglePass, SevenDoubles) { check_one_pass<large_case<7>>(); }
TEST_F(SinglePass, FortyDoubles) { check_one_pass<large_case<40>>(); }

// Which threads stay: all; whole warps; scattered lanes; or only one, which is never the first.
__host__ __device__ bool stays(unsigned block, unsigned thread, unsigned threads) {
  const auto dice = support::hash(block);
  if (thread == 1 + dice % (threads - 1)) return true;
  const unsigned way = (dice >> 32) % 4;
  return way == 0 || (way < 3 && support::hash(way == 1 ? thread / 32 : thread, dice) % 2 == 0);
}

template <class Case>
__global__ void __launch_bounds__(1024)
    after_returns(const typename Case::item* in, result_of<Case>* out, int* filled, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto block = cg::this_thread_block();
  if (!stays(blockIdx.x, block.thread_rank(), block.num_threads())) return;
  stall(support::hash(blockIdx.x, *filled) % 8 == 0 ? 3000 : 0); // so that other blocks collect each time
  if (const auto result = gf::single_pass_reduce(grid, in[grid.thread_rank()], Case::op(), ws))
    out[filled[1]++] = *result;
}

template <class Case>
void check_after_returns() {
  const gf::workspace ws;
  for (const auto& [blocks, shape] :
       {std::pair<unsigned, dim3>{1, 256}, {3, 1024}, {70, dim3(9, 11)}, {is_short_run() ? 130 : 5000, dim3(32, 3)}}) {
    const unsigned threads = shape.x * shape.y;
    const auto items = make_items<Case>(std::size_t{blocks} * threads, blocks);
    std::vector<typename Case::item> kept;
    for (unsigned k = 0; k < items.size(); ++k) {
      if (stays(k / threads, k % threads, threads)) kept.push_back(items[k]);
    }
    const guarded in(items);
    const guarded<result_of<Case>> out(3);
    for (int run = 0; run < 3; ++run) {
      const device_array<int> filled(std::vector<int>{run, run});
      on_grid(after_returns<Case>, blocks, shape)(in.data(), out.data(), filled.data(), ws);
      ASSERT_EQ(filled.at(1), run + 1);
    }
    const auto found = out.read();
    EXPECT_TRUE(check_slice<Case>(found[0], kept, 0, kept.size())) << blocks << " blocks";
    EXPECT_TRUE(same_bytes(found[0], found[1]) && same_bytes(found[0], found[2])) << blocks << " blocks";
  }
}

TEST_F(SinglePass, SumAfterReturns) { check_after_returns<sum_case<float>>(); }
TEST_F(SinglePass, MaximumAfterReturns) { check_after_returns<maximum_case<double>>(); }
TEST_F(SinglePass, OrderAfterReturns) { check_after_returns<order_case>(); }
TEST_F(SinglePass, ExactSumAfterReturns) { check_after_returns<exact_case<double>>(); }
TEST_F(SinglePass, ArrayAfterReturns) { check_after_returns<large_case<7>>(); }
TEST_F(SinglePass, WideArrayAfterReturns) { check_after_returns<large_case<13>>(); }

// Each cell is 1, but for the last, which is `last`.
__global__ void image_extremes(unsigned width, unsigned height, double last, double* out, gf::workspace_ref one,
                               gf::workspace_ref other) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const double cell = x == width - 1 && y == height - 1 ? last : 1;
  if (const auto most = gf::single_pass_reduce(cg::this_grid(), cell, gf::maximum{}, one)) out[0] = *most;
  if (const auto sum = gf::single_pass_reduce(cg::this_grid(), cell, gf::sum{}, other)) out[1] = *sum;
}

void check_image(unsigned width, unsigned height, dim3 block) {
  const gf::workspace one, other;
  const device_array<double> out(2);
  const dim3 grid((width + block.x - 1) / block.x, (height + block.y - 1) / block.y);
  for (const double last : {7, 1}) {
    on_grid(image_extremes, grid, block)(width, height, last, out.data(), one, other);
    EXPECT_EQ(out.read(), (std::vector<double>{last, 1.0 * width * height + last - 1}));
  }
}

TEST_F(SinglePass, TwoWorkspacesAtTheEdgeOfAnImage) {
  check_image(is_short_run() ? 128 : 1024, is_short_run() ? 161 : 1001, dim3(32, 8));
  check_image(129, 65, dim3(32, 8));
}

TEST_F(SinglePass, DefaultWorkspaceServes512Cubed) {
  if (is_short_run()) GTEST_SKIP() << "needs full speed";
  check_image(512 * 32, 512 * 16, dim3(32, 4));
}

template <unsigned Words>
void check_tree_slots() {
  namespace detail = gf::detail;
  constexpr unsigned batch = detail::tuning::tree_requests(Words);
  for (unsigned blocks = 2; blocks < 10000000; blocks += blocks / 50 + 1) {
    detail::tree_node<detail::tree_radix(Words), Words, batch> last{blocks - 1, blocks};
    while (!last.is_root()) {
      ASSERT_EQ(last.ticket_slot() % batch, 0U);
      ASSERT_LE(last.post_slot(last.members()), last.parent().level);
      last = last.parent();
    }
    ASSERT_LE(last.level, detail::tree_slots(blocks, Words)) << blocks << " blocks of " << Words << " words";
  }
}

TEST_F(SinglePass, TreeFitsItsSlots) {
  check_tree_slots<1>(), check_tree_slots<2>(), check_tree_slots<3>(), check_tree_slots<8>(), check_tree_slots<9>();
  check_tree_slots<17>(), check_tree_slots<33>(), check_tree_slots<160>();
}

TEST_F(SinglePass, SameBitsOnSeveralStreamsAtOnce) {
  const auto items = make_items<sum_case<float>>(std::size_t{700} * 96, 1);
  const guarded in(items);
  const guarded<float> out(std::size_t{4} * rounds(100));
  const device_array<int> filled(1);
  const support::stream streams[4];
  const gf::workspace workspaces[4];
  for (std::size_t k = 0; k < std::size_t{4} * rounds(100); ++k) {
    on_grid(one_pass<sum_case<float>>, 700, 96, streams[k % 4])(in.data(), out.data() + k, filled.data(),
                                                                workspaces[k % 4]);
  }
  const std::vector<float> found = out.read();
  EXPECT_EQ(found, std::vector<float>(found.size(), found[0]));
  EXPECT_TRUE(check_slice<sum_case<float>>(found[0], items, 0, items.size()));
  EXPECT_EQ(filled.at(0), static_cast<int>(found.size()));
}

// One slot counts up to 65535 blocks of an exact sum.
TEST_F(SinglePass, ExactSumOnBothSidesOfAFullCount) {
  if (is_short_run()) GTEST_SKIP() << "needs full speed";
  const gf::workspace ws(gf::workspace_bytes<gf::exact_sum, float>(65536));
  const device_array<float> in(std::vector<float>(65536, -3)), out(1);
  const device_array<int> filled(1);
  for (const int blocks : {65535, 65536}) {
    on_grid(one_pass<exact_case<float>>, blocks, 1)(in.data(), out.data(), filled.data(), ws);
    EXPECT_EQ(out.at(0), -3.0F * blocks);
  }
}

TEST_F(SinglePassDeathTest, SmallWorkspaceTraps) {
  const gf::workspace ws(0);
  const device_array<float> data(10000);
  const auto launch = [&](int blocks, gf::workspace_ref in) {
    on_grid(one_pass<sum_case<float>>, blocks, 32)(data.data(), data.data(), nullptr, in);
  };
  expect_trap([&] { launch(33, ws); }, "needs a larger workspace");
  expect_trap([&] { launch(1, {}); }, "needs a larger workspace");
}

// Block `absent` returns as a whole, and the others make this many calls.
__global__ void pass_badly(const unsigned* absent, int calls, int* out, gf::workspace_ref ws) {
  if (blockIdx.x == *absent) return;
  for (int call = 0; call < calls; ++call) {
    if (const auto sum = gf::single_pass_reduce(cg::this_grid(), 1, gf::sum{}, ws)) *out = *sum;
  }
}

TEST_F(SinglePassDeathTest, LaunchAfterAnAbsentBlockTraps) {
  const gf::workspace ws;
  const device_array<unsigned> absent(std::vector<unsigned>{69, ~0U});
  const device_array<int> out(4);
  const auto after_absence = [&](const auto& launch) {
    return [&] {
      on_grid(pass_badly, 70, 32)(absent.data(), 1, out.data(), ws);
      launch();
    };
  };
  expect_trap(after_absence([&] { on_grid(pass_badly, 70, 32)(absent.data() + 1, 1, out.data(), ws); }), "is dirty");
  const auto zeros = gf::items(out.data(), 2);
  expect_trap(
      after_absence([&] { gf::launch_reduce_by_key(gf::zip(zeros, zeros), 1, gf::sum{}, out.data() + 2, ws).check(); }),
      "is dirty");
  expect_trap(after_absence([&] {
                gf::launch_reduce(zeros, gf::sum{}, out.data() + 2, ws, gf::launch_options{}.blocks(80)).check();
              }),
              "");
}

// A replay has the same launch number, so only the tickets' signatures can tell.
TEST_F(SinglePassDeathTest, ReplayAfterAnAbsentBlockTraps) {
  const gf::workspace ws;
  const device_array<unsigned> absent(std::vector<unsigned>{5});
  const device_array<int> out(1);
  const support::stream stream;
  const support::graph replay(stream, [&] { on_grid(pass_badly, 9, 32, stream)(absent.data(), 1, out.data(), ws); });
  expect_trap([&] { replay.launch(), replay.launch(); }, "is dirty");
}

TEST_F(SinglePassDeathTest, SecondCallOnOneWorkspaceTraps) {
  const gf::workspace ws;
  const device_array<unsigned> absent(std::vector<unsigned>{1});
  const device_array<int> out(1);
  expect_trap([&] { on_grid(pass_badly, 2, 32)(absent.data(), 2, out.data(), ws); }, "is dirty");
}

TEST_F(SinglePassDeathTest, WorkspaceThatWasNotZeroedTraps) {
  const std::size_t words = gf::workspace_bytes<gf::sum, int>(70) / sizeof(int);
  const device_array<unsigned> absent(std::vector<unsigned>{~0U});
  const device_array<int> out(1);
  std::vector<int> one_stray(words);
  one_stray[sizeof(gf::detail::workspace_header) / sizeof(int) + 20] = 1; // among the posts
  for (const auto& contents : {std::vector<int>(words, -1), std::vector<int>(words, 3), one_stray}) {
    const device_array<int> memory(contents);
    const gf::workspace_ref ws(memory.data(), words * sizeof(int));
    expect_trap([&] { on_grid(pass_badly, 70, 32)(absent.data(), 1, out.data(), ws); }, "is dirty");
  }
}

__global__ void range_after_return(const int* items, int* out, gf::workspace_ref ws) {
  if (threadIdx.x >= 96) return;
  if (const auto sum = gf::single_pass_reduce(cg::this_grid(), gf::items(items, 1000), gf::sum{}, ws)) *out = *sum;
}

TEST_F(SinglePassDeathTest, RangeAfterAReturnTraps) {
  const gf::workspace ws;
  const device_array<int> data(1001);
  expect_trap([&] { on_grid(range_after_return, 2, 256)(data.data(), data.data() + 1000, ws); },
              "only 96 of a block's 256 threads");
}

} // namespace
} // namespace test
