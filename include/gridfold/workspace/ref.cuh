// The handle by which kernels reach the caller's scratch memory.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold {

inline namespace GRIDFOLD_DETAIL_VERSION {

/// A view of a workspace, passed to kernels by value. One workspace serves one launch at a time.
class workspace_ref {
 public:
  workspace_ref() = default;

  /// Lays a workspace over the caller's device memory: 16-byte aligned, zeroed before its first use, and from
  /// then on left alone and always viewed with the same size.
  GRIDFOLD_HOST_DEVICE workspace_ref(void* memory, size_t bytes) : memory_(memory), bytes_(bytes) {}

  [[nodiscard]] GRIDFOLD_HOST_DEVICE void* data() const { return memory_; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE size_t size() const { return bytes_; }

 private:
  void* memory_ = nullptr;
  size_t bytes_ = 0;
};

} // namespace GRIDFOLD_DETAIL_VERSION

} // namespace gridfold
