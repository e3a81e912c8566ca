// Launches a job from the device, as a tail launch, within the workspace's budget.
//
// The tail launches of one grid run one after another, each with its own tail launches before the next. So any
// number of threads may launch on one workspace, and it still serves one kernel at a time.
#pragma once

#include <gridfold/arch/limits.cuh>
#include <gridfold/arch/memory.cuh>
#include <gridfold/launch/array.cuh>
#include <gridfold/launch/child_errors.cuh>
#include <gridfold/launch/segments.cuh>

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

template <class Part>
GRIDFOLD_DEVICE bool reads_private(const Part&) {
  return false;
}
template <class T>
GRIDFOLD_DEVICE bool reads_private(const pointer_source<T>& source) {
  return detail::is_private(source.first);
}
template <class T, class Integer>
GRIDFOLD_DEVICE bool reads_private(const list_source<T, Integer>& source) {
  return detail::is_private(static_cast<const void*>(source.pointers)) || detail::is_private(source.list.counts);
}
template <class Integer>
GRIDFOLD_DEVICE bool reads_private(const count_in_memory<Integer>& count) {
  return detail::is_private(count.pointer);
}

template <class Range, class Out>
GRIDFOLD_DEVICE bool has_private_pointer(const Range& items, [[maybe_unused]] const Out& out) {
  bool found = false;
  const auto look = [&](const auto& part) { found |= detail::reads_private(part); };
  detail::each_source(items.source, look);
  detail::each_count(items.count, look);
  if constexpr (cuda::std::is_pointer_v<Out>) found |= detail::is_private(out);
  return found;
}

// `out`, and then the continuation. The collecting thread has taken every block's total by then.
template <class Out, class Continuation>
struct then {
  Out out;
  mutable Continuation continuation;

  template <class Result>
  GRIDFOLD_DEVICE void operator()(const Result& result) const {
    detail::deliver(out, result);
    if constexpr (cuda::std::is_invocable_v<Continuation&, const Result&>) {
      continuation(result);
    } else {
      static_assert(always_false<Continuation>, "gridfold: the continuation must be a callable f(result)");
    }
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

struct no_continuation {
  template <class Result>
  GRIDFOLD_DEVICE void operator()(const Result&) const {}
};

// Counts a workspace's pending launches, and keeps its failures for the host.
class child_account {
 public:
  GRIDFOLD_DEVICE explicit child_account(workspace_ref workspace) : ledger_(&ledger_of(workspace_layout(workspace))) {}

  // Half the runtime's pool: the rest is for the launches that are running, and for the caller's own.
  [[nodiscard]] GRIDFOLD_DEVICE uint32_t budget() const {
    size_t pool = 0;
    cudaDeviceGetLimit(&pool, cudaLimitDevRuntimePendingLaunchCount);
    const auto most = static_cast<uint32_t>(clamp<size_t>(pool / 2, 1, 1U << 30));
    return ledger_->budget != 0 ? min_of(ledger_->budget, most) : most;
  }

  // A refusal can only be caused by others once the budget is really full, since nothing is paid back meanwhile.
  [[nodiscard]] GRIDFOLD_DEVICE bool reserve() const {
    const uint32_t before = pending().fetch_add(1);
    if (before == 0 || before < budget()) return true; // a chain has one launch pending, and skips the query
    release();
    return false;
  }
  GRIDFOLD_DEVICE void release() const { pending().fetch_add(~0U); }

  GRIDFOLD_DEVICE void record(child_error cause, int64_t detail) const {
    if (global_atomic<uint32_t>(ledger_->failures).fetch_add(1) != 0) return;
    ledger_->first_cause = static_cast<uint32_t>(cause);
    ledger_->first_detail = detail;
  }

  GRIDFOLD_DEVICE fault refuse(child_error cause, int64_t detail = 0) const {
    record(cause, detail);
    return describe(cause, detail);
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<uint32_t> pending() const {
    return global_atomic<uint32_t>(ledger_->pending);
  }

  child_ledger* ledger_;
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Job>
__global__ void __launch_bounds__(max_block_threads) child_kernel(const Job job, const workspace_ref workspace) {
  assume_plain_launch<Job::needs.threads>();
  if (blockIdx.x == 0 && threadIdx.x == 0) child_account(workspace).release();
  job.run(workspace);
}

// `checked` is what the caller's own look at the arguments found.
template <class Job>
GRIDFOLD_DEVICE fault launch_child(const Job& job, workspace_ref workspace, const launch_request& request,
                                   bool private_pointer, const fault& checked) {
  static_assert(sizeof(Job) + sizeof(workspace_ref) <= 4096,
                "gridfold: a child's arguments are limited to 4 KB. Keep large captures in global memory");
  if (detail::is_private(workspace.data())) return describe(child_error::not_global, 0);
  GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace)); // without one, there is nowhere to record

  const child_account account(workspace);
  if (private_pointer) return account.refuse(child_error::not_global);

  // A child cannot raise its limit of 48 KB of shared memory, and needs some of that for the block's totals.
  constexpr size_t warps =
      min_of<size_t>((40 << 10) / max_of<size_t>(Job::needs.warp_shared_bytes, 1), max_block_warps);
  const child_limits limits{{static_cast<int>(sm_count()), static_cast<int>(warps * warp_size), 1}};
  launch_shape shape;
  const auto prepare = [&]() -> fault {
    GRIDFOLD_DETAIL_TRY(checked);
    GRIDFOLD_DETAIL_TRY(job.check());
    return job.plan(request, limits, workspace, shape);
  };
  if (const fault prepared = prepare(); !prepared.ok()) {
    account.record(child_error::bad_argument, prepared.code());
    return prepared;
  }

  if (!account.reserve()) return account.refuse(child_error::over_budget, account.budget());
  const size_t shared_bytes = Job::needs.warp_shared_bytes * (shape.threads / warp_size);
  cudaGetLastError(); // an older error of this thread must not be taken for this launch's
  child_kernel<<<shape.blocks, shape.threads, shared_bytes, cudaStreamTailLaunch>>>(job, workspace);
  const cudaError_t code = cudaGetLastError();
  if (code == cudaSuccess) return {};
  account.release();
  return account.refuse(child_error::runtime, code);
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold::detail
