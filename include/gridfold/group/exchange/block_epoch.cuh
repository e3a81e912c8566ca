// A block's place in a cooperative grid, and its part in one turn of the protocol.
#pragma once

#include <gridfold/arch/limits.cuh>
#include <gridfold/arch/toolkit.cuh>
#include <gridfold/core/contracts.cuh>
#include <gridfold/group/exchange/protocol.cuh>
#include <gridfold/group/scope_fold.cuh>

namespace gridfold::detail {

struct turn_buffer;

// A warp, as the protocol's team.
template <class Lanes>
struct warp_team {
  static constexpr unsigned stride = warp_size;
  Lanes lanes;

  [[nodiscard]] GRIDFOLD_DEVICE unsigned lane() const { return block_scope::rank() % warp_size; }
  GRIDFOLD_DEVICE void sync() const { __syncwarp(lanes.mask()); }

  // The threads share the calls f(0) to f(count - 1), which are no more than a whole warp has lanes.
  template <class F>
  GRIDFOLD_DEVICE void each_below(unsigned count, const F& f) const {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = lane(); k < count; k += lanes.size()) {
      f(k);
      if (Lanes::fixed_size == warp_size) break;
    }
  }

  // In a fixed order. Few lanes have anything but the identity, so without one instruction for it only those are added.
  template <class T>
  [[nodiscard]] GRIDFOLD_DEVICE T sum(T value) const {
    using adder = plain_sum<T>;
    if constexpr (uses_redux<adder> || uses_tensors<adder>) {
      return detail::warp_fold(lanes, adder{}, value);
    } else {
      T total = adder::identity();
      GRIDFOLD_NO_UNROLL
      for (unsigned rest = __ballot_sync(lanes.mask(), to_bits(value) != to_bits(total)); rest != 0;) {
        const unsigned top = warp_size - 1 - leading_zeros(rest);
        total += shuffle(lanes.mask(), value, top);
        rest ^= 1U << top;
      }
      return total;
    }
  }
};

template <warps Shape>
GRIDFOLD_DEVICE warp_team<warp_lanes<Shape>> own_team() {
  return {own_lanes<Shape>(block_scope{})};
}

GRIDFOLD_DEVICE bool in_first_warp() { return block_scope::rank() < warp_size; }
GRIDFOLD_DEVICE bool in_last_warp() { return (block_scope::rank() | (warp_size - 1)) + 1 >= block_scope::size(); }

// A cooperative grid's sizes fit 32 bits.
GRIDFOLD_DEVICE unsigned resident_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
GRIDFOLD_DEVICE unsigned resident_block() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }

// is_valid() stays true in ordinary launches once their stream has had a cooperative one. Such a grid still gets the
// right result if it is all resident; one that is too large for any card of this many SMs is stopped here.
GRIDFOLD_DEVICE bool looks_cooperative() {
  constexpr unsigned most_threads_per_sm = 2048;
  constexpr unsigned most_blocks_per_sm = 32;
  const unsigned threads = min_of(resident_blocks(), max_cooperative_blocks + 1) *
                           max_of(block_scope::size(), most_threads_per_sm / most_blocks_per_sm);
  return all_of(cg::this_grid().is_valid(), threads <= sm_count() * most_threads_per_sm);
}

inline constexpr const char* needs_cooperative_launch =
    "gridfold: a grid-wide call needs a cooperative launch. Launch the kernel with gridfold::launch_persistent, or use "
    "gridfold::single_pass_reduce, which works in any launch\n";
inline constexpr const char* needs_wait =
    "gridfold: a grid-wide call came between start_all_reduce and its wait(). Wait first, or use another workspace\n";

GRIDFOLD_DEVICE void require_cooperative_grid(workspace_layout layout, size_t slots) {
  if (!looks_cooperative()) fail(needs_cooperative_launch);
  if (!layout.holds(slots) || resident_blocks() > max_cooperative_blocks) {
    fail(
        "gridfold: this call on %lld blocks needs a 16-byte aligned workspace of %lld bytes, but it has %lld at %#llx. "
        "Use a gridfold::workspace of the default size, or of gridfold::workspace_bytes<Op, Item>(blocks)\n",
        resident_blocks(), layout.bytes_for(slots), layout.bytes(), layout.address());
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

// For a call that takes no turn. Work between the two steps hides the load.
class started_call_check {
 public:
  GRIDFOLD_DEVICE explicit started_call_check(workspace_layout layout) {
    if (block_scope::rank() == 0) records_ = {turn_records::of_block(layout, resident_block()).load_cached()};
  }
  GRIDFOLD_DEVICE void require_none() const {
    if (records_.has_started()) fail(needs_wait);
  }

 private:
  turn_records records_{};
};

GRIDFOLD_DEVICE turn_needs no_sums() { return {0, needs_copies(resident_blocks()), needs_copies(resident_blocks())}; }

// One block's part in one turn. The warps that need the turn read it before the block's own reduction, which hides
// their loads. The others learn it from the first.
class grid_turn {
 public:
  GRIDFOLD_DEVICE explicit grid_turn(workspace_layout layout, waiting when = waiting::at_once)
      : layout_(layout), when_(when) {}

  [[nodiscard]] GRIDFOLD_DEVICE workspace_layout layout() const { return layout_; }

  GRIDFOLD_DEVICE void read_if(bool needs) {
    if (needs) records_.read(layout_, resident_block());
  }

  // Whether this warp needs the turn to pass the barrier beside an exchange.
  template <ordering Order>
  [[nodiscard]] GRIDFOLD_DEVICE static bool reads_for_barrier() {
    return Order == ordering::barrier && all_of(needs_copies(resident_blocks()), in_last_warp());
  }

  // These two are for the warps that read.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned number() const { return records_.turn(); }
  [[nodiscard]] GRIDFOLD_DEVICE exchange current(turn_needs needs = no_sums()) const { return at(number(), needs); }

  // For every thread, once a block barrier has followed tell().
  [[nodiscard]] GRIDFOLD_DEVICE exchange learnt() const { return at(told().current); }

  // The turn's barrier, by one warp, after a block barrier. Another block barrier follows the wait.
  template <waiting When, warps Shape = warps::whole>
  GRIDFOLD_DEVICE void arrive(turn_needs needs = no_sums()) {
    before_ = current(needs).arrive<When>(own_team<Shape>());
  }
  template <waiting When>
  GRIDFOLD_DEVICE void wait_for_arrivals(turn_needs needs = no_sums()) const {
    current(needs).wait_for_arrivals<When>(warp_team<full_warp>{}, before_);
  }

  GRIDFOLD_DEVICE void expect_arrival(turn_needs needs) { before_ = current(needs).before_arrival(); }
  GRIDFOLD_DEVICE void pass_barrier() {
    if (GRIDFOLD_LIKELY(has_whole_warps(block_scope{}))) {
      arrive<waiting::at_once>();
    } else {
      arrive<waiting::at_once, warps::any>();
    }
    wait_for_arrivals<waiting::at_once>();
  }

  // In a warp that read, before it waits for another block. It costs nothing while what was sent is on its way.
  GRIDFOLD_DEVICE void check() const {
    if (GRIDFOLD_UNLIKELY(!all_of(looks_cooperative(), !records_.has_started())))
      fail(looks_cooperative() ? needs_wait : needs_cooperative_launch);
  }

  // By warp `teller` at least, after a block barrier, so that the block has read this turn's records and what the last
  // turn told.
  GRIDFOLD_DEVICE void tell(turn_needs needs = no_sums(), unsigned teller = 0) const {
    if (block_scope::rank() / warp_size != teller) return;
    const exchange turn = current(needs);
    if (block_scope::rank() % warp_size == 0) told() = {number(), turn.next_turn()};
    turn.advance_records(warp_team<full_warp>{}, min_of(opaque(block_scope::size()), warp_size));
  }

  // After a block barrier too. tell() clears the mark.
  GRIDFOLD_DEVICE void mark_started(bool started) const {
    if (block_scope::rank() == 0)
      turn_records::of_block(layout_, resident_block())
          .store_cached(records_.turn() | (started ? turn_number::started : 0));
  }

  // Every thread, once the block has heard from every block, and a block barrier has followed tell().
  GRIDFOLD_DEVICE void end() const {
    if (GRIDFOLD_UNLIKELY(exchange::needs_new_epoch(told().next))) start_epoch(layout_);
  }

  // After a barrier has emptied L1, this spares the next call a wait for its turn. In a large grid, where the blocks of
  // an SM empty it for each other, it only adds to the traffic.
  GRIDFOLD_DEVICE void prefetch(turn_needs needs = no_sums()) const {
    if (needs.copied) return;
    turn_records::of_block(layout_, resident_block()).prefetch();
    turn_records::of_group(layout_, resident_block()).prefetch();
  }

  // For a turn that other warps have read. The number keeps the mark of a started call.
  GRIDFOLD_DEVICE void adopt(unsigned number) { records_ = {number}; }

 private:
  struct alignas(8) turn_numbers {
    unsigned current, next;
  };

  // A started call tells its turn while the block may still be reading that of a call on another workspace.
  [[nodiscard]] GRIDFOLD_DEVICE turn_numbers& told() const {
    return block_scope::scratch<turn_buffer, turn_numbers, 2>()[when_ == waiting::later ? 1 : 0];
  }

  [[nodiscard]] GRIDFOLD_DEVICE exchange at(unsigned turn, turn_needs needs = no_sums()) const {
    return {layout_, opaque(resident_block()), resident_blocks(), turn, needs};
  }

  workspace_layout layout_;
  waiting when_;
  turn_records records_;
  uint32_t before_ = 0; // the barrier's word, before this block arrived
};

// A block whose last warp passes the turn's barrier as soon as the block has passed its own.
template <bool MayBeOneWarp>
struct arriving_block : block_scope {
  grid_turn& turn;
  turn_needs needs;

  GRIDFOLD_DEVICE void sync() const {
    block_scope::sync(); // the block's writes come before its arrival
    if (!in_last_warp()) return;
    if (MayBeOneWarp && GRIDFOLD_UNLIKELY(size() == warp_size)) turn.check(); // no other warp will
    turn.arrive<waiting::at_once>(needs);
    turn.wait_for_arrivals<waiting::at_once>(needs);
    turn.prefetch(needs);
  }
};

} // namespace gridfold::detail
