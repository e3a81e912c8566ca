// Reads a range with a group of threads, leaving each thread one state. Folding those in rank order gives the total.
#pragma once

#include <gridfold/fold/scope_fold.cuh>
#include <gridfold/operators/compensated.cuh>
#include <gridfold/operators/runs.cuh>
#include <gridfold/ranges/reader.cuh>

namespace gridfold::detail {

// A thread's place in the group that reads. `lanes` are the group's threads in this warp; their ranks are consecutive.
template <class Lanes, class Index = int64_t>
struct readers {
  Index rank;
  Index size;
  int block_rank; // the same, among the group's threads in this block
  int block_size;
  Lanes lanes;
};

template <class Lanes>
GRIDFOLD_DEVICE readers<Lanes> lane_readers(const Lanes& lanes) {
  return {lanes.rank(), lanes.size(), static_cast<int>(lanes.rank()), static_cast<int>(lanes.size()), lanes};
}

// Block `block` of `blocks`.
template <class Lanes>
GRIDFOLD_DEVICE readers<Lanes> block_readers(uint64_t block, uint64_t blocks, const Lanes& lanes) {
  return {static_cast<int64_t>(block * block_size() + rank_in_block()), static_cast<int64_t>(blocks * block_size()),
          static_cast<int>(rank_in_block()), static_cast<int>(block_size()), lanes};
}

// The same for one dimension, whole warps and up to max_int_items, with half the instructions and fewer registers.
GRIDFOLD_DEVICE readers<full_warp, int> plain_readers(unsigned block, unsigned blocks) {
  return {static_cast<int>(block * blockDim.x + threadIdx.x),
          static_cast<int>(blocks * blockDim.x),
          static_cast<int>(threadIdx.x),
          static_cast<int>(blockDim.x),
          {}};
}

// Absorbs the chunks first, first + stride, ...: a batch of them, or those within `left` of the first. Only an
// operator that keeps order may have none. All loads go out before any is used.
template <int Batch, class Reader, class R>
GRIDFOLD_DEVICE state_t<R> absorb_batch(const Reader& reader, const R& reducer, state_t<R> state, int64_t first,
                                        int stride, int left, int64_t origin) {
  typename Reader::loaded loaded[Batch]{}; // left unset, they would hold their registers all through the caller's loop
  const auto place = reader.place(first);
  GRIDFOLD_UNROLL
  for (int k = 0; k < Batch; ++k) {
    if (k * stride < left) reader.load(place + k * stride * Reader::items, loaded[k]);
  }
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

// With one round, the group is large enough for each thread to take at most one batch.
enum class rounds : unsigned char { one, many };

// The threads take turns at the chunks, `batch` at once, and at the edge items. A block's batch is contiguous in
// memory, which DRAM serves best.
template <rounds Rounds = rounds::many, class Lanes, class Index, class Reader, class R>
GRIDFOLD_DEVICE state_t<R> fold_any_order(const readers<Lanes, Index>& group, const Reader& reader, int batch,
                                          const R& reducer, state_t<R> state, int64_t origin) {
  using raw = raw_t<cuda::std::decay_t<decltype(reader.range)>>;
  const chunk_plan plan = reader.plan;
  const auto chunks = static_cast<Index>(plan.chunks);
  const int edge_items = plan.head + plan.tail;
  const auto offset_of = [&](Index k) { return k < plan.head ? k : k + chunks * Reader::items; };

  // An edge item is requested before the chunks and used after them, so that a short range waits for memory once.
  words_of<raw> early{};
  if (group.rank < edge_items) early = detail::to_words(reader.range.source(reader.begin + offset_of(group.rank)));

  const int block_chunks = batch * group.block_size;
  running_total<R, compensates<R> && Rounds == rounds::many> running(state);
  GRIDFOLD_NO_UNROLL
  for (Index first = (group.rank - group.block_rank) * batch + group.block_rank; first < chunks;
       first += batch * group.size) {
    const auto left = static_cast<int>(min_of<Index>(chunks - first, block_chunks));
    __builtin_assume(left > 0);
    running.settle();
    running.recent =
        detail::absorb_batch<Reader::batch>(reader, reducer, running.recent, first, group.block_size, left, origin);
    if constexpr (Rounds == rounds::one) break;
  }
  state = running.total();

  GRIDFOLD_NO_UNROLL
  for (Index k = group.rank; k < edge_items; k += group.size) {
    if (k != group.rank) early = detail::to_words(reader.range.source(reader.begin + offset_of(k)));
    state = detail::absorb_raw(reader.range, reducer, state, detail::bit_cast<raw>(early), origin + offset_of(k));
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
    const state_t<R> own = detail::absorb_batch<Reader::batch>(
        reader, reducer, reducer.identity(), own_first, 1,
        static_cast<int>(clamp<int64_t>(end - own_first, 0, Reader::batch)), origin);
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
    const int64_t chunks = reader.plan.chunks; // a short range gets short batches, to spread it
    const int batch = chunks > 2 * group.size ? 4 : 1 + (chunks > group.size ? 1 : 0);
    return detail::fold_any_order(group, reader, min_of(batch, int{reader.batch}), reducer, start, origin);
  } else {
    return detail::fold_in_order(group, reader, reducer, start, origin);
  }
}

} // namespace gridfold::detail
