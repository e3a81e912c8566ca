// The segmented reduction as a job: its checks, its shape and its kernel body, for the host and child launchers.
#pragma once

#include <gridfold/detail/segment_direct.cuh>
#include <gridfold/group/segmented.cuh>
#include <gridfold/launch/arguments.cuh>
#include <gridfold/launch/plan.cuh>

namespace gridfold::detail {

// Items per lane in a tile: about tuning::staged_run_bytes of states, and whole 16-byte loads if that is not far more.
template <class State, class Range>
GRIDFOLD_HOST_DEVICE constexpr int staged_run() {
  int run = 1;
  while (2 * run * greater(sizeof(State), sizeof(raw_t<Range>)) <= tuning::staged_run_bytes) run *= 2;
  constexpr int chunk = chunking<raw_t<Range>>::items;
  return has_vector_loads<Range> && chunk * sizeof(State) <= tuning::max_staged_run_bytes ? greater(run, chunk) : run;
}

GRIDFOLD_DEVICE void* dynamic_shared_memory() {
  extern __shared__ uint4 gridfold_dynamic_shared[];
  return gridfold_dynamic_shared;
}

template <class Range, class Segments, class Op, class Out>
struct segment_job {
  using reducer = reducer_for_t<Range, Op>;
  using seam_type = seam_reducer<reducer, Out>;
  static constexpr int run_items = staged_run<state_t<reducer>, Range>();
  using memory = cuda::std::conditional_t<is_keys<Segments>, keyed_tile_memory<state_t<reducer>, run_items>,
                                          tile_memory<state_t<reducer>, run_items, true>>;
  static constexpr kernel_needs needs{walks_tiles<reducer, Segments> ? sizeof(memory) : 0};
  static constexpr bool may_be_few = is_offsets<Segments> && folds_directly<reducer>;

  Range items;
  Segments segments;
  Op op;
  Out out;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE fault check(const launch_request&) const {
    GRIDFOLD_DETAIL_TRY(detail::check_items(items));
    GRIDFOLD_DETAIL_TRY(check_segment_arguments(segments, detail::known_count(items)));
    return segment_count(segments, detail::known_count(items)) == 0 ? fault() : detail::check_out(out);
  }

  template <class Limits>
  GRIDFOLD_HOST_DEVICE fault plan(const launch_request& request, const Limits& limits, workspace_ref workspace,
                                  launch_shape& shape) const {
    // Spans may overlap, so the count of items says little of their work.
    const int64_t count = detail::known_count(items) >= 0 && !(is_spans<Segments> && request.work_items >= 0)
                              ? detail::known_count(items)
                              : request.work_items;
    const int64_t segment_total = segment_count(segments, count);
    const int64_t least_warps = may_be_few && segment_total <= tuning::max_few_segments ? segment_total : 0;
    GRIDFOLD_DETAIL_TRY(
        detail::plan_segments(request, limits, count < 0 ? -1 : count + segment_total, least_warps, shape));
    return fit_workspace(is_widened<Op> ? 1 : request.blocks, workspace, seam_slots<reducer>, shape.blocks);
  }

  template <reduce_method>
  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    if constexpr (is_count_in_memory<typename Range::count_type>) detail::checked_count(items);
    if constexpr (may_be_few) {
      if (segments.count <= tuning::max_few_segments && detail::fold_if_all_short(items, segments, seam())) return;
    }
    detail::fold_segments<level::grid>(full_warp{}, static_cast<memory*>(dynamic_shared_memory()), items, segments,
                                       detail::reducer_for<Range>(op), out, workspace_layout(workspace), gridDim.x);
  }

  [[nodiscard]] GRIDFOLD_DEVICE seam_type seam() const { return {{}, detail::reducer_for<Range>(op), out}; }
};

} // namespace gridfold::detail
