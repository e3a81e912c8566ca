// A kernel for sm_90 that lets its successor start at once, and writes 64 items long after.
#include <cuda_runtime.h>

namespace {

__global__ void trigger_then_write(float* data, float value) {
  asm volatile("griddepcontrol.launch_dependents;");
  for (const long long start = clock64(); clock64() - start < 1000000;) {
  }
  data[threadIdx.x] = value;
}

} // namespace

void write_long_after_triggering(float* data, float value, cudaStream_t stream) {
  trigger_then_write<<<1, 64, 0, stream>>>(data, value);
}
