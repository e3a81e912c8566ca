// Held items as the input of a verb.
#pragma once

#include <gridfold/input/held.cuh>
#include <gridfold/input/input.cuh>

namespace gridfold::detail {

template <class Values, class Layout, class Kept>
struct input_traits<held<Values, Layout, Kept>> {
  using Held = held<Values, Layout, Kept>;
  static constexpr bool is_filtered = !cuda::std::is_same_v<Kept, all_kept>;
  using item =
      cuda::std::conditional_t<is_filtered, cuda::std::optional<present_t<typename Held::item>>, typename Held::item>;
  static constexpr bool may_be_empty = true;
  static constexpr bool is_shared = false;
  static constexpr int own_items = Layout::items, own_run = Layout::run;
  template <class>
  using position = int64_t;

  // Another group's threads hold only some of the items, or those of several rows.
  template <class Group>
  GRIDFOLD_DEVICE static int64_t count([[maybe_unused]] const Group& group, const Held& input) {
    if constexpr (!cuda::std::is_same_v<typename Layout::holders, typename group_traits<Group>::kind>) {
      static_assert(always_false<Group>,
                    "gridfold: held items go to the group that loaded them, and in reduce_across that is the "
                    "thread_block. Load them with this group");
    } else if (GRIDFOLD_UNLIKELY(
                   !group_traits<Group>::has_readers(group, input.layout.lanes(), input.layout.threads()))) {
      fail(
          "gridfold: held items go to the group that loaded them. That had %lld threads, and this other one has %lld\n",
          input.layout.threads(), group.num_threads());
    }
    return input.layout.count();
  }

  template <class Group>
  GRIDFOLD_DEVICE static auto own_position(const Group&, const Held& input, int k) {
    return input.layout.position(k);
  }

  template <class Group, class Take>
  GRIDFOLD_DEVICE static void each_run(const Group&, const Held& input, const Take& take) {
    GRIDFOLD_UNROLL
    for (int slot = 0; slot < Layout::slots; ++slot) {
      take_slot(input, slot, take);
    }
    take_edges<ends::both>(input, take);
  }

  template <class Group, class R>
  GRIDFOLD_DEVICE static state_t<R> fold([[maybe_unused]] const Group& group, const Held& input, int64_t,
                                         const R& reducer) {
    const Layout& layout = input.layout;
    state_t<R> state = select(layout.is_empty(), detail::empty_state(reducer), reducer.identity());
    if constexpr (R::commutative) {
      return detail::absorb_runs<so_far::no_items>(reducer, state, [&](const auto& take) {
        each_run(group, input, [&](int, const auto& run, int64_t position) { take(run, position); });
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
        take_edges<ends::head>(input, take);
        fold_lanes();
      }
      GRIDFOLD_UNROLL
      for (int slot = 0; slot < Layout::slots; ++slot) {
        take_slot(input, slot, take);
        fold_lanes();
      }
      if (has_edges) {
        take_edges<ends::tail>(input, take);
        fold_lanes();
      }
      return state;
    }
  }

 private:
  template <int Run, class Take>
  GRIDFOLD_DEVICE static void take_run(const Held& input, int k, int64_t position, const Take& take) {
    const auto item_at = [&](int j) -> item {
      if constexpr (is_filtered) {
        if (!input.kept.has(k + j)) return {};
      }
      return input.values.at(k + j, position + j);
    };
    take(k, make_pack<Run>(item_at), position);
  }

  template <class Take>
  GRIDFOLD_DEVICE static void take_slot(const Held& input, int slot, const Take& take) {
    if (input.layout.has_run(slot))
      take_run<Layout::run>(input, slot * Layout::run, input.layout.run_position(slot), take);
  }

  template <ends Which, class Take>
  GRIDFOLD_DEVICE static void take_edges(const Held& input, const Take& take) {
    input.layout.template each_edge<Which>([&](int k, int64_t position) { take_run<1>(input, k, position, take); });
  }
};

} // namespace gridfold::detail
