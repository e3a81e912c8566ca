// Folds across a cooperative grid, by whichever exchange is fastest for the operator and the grid.
//
// An exchange has start(turn, reducer, own), after which the block's total is on its way, and finish(turn, reducer),
// which gives every thread the grid's. If it waits later, it keeps nothing in between that a warp or block call could
// overwrite.
#pragma once

#include <gridfold/group/exchange/gather.cuh>
#include <gridfold/group/exchange/parted.cuh>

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

// It is a barrier, whatever the ordering.
template <warps Shape, waiting When, class R>
struct counted_exchange {
  static constexpr int words = word_count<state_t<R>>;

  template <class Own>
  GRIDFOLD_DEVICE static void start(grid_turn& turn, const R& reducer, const Own& own) {
    turn.read_if(in_first_warp());
    const state_t<R> total = detail::total_to_send<Shape, When>(reducer, own);
    if (!in_first_warp()) return;
    turn.current().publish(own_team<Shape>(), detail::to_words(total));
    turn.arrive<When, Shape>();
    turn.check();
  }

  GRIDFOLD_DEVICE static state_t<R> finish(grid_turn& turn, const R& reducer) {
    if (in_first_warp()) { // no other reads the turn: a ready total passes no block barrier before this
      turn.tell();
      turn.wait_for_arrivals<When>();
    }
    block_scope::sync(); // every block has published
    const auto share_of = [&] {
      const exchange current = turn.learnt();
      return detail::gather<(Shape == warps::whole ? max_of(tuning::gathered_words / words, 1) : 1)>(
          block_scope::rank(), block_scope::size(), reducer, resident_blocks(),
          [&](unsigned block) { return current.read<words>(block); });
    };
    if constexpr (Shape == warps::whole) {
      return detail::fold_shares(reducer, min_of(resident_blocks(), block_scope::size()), share_of, [] {});
    } else {
      return detail::scope_fold<Shape>(block_scope{}, reducer, share_of());
    }
  }
};

// The last warp passes the barrier beside it, and does not poll.
template <ordering Order, waiting When, class R>
struct tagged_exchange {
  static constexpr bool waits_later = Order == ordering::barrier && When == waiting::later;

  // A thread polls one block after another. Beside a barrier, a third would outlast the counted exchange.
  GRIDFOLD_DEVICE static bool serves_grid() {
    return resident_blocks() <= min_of(tuning::max_tagged_blocks, Order == ordering::barrier ? 2 * pollers() : ~0U);
  }

  GRIDFOLD_DEVICE static void start(grid_turn& turn, const R& reducer, const state_t<R>& own) {
    turn.read_if(block_scope::rank() / warp_size * warp_size < pollers() || grid_turn::reads_for_barrier<Order>());
    const state_t<R> total = Order == ordering::barrier && When == waiting::at_once
                                 ? detail::fold_after_barrier(arriving_block<false>{{}, turn, no_sums()}, reducer, own)
                                 : detail::total_to_send<warps::whole, When>(reducer, own);
    if (in_first_warp()) {
      turn.current().post(own_team<warps::whole>(), resident_block(), detail::to_words(total));
      turn.check();
    }
    if (Order == ordering::relaxed && When == waiting::at_once) block_scope::sync(); // an earlier poll would be wasted
    if (waits_later && in_last_warp()) turn.arrive<When>();
  }

  GRIDFOLD_DEVICE static state_t<R> finish(grid_turn& turn, const R& reducer) {
    const auto share_of = [&] {
      turn.tell();
      const auto posted = turn.current().posted<word_count<state_t<R>>>();
      return detail::gather<1>(block_scope::rank(), pollers(), reducer, resident_blocks(),
                               [&](unsigned block) { return posted.await(block); });
    };
    return detail::fold_shares<When == waiting::later>(reducer, pollers(), share_of, [&] {
      if (waits_later && in_last_warp()) turn.wait_for_arrivals<When>();
    });
  }

  GRIDFOLD_DEVICE static unsigned pollers() {
    return min_of(resident_blocks(), block_scope::size() - (Order == ordering::barrier ? warp_size : 0));
  }
};

template <ordering Order, waiting When, class R>
struct exchanges_for {
  // Calls f with the exchange for a usual grid.
  template <class F>
  GRIDFOLD_DEVICE static auto choose(const F& f) {
    if constexpr (can_be_added<R> || can_be_parted<R>) {
      using on_one_copy = parted_exchange<Order, When, R, false>;
      if (GRIDFOLD_LIKELY(on_one_copy::serves_grid())) return f(on_one_copy{});
    }
    if constexpr (can_be_added<R>) {
      return f(parted_exchange<Order, When, R, true>{});
    } else {
      if constexpr (word_count<state_t<R>> <= tuning::max_tagged_words) {
        if (tagged_exchange<Order, When, R>::serves_grid()) return f(tagged_exchange<Order, When, R>{});
      }
      return f(counted_exchange<warps::whole, When, R>{});
    }
  }
};

template <class R>
GRIDFOLD_DEVICE bool is_usual_grid(workspace_layout layout) {
  constexpr bool fixed_point = can_be_added<R> && part_types<R, double, float>::count > 0;
  const unsigned blocks = resident_blocks();
  return all_of(has_whole_warps(block_scope{}),
                in_range(blocks, 2, fixed_point ? fixed_point_words::max_blocks : max_cooperative_blocks),
                layout.holds(in_whole_pages(blocks) * unsigned{block_slots<R>}));
}

template <class Exchange, class R, class Own>
GRIDFOLD_DEVICE state_t<R> fold_by(Exchange exchange, grid_turn& turn, const R& reducer, const Own& own) {
  exchange.start(turn, reducer, own);
  return exchange.finish(turn, reducer);
}

// The shapes that the fast paths leave out.
template <class R, class Own>
GRIDFOLD_DEVICE state_t<R> unusual_grid_fold(const R& reducer, const Own& own, workspace_layout layout) {
  require_cooperative_grid(layout, exchange_slots(opaque(resident_blocks()), block_slots<R>));
  if (resident_blocks() == 1) {
    started_call_check(layout).require_none();
    return broadcast_first(block_scope{}, detail::fold_to_first_warp<warps::any>(block_scope{}, reducer, own));
  }
  grid_turn turn(layout);
  const state_t<R> total = detail::fold_by(counted_exchange<warps::any, waiting::at_once, R>{}, turn, reducer, own);
  turn.end();
  return total;
}

template <ordering Order, class R, class Own>
GRIDFOLD_DEVICE state_t<R> grid_fold(const R& reducer, const Own& own, workspace_ref workspace) {
  const workspace_layout layout(workspace);
  if (GRIDFOLD_UNLIKELY(!is_usual_grid<R>(layout))) return detail::unusual_grid_fold(reducer, own, layout);
  grid_turn turn(layout);
  const state_t<R> total = exchanges_for<Order, waiting::at_once, R>::choose(
      [&](auto exchange) { return detail::fold_by(exchange, turn, reducer, own); });
  turn.end();
  return total;
}

} // namespace gridfold::detail
