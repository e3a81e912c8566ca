// The k largest keys that a cluster has been offered. Each block keeps a list of its own. At the end it sorts that, and
// finds its keys' ranks among copies of the others'.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/select/shared_list.cuh>

namespace gridfold::detail {

template <class R, int MostK, class Cluster, class Input>
class cluster_list;

#ifdef GRIDFOLD_DETAIL_HAS_CLUSTERS

// How many of the sorted keys come before `own`.
template <class Key>
GRIDFOLD_DEVICE unsigned keys_before(const Key* keys, unsigned size, const Key& own, bool with_equals) {
  unsigned before = 0;
  GRIDFOLD_NO_UNROLL
  while (before < size) {
    const unsigned middle = (before + size) / 2;
    const Key other = keys[middle];
    const bool is_before = with_equals ? !is_below(other, own) : is_below(own, other);
    before = is_before ? middle + 1 : before;
    size = is_before ? size : middle;
  }
  return before;
}

// Every thread of the cluster makes every call but offer(), and passes the cluster's barrier after the last.
template <class R, int MostK, class Cluster, class Input>
class cluster_list {
  using block_list = shared_list<R, MostK, block_scope>;
  using key = typename block_list::key;
  using state = typename block_list::state;

 public:
  GRIDFOLD_DEVICE cluster_list(const Cluster& cluster, unsigned k, uint64_t indices)
      : list_(cluster, k, indices), self_(cluster.block_rank()), blocks_(cluster.num_blocks()) {}

  // At the first offer, each block finds a key that its share of k reach, and the lowest of those is a threshold for
  // all. The blocks that share a concat may not all make an offer.
  template <class Contenders>
  GRIDFOLD_DEVICE void offer(const Contenders& items) {
    const key assured = items.assured();
    if (is_first_ && list_.k() < blocks_ * block_scope::size()) {
      const key* all = from_all<cluster_list>(list_.bisect(assured, divide_up(list_.k(), blocks_)));
      key lowest = all[0];
      GRIDFOLD_NO_UNROLL
      for (unsigned block = 1; block < blocks_; ++block)
        lowest = select(is_below(all[block], lowest), all[block], lowest);
      list_.raise_to(lowest);
      is_first_ = false;
    }
    list_.offer(items, assured);
  }

  // Calls take(rank, key) once in the cluster for each rank below k.
  template <class Take>
  GRIDFOLD_DEVICE void deliver(const Take& take) {
    // If the lists do not fit in one, they are cut together. A block whose own is long asks for that before it sorts.
    const state* states = nullptr;
    unsigned total = 0;
    GRIDFOLD_NO_UNROLL
    for (bool is_cut = false;; is_cut = true) {
      const bool sorts = is_cut || list_.now().size <= max_of(tuning::max_counted_keys, block_list::capacity / blocks_);
      if (sorts) list_.sort();
      states = from_all<state>(sorts ? list_.now() : state{{}, block_list::capacity + 1});
      total = 0;
      GRIDFOLD_NO_UNROLL
      for (unsigned block = 0; block < blocks_; ++block) {
        list_.raise_to(states[block].threshold);
        total += states[block].size;
      }
      if (total <= block_list::capacity) break;
      list_.narrow(cluster_totals<Cluster, ordering::relaxed>{{}, blocks_});
    }
    copy_other_keys(states, total);
    rank_own_keys(states, list_.k() - min_of(total, list_.k()), take);
  }

 private:
  // Gives every block's value. The cluster passes another barrier before it uses the same buffer again.
  template <class Use, class T>
  GRIDFOLD_DEVICE const T* from_all(const T& own) const {
    T* all = block_scope::scratch<Use, T, max_cluster_blocks>();
    if (block_scope::rank() == 0) all[self_] = own;
    block_scope::sync(); // the block's writes come before its arrival
    sync_cluster_shared();
    GRIDFOLD_NO_UNROLL
    for (unsigned block = block_scope::rank(); block < blocks_; block += block_scope::size()) {
      if (block != self_) all[block] = from_block(all[block], block);
    }
    block_scope::sync(); // the copies are written
    return all;
  }

  template <class T>
  GRIDFOLD_DEVICE static T from_block(const T& place, unsigned block) {
    const auto* words = reinterpret_cast<const uint32_t*>(&place);
    return detail::bit_cast<T>(make_pack<word_count<T>>([&](int k) { return load_from_block(words + k, block); }));
  }

  [[nodiscard]] GRIDFOLD_DEVICE unsigned block_after(unsigned steps) const {
    return self_ + steps - (self_ + steps < blocks_ ? 0 : blocks_);
  }

  // The copies follow the block's own keys, starting with the next block's.
  GRIDFOLD_DEVICE void copy_other_keys(const state* states, unsigned total) const {
    unsigned steps = 0, start = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned place = list_.now().size + block_scope::rank(); place < total; place += block_scope::size()) {
      GRIDFOLD_NO_UNROLL
      for (; place - start >= states[block_after(steps)].size; ++steps) start += states[block_after(steps)].size;
      block_list::keys()[place] = from_block(block_list::keys()[place - start], block_after(steps));
    }
    block_scope::sync(); // the copies are written
  }

  // A few lanes share each key, and search a list each. The first block also takes the ranks that no key has.
  template <class Take>
  GRIDFOLD_DEVICE void rank_own_keys(const state* states, unsigned missing, const Take& take) const {
    const int lane_bits = has_whole_warps(block_scope{}) ? bit_width(blocks_ - 1) : 0;
    const unsigned lanes = 1U << lane_bits, lane = block_scope::rank() & (lanes - 1);
    const unsigned size = list_.now().size, places = size + (self_ == 0 ? missing : 0);
    unsigned first_start = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned steps = 0; steps < min_of(lane, blocks_); ++steps) first_start += states[block_after(steps)].size;

    GRIDFOLD_NO_UNROLL
    for (unsigned first = 0; first < places; first += block_scope::size() >> lane_bits) {
      const unsigned place = first + (block_scope::rank() >> lane_bits);
      const key own = select(place < size, block_list::keys()[min_of(place, block_list::capacity - 1)], key{});
      unsigned before = 0;
      GRIDFOLD_NO_UNROLL
      for (unsigned steps = lane, start = first_start; steps < blocks_ && place < places; steps += lanes) {
        const unsigned block = block_after(steps), length = states[block].size;
        before += steps == 0 ? place : detail::keys_before(block_list::keys() + start, length, own, block < self_);
        start += length;
      }
      GRIDFOLD_NO_UNROLL
      for (int distance = 1; distance < static_cast<int>(lanes); distance *= 2)
        before += shuffle_xor(all_lanes, before, distance);
      if (all_of(lane == 0, place < places, before < list_.k())) take(before, larger_of(own, list_.now().threshold));
    }
  }

  block_list list_;
  unsigned self_, blocks_;
  bool is_first_ = !is_listed<Input>;
};

#endif

} // namespace gridfold::detail
