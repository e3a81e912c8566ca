// Segments that are long on average: each gets a block, and the GPU deals those out as its SMs come free.
//
// That would leave a giant to one block, so the grid starts with helpers that share the giants. If there is none, the
// helpers' search and their seams cost little, because the other blocks keep the memory busy.
#pragma once

#include <gridfold/exchange/single_pass.cuh>
#include <gridfold/segments/carries.cuh>
#include <gridfold/segments/workers.cuh>

namespace gridfold::detail {

template <class Range>
GRIDFOLD_HOST_DEVICE giant_rule giant_rule_for(unsigned helpers) {
  return {tuning::min_giant_chunks * chunk_reader<Range>::items, helpers};
}

// The total of up to max_piece_items is left in the first warp. Holds one barrier.
template <class Range, class R>
GRIDFOLD_DEVICE state_t<R> piece_total(const Range& range, const R& reducer, extent piece, int64_t origin) {
  const chunk_reader<Range> reader(range, piece.begin, static_cast<unsigned>(piece.length));
  return detail::fold_to_first_warp<warps::whole>(
      reducer, detail::fold_any_order(plain_readers(0, 1), reader, reader.batch, reducer, reducer.identity(), origin));
}

// Every helper reads all of a few offsets, so all come to the same answer, and sooner than their seams would.
template <class Segments>
GRIDFOLD_DEVICE bool surely_lacks_giants(const Segments& segments, const path_bounds& path, const giant_rule& rule) {
  if (!is_offsets<Segments> || path.segments > tuning::max_few_segments) return false;
  int64_t longest = 0;
  for (unsigned segment = threadIdx.x; segment < path.segments; segment += blockDim.x) {
    longest = greater(longest, extent_of(segments, segment, path.last).length);
  }
  return __syncthreads_or(rule.holds(longest, path.length())) == 0;
}

// A helper. Positions count from each giant's start, so to the seam every giant starts at 0. What it has to remember
// stays in shared memory, because a loop that is short of registers waits for its loads one by one.
template <class Range, class Segments, class Seam>
GRIDFOLD_DEVICE void help_with_giants(const Range& range, const Segments& segments, const Seam& seam,
                                      const giant_rule& rule, workspace_layout layout) {
  struct notes {
    giant_part parts[2];
    state_t<decltype(seam.inner)> totals[2];
  };
  notes& noted = *shared_array<buffer::giant_parts, notes, 1>();
  const auto path = make_path(segments, range.count);
  if (surely_lacks_giants(segments, path, rule)) return;
  const single_pass<warps::whole> pass(layout, rule.helpers);
  if (threadIdx.x < warp_size) {
    const path_stretch stretch = find_warp_stretch(full_warp{}, path, blockIdx.x, rule.helpers);
    if (threadIdx.x < 2) {
      noted.parts[threadIdx.x] = part_of(segments, path, rule, stretch, threadIdx.x == 1);
      noted.totals[threadIdx.x] = seam.inner.identity();
    }
  }
  GRIDFOLD_NO_UNROLL
  for (int k = 0; k < 2; ++k) {
    __syncthreads(); // the parts are noted, and the first warp is done with the warps' totals
    if (noted.parts[k].piece.length == 0) continue;
    const auto total = detail::piece_total(range, seam.inner, noted.parts[k].piece, noted.parts[k].origin);
    if (threadIdx.x == 0) noted.totals[k] = total;
  }
  __syncthreads(); // the totals are noted
  const state_t<Seam> own{noted.parts[0].segment, noted.parts[0].length, 0, noted.totals[0], noted.totals[1]};
  state_t<Seam> total;
  if (pass.fold(seam, block_total<state_t<Seam>>{own}, total)) seam.finish(total, 0);
}

// Every thread of a one-dimensional grid with whole warps: first `helpers` blocks, and then one for each segment.
template <class Range, class Segments, class Seam>
GRIDFOLD_DEVICE void fold_segments_by_blocks(const Range& range, const Segments& segments, const Seam& seam,
                                             unsigned helpers, workspace_layout layout) {
  const giant_rule rule = giant_rule_for<Range>(helpers);
  if (GRIDFOLD_UNLIKELY(blockIdx.x < helpers)) return detail::help_with_giants(range, segments, seam, rule, layout);
  const unsigned segment = blockIdx.x - helpers;
  const extent own = extent_of(segments, segment, range.count);
  // The first test spares most blocks a look at the path.
  if (GRIDFOLD_UNLIKELY(own.length > rule.least) && rule.holds(own.length, make_path(segments, range.count).length()))
    return;
  const auto total = detail::piece_total(range, seam.inner, own, 0);
  if (threadIdx.x == 0) seam.emit(segment, 0, static_cast<unsigned>(own.length), total);
}

} // namespace gridfold::detail
