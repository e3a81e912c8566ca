// launch_segmented_reduce: its plans, and its jobs, of which the child launcher runs the general one too.
#pragma once

#include <gridfold/segments/long_segments.cuh>
#include <gridfold/segments/matrix_job.cuh>
#include <gridfold/segments/short_segments.cuh>

namespace gridfold {
namespace detail {

// What the general kernel's shape depends on.
struct segment_work {
  int64_t steps;           // the length of the merge path, or negative if only the device knows it
  int64_t least_warps = 0; // that could be kept busy
  bool varies = false;     // items differ in cost, as they do if they gather
};

// Warps are whole. Many items that vary get several waves of blocks, which the GPU deals out as its SMs come free.
GRIDFOLD_ONE_SIDED
template <class Limits>
GRIDFOLD_HOST_DEVICE fault plan_segments(const launch_request& request, const Limits& limits, const segment_work& work,
                                         launch_shape& shape) {
  GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
  const int64_t full = int64_t{limits.sms} * max_block_warps;
  int64_t waves = work.varies ? min_of(work.steps / (full * tuning::wave_steps), tuning::max_waves) : 1;
  if (waves < tuning::min_waves) waves = 1;
  const int asked = request.threads > 0 ? request.threads : min_of(+tuning::segment_threads, limits.max_threads);
  const int threads = whole_warps(asked);
  int64_t best = waves * limits.resident_blocks(threads);
  if (work.steps >= 0) {
    const int64_t warps = max_of(divide_up(work.steps, tuning::min_steps_per_warp), work.least_warps);
    best = min_of(best, divide_up<int64_t>(warps, threads / int{warp_size}));
  }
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

template <class Range, class Segments, class Op, class Out>
struct segment_job {
  using reducer = reducer_for_t<Range, op_into_t<Out, Op>>;
  static constexpr size_t own_slots = carry_slots<reducer>;
  using needs = kernel_needs;
  static constexpr bool may_be_few = is_offsets<Segments> && folds_directly<reducer_for_t<Range, Op>>;

  Range items;
  Segments segments;
  Op op;
  Out out;
  size_t slots = own_slots; // see learn_slots()

  [[nodiscard]] GRIDFOLD_HOST_DEVICE fault check() const {
    GRIDFOLD_DETAIL_TRY(detail::check_items(items));
    GRIDFOLD_DETAIL_TRY(detail::check_segment_arguments(segments, detail::known_count(items)));
    if (detail::writes_over_items(items, detail::known_count(items), segments, out)) return out_overlaps_items();
    return detail::segment_count(segments, detail::known_count(items)) == 0 ? fault() : detail::check_out(out);
  }

  template <class Limits>
  GRIDFOLD_HOST_DEVICE fault plan(const launch_request& request, const Limits& limits, workspace_ref workspace,
                                  launch_shape& shape) const {
    const int64_t count = detail::segment_count(segments, detail::known_count(items));
    const int64_t least_warps = may_be_few && count <= tuning::max_few_segments ? count : 0;
    const int64_t steps = detail::expected_steps(segments, detail::known_count(items), request.work_items);
    const bool varies = !has_vector_loads<Range> && sizeof(staged_t<Range>) >= tuning::min_waved_item_bytes &&
                        !is_listed<Range> && !is_spans<Segments> && !detail::folds_evenly<reducer>(segments);
    GRIDFOLD_DETAIL_TRY(detail::plan_segments(request, limits, {steps, least_warps, varies}, shape));
    return fit_workspace(request.blocks, workspace, slots, shape.blocks);
  }

  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    const int64_t count = input_traits<Range>::count(plain_grid{}, items);
    const auto listed = detail::counted(segments);
    if constexpr (is_count_in_memory<typename Range::count_type> || !has_known_count<Segments>)
      detail::require_valid_call(items, count, listed, out);
    list_cursor cursor;
    const auto& readable = detail::with_cursor(plain_grid{}, items, cursor);
    if constexpr (may_be_few) {
      if (listed.count <= tuning::max_few_segments && detail::fold_if_all_short(readable, count, listed, results()))
        return;
    }
    detail::fold_segments(warp_worker{}, launched_segment_grid{{}, workspace_layout(workspace), gridDim.x}, readable,
                          count, listed, results());
  }

  GRIDFOLD_DEVICE auto results() const { return detail::results_for<Range>(op, out); }
};

// Segments that are known to be short: a few lanes or a warp take each.
template <class Range, class Segments, class Op, class Out>
struct short_segment_job {
  using general = segment_job<Range, Segments, Op, Out>;
  using needs = kernel_needs;

  general whole;
  int64_t segments = 0; // these two are set by plan()
  int lanes_log2 = 0;

  fault plan(const launch_request& request, const kernel_limits& limits, workspace_ref, launch_shape& shape) {
    GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
    segments = segment_count(whole.segments, whole.items.count);
    lanes_log2 = even_lanes_log2(whole.segments, segments, int64_t{limits.sms} * tuning::segment_threads);
    const int threads = request.threads > 0 ? whole_warps(request.threads) : tuning::segment_threads;
    const bool many = segments << lanes_log2 >= int64_t{limits.sms} * tuning::min_threads_for_rounds;
    const int64_t turns =
        many && whole.items.count / segments < tuning::min_single_round_length ? tuning::direct_rounds : 1;
    shape = {granted_blocks(request, divide_up(segments, (threads >> lanes_log2) * turns)), threads};
    return {};
  }

  GRIDFOLD_DEVICE void run(workspace_ref) const {
    detail::fold_by_constant_lanes(whole.items, whole.segments, segments, lanes_log2, whole.results());
  }
};

// Segments that are long on average: a block takes each.
template <class Range, class Segments, class Op, class Out>
struct long_segment_job {
  using general = segment_job<Range, Segments, Op, Out>;
  using reducer = typename general::reducer;
  // A block waits for memory as it starts, so an SM should hold many. The split blocks may spill registers for that,
  // but the loop over the items must not, which only the simplest jobs can promise.
  static constexpr bool is_light = has_vector_loads<Range> && sizeof(state_t<reducer>) <= 4 &&
                                   cuda::std::is_same_v<typename Range::stage_type, no_stage>;
  struct needs : kernel_needs {
    static constexpr int max_threads = tuning::segment_threads, min_blocks = is_light ? 6 : 4;
  };

  general whole;
  unsigned split_blocks = 0; // set by plan()

  fault plan(const launch_request&, const kernel_limits&, workspace_ref, launch_shape& shape) {
    const int64_t items = whole.items.count;
    const int64_t segments = detail::segment_count(whole.segments, items);
    shape = plan_split_blocks<Range>(items, segments);
    const split_rule<Range> rule{static_cast<unsigned>(shape.blocks)};
    bool may_split = items > rule.least;
    if constexpr (is_fixed<Segments>)
      may_split = rule.holds(min_of(whole.segments.length, items), merge_path_of(whole.segments, items).length());
    split_blocks = may_split ? shape.blocks : 0;
    shape.blocks = static_cast<int>(split_blocks + segments);
    return {};
  }

  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    detail::fold_segments_by_blocks(whole.items, whole.segments, whole.results(),
                                    {{}, workspace_layout(workspace), split_blocks});
  }
};

enum class segment_kernel : unsigned char { general, short_segments, long_segments };

template <class Range, class Segments, class Op>
inline constexpr bool has_specialised_segment_jobs =
    has_specialised_jobs<Range, Op> &&
    (is_fixed<Segments> || (is_offsets<Segments> && has_known_count<Segments>) ||
     (has_vector_loads<Range> && may_fold_evenly<reducer_for_t<Range, Op>, Segments>));

// For the types that has_specialised_segment_jobs admits. All others have the general kernel alone.
template <class Range, class Segments, class Op, class Out>
segment_kernel choose_segment_kernel(const segment_job<Range, Segments, Op, Out>& job, const launch_request& request,
                                     workspace_ref workspace) {
  constexpr int64_t least_mean = tuning::min_long_segment_bytes / clamp<int64_t>(sizeof(raw_t<Range>), 4, 16);
  const int64_t items = job.items.count;
  const int64_t segments = detail::segment_count(job.segments, items);
  if constexpr (is_fixed<Segments>) {
    if (job.segments.length <= tuning::max_direct_length) return segment_kernel::short_segments;
  }
  if constexpr (is_planned<Segments>) {
    if (job.segments.even) return segment_kernel::short_segments;
  }
  constexpr int64_t most = is_fixed<Segments> ? max_int_items : is_offsets<Segments> ? tuning::max_long_segments : 0;
  if (segments > most) return segment_kernel::general;
  const int64_t covered = request.work_items >= 0 ? min_of(request.work_items, items) : items;
  if (!leaves_shape_open(request) || segments == 0 || covered / segments < least_mean) return segment_kernel::general;
  const int64_t split_blocks = plan_split_blocks<Range>(items, segments).blocks;
  const bool fits = items / split_blocks < max_int_items / 4 && // so that every block's part has 32-bit indices
                    workspace_layout(workspace).holds(split_blocks * job.slots);
  return fits ? segment_kernel::long_segments : segment_kernel::general;
}

} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Reduces each segment of a range with one kernel, dividing the work evenly whatever the lengths. `out` is a pointer
/// to one result per segment, or a callable f(segment, result). Otherwise as launch_reduce.
///
/// The segments of a gridfold::matrix are runs of rows, and each column of each gets a result: out[segment * columns +
/// column], or f(segment, column, result).
template <class Items, class Described, class Op, class Out>
status launch_segmented_reduce(const Items& items, const Described& segments, const Op& op, Out out,
                               const detail::workspace_use& workspace, const launch_options& options = {}) {
  using Segments = detail::segments_in<Described>;
  if constexpr (detail::is_matrix<Items>) {
    return detail::launch_matrix_job<false, Segments>(items, segments, op, out, workspace, options);
  } else if constexpr (detail::check_host_range<Items>() && detail::check_segment_form<Segments>()) {
    detail::segment_job<Items, Segments, Op, Out> job{items, segments, op, out};
    const detail::launch_request& request = request_of(options);
    GRIDFOLD_DETAIL_TRY(job.check());
    GRIDFOLD_DETAIL_TRY(detail::learn_slots(job));
    if constexpr (detail::has_specialised_segment_jobs<Items, Segments, Op>) {
      const detail::segment_kernel chosen = detail::choose_segment_kernel(job, request, workspace.ref());
      if constexpr (!detail::is_planned<Segments>) {
        if (chosen == detail::segment_kernel::long_segments)
          return detail::launch_job(detail::long_segment_job<Items, Segments, Op, Out>{job}, workspace, request);
      }
      if constexpr (!detail::is_offsets<Segments>) {
        if (chosen == detail::segment_kernel::short_segments)
          return detail::launch_job(detail::short_segment_job<Items, Segments, Op, Out>{job}, workspace, request);
      }
    }
    return detail::launch_job(job, workspace, request);
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
