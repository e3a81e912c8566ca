// The owner of a workspace.
#pragma once

#include <gridfold/launch/stream_order.cuh>
#include <gridfold/operators/reducer.cuh>
#include <gridfold/workspace/layout.cuh>

#include <memory>

namespace gridfold {
namespace detail {

// A stream that waits for no other, so that setting up a workspace does not stall or disturb the caller's work.
template <class Work>
status on_own_stream(const char* doing, const Work& work) {
  cudaStream_t stream = nullptr;
  GRIDFOLD_DETAIL_TRY(from_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), doing));
  cudaError_t code = work(stream);
  if (code == cudaSuccess) code = cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  return from_cuda(code, doing);
}

struct free_on_device {
  void operator()(void* memory) const { cudaFree(memory); }
};

using device_memory = std::unique_ptr<void, free_on_device>;

// Throws gridfold::error on failure.
inline device_memory allocate(size_t bytes, const char* doing) {
  void* memory = nullptr;
  from_cuda(cudaMalloc(&memory, bytes), doing).check();
  return device_memory(memory);
}

// For a member that would give a view of a temporary.
template <class View>
View refuse_temporary() {
  static_assert(always_false<View>,
                "gridfold: a temporary workspace or plan is freed before its ref can be used. Give it a name, and keep "
                "it until its kernels have ended");
  return {};
}

} // namespace detail

/// The size of a workspace that serves every launcher and any cooperative grid on the current device, a single pass
/// of 2^20 blocks with a double each, and 100,000 concurrent requests.
/// Throws gridfold::error if there is no device.
inline size_t default_workspace_bytes() {
  int sms = 0;
  int blocks_per_sm = 0;
  detail::read_limit(cudaDevAttrMultiProcessorCount, sms).check();
  detail::read_limit(cudaDevAttrMaxBlocksPerMultiprocessor, blocks_per_sm).check();
  constexpr int least_blocks = 132 * 32; // an H100's, so that a job that fits there fits on a smaller card too
  const size_t blocks = detail::in_whole_pages<size_t>(detail::max_of(sms * blocks_per_sm, least_blocks));
  constexpr size_t least_slots = 2800000;
  static_assert(least_slots >= detail::tree_slots(1 << 20, 2));
  return detail::workspace_layout::bytes_for(detail::max_of(blocks * (max_accumulator_bytes / 4), least_slots));
}

inline namespace GRIDFOLD_DETAIL_VERSION {

/// Scratch memory on one device. It cleans itself, and serves one launch at a time: launchers that are given it on
/// several streams wait for each other. It is move-only.
class workspace {
 public:
  /// Allocates on the current device, and is ready on any stream on return. Throws gridfold::error on failure.
  workspace() : workspace(default_workspace_bytes()) {}

  /// A size below the smallest that can work is raised to it.
  explicit workspace(size_t bytes)
      : bytes_(detail::max_of(bytes, detail::workspace_layout::bytes_for(1))),
        memory_(detail::allocate(bytes_, "allocating a workspace")),
        history_(std::make_unique<detail::launch_history>()) {
    detail::find_device(device_).check();
    detail::on_own_stream("zeroing a workspace", [&](cudaStream_t stream) {
      return cudaMemsetAsync(memory_.get(), 0, bytes_, stream);
    }).check();
  }

  [[nodiscard]] workspace_ref ref() const& { return {memory_.get(), size()}; }
  operator workspace_ref() const& { return ref(); } // NOLINT(google-explicit-constructor)

  template <class View = workspace_ref>
  workspace_ref ref() const&& {
    return detail::refuse_temporary<View>();
  }
  template <class View = workspace_ref>
  operator workspace_ref() const&& { // NOLINT(google-explicit-constructor)
    return detail::refuse_temporary<View>();
  }

  [[nodiscard]] size_t size() const { return memory_ ? bytes_ : 0; }
  [[nodiscard]] int device() const { return device_; }

 private:
  friend class detail::workspace_use;

  size_t bytes_;
  detail::device_memory memory_;
  std::unique_ptr<detail::launch_history> history_;
  int device_ = 0;
};

} // namespace GRIDFOLD_DETAIL_VERSION

} // namespace gridfold
