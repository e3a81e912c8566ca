// device.cuh under NVRTC, with only our include path and the toolkit's.
#include "../support/fixture.hpp"

#include <nvrtc.h>

namespace {

constexpr const char* source = R"(
#include <gridfold/device.cuh>
namespace gf = gridfold;
namespace cg = cooperative_groups;

extern "C" __global__ void block_sum(int* out) {
  out[threadIdx.x] = gf::all_reduce(cg::this_thread_block(), int(threadIdx.x) + 1, gf::sum{});
}

extern "C" __global__ void every_verb(float* x, const int* offsets, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto items = gf::items(x, 100).map([](float v) { return v * v; });
  x[0] = cuda::std::get<0>(gf::all_reduce(grid, items, gf::fuse(gf::log_sum_exp{}, gf::moments{}), ws, gf::relaxed));
  gf::atomic_reduce(grid, gf::load<4>(grid, x, 100), gf::maximum{}, x);
  gf::segmented_reduce(cg::this_thread_block(), items, gf::offsets(offsets, 4), gf::sum{}, x);
  const gf::warp_group<1> warps(0, 1);
  const auto held = gf::load<4>(warps, x, 100, gf::aligned);
  x[2] = gf::all_reduce(warps, gf::zip(held, held.load(offsets)).map([](float v, int n) { return v * n; }), gf::softmax_stats{}).sum;
  gf::top_k(cg::this_thread_block(), items, 3, [=](int rank, gf::indexed<float> best) { x[rank] = best.value; });
  x[4] = gf::quantile(warps, items, 0.5) + *gf::select(warps, held, 1) + *gf::select_weighted(warps, items.enumerate(), 0.5);
  gf::store(grid, gf::concat(&x, offsets, 1).enumerate().map([](long long i, float v) { return i * v; }), x);
  x[3] = gf::finish(gf::norm2{}, gf::all_reduce(warps, *x, gf::partial(gf::norm2{})));
  if (const auto total = gf::single_pass_reduce(grid, items, gf::exact_sum{}, ws)) x[1] = *total;
}
)";

// The machine code, or nothing after a failure.
std::string compile(int architecture) {
  const std::string target = "-arch=sm_" + std::to_string(architecture);
  const char* options[] = {"-std=c++17", target.c_str(), "-I" GRIDFOLD_INCLUDE, "-I" CCCL_INCLUDE,
                           "-I" TOOLKIT_INCLUDE};
  nvrtcProgram program = nullptr;
  EXPECT_EQ(nvrtcCreateProgram(&program, source, "user.cu", 0, nullptr, nullptr), NVRTC_SUCCESS);
  const nvrtcResult result = nvrtcCompileProgram(program, 5, options);
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, '\0');
  nvrtcGetProgramLog(program, log.data());
  EXPECT_STREQ(log.c_str(), "");
  std::string code;
  if (result == NVRTC_SUCCESS && nvrtcGetCUBINSize(program, &size) == NVRTC_SUCCESS) {
    code.resize(size);
    nvrtcGetCUBIN(program, code.data());
  }
  nvrtcDestroyProgram(&program);
  return code;
}

TEST(Nvrtc, CompilesWithoutWarnings) { EXPECT_FALSE(compile(90).empty()); }

using NvrtcOnTheGpu = test::gpu_test;

TEST_F(NvrtcOnTheGpu, BlockSumRuns) {
#if CUDART_VERSION >= 12080
  const support::device_array<int> out(100);
  const std::string code = compile(10 * support::gpu().major + support::gpu().minor);
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  support::check(cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  support::check(cudaLibraryGetKernel(&kernel, library, "block_sum"));
  int* pointer = out.data();
  void* arguments[] = {static_cast<void*>(&pointer)};
  support::check(cudaLaunchKernel(static_cast<const void*>(kernel), dim3(1), dim3(100), arguments, 0, nullptr));
  EXPECT_EQ(out.read(), std::vector<int>(100, 5050));
  support::check(cudaLibraryUnload(library));
#else
  GTEST_SKIP() << "loading it needs CUDA 12.8";
#endif
}

} // namespace
