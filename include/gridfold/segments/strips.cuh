// A matrix is cut into strips of columns, each as wide as some lanes of a warp can read together. A lane keeps the
// states of a run of columns, and reads down them.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/segments/results.cuh>
#include <gridfold/segments/share.cuh>

namespace gridfold::detail {

// A range with the items of a matrix's column, for which the operator is bound.
template <class Matrix>
using column_items = range<pointer_source<present_t<typename Matrix::staged>>, int64_t, no_stage>;

// The columns of a lane's run, and the rows that it requests at once.
template <class T, class R>
struct run_shape {
  static constexpr int most_by_state = tuning::max_run_state_words / word_count<state_t<R>>;
  static constexpr int most = min_of<int>(16 % sizeof(T) == 0 ? 16 / sizeof(T) : 1, most_by_state);
  static constexpr int columns = most >= 8 ? 8 : most >= 4 ? 4 : most >= 2 ? 2 : 1;
  static constexpr int rows = clamp<int>(
      tuning::bytes_in_flight / max_of(columns * sizeof(T), summarizes<R> ? 1 : sizeof(state_t<R>) / 2), 1, 16);
};

// A *line* of 2^lanes_log2 lanes reads across a strip, of which the first `runs` have columns.
struct strip_plan {
  int lanes_log2, runs;
  int64_t strips;
};

// The strips are equal, and start on the edges of sectors if the rows do.
GRIDFOLD_HOST_DEVICE strip_plan plan_strips(int64_t columns, int run_columns, unsigned most_lanes) {
  const auto runs = static_cast<uint64_t>(columns + run_columns - 1) / run_columns;
  const int lanes_log2 = min_of(bit_width(max_of<uint64_t>(runs, 1) - 1), bit_width(most_lanes) - 1);
  const auto strips = static_cast<int64_t>((runs + (1U << lanes_log2) - 1) >> lanes_log2);
  if (strips <= 1) return {lanes_log2, static_cast<int>(runs), strips};
  if (strips > warp_size) return {lanes_log2, 1 << lanes_log2, strips};
  const unsigned each = divide_up(static_cast<unsigned>(runs), static_cast<unsigned>(strips));
  return {lanes_log2, min_of<int>(each + each % 2, 1 << lanes_log2), strips};
}

// A lane's columns: `count` of them from `first`, `step` apart.
struct column_run {
  int64_t first;
  int step, count;
};

// Hands the results of a matrix's segments to `out`. The callable of a whole matrix takes no segment.
template <class R, class Outcome, class Out, bool IsWhole>
struct strip_results {
  using result = typename Outcome::template result<R>;

  R reducer;
  Out out;
  int64_t columns;

  [[nodiscard]] GRIDFOLD_DEVICE result finish(int64_t length, const state_t<R>& total) const {
    return Outcome{length}(reducer, detail::or_empty(reducer, length, total));
  }

  GRIDFOLD_DEVICE void deliver([[maybe_unused]] int64_t segment, int64_t column, int64_t length,
                               const state_t<R>& total) const {
    if constexpr (IsWhole) {
      detail::deliver(out, finish(length, total), column);
    } else if constexpr (cuda::std::is_invocable_v<Out&, int64_t, int64_t, const handed_t<Out, result>&>) {
      detail::deliver(out, finish(length, total), segment, column);
    } else if constexpr (is_assignable_at<Out, result>) {
      detail::deliver(out, finish(length, total), segment * columns + column);
    } else {
      static_assert(always_false<Out>,
                    "gridfold: for the segments of a matrix, 'out' must be a pointer to gridfold::result_t<Op, Item>, "
                    "or a callable f(segment, column, result)");
    }
  }

  template <int Run>
  GRIDFOLD_DEVICE void deliver(int64_t segment, const column_run& run, int64_t length,
                               const pack<state_t<R>, Run>& totals) const {
    if constexpr (Run > 1 && is_array_pointer<Out> && is_number<destination_t<Out>> && is_number<result>) {
      using number = destination_t<Out>;
      check_not_truncated<number, result>();
      auto* to = const_cast<number*>(out) + segment * columns + run.first;
      if (GRIDFOLD_LIKELY(all_of(run.step == 1, run.count == Run, wide_run<number, Run>::fits(to)))) {
        const auto results = detail::make_run<number, Run>([&](int j) { return finish(length, totals[j]); });
        return detail::bit_cast<wide_run<number, Run>>(results).store(to);
      }
    }
    GRIDFOLD_UNROLL
    for (int j = 0; j < Run; ++j) {
      if (j < run.count) deliver(segment, run.first + j * run.step, length, totals[j]);
    }
  }
};

template <class Matrix, class R>
class strip_reader {
  using T = typename Matrix::raw;
  using staged = typename Matrix::staged;
  static constexpr bool is_plain = cuda::std::is_same_v<typename Matrix::stage_type, value_stage>;

 public:
  static constexpr int run = run_shape<T, R>::columns, batch = run_shape<T, R>::rows;
  using states = pack<state_t<R>, run>;

  GRIDFOLD_DEVICE strip_reader(const Matrix& matrix, const R& reducer, const strip_plan& plan)
      : matrix_(matrix),
        reducer_(reducer),
        runs_(plan.runs),
        is_wide_(run > 1 && all_of(wide_run<T, run>::fits(matrix.first), ((matrix.pitch | matrix.columns) & (run - 1)) == 0)) {}

  // A run that one load can read has adjacent columns. Otherwise adjacent lanes have.
  [[nodiscard]] GRIDFOLD_DEVICE column_run run_of(int64_t strip, int lane) const {
    const int64_t start = strip * runs_ * run;
    const auto width = static_cast<int>(clamp<int64_t>(matrix_.columns - start, 0, runs_ * run));
    column_run own{start + (is_wide_ ? lane * run : lane), is_wide_ ? 1 : runs_, 0};
    GRIDFOLD_UNROLL
    for (int j = 0; j < run; ++j) {
      if (all_of(lane < runs_, (is_wide_ ? lane * run : lane) + j * own.step < width)) own.count = j + 1;
    }
    return own;
  }

  // This lane's states for some rows of a segment, where it is on line `line` of 2^lines_log2. The lines take turns at
  // the rows, or a stretch each if the operator keeps order.
  [[nodiscard]] GRIDFOLD_DEVICE states fold(const column_run& own, segment_part part, extent rows, int line,
                                            int lines_log2) const {
    const int step = R::commutative ? 1 << lines_log2 : 1;
    const int64_t skipped = R::commutative ? line : rows.length * line >> lines_log2;
    int64_t left = (R::commutative ? rows.length : rows.length * (line + 1) >> lines_log2) - skipped;
    int64_t row = rows.begin + skipped;
    const int64_t origin = part.origin - rows.begin;
    auto running = make_pack<run>([&](int) { return running_total<R>(reducer_.identity()); });
    if (own.count == 0) left = 0;
    GRIDFOLD_NO_UNROLL
    while (left > 0) {
      const row_batch at{own, part.segment, row, origin + row, step};
      const auto near = static_cast<int>(min_of<int64_t>(left, batch * step));
      auto recent = make_pack<run>([&](int j) { return running[j].recent; });
      if (batch > 4 && near > (batch - 1) * step) {
        recent = absorb_rows(recent, at, [](int) { return true; });
      } else {
        recent = absorb_rows(recent, at, [&](int k) { return k == 0 || k * step < near; });
      }
      left -= batch * step, row += batch * step;
      GRIDFOLD_UNROLL
      for (int j = 0; j < run; ++j) {
        running[j].recent = recent[j];
        if (left > 0) running[j].settle();
      }
    }
    return make_pack<run>([&](int j) { return running[j].total(); });
  }

 private:
  // Its row k is `row + k * step` of the matrix, and `position + k * step` of the segment.
  struct row_batch {
    column_run own;
    int64_t segment, row, position;
    int step;
  };

  template <class Exists>
  [[nodiscard]] GRIDFOLD_DEVICE pack<const T*, batch> addresses(const row_batch& at,
                                                                [[maybe_unused]] const Exists& exists) const {
    const T* column = matrix_.first + at.own.first;
    if constexpr (Matrix::gathers) {
      const auto indices = make_pack<batch>(
          [&](int k) { return matrix_.chosen.indices(at.row + (exists(k) ? k * at.step : 0)); });
      const auto is_outside = [&](auto index) {
        return static_cast<uint64_t>(index) >= static_cast<uint64_t>(matrix_.chosen.stored);
      };
      int bad = -1;
      GRIDFOLD_UNROLL
      for (int k = batch - 1; k >= 0; --k) {
        if (is_outside(indices[k])) bad = k;
      }
      if (GRIDFOLD_UNLIKELY(bad >= 0)) {
        const int64_t place = at.row + bad * at.step;
        detail::fail_in_loop("gridfold: gather has the index %lld at position %lld, which is outside the %lld rows\n",
                             matrix_.chosen.indices(place), place, matrix_.chosen.stored);
      }
      return make_pack<batch>([&](int k) { return column + static_cast<int64_t>(indices[k]) * matrix_.pitch; });
    } else {
      const T* next = column + (at.row - at.step) * matrix_.pitch;
      return make_pack<batch>([&](int) { return next += at.step * matrix_.pitch; });
    }
  }

  // All the loads come before the first stage, which may write.
  template <class Exists>
  [[nodiscard]] GRIDFOLD_DEVICE states absorb_rows(states totals, const row_batch& at, const Exists& exists) const {
    const pack<const T*, batch> from = addresses(at, exists);
    pack<item_run<T, run>, batch> loaded{};
    if (is_wide_) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (exists(k)) loaded[k] = wide_run<T, run>::load(from[k]);
      }
    } else {
      GRIDFOLD_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (exists(k)) // past its last column a lane reads its first again, which needs no branch
          loaded[k] = detail::make_run<T, run>([&](int j) { return from[k][j < at.own.count ? j * at.own.step : 0]; });
      }
    }

    const auto has_column = [&](int j) { return is_plain || j == 0 || j < at.own.count; };
    const auto item_at = [&](int k, int j) {
      const matrix_item<T> raw{at.segment, at.row + k * at.step, at.own.first + j * at.own.step, loaded[k][j]};
      return pack<staged, 1>{{matrix_.stage(raw)}};
    };
    if constexpr (summarizes<R>) {
      GRIDFOLD_UNROLL
      for (int j = 0; j < run; ++j) {
        if (!has_column(j)) continue;
        totals[j] = detail::absorb_spaced<batch, is_plain>(reducer_, totals[j], at.position, at.step, exists,
                                                           [&](int k) { return item_at(k, j); });
      }
    } else {
      GRIDFOLD_UNROLL // row by row, so that what a callable computes from the row alone is computed once
      for (int k = 0; k < batch; ++k) {
        if (!exists(k)) continue;
        GRIDFOLD_UNROLL
        for (int j = 0; j < run; ++j) {
          if (has_column(j)) totals[j] = detail::absorb(reducer_, totals[j], item_at(k, j), at.position + k * at.step);
        }
      }
    }
    return totals;
  }

  const Matrix& matrix_;
  const R& reducer_;
  int runs_;
  bool is_wide_;
};

} // namespace gridfold::detail
