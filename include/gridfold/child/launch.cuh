// Launches a job from the device, as a tail launch, within the program's budget and the workspace's.
//
// The tail launches of one grid run one after another, each with its own tail launches before the next. So any
// number of threads may launch on one workspace, and it still serves one kernel at a time.
#pragma once

#include <gridfold/arch/limits.cuh>
#include <gridfold/arch/memory.cuh>
#include <gridfold/arch/tail_launch.cuh>
#include <gridfold/child/ledger.cuh>
#include <gridfold/launch/array.cuh>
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

template <class Part>
GRIDFOLD_DEVICE bool reads_private([[maybe_unused]] const Part& part) {
  if constexpr (has_first_item<Part>) {
    return detail::is_private(part.first);
  } else {
    return false;
  }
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

  // `out` decides the accumulator, unless its type cannot be seen or the continuation takes a wider number.
  template <class Op>
  GRIDFOLD_DEVICE static auto op_for(const Op& op) {
    using first = destination_t<Out>;
    using second = destination_t<Continuation>;
    constexpr bool second_decides = cuda::std::is_void_v<first> || is_wider<second, first>();
    return detail::op_into<cuda::std::conditional_t<second_decides, Continuation, Out>>(op);
  }

  template <class Result>
  GRIDFOLD_DEVICE void operator()(const Result& result) const {
    detail::deliver(out, result);
    if constexpr (cuda::std::is_invocable_v<Continuation&, const handed_t<Continuation, Result>&>) {
      continuation(detail::handed<Continuation>(result));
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

// The program's launches that have not yet started. They share one pool, whatever their workspaces.
GRIDFOLD_DEVICE uint32_t& pending_children() {
  static uint32_t count;
  return count;
}

// Counts pending launches, and keeps a workspace's failures for the host.
class child_account {
 public:
  GRIDFOLD_DEVICE explicit child_account(workspace_ref workspace) : ledger_(&ledger_of(workspace_layout(workspace))) {}

  // Counts a launch, or refuses it. A workspace counts its own only if it has a budget.
  GRIDFOLD_DEVICE fault reserve() const {
    const uint32_t own_budget = ledger_->budget;
    if (own_budget != 0 && !take(ledger_->pending, [&] { return own_budget; }))
      return refuse(child_error::over_budget, own_budget);
    if (take(pending_children(), [] { return program_budget(); })) return {};
    if (own_budget != 0) give_back(ledger_->pending);
    return refuse(child_error::pool_full, program_budget());
  }

  GRIDFOLD_DEVICE void release() const {
    give_back(pending_children());
    if (ledger_->budget != 0) give_back(ledger_->pending);
  }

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
  // Half the runtime's pool: the rest is for the launches that are running, and for the caller's own.
  GRIDFOLD_DEVICE static uint32_t program_budget() {
    size_t pool = 0;
    cudaDeviceGetLimit(&pool, cudaLimitDevRuntimePendingLaunchCount);
    return static_cast<uint32_t>(clamp<size_t>(pool / 2, 1, 1U << 30));
  }

  template <class Budget>
  GRIDFOLD_DEVICE static bool take(uint32_t& pending, const Budget& budget) {
    const uint32_t before = global_atomic(pending).fetch_add(1);
    if (before == 0 || before < budget()) return true; // a chain has one launch pending, and skips the query
    give_back(pending);
    return false;
  }

  GRIDFOLD_DEVICE static void give_back(uint32_t& pending) { global_atomic(pending).fetch_add(~0U); }

  child_ledger* ledger_;
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Job>
__global__ void __launch_bounds__(max_block_threads) child_kernel(const Job job, const workspace_ref workspace) {
  assume_plain_launch<Job::needs::threads>();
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
      min_of<size_t>((40 << 10) / max_of<size_t>(Job::needs::warp_shared_bytes, 1), max_block_warps);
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

  GRIDFOLD_DETAIL_TRY(account.reserve());
  const size_t shared_bytes = Job::needs::warp_shared_bytes * (shape.threads / warp_size);
  const cudaError_t code =
      detail::tail_launch<child_kernel<Job>>(shape.blocks, shape.threads, shared_bytes, job, workspace);
  if (code == cudaSuccess) return {};
  account.release();
  return account.refuse(child_error::runtime, code);
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold::detail
