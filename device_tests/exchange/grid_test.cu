// Cooperative grids: long runs of calls, one workspace through everything, and misuse.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Grid = gpu_test;

// Seven calls a round, through every exchange. The odd number moves each call across both parities and every turn.
__global__ void __launch_bounds__(1024) grid_rounds(int count, int* mail, int* wrong, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const int size = static_cast<int>(grid.num_threads());
  const int rank = static_cast<int>(grid.thread_rank());
  const int neighbour = (rank + size / 2 + 37) % size;
  int faults = 0;
  for (int round = 0; round < count; ++round) {
    const auto warp_dice = support::hash(round, rank / 32);
    const auto block_dice = support::hash(round, ~blockIdx.x);
    const auto lag = [&](int k) {
      stall(((warp_dice >> (8 * k)) % 256 == 0 ? 2000 : 0) + ((block_dice >> (8 * k)) % 128 == 0 ? 5000 : 0));
    };
    const int small = round % 50;
    lag(0);
    mail[rank] = round;
    faults += gf::all_reduce(grid, static_cast<float>(small), gf::sum{}, ws) != static_cast<float>(size * small);
    faults += mail[neighbour] != round;
    lag(1);
    faults += gf::all_reduce(grid, rank + round, gf::maximum{}, ws) != size - 1 + round;
    mail[rank] = -round;
    lag(2);
    faults += gf::all_reduce(grid, static_cast<double>(round), gf::sum{}, ws) != static_cast<double>(size) * round;
    faults += mail[neighbour] != -round;
    faults += gf::all_reduce(grid, rank - round, gf::minimum{}, ws, gf::relaxed) != -round;
    lag(3);
    faults +=
        gf::all_reduce(grid, rank == round % size ? 1.0F : 0.0F, gf::arg_max{}, ws, gf::relaxed).index != round % size;
    faults += gf::all_reduce(grid, small, gf::sum{}, ws, gf::relaxed) != size * small;
    lag(4);
    faults += gf::all_reduce(grid, 1U, gf::sum{}, ws) != static_cast<unsigned>(size);
  }
  atomicAdd(wrong, faults);
  atomicAdd(wrong + 1, 1);
}

void run_rounds(int blocks, int threads, int count, gf::workspace_ref ws) {
  blocks = std::min(blocks, most_blocks(grid_rounds, threads));
  const device_array<int> mail(static_cast<std::size_t>(blocks) * threads), wrong(2);
  ASSERT_OK(gf::launch_persistent(grid_rounds, gf::launch_options{}.blocks(blocks).threads(threads), count, mail.data(),
                                  wrong.data(), ws));
  EXPECT_EQ(wrong.read(), (std::vector<int>{0, blocks * threads})) << blocks << " blocks of " << threads;
}

TEST_F(Grid, HundredThousandCallsWithDelays) {
  const gf::workspace ws;
  run_rounds(132, 256, rounds(15000), ws);
}

TEST_F(Grid, OneWorkspaceAcrossShapes) {
  const gf::workspace ws;
  for (const auto& [blocks, threads] :
       {std::pair{500, 128}, {2, 32}, {8192, 32}, {3, 1}, {1, 64}, {170, 96}, {7, 1024}, {40, 45}}) {
    run_rounds(rounds(1) > 1 ? std::min(blocks, 40) : blocks, threads, rounds(101), ws);
  }
}

TEST_F(Grid, TurnCounterJustBelowItsWrap) {
  for (const unsigned before : {1U, 2U, 3U}) {
    const gf::workspace ws;
    const unsigned turn = gf::detail::tuning::turns_per_epoch - before;
    auto* counter = gf::detail::epoch_of(gf::detail::workspace_layout(ws)).grid_turns;
    support::check(cudaMemcpy(counter, &turn, sizeof turn, cudaMemcpyHostToDevice));
    run_rounds(20, 64, 1, ws);
    unsigned after = 0;
    support::check(cudaMemcpy(&after, counter, sizeof after, cudaMemcpyDeviceToHost));
    EXPECT_EQ(after, 7 - before);
  }
}

TEST_F(Grid, GraphReplaysOnTheCallersOwnMemory) {
  const device_array<char> memory(gf::workspace_bytes<gf::arg_max, float>(50));
  const gf::workspace_ref ws(memory.data(), memory.size());
  const device_array<int> mail(std::size_t{50} * 64), wrong(2);
  const guarded<int> totals(2);
  const support::stream stream;
  const support::graph replay(stream, [&] {
    for (const int blocks : {50, 9}) {
      gf::launch_persistent(grid_rounds, gf::launch_options{}.stream(stream).blocks(blocks).threads(64), 3, mail.data(),
                            wrong.data(), ws)
          .check();
      gf::launch_reduce(gf::items(mail.data(), blocks * 64), gf::sum{}, totals.data() + blocks % 2, ws,
                        gf::launch_options{}.stream(stream).blocks(7))
          .check();
    }
  });
  for (int k = 0; k < rounds(100); ++k) replay.launch();
  EXPECT_EQ(wrong.read(), (std::vector<int>{0, rounds(100) * 59 * 64}));
  EXPECT_EQ(totals.read(), (std::vector<int>{-2 * 50 * 64, -2 * 9 * 64})); // the last round leaves -2 for each thread
}

// Each block's first thread gives one value, so these reach the exchange as they are.
__global__ void sum_per_block(const float* in, float* out, gf::workspace_ref ws) {
  const float total = gf::all_reduce(cg::this_grid(), threadIdx.x == 0 ? in[blockIdx.x] : -0.0F, gf::sum{}, ws);
  if (const auto again = gf::reduce(cg::this_grid(), total, gf::maximum{}, ws)) *out = *again;
}

TEST_F(Grid, FloatSumOverTheWholeRange) {
  const gf::workspace ws;
  const std::vector<std::pair<std::vector<float>, float>> cases = {
      {{-0.0F, -0.0F}, -0.0F},          {{-0.0F, 0.0F}, 0.0F},           {{1, -1}, 0.0F},
      {{1e-45F, 3e-45F}, 4e-45F},       {{3e38F, 3e38F, -3e38F}, 3e38F}, {{3e38F, 3e38F}, INFINITY},
      {{1, -INFINITY}, -INFINITY},      {{INFINITY, -INFINITY}, NAN},    {{1, -NAN, 2}, NAN},
      {{1e30F, 1e-30F, -1e30F}, 1e-30F}};
  for (const auto& [values, expected] : cases) {
    const device_array<float> in(values), out(1);
    launch_together(sum_per_block, values.size(), 32, 0, in.data(), out.data(), ws.ref());
    EXPECT_TRUE(near(out.at(0), expected));
  }
}

TEST_F(Grid, SameBitsOnEveryRun) {
  const gf::workspace ws;
  const auto items = make_items<exact_case<float>>(100, 1);
  const guarded in(items);
  const guarded<float> out(rounds(300));
  for (int k = 0; k < rounds(300); ++k) launch_together(sum_per_block, 100, 64, 0, in.data(), out.data() + k, ws.ref());
  const std::vector<float> found = out.read();
  EXPECT_EQ(found, std::vector<float>(found.size(), found[0]));
  EXPECT_TRUE(check_slice<sum_case<float>>(found[0], items, 0, 100));
}

template <class T, class... Relaxed>
__global__ void __launch_bounds__(64, 24) count_threads(T* out, gf::workspace_ref ws) {
  out[cg::this_grid().thread_rank()] = gf::all_reduce(cg::this_grid(), T{1}, gf::sum{}, ws, Relaxed{}...);
}

// Makes one call on a new workspace, and tells its exchange by what it left there.
template <class T, class... Relaxed>
std::string exchange_of(int blocks) {
  const auto kernel = count_threads<T, Relaxed...>;
  const device_array<char> memory(gf::workspace_bytes<gf::sum, T>(blocks));
  const guarded<T> out(std::size_t{32} * blocks);
  launch_together(kernel, blocks, 32, 0, out.data(), gf::workspace_ref(memory.data(), memory.size()));
  EXPECT_EQ(out.read(), std::vector<T>(std::size_t{32} * blocks, static_cast<T>(32 * blocks)));

  std::vector<char> copy = memory.read();
  const gf::detail::workspace_layout layout({copy.data(), copy.size()});
  const auto& epoch = gf::detail::epoch_of(layout);
  const auto used = [](const auto& words) {
    return std::count(std::begin(words), std::end(words), 0) < std::end(words) - words;
  };
  if (used(epoch.tagged[0][0])) return "tagged";
  if (!used(epoch.counters[0][0])) return "none";
  const bool counted = layout.dirty(0, (gf::detail::word_count<T> - 1) * blocks) != 0;
  return std::string(counted ? "counted" : "adding") + (used(epoch.counters[1][0]) ? ", copies" : "");
}

TEST_F(Grid, EachExchangeOnBothSidesOfItsThresholds) {
  if (rounds(1) > 1 || most_blocks(count_threads<float>, 32) < 2048) GTEST_SKIP() << "needs 2048 blocks, at full speed";
  EXPECT_EQ(exchange_of<float>(1), "none");
  EXPECT_EQ(exchange_of<float>(2), "adding");
  EXPECT_EQ(exchange_of<float>(160), "adding");
  EXPECT_EQ(exchange_of<float>(161), "adding, copies");
  EXPECT_EQ(exchange_of<float>(2047), "adding, copies");
  EXPECT_EQ(exchange_of<float>(2048), "counted, copies");
  EXPECT_EQ(exchange_of<int>(2048), "adding, copies");
  EXPECT_EQ(exchange_of<double>(2), "counted");
  EXPECT_EQ((exchange_of<double, gf::relaxed_t>(288)), "tagged");
  EXPECT_EQ((exchange_of<double, gf::relaxed_t>(289)), "counted, copies");
}

using GridDeathTest = gpu_test;

TEST_F(GridDeathTest, OrdinaryLaunchTraps) {
  const gf::workspace ws;
  const device_array<float> data(100000);
  expect_trap([&] { sum_per_block<<<4, 64>>>(data.data(), data.data(), ws); }, "launch_persistent.*single_pass_reduce");
}

TEST_F(GridDeathTest, OversizedOrdinaryLaunchTrapsAfterACooperativeOne) {
  const gf::workspace ws;
  const device_array<float> data(100000);
  expect_trap(
      [&] {
        launch_together(sum_per_block, 4, 64, 0, data.data(), data.data(), ws.ref());
        sum_per_block<<<20000, 64>>>(data.data(), data.data(), ws);
      },
      "launch_persistent.*single_pass_reduce");
}

TEST_F(GridDeathTest, SmallWorkspaceTraps) {
  const device_array<float> data(1000);
  expect_trap(
      [&] { launch_together(sum_per_block, 4, 64, 0, data.data(), data.data(), gf::workspace_ref(data.data(), 4000)); },
      "workspace_bytes");
}

} // namespace
} // namespace test
