// The blocks and grids that share segments.
#pragma once

#include <gridfold/group/exchange/block_epoch.cuh>
#include <gridfold/segments/carries.cuh>
#include <gridfold/segments/spans.cuh>

namespace gridfold::detail {

struct block_number_buffer;

// Each has
//
//   threads()              how many there are in all
//   blocks_served(slots)   in a caller's kernel: how many of its blocks have that many slots each
//   place(lanes, splits)   this worker's place. `splits` tells whether any segment may be split
//   carries<R>(n, columns) where its first n blocks leave their carries
//   before_join(splits)    called by every thread after the walk
//   after_join()           the same, if the block had something to join
struct segment_block {
  template <class Lanes>
  GRIDFOLD_DEVICE static worker_place place(const Lanes& lanes, bool) {
    return {block_scope::rank() / lanes.size(), block_scope::size() / lanes.size(), 0, 1};
  }
  template <class R>
  GRIDFOLD_DEVICE static no_grid carries(unsigned, unsigned) {
    return {};
  }
  GRIDFOLD_DEVICE static int64_t threads() { return block_scope::size(); }
  GRIDFOLD_DEVICE static unsigned blocks_served(size_t) { return 1; }
  GRIDFOLD_DEVICE static void before_join(bool) {}
  GRIDFOLD_DEVICE static void after_join() {}
};

// An ordinary launch. Its blocks are numbered as they start, so that one looks back only at blocks that are running.
struct launched_segment_grid : segment_block {
  static constexpr unsigned span_shares = span_sums::max_shares;
  workspace_layout layout;
  unsigned blocks; // the first of the grid

  [[nodiscard]] GRIDFOLD_DEVICE int64_t threads() const { return int64_t{blocks} * blockDim.x; }
  GRIDFOLD_DEVICE worker_place place(const warp_worker&, bool splits) const {
    unsigned block = blockIdx.x;
    if (splits && blocks > 1) {
      auto& number = *block_scope::scratch<block_number_buffer, unsigned>();
      if (threadIdx.x == 0) number = take_ticket(layout.header().ticket[0], blocks);
      block_scope::sync(); // the number is written
      block = number;
    }
    return {warp_worker::from(threadIdx.x / warp_size, 0), blockDim.x / warp_size, warp_worker::from(block, 0), blocks};
  }
  template <class R>
  [[nodiscard]] GRIDFOLD_DEVICE grid_carries<R> carries(unsigned served, unsigned columns) const {
    return {layout, served, ordering::barrier, columns};
  }
};

// Without a barrier on exit, an earlier call's carries may not have been taken yet. So a block arrives at a barrier as
// it enters, and waits for that before the join. By then the others have long arrived.
template <ordering Order>
class cooperative_segment_grid {
 public:
  static constexpr unsigned span_shares = half_scratch_words / span_sums::size(max_block_warps, 1);
  workspace_layout layout;

  GRIDFOLD_DEVICE explicit cooperative_segment_grid(workspace_layout workspace) : layout(workspace), check_(layout) {}

  template <class Lanes>
  GRIDFOLD_DEVICE worker_place place(const Lanes& lanes, bool splits) {
    if (meets(splits)) arrived_ = {barrier().arrivals.fetch_add(barrier().share)};
    return {block_scope::rank() / lanes.size(), block_scope::size() / lanes.size(), resident_block(),
            resident_blocks()};
  }
  template <class R>
  [[nodiscard]] GRIDFOLD_DEVICE grid_carries<R> carries(unsigned served, unsigned columns) const {
    return {layout, served, Order, columns};
  }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned blocks_served(size_t slots) const {
    return static_cast<unsigned>(layout.blocks_served(resident_blocks(), slots));
  }
  GRIDFOLD_DEVICE static int64_t threads() { return int64_t{resident_blocks()} * block_scope::size(); }
  GRIDFOLD_DEVICE void before_join(bool splits) const {
    check_.require_none();
    if (meets(splits)) barrier().wait(arrived_);
  }
  GRIDFOLD_DEVICE static void after_join() {
    if (meets(true)) __threadfence(); // the carries are taken before the block next arrives
  }

 private:
  GRIDFOLD_DEVICE static bool meets(bool splits) {
    return Order == ordering::relaxed && splits && block_scope::rank() == 0;
  }
  [[nodiscard]] GRIDFOLD_DEVICE flip_barrier<waiting::later> barrier() const {
    return {layout.header().barrier[0], resident_block()};
  }

  started_call_check check_;
  arrival arrived_;
};

// Every thread of the group. Only spans need it.
template <class Lanes, class Group, class Path>
GRIDFOLD_DEVICE void measure_path(const Lanes&, const Group&, const worker_place&, const Path&) {}

template <class Lanes, class Group, class Spans>
GRIDFOLD_DEVICE void measure_path(const Lanes& lanes, [[maybe_unused]] const Group& group, const worker_place& place,
                                  path_by_spans<Spans>& path) {
  if constexpr (cuda::std::is_same_v<Group, segment_block>) {
    detail::measure_in_block(lanes, place, path);
  } else {
    detail::measure_in_grid(lanes, place, path, group.layout, Group::span_shares);
  }
}

} // namespace gridfold::detail
