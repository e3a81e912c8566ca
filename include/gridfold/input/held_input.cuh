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
  static constexpr bool is_per_thread = false, is_shared = false, is_repeatable = true;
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
    } else if (GRIDFOLD_UNLIKELY(!group_traits<Group>::has_readers(group, input.layout.lanes(),
                                                                   static_cast<unsigned>(input.layout.threads())))) {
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

  template <bool Skipping = false, class Group, class Take>
  GRIDFOLD_DEVICE static void each_run(const Group&, const Held& input, const Take& take) {
    GRIDFOLD_UNROLL
    for (int slot = 0; slot < Layout::slots; ++slot) {
      take_slot<Skipping>(input, slot, take);
    }
    take_edges<Skipping, ends::both>(input, take);
  }

  template <class Group, class R>
  GRIDFOLD_DEVICE static state_t<R> fold([[maybe_unused]] const Group& group, const Held& input, int64_t,
                                         const R& reducer) {
    const Layout& layout = input.layout;
    const auto start = [&] { return select(layout.is_empty(), detail::empty_state(reducer), reducer.identity()); };
    if constexpr (R::commutative) {
      const auto absorb_all = [&](auto is_full) {
        return detail::absorb_runs<so_far::no_items, Layout::items>(
            reducer, is_full ? reducer.identity() : start(), [&](const auto& take) {
              const auto take_numbered = [&](int k, const auto& run, int64_t position) {
                take(run, position, is_filtered ? 0 : k);
              };
              GRIDFOLD_UNROLL
              for (int slot = 0; slot < Layout::slots; ++slot) {
                if (is_full || layout.has_run(slot))
                  take_run<true, Layout::run>(input, slot * Layout::run, layout.run_position(slot), take_numbered);
              }
              if (!is_full)
                take_edges<true, ends::both>(input,
                                             [&](int, const auto& run, int64_t position) { take(run, position, 0); });
            });
      };
      if constexpr (Held::has_full_way) {
        if (GRIDFOLD_LIKELY(layout.is_full())) return absorb_all(cuda::std::true_type{});
      }
      return absorb_all(cuda::std::false_type{});
    } else { // the lanes fold the head, each slot and the tail in turn, and the first keeps their total
      state_t<R> state = start(), own = reducer.identity();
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
        take_edges<true, ends::head>(input, take);
        fold_lanes();
      }
      GRIDFOLD_UNROLL
      for (int slot = 0; slot < Layout::slots; ++slot) {
        take_slot<true>(input, slot, take);
        fold_lanes();
      }
      if (has_edges) {
        take_edges<true, ends::tail>(input, take);
        fold_lanes();
      }
      return state;
    }
  }

 private:
  // Calls take for the Run items from number k. Skipping, it is called for each item that a filter has kept instead,
  // which makes a fold a quarter quicker than a run of optionals does.
  template <bool Skipping, int Run, class Take>
  GRIDFOLD_DEVICE static void take_run(const Held& input, int k, int64_t position, const Take& take) {
    const auto value_at = [&](int j) { return input.values.at(k + j, position + j); };
    if constexpr (!is_filtered) {
      take(k, make_pack<Run>(value_at), position);
    } else if constexpr (Skipping) {
      GRIDFOLD_UNROLL
      for (int j = 0; j < Run; ++j) {
        if (input.kept.has(k + j)) take(k + j, pack<typename Held::item, 1>{{value_at(j)}}, position + j);
      }
    } else {
      take(k, make_pack<Run>([&](int j) { return input.kept.has(k + j) ? item(value_at(j)) : item(); }), position);
    }
  }

  template <bool Skipping, class Take>
  GRIDFOLD_DEVICE static void take_slot(const Held& input, int slot, const Take& take) {
    if (input.layout.has_run(slot))
      take_run<Skipping, Layout::run>(input, slot * Layout::run, input.layout.run_position(slot), take);
  }

  template <bool Skipping, ends Which, class Take>
  GRIDFOLD_DEVICE static void take_edges(const Held& input, const Take& take) {
    input.layout.template each_edge<Which>(
        [&](int k, int64_t position) { take_run<Skipping, 1>(input, k, position, take); });
  }
};

} // namespace gridfold::detail
