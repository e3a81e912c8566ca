// A block's place in the grid, and how its threads share the reading of all blocks' totals.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/group/exchange/tuning.cuh>
#include <gridfold/group/scope_fold.cuh>
#include <gridfold/operators/compensated.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

GRIDFOLD_DEVICE uint64_t grid_blocks() { return uint64_t{gridDim.x} * gridDim.y * gridDim.z; }
GRIDFOLD_DEVICE uint64_t block_in_grid() {
  return (uint64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

// For states that a request gives as they are.
struct as_requested {
  template <class Words>
  GRIDFOLD_DEVICE Words operator()(unsigned, const Words& words) const {
    return words;
  }
};

// Which of `count` states a thread takes, such that folding the threads' shares in rank order gives their total.
struct share_of_states {
  unsigned first, stride, end;
};

template <class R>
GRIDFOLD_DEVICE share_of_states share_for(unsigned rank, unsigned threads, unsigned count) {
  if constexpr (R::commutative) {
    return {rank, threads, count};
  } else {
    const unsigned each = divide_up(count, threads);
    return {rank * each, 1, min_of((rank + 1) * each, count)};
  }
}

// The total of a thread's share. Each state is await(k, request(k)), and Batch requests go out before the first is
// awaited.
template <int Batch, class R, class Request, class Await = as_requested>
GRIDFOLD_DEVICE state_t<R> gather(unsigned rank, unsigned threads, const R& reducer, unsigned count,
                                  const Request& request, const Await& await = {}) {
  state_t<R> state = reducer.identity();
  if (!is_large_state<R> && GRIDFOLD_LIKELY(count <= threads)) {
    const unsigned own = opaque(rank);
    if (own < count) state = detail::bit_cast<state_t<R>>(await(own, request(own)));
    return state;
  }
  const auto [start, stride, end] = share_for<R>(opaque(rank), threads, count);
  running_total<R> running(state);
  GRIDFOLD_NO_UNROLL
  for (unsigned first = start; first < end; first += Batch * stride) {
    decltype(request(0)) requested[Batch]{}; // or those left out would hold registers throughout the kernel
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (first + k * stride < end) requested[k] = request(first + k * stride);
    }
    running.settle();
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (first + k * stride < end)
        running.recent =
            reducer.combine(running.recent, detail::bit_cast<state_t<R>>(await(first + k * stride, requested[k])));
    }
  }
  return running.total();
}

template <bool IsStarted>
struct gathered_totals_buffer;

// Gives every thread of a block of whole warps the total of the shares that its first `holders` threads have gathered,
// each by share_of(). It is a barrier, before which every thread calls meanwhile().
//
// Small totals have a buffer of their own, so they need only some barrier since the last call. Large ones take the
// place of the warps' totals, which the first warp must be done with. A started call has its own small buffer, since
// its wait may come straight after a call on another workspace.
template <bool IsStarted = false, bool OneWarpIsLikely = false, class R, class ShareOf, class Meanwhile>
GRIDFOLD_DEVICE state_t<R> fold_shares(const R& reducer, unsigned holders, const ShareOf& share_of,
                                       const Meanwhile& meanwhile) {
  using buffer = cuda::std::conditional_t<word_count<state_t<R>> <= tuning::max_tagged_words,
                                          gathered_totals_buffer<IsStarted>, warp_totals_buffer>;
  auto* totals = block_scope::scratch<buffer, total_slot<R>, max_block_warps>();
  const unsigned rank = block_scope::rank(), lane = rank % warp_size;
  const unsigned count = divide_up(holders, warp_size);
  if (in_warps_below<warps::whole, R>(rank, holders)) {
    const state_t<R> share = share_of();
    __syncwarp();
    const state_t<R> total = detail::fold_to_first_lane(full_warp{}, reducer, share);
    if (lane == 0) totals[rank / warp_size] = total_slot<R>{total};
  }
  meanwhile();
  block_scope::sync(); // the totals are written
  if (OneWarpIsLikely && count == 1) return totals[0];
  if (is_small_and_quick<R> ||
      (rakes<R> && block_scope::size() <= tuning::raked_states)) // every warp finishes by itself
    return detail::fold_warp_totals(reducer, totals, lane, count);
  state_t<R> total = reducer.identity();
  if (in_warps_below<warps::whole, R>(rank, 1)) total = detail::fold_warp_totals(reducer, totals, lane, count);
  return broadcast_first(block_scope{}, total);
}

// Spread totals that blocks leave in one half of the dirty slots, one after another. Lanes move an element each.
template <class R>
class spread_totals {
  using element = first_leaf_t<R>;
  static constexpr unsigned width = totals_table<R>::width, words = word_count<state_t<element>>;

 public:
  GRIDFOLD_DEVICE spread_totals(workspace_layout layout, unsigned half) : layout_(layout), half_(half) {}

  // The block's first warp, whose total fold_spread() has given.
  GRIDFOLD_DEVICE void write(unsigned place, const totals_table<R>& total) const {
    __syncwarp(); // the total is written
    each_column([&](unsigned column) { write(place, column, total.at(column)); });
  }

  // The block's first warp folds `count` totals from `first` into another place.
  GRIDFOLD_DEVICE void fold_into(unsigned place, unsigned first, unsigned count) const {
    each_column([&](unsigned column) { write(place, column, gather_column(column, first, count, 0, 1)); });
  }

  // Every thread of the block, as fold_spread_rows(). They share the columns, and the `count` totals from `first`.
  template <warps Shape>
  [[nodiscard]] GRIDFOLD_DEVICE totals_table<R> fold(const R& reducer, unsigned first, unsigned count) const {
    const unsigned rows = clamp(block_scope::size() / width, 1U, max_block_warps);
    return detail::fold_spread_rows<Shape>(block_scope{}, reducer, rows, [&](const auto& table) {
      GRIDFOLD_NO_UNROLL
      for (unsigned task = opaque(block_scope::rank()); task < rows * width; task += block_scope::size())
        table.set(task, gather_column(task % width, first, count, task / width, rows));
    });
  }

 private:
  template <class F>
  GRIDFOLD_DEVICE static void each_column(const F& f) {
    GRIDFOLD_NO_UNROLL
    for (unsigned column = block_scope::rank(); column < width; column += min_of(block_scope::size(), warp_size))
      f(column);
  }

  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<uint32_t> word_of(unsigned place, unsigned column, int k) const {
    return global_atomic(layout_.dirty(half_, (place * words + k) * width + column));
  }

  GRIDFOLD_DEVICE void write(unsigned place, unsigned column, const state_t<element>& value) const {
    const auto message = detail::to_words(value);
    GRIDFOLD_UNROLL
    for (unsigned k = 0; k < words; ++k) {
      word_of(place, column, k).store(message[k]);
    }
  }

  [[nodiscard]] GRIDFOLD_DEVICE state_t<element> gather_column(unsigned column, unsigned first, unsigned count,
                                                               unsigned rank, unsigned sharers) const {
    constexpr int batch = clamp(tuning::words_in_flight / words, 1U, max_of(width / 3, 5U));
    return detail::gather<batch>(rank, sharers, element{}, count, [&](unsigned k) {
      return make_pack<words>([&](int j) { return word_of(first + k, column, j).load(); });
    });
  }

  workspace_layout layout_;
  unsigned half_;
};

} // namespace gridfold::detail
