// What host code can see of a lambda.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail {

// Host code sees a stand-in for an extended __device__ lambda, which reports the wrong return type.
#if defined(__NVCC__) && defined(__CUDACC_EXTENDED_LAMBDA__)
template <class F>
inline constexpr bool is_device_lambda = __nv_is_extended_device_lambda_closure_type(F);
template <class F>
inline constexpr bool hides_return_type =
    is_device_lambda<F> && !__nv_is_extended_device_lambda_with_preserved_return_type(F);
#else
template <class F>
inline constexpr bool is_device_lambda = false;
template <class F>
inline constexpr bool hides_return_type = false;
#endif

// Whether that holds in the code that is being compiled now.
template <class F>
#ifdef __CUDA_ARCH__
inline constexpr bool misreports_return_type = false;
#else
inline constexpr bool misreports_return_type = hides_return_type<F>;
#endif

} // namespace gridfold::detail
