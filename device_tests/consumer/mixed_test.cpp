// Parts built in different ways link together, keep their own kernels, and share one workspace.
#include "../support/fixture.hpp"
#include "part.hpp"

#include <gridfold/launch/workspace.cuh>

#include <set>

namespace {

constexpr part* parts[] = {older_part, newer_part, relocatable_part, per_thread_part};

TEST(Mixed, EachPartKeepsItsOwnLauncher) {
  std::set<const void*> launchers;
  for (part* each : parts) {
    const void* launcher = nullptr;
    EXPECT_EQ(each(nullptr, -1, nullptr, {}, &launcher).code(), cudaErrorInvalidValue);
    launchers.insert(launcher);
  }
  EXPECT_EQ(launchers.size(), 4U);
}

class MixedOnTheGpu : public test::gpu_test {
 protected:
  void SetUp() override {
    gpu_test::SetUp();
    if (support::has_gpu() && support::gpu().major < 9) GTEST_SKIP() << "needs compute capability 9.0 or later";
  }
};

// While this thread's own default stream is being captured, the legacy one refuses work.
TEST_F(MixedOnTheGpu, EachPartKeepsItsOwnDefaultStream) {
  const support::device_array<float> data(2);
  const gridfold::workspace workspace;
  for (part* each : {per_thread_part, newer_part}) {
    const void* launcher = nullptr;
    cudaGraph_t graph = nullptr;
    support::check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed));
    EXPECT_EQ(each(data.data(), 1, data.data() + 1, workspace, &launcher).code(),
              each == per_thread_part ? cudaSuccess : cudaErrorStreamCaptureImplicit);
    if (cudaStreamEndCapture(cudaStreamPerThread, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();
  }
}

TEST_F(MixedOnTheGpu, AllPartsAreRight) {
  const support::device_array<float> ones(std::vector<float>(100000, 1)), out(1);
  const gridfold::workspace workspace;
  int count = 99990;
  for (part* each : parts) {
    const void* launcher = nullptr;
    each(ones.data(), ++count, out.data(), workspace, &launcher).check();
    EXPECT_EQ(out.at(0), count);
  }
}

} // namespace
