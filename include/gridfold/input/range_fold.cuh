// Reads a range with a group of threads, leaving each thread one state. Folding those in rank order gives the total.
#pragma once

#include <gridfold/group/warp_fold.cuh>
#include <gridfold/input/walk.cuh>
#include <gridfold/operators/compensated.cuh>
#include <gridfold/operators/runs.cuh>

namespace gridfold::detail {

// Absorbs what reader.load_batch(first, stride, left) gave. Only an operator that keeps order may have no chunk.
template <class Reader, int Batch, class R>
GRIDFOLD_DEVICE state_t<R> absorb_batch(const Reader& reader, const pack<typename Reader::loaded, Batch>& loaded,
                                        const R& reducer, state_t<R> state, int64_t first, int stride, int left,
                                        int64_t origin) {
  const int64_t position = origin + reader.plan.head + first * Reader::items;
  using run = decltype(reader.unpack(loaded[0]));
  // Only the best chunk is searched for its item. Narrow items would have to be packed again to choose that chunk.
  if constexpr (seeks_best<R, run> && run::size <= 4) {
    best_run<R, run> leader(reader.unpack(loaded[0]), 0);
    GRIDFOLD_UNROLL
    for (int k = 1; k < Batch; ++k) {
      const bool exists = k * stride < left;
      leader.challenge(exists, {exists ? reader.unpack(loaded[k]) : run{}, k * stride * Reader::items});
    }
    return leader.after(state, position);
  } else {
    return detail::absorb_spaced<Batch, Reader::is_plain>(
        reducer, state, position, stride * Reader::items, [&](int k) { return k * stride < left; },
        [&](int k) { return reader.unpack(loaded[k]); });
  }
}

// For items that are not read as chunks: the states of item_at(0) to item_at(N - 1), which stand at `position` and
// every `step` after it. One that does not exist is not read, and gives the identity.
template <int N, class R, class Step, class Exists, class ItemAt>
GRIDFOLD_DEVICE pack<state_t<R>, N> lift_items(const R& reducer, int64_t position, Step step, const Exists& exists,
                                               const ItemAt& item_at) {
  return make_pack<N>([&](int k) {
    state_t<R> one = reducer.identity();
    if (exists(k)) one = detail::lift(reducer, item_at(k), position + k * step);
    return one;
  });
}

template <rounds Rounds = rounds::many, class Lanes, class Index, class Reader, class R>
GRIDFOLD_DEVICE state_t<R> fold_any_order(const readers<Lanes, Index>& group, const Reader& reader, int batch,
                                          const R& reducer, state_t<R> state, int64_t origin) {
  // A grid requests an edge item before the chunks, and so waits for memory once. A smaller group has just read that
  // line itself.
  constexpr bool is_early = !cuda::std::is_same_v<Index, unsigned>;
  using raw = decltype(reader.edge_item(0));
  const raw early = is_early && group.rank < static_cast<Index>(reader.plan.head + reader.plan.tail)
                        ? reader.edge_item(group.rank)
                        : detail::bit_cast<raw>(zero_words<raw>());
  running_total<R, compensates<R> && Rounds == rounds::many> running(state);
  detail::each_batch<Rounds>(group, reader.plan, batch, [&](Index first, int left) {
    running.settle();
    const auto loaded = reader.template load_batch<Reader::batch>(first, group.scope_size, left);
    running.recent =
        detail::absorb_batch(reader, loaded, reducer, running.recent, first, group.scope_size, left, origin);
  });
  state = running.total();
  detail::each_edge<Rounds>(group, reader.plan, [&](Index k) {
    const auto item = detail::staged_run(reader.range, is_early && k == group.rank ? raw(early) : reader.edge_item(k));
    state = detail::absorb(reducer, state, item, origin + reader.edge_offset(k));
  });
  return state;
}

// Each warp takes one stretch of the range, and walks it a batch of consecutive chunks per lane at a time.
// Its first lane keeps the warp's total.
template <class Lanes, class Reader, class R>
GRIDFOLD_DEVICE state_t<R> fold_in_order(const readers<Lanes>& group, const Reader& reader, const R& reducer,
                                         state_t<R> state, int64_t origin) {
  const chunk_plan plan = reader.plan;
  const auto absorb_edge = [&](int64_t first, int count) {
    GRIDFOLD_NO_UNROLL
    for (int64_t k = first; k < first + count; ++k) {
      state = detail::absorb(reducer, state, detail::staged_run(reader.range, reader.range.source(reader.begin + k)),
                             origin + k);
    }
  };
  const int64_t lane = group.lanes.rank();
  const int64_t lanes = group.lanes.size();
  const int64_t per_thread = divide_up(plan.chunks, group.size);
  const int64_t end = min_of((group.rank - lane + lanes) * per_thread, plan.chunks);

  if (group.rank == 0) absorb_edge(0, plan.head);
  running_total<R> running(state);
  GRIDFOLD_NO_UNROLL
  for (int64_t first = (group.rank - lane) * per_thread; first < end; first += lanes * Reader::batch) {
    const int64_t own_first = first + lane * Reader::batch;
    const auto left = static_cast<int>(clamp<int64_t>(end - own_first, 0, Reader::batch));
    const auto loaded = reader.template load_batch<Reader::batch>(own_first, 1, left);
    const state_t<R> own =
        detail::absorb_batch(reader, loaded, reducer, reducer.identity(), own_first, 1, left, origin);
    const state_t<R> step = detail::warp_fold(group.lanes, reducer, own);
    running.settle();
    if (lane == 0) running.recent = reducer.combine(running.recent, step);
  }
  state = running.total();
  if (group.rank == group.size - 1) absorb_edge(plan.head + plan.chunks * Reader::items, plan.tail);
  return state;
}

// For a commutative reducer: the state followed by this thread's share of the `count` items from `begin`. The reducer
// sees the first at position `origin`.
template <class Lanes, class Index, class Range, class R>
GRIDFOLD_DEVICE state_t<R> absorb_range(const readers<Lanes, Index>& group, const Range& range, const R& reducer,
                                        const state_t<R>& state, int64_t begin, Index count, int64_t origin) {
  const chunk_reader<Range, within_batch<chunk_format<Range>, R::most_batch_items>> reader(range, begin, count);
  return detail::fold_any_order(group, reader, detail::spread_batch(group, reader.plan.chunks, reader.batch), reducer,
                                state, origin);
}

// This thread's state for those items, with any reducer.
template <class Index = int64_t, class Lanes, class Range, class R>
GRIDFOLD_DEVICE state_t<R> fold_range(const readers<Lanes>& group, const Range& range, const R& reducer, int64_t begin,
                                      int64_t count, int64_t origin = 0) {
  state_t<R> state = select(count == 0, detail::empty_state(reducer), reducer.identity());
  if constexpr (R::commutative) {
    detail::each_slab<Index>(group, begin, count, [&](const auto& sharers, int64_t first, Index items) {
      state = detail::absorb_range(sharers, range, reducer, state, first, items, origin + (first - begin));
    });
    return state;
  } else {
    return detail::fold_in_order(group, chunk_reader<Range>(range, begin, count), reducer, state, origin);
  }
}

} // namespace gridfold::detail
