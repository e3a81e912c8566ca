// How the caller steers a launch.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda_runtime_api.h>
#include <cuda/std/optional>

namespace gridfold {

/// How launch_reduce combines its blocks' totals.
enum class reduce_method : unsigned char {
  single_pass, ///< one block collects
  grid_sync,   ///< a cooperative launch
  atomic,      ///< an atomic per block, for the operators that atomic_reduce takes
};

namespace detail {

// Zero means "choose", except in work_items, where a negative number does.
struct launch_request {
  cudaStream_t stream = nullptr;
  int threads = 0;
  int blocks = 0;
  int max_blocks = 0;
  size_t shared_bytes = 0;
  int64_t work_items = -1;
  cuda::std::optional<bool> dependent_launch;
};

} // namespace detail

inline namespace GRIDFOLD_DETAIL_VERSION {

/// Options chain, and what is left out is chosen: `launch_options{}.stream(s).threads(256)`.
/// Each setter changes the object that it is called on.
class launch_options {
 public:
  GRIDFOLD_HOST_DEVICE launch_options& stream(cudaStream_t stream) { return set(request_.stream, stream); }

  /// Threads per block.
  GRIDFOLD_HOST_DEVICE launch_options& threads(int count) { return set(request_.threads, count); }

  /// Exactly this many blocks. The launch fails if they do not fit.
  GRIDFOLD_HOST_DEVICE launch_options& blocks(int count) { return set(request_.blocks, count); }

  /// At most this many blocks.
  GRIDFOLD_HOST_DEVICE launch_options& max_blocks(int count) { return set(request_.max_blocks, count); }

  /// Dynamic shared memory per block, for launch_persistent. The kernel's limit is raised if need be.
  GRIDFOLD_HOST_DEVICE launch_options& shared_bytes(size_t bytes) { return set(request_.shared_bytes, bytes); }

  /// About how many items there are, so that a small job gets a small grid. Use it with launch_persistent, or with
  /// a device_count.
  GRIDFOLD_HOST_DEVICE launch_options& work_items(int64_t count) { return set(request_.work_items, count); }

  /// Whether the library's kernel may be set up while the one before it in the stream still runs. That is the default,
  /// except under -rdc=true. Turn it off in a capture whose graph is inspected by code that knows no programmatic
  /// edges.
  GRIDFOLD_HOST_DEVICE launch_options& dependent_launch(bool allowed) {
    return set(request_.dependent_launch, {allowed});
  }

  GRIDFOLD_HOST_DEVICE friend const detail::launch_request& request_of(const launch_options& options) {
    return options.request_;
  }

 private:
  template <class T>
  GRIDFOLD_HOST_DEVICE launch_options& set(T& field, T value) {
    field = value;
    return *this;
  }

  detail::launch_request request_;
};

} // namespace GRIDFOLD_DETAIL_VERSION

/// A grid, as its count of blocks. They lie along x, unless the kernel's clusters have a height or a depth.
struct launch_shape {
  int blocks = 0;
  int threads = 0;
};

} // namespace gridfold
