// The kernel that runs every host launcher's job, and its launch. A job has the arguments, `needs`, plan() and run().
#pragma once

#include <gridfold/arch/limits.cuh>
#include <gridfold/arch/memory.cuh>
#include <gridfold/input/input.cuh>
#include <gridfold/launch/arguments.cuh>
#include <gridfold/launch/workspace.cuh>

namespace gridfold::detail {

namespace tuning {

// The most that a specialised kernel keeps for each of the items that a thread has in flight.
inline constexpr size_t max_specialised_bytes = 32;

} // namespace tuning

// The library's own kernels have one dimension, which spares them a fifth of a small job's time.
// Threads is the size of their blocks, or zero if the plan chooses it.
template <int Threads>
GRIDFOLD_DEVICE void assume_plain_launch() {
  const dim3 block = blockDim, grid = gridDim; // to clang, reading these within an assumption is a side effect
  const uint3 thread = threadIdx, own_block = blockIdx;
  __builtin_assume(block.y == 1 && block.z == 1 && grid.y == 1 && grid.z == 1);
  __builtin_assume(thread.y == 0); // one by one: nvcc ignores these when they are joined
  __builtin_assume(thread.z == 0);
  __builtin_assume(own_block.y == 0);
  __builtin_assume(own_block.z == 0);
  if constexpr (Threads > 0) __builtin_assume(block.x == Threads);
}

template <class R>
using has_hidden_state = cuda::std::bool_constant<R::hides_state>;

// Whether the library's kernels may hand the items to any thread, and keep several states in each.
// It chooses kernels, so the host and the device must agree on it: R has not been widened, and a hidden size passes.
template <class R>
inline constexpr bool folds_directly =
    R::commutative && (sizeof(state_t<R>) <= tuning::max_specialised_bytes || any_leaf<has_hidden_state, R>);

// Whether a specialised job may stand in for the general one, where the sizes allow.
template <class Range, class Op>
inline constexpr bool has_specialised_jobs =
    folds_directly<reducer_for_t<Range, Op>> && !is_count_in_memory<typename Range::count_type>;

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Job>
__global__ void __launch_bounds__(Job::needs::max_threads,
                                  min_of(Job::needs::min_blocks, max_bound_threads / Job::needs::max_threads))
    job_kernel(const Job job, const workspace_ref workspace) {
  assume_plain_launch<Job::needs::threads>();
  if constexpr (!Job::needs::awaits_itself) await_earlier_kernels();
  job.run(workspace);
}

template <class Job>
__global__ void __launch_bounds__(Job::own_slots) slots_kernel() {}

// Host code sees only a stand-in for a __device__ lambda, so it cannot tell the accumulator of a job that has one as
// its operator or its `out`. The device's compiler can, and tells it by the launch bounds of a kernel that never runs.
template <class Job>
status learn_slots([[maybe_unused]] Job& job) {
  if constexpr (is_device_lambda<decltype(job.out)> || any_leaf<has_hidden_state, typename Job::reducer>) {
    cudaFuncAttributes attributes{};
    GRIDFOLD_DETAIL_TRY(
        from_cuda(cudaFuncGetAttributes(&attributes, slots_kernel<Job>), "loading a kernel for this device"));
    job.slots = attributes.maxThreadsPerBlock;
  }
  return {};
}

// The caller has checked the job's arguments. The job is a copy, so that its plan() may keep what the kernel needs.
template <class Job>
status launch_job(Job job, const workspace_use& workspace, const launch_request& request,
                  size_t warp_shared_bytes = Job::needs::warp_shared_bytes) {
  kernel_handle handle(job_kernel<Job>, 0, warp_shared_bytes);
  launch_shape shape;
  GRIDFOLD_DETAIL_TRY(check_workspace_device(workspace.ref(), request.stream));
  GRIDFOLD_DETAIL_TRY(Job::needs::is_cooperative ? handle.open_cooperative(request.stream) : handle.open());
  GRIDFOLD_DETAIL_TRY(handle.outcome_of(job.plan(request, handle, workspace.ref(), shape)));
  const launch_kind kind = Job::needs::is_cooperative ? launch_kind::cooperative : ordinary_launch(request);
  return detail::in_stream_order(workspace, request.stream,
                                 [&] { return handle.launch(kind, shape, request.stream, job, workspace.ref()); });
}

} // namespace GRIDFOLD_DETAIL_ABI

} // namespace gridfold::detail
