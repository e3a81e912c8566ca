// The fix-up: joins the long segments that cross from one worker's stretch of the merge path into the next.
//
// A worker whose last segment goes on leaves a carry. The worker in which a segment ends looks back over the carries
// before it, as far as the one in which the segment began, and delivers the result. So that happens on the same thread
// in every run, and workers that split no segment wait for nobody.
#pragma once

#include <gridfold/group/exchange/gather.cuh>
#include <gridfold/group/exchange/meeting.cuh>
#include <gridfold/group/exchange/ordering.cuh>
#include <gridfold/segments/marked_slots.cuh>
#include <gridfold/segments/results.cuh>
#include <gridfold/segments/team_walk.cuh>

namespace gridfold::detail {

// Every lane of a worker looks at carry number `own`, unless that is negative. It waits for those back to the last that
// is a segment's first, and gives the bits of the lanes that have such a first.
//
// Carries has peek(k), which does not wait; is_ready(seen); passes(seen), which tells that the segment began before
// that carry's stretch; and take(k, seen).
template <class Lanes, class Carries, class Seen>
GRIDFOLD_DEVICE unsigned await_firsts(const Lanes& lanes, const Carries& carries, int own, Seen& seen) {
  unsigned firsts = 0;
  // Blocks before the segment's first may leave no carry, or one that another takes.
  for (unsigned missing = all_lanes; missing > firsts;) {
    seen = carries.peek(max_of(own, 0));
    missing = lanes.votes(own >= 0 && !carries.is_ready(seen));
    firsts = lanes.votes(own >= 0 && carries.is_ready(seen) && !carries.passes(seen));
  }
  return firsts;
}

// Puts the carries before number `end` in front of `total`, back to the first of its segment. False if it runs out of
// carries before that. Every lane of a worker.
template <class Lanes, class R, class Carries>
GRIDFOLD_DEVICE bool look_back(const Lanes& lanes, const R& reducer, const Carries& carries, int end,
                               state_t<R>& total) {
  unsigned firsts = 0;
  GRIDFOLD_NO_UNROLL
  for (; end > 0 && firsts == 0; end -= static_cast<int>(lanes.size())) {
    const int own = end - static_cast<int>(lanes.size() - lanes.rank());
    decltype(carries.peek(0)) seen{};
    firsts = detail::await_firsts(lanes, carries, own, seen);
    state_t<R> carry = reducer.identity();
    if (own >= 0 && firsts >> lanes.rank() <= 1) carry = carries.take(own, seen);
    __syncwarp(lanes.mask());
    total = reducer.combine(detail::warp_fold(lanes, reducer, carry), total);
  }
  return firsts != 0;
}

// The slots that one block needs for each column, since it has two places for its carry.
template <class R>
inline constexpr size_t carry_slots = size_t{2} * word_count<state_t<R>>;

// The carries of a grid's blocks, in the workspace's clean slots. A call that ends with a barrier must not meet those
// of an earlier one that did not, so each kind has every other slot.
//
// Blocks form groups. A group's last block, if it lies within one segment, takes that segment's carries from the
// group and leaves their total. So a huge segment's end looks back over its own group, and then over groups.
template <class R>
class grid_carries {
  static constexpr int words = word_count<state_t<R>>;
  static constexpr unsigned group = warp_size;
  using seen = pack<word, words>;
  static_assert(carry_slots<R> <= most_cooperative_slots<R>);

 public:
  GRIDFOLD_DEVICE grid_carries(workspace_layout layout, unsigned blocks, ordering on_exit, unsigned columns)
      : slots_(layout, on_exit == ordering::relaxed ? 1 : 0, 2 * blocks * columns), columns_(columns) {
    // The first block looks back at none, so it has the time.
    if (all_of(blocks > 1, block_in_grid() == 0, block_scope::rank() == 0))
      require_no_open_meeting<kernel_of::library>(layout);
  }

  GRIDFOLD_DEVICE static bool ends_group(unsigned block) { return block % group == group - 1; }

  [[nodiscard]] GRIDFOLD_DEVICE grid_carries of_column(unsigned column) const {
    grid_carries own = *this;
    own.column_ = column;
    return own;
  }

  // The number of the carry in view that holds this block's part. It is negative if that is before them all.
  [[nodiscard]] GRIDFOLD_DEVICE int number_of(unsigned block) const {
    return static_cast<int>(stride_ == 1 ? block - first_ : block / group);
  }

  // Looks back over the block's group alone, or over all the blocks before it. look(carries, end) is like look_back.
  template <class Look>
  [[nodiscard]] GRIDFOLD_DEVICE bool gather(unsigned block, bool all, const Look& look) const {
    grid_carries some = *this;
    some.first_ = block - block % group;
    GRIDFOLD_NO_UNROLL
    for (unsigned end = block % group; !look(some, static_cast<int>(end)); all = false) {
      if (!all) return false;
      some.first_ = group - 1, some.stride_ = group, end = block / group;
    }
    return true;
  }

  GRIDFOLD_DEVICE void leave(unsigned block, const state_t<R>& carry, bool passes) const {
    slots_.leave(slot(block), detail::to_words(carry), marked_slots::ready | (passes ? marked_slots::flag : 0));
  }
  [[nodiscard]] GRIDFOLD_DEVICE seen peek(unsigned k) const { return slots_.peek<words>(slot(k)); }
  GRIDFOLD_DEVICE static bool is_ready(const seen& carry) { return (carry[0] & marked_slots::ready) != 0; }
  GRIDFOLD_DEVICE static bool passes(const seen& carry) { return (carry[0] & marked_slots::flag) != 0; }
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> take(unsigned k, const seen& carry) const {
    return detail::bit_cast<state_t<R>>(slots_.take(slot(k), carry));
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE unsigned slot(unsigned k) const {
    return 2 * ((first_ + k * stride_) * columns_ + column_);
  }

  marked_slots slots_;
  unsigned columns_, column_ = 0;
  unsigned first_ = 0, stride_ = 1; // the blocks that are in view
};

// Stands in for those where a block works alone.
struct no_grid {};

// What a stretch has to do with its neighbours.
struct alignas(4) stretch_link {
  bool ends;    // it ends a segment that began before it
  bool passes;  // it lies within one segment
  bool goes_on; // it leaves a carry

  GRIDFOLD_DEVICE static stretch_link of(const worker_share& share) {
    return {share.has_head(), share.passes(), share.stretch.to.open};
  }
};

// The carries of a block's workers, in shared memory. The walk leaves them there, so that they hold no registers.
template <class R>
class block_carries {
 public:
  // Every lane of a worker, before its walk.
  template <class Lanes>
  GRIDFOLD_DEVICE void start(const Lanes& lanes, unsigned worker, const R& reducer, const worker_share& share) {
    const path_stretch& stretch = share.stretch;
    if (lanes.rank() == 0) {
      links_[worker] = stretch_link::of(share);
      if (GRIDFOLD_UNLIKELY(stretch.from.open || stretch.to.open)) { // with bad offsets, the walk may note neither
        segments_[worker] = stretch.from.segment;
        lengths_[worker] = stretch.from.offset;
        states_[0][worker] = states_[1][worker] = reducer.identity();
      }
    }
    __syncwarp(lanes.mask());
  }

  // One lane.
  GRIDFOLD_DEVICE void note(unsigned worker, portion which, int64_t length, const state_t<R>& total) {
    states_[which == portion::tail ? 1 : 0][worker] = total;
    if (which == portion::head) lengths_[worker] += length;
  }

  // Every thread of the block, after the walk. It is a barrier, and tells whether the block had anything to join.
  template <class Lanes, class Results, class Grid>
  GRIDFOLD_DEVICE bool join(const Lanes& lanes, const worker_place& place, const Results& results,
                            [[maybe_unused]] const Grid& grid) const {
    constexpr bool in_grid = !cuda::std::is_same_v<Grid, no_grid>;
    const stretch_link own = place.works() ? links_[place.own] : stretch_link{};
    if (GRIDFOLD_LIKELY(!block_scope::sync_any(own.ends || own.goes_on))) return false;
    const bool leaves_block = in_grid && own.goes_on && place.own == place.working - 1;
    if (own.ends || leaves_block) {
      state_t<R> total = states_[own.passes ? 1 : 0][place.own];
      bool whole = !(own.ends || own.passes) || detail::look_back(lanes, results.reducer, *this, place.own, total);
      if constexpr (in_grid) {
        const bool leaves = leaves_block && lanes.rank() == 0;
        if (leaves && !own.passes) grid.leave(place.block, states_[1][place.own], false);
        if (!whole && (own.ends || grid.ends_group(place.block))) {
          whole = grid.gather(place.block, own.ends, [&](const auto& carries, int end) {
            return detail::look_back(lanes, results.reducer, carries, end, total);
          });
        }
        if (leaves && own.passes) grid.leave(place.block, total, !whole);
      }
      if (own.ends && lanes.rank() == 0) results.deliver(segments_[place.own], lengths_[place.own], total);
    }
    block_scope::sync(); // the next call may write the carries
    return true;
  }

  [[nodiscard]] GRIDFOLD_DEVICE bool peek(unsigned worker) const { return links_[worker].passes; }
  GRIDFOLD_DEVICE static bool is_ready(bool) { return true; }
  GRIDFOLD_DEVICE static bool passes(bool seen) { return seen; }
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> take(unsigned worker, bool) const { return states_[1][worker]; }

 private:
  state_t<R> states_[2][max_block_warps]; // of the head, and of the tail
  int64_t segments_[max_block_warps];     // the head's
  int64_t lengths_[max_block_warps];
  stretch_link links_[max_block_warps];
};

} // namespace gridfold::detail
