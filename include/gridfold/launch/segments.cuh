// launch_segmented_reduce: its plans, and its jobs, of which the child launcher runs the general one too.
#pragma once

#include <gridfold/launch/job.cuh>
#include <gridfold/segments/long_segments.cuh>
#include <gridfold/segments/segmented_reduce.cuh>
#include <gridfold/segments/short_segments.cuh>

namespace gridfold {
namespace detail {

// `steps` is the items plus the segments, or negative if only the device knows it. Warps are whole.
GRIDFOLD_ONE_SIDED
template <class Limits>
GRIDFOLD_HOST_DEVICE fault plan_segments(const launch_request& request, const Limits& limits, int64_t steps,
                                         int64_t least_warps, launch_shape& shape) {
  GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
  const bool large = steps < 0 || steps >= tuning::min_steps_per_warp * limits.sms * max_block_warps;
  const int asked = request.threads > 0
                        ? request.threads
                        : min_of(large ? +tuning::large_segment_threads : +tuning::segment_threads, limits.max_threads);
  const int threads = whole_warps(asked);
  const int warps = threads / int{warp_size};
  int64_t best = limits.resident_blocks(threads);
  if (steps >= 0)
    best = min_of(best, divide_up<int64_t>(max_of(divide_up(steps, tuning::min_steps_per_warp), least_warps), warps));
  shape = {granted_blocks(request, best), threads};
  return {};
}

// For long segments: the size of the blocks, and how many split blocks there would be.
template <class Range>
launch_shape plan_split_blocks(int64_t items, int64_t segments) {
  const int64_t chunks = items / chunk_reader<Range>::items;
  const int64_t batches = chunks / chunk_reader<Range>::batch;
  const int threads =
      chunks / segments < tuning::min_wide_segment_chunks ? tuning::segment_threads / 2 : tuning::segment_threads;
  return {static_cast<int>(clamp<int64_t>(batches, threads, tuning::split_threads) / threads), threads};
}

// The lanes that share a segment of this length, as a power of two up to a warp.
GRIDFOLD_HOST_DEVICE int direct_lanes_log2(int64_t length) {
  int log2 = 0;
  while (log2 < 5 && (int64_t{tuning::direct_batch} << log2) < length) ++log2;
  return log2;
}

// Items per lane in a tile: about tuning::staged_run_bytes of states, and whole 16-byte loads if that is not far more.
template <class State, class Range>
GRIDFOLD_HOST_DEVICE constexpr int staged_run() {
  int run = 1;
  while (2 * run * max_of(sizeof(State), sizeof(raw_t<Range>)) <= tuning::staged_run_bytes) run *= 2;
  constexpr int chunk = chunk_format<Range>::items;
  return has_vector_loads<Range> && chunk * sizeof(State) <= tuning::max_staged_run_bytes ? max_of(run, chunk) : run;
}

template <class Range, class Segments, class Op, class Out>
struct segment_job {
  using reducer = reducer_for_t<Range, Op>;
  using outcome = outcome_for_t<Range, Op>;
  using carries_type = carry_reducer<reducer, outcome, Out>;
  static constexpr int run_items = staged_run<state_t<reducer>, Range>();
  using memory = cuda::std::conditional_t<is_keys<Segments>, keyed_tile_memory<state_t<reducer>, run_items>,
                                          tile_memory<state_t<reducer>, run_items>>;
  static constexpr kernel_needs needs =
      kernel_needs{}.shared_per_warp(walks_tiles<reducer, Segments> ? sizeof(memory) : 0);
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
    return fit_workspace(is_widened<Op> ? 1 : request.blocks, workspace, carry_slots<reducer>, shape.blocks);
  }

  template <reduce_method>
  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    detail::checked_count(plain_grid{}, items);
    if constexpr (may_be_few) {
      if (segments.count <= tuning::max_few_segments && detail::fold_if_all_short(items, segments, carries())) return;
    }
    detail::fold_segments<level::grid, outcome>(full_warp{}, static_cast<memory*>(dynamic_shared_memory()), items,
                                                segments, detail::reducer_for<Range>(op), out,
                                                workspace_layout(workspace), gridDim.x);
  }

  [[nodiscard]] GRIDFOLD_DEVICE carries_type carries() const { return {{}, detail::reducer_for<Range>(op), out}; }
};

// Short segments of a fixed length: a few lanes or a warp take each.
template <class Range, class Segments, class Op, class Out>
struct short_segment_job {
  using general = segment_job<Range, Segments, Op, Out>;
  static constexpr kernel_needs needs{};

  general whole;
  int64_t segments = 0; // these two are set by plan()
  int lanes_log2 = 0;

  fault plan(const launch_request& request, const kernel_limits& limits, workspace_ref, launch_shape& shape) {
    GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
    segments = segment_count(whole.segments, whole.items.count);
    lanes_log2 = direct_lanes_log2(whole.segments.length);
    const int threads = request.threads > 0 ? whole_warps(request.threads) : tuning::segment_threads;
    const int64_t turns = whole.segments.length < tuning::min_single_round_length ? tuning::direct_rounds : 1;
    shape = {granted_blocks(request, divide_up(segments, (threads >> lanes_log2) * turns)), threads};
    return {};
  }

  template <reduce_method>
  GRIDFOLD_DEVICE void run(workspace_ref) const {
    detail::fold_fixed_by_lanes(whole.items, static_cast<int>(whole.segments.length), segments, lanes_log2,
                                whole.carries());
  }
};

// A block for each segment waits for memory as it starts, so an SM should hold many. The split blocks' carries may
// spill registers for that, but the loop over the items must not, which only the simplest jobs can promise.
template <class Range, class R>
inline constexpr bool needs_few_registers =
    has_vector_loads<Range> && cuda::std::is_same_v<typename Range::stage_type, no_stage> && sizeof(state_t<R>) <= 4;

// Segments that are long on average: a block takes each, and split blocks share the huge ones.
template <class Range, class Segments, class Op, class Out>
struct long_segment_job {
  using general = segment_job<Range, Segments, Op, Out>;
  static constexpr kernel_needs needs =
      kernel_needs{}
          .threads_up_to(tuning::segment_threads)
          .blocks_per_sm(needs_few_registers<Range, typename general::reducer> ? 6 : 4);

  general whole;
  int split_blocks = 0; // set by plan()

  fault plan(const launch_request&, const kernel_limits&, workspace_ref, launch_shape& shape) {
    const int64_t items = whole.items.count;
    const int64_t segments = segment_count(whole.segments, items);
    shape = plan_split_blocks<Range>(items, segments);
    const split_rule rule = split_rule_for<Range>(shape.blocks);
    bool may_split = items > rule.least;
    if constexpr (is_fixed<Segments>) may_split = rule.holds(min_of(whole.segments.length, items), items + segments);
    split_blocks = may_split ? shape.blocks : 0;
    shape.blocks = split_blocks + static_cast<int>(segments);
    return {};
  }

  template <reduce_method>
  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    detail::fold_segments_by_blocks(whole.items, whole.segments, whole.carries(), split_blocks,
                                    workspace_layout(workspace));
  }
};

enum class segment_kernel : unsigned char { general, short_segments, long_segments };

template <class Range, class Segments, class Op>
inline constexpr bool has_long_segment_job = has_lean_jobs<Range, Op> && (is_fixed<Segments> || is_offsets<Segments>);

// For the types that has_long_segment_job admits. All others have the general kernel alone.
template <class Range, class Segments, class Op, class Out>
segment_kernel choose_segment_kernel(const segment_job<Range, Segments, Op, Out>& job, const launch_request& request,
                                     workspace_ref workspace) {
  if constexpr (is_fixed<Segments>) {
    if (job.segments.length <= tuning::max_direct_length) return segment_kernel::short_segments;
  }
  constexpr int64_t least_mean = tuning::min_long_segment_bytes / clamp<int64_t>(sizeof(raw_t<Range>), 4, 16);
  const int64_t items = job.items.count;
  const int64_t segments = segment_count(job.segments, items);
  if (!leaves_shape_open(request) || segments == 0 || items / segments < least_mean) return segment_kernel::general;
  const int64_t split_blocks = plan_split_blocks<Range>(items, segments).blocks;
  const bool fits = items / split_blocks < max_int_items / 2 && // so that every block's part has 32-bit indices
                    workspace_layout(workspace).holds(split_blocks * carry_slots<reducer_for_t<Range, Op>>);
  return fits ? segment_kernel::long_segments : segment_kernel::general;
}

} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Reduces each segment of a range with one kernel, dividing the work evenly whatever the lengths. `out` is a pointer
/// to one result per segment, or a callable f(segment, result). Otherwise as launch_reduce.
template <class Items, class Segments, class Op, class Out>
status launch_segmented_reduce(const Items& items, const Segments& segments, const Op& op, Out out,
                               workspace_ref workspace, const launch_options& options = {}) {
  if constexpr (detail::check_host_range<Items>() && detail::check_segmented<Items, Segments>()) {
    using op_type = detail::op_into_t<Items, Op, Out>;
    const detail::segment_job<Items, Segments, op_type, Out> job{items, segments, detail::op_into<Items, Out>(op), out};
    const detail::launch_request& request = request_of(options);
    GRIDFOLD_DETAIL_TRY(job.check(request));
    if constexpr (detail::has_long_segment_job<Items, Segments, op_type>) {
      const detail::segment_kernel chosen = detail::choose_segment_kernel(job, request, workspace);
      if (chosen == detail::segment_kernel::long_segments)
        return detail::launch_job(detail::long_segment_job<Items, Segments, op_type, Out>{job}, workspace, request);
      if constexpr (detail::is_fixed<Segments>) {
        if (chosen == detail::segment_kernel::short_segments)
          return detail::launch_job(detail::short_segment_job<Items, Segments, op_type, Out>{job}, workspace, request);
      }
    }
    return detail::launch_job(job, workspace, request);
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
