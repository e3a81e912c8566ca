// How warps, blocks and a single pass fold exact sums, whose states are too large for the usual ways.
#pragma once

#include <gridfold/exact/digit_table.cuh>
#include <gridfold/group/exchange/single_pass.cuh>

namespace gridfold::detail {

// Adds big integers a half word at a time: 32 halves cannot overflow a redux, and carries run once, at the end.
template <class State>
GRIDFOLD_DEVICE State fold_exact_by_redux(unsigned mask, State state) {
  uint64_t carry = 0;
  GRIDFOLD_UNROLL
  for (int k = 0; k < state.words.size; ++k) {
    carry += redux<redux_op::add>(mask, state.words[k] & 0xffff);
    carry += uint64_t{redux<redux_op::add>(mask, state.words[k] >> 16)} << 16;
    state.words[k] = static_cast<uint32_t>(carry);
    carry >>= 32;
  }
  state.seen = redux<redux_op::bit_or>(mask, state.seen);
  return state;
}

// Sums of 32-bit words in a single pass: blocks add to a clean slot, which also counts them, so the collector reads
// one slot for each word rather than one for each block.
class counted_sums {
 public:
  static constexpr unsigned max_blocks = 0xffff;

  GRIDFOLD_DEVICE counted_sums(workspace_layout layout, unsigned words, unsigned blocks)
      : layout_(layout), words_(words), blocks_(blocks) {}

  GRIDFOLD_DEVICE void add(unsigned block, unsigned k, uint32_t value) const {
    slot(block, k).fetch_add(word{value} * (max_blocks + 1) + 1);
  }

  // The collector, once for each word.
  [[nodiscard]] GRIDFOLD_DEVICE word take(unsigned k) const {
    word total = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned first = 0; first < blocks_; first += max_blocks) {
      word seen = 0;
      while ((seen & max_blocks) != min_of(blocks_ - first, unsigned{max_blocks})) seen = slot(first, k).load();
      slot(first, k).store(0);
      total += seen / (max_blocks + 1);
    }
    return total;
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<word> slot(unsigned block, unsigned k) const {
    return global_atomic(layout_.clean(block / max_blocks * words_ + k));
  }

  workspace_layout layout_;
  unsigned words_;
  unsigned blocks_;
};

struct counted_sums_buffer;

template <class Item, class Result>
struct own_folds<exact_reducer<Item, Result>> {
  using R = exact_reducer<Item, Result>;

  template <class Lanes>
  GRIDFOLD_DEVICE static state_t<R> across_lanes(const Lanes& lanes, [[maybe_unused]] const R& reducer,
                                                 const state_t<R>& state) {
    if constexpr (has_redux) {
      return detail::fold_exact_by_redux(lanes.mask(), state);
    } else {
      return detail::agree_by_tree(lanes, reducer, state);
    }
  }

  template <class Group, class Input>
  GRIDFOLD_DEVICE static scope_total<state_t<R>> block_total(const group_input<Group, Input>& items,
                                                             block_workers workers) {
    const digit_table<R> table(workers);
    return table.total_with(table.fold(items));
  }

  template <class Group, class Input, class Then>
  GRIDFOLD_DEVICE static auto with_estimate(const group_input<Group, Input>& items, const Then& then) {
    if constexpr (digit_table<R>::template holds_back<Input>()) {
      const digit_table<R> table(block_workers{});
      const auto own = table.fold(items);
      return then(interval::at(own.held).plus(own.deposited), [&] { return table.total_with(own); });
    } else {
      return then(items.fold(typename R::estimator{}), [&] { return block_total(items, block_workers{}); });
    }
  }

  // The words of the unrounded sums go through shared memory, so that a lane can carry each. True in the collector,
  // whose first lane has the grid's total.
  template <kernel_of Owner, class IsLast>
  GRIDFOLD_DEVICE static bool collect(workspace_layout layout, live_lanes lanes, state_t<R>& total,
                                      const IsLast& is_last) {
    using unrounded = exact_state<typename R::real>;
    auto& staged = *block_scope::scratch<counted_sums_buffer, unrounded>();
    const counted_sums sums(layout, unrounded::size, static_cast<unsigned>(grid_blocks()));
    if (lanes.rank() == 0) staged = unrounded_state(total);
    __syncwarp(lanes.mask()); // the block's sum is staged
    GRIDFOLD_NO_UNROLL
    for (unsigned k = lanes.rank(); k < unrounded::size; k += lanes.size())
      sums.add(static_cast<unsigned>(block_in_grid()), k, static_cast<uint32_t>(staged.words[k]));
    if (!is_last()) return false;
    if (lanes.rank() == 0) require_no_open_meeting<Owner>(layout);
    __syncwarp(lanes.mask()); // the slots held nothing else
    GRIDFOLD_NO_UNROLL
    for (unsigned k = lanes.rank(); k < unrounded::size; k += lanes.size())
      staged.words[k] = static_cast<int64_t>(sums.take(k));
    __syncwarp(lanes.mask()); // the grid's sums are staged
    if (lanes.rank() == 0) total = carried(staged);
    return true;
  }
};

} // namespace gridfold::detail
