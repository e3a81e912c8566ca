// top_k: the k largest or smallest items, in one pass.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/operators/output.cuh>
#include <gridfold/select/cluster_list.cuh>
#include <gridfold/select/direction.cuh>
#include <gridfold/select/lane_list.cuh>
#include <gridfold/select/lane_rounds.cuh>

namespace gridfold {
namespace detail {

inline constexpr int max_top_k = 2048;

// Offers a thread's own items from number First, as many at a time as make one set of contenders.
template <class R, int First, class List, class Items>
GRIDFOLD_DEVICE void offer_own(List& list, const Items& items) {
  using traits = typename Items::traits;
  constexpr int run = traits::own_run;
  constexpr int count = min_of(contending_runs<R, run> * run, traits::own_items - First);
  list.offer(detail::make_contenders<R, count / run, run>(
      [&](const auto& put) {
        items.each_run([&](int first, const auto& some, int64_t) {
          GRIDFOLD_UNROLL
          for (int k = 0; k < size_of<decltype(some)>; ++k) {
            if (in_range(first + k, First, First + count - 1)) put(first + k - First, some[k]);
          }
        });
      },
      [&](int k) { return traits::own_position(items.group, items.input, First + k); }));
  if constexpr (First + count < traits::own_items) detail::offer_own<R, First + count>(list, items);
}

// A tile has a batch for each thread. The group takes the first tile, then the last, and then the
// rest in bit-reversed order. In rising order, every tile of sorted items would replace the whole list.
template <class R, class List, class Lanes, class Range>
GRIDFOLD_DEVICE void offer_range(List& list, const readers<Lanes, unsigned>& group, const Range& range, int64_t begin,
                                 unsigned count) {
  using reader_type = chunk_reader<Range>;
  constexpr int run = reader_type::items;
  constexpr int runs = min_of(contending_runs<R, run>, reader_type::batch);
  const reader_type reader(range, begin, count);
  const auto chunks = static_cast<unsigned>(reader.plan.chunks);
  const unsigned tiles = divide_up(chunks, group.size * runs);
  const int bits = tiles > 2 ? bit_width(tiles - 2) : 0;

  GRIDFOLD_NO_UNROLL
  for (unsigned turn = 0; turn < (tiles > 1 ? 1 + (1U << bits) : tiles); ++turn) {
    const unsigned back = __brev(turn - 1) >> 1 >> (31 - bits);
    if (turn > 0 && back + 1 >= tiles) continue;
    const unsigned first = (turn == 0 ? 0 : tiles - 1 - back) * group.size * runs + group.rank;
    const auto left = static_cast<int>(min_of(chunks - min_of(first, chunks), runs * group.size));
    const auto loaded = reader.template load_batch<runs>(first, group.scope_size, left);
    const int64_t position = begin + (reader.plan.head + first * run);
    list.offer(detail::make_contenders<R, runs, run>(
        [&](const auto& put) {
          GRIDFOLD_UNROLL
          for (int k = 0; k < runs; ++k) {
            if (k * group.scope_size >= left) continue;
            const auto items = reader.unpack(loaded[k]);
            GRIDFOLD_UNROLL
            for (int j = 0; j < run; ++j) {
              put(k * run + j, items[j]);
            }
          }
        },
        [&](unsigned k) { return position + (k / run * group.scope_size * run + k % run); }));
  }

  if constexpr (has_vector_loads<Range>) {
    const unsigned edge_items = reader.plan.head + reader.plan.tail;
    GRIDFOLD_NO_UNROLL
    for (unsigned edge = group.rank; edge - group.rank < edge_items; edge += group.size) {
      const int64_t position = begin + reader.edge_offset(edge);
      list.offer(detail::make_contenders<R, 1, 1>(
          [&](const auto& put) {
            if (edge < edge_items) put(0, detail::staged_item(range, position));
          },
          [&](int) { return position; }));
    }
  }
}

// The blocks of a cluster take turns warp by warp, so that each gets a like share of the best items, even of sorted
// ones.
template <class Group, class Input>
GRIDFOLD_DEVICE auto interleaved(const group_input<Group, Input>& items) {
  auto group = items.readers();
  if constexpr (group_traits<Group>::spans_blocks && !is_listed<Input>) {
    const unsigned warp = group.scope_rank / warp_size * items.group.num_blocks() + items.group.block_rank();
    if (has_whole_warps(block_scope{})) group.rank = warp * warp_size + group.scope_rank % warp_size;
  }
  return group;
}

template <class R, class List, class Items>
GRIDFOLD_DEVICE void offer_input(List& list, const Items& items) {
  if constexpr (Items::traits::is_shared) {
    const auto offer_piece = [&](const auto& sharers, const auto& piece, int64_t begin, int64_t count) {
      detail::each_slab<unsigned>(sharers, begin, count, [&](const auto& group, int64_t first, unsigned some) {
        detail::offer_range<R>(list, group, piece, first, some);
      });
    };
    detail::each_piece(items.group, detail::interleaved(items), sharing::scopes, items.input, items.count, offer_piece);
  } else {
    detail::offer_own<R, 0>(list, items);
  }
}

template <class Traits, bool = Traits::is_per_thread>
inline constexpr bool has_few_own_items = false;
template <class Traits>
inline constexpr bool has_few_own_items<Traits, true> = Traits::own_items <= max_sorted_by_lane;

// The result of this lane's rank, on a tile.
template <class R, class Lanes, class Items>
GRIDFOLD_DEVICE auto top_of_lanes([[maybe_unused]] const Lanes& lanes, const Items& items, unsigned k) {
  using traits = typename Items::traits;
  if constexpr (has_few_own_items<traits> && !R::keeps_own_index) {
    typename R::result own{};
    items.each_run([&](int, const auto& all, int64_t) { own = detail::top_by_rounds<R>(lanes, all, k); });
    return own;
  } else {
    lane_list<R, Lanes> list(k);
    detail::offer_input<R>(list, items);
    return ranking<R>::result_of(list.own());
  }
}

template <int MostK, class Group, class Input>
GRIDFOLD_DEVICE constexpr bool check_top_k() {
  using traits = group_traits<Group>;
  constexpr bool fits = traits::is_group && !traits::is_grid && traits::tile_warps <= 1 && !traits::is_scattered;
  static_assert(
      fits, "gridfold: top_k takes a thread_block_tile of up to 32, a warp_group, a thread_block or a cluster_group");
  constexpr bool has_room = MostK >= 1 && MostK <= max_top_k;
  static_assert(has_room, "gridfold: the limit of top_k is at most 2048. For more, sort with CUB");
  constexpr bool ranks = is_number<typename indexed_traits<item_t<Input>>::value>;
  if constexpr (check_input<Input>())
    static_assert(ranks, "gridfold: top_k takes numbers or gridfold::indexed numbers of up to 64 bits");
  return fits && has_room && ranks;
}

GRIDFOLD_DEVICE unsigned checked_k(int64_t k, int64_t most) {
  if (GRIDFOLD_UNLIKELY(k < 1 || k > most)) {
    fail(
        "gridfold: top_k needs a k from 1 to %lld, not %lld. A tile's limit is its size, and gridfold::top_k<2048> "
        "raises that of other groups\n",
        most, k);
  }
  return static_cast<unsigned>(k);
}

} // namespace detail

/// Finds the k largest or smallest items, the most extreme first, and the lowest index first among equals. NaN ranks
/// above every number. `out` is a pointer to k gridfold::indexed<T>, or a callable f(rank, indexed) that runs once for
/// each rank: on a tile in the lane of that number, and otherwise on an unspecified thread. Ranks past the last item
/// have the index -1.
///
/// Every thread of the group calls it, with the same k: from 1 to MostK, or to the size of a tile. Any other traps.
/// It reads a range once, and is a barrier on exit.
template <int MostK = 256, class Group, class Input, class Out, detail::wanted Wanted = detail::wanted::largest>
GRIDFOLD_DEVICE void top_k(const Group& group, const Input& input, int64_t k, Out out, detail::direction<Wanted> = {}) {
  if constexpr (detail::check_top_k<MostK, Group, Input>()) {
    using traits = detail::group_traits<Group>;
    using position = cuda::std::conditional_t<detail::input_traits<Input>::is_shared, int64_t, int>;
    using R = detail::top_order<detail::item_t<Input>, position, Wanted>;
    const unsigned ranks = detail::checked_k(k, traits::within_warp ? static_cast<int>(group.num_threads()) : MostK);
    detail::require_common_out(group, out);
    const auto items = detail::input_of(group, input);

    if constexpr (traits::within_warp) {
      const auto lanes = traits::lanes(group);
      const auto own = detail::top_of_lanes<R>(lanes, items, ranks);
      if (lanes.rank() < ranks) detail::deliver(out, own, lanes.rank());
    } else {
      using scope = decltype(traits::scope(group));
      using list_type = cuda::std::conditional_t<traits::spans_blocks, detail::cluster_list<R, MostK, Group, Input>,
                                                 detail::shared_list<R, MostK, scope>>;
      list_type list(group, ranks, R::keeps_own_index ? 0 : items.count);
      detail::offer_input<R>(list, items);
      list.deliver(
          [&](unsigned rank, const auto& key) { detail::deliver(out, detail::ranking<R>::result_of(key), rank); });
    }
    group.sync(); // the results are visible, and the lists are free
  }
}

} // namespace gridfold
