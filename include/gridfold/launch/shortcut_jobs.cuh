// Leaner kernels that the host launchers take where the sizes allow. Each stands in for a general job that has passed
// its check. It `applies` to some types of that job, and `suits` some calls.
#pragma once

#include <gridfold/detail/dependent_launch.cuh>
#include <gridfold/group/segment_blocks.cuh>
#include <gridfold/launch/array_job.cuh>
#include <gridfold/launch/segment_job.cuh>

namespace gridfold::detail {

template <class Range, class Op>
inline constexpr bool has_shortcuts =
    folds_directly<reducer_for_t<Range, Op>> && !is_count_in_memory<typename Range::count_type>;

// An array that the card can request all at once. The host plans the chunks, and each thread takes one batch of them.
// Positions are 32 bits wide, which takes a word off an arg state.
template <class Range, class Op, class Out>
struct short_array_job {
  using general = array_job<Range, Op, Out>;
  using item = present_t<staged_t<Range>>;
  using reader = chunk_reader<Range>;
  static constexpr bool applies = has_shortcuts<Range, Op>;
  static constexpr int threads = tuning::array_threads;
  static constexpr kernel_needs needs{0, threads, threads, 1, true};

  general whole;
  chunk_plan chunks{}; // these are set by plan()
  int batch = 0;
  bool holds_back = false;

  static bool suits(const general& job, const launch_request& request, workspace_ref workspace) {
    const int64_t rows = divide_up<int64_t>(job.items.count / reader::items, threads);
    const int64_t most_blocks = clamp<int64_t>(rows, 1, tuning::max_short_array_blocks);
    return leaves_shape_open(request) && rows <= most_blocks * reader::batch &&
           workspace_layout(workspace).holds(most_blocks * block_slots<typename general::reducer>);
  }

  template <class Limits>
  fault plan(const launch_request&, const Limits& limits, workspace_ref, launch_shape& shape) {
    chunks = detail::plan_for(whole.items, 0, whole.items.count);
    const round_plan round = plan_one_round(static_cast<int>(chunks.chunks), reader::batch, limits.sms);
    batch = round.batch;
    holds_back = round.blocks > limits.sms && crowds_its_like(round.blocks, limits.resident_blocks(threads));
    shape = {round.blocks, threads};
    return {};
  }

  template <reduce_method>
  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    const auto bound = detail::bind<item, int>(whole.op);
    // The first read of each cache line of the arguments is slow. This one is made while the kernel before still runs.
    const bool empty = chunks.head + chunks.chunks + chunks.tail == 0;
    const auto start = select(empty, detail::empty_state(bound), bound.identity());
    await_earlier_kernels(holds_back);
    const single_pass<warps::whole> pass{workspace_layout(workspace)};
    const auto own = detail::fold_any_order<true>(plain_readers(blockIdx.x, gridDim.x), reader(whole.items, 0, chunks),
                                                  batch, bound, start, 0);
    state_t<decltype(bound)> total;
    if (pass.fold(bound, own, total)) detail::deliver(whole.out, bound.finish(total));
  }
};

// Short segments of a fixed length: a few lanes or a warp take each.
template <class Range, class Segments, class Op, class Out>
struct short_segment_job {
  using general = segment_job<Range, Segments, Op, Out>;
  static constexpr bool applies = has_shortcuts<Range, Op> && is_fixed<Segments>;
  static constexpr kernel_needs needs{};

  general whole;
  int64_t segments = 0; // these two are set by plan()
  int lanes_log2 = 0;

  static bool suits(const general& job, const launch_request&, workspace_ref) {
    return job.segments.length <= tuning::max_direct_length;
  }

  fault plan(const launch_request& request, const kernel_limits& limits, workspace_ref, launch_shape& shape) {
    GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
    segments = segment_count(whole.segments, whole.items.count);
    lanes_log2 = direct_lanes_log2(whole.segments.length);
    const int threads = request.threads > 0 ? whole_warps(request.threads) : tuning::segment_threads;
    const int64_t rounds = whole.segments.length < 256 ? tuning::direct_rounds : 1;
    shape = {granted_blocks(request, divide_up(segments, (threads >> lanes_log2) * rounds)), threads};
    return {};
  }

  template <reduce_method>
  GRIDFOLD_DEVICE void run(workspace_ref) const {
    detail::fold_fixed_by_lanes(whole.items, {whole.segments.length, whole.items.count}, segments, lanes_log2,
                                whole.seam());
  }
};

// A block for each segment waits for memory as it starts, so an SM should hold many. The helpers' seams may spill
// registers for that, but the loop over the items must not, which only the simplest jobs can promise.
template <class Range, class R>
inline constexpr bool needs_few_registers =
    has_vector_loads<Range> && cuda::std::is_same_v<typename Range::stage_type, no_stage> && sizeof(state_t<R>) <= 4;

// Segments that are long on average: a block takes each, and helpers share the giants.
template <class Range, class Segments, class Op, class Out>
struct long_segment_job {
  using general = segment_job<Range, Segments, Op, Out>;
  using reader = chunk_reader<Range>;
  static constexpr bool applies = has_shortcuts<Range, Op> && (is_fixed<Segments> || is_offsets<Segments>);
  static constexpr kernel_needs needs{0, 0, tuning::segment_threads,
                                      needs_few_registers<Range, typename general::reducer> ? 6 : 4};

  general whole;
  int helpers = 0; // set by plan()

  static bool suits(const general& job, const launch_request& request, workspace_ref workspace) {
    constexpr int64_t least_mean = tuning::min_long_segment_bytes / clamp<int64_t>(sizeof(raw_t<Range>), 4, 16);
    const int64_t items = job.items.count;
    const int64_t segments = segment_count(job.segments, items);
    if (!leaves_shape_open(request) || segments == 0 || items / segments < least_mean) return false;
    const int64_t most_helpers = helping(job).blocks;
    return items / most_helpers < max_piece_items / 2 && // so that every block's part has 32-bit indices
           workspace_layout(workspace).holds(most_helpers * seam_slots<typename general::reducer>);
  }

  fault plan(const launch_request&, const kernel_limits&, workspace_ref, launch_shape& shape) {
    const int64_t items = whole.items.count;
    const int64_t segments = segment_count(whole.segments, items);
    shape = helping(whole);
    const giant_rule rule = giant_rule_for<Range>(shape.blocks);
    bool may_have_giants = items > rule.least;
    if constexpr (is_fixed<Segments>)
      may_have_giants = rule.holds(lesser(whole.segments.length, items), items + segments);
    helpers = may_have_giants ? shape.blocks : 0;
    shape.blocks = helpers + static_cast<int>(segments);
    return {};
  }

  template <reduce_method>
  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    detail::fold_segments_by_blocks(whole.items, whole.segments, whole.seam(), helpers, workspace_layout(workspace));
  }

 private:
  static launch_shape helping(const general& job) {
    return plan_helpers(job.items.count / reader::items, reader::batch, segment_count(job.segments, job.items.count));
  }
};

} // namespace gridfold::detail
