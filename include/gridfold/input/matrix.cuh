// A matrix whose columns are to be reduced.
#pragma once

#include <gridfold/input/stages.cuh>

namespace gridfold {
namespace detail {

// A matrix's raw item.
template <class T>
struct matrix_item {
  int64_t row, column;
  T value;
};

struct value_stage {
  static constexpr size_t arity = 0;
  static constexpr bool hides_type = false;
  template <class Raw>
  using output = decltype(Raw::value);
  template <class T>
  GRIDFOLD_HOST_DEVICE T operator()(const matrix_item<T>& raw) const {
    return raw.value;
  }
};

// Zips the item after its row and column.
template <class Before>
struct place_stage {
  using zipped = zip_stage<no_stage, no_stage, Before>;
  static constexpr size_t arity = zipped::arity;
  static constexpr bool hides_type = Before::hides_type;
  template <class Raw>
  using output = typename zipped::template output<record<int64_t, int64_t, Raw>>;

  zipped zip;

  template <class Raw>
  GRIDFOLD_HOST_DEVICE output<Raw> operator()(const Raw& raw) const {
    return zip(record<int64_t, int64_t, Raw>{{raw.row}, {raw.column}, {raw}});
  }
};

template <class T, class Stage = value_stage>
struct matrix_view {
  using raw = T;
  using stage_type = Stage;
  using staged = typename Stage::template output<matrix_item<T>>;

  const T* first;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  Stage stage;

  /// The matrix of f(item). f runs exactly once per item, on an unspecified thread, and may write.
  template <class F>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto map([[maybe_unused]] F f) const {
    if constexpr (takes_items<F, Stage, matrix_item<T>>()) {
      return matrix_view<T, map_stage<Stage, F>>{first, rows, columns, pitch, {stage, f}};
    } else {
      static_assert(always_false<F>,
                    "gridfold: the callable of a matrix's map takes one item, or (row, column, item) after "
                    "enumerate(), and must return a value");
      return *this;
    }
  }

  /// The matrix zipped after each item's 64-bit row and column.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE matrix_view<T, place_stage<Stage>> enumerate() const {
    return {first, rows, columns, pitch, {{{{no_stage{}}, {no_stage{}}, {stage}}}}};
  }
};

template <class T>
inline constexpr bool is_matrix = false;
template <class T, class Stage>
inline constexpr bool is_matrix<matrix_view<T, Stage>> = true;

} // namespace detail

/// A row-major matrix whose rows start `pitch` items (not bytes) apart.
template <class T>
GRIDFOLD_HOST_DEVICE detail::matrix_view<T> matrix(const T* first, int64_t rows, int64_t columns, int64_t pitch) {
  return {first, rows, columns, pitch, {}};
}

template <class T>
GRIDFOLD_HOST_DEVICE detail::matrix_view<T> matrix(const T* first, int64_t rows, int64_t columns) {
  return {first, rows, columns, columns, {}};
}

} // namespace gridfold
