// Why a device-side launch was refused. The caller gets the status, and the workspace keeps the cause for the host.
#pragma once

#include <gridfold/core/status.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// What device-side launches keep.
struct child_ledger {
  uint32_t budget;   // launches that may be pending at once; zero for no limit of its own
  uint32_t pending;  // launched and not yet started, if there is a budget
  uint32_t failures; // since the host last asked
  uint32_t first_cause;
  int64_t first_detail;
};

GRIDFOLD_HOST_DEVICE child_ledger& ledger_of(workspace_layout layout) {
  return laid_over<child_ledger>(layout.header().kept);
}

enum class child_error : unsigned char { none, over_budget, pool_full, not_global, bad_argument, runtime };

// `detail` is the budget for over_budget and pool_full, and the CUDA error code for bad_argument and runtime.
GRIDFOLD_HOST_DEVICE fault describe(child_error cause, int64_t detail) {
  switch (cause) {
    case child_error::none:
      return {};
    case child_error::over_budget:
      return fault(cudaErrorLaunchPendingCountExceeded, "this workspace's budget of ", detail,
                   " pending child launches is used up. Raise it with set_child_budget");
    case child_error::pool_full:
      return fault(
          cudaErrorLaunchPendingCountExceeded, "the program's budget of ", detail,
          " pending child launches is used up. Raise cudaLimitDevRuntimePendingLaunchCount with cudaDeviceSetLimit "
          "(the budget is half of it), or reduce the ranges as segments with one launch_child_segmented_reduce");
    case child_error::not_global:
      return fault(
          cudaErrorInvalidDevicePointer,
          "a child kernel cannot use a pointer to shared or local memory, or to a kernel's parameter. Keep the "
          "items, the count, the segments, `out` and the workspace in global memory");
    case child_error::bad_argument:
      return fault(static_cast<cudaError_t>(detail),
                   "a child launch had a null pointer, a negative count, a zero length, an `out` within its items, bad "
                   "options or too small a workspace");
    case child_error::runtime:
      break;
  }
  return fault(static_cast<cudaError_t>(detail), "the device runtime refused a child launch with CUDA error ", detail);
}

} // namespace gridfold::detail
