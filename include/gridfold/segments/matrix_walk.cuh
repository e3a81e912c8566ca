// The segments of a matrix. Each strip has the whole merge path of the rows, and the workers share the strips' paths,
// laid end to end.
#pragma once

#include <gridfold/group/team_rounds.cuh>
#include <gridfold/segments/groups.cuh>
#include <gridfold/segments/strip_carries.cuh>

namespace gridfold::detail {

// The walks give each whole segment of the share to the results. They call note(portion, lane, length, totals) for each
// other, in the lanes of one line.
template <class Reader, class Segments, class Results, class Note>
GRIDFOLD_DEVICE void walk_strip(const thread_worker& lane, const Reader& reader, int64_t strip, int, int64_t rows,
                                const Segments& segments, const worker_share& share, const Results& results,
                                const Note& note) {
  const column_run run = reader.run_of(strip, 0);
  detail::each_segment(lane, rows, segments, share, [&](segment_part part, extent own, bool is_shared, portion which) {
    const auto totals = reader.fold(run, part, own, 0, 0);
    if (is_shared) {
      note(which, 0, own.length, totals);
    } else {
      results.deliver(part.segment, run, own.length, totals);
    }
  });
}

// A team is one or more lines.
template <class Lanes, class Reader, class Segments, class Results, class Note>
GRIDFOLD_DEVICE void walk_strip(const Lanes& lanes, const Reader& reader, int64_t strip, int lanes_log2, int64_t rows,
                                const Segments& segments, const worker_share& share, const Results& results,
                                const Note& note) {
  const int lane = static_cast<int>(lanes.rank()) & ((1 << lanes_log2) - 1);
  const column_run run = reader.run_of(strip, lane);
  detail::each_segment_batch(lanes, rows, segments, share, [&](const auto& batch, bool present) {
    const auto take = [&](const team_turn& team) {
      const auto own = lanes.from(batch.own, team.member);
      const segment_part part = batch.part_of(static_cast<int>(team.member));
      const int line = (static_cast<int>(lanes.rank()) & ((1 << team.log2) - 1)) >> lanes_log2;
      auto totals = reader.fold(run, part, {own.begin, team.works ? own.length : 0}, line, team.log2 - lanes_log2);
      GRIDFOLD_NO_UNROLL
      for (int log2 = lanes_log2; log2 < team.log2; ++log2) {
        const auto later = shuffle_down(all_lanes, totals, 1U << log2);
        totals = make_pack<Reader::run>([&](int j) { return results.reducer.combine(totals[j], later[j]); });
      }
      if (!all_of(team.works, line == 0)) return;
      if (GRIDFOLD_LIKELY(!batch.at_edges)) {
        results.deliver(part.segment, run, own.length, totals);
      } else {
        note(team.member == 0 ? portion::head : portion::tail, lane, own.length, totals);
      }
    };
    detail::each_team_round(lanes, present, batch.own.length, lanes_log2, tuning::line_batches * Reader::batch, take);
  });
}

// Fixed lengths are shared by rows alone, with no search.
struct fixed_shares {
  int64_t rows, length, segments, each;

  [[nodiscard]] GRIDFOLD_DEVICE path_cut cut_before(int64_t share) const {
    const int64_t row = share * each, segment = static_cast<uint64_t>(row) / static_cast<uint64_t>(length);
    return row >= rows ? path_cut{segments, rows} : path_cut{segment, row, row - segment * length, row > segment * length};
  }
};

template <class Matrix, class Op, class Out, bool IsWhole>
using strip_results_t = strip_results<reducer_for_t<column_items<Matrix>, op_into_t<Out, Op>>,
                                      outcome_for_t<column_items<Matrix>, Op>, Out, IsWhole>;

template <bool IsWhole, class Matrix, class Op, class Out>
GRIDFOLD_DEVICE strip_results_t<Matrix, Op, Out, IsWhole> strip_results_for(const Matrix& matrix, const Op& op,
                                                                            const Out& out) {
  return {detail::reducer_for<column_items<Matrix>>(detail::op_into<Out>(op)), out, matrix.columns};
}

// Every thread of a block or a grid. The segments' count is not in memory.
template <class Lanes, class Group, class T, class Stage, class Rows, class Segments, class Results>
GRIDFOLD_DEVICE void fold_segments(const Lanes& lanes, Group group, const matrix_view<T, Stage, Rows>& matrix,
                                   int64_t rows, const Segments& segments, const Results& results) {
  using R = decltype(results.reducer);
  using reader_type = strip_reader<matrix_view<T, Stage, Rows>, R>;
  using carries_type = strip_carries<R, reader_type::run>;
  const unsigned working = block_scope::size() / lanes.size();
  const strip_plan plan =
      plan_strips(matrix.columns, reader_type::run, min_of(carries_type::most_lanes(working), lanes.size()));
  const reader_type reader(matrix, results.reducer, plan);
  const unsigned width = reader_type::run << plan.lanes_log2;

  // Blocks that would have no room for their carries take no part, unless each worker has strips of its own.
  const unsigned served = group.blocks_served(width * carry_slots<R>);
  const unsigned shares =
      plan.strips < int64_t{served} * working ? served * working / max_of(static_cast<unsigned>(plan.strips), 1U) : 1;
  auto path = detail::merge_path_of(segments, rows);
  bool crosses = working % shares != 0;
  [[maybe_unused]] fixed_shares fixed{};
  if constexpr (is_fixed<Segments>) {
    fixed = {rows, segments.length, path.segments, divide_up<int64_t>(rows, shares)};
    crosses = crosses && (shares % working != 0 || fixed.each * working % fixed.length != 0);
  }
  const worker_place place = group.place(lanes, crosses);
  detail::measure_path(lanes, group, place, path);
  path.grain = int64_t{1} << clamp(bit_width(path.length()) - bit_width(shares) - tuning::grains_in_share_log2, 0, 8);
  static_assert(tuning::cut_items == 1 << 8);

  const carries_type carries(place, plan.lanes_log2);
  if (place.works()) {
    const auto own = static_cast<unsigned>(place.index());
    int64_t strip = shares > 1 ? own / shares : place.index();
    worker_share share{{path.front(), path.back()}};
    if (shares > 1) {
      if (strip >= plan.strips) {
        share = {};
      } else if constexpr (is_fixed<Segments>) {
        share = {{fixed.cut_before(own % shares), fixed.cut_before(own % shares + 1)}};
      } else {
        share = {detail::find_stretch(lanes, path, {own % shares, shares, 0, 1})};
      }
      carries.start(lanes, results.reducer, strip, share);
    }
    GRIDFOLD_NO_UNROLL
    for (; strip < plan.strips; strip += shares > 1 ? plan.strips : place.count()) {
      detail::walk_strip(lanes, reader, strip, plan.lanes_log2, rows, segments, share, results,
                         [&](portion which, int lane, int64_t length, const auto& totals) {
                           carries.note(which, lane, length, totals);
                         });
    }
  }
  group.before_join(crosses);
  if (shares > 1 && carries.join(lanes, reader, results, group.template carries<R>(served, width))) group.after_join();
}

// Every lane of a warp that has all the segments to itself.
template <class T, class Stage, class Rows, class Segments, class Results, class Note>
GRIDFOLD_DEVICE void walk_share(const tile_worker& lanes, const matrix_view<T, Stage, Rows>& matrix, int64_t rows,
                                const Segments& segments, const worker_share& share, const Results& results,
                                const Note& note) {
  using reader_type = strip_reader<matrix_view<T, Stage, Rows>, decltype(results.reducer)>;
  const strip_plan plan = plan_strips(matrix.columns, reader_type::run, warp_size);
  const reader_type reader(matrix, results.reducer, plan);
  GRIDFOLD_NO_UNROLL
  for (int64_t strip = 0; strip < plan.strips; ++strip)
    detail::walk_strip(lanes, reader, strip, plan.lanes_log2, rows, segments, share, results, note);
}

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
  detail::require_one_range(group, with_address(static_cast<uint32_t>(matrix.rows), matrix.first), matrix.rows);
}

} // namespace gridfold::detail
