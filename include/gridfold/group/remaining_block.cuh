// The fold of a block whose threads need no result, and may have returned before the call. One warp finishes
// it, and the others go on at once.
#pragma once

#include <gridfold/group/scope.cuh>
#include <gridfold/group/totals_table.cuh>

namespace gridfold::detail {

struct remaining_totals_buffer;

// The threads of a block that have not returned. Every one of them makes this, which is a barrier: so the last call's
// leaders are done with the table.
class remaining_block {
 public:
  GRIDFOLD_DEVICE remaining_block() : threads_(block_scope::sync_count(true)) {}

  // For a block that is known to have all its threads, in whole warps, and to make one call.
  GRIDFOLD_DEVICE explicit remaining_block(full_warp) : threads_(block_scope::size()), is_known_(true) {}

  // For an input that the threads share out among themselves.
  GRIDFOLD_DEVICE void require_all() const {
    if (GRIDFOLD_UNLIKELY(threads_ != block_scope::size())) {
      fail(
          "gridfold: only %lld of a block's %lld threads made this call. Threads may return before it only if each "
          "brings its own value, and not a range or held items\n",
          threads_, block_scope::size());
    }
  }

  // Gives f(lanes, row, rows) in each warp that has threads left, where `row` numbers those warps.
  template <class F>
  GRIDFOLD_DEVICE auto in_each_warp(const F& f) const {
    const unsigned warp = block_scope::rank() / warp_size;
    if (is_known_ || GRIDFOLD_LIKELY(all_of(threads_ == block_scope::size(), block_scope::size() % warp_size == 0)))
      return f(full_warp{}, warp, block_scope::size() / warp_size);
    const some_lanes lanes{__ballot_sync(all_lanes, true)};
    const unsigned warps = warp_count(block_scope{}), rows = block_scope::sync_count(lanes.rank() == 0);
    unsigned row = warp;
    GRIDFOLD_NO_UNROLL
    for (unsigned other = 0; other + 1 < warps && rows != warps; ++other) {
      if (!block_scope::sync_any(warp == other) && other < warp) --row;
    }
    return f(lanes, row, rows);
  }

  // Writes a row of the table for each warp. The lanes of the first warp are the *leaders*, and then call
  // lead(lanes, rows).
  template <class R, class Lead>
  GRIDFOLD_DEVICE void fold(const totals_table<R>& table, const R& reducer, const state_t<R>& own,
                            const Lead& lead) const {
    in_each_warp([&](auto lanes, unsigned row, unsigned rows) {
      table.fold_into(row, lanes, reducer, own);
      block_scope::sync(); // every warp's row is written
      if (row != 0) return;
      if constexpr (cuda::std::is_same_v<decltype(lanes), full_warp>) {
        lead(lanes, rows);
      } else {
        lead(as_live(lanes), rows);
      }
    });
  }

 private:
  unsigned threads_;
  bool is_known_ = false;
};

} // namespace gridfold::detail
