// The checks of a matrix whose segments are to be reduced.
#pragma once

#include <gridfold/group/common_memory.cuh>
#include <gridfold/input/matrix.cuh>
#include <gridfold/segments/descriptions.cuh>

namespace gridfold::detail {

// Results would overwrite items that are yet to be read. As for a range, rows that offsets or spans divide may be no
// more than a limit.
template <class Matrix, class Segments, class Out>
GRIDFOLD_HOST_DEVICE bool writes_over_matrix([[maybe_unused]] const Matrix& matrix,
                                             [[maybe_unused]] const Segments& segments,
                                             [[maybe_unused]] const Out& out) {
  if constexpr (is_array_pointer<Out>) {
    const bool is_limit = has_bounds<Segments> && !Matrix::gathers;
    const int64_t rows = is_limit ? min_of<int64_t>(matrix.rows, 1) : matrix.stored_rows();
    return rows > 0 && detail::overlap(matrix.first, (rows - 1) * matrix.pitch + matrix.columns, out,
                                       detail::segment_count(segments, matrix.rows) * matrix.columns);
  } else {
    return false;
  }
}

template <class Matrix, class Segments, class Out>
GRIDFOLD_DEVICE void require_apart(const Matrix& matrix, const Segments& segments, const Out& out) {
  if (GRIDFOLD_UNLIKELY(detail::writes_over_matrix(matrix, segments, out))) {
    fail("gridfold: the results of %lld segments would overlap the matrix\n",
         detail::segment_count(segments, matrix.rows));
  }
}

template <class Group, class Matrix>
GRIDFOLD_DEVICE void require_valid_matrix(const Group& group, const Matrix& matrix) {
  if (GRIDFOLD_UNLIKELY((matrix.rows | matrix.stored_rows() | matrix.columns | (matrix.pitch - matrix.columns)) < 0)) {
    fail("gridfold: a matrix cannot have %lld rows, %lld columns and a pitch of %lld\n",
         min_of(matrix.rows, matrix.stored_rows()), matrix.columns, matrix.pitch);
  }
  detail::require_common_items(group, matrix.first);
  detail::require_one_range(group, detail::with_address(static_cast<uint32_t>(matrix.rows), matrix.first), matrix.rows);
}

} // namespace gridfold::detail
