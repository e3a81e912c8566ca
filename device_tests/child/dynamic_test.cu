// Reductions launched from the device. No test here comes near the runtime's real pool of launches.
#include "../support/edges.cuh"
#include "../support/segmentations.cuh"

#include <gridfold/dynamic.cuh>

namespace test {
namespace {

using Child = gpu_test;

struct mark_done {
  int* done;
  __device__ void operator()(float) const { atomicAdd(done, 1); }
};

__device__ gf::status child_sum(const float* in, const int* count, float* out, int* done, gf::workspace_ref ws) {
  return gf::launch_child_reduce(gf::items(in, gf::device_count(count)), gf::sum{}, out, ws, mark_done{done});
}

// Whatever does not wait for the child sees too few marks.
struct mark_done_slowly {
  int* done;
  __device__ void operator()(float) const {
    stall(5000000);
    atomicAdd(done, 1);
  }
};

// The first block asks at once. The last writes the items and their count long after.
__global__ void ask_then_write(float* items, int* count, int value, float* out, int* done, gf::workspace_ref ws) {
  if (blockIdx.x == 0 && threadIdx.x == 0)
    gf::launch_child_reduce(gf::items(items, gf::device_count(count)), gf::sum{}, out, ws, mark_done_slowly{done})
        .check();
  if (blockIdx.x != gridDim.x - 1) return;
  stall(200000);
  for (unsigned k = threadIdx.x; k < value; k += blockDim.x) items[k] = 1;
  *count = value;
}

__global__ void nothing() {}

TEST_F(Child, SeesLateWritesAndReplaysInAGraph) {
  const device_array<float> items(1 << 22);
  const guarded<float> out(1);
  const device_array<int> count(1), done(1);
  const gf::workspace ws;
  const support::stream stream;
  int launches = 0;
  for (const int value : {1000, 0, 1 << 22}) {
    const support::graph replay(stream, [&] {
      on_grid(ask_then_write, 8, 1024, stream)(items.data(), count.data(), value, out.data(), done.data(), ws);
      on_grid(nothing, 1, 1, stream)(); // a graph does not wait for the children of its last node
    });
    for (int run = 0; run < 2; ++run) {
      replay.launch();
      EXPECT_TRUE(near(out.read()[0], value));
      EXPECT_EQ(done.at(0), ++launches);
    }
  }
  ASSERT_OK(gf::take_child_status(ws));
}

#ifndef GRIDFOLD_EMULATED // these test the driver

// The host launchers' kernels may start before the kernel ahead of them has ended.
TEST_F(Child, HostLaunchersWaitForIt) {
  const device_array<float> items(1000), out(1);
  const device_array<int> count(1), done(1), seen(1);
  const gf::workspace ws;
  const support::stream stream;
  const auto work = [&] {
    on_grid(ask_then_write, 8, 1024, stream)(items.data(), count.data(), 1000, out.data(), done.data(), ws);
    gf::launch_reduce(gf::items(done.data(), 1), gf::sum{}, seen.data(), ws,
                      gf::launch_options{}.stream(stream).dependent_launch(true))
        .check();
  };
  int launches = 0;
  for (int run = 0; run < 3; ++run) {
    work();
    EXPECT_EQ(seen.at(0), ++launches) << "on a stream";
  }
  const support::graph replay(stream, work);
  for (int run = 0; run < 3; ++run) {
    replay.launch();
    EXPECT_EQ(seen.at(0), ++launches) << "in a graph";
  }
}

// An early launch would hang behind a parent that triggers its dependents.
TEST_F(Child, HostLaunchersDoNotStartEarlyByDefault) {
  const device_array<float> data(66);
  const gf::workspace ws;
  EXPECT_EQ(programmatic_edges({}, data.data(), ws), 0);
  EXPECT_EQ(programmatic_edges(true, data.data(), ws), has_clusters(nothing) ? 1 : 0);
}

__global__ void slow_child(int* done) {
  stall(500000);
  atomicExch(done, 1);
}

__global__ void parent_of_slow_child(bool tail, int* done) {
  stall(200000);
  slow_child<<<1, 1, 0, tail ? cudaStreamTailLaunch : cudaStreamFireAndForget>>>(done);
}

// Counts the blocks that hold an SM before the child is done.
__global__ void look_before_waiting(int* done, int* too_soon) {
  if (threadIdx.x == 0) atomicAdd(too_soon + atomicAdd(done, 0), 1);
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// If it did, a large one could keep the children from running. This one leaves them half of the SMs.
TEST_F(Child, AnEarlyLaunchDoesNotStartBesideTheChildren) {
  if (!has_clusters(look_before_waiting)) GTEST_SKIP() << "dependent launches need sm_90";
  const support::stream stream;
  const unsigned blocks = support::gpu().multiProcessorCount / 2;
  for (const bool tail : {true, false}) {
    const device_array<int> done(1), entered(2);
    const auto work = [&] {
      cudaLaunchAttribute early{};
      early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
      early.val.programmaticStreamSerializationAllowed = 1;
      const cudaLaunchConfig_t config{blocks, 256, 0, stream, &early, 1};
      support::check(cudaMemsetAsync(done.data(), 0, sizeof(int), stream));
      on_grid(parent_of_slow_child, 1, 1, stream)(tail, done.data());
      support::check(cudaLaunchKernelEx(&config, look_before_waiting, done.data(), entered.data()));
    };
    for (int run = 0; run < 2; ++run) work();
    EXPECT_EQ(entered.read(), (std::vector<int>{0, static_cast<int>(2 * blocks)})) << "on a stream, tail " << tail;
    const support::graph replay(stream, work);
    for (int run = 0; run < 2; ++run) replay.launch();
    EXPECT_EQ(entered.read(), (std::vector<int>{0, static_cast<int>(4 * blocks)})) << "in a graph, tail " << tail;
  }
}

#endif

// Each caller makes two calls in a row, on ranges of its own.
__global__ void many_callers(const float* items, const int* counts, float* out, int* done, int* refused,
                             gf::workspace_ref ws) {
  const unsigned caller = blockIdx.x * blockDim.x + threadIdx.x;
  for (unsigned k = 2 * caller; k < 2 * caller + 2; ++k) {
    const gf::status status = child_sum(items + k % 64, counts + k % 128, out + k, done, ws);
    if (status.code() == cudaErrorLaunchPendingCountExceeded) atomicAdd(refused, 1);
  }
}

void check_many_callers(int blocks, int threads, gf::workspace_ref ws, int accepted) {
  std::vector<int> host_counts(128);
  for (int k = 0; k < 128; ++k) host_counts[k] = 1 + 700 * k;
  const int calls = 2 * blocks * threads;
  const device_array<float> items(std::vector<float>(100000, 1)), out(calls);
  const device_array<int> counts(host_counts), done(1), refused(1);
  on_grid(many_callers, blocks, threads)(items.data(), counts.data(), out.data(), done.data(), refused.data(), ws);
  const std::vector<float> found = out.read();
  int right = 0;
  for (int k = 0; k < calls; ++k) right += found[k] == static_cast<float>(host_counts[k % 128]) ? 1 : 0;
  EXPECT_EQ(right, accepted);
  EXPECT_EQ(std::count(found.begin(), found.end(), 0.0F), calls - accepted);
  EXPECT_EQ(done.at(0), accepted);
  EXPECT_EQ(refused.at(0), calls - accepted);
}

TEST_F(Child, SixtyFourBlocksShareAWorkspace) {
  const gf::workspace ws;
  check_many_callers(64, 1, ws, 128);
  ASSERT_OK(gf::take_child_status(ws));
}

TEST_F(Child, PastTheBudgetEachCallerGetsAnError) {
  const gf::workspace ws;
  ASSERT_OK(gf::set_child_budget(ws, 10));
  check_many_callers(4, 50, ws, 10); // few enough that even a broken budget could not fill the pool
  ASSERT_FALSE(HasFailure());
  expect_error(gf::take_child_status(ws), cudaErrorLaunchPendingCountExceeded,
               "390 child launches failed. The first: this workspace's budget of 10");
  ASSERT_OK(gf::take_child_status(ws));
  check_many_callers(rounds(1000), 100, ws, 10);
  expect_error(gf::take_child_status(ws), cudaErrorLaunchPendingCountExceeded, "set_child_budget");
}

__global__ void on_three_workspaces(const float* items, const int* count, float* out, int* done, gf::workspace_ref a,
                                    gf::workspace_ref b, gf::workspace_ref c) {
  static_cast<void>(child_sum(items, count, out, done, blockIdx.x == 0 ? a : (blockIdx.x == 1 ? b : c)));
}

// Each asks for less than half of the pool, and all together for less than the whole.
TEST_F(Child, WorkspacesShareTheProgramsBudget) {
  std::size_t pool = 0;
  support::check(cudaDeviceGetLimit(&pool, cudaLimitDevRuntimePendingLaunchCount));
  const device_array<float> data(2);
  const device_array<int> count(1), done(1);
  const gf::workspace ws[3];
  for (int run = 1; run <= 2; ++run) {
    on_grid(on_three_workspaces, 3, pool / 5)(data.data(), count.data(), data.data() + 1, done.data(), ws[0], ws[1],
                                              ws[2]);
    EXPECT_EQ(done.at(0), run * pool / 2);
    std::string messages;
    for (const gf::workspace& each : ws) messages += gf::take_child_status(each).message();
    EXPECT_NE(messages.find("cudaLimitDevRuntimePendingLaunchCount"), std::string::npos) << messages;
  }
}

__global__ void finish_chain(int* rounds_done) { *rounds_done = -*rounds_done; }

struct chain_link {
  const int* items;
  int* sum;
  int* rounds_done;
  int rounds;
  gf::workspace_ref ws;

  __device__ void launch() const {
    gf::launch_child_reduce(gf::items(items, 5000 + *rounds_done), gf::sum{}, sum, ws, *this).check();
  }
  __device__ void operator()(int total) const {
    if (total != 5000 + *rounds_done) return;
    if (++*rounds_done < rounds) {
      launch();
    } else {
      gf::detail::tail_launch(finish_chain, 1, 1, 0, rounds_done);
    }
  }
};

__global__ void start_chain(chain_link link) { link.launch(); }

TEST_F(Child, LongChainEndsInTheUsersKernel) {
  const device_array<int> items(std::vector<int>(20000, 1)), state(2);
  const gf::workspace ws;
  on_grid(start_chain, 1, 1)({items.data(), state.data(), state.data() + 1, rounds(12000), ws});
  EXPECT_EQ(state.at(1), -rounds(12000));
}

__global__ void bad_calls(const float* items, int* count, float* out, int* codes, gf::workspace_ref ws) {
  auto& shared = shared_variable<float[4]>();
  float local[4] = {};
  codes[0] = child_sum(shared, count, out, count, ws).code();
  codes[1] = child_sum(items, count, local + *count, count, ws).code();
  codes[2] = child_sum(nullptr, count, out, count, ws).code();
  codes[3] = child_sum(items, count, nullptr, count, ws).code();
  codes[4] = child_sum(items, count, out, count, {}).code();
}

TEST_F(Child, BadPointersGetAStatus) {
  const guarded<float> out(1);
  const device_array<int> count(1), codes(5);
  const gf::workspace ws;
  on_grid(bad_calls, 1, 1)(out.data(), count.data(), out.data(), codes.data(), ws);
  EXPECT_EQ(codes.read(), (std::vector<int>{cudaErrorInvalidDevicePointer, cudaErrorInvalidDevicePointer,
                                            cudaErrorInvalidValue, cudaErrorInvalidValue, cudaErrorInvalidValue}));
  expect_error(gf::take_child_status(ws), cudaErrorInvalidDevicePointer, "shared or local");
  EXPECT_TRUE(out.untouched());
  EXPECT_EQ(count.at(0), 0);
}

__global__ void without_items(const int* count, float* out, gf::workspace_ref ws) {
  static_cast<void>(child_sum(nullptr, count, out, nullptr, ws));
}

TEST_F(Child, TheHostLearnsOfABadArgument) {
  const guarded<float> out(1);
  const device_array<int> count(1);
  const gf::workspace ws;
  on_grid(without_items, 1, 3)(count.data(), out.data(), ws);
  support::finish();
  expect_error(gf::take_child_status(ws), cudaErrorInvalidValue,
               "3 child launches failed. The first: a child launch had a null pointer");
  EXPECT_TRUE(out.untouched());
}

struct multiply {
  __device__ float operator()(float a, float b) const { return a * b; }
};

__global__ void zipped_and_listed(const float* x, const float* const* list, const int* counts, float* out, int* codes,
                                  gf::workspace_ref ws) {
  auto& shared = shared_variable<float[4]>();
  const auto dot = [&](const float* items, const float* const* pointers) {
    const auto both = gf::zip(gf::concat(pointers, counts, 2), gf::items(items, 4)).map(multiply{});
    return gf::launch_child_reduce(both, gf::sum{}, out, ws).code();
  };
  const float* local[] = {x, x + counts[0]};
  codes[0] = dot(x, list);
  codes[1] = dot(shared, list);
  codes[2] = dot(x, local);
}

TEST_F(Child, TakesZipsAndListsUnlessAPartIsPrivate) {
  const device_array<float> x(std::vector<float>{1, 2, 3, 4}), out(1);
  const device_array<const float*> list(std::vector<const float*>{x.data() + 3, x.data()});
  const device_array<int> counts(std::vector<int>{1, 3}), codes(3);
  const gf::workspace ws;
  on_grid(zipped_and_listed, 1, 1)(x.data(), list.data(), counts.data(), out.data(), codes.data(), ws);
  EXPECT_EQ(codes.read(),
            (std::vector<int>{cudaSuccess, cudaErrorInvalidDevicePointer, cudaErrorInvalidDevicePointer}));
  EXPECT_EQ(out.at(0), 4 * 1 + 1 * 2 + 2 * 3 + 3 * 4);
}

struct four_floats {
  float at[4];
};

__global__ void from_a_parameter(const __grid_constant__ four_floats items, int* count, float* out, int* code,
                                 gf::workspace_ref ws) {
  *code = child_sum(items.at, count, out, count, ws).code();
}

__global__ void from_another_block([[maybe_unused]] int* count, [[maybe_unused]] float* out, [[maybe_unused]] int* code,
                                   [[maybe_unused]] gf::workspace_ref ws) {
#ifdef SUPPORT_HAS_CLUSTERS
  auto& shared = shared_variable<float[4]>();
  const auto cluster = cg::this_cluster();
  if (cluster.block_rank() == 0) *code = child_sum(cluster.map_shared_rank(shared, 1), count, out, count, ws).code();
  cluster.sync();
#endif
}

TEST_F(Child, ItemsInAParameterAreRefused) {
  const guarded<float> out(1);
  const device_array<int> count(1), code(1);
  const gf::workspace ws;
  on_grid(from_a_parameter, 1, 1)({}, count.data(), out.data(), code.data(), ws);
  EXPECT_EQ(code.at(0), cudaErrorInvalidDevicePointer);
  EXPECT_TRUE(out.untouched());
}

TEST_F(Child, ItemsInAnotherBlocksSharedMemoryAreRefused) {
  if (!has_clusters(from_another_block)) GTEST_SKIP() << "clusters need sm_90";
  const guarded<float> out(1);
  const device_array<int> count(1), code(1);
  const gf::workspace ws;
  launch_together(from_another_block, 2, 1, 2, count.data(), out.data(), code.data(), ws.ref());
  EXPECT_EQ(code.at(0), cudaErrorInvalidDevicePointer);
  EXPECT_TRUE(out.untouched());
}

#ifndef GRIDFOLD_EMULATED // the driver refuses the launch
__global__ void cooperative_only(int* out, gf::workspace_ref ws) {
  *out = gf::all_reduce(cg::this_grid(), 1, gf::sum{}, ws);
}

TEST_F(Child, CooperativeParentIsRefusedButAnEarlierOneDoesNoHarm) {
  const device_array<int> out(1);
  const gf::workspace ws;
  expect_error(gf::launch_persistent(start_chain, gf::launch_options{}.blocks(1).threads(1), chain_link{}),
               cudaErrorNotPermitted, "cooperative kernel cannot launch children");
  ASSERT_OK(gf::launch_persistent(cooperative_only, gf::launch_options{}.blocks(2).threads(32), out.data(), ws));
  EXPECT_EQ(out.at(0), 64);
  check_many_callers(1, 1, ws, 2);
}
#endif

template <class Case, class Range, class Segments>
__global__ void ask_for_segments(Range range, Segments segments, result_of<Case>* out, gf::workspace_ref ws) {
  gf::launch_child_segmented_reduce(range, segments, Case::op(), out, ws).check();
}

TEST_F(Child, Segments) {
  const gf::workspace ws;
  const auto launch = [&](auto range, auto segments, float* out, uint64_t) {
    on_grid(ask_for_segments<sum_case<float>, decltype(range), decltype(segments)>, 1, 1)(range, segments, out, ws);
  };
  check_offsets<sum_case<float>>(launch);
  check_spans<sum_case<float>>(launch);
}

TEST_F(Child, SegmentsOfAMatrix) {
  constexpr int columns = 70;
  const std::vector<int> starts{0, 3, 3, 5000, 5017};
  std::vector<float> items(std::size_t{columns} * starts.back()), expected(std::size_t{columns} * 4);
  for (int s = 0; s < 4; ++s) {
    for (int k = starts[s] * columns; k < starts[s + 1] * columns; ++k)
      expected[s * columns + k % columns] += items[k] = static_cast<float>(k % 11);
  }
  const guarded in(items);
  const guarded offsets(starts);
  const guarded<float> out(expected.size());
  const gf::workspace ws;
  auto matrix = gf::matrix(in.data(), starts.back(), columns);
  auto segments = gf::offsets(offsets.data(), 4);
  on_grid(ask_for_segments<sum_case<float>, decltype(matrix), decltype(segments)>, 1, 1)(matrix, segments, out.data(),
                                                                                         ws);
  EXPECT_EQ(out.read(), expected);
}

// Sums the rows, and then, once it has seen all their sums, the sums in pairs.
__global__ void rows_then_pairs(const int* in, gf::segment_plan_ref rows, int count, int* sums, int* pairs, int* seen,
                                gf::workspace_ref ws) {
  const auto then = [=] {
    for (int k = 0; k < count; ++k) *seen += sums[k];
    gf::launch_child_segmented_reduce(gf::items(sums, count), gf::fixed_length(2), gf::sum{}, pairs, ws,
                                      gf::launch_options{}.threads(64))
        .check();
  };
  gf::launch_child_segmented_reduce(gf::items(in, 700 * count), rows, gf::sum{}, sums, ws, then).check();
}

TEST_F(Child, SegmentsWithAPlanAndAContinuation) {
  const gf::workspace ws;
  for (const int count : {0, 2, 300}) {
    const guarded in(std::vector<int>(std::size_t{700} * count, 1));
    const guarded<int> sums(count), pairs(count / 2);
    const guarded seen(std::vector<int>{0});
    const gf::segment_plan plan(gf::fixed_length(700), 700 * count);
    on_grid(rows_then_pairs, 1, 1)(in.data(), plan.ref(), count, sums.data(), pairs.data(), seen.data(), ws);
    EXPECT_EQ(seen.read()[0], 700 * count);
    EXPECT_EQ(pairs.read(), std::vector<int>(count / 2, 1400));
  }
}

template <class Case>
__global__ void ask(const typename Case::item* in, int count, result_of<Case>* out, gf::workspace_ref ws) {
  gf::launch_child_reduce(gf::items(in, count), Case::op(), out, ws).check();
}

template <class Case>
void check_child() {
  for (const auto& items : inputs_for<Case>(100003, 1)) {
    const guarded in(items);
    const guarded<result_of<Case>> out(1);
    const gf::workspace ws;
    on_grid(ask<Case>, 1, 1)(in.data(), 100003, out.data(), ws);
    EXPECT_TRUE(check_slice<Case>(out.read()[0], items, 0, 100003));
  }
}

TEST_F(Child, Sum) { check_child<sum_case<float>>(); }
TEST_F(Child, KeepsOrder) { check_child<order_case>(); }
TEST_F(Child, ExactSum) { check_child<exact_case<float>>(); }

__global__ void ask_for_wider(const int* in, long long* out, gf::workspace_ref ws) {
  gf::launch_child_reduce(gf::items(in, 3000), gf::sum{}, out, ws, [=](long long total) { out[1] = total; }).check();
  gf::launch_child_segmented_reduce(gf::items(in, 3000), gf::fixed_length(2500), gf::sum{}, out + 2, ws).check();
  gf::launch_child_reduce(
      gf::items(in, 3000), gf::sum{}, [](auto) {}, ws, [=](long long total) { out[4] = total; })
      .check();
}

TEST_F(Child, SumsIntoAWiderOut) {
  const guarded in(std::vector<int>(3000, 1000000));
  const guarded<long long> out(5);
  const gf::workspace ws;
  on_grid(ask_for_wider, 1, 1)(in.data(), out.data(), ws);
  EXPECT_EQ(out.read(), (std::vector<long long>{3000000000, 3000000000, 2500000000, 500000000, 3000000000}));
}

} // namespace
} // namespace test
