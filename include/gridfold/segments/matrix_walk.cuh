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
      const auto totals = reader.join_lines(
          reader.fold(run, part, {own.begin, team.works ? own.length : 0}, line, team.log2 - lanes_log2), lanes_log2,
          team.log2);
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

// A worker's part of the strips' merge paths.
template <class Lanes, class Reader, class Segments, class Path, class Results, class Carries>
GRIDFOLD_DEVICE void walk_tasks(const Lanes& lanes, const Reader& reader, const strip_division& work,
                                const worker_place& place, int64_t rows, const Segments& segments,
                                [[maybe_unused]] const Path& measured, const Results& results, const Carries& carries) {
  const unsigned shares = work.shares;
  const auto own = static_cast<unsigned>(place.index());
  int64_t strip = shares > 1 ? own / shares : place.index();
  if (shares > 1 && strip >= work.tasks) carries.start(lanes, results.reducer, {});
  GRIDFOLD_NO_UNROLL
  for (; strip < work.tasks; strip += shares > 1 ? work.tasks : place.count()) {
    Path path = is_spans<Segments> ? measured : detail::merge_path_of(segments, rows); // kept, it would hold registers
    static_assert(tuning::cut_items == 1 << 8);
    path.grain = 1 << clamp(bit_width(path.length()) - bit_width(shares) - tuning::grains_in_share_log2, 0, 8);
    const worker_share share{shares > 1 ? detail::find_stretch(lanes, path, {opaque(own) % shares, shares, 0, 1})
                                        : path_stretch{path.front(), path.back()}};
    const path_cut& from = share.stretch.from;
    if (shares > 1) carries.start(lanes, results.reducer, stretch_link::of(share), strip, from.segment, from.offset);
    detail::walk_strip(lanes, reader, strip, work.lanes_log2, rows, segments, share, results,
                       [&](portion which, int lane, int64_t length, const auto& totals) {
                         carries.note(which, lane, length, totals);
                       });
  }
}

// Fixed lengths need no path. Neighbouring teams take neighbouring strips, and the workers of one task take turns at
// its rows, so that DRAM is read in order.
template <class Lanes, class Reader, class Path, class Results, class Carries>
GRIDFOLD_DEVICE void walk_tasks(const Lanes& lanes, const Reader& reader, const strip_division& work,
                                const worker_place& place, int64_t rows, const fixed_segments& segments, const Path&,
                                const Results& results, const Carries& carries) {
  constexpr bool takes_turns = decltype(results.reducer)::commutative;
  const unsigned shares = work.shares, teams = lanes.size() >> work.team_log2;
  const int lines_log2 = work.team_log2 - work.lanes_log2;
  const int lane = static_cast<int>(lanes.rank()) & ((1 << work.lanes_log2) - 1);
  const int line = static_cast<int>(lanes.rank() >> work.lanes_log2) & ((1 << lines_log2) - 1);
  const auto own = static_cast<unsigned>(place.index());
  const unsigned share = shares > 1 ? own % shares : 0;
  int64_t first = shares > 1 ? own / shares : place.index() * teams;
  if (shares > 1 && first >= work.tasks) carries.start(lanes, results.reducer, {});
  GRIDFOLD_NO_UNROLL
  for (; first < work.tasks; first += shares > 1 ? work.tasks : place.count() * teams) {
    const int64_t task = first + (lanes.rank() >> work.team_log2);
    const int64_t segment = work.strips == 1 ? task : static_cast<uint64_t>(task) / static_cast<uint64_t>(work.strips);
    const int64_t strip = task - segment * work.strips, start = segment * segments.length;
    const int64_t length = task < work.tasks ? min_of(segments.length, rows - start) : 0;
    const int64_t each = takes_turns  ? Reader::batch << lines_log2
                         : shares > 1 ? divide_up<int64_t>(length, shares)
                                      : length;
    const int64_t skipped = min_of(share * each, length);
    const column_run run = reader.run_of(strip, lane);
    const auto totals = reader.join_lines(
        reader.fold(run, {segment, skipped},
                    {start + skipped, takes_turns ? length - skipped : min_of(each, length - skipped)}, line,
                    lines_log2, takes_turns ? shares : 1),
        work.lanes_log2, work.team_log2);
    if (shares > 1) {
      const bool ends = share == shares - 1;
      carries.start(lanes, results.reducer, {ends, share > 0 && !ends, !ends}, strip, segment, length);
      if (line == 0) carries.note(portion::tail, lane, 0, totals);
    } else if (all_of(line == 0, task < work.tasks)) {
      results.deliver(segment, run, length, totals);
    }
  }
}

template <class Matrix, class Op, class Out, bool IsWhole>
using strip_results_t = strip_results<reducer_for_t<column_items<Matrix>, op_into_t<Out, Op>>,
                                      outcome_for_t<column_items<Matrix>, Op>, Out, IsWhole>;

template <bool IsWhole, class Matrix, class Op, class Out>
GRIDFOLD_DEVICE strip_results_t<Matrix, Op, Out, IsWhole> strip_results_for(const Matrix& matrix, const Op& op,
                                                                            const Out& out) {
  return {detail::reducer_for<column_items<Matrix>>(detail::op_into<Out>(op)), out, matrix.columns};
}

// Every thread of a block or a grid. The segments' count is not in memory.
template <class Lanes, class Group, class Matrix, class Segments, class Results>
GRIDFOLD_DEVICE void fold_strips(const Lanes& lanes, Group group, const strip_division& work, const Matrix& matrix,
                                 const Segments& segments, const Results& results) {
  using R = decltype(results.reducer);
  const strip_reader<Matrix, R> reader(matrix, results.reducer, work);
  auto path = detail::merge_path_of(segments, matrix.rows);
  const worker_place place = group.place(lanes, work.crosses);
  detail::measure_path(lanes, group, place, path);
  const strip_carries<typename Matrix::raw, R, is_fixed<Segments>> carries(place, work.lanes_log2);
  if (place.works()) detail::walk_tasks(lanes, reader, work, place, matrix.rows, segments, path, results, carries);
  group.before_join(work.crosses);
  if (work.shares == 1) return;
  carries.join(lanes, reader, results, group.template carries<R>(work.crosses ? work.served : 1, carries.width()),
               work.shares);
  if (work.crosses) group.after_join();
}

template <class Segments>
GRIDFOLD_HOST_DEVICE strip_division divide_strips(const strip_plan& plan, [[maybe_unused]] int batch,
                                                  [[maybe_unused]] const Segments& segments,
                                                  [[maybe_unused]] int64_t count, [[maybe_unused]] int64_t rows,
                                                  strip_workers workers) {
  if constexpr (is_fixed<Segments>) {
    return divide_fixed(plan, batch, count, min_of(segments.length, rows), workers);
  } else {
    return divide_paths(plan, workers);
  }
}

// The same in a caller's kernel, which divides the work itself.
template <class Lanes, class Group, class T, class Stage, class Rows, class Segments, class Results>
GRIDFOLD_DEVICE void fold_segments(const Lanes& lanes, const Group& group, const matrix_view<T, Stage, Rows>& matrix,
                                   int64_t rows, const Segments& segments, const Results& results) {
  using R = decltype(results.reducer);
  constexpr strip_shape shape = strip_shape_for<T, R>();
  const unsigned working = block_scope::size() / lanes.size();
  const strip_plan plan =
      plan_strips(matrix.columns, shape.run, min_of(most_line_lanes(shape, working, is_fixed<Segments>), lanes.size()));
  const strip_workers workers{group.blocks_served(carry_slots<R> * shape.run << plan.lanes_log2), working,
                              bit_width(lanes.size()) - 1};
  const int64_t count = detail::segment_count(segments, rows);
  detail::fold_strips(lanes, group, detail::divide_strips(plan, shape.batch, segments, count, rows, workers), matrix,
                      segments, results);
}

// A lone warp carries nothing.
struct no_strip_carries {
  template <class Lanes, class R>
  GRIDFOLD_DEVICE static void start(const Lanes&, const R&, stretch_link, int64_t = 0, int64_t = 0, int64_t = 0) {}
  template <class Totals>
  GRIDFOLD_DEVICE static void note(portion, int, int64_t, const Totals&) {}
};

// Every lane of a warp that has all the segments to itself.
template <class T, class Stage, class Rows, class Segments, class Results>
GRIDFOLD_DEVICE void fold_by_warp(const matrix_view<T, Stage, Rows>& matrix, int64_t rows, const Segments& segments,
                                  const Results& results) {
  using R = decltype(results.reducer);
  constexpr strip_shape shape = strip_shape_for<T, R>();
  strip_division work = detail::divide_strips(plan_strips(matrix.columns, shape.run, warp_size), shape.batch, segments,
                                              detail::segment_count(segments, rows), rows, {1, 1, warp_size_log2});
  work.shares = 1; // it is, and the compiler should know
  detail::walk_tasks(tile_worker{}, strip_reader<matrix_view<T, Stage, Rows>, R>(matrix, results.reducer, work), work,
                     {0, 1, 0, 1}, rows, segments, detail::merge_path_of(segments, rows), results, no_strip_carries{});
}

} // namespace gridfold::detail
