// A matrix whose columns are to be reduced.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold {
namespace detail {

template <class T>
struct matrix_view {
  using item = T;
  const T* first;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
};

template <class T>
inline constexpr bool is_matrix = false;
template <class T>
inline constexpr bool is_matrix<matrix_view<T>> = true;

} // namespace detail

/// A row-major matrix whose rows start `pitch` items (not bytes) apart.
template <class T>
GRIDFOLD_HOST_DEVICE detail::matrix_view<T> matrix(const T* first, int64_t rows, int64_t columns, int64_t pitch) {
  return {first, rows, columns, pitch};
}

template <class T>
GRIDFOLD_HOST_DEVICE detail::matrix_view<T> matrix(const T* first, int64_t rows, int64_t columns) {
  return {first, rows, columns, columns};
}

} // namespace gridfold
