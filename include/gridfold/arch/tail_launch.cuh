// A launch from the device, which needs relocatable code.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda_runtime.h>

namespace gridfold::detail {

#ifdef __CUDACC__
// The kernel starts once the calling grid has ended, and its earlier tail launches with theirs.
template <class Kernel, class... Args>
GRIDFOLD_DEVICE cudaError_t tail_launch(Kernel* kernel, int blocks, int threads, size_t shared_bytes,
                                        const Args&... args) {
  cudaGetLastError(); // an older error of this thread must not be taken for this launch's
#ifdef __NVCC__
  kernel<<<blocks, threads, shared_bytes, cudaStreamTailLaunch>>>(args...);
#else // clang's <<<>>> calls cudaLaunchDevice, which refuses this launch
  if (void* buffer = cudaGetParameterBufferV2(reinterpret_cast<void*>(kernel), blocks, threads, shared_bytes)) {
    size_t end = 0;
    const auto append = [&](const void* argument, size_t bytes, size_t alignment) {
      end = divide_up(end, alignment) * alignment + bytes;
      memcpy(static_cast<char*>(buffer) + end - bytes, argument, bytes);
    };
    (append(static_cast<const void*>(&args), sizeof(Args), alignof(Args)), ...);
    return cudaLaunchDeviceV2(buffer, cudaStreamTailLaunch);
  }
#endif
  return cudaGetLastError();
}
#endif

} // namespace gridfold::detail
