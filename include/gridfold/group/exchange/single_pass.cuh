// Folds across a grid in an ordinary launch: the last block to start collects the totals of all.
#pragma once

#include <gridfold/group/exchange/gather.cuh>
#include <gridfold/group/exchange/single_pass_protocol.cuh>
#include <gridfold/group/exchange/tuning.cuh>

namespace gridfold::detail {

// Blocks that each leave a row of `width` totals in the slots from `first_slot`, one of which is `column`. The
// collector shares the reading of that column among `threads` threads, of which this is `rank`. The first of them holds
// the block's own total.
struct collected_column {
  size_t first_slot;
  unsigned column, width;
  unsigned rank, threads;
};

// One block's part in a collection. Making it takes the ticket, so make it before the block's own work.
class collection {
 public:
  GRIDFOLD_DEVICE collection(workspace_layout layout, uint32_t& tickets, unsigned blocks)
      : layout_(layout), blocks_(blocks) {
    if (all_of(blocks_ > 1, block_scope::rank() == 0)) ticket_ = take_ticket(tickets, blocks_);
  }

  // Every thread of block `block`, where there are several. It leaves the block's totals in the slots, and is a
  // barrier. True in the collector.
  template <class State>
  [[nodiscard]] GRIDFOLD_DEVICE bool leave(unsigned block, const collected_column& at, const State& total) const {
    if (at.rank == 0) slots(at).leave(block * at.width + at.column, detail::to_words(total));
    return collects();
  }

  // Every thread of the collector. Gives its share of its column.
  template <class R>
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> collect(const R& reducer, const collected_column& at) const {
    constexpr int words = word_count<state_t<R>>;
    const auto index_of = [&](unsigned block) { return block * at.width + at.column; };
    return detail::gather<(words <= 3 ? tuning::collected_states : 1)>(
        at.rank, at.threads, reducer, blocks_,
        [&](unsigned block) { return slots(at).template peek<words>(index_of(block)); },
        [&](unsigned block, const auto& seen) { return slots(at).take(index_of(block), seen); });
  }

  // A barrier, after which the shared memory of the block's own fold is free. True in the collector.
  [[nodiscard]] GRIDFOLD_DEVICE bool collects() const { return block_scope::sync_any(ticket_ == blocks_ - 1); }

  [[nodiscard]] GRIDFOLD_DEVICE workspace_layout layout() const { return layout_; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned blocks() const { return blocks_; }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE marked_slots slots(const collected_column& at) const {
    return {layout_, at.first_slot, blocks_ * at.width};
  }

  workspace_layout layout_;
  unsigned blocks_;
  unsigned ticket_ = 0; // only the first thread's can be the last
};

// A collection of one total from each of the grid's blocks.
template <warps Shape>
class single_pass {
 public:
  GRIDFOLD_DEVICE explicit single_pass(workspace_layout layout)
      : collection_(layout, layout.header().ticket[0], static_cast<unsigned>(grid_blocks())) {}

  // Folds what every thread brings. True in the one thread whose `total` has been set.
  // The order of the fold does not depend on which block collects.
  template <class R, class Own>
  GRIDFOLD_DEVICE bool fold(const R& reducer, const Own& own, state_t<R>& total) const {
    if constexpr (has_radix_key<R>) { // keys all the way, rather than there and back at each level
      auto key = key_form<R>::encode(own);
      const bool last = fold(key_form<R>::reducer_of(reducer), key_form<R>::encode(own), key);
      total = key_form<R>::decode(key);
      return last;
    } else {
      total = detail::final_block_fold<Shape>(reducer, own);
      if (collection_.blocks() > 1) {
        const auto block = static_cast<unsigned>(block_in_grid());
        if constexpr (R::has_own_folds) {
          if (!own_folds<R>::collect(collection_, block, total)) return false;
        } else {
          const collected_column at{0, 0, 1, block_scope::rank(), block_scope::size()};
          if (!collection_.leave(block, at, total)) return false;
          total = detail::final_block_fold<Shape>(reducer, collection_.collect(reducer, at));
        }
      }
      block_scope::sync(); // the first warp is done with the shared totals
      return block_scope::rank() == 0;
    }
  }

 private:
  collection collection_;
};

} // namespace gridfold::detail
