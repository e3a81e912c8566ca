// Counts of the launches that are pending, which keep the runtime's pool from being overrun, and a workspace's
// failures.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/child/ledger.cuh>

#include <cuda_runtime.h>

namespace gridfold::detail {

// A share of the pool, for all the program's workspaces. It counts launches that have not yet started.
template <unsigned Divisor>
struct pool_share {
  GRIDFOLD_DEVICE static uint32_t budget() {
    size_t pool = 0;
    cudaDeviceGetLimit(&pool, cudaLimitDevRuntimePendingLaunchCount);
    return static_cast<uint32_t>(clamp<size_t>(pool / Divisor, always_granted, 1U << 30));
  }

  // False if the budget is used up.
  GRIDFOLD_DEVICE static bool take() {
    const uint32_t before = global_atomic(pending()).fetch_add(1);
    if (before < always_granted || before < budget()) return true;
    give_back();
    return false;
  }

  GRIDFOLD_DEVICE static void give_back() { global_atomic(pending()).fetch_add(~0U); }

 private:
  static constexpr uint32_t always_granted = 2; // so a chain skips the query

  GRIDFOLD_DEVICE static uint32_t& pending() {
    static uint32_t count;
    return count;
  }
};

// The rest is for the launches that are running, and for the caller's own.
using child_pool = pool_share<2>;
using server_pool = pool_share<8>;

class child_account {
 public:
  GRIDFOLD_DEVICE explicit child_account(workspace_ref workspace) : ledger_(&ledger_of(workspace_layout(workspace))) {}

  // Zero if the workspace has none. Only then does it not count its own launches.
  [[nodiscard]] GRIDFOLD_DEVICE uint32_t budget() const { return ledger_->budget; }

  // Counts a launch, or refuses it.
  GRIDFOLD_DEVICE fault reserve(uint32_t own_budget) const {
    const bool is_within = own_budget == 0 || global_atomic(ledger_->pending).fetch_add(1) < own_budget;
    if (GRIDFOLD_LIKELY(is_within && child_pool::take())) return {};
    if (own_budget != 0) global_atomic(ledger_->pending).fetch_add(~0U);
    return is_within ? refuse(child_error::pool_full, child_pool::budget())
                     : refuse(child_error::over_budget, own_budget);
  }

  // It waits for nothing.
  GRIDFOLD_DEVICE void release(uint32_t own_budget) const {
    child_pool::give_back();
    if (own_budget != 0) global_atomic(ledger_->pending).fetch_add(~0U);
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
  child_ledger* ledger_;
};

} // namespace gridfold::detail
