// Chooses launch shapes. It is plain arithmetic on facts about the card, the kernel and the workspace, so it runs
// on the host, on the device and in tests without a GPU.
#pragma once

#include <gridfold/core/status.cuh>
#include <gridfold/detail/workspace_layout.cuh>
#include <gridfold/launch/options.cuh>
#include <gridfold/launch/tuning.cuh>

namespace gridfold::detail {

// How a job's kernel is to be built.
struct kernel_needs {
  size_t warp_shared_bytes = 0; // dynamic
  int threads = 0;              // in every block, or zero if the plan chooses
  int max_threads = max_block_threads;
  int min_blocks = 1;         // that an SM must have the registers for
  bool awaits_itself = false; // the job calls await_earlier_kernels()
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

GRIDFOLD_ONE_SIDED
template <class Limits>
GRIDFOLD_HOST_DEVICE fault plan_persistent_grid(const launch_request& request, const Limits& limits,
                                                launch_shape& shape) {
  GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
  int threads = request.threads;
  if (threads == 0) {
    threads = tuning::persistent_threads_per_sm;
    while (request.work_items >= 0 && threads > tuning::min_persistent_threads &&
           request.work_items <= int64_t{limits.sms} * (threads / 2)) {
      threads /= 2;
    }
    threads = lesser(threads, limits.max_threads);
    while (threads >= 2 * int{warp_size} && limits.resident_blocks(threads) < request.blocks) {
      threads = threads / (2 * int{warp_size}) * int{warp_size};
    }
  }

  const int resident = limits.resident_blocks(threads);
  int64_t best = lesser(resident, limits.sms * divide_up(tuning::persistent_threads_per_sm, threads));
  if (request.work_items >= 0) best = lesser(best, divide_up<int64_t>(request.work_items, threads));
  int blocks = granted_blocks(request, best);
  if (blocks % limits.cluster_blocks != 0) {
    if (request.blocks > 0 || (request.max_blocks > 0 && request.max_blocks < limits.cluster_blocks)) {
      return fault(cudaErrorInvalidConfiguration, "this kernel's grid must be a multiple of its cluster size, ",
                   limits.cluster_blocks);
    }
    blocks = greater(blocks / limits.cluster_blocks, 1) * limits.cluster_blocks;
  }
  GRIDFOLD_DETAIL_TRY(check_resident({blocks, threads}, resident, request.shared_bytes));
  shape = {blocks, threads};
  return {};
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

// Shrinks a chosen grid to what the workspace serves, at `block_slots` for each block. It must serve `least_blocks`.
GRIDFOLD_HOST_DEVICE fault fit_workspace(int least_blocks, workspace_ref workspace, size_t block_slots, int& blocks) {
  const workspace_layout layout(workspace);
  if (workspace.data() == nullptr) return null_workspace();
  if (!layout.is_aligned()) return fault(cudaErrorInvalidValue, "the workspace is not 16-byte aligned");
  const size_t needed = grid_slots(least_blocks, block_slots);
  if (!layout.holds(needed)) {
    return fault(cudaErrorInvalidValue, "this launch needs a workspace of ", workspace_layout::bytes_for(needed),
                 " bytes, but it has ", workspace.size());
  }
  blocks = static_cast<int>(layout.blocks_served(blocks, block_slots));
  return {};
}

// For code that uses the fixed part alone.
GRIDFOLD_HOST_DEVICE fault check_workspace_header(workspace_ref workspace) {
  int blocks = 1;
  return fit_workspace(1, workspace, 1, blocks);
}

// The library's own kernels have whole warps.
GRIDFOLD_HOST_DEVICE int whole_warps(int threads) { return divide_up<int>(threads, warp_size) * int{warp_size}; }

// `items` is negative if only the device knows it. A thread loads a chunk of items at a time, and up to a batch of
// chunks at once.
GRIDFOLD_ONE_SIDED
template <class Limits>
GRIDFOLD_HOST_DEVICE fault plan_array(const launch_request& request, const Limits& limits, int64_t items,
                                      int chunk_items, int batch, launch_shape& shape) {
  GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
  if (items < 0) items = request.work_items;
  const int64_t chunks = items < 0 ? int64_t{1} << 40 : items / chunk_items;
  const int64_t batches = divide_up<int64_t>(chunks, batch);
  const bool alone = batches <= tuning::array_threads;
  const bool one_round = batches <= int64_t{limits.sms} * tuning::one_round_threads_per_sm;

  int threads = one_round ? tuning::array_threads : tuning::large_array_threads;
  if (alone ? batches <= tuning::small_array_threads : chunks <= int64_t{limits.sms} * tuning::small_array_threads) {
    threads = tuning::small_array_threads;
  }
  threads = lesser(request.threads > 0 ? whole_warps(request.threads) : threads, limits.max_threads);

  // Every SM gets a block before any thread gets a second chunk.
  int64_t best =
      greater(lesser<int64_t>(divide_up<int64_t>(chunks, threads), limits.sms), divide_up<int64_t>(batches, threads));
  if (alone && batches <= threads) best = 1;
  if (!one_round) best = limits.sms * divide_up(tuning::large_array_threads_per_sm, threads);
  if (request.method != reduce_method::grid_sync) {
    shape = {granted_blocks(request, best), threads};
    return {};
  }
  const int resident = limits.resident_blocks(threads);
  shape = {granted_blocks(request, lesser<int64_t>(best, lesser(resident, 2 * limits.sms))), threads};
  return check_resident(shape, resident, 0);
}

// An array in one round: each block takes `batch` rows, a row being a chunk for each thread.
struct round_plan {
  int batch, blocks;
};

// One block takes all if it can. Beyond that, every SM gets a row before any block gets a second.
inline round_plan plan_one_round(int chunks, int most_batch, int sms) {
  const int rows = divide_up(chunks, tuning::array_threads);
  if (rows <= most_batch) return {most_batch, 1};
  const int batch = lesser(divide_up(rows, sms), most_batch);
  return {batch, divide_up(rows, batch)};
}

// Beside a grid that fills over half of the card, but not all of it, only part of a like one can be set up early.
// On an H100 that is up to 0.8 us slower than setting up none.
inline bool crowds_its_like(int blocks, int resident) { return 2 * blocks > resident && 8 * blocks < 7 * resident; }

// `steps` is the items plus the segments, or negative if only the device knows it. Warps are whole.
GRIDFOLD_ONE_SIDED
template <class Limits>
GRIDFOLD_HOST_DEVICE fault plan_segments(const launch_request& request, const Limits& limits, int64_t steps,
                                         int64_t least_warps, launch_shape& shape) {
  GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
  const bool large = steps < 0 || steps >= tuning::min_steps_per_warp * limits.sms * max_block_warps;
  const int asked = request.threads > 0
                        ? request.threads
                        : lesser(large ? +tuning::large_segment_threads : +tuning::segment_threads, limits.max_threads);
  const int threads = whole_warps(asked);
  const int warps = threads / int{warp_size};
  int64_t best = limits.resident_blocks(threads);
  if (steps >= 0)
    best = lesser(best, divide_up<int64_t>(greater(divide_up(steps, tuning::min_steps_per_warp), least_warps), warps));
  shape = {granted_blocks(request, best), threads};
  return {};
}

// For long segments: the size of the blocks, and how many would help with giants. A thread loads `batch` chunks at
// once.
inline launch_shape plan_helpers(int64_t chunks, int batch, int64_t segments) {
  const int threads =
      chunks / segments < tuning::min_wide_segment_chunks ? tuning::segment_threads / 2 : tuning::segment_threads;
  return {static_cast<int>(clamp<int64_t>(chunks / batch, threads, tuning::helper_threads) / threads), threads};
}

// The lanes that share a segment of this length, as a power of two up to a warp.
GRIDFOLD_HOST_DEVICE int direct_lanes_log2(int64_t length) {
  int log2 = 0;
  while (log2 < 5 && (int64_t{tuning::direct_batch} << log2) < length) ++log2;
  return log2;
}

// A block is `depth` rows of `width` threads, and reduces a strip of `width` columns. If there are too few strips to
// fill the card, each is split by rows among `splits` blocks.
struct column_plan {
  int width, depth, splits;
  int64_t strips;
  launch_shape shape;
};

GRIDFOLD_HOST_DEVICE column_plan plan_columns(int64_t rows, int64_t columns, int threads, int blocks) {
  // A strip is as wide as it can be while all blocks have one, and while threads have enough rows.
  int64_t width = tuning::max_split_strip;
  while (width < threads && (columns / (2 * width) >= blocks || rows < threads / width * tuning::min_rows_per_thread)) {
    width *= 2;
  }
  width = clamp<int64_t>(columns, 1, lesser<int64_t>(width, threads));
  if (columns % width != 0) width = divide_up(columns, divide_up(columns, width)); // equal strips, none nearly empty

  const int64_t strips = divide_up(columns, width);
  const auto depth = static_cast<int>(clamp<int64_t>(rows, 1, threads / width));
  const auto splits = static_cast<int>(clamp<int64_t>(rows / (int64_t{depth} * tuning::min_rows_per_thread), 1,
                                                      greater<int64_t>(blocks / greater<int64_t>(strips, 1), 1)));
  const auto grid = static_cast<int>(clamp<int64_t>(strips * splits, 1, blocks));
  return {static_cast<int>(width), depth, splits, strips, {grid, static_cast<int>(width) * depth}};
}

} // namespace gridfold::detail
