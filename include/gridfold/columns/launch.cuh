// launch_column_reduce: one result for each column of a row-major matrix.
#pragma once

#include <gridfold/group/exchange/collection.cuh>
#include <gridfold/input/matrix.cuh>
#include <gridfold/launch/job.cuh>
#include <gridfold/operators/output.cuh>

namespace gridfold {
namespace detail {

namespace tuning {

// For an H100 SXM. Those for statistics were chosen by timing, and the others are estimates.
inline constexpr int column_threads = 512;
inline constexpr int summarizing_threads = 1024; // their states are large, so fewer blocks leave less to collect
inline constexpr int max_split_strip = 64;       // one block collects a strip's parts, so a split strip stays narrow
inline constexpr int min_rows_per_thread = 16;
inline constexpr int max_collected_rows = 4; // blocks' totals for each thread of a lone collector
inline constexpr int summarized_words = 16;  // the registers for the rows that a thread summarizes at once

} // namespace tuning

// A block is `depth` rows of `width` threads, and reduces a strip of `width` columns. If there are too few strips to
// fill the card, each is split by rows among `splits` blocks. Their totals are collected `fan_in` blocks at a time, and
// then those of the collectors.
struct column_plan {
  int width, depth, splits, fan_in;
  int run; // the adjacent columns that a thread reads at once
  int64_t strips;
  launch_shape shape;
};

GRIDFOLD_HOST_DEVICE column_plan plan_columns(int64_t rows, int64_t columns, int threads, int blocks, int run) {
  // A strip is as wide as it can be while all blocks have one, and while threads have enough rows.
  int64_t width = tuning::max_split_strip * (run > 1 ? 2 : 1);
  while (width < threads && (columns / (2 * width) >= blocks || rows < threads / width * tuning::min_rows_per_thread)) {
    width *= 2;
  }
  width = clamp<int64_t>(columns, 1, min_of<int64_t>(width, threads));
  if (width % run != 0) run = 1;
  width = run * divide_up(columns, run * divide_up(columns, width)); // equal strips, none nearly empty

  const int64_t strips = divide_up(columns, width);
  const auto depth = static_cast<int>(clamp<int64_t>(rows, 1, threads / width));
  const auto splits = static_cast<int>(clamp<int64_t>(rows / (int64_t{depth} * tuning::min_rows_per_thread), 1,
                                                      max_of<int64_t>(blocks / max_of<int64_t>(strips, 1), 1)));
  const auto grid = static_cast<int>(clamp<int64_t>(strips * splits, 1, blocks));
  return {static_cast<int>(width), depth, splits, splits, run, strips, {grid, static_cast<int>(width) * depth}};
}

// One SM takes several microseconds over the totals of a whole card. Two steps of equal size are shortest.
inline int choose_fan_in(int splits, int depth) {
  if (splits <= tuning::max_collected_rows * depth) return splits;
  int fan_in = 1;
  while (fan_in * fan_in < splits) ++fan_in;
  return fan_in;
}

template <class Matrix>
status check_matrix(const Matrix& matrix) {
  if (matrix.rows < 0 || matrix.columns < 0) {
    return fault(cudaErrorInvalidValue, "the matrix has a negative size: ", matrix.rows, " rows of ", matrix.columns);
  }
  if (matrix.pitch < matrix.columns) {
    return fault(cudaErrorInvalidValue, "the pitch, ", matrix.pitch, " items, is less than the ", matrix.columns,
                 " columns");
  }
  return detail::check_items(gridfold::items(matrix.first, min_of(matrix.rows, matrix.columns)));
}

template <class Matrix, class Op, class Out>
class column_job {
  using T = typename Matrix::raw;
  using staged = typename Matrix::staged;

 public:
  using column_items = range<pointer_source<present_t<staged>>, int64_t, no_stage>;
  using reducer = reducer_for_t<column_items, op_into_t<Out, Op>>;
  using state = state_t<reducer>;
  static constexpr size_t own_slots = block_slots<reducer>;
  using needs = kernel_needs;

  Matrix matrix;
  Op op;
  Out out;
  column_plan tiling{};     // set by plan()
  size_t slots = own_slots; // see learn_slots()

  // Room for each thread's states.
  [[nodiscard]] size_t warp_shared_bytes() const { return warp_size * run_columns * slots * sizeof(uint32_t); }

  template <class Limits>
  fault plan(const launch_request& request, const Limits& limits, workspace_ref workspace, launch_shape& shape) {
    GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
    const int threads =
        request.threads > 0
            ? request.threads
            : min_of(summarizes<reducer> ? tuning::summarizing_threads : tuning::column_threads, limits.max_threads);
    int blocks = granted_blocks(request, limits.resident_blocks(threads));
    const bool has_runs =
        wide_run<T, run_columns>::skew_at(matrix.first) == 0 && (matrix.pitch | matrix.columns) % run_columns == 0;
    tiling = plan_columns(matrix.rows, matrix.columns, threads, blocks, has_runs ? run_columns : 1);
    if (tiling.splits > 1) {
      GRIDFOLD_DETAIL_TRY(fit_workspace(1, workspace, slots_per_block(), blocks));
      tiling.splits = clamp(static_cast<int>(blocks / tiling.strips), 1, tiling.splits);
      tiling.shape.blocks = static_cast<int>(tiling.strips) * tiling.splits;
      tiling.fan_in = choose_fan_in(tiling.splits, tiling.depth);
      if (!workspace_layout(workspace).holds(tiling.strips * slots_per_strip())) tiling.fan_in = tiling.splits;
    }
    shape = tiling.shape;
    return {};
  }

  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    const reducer bound = detail::reducer_for<column_items>(detail::op_into<Out>(op));
    const int split = static_cast<int>(blockIdx.x / tiling.strips);
    GRIDFOLD_NO_UNROLL
    for (int64_t strip = blockIdx.x % tiling.strips; strip < tiling.strips; strip += gridDim.x) {
      const int64_t column = strip * tiling.width + x();
      const bool exists = column < matrix.columns;
      state total = fold_down(bound, fold_column(bound, strip, split));
      if (tiling.splits > 1 && !collect(bound, workspace_layout(workspace), strip, split, total)) return;
      if (exists && y() == 0) detail::deliver(out, outcome_for_t<column_items, Op>{matrix.rows}(bound, total), column);
    }
  }

 private:
  // One narrow item at a time cannot keep memory busy.
  static constexpr int run_columns =
      sizeof(T) <= 2 && sizeof(state) <= 4 && reducer::commutative && !summarizes<reducer> ? 8 : 1;

  static constexpr int item_batch =
      summarizes<reducer> ? clamp<int>(tuning::summarized_words / max_of(word_count<T>, word_count<staged>), 1, 16)
                          : clamp<int>(tuning::bytes_in_flight / max_of(sizeof(T), sizeof(state) / 2), 1, 16);

  // A block of a split strip needs a slot for each word of each column. One more holds the strip's ticket.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE size_t slots_per_block() const { return 1 + tiling.width * slots; }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE size_t slots_per_strip() const {
    const int collectors = tiling.fan_in < tiling.splits ? divide_up(tiling.splits, tiling.fan_in) : 0;
    return (tiling.splits + collectors) * slots_per_block();
  }

  // True in the one block of a split strip that ends with its total.
  GRIDFOLD_DEVICE bool collect(const reducer& bound, workspace_layout layout, int64_t strip, int block,
                               state& total) const {
    size_t step_slot = strip * slots_per_strip();
    GRIDFOLD_NO_UNROLL
    for (int blocks = tiling.splits; blocks > 1; blocks = divide_up(blocks, tiling.fan_in), block /= tiling.fan_in) {
      const int first = block - block % tiling.fan_in;
      const size_t slot = step_slot + first * slots_per_block();
      const collection<state> step(layout, layout.clean(slot), block - first, min_of(tiling.fan_in, blocks - first));
      const collected_column at{slot + 1, static_cast<unsigned>(x()), static_cast<unsigned>(tiling.width),
                                static_cast<unsigned>(y()), static_cast<unsigned>(tiling.depth)};
      if (!step.leave(at, total)) return false;
      total = fold_down(bound, step.collect(bound, at));
      if (tiling.depth == 1) block_scope::sync(); // the slots are clear
      step.close();
      step_slot += blocks * slots_per_block();
    }
    return true;
  }

  [[nodiscard]] GRIDFOLD_DEVICE int x() const { return static_cast<int>(threadIdx.x % tiling.width); }
  [[nodiscard]] GRIDFOLD_DEVICE int y() const { return static_cast<int>(threadIdx.x / tiling.width); }

  // Threads that read runs stand in more and shorter lines. Their states go through shared memory to each column's own.
  [[nodiscard]] GRIDFOLD_DEVICE state fold_column(const reducer& bound, int64_t strip, int split) const {
    const int64_t first = strip * tiling.width;
    if constexpr (run_columns > 1) {
      if (tiling.run > 1) {
        const int runs = tiling.width / run_columns;
        const int64_t column = first + threadIdx.x % runs * run_columns;
        auto* lines = static_cast<pack<state, run_columns>*>(dynamic_shared_memory());
        if (column < matrix.columns)
          lines[threadIdx.x] = fold_rows<run_columns>(bound, column, split, threadIdx.x / runs);
        block_scope::sync(); // the lines are written
        const state* own = lines[y() * tiling.width].at + x();
        state total = bound.identity();
        if (first + x() < matrix.columns)
          total = detail::fold_tree<run_columns>(bound, [&](int k) { return own[k * tiling.width]; });
        block_scope::sync(); // they are read
        return total;
      }
    }
    return first + x() < matrix.columns ? fold_rows<1>(bound, first + x(), split, y())[0] : bound.identity();
  }

  // The states of Run columns, in the rows of thread `line` of those that the block has for them. The blocks take turns
  // at tiles of a batch of rows for each thread, so only the last tile is short. To keep the rows' order, each thread
  // takes a stretch instead.
  template <int Run>
  [[nodiscard]] GRIDFOLD_DEVICE pack<state, Run> fold_rows(const reducer& bound, int64_t column, int split,
                                                           int line) const {
    constexpr int batch = Run == 1 ? item_batch : tuning::bytes_in_flight / (Run * sizeof(T));
    const int lines = tiling.depth * Run;
    const int64_t threads = int64_t{tiling.splits} * lines;
    const int64_t rank = int64_t{split} * lines + line;
    const int64_t step = reducer::commutative ? lines : 1;
    const int64_t advance = reducer::commutative ? batch * threads : batch;
    const int64_t end = reducer::commutative ? matrix.rows : share_start(matrix.rows, rank + 1, threads);
    int64_t row = reducer::commutative ? split * step * batch + line : share_start(matrix.rows, rank, threads);
    const int64_t jump = step * matrix.pitch;
    const T* next = matrix.first + row * matrix.pitch + column;

    auto running = make_pack<Run>([&](int) {
      return running_total<reducer>(select(matrix.rows == 0, detail::empty_state(bound), bound.identity()));
    });
    GRIDFOLD_NO_UNROLL
    for (; row + (batch - 1) * step < end; row += advance, next += advance * matrix.pitch) {
      const auto settled = make_pack<Run>([&](int j) { return running[j].settle(), running[j].recent; });
      const auto recent = absorb_rows<batch>(bound, settled, {next, jump, row, step, column}, [](int) { return true; });
      GRIDFOLD_UNROLL
      for (int j = 0; j < Run; ++j) running[j].recent = recent[j];
    }
    auto totals = make_pack<Run>([&](int j) { return running[j].total(); });
    constexpr int short_batch = summarizes<reducer> ? batch : min_of(batch, 4);
    // The rows that are left, counted without a division.
    int left = 0;
    GRIDFOLD_UNROLL
    for (int bit = 8; bit > 0; bit /= 2) {
      if (bit < batch && row + (left + bit - 1) * step < end) left += bit;
    }
    GRIDFOLD_NO_UNROLL
    for (; left > 0; left -= short_batch, row += short_batch * step, next += short_batch * jump) {
      totals = absorb_rows<short_batch>(bound, totals, {next, jump, row, step, column},
                                        [&](int k) { return k == 0 || k < left; });
    }
    return totals;
  }

  // Run k lies at first[k * jump], in row + k * step.
  struct row_batch {
    const T* first;
    int64_t jump, row, step, column;
  };

  // All the loads come before the first stage, which may write.
  template <int N, int Run, class Exists>
  [[nodiscard]] GRIDFOLD_DEVICE pack<state, Run> absorb_rows(const reducer& bound, const pack<state, Run>& before,
                                                             const row_batch& at, const Exists& exists) const {
    const T* next = at.first;
    const auto loaded = make_pack<N>([&](int k) { // past the last row it reads that again, which needs no branch
      if (k > 0 && exists(k)) next += at.jump;
      if constexpr (Run == 1) {
        return item_run<T, 1>{detail::to_words(*next)};
      } else {
        return wide_run<T, Run>::load(next);
      }
    });
    return make_pack<Run>([&](int j) {
      const auto item_at = [&](int k) {
        return matrix.stage(matrix_item<T>{at.row + k * at.step, at.column + j, loaded[k][j]});
      };
      if constexpr (summarizes<reducer>) {
        return detail::absorb_spaced<N>(bound, before[j], at.row, at.step, exists,
                                        [&](int k) { return pack<staged, 1>{{item_at(k)}}; });
      } else {
        return detail::absorb_states(bound, before[j], detail::lift_items<N>(bound, at.row, at.step, exists, item_at));
      }
    });
  }

  // Folds each column of threads into its top one, in order.
  [[nodiscard]] GRIDFOLD_DEVICE state fold_down(const reducer& bound, state own) const {
    auto* states = static_cast<state*>(dynamic_shared_memory());
    const int row = y();
    GRIDFOLD_NO_UNROLL
    for (int distance = 1; distance < tiling.depth; distance *= 2) {
      const int place = row & (2 * distance - 1);
      if (place == distance) states[threadIdx.x] = own; // each slot is written once in a call
      block_scope::sync();                              // this round's states are written
      if (place == 0 && row + distance < tiling.depth)
        own = bound.combine(own, states[threadIdx.x + distance * tiling.width]);
    }
    if (tiling.depth > 1) block_scope::sync(); // the states are read
    return own;
  }
};

} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Reduces each column of a gridfold::matrix with one kernel. `out` is a pointer to one result per column, or a
/// callable f(column, result). Positions are rows. Otherwise as launch_reduce.
template <class Matrix, class Op, class Out>
status launch_column_reduce(const Matrix& matrix, const Op& op, Out out, const detail::workspace_use& workspace,
                            const launch_options& options = {}) {
  if constexpr (!detail::is_matrix<Matrix>) {
    static_assert(detail::always_false<Matrix>,
                  "gridfold: launch_column_reduce takes gridfold::matrix(pointer, rows, columns)");
    return {};
  } else if constexpr (detail::check_visible<typename Matrix::stage_type>()) {
    GRIDFOLD_DETAIL_TRY(detail::check_matrix(matrix));
    if (matrix.columns == 0) return {};
    GRIDFOLD_DETAIL_TRY(detail::check_out(out));
    detail::column_job<Matrix, Op, Out> job{matrix, op, out};
    GRIDFOLD_DETAIL_TRY(detail::learn_slots(job));
    return detail::launch_job(job, workspace, request_of(options), job.warp_shared_bytes());
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
