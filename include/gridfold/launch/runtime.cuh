// The launchers' dealings with the CUDA runtime on the host.
#pragma once

#include <gridfold/arch/dependent_launch.cuh>
#include <gridfold/core/status.cuh>
#include <gridfold/launch/abi.cuh>
#include <gridfold/launch/shape.cuh>
#include <gridfold/workspace/ref.cuh>

#include <cuda.h>
#include <cuda_runtime.h>

#include <utility>

namespace gridfold::detail {

inline status from_cuda(cudaError_t code, const char* doing) {
  if (code == cudaSuccess) return {};
  cudaGetLastError(); // the status carries it now; left behind, it would be blamed on the caller's next launch
  return fault(code, doing, ": ", cudaGetErrorString(code));
}

inline status find_device(int& device) { return from_cuda(cudaGetDevice(&device), "finding the current device"); }

// Of the current device.
inline status read_limit(cudaDeviceAttr limit, int& value) {
  int device = 0;
  GRIDFOLD_DETAIL_TRY(find_device(device));
  return from_cuda(cudaDeviceGetAttribute(&value, limit, device), "reading the device's limits");
}

enum class launch_kind : unsigned char { plain, early, cooperative };

inline namespace GRIDFOLD_DETAIL_ABI {

// A kernel that launches children and triggers its dependents hangs if an early launch follows it. Only relocatable
// code can hold such a kernel.
inline launch_kind ordinary_launch(const launch_request& request) {
#ifdef GRIDFOLD_DETAIL_RELOCATABLE
  constexpr bool by_default = false;
#else
  constexpr bool by_default = true;
#endif
  return request.dependent_launch.value_or(by_default) ? launch_kind::early : launch_kind::plain;
}

// Null if the driver lacks it. Asking the runtime for it spares users a link with the driver's library.
template <class Function>
Function* driver_function(const char* name, [[maybe_unused]] unsigned since) {
  void* found = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion(name, &found, since, cudaEnableDefault);
#else
  cudaGetDriverEntryPoint(name, &found, cudaEnableDefault);
#endif
  return reinterpret_cast<Function*>(found);
}

// If the stream belongs to a green context, sets `sms` to that context's.
inline status confine_to_context(cudaStream_t stream, int& sms) {
  static const auto context_of = driver_function<decltype(cuStreamGetGreenCtx)>("cuStreamGetGreenCtx", 12040);
  static const auto resource_of =
      driver_function<decltype(cuGreenCtxGetDevResource)>("cuGreenCtxGetDevResource", 12040);
  if (context_of == nullptr || resource_of == nullptr) return {};
  CUgreenCtx context = nullptr;
  CUdevResource resource{};
  CUresult code = context_of(stream, &context);
  if (code == CUDA_SUCCESS && context != nullptr) code = resource_of(context, &resource, CU_DEV_RESOURCE_TYPE_SM);
  if (code == CUDA_SUCCESS && context != nullptr) sms = static_cast<int>(resource.sm.smCount);
  return from_cuda(static_cast<cudaError_t>(code), "counting the SMs of the stream's context");
}

inline status check_workspace_device(workspace_ref workspace, cudaStream_t stream) {
  int device = 0;
  cudaPointerAttributes memory{};
  if (workspace.data() == nullptr) return null_workspace();
  GRIDFOLD_DETAIL_TRY(find_device(device));
  GRIDFOLD_DETAIL_TRY(from_cuda(cudaPointerGetAttributes(&memory, workspace.data()), "looking at the workspace"));
  if (memory.type == cudaMemoryTypeUnregistered) { // as is what a graph will allocate, until it runs
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    GRIDFOLD_DETAIL_TRY(from_cuda(cudaStreamIsCapturing(stream, &capture), "looking at the stream"));
    if (capture == cudaStreamCaptureStatusActive) return {};
  }
  return check_workspace_home(memory.type, memory.device, device);
}

// One kernel on the current device. Its dynamic shared memory is a fixed part, and a part for each warp.
template <class... Params>
class kernel_handle : public kernel_limits {
 public:
  kernel_handle(void (*kernel)(Params...), size_t block_shared, size_t warp_shared)
      : kernel_(kernel), block_shared_(block_shared), warp_shared_(warp_shared) {}

  // Fills in the limits.
  status open() {
    GRIDFOLD_DETAIL_TRY(read_limit(cudaDevAttrMultiProcessorCount, sms));
    GRIDFOLD_DETAIL_TRY(from_cuda(cudaFuncGetAttributes(&attributes_, kernel_), "loading the kernel for this device"));
    max_threads = attributes_.maxThreadsPerBlock;
    cluster_blocks = max_of(attributes_.requiredClusterWidth, 1) * cluster_height() * cluster_depth();
    if (shared_for(max_threads) <= static_cast<size_t>(attributes_.maxDynamicSharedSizeBytes)) return {};

    int shared_limit = 0;
    GRIDFOLD_DETAIL_TRY(read_limit(cudaDevAttrMaxSharedMemoryPerBlockOptin, shared_limit));
    const size_t room = shared_limit - attributes_.sharedSizeBytes;
    if (shared_for(1) > room) {
      return fault(cudaErrorInvalidValue, shared_for(1),
                   " bytes of dynamic shared memory do not fit: the limit for this kernel on this device is ", room,
                   " bytes a block");
    }
    if (warp_shared_ > 0)
      max_threads = static_cast<int>(min_of<size_t>(max_threads, (room - block_shared_) / warp_shared_ * warp_size));
    // Always the whole room, so that host threads that launch the same kernel cannot lower it for each other.
    return from_cuda(cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(room)),
                     "raising the kernel's shared memory limit");
  }

  // The same for a cooperative launch, which must fit the SMs that its stream may use. A graph would take one that is
  // too large, and never end.
  status open_cooperative(cudaStream_t stream) {
    GRIDFOLD_DETAIL_TRY(open());
    stream_ = stream;
    return confine_to_context(stream, sms);
  }

  // Zero if the query fails.
  [[nodiscard]] int resident_blocks(int threads) const {
    int per_sm = 0;
    query_error_ = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel_, threads, shared_for(threads));
    int clusters = per_sm * sms / cluster_blocks;
    if (query_error_ == cudaSuccess && cluster_blocks > 1) {
      int placed = 0;
      const cudaLaunchConfig_t one_cluster = configure({cluster_blocks, threads}, stream_);
      query_error_ = cudaOccupancyMaxActiveClusters(&placed, kernel_, &one_cluster);
      clusters = min_of(clusters, placed);
    }
    return query_error_ == cudaSuccess ? clusters * cluster_blocks : 0;
  }

  // What came of a plan that was made with these limits. A failed query is the cause of whatever followed it.
  status outcome_of(const fault& plan) const {
    GRIDFOLD_DETAIL_TRY(from_cuda(query_error_, "asking how many of the kernel's blocks fit on this device"));
    return plan;
  }

  // An early launch is only for kernels that call await_earlier_kernels().
  template <class... Args>
  status launch(launch_kind kind, launch_shape shape, cudaStream_t stream, Args&&... args) const {
    cudaLaunchAttribute attribute{};
    if (kind == launch_kind::cooperative) {
      attribute.id = cudaLaunchAttributeCooperative;
      attribute.val.cooperative = 1;
    } else {
      attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
      attribute.val.programmaticStreamSerializationAllowed = 1;
    }
    cudaLaunchConfig_t config = configure(shape, stream);
    config.attrs = &attribute;
    const bool early =
        kind == launch_kind::early && awaits_earlier_kernels<GRIDFOLD_DETAIL_ARCHITECTURES>(attributes_.ptxVersion);
    config.numAttrs = kind == launch_kind::cooperative || early ? 1 : 0;
    const cudaError_t code = cudaLaunchKernelEx(&config, kernel_, std::forward<Args>(args)...);
    if (code == cudaErrorNotPermitted && kind == launch_kind::cooperative) {
      return from_cuda(code,
                       "a cooperative kernel cannot launch children, and this one holds a device-side launch. Use "
                       "gridfold::all_reduce on its grid instead");
    }
    return from_cuda(code, "launching the kernel");
  }

 private:
  [[nodiscard]] int cluster_height() const { return max_of(attributes_.requiredClusterHeight, 1); }
  [[nodiscard]] int cluster_depth() const { return max_of(attributes_.requiredClusterDepth, 1); }

  [[nodiscard]] size_t shared_for(int threads) const {
    return block_shared_ + warp_shared_ * divide_up<size_t>(threads, warp_size);
  }

  [[nodiscard]] cudaLaunchConfig_t configure(launch_shape shape, cudaStream_t stream) const {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(shape.blocks / (cluster_height() * cluster_depth()), cluster_height(), cluster_depth());
    config.blockDim = dim3(shape.threads);
    config.dynamicSmemBytes = shared_for(shape.threads);
    config.stream = stream;
    return config;
  }

  void (*kernel_)(Params...);
  size_t block_shared_;
  size_t warp_shared_;
  cudaStream_t stream_ = nullptr;
  cudaFuncAttributes attributes_{};
  mutable cudaError_t query_error_ = cudaSuccess; // of the last occupancy query
};

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold::detail
