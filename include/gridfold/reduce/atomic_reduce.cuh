// atomic_reduce: reduce within a group, then one atomic for each number of the result.
#pragma once

#include <gridfold/group/remaining_block.cuh>
#include <gridfold/input/input.cuh>
#include <gridfold/operators/atomic_target.cuh>

namespace gridfold {
namespace detail {

// The updates that a group makes: none if it has no items, whose state is not quite the identity, since a float sum's
// is +0.
template <class R, class Target>
struct atomic_updates {
  const R& reducer;
  const Target& target;
  bool has_items;

  // Each run's totals stay spread over the lanes.
  template <class Lanes>
  GRIDFOLD_DEVICE void from_lanes(const Lanes& lanes, const state_t<R>& own) const {
    targets_of<R, Target>::each({}, target, [&](auto run) {
      using leaf = typename decltype(run)::leaf;
      using keys = key_form<leaf>;
      constexpr int count = decltype(run)::count;
      const auto values = detail::bit_cast<pack<state_t<leaf>, count>>(run.place.state(own));
      detail::fold_each(lanes, keys::reducer_of(detail::first_leaf(run.place.reducer(reducer))),
                        make_pack<count>([&](int k) { return keys::encode(values[k]); }),
                        [&](unsigned k, const auto& total) {
                          if (has_items) run.update(reducer, k, keys::decode(total));
                        });
    });
  }

  // Each shuffle with a mask of its own would run apart, so all the groups that are here together fold at once. In each
  // step, every other member that is left takes its neighbour's total. Members that are not here make their own update.
  GRIDFOLD_DEVICE void from_lanes(some_lanes group, state_t<R> own) const {
    const unsigned together = __activemask(), members = group.mask() & together;
    if (members == all_lanes) return from_lanes(tile_lanes<warp_size>{}, own);
    unsigned below = members & ((1U << lane_id()) - 1);
    const auto above = static_cast<unsigned>(__popc(members >> lane_id()) - 1);
    const auto fold = [&](auto lanes) {
      [[maybe_unused]] constexpr int step =
          decltype(lanes)::fixed_size == warp_size && is_small<R> ? warp_size_log2 : 1;
      GRIDFOLD_UNROLL_BY_STEP
      for (int round = 0; round < warp_size_log2; ++round) {
        if (__any_sync(lanes.mask(), below != 0) == 0) break;
        const state_t<R> other = shuffle(lanes.mask(), own, highest_bit(below));
        if (below != 0) own = detail::fast_combine(reducer, other, own);
        below &= __ballot_sync(lanes.mask(), (above >> round & 1) == 0);
      }
    };
    if (GRIDFOLD_LIKELY(together == all_lanes)) {
      fold(tile_lanes<warp_size>{});
    } else {
      fold(some_lanes{together});
    }
    if (all_of(above == 0, has_items)) detail::combine_into(reducer, own, target);
  }

  GRIDFOLD_DEVICE void from_block(const remaining_block& block, const state_t<R>& own) const {
    using keys = key_form<R>;
    const auto table =
        totals_table<key_reducer_t<R>>::template in<remaining_totals_buffer, max_block_warps>(block_scope{});
    const auto folder = keys::reducer_of(reducer);
    block.fold(table, folder, keys::encode(own), [&](auto leaders, unsigned rows) {
      table.fold_rows(leaders, folder, rows, [&](unsigned k, const auto& total) {
        if (!has_items) return;
        targets_of<R, Target>::each({}, target, [&](auto run) {
          using at = decltype(run);
          using leaf = typename keys::template keys<typename at::leaf>;
          if constexpr (is_spread<key_reducer_t<R>>) { // this is the total of leaf k
            const unsigned within = k - at::first;
            if (within < at::count) run.update(reducer, within, leaf::decode(total));
          } else {
            const auto totals =
                detail::bit_cast<pack<state_t<typename leaf::reducer>, at::count>>(run.place.state(total));
            GRIDFOLD_UNROLL
            for (int j = 0; j < at::count; ++j) {
              run.update(reducer, j, leaf::decode(totals[j]));
            }
          }
        });
      });
    });
  }
};

template <class Group, class Input, class R, class Target>
GRIDFOLD_DEVICE void atomic_reduce(const Group& group, const Input& input, const R& reducer, const Target& target) {
  using traits = group_traits<Group>;
  const auto items = detail::input_of(group, input);
  const atomic_updates<R, Target> updates{reducer, target, !input_traits<Input>::may_be_empty || items.count != 0};
  if constexpr (traits::is_grid || (traits::has_whole_blocks && !traits::spans_blocks)) {
    const remaining_block block;
    if constexpr (!input_traits<Input>::is_per_thread) block.require_all();
    updates.from_block(block, items.fold(reducer));
  } else if constexpr (traits::within_warp) {
    updates.from_lanes(traits::lanes(group), items.fold(reducer));
  } else {
    const auto total = detail::group_fold<ordering::relaxed>(group, reducer, items.fold(reducer));
    if (updates.has_items) detail::combine_into(reducer, total, target, group.thread_rank(), group.num_threads());
  }
}

} // namespace detail

/// Reduces the input across the group and combines the result into `*target`, in global or shared memory, with one
/// relaxed atomic per group (per block, for a grid). It works in any launch, and is not a barrier.
///
/// Every thread of the group calls it, except that a block's threads may have returned if each brings its own items.
/// The caller initialises the target; empty input leaves it alone. The operator must be commutative, with a 4- or
/// 8-byte result as its accumulator, or an array or a fuse of those. A fuse has a tuple of targets. The target of a sum
/// or an extremum may be wider than the items, or a half or bfloat16. Float sums and products depend on the order in
/// which groups arrive.
template <class Group, class Input, class Op, class Target>
GRIDFOLD_DEVICE void atomic_reduce([[maybe_unused]] const Group& group, [[maybe_unused]] const Input& input,
                                   [[maybe_unused]] const Op& op, [[maybe_unused]] const Target& target) {
  if constexpr (detail::check_group<Group>() && detail::check_input<Input>()) {
    using destination =
        typename detail::atomic_destination<typename detail::reducer_for_t<Input, Op>::result, Target>::type;
    const auto reducer = detail::widened<destination>(detail::reducer_for<Input>(op));
    constexpr detail::atomic_fit fit =
        detail::is_finished<Op> ? detail::targets_of<cuda::std::remove_const_t<decltype(reducer)>, Target>::fit()
                                : detail::atomic_fit::no_operator;
    static_assert(
        fit != detail::atomic_fit::no_operator,
        "gridfold: atomic_reduce takes commutative operators whose accumulator is their 4- or 8-byte result, and "
        "arrays and fuses of those. Use gridfold::single_pass_reduce for this one, or declare "
        "gridfold::commutative(op)");
    static_assert(fit != detail::atomic_fit::no_target,
                  "gridfold: the target must be a pointer to gridfold::result_t<Op, Item>, or for a sum or an extremum "
                  "to a wider number or a half. For an array it may also point to the first element, or be an array of "
                  "one pointer for each element. A fuse takes a cuda::std::tuple of targets");
    if constexpr (fit == detail::atomic_fit::fits) detail::atomic_reduce(group, input, reducer, target);
  }
}

} // namespace gridfold
