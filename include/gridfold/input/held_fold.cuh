// Hands held items to the verbs, run by run.
#pragma once

#include <gridfold/input/held.cuh>

namespace gridfold::detail {

// Calls take(k, items, position) with a pack of the slot's items, if it holds a run; or with each that a filter has
// kept.
template <class Values, class Layout, class Kept, class Take>
GRIDFOLD_DEVICE void take_run(const held<Values, Layout, Kept>& input, int slot, const Take& take) {
  if (!input.layout.has_run(slot)) return;
  constexpr int together = cuda::std::is_same_v<Kept, all_kept> ? Layout::run : 1;
  GRIDFOLD_UNROLL
  for (int first = 0; first < Layout::run; first += together) {
    const int k = slot * Layout::run + first;
    const int64_t position = int64_t{input.layout.run_position(slot)} + first;
    if (input.kept.has(k))
      take(k, make_pack<together>([&](int j) { return input.values.at(k + j, position + j); }), position);
  }
}

// The same for each of this thread's edge items.
template <ends Which = ends::both, class Held, class Take>
GRIDFOLD_DEVICE void take_edges(const Held& input, const Take& take) {
  input.layout.template each_edge<Which>([&](int k, int64_t position) {
    if (input.kept.has(k)) take(k, pack<typename Held::item, 1>{{input.values.at(k, position)}}, position);
  });
}

// This thread's state. Folding those in rank order gives the total.
template <class Values, class Layout, class Kept, class R>
GRIDFOLD_DEVICE state_t<R> fold_held(const held<Values, Layout, Kept>& input, const R& reducer) {
  const Layout& layout = input.layout;
  state_t<R> state = select(layout.is_empty(), detail::empty_state(reducer), reducer.identity());
  if constexpr (R::commutative) {
    state = detail::absorb_runs<so_far::no_items>(reducer, state, [&](const auto& absorb_one) {
      const auto take = [&](int, const auto& run, int64_t position) { absorb_one(run, position); };
      GRIDFOLD_UNROLL
      for (int slot = 0; slot < Layout::slots; ++slot) {
        detail::take_run(input, slot, take);
      }
      detail::take_edges(input, take);
    });
  } else { // the lanes fold the head, each slot and the tail in turn, and the first keeps their total
    state_t<R> own = reducer.identity();
    const auto take = [&](int, const auto& run, int64_t position) {
      own = detail::absorb(reducer, own, run, position);
    };
    const auto fold_lanes = [&] {
      const state_t<R> row = detail::warp_fold(layout.lanes(), reducer, own);
      if (layout.lanes().rank() == 0) state = reducer.combine(state, row);
      own = reducer.identity();
    };
    const bool has_edges = Layout::run > 1 && __any_sync(layout.lanes().mask(), layout.has_edges()) != 0;
    if (has_edges) {
      detail::take_edges<ends::head>(input, take);
      fold_lanes();
    }
    GRIDFOLD_UNROLL
    for (int slot = 0; slot < Layout::slots; ++slot) {
      detail::take_run(input, slot, take);
      fold_lanes();
    }
    if (has_edges) {
      detail::take_edges<ends::tail>(input, take);
      fold_lanes();
    }
  }
  return state;
}

} // namespace gridfold::detail
