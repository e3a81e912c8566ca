// The kernel that runs every host launcher's job, and its launch. A job has the arguments, `needs`, plan() and run().
#pragma once

#include <gridfold/arch/limits.cuh>
#include <gridfold/launch/arguments.cuh>
#include <gridfold/launch/workspace.cuh>
#include <gridfold/verbs/input.cuh>

namespace gridfold::detail {

namespace tuning {

// The most that a lean kernel keeps for each of the items that a thread has in flight.
inline constexpr size_t max_lean_bytes = 32;

} // namespace tuning

// The library's own kernels have one dimension, which spares them a fifth of a small job's time.
// Threads is the size of their blocks, or zero if the plan chooses it.
template <int Threads>
GRIDFOLD_DEVICE void assume_plain_launch() {
  __builtin_assume(blockDim.y == 1 && blockDim.z == 1 && gridDim.y == 1 && gridDim.z == 1);
  __builtin_assume(threadIdx.y == 0); // one by one: nvcc ignores these when they are joined
  __builtin_assume(threadIdx.z == 0);
  __builtin_assume(blockIdx.y == 0);
  __builtin_assume(blockIdx.z == 0);
  if constexpr (Threads > 0) __builtin_assume(blockDim.x == Threads);
}

GRIDFOLD_DEVICE void* dynamic_shared_memory() {
  extern __shared__ uint4 gridfold_dynamic_shared[];
  return gridfold_dynamic_shared;
}

// Whether the library's kernels may hand the items to any thread, and keep several states in each.
template <class R>
inline constexpr bool folds_directly = R::commutative && sizeof(state_t<R>) <= tuning::max_lean_bytes;

// Whether a lean job may stand in for the general one, where the sizes allow.
template <class Range, class Op>
inline constexpr bool has_lean_jobs =
    folds_directly<reducer_for_t<Range, Op>> && !is_count_in_memory<typename Range::count_type>;

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Job>
__global__ void __launch_bounds__(Job::needs.max_threads,
                                  min_of(Job::needs.min_blocks, max_bound_threads / Job::needs.max_threads))
    job_kernel(const Job job, const workspace_ref workspace) {
  assume_plain_launch<Job::needs.threads>();
  if constexpr (!Job::needs.awaits_itself) await_earlier_kernels();
  job.run(workspace);
}

// The caller has checked the job's arguments. The job is a copy, so that its plan() may keep what the kernel needs.
template <class Job>
status launch_job(Job job, workspace_ref workspace, const launch_request& request) {
  kernel_handle handle(job_kernel<Job>, 0, Job::needs.warp_shared_bytes);
  launch_shape shape;
  GRIDFOLD_DETAIL_TRY(check_workspace_device(workspace, request.stream));
  GRIDFOLD_DETAIL_TRY(handle.open());
  GRIDFOLD_DETAIL_TRY(handle.outcome_of(job.plan(request, handle, workspace, shape)));
  launch_kind kind = request.dependent_launch ? launch_kind::early : launch_kind::plain;
  if (Job::needs.is_cooperative) kind = launch_kind::cooperative;
  return handle.launch(kind, shape, request.stream, job, workspace);
}

} // namespace GRIDFOLD_DETAIL_ABI

} // namespace gridfold::detail
