// launch_reduce_by_key: a cooperative grid with a larger cache of cells than a caller's kernel has room for.
#pragma once

#include <gridfold/by_key/reduce_by_key.cuh>
#include <gridfold/launch/job.cuh>

namespace gridfold {
namespace detail {

template <class Pairs, class Op, class Out>
struct keyed_job {
  using R = decltype(detail::keyed_reducer_for<Pairs, Out>(cuda::std::declval<const Op&>()));
  struct needs : kernel_needs {
    static constexpr size_t warp_shared_bytes = cache_bytes(tuning::warp_cache_cells);
    static constexpr bool is_cooperative = true;
  };

  Pairs pairs;
  int64_t key_count;
  Op op;
  Out out;

  [[nodiscard]] fault check() const {
    GRIDFOLD_DETAIL_TRY(detail::check_items(pairs));
    if (state_cells<R>::positions && detail::known_count(pairs) > max_cell_positions)
      return fault(cudaErrorInvalidValue, "arg_min and arg_max by key take up to 2^30 items, not ",
                   detail::known_count(pairs));
    if (key_count < 0 || key_count > cell_table<R>::max_keys)
      return fault(cudaErrorInvalidValue, "the key count, ", key_count, ", is outside this operator's limit of 0 to ",
                   cell_table<R>::max_keys);
    return key_count == 0 ? fault() : detail::check_out(out);
  }

  template <class Limits>
  fault plan(const launch_request& request, const Limits& limits, workspace_ref workspace, launch_shape& shape) const {
    GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
    GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace));
    if (const size_t slots = cell_table<R>::slots_for(key_count); !workspace_layout(workspace).holds(slots))
      return too_small(workspace, slots);
    const int threads = whole_warps(request.threads > 0 ? request.threads : limits.max_threads);
    const int resident = limits.resident_blocks(threads);
    const int64_t known = detail::known_count(pairs), items = known >= 0 ? known : request.work_items;
    const int64_t wanted = divide_up<int64_t>(max_of(items / tuning::min_keyed_items, key_count), threads);
    shape = {granted_blocks(request, items < 0 ? resident : min_of<int64_t>(wanted, resident)), threads};
    return check_resident(shape, resident, needs::warp_shared_bytes * (threads / warp_size));
  }

  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    const plain_grid grid;
    const auto items = detail::input_of(grid, pairs);
    if constexpr (is_count_in_memory<typename Pairs::count_type>) require_positions_fit<R>(items.count);
    if constexpr (is_device_lambda<Out>) // the host could not see how wide a result it takes
      require_room_for_keys<R>(workspace_layout(workspace), key_count);
    const unsigned places = tuning::warp_cache_cells << highest_bit(blockDim.x / warp_size);
    const auto cache = cleared_cache<R>(dynamic_shared_memory(), places, workspace_layout(workspace), key_count);
    block_scope::sync(); // the cache is clear
    detail::fold_by_key(items, op, out, cache);
  }
};

} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// reduce_by_key from the host, as one cooperative kernel. Otherwise as launch_reduce.
template <class Pairs, class Op, class Out>
status launch_reduce_by_key(const Pairs& pairs, int64_t key_count, const Op& op, Out out,
                            const detail::workspace_use& workspace, const launch_options& options = {}) {
  if constexpr (!detail::check_host_range<Pairs>()) {
    return {};
  } else if constexpr (!detail::check_keyed<Pairs, Op>()) {
    return {};
  } else {
    const detail::keyed_job<Pairs, Op, Out> job{pairs, key_count, op, out};
    GRIDFOLD_DETAIL_TRY(job.check());
    return detail::launch_job(job, workspace, request_of(options));
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
