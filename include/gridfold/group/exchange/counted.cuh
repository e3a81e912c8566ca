// Counted exchange: each block writes its total, passes the epoch's barrier, and reads all the totals. It takes any
// state and any shape, and is a barrier even where the call is relaxed.
//
// In a large grid those reads would grow with its square. There the last block of each 32 folds their totals, and only
// it arrives at the barrier.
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
    if constexpr (folds_spread<R>) { // a later block call passes a barrier before it writes this total
      const auto total = detail::fold_spread<Shape>(block_scope{}, reducer, own);
      if (When == waiting::later) block_scope::sync(); // a block call may write the warps' totals
      if (!in_first_warp()) return out;
      spread_in(out.read.current()).write(resident_block(), total);
    } else {
      const state_t<R> total = detail::total_to_send<Shape, When>(reducer, own);
      if (!in_first_warp()) return out;
      if (lane_in_block() == 0) write(out.read.current(), resident_block(), total);
    }
    const epoch now = out.read.current();
    if (GRIDFOLD_UNLIKELY(is_grouped(layout))) {
      if constexpr (may_be_grouped) join_group(now, reducer);
    } else {
      __syncwarp(own_lanes<Shape>(block_scope{}).mask()); // the lanes that arrive have seen the total written
      out.arrived = epoch_barrier<When, Shape>{now}.arrive();
    }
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
    unsigned first = 0, count = resident_blocks();
    if (GRIDFOLD_UNLIKELY(is_grouped(out.read.layout()))) {
      const grouping grid;
      first = grid.first_place;
      count = grid.groups;
    }
    [[maybe_unused]] const auto share_of = [&] {
      const epoch now = shared.current();
      return detail::gather<(Shape == warps::whole ? max_of(tuning::gathered_words / words, 1) : 1)>(
          block_scope::rank(), block_scope::size(), reducer, count, [&](unsigned k) { return read(now, first + k); });
    };
    if constexpr (folds_spread<R>) {
      const auto total = spread_in(shared.current()).template fold<Shape>(reducer, first, count);
      block_scope::sync(); // the total is written
      return {total.first_row(), shared};
    } else if constexpr (Shape == warps::whole) {
      return {detail::fold_shares(reducer, min_of(count, block_scope::size()), share_of, [] {}), shared};
    } else {
      return {detail::scope_fold<Shape>(block_scope{}, reducer, share_of()), shared};
    }
  }

 private:
  static constexpr bool may_be_grouped = !is_large_state<R> || folds_spread<R>;

  // The groups' totals follow the blocks'. All this is worked out anew, or it would hold registers in any grid.
  struct grouping {
    unsigned blocks = opaque(resident_blocks());
    unsigned groups = (blocks + warp_size - 1) / warp_size, first_place = groups * warp_size;
  };

  GRIDFOLD_DEVICE static bool is_grouped(workspace_layout layout) {
    constexpr unsigned most_ungrouped =
        clamp(tuning::max_ungrouped_words / words, tuning::max_tagged_blocks, tuning::max_ungrouped_blocks);
    if (!may_be_grouped || GRIDFOLD_LIKELY(resident_blocks() <= most_ungrouped)) return false;
    const grouping grid;
    return all_of(opaque(block_scope::size()) >= warp_size,
                  layout.reaches((grid.first_place + in_whole_pages(grid.groups)) * words));
  }

  // The first warp. Such a grid's barrier has fresh words, so a block can wait at it without having arrived.
  GRIDFOLD_COLD static void join_group(epoch now, [[maybe_unused]] R reducer) {
    const grouping grid;
    const unsigned group = now.block / warp_size, members = min_of(grid.blocks - group * warp_size, warp_size);
    const unsigned lane = lane_in_block();
    const global_atomic tickets(cycle_of(now.layout).group_tickets[group][0]);
    __syncwarp(); // the ticket comes after every lane's words
    const bool is_last = lane == 0 && tickets.template fetch_cycle<memory_order::acq_rel>(members - 1) == members - 1;
    if (__any_sync(all_lanes, is_last) == 0) return;
    __syncwarp(); // every lane sees the members' totals
    const unsigned place = grid.first_place + group;
    if constexpr (folds_spread<R>) {
      spread_in(now).fold_into(place, group * warp_size, members);
    } else {
      state_t<R> total = reducer.identity();
      if (lane < members) total = detail::bit_cast<state_t<R>>(read(now, group * warp_size + lane));
      total = detail::fold_to_first_lane(full_warp{}, reducer, total);
      if (lane == 0) write(now, place, total);
    }
    __syncwarp(); // the lanes that arrive have seen the total written
    static_cast<void>(epoch_barrier<waiting::later>{now, group, grid.groups}.arrive());
  }

  GRIDFOLD_DEVICE static auto spread_in(const epoch& now) { return spread_totals<R>(now.layout, now.half()); }

  GRIDFOLD_DEVICE static void write(const epoch& now, unsigned place, const state_t<R>& total) {
    const words_of<state_t<R>> message = detail::to_words(total);
    GRIDFOLD_UNROLL
    for (int k = 0; k < words; ++k) {
      word_of(now, place, k).store(message[k]);
    }
  }
  GRIDFOLD_DEVICE static words_of<state_t<R>> read(const epoch& now, unsigned place) {
    return make_pack<words>([&](int k) { return word_of(now, place, k).load(); });
  }

  // Each word of 32 blocks has a page, so a block's words are a constant distance apart, which spares their addresses.
  GRIDFOLD_DEVICE static global_atomic<uint32_t> word_of(const epoch& now, unsigned block, int k) {
    const unsigned lane = block % slot_page::slots;
    return global_atomic((&now.slot((block - lane) * words + lane))[k * word_count<slot_page>]);
  }
};

} // namespace gridfold::detail
