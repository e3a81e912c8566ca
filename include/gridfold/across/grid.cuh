// Folds the vectors of a cooperative grid's blocks. Each column has an owner, a warp that folds it over the blocks.
#pragma once

#include <gridfold/across/cluster.cuh>
#include <gridfold/group/exchange/tagged.cuh>

namespace gridfold::detail {

namespace tuning {
// A long window is a multiple of this, so that a block's threads write it in whole batches.
inline constexpr unsigned window_packets = 1024;
} // namespace tuning

struct table_epoch_buffer;

// A column of the tagged table, with a place for each block. One table serves every epoch: a block that has the totals
// of all columns knows that they have been read.
template <int Words>
GRIDFOLD_DEVICE tagged_values<Words> tagged_column(const epoch& now, unsigned number) {
  return {cycle_of(now.layout).tagged_table + number * Words * resident_blocks(), resident_blocks(), now.number + 1};
}

// Block 0 posts the length of its vector here, among the epoch's tagged words.
inline constexpr unsigned length_place = tuning::max_tagged_blocks - 1;

// An epoch in which this block has written its row of a table. Every thread knows the epoch.
struct written_row {
  read_epoch read;
  shared_epoch shared;
  unsigned count; // of the row's positions

  // By one thread, which must not be waiting for anything else: that might never come.
  GRIDFOLD_DEVICE void check_length(int64_t length) const {
    require_one_length(length, detail::bit_cast<int64_t>(posted_in<2>(read.current()).await(length_place)));
  }
};

// The threads for which `writes` holds, the first among them, call count_of() and then write(epoch, count). In a block
// of 32 warps, an instruction that all make costs as much as three in a lone one. So the others go straight to the
// block's barrier, and learn the epoch there.
template <class CountOf, class Write>
GRIDFOLD_DEVICE written_row write_row(workspace_layout layout, int64_t length, bool writes, const CountOf& count_of,
                                      const Write& write) {
  uint2& number_and_count = *block_scope::scratch<table_epoch_buffer, uint2>();
  if (writes) {
    const unsigned count = count_of();
    const epoch now = read_epoch(layout, true).current();
    write(now, count);
    if (block_scope::rank() == 0) number_and_count = {now.number, count};
  }
  block_scope::sync(); // the block's row is written
  const read_epoch read(layout, epoch_records{number_and_count.x});
  const unsigned count = number_and_count.y;
  if (block_scope::rank() == 0) {
    if (resident_block() == 0) {
      const epoch now = read.current();
      for (unsigned replica = 0; replica < tuning::replicas; ++replica)
        tagged_in<2>(now, replica, 0).post(length_place, detail::to_words(length));
    }
    read.check();
  }
  return {read, read.share_epoch<waiting::at_once>(), count};
}

// A block's row of the tagged table, as table_row is of a plain one.
template <class R>
struct tagged_row {
  const epoch& now;

  template <int Run>
  GRIDFOLD_DEVICE void store_run(int first, unsigned count, const pack<state_t<R>, Run>& states) const {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      const auto column = static_cast<unsigned>(first + k);
      if (column < count)
        tagged_column<word_count<state_t<R>>>(now, column).post(resident_block(), detail::to_words(states[k]));
    }
  }
};

template <class R>
GRIDFOLD_DEVICE bool fits_tagged_table(int64_t length) {
  return all_of(length > 0, length <= length_place, has_whole_warps(block_scope{}),
                uint64_t{static_cast<unsigned>(length)} * resident_blocks() <=
                    tuning::tagged_table_words / word_count<state_t<R>>);
}

// A short vector goes to the owners as tagged words, and the totals come back the same way, all beside any barrier.
template <ordering Order, class R, class Vector, class Take>
GRIDFOLD_DEVICE void fold_tagged_table(const R& reducer, const Vector& vector, const Take& take,
                                       workspace_layout layout) {
  constexpr int words = word_count<state_t<R>>;
  const auto count = static_cast<unsigned>(vector.length);
  const unsigned rank = block_scope::rank(), blocks = resident_blocks();
  const written_row row = detail::write_row(
      layout, count, vector.template may_write<1>(0, rank),
      [&] {
        if (GRIDFOLD_UNLIKELY(!all_of(layout.holds(1), blocks <= max_cooperative_blocks)))
          require_cooperative_grid(layout, 1);
        return count;
      },
      [&](const epoch& current, unsigned) { vector.template write<1>(tagged_row<R>{current}, 0, count); });
  if (in_last_warp()) {
    const epoch_barrier<waiting::at_once> barrier{row.read.current()};
    const arrival arrived = Order == ordering::barrier ? barrier.arrive() : arrival{};
    if (lane_in_block() == 0) row.check_length(count);
    if constexpr (Order == ordering::barrier) {
      barrier.wait(arrived);
      prefetch_records(barrier.now);
    }
  }
  const epoch current = row.read.current();
  GRIDFOLD_NO_UNROLL
  for (unsigned column = rank / warp_size * blocks + resident_block(); column < count;
       column += block_scope::size() / warp_size * blocks) {
    post_in(current, column, detail::to_words(tagged_column<words>(current, column).fold_in_warp(reducer)));
  }
  GRIDFOLD_NO_UNROLL
  for (unsigned column = rank; column < count; column += block_scope::size()) {
    take(column, detail::bit_cast<state_t<R>>(posted_in<words>(current).await(column)));
  }
  block_scope::sync(); // the results are visible, and every block has arrived
  row.shared.end();
}

// How many of the positions that are left fit one set of the workspace's slots. It traps if none does.
template <class R>
GRIDFOLD_DEVICE unsigned positions_that_fit(int64_t left, workspace_layout layout) {
  using packets = packet_reducer<R>;
  require_cooperative_grid(layout, size_t{resident_blocks()} * packets::words);
  const auto slots = static_cast<unsigned>(min_of<size_t>(layout.slots(), max_int_items));
  unsigned most = slots / (resident_blocks() * packets::words);
  if (most > tuning::window_packets) most -= most % tuning::window_packets;
  return static_cast<unsigned>(min_of<int64_t>(left, most * packets::columns));
}

// A longer one goes through the slots, an epoch for each window. The totals reach the other blocks, if they are to,
// through the first row and a second barrier.
template <receivers Who, class R, class Vector, class Take>
GRIDFOLD_DEVICE void fold_plain_table(const R& reducer, const Vector& vector, const Take& take,
                                      workspace_layout layout) {
  using packets = packet_reducer<R>;
  const auto row_in = [](const epoch& current, unsigned count, unsigned block) {
    return detail::row_at<R>([&](unsigned slot) -> uint32_t& { return current.slot(slot); },
                             block* packets::packets_for(count) * packets::words);
  };
  int64_t first = 0;
  GRIDFOLD_NO_UNROLL
  do {
    const written_row row = detail::write_row(
        layout, vector.length, vector.template may_write<packets::columns>(first, block_scope::rank()),
        [&] { return positions_that_fit<R>(vector.length - first, layout); },
        [&](const epoch& current, unsigned count) {
          vector.template write<packets::columns>(row_in(current, count, resident_block()), first, count);
        });
    if (block_scope::rank() == 0) row.check_length(vector.length);
    if (in_last_warp()) {
      const epoch current = row.read.current();
      const epoch_barrier<waiting::at_once> barrier{current};
      barrier.wait(GRIDFOLD_LIKELY(has_whole_warps(block_scope{}))
                       ? barrier.arrive()
                       : epoch_barrier<waiting::at_once, warps::any>{current}.arrive());
    }
    const window now{first, row.count};
    const epoch current = row.read.current();
    const auto row_of = [&](unsigned block) { return row_in(current, now.count, block); };
    const packet_span all{0, packets::packets_for(now.count)};
    const packet_span own = all.part(resident_block(), resident_blocks());
    block_scope::sync(); // every block's row is written

    detail::fold_packets<warp_size>(reducer, resident_blocks(), own, row_of,
                                    [&](unsigned packet, const packet_t<R>& totals) {
                                      if constexpr (Who == receivers::one_block) {
                                        now.deliver(packet, totals, take);
                                      } else {
                                        row_of(0).store(packet, totals);
                                      }
                                    });
    if constexpr (Who == receivers::every_block) {
      grid_barrier(layout); // the first row holds the totals
      GRIDFOLD_NO_UNROLL
      for (unsigned packet = block_scope::rank(); packet < all.end; packet += block_scope::size()) {
        now.deliver(packet, detail::bit_cast<packet_t<R>>(row_of(0).load(packet)), take);
      }
    }
    row.shared.end();
    first += now.count;
  } while (first < vector.length);

  // The results are visible.
  if constexpr (Who == receivers::one_block) {
    grid_barrier(layout);
  } else {
    block_scope::sync();
  }
}

template <receivers Who, ordering Order, class R, class Vector, class Take>
GRIDFOLD_DEVICE void fold_across_grid(const R& reducer, const Vector& vector, const Take& take,
                                      workspace_layout layout) {
  if constexpr (Who == receivers::every_block && word_count<state_t<R>> <= tuning::max_tagged_words) {
    if (fits_tagged_table<R>(vector.length)) return detail::fold_tagged_table<Order>(reducer, vector, take, layout);
  }
  detail::fold_plain_table<Who>(reducer, vector, take, layout);
}

} // namespace gridfold::detail
