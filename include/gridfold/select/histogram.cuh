// The histogram of one step of a radix selection, in shared memory, and the search for a rank in it.
//
// What a slot adds up is its *mass*: a count of items, or their weights. Slots stand in rows of 32, and each row has a
// total. So a search reads the rows' totals and then one row, which is all that need come from other blocks.
#pragma once

#include <gridfold/group/scope.cuh>

namespace gridfold::detail {

inline constexpr unsigned row_slots = 32;

// A digit may have up to 2^this slots, its replicas.
inline constexpr int max_spread = 4;

// A thread's place in its scope, made opaque. Otherwise the compiler would work out each address that a step uses ahead
// of the loop over the steps, and keep them all in registers.
struct step_worker {
  unsigned rank, size;

  template <class Scope>
  GRIDFOLD_DEVICE explicit step_worker(const Scope& scope) : rank(opaque(scope.rank())), size(scope.size()) {}
};

// Where a rank lies among consecutive masses.
template <class Sum>
struct rank_place {
  Sum rank;  // within the entry. If it is not below the mass, the rank lies past them all
  Sum mass;  // of the entry
  Sum total; // of them all
  unsigned entry;
};

// Mass is uint32_t for counts, and uint64_t for weights. A Sum is one of these too, and holds the mass of all slots.
template <class Mass, int Rows>
struct alignas(16) histogram {
  static constexpr unsigned rows = Rows, slots = Rows * row_slots;
  static constexpr unsigned limbs = word_count<Mass>;

  // Shared memory adds only 32 bits at once, so the upper halves follow the lower. After them is room for the replicas
  // of one more digit, which nothing reads.
  uint32_t words[limbs * slots + (1 << max_spread)];
  pack<uint32_t, 2> row_totals[Rows];
  rank_place<uint64_t> found;

  GRIDFOLD_DEVICE void clear(step_worker worker) {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 4 * worker.rank; k < limbs * slots; k += 4 * worker.size) four_from(k) = {};
  }

  // The hardware adds up the ones that a warp sends to the same slot, so equal items cost no more than others.
  GRIDFOLD_DEVICE void count(unsigned slot) { atomicAdd(words + slot, 1U); }

  GRIDFOLD_DEVICE void add(unsigned slot, uint64_t mass) {
    const auto low = static_cast<uint32_t>(mass);
    const auto high = static_cast<uint32_t>((mass + atomicAdd(words + slot, low)) >> 32);
    if (high != 0) atomicAdd(words + slots + slot, high);
  }

  // load(word) reads that word of this histogram, or of another block's.
  template <class Load>
  GRIDFOLD_DEVICE Mass slot(unsigned k, const Load& load) const {
    return detail::bit_cast<Mass>(make_pack<limbs>([&](unsigned limb) { return load(words[limb * slots + k]); }));
  }
  template <class Sum, class Load>
  GRIDFOLD_DEVICE Sum row(unsigned k, const Load& load) const {
    return detail::bit_cast<Sum>(make_pack<word_count<Sum>>([&](int limb) { return load(row_totals[k][limb]); }));
  }

  // Calls take(row, total), once for each row.
  template <class Sum, class Take>
  GRIDFOLD_DEVICE void add_up_rows(step_worker worker, const Take& take) {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = worker.rank; k < rows; k += worker.size) {
      uint64_t total = 0;
      GRIDFOLD_UNROLL
      for (unsigned limb = 0; limb < limbs; ++limb) {
        Sum part = 0;
        GRIDFOLD_UNROLL_BY_4
        for (unsigned first = 0; first < row_slots; first += 4) { // each row starts in other banks
          const pack<uint32_t, 4> four = four_from(limb * slots + k * row_slots + (first + 4 * k) % row_slots);
          part += Sum{four[0]} + four[1] + four[2] + four[3];
        }
        total += uint64_t{part} << 32 * limb;
      }
      take(k, total);
    }
  }

 private:
  struct alignas(16) four_words : pack<uint32_t, 4> {};
  GRIDFOLD_DEVICE four_words& four_from(unsigned k) { return *reinterpret_cast<four_words*>(words + k); }
};

// Finds rank_of(total) among Count masses, at most 64, where mass_at(k) gives one. Each entry is 2^spread consecutive
// masses, and more than 32 have no spread. The scope's first warp calls this, and all its lanes get the result.
template <class Sum, unsigned Count, class MassAt, class RankOf>
GRIDFOLD_DEVICE rank_place<Sum> find_rank(step_worker worker, int spread, const MassAt& mass_at,
                                          const RankOf& rank_of) {
  const unsigned last_of_entry = (1U << spread) - 1;
  if (GRIDFOLD_UNLIKELY(worker.size < warp_size)) { // each thread searches alone
    Sum total = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 0; k < Count; ++k) total += mass_at(k);
    rank_place<Sum> place{rank_of(total), 0, total, 0};
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 0; k < Count; ++k) {
      place.mass += mass_at(k);
      if ((k & last_of_entry) != last_of_entry || k + 1 == Count) continue;
      if (place.rank < place.mass) break;
      place = {place.rank - place.mass, 0, total, place.entry + 1};
    }
    return place;
  }

  constexpr bool has_pairs = Count > warp_size;
  constexpr unsigned last_lane = min_of(Count, warp_size) - 1;
  const unsigned lane = worker.rank;
  const Sum former = has_pairs ? mass_at(2 * lane) : 0;
  const Sum own = former + mass_at(has_pairs ? 2 * lane + 1 : lane & last_lane);
  Sum through = own;
  GRIDFOLD_UNROLL
  for (unsigned distance = 1; distance <= last_lane; distance *= 2) {
    const Sum earlier = shuffle_up(all_lanes, through, distance);
    through += lane >= distance ? earlier : 0;
  }
  const Sum total = shuffle(all_lanes, through, last_lane);
  const Sum rank = rank_of(total);
  const unsigned first = __popc(__ballot_sync(all_lanes, all_of(through <= rank, lane < last_lane))) & ~last_of_entry;
  const Sum before = shuffle(all_lanes, through - own, first);
  rank_place<Sum> place{rank - before, shuffle(all_lanes, through, first | last_of_entry) - before, total,
                        first >> spread};
  if constexpr (has_pairs) {
    const Sum half = shuffle(all_lanes, former, first);
    const bool is_latter = place.rank >= half;
    place = {place.rank - (is_latter ? half : 0), is_latter ? place.mass - half : half, total,
             2 * first + (is_latter ? 1 : 0)};
  }
  return place;
}

} // namespace gridfold::detail
