// Makes the launches on one gridfold::workspace run one after another, whatever their streams.
//
// Each launch is followed by an event, for which a launch on another stream waits. It cannot be recorded later, when it
// turns out to be needed, because its stream may have been destroyed by then.
#pragma once

#include <gridfold/launch/runtime.cuh>

#include <memory>
#include <mutex>
#include <type_traits>

namespace gridfold::detail {

struct launch_history {
  struct destroy {
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
  };

  struct last_launch {
    std::unique_ptr<CUevent_st, destroy> event;
    unsigned long long capture = 0; // its number, if any
    unsigned long long stream = 0;
    bool exists = false;
  };

  std::recursive_mutex mutex; // a kernel may take one workspace twice
  last_launch live, captured; // a graph can be ordered only within itself

  launch_history() {
    for (last_launch* last : {&live, &captured}) {
      cudaEvent_t event = nullptr;
      from_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making a workspace's event").check();
      last->event.reset(event);
    }
  }
};

// What a host launcher takes as its workspace: a gridfold::workspace, with its history; or any workspace_ref.
class workspace_use {
 public:
  workspace_use() = default;
  workspace_use(void* memory, size_t bytes) : ref_(memory, bytes) {}

  template <class Given, class = std::enable_if_t<std::is_convertible_v<const Given&, workspace_ref>>>
  workspace_use(const Given& given) // NOLINT(google-explicit-constructor)
      : ref_(given), history_(history_of(given, 0)) {}

  [[nodiscard]] workspace_ref ref() const { return ref_; }
  [[nodiscard]] launch_history* history() const { return history_; }

 private:
  template <class Owner>
  static auto history_of(const Owner& owner, int) -> decltype(owner.history_.get()) {
    return owner.history_.get();
  }
  template <class Given>
  static launch_history* history_of(const Given&, long) {
    return nullptr;
  }

  workspace_ref ref_;
  launch_history* history_ = nullptr;
};

inline namespace GRIDFOLD_DETAIL_ABI {

// Gives the status of launch(), which puts work on the stream, behind the workspace's last.
template <class Launch>
status in_stream_order(const workspace_use& workspace, cudaStream_t stream, const Launch& launch) {
  if (workspace.history() == nullptr) return launch();
  constexpr const char* doing = "ordering the launches on a workspace";
  cudaStreamCaptureStatus capturing = cudaStreamCaptureStatusNone;
  unsigned long long capture = 0;
  GRIDFOLD_DETAIL_TRY(from_cuda(cudaStreamGetCaptureInfo(stream, &capturing, &capture), doing));

  // A destroyed stream's handle may be used again, but not within one capture.
  unsigned long long number = reinterpret_cast<std::uintptr_t>(stream);
  const bool is_live = capturing == cudaStreamCaptureStatusNone;
  if (is_live) {
    capture = 0;
    GRIDFOLD_DETAIL_TRY(from_cuda(cudaStreamGetId(stream, &number), doing));
  }

  const std::lock_guard lock(workspace.history()->mutex);
  launch_history::last_launch& last = is_live ? workspace.history()->live : workspace.history()->captured;
  if (last.exists && last.capture == capture && last.stream != number)
    GRIDFOLD_DETAIL_TRY(from_cuda(cudaStreamWaitEvent(stream, last.event.get()), doing));
  GRIDFOLD_DETAIL_TRY(launch());
  last.exists = true;
  last.capture = capture;
  last.stream = number;
  return from_cuda(cudaEventRecord(last.event.get(), stream), doing);
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold::detail
