// The warps that share segmented work, and how they divide a list of spans.
#pragma once

#include <gridfold/detail/collection.cuh>
#include <gridfold/detail/segment_pieces.cuh>
#include <gridfold/group/members.cuh>

namespace gridfold::detail {

// The warps that share the work. A block's short last warp sits out, unless it is the only one.
template <class Lanes>
struct crew {
  Lanes lanes;
  unsigned warp, working; // within the block
  unsigned block, blocks; // a warp or block on its own is block 0 of 1

  [[nodiscard]] GRIDFOLD_DEVICE bool works() const { return warp < working; }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t worker() const { return int64_t{block} * working + warp; }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t workers() const { return int64_t{blocks} * working; }
};

template <level Level, class Lanes>
GRIDFOLD_DEVICE crew<Lanes> make_crew(const Lanes& lanes, [[maybe_unused]] unsigned blocks) {
  if constexpr (Level == level::warp) {
    return {lanes, 0, 1, 0, 1};
  } else {
    const bool grid = Level == level::grid;
    return {lanes, rank_in_block() / warp_size, greater(block_size() / warp_size, 1U),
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

// Spans have no running total to search, so the crew first adds up the costs of equal shares of the list.
// A share is summed by one block, a part per warp.
template <class Lanes, class Spans>
class span_shares {
 public:
  GRIDFOLD_DEVICE span_shares(const crew<Lanes>& team, const span_list<Spans>& list)
      : crew_(team), list_(list), shares_(lesser(team.blocks, span_costs::max_shares)) {}

  // Every thread of the block. It is a barrier.
  GRIDFOLD_DEVICE void sum_share(unsigned share, int64_t* of_warp) const {
    if (crew_.works()) {
      const int64_t part = int64_t{share} * crew_.working + crew_.warp;
      const int64_t cost =
          sum_costs(crew_.lanes, part_start(part), part_start(part + 1), [&](int64_t k) { return list_.cost(k); });
      if (lane_id() == 0) of_warp[crew_.warp] = cost;
    }
    __syncthreads(); // the warps' costs are written
  }

  // Every thread of a grid in any launch. The caller resets the gate afterwards.
  GRIDFOLD_DEVICE void sum_all_shares(workspace_layout layout) const {
    workspace_header& header = layout.header();
    const task_gate gate(layout);
    const bool first = rank_in_block() == 0;
    __syncthreads(); // the last call's readers are done with the broadcast slot
    GRIDFOLD_NO_UNROLL
    for (;;) {
      const unsigned share = broadcast_first(first ? gate.claim() : 0);
      if (share >= shares_) break;
      sum_share(share, header.spans.of_warp[share]);
      if (!first) continue;
      int64_t cost = 0;
      for (unsigned warp = 0; warp < crew_.working; ++warp) {
        cost += header.spans.of_warp[share][warp];
      }
      header.spans.of_share[share] = cost;
      gate.finish();
    }
    if (first) gate.wait(shares_);
    __syncthreads(); // every share's costs are visible
  }

  // This warp's stretch. share_cost(s) and warp_costs(s) give what was summed.
  template <class ShareCost, class WarpCosts>
  [[nodiscard]] GRIDFOLD_DEVICE span_pieces<Lanes, Spans> pieces(const ShareCost& share_cost,
                                                                 const WarpCosts& warp_costs) const {
    const Lanes& lanes = crew_.lanes;
    const int64_t total = sum_costs(lanes, 0, shares_, share_cost);
    const int64_t from = share_start(total, crew_.worker(), crew_.workers());
    int64_t passed = 0;
    const int64_t share = skip_costs(lanes, 0, shares_ - 1, share_cost, from, passed);
    const int64_t* of_warp = warp_costs(share);
    const int64_t part = share * crew_.working +
                         skip_costs(lanes, 0, crew_.working - 1, [&](int64_t k) { return of_warp[k]; }, from, passed);
    const int64_t span = skip_costs(
        lanes, part_start(part), part_start(part + 1), [&](int64_t k) { return list_.cost(k); }, from, passed);
    return {lanes, list_, span, passed, from, share_start(total, crew_.worker() + 1, crew_.workers())};
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE int64_t part_start(int64_t part) const {
    return share_start(list_.spans.count, part, int64_t{shares_} * crew_.working);
  }

  const crew<Lanes>& crew_;
  const span_list<Spans>& list_;
  unsigned shares_;
};

template <level Level, class Lanes, class Range, class Spans, class Seam>
GRIDFOLD_DEVICE state_t<Seam> walk_spans(const crew<Lanes>& team, const Range& range, const span_list<Spans>& list,
                                         const Seam& seam, [[maybe_unused]] workspace_layout layout) {
  const auto walk = [&](const span_pieces<Lanes, Spans>& pieces) {
    return detail::walk_pieces(team.lanes, range, pieces, pieces.span, seam);
  };
  [[maybe_unused]] const span_shares<Lanes, Spans> shares(team, list);
  if constexpr (Level == level::warp) {
    return walk({team.lanes, list, 0, 0, 0, (cuda::std::numeric_limits<int64_t>::max)()});
  } else if constexpr (Level == level::block) {
    auto* of_warp = shared_array<buffer::span_costs, int64_t, max_block_warps>();
    shares.sum_share(0, of_warp);
    if (!team.works()) return seam.identity();
    const int64_t total = sum_costs(team.lanes, 0, team.working, [&](int64_t k) { return of_warp[k]; });
    return walk(shares.pieces([&](int64_t) { return total; }, [&](int64_t) { return of_warp; }));
  } else {
    const span_costs& costs = layout.header().spans;
    shares.sum_all_shares(layout);
    if (!team.works()) return seam.identity();
    return walk(
        shares.pieces([&](int64_t k) { return costs.of_share[k]; }, [&](int64_t k) { return costs.of_warp[k]; }));
  }
}

} // namespace gridfold::detail
