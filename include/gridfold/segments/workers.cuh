// The warps that share segmented work.
#pragma once

#include <gridfold/exchange/gather.cuh>
#include <gridfold/segments/merge_path.cuh>
#include <gridfold/verbs/groups.cuh>

namespace gridfold::detail {

// The warps that share the work. A block's short last warp sits out, unless it is the only one.
template <class Lanes>
struct worker_warps {
  Lanes lanes;
  unsigned warp, working; // within the block
  unsigned block, blocks; // a warp or block on its own is block 0 of 1

  [[nodiscard]] GRIDFOLD_DEVICE bool works() const { return warp < working; }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t index() const { return int64_t{block} * working + warp; }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t count() const { return int64_t{blocks} * working; }
};

template <level Level, class Lanes>
GRIDFOLD_DEVICE worker_warps<Lanes> workers_of(const Lanes& lanes, [[maybe_unused]] unsigned blocks) {
  if constexpr (Level == level::warp) {
    return {lanes, 0, 1, 0, 1};
  } else {
    const bool grid = Level == level::grid;
    return {lanes, block_scope::rank() / warp_size, max_of(block_scope::size() / warp_size, 1U),
            grid ? static_cast<unsigned>(block_in_grid()) : 0, grid ? blocks : 1};
  }
}

// Every lane calls it, and gets the stretch of that worker.
template <class Lanes, class Path>
GRIDFOLD_DEVICE path_stretch find_warp_stretch(const Lanes& lanes, const Path& path, int64_t worker, int64_t workers) {
  return find_stretch(path, worker, workers, lanes.size(), [&](const auto& tests, unsigned& from, unsigned& to) {
    const auto own = tests(lane_id());
    from = __popc(__ballot_sync(lanes.mask(), own.from));
    to = __popc(__ballot_sync(lanes.mask(), own.to));
  });
}

} // namespace gridfold::detail
