// launch_reduce and launch_segmented_reduce.
#pragma once

#include <gridfold/launch/abi.cuh>
#include <gridfold/launch/shortcut_jobs.cuh>
#include <gridfold/launch/workspace.cuh>

namespace gridfold {
namespace detail {
inline namespace GRIDFOLD_DETAIL_ABI {

template <reduce_method Method, class Job>
__global__ void __launch_bounds__(Job::needs.max_threads,
                                  lesser(Job::needs.min_blocks, max_bound_threads / Job::needs.max_threads))
    job_kernel(const Job job, const workspace_ref workspace) {
  assume_plain_launch<Job::needs.threads>();
  if constexpr (!Job::needs.awaits_itself) await_earlier_kernels();
  job.template run<Method>(workspace);
}

// The caller has checked the job's arguments. The job is a copy, so that its plan() may keep what the kernel needs.
template <reduce_method Method, class Job>
status launch_job(Job job, workspace_ref workspace, const launch_request& request) {
  kernel_handle handle(job_kernel<Method, Job>, 0, Job::needs.warp_shared_bytes);
  launch_shape shape;
  GRIDFOLD_DETAIL_TRY(check_workspace_device(workspace, request.stream));
  GRIDFOLD_DETAIL_TRY(handle.open());
  GRIDFOLD_DETAIL_TRY(handle.outcome_of(job.plan(request, handle, workspace, shape)));
  launch_kind kind = request.dependent_launch ? launch_kind::early : launch_kind::plain;
  if (Method == reduce_method::grid_sync) kind = launch_kind::cooperative;
  return handle.launch(kind, shape, request.stream, job, workspace);
}

// Launches the job in a single pass: through the first of the shortcuts that suits it, or else as it is.
template <class Shortcut = void, class... Others, class Job>
status launch_leanest(const Job& job, workspace_ref workspace, const launch_request& request) {
  if constexpr (cuda::std::is_void_v<Shortcut>) {
    return launch_job<reduce_method::single_pass>(job, workspace, request);
  } else {
    if constexpr (Shortcut::applies) {
      if (Shortcut::suits(job, request, workspace))
        return launch_job<reduce_method::single_pass>(Shortcut{job}, workspace, request);
    }
    return launch_leanest<Others...>(job, workspace, request);
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Reduces a range with one kernel, and hands the result to `out`: a pointer to device memory, or a callable
/// f(result) that one thread runs. It neither allocates nor waits, and can be captured in a graph.
/// On failure nothing is launched. The same launch gives the same bits, except float sums by the atomic method.
template <class Items, class Op, class Out>
status launch_reduce(const Items& items, const Op& op, Out out, workspace_ref workspace,
                     const launch_options& options = {}) {
  if constexpr (detail::check_host_range<Items>()) {
    using op_type = detail::op_into_t<Items, Op, Out>;
    using job_type = detail::array_job<Items, op_type, Out>;
    const job_type job{items, detail::op_into<Items, Out>(op), out};
    const detail::launch_request& request = request_of(options);
    GRIDFOLD_DETAIL_TRY(job.check(request));
    if constexpr (detail::can_combine_atomically<typename job_type::reducer>()) {
      if (request.method == reduce_method::atomic)
        return detail::launch_job<reduce_method::atomic>(job, workspace, request);
    }
    if (request.method == reduce_method::grid_sync)
      return detail::launch_job<reduce_method::grid_sync>(job, workspace, request);
    return detail::launch_leanest<detail::short_array_job<Items, op_type, Out>>(job, workspace, request);
  } else {
    return {};
  }
}

/// Reduces each segment of a range with one kernel, dividing the work evenly whatever the lengths. `out` is a pointer
/// to one result per segment, or a callable f(segment, result). Otherwise as launch_reduce.
template <class Items, class Segments, class Op, class Out>
status launch_segmented_reduce(const Items& items, const Segments& segments, const Op& op, Out out,
                               workspace_ref workspace, const launch_options& options = {}) {
  if constexpr (detail::check_host_range<Items>() && detail::check_segmented<Items, Segments>()) {
    using op_type = detail::op_into_t<Items, Op, Out>;
    const detail::segment_job<Items, Segments, op_type, Out> job{items, segments, detail::op_into<Items, Out>(op), out};
    GRIDFOLD_DETAIL_TRY(job.check(request_of(options)));
    return detail::launch_leanest<detail::short_segment_job<Items, Segments, op_type, Out>,
                                  detail::long_segment_job<Items, Segments, op_type, Out>>(job, workspace,
                                                                                           request_of(options));
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
