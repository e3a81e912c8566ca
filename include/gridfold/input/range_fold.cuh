// Reads a range with a group of threads, leaving each thread one state. Folding those in rank order gives the total.
#pragma once

#include <gridfold/group/scope_fold.cuh>
#include <gridfold/input/reader.cuh>
#include <gridfold/operators/compensated.cuh>
#include <gridfold/operators/runs.cuh>

namespace gridfold::detail {

// A thread's place in the group that reads. `lanes` are the group's threads in this warp; their ranks are consecutive.
template <class Lanes, class Index = int64_t>
struct readers {
  Index rank;
  Index size;
  int scope_rank; // the same, among the group's threads in this scope
  int scope_size;
  Lanes lanes;
};

template <class Lanes>
GRIDFOLD_DEVICE readers<Lanes> lane_readers(const Lanes& lanes) {
  return {lanes.rank(), lanes.size(), static_cast<int>(lanes.rank()), static_cast<int>(lanes.size()), lanes};
}

// Scope `index` of `count` that are alike.
template <warps Shape, class Scope>
GRIDFOLD_DEVICE readers<warp_lanes<Shape>> scope_readers(const Scope& scope, uint64_t index, uint64_t count) {
  return {static_cast<int64_t>(index * scope.size() + scope.rank()), static_cast<int64_t>(count * scope.size()),
          static_cast<int>(scope.rank()), static_cast<int>(scope.size()), own_lanes<Shape>(scope)};
}

// The same for blocks of one dimension, whole warps and up to max_int_items, with half the instructions and fewer
// registers.
GRIDFOLD_DEVICE readers<full_warp, int> plain_readers(unsigned block, unsigned blocks) {
  return {static_cast<int>(block * blockDim.x + threadIdx.x),
          static_cast<int>(blocks * blockDim.x),
          static_cast<int>(threadIdx.x),
          static_cast<int>(blockDim.x),
          {}};
}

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
  } else if constexpr (summarizes<R> && Batch * run::size > 1) {
    pack<words_of<run>, Batch> staged{}; // the runs are visited more than once, and the stages may run only once
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (k * stride < left) staged[k] = detail::to_words(reader.unpack(loaded[k]));
    }
    return detail::absorb_runs<so_far::some_items>(reducer, state, [&](const auto& take) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        if (k * stride < left) take(detail::bit_cast<run>(staged[k]), position + k * stride * Reader::items);
      }
    });
  } else {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (k * stride < left)
        state = detail::absorb(reducer, state, reader.unpack(loaded[k]), position + k * stride * Reader::items);
    }
    return state;
  }
}

template <class Range, class R>
GRIDFOLD_DEVICE state_t<R> absorb_raw(const Range& range, const R& reducer, const state_t<R>& state,
                                      const raw_t<Range>& raw, int64_t position) {
  return detail::absorb(reducer, state, pack<staged_t<Range>, 1>{{range.stage(raw)}}, position);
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

template <class R, int N>
GRIDFOLD_DEVICE state_t<R> absorb_states(const R& reducer, const state_t<R>& state, const pack<state_t<R>, N>& later) {
  return detail::fast_combine(reducer, state, detail::fold_tree<N>(reducer, [&](int k) { return later[k]; }));
}

// A short range gets short batches, to spread it over the threads.
GRIDFOLD_DEVICE int spread_batch(int64_t chunks, int64_t threads, int most) {
  return min_of(chunks > 2 * threads ? 4 : 1 + (chunks > threads ? 1 : 0), most);
}

// With one round, the group is large enough for each thread to take at most one batch.
enum class rounds : unsigned char { one, many };

// The threads take turns at the chunks, `batch` at once, and at the edge items. A scope's batch is contiguous in
// memory, which DRAM serves best.
template <rounds Rounds = rounds::many, class Lanes, class Index, class Reader, class R>
GRIDFOLD_DEVICE state_t<R> fold_any_order(const readers<Lanes, Index>& group, const Reader& reader, int batch,
                                          const R& reducer, state_t<R> state, int64_t origin) {
  using raw = raw_t<cuda::std::decay_t<decltype(reader.range)>>;
  const chunk_plan plan = reader.plan;
  const auto chunks = static_cast<Index>(plan.chunks);
  const int edge_items = plan.head + plan.tail;

  // An edge item is requested before the chunks and used after them, so that a short range waits for memory once.
  words_of<raw> early{};
  if (group.rank < edge_items)
    early = detail::to_words(reader.range.source(reader.begin + reader.edge_offset(group.rank)));

  const int scope_chunks = batch * group.scope_size;
  running_total<R, compensates<R> && Rounds == rounds::many> running(state);
  GRIDFOLD_NO_UNROLL
  for (Index first = (group.rank - group.scope_rank) * batch + group.scope_rank; first < chunks;
       first += batch * group.size) {
    const auto left = static_cast<int>(min_of<Index>(chunks - first, scope_chunks));
    __builtin_assume(left > 0);
    running.settle();
    const auto loaded = reader.template load_batch<Reader::batch>(first, group.scope_size, left);
    running.recent =
        detail::absorb_batch(reader, loaded, reducer, running.recent, first, group.scope_size, left, origin);
    if constexpr (Rounds == rounds::one) break;
  }
  state = running.total();

  GRIDFOLD_NO_UNROLL
  for (Index k = group.rank; k < edge_items; k += group.size) {
    if (k != group.rank) early = detail::to_words(reader.range.source(reader.begin + reader.edge_offset(k)));
    state =
        detail::absorb_raw(reader.range, reducer, state, detail::bit_cast<raw>(early), origin + reader.edge_offset(k));
    if constexpr (Rounds == rounds::one) break;
  }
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
      state = detail::absorb_raw(reader.range, reducer, state, reader.range.source(reader.begin + k), origin + k);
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

// This thread's state for the `count` items from `begin`. The reducer sees the first at position `origin`.
template <class Lanes, class Range, class R>
GRIDFOLD_DEVICE state_t<R> fold_range(const readers<Lanes>& group, const Range& range, const R& reducer, int64_t begin,
                                      int64_t count, int64_t origin = 0) {
  const chunk_reader<Range> reader(range, begin, count);
  const state_t<R> start = select(count == 0, detail::empty_state(reducer), reducer.identity());
  if constexpr (R::commutative) {
    const int batch = spread_batch(reader.plan.chunks, group.size, reader.batch);
    return detail::fold_any_order(group, reader, batch, reducer, start, origin);
  } else {
    return detail::fold_in_order(group, reader, reducer, start, origin);
  }
}

} // namespace gridfold::detail
