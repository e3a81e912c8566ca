// What device-side launches keep in a workspace, and why one was refused. The caller gets the status, and the workspace
// keeps the cause for the host.
#pragma once

#include <gridfold/core/status.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

struct child_ledger {
  uint32_t budget;   // launches that may be pending at once; zero for no limit of its own
  uint32_t pending;  // launched and not yet started, if there is a budget
  uint32_t failures; // since the host last asked
  uint32_t first_cause;
  int64_t first_detail;
  word bytes_needed; // by the fullest queue since then
};

inline constexpr unsigned max_request_types = 32;

// A generation of concurrent requests. It is all zeros once it has been served.
struct generation_counts {
  word taken, split; // two_counts of the requests and their records' units, and of the split ones and their pieces
  word refused;      // the complement of the number of the first request that found no room
  word servers[max_request_types];   // the kernel of each type
  uint32_t steps[max_request_types]; // those that it has made
};

struct queue_state {
  uint32_t served, open; // the halves that the next server reads, and that requests join
  uint32_t is_awake;     // a server has started, and another is sure to follow
  uint32_t pending;      // servers that have not ended
  uint32_t ticket;
  generation_counts generations[2];
};

struct child_records {
  child_ledger ledger;
  queue_state queue;
};

GRIDFOLD_HOST_DEVICE child_ledger& ledger_of(workspace_layout layout) {
  return laid_over<child_records>(layout.header().kept).ledger;
}
GRIDFOLD_HOST_DEVICE queue_state& queue_of(workspace_layout layout) {
  return laid_over<child_records>(layout.header().kept).queue;
}

enum class child_error : unsigned char {
  none,
  over_budget,
  pool_full,
  queue_full,
  too_many_types,
  not_global,
  bad_argument,
  runtime
};

// `detail` is the budget for over_budget and pool_full, the size needed for queue_full, or -1 if none would do, and the
// CUDA error code for bad_argument and runtime.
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
          "(the budget is half of it), or pass gridfold::concurrent");
    case child_error::queue_full:
      if (detail < 0)
        return fault(cudaErrorMemoryAllocation,
                     "the concurrent requests of one generation take more than 2 GiB. Make fewer, or capture less");
      return fault(cudaErrorMemoryAllocation,
                   "the queue of concurrent requests is full. They need a workspace of at least ", detail, " bytes");
    case child_error::too_many_types:
      return fault(cudaErrorNotSupported, "the concurrent requests of one generation have more than ",
                   max_request_types, " types. Each lambda is a type, so let calls share a named callable");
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
