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
  fill_kernel<<<1024, 256>>>(data, count, make);
  finish();
}

} // namespace support
