// A single pass for the library's own kernels, whose blocks are few and long: they all meet at once, and every thread
// of the last to start collects.
#pragma once

#include <gridfold/group/exchange/gather.cuh>
#include <gridfold/group/exchange/meeting.cuh>

namespace gridfold::detail {

// Leaves the total of a block of whole warps in the first. A large state's fold is compiled only once.
template <class R, class Own>
GRIDFOLD_DEVICE state_t<R> final_block_fold(const R& reducer, const Own& own) {
  if constexpr (is_large_state<R> && !folds_spread<R> && cuda::std::is_same_v<Own, state_t<R>>) {
    return detail::cold_fold_to_first_warp<warps::whole>(block_scope{}, reducer, own);
  } else {
    return detail::fold_to_first_warp<warps::whole>(block_scope{}, reducer, own);
  }
}

// Blocks that each leave a row of `width` totals in the slots from `first_slot`, one of which is `column`. The
// collector shares the reading of that column among `threads` threads, of which this is `rank`. The first of them holds
// the block's own total.
struct collected_column {
  size_t first_slot;
  unsigned column, width;
  unsigned rank, threads;
};

// The part of block `block` of `blocks` in a collection. Making it takes the ticket, so make it before the block's own
// work.
template <class State>
class collection {
  static constexpr int words = word_count<State>;
  using meeting = meetings<kernel_of::library, word, words>;

 public:
  GRIDFOLD_DEVICE collection(workspace_layout layout, word& counter, unsigned block, unsigned blocks)
      : layout_(layout), counter_(counter), block_(block), blocks_(blocks) {
    if (!all_of(blocks_ > 1, block_scope::rank() == 0)) return;
    ticket_ = meeting::take_ticket(for_first_thread(counter), block);
    last_ticket_ = meeting::last_ticket(block, blocks);
  }

  // Every thread. It leaves the block's totals in the slots, and is a barrier. True in the collector.
  [[nodiscard]] GRIDFOLD_DEVICE bool leave(const collected_column& at, const State& total) const {
    if (at.rank == 0) {
      const words_of<State> own = detail::to_words(total);
      GRIDFOLD_UNROLL
      for (int k = 0; k < words; ++k) {
        meeting::post(slot_of(at, block_, k), own[k]);
      }
    }
    const bool is_last = all_of(block_scope::rank() == 0, meeting::earlier_than(ticket_) >= blocks_ - 1);
    require_clean<kernel_of::library>(!all_of(is_last, ticket_ != last_ticket_));
    return block_scope::sync_any(is_last);
  }

  // Every thread of the collector. Gives its share of its column.
  template <class R>
  [[nodiscard]] GRIDFOLD_DEVICE State collect(const R& reducer, const collected_column& at) const {
    const auto slots_of = [&](unsigned block) { return [&, block](int k) -> word& { return slot_of(at, block, k); }; };

    bool is_clean = true;
    const State share = detail::gather<(words <= 3 ? tuning::collected_states : 1)>(
        at.rank, at.threads, reducer, blocks_,
        [&](unsigned block) { return meeting::template peek<words>(slots_of(block)); },
        [&](unsigned block, const auto& seen) {
          words_of<State> taken;
          is_clean &= meeting::template take<clearing::by_store>(slots_of(block), words, taken, seen);
          return taken;
        });
    require_clean<kernel_of::library>(is_clean);
    return share;
  }

  // Every thread of the collector, after a block barrier that follows collect().
  GRIDFOLD_DEVICE void close() const {
    if (all_of(blocks_ > 1, block_scope::rank() == block_scope::size() - 1)) meeting::close(counter_, blocks_);
  }

  // All those steps for one total of each block, from what every thread brings. True in the one thread whose `total`
  // has been set. The order of the fold does not depend on which block collects.
  template <class R, class Own>
  GRIDFOLD_DEVICE bool fold(const R& reducer, const Own& own, state_t<R>& total, size_t first_slot = 0) const {
    using keys = key_form<R>; // all the way, rather than there and back at each level
    const auto folded = keys::reducer_of(reducer);
    State sum = detail::final_block_fold(folded, keys::encode(own));
    if (blocks_ > 1) {
      const collected_column at{first_slot, 0, 1, block_scope::rank(), block_scope::size()};
      if (!leave(at, sum)) return false;
      sum = detail::final_block_fold(folded, collect(folded, at));
      close();
    }
    total = keys::decode(sum);
    return block_scope::rank() == 0;
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE word& slot_of(const collected_column& at, unsigned block, int k) const {
    return layout_.clean(at.first_slot + size_t{blocks_ * at.width} * k + (block * at.width + at.column));
  }

  workspace_layout layout_;
  word& counter_;
  unsigned block_, blocks_;
  word ticket_ = 0, last_ticket_ = 0; // in the first thread
};

// The collection of a whole grid of one dimension, for R.
template <class R>
GRIDFOLD_DEVICE collection<state_t<key_reducer_t<R>>> grid_collection(workspace_layout layout) {
  return {layout, grid_ticket(layout), blockIdx.x, gridDim.x};
}

// The same fold for a state that is spread. One SM would take long to read and clear so many posts, so the blocks write
// plain words, and take their tickets after those. The collector's threads then share the rows and the columns.
template <class R>
GRIDFOLD_DEVICE bool collect_spread(workspace_layout layout, const R& reducer, const state_t<R>& own,
                                    state_t<R>& total) {
  using keys = key_form<R>;
  using folded = key_reducer_t<R>;
  using meeting = meetings<kernel_of::library, word, word_count<state_t<folded>>>;
  const folded folder = keys::reducer_of(reducer);
  auto result = detail::fold_spread(block_scope{}, folder, keys::encode(own));
  const unsigned rank = threadIdx.x;
  if (gridDim.x > 1) {
    const spread_totals<folded> totals(layout, 0);
    bool is_last = false;
    if (rank < warp_size) {
      totals.write(blockIdx.x, result);
      __syncwarp(); // the ticket comes after every lane's words
    }
    if (rank == 0) {
      word& counter = grid_ticket(layout);
      const word ticket = meeting::template take_ticket<memory_order::acq_rel>(for_first_thread(counter), blockIdx.x);
      is_last = meeting::earlier_than(ticket) >= gridDim.x - 1;
      require_clean<kernel_of::library>(!all_of(is_last, ticket != meeting::last_ticket(blockIdx.x, gridDim.x)));
    }
    if (!block_scope::sync_any(is_last)) return false;
    result = totals.template fold<warps::whole>(folder, 0, gridDim.x);
    if (rank == blockDim.x - 1) meeting::close(grid_ticket(layout), gridDim.x);
  }
  if (rank >= warp_size) return false;
  __syncwarp(); // the total is written
  total = keys::decode(result.first_row());
  return rank == 0;
}

} // namespace gridfold::detail
