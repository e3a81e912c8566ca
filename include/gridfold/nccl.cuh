// launch_all_reduce: one result over the items of every rank of an NCCL communicator. Link the program with NCCL.
//
// Each rank reduces its items to a partial, NCCL gathers the partials in rank order, and each rank merges them all with
// the same launch, which gives the same bits.
#pragma once

#include <gridfold/gridfold.cuh>

#include <nccl.h>

#include <thread>

namespace gridfold {
namespace detail {

inline status from_nccl(ncclResult_t code, const char* call) {
  if (code == ncclSuccess) return {};
  const bool misuse = code == ncclInvalidArgument || code == ncclInvalidUsage;
  return fault(misuse ? cudaErrorInvalidValue : cudaErrorUnknown, call, " failed with NCCL error ",
               static_cast<int>(code), ": ", ncclGetErrorString(code));
}

// A communicator that does not block may return before its work is on the stream.
inline status when_enqueued(ncclComm_t comm, ncclResult_t code, const char* call) {
  while (code == ncclInProgress) {
    std::this_thread::yield();
    GRIDFOLD_DETAIL_TRY(from_nccl(ncclCommGetAsyncError(comm, &code), "ncclCommGetAsyncError"));
  }
  return from_nccl(code, call);
}

// Sets how many ranks there are, if the communicator is for the current device.
inline status count_ranks(ncclComm_t comm, int& ranks) {
  int own = 0;
  int current = 0;
  GRIDFOLD_DETAIL_TRY(from_nccl(ncclCommCount(comm, &ranks), "ncclCommCount"));
  GRIDFOLD_DETAIL_TRY(from_nccl(ncclCommCuDevice(comm, &own), "ncclCommCuDevice"));
  GRIDFOLD_DETAIL_TRY(find_device(current));
  if (own == current) return {};
  return fault(cudaErrorInvalidDevice, "the communicator is for device ", own, ", but the current device is ", current);
}

// Leaves this rank's partial, and marks the place after it, the first of those to be gathered, as not yet filled.
template <class Partial>
struct leave_partial {
  Partial* own;
  GRIDFOLD_DEVICE void operator()(const Partial& partial) const {
    own[0] = partial;
    own[1].positions = -1;
  }
};

// Within a group call NCCL holds its work back, so the merge would run before the gather. Only the device can see that.
struct require_gathered {
  template <class Partial>
  GRIDFOLD_HOST_DEVICE Partial operator()(const Partial& partial) const {
#ifdef __CUDA_ARCH__
    if (GRIDFOLD_UNLIKELY(partial.positions < 0))
      fail("gridfold: launch_all_reduce must not be called between ncclGroupStart and ncclGroupEnd\n");
#endif
    return partial;
  }
};

} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Reduces the items of every rank, in rank order, and hands the result to each rank's `out`, with the same bits.
/// Every rank calls it, from a thread of its own and outside any NCCL group call, with the same types and operator.
/// A rank may have no items. It runs on the stream of `options`, and can be captured in a graph.
template <class Items, class Op, class Out>
status launch_all_reduce(ncclComm_t comm, const Items& items, const Op& op, Out out, workspace_ref workspace,
                         const launch_options& options = {}) {
  if constexpr (detail::check_host_range<Items>()) {
    const auto widened = detail::op_into<Items, Out>(op);
    const auto own_op = gridfold::partial(widened);
    using partial = result_t<decltype(own_op), detail::staged_t<Items>>;
    constexpr size_t room = sizeof(detail::workspace_header::scratch);
    constexpr int most_ranks = room / sizeof(partial) - 1;
    cudaStream_t stream = request_of(options).stream;
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM // to NCCL, which was compiled apart, null is the legacy stream
    if (stream == nullptr) stream = cudaStreamPerThread;
#endif

    int ranks = 0;
    GRIDFOLD_DETAIL_TRY(detail::count_ranks(comm, ranks));
    GRIDFOLD_DETAIL_TRY(detail::check_out(out));
    GRIDFOLD_DETAIL_TRY(detail::check_workspace_header(workspace));
    if (ranks > most_ranks) {
      return detail::fault(cudaErrorNotSupported, "a workspace holds this operator's partials for up to ", most_ranks,
                           " ranks, and the communicator has ", ranks);
    }

    // A single pass leaves the scratch region alone.
    auto* own = reinterpret_cast<partial*>(detail::workspace_layout(workspace).header().scratch);
    GRIDFOLD_DETAIL_TRY(
        gridfold::launch_reduce(items, own_op, detail::leave_partial<partial>{own}, workspace, options));
    GRIDFOLD_DETAIL_TRY(detail::when_enqueued(
        comm, ncclAllGather(own, own + 1, sizeof(partial), ncclUint8, comm, stream), "ncclAllGather"));
    return gridfold::launch_reduce(
        gridfold::items(own + 1, ranks).map(detail::require_gathered{}), widened, out, workspace,
        launch_options{}.stream(stream).blocks(1).threads(detail::warp_size).dependent_launch(false));
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
