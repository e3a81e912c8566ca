// Folds the blocks' vectors position by position, a window of positions at a time. A block's vector has
//
//   length                          the same in every block
//   write<Run>(row, first, count)   which hands the states of a window to row.store_run(), Run at a time if it can
//   may_write<Run>(first, rank)     false only for a thread, other than the first, that has nothing to write
//
// Each window passes a barrier, and then take(position, state) gets its totals.
#pragma once

#include <gridfold/across/state_table.cuh>
#include <gridfold/core/contracts.cuh>

namespace gridfold::detail {

namespace tuning {
// The shared memory for a block's vector in a cluster. A longer one takes several rounds.
inline constexpr unsigned cluster_row_words = 2048;
} // namespace tuning

enum class receivers : unsigned char { one_block, every_block };

GRIDFOLD_DEVICE void require_one_length(int64_t own, int64_t first_blocks) {
  if (GRIDFOLD_UNLIKELY(own != first_blocks))
    fail(
        "gridfold: reduce_across and all_reduce_across need vectors of the same length in every block, but one has "
        "%lld items and the first block %lld\n",
        own, first_blocks);
}

// The positions that one round takes.
struct window {
  int64_t first;
  unsigned count;

  template <class States, class Take>
  GRIDFOLD_DEVICE void deliver(unsigned packet, const States& totals, const Take& take) const {
    GRIDFOLD_UNROLL
    for (int k = 0; k < States::size; ++k) {
      if (packet * States::size + k < count) take(first + (packet * States::size + k), totals[k]);
    }
  }
};

struct cluster_row_buffer;

// Each block's row is in its own shared memory. A cluster has so few that every block can fold them all.
template <receivers Who, class Cluster, class R, class Vector, class Take>
GRIDFOLD_DEVICE void fold_across_cluster(const Cluster& cluster, const R& reducer, const Vector& vector,
                                         const Take& take) {
  using packets = packet_reducer<R>;
  struct row_memory {
    uint32_t words[tuning::cluster_row_words];
    int64_t length;
  };
  constexpr unsigned room = tuning::cluster_row_words / packets::words * packets::columns;
  auto* own = block_scope::scratch<cluster_row_buffer, row_memory>();
  const auto row_in = [](row_memory* memory) {
    return detail::row_at<R>([=](unsigned k) -> uint32_t& { return memory->words[k]; }, 0);
  };
  const auto row_of = [&](unsigned block) { return row_in(cluster.map_shared_rank(own, static_cast<int>(block))); };
  const bool checks = block_scope::rank() == block_scope::size() - 1;

  if (checks) own->length = vector.length;
  window now{0, 0};
  GRIDFOLD_NO_UNROLL
  do {
    now.count = static_cast<unsigned>(min_of<int64_t>(vector.length - now.first, room));
    vector.template write<packets::columns>(row_in(own), now.first, now.count);
    cluster.sync(); // every block has started, and has written its row
    if (checks) require_one_length(vector.length, cluster.map_shared_rank(own, 0)->length);
    packet_span span{0, packets::packets_for(now.count)};
    if (Who == receivers::one_block) span = span.part(cluster.block_rank(), cluster.num_blocks());
    detail::fold_packets<1>(reducer, cluster.num_blocks(), span, row_of,
                            [&](unsigned packet, const packet_t<R>& totals) { now.deliver(packet, totals, take); });
    cluster.sync(); // the rows are read, and the results are visible
    now.first += now.count;
  } while (now.first < vector.length);
}

} // namespace gridfold::detail
