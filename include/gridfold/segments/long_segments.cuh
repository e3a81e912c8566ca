// Segments that are long on average: each gets a block, and the GPU deals those out as its SMs come free.
//
// That would leave a huge segment to one block, so the grid starts with split blocks, which share every such segment.
// If there is none, their search and their carries cost little, because the other blocks keep the memory busy.
#pragma once

#include <gridfold/exchange/single_pass.cuh>
#include <gridfold/segments/carries.cuh>
#include <gridfold/segments/workers.cuh>

namespace gridfold::detail {

struct split_parts_buffer;

template <class Range>
GRIDFOLD_HOST_DEVICE split_rule split_rule_for(unsigned split_blocks) {
  return {tuning::min_split_chunks * chunk_reader<Range>::items, split_blocks};
}

// The total of up to max_int_items is left in the first warp. Holds one barrier.
template <class Range, class R>
GRIDFOLD_DEVICE state_t<R> fragment_total(const Range& range, const R& reducer, extent fragment, int64_t origin) {
  const chunk_reader<Range> reader(range, fragment.begin, static_cast<unsigned>(fragment.length));
  return detail::fold_to_first_warp<warps::whole>(
      block_scope{}, reducer,
      detail::fold_any_order(plain_readers(0, 1), reader, reader.batch, reducer, reducer.identity(), origin));
}

// Every split block reads all of a few offsets, so all come to the same answer, and sooner than their carries would.
template <class Segments>
GRIDFOLD_DEVICE bool surely_none_is_split(const Segments& segments, const merge_path& path, const split_rule& rule) {
  if (!is_offsets<Segments> || path.segments > tuning::max_few_segments) return false;
  int64_t longest = 0;
  for (unsigned segment = threadIdx.x; segment < path.segments; segment += blockDim.x) {
    longest = max_of(longest, extent_of(segments, segment, path.last).length);
  }
  return !block_scope::sync_any(rule.holds(longest, path.length()));
}

// A split block. It counts positions from the start of each segment, so its carry says that every segment starts at 0
// and ends at its length. Its bookkeeping stays in shared memory, because a loop that is short of registers waits for
// its loads one by one.
template <class Range, class Segments, class Carries>
GRIDFOLD_DEVICE void fold_split_parts(const Range& range, const Segments& segments, const Carries& carries,
                                      const split_rule& rule, workspace_layout layout) {
  struct notes {
    split_part parts[2];
    state_t<decltype(carries.inner)> totals[2];
  };
  notes& noted = *block_scope::scratch<split_parts_buffer, notes>();
  const auto path = merge_path_of(segments, range.count);
  if (surely_none_is_split(segments, path, rule)) return;
  const single_pass<warps::whole> pass(layout, rule.split_blocks);
  if (threadIdx.x < warp_size) {
    const path_stretch stretch = find_warp_stretch(full_warp{}, path, blockIdx.x, rule.split_blocks);
    if (threadIdx.x < 2) {
      noted.parts[threadIdx.x] =
          part_of(segments, path, rule, stretch, threadIdx.x == 1 ? stretch_end::tail : stretch_end::head);
      noted.totals[threadIdx.x] = carries.inner.identity();
    }
  }
  GRIDFOLD_NO_UNROLL
  for (int k = 0; k < 2; ++k) {
    block_scope::sync(); // the parts are noted, and the first warp is done with the warps' totals
    if (noted.parts[k].items.length == 0) continue;
    const auto total = detail::fragment_total(range, carries.inner, noted.parts[k].items, noted.parts[k].origin);
    if (threadIdx.x == 0) noted.totals[k] = total;
  }
  block_scope::sync(); // the totals are noted
  const state_t<Carries> own{noted.parts[0].segment, noted.parts[0].length, 0, noted.totals[0], noted.totals[1]};
  state_t<Carries> total;
  if (pass.fold(carries, scope_total<state_t<Carries>>{own}, total)) carries.finish(total, 0);
}

// Every thread of a one-dimensional grid with whole warps: first `split_blocks` blocks, and then one for each segment.
template <class Range, class Segments, class Carries>
GRIDFOLD_DEVICE void fold_segments_by_blocks(const Range& range, const Segments& segments, const Carries& carries,
                                             unsigned split_blocks, workspace_layout layout) {
  const split_rule rule = split_rule_for<Range>(split_blocks);
  if (GRIDFOLD_UNLIKELY(blockIdx.x < split_blocks))
    return detail::fold_split_parts(range, segments, carries, rule, layout);
  const unsigned segment = blockIdx.x - split_blocks;
  const extent own = extent_of(segments, segment, range.count);
  // The first test spares most blocks a look at the path.
  if (GRIDFOLD_UNLIKELY(own.length > rule.least) &&
      rule.holds(own.length, merge_path_of(segments, range.count).length()))
    return;
  const auto total = detail::fragment_total(range, carries.inner, own, 0);
  if (threadIdx.x == 0) carries.emit(segment, 0, static_cast<unsigned>(own.length), total);
}

} // namespace gridfold::detail
