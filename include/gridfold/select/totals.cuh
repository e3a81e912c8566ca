// How the histograms of a group's blocks become one. For each step of a selection, every thread calls
//
//   before_barrier()       once it has added its items, and before the scope's barrier
//   publish(bins)          after that barrier
//   release()              after the barrier that follows the search. The histogram may then be cleared
//
// and between the last two, the first warp reads row(bins, k) and slot(bins, k). open() follows the barrier before the
// first step, and close() follows the last.
#pragma once

#include <gridfold/group/traits.cuh>
#include <gridfold/select/histogram.cuh>

namespace gridfold::detail {

struct own_word {
  GRIDFOLD_DEVICE uint32_t operator()(uint32_t word) const { return word; }
};

// A group within one block.
template <class Scope>
struct scope_totals {
  Scope scope;

  GRIDFOLD_DEVICE void open() {}
  GRIDFOLD_DEVICE void before_barrier() {}
  GRIDFOLD_DEVICE void release() {}
  GRIDFOLD_DEVICE void close() {}

  template <class Sum, class Bins>
  GRIDFOLD_DEVICE void publish(Bins& bins) {
    if constexpr (Bins::rows > 1) {
      bins.template add_up_rows<Sum>(step_worker(scope),
                                     [&](unsigned row, uint64_t total) { bins.row_totals[row] = to_words(total); });
      scope.sync(); // the rows' totals are written
    }
  }
  template <class Sum, class Bins>
  GRIDFOLD_DEVICE Sum row(const Bins& bins, unsigned k) const {
    return bins.template row<Sum>(k, own_word{});
  }
  template <class Sum, class Bins>
  GRIDFOLD_DEVICE Sum slot(const Bins& bins, unsigned k) const {
    return bins.slot(k, own_word{});
  }
};

// Each block of a cluster reads the others' histograms where they are.
template <class Cluster, ordering Order>
struct cluster_totals;

#ifdef GRIDFOLD_DETAIL_HAS_CLUSTERS
template <class Cluster, ordering Order>
struct cluster_totals {
  block_scope scope;
  unsigned blocks;

  // One fence releases the whole block's writes.
  GRIDFOLD_DEVICE void open() {
    if (Order == ordering::barrier && in_last_warp()) cluster_fence();
  }
  GRIDFOLD_DEVICE void before_barrier() {}
  GRIDFOLD_DEVICE void close() {}

  template <class Sum, class Bins>
  GRIDFOLD_DEVICE void publish(Bins& bins) {
    scope_totals<block_scope>{}.publish<Sum>(bins);
    sync_cluster_shared(); // every block's histogram is complete
  }
  template <class Sum, class Bins>
  GRIDFOLD_DEVICE Sum row(const Bins& bins, unsigned k) const {
    return over_blocks<Sum>([&](const auto& load) { return bins.template row<Sum>(k, load); });
  }
  template <class Sum, class Bins>
  GRIDFOLD_DEVICE Sum slot(const Bins& bins, unsigned k) const {
    return over_blocks<Sum>([&](const auto& load) { return bins.slot(k, load); });
  }

  // A relaxed arrival orders no read, but what the block made of its reads has passed a block barrier.
  GRIDFOLD_DEVICE void release() {
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait(); // no block still reads this one's histogram
  }

 private:
  template <class Sum, class Read>
  GRIDFOLD_DEVICE Sum over_blocks(const Read& read) const {
    constexpr unsigned batch = 8 / word_count<Sum>; // of blocks whose words are in flight
    Sum total = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned first = 0; first < blocks; first += batch) {
      const auto masses = make_pack<batch>([&](unsigned k) {
        return read([&](const uint32_t& word) { return load_from_block(&word, min_of(first + k, blocks - 1)); });
      });
      GRIDFOLD_UNROLL
      for (int k = 0; k < masses.size; ++k) total += first + k < blocks ? masses[k] : 0;
    }
    return total;
  }
};
#endif

// The blocks of a grid add their histograms to a table in the workspace, and pass a barrier.
//
// The first step has a table of its own, which the grid zeroes while it first reads its items. The later steps take
// turns at three more: each zeroes the next one's, while slow blocks may still read the last one's.
class grid_totals {
 public:
  static constexpr unsigned rows = 64;

  block_scope scope;

  // The barrier before open() follows.
  GRIDFOLD_DEVICE explicit grid_totals(workspace_ref workspace) : layout_(workspace) {
    require_cooperative_grid(layout_, 1);
    started_call_check(layout_).require_none();
    zero(0);
  }

  GRIDFOLD_DEVICE void open() {
    if (is_arriving()) opened_ = opening().arrive();
  }
  GRIDFOLD_DEVICE void before_barrier() {
    if (all_of(table_ == 0, is_arriving())) opening().wait(opened_);
  }

  template <class Sum, class Bins>
  GRIDFOLD_DEVICE void publish(Bins& bins) {
    static_assert(Bins::rows == rows);
    const auto add = [](word& total, uint64_t mass) {
      if (mass != 0) global_atomic(total).add(mass);
    };
    GRIDFOLD_NO_UNROLL
    for (unsigned k = step_worker(scope).rank; k < Bins::slots; k += scope.size())
      add(table(table_)[rows + k], bins.slot(k, own_word{}));
    bins.template add_up_rows<Sum>(step_worker(scope),
                                   [&](unsigned row, uint64_t total) { add(table(table_)[row], total); });
    zero(next_table());
    grid_barrier(layout_);
  }
  template <class Sum, class Bins>
  GRIDFOLD_DEVICE Sum row(const Bins&, unsigned k) const {
    return static_cast<Sum>(global_atomic(table(table_)[k]).load());
  }
  template <class Sum, class Bins>
  GRIDFOLD_DEVICE Sum slot(const Bins& bins, unsigned k) const {
    return row<Sum>(bins, rows + k);
  }

  GRIDFOLD_DEVICE void release() {
    was_first_ = table_ == 0;
    table_ = next_table();
  }
  GRIDFOLD_DEVICE void close() {
    if (was_first_) grid_barrier(layout_); // the first table is read, before another selection zeroes it
  }

 private:
  static constexpr unsigned table_words = rows + rows * row_slots;
  struct scratch {
    word others[half_scratch_words];
    word tables[4][table_words];
  };

  GRIDFOLD_DEVICE static bool is_arriving() { return block_scope::rank() + 1 == block_scope::size(); }
  [[nodiscard]] GRIDFOLD_DEVICE flip_barrier<waiting::later> opening() const {
    return {layout_.header().barrier[0], resident_block()};
  }
  [[nodiscard]] GRIDFOLD_DEVICE word* table(unsigned number) const {
    return laid_over<scratch>(layout_.header().scratch).tables[number];
  }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned next_table() const { return table_ == 3 ? 1 : table_ + 1; }

  GRIDFOLD_DEVICE void zero(unsigned number) const {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = resident_block() * scope.size() + step_worker(scope).rank; k < table_words;
         k += resident_blocks() * scope.size()) {
      global_atomic(table(number)[k]).store(0);
    }
  }

  workspace_layout layout_;
  arrival opened_;
  unsigned table_ = 0;
  bool was_first_ = false;
};

template <class Group>
GRIDFOLD_DEVICE auto totals_of([[maybe_unused]] const Group& group, [[maybe_unused]] workspace_ref workspace) {
  using traits = group_traits<Group>;
  if constexpr (traits::is_grid) {
    return grid_totals(workspace);
  } else if constexpr (traits::spans_blocks) {
    return cluster_totals<Group, ordering::barrier>{{}, group.num_blocks()};
  } else {
    return scope_totals<decltype(traits::scope(group))>{traits::scope(group)};
  }
}

} // namespace gridfold::detail
