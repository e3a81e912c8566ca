// Folds across a cooperative grid, by whichever exchange is fastest for the operator and the grid.
#pragma once

#include <gridfold/arch/limits.cuh>
#include <gridfold/arch/toolkit.cuh>
#include <gridfold/core/contracts.cuh>
#include <gridfold/exchange/gather.cuh>
#include <gridfold/exchange/grid_protocol.cuh>

namespace gridfold::detail {

struct turn_buffer;

// A block's first warp, as the exchange's team.
template <class Lanes>
struct warp_team {
  static constexpr unsigned stride = warp_size;
  Lanes lanes;

  [[nodiscard]] GRIDFOLD_DEVICE unsigned lane() const { return block_scope::rank() % warp_size; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned size() const { return lanes.size(); }
  GRIDFOLD_DEVICE void sync() const { __syncwarp(lanes.mask()); }
  [[nodiscard]] GRIDFOLD_DEVICE uint32_t sum(uint32_t value) const {
    return detail::warp_fold(lanes, arithmetic_reducer<uint32_t, arithmetic::add>{}, value);
  }

  // Adds the values of the lanes that count, in a fixed order. There are seldom more than two.
  [[nodiscard]] GRIDFOLD_DEVICE double add_in_order(double total, double value, bool counts) const {
    unsigned rest = __ballot_sync(lanes.mask(), counts);
    GRIDFOLD_NO_UNROLL
    do {
      const unsigned top = warp_size - 1 - __clz(static_cast<int>(rest));
      total += shuffle(lanes.mask(), value, top);
      rest ^= 1U << top;
    } while (rest != 0);
    return total;
  }
};

// A cooperative grid's sizes fit 32 bits.
GRIDFOLD_DEVICE unsigned resident_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
GRIDFOLD_DEVICE unsigned resident_block() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }

// is_valid() stays true in ordinary launches once their stream has had a cooperative one. Such a grid still gets the
// right result if it is all resident; one that is too large for any card of this many SMs is stopped here.
GRIDFOLD_DEVICE bool looks_cooperative() {
  constexpr unsigned most_threads_per_sm = 2048;
  constexpr unsigned most_blocks_per_sm = 32;
  const uint64_t threads =
      uint64_t{resident_blocks()} * max_of(block_scope::size(), most_threads_per_sm / most_blocks_per_sm);
  return all_of(cg::this_grid().is_valid(), threads <= sm_count() * most_threads_per_sm);
}

GRIDFOLD_DEVICE void require_cooperative_grid(workspace_layout layout, size_t slots_per_block) {
  if (!looks_cooperative()) {
    fail(
        "gridfold: a grid-wide call needs a cooperative launch. Launch the kernel with gridfold::launch_persistent, or "
        "use gridfold::single_pass_reduce, which works in any launch\n");
  }
  if (!layout.holds(grid_slots(resident_blocks(), slots_per_block)) || resident_blocks() > max_cooperative_blocks) {
    fail(
        "gridfold: the workspace is null, not 16-byte aligned, or too small for this grid. Use a gridfold::workspace "
        "of the default size, or of gridfold::workspace_bytes<Op, Item>(blocks)\n");
  }
}

GRIDFOLD_DEVICE void grid_barrier(workspace_layout layout) {
  block_scope::sync(); // the block's writes come before its arrival
  if (block_scope::rank() == 0) wait_for_all_blocks(layout, resident_block(), resident_blocks());
  block_scope::sync(); // every block has arrived
}

GRIDFOLD_DEVICE void start_epoch(workspace_layout layout) {
  exchange::start_epoch(layout, opaque(resident_block()) * block_scope::size() + block_scope::rank(),
                        resident_blocks() * block_scope::size(), [=] { grid_barrier(layout); });
}

// One block's part in one exchange. It is made before the block's own reduction, which hides the turn's loads.
class grid_turn {
 public:
  GRIDFOLD_DEVICE explicit grid_turn(workspace_layout layout) : layout_(layout) {
    if (leads()) records_.read(layout, resident_block());
  }

  [[nodiscard]] GRIDFOLD_DEVICE static bool leads() { return block_scope::rank() < warp_size; }

  // Valid in the first warp, and after learn() in every thread.
  [[nodiscard]] GRIDFOLD_DEVICE exchange current() const {
    return {layout_, opaque(resident_block()), resident_blocks(), records_.turn()};
  }

  // A block barrier goes before tell(), so that the last call has read the slot, and another before learn().
  GRIDFOLD_DEVICE void tell() const {
    if (block_scope::rank() == 0) *slot() = records_.turn();
  }
  GRIDFOLD_DEVICE void learn() { records_ = {*slot(), 0}; }

  // Every thread, once the block has heard from every block.
  GRIDFOLD_DEVICE void end() const {
    if (block_scope::rank() == 0) current().record_turn();
    if (GRIDFOLD_UNLIKELY(current().ends_epoch())) start_epoch(layout_);
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE static unsigned* slot() { return block_scope::scratch<turn_buffer, unsigned>(); }

  workspace_layout layout_;
  turn_records records_;
};

// Each of these takes the block's total from its first warp, and gives every thread the grid's.

template <ordering Order, class State>
GRIDFOLD_DEVICE State exchange_by_adding(grid_turn& turn, State state) {
  if (grid_turn::leads()) {
    using addend_type = cuda::std::conditional_t<is_float<State>, float, uint32_t>;
    state = static_cast<State>(turn.current().add<Order>(warp_team<full_warp>{}, static_cast<addend_type>(state)));
  }
  turn.tell();
  state = broadcast_first(block_scope{}, state);
  turn.learn();
  return state;
}

template <warps Shape, class R>
GRIDFOLD_DEVICE state_t<R> exchange_by_counting(grid_turn& turn, const R& reducer, const state_t<R>& state) {
  if (grid_turn::leads())
    turn.current().publish_and_wait(warp_team<warp_lanes<Shape>>{own_lanes<Shape>(block_scope{})},
                                    detail::to_words(state));
  turn.tell();
  block_scope::sync(); // every block has published
  turn.learn();
  const auto read = [&](unsigned block) { return turn.current().read<word_count<state_t<R>>>(block); };
  constexpr int batch = Shape == warps::whole ? max_of(tuning::gathered_words / word_count<state_t<R>>, 1) : 1;
  const state_t<R> share = detail::gather<batch>(reducer, resident_blocks(), read);
  return detail::scope_fold<Shape>(block_scope{}, reducer, share);
}

template <class R>
GRIDFOLD_DEVICE state_t<R> exchange_by_tags(grid_turn& turn, const R& reducer, const state_t<R>& state) {
  if (grid_turn::leads()) turn.current().post(warp_team<full_warp>{}, detail::to_words(state));
  turn.tell();
  block_scope::sync(); // the turn is told, and the first warp is done with the warps' totals
  turn.learn();
  const auto await = [&](unsigned block) { return turn.current().await<word_count<state_t<R>>>(block); };
  return detail::scope_fold<warps::whole>(block_scope{}, reducer, detail::gather<1>(reducer, resident_blocks(), await));
}

// The shapes that the fast paths leave out.
template <class R, class Own>
GRIDFOLD_DEVICE state_t<R> unusual_grid_fold(const R& reducer, const Own& own, workspace_layout layout) {
  if (resident_blocks() == 1)
    return broadcast_first(block_scope{}, detail::fold_to_first_warp<warps::any>(block_scope{}, reducer, own));
  grid_turn turn(layout);
  const state_t<R> total = detail::exchange_by_counting<warps::any>(
      turn, reducer, detail::fold_to_first_warp<warps::any>(block_scope{}, reducer, own));
  turn.end();
  return total;
}

template <ordering Order, class R, class Own>
GRIDFOLD_DEVICE state_t<R> grid_fold(const R& reducer, const Own& own, workspace_ref workspace) {
  constexpr unsigned max_blocks = is_float_sum<R> ? float_addends::max_blocks : max_cooperative_blocks;
  const workspace_layout layout(workspace);
  const unsigned blocks = resident_blocks();
  if (GRIDFOLD_UNLIKELY(!all_of(looks_cooperative(), has_whole_warps(block_scope{}), in_range(blocks, 2, max_blocks),
                                layout.holds(blocks * unsigned{block_slots<R>})))) {
    require_cooperative_grid(layout, block_slots<R>);
    return detail::unusual_grid_fold(reducer, own, layout);
  }

  grid_turn turn(layout);
  state_t<R> state = detail::fold_to_first_warp<warps::whole>(block_scope{}, reducer, own);
  if constexpr (is_int32_sum<R> || is_float_sum<R>) {
    state = exchange_by_adding<Order>(turn, state);
  } else if constexpr (Order == ordering::relaxed && word_count<state_t<R>> <= tuning::max_tagged_words) {
    if (blocks <= tuning::max_tagged_blocks) {
      state = detail::exchange_by_tags(turn, reducer, state);
    } else {
      state = detail::exchange_by_counting<warps::whole>(turn, reducer, state);
    }
  } else {
    state = detail::exchange_by_counting<warps::whole>(turn, reducer, state);
  }
  turn.end();
  return state;
}

} // namespace gridfold::detail
