// cub::DeviceReduce for the same job and result types as gridfold's sum, minimum, maximum, arg_min and arg_max.
#pragma once

#include <gridfold/host.cuh>
#include <support/device.cuh>

#include <thrust/iterator/transform_output_iterator.h>
#include <cub/device/device_reduce.cuh>
#include <cub/version.cuh>

namespace support {

// CUB would add halves as halves.
struct widening_plus {
  template <class A, class B>
  __host__ __device__ float operator()(A a, B b) const {
    return static_cast<float>(a) + static_cast<float>(b);
  }
};

#if CUB_VERSION < 200800
template <class T>
struct to_indexed {
  __host__ __device__ gridfold::indexed<T> operator()(const cub::KeyValuePair<int, T>& found) const {
    return {found.value, found.key};
  }
};
#endif

// Scratch for any call that the tools make.
class cub_scratch {
 public:
  // call(scratch, bytes) is a CUB call.
  template <class Call>
  void operator()(const Call& call) const {
    std::size_t bytes = memory_.size();
    check(call(static_cast<void*>(memory_.data()), bytes), "a CUB call");
  }

 private:
  device_array<char> memory_{std::size_t{1} << 26};
};

// Count is int where that is enough, which is faster for CUB.
template <class Op, class T, class Count, class Out>
cudaError_t cub_reduce_call(void* scratch, std::size_t& bytes, const T* in, Count count, Out* out, cudaStream_t on) {
  using reduce = cub::DeviceReduce;
  if constexpr (std::is_same_v<Op, gridfold::sum> && gridfold::detail::is_narrow_float<T>) {
    return reduce::Reduce(scratch, bytes, in, out, count, widening_plus{}, 0.0F, on);
  } else if constexpr (std::is_same_v<Op, gridfold::sum>) {
    return reduce::Sum(scratch, bytes, in, out, count, on);
  } else if constexpr (std::is_same_v<Op, gridfold::minimum>) {
    return reduce::Min(scratch, bytes, in, out, count, on);
  } else if constexpr (std::is_same_v<Op, gridfold::maximum>) {
    return reduce::Max(scratch, bytes, in, out, count, on);
#if CUB_VERSION >= 200800
  } else if constexpr (std::is_same_v<Op, gridfold::arg_min>) {
    return reduce::ArgMin(scratch, bytes, in, &out->value, &out->index, count, on);
  } else {
    return reduce::ArgMax(scratch, bytes, in, &out->value, &out->index, count, on);
  }
#else
  } else if constexpr (std::is_same_v<Op, gridfold::arg_min>) {
    return reduce::ArgMin(scratch, bytes, in, thrust::make_transform_output_iterator(out, to_indexed<T>{}),
                          static_cast<int>(count), on);
  } else {
    return reduce::ArgMax(scratch, bytes, in, thrust::make_transform_output_iterator(out, to_indexed<T>{}),
                          static_cast<int>(count), on);
  }
#endif
}

} // namespace support
