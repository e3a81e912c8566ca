// The launchers' job for the segments of a matrix. A column reduction is its case of one segment.
#pragma once

#include <gridfold/launch/job.cuh>
#include <gridfold/segments/arguments.cuh>
#include <gridfold/segments/segmented_reduce.cuh>

namespace gridfold {
namespace detail {

// The offsets of one segment of all the rows, which may be none.
struct whole_offsets {
  using raw = int64_t;
  int64_t rows;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t k) const { return k * rows; }
};
using whole_segment = offset_segments<whole_offsets>;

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

template <class Matrix, class Segments, class Op, class Out>
struct matrix_job {
  static constexpr bool is_whole = cuda::std::is_same_v<Segments, whole_segment>;
  using reducer = reducer_for_t<column_items<Matrix>, op_into_t<Out, Op>>;
  using needs = kernel_needs;

  Matrix matrix;
  Segments segments;
  Op op;
  Out out;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE fault check() const {
    GRIDFOLD_DETAIL_TRY(detail::check_matrix(matrix));
    GRIDFOLD_DETAIL_TRY(detail::check_segment_arguments(segments, matrix.rows));
    if (!is_whole && detail::writes_over_matrix(matrix, segments, out)) return out_overlaps_items();
    return detail::segment_count(segments, matrix.rows) == 0 || matrix.columns == 0 ? fault() : detail::check_out(out);
  }

  // The kernel divides the work among any blocks, so nothing goes wrong if host code mistakes the accumulator.
  GRIDFOLD_ONE_SIDED
  template <class Limits>
  GRIDFOLD_HOST_DEVICE fault plan(const launch_request& request, const Limits& limits, workspace_ref workspace,
                                  launch_shape& shape) const {
    using run = run_shape<typename Matrix::raw, reducer>;
    using carries = strip_carries<reducer, run::columns>;
    GRIDFOLD_DETAIL_TRY(detail::check_request(request, limits));
    GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace));
    int warps = tuning::strip_threads / warp_size;
    if (carries::most_lanes(warps) < warp_size) warps /= 2;
    if (request.threads > 0) warps = divide_up<int>(request.threads, warp_size);
    const strip_plan strips = plan_strips(matrix.columns, run::columns, carries::most_lanes(warps));
    const int64_t resident = int64_t{limits.resident_blocks(warps * warp_size)} * warps;

    // As many workers for each strip as can run, while each line has a batch of rows.
    int64_t steps = detail::expected_steps(segments, matrix.rows, request.work_items);
    if (is_fixed<Segments> || is_whole) steps = matrix.rows;
    int64_t shares = max_of<int64_t>(resident / max_of<int64_t>(strips.strips, 1), 1);
    if (steps >= 0) shares = clamp<int64_t>(steps / (run::rows << (5 - strips.lanes_log2)), 1, shares);

    // Blocks that each have whole segments need not join them, which is worth some idle warps in a small job.
    if constexpr (is_fixed<Segments> || is_whole) {
      const int64_t count = max_of<int64_t>(detail::segment_count(segments, matrix.rows), 1);
      const int64_t each = shares / count;
      if (each >= 1 && each <= warps * tuning::max_unjoined_ratio) {
        const int in_block = 1 << (bit_width(min_of<int64_t>(each, warps)) - 1);
        const bool is_short = matrix.rows / count <= int64_t{in_block} * run::rows * tuning::max_unjoined_ratio
                                                     << (5 - strips.lanes_log2);
        if (is_short || (is_whole && each <= warps)) {
          shares = count * in_block;
          if (request.threads == 0) warps = max_of(in_block, tuning::min_strip_warps);
        }
      }
    }
    const int64_t workers = min_of(strips.strips * shares, resident * tuning::max_waves);
    const int64_t blocks = shares > 1 ? divide_up<int64_t>(workers, warps) : max_of<int64_t>(workers / warps, 1);
    shape = {granted_blocks(request, blocks), warps * int{warp_size}};
    return {};
  }

  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    const auto listed = detail::counted(segments);
    if constexpr (!has_known_count<Segments>) {
      detail::require_valid_size(listed, matrix.rows);
      detail::require_apart(matrix, listed, out);
    }
    detail::fold_segments(warp_worker{}, launched_segment_grid{{}, workspace_layout(workspace), gridDim.x}, matrix,
                          matrix.rows, listed, detail::strip_results_for<is_whole>(matrix, op, out));
  }
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Matrix, class Segments, class Op, class Out>
status launch_matrix_job([[maybe_unused]] const Matrix& matrix, [[maybe_unused]] const Segments& segments,
                         [[maybe_unused]] const Op& op, [[maybe_unused]] const Out& out,
                         [[maybe_unused]] const workspace_use& workspace,
                         [[maybe_unused]] const launch_options& options) {
  if constexpr (check_visible<typename Matrix::stage_type>() && check_segment_form<Segments>()) {
    const matrix_job<Matrix, Segments, Op, Out> job{matrix, segments, op, out};
    GRIDFOLD_DETAIL_TRY(job.check());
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
    return detail::launch_matrix_job(matrix, detail::whole_segment{{matrix.rows}, 1}, op, out, workspace, options);
  } else {
    static_assert(detail::always_false<Matrix>,
                  "gridfold: launch_column_reduce takes gridfold::matrix(pointer, rows, columns)");
    return {};
  }
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold
