// top_k on a tile whose lanes each have a few consecutive items. Each lane sorts their values, and in each of k rounds
// the lane with the largest gives it up. The lowest lane wins a tie, so positions can wait until the end.
#pragma once

#include <gridfold/group/warp_fold.cuh>
#include <gridfold/select/contenders.cuh>

namespace gridfold::detail {

inline constexpr int max_sorted_by_lane = 8;

// Batcher's odd-even merge sort, largest first.
template <class Key, int N>
GRIDFOLD_DEVICE pack<Key, N> sorted_own(pack<Key, N> keys) {
  static_assert(N <= max_sorted_by_lane);
  GRIDFOLD_UNROLL
  for (int step = 0; step < 6; ++step) {
    const int half = step < 1 ? 1 : (step < 3 ? 2 : 4), distance = half >> (step + 1 - half);
    GRIDFOLD_UNROLL
    for (int low = 0; low < N; ++low) {
      const int high = low + distance;
      if (high >= N || ((low & distance) == 0) != (distance == half) || low / (2 * half) != high / (2 * half)) continue;
      const Key larger = max_of(keys[low], keys[high]);
      keys[high] = min_of(keys[low], keys[high]);
      keys[low] = larger;
    }
  }
  return keys;
}

// Which item of lane `giver` has the value `own`, and is at that `place` among its sorted ones.
template <class Lanes, class Key, int N>
GRIDFOLD_DEVICE unsigned given_item(const Lanes& lanes, const pack<Key, N>& values, uint32_t present, unsigned giver,
                                    Key own, unsigned place) {
  if constexpr (N == 1) {
    return 0;
  } else if constexpr (Lanes::fixed_size == warp_size) { // ranks with the same value from the same lane are consecutive
    uint32_t matches = shuffle(all_lanes, present, giver);
    GRIDFOLD_UNROLL
    for (int j = 0; j < N; ++j) matches &= shuffle(all_lanes, values[j], giver) == own ? ~0U : ~(1U << j);
    const bool repeats =
        all_of(lane_id() > 0, shuffle_up(all_lanes, own, 1) == own, shuffle_up(all_lanes, giver, 1) == giver);
    const unsigned firsts = __ballot_sync(all_lanes, !repeats) << (warp_size - 1 - lane_id());
    GRIDFOLD_NO_UNROLL
    for (int earlier = leading_zeros(firsts); earlier > 0; --earlier) matches &= matches - 1;
    return lowest_bit(matches);
  } else {
    // Each shuffle of a smaller tile costs a test of its mask, even if the caller never uses the index. So the giver
    // works out its items' places, in four bits each, and one shuffle brings them all.
    uint32_t places = 0x76543210;
    GRIDFOLD_UNROLL
    for (int later = 1; later < N; ++later) {
      GRIDFOLD_UNROLL
      for (int earlier = 0; earlier < later; ++earlier) {
        const bool passes = values[later] > values[earlier] || (present >> later & ~present >> earlier & 1) != 0;
        places += passes ? (1U << 4 * earlier) - (1U << 4 * later) : 0;
      }
    }
    const uint32_t differences = shuffle(lanes.mask(), places, giver, Lanes::fixed_size) ^ place * 0x11111111;
    return highest_bit((0x88888888 - differences) & 0x88888888) / 4;
  }
}

// Gives lane r the result of rank r. Item j of a lane has the position rank * N + j, and may be an optional.
template <class R, class Lanes, class Item, int N>
GRIDFOLD_DEVICE typename R::result top_by_rounds(const Lanes& lanes, const pack<Item, N>& items, unsigned k) {
  using parts = typename radix_keys<R>::parts;
  using value_key = bits_of<typename R::value_type>;
  constexpr int width = Lanes::fixed_size;
  const auto key_of = [](typename R::value_type value) {
    return detail::bit_cast<value_key>(detail::bit_cast<parts>(ranking<R>::key_of(value, 0)).high);
  };
  uint32_t present = 0;
  const auto values = make_pack<N>([&](int j) {
    if (!detail::is_present(items[j])) return value_key{0};
    present |= 1U << j;
    return key_of(widen(detail::present(items[j])));
  });

  // A lane bids its best value, with a mark that falls as its rank rises, and ends with the count of the items that it
  // has given. Once it has none left, it bids with the mark 0.
  constexpr unsigned counts = 2 * max_sorted_by_lane;
  uint32_t mark = (width - lanes.rank()) * counts;
  const uint32_t last_mark = mark + __popc(present);
  auto rest = detail::sorted_own(values);
  parts won{};
  bool has_zero = false;
  for (unsigned round = 0; round < k; ++round) {
    const bool has_any = (!is_optional<Item> && round < N) || mark < last_mark;
    const auto bid = detail::to_words(parts{{{has_any ? mark : 0}}, detail::to_words(rest[0])});
    const auto best = detail::bit_cast<parts>(detail::warp_fold(lanes, typename radix_keys<R>::reducer{}, bid));
    const bool gives = best.low[0] == mark;
    won = select(lanes.rank() == round, best, won);
    has_zero |= detail::bit_cast<value_key>(best.high) == key_of(0);
    mark += gives ? 1 : 0;
    GRIDFOLD_UNROLL
    for (int j = 0; j < N; ++j) rest[j] = gives ? (j + 1 < N ? rest[(j + 1) % N] : 0) : rest[j];
  }

  const unsigned giver = (width - won.low[0] / counts) % width;
  const auto own_item = [&] {
    return detail::given_item(lanes, values, present, giver, detail::bit_cast<value_key>(won.high),
                              won.low[0] % counts);
  };
  // The two zeros have one key. With their signs apart, a caller that wants only values seldom pays for a lookup.
  uint32_t sign = 0;
  if (is_float<typename R::number> && GRIDFOLD_UNLIKELY(has_zero)) {
    uint32_t signs = 0;
    GRIDFOLD_UNROLL
    for (int j = 0; j < N; ++j)
      signs |= detail::is_present(items[j]) && has_sign_bit(widen(detail::present(items[j]))) ? 1U << j : 0;
    sign = shuffle(lanes.mask(), signs, giver, width) >> own_item() % warp_size & 1;
  }
  const auto value = radix_keys<R>::decode(detail::to_words(parts{{{sign}}, won.high})).value;
  return R::finish(select(won.low[0] == 0, R::identity(), R::make(value, giver * N + own_item())));
}

} // namespace gridfold::detail
