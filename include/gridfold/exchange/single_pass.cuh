// Folds across a grid in an ordinary launch: the last block to start collects the totals of all.
#pragma once

#include <gridfold/exchange/gather.cuh>
#include <gridfold/exchange/single_pass_protocol.cuh>
#include <gridfold/exchange/tuning.cuh>

namespace gridfold::detail {

// One block's part in a collection. Making it takes the ticket, so make it before the block's own work.
template <warps Shape>
class single_pass {
 public:
  GRIDFOLD_DEVICE explicit single_pass(workspace_layout layout)
      : single_pass(layout, static_cast<unsigned>(grid_blocks())) {}

  // Among the grid's first `blocks` blocks.
  GRIDFOLD_DEVICE single_pass(workspace_layout layout, unsigned blocks) : layout_(layout), blocks_(blocks) {
    if (all_of(blocks_ > 1, rank_in_block() == 0)) ticket_ = take_ticket(layout.header().ticket[0], blocks_);
  }

  // Folds what every thread brings. True in the one thread whose `total` has been set.
  // The order of the fold does not depend on which block collects.
  template <class R, class Own>
  GRIDFOLD_DEVICE bool fold(const R& reducer, const Own& own, state_t<R>& total) const {
    if constexpr (has_key<R>) { // keys all the way, rather than there and back at each level
      state_t<typename keys<R>::reducer> key;
      const bool last = fold(typename keys<R>::reducer{}, keys<R>::encode(own), key);
      total = keys<R>::decode(key);
      return last;
    } else {
      return fold_states(reducer, own, total);
    }
  }

 private:
  template <class R, class Own>
  GRIDFOLD_DEVICE bool fold_states(const R& reducer, const Own& own, state_t<R>& total) const {
    total = to_first_warp(reducer, own);
    if (blocks_ > 1) {
      if constexpr (R::kind == family::exact) {
        if (!collect_exact<R>(total)) return false;
      } else {
        const partial_slots slots(layout_, 0, blocks_);
        if (rank_in_block() == 0) slots.leave(block(), detail::to_words(total));
        if (!collects()) return false;
        constexpr int words = word_count<state_t<R>>;
        constexpr int batch = words <= 3 ? tuning::collected_states : 1;
        total = to_first_warp(reducer, detail::gather<batch>(
                                           reducer, blocks_, [&](unsigned from) { return slots.peek<words>(from); },
                                           [&](unsigned from, const auto& seen) { return slots.take(from, seen); }));
      }
    }
    __syncthreads(); // the first warp is done with the shared totals
    return rank_in_block() == 0;
  }

  [[nodiscard]] GRIDFOLD_DEVICE static unsigned block() { return static_cast<unsigned>(block_in_grid()); }

  // A barrier, after which the shared totals are free.
  [[nodiscard]] GRIDFOLD_DEVICE bool collects() const { return __syncthreads_or(ticket_ == blocks_ - 1) != 0; }

  template <class R, class Own>
  GRIDFOLD_DEVICE static state_t<R> to_first_warp(const R& reducer, const Own& own) {
    if constexpr (Shape == warps::whole) {
      return detail::fold_to_first_warp<warps::whole>(reducer, own);
    } else {
      return detail::fold_to_first_warp(reducer, own);
    }
  }

  // The words of the unrounded sums go through shared memory, so that a thread can carry each.
  template <class R>
  GRIDFOLD_DEVICE bool collect_exact(state_t<R>& total) const {
    using unrounded = exact_state<typename R::real>;
    auto& staged = *shared_array<buffer::counted_sums, unrounded, 1>();
    const counted_sums sums(layout_, unrounded::size, blocks_);
    if (rank_in_block() == 0) staged = unrounded_state(total);
    const bool collecting = collects();
    GRIDFOLD_NO_UNROLL
    for (unsigned k = rank_in_block(); k < unrounded::size; k += block_size()) {
      sums.add(block(), k, static_cast<uint32_t>(staged.words[k]));
      if (collecting) staged.words[k] = static_cast<int64_t>(sums.take(k));
    }
    if (!collecting) return false;
    __syncthreads(); // the sums are staged
    if (rank_in_block() == 0) total = carried(staged);
    return true;
  }

  workspace_layout layout_;
  unsigned blocks_;
  unsigned ticket_ = 0; // only the first thread's can be the last
};

} // namespace gridfold::detail
