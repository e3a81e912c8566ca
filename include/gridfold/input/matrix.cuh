// A matrix whose columns are to be reduced, whole or in segments of rows.
#pragma once

#include <gridfold/input/range.cuh>

namespace gridfold {
namespace detail {

// A matrix's raw item.
template <class T>
struct matrix_item {
  int64_t supplied, row, column; // the first is what with_segment() gives
  T value;
};

// Its stages start from these.
template <class Field>
struct field_stage {
  static constexpr size_t arity = 0;
  static constexpr bool hides_type = false;
  template <class Raw>
  using output = decltype(Field::of(cuda::std::declval<Raw>()));
  template <class Raw>
  GRIDFOLD_HOST_DEVICE output<Raw> operator()(const Raw& raw) const {
    return Field::of(raw);
  }
};

struct item_value {
  template <class T>
  GRIDFOLD_HOST_DEVICE static T of(const matrix_item<T>& raw) {
    return raw.value;
  }
};
enum class coordinate : unsigned char { supplied, row, column };
template <coordinate Which>
struct item_coordinate {
  template <class T>
  GRIDFOLD_HOST_DEVICE static int64_t of(const matrix_item<T>& raw) {
    return Which == coordinate::supplied ? raw.supplied : Which == coordinate::row ? raw.row : raw.column;
  }
};
using value_stage = field_stage<item_value>;

// Zips the item after one of its coordinates.
template <coordinate Which, class Before>
struct coordinate_stage {
  using zipped = zip_stage<field_stage<item_coordinate<Which>>, Before>;
  static constexpr size_t arity = zipped::arity;
  static constexpr bool hides_type = Before::hides_type;
  template <class Raw>
  using output = typename zipped::template output<record<Raw, Raw>>;

  Before before;

  template <class Raw>
  GRIDFOLD_HOST_DEVICE output<Raw> operator()(const Raw& raw) const {
    return zipped{{{{}}, {before}}}(record<Raw, Raw>{{raw}, {raw}});
  }
};

// Which of the rows in memory is a matrix's row k: that very one, or the one that a source of integers names.
struct own_rows {};
template <class Indices>
struct gathered_rows {
  Indices indices;
  int64_t stored; // the rows in memory
};

template <class T, class Stage = value_stage, class Rows = own_rows>
struct matrix_view {
  using raw = T;
  using stage_type = Stage;
  using staged = typename Stage::template output<matrix_item<T>>;
  static constexpr bool gathers = !cuda::std::is_same_v<Rows, own_rows>;

  const T* first;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  Rows chosen;
  Stage stage;

  /// The matrix of f(item). f runs exactly once per item, on an unspecified thread, and may write.
  template <class F>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto map([[maybe_unused]] F f) const {
    if constexpr (takes_items<F, Stage, matrix_item<T>>()) {
      return with_stage(map_stage<Stage, F>{stage, f});
    } else {
      static_assert(always_false<F>,
                    "gridfold: the callable of a matrix's map takes one item, or (row, column, item) after "
                    "enumerate(), and must return a value");
      return *this;
    }
  }

  /// The matrix zipped after each item's 64-bit row and column.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto enumerate() const {
    return with_stage(coordinate_stage<coordinate::row, coordinate_stage<coordinate::column, Stage>>{{stage}});
  }

  /// The matrix zipped after each item's 64-bit segment.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto with_segment() const {
    return with_stage(coordinate_stage<coordinate::supplied, Stage>{stage});
  }

  /// The matrix of `count` rows, whose row k is row indices[k] of this one. An index outside this one traps.
  template <class Iterator>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto gather(Iterator indices, int64_t count) const {
    return gather_from(gridfold::items(indices, 0).source, count);
  }

  template <class Source>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto gather_from(Source indices, int64_t count) const {
    static_assert(
        !gathers && cuda::std::is_same_v<Stage, value_stage> && cuda::std::is_integral_v<typename Source::raw>,
        "gridfold: gather takes integers, and comes once, before map, enumerate and with_segment");
    return matrix_view<T, Stage, gathered_rows<Source>>{first, count, columns, pitch, {indices, rows}, stage};
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t stored_rows() const {
    if constexpr (gathers) {
      return chosen.stored;
    } else {
      return rows;
    }
  }

 private:
  template <class Next>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE matrix_view<T, Next, Rows> with_stage(const Next& next) const {
    return {first, rows, columns, pitch, chosen, next};
  }
};

template <class T>
inline constexpr bool is_matrix = false;
template <class T, class Stage, class Rows>
inline constexpr bool is_matrix<matrix_view<T, Stage, Rows>> = true;

} // namespace detail

/// A row-major matrix whose rows start `pitch` items (not bytes) apart.
template <class T>
GRIDFOLD_HOST_DEVICE detail::matrix_view<T> matrix(const T* first, int64_t rows, int64_t columns, int64_t pitch) {
  return {first, rows, columns, pitch, {}, {}};
}

template <class T>
GRIDFOLD_HOST_DEVICE detail::matrix_view<T> matrix(const T* first, int64_t rows, int64_t columns) {
  return {first, rows, columns, columns, {}, {}};
}

} // namespace gridfold
