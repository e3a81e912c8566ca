// Launches with a cluster size that is chosen at run time.
#pragma once

#include <support/device.cuh>

// Around the body of a kernel that uses clusters, so that it still compiles for older GPUs.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define SUPPORT_HAS_CLUSTERS
#endif

namespace support {

inline void require_clusters() {
  require_gpu();
  if (gpu().major < 9) throw cannot_run("clusters need a GPU of compute capability 9.0 or later");
}

struct cluster_shape {
  unsigned blocks, threads; // of one cluster
};

template <class... Params, class... Args>
void launch_clusters(void (*kernel)(Params...), unsigned clusters, cluster_shape shape, cudaStream_t on, Args... args) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {shape.blocks, 1, 1};
  if (shape.blocks > 8) check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  const cudaLaunchConfig_t config{clusters * shape.blocks, shape.threads, 0, on, &attribute, 1};
  check(cudaLaunchKernelEx(&config, kernel, args...), "a launch");
}

} // namespace support
