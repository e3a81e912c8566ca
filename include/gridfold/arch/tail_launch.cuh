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
  kernel<<<blocks, threads, shared_bytes, cudaStreamTailLaunch>>>(args...);
  return cudaGetLastError();
}
#endif

} // namespace gridfold::detail
