// Sorts keys in shared memory, in place, with any number of threads.
#pragma once

#include <gridfold/group/scope.cuh>
#include <gridfold/select/contenders.cuh>

namespace gridfold::detail {

namespace tuning {
// Up to this many keys are sorted sooner by counting than by a network, with its barriers.
inline constexpr unsigned max_counted_keys = 160;
} // namespace tuning

template <class Scope>
GRIDFOLD_DEVICE bool sorts_by_counting(const Scope& scope, unsigned size) {
  return all_of(size <= min_of(scope.size(), tuning::max_counted_keys), has_whole_warps(scope));
}

// The largest comes first. The caller has passed a barrier since the keys were written, and this ends with one if it
// moves any.
template <class Scope, class Key>
GRIDFOLD_DEVICE void sort_in_place(const Scope& scope, Key* keys, unsigned size) {
  const unsigned rank = scope.rank();
  if (size <= 1) return;
  if (detail::sorts_by_counting(scope, size)) {
    // A key's place is the number of keys before it. The warps take turns at the keys, and count with all their lanes.
    const unsigned lane = rank % warp_size;
    const unsigned warps = warp_count(scope);
    const unsigned own_index = rank / warp_size + lane * warps;
    const Key own = keys[own_index];
    unsigned place = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned first = 0; first < size; first += warp_size) {
      const Key other = keys[first + lane];
      GRIDFOLD_NO_UNROLL
      for (unsigned index = rank / warp_size, holder = 0; index < size; index += warps, ++holder) {
        const Key counted = keys[index];
        const bool before = first + lane < index ? !is_below(other, counted) : is_below(counted, other);
        const unsigned lanes = __ballot_sync(all_lanes, all_of(before, first + lane < size));
        place += lane == holder ? __popc(lanes) : 0;
      }
    }
    scope.sync(); // the keys are read
    if (own_index < size) keys[place] = own;
    scope.sync(); // and written
    return;
  }

  // A bitonic network whose merges start by mirroring. All its exchanges go one way, so missing keys need no padding.
  for (unsigned half = 1; half < size; half *= 2) {
    for (unsigned distance = half; distance > 0; distance /= 2) {
      GRIDFOLD_NO_UNROLL
      for (unsigned pair = rank;; pair += scope.size()) {
        const unsigned low = 2 * pair - (pair & (distance - 1));
        const unsigned high = low ^ (distance == half ? 2 * half - 1 : distance);
        if (low >= size) break;
        if (high >= size) continue;
        const Key first = keys[low];
        const Key second = keys[high];
        if (is_below(first, second)) {
          keys[low] = second;
          keys[high] = first;
        }
      }
      scope.sync(); // this step's exchanges are done
    }
  }
}

} // namespace gridfold::detail
