// top_k: the k largest or smallest items, in one pass.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/operators/output.cuh>
#include <gridfold/select/top_lists.cuh>

namespace gridfold {
namespace detail {

inline constexpr int max_top_k = 256;

template <wanted Wanted>
struct direction {};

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

// The scopes take turns at tiles of a batch for each thread. Each takes its first tile, then its last, and then the
// rest in bit-reversed order. In rising order, every tile of sorted items would replace the whole list.
template <class R, class List, class Lanes, class Range>
GRIDFOLD_DEVICE void offer_range(List& list, const readers<Lanes>& group, const Range& range, int64_t begin,
                                 int64_t count) {
  using reader_type = chunk_reader<Range>;
  constexpr int run = reader_type::items;
  constexpr int runs = min_of(contending_runs<R, run>, reader_type::batch);
  const reader_type reader(range, begin, count);
  const int64_t chunks = reader.plan.chunks;
  const int64_t own_first = (group.rank - group.scope_rank) * runs;
  const auto round = static_cast<unsigned>(group.size) * runs;
  const int64_t tiles =
      chunks <= own_first + round ? (chunks > own_first ? 1 : 0) : divide_up<int64_t>(chunks - own_first, round);
  const int bits = tiles > 2 ? 64 - __clzll(tiles - 2) : 0;

  GRIDFOLD_NO_UNROLL
  for (int64_t turn = 0; turn < (tiles > 1 ? 1 + (int64_t{1} << bits) : tiles); ++turn) {
    const int64_t tile = turn == 0 ? 0 : tiles - 1 - static_cast<int64_t>(__brevll(turn - 1) >> 1 >> (63 - bits));
    if (turn > 0 && tile < 1) continue;
    const int64_t first = own_first + tile * round + group.scope_rank;
    const auto left = static_cast<int>(min_of<int64_t>(chunks - first, runs * group.scope_size));
    const auto loaded = reader.template load_batch<runs>(first, group.scope_size, left);
    const int64_t position = begin + reader.plan.head + first * run;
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
    const int edge_items = reader.plan.head + reader.plan.tail;
    GRIDFOLD_NO_UNROLL
    for (int64_t edge = group.rank; edge - group.scope_rank < edge_items; edge += group.size) {
      const int64_t position = begin + reader.edge_offset(edge);
      list.offer(detail::make_contenders<R, 1, 1>(
          [&](const auto& put) {
            if (edge < edge_items) put(0, detail::staged_item(range, position));
          },
          [&](int) { return position; }));
    }
  }
}

template <class R, class List, class Items>
GRIDFOLD_DEVICE void offer_input(List& list, const Items& items) {
  if constexpr (Items::traits::is_shared) {
    detail::each_piece<sharing::scopes>(items.readers(), items.input, items.count,
                                        [&](const auto& sharers, const auto& piece, int64_t begin, int64_t count) {
                                          detail::offer_range<R>(list, sharers, piece, begin, count);
                                        });
  } else {
    detail::offer_own<R, 0>(list, items);
  }
}

// The cluster's first block offers itself the other blocks' sorted keys.
template <class R, class Cluster>
GRIDFOLD_DEVICE void merge_top_lists(const Cluster& cluster, block_top_list<R>& list, unsigned k) {
  using key = typename ranking<R>::key;
  cluster.sync(); // every block's list is sorted
  if (cluster.block_rank() != 0) return;
  const unsigned total = cluster.num_blocks() * k;
  GRIDFOLD_NO_UNROLL
  for (unsigned first = k; first < total; first += block_scope::size()) {
    const unsigned place = first + block_scope::rank();
    keyed_contender<key> remote{};
    if (place < total) remote.own = cluster.map_shared_rank(list.sorted(), static_cast<int>(place / k))[place % k];
    list.offer(remote);
  }
  list.cut();
}

template <class Group, class Input>
GRIDFOLD_DEVICE constexpr bool check_top_k() {
  using traits = group_traits<Group>;
  constexpr bool fits = traits::is_whole_warp || (traits::has_whole_blocks && !traits::is_grid);
  static_assert(fits, "gridfold: top_k takes a thread_block_tile<32>, a thread_block or a cluster_group");
  constexpr bool ranks = is_number<typename indexed_traits<item_t<Input>>::value>;
  if constexpr (check_input<Input>())
    static_assert(ranks, "gridfold: top_k takes numbers or gridfold::indexed numbers of up to 64 bits");
  return fits && ranks;
}

} // namespace detail

/// Passed last to top_k, these say which items it finds.
GRIDFOLD_DETAIL_TAG detail::direction<detail::wanted::largest> largest{};
GRIDFOLD_DETAIL_TAG detail::direction<detail::wanted::smallest> smallest{};

/// Finds the k largest or smallest items, the most extreme first, and the lowest index first among equals. NaN ranks
/// above every number. `out` is a pointer to k
/// gridfold::indexed<T>, or a callable f(rank, indexed) that runs once for each rank: on a warp in the lane of that
/// number, and otherwise on an unspecified thread. Ranks past the last item have the index -1.
///
/// Every thread of the group calls it, with the same k: from 1 to 256, or to 32 on a warp. Any other traps.
/// It is a barrier on exit.
template <class Group, class Input, class Out, detail::wanted Wanted = detail::wanted::largest>
GRIDFOLD_DEVICE void top_k(const Group& group, const Input& input, int64_t k, Out out, detail::direction<Wanted> = {}) {
  if constexpr (detail::check_top_k<Group, Input>()) {
    using position = cuda::std::conditional_t<detail::input_traits<Input>::is_shared, int64_t, int>;
    using R = detail::top_order<detail::item_t<Input>, position, Wanted>;
    constexpr bool on_warp = detail::group_traits<Group>::within_warp;
    if (GRIDFOLD_UNLIKELY(k < 1 || k > (on_warp ? int{detail::warp_size} : detail::max_top_k)))
      detail::fail("gridfold: top_k needs a k from 1 to 256, or from 1 to 32 on a warp, not %lld\n", k);
    if constexpr (on_warp) detail::require_whole_tile<detail::warp_size>();
    detail::require_common_out(group, out);
    const auto ranks = static_cast<unsigned>(k);

    cuda::std::conditional_t<on_warp, detail::warp_top_list<R>, detail::block_top_list<R>> list(ranks);
    detail::offer_input<R>(list, detail::input_of(group, input));
    if constexpr (on_warp) {
      if (detail::lane_id() < ranks) detail::deliver(out, detail::ranking<R>::result_of(list.own()), detail::lane_id());
    } else {
      list.cut();
      if constexpr (detail::group_traits<Group>::spans_blocks) detail::merge_top_lists(group, list, ranks);
      if (group.thread_rank() == detail::block_scope::rank()) { // the first block
        GRIDFOLD_NO_UNROLL
        for (unsigned rank = detail::block_scope::rank(); rank < ranks; rank += detail::block_scope::size())
          detail::deliver(out, detail::ranking<R>::result_of(list.sorted()[rank]), rank);
      }
    }
    group.sync(); // the results are visible, and the lists are free
  }
}

} // namespace gridfold
