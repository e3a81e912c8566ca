// What the launchers' plans share. A plan is plain arithmetic on facts about the card, the kernel and the workspace, so
// it runs on the host, on the device and in tests without a GPU.
#pragma once

#include <gridfold/core/status.cuh>
#include <gridfold/launch/options.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// How a job's kernel is to be built. A job's `needs` derives from this, and hides what differs.
struct kernel_needs {
  static constexpr size_t warp_shared_bytes = 0; // dynamic
  static constexpr int threads = 0;              // in every block, or zero if the plan chooses
  static constexpr int max_threads = max_block_threads;
  static constexpr int min_blocks = 1;         // that an SM must have the registers for
  static constexpr bool awaits_itself = false; // the job calls await_earlier_kernels()
  static constexpr bool is_cooperative = false;
};

// What the card allows one kernel. Limits also has resident_blocks(threads): the blocks that run at once.
struct kernel_limits {
  int sms = 0;
  int max_threads = 0;
  int cluster_blocks = 1; // the grid must be a multiple of this
};

GRIDFOLD_HOST_DEVICE fault check_request(const launch_request& request, const kernel_limits& limits) {
  if (request.threads < 0 || request.threads > limits.max_threads) {
    return fault(cudaErrorInvalidConfiguration, "threads(", request.threads,
                 ") is outside this kernel's limit of 1 to ", limits.max_threads, " threads a block");
  }
  if (request.blocks < 0 || request.max_blocks < 0) {
    return fault(cudaErrorInvalidConfiguration, "blocks() and max_blocks() must not be negative");
  }
  if (request.max_blocks > 0 && request.blocks > request.max_blocks) {
    return fault(cudaErrorInvalidConfiguration, "blocks(", request.blocks, ") is more than max_blocks(",
                 request.max_blocks, ")");
  }
  return {};
}

inline bool leaves_shape_open(const launch_request& request) {
  return request.threads == 0 && request.blocks == 0 && request.max_blocks == 0;
}

// The blocks that the request allows, given how many would be best.
GRIDFOLD_HOST_DEVICE int granted_blocks(const launch_request& request, int64_t best) {
  if (request.blocks > 0) return request.blocks;
  return static_cast<int>(clamp<int64_t>(best, 1, request.max_blocks > 0 ? request.max_blocks : 0x7fffffff));
}

GRIDFOLD_HOST_DEVICE fault check_resident(launch_shape shape, int resident, size_t shared_bytes) {
  if (shape.blocks <= resident) return {};
  return fault(cudaErrorCooperativeLaunchTooLarge, "a cooperative grid of ", shape.blocks, " blocks of ", shape.threads,
               " threads with ", shared_bytes,
               " bytes of dynamic shared memory does not fit: the limit for this kernel on this device is ", resident,
               " blocks");
}

GRIDFOLD_HOST_DEVICE fault null_workspace() {
  return fault(cudaErrorInvalidValue, "the workspace is null, or has been moved from");
}

GRIDFOLD_HOST_DEVICE fault check_workspace_home(cudaMemoryType type, int home, int current) {
  if (type != cudaMemoryTypeDevice && type != cudaMemoryTypeManaged) {
    return fault(cudaErrorInvalidValue, "the workspace is not in device memory");
  }
  if (type == cudaMemoryTypeManaged || home == current) return {};
  return fault(cudaErrorInvalidDevice, "the workspace belongs to device ", home, ", but the current device is ",
               current);
}

GRIDFOLD_HOST_DEVICE fault too_small(workspace_ref workspace, size_t needed_slots) {
  return fault(cudaErrorInvalidValue, "this launch needs a workspace of ", workspace_layout::bytes_for(needed_slots),
               " bytes, but it has ", workspace.size());
}

// Shrinks a chosen grid to what the workspace serves, at `block_slots` for each block. It must serve `least_blocks`.
GRIDFOLD_HOST_DEVICE fault fit_workspace(int least_blocks, workspace_ref workspace, size_t block_slots, int& blocks) {
  const workspace_layout layout(workspace);
  if (workspace.data() == nullptr) return null_workspace();
  if (!layout.is_aligned()) return fault(cudaErrorInvalidValue, "the workspace is not 16-byte aligned");
  const size_t needed = grid_slots(least_blocks, block_slots);
  if (!layout.holds(needed)) return too_small(workspace, needed);
  blocks = static_cast<int>(layout.blocks_served(blocks, block_slots));
  return {};
}

// The same for a cooperative grid's exchange, which takes its slots for 32 blocks at a time.
GRIDFOLD_HOST_DEVICE fault fit_exchange(int least_blocks, workspace_ref workspace, size_t block_slots, int& blocks) {
  GRIDFOLD_DETAIL_TRY(
      fit_workspace(least_blocks > 1 ? in_whole_pages(least_blocks) : 1, workspace, block_slots, blocks));
  if (!workspace_layout(workspace).holds(exchange_slots(blocks, block_slots)))
    blocks = max_of<int>(blocks - blocks % slot_page::slots, 1);
  return {};
}

// For code that uses the fixed part alone.
GRIDFOLD_HOST_DEVICE fault check_workspace_header(workspace_ref workspace) {
  int blocks = 1;
  return fit_workspace(1, workspace, 1, blocks);
}

// Rounds up to whole warps.
GRIDFOLD_HOST_DEVICE int whole_warps(int threads) { return divide_up<int>(threads, warp_size) * int{warp_size}; }

} // namespace gridfold::detail
