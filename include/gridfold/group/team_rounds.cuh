// Shares a warp among up to 32 pieces of work of any lengths, such as segments or the arrays of a list.
#pragma once

#include <gridfold/group/warp_fold.cuh>

namespace gridfold::detail {

// One lane's place in a round. Its team is 2^log2 consecutive lanes, and has the piece that lane `member` brought.
struct team_turn {
  unsigned member;
  int log2;
  bool works;
};

// Every lane, each of which may bring a piece. Calls take(team_turn) in all of them for each round, until every piece
// has had a team. The least team has 2^least_log2 lanes, and suits a piece of `least_length`.
//
// The teams have one size, which suits the mean length. Pieces that are far longer come last, with all the lanes each.
// If the least team is the whole warp, or the lanes are fewer, the pieces come in order.
template <class Lanes, class Length, class Take>
GRIDFOLD_DEVICE void each_team_round(const Lanes& lanes, bool present, Length length, int least_log2,
                                     unsigned least_length, const Take& take) {
  unsigned left = __ballot_sync(lanes.mask(), present), later = 0;
  int log2 = warp_size_log2;
  if (least_log2 < warp_size_log2 && lanes.size() == warp_size && left != 0) {
    const unsigned most = least_length << (warp_size_log2 - least_log2), pieces = __popc(left);
    const unsigned own = present ? static_cast<unsigned>(min_of<Length>(length, 4 * most)) : 0;
    const unsigned total = detail::warp_fold(tile_lanes<warp_size>{}, plain_sum<unsigned>{}, min_of(own, most));
    log2 = least_log2;
    GRIDFOLD_NO_UNROLL
    while (log2 < warp_size_log2 && (total > pieces * least_length || pieces << log2 <= warp_size / 2))
      ++log2, least_length *= 2;
    later = __ballot_sync(all_lanes, own > 4 * least_length);
  }
  left &= ~later;
  GRIDFOLD_NO_UNROLL
  while ((left | later) != 0) {
    if (left == 0) left = later, later = 0, log2 = warp_size_log2;
    const unsigned first = lowest_bit(left), team = lane_id() >> log2;
    const bool works = (left >> first >> team & 1) != 0;
    left &= ~(all_lanes >> (warp_size - (warp_size >> log2)) << first);
    take(team_turn{works ? first + team : first, log2, works});
  }
}

} // namespace gridfold::detail
