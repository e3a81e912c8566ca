// Launches a job from the device, as a tail launch, within the program's budget and the workspace's.
//
// The tail launches of one grid run one after another, each with its own tail launches before the next. So any
// number of threads may launch on one workspace, and it still serves one kernel at a time.
#pragma once

#include <gridfold/arch/limits.cuh>

#include <gridfold/arch/tail_launch.cuh>
#include <gridfold/child/arguments.cuh>
#include <gridfold/segments/launch.cuh>

#include <cuda_runtime.h>

namespace gridfold::detail {

namespace tuning {

// A child cannot ask for its occupancy cheaply, so it takes about this many threads an SM at most.
inline constexpr int child_threads_per_sm = 1024;

} // namespace tuning

// A ceiling that any card can run: a child does not query its occupancy.
struct child_limits : kernel_limits {
  [[nodiscard]] GRIDFOLD_DEVICE int resident_blocks(int threads) const {
    return sms * divide_up(tuning::child_threads_per_sm, threads);
  }
};

template <class Segments>
GRIDFOLD_DEVICE bool has_private_array(const Segments& segments) {
  bool found = false;
  detail::each_array(segments, [&](const auto& array) { found |= detail::reads_private(array); });
  if constexpr (!is_fixed<Segments>) found |= detail::reads_private(segments.count);
  return found;
}

// A job, and then the continuation, in the first thread of the block that ends last.
template <class Job, class Continuation>
struct continued_job : Job {
  mutable Continuation continuation;

  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    Job::run(workspace);
    block_scope::sync(); // the block's results come before its ticket
    if (threadIdx.x != 0) return;
    __threadfence();
    if (take_ticket(workspace_layout(workspace).header().ticket[1], gridDim.x) != gridDim.x - 1) return;
    __threadfence();
    if constexpr (cuda::std::is_invocable_v<Continuation&>) {
      continuation();
    } else {
      static_assert(always_false<Continuation>,
                    "gridfold: the continuation of a segmented call must be a callable f()");
    }
  }
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Job>
__global__ void __launch_bounds__(max_block_threads)
    child_kernel(const Job job, const workspace_ref workspace, uint32_t own_budget) {
  assume_plain_launch<Job::needs::threads>();
  if (blockIdx.x == 0 && threadIdx.x == 0) child_account(workspace).release(own_budget);
  job.run(workspace);
}

// `checked` is what the caller's own look at the arguments found. The job is a copy, so that its plan() may keep what
// the kernel needs.
template <class Job>
GRIDFOLD_DEVICE fault launch_child(Job job, workspace_ref workspace, const launch_request& request,
                                   bool private_pointer, const fault& checked) {
  // A child cannot raise its limit of 48 KB of shared memory, and needs some of that for the block's totals.
  constexpr size_t warps =
      min_of<size_t>((40 << 10) / max_of<size_t>(Job::needs::warp_shared_bytes, 1), max_block_warps);
  const child_limits limits{{static_cast<int>(sm_count()), static_cast<int>(warps * warp_size), 1}};
  launch_shape shape;
  uint32_t own_budget = 0;
  const auto prepare = [&]() -> fault {
    own_budget = child_account(workspace).budget(); // the plan hides this load
    GRIDFOLD_DETAIL_TRY(checked);
    GRIDFOLD_DETAIL_TRY(job.check());
    return job.plan(request, limits, workspace, shape);
  };
  GRIDFOLD_DETAIL_TRY(detail::check_call<Job>(workspace, private_pointer, prepare));

  const child_account account(workspace);
  GRIDFOLD_DETAIL_TRY(account.reserve(own_budget));
  const size_t shared_bytes = Job::needs::warp_shared_bytes * (shape.threads / warp_size);
  const cudaError_t code =
      detail::tail_launch(child_kernel<Job>, shape.blocks, shape.threads, shared_bytes, job, workspace, own_budget);
  if (code == cudaSuccess) return {};
  account.release(own_budget);
  return account.refuse(child_error::runtime, code);
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold::detail
