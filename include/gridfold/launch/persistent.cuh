// launch_persistent: a cooperative launch of the caller's kernel.
#pragma once

#include <gridfold/launch/workspace.cuh>

#include <type_traits>
#include <utility>

namespace gridfold {
namespace detail {

namespace tuning {

// Estimates for an H100 SXM. An exchange slows as blocks are added, so an SM gets few, large ones.
inline constexpr int min_persistent_threads = 256;
inline constexpr int persistent_threads_per_sm = 1024;

} // namespace tuning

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
    threads = min_of(threads, limits.max_threads);
    while (threads >= 2 * int{warp_size} && limits.resident_blocks(threads) < request.blocks) {
      threads = threads / (2 * int{warp_size}) * int{warp_size};
    }
  }

  const int resident = limits.resident_blocks(threads);
  int64_t best = min_of(resident, limits.sms * divide_up(tuning::persistent_threads_per_sm, threads));
  if (request.work_items >= 0) best = min_of(best, divide_up<int64_t>(request.work_items, threads));
  int blocks = granted_blocks(request, best);
  if (blocks % limits.cluster_blocks != 0) {
    if (request.blocks > 0 || (request.max_blocks > 0 && request.max_blocks < limits.cluster_blocks)) {
      return fault(cudaErrorInvalidConfiguration, "this kernel's grid must be a multiple of its cluster size, ",
                   limits.cluster_blocks);
    }
    blocks = max_of(blocks / limits.cluster_blocks, 1) * limits.cluster_blocks;
  }
  GRIDFOLD_DETAIL_TRY(check_resident({blocks, threads}, resident, request.shared_bytes));
  shape = {blocks, threads};
  return {};
}

inline namespace GRIDFOLD_DETAIL_ABI {

// The workspace that a kernel's argument is, if it is one.
template <class Param, class Arg>
cuda::std::optional<workspace_use> workspace_in([[maybe_unused]] const Arg& argument) {
  if constexpr (std::is_same_v<std::remove_cv_t<Param>, workspace_ref> &&
                std::is_convertible_v<const Arg&, workspace_ref>) {
    return workspace_use(argument);
  } else {
    return {};
  }
}

// Checks each workspace, and gives the status of launch(), behind their last launches.
template <class Launch>
status with_workspaces(cudaStream_t, const Launch& launch) {
  return launch();
}
template <class Launch, class... Rest>
status with_workspaces(cudaStream_t stream, const Launch& launch, const cuda::std::optional<workspace_use>& first,
                       const Rest&... rest) {
  if (first) GRIDFOLD_DETAIL_TRY(check_workspace_device(first->ref(), stream));
  return detail::in_stream_order(first.value_or(workspace_use{}), stream,
                                 [&] { return detail::with_workspaces(stream, launch, rest...); });
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Sets `shape` to what launch_persistent would use, and launches nothing.
template <class... Params>
status plan_persistent(void (*kernel)(Params...), const launch_options& options, launch_shape& shape) {
  detail::kernel_handle handle(kernel, request_of(options).shared_bytes, 0);
  GRIDFOLD_DETAIL_TRY(handle.open_cooperative(request_of(options).stream));
  return handle.outcome_of(detail::plan_persistent_grid(request_of(options), handle, shape));
}

/// Launches the kernel as a cooperative grid, so that it can call all_reduce on the grid. The shape is the fastest
/// legal one that the options allow. It neither allocates nor waits, and can be captured in a graph.
template <class... Params, class... Args>
status launch_persistent(void (*kernel)(Params...), const launch_options& options, Args&&... args) {
  static_assert(
      sizeof...(Params) == sizeof...(Args),
      "gridfold: call launch_persistent(kernel, options, arguments...) with one argument for each of the kernel's");
  if constexpr (sizeof...(Params) == sizeof...(Args)) {
    const detail::launch_request& request = request_of(options);
    detail::kernel_handle handle(kernel, request.shared_bytes, 0);
    launch_shape shape;
    GRIDFOLD_DETAIL_TRY(handle.open_cooperative(request.stream));
    GRIDFOLD_DETAIL_TRY(handle.outcome_of(detail::plan_persistent_grid(request, handle, shape)));
    const auto launch = [&] {
      return handle.launch(detail::launch_kind::cooperative, shape, request.stream, std::forward<Args>(args)...);
    };
    return detail::with_workspaces(request.stream, launch, detail::workspace_in<Params>(args)...);
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
