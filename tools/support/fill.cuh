// Fills device memory from a callable.
#pragma once

#include <support/device.cuh>

namespace support {

template <class T, class Make>
__global__ void fill_kernel(T* data, std::size_t count, Make make) {
  for (std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x; i < count;
       i += std::size_t{gridDim.x} * blockDim.x) {
    data[i] = make(i);
  }
}

// data[i] = make(i), on the device.
template <class T, class Make>
void fill(T* data, std::size_t count, Make make) {
  const cudaLaunchConfig_t config{1024, 256, 0, nullptr, nullptr, 0};
  check(cudaLaunchKernelEx(&config, fill_kernel<T, Make>, data, count, make), "a launch");
  finish();
}

} // namespace support
