// Folds across a cluster: every block sends its total to every block's shared memory.
#pragma once

#include <gridfold/arch/cluster.cuh>
#include <gridfold/group/exchange/ordering.cuh>
#include <gridfold/group/scope_fold.cuh>

namespace gridfold::detail {

#ifdef GRIDFOLD_DETAIL_HAS_CLUSTERS

inline constexpr unsigned max_cluster_blocks = 16;

struct mailbox_buffer;
struct mailbox_barrier_buffer;

// The block's total, in its first warp.
template <ordering Order, warps Shape, class R, class Own>
GRIDFOLD_DEVICE state_t<R> total_before_fence(const R& reducer, const Own& own) {
  // A ready total passes no barrier here, and racecheck does not see that the cluster's orders the mailbox's opening.
  if constexpr (!cuda::std::is_same_v<Own, state_t<R>>) block_scope::sync();
  if constexpr (Order == ordering::barrier && Shape == warps::whole) {
    return detail::fold_after_barrier(block_scope{}, reducer, own);
  } else {
    return detail::fold_to_first_warp<Shape>(block_scope{}, reducer, own);
  }
}

// A block leaves only when all that was sent to it has landed, so it may exit straight after.
template <ordering Order, warps Shape, class R, class Own>
GRIDFOLD_DEVICE state_t<R> exchange_in_cluster(const R& reducer, const Own& own, unsigned self, unsigned blocks) {
  constexpr int words = word_count<state_t<R>>;
  constexpr bool barrier = Order == ordering::barrier;
  auto* totals = block_scope::scratch<mailbox_buffer, state_t<R>, max_cluster_blocks>();
  const mailbox box{block_scope::scratch<mailbox_barrier_buffer, uint64_t>()};
  const unsigned rank = block_scope::rank();

  if (rank == 0) box.open();
  __cluster_barrier_arrive_relaxed();
  state_t<R> state = detail::total_before_fence<Order, Shape>(reducer, own);
  // One fence releases the whole block's writes. It is slow, so the last warp makes it while the first exchanges.
  if (barrier && rank + warp_size >= block_scope::size()) cluster_fence();
  // Every block has started and opened its mailbox. A relaxed arrival orders no read, but the last call's totals have
  // been read: what they were folded to passed a block barrier before the arrival.
  __cluster_barrier_wait();

  for (unsigned block = rank; block < blocks; block += block_scope::size()) {
    const words_of<state_t<R>> message = detail::to_words(state);
    GRIDFOLD_UNROLL
    for (int k = 0; k < words; ++k) {
      box.send(block, reinterpret_cast<uint32_t*>(totals + self) + k, message[k]);
    }
    if (Shape == warps::whole) break; // a warp has a lane for every block
  }
  if (barrier) __cluster_barrier_arrive_relaxed();

  if constexpr ((summarizes<R> || (uses_redux<R> && words > 1)) &&
                Shape == warps::whole) { // a warp merges these sooner than a thread
    if (rank == 0) box.wait(blocks * words * 4);
    if (rank < warp_size) {
      __syncwarp(); // the totals have landed
      state = detail::warp_fold(full_warp{}, reducer,
                                select(rank < blocks, totals[rank % max_cluster_blocks], reducer.identity()));
    }
  } else if (rank == 0) {
    box.wait(blocks * words * 4);
    constexpr int batch = is_small<R> ? 8 : 1;
    state = detail::fold_slots<batch>(reducer, totals, 0, blocks);
    GRIDFOLD_NO_UNROLL
    for (unsigned first = batch; first < blocks; first += batch) {
      state = reducer.combine(state, detail::fold_slots<batch>(reducer, totals, first, blocks));
    }
  }
  if (barrier && rank == 0) box.close(); // while the fence lasts
  state = broadcast_first(block_scope{}, state);
  if (!barrier && rank == 0) box.close();
  if (barrier) __cluster_barrier_wait(); // every block has fenced
  return state;
}

template <ordering Order, class R, class Own>
GRIDFOLD_COLD state_t<R> unusual_cluster_fold(R reducer, Own own, unsigned self, unsigned blocks) {
  if (blocks == 1)
    return broadcast_first(block_scope{}, detail::fold_to_first_warp<warps::any>(block_scope{}, reducer, own));
  return detail::exchange_in_cluster<Order, warps::any>(reducer, own, self, blocks);
}

template <ordering Order, class Cluster, class R, class Own>
GRIDFOLD_DEVICE state_t<R> cluster_fold(const Cluster& cluster, const R& reducer, const Own& own) {
  if (GRIDFOLD_UNLIKELY(!all_of(has_whole_warps(block_scope{}), cluster.num_blocks() > 1))) {
    return detail::unusual_cluster_fold<Order>(reducer, own, cluster.block_rank(), cluster.num_blocks());
  }
  return detail::exchange_in_cluster<Order, warps::whole>(reducer, own, cluster.block_rank(), cluster.num_blocks());
}

#else

template <ordering Order, class Cluster, class R, class Own>
GRIDFOLD_DEVICE state_t<R> cluster_fold(const Cluster& cluster, const R& reducer, const Own& own) = delete;

#endif

} // namespace gridfold::detail
