// The k largest keys that a block or a warp group has been offered, in shared memory.
//
// A list has a threshold that k of the keys so far reach, or that is zero, and holds every key above it. So the key of
// rank r is the larger of the list's and the threshold, and no number of equal keys needs any room. When the list gets
// long, a radix selection raises the threshold.
#pragma once

#include <gridfold/select/radix_select.cuh>
#include <gridfold/select/sort.cuh>

namespace gridfold::detail {

namespace tuning {

// The room of a list, for a k of up to `most`. It leaves a kernel some of its 48 KB of static shared memory.
GRIDFOLD_HOST_DEVICE constexpr unsigned list_capacity(unsigned most, size_t key_bytes) {
  return clamp<unsigned>(most + most / 2, 1024, 40960 / key_bytes);
}

// Fewer keys than this are not worth a cut.
inline constexpr unsigned min_cut_keys = 64;

} // namespace tuning

template <class Key>
struct list_state {
  Key threshold{};
  unsigned size = 0;
};

struct list_buffer;

// Every thread of the scope makes every call, and passes a barrier between the last and the next list.
template <class R, int MostK, class Scope>
class shared_list {
 public:
  using key = typename ranking<R>::key;
  using state = list_state<key>;
  static constexpr unsigned capacity = tuning::list_capacity(MostK, sizeof(key));

  // The indices are below `indices`, unless that is 0.
  template <class Group>
  GRIDFOLD_DEVICE shared_list(const Group& group, unsigned k, uint64_t indices)
      : scope_(group_traits<Group>::scope(group)),
        k_(k),
        index_bits_(min_of<int>(bit_width(indices - 1) + 1, 8 * sizeof(typename R::index_type))) {
    if (scope_.rank() == 0) shared().appended = 0;
  }

  template <class Contenders>
  GRIDFOLD_DEVICE void offer(const Contenders& items) {
    offer(items, items.assured());
  }

  template <class Contenders>
  GRIDFOLD_DEVICE void offer(const Contenders& items, const key& assured) {
    // This barrier also parts the last reading of `appended` from the next append.
    if (too_many_pass(scope_.sync_count(is_below(now_.threshold, assured)), scope_.size(), k_))
      raise_to(bisect(assured, k_));

    key surplus[Contenders::count]; // in local memory, so that a cut can have the items' registers
    unsigned surplus_size = 0;
    GRIDFOLD_NO_UNROLL
    for (uint32_t pending = items.reaching(now_.threshold); pending != 0; pending &= pending - 1) {
      const key next = items.key_at(lowest_bit(pending));
      if (!is_below(now_.threshold, next)) continue;
      const unsigned place = atomicAdd(&shared().appended, 1U);
      if (GRIDFOLD_LIKELY(place < capacity)) {
        keys()[place] = next;
      } else {
        surplus[surplus_size++] = next;
      }
    }
    scope_.sync(); // the appends have landed
    now_.size = min_of(shared().appended, capacity);
    // A cut takes as long as several offers, and raises the threshold for all that follow.
    if (now_.size >= clamp((2 * k_ <= tuning::max_counted_keys ? 2 : 3) * k_, tuning::min_cut_keys, capacity))
      cut(surplus, surplus_size);
  }

  // A key that k threads reach, and few more, or else zero. It is found bit by bit. Each step is one counting barrier,
  // so for one key in each thread this is quicker than a radix selection.
  [[nodiscard]] GRIDFOLD_DEVICE key bisect(const key& own, unsigned k) const {
    const unsigned few = min_of(k + k / 4, scope_.size() - 1);
    key found{};
    bool above = false; // by the words that are settled
    bool below = false;
    GRIDFOLD_UNROLL
    for (int word = key::size - 1; word >= 0; --word) {
      const uint32_t value = above ? ~0U : (below ? 0 : own[word]);
      // An index's upper word is usually the same in all keys, and all ones.
      if (sizeof(typename R::index_type) == 8 && word == 1 && scope_.sync_count(value == ~0U) >= k) {
        found[word] = ~0U;
      } else {
        GRIDFOLD_NO_UNROLL
        for (uint32_t bit = 1U << 31; bit != 0; bit /= 2) {
          const unsigned passing = scope_.sync_count(value >= (found[word] | bit));
          found[word] |= passing >= k ? bit : 0;
          if (passing >= k && passing <= few) return found;
        }
      }
      above |= value > found[word];
      below |= value < found[word];
    }
    return found;
  }

  // k of the keys so far reach it.
  GRIDFOLD_DEVICE void raise_to(const key& threshold) { now_.threshold = larger_of(now_.threshold, threshold); }

  // Calls take(rank, key) once for each rank below k.
  template <class Take>
  GRIDFOLD_DEVICE void deliver(const Take& take) {
    sort();
    GRIDFOLD_NO_UNROLL
    for (unsigned rank = scope_.rank(); rank < k_; rank += scope_.size())
      take(rank, larger_of(select(rank < now_.size, keys()[rank], key{}), now_.threshold));
  }

  // Leaves at most k keys, in order.
  GRIDFOLD_DEVICE void sort() {
    if (now_.size > max_of(enough(), tuning::max_counted_keys)) narrow(scope_totals<Scope>{scope_});
    keep_sorted();
  }

  // Keeps about k keys among the lists that share `totals`, and the threads' surplus.
  template <class Totals>
  GRIDFOLD_DEVICE void narrow(const Totals& totals, const key* surplus = nullptr, unsigned surplus_size = 0) {
    raise_to(reached_by_enough(totals, surplus, surplus_size));
    const auto keep = [&](const key& one) {
      if (is_below(now_.threshold, one)) keys()[atomicAdd(&shared().appended, 1U)] = one;
    };
    if (scope_.rank() == 0) shared().appended = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned place = scope_.rank(); place - scope_.rank() < now_.size; place += scope_.size()) {
      const key one = select(place < now_.size, keys()[min_of(place, capacity - 1)], key{});
      scope_.sync(); // the keys are read as far as this round can write
      keep(one);
    }
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 0; k < surplus_size; ++k) keep(surplus[k]);
    scope_.sync(); // the kept keys have landed
    now_.size = shared().appended;
  }

  [[nodiscard]] GRIDFOLD_DEVICE unsigned k() const { return k_; }
  [[nodiscard]] GRIDFOLD_DEVICE const state& now() const { return now_; }
  [[nodiscard]] GRIDFOLD_DEVICE static key* keys() { return shared().keys; }

 private:
  struct memory {
    key keys[capacity];
    unsigned appended;
  };
  GRIDFOLD_DEVICE static memory& shared() { return *Scope::template scratch<list_buffer, memory>(); }

  // A selection may stop once no more keys than this are left.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned enough() const {
    return max_of(k_ + min_of(k_, capacity - k_) / 4, tuning::min_cut_keys);
  }

  GRIDFOLD_DEVICE void cut(const key* surplus, unsigned surplus_size) {
    if (!detail::sorts_by_counting(scope_, now_.size))
      return narrow(scope_totals<Scope>{scope_}, surplus, surplus_size);
    keep_sorted();
    if (scope_.rank() == 0) shared().appended = now_.size;
  }

  GRIDFOLD_DEVICE void keep_sorted() {
    detail::sort_in_place(scope_, keys(), now_.size);
    if (now_.size >= k_) now_ = {larger_of(now_.threshold, keys()[k_ - 1]), k_};
  }

  // A key that k of the keys reach and at most enough() pass, or zero if there are fewer than k. It selects by the
  // values, and then, if too many have the same, by their indices.
  template <class Totals>
  GRIDFOLD_DEVICE key reached_by_enough(const Totals& totals, const key* surplus, unsigned surplus_size) const {
    using parts = typename radix_keys<R>::parts;
    using value_key = bits_of<typename R::value_type>;
    using index_key = bits_of<typename R::index_type>;
    using bins_type = histogram<uint32_t, 32>;
    const auto value_of = [](const key& one) { return detail::bit_cast<value_key>(detail::bit_cast<parts>(one).high); };
    const auto is_enough = [&](const auto& chosen) { return chosen.place.rank <= enough() - k_; };
    const auto select_from_top = [&](auto all, uint64_t wanted, const auto& count) {
      const auto fill = [&](const auto& step, bins_type& bins) {
        GRIDFOLD_NO_UNROLL
        for (unsigned place = scope_.rank(); place < now_.size; place += scope_.size())
          count(step, bins, keys()[place]);
        GRIDFOLD_NO_UNROLL
        for (unsigned k = 0; k < surplus_size; ++k) count(step, bins, surplus[k]);
      };
      return detail::radix_select<bins_type>(
          totals, all, 0, fill, [&](uint64_t total) { return total - wanted; }, is_enough);
    };

    const auto value = select_from_top(
        key_interval<value_key>{0, 8 * sizeof(value_key)}, k_,
        [&](const auto& step, bins_type& bins, const key& one) { bins.count(step.slot_of(value_of(one))); });
    if (!value.exists()) return {};
    index_key index = 0;
    if (!is_enough(value)) {
      const key_interval<index_key> indices{~index_key{1} << (index_bits_ - 1), index_bits_};
      const auto count_tie = [&](const auto& step, bins_type& bins, const key& one) {
        if (value_of(one) == value.keys.low) bins.count(step.slot_of(detail::bit_cast<index_key>(one)));
      };
      index = select_from_top(indices, value.place.mass - value.place.rank, count_tie).keys.low;
    }
    return detail::to_words(parts{detail::to_words(index), detail::to_words(value.keys.low)});
  }

  Scope scope_;
  unsigned k_;
  int index_bits_; // in which the lower parts of the keys can differ
  state now_;
};

} // namespace gridfold::detail
