// Radix selection (Alabi et al., "Fast k-selection algorithms for graphics processing units", 2012).
//
// Each step counts the keys of an interval by their next digit, and keeps the digit in which the wanted rank lies. No
// item is moved or copied, so there is nothing to overflow, and the steps are the same for any data.
#pragma once

#include <gridfold/select/totals.cuh>

namespace gridfold::detail {

// The 2^bits keys from `low`. Their bits below `low_bit` tell nothing apart.
template <class Key>
struct key_interval {
  Key low;
  int bits;
  int low_bit = 0;

  [[nodiscard]] GRIDFOLD_DEVICE bool is_one_key() const { return bits <= low_bit; }
};

// The digits of one step. Each has 2^spread slots, its replicas, of which a thread uses one. A short last digit leaves
// room for some keys past the interval, which do no harm, since ranks count from its low end.
template <class Key>
struct radix_step {
  Key low;
  int shift;
  unsigned digits, replicas, replica;

  [[nodiscard]] GRIDFOLD_DEVICE bool holds(Key key) const { return (key - low) >> shift < digits; }

  // Keys that it does not hold get a spare slot. Counting them there is cheaper than a branch around the count.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned slot_of(Key key) const {
    return static_cast<unsigned>(min_of<Key>((key - low) >> shift, digits)) * replicas + replica;
  }
};

// The interval that holds the wanted rank, and the rank's place in it.
template <class Key>
struct selection {
  key_interval<Key> keys;
  rank_place<uint64_t> place;

  [[nodiscard]] GRIDFOLD_DEVICE bool exists() const { return place.rank < place.mass; }
};

// Every thread, after the barrier that follows the counting. It leaves the rank's place in bins.found.
template <class Sum, class Totals, class Bins, class RankOf>
GRIDFOLD_DEVICE void search(Totals& totals, Bins& bins, int spread, bool is_first, const RankOf& rank_of) {
  totals.template publish<Sum>(bins);
  const step_worker worker(totals.scope);
  if (worker.rank >= warp_size) return;
  const auto wanted_of = [&](Sum total) {
    return static_cast<Sum>(is_first ? min_of<uint64_t>(rank_of(total), total) : bins.found.rank);
  };
  rank_place<Sum> row{};
  if constexpr (Bins::rows > 1) {
    const auto row_at = [&](unsigned k) { return totals.template row<Sum>(bins, k); };
    row = detail::find_rank<Sum, Bins::rows>(worker, 0, row_at, wanted_of);
  }
  const auto slot_at = [&](unsigned k) { return totals.template slot<Sum>(bins, row.entry * row_slots + k); };
  const auto slot = detail::find_rank<Sum, row_slots>(
      worker, spread, slot_at, [&](Sum total) { return Bins::rows > 1 ? row.rank : wanted_of(total); });
  __syncwarp(first_lanes(worker.size).mask()); // the last step's rank is read
  if (worker.rank != 0) return;
  bins.found.rank = slot.rank;
  bins.found.mass = slot.mass;
  bins.found.entry = row.entry * (row_slots >> spread) + slot.entry;
  if (is_first) bins.found.total = Bins::rows > 1 ? row.total : slot.total;
}

struct histogram_buffer;

// Narrows `keys` to the one that has the rank rank_of(total), counted from the lowest, or until is_enough(selection).
// fill(step, bins) adds this thread's keys. Without a spread, counts must add up to less than 2^32.
//
// Every thread of the group calls it. It takes a step at least, and is a barrier on exit.
template <class Bins, class Totals, class Key, class Fill, class RankOf, class IsEnough>
GRIDFOLD_DEVICE selection<Key> radix_select(Totals totals, key_interval<Key> keys, int spread, const Fill& fill,
                                            const RankOf& rank_of, const IsEnough& is_enough) {
  const auto& scope = totals.scope;
  Bins& bins = *scope.template scratch<histogram_buffer, Bins>();
  const int digit_bits = highest_bit(Bins::slots) - spread;
  GRIDFOLD_NO_UNROLL
  for (bool is_first = true;; is_first = false) {
    bins.clear(step_worker(scope));
    scope.sync(); // the histogram is clear
    if (is_first) totals.open();
    const int shift = max_of(keys.bits - digit_bits, keys.low_bit);
    fill(radix_step<Key>{keys.low, shift, Bins::slots >> spread, 1U << spread, scope.rank() % (1U << spread)}, bins);
    totals.before_barrier();
    scope.sync(); // the scope's items are in it

    // The search is a chain of shuffles for which all wait, and sums of 32 bits halve it.
    if (Bins::limbs == 1 && spread == 0) {
      detail::search<uint32_t>(totals, bins, 0, is_first, rank_of);
    } else {
      detail::search<uint64_t>(totals, bins, spread, is_first, rank_of);
    }
    scope.sync(); // the place is written, and this scope has read the histograms
    totals.release();

    keys.low += Key{bins.found.entry} << shift;
    keys.bits = shift;
    const selection<Key> chosen{keys, bins.found};
    if (keys.is_one_key() || !chosen.exists() || is_enough(chosen)) {
      totals.close();
      return chosen;
    }
  }
}

} // namespace gridfold::detail
