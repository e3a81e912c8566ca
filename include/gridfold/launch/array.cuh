// launch_reduce: its plans and its jobs. The general job's plan() can run on the device too.
#pragma once

#include <gridfold/group/exchange/atomic_pass.cuh>
#include <gridfold/group/exchange/collection.cuh>
#include <gridfold/group/exchange/grid.cuh>
#include <gridfold/group/exchange/single_pass.cuh>
#include <gridfold/input/streaming.cuh>
#include <gridfold/launch/job.cuh>

namespace gridfold {
namespace detail {

namespace tuning {

// Chosen by timing on an H100 SXM. What one block of array_threads can request at once, it finishes before two blocks
// could exchange their totals. Small blocks start and fold soonest, and a job that fits one round of loads is done in
// one.
inline constexpr int small_array_threads = 128;
inline constexpr int array_threads = 256;
inline constexpr int one_round_threads_per_sm = 2048;
inline constexpr int large_array_threads = 512;
inline constexpr int large_array_threads_per_sm = 1024;
inline constexpr int max_short_array_blocks = 1056;
inline constexpr int max_short_wide_blocks = 132;

// A thread holds about two states, its own and an item's. The largest blocks that leave it the registers for them.
GRIDFOLD_HOST_DEVICE constexpr int most_array_threads(size_t state_words) {
  return state_words <= 16 ? 1024 : state_words <= 64 ? 512 : 256;
}

} // namespace tuning

// `items` is negative if only the device knows it. A thread loads a chunk of items at a time, and up to a batch of
// chunks at once. Each block's total of a wide state takes long to fold and to collect, so that gets few blocks.
GRIDFOLD_ONE_SIDED
template <reduce_method Method = reduce_method::single_pass, class Limits>
GRIDFOLD_HOST_DEVICE fault plan_array(const launch_request& request, const Limits& limits, int64_t items,
                                      int chunk_items, int batch, launch_shape& shape, bool is_wide = false) {
  GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
  if (items < 0) items = request.work_items;
  const int64_t chunks = items < 0 ? int64_t{1} << 40 : items / chunk_items;
  const int64_t batches = divide_up<int64_t>(chunks, batch);
  const bool alone = batches <= tuning::array_threads;
  const bool is_short = batches <= int64_t{limits.sms} * tuning::one_round_threads_per_sm;
  const bool one_round = is_wide ? batches <= int64_t{limits.sms} * tuning::array_threads : is_short;

  int threads = one_round ? tuning::array_threads : tuning::large_array_threads;
  if (alone ? batches <= tuning::small_array_threads : chunks <= int64_t{limits.sms} * tuning::small_array_threads) {
    threads = tuning::small_array_threads;
  }
  threads = min_of(request.threads > 0 ? whole_warps(request.threads) : threads, limits.max_threads);

  // Every SM gets a block before any thread gets a second chunk.
  int64_t best =
      max_of(min_of<int64_t>(divide_up<int64_t>(chunks, threads), limits.sms), divide_up<int64_t>(batches, threads));
  if (alone && batches <= threads) best = 1;
  if (!one_round) best = limits.sms * divide_up(tuning::large_array_threads_per_sm, threads);
  if (is_wide && !one_round) best = min_of<int64_t>(best, is_short ? limits.sms : limits.resident_blocks(threads));
  if constexpr (Method == reduce_method::grid_sync) {
    const int resident = limits.resident_blocks(threads);
    shape = {granted_blocks(request, min_of<int64_t>(best, min_of(resident, 2 * limits.sms))), threads};
    return check_resident(shape, resident, 0);
  } else {
    shape = {granted_blocks(request, best), threads};
    return {};
  }
}

// An array in one round: each block takes `batch` rows, a row being a chunk for each thread.
struct round_plan {
  int batch, blocks;
};

// One block takes all if it can. Beyond that, every SM gets a row before any block gets a second.
inline round_plan plan_one_round(int chunks, int most_batch, int sms) {
  const int rows = divide_up(chunks, tuning::array_threads);
  if (rows <= most_batch) return {most_batch, 1};
  const int batch = min_of(divide_up(rows, sms), most_batch);
  return {batch, divide_up(rows, batch)};
}

// Beside a grid that fills over half of the card, but not all of it, only part of a like one can be set up early.
// On an H100 that is up to 0.8 us slower than setting up none.
inline bool next_grid_would_partly_fit(int blocks, int resident) {
  return 2 * blocks > resident && 8 * blocks < 7 * resident;
}

// A job may have to leave the dirty slots alone, which makes it slower for wide states.
enum class dirty_slots : unsigned char { free, taken };

template <class Range, class Op, class Out, reduce_method Method = reduce_method::single_pass,
          dirty_slots Dirty = dirty_slots::free>
struct array_job {
  using reducer = reducer_for_t<Range, op_into_t<Out, Op>>;
  static constexpr size_t own_slots = block_slots<reducer>;
  static constexpr bool is_wide =
      folds_spread<key_reducer_t<reducer>> || (!reducer::has_own_folds && !folds_directly<reducer> &&
                                               tuning::most_array_threads(own_slots) < int{max_block_threads});
  struct needs : kernel_needs {
    static constexpr int max_threads =
        reducer::has_own_folds ? max_block_threads : tuning::most_array_threads(word_count<state_t<reducer>>);
    static constexpr bool is_cooperative = Method == reduce_method::grid_sync;
  };

  Range items;
  Op op;
  Out out;
  size_t slots = own_slots; // see learn_slots()

  [[nodiscard]] GRIDFOLD_HOST_DEVICE fault check() const {
    GRIDFOLD_DETAIL_TRY(detail::check_items(items));
    return detail::check_out(out);
  }

  template <class Limits>
  GRIDFOLD_HOST_DEVICE fault plan(launch_request request, const Limits& limits, workspace_ref workspace,
                                  launch_shape& shape) const {
    using reader = chunk_reader<Range>;
    if (request.threads <= int{max_block_threads}) request.threads = min_of(request.threads, limits.max_threads);
    if (is_listed<Range> && request.threads == 0 && request.work_items < 0)
      request.threads = limits.max_threads; // each block reads the whole list
    GRIDFOLD_DETAIL_TRY(detail::plan_array<Method>(request, limits, detail::known_count(items), reader::items,
                                                   reader::batch, shape, is_wide));
    if constexpr (Method == reduce_method::grid_sync) {
      return fit_exchange(request.blocks, workspace, slots, shape.blocks);
    } else {
      return fit_workspace(request.blocks, workspace, slots, shape.blocks);
    }
  }

  // The arguments have been checked, so the kernel holds no message to print. A negative count on the device traps.
  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    const workspace_layout layout(workspace);
    const reducer bound = detail::reducer_for<Range>(detail::op_into<Out>(op));
    const plain_grid grid;
    const int64_t count = input_traits<Range>::count(grid, items);
    const auto& streamed = detail::streamed(items, count);
    const group_input<plain_grid, cuda::std::decay_t<decltype(streamed)>> input{grid, streamed, count};
    [[maybe_unused]] const auto outcome = input.template outcome<Op>();
    if constexpr (Method == reduce_method::grid_sync) {
      const auto total = detail::grid_fold<ordering::relaxed>(bound, input.fold(bound), workspace);
      if (blockIdx.x == 0 && threadIdx.x == 0) detail::deliver(out, outcome(bound, total));
    } else if constexpr (Method == reduce_method::atomic) {
      constexpr bool combines = takes_atomic_pass<reducer> && is_finished<Op>;
      static_assert(combines,
                    "gridfold: the atomic method takes commutative operators whose accumulator is their 4- or 8-byte "
                    "result, and arrays of those. Use the single_pass method for this one");
      if constexpr (combines) {
        const atomic_pass<reducer> pass(layout, bound, input.count == 0);
        pass.fold(input.fold(bound), out);
      }
    } else if constexpr (folds_spread<key_reducer_t<reducer>> && Dirty == dirty_slots::free) {
      state_t<reducer> total;
      if (detail::collect_spread(layout, bound, input.fold(bound), total)) detail::deliver(out, outcome(bound, total));
    } else if constexpr (reducer::has_own_folds) {
      single_pass<kernel_of::library, reducer> pass(layout);
      state_t<reducer> total;
      if (pass.fold(bound, input, total)) detail::deliver(out, outcome(bound, total));
    } else {
      const auto pass = grid_collection<reducer>(layout);
      state_t<reducer> total;
      if (pass.fold(bound, input.fold(bound), total)) detail::deliver(out, outcome(bound, total));
    }
  }
};

// An array that the card can request all at once. The host plans the chunks, and each thread takes one batch of them.
// Positions are 32 bits wide, which takes a word off an arg state.
template <class Range, class Op, class Out>
struct short_array_job {
  using general = array_job<Range, Op, Out>;
  using item = present_t<staged_t<Range>>;
  using reader = chunk_reader<Range>;
  static constexpr int threads = tuning::array_threads;
  struct needs : kernel_needs {
    static constexpr int threads = tuning::array_threads, max_threads = threads;
    static constexpr bool awaits_itself = true;
  };

  general whole;
  chunk_plan chunks{}; // these are set by plan()
  int batch = 0;
  bool holds_back = false;

  template <class Limits>
  fault plan(const launch_request&, const Limits& limits, workspace_ref, launch_shape& shape) {
    chunks = detail::plan_for(whole.items, 0, whole.items.count);
    const round_plan round = plan_one_round(static_cast<int>(chunks.chunks), reader::batch, limits.sms);
    batch = round.batch;
    holds_back = round.blocks > limits.sms && next_grid_would_partly_fit(round.blocks, limits.resident_blocks(threads));
    shape = {round.blocks, threads};
    return {};
  }

  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    // The first read of each cache line of the arguments is slow. This one is made while the kernel before still runs.
    // The operator must wait: its identity() may read what that kernel writes.
    const bool empty = opaque(chunks.head + static_cast<unsigned>(chunks.chunks) + chunks.tail) == 0;
    await_earlier_kernels(holds_back);
    const auto bound = detail::bind<item, int>(detail::op_into<Out>(whole.op));
    const auto start = select(empty, detail::empty_state(bound), bound.identity());
    const auto pass = grid_collection<cuda::std::remove_const_t<decltype(bound)>>(workspace_layout(workspace));
    const auto own = detail::fold_any_order<rounds::one>(plain_readers(blockIdx.x, gridDim.x),
                                                         reader(whole.items, 0, chunks), batch, bound, start, 0);
    state_t<decltype(bound)> total;
    if (pass.fold(bound, own, total)) detail::deliver(whole.out, outcome_t<Op, item>{whole.items.count}(bound, total));
  }
};

// Whether short_array_job can stand in for this job.
template <class Range, class Op, class Out>
bool fits_one_round(const array_job<Range, Op, Out>& job, const launch_request& request, workspace_ref workspace) {
  using reader = chunk_reader<Range>;
  const int64_t rows = divide_up<int64_t>(job.items.count / reader::items, tuning::array_threads);
  const int64_t most_blocks =
      clamp<int64_t>(rows, 1, job.is_wide ? tuning::max_short_wide_blocks : tuning::max_short_array_blocks);
  return leaves_shape_open(request) && rows <= most_blocks * reader::batch &&
         workspace_layout(workspace).holds(most_blocks * job.slots);
}

} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Reduces a range with one kernel, and hands the result to `out`: a pointer to device memory, or a callable
/// f(result) that one thread runs. It neither allocates nor waits, and can be captured in a graph.
/// On failure nothing is launched. The same launch gives the same bits, except float sums by the atomic method.
template <reduce_method Method = reduce_method::single_pass, class Items, class Op, class Out>
status launch_reduce(const Items& items, const Op& op, Out out, const detail::workspace_use& workspace,
                     const launch_options& options = {}) {
  if constexpr (detail::check_host_range<Items>()) {
    detail::array_job<Items, Op, Out, Method> job{items, op, out};
    const detail::launch_request& request = request_of(options);
    GRIDFOLD_DETAIL_TRY(job.check());
    GRIDFOLD_DETAIL_TRY(detail::learn_slots(job));
    if constexpr (Method == reduce_method::single_pass && detail::has_specialised_jobs<Items, Op>) {
      if (detail::fits_one_round(job, request, workspace.ref()))
        return detail::launch_job(detail::short_array_job<Items, Op, Out>{job}, workspace, request);
    }
    return detail::launch_job(job, workspace, request);
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
