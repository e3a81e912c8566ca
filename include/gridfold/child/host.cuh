// The host's side of child launches: their budget, and their failures.
#pragma once

#include <gridfold/child/ledger.cuh>
#include <gridfold/launch/workspace.cuh>

namespace gridfold {

namespace detail {

inline status find_ledger(workspace_ref workspace, child_ledger*& ledger) {
  GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace));
  ledger = &ledger_of(workspace_layout(workspace));
  return {};
}

} // namespace detail

/// Sets how many child launches may be pending on this workspace, within the program's budget. Zero removes that
/// limit. No launch may be using the workspace.
inline status set_child_budget(workspace_ref workspace, unsigned launches) {
  detail::child_ledger* ledger = nullptr;
  GRIDFOLD_DETAIL_TRY(detail::find_ledger(workspace, ledger));
  return detail::on_own_stream("setting the child budget", [&](cudaStream_t stream) {
    return cudaMemcpyAsync(&ledger->budget, &launches, sizeof launches, cudaMemcpyHostToDevice, stream);
  });
}

/// The first child launch that failed on this workspace since the last call, with the number that did.
/// Synchronise with the launches first.
inline status take_child_status(workspace_ref workspace) {
  detail::child_ledger* ledger = nullptr;
  detail::child_ledger copy{};
  GRIDFOLD_DETAIL_TRY(detail::find_ledger(workspace, ledger));
  GRIDFOLD_DETAIL_TRY(detail::on_own_stream("reading the child status", [&](cudaStream_t stream) {
    const cudaError_t code = cudaMemcpyAsync(&copy, ledger, sizeof copy, cudaMemcpyDeviceToHost, stream);
    return code != cudaSuccess
               ? code
               : cudaMemsetAsync(&ledger->failures, 0, sizeof copy - offsetof(detail::child_ledger, failures), stream);
  }));
  if (copy.failures == 0) return {};
  const auto cause = static_cast<detail::child_error>(copy.first_cause);
  const status first = detail::describe(
      cause, cause == detail::child_error::queue_full ? static_cast<int64_t>(copy.bytes_needed) : copy.first_detail);
  return detail::fault(first.code(), copy.failures,
                       " child launches failed. The first: ", first.message() + sizeof "gridfold:");
}

} // namespace gridfold
