// start_all_reduce and wait.
#include "../support/grids.cuh"

namespace test {
namespace {

using Start = gpu_test;

// Block calls with the same operator come between, and would show any shared memory that the two have in common.
template <class Case, class... Relaxed>
__global__ void __launch_bounds__(1024)
    start_and_wait(const typename Case::item* in, result_of<Case>* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  GRIDFOLD_NO_UNROLL
  for (int call = 0; call < 3; ++call) {
    auto started = gf::start_all_reduce(grid, in[(grid.thread_rank() + 2 - call) % grid.num_threads()], Case::op(), ws,
                                        Relaxed{}...);
    out[grid.thread_rank()] = gf::all_reduce(cg::this_thread_block(), in[0], Case::op());
    stall(support::hash(blockIdx.x, threadIdx.x / 32 + call) % 8 == 0 ? 3000 : 0);
    out[grid.thread_rank()] = started.wait();
  }
}

template <class Case, class... Relaxed>
void check() {
  check_on_all_grids<Case>(start_and_wait<Case, Relaxed...>);
}

TEST_F(Start, Double) { check<sum_case<double>>(); }
TEST_F(Start, FloatRelaxed) { check<sum_case<float>, gf::relaxed_t>(); }
TEST_F(Start, FiveFloats) { check<elements_case<sum_case<float>, 5>>(); }
TEST_F(Start, SumAndArgMax) { check<fused_case<sum_case<float>, arg_case<float>>>(); }
TEST_F(Start, InOrder) { check<order_case>(); }
TEST_F(Start, ExactSum) { check<exact_case<float>, gf::relaxed_t>(); }

// A pipeline, in which one handle is assigned again and again. Each wait publishes the mail from before its start, and
// the last call is left to the destructor.
template <class T, class Op>
__global__ void __launch_bounds__(1024) pipeline(int count, int* mail, int* wrong, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto rank = static_cast<int>(grid.thread_rank()), size = static_cast<int>(grid.num_threads());
  const auto start = [&](int round) {
    stall(support::hash(rank / 32, round) % 64 == 0 ? 3000 : 0);
    mail[round % 2 * size + rank] = round;
    return gf::start_all_reduce(grid, gf::generate(1, [=](int64_t) { return static_cast<T>(round); }), Op{}, ws);
  };
  int faults = 0;
  {
    auto started = start(0);
    for (int round = 0; round < count; ++round) {
      auto moved = cuda::std::move(started);
      faults += moved.wait() != static_cast<T>(round);
      faults += mail[round % 2 * size + (rank + size / 2 + 37) % size] != round;
      started = start(round + 1);
    }
  }
  faults += gf::all_reduce(grid, 1, gf::sum{}, ws) != size;
  atomicAdd(wrong, faults);
  atomicAdd(wrong + 1, 1);
}

template <class T, class Op>
void check_pipeline() {
  const gf::workspace ws;
  for (const grid_shape shape : grid_shapes(pipeline<T, Op>)) {
    const device_array<int> mail(std::size_t{2} * shape.size(), 0xff), wrong(2);
    launch_together(pipeline<T, Op>, shape.blocks, shape.threads, 0, rounds(700), mail.data(), wrong.data(), ws.ref());
    EXPECT_EQ(wrong.read(), (std::vector<int>{0, static_cast<int>(shape.size())})) << shape;
  }
}

TEST_F(Start, PipelineOfDoubleSums) { check_pipeline<double, gf::sum>(); }
TEST_F(Start, PipelineOfIntSums) { check_pipeline<int, gf::sum>(); }
TEST_F(Start, PipelineOfProducts) { check_pipeline<float, gf::product>(); }

// Two calls are under way at once, with a whole call on a third workspace and a grid.sync() between their waits.
template <class T, class Op>
__global__ void __launch_bounds__(1024)
    three_workspaces(int count, int* wrong, gf::workspace_ref a, gf::workspace_ref b, gf::workspace_ref c) {
  const auto grid = cg::this_grid();
  const auto only = [](int value) { return gf::generate(1, [=](int64_t) { return static_cast<T>(value); }); };
  int faults = 0;
  for (int round = 0; round < count; ++round) {
    const auto dawdle = [&](int salt) {
      stall(support::hash(grid.thread_rank() / 32, 4 * round + salt) % 16 == 0 ? 2000 : 0);
    };
    auto first = gf::start_all_reduce(grid, only(round), Op{}, a);
    auto second = gf::start_all_reduce(grid, only(round + 1), Op{}, b, gf::relaxed);
    if (round % 2 == 0) faults += gf::all_reduce(grid, only(round + 2), Op{}, c) != static_cast<T>(round + 2);
    dawdle(0);
    faults += first.wait() != static_cast<T>(round);
    if (round % 3 == 0) grid.sync();
    faults += second.wait() != static_cast<T>(round + 1);
    dawdle(1);
  }
  atomicAdd(wrong, faults);
  atomicAdd(wrong + 1, 1);
}

template <class T, class Op>
void check_three_workspaces() {
  const gf::workspace a, b, c;
  for (const grid_shape shape : grid_shapes(three_workspaces<T, Op>)) {
    const device_array<int> wrong(2);
    launch_together(three_workspaces<T, Op>, shape.blocks, shape.threads, 0, rounds(700), wrong.data(), a.ref(),
                    b.ref(), c.ref());
    EXPECT_EQ(wrong.read(), (std::vector<int>{0, static_cast<int>(shape.size())})) << shape;
  }
}

TEST_F(Start, SumsOnThreeWorkspaces) { check_three_workspaces<double, gf::sum>(); }
TEST_F(Start, ProductsOnThreeWorkspaces) { check_three_workspaces<float, gf::product>(); }

enum class misuse : unsigned char { second_start, all_reduce, product, across, segments, second_wait };

__global__ void misuse_handle(misuse how, double* x, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  auto started = gf::start_all_reduce(grid, 1.0, gf::sum{}, ws);
  if (how == misuse::second_start) *x = gf::start_all_reduce(grid, 1.0, gf::sum{}, ws).wait();
  if (how == misuse::all_reduce) *x = gf::all_reduce(grid, 1.0, gf::sum{}, ws);
  if (how == misuse::product) *x = gf::all_reduce(grid, 1.0, gf::product{}, ws);
  if (how == misuse::across) gf::reduce_across(grid, gf::items(x, 1), gf::sum{}, x + 1, ws);
  if (how == misuse::segments) gf::segmented_reduce(grid, gf::items(x, 1), gf::fixed_length(1), gf::sum{}, x + 1, ws);
  if (how == misuse::second_wait) *x = started.wait();
  *x = started.wait();
}

using StartDeathTest = gpu_test;

void expect_misuse(misuse how, grid_shape shape, const char* words = "between start_all_reduce and its wait") {
  const gf::workspace ws;
  const device_array<double> x(2);
  expect_trap([&] { launch_together(misuse_handle, shape.blocks, shape.threads, 0, how, x.data(), ws.ref()); }, words);
}

TEST_F(StartDeathTest, SecondStart) { expect_misuse(misuse::second_start, {4, 64}); }
TEST_F(StartDeathTest, AllReduce) { expect_misuse(misuse::all_reduce, {4, 64}); }
TEST_F(StartDeathTest, AllReduceInOneWarp) { expect_misuse(misuse::all_reduce, {4, 32}); }
TEST_F(StartDeathTest, AllReduceInALoneBlock) { expect_misuse(misuse::all_reduce, {1, 64}); }
TEST_F(StartDeathTest, CountedCallInShortWarps) { expect_misuse(misuse::product, {4, 45}); }
TEST_F(StartDeathTest, ReduceAcross) { expect_misuse(misuse::across, {4, 64}); }
TEST_F(StartDeathTest, Segments) { expect_misuse(misuse::segments, {4, 64}); }
TEST_F(StartDeathTest, SecondWait) { expect_misuse(misuse::second_wait, {4, 64}, "called twice"); }

} // namespace
} // namespace test
