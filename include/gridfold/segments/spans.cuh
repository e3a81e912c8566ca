// Divides a list of spans evenly among the workers, and walks it.
#pragma once

#include <gridfold/exchange/single_pass_protocol.cuh>
#include <gridfold/segments/fragment_walk.cuh>
#include <gridfold/segments/workers.cuh>

namespace gridfold::detail {

// The sum of `value` over this lane and those before it.
template <class Lanes>
GRIDFOLD_DEVICE int64_t running_sum(const Lanes& lanes, int64_t value) {
  GRIDFOLD_UNROLL
  for (unsigned distance = 1; distance < warp_size; distance *= 2) {
    const int64_t before = shuffle_up(lanes.mask(), value, distance);
    if (distance <= lane_id()) value += before;
  }
  return value;
}

// Spans, cut to the range. Their path takes one step for each item of a span, and one more to end it.
template <class Spans>
struct span_list {
  Spans spans;
  int64_t items;

  [[nodiscard]] GRIDFOLD_DEVICE int64_t start(int64_t span) const {
    return clamp<int64_t>(static_cast<int64_t>(spans.starts[span]), 0, items);
  }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t cost(int64_t span) const {
    return clamp<int64_t>(static_cast<int64_t>(spans.lengths[span]), 0, items - start(span)) + 1;
  }
};

template <class Lanes, class Spans>
struct span_fragments {
  const Lanes& lanes;
  const span_list<Spans>& list;
  int64_t span;                 // the next batch's first
  int64_t span_steps;           // where on the path it starts
  int64_t from_steps, to_steps; // this warp's stretch

  GRIDFOLD_DEVICE fragment next() {
    const int64_t own = span + lane_id();
    const bool exists = own < list.spans.count;
    const int64_t cost = exists ? list.cost(own) : 0;
    const int64_t after = span_steps + running_sum(lanes, cost);
    const int64_t first = max_of(after - cost, from_steps);
    const int64_t count = max_of<int64_t>(min_of(after - 1, to_steps) - first, 0);
    span += lanes.size();
    span_steps = shuffle(lanes.mask(), after, lanes.size() - 1);
    return {exists && after <= to_steps, exists ? list.start(own) + first - (after - cost) : 0, count, first - own};
  }
};

// The first index from `first`, below `end`, whose cost takes the running total past `steps`; or else `end`.
// `passed` grows by the costs before it.
template <class Lanes, class CostOf>
GRIDFOLD_DEVICE int64_t skip_costs(const Lanes& lanes, int64_t first, int64_t end, const CostOf& cost_of, int64_t steps,
                                   int64_t& passed) {
  GRIDFOLD_NO_UNROLL
  for (; first < end; first += lanes.size()) {
    const bool exists = first + lane_id() < end;
    const int64_t after = passed + running_sum(lanes, exists ? cost_of(first + lane_id()) : 0);
    const unsigned skipped = __popc(__ballot_sync(lanes.mask(), exists && after <= steps));
    if (skipped > 0) passed = shuffle(lanes.mask(), after, skipped - 1);
    if (skipped < lanes.size()) return first + skipped;
  }
  return end;
}

template <class Lanes, class CostOf>
GRIDFOLD_DEVICE int64_t sum_costs(const Lanes& lanes, int64_t first, int64_t end, const CostOf& cost_of) {
  int64_t sum = 0;
  for (int64_t k = first + lane_id(); k < end; k += lanes.size()) {
    sum += cost_of(k);
  }
  return detail::warp_fold(lanes, arithmetic_reducer<int64_t, arithmetic::add>{}, sum);
}

// The costs of equal shares of a list of spans, from which each warp finds its work.
struct span_costs {
  static constexpr unsigned max_shares = 512;
  int64_t of_share[max_shares];
  int64_t of_warp[max_shares][max_block_warps];
};

GRIDFOLD_HOST_DEVICE span_costs& span_costs_of(workspace_layout layout) {
  return laid_over<span_costs>(layout.header().scratch);
}

// Spans have no running total to search, so the workers first add up the costs of equal shares of the list.
// A share is summed by one block, a part per warp.
template <class Lanes, class Spans>
class span_shares {
 public:
  GRIDFOLD_DEVICE span_shares(const worker_warps<Lanes>& workers, const span_list<Spans>& list)
      : workers_(workers), list_(list), shares_(min_of(workers.blocks, span_costs::max_shares)) {}

  // Every thread of the block. It is a barrier.
  GRIDFOLD_DEVICE void sum_share(unsigned share, int64_t* of_warp) const {
    if (workers_.works()) {
      const int64_t part = int64_t{share} * workers_.working + workers_.warp;
      const int64_t cost =
          sum_costs(workers_.lanes, part_start(part), part_start(part + 1), [&](int64_t k) { return list_.cost(k); });
      if (lane_id() == 0) of_warp[workers_.warp] = cost;
    }
    block_scope::sync(); // the warps' costs are written
  }

  // Every thread of a grid in any launch. The caller resets the gate afterwards.
  GRIDFOLD_DEVICE void sum_all_shares(workspace_layout layout) const {
    span_costs& costs = span_costs_of(layout);
    const task_gate gate(layout);
    const bool first = block_scope::rank() == 0;
    block_scope::sync(); // the last call's readers are done with the broadcast slot
    GRIDFOLD_NO_UNROLL
    for (;;) {
      const unsigned share = broadcast_first(block_scope{}, first ? gate.claim() : 0);
      if (share >= shares_) break;
      sum_share(share, costs.of_warp[share]);
      if (!first) continue;
      int64_t cost = 0;
      for (unsigned warp = 0; warp < workers_.working; ++warp) {
        cost += costs.of_warp[share][warp];
      }
      costs.of_share[share] = cost;
      gate.finish();
    }
    if (first) gate.wait(shares_);
    block_scope::sync(); // every share's costs are visible
  }

  // This warp's stretch. share_cost(s) and warp_costs(s) give what was summed.
  template <class ShareCost, class WarpCosts>
  [[nodiscard]] GRIDFOLD_DEVICE span_fragments<Lanes, Spans> fragments(const ShareCost& share_cost,
                                                                       const WarpCosts& warp_costs) const {
    const Lanes& lanes = workers_.lanes;
    const int64_t total = sum_costs(lanes, 0, shares_, share_cost);
    const int64_t from = share_start(total, workers_.index(), workers_.count());
    int64_t passed = 0;
    const int64_t share = skip_costs(lanes, 0, shares_ - 1, share_cost, from, passed);
    const int64_t* of_warp = warp_costs(share);
    const int64_t part =
        share * workers_.working +
        skip_costs(lanes, 0, workers_.working - 1, [&](int64_t k) { return of_warp[k]; }, from, passed);
    const int64_t span = skip_costs(
        lanes, part_start(part), part_start(part + 1), [&](int64_t k) { return list_.cost(k); }, from, passed);
    return {lanes, list_, span, passed, from, share_start(total, workers_.index() + 1, workers_.count())};
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE int64_t part_start(int64_t part) const {
    return share_start(list_.spans.count, part, int64_t{shares_} * workers_.working);
  }

  const worker_warps<Lanes>& workers_;
  const span_list<Spans>& list_;
  unsigned shares_;
};

struct span_costs_buffer;

template <level Level, class Lanes, class Range, class Spans, class Carries>
GRIDFOLD_DEVICE state_t<Carries> walk_spans(const worker_warps<Lanes>& workers, const Range& range,
                                            const span_list<Spans>& list, const Carries& carries,
                                            [[maybe_unused]] workspace_layout layout) {
  const auto walk = [&](const span_fragments<Lanes, Spans>& fragments) {
    return detail::walk_fragments(workers.lanes, range, fragments, fragments.span, carries);
  };
  [[maybe_unused]] const span_shares<Lanes, Spans> shares(workers, list);
  if constexpr (Level == level::warp) {
    return walk({workers.lanes, list, 0, 0, 0, (cuda::std::numeric_limits<int64_t>::max)()});
  } else if constexpr (Level == level::block) {
    auto* of_warp = block_scope::scratch<span_costs_buffer, int64_t, max_block_warps>();
    shares.sum_share(0, of_warp);
    if (!workers.works()) return carries.identity();
    const int64_t total = sum_costs(workers.lanes, 0, workers.working, [&](int64_t k) { return of_warp[k]; });
    return walk(shares.fragments([&](int64_t) { return total; }, [&](int64_t) { return of_warp; }));
  } else {
    const span_costs& costs = span_costs_of(layout);
    shares.sum_all_shares(layout);
    if (!workers.works()) return carries.identity();
    return walk(
        shares.fragments([&](int64_t k) { return costs.of_share[k]; }, [&](int64_t k) { return costs.of_warp[k]; }));
  }
}

} // namespace gridfold::detail
