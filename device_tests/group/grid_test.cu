// Cooperative grids: long runs of calls, one workspace through everything, and misuse.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Grid = gpu_test;

// Seven calls a round, through every exchange. The odd number moves each call across both parities and every epoch.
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
    run_rounds(is_short_run() ? std::min(blocks, 40) : blocks, threads, rounds(101), ws);
  }
}

// Each of a round's seven calls takes one accumulator slot, and is in turn the last of its cycle.
TEST_F(Grid, EveryCallEndsACycle) {
  using gf::detail::epoch_number;
  unsigned limit = 0;
  while (!epoch_number::ends_cycle(limit)) limit += epoch_number::accumulator;
  for (unsigned before = 1; before <= 7; ++before) {
    const gf::workspace ws;
    auto& cycle = gf::detail::cycle_of(gf::detail::workspace_layout(ws));
    unsigned epoch = limit - before * epoch_number::accumulator;
    support::check(cudaMemcpy(cycle.group_epochs, &epoch, sizeof epoch, cudaMemcpyHostToDevice));
    run_rounds(20, 64, 1, ws);
    support::check(cudaMemcpy(&epoch, cycle.block_epochs, sizeof epoch, cudaMemcpyDeviceToHost));
    EXPECT_EQ(epoch / epoch_number::accumulator, 7 - before);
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

// States of several words, whose totals go through groups of blocks: one keeps order, and one is spread.
__global__ void __launch_bounds__(64, 32)
    grouped_rounds(int count, const affine* maps, affine* composed, int* mail, int* wrong, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto size = static_cast<int>(grid.num_threads()), rank = static_cast<int>(grid.thread_rank());
  for (int round = 0; round < count; ++round) {
    mail[rank] = round;
    const cuda::std::array<int, 6> own{rank, -rank, round, 3, rank % 7, 5};
    auto started = gf::start_all_reduce(grid, own, gf::maximum{}, ws);
    const auto most = started.wait();
    const bool is_right = most[0] == size - 1 && most[1] == 0 && most[2] == round && most[4] == 6;
    if (!is_right || mail[(rank + size / 2) % size] != round) atomicAdd(wrong, 1);
    const auto pair =
        gf::all_reduce(grid, cuda::std::tuple{maps[rank], rank - round}, gf::fuse(then_apply{}, gf::arg_min{}), ws);
    if (cuda::std::get<1>(pair).value != -round) atomicAdd(wrong, 1);
    if (rank == size / 3) *composed = cuda::std::get<0>(pair);
  }
}

TEST_F(Grid, GroupsOfBlocks) {
#ifdef GRIDFOLD_EMULATED
  emulator::sms = 10;
#endif
  const gf::workspace ws;
  for (const auto& [most, threads] : {std::pair{300, 32}, {8192, is_short_run() ? 33 : 64}}) {
    const int blocks = std::min(most, most_blocks(grouped_rounds, threads));
    const auto maps = make_items<order_case>(static_cast<std::size_t>(blocks) * threads, most);
    const guarded in(maps);
    const guarded<affine> composed(1);
    const device_array<int> mail(maps.size()), wrong(1);
    launch_together(grouped_rounds, blocks, threads, 0, rounds(200), in.data(), composed.data(), mail.data(),
                    wrong.data(), ws.ref());
    EXPECT_EQ(wrong.at(0), 0) << blocks << " blocks";
    EXPECT_TRUE(check_slice<order_case>(composed.read()[0], maps, 0, maps.size())) << blocks << " blocks";
  }
}

// Each block's first thread gives one value, so these reach the exchange as they are.
template <class T>
__global__ void sum_per_block(const T* in, T* out, gf::workspace_ref ws) {
  const T total = gf::all_reduce(cg::this_grid(), threadIdx.x == 0 ? in[blockIdx.x] : -T{0}, gf::sum{}, ws);
  if (const auto again = gf::reduce(cg::this_grid(), total, gf::maximum{}, ws)) *out = *again;
}

// Further blocks bring -0. The shapes take each form of the adding exchange.
template <class T>
void check_whole_range() {
  using limits = std::numeric_limits<T>;
  const T tiny = limits::denorm_min(), huge = limits::max() * T{0.75}, inf = limits::infinity(),
          nan = limits::quiet_NaN();
  const std::vector<std::pair<std::vector<T>, T>> cases = {{{-T{0}, -T{0}}, -T{0}},
                                                           {{-T{0}, 0}, 0},
                                                           {{1, -1}, 0},
                                                           {{tiny, 2 * tiny}, 3 * tiny},
                                                           {{limits::min(), -tiny}, limits::min() - tiny},
                                                           {{huge, huge, -huge}, huge},
                                                           {{huge, huge}, inf},
                                                           {{-huge, -huge}, -inf},
                                                           {{limits::max()}, limits::max()},
                                                           {{1, -inf}, -inf},
                                                           {{inf, -huge, -huge}, inf},
                                                           {{inf, -inf}, nan},
                                                           {{1, -nan, 2}, nan},
                                                           {{nan, -nan}, nan},
                                                           {{huge, tiny, -huge}, tiny}};
  const gf::workspace ws;
  for (const auto& [blocks, threads] : {std::pair{3, 32}, {5, 64}, {4, 512}, {170, 64}}) {
    for (const auto& [given, expected] : cases) {
      std::vector<T> values(std::min(blocks, most_blocks(sum_per_block<T>, threads)), -T{0});
      std::copy(given.begin(), given.end(), values.begin());
      const device_array<T> in(values), out(1);
      launch_together(sum_per_block<T>, values.size(), threads, 0, in.data(), out.data(), ws.ref());
      EXPECT_TRUE(near(out.at(0), expected)) << blocks << " blocks of " << threads << ", from " << values[0];
    }
  }
}

TEST_F(Grid, FloatSumOverTheWholeRange) { check_whole_range<float>(); }
TEST_F(Grid, DoubleSumOverTheWholeRange) { check_whole_range<double>(); }

template <class T>
void check_same_bits() {
  use_large_card();
  const gf::workspace ws;
  for (const std::uint64_t seed : {0, 1, 2, 3}) {
    const auto items = make_items<exact_case<T>>(100, seed);
    const guarded in(items);
    const guarded<T> out(rounds(100));
    for (int k = 0; k < rounds(100); ++k)
      launch_together(sum_per_block<T>, 100, 64, 0, in.data(), out.data() + k, ws.ref());
    const std::vector<T> found = out.read();
    EXPECT_EQ(found, std::vector<T>(found.size(), found[0]));
    EXPECT_TRUE(check_slice<sum_case<T>>(found[0], items, 0, 100));
  }
}

TEST_F(Grid, SameFloatBitsOnEveryRun) { check_same_bits<float>(); }
TEST_F(Grid, SameDoubleBitsOnEveryRun) { check_same_bits<double>(); }

template <class T, class Op, class... Relaxed>
__global__ void __launch_bounds__(128, 12) reduce_ones(T* out, gf::workspace_ref ws) {
  out[cg::this_grid().thread_rank()] = gf::all_reduce(cg::this_grid(), T{1}, Op{}, ws, Relaxed{}...);
}

// Makes one call on a new workspace of `slots`, and tells its exchange by what it left there.
template <class T, class Op = gf::sum, class... Relaxed>
std::string exchange_of(int blocks, int threads = 32, std::size_t slots = 8192) {
  const tight_workspace ws(slots);
  const guarded<T> out(static_cast<std::size_t>(threads) * blocks);
  launch_together(reduce_ones<T, Op, Relaxed...>, blocks, threads, 0, out.data(), ws.ref());
  const std::vector<T> found = out.read();
  const auto expected = static_cast<T>(std::is_same_v<Op, gf::sum> ? threads * blocks : 1);
  EXPECT_EQ(std::count(found.begin(), found.end(), expected), threads * blocks);
  ws.check_bands();

  std::vector<char> copy(ws.ref().size());
  support::check(cudaMemcpy(copy.data(), ws.ref().data(), copy.size(), cudaMemcpyDeviceToHost));
  const gf::detail::workspace_layout layout({copy.data(), copy.size()});
  const auto& cycle = gf::detail::cycle_of(layout);
  const auto used = [](const auto& words) {
    return std::any_of(std::begin(words), std::end(words), [](auto word) { return word != 0; });
  };
  const auto next = cycle.block_epochs[0][0];
  const std::string replicas = next / gf::detail::epoch_number::accumulator > 1 ? ", replicas" : "";
  if (next == 0) return "none";
  if (used(cycle.tagged)) return "tagged";
  return (layout.dirty(0, 0) != 0 || layout.dirty(0, 1) != 0 || layout.dirty(0, 32) != 0 ? "counted" : "adding") +
         replicas;
}

// Its state on doubles has three words.
struct later {
  __device__ double operator()(double, double b) const { return b; }
};

TEST_F(Grid, EachExchangeOnBothSidesOfItsThresholds) {
  use_large_card();
  if (most_blocks(reduce_ones<double, gf::product, gf::relaxed_t>, 32) < 289) GTEST_SKIP() << "needs 289 blocks";
  EXPECT_EQ(exchange_of<float>(1), "none");
  EXPECT_EQ(exchange_of<float>(2, 64), "adding");
  EXPECT_EQ(exchange_of<float>(2), "adding, replicas");
  EXPECT_EQ(exchange_of<float>(160, 64), "adding");
  EXPECT_EQ(exchange_of<float>(161, 64), "adding, replicas");
  EXPECT_EQ(exchange_of<double>(160), "adding");
  EXPECT_EQ((exchange_of<double, gf::product>(2, 32)), "counted");
  EXPECT_EQ((exchange_of<double, gf::product>(288, 64)), "tagged");
  EXPECT_EQ((exchange_of<double, later>(64, 64)), "tagged");
  EXPECT_EQ((exchange_of<double, later>(65, 64)), "counted");
  EXPECT_EQ((exchange_of<double, later>(160, 128)), "tagged");
  EXPECT_EQ((exchange_of<double, later>(161, 128)), "counted, replicas");
  EXPECT_EQ((exchange_of<double, later, gf::relaxed_t>(161, 128)), "tagged");
  EXPECT_EQ((exchange_of<double, gf::product, gf::relaxed_t>(288)), "tagged");
  EXPECT_EQ((exchange_of<double, gf::product, gf::relaxed_t>(289)), "counted, replicas");
  EXPECT_EQ((exchange_of<float, gf::maximum>(160, 64)), "tagged");
  EXPECT_EQ((exchange_of<float, gf::maximum>(289, 64)), "counted, replicas");
}

TEST_F(Grid, SumsOnBothSidesOfAFullCount) {
  if (is_short_run() || most_blocks(reduce_ones<double, gf::sum>, 32) < 2048)
    GTEST_SKIP() << "needs 2048 blocks, at full speed";
  EXPECT_EQ(exchange_of<float>(2047), "adding, replicas");
  EXPECT_EQ(exchange_of<float>(2048), "counted, replicas");
  EXPECT_EQ(exchange_of<int>(2048), "adding, replicas");
  EXPECT_EQ(exchange_of<long long>(2048), "adding, replicas");
  EXPECT_EQ(exchange_of<double>(2047), "adding, replicas");
  EXPECT_EQ(exchange_of<double>(2048), "counted, replicas");
}

TEST_F(Grid, WorkspaceWithNoRoomToSpare) {
  EXPECT_EQ(exchange_of<double>(32, 64, 64), "adding");
  EXPECT_EQ((exchange_of<double, gf::product>(32, 64, 64)), "tagged");
  EXPECT_EQ((exchange_of<double, gf::product>(32, 63, 64)), "counted");
}

using GridDeathTest = gpu_test;

TEST_F(GridDeathTest, OrdinaryLaunchTraps) {
  const gf::workspace ws;
  const device_array<float> data(100000);
  expect_trap([&] { on_grid(sum_per_block<float>, 4, 64)(data.data(), data.data(), ws); },
              "launch_persistent.*single_pass_reduce");
}

TEST_F(GridDeathTest, OversizedOrdinaryLaunchTrapsAfterACooperativeOne) {
  const gf::workspace ws;
  const device_array<float> data(100000);
  expect_trap(
      [&] {
        launch_together(sum_per_block<float>, 4, 64, 0, data.data(), data.data(), ws.ref());
        on_grid(sum_per_block<float>, 20000, 64)(data.data(), data.data(), ws);
      },
      "launch_persistent.*single_pass_reduce");
}

// Each exchange looks only once it has sent its total, and a block of one warp has no other to do it meanwhile.
TEST_F(GridDeathTest, OrdinaryLaunchTrapsInEveryExchange) {
  const gf::workspace ws;
  const device_array<double> out(1000);
  expect_trap([&] { on_grid(reduce_ones<double, gf::sum>, 4, 32)(out.data(), ws); }, "launch_persistent");
  expect_trap([&] { on_grid(reduce_ones<double, gf::product>, 4, 32)(out.data(), ws); }, "launch_persistent");
  expect_trap([&] { on_grid(reduce_ones<double, gf::product>, 4, 64)(out.data(), ws); }, "launch_persistent");
}

TEST_F(GridDeathTest, SmallWorkspaceTraps) {
  const device_array<float> data(1000);
  expect_trap(
      [&] {
        launch_together(sum_per_block<float>, 4, 64, 0, data.data(), data.data(), gf::workspace_ref(data.data(), 4000));
      },
      "workspace_bytes");
}

} // namespace
} // namespace test
