// Each block deposits its share of the pairs in the keys' cells, through its cache.
#pragma once

#include <gridfold/by_key/cell_cache.cuh>
#include <gridfold/by_key/pairs.cuh>
#include <gridfold/group/exchange/block_epoch.cuh>

namespace gridfold::detail {

// Into an ample cache, into any, or in the second reading of the operators that have one.
enum class depositing : unsigned char { own_places, any_places, again };

// A reducer whose lift() deposits the pair, and whose state tells whether the cache has turned a cell away.
template <class R, depositing How>
struct pair_depositor : reducer_defaults {
  using state = unsigned;
  using elements = keyed_elements<R>;
  static constexpr unsigned no_key = ~0U;
  static constexpr int most_batch_items = tuning::max_unrolled_states / cell_table<R>::leaves;

  const cell_cache<R>& cache;

  GRIDFOLD_DEVICE static state identity() { return 0; }
  GRIDFOLD_DEVICE static state combine(state left, state right) { return left | right; }

  template <class Pair>
  [[nodiscard]] GRIDFOLD_DEVICE state lift(const Pair& pair, int64_t position) const {
    const unsigned key = checked_key(cuda::std::get<0>(pair), position);
    const auto value = detail::value_of(pair, typename pair_traits<Pair>::places{});
    state outcome = 0;
    if constexpr (How == depositing::own_places) {
      if (GRIDFOLD_UNLIKELY(key == no_key)) return 0;
      GRIDFOLD_UNROLL_BY_4
      for (unsigned k = 0; k < elements::width; ++k)
        deposit(key * elements::width + k, elements::place(k).item(value), position, false);
    } else {
      // The lanes that happen to come together. A key that two distant ones have is hot, or in a long run.
      const unsigned lanes = __activemask();
      const bool is_hot = __shfl_xor_sync(lanes, key, warp_size / 2) == key;
      if constexpr (elements::width > 1) {
        outcome = deposit_together(lanes, key, value, position, is_hot);
      } else if (key != no_key) {
        outcome = deposit(key, elements::place(0).item(value), position, is_hot);
      }
    }
    return outcome;
  }

 private:
  template <class Key>
  [[nodiscard]] GRIDFOLD_DEVICE unsigned checked_key(Key key, int64_t position) const {
    using number = cuda::std::conditional_t<sizeof(Key) <= 4, unsigned, uint64_t>;
    constexpr bool is_signed = cuda::std::is_signed_v<Key>;
    const unsigned count = cache.table().key_count();
    const unsigned limit = is_signed && sizeof(Key) <= 4 ? min_of(count, top_bit<unsigned>) : count;
    if (GRIDFOLD_LIKELY(static_cast<number>(key) < limit)) return static_cast<unsigned>(key);
    if (is_signed && static_cast<int64_t>(key) < 0) return no_key;
    fail_in_loop("gridfold: reduce_by_key has the key %llu at position %lld, which is not below the key count, %lld\n",
                 key, position, count);
  }

  template <class Element>
  GRIDFOLD_DEVICE state deposit(unsigned column, const Element& element, int64_t position,
                                [[maybe_unused]] bool is_hot) const {
    using column_cells = typename cell_table<R>::column_cells;
    state outcome = 0;
    const auto emit = [&](cell_rule rule, int row, word amount) {
      if constexpr (How == depositing::own_places) {
        cache.update_own(rule, row, column, amount);
      } else {
        if (!cache.update(rule, row, column, amount, is_hot)) outcome = 1;
      }
    };
    if constexpr (How == depositing::again) {
      column_cells::split_again(element, position, [&](int row) { return cache.table().cell(row, column); }, emit);
    } else {
      column_cells::split(element, position, emit);
    }
    return outcome;
  }

  // A team of lanes swaps elements, so that it deposits those of one pair at a time. Their cells are neighbours, which
  // L2 updates together. A team that lacks a lane swaps nothing.
  template <class Value>
  [[nodiscard]] GRIDFOLD_DEVICE state deposit_together(unsigned lanes, unsigned key, const Value& value,
                                                       int64_t position, bool is_hot) const {
    constexpr unsigned width = elements::width, team = width == 2 ? 2 : 4, team_bits = (1U << team) - 1;
    const unsigned lane = lane_id(), rank = lane % team;
    const bool swaps = (lanes >> (lane - rank) & team_bits) == team_bits;
    const auto source = [&](unsigned k) { return swaps ? lane - rank + k : lane; };
    const unsigned hot_lanes = __ballot_sync(lanes, is_hot);
    const auto keys = make_pack<team>([&](unsigned k) { return shuffle(lanes, key, source(k)); });
    const auto positions = make_pack<team>([&]([[maybe_unused]] unsigned k) {
      return state_cells<R>::positions ? shuffle(lanes, static_cast<int>(position), source(k)) : 0;
    });
    // Every shuffle comes before the first atomic, after which the lanes may be apart.
    using element = decltype(elements::place(0).item(value));
    constexpr unsigned swapped = min_of(divide_up(width, team), tuning::max_swapped_teams) * team;
    auto own = make_pack<swapped>(
        [&](unsigned k) { return detail::to_words(elements::place(min_of(k, width - 1)).item(value)); });
    GRIDFOLD_UNROLL
    for (unsigned distance = 1; distance < team; distance *= 2) {
      const bool is_upper = (lane & distance) != 0;
      GRIDFOLD_UNROLL
      for (unsigned k = 0; k < swapped; ++k) {
        if ((k & distance) != 0) continue;
        const auto given = shuffle(lanes, select(is_upper, own[k], own[k + distance]), swaps ? lane ^ distance : lane);
        own[k] = select(swaps && is_upper, given, own[k]);
        own[k + distance] = select(swaps && !is_upper, given, own[k + distance]);
      }
    }

    state outcome = 0;
    GRIDFOLD_UNROLL
    for (unsigned k = 0; k < swapped; ++k) {
      const unsigned member = k % team, number = swaps ? k - member + rank : k;
      if (keys[member] == no_key || (width % team != 0 && number >= width)) continue;
      outcome |= deposit(keys[member] * width + number, detail::bit_cast<element>(own[k]), positions[member],
                         (hot_lanes >> source(member) & 1) != 0);
    }
    GRIDFOLD_NO_UNROLL
    for (unsigned k = swapped; k < width && key != no_key; ++k)
      outcome |= deposit(key * width + k, elements::place(k).item(value), position, is_hot);
    return outcome;
  }
};

// Every thread of the block. It leaves the cache clear, and ends with a barrier.
//
// A block's pairs are consecutive, so that few blocks meet a change of the hot keys. It takes them in turns, and after
// each it empties a cache that has turned away cells of most threads.
template <depositing How, class R, class Items>
GRIDFOLD_DEVICE void deposit_pairs(const Items& pairs, const cell_cache<R>& cache) {
  const pair_depositor<R, How> depositor{{}, cache};
  const auto end_turn = [&](unsigned turned_away, bool is_last) {
    if (block_scope::sync_count(turned_away != 0) <= block_scope::size() / 2 && !is_last) return;
    if constexpr (How == depositing::own_places) {
      cache.flush_own();
    } else {
      cache.flush();
    }
    block_scope::sync(); // the cache is clear
  };
  using input = cuda::std::decay_t<decltype(pairs.input)>;
  [[maybe_unused]] const int64_t turn_items =
      How == depositing::own_places ? max_int_items : tuning::items_between_flushes * block_scope::size();
  if constexpr (is_listed<input>) {
    const int64_t turns = detail::turns_for(pairs.readers(), pairs.input, pairs.count, turn_items);
    GRIDFOLD_NO_UNROLL
    for (int64_t turn = 0; turn < turns; ++turn) {
      const auto own = detail::in_turn(pairs.readers(), turn, turns);
      end_turn(detail::fold_listed(pairs.group, own, pairs.input, depositor, pairs.count), turn + 1 == turns);
    }
  } else if constexpr (Items::traits::is_shared) {
    const auto start_of = [&](unsigned block) {
      return block == resident_blocks() ? pairs.count
                                        : share_start(pairs.count, block, resident_blocks()) & -int64_t{warp_size};
    };
    const int64_t end = start_of(resident_block() + 1);
    const auto own = detail::indexed_by<unsigned>(scope_readers<warps::any>(block_scope{}, 0, 1));
    GRIDFOLD_NO_UNROLL
    for (int64_t first = start_of(resident_block()); first < end; first += turn_items) {
      const auto count = static_cast<unsigned>(min_of(turn_items, end - first));
      end_turn(detail::absorb_range(own, pairs.input, depositor, 0, first, count, first), first + turn_items >= end);
    }
  } else {
    end_turn(pairs.fold(depositor), true);
  }
}

} // namespace gridfold::detail
