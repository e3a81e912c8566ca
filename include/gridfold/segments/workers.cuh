// The workers that share segmented work, and how each finds its stretch of the merge path.
#pragma once

#include <gridfold/group/warp_fold.cuh>
#include <gridfold/segments/guards.cuh>
#include <gridfold/segments/merge_path.cuh>

namespace gridfold::detail {

// A warp, half of one or a single thread, with what its lanes ask each other. Bits and sources count by rank.
template <int Size>
struct worker_lanes : tile_lanes<Size> {
  using tile = tile_lanes<Size>;

  [[nodiscard]] GRIDFOLD_DEVICE static unsigned votes(bool condition) {
    if constexpr (Size == 1) {
      return condition ? 1 : 0;
    } else {
      const unsigned all = __ballot_sync(tile::mask(), condition);
      return Size == warp_size ? all : (all & tile::mask()) >> (lane_id() - tile::rank());
    }
  }

  template <class Test>
  [[nodiscard]] GRIDFOLD_DEVICE static unsigned count(const Test& test) {
    return __popc(votes(test(tile::rank())));
  }

  template <class T>
  [[nodiscard]] GRIDFOLD_DEVICE static T from(const T& value, [[maybe_unused]] unsigned source) {
    if constexpr (Size == 1) {
      return value;
    } else {
      return shuffle(tile::mask(), value, source, Size);
    }
  }

  // The first lane whose `rising` is above this lane's `bound`, or else the last.
  [[nodiscard]] GRIDFOLD_DEVICE static int first_above(int rising, int bound) {
    int lane = 0;
    GRIDFOLD_UNROLL
    for (int step = Size / 2; step > 0; step /= 2) {
      if (from(rising, lane + step - 1) <= bound) lane += step;
    }
    return lane;
  }

  // The sum of `value` over this lane and those before it.
  template <class Integer>
  [[nodiscard]] GRIDFOLD_DEVICE static Integer running_sum(Integer value) {
    GRIDFOLD_UNROLL
    for (int distance = 1; distance < Size; distance *= 2) {
      const Integer before = shuffle_up(tile::mask(), value, distance, Size);
      if (distance <= static_cast<int>(tile::rank())) value += before;
    }
    return value;
  }
};

// A warp within a call of a block or grid, which all its lanes reach together.
struct warp_worker : worker_lanes<warp_size> {
  GRIDFOLD_DEVICE static void rejoin() { rejoin_warp(); }
};

// A caller's tile, whose lanes may come from different branches.
struct tile_worker : worker_lanes<warp_size> {
  GRIDFOLD_DEVICE static void rejoin() {}
};

using thread_worker = worker_lanes<1>;
using half_warp = worker_lanes<warp_size / 2>;

// A worker is a whole warp, and a block's short last warp sits out. In a block below a warp, each thread is a worker.
struct worker_place {
  unsigned own, working;  // within the block
  unsigned block, blocks; // a warp or block on its own is block 0 of 1

  [[nodiscard]] GRIDFOLD_DEVICE bool works() const { return own < working; }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t index() const { return int64_t{block} * working + own; }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t count() const { return int64_t{blocks} * working; }
};

// Every lane of the worker. The halves of a warp search for its two cuts side by side.
template <class Lanes, class Path>
GRIDFOLD_DEVICE path_stretch find_stretch(const Lanes& lanes, const Path& path, const worker_place& place) {
  const int64_t steps = path.length();
  if constexpr (Lanes::fixed_size == warp_size) {
    const unsigned half = lane_id() / half_warp::size();
    const path_cut own = detail::cut_before_share(half_warp{}, path, steps, place.index() + half, place.count());
    const auto of_lane = [&](unsigned lane) -> path_cut {
      const int64_t offset = lanes.from(own.offset, lane);
      return {lanes.from(own.segment, lane), lanes.from(own.item, lane), offset, offset > 0};
    };
    return {of_lane(0), of_lane(half_warp::size())};
  } else {
    path_stretch stretch{};
    GRIDFOLD_NO_UNROLL
    for (int k = 0; k < 2; ++k) {
      stretch = {stretch.to, detail::cut_before_share(lanes, path, steps, place.index() + k, place.count())};
    }
    return stretch;
  }
}

// A plan's path has been cut already, into tiles that the workers share.
struct planned_path : merge_path {
  const planned_segments& plan;
};

GRIDFOLD_DEVICE planned_path merge_path_of(const planned_segments& plan, int64_t) {
  return {{0, plan.items, plan.count}, plan};
}

// `cut` has a grain of one item.
GRIDFOLD_DEVICE stored_cut stored(const path_cut& cut) {
  const int64_t further = cut.offset % tuning::cut_items;
  return {cut.item - further, 2 * (cut.segment * tuning::cut_items + further) + (cut.offset > further ? 1 : 0)};
}

template <class Lanes>
GRIDFOLD_DEVICE path_stretch find_stretch(const Lanes&, const planned_path& path, const worker_place& place) {
  const planned_segments& plan = path.plan;
  const float tiles_each = __fdividef(static_cast<float>(plan.tiles), static_cast<float>(place.count()));
  const auto cut_before = [&](int64_t worker) -> path_cut {
    const auto tile = static_cast<unsigned>(tiles_each * static_cast<float>(worker));
    const stored_cut cut = plan.cuts[worker == place.count() ? plan.tiles : min_of(tile, plan.tiles)];
    const int64_t further = cut.code >> 1 & (tuning::cut_items - path.grain), item = cut.item + further;
    const auto segment = static_cast<int64_t>(static_cast<uint64_t>(cut.code) / (2 * tuning::cut_items));
    if ((cut.code & 1) == 0 && further == 0) return {segment, item};
    const extent whole = extent_of(plan, segment, plan.items);
    const int64_t offset = item - whole.begin;
    if (GRIDFOLD_UNLIKELY(offset <= 0 || offset >= whole.length)) detail::fail_in_loop(changed_plan, segment);
    return {segment, item, offset, true};
  };
  return {cut_before(place.index()), cut_before(place.index() + 1)};
}

} // namespace gridfold::detail
