// launch_all_reduce: one result over the items of every rank of an NCCL communicator. Link the program with NCCL.
//
// Each rank reduces its items to a partial, NCCL gathers the partials in rank order, and each rank merges them all with
// the same launch, which gives the same bits.
#pragma once

#include <gridfold/gridfold.cuh>

#include <nccl.h>

#include <chrono>
#include <thread>

namespace gridfold {
namespace detail {

inline status from_nccl(ncclResult_t code, const char* call) {
  if (code == ncclSuccess) return {};
  const bool misuse = code == ncclInvalidArgument || code == ncclInvalidUsage;
  return fault(misuse ? cudaErrorInvalidValue : cudaErrorUnknown, call, " failed with NCCL error ",
               static_cast<int>(code), ": ", ncclGetErrorString(code));
}

// Ranks that are slow to make their first call can keep the others waiting for minutes.
inline constexpr std::chrono::seconds nccl_patience{600};

// A communicator that does not block may return before its work is on the stream. poll(code) asks it again.
template <class Poll>
status when_enqueued(ncclResult_t code, const char* call, std::chrono::seconds patience, const Poll& poll) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (code == ncclInProgress) {
    if (std::chrono::steady_clock::now() > deadline)
      return fault(cudaErrorTimeout, call, " is still in progress after ", patience.count(),
                   " s. Some rank has not made the call");
    std::this_thread::yield();
    GRIDFOLD_DETAIL_TRY(from_nccl(poll(code), "ncclCommGetAsyncError"));
  }
  return from_nccl(code, call);
}

inline status when_enqueued(ncclComm_t comm, ncclResult_t code, const char* call) {
  return when_enqueued(code, call, nccl_patience, [=](ncclResult_t& now) { return ncclCommGetAsyncError(comm, &now); });
}

// Sets the communicator's device, and the current one.
inline status find_devices(ncclComm_t comm, int& own, int& current) {
  GRIDFOLD_DETAIL_TRY(from_nccl(ncclCommCuDevice(comm, &own), "ncclCommCuDevice"));
  return find_device(current);
}

// Gives the status of step() on the communicator's device, and makes the current one current again.
template <class Step>
status on_device_of(ncclComm_t comm, const Step& step) {
  int own = 0, current = 0;
  GRIDFOLD_DETAIL_TRY(find_devices(comm, own, current));
  GRIDFOLD_DETAIL_TRY(from_cuda(cudaSetDevice(own), "choosing a communicator's device"));
  const status outcome = step();
  cudaSetDevice(current);
  return outcome;
}

// Sets how many ranks there are, if the communicator is for the current device.
inline status count_ranks(ncclComm_t comm, int& ranks) {
  int own = 0, current = 0;
  GRIDFOLD_DETAIL_TRY(from_nccl(ncclCommCount(comm, &ranks), "ncclCommCount"));
  GRIDFOLD_DETAIL_TRY(find_devices(comm, own, current));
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
      fail(
          "gridfold: launch_all_reduce must not be called between ncclGroupStart and ncclGroupEnd. To drive several "
          "GPUs from one thread, pass it an array of communicators\n");
#endif
    return partial;
  }
};

inline namespace GRIDFOLD_DETAIL_ABI {

// One rank's part in a call, as its steps. The partials lie in the scratch region, which a single pass leaves alone.
template <class Items, class Op, class Out>
struct rank_call {
  // Both halves of the call must have one accumulator, so a __device__ lambda, which host code cannot see, has no say.
  using wide_op = op_into_t<cuda::std::conditional_t<is_device_lambda<Out>, void*, Out>, Op>;
  using partial_op = decltype(gridfold::partial(std::declval<wide_op>()));
  using partial = result_t<partial_op, staged_t<Items>>;
  static_assert(
      !any_leaf<has_hidden_state, reducer_for_t<Items, Op>>,
      "gridfold: host code cannot see what a __device__ lambda returns. Mark the operator __host__ __device__");

  ncclComm_t comm;
  const Items& items;
  const Op& op;
  const Out& out;
  workspace_use workspace;
  launch_options options;

  // It refuses bad arguments before anything is launched.
  [[nodiscard]] status check() const {
    constexpr size_t room = sizeof(workspace_header::scratch);
    constexpr int most_ranks = room / sizeof(partial) - 1;
    int ranks = 0;
    GRIDFOLD_DETAIL_TRY(count_ranks(comm, ranks));
    GRIDFOLD_DETAIL_TRY(detail::check_items(items));
    GRIDFOLD_DETAIL_TRY(detail::check_out(out));
    GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace.ref()));
    GRIDFOLD_DETAIL_TRY(check_workspace_device(workspace.ref(), stream()));
    if (ranks <= most_ranks) return {};
    return fault(cudaErrorNotSupported, "a workspace holds this operator's partials for up to ", most_ranks,
                 " ranks, and the communicator has ", ranks);
  }

  [[nodiscard]] status reduce() const {
    return gridfold::launch_reduce(items, gridfold::partial(widened()), leave_partial<partial>{own()}, workspace,
                                   options);
  }

  [[nodiscard]] ncclResult_t gather() const {
    return ncclAllGather(own(), own() + 1, sizeof(partial), ncclUint8, comm, stream());
  }

  [[nodiscard]] status merge() const {
    int ranks = 0;
    GRIDFOLD_DETAIL_TRY(count_ranks(comm, ranks));
    return gridfold::launch_reduce(
        gridfold::items(own() + 1, ranks).map(require_gathered{}), widened(), out, workspace,
        launch_options{}.stream(stream()).blocks(1).threads(warp_size).dependent_launch(false));
  }

  [[nodiscard]] cudaStream_t stream() const {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM // to NCCL, which was compiled apart, null is the legacy stream
    if (request_of(options).stream == nullptr) return cudaStreamPerThread;
#endif
    return request_of(options).stream;
  }

 private:
  [[nodiscard]] wide_op widened() const { return {op}; }
  [[nodiscard]] partial* own() const {
    return reinterpret_cast<partial*>(workspace_layout(workspace.ref()).header().scratch);
  }
};

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Reduces the items of every rank, in rank order, and hands the result to each rank's `out`, with the same bits.
/// Every rank calls it, from a thread of its own and outside any NCCL group call, with the same types and operator.
/// A rank may have no items. It runs on the stream of `options`, and can be captured in a graph.
template <class Items, class Op, class Out>
status launch_all_reduce(ncclComm_t comm, const Items& items, const Op& op, Out out,
                         const detail::workspace_use& workspace, const launch_options& options = {}) {
  if constexpr (detail::check_host_range<Items>()) {
    const detail::rank_call<Items, Op, Out> call{comm, items, op, out, workspace.ref(), options};
    GRIDFOLD_DETAIL_TRY(call.check());
    return detail::in_stream_order(workspace, call.stream(), [&] {
      GRIDFOLD_DETAIL_TRY(call.reduce());
      GRIDFOLD_DETAIL_TRY(detail::when_enqueued(comm, call.gather(), "ncclAllGather"));
      return call.merge();
    });
  } else {
    return {};
  }
}

/// The same for `count` ranks that one thread drives, as after ncclCommInitAll. Element k of each array belongs to
/// comms[k], and so to its device. Without `options`, each rank uses its device's default stream.
template <class Items, class Op, class Out, class Workspace>
status launch_all_reduce(const ncclComm_t* comms, int count, const Items* items, const Op& op, const Out* outs,
                         const Workspace* workspaces, const launch_options* options = nullptr) {
  if constexpr (detail::check_host_range<Items>()) {
    if (count < 0) return detail::fault(cudaErrorInvalidValue, "the count of communicators is negative: ", count);
    if (count > 0 && (comms == nullptr || items == nullptr || outs == nullptr || workspaces == nullptr))
      return detail::fault(cudaErrorInvalidValue, "an array of launch_all_reduce is null, and the count is not zero");
    using call = detail::rank_call<Items, Op, Out>;
    const auto on_each = [&](const auto& step) -> status {
      for (int k = 0; k < count; ++k) {
        const call own{comms[k], items[k],      op,
                       outs[k],  workspaces[k], options != nullptr ? options[k] : launch_options{}};
        GRIDFOLD_DETAIL_TRY(detail::on_device_of(comms[k], [&] { return step(own); }));
      }
      return {};
    };
    GRIDFOLD_DETAIL_TRY(on_each([](const call& own) { return own.check(); }));
    GRIDFOLD_DETAIL_TRY(on_each([](const call& own) { return own.reduce(); }));
    GRIDFOLD_DETAIL_TRY(detail::from_nccl(ncclGroupStart(), "ncclGroupStart"));
    status gathered = on_each([](const call& own) {
      const ncclResult_t code = own.gather();
      return detail::from_nccl(code == ncclInProgress ? ncclSuccess : code, "ncclAllGather");
    });
    const ncclResult_t ended = ncclGroupEnd();
    if (!gathered.ok()) return gathered;
    for (int k = 0; k < count; ++k) { // until then, a communicator that does not block refuses even to name its device
      GRIDFOLD_DETAIL_TRY(detail::when_enqueued(comms[k], ended, "ncclGroupEnd"));
    }
    return on_each([](const call& own) { return own.merge(); });
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
