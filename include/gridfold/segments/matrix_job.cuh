// The launchers' job for the segments of a matrix. A column reduction is its case of one segment.
#pragma once

#include <gridfold/launch/job.cuh>
#include <gridfold/segments/arguments.cuh>
#include <gridfold/segments/segmented_reduce.cuh>

namespace gridfold {
namespace detail {

template <class Matrix>
GRIDFOLD_HOST_DEVICE fault check_matrix(const Matrix& matrix) {
  if (const int64_t rows = min_of(matrix.rows, matrix.stored_rows()); rows < 0 || matrix.columns < 0)
    return fault(cudaErrorInvalidValue, "the matrix has a negative size: ", rows, " rows of ", matrix.columns);
  if (matrix.pitch < matrix.columns) {
    return fault(cudaErrorInvalidValue, "the pitch, ", matrix.pitch, " items, is less than the ", matrix.columns,
                 " columns");
  }
  if constexpr (Matrix::gathers) {
    if (detail::is_null(matrix.chosen.indices) && matrix.rows != 0)
      return fault(cudaErrorInvalidValue, "the pointer to gather's indices is null, and their count is not zero");
  }
  return detail::check_items(gridfold::items(matrix.first, min_of(matrix.stored_rows(), matrix.columns)));
}

// If it IsWhole, it has one segment, even of no rows.
template <class Matrix, class Segments, class Op, class Out, bool IsWhole = false>
struct matrix_job {
  using reducer = reducer_for_t<column_items<Matrix>, op_into_t<Out, Op>>;
  static constexpr size_t own_slots = carry_slots<reducer>;
  static constexpr size_t lane_words = strip_shape_for<typename Matrix::raw, reducer>().run *
                                       word_count<state_t<reducer>> * (compensates<reducer> ? 2 : 1);
  struct needs : kernel_needs {
    static constexpr int max_threads =
        lane_words > tuning::max_run_state_words ? tuning::roomy_strip_threads : max_block_threads;
  };

  Matrix matrix;
  Segments segments;
  Op op;
  Out out;
  size_t slots = own_slots; // see learn_slots()
  strip_division work{};    // set by plan()

  [[nodiscard]] GRIDFOLD_HOST_DEVICE fault check() const {
    GRIDFOLD_DETAIL_TRY(detail::check_matrix(matrix));
    GRIDFOLD_DETAIL_TRY(detail::check_segment_arguments(segments, matrix.rows));
    if (!IsWhole && detail::writes_over_matrix(matrix, segments, out)) return out_overlaps_items();
    return count() == 0 || matrix.columns == 0 ? fault() : detail::check_out(out);
  }

  GRIDFOLD_ONE_SIDED
  template <class Limits>
  GRIDFOLD_HOST_DEVICE fault plan(launch_request request, const Limits& limits, workspace_ref workspace,
                                  launch_shape& shape) {
    if (request.threads <= int{max_block_threads}) request.threads = min_of(request.threads, limits.max_threads);
    GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
    GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace));
    const strip_shape types = strip_shape_for<typename Matrix::raw, reducer>(slots / 2);
    int warps = tuning::max_strip_warps;
    if (most_line_lanes(types, warps, is_fixed<Segments>) < types.most_lanes ||
        limits.max_threads < int{max_block_threads})
      warps /= 2;
    if (request.threads > 0) warps = divide_up<int>(request.threads, warp_size);
    const strip_plan strips = plan_strips(matrix.columns, types.run, most_line_lanes(types, warps, is_fixed<Segments>));
    const auto divide = [&](int64_t blocks) {
      const size_t served = workspace_layout(workspace).blocks_served(blocks, slots * types.run << strips.lanes_log2);
      return detail::divide_strips(strips, types.batch, segments, count(), matrix.rows,
                                   {static_cast<unsigned>(min_of<size_t>(served, max_cooperative_blocks)),
                                    static_cast<unsigned>(warps), warp_size_log2});
    };

    // First for a full card, and then for the blocks that this needs.
    const int resident = limits.resident_blocks(warps * int{warp_size});
    work = divide(resident);
    int64_t shares = work.shares, tasks = work.tasks;
    if constexpr (is_fixed<Segments>) {
      tasks = divide_up<int64_t>(tasks, warp_size >> work.team_log2);
    } else if (const int64_t steps = detail::expected_steps(segments, matrix.rows, request.work_items); steps >= 0) {
      shares = clamp<int64_t>(steps / types.batch >> (warp_size_log2 - strips.lanes_log2), 1, shares);
    }
    const int64_t workers = min_of(tasks * shares, int64_t{resident} * warps);
    // A small job gets small blocks, so that it spreads over the SMs.
    while (request.threads == 0 && warps / 2 >= max_of<int64_t>(shares, tuning::min_strip_warps) &&
           workers < int64_t{limits.sms} * warps) {
      warps /= 2;
    }
    shape = {granted_blocks(request, divide_up<int64_t>(workers, warps)), warps * int{warp_size}};
    work = divide(shape.blocks);
    return {};
  }

  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    const auto listed = detail::counted(segments);
    if constexpr (!has_known_count<Segments>) {
      detail::require_valid_size(listed, matrix.rows);
      detail::require_apart(matrix, listed, out);
    }
    detail::fold_strips(warp_worker{}, launched_segment_grid{{}, workspace_layout(workspace), gridDim.x}, work, matrix,
                        listed, detail::strip_results_for<IsWhole>(matrix, op, out));
  }

 private:
  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t count() const {
    return IsWhole ? 1 : detail::segment_count(segments, matrix.rows);
  }
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <bool IsWhole, class Segments, class Matrix, class Op, class Out>
status launch_matrix_job([[maybe_unused]] const Matrix& matrix, [[maybe_unused]] const Segments& segments,
                         [[maybe_unused]] const Op& op, [[maybe_unused]] const Out& out,
                         [[maybe_unused]] const workspace_use& workspace,
                         [[maybe_unused]] const launch_options& options) {
  if constexpr (check_visible<typename Matrix::stage_type>() && check_segment_form<Segments>()) {
    matrix_job<Matrix, Segments, Op, Out, IsWhole> job{matrix, segments, op, out};
    GRIDFOLD_DETAIL_TRY(job.check());
    GRIDFOLD_DETAIL_TRY(detail::learn_slots(job));
    return matrix.columns == 0 ? status() : detail::launch_job(job, workspace, request_of(options));
  } else {
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace detail

inline namespace GRIDFOLD_DETAIL_ABI {

/// Reduces each column of a gridfold::matrix with one kernel. `out` is a pointer to one result per column, or a
/// callable f(column, result). Positions are rows. Otherwise as launch_reduce.
template <class Matrix, class Op, class Out>
status launch_column_reduce(const Matrix& matrix, const Op& op, Out out, const detail::workspace_use& workspace,
                            const launch_options& options = {}) {
  if constexpr (detail::is_matrix<Matrix>) {
    return detail::launch_matrix_job<true>(matrix, fixed_length(detail::max_of<int64_t>(matrix.rows, 1)), op, out,
                                           workspace, options);
  } else {
    static_assert(detail::always_false<Matrix>,
                  "gridfold: launch_column_reduce takes gridfold::matrix(pointer, rows, columns)");
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
