// Random calls of the verbs that write to memory: held items, store and atomic_reduce.
//
// Each thread owns a few places, which only it resets and checks. A group writes only to its members' places, between
// two barriers. So calls on different groups may follow each other at once. The barriers are all_reduce's own, so a
// write that one of them fails to publish shows as a wrong place.
#pragma once

#include "job.cuh"

namespace soak {

inline constexpr int untouched = -1;

template <class Group>
__device__ void pass_barrier(const Group& group, const job& j, const call& c) {
  if constexpr (level_of<Group> == level::warp) {
    group.sync(); // on one warp, all_reduce is no barrier
  } else {
    c.check(gf::all_reduce(group, 1, gf::sum{}, j.ws) == size_of(group));
  }
}

// The group's threads must have consecutive ranks in the grid.
template <class Group>
__device__ void writing_call(const Group& group, const job& j, dice d) {
  const int size = size_of(group), own_first = rank_in(group) * places_per_thread;
  int* const places = j.places + (rank_in(cg::this_grid()) - rank_in(group)) * places_per_thread;
  const int first_item = d.below(max_first_item + 1), first_place = d.below(4);
  const int room = min(size * places_per_thread - first_place, max_items), spare = d.skewed(room, 12);
  const int count = d.heads() ? spare : room - spare;
  const int which = d.below(3);
  const verb what = which == 0 ? verb::held : which == 1 ? verb::store : verb::atomic_reduce;
  const call c = j.begin(group, what, 0, size, count, first_item, first_place);
  const auto keep = [](int item, int) { return item % 5 != 0; };
  const auto add = [](int item, int position) { return item + position; };

  for (int k = 0; k < places_per_thread; ++k) places[own_first + k] = untouched;
  pass_barrier(group, j, c); // the places are reset
  j.lag(1);
  const auto items = gf::items(j.items + first_item, count);
  if (what == verb::held) {
    const auto held = gf::load<places_per_thread>(group, j.items + first_item, count);
    c.check(gf::all_reduce(group, held.map(as_run{}), in_order(), j.ws).covers(first_item, count));
    j.lag(2);
    gf::zip(held, held.load(j.items)).filter(keep).map(add).store(places + first_place);
  } else if (what == verb::store) {
    gf::store(group, gf::zip(items, gf::items(j.items, count)).filter(keep).map(add), places + first_place);
  } else {
    gf::atomic_reduce(group, items, gf::fuse(gf::sum{}, gf::maximum{}),
                      cuda::std::tuple{places + first_place, places + first_place + 1});
  }
  pass_barrier(group, j, c); // the places are written

  for (int place = own_first; place < own_first + places_per_thread; ++place) {
    const int found = places[place], position = place - first_place, item = first_item + position;
    if (what == verb::atomic_reduce && position == 0) {
      c.check(is_sum_between(static_cast<int>(int64_t{found} - untouched), item, item + count), place);
    } else if (what == verb::atomic_reduce && position == 1) {
      c.check(found == (count > 0 ? first_item + count - 1 : untouched), place);
    } else {
      const bool stored = what != verb::atomic_reduce && position >= 0 && position < count && keep(item, position);
      c.check(found == (stored ? add(item, position) : untouched), place);
    }
  }
}

} // namespace soak
