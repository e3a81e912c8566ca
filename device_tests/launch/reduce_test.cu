// launch_reduce, launch_persistent and the workspace.
#include "../support/cases.hpp"
#include "../support/edges.cuh"

#include <numeric>

namespace test {
namespace {

using Launch = gpu_test;
using Persistent = gpu_test;

template <class Case, bool Atomic>
void check_lengths() {
  using item = typename Case::item;
  const gf::workspace ws;
  std::vector<int64_t> counts = {0, 1, 5, 50257};
  constexpr int64_t one_round = int64_t{1056} * 256 * 64 / sizeof(item); // the most that the short kernel takes
  if (!is_short_run()) counts.insert(counts.begin(), {one_round, one_round + 17, 4096});
  for (int64_t edge = 512; edge <= (is_short_run() ? 1 << 13 : 1 << 23); edge *= edge < 8192 ? 2 : 4)
    counts.insert(counts.end(), {edge - 1, edge + 5});
  uint64_t seed = 0;
  for (const int64_t count : counts) {
    for (const auto& items : inputs_for<Case>(count, ++seed)) {
      const guarded in(items, seed * alignof(item) % 32);
      std::vector<result_of<Case>> checked; // the reference takes far longer than the kernel
      each_method<Atomic>([&](auto method) {
        const guarded<result_of<Case>> out(1);
        const auto options = gf::launch_options{}.threads(seed % 3 == 0 ? 100 : 0);
        ASSERT_OK(gf::launch_reduce<method.value>(gf::items(in.data(), count), Case::op(), out.data(), ws, options));
        const auto found = out.read();
        if (!checked.empty() && same_bytes(found[0], checked[0])) return;
        ASSERT_TRUE(check_slice<Case>(found[0], items, 0, count)) << count << " items";
        checked = found;
      });
    }
  }
}

TEST_F(Launch, SumOfFloat) { check_lengths<sum_case<float>, true>(); }
TEST_F(Launch, SumOfDouble) { check_lengths<sum_case<double>, true>(); }
TEST_F(Launch, MaximumOfDouble) { check_lengths<maximum_case<double>, true>(); }
TEST_F(Launch, ArgMaxOfFloat) { check_lengths<arg_case<float>, false>(); }
TEST_F(Launch, ArgMinOfInt8) { check_lengths<arg_case<std::int8_t, -1>, false>(); }
TEST_F(Launch, SumOfEightBytesAtAnyAddress) { check_lengths<elements_case<sum_case<unsigned char>, 8>, false>(); }
TEST_F(Launch, KeepsOrder) { check_lengths<order_case, false>(); }

TEST_F(Launch, TiesInfinitiesAndNan) {
  const gf::workspace ws;
  std::vector<float> ties(1 << 20);
  ties[33] = ties[1025] = ties[900000] = 7;
  for (const int threads : {0, 32, 1024}) {
    for (const int blocks : {0, 1, 7, 999}) {
      EXPECT_EQ(launched<gf::arg_max>(ties, ws, gf::launch_options{}.threads(threads).blocks(blocks)).index, 33);
    }
  }
  const auto lowest = launched<gf::arg_min>(std::vector<float>(1000, INFINITY), ws);
  EXPECT_EQ(lowest.index, 0);
  EXPECT_EQ(lowest.value, INFINITY);
  EXPECT_EQ(launched<gf::arg_max>(std::vector<float>(50257, NAN), ws).index, 0);
}

// One thread reads these four chunks, in a block of 256.
TEST_F(Launch, FirstOfAThreadsEqualChunksWins) {
  const gf::workspace ws;
  for (const auto& [first, later] : {std::pair{7.0F, 7.0F}, {-0.0F, 0.0F}, {NAN, NAN}, {NAN, INFINITY}}) {
    for (int chunk = 0; chunk < 4; ++chunk) {
      std::vector<float> items(4096, -1);
      for (int k = chunk; k < 4; ++k) items[1024 * k + 22] = items[1024 * k + 23] = later;
      items[1024 * chunk + 21] = first;
      const auto found = launched<gf::arg_max>(items, ws);
      EXPECT_EQ(found.index, 1024 * chunk + 21);
      EXPECT_TRUE(near(found.value, first));
    }
  }
}

struct visit {
  int* visits;
  __host__ __device__ int operator()(int value) const {
    ++visits[value];
    return -value - 1;
  }
};

TEST_F(Launch, MapsEachItemOnce) {
  const gf::workspace ws;
  for (const int count : {3, 1030, 5000, rounds(700001)}) {
    std::vector<int> positions(count);
    std::iota(positions.begin(), positions.end(), 0);
    const guarded in(positions, 4);
    const device_array<int> visits(count);
    const guarded<gf::indexed<int>> out(1);
    ASSERT_OK(gf::launch_reduce(gf::items(in.data(), count).map(visit{visits.data()}), gf::arg_min{}, out.data(), ws));
    EXPECT_EQ(out.read()[0].index, count - 1);
    EXPECT_EQ(visits.read(), std::vector<int>(count, 1));
  }
}

TEST_F(Launch, SmallestWorkspaceServesAnySize) {
  const gf::workspace ws(0);
  for (const int count : {100, 9000, 1 << 20}) EXPECT_EQ(launched<gf::sum>(std::vector<float>(count, 1), ws), count);
}

TEST_F(Launch, SmallestWorkspaceServesAnyAccumulator) {
  using wide = elements_case<sum_case<int>, 40>;
  const tight_workspace ws(1);
  const auto items = make_items<wide>(5000, 1);
  each_method([&](auto method) {
    const auto found = launched<gf::sum, method.value>(items, ws.ref());
    EXPECT_TRUE(check_slice<wide>(found, items, 0, 5000));
  });
  ws.check_bands();
}

// Their kernel has smaller blocks, whatever is asked for.
template <class Case, bool Atomic>
void check_bulky() {
  use_large_card();
  const gf::workspace ws;
  for (const int count : {1, 300, rounds(20000)}) {
    const auto items = make_items<Case>(count, count);
    const guarded in(items);
    each_method<Atomic>([&](auto method) {
      for (const auto& shape :
           {gf::launch_options{}, gf::launch_options{}.threads(1024), gf::launch_options{}.threads(32).blocks(70)}) {
        const guarded<result_of<Case>> out(1);
        ASSERT_OK(gf::launch_reduce<method.value>(gf::items(in.data(), count), Case::op(), out.data(), ws, shape));
        ASSERT_TRUE(check_slice<Case>(out.read()[0], items, 0, count)) << count << " items";
      }
    });
  }
}

TEST_F(Launch, BulkyArrays) { check_bulky<elements_case<sum_case<int>, 65>, true>(); }
TEST_F(Launch, BulkyStructs) { check_bulky<large_case<33>, false>(); }

TEST_F(Launch, NarrowFloatsAccumulateInFloat) {
  const gf::workspace ws;
  std::vector<__half> halves(128, __float2half(60000));
  std::fill(halves.begin() + 64, halves.end(), __float2half(-60000));
  each_method([&](auto method) {
    EXPECT_EQ((launched<gf::sum, method.value>(halves, ws)), 0);
    EXPECT_EQ((launched<gf::sum, method.value>(std::vector<__nv_bfloat16>(70000, __float2bfloat16(1)), ws)), 70000);
  });
}

TEST_F(Launch, PastThirtyTwoBits) {
  constexpr int64_t count = (int64_t{1} << 32) + 5;
  if (support::gpu().totalGlobalMem < 2 * count || is_short_run()) GTEST_SKIP() << "needs 4 GiB, at full speed";
  const device_array<unsigned char> bytes(count);
  support::check(cudaMemset(bytes.data() + 4294967299, 1, 1));
  const device_array<gf::indexed<unsigned char>> out(1);
  const gf::workspace ws;
  ASSERT_OK(gf::launch_reduce(gf::items(bytes.data(), count), gf::arg_max{}, out.data(), ws));
  EXPECT_EQ(out.at(0).index, 4294967299);
}

struct append {
  float* results;
  int* used;
  __device__ void operator()(float result) const { results[(*used)++] = result; }
};

TEST_F(Launch, GraphReplaysWithTheCountOnTheDevice) {
  const device_array<float> ones(std::vector<float>(1 << 20, 1)), results(15);
  const device_array<int> count(1), used(1);
  const gf::workspace ws;
  const support::stream stream;
  const support::graph replay(stream, [&] {
    each_method([&](auto method) {
      gf::launch_reduce<method.value>(gf::items(ones.data(), gf::device_count(count.data())), gf::sum{},
                                      append{results.data(), used.data()}, ws, gf::launch_options{}.stream(stream))
          .check();
    });
  });
  std::vector<float> expected;
  for (const int next : {1000, 0, 1, 1 << 20, 1000}) {
    support::check(cudaMemcpy(count.data(), &next, sizeof next, cudaMemcpyHostToDevice));
    replay.launch();
    expected.insert(expected.end(), 3, static_cast<float>(next));
  }
  EXPECT_EQ(results.read(), expected);
}

#ifndef GRIDFOLD_EMULATED // there no launch starts early
__global__ void nothing() {}

TEST_F(Launch, DependentLaunchCanBeTurnedOff) {
  const device_array<float> data(66);
  const gf::workspace ws;
  EXPECT_EQ(programmatic_edges({}, data.data(), ws), has_clusters(nothing) ? 1 : 0); // both come with sm_90
  EXPECT_EQ(programmatic_edges(false, data.data(), ws), 0);
}

struct plus_one {
  float* data;
  __device__ void operator()(float result) const { data[0] = result + 1; }
};

// Each launch reads what the last one wrote, while it may already be running beside it.
TEST_F(Launch, WaitsForItsOwnKind) {
  const gf::workspace ws;
  const support::stream stream;
  const device_array<float> data(1 << 20);
  const support::graph chain(stream, [&] {
    for (int k = 0; k < 300; ++k) {
      gf::launch_reduce(gf::items(data.data(), 1 << (k % 3 * 10)), gf::sum{}, plus_one{data.data()}, ws,
                        gf::launch_options{}.stream(stream))
          .check();
    }
  });
  chain.launch();
  EXPECT_EQ(data.at(0), 300);
}
#endif

TEST_F(Launch, BadArgumentsLeaveOutAlone) {
  const device_array<float> data(100);
  const guarded<float> out(1);
  gf::workspace ws;
  const auto sum = [&](const float* first, int64_t count, gf::workspace_ref with,
                       const gf::launch_options& options = {}) {
    return gf::launch_reduce(gf::items(first, count), gf::sum{}, out.data(), with, options);
  };
  std::vector<char> host(ws.size());
  expect_error(sum(nullptr, 5, ws), cudaErrorInvalidValue, "pointer is null");
  expect_error(sum(data.data(), -5, ws), cudaErrorInvalidValue, "negative: -5");
  expect_error(sum(data.data(), 5, {host.data(), host.size()}), cudaErrorInvalidValue, "not in device memory");
  expect_error(sum(data.data(), 5, {data.data(), 400}), cudaErrorInvalidValue, "but it has 400");
  expect_error(sum(data.data(), 5, ws, gf::launch_options{}.threads(2000)), cudaErrorInvalidConfiguration, "1 to 1024");
  expect_error(gf::launch_reduce(gf::items(data.data(), 5), gf::sum{}, static_cast<float*>(nullptr), ws),
               cudaErrorInvalidValue, "`out` is null");
  const gf::workspace taker = std::move(ws);
  expect_error(sum(data.data(), 5, ws), cudaErrorInvalidValue, "moved from"); // NOLINT(bugprone-use-after-move)
  EXPECT_TRUE(out.untouched());
  EXPECT_THROW(sum(nullptr, 5, taker).check(), gf::error);
  ASSERT_OK(sum(nullptr, 0, taker));
  EXPECT_TRUE(near(out.read()[0], 0));
}

TEST_F(Launch, WorkspaceOfAnotherDevice) {
  int devices = 0;
  support::check(cudaGetDeviceCount(&devices));
  if (devices < 2) GTEST_SKIP() << "needs two GPUs";
  support::check(cudaSetDevice(1));
  const gf::workspace elsewhere;
  support::check(cudaSetDevice(0));
  const guarded<float> out(1);
  expect_error(gf::launch_reduce(gf::items(out.data(), 1), gf::sum{}, out.data(), elsewhere), cudaErrorInvalidDevice,
               "device 1");
}

__global__ void count_threads(int* out, unsigned shared_bytes, gf::workspace_ref ws) {
  auto* dynamic = static_cast<char*>(gf::detail::dynamic_shared_memory());
  if (shared_bytes > 0 && threadIdx.x == 0) dynamic[shared_bytes - 1] = 1;
  if (const auto total = gf::reduce(cg::this_grid(), 1, gf::sum{}, ws)) *out = *total;
}

TEST_F(Persistent, UsesTheShapeThatItPlans) {
  const gf::workspace ws;
  const device_array<int> out(1);
  const auto large =
      static_cast<unsigned>(std::min<std::size_t>(100 << 10, support::gpu().sharedMemPerBlockOptin - 4096));
  for (const auto& options :
       {gf::launch_options{}, gf::launch_options{}.shared_bytes(large), gf::launch_options{}.threads(50),
        gf::launch_options{}.max_blocks(3), gf::launch_options{}.work_items(0)}) {
    gf::launch_shape shape;
    ASSERT_OK(gf::plan_persistent(count_threads, options, shape));
    ASSERT_OK(gf::launch_persistent(count_threads, options, out.data(), request_of(options).shared_bytes, ws));
    EXPECT_EQ(out.at(0), shape.blocks * shape.threads);
  }
}

#ifndef GRIDFOLD_EMULATED // it has neither memory pools nor __cluster_dims__
TEST_F(Persistent, WorkspaceAllocatedInsideACapture) {
  const device_array<int> ones(std::vector<int>(100000, 1));
  const guarded<int> out(2);
  const support::stream stream;
  const support::graph replay(stream, [&] {
    void* memory = nullptr;
    support::check(cudaMallocAsync(&memory, 1 << 20, stream));
    support::check(cudaMemsetAsync(memory, 0, 1 << 20, stream));
    const gf::workspace_ref ws(memory, 1 << 20);
    auto options = gf::launch_options{}.stream(stream);
    gf::launch_reduce(gf::items(ones.data(), 100000), gf::sum{}, out.data(), ws, options).check();
    gf::launch_persistent(count_threads, options.blocks(5).threads(64), out.data() + 1, 0, ws).check();
    support::check(cudaFreeAsync(memory, stream));
  });
  for (int run = 0; run < 2; ++run) {
    replay.launch();
    EXPECT_EQ(out.read(), (std::vector<int>{100000, 320}));
  }
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define CLUSTER_DIMS(...) __cluster_dims__(__VA_ARGS__)
#else
#define CLUSTER_DIMS(...)
#endif

template <int Width, int Height, int Depth>
__global__ void CLUSTER_DIMS(Width, Height, Depth) count_in_clusters(int* out, gf::workspace_ref ws) {
  if (const auto total = gf::reduce(cg::this_grid(), 1, gf::sum{}, ws)) *out = *total;
}

TEST_F(Persistent, ClustersOfAnyShape) {
  if (!has_clusters(count_threads)) GTEST_SKIP() << "clusters need sm_90";
  const gf::workspace ws;
  for (const auto kernel : {count_in_clusters<2, 2, 1>, count_in_clusters<1, 2, 3>, count_in_clusters<4, 1, 1>}) {
    for (const auto& options : {gf::launch_options{}, gf::launch_options{}.threads(64).blocks(24)}) {
      const guarded<int> out(1);
      gf::launch_shape shape;
      ASSERT_OK(gf::plan_persistent(kernel, options, shape));
      ASSERT_OK(gf::launch_persistent(kernel, options, out.data(), ws));
      EXPECT_EQ(out.read()[0], shape.blocks * shape.threads);
    }
  }
#ifdef __NVCC__ // clang refuses such a kernel
  // More than 8 blocks need the caller's consent, without which the occupancy query fails.
  const gf::status refused = gf::launch_persistent(count_in_clusters<12, 1, 1>, {}, nullptr, ws);
  EXPECT_NE(std::string(refused.message()).find("cluster"), std::string::npos) << refused.message();
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
#endif
}
#endif

TEST_F(Persistent, NamesTheLimit) {
  const gf::workspace ws;
  expect_error(gf::launch_persistent(count_threads, gf::launch_options{}.threads(256).blocks(100000), nullptr, 0, ws),
               cudaErrorCooperativeLaunchTooLarge, "is " + std::to_string(most_blocks(count_threads, 256)) + " blocks");
  expect_error(gf::launch_persistent(count_threads, gf::launch_options{}.shared_bytes(1 << 20), nullptr, 0, ws),
               cudaErrorInvalidValue, "bytes a block");
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

} // namespace
} // namespace test
