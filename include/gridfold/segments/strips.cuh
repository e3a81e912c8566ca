// Reads the strips of a matrix, and hands on their results.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/segments/results.cuh>
#include <gridfold/segments/share.cuh>
#include <gridfold/segments/strip_division.cuh>

namespace gridfold::detail {

// A range with the items of a matrix's column, for which the operator is bound.
template <class Matrix>
using column_items = range<pointer_source<present_t<typename Matrix::staged>>, int64_t, no_stage>;

template <class T, class R>
GRIDFOLD_HOST_DEVICE constexpr strip_shape strip_shape_for(size_t state_words = word_count<state_t<R>>) {
  return strip_shape::of(sizeof(T), state_words, summarizes<R>);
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
  static constexpr int run = strip_shape_for<T, R>().run, batch = strip_shape_for<T, R>().batch;
  using states = pack<state_t<R>, run>;

  GRIDFOLD_DEVICE strip_reader(const Matrix& matrix, const R& reducer, const strip_plan& plan)
      : matrix_(matrix),
        reducer_(reducer),
        runs_(plan.runs),
        is_wide_(run > 1 &&
                 all_of(wide_run<T, run>::fits(matrix.first), ((matrix.pitch | matrix.columns) & (run - 1)) == 0)) {}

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
  // the rows, or a stretch each if the operator keeps order. In the first case they take every `turns`th batch.
  [[nodiscard]] GRIDFOLD_DEVICE states fold(const column_run& own, segment_part part, extent rows, int line,
                                            int lines_log2, unsigned turns = 1) const {
    const int step = R::commutative ? 1 << lines_log2 : 1;
    const int64_t skipped = R::commutative ? line : rows.length * line >> lines_log2;
    int64_t left = (R::commutative ? rows.length : rows.length * (line + 1) >> lines_log2) - skipped;
    int64_t row = rows.begin + skipped;
    const int64_t origin = part.origin - rows.begin;
    auto running = make_pack<run>([&](int) { return running_total<R>(reducer_.identity()); });
    if (own.count == 0) left = 0;
    const T* next = matrix_.first + own.first + (Matrix::gathers ? 0 : row * matrix_.pitch);
    const auto take_batch = [&](const auto& exists) {
      const row_batch at{own, next, part.segment, row, origin + row, static_cast<int>(opaque(step))};
      const auto reach = static_cast<int>(min_of<int64_t>(left, batch * at.step));
      const states recent = absorb_rows(make_pack<run>([&](int j) { return running[j].recent; }), at,
                                        [&](int k) { return k == 0 || exists(k * at.step, reach); });
      const unsigned advance = batch * at.step * turns;
      left -= advance, row += advance;
      if constexpr (!Matrix::gathers) next += advance * matrix_.pitch;
      GRIDFOLD_UNROLL
      for (int j = 0; j < run; ++j) {
        running[j].recent = recent[j];
        if (left > 0) running[j].settle();
      }
    };
    const auto is_within = [](int distance, int reach) { return distance < reach; };
    // Without tests, a summary takes half the instructions, and the loads of a callable overlap.
    if constexpr (summarizes<R> || !is_plain) {
      GRIDFOLD_NO_UNROLL
      while (left > (batch - 1) * step) take_batch([](int, int) { return true; });
      if (left > 0) take_batch(is_within);
    } else {
      GRIDFOLD_NO_UNROLL
      while (left > 0) take_batch(is_within); // NOLINT(bugprone-infinite-loop): each batch lessens `left`
    }
    return make_pack<run>([&](int j) { return running[j].total(); });
  }

  // Every lane of a worker. The first line of each team gets its totals.
  [[nodiscard]] GRIDFOLD_DEVICE states join_lines(states totals, int lanes_log2, int team_log2) const {
    GRIDFOLD_NO_UNROLL
    for (int log2 = lanes_log2; log2 < team_log2; ++log2) {
      const states later = detail::shuffle_down(all_lanes, totals, 1U << log2);
      totals = make_pack<run>([&](int j) { return reducer_.combine(totals[j], later[j]); });
    }
    return totals;
  }

 private:
  // Its row k is `row + k * step` of the matrix, and `position + k * step` of the segment.
  struct row_batch {
    column_run own;
    const T* first; // the lane's first column: in the first row, or if it gathers, in row 0 of memory
    int64_t segment, row, position;
    int step;
  };

  // Gives a callable f(k) for the address of the lane's first column in row k, to be called for each k in turn.
  template <class Exists>
  // NOLINTNEXTLINE(modernize-use-nodiscard): nvcc 12.4 shows the host's compiler a function that returns void
  GRIDFOLD_DEVICE auto addresses(const row_batch& at, [[maybe_unused]] const Exists& exists) const {
    const int64_t pitch = matrix_.pitch;
    if constexpr (Matrix::gathers) {
      const auto indices =
          make_pack<batch>([&](int k) { return matrix_.chosen.indices(at.row + (exists(k) ? k * at.step : 0)); });
      int bad = -1;
      GRIDFOLD_UNROLL
      for (int k = batch - 1; k >= 0; --k) {
        if (static_cast<uint64_t>(indices[k]) >= static_cast<uint64_t>(matrix_.chosen.stored)) bad = k;
      }
      if (GRIDFOLD_UNLIKELY(bad >= 0)) {
        const int64_t place = at.row + bad * at.step;
        detail::fail_in_loop("gridfold: gather has the index %lld at position %lld, which is outside the %lld rows\n",
                             matrix_.chosen.indices(place), place, matrix_.chosen.stored);
      }
      return [=](int k) { return at.first + static_cast<int64_t>(indices[k]) * pitch; };
    } else {
      const char* next = reinterpret_cast<const char*>(at.first);
      return [=, jump = int64_t{0}](int k) mutable {
        if (k == 0) jump = opaque(at.step) * pitch * int64_t{sizeof(T)}; // or all would be made before a branch
        return reinterpret_cast<const T*>(k == 0 ? next : next = detail::offset_by(next, jump));
      };
    }
  }

  // All the loads come before the first stage, which may write.
  template <class Exists>
  [[nodiscard]] GRIDFOLD_DEVICE states absorb_rows(states totals, const row_batch& at, const Exists& exists) const {
    auto address_of = addresses(at, exists);
    pack<item_run<T, run>, batch> loaded{};
    if (is_wide_) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < batch; ++k) {
        const T* from = address_of(k);
        if (exists(k)) loaded[k] = wide_run<T, run>::load(from);
      }
    } else {
      // Past its last column a lane reads that again, which needs no branch.
      const unsigned last = opaque(at.own.count - 1);
      GRIDFOLD_UNROLL
      for (int k = 0; k < batch; ++k) {
        const T* from = address_of(k);
        if (exists(k)) loaded[k] = detail::make_run<T, run>([&](unsigned j) { return from[min_of(j, last) * runs_]; });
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
