// launch_persistent: a cooperative launch of the caller's kernel.
#pragma once

#include <gridfold/launch/workspace.cuh>

#include <type_traits>
#include <utility>

namespace gridfold {
namespace detail {
inline namespace GRIDFOLD_DETAIL_ABI {

template <class Param, class Arg>
status check_argument([[maybe_unused]] const Arg& argument, [[maybe_unused]] cudaStream_t stream) {
  if constexpr (std::is_same_v<std::remove_cv_t<Param>, workspace_ref> &&
                std::is_convertible_v<const Arg&, workspace_ref>) {
    return check_workspace_device(argument, stream);
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Sets `shape` to what launch_persistent would use, and launches nothing.
template <class... Params>
status plan_persistent(void (*kernel)(Params...), const launch_options& options, launch_shape& shape) {
  detail::kernel_handle handle(kernel, request_of(options).shared_bytes, 0);
  GRIDFOLD_DETAIL_TRY(handle.open());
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
    for (const status& checked : {status(), detail::check_argument<Params>(args, request.stream)...}) {
      GRIDFOLD_DETAIL_TRY(checked);
    }
    detail::kernel_handle handle(kernel, request.shared_bytes, 0);
    launch_shape shape;
    GRIDFOLD_DETAIL_TRY(handle.open());
    GRIDFOLD_DETAIL_TRY(handle.outcome_of(detail::plan_persistent_grid(request, handle, shape)));
    return handle.launch(detail::launch_kind::cooperative, shape, request.stream, std::forward<Args>(args)...);
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
