// Compiled for compute_80, which has no wait for earlier kernels, and linked for sm_90 with device LTO. The runtime
// then reports the kernels as version 9.0, and they must still not be launched early.
#include "../support/gpu_test.cuh"

// In lto_trigger.cu.
void write_long_after_triggering(float* data, float value, cudaStream_t stream);

namespace test {
namespace {

using DeviceLto = gpu_test;

TEST_F(DeviceLto, LauncherWaitsForTheKernelBeforeIt) {
  if (support::gpu().major != 9) GTEST_SKIP() << "it is linked for sm_90";
  const device_array<float> data(64), out(5);
  const gf::workspace ws;
  const support::stream stream;
  for (int k = 0; k < 5; ++k) {
    write_long_after_triggering(data.data(), static_cast<float>(k + 1), stream);
    ASSERT_OK(gf::launch_reduce(gf::items(data.data(), 64), gf::sum{}, out.data() + k, ws,
                                gf::launch_options{}.stream(stream)));
  }
  EXPECT_EQ(out.read(), (std::vector<float>{64, 128, 192, 256, 320}));
}

} // namespace
} // namespace test
