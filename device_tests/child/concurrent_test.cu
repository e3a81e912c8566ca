// Concurrent requests: their lengths, types and generations, and a queue that is full.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

#include <gridfold/dynamic.cuh>

#include <numeric>

namespace test {
namespace {

using Concurrent = gpu_test;

__device__ unsigned own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

struct slice {
  int first, count;
};

struct count_run {
  int* runs;
  template <class Result>
  __device__ void operator()(const Result&) const {
    atomicAdd(runs, 1);
  }
};

template <class Case, bool IsLate>
__global__ void ask_each(const typename Case::item* in, const slice* slices, int count, result_of<Case>* out, int* runs,
                         gf::workspace_ref ws) {
  const unsigned k = own_index();
  if (k >= count) return;
  const auto ask = [&](auto length) {
    gf::launch_child_reduce(gf::items(in + slices[k].first, length), Case::op(), out + k, ws, count_run{runs + k},
                            gf::concurrent)
        .check();
  };
  if constexpr (IsLate) {
    ask(gf::device_count(&slices[k].count));
  } else {
    ask(slices[k].count);
  }
}

template <class Case, bool IsLate = false>
std::vector<result_of<Case>> results_of(const guarded<typename Case::item>& in, const std::vector<slice>& slices,
                                        gf::workspace_ref ws) {
  const auto count = static_cast<int>(slices.size());
  const device_array<slice> given(slices);
  const guarded<result_of<Case>> out(count);
  const device_array<int> runs(count);
  on_grid(ask_each<Case, IsLate>, (count + 99) / 100, 100)(in.data(), given.data(), count, out.data(), runs.data(), ws);
  EXPECT_EQ(runs.read(), std::vector<int>(count, 1));
  return out.read();
}

// Lengths on both sides of every power of two, and many tiny ones around one that is huge.
std::vector<slice> mixed_slices(int items, int tiny) {
  std::vector<slice> slices(tiny);
  for (int k = 0; k < tiny; ++k) slices[k] = k == tiny / 2 ? slice{1, items - 1} : slice{k, k % 5};
  for (int length = 64; length < items / 2; length *= 2) slices.insert(slices.end(), {{3, length}, {0, length + 1}});
  return slices;
}

template <class Case, bool IsLate = false>
void check_mixed(int items = is_short_run() ? 140000 : 1000000, int tiny = 40, const gf::workspace& ws = {}) {
  const std::vector<slice> slices = mixed_slices(items, tiny);
  for (const auto& values : inputs_for<Case>(items, 1)) {
    const auto found = results_of<Case, IsLate>(guarded(values), slices, ws);
    for (std::size_t k = 0; k < slices.size(); ++k)
      ASSERT_TRUE(check_slice<Case>(found[k], values, slices[k].first, slices[k].count)) << "request " << k;
  }
}

TEST_F(Concurrent, OneHugeRangeAmongThousands) {
  check_mixed<sum_case<float>>(is_short_run() ? 200000 : 10000000, 3000);
}
TEST_F(Concurrent, CountsInMemory) { check_mixed<sum_case<float>, true>(); }
TEST_F(Concurrent, ArgMax) { check_mixed<arg_case<double>>(); }
TEST_F(Concurrent, KeepsOrder) { check_mixed<order_case>(); }
TEST_F(Concurrent, ExactSum) { check_mixed<exact_case<float>>(); }
TEST_F(Concurrent, ExactSumOfDoubles) { check_mixed<exact_case<double>>(is_short_run() ? 20000 : 300000); }
TEST_F(Concurrent, WideArray) { check_mixed<large_case<13>>(is_short_run() ? 5000 : 50000); }

// The totals of only a few pieces fit at once.
TEST_F(Concurrent, SplitRequestsTakeTurnsInASmallWorkspace) {
  use_large_card();
  const int count = is_short_run() ? 6 : 20, length = is_short_run() ? 800000 : 2000000;
  const guarded in(std::vector<float>(length + count, 1));
  std::vector<slice> slices(count);
  std::vector<float> expected(count);
  for (int k = 0; k < count; ++k) expected[k] = static_cast<float>((slices[k] = {k, length - 5000 * k}).count);
  const gf::workspace ws(gf::concurrent_workspace_bytes(count, 48));
  EXPECT_EQ(results_of<sum_case<float>>(in, slices, ws), expected);
  EXPECT_EQ((results_of<sum_case<float>, true>(in, slices, ws)), expected);
}

TEST_F(Concurrent, BitsDoNotDependOnTheOtherRequests) {
  const int items = is_short_run() ? 70000 : 3000000;
  const guarded in(inputs_for<sum_case<float>>(items, 1).front());
  const std::vector<slice> slices = mixed_slices(items, 600);
  const gf::workspace ws;
  const std::vector<float> together = results_of<sum_case<float>>(in, slices, ws);
  for (std::size_t k = 300; k < slices.size(); k += k == 300 ? 300 : 3)
    EXPECT_TRUE(near(results_of<sum_case<float>>(in, {slices[k]}, ws)[0], together[k])) << slices[k].count;
}

struct several {
  long long sum;
  int listed, cells, generated;
};

// Lanes of one warp make different calls, on two workspaces.
__global__ void ask_in_turn(const int* in, const int* const* list, const int* counts, several* out,
                            gf::workspace_ref even, gf::workspace_ref odd) {
  const auto k = static_cast<int>(own_index());
  const gf::workspace_ref ws = k % 2 == 0 ? even : odd;
  several& own = out[k];
  gf::launch_child_reduce(gf::items(in, 1000 * k), gf::sum{}, &own.sum, ws, gf::concurrent).check();
  if (k % 3 == 0)
    gf::launch_child_reduce(gf::concat(list, counts, 1 + k % 4 / 2), gf::sum{}, &own.listed, ws, gf::concurrent)
        .check();
  const auto cells = gf::items(gf::matrix(in, k, 700, 701)).map([](int) { return 1; });
  gf::launch_child_reduce(cells, gf::sum{}, &own.cells, ws, gf::concurrent).check();
  const auto positions = gf::generate(300 * k + 1, [](int64_t i) { return static_cast<int>(i); });
  gf::launch_child_reduce(
      positions, gf::maximum{}, [to = &own.generated](int last) { *to = last; }, ws, gf::concurrent)
      .check();
}

TEST_F(Concurrent, OneParentMakesSeveralTypes) {
  const int callers = 40, value = 100000;
  const guarded in(std::vector<int>(std::size_t{1000} * callers, value)), ones(std::vector<int>(50000, 1));
  const device_array<const int*> list(std::vector<const int*>{ones.data() + 1, ones.data()});
  const device_array<int> counts(std::vector<int>{7, 50000});
  const device_array<several> out(callers);
  const gf::workspace even, odd;
  on_grid(ask_in_turn, 1, callers)(in.data(), list.data(), counts.data(), out.data(), even, odd);
  const std::vector<several> found = out.read();
  for (int k = 0; k < callers; ++k) {
    EXPECT_EQ(found[k].sum, 1000LL * k * value);
    EXPECT_EQ(found[k].listed, k % 3 != 0 ? 0 : (k % 4 < 2 ? 7 : 50007));
    EXPECT_EQ(found[k].cells, 700 * k);
    EXPECT_EQ(found[k].generated, 300 * k);
  }
}

// Each generation adds one to its items through the range's callable, so the next sum shows that all of it has run.
struct chain {
  int *items, *generations;
  int count, wanted;
  gf::workspace_ref ws;

  __device__ void ask() const {
    const auto raised = gf::generate(count, [at = items](int64_t i) { return ++at[i]; });
    gf::launch_child_reduce(raised, gf::sum{}, *this, ws, gf::concurrent).check();
  }
  __device__ void operator()(int total) const {
    if (total != count * (*generations + 1)) return;
    if (++*generations < wanted) ask();
  }
};

__global__ void start_chains(chain first) {
  chain{first.items + std::size_t{threadIdx.x} * first.count, first.generations + threadIdx.x, first.count,
        first.wanted, first.ws}
      .ask();
}

__global__ void nothing() {}

TEST_F(Concurrent, GenerationsReuseTheQueue) {
  const int chains = 3, count = 5000, wanted = rounds(5000);
  const device_array<int> items(std::size_t{chains} * count), generations(chains);
  const gf::workspace ws(gf::concurrent_workspace_bytes(chains));
  on_grid(start_chains, 1, chains)({items.data(), generations.data(), count, wanted, ws});
  EXPECT_EQ(generations.read(), std::vector<int>(chains, wanted));
}

TEST_F(Concurrent, ReplaysInAGraph) {
  const gf::workspace ws;
  const support::stream stream;
  for (const int chains : {1, 2, 70}) {
    const device_array<int> items(700), generations(chains);
    const support::graph replay(stream, [&] {
      on_grid(start_chains, 1, chains, stream)({items.data(), generations.data(), 10, 3, ws});
      on_grid(nothing, 1, 1, stream)(); // a graph does not wait for the children of its last node
    });
    for (int run = 0; run < 3; ++run) {
      replay.launch();
      EXPECT_EQ(generations.read(), std::vector<int>(chains, 3 + run));
    }
  }
}

// A range is halved until it is one item. Each half is reached by another way, which all must end before the next
// generation that they add to.
enum class way : unsigned char { request, ordinary_child, tail_launch, fire_and_forget };

struct halving {
  int* counts; // of the leaves, and of wrong sums
  int first, count;
  way by;
  gf::workspace_ref ws;

  __device__ void ask() const {
    const auto positions = gf::generate(count, [from = first](int64_t i) { return from + static_cast<int>(i); });
    gf::launch_child_reduce(positions, gf::sum{}, *this, ws, gf::concurrent).check();
  }
  __device__ void operator()(int total) const;
};

__global__ void start_halving(halving range) {
  stall(2000);
  range.ask();
}

__device__ void halving::operator()(int total) const {
  if (total != (2 * first + count - 1) * count / 2) atomicAdd(counts + 1, 1);
  if (count == 1) return static_cast<void>(atomicAdd(counts, 1));
  const halving left{counts, first, count / 2, by, ws}, right{counts, first + count / 2, count - count / 2, by, ws};
  if (by != way::fire_and_forget) left.ask();
  if (by == way::request) right.ask();
  if (by == way::tail_launch) gf::detail::tail_launch(start_halving, 1, 1, 0, right);
  if (by == way::ordinary_child) { // of a wide state, on several blocks
    using wide = cuda::std::array<double, 16>;
    const auto then = [right](const wide& sums) {
      if (sums[0] != 3000 || sums[15] != 0) atomicAdd(right.counts + 1, 1);
      right.ask();
    };
    gf::launch_child_reduce(gf::generate(3000, [](int64_t) { return wide{1}; }), gf::sum{}, then, ws).check();
  }
#ifndef GRIDFOLD_EMULATED
  if (by == way::fire_and_forget) {
    start_halving<<<1, 1, 0, cudaStreamFireAndForget>>>(left);
    start_halving<<<1, 1, 0, cudaStreamFireAndForget>>>(right);
  }
#endif
}

void check_halving(way by, int count) {
  const gf::workspace ws;
  for (int run = 0; run < 2; ++run) {
    const device_array<int> counts(2);
    on_grid(start_halving, 1, 1)({counts.data(), 0, count, by, ws});
    EXPECT_EQ(counts.read(), (std::vector<int>{count, 0}));
  }
}

TEST_F(Concurrent, ATreeOutgrowsTheLaunchPool) { check_halving(way::request, is_short_run() ? 3000 : 30000); }
TEST_F(Concurrent, ContinuationsMakeOrdinaryLaunches) { check_halving(way::ordinary_child, is_short_run() ? 12 : 300); }
TEST_F(Concurrent, ContinuationsTailLaunchKernelsThatAsk) {
  check_halving(way::tail_launch, is_short_run() ? 12 : 300);
}
#ifndef GRIDFOLD_EMULATED // the emulator's grids never overlap
TEST_F(Concurrent, ContinuationsFireKernelsThatAsk) { check_halving(way::fire_and_forget, 300); }
#endif

// With its range, `out` and operator, a request has about 80 bytes.
struct mark {
  int* done;
  int padding[11];
  __device__ void operator()(int total) const { *done += total; }
};

__global__ void ask_many(const int* one, int count, int* done, int* refused, gf::workspace_ref ws) {
  const unsigned k = own_index();
  if (k >= count) return;
  const gf::status status =
      gf::launch_child_reduce(gf::items(one, 1), gf::sum{}, refused + count, ws, mark{done + k, {}}, gf::concurrent);
  refused[k] = status.code() == cudaErrorMemoryAllocation ? 1 : 0;
}

// Checks that exactly those that were accepted ran, and gives their number.
int accepted_of(int count, gf::workspace_ref ws) {
  const device_array<int> one(std::vector<int>{1}), done(count), refused(count + 1);
  on_grid(ask_many, (count + 255) / 256, 256)(one.data(), count, done.data(), refused.data(), ws);
  const std::vector<int> ran = done.read(), failed = refused.read();
  EXPECT_TRUE(std::equal(ran.begin(), ran.end(), failed.begin(), std::not_equal_to<>{}));
  return std::accumulate(ran.begin(), ran.end(), 0);
}

TEST_F(Concurrent, AFullQueueNamesTheSizeAndLosesNone) {
  const std::size_t needed = gf::concurrent_workspace_bytes(1000);
  const gf::workspace small(gf::concurrent_workspace_bytes(400)), large(needed), least(1);
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(accepted_of(1000, small), 400);
    expect_error(gf::take_child_status(small), cudaErrorMemoryAllocation,
                 ("600 child launches failed. The first: the queue of concurrent requests is full. They need a "
                  "workspace of at least " +
                  std::to_string(needed) + " bytes")
                     .c_str());
    ASSERT_OK(gf::take_child_status(small));
  }
  EXPECT_EQ(accepted_of(400, small), 400);
  EXPECT_EQ(accepted_of(1000, large), 1000);
  EXPECT_EQ(accepted_of(5, least), 1);
}

TEST_F(Concurrent, TheDefaultWorkspaceHolds100000) {
  EXPECT_GE(gf::default_workspace_bytes(), gf::concurrent_workspace_bytes(100000));
  const int count = is_short_run() ? 5000 : 100000;
  const gf::workspace ws;
  EXPECT_EQ(accepted_of(count, ws), count);
}

// Real types would each take a kernel to compile.
__global__ void join_as_types(int* refusals, gf::workspace_ref ws) {
  const gf::detail::generation open(gf::detail::workspace_layout(ws), 0);
  if (open.join(1 + threadIdx.x / 2, 1).refusal == gf::detail::child_error::too_many_types) atomicAdd(refusals, 1);
}

TEST_F(Concurrent, AGenerationHas32Types) {
  const device_array<int> refusals(1);
  const gf::workspace ws;
  on_grid(join_as_types, 1, 70)(refusals.data(), ws);
  EXPECT_EQ(refusals.at(0), 6);
}

__global__ void ask_badly(const int* in, int* out, int* codes, gf::workspace_ref ws) {
  const auto ask = [&](const int* items, int count, int* to, gf::workspace_ref on) {
    return gf::launch_child_reduce(gf::items(items, count), gf::sum{}, to, on, gf::concurrent).code();
  };
  codes[0] = ask(shared_variable<int[4]>(), 4, out, ws);
  codes[1] = ask(nullptr, 1, out, ws);
  codes[2] = ask(in, -1, out, ws);
  codes[3] = ask(in, 1, nullptr, ws);
  codes[4] = ask(in, 1, out, {});
}

TEST_F(Concurrent, BadArgumentsGetAStatus) {
  const guarded<int> out(1);
  const device_array<int> codes(5);
  const gf::workspace ws;
  on_grid(ask_badly, 1, 1)(out.data(), out.data(), codes.data(), ws);
  EXPECT_EQ(codes.read(), (std::vector<int>{cudaErrorInvalidDevicePointer, cudaErrorInvalidValue, cudaErrorInvalidValue,
                                            cudaErrorInvalidValue, cudaErrorInvalidValue}));
  expect_error(gf::take_child_status(ws), cudaErrorInvalidDevicePointer, "4 child launches failed");
  EXPECT_TRUE(out.untouched());
}

} // namespace
} // namespace test
