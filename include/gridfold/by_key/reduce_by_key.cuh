// reduce_by_key: each block deposits its share of the pairs in the keys' cells, and then each thread finishes some
// keys.
#pragma once

#include <gridfold/by_key/cell_cache.cuh>
#include <gridfold/group/exchange/block_epoch.cuh>
#include <gridfold/group/exchange/meeting.cuh>
#include <gridfold/input/input.cuh>

namespace gridfold {
namespace detail {

// What follows the key in a tuple: one element, or a tuple of several.
template <class Key, class Value>
GRIDFOLD_HOST_DEVICE Value value_of(const cuda::std::tuple<Key, Value>& pair, cuda::std::index_sequence<0>) {
  return cuda::std::get<1>(pair);
}
template <class Key, class First, class Second, class... More, size_t... K>
GRIDFOLD_HOST_DEVICE auto value_of(const cuda::std::tuple<Key, First, Second, More...>& pair,
                                   cuda::std::index_sequence<K...>) {
  return detail::tuple_of(cuda::std::get<K + 1>(pair)...);
}

template <class Item>
struct pair_traits {
  static constexpr bool is_pair = false;
};
template <class Key, class First, class... More>
struct pair_traits<cuda::std::tuple<Key, First, More...>> {
  static constexpr bool is_pair = cuda::std::is_integral_v<Key>;
  using places = cuda::std::index_sequence_for<First, More...>;
  using value = cuda::std::conditional_t<sizeof...(More) == 0, First, cuda::std::tuple<First, More...>>;
};

template <class Pairs>
using pair_traits_of = pair_traits<item_t<Pairs>>;

// Positions have 32 bits, so that an arg state fits a cell.
template <class Op, class Value>
using keyed_reducer_t = reducer_t<Op, present_t<Value>, int>;

template <class Op, class Value>
GRIDFOLD_HOST_DEVICE constexpr bool check_keyed_op() {
  using R = keyed_reducer_t<Op, Value>;
  constexpr bool has_cells = state_cells<R>::rows > 0;
  constexpr bool fits = sizeof(state_t<R>) <= max_accumulator_bytes;
  static_assert(
      has_cells,
      "gridfold: reduce_by_key takes only operators whose result cannot depend on the order: sum, which is exact here, "
      "exact_sum, norm2, the extrema, the bitwise operators, and arg_min and arg_max of plain values of up to 32 bits. "
      "For any other, sort the items and use gridfold::sorted_keys");
  static_assert(!has_cells || fits,
                "gridfold: the accumulator is larger than gridfold::max_accumulator_bytes (640 bytes). Reduce the item "
                "in several parts");
  return has_cells && fits;
}

template <class Pairs, class Op>
GRIDFOLD_HOST_DEVICE constexpr bool check_keyed() {
  if constexpr (!check_input<Pairs>()) {
    return false;
  } else if constexpr (!pair_traits_of<Pairs>::is_pair) {
    static_assert(always_false<Pairs>,
                  "gridfold: each item of reduce_by_key is a cuda::std::tuple of an integer key and a value, as from "
                  "gridfold::zip(keys, values)");
    return false;
  } else {
    return check_keyed_op<Op, typename pair_traits_of<Pairs>::value>();
  }
}

// The reducer of the pairs' values into `out`.
template <class Pairs, class Out, class Op>
GRIDFOLD_HOST_DEVICE auto keyed_reducer_for(const Op& op) {
  using value = present_t<typename pair_traits_of<Pairs>::value>;
  return detail::bind<value, int>(detail::op_into<Out>(op));
}

// A reducer whose lift() deposits the pair, and whose state tells whether the cache has turned a cell away.
template <class R>
struct pair_depositor : reducer_defaults {
  using state = unsigned;

  const cell_cache& cache;

  GRIDFOLD_DEVICE static state identity() { return 0; }
  GRIDFOLD_DEVICE static state combine(state left, state right) { return left | right; }

  template <class Pair>
  [[nodiscard]] GRIDFOLD_DEVICE state lift(const Pair& pair, int64_t position) const {
    using given = cuda::std::tuple_element_t<0, Pair>;
    using number = cuda::std::conditional_t<sizeof(given) <= 4, unsigned, uint64_t>;
    const given wide_key = cuda::std::get<0>(pair);
    const auto key = static_cast<unsigned>(wide_key);
    const bool crowded = cache.is_crowded(key);
    if constexpr (cuda::std::is_signed_v<given>) {
      if (wide_key < 0) return 0;
    }
    if (GRIDFOLD_UNLIKELY(static_cast<number>(wide_key) >= cache.table().key_count())) {
      fail("gridfold: reduce_by_key has the key %llu at position %lld, which is not below the key count, %lld\n",
           wide_key, position, cache.table().key_count());
    }
    state outcome = 0;
    state_cells<R>::split(detail::value_of(pair, typename pair_traits<Pair>::places{}), position,
                          [&](cell_rule rule, int row, word amount) {
                            if (!cache.update(rule, row, key, amount, crowded)) outcome = 1;
                          });
    return outcome;
  }
};

// Every thread of the block, with a barrier after it. `memory` has room for `places`.
template <class R>
GRIDFOLD_DEVICE cell_cache cleared_cache(void* memory, unsigned places, workspace_layout layout, int64_t key_count) {
  const cell_cache cache(memory, places, cell_table(layout, static_cast<unsigned>(key_count), state_cells<R>::rows));
  if (resident_block() == 0) require_no_open_meeting<kernel_of::caller>(layout); // one lane alone could stay apart
  cache.clear();
  return cache;
}

// Every thread of the block. A block's pairs are consecutive, so that few blocks meet a change of the hot keys.
template <class R, class Items>
GRIDFOLD_DEVICE void deposit_pairs(const Items& pairs, const cell_cache& cache) {
  const pair_depositor<R> depositor{{}, cache};
  const auto flush = [&] {
    cache.flush<R>();
    block_scope::sync(); // the cache is clear
  };
  if constexpr (Items::traits::is_shared) {
    const auto start_of = [&](unsigned block) {
      return block == resident_blocks() ? pairs.count
                                        : share_start(pairs.count, block, resident_blocks()) & -int64_t{warp_size};
    };
    const int64_t end = start_of(resident_block() + 1);
    const int64_t slab = cache.is_ample() ? pairs.count : tuning::items_between_flushes * block_scope::size();
    GRIDFOLD_NO_UNROLL
    for (int64_t first = start_of(resident_block()); first < end; first += slab) {
      const unsigned turned_away = detail::fold_range(scope_readers<warps::any>(block_scope{}, 0, 1), pairs.input,
                                                      depositor, first, min_of(slab, end - first), first);
      if (block_scope::sync_any(turned_away != 0) || first + slab >= end) flush();
    }
  } else {
    static_cast<void>(pairs.fold(depositor));
    block_scope::sync(); // the deposits have landed
    flush();
  }
}

// Every thread of a cooperative grid, once the table's slots are free and the cache is clear.
template <class Pairs, class Group, class Op, class Out>
GRIDFOLD_DEVICE void fold_by_key(const group_input<Group, Pairs>& pairs, const Op& op, const Out& out,
                                 const cell_cache& cache) {
  const auto reducer = detail::keyed_reducer_for<Pairs, Out>(op);
  using R = cuda::std::remove_const_t<decltype(reducer)>;
  const outcome_t<Op, present_t<typename pair_traits_of<Pairs>::value>> outcome{pairs.count};
  const cell_table& table = cache.table();
  detail::deposit_pairs<R>(pairs, cache);
  grid_barrier(table.layout());

  // Warps take turns across the blocks, so that a few keys do not all wait for one SM.
  const unsigned lanes = has_whole_warps(block_scope{}) ? warp_size : 1;
  const unsigned own =
      (block_scope::rank() / lanes * resident_blocks() + resident_block()) * lanes + block_scope::rank() % lanes;
  GRIDFOLD_NO_UNROLL
  for (int64_t key = own; key < table.key_count(); key += resident_blocks() * block_scope::size()) {
    detail::deliver(out, outcome(reducer, table.take<R>(static_cast<unsigned>(key))), key);
  }
}

template <class R>
inline constexpr int64_t max_keys = max_key_cells / state_cells<R>::rows;

template <class R>
GRIDFOLD_DEVICE void require_room_for_keys(workspace_layout layout, int64_t key_count) {
  if (GRIDFOLD_UNLIKELY(key_count < 0 || key_count > max_keys<R>))
    fail("gridfold: the key count, %lld, is outside this operator's limit of 0 to %lld\n", key_count, max_keys<R>);
  if (const int64_t slots = key_count * state_cells<R>::rows; GRIDFOLD_UNLIKELY(!layout.holds(slots))) {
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
    if (key_count > detail::max_keys<R>) return 0;
    return detail::workspace_layout::bytes_for(detail::max_of<size_t>(key_count * detail::state_cells<R>::rows, 1));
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
    const detail::cell_cache cache = detail::cleared_cache<R>(
        detail::block_scope::scratch<detail::cell_cache_buffer, char, places * detail::cell_cache::place_bytes>(),
        places, layout, key_count);
    detail::grid_barrier(layout); // an earlier relaxed call may still have had carries in the slots
    detail::fold_by_key(items, op, out, cache);
    detail::grid_barrier(layout);
  }
}

} // namespace gridfold
