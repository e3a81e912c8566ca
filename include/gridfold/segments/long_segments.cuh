// Segments that are long on average: each gets a block, and the GPU deals those out as its SMs come free.
//
// That would leave a huge segment to one block, so the grid starts with split blocks, which share every such segment.
// If there is none, their search costs little, because the other blocks keep the memory busy.
#pragma once

#include <gridfold/segments/segmented_reduce.cuh>

namespace gridfold::detail {

struct split_parts_buffer;

// Which segments the split blocks share. Each of those is longer than a block's stretch, so a cut lies within it.
template <class Range>
struct split_rule {
  static constexpr int64_t least = tuning::min_split_chunks * chunk_reader<Range>::items;
  unsigned split_blocks;

  // `steps` is the length of the path.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool holds(int64_t length, int64_t steps) const {
    return length > least && (length - 2 * tuning::cut_items) * split_blocks > steps;
  }
};

// The total of up to max_int_items is left in the first warp. Holds one barrier.
template <class Range, class R>
GRIDFOLD_DEVICE state_t<R> fragment_total(const Range& range, const R& reducer, int64_t segment, extent fragment,
                                          int64_t origin) {
  const auto& told = detail::in_segment(range, segment);
  const chunk_reader<cuda::std::decay_t<decltype(told)>> reader(told, fragment.begin,
                                                                static_cast<unsigned>(fragment.length));
  return detail::fold_to_first_warp<warps::whole>(
      block_scope{}, reducer,
      detail::fold_any_order(plain_readers(0, 1), reader, reader.batch, reducer, reducer.identity(), origin));
}

// Every split block reads all of a few offsets, so all come to the same answer, and sooner than their search would.
template <class Segments, class Rule>
GRIDFOLD_DEVICE bool surely_none_is_split(const Segments& segments, const merge_path& path, const Rule& rule) {
  if (!is_offsets<Segments> || path.segments > tuning::max_few_segments) return false;
  int64_t longest = 0;
  for (unsigned segment = threadIdx.x; segment < path.segments; segment += blockDim.x) {
    longest = max_of(longest, detail::extent_of(segments, segment, path.last).length);
  }
  return !block_scope::sync_any(rule.holds(longest, path.length()));
}

// A split block is one worker, whose stretch is closed at every cut but those within huge segments. Its bookkeeping
// stays in shared memory, because a loop that is short of registers waits for its loads one by one.
template <class Range, class Segments, class Results>
GRIDFOLD_DEVICE void fold_split_parts(const Range& range, const Segments& segments, const Results& results,
                                      const launched_segment_grid& grid) {
  struct part {
    int64_t segment, origin;
    extent items;
  };
  using R = decltype(results.reducer);
  auto* parts = block_scope::scratch<split_parts_buffer, part, 2>();
  auto& carries = *block_scope::scratch<carries_buffer, block_carries<R>>();
  const auto path = detail::merge_path_of(segments, range.count);
  const split_rule<Range> rule{grid.blocks};
  if (detail::surely_none_is_split(segments, path, rule)) return;
  worker_place place = grid.place(warp_worker{}, true);
  place.working = 1;
  if (place.works()) {
    worker_share share{detail::find_stretch(warp_worker{}, path, place)};
    path_cut &from = share.stretch.from, &to = share.stretch.to;
    const auto whole = [&](const path_cut& cut) {
      return cut.open ? detail::extent_of(segments, cut.segment, path.last) : extent{};
    };
    const extent first = whole(from), last = whole(to);
    from.open = rule.holds(first.length, path.length());
    to.open = rule.holds(last.length, path.length());
    carries.start(warp_worker{}, 0, results.reducer, share);
    if (threadIdx.x == 0) {
      parts[0] = {from.segment, from.offset, share.has_head() ? share.head(first, path.last) : extent{}};
      parts[1] = {to.segment, share.origin(to.segment), to.open ? share.tail(path.last) : extent{}};
    }
  }
  GRIDFOLD_NO_UNROLL
  for (int k = 0; k < 2; ++k) {
    block_scope::sync(); // the parts are noted, and the first warp is done with the warps' totals
    if (parts[k].items.length == 0) continue;
    const auto total =
        detail::fragment_total(range, results.reducer, parts[k].segment, parts[k].items, parts[k].origin);
    if (threadIdx.x == 0) carries.note(0, k == 0 ? portion::head : portion::tail, parts[k].items.length, total);
  }
  carries.join(warp_worker{}, place, results, grid.carries<R>(grid.blocks, 1));
}

// Every thread of a one-dimensional grid with whole warps: first the split blocks, and then one for each segment.
template <class Range, class Segments, class Results>
GRIDFOLD_DEVICE void fold_segments_by_blocks(const Range& range, const Segments& segments, const Results& results,
                                             const launched_segment_grid& split) {
  if (GRIDFOLD_UNLIKELY(blockIdx.x < split.blocks)) return detail::fold_split_parts(range, segments, results, split);
  const split_rule<Range> rule{split.blocks};
  const unsigned segment = blockIdx.x - split.blocks;
  const auto checked = detail::checked_extent(segments, segment, detail::bounds_of(segments, segment), range.count);
  const extent own{checked.begin, checked.length};
  // The first test spares most blocks a look at the path.
  if (GRIDFOLD_UNLIKELY(own.length > rule.least) &&
      rule.holds(own.length, detail::merge_path_of(segments, range.count).length()))
    return;
  const auto total = detail::fragment_total(range, results.reducer, segment, own, 0);
  if (threadIdx.x == 0) results.deliver(segment, static_cast<unsigned>(own.length), total);
}

} // namespace gridfold::detail
