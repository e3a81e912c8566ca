// Adding exchange: each block adds its total, with a count of one, to an accumulator slot, and polls that until the
// count is full. One whole warp of the block does so for each sum. addends.cuh has the formats.
#pragma once

#include <gridfold/group/exchange/addends.cuh>
#include <gridfold/group/exchange/barrier.cuh>
#include <gridfold/group/warp_fold.cuh>

namespace gridfold::detail {

// A lane's own add to a word that it polls.
struct added_word {
  unsigned index = ~0U;
  word before = 0, amount = 0;
};

// Adds the block's value to sum number `sum`. The lane that polls a word adds to it in the block's own replica, and the
// lanes after it add to the others. If Order is a barrier, the sum is one: its adds release, and its polls acquire.
template <ordering Order, waiting When, class T>
GRIDFOLD_DEVICE added_word add_to_sum(const epoch& now, unsigned sum, T value) {
  constexpr memory_order order = Order == ordering::barrier ? arriving<When> : memory_order::relaxed;
  constexpr unsigned limbs = addend<T>::limbs;
  constexpr unsigned spacing = limbs == 3 ? 4 : limbs; // which spares a division
  static_assert(spacing * tuning::replicas <= warp_size);
  const addend<T> own{value};
  const unsigned number = (lane_in_block() - own.first) % warp_size;
  const unsigned limb = number % spacing, replica = number / spacing;
  added_word added{number < limbs ? own.first + limb : ~0U, 0, own.amount(limb)};
  if (all_of(limb < limbs, replica < now.replicas()))
    added.before =
        global_atomic(now.accumulator(sum, replica, own.first + limb)).template fetch_add<order>(added.amount);
  return added;
}

// The lanes' sum, in a fixed order. Few have anything but the identity, so without one instruction for the whole warp,
// only those are added.
template <class T>
GRIDFOLD_DEVICE T sum_of_few_lanes(T value) {
  using adder = plain_sum<T>;
  if constexpr (uses_redux<adder> || uses_tensors<adder>) {
    return detail::warp_fold(full_warp{}, adder{}, value);
  } else {
    T total = adder::identity();
    GRIDFOLD_NO_UNROLL
    for (unsigned rest = __ballot_sync(all_lanes, to_bits(value) != to_bits(total)); rest != 0;) {
      const unsigned top = highest_bit(rest);
      total += shuffle(all_lanes, value, top);
      rest ^= 1U << top;
    }
    return total;
  }
}

// Waits until all blocks have added, and gives the sum in the first lane. It starts from what add_to_sum gave, if that
// is known. Waiting for that keeps polls from queueing ahead of other blocks' adds, and may spare the last block any.
template <ordering Order, class T>
GRIDFOLD_DEVICE T await_sum(const epoch& now, unsigned sum, added_word added) {
  using format = addend<T>;
  constexpr memory_order polling = Order == ordering::barrier ? memory_order::acquire : memory_order::relaxed;
  constexpr int share = divide_up(format::words, warp_size);
  static_assert(share * warp_size <= cycle_words::accumulator_words);
  const unsigned lane = lane_in_block();
  if (format::words == 1 && lane != 0) return T{};
  word* const own_words = &now.accumulator(sum, 0, lane);
  auto seen =
      make_pack<share>([&](int k) { return added.index == lane + k * warp_size ? added.before + added.amount : 0; });
  const auto sum_of = [&](const auto& f) {
    auto own = f(lane, seen[0]);
    GRIDFOLD_UNROLL
    for (int k = 1; k < share; ++k) {
      own += f(lane + k * warp_size, seen[k]);
    }
    return format::words == 1 ? own : detail::sum_of_few_lanes(own);
  };
  const auto count_in = [](unsigned, word one) { return static_cast<uint32_t>(one) & format::max_blocks; };
  while (sum_of(count_in) != resident_blocks() * format::limbs) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < share; ++k) { // a test before a lane's second load would make it wait for the first
      if (share > 1 || lane < format::words) seen[k] = global_atomic(own_words[k * warp_size]).template load<polling>();
    }
  }
  return format::total(sum_of);
}

} // namespace gridfold::detail
