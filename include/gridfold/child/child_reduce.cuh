// launch_child_reduce and launch_child_segmented_reduce.
#pragma once

#include <gridfold/child/launch.cuh>
#include <gridfold/child/serve.cuh>

namespace gridfold {

/// Passed last to launch_child_reduce, it makes the call a request that is served together with all the others.
struct concurrent_t {};
GRIDFOLD_DETAIL_TAG concurrent_t concurrent{};

/// The size of a workspace that holds this many concurrent requests in each generation. `bytes` is the size of a
/// request's items, operator, `out` and continuation together, as objects.
GRIDFOLD_HOST_DEVICE constexpr size_t concurrent_workspace_bytes(size_t requests, size_t bytes = 80) {
  return detail::bytes_for_queue(requests * (detail::queue_units_for(bytes) + 2)); // an entry, and padding or a count
}

inline namespace GRIDFOLD_DETAIL_ABI {

/// One thread asks for a reduction that starts after the whole calling grid has ended, so it sees all that grid's
/// writes, and the caller never sees the result. One thread of the child hands the result to `out`, then runs
/// continuation(result), which may launch again on the same workspace.
///
/// Any number of a grid's threads may call with one workspace, up to its budget. On failure nothing runs, and
/// take_child_status tells the host. In a graph, another node must follow the calling kernel: CUDA does not wait for
/// the children of a graph's last node.
template <class Items, class Op, class Out, class Continuation>
GRIDFOLD_DEVICE status launch_child_reduce(const Items& items, const Op& op, Out out, workspace_ref workspace,
                                           Continuation continuation, const launch_options& options = {}) {
  if constexpr (detail::check_range<Items>()) {
    using then = detail::then<Out, Continuation>;
    const auto widened = then::op_for(op);
    const detail::array_job<Items, cuda::std::remove_const_t<decltype(widened)>, then, reduce_method::single_pass,
                            detail::dirty_slots::taken>
        job{items, widened, {out, continuation}};
    return detail::launch_child(job, workspace, request_of(options), detail::has_private_pointer(items, out),
                                detail::check_out(out));
  } else {
    return {};
  }
}

template <class Items, class Op, class Out>
GRIDFOLD_DEVICE status launch_child_reduce(const Items& items, const Op& op, Out out, workspace_ref workspace,
                                           launch_options options = {}) {
  return gridfold::launch_child_reduce(items, op, out, workspace, detail::no_continuation{}, options);
}

/// The same as a request, which joins a queue in the workspace. Once the calling grid has ended, a few launches serve
/// all its requests at once. Continuations run in any order and at the same time, and their requests are served next. A
/// result's bits do not depend on the other requests. A full queue refuses the request, and names the size needed.
template <class Items, class Op, class Out, class Continuation>
GRIDFOLD_DEVICE status launch_child_reduce(const Items& items, const Op& op, Out out, workspace_ref workspace,
                                           Continuation continuation, concurrent_t) {
  if constexpr (detail::check_range<Items>()) {
    using then = detail::then<Out, Continuation>;
    using request = detail::request<Items, decltype(then::op_for(op)), then>;
    const detail::fault checked = detail::check_call<request>(workspace, detail::has_private_pointer(items, out), [&] {
      GRIDFOLD_DETAIL_TRY(detail::check_out(out));
      return detail::check_items(items);
    });
    return checked.ok() ? detail::make_request(request{items, then::op_for(op), {out, continuation}}, workspace)
                        : checked;
  } else {
    return {};
  }
}

template <class Items, class Op, class Out>
GRIDFOLD_DEVICE status launch_child_reduce(const Items& items, const Op& op, Out out, workspace_ref workspace,
                                           concurrent_t) {
  return gridfold::launch_child_reduce(items, op, out, workspace, detail::no_continuation{}, concurrent_t{});
}

/// launch_segmented_reduce from a kernel, with the rules of launch_child_reduce. Once every result has gone to `out`,
/// one thread of the child runs continuation(), which sees them all and may launch again on the same workspace.
template <class Items, class Segments, class Op, class Out, class Continuation>
GRIDFOLD_DEVICE status launch_child_segmented_reduce(const Items& items, const Segments& segments, const Op& op,
                                                     Out out, workspace_ref workspace,
                                                     [[maybe_unused]] Continuation continuation,
                                                     const launch_options& options = {}) {
  constexpr bool is_request = cuda::std::is_same_v<Continuation, concurrent_t>;
  static_assert(!is_request,
                "gridfold: only launch_child_reduce takes gridfold::concurrent. Make a request for each segment");
  if constexpr (!is_request && detail::check_range_or_matrix<Items>() && detail::check_segment_form<Segments>()) {
    using job_type = cuda::std::conditional_t<detail::is_matrix<Items>, detail::matrix_job<Items, Segments, Op, Out>,
                                              detail::segment_job<Items, Segments, Op, Out>>;
    const job_type job{items, segments, op, out};
    const bool private_pointer = detail::has_private_pointer(items, out) || detail::has_private_array(segments);
    if constexpr (cuda::std::is_same_v<Continuation, detail::no_continuation>) {
      return detail::launch_child(job, workspace, request_of(options), private_pointer, detail::fault());
    } else {
      return detail::launch_child(detail::continued_job<job_type, Continuation>{job, continuation}, workspace,
                                  request_of(options), private_pointer, detail::fault());
    }
  } else {
    return {};
  }
}

template <class Items, class Segments, class Op, class Out>
GRIDFOLD_DEVICE status launch_child_segmented_reduce(const Items& items, const Segments& segments, const Op& op,
                                                     Out out, workspace_ref workspace, launch_options options = {}) {
  return gridfold::launch_child_segmented_reduce(items, segments, op, out, workspace, detail::no_continuation{},
                                                 options);
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
