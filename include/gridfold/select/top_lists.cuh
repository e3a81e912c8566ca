// The k largest keys that a warp, or a block, has been offered.
//
// Both keep a threshold that k items are known to reach, and look only at items that reach it too. When many threads
// pass it at once, it first rises to about the k-th largest of the threads' own bests.
#pragma once

#include <gridfold/group/scope.cuh>
#include <gridfold/group/warp_fold.cuh>
#include <gridfold/select/contenders.cuh>

namespace gridfold::detail {

namespace tuning {

// The keys that a block collects before it must sort them, and the fewest that are worth a sort.
inline constexpr unsigned top_capacity = 1024;
inline constexpr unsigned min_sorted_keys = 64;

// Up to this many keys are sorted sooner by counting than by a network, with its barriers.
inline constexpr unsigned max_counted_keys = 160;

} // namespace tuning

template <class Key>
GRIDFOLD_DEVICE void raise_to(Key& threshold, const Key& reached) {
  threshold = select(is_below(threshold, reached), reached, threshold);
}

// Whether to raise the threshold first, when `passing` of `threads` threads have an item that reaches it.
GRIDFOLD_DEVICE bool too_many_pass(unsigned passing, unsigned threads, unsigned k) {
  return passing >= k && passing > min_of(k + k / 2, threads - 1);
}

// Lane r keeps the key of rank r.
template <class R>
class warp_top_list {
  using key = typename ranking<R>::key;

 public:
  GRIDFOLD_DEVICE explicit warp_top_list(unsigned k) : k_(k) {}

  template <class Contenders>
  GRIDFOLD_DEVICE void offer(const Contenders& items) {
    key rest = items.assured();
    if (too_many_pass(__popc(__ballot_sync(all_lanes, !is_below(rest, threshold_))), warp_size, k_)) {
      key best{};
      GRIDFOLD_NO_UNROLL
      for (unsigned round = 0; round < k_; ++round) {
        best = detail::warp_fold(full_warp{}, typename radix_keys<R>::reducer{}, rest);
        rest = select(is_below(rest, best), rest, key{});
      }
      raise_to(threshold_, best);
    }

    GRIDFOLD_NO_UNROLL
    for (uint32_t pending = items.reaching(threshold_); __any_sync(all_lanes, pending != 0) != 0;) {
      const key next = select(pending != 0, items.key_at(__ffs(static_cast<int>(pending)) - 1), key{});
      pending &= pending - 1;
      GRIDFOLD_NO_UNROLL
      for (unsigned lanes = __ballot_sync(all_lanes, !is_below(next, threshold_)); lanes != 0;) {
        const unsigned lane = warp_size - 1 - leading_zeros(lanes);
        insert(shuffle(all_lanes, next, lane));
        lanes ^= 1U << lane;
      }
      raise_to(threshold_, shuffle(all_lanes, own_, k_ - 1));
    }
  }

  [[nodiscard]] GRIDFOLD_DEVICE key own() const { return own_; }

 private:
  GRIDFOLD_DEVICE void insert(const key& added) {
    const key above = shuffle_up(all_lanes, own_, 1);
    const key moving = select(all_of(lane_id() > 0, is_below(above, added)), above, added);
    own_ = select(is_below(own_, added), moving, own_);
  }

  unsigned k_;
  key threshold_ = ranking<R>::lowest();
  key own_{};
};

// Sorts the first `size` keys, largest first, and pads them with zeros up to `least`. The caller
// has passed a barrier since they were written, and this ends with one.
template <class Key>
GRIDFOLD_COLD void sort_keys(Key* keys, unsigned size, unsigned least) {
  const unsigned rank = block_scope::rank();
  const unsigned threads = block_scope::size();
  if (size <= 1 || all_of(size <= min_of(threads, tuning::max_counted_keys), has_whole_warps(block_scope{}))) {
    // A key's place is the number of keys before it. The warps take turns at the keys, and count with all their lanes.
    const unsigned lane = rank % warp_size;
    const unsigned warps = warp_count(block_scope{});
    const unsigned own_index = rank / warp_size + lane * warps;
    const Key own = keys[own_index];
    unsigned place = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned first = 0; first < size && size > 1; first += warp_size) {
      const Key other = keys[first + lane];
      GRIDFOLD_NO_UNROLL
      for (unsigned index = rank / warp_size, holder = 0; index < size; index += warps, ++holder) {
        const Key counted = keys[index];
        const bool before = first + lane < index ? !is_below(other, counted) : is_below(counted, other);
        const unsigned lanes = __ballot_sync(all_lanes, all_of(before, first + lane < size));
        place += lane == holder ? __popc(lanes) : 0;
      }
    }
    block_scope::sync(); // the keys are read
    if (own_index < size) keys[place] = own;
    for (unsigned k = size + rank; k < least; k += threads) keys[k] = {};
    block_scope::sync(); // and written
    return;
  }

  // A bitonic network.
  const unsigned padded = 2U << (31 - leading_zeros(size - 1));
  for (unsigned k = size + rank; k < max_of(padded, least); k += threads) keys[k] = {};
  block_scope::sync(); // the padding is written
  for (unsigned length = 2; length <= padded; length *= 2) {
    for (unsigned distance = length / 2; distance > 0; distance /= 2) {
      GRIDFOLD_NO_UNROLL
      for (unsigned pair = rank; pair < padded / 2; pair += threads) {
        const unsigned low = 2 * pair - (pair & (distance - 1));
        const Key first = keys[low];
        const Key second = keys[low + distance];
        if (is_below(first, second) == ((low & length) == 0)) {
          keys[low] = second;
          keys[low + distance] = first;
        }
      }
      block_scope::sync(); // this step's exchanges are done
    }
  }
}

struct top_list_buffer;

// Keys that reach the threshold are appended to a list in shared memory. When that gets long it is sorted and cut to k.
// Every thread of the block makes every call, and passes a barrier between the last and the next list.
template <class R>
class block_top_list {
  using key = typename ranking<R>::key;
  struct memory {
    key keys[tuning::top_capacity];
    unsigned appended;
  };

 public:
  GRIDFOLD_DEVICE explicit block_top_list(unsigned k) : k_(k) {
    if (block_scope::rank() == 0) shared().appended = 0;
  }

  template <class Contenders>
  GRIDFOLD_DEVICE void offer(const Contenders& items) {
    // A sort takes as long as several offers, and raises the threshold for all that follow.
    if (size_ >= max_of((2 * k_ <= tuning::max_counted_keys ? 2 : 3) * k_, tuning::min_sorted_keys)) cut();
    const key assured = items.assured();
    // This barrier also parts the last reading of `appended` from the next append.
    if (too_many_pass(block_scope::sync_count(!is_below(assured, threshold_)), block_scope::size(), k_))
      raise_to(threshold_, bisect(assured));

    GRIDFOLD_NO_UNROLL
    for (uint32_t pending = ~0U;;) {
      GRIDFOLD_NO_UNROLL
      for (pending &= items.reaching(threshold_); pending != 0; pending &= pending - 1) {
        const key next = items.key_at(__ffs(static_cast<int>(pending)) - 1);
        if (is_below(next, threshold_)) continue;
        const unsigned place = atomicAdd(&shared().appended, 1U);
        if (place >= tuning::top_capacity) break; // the item stays pending
        shared().keys[place] = next;
      }
      const bool overflowed = block_scope::sync_any(pending != 0); // the appends have landed
      size_ = min_of(shared().appended, tuning::top_capacity);
      if (!overflowed) break;
      cut();
    }
  }

  // Leaves the k largest keys at the list's start, in order, and zeros for those that are missing.
  GRIDFOLD_DEVICE void cut() {
    detail::sort_keys(shared().keys, size_, k_);
    size_ = min_of(size_, k_);
    if (block_scope::rank() == 0) shared().appended = size_;
    raise_to(threshold_, shared().keys[k_ - 1]);
    block_scope::sync(); // the list may grow again
  }

  // After cut().
  [[nodiscard]] GRIDFOLD_DEVICE static key* sorted() { return shared().keys; }

 private:
  GRIDFOLD_DEVICE static memory& shared() { return *block_scope::scratch<top_list_buffer, memory>(); }

  // A key that k threads reach, and few more, found bit by bit. Each step is one counting barrier.
  [[nodiscard]] GRIDFOLD_DEVICE key bisect(const key& own) const {
    const unsigned enough = min_of(k_ + k_ / 4, block_scope::size() - 1);
    key found{};
    bool above = false; // by the words that are settled
    bool below = false;
    GRIDFOLD_UNROLL
    for (int word = key::size - 1; word >= 0; --word) {
      const uint32_t value = above ? ~0U : (below ? 0 : own[word]);
      // An index's upper word is usually the same in all keys, and all ones.
      if (sizeof(typename R::index_type) == 8 && word == 1 && block_scope::sync_count(value == ~0U) >= k_) {
        found[word] = ~0U;
      } else {
        GRIDFOLD_NO_UNROLL
        for (uint32_t bit = 1U << 31; bit != 0; bit /= 2) {
          const unsigned passing = block_scope::sync_count(value >= (found[word] | bit));
          found[word] |= passing >= k_ ? bit : 0;
          if (passing >= k_ && passing <= enough) return found;
        }
      }
      above |= value > found[word];
      below |= value < found[word];
    }
    return found;
  }

  unsigned k_;
  unsigned size_ = 0;
  key threshold_ = ranking<R>::lowest();
};

} // namespace gridfold::detail
