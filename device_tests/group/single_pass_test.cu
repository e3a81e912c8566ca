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

TEST_F(SinglePassDeathTest, SmallWorkspaceTrapsWithTheSizeNeeded) {
  const gf::workspace ws(0); // it serves 32 blocks
  const device_array<float> data(10000);
  const std::string words = "workspace of " + std::to_string(ws.size() + 512) + " bytes";
  expect_trap([&] { on_grid(one_pass<sum_case<float>>, 33, 32)(data.data(), data.data(), nullptr, ws); }, words);
}

} // namespace
} // namespace test
