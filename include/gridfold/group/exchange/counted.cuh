// Counted exchange: each block writes its total, passes the epoch's barrier, and reads all the totals. It takes any
// state and any shape, and is a barrier even where the call is relaxed.
#pragma once

#include <gridfold/group/exchange/block_epoch.cuh>
#include <gridfold/group/exchange/gather.cuh>

namespace gridfold::detail {

// The block's total, in its first warp.
template <warps Shape, waiting When, class R, class Own>
GRIDFOLD_DEVICE state_t<R> total_to_send(const R& reducer, const Own& own) {
  if constexpr (When == waiting::at_once && Shape == warps::whole) {
    return detail::fold_after_barrier(block_scope{}, reducer, own);
  } else {
    const state_t<R> total = detail::fold_to_first_warp<Shape>(block_scope{}, reducer, own);
    if (When == waiting::later) block_scope::sync(); // a block call may write the warps' totals
    return total;
  }
}

template <warps Shape, waiting When, class R>
struct counted_exchange {
  static constexpr int words = word_count<state_t<R>>;

  template <class Own>
  GRIDFOLD_DEVICE static sent start(workspace_layout layout, const R& reducer, const Own& own) {
    sent out{{layout, in_first_warp()}};
    const state_t<R> total = detail::total_to_send<Shape, When>(reducer, own);
    if (!in_first_warp()) return out;
    const epoch now = out.read.current();
    if (lane_in_block() == 0) {
      const words_of<state_t<R>> message = detail::to_words(total);
      GRIDFOLD_UNROLL
      for (int k = 0; k < words; ++k) {
        word_of(now, now.block, k).store(message[k]);
      }
    }
    __syncwarp(own_lanes<Shape>(block_scope{}).mask()); // the lanes that arrive have seen the total written
    out.arrived = epoch_barrier<When, Shape>{now}.arrive();
    out.read.check();
    return out;
  }

  // Only the first warp reads the epoch, so a scope_total needs no block barrier before it is shared.
  GRIDFOLD_DEVICE static received<state_t<R>> finish(const sent& out, const R& reducer) {
    const auto share_and_wait = [&] {
      const shared_epoch shared = out.read.share_epoch<When>();
      epoch_barrier<When>{out.read.current()}.wait(out.arrived);
      return shared;
    };
    const shared_epoch shared = in_first_warp() ? share_and_wait() : out.read.share_epoch<When>();
    block_scope::sync(); // every block has written its total
    const auto share_of = [&] {
      const epoch now = shared.current();
      return detail::gather<(Shape == warps::whole ? max_of(tuning::gathered_words / words, 1) : 1)>(
          block_scope::rank(), block_scope::size(), reducer, resident_blocks(),
          [&](unsigned block) { return make_pack<words>([&](int k) { return word_of(now, block, k).load(); }); });
    };
    if constexpr (Shape == warps::whole) {
      return {detail::fold_shares(reducer, min_of(resident_blocks(), block_scope::size()), share_of, [] {}), shared};
    } else {
      return {detail::scope_fold<Shape>(block_scope{}, reducer, share_of()), shared};
    }
  }

 private:
  // Each word of 32 blocks has a page, so a block's words are a constant distance apart, which spares their addresses.
  GRIDFOLD_DEVICE static global_atomic<uint32_t> word_of(const epoch& now, unsigned block, int k) {
    const unsigned lane = block % slot_page::slots;
    return global_atomic((&now.slot((block - lane) * words + lane))[k * word_count<slot_page>]);
  }
};

} // namespace gridfold::detail
