// The merge path of spans. They have no running total to search, so the steps of equal parts of their list are summed
// first. A block sums a share of the list, a part for each of its workers.
#pragma once

#include <gridfold/group/exchange/meeting.cuh>
#include <gridfold/group/scope_fold.cuh>
#include <gridfold/segments/workers.cuh>

namespace gridfold::detail {

// Deals out tasks that all blocks need done. A block claims tasks until none is left, so it waits only for blocks that
// are running. One thread of each block makes the calls.
class task_gate {
 public:
  GRIDFOLD_DEVICE explicit task_gate(workspace_layout layout) : header_(layout.header()) {}

  // A task's number, or one past them all.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned claim() const { return global_atomic(header_.gate[0]).fetch_add(1); }
  GRIDFOLD_DEVICE void finish() const { global_atomic(header_.gate[1]).fetch_add<memory_order::acq_rel>(1); }

  // Waits until the results of all are visible. The last block to pass leaves the gate as it was found.
  GRIDFOLD_DEVICE void pass(unsigned tasks, unsigned blocks) const {
    while (global_atomic(header_.gate[1]).load<memory_order::acquire>() != tasks) {
    }
    if (global_atomic(header_.gate[2]).fetch_add<memory_order::acq_rel>(1) != blocks - 1) return;
    global_atomic(header_.gate[2]).store(0);
    global_atomic(header_.gate[0]).store(0);
    global_atomic(header_.gate[1]).store(0);
  }

 private:
  workspace_header& header_;
};

// The sum of steps_of(first) to steps_of(first + Run - 1), for those below `end`.
template <int Run, class StepsOf>
GRIDFOLD_DEVICE int64_t sum_of_run(int64_t first, int64_t end, int stride, const StepsOf& steps_of) {
  const auto steps = make_pack<Run>([&](int k) { return steps_of(min_of(first + k * stride, end - 1)); });
  return detail::fold_tree<Run>(plain_sum<int64_t>{}, [&](int k) { return first + k * stride < end ? steps[k] : 0; });
}

template <class Lanes, class StepsOf>
GRIDFOLD_DEVICE int64_t sum_steps(const Lanes& lanes, int64_t first, int64_t end, const StepsOf& steps_of) {
  int64_t sum = 0;
  GRIDFOLD_NO_UNROLL
  for (first += lanes.rank(); first < end; first += tuning::span_batch * lanes.size()) {
    sum += detail::sum_of_run<tuning::span_batch>(first, end, lanes.size(), steps_of);
  }
  return detail::warp_fold(lanes, plain_sum<int64_t>{}, sum);
}

// The first index from `first`, below `end`, that takes more than the steps that are `left`; or else `end`. Those
// before it are taken from `left`. Each lane skips a run of them at a time, and then one.
template <int Run = tuning::span_batch, class Lanes, class StepsOf>
GRIDFOLD_DEVICE int64_t skip_steps(const Lanes& lanes, int64_t first, int64_t end, const StepsOf& steps_of,
                                   int64_t& left) {
  GRIDFOLD_NO_UNROLL
  for (unsigned skipped = lanes.size(); skipped == lanes.size() && first < end; first += skipped * Run) {
    const int64_t own = first + lanes.rank() * Run;
    const int64_t after = lanes.running_sum(detail::sum_of_run<Run>(own, end, 1, steps_of));
    skipped = __popc(lanes.votes(own < end && after <= left));
    if (skipped > 0) left -= lanes.from(after, skipped - 1);
  }
  if constexpr (Run > 1) first = detail::skip_steps<1>(lanes, first, end, steps_of, left);
  return min_of(first, end);
}

// Where the sums are kept: those of the parts, share after share, and those of the shares.
struct span_sums {
  static constexpr unsigned max_shares = 512;
  int64_t *of_part, *of_share;
  unsigned parts; // in a share
  unsigned shares;

  GRIDFOLD_HOST_DEVICE static constexpr size_t size(unsigned parts, unsigned shares) {
    return size_t{parts + 1} * shares;
  }
  GRIDFOLD_HOST_DEVICE static span_sums at(int64_t* memory, unsigned parts, unsigned shares) {
    return {memory + shares, memory, parts, shares};
  }
};

template <class Spans>
struct path_by_spans : merge_path {
  Spans list;
  span_sums sums{};
  int64_t steps = 0;

  // Every thread of a block, whose workers are as many as a share has parts. It holds a barrier, and then the first
  // thread writes the share's sum.
  template <class Lanes>
  GRIDFOLD_DEVICE void sum_share(const Lanes& lanes, unsigned worker, unsigned share) const {
    const unsigned part = share * sums.parts + worker;
    if (worker < sums.parts) {
      const int64_t sum = detail::sum_steps(lanes, part_start(part), part_start(part + 1), steps_of_span());
      if (lanes.rank() == 0) sums.of_part[part] = sum;
    }
    block_scope::sync(); // the parts' sums are written
    if (worker != 0) return;
    const int64_t sum = detail::sum_steps(lanes, part, part + sums.parts, pointer_source<int64_t>{sums.of_part});
    if (lanes.rank() == 0) sums.of_share[share] = sum;
  }

  // Once every share is summed.
  template <class Lanes>
  GRIDFOLD_DEVICE void measure(const Lanes& lanes) {
    steps = detail::sum_steps(lanes, 0, sums.shares, pointer_source<int64_t>{sums.of_share});
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): spans need not cover their range once
  [[nodiscard]] GRIDFOLD_DEVICE int64_t length() const { return steps; }

  template <class Lanes>
  [[nodiscard]] GRIDFOLD_DEVICE path_cut cut(const Lanes& lanes, int64_t left) const {
    const int64_t share = detail::skip_steps(lanes, 0, sums.shares - 1, pointer_source<int64_t>{sums.of_share}, left);
    const int64_t part = detail::skip_steps<1>(lanes, share * sums.parts, (share + 1) * sums.parts - 1,
                                               pointer_source<int64_t>{sums.of_part}, left);
    const int64_t span = detail::skip_steps(lanes, part_start(part), part_start(part + 1), steps_of_span(), left);
    return span == segments ? back() : cut_within(span, detail::extent_of(list, span, last), left);
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE int64_t part_start(int64_t part) const {
    return share_start(segments, part, int64_t{sums.shares} * sums.parts);
  }
  GRIDFOLD_DEVICE auto steps_of_span() const {
    return [this](int64_t span) {
      return clamp<int64_t>(detail::integer_at(list.lengths, span), 0, last) + tuning::end_steps;
    };
  }
};

template <class Starts, class Lengths>
GRIDFOLD_DEVICE path_by_spans<span_segments<Starts, Lengths>> merge_path_of(const span_segments<Starts, Lengths>& spans,
                                                                            int64_t items) {
  return {{0, items, spans.count}, spans};
}

struct span_sums_buffer;

// Every thread of a block. Another barrier must pass before the next call.
template <class Lanes, class Spans>
GRIDFOLD_DEVICE void measure_in_block(const Lanes& lanes, const worker_place& place, path_by_spans<Spans>& path) {
  auto* memory = block_scope::scratch<span_sums_buffer, int64_t, span_sums::size(max_block_warps, 1)>();
  path.sums = span_sums::at(memory, place.working, 1);
  path.sum_share(lanes, place.own, 0);
  block_scope::sync(); // the sum is written
  if (place.works()) path.measure(lanes);
}

// Every thread of a grid in any launch. A barrier of the grid must pass before the next call.
template <class Lanes, class Spans>
GRIDFOLD_DEVICE void measure_in_grid(const Lanes& lanes, const worker_place& place, path_by_spans<Spans>& path,
                                     workspace_layout layout, unsigned most_shares) {
  using memory = int64_t[span_sums::size(max_block_warps, span_sums::max_shares)];
  path.sums =
      span_sums::at(laid_over<memory>(layout.header().scratch), place.working, min_of(place.blocks, most_shares));
  const task_gate gate(layout);
  const bool first = block_scope::rank() == 0;
  block_scope::sync(); // the last call's readers are done with the broadcast slot
  GRIDFOLD_NO_UNROLL
  for (;;) {
    const unsigned share = broadcast_first(block_scope{}, first ? gate.claim() : 0);
    if (share >= path.sums.shares) break;
    path.sum_share(lanes, place.own, share);
    if (first) gate.finish();
  }
  if (first) gate.pass(path.sums.shares, place.blocks);
  block_scope::sync(); // every share's sums are visible
  if (place.works()) path.measure(lanes);
}

} // namespace gridfold::detail
