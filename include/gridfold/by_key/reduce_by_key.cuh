// reduce_by_key: each block deposits its share of the pairs in the keys' cells, and then each warp finishes some keys.
#pragma once

#include <gridfold/by_key/deposit.cuh>
#include <gridfold/group/exchange/meeting.cuh>

namespace gridfold {
namespace detail {

// Every thread of the block, with a barrier after it. `memory` has cache_bytes(places).
template <class R>
GRIDFOLD_DEVICE cell_cache<R> cleared_cache(void* memory, unsigned places, workspace_layout layout, int64_t key_count) {
  const cell_cache<R> cache(memory, places, cell_table<R>(layout, static_cast<unsigned>(key_count)));
  if (resident_block() == 0) require_no_open_meeting<kernel_of::caller>(layout); // one lane alone could stay apart
  cache.clear();
  return cache;
}

// Every thread of a cooperative grid, once every update is visible. Calls take(key, result) for each key, where the
// result is finish(its state). A warp requests the marks of a page with each lane, and then takes those pages in turn.
template <class R, class Finish, class Take>
GRIDFOLD_DEVICE void finish_keys(const cell_table<R>& table, const Finish& finish, const Take& take) {
  constexpr unsigned page_keys = cell_table<R>::page_keys;
  const unsigned lanes = has_whole_warps(block_scope{}) ? warp_size : 1, lane = block_scope::rank() % lanes;
  // Warps take turns across the blocks, so that a few keys do not all wait for one SM.
  const unsigned workers = block_scope::size() / lanes * resident_blocks();
  const unsigned pages = divide_up(table.key_count(), page_keys);
  GRIDFOLD_NO_UNROLL
  for (unsigned first = block_scope::rank() / lanes * resident_blocks() + resident_block(); first < pages;
       first += lanes * workers) {
    const unsigned own_page = first + lane * workers;
    const word own_marks = own_page < pages ? table.take_marks(own_page) : 0;
    const auto votes = [&](bool vote) { return lanes == 1 ? unsigned{vote} : __ballot_sync(all_lanes, vote); };
    const unsigned marked = votes(own_marks != 0), present = votes(own_page < pages);
    GRIDFOLD_NO_UNROLL
    for (unsigned within = lane; within < page_keys; within += lanes) {
      // The last page of all may be too short for this key.
      const unsigned own_key = first * page_keys + within, last = bit_width(present) - 1;
      const bool lacks_last = uint64_t{own_key} + uint64_t{last} * workers * page_keys >= table.key_count();
      const unsigned held = lacks_last ? present >> 1 : present;
      if (const unsigned blank = held & ~marked; blank != 0) {
        const auto result = finish(state_cells<R>::join([](int) { return word{0}; }));
        GRIDFOLD_UNROLL_BY_4
        for (unsigned member = 0; member <= last; ++member) {
          if ((blank >> member & 1) != 0) take(own_key + member * workers * page_keys, result);
        }
      }
      GRIDFOLD_NO_UNROLL
      for (unsigned left = marked; left != 0; left &= left - 1) {
        const unsigned member = lowest_bit(left), key = own_key + member * workers * page_keys;
        const word marks = lanes == 1 ? own_marks : shuffle(all_lanes, own_marks, member);
        if ((held >> member & 1) != 0) take(key, finish(table.take(key, marks)));
      }
    }
  }
}

// Every thread of a cooperative grid, once the table's slots are free and the cache is clear.
template <class Pairs, class Group, class Op, class Out, class R>
GRIDFOLD_DEVICE void fold_by_key(const group_input<Group, Pairs>& pairs, const Op& op, const Out& out,
                                 const cell_cache<R>& cache) {
  if (cache.is_ample()) {
    detail::deposit_pairs<depositing::own_places>(pairs, cache);
  } else {
    detail::deposit_pairs<depositing::any_places>(pairs, cache);
  }
  grid_barrier(cache.table().layout());
  if constexpr (state_cells<R>::reads_twice) {
    detail::deposit_pairs<depositing::again>(pairs, cache);
    grid_barrier(cache.table().layout());
  }
  const R reducer = detail::keyed_reducer_for<Pairs, Out>(op);
  const outcome_t<Op, present_t<typename pair_traits_of<Pairs>::value>> outcome{pairs.count};
  detail::finish_keys(
      cache.table(), [&](const state_t<R>& total) { return outcome(reducer, total); },
      [&](unsigned key, const auto& result) { detail::deliver(out, result, key); });
}

template <class R>
GRIDFOLD_DEVICE void require_room_for_keys(workspace_layout layout, int64_t key_count) {
  constexpr int64_t most = cell_table<R>::max_keys;
  if (GRIDFOLD_UNLIKELY(key_count < 0 || key_count > most))
    fail("gridfold: the key count, %lld, is outside this operator's limit of 0 to %lld\n", key_count, most);
  if (const size_t slots = cell_table<R>::slots_for(key_count); GRIDFOLD_UNLIKELY(!layout.holds(slots))) {
    fail("gridfold: reduce_by_key needs a workspace of %lld bytes: see gridfold::keyed_workspace_bytes\n",
         layout.bytes_for(slots));
  }
}

template <class R>
GRIDFOLD_DEVICE void require_positions_fit([[maybe_unused]] int64_t count) {
  if (GRIDFOLD_UNLIKELY(state_cells<R>::positions && count > max_cell_positions))
    fail("gridfold: arg_min and arg_max by key take up to 2^30 items, not %lld\n", count);
}

struct cell_cache_buffer;

} // namespace detail

/// The size of a workspace in which reduce_by_key can reduce values of type Value to `key_count` results, of the type
/// that `out` takes. It is 0 if no workspace can, since all the keys together may have at most 2^32 - 2 cells.
template <class Op, class Value, class Result = void>
GRIDFOLD_HOST_DEVICE constexpr size_t keyed_workspace_bytes([[maybe_unused]] size_t key_count) {
  if constexpr (detail::check_keyed_op<Op, Value>()) {
    using R = detail::keyed_reducer_t<detail::op_into_t<Result*, Op>, Value>;
    if (key_count > detail::cell_table<R>::max_keys) return 0;
    return detail::workspace_layout::bytes_for(detail::max_of<size_t>(detail::cell_table<R>::slots_for(key_count), 1));
  } else {
    return 0;
  }
}

/// Reduces (key, value) tuples, in any order, to one result for each key from 0 up to `key_count`. `out` is
/// a pointer, or a callable f(key, result) that runs once for each key. A negative key drops its item, and a key with
/// no items gives the identity. Float sums are exact, so the bits are the same for any order and launch shape.
///
/// Every thread of a cooperative grid calls it. It is a barrier on exit.
template <class Group, class Pairs, class Op, class Out>
GRIDFOLD_DEVICE void reduce_by_key([[maybe_unused]] const Group& grid, [[maybe_unused]] const Pairs& pairs,
                                   [[maybe_unused]] int64_t key_count, [[maybe_unused]] const Op& op,
                                   [[maybe_unused]] Out out, [[maybe_unused]] workspace_ref workspace) {
  static_assert(detail::group_traits<Group>::is_grid, "gridfold: reduce_by_key takes a grid_group");
  if constexpr (detail::group_traits<Group>::is_grid && detail::check_keyed<Pairs, Op>()) {
    using R = decltype(detail::keyed_reducer_for<Pairs, Out>(op));
    const detail::workspace_layout layout(workspace);
    const auto items = detail::input_of(grid, pairs);
    detail::require_cooperative_grid(layout, 0);
    detail::require_common_out(grid, out);
    detail::require_positions_fit<R>(items.count);
    detail::require_room_for_keys<R>(layout, key_count);
    detail::started_call_check(layout).require_none();

    constexpr unsigned places = detail::tuning::kernel_cache_cells;
    const auto cache = detail::cleared_cache<R>(
        detail::block_scope::scratch<detail::cell_cache_buffer, char, detail::cache_bytes(places)>(), places, layout,
        key_count);
    detail::grid_barrier(layout); // an earlier relaxed call may still have had carries in the slots
    detail::fold_by_key(items, op, out, cache);
    detail::grid_barrier(layout);
  }
}

} // namespace gridfold
