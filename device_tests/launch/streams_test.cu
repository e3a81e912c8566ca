// One workspace on several streams, and the streams of a green context.
#include "../support/gpu_test.cuh"

#include <thread>

namespace test {
namespace {

using Streams = gpu_test;

// Notes whether another launch is under way.
struct alone {
  int* state; // the launches that are running, the overlaps, and the launches that have ended

  __device__ void operator()(int = 0) const {
    if (atomicAdd(state, 1) != 0) atomicAdd(state + 1, 1);
    stall(300000);
    atomicSub(state, 1);
    atomicAdd(state + 2, 1);
  }
};

struct alone_at {
  alone note;
  __device__ void operator()(int64_t, int) const { note(); }
};

__global__ void persistent(alone note, gf::workspace_ref, gf::workspace_ref) { note(); }

// Each has one block, which touches no slot of the workspace, so a broken order shows as an overlap and cannot hang.
void launch_one(int kind, const int* in, alone note, const gf::workspace& ws, cudaStream_t stream) {
  const auto options = gf::launch_options{}.stream(stream).blocks(1);
  if (kind == 0) gf::launch_reduce(gf::items(in, 1), gf::sum{}, note, ws, options).check();
  if (kind == 1)
    gf::launch_segmented_reduce(gf::items(in, 1), gf::fixed_length(1), gf::sum{}, alone_at{note}, ws, options).check();
  if (kind == 2) gf::launch_column_reduce(gf::matrix(in, 1, 1), gf::sum{}, alone_at{note}, ws, options).check();
  if (kind == 3) gf::launch_persistent(persistent, gf::launch_options(options).threads(1), note, ws, ws).check();
}

TEST_F(Streams, LaunchersWaitForEachOther) {
  const gf::workspace ws;
  const device_array<int> in(1), state(3);
  const auto launch_many = [&] {
    for (int k = 0; k < 24; ++k) {
      const support::stream stream; // it is destroyed while its launch runs
      launch_one(k % 4, in.data(), {state.data()}, ws, k % 5 == 0 ? cudaStreamPerThread : stream);
    }
  };
  std::thread other(launch_many);
  launch_many();
  other.join();
  EXPECT_EQ(state.read(), (std::vector<int>{0, 0, 48}));
}

TEST_F(Streams, BranchesOfACaptureWaitForEachOther) {
  const gf::workspace ws;
  const device_array<int> in(1), state(3);
  const support::stream trunk, branch;
  cudaEvent_t event = nullptr;
  support::check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  const auto follow = [&](cudaStream_t later, cudaStream_t earlier) {
    support::check(cudaEventRecord(event, earlier));
    support::check(cudaStreamWaitEvent(later, event));
  };
  for (int run = 1; run <= 2; ++run) {
    launch_one(0, in.data(), {state.data()}, ws, branch);
    support::finish();
    const support::graph replay(trunk, [&] {
      follow(branch, trunk);
      for (int k = 0; k < 8; ++k) launch_one(k / 2, in.data(), {state.data()}, ws, k % 2 == 0 ? trunk : branch);
      follow(trunk, branch);
    });
    replay.launch();
    EXPECT_EQ(state.read(), (std::vector<int>{0, 0, 9 * run}));
  }
  cudaEventDestroy(event);
}

#if CUDA_VERSION >= 12050
#define DRIVER(name, ...) \
  ASSERT_EQ(gf::detail::driver_function<decltype(name)>(#name, 12050)(__VA_ARGS__), CUDA_SUCCESS)

__global__ void count_blocks(int* out, gf::workspace_ref ws) {
  *out = gf::all_reduce(cg::this_grid(), threadIdx.x == 0 ? 1 : 0, gf::sum{}, ws);
}

TEST_F(Streams, AGreenContextGetsAGridThatFitsIt) {
  if (support::gpu().multiProcessorCount <= 32) GTEST_SKIP() << "needs more than 32 SMs";
  const gf::workspace ws;
  const guarded ones(std::vector<int>(1 << 20, 1));
  const guarded<int> out(3);
  CUdevResource all{}, part{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx context = nullptr;
  CUstream stream = nullptr;
  unsigned groups = 1;
  DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, &part, &groups, &all, nullptr, 0, 32);
  DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
  DRIVER(cuGreenCtxCreate, &context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  DRIVER(cuGreenCtxStreamCreate, &stream, context, CU_STREAM_NON_BLOCKING, 0);
  const auto options = gf::launch_options{}.stream(stream);
  const auto items = gf::items(ones.data(), 1 << 20);
  const auto work = [&] {
    gf::launch_persistent(count_blocks, options, out.data(), ws).check();
    gf::launch_reduce_by_key(gf::zip(items, items), 2, gf::sum{}, out.data() + 1, ws, options).check();
  };

  // A graph would never end with a grid that is too large, so the plan within a capture is checked first.
  const auto sms = static_cast<int>(part.sm.smCount);
  gf::launch_shape shape;
  const support::graph empty(stream, [&] { gf::plan_persistent(count_blocks, options, shape).check(); });
  ASSERT_EQ(shape.blocks * shape.threads, sms * 1024);
  work();
  support::check(cudaStreamSynchronize(stream));
  ASSERT_EQ(out.read(), (std::vector<int>{shape.blocks, 0, 1 << 20}));
  support::check(cudaMemset(out.data(), 0, 3 * sizeof(int)));
  support::finish();
  {
    const support::graph replay(stream, work);
    replay.launch();
    support::check(cudaStreamSynchronize(stream));
  }
  EXPECT_EQ(out.read(), (std::vector<int>{shape.blocks, 0, 1 << 20}));
  expect_error(gf::launch_persistent(count_blocks, gf::launch_options(options).threads(1024).blocks(2 * sms + 1),
                                     out.data(), ws),
               cudaErrorCooperativeLaunchTooLarge, "does not fit");
  support::check(cudaStreamDestroy(stream));
  DRIVER(cuGreenCtxDestroy, context);
}
#endif

} // namespace
} // namespace test
