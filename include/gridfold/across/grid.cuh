// Folds the vectors of a cooperative grid's blocks. Each column has an owner, a warp that folds it over the blocks.
#pragma once

#include <gridfold/across/cluster.cuh>
#include <gridfold/group/exchange/block_epoch.cuh>

namespace gridfold::detail {

struct table_turn_buffer;

// A turn in which each block writes a row of a table. Block 0 posts its length in the last tagged place.
//
// In a block of 32 warps, an instruction that all make costs as much as three in a lone one. So the threads that have
// nothing to write go straight to the block's barrier, and learn the turn there.
class table_turn : public grid_turn {
 public:
  static constexpr unsigned length_place = tuning::max_tagged_blocks - 1;
  unsigned count = 0; // of the row's positions

  // The threads for which `writes` holds, the first among them, call count_of() and then write(exchange, count).
  template <class CountOf, class Write>
  GRIDFOLD_DEVICE table_turn(workspace_layout layout, int64_t length, bool writes, const CountOf& count_of,
                             const Write& write)
      : grid_turn(layout) {
    uint2& told = *block_scope::scratch<table_turn_buffer, uint2>();
    if (writes) {
      count = count_of();
      read_if(true);
      write(current(), count);
      if (block_scope::rank() == 0) told = {number(), count};
    }
    block_scope::sync(); // the block's row is written
    adopt(told.x);
    count = told.y;
    if (block_scope::rank() == 0) {
      if (resident_block() == 0) current().post(lone_team{}, length_place, detail::to_words(length));
      check();
    }
    tell();
  }

  // By one thread, which must not be waiting for anything else: that might never come.
  GRIDFOLD_DEVICE void check_length(int64_t length) const {
    require_one_length(length, detail::bit_cast<int64_t>(current().posted<2>().await(length_place)));
  }
};

// A block's row of the tagged table, as table_row is of a plain one.
template <class R>
struct tagged_row {
  const exchange& turn;

  template <int Run>
  GRIDFOLD_DEVICE void store_run(int first, unsigned count, const pack<state_t<R>, Run>& states) const {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      const auto column = static_cast<unsigned>(first + k);
      if (column < count)
        turn.column<word_count<state_t<R>>>(column).post(resident_block(), detail::to_words(states[k]));
    }
  }
};

template <class R>
GRIDFOLD_DEVICE bool fits_tagged_table(int64_t length) {
  return all_of(length > 0, length <= table_turn::length_place, has_whole_warps(block_scope{}),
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
  table_turn turn(
      layout, count, vector.template may_write<1>(0, rank),
      [&] {
        if (GRIDFOLD_UNLIKELY(!all_of(layout.holds(1), blocks <= max_cooperative_blocks)))
          require_cooperative_grid(layout, 1);
        return count;
      },
      [&](const exchange& current, unsigned) { vector.template write<1>(tagged_row<R>{current}, 0, count); });
  if (in_last_warp()) {
    if (Order == ordering::barrier) turn.arrive<waiting::at_once>();
    if (rank % warp_size == 0) turn.check_length(count);
    if (Order == ordering::barrier) turn.wait_for_arrivals<waiting::at_once>();
    if (Order == ordering::barrier) turn.prefetch();
  }

  const exchange current = turn.current();
  GRIDFOLD_NO_UNROLL
  for (unsigned column = rank / warp_size * blocks + resident_block(); column < count;
       column += block_scope::size() / warp_size * blocks) {
    current.post(warp_team<full_warp>{}, column,
                 detail::to_words(detail::fold_tagged(reducer, blocks, current.column<words>(column))));
  }
  GRIDFOLD_NO_UNROLL
  for (unsigned column = rank; column < count; column += block_scope::size()) {
    take(column, detail::bit_cast<state_t<R>>(current.posted<words>().await(column)));
  }
  block_scope::sync(); // the results are visible, and every block has arrived
  turn.end();
}

// How many of the positions that are left fit one set of the workspace's slots. It traps if none does.
template <class R>
GRIDFOLD_DEVICE unsigned positions_that_fit(int64_t left, workspace_layout layout) {
  using packets = packet_reducer<R>;
  require_cooperative_grid(layout, size_t{resident_blocks()} * packets::words);
  const auto slots = static_cast<unsigned>(min_of<size_t>(layout.slots(), max_int_items));
  return static_cast<unsigned>(min_of<int64_t>(left, slots / (resident_blocks() * packets::words) * packets::columns));
}

// A longer one goes through the slots, a turn for each window. The totals reach the other blocks, if they are to,
// through the first row and a second barrier.
template <receivers Who, class R, class Vector, class Take>
GRIDFOLD_DEVICE void fold_plain_table(const R& reducer, const Vector& vector, const Take& take,
                                      workspace_layout layout) {
  using packets = packet_reducer<R>;
  const auto row_in = [](const exchange& current, unsigned count, unsigned block) {
    return detail::row_at<R>([&](unsigned slot) -> uint32_t& { return current.slot(slot); },
                             block* packets::packets_for(count) * packets::words);
  };
  int64_t first = 0;
  GRIDFOLD_NO_UNROLL
  do {
    table_turn turn(
        layout, vector.length, vector.template may_write<packets::columns>(first, block_scope::rank()),
        [&] { return positions_that_fit<R>(vector.length - first, layout); },
        [&](const exchange& current, unsigned count) {
          vector.template write<packets::columns>(row_in(current, count, resident_block()), first, count);
        });
    if (block_scope::rank() == 0) turn.check_length(vector.length);
    if (in_last_warp()) turn.pass_barrier();
    const window now{first, turn.count};
    const exchange current = turn.current();
    const auto row_of = [&](unsigned block) { return row_in(current, now.count, block); };
    const packet_span all{0, packets::packets_for(now.count)};
    const packet_span own = all.part(resident_block(), resident_blocks());
    block_scope::sync(); // every block's row is written

    detail::fold_packets<packet_folder::warp>(reducer, resident_blocks(), own, row_of,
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
    turn.end();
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
