// segmented_reduce: each warp walks an equal stretch of the merge path, and the group folds their carries.
#pragma once

#include <gridfold/exchange/grid.cuh>
#include <gridfold/exchange/single_pass.cuh>
#include <gridfold/segments/spans.cuh>
#include <gridfold/segments/tile_walk.cuh>
#include <gridfold/verbs/input.cuh>

namespace gridfold {
namespace detail {

template <class R, class Segments>
inline constexpr bool walks_tiles = !is_spans<Segments> && sizeof(state_t<R>) <= tuning::max_tiled_bytes;

struct tile_marks_buffer;

// Reduces every segment. `memory` has an entry for each warp of the block. A grid may be in any launch, and gets no
// barrier; its first `blocks` blocks make the call.
template <level Level, class Outcome, class Lanes, class Memory, class Range, class Segments, class R, class Out>
GRIDFOLD_DEVICE void fold_segments(const Lanes& lanes, [[maybe_unused]] Memory* memory, const Range& range,
                                   const Segments& segments, const R& reducer, const Out& out, workspace_layout layout,
                                   unsigned blocks) {
  constexpr warps shape = Lanes::fixed_size == warp_size ? warps::whole : warps::any;
  using carries_type = carry_reducer<R, Outcome, Out>;
  const carries_type carries{{}, reducer, out};
  const worker_warps<Lanes> workers = workers_of<Level>(lanes, blocks);
  const int64_t items = detail::count_of(range);
  [[maybe_unused]] const auto pass = [&] { // a grid takes its ticket before the walk
    if constexpr (Level == level::grid) {
      return single_pass<shape>(layout, blocks);
    } else {
      return 0;
    }
  }();

  warp_total<state_t<carries_type>> carry{carries.identity()};
  int64_t first = 0;
  if constexpr (is_spans<Segments>) {
    carry.state = detail::walk_spans<Level>(workers, range, span_list<Segments>{segments, items}, carries, layout);
  } else {
    auto path = merge_path_of(segments, items);
    first = path.first;
    if (workers.works()) {
      const path_stretch stretch = find_warp_stretch(lanes, path, workers.index(), workers.count());
      if constexpr (walks_tiles<R, Segments>) {
        using walker = tile_walker<Lanes, Memory, Range, decltype(path), carries_type>;
        carry.state = walker(lanes, memory[block_scope::rank() / warp_size], range, path, carries, stretch).walk();
      } else {
        const path_fragments<Lanes, decltype(path)> fragments{lanes, path, stretch};
        carry.state = detail::walk_fragments(lanes, range, fragments, stretch.from.segment, carries);
      }
    }
  }

  if constexpr (Level == level::warp) {
    if (lane_id() == 0) carries.finish(carry.state, first);
  } else if constexpr (Level == level::block) {
    const auto total = detail::fold_to_first_warp<shape>(block_scope{}, carries, carry);
    if (block_scope::rank() == 0) carries.finish(total, first);
  } else {
    state_t<carries_type> total;
    if (!pass.fold(carries, carry, total)) return;
    carries.finish(total, first);
    if constexpr (is_spans<Segments>) task_gate(layout).reset();
  }
}

template <class Segments>
GRIDFOLD_HOST_DEVICE bool has_valid_size(const Segments& segments) {
  if constexpr (is_fixed<Segments>) {
    return segments.length > 0;
  } else {
    return segments.count >= 0;
  }
}

template <class Segments>
GRIDFOLD_HOST_DEVICE constexpr bool check_segment_form() {
  static_assert(is_segments<Segments>,
                "gridfold: describe the segments with gridfold::offsets, spans, fixed_length or sorted_keys");
  return is_segments<Segments>;
}

template <class Items, class Segments>
GRIDFOLD_HOST_DEVICE constexpr bool check_segmented() {
  static_assert(is_range<Items>, "gridfold: segments divide a range: pass gridfold::items or gridfold::generate");
  return is_range<Items> && check_segment_form<Segments>();
}

template <class Group, class Items, class Segments, class Op, class Out>
GRIDFOLD_DEVICE void segmented_reduce([[maybe_unused]] const Group& group, const Items& items, const Segments& segments,
                                      const Op& op, const Out& out, workspace_ref workspace) {
  constexpr level at = level_of<Group>;
  const auto reducer = detail::reducer_for<Items>(detail::op_into<Items, Out>(op));
  using R = cuda::std::remove_const_t<decltype(reducer)>;
  using outcome = outcome_for_t<Items, Op>;
  const workspace_layout layout(workspace);
  detail::checked_count(group, items);
  if (GRIDFOLD_UNLIKELY(!has_valid_size(segments))) {
    fail("gridfold: segmented_reduce needs a fixed length of 1 or more, and a segment count that is not negative\n");
  }
  auto blocks = static_cast<unsigned>(grid_blocks());
  bool works = true;
  if constexpr (at == level::grid) {
    require_cooperative_grid(layout, carry_slots<reducer_for_t<Items, Op>>);
    require_no_started_call(layout);
    if constexpr (is_widened<op_into_t<Items, Op, Out>>) {
      blocks = static_cast<unsigned>(layout.blocks_served(blocks, carry_slots<R>));
      works = block_in_grid() < blocks;
    }
  }

  using memory_type = tile_marks<tuning::shuffled_run>;
  auto* memory = block_scope::scratch<tile_marks_buffer, memory_type, max_block_warps>();
  if (works && (at == level::warp || has_whole_warps(block_scope{}))) {
    detail::fold_segments<at, outcome>(full_warp{}, memory, items, segments, reducer, out, layout, blocks);
  } else if constexpr (at != level::warp) {
    // Not GRIDFOLD_COLD: as a call from a very large kernel, optimised by ptxas 13.0, this gave wrong sums of spans.
    const auto lanes = first_lanes(block_scope::size());
    if (works) detail::fold_segments<at, outcome>(lanes, memory, items, segments, reducer, out, layout, blocks);
  }
  // The results are visible, and the shared memory and the workspace are free.
  if constexpr (at == level::grid) {
    grid_barrier(layout);
  } else {
    group.sync();
  }
}

template <class Group>
GRIDFOLD_DEVICE constexpr bool check_segmented_group() {
  constexpr level at = level_of<Group>;
  constexpr bool whole_warp = cuda::std::is_convertible_v<Group, cg::thread_block_tile<warp_size>>;
  static_assert(whole_warp || at == level::block || at == level::grid,
                "gridfold: segmented_reduce takes a thread_block_tile<32>, a thread_block or a grid_group");
  return whole_warp || at == level::block || at == level::grid;
}

} // namespace detail

/// Reduces each segment of the range, and hands the results to `out`: a pointer, or a callable f(segment, result)
/// that runs exactly once for each segment, on an unspecified thread. An empty segment gives the identity.
///
/// Every thread of the group calls it: a warp, a block or a cooperative grid, which needs the workspace.
/// It is a barrier on exit. The same launch gives the same bits.
template <class Group, class Items, class Segments, class Op, class Out>
GRIDFOLD_DEVICE void segmented_reduce(const Group& group, const Items& items, const Segments& segments, const Op& op,
                                      Out out, workspace_ref workspace) {
  if constexpr (detail::check_segmented_group<Group>() && detail::check_segmented<Items, Segments>()) {
    detail::segmented_reduce(group, items, segments, op, out, workspace);
  }
}

template <class Group, class Items, class Segments, class Op, class Out>
GRIDFOLD_DEVICE void segmented_reduce(const Group& group, const Items& items, const Segments& segments, const Op& op,
                                      Out out) {
  static_assert(detail::level_of<Group> != detail::level::grid,
                "gridfold: a grid-wide call needs a workspace: pass a gridfold::workspace_ref after 'out'");
  if constexpr (detail::check_segmented_group<Group>() && detail::check_segmented<Items, Segments>()) {
    detail::segmented_reduce(group, items, segments, op, out, workspace_ref{});
  }
}

} // namespace gridfold
