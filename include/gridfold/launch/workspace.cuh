// The owner of a workspace.
#pragma once

#include <gridfold/launch/child_errors.cuh>
#include <gridfold/launch/runtime.cuh>
#include <gridfold/operators/reducer.cuh>
#include <gridfold/workspace/layout.cuh>

#include <utility>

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

inline status find_ledger(workspace_ref workspace, child_ledger*& ledger) {
  GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace));
  ledger = &ledger_of(workspace_layout(workspace));
  return {};
}

} // namespace detail

/// The size of a workspace that serves every launcher and any cooperative grid on the current device.
/// Throws gridfold::error if there is no device.
inline size_t default_workspace_bytes() {
  int sms = 0;
  int blocks_per_sm = 0;
  detail::read_limit(cudaDevAttrMultiProcessorCount, sms).check();
  detail::read_limit(cudaDevAttrMaxBlocksPerMultiprocessor, blocks_per_sm).check();
  constexpr int least_blocks = 132 * 32; // an H100's, so that a job that fits there fits on a smaller card too
  const size_t blocks = detail::in_whole_pages<size_t>(detail::max_of(sms * blocks_per_sm, least_blocks));
  return detail::workspace_layout::bytes_for(blocks * (max_accumulator_bytes / 4));
}

/// Scratch memory on one device. It cleans itself, and serves one launch at a time.
class workspace {
 public:
  /// Allocates on the current device, and is ready on any stream on return. Throws gridfold::error on failure.
  workspace() : workspace(default_workspace_bytes()) {}

  /// A size below the smallest that can work is raised to it.
  explicit workspace(size_t bytes) : bytes_(detail::max_of(bytes, detail::workspace_layout::bytes_for(1))) {
    detail::find_device(device_).check();
    detail::from_cuda(cudaMalloc(&memory_, bytes_), "allocating a workspace").check();
    const status zeroed = detail::on_own_stream(
        "zeroing a workspace", [&](cudaStream_t stream) { return cudaMemsetAsync(memory_, 0, bytes_, stream); });
    if (!zeroed.ok()) cudaFree(memory_);
    zeroed.check();
  }

  workspace(const workspace&) = delete;
  workspace& operator=(const workspace&) = delete;

  workspace(workspace&& other) noexcept
      : memory_(std::exchange(other.memory_, nullptr)),
        bytes_(std::exchange(other.bytes_, 0)),
        device_(other.device_) {}

  workspace& operator=(workspace&& other) noexcept {
    workspace taken(std::move(other));
    std::swap(memory_, taken.memory_);
    std::swap(bytes_, taken.bytes_);
    std::swap(device_, taken.device_);
    return *this;
  }

  ~workspace() {
    if (memory_ != nullptr) cudaFree(memory_);
  }

  [[nodiscard]] workspace_ref ref() const { return {memory_, bytes_}; }
  operator workspace_ref() const { return ref(); } // NOLINT(google-explicit-constructor)
  [[nodiscard]] size_t size() const { return bytes_; }
  [[nodiscard]] int device() const { return device_; }

 private:
  void* memory_ = nullptr;
  size_t bytes_ = 0;
  int device_ = 0;
};

/// Sets how many child launches may be pending on this workspace, up to half the device's limit. Zero restores that
/// default. No launch may be using the workspace.
inline status set_child_budget(workspace_ref workspace, unsigned launches) {
  detail::child_ledger* ledger = nullptr;
  GRIDFOLD_DETAIL_TRY(detail::find_ledger(workspace, ledger));
  return detail::on_own_stream("setting the child budget", [&](cudaStream_t stream) {
    return cudaMemcpyAsync(&ledger->budget, &launches, sizeof launches, cudaMemcpyHostToDevice, stream);
  });
}

/// The first child launch that failed on this workspace since the last call, with the number that did.
/// Synchronise with the launches first.
inline status take_child_status(workspace_ref workspace) {
  detail::child_ledger* ledger = nullptr;
  detail::child_ledger copy{};
  GRIDFOLD_DETAIL_TRY(detail::find_ledger(workspace, ledger));
  GRIDFOLD_DETAIL_TRY(detail::on_own_stream("reading the child status", [&](cudaStream_t stream) {
    const cudaError_t code = cudaMemcpyAsync(&copy, ledger, sizeof copy, cudaMemcpyDeviceToHost, stream);
    return code != cudaSuccess ? code : cudaMemsetAsync(&ledger->failures, 0, sizeof copy.failures, stream);
  }));
  if (copy.failures == 0) return {};
  const status first = detail::describe(static_cast<detail::child_error>(copy.first_cause), copy.first_detail);
  return detail::fault(first.code(), copy.failures,
                       " child launches failed. The first: ", first.message() + sizeof "gridfold:");
}

} // namespace gridfold
