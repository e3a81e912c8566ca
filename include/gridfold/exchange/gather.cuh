// A block's place in the grid, and how its threads share the reading of all blocks' totals.
#pragma once

#include <gridfold/fold/scope_fold.cuh>
#include <gridfold/operators/compensated.cuh>

namespace gridfold::detail {

GRIDFOLD_DEVICE uint64_t grid_blocks() { return uint64_t{gridDim.x} * gridDim.y * gridDim.z; }
GRIDFOLD_DEVICE uint64_t block_in_grid() {
  return (uint64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

// The share of `count` states that thread `rank` of `threads` takes, such that folding the shares in rank order gives
// their total. Each is await(k, request(k)), and Batch requests go out before the first is awaited.
template <int Batch, class R, class Request, class Await>
GRIDFOLD_DEVICE state_t<R> gather(unsigned rank, unsigned threads, const R& reducer, unsigned count,
                                  const Request& request, const Await& await) {
  unsigned first = rank;
  unsigned stride = threads;
  unsigned end = count;
  state_t<R> state = reducer.identity();
  if (GRIDFOLD_LIKELY(count <= stride)) {
    first = opaque(first);
    if (first < count) state = detail::bit_cast<state_t<R>>(await(first, request(first)));
    return state;
  }
  first = opaque(first);
  if constexpr (!R::commutative) {
    const unsigned share = divide_up(count, threads);
    first *= share;
    stride = 1;
    end = min_of(first + share, count);
  }
  running_total<R> running(state);
  GRIDFOLD_NO_UNROLL
  for (; first < end; first += Batch * stride) {
    decltype(request(0)) requested[Batch];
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

// By a whole block, of states that read(k) waits for.
template <int Batch, class R, class Read>
GRIDFOLD_DEVICE state_t<R> gather(const R& reducer, unsigned count, const Read& read) {
  return detail::gather<Batch>(block_scope::rank(), block_scope::size(), reducer, count, read,
                               [](unsigned, const auto& words) { return words; });
}

} // namespace gridfold::detail
