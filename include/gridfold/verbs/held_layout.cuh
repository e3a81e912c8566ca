// Where a thread's held items lie.
//
// Each warp holds one stretch of the array, of up to N items for each of its lanes. The stretch is cut like a range: edge
// items up to the first vector's edge, whole runs, and edge items again. The lanes take turns at the runs, each keeping
// them in its slots. There is always room for the edge items in the last slots of the last two lanes. So one 32-bit test
// serves a whole run, and only those slots are ever handled item by item.
//
// If the group has room to spare, the first stretch is shortened so that the others start on a vector's edge. Then only
// the first and the last warp have edge items.
#pragma once

#include <gridfold/fold/range_fold.cuh>

namespace gridfold::detail {

enum class ends : unsigned char { head, tail, both };

// Index is an integer type that holds the positions. Item k of a thread is item k % Run of slot k / Run.
template <int N, int Run, class Lanes, class Index>
struct held_layout {
  static constexpr int items = N;
  static constexpr int run = Run;
  static constexpr int slots = N / Run;

  Lanes lanes;
  Index group_count;
  Index first_run; // the position of the warp's first run
  int in_runs;     // the items in the warp's runs
  int head, tail;  // the edge items before and after them

  template <class T>
  GRIDFOLD_DEVICE static held_layout of(const readers<Lanes>& group, const T* source, Index count) {
    const auto lanes = static_cast<int>(group.lanes.size());
    const int aligned_from = detail::head_of(source) & (Run - 1);
    const int spare = -aligned_from & (Run - 1);
    const int shift = all_of(group.size > 1, count + spare <= static_cast<Index>(group.size) * N) ? spare : 0;
    const Index unclipped = (static_cast<Index>(group.rank) - static_cast<Index>(group.lanes.rank())) * N - shift;
    const Index start = max_of<Index>(unclipped, 0);
    const auto own = static_cast<int>(max_of<Index>(min_of<Index>(unclipped + lanes * N, count) - start, 0));
    // One lane has only one last slot, so it goes without a head.
    const int head = lanes > 1 ? min_of(static_cast<int>(aligned_from - start) & (Run - 1), own) : 0;
    return {group.lanes, count, start + head, (own - head) & -Run, head, (own - head) & (Run - 1)};
  }

  [[nodiscard]] GRIDFOLD_DEVICE bool matches(const held_layout& other) const {
    return all_of(group_count == other.group_count, first_run == other.first_run, in_runs == other.in_runs,
                  head == other.head, tail == other.tail, stride() == other.stride());
  }

  [[nodiscard]] GRIDFOLD_DEVICE int stride() const { return static_cast<int>(lanes.size()) * Run; }
  [[nodiscard]] GRIDFOLD_DEVICE bool has_run(int slot) const { return run_offset(slot) < in_runs; }
  [[nodiscard]] GRIDFOLD_DEVICE Index run_position(int slot) const { return first_run + run_offset(slot); }

  // Calls take(k, position) for each of this thread's edge items in the chosen ends of the stretch.
  template <ends Which = ends::both, class Take>
  GRIDFOLD_DEVICE void each_edge(const Take& take) const {
    if constexpr (Run > 1) {
      if (GRIDFOLD_LIKELY(first_edge() < 0)) return;
      const auto first = static_cast<int>(opaque(first_edge()));
      const int in_head = head - first;
      const int in_both = head + tail - first;
      const Index from_head = first_run - in_head;
      GRIDFOLD_UNROLL
      for (int k = 0; k < Run; ++k) {
        const bool is_head = k < in_head;
        if (k < in_both && (Which == ends::both || is_head == (Which == ends::head)))
          take(N - Run + k, int64_t{is_head ? from_head : from_head + in_runs} + k);
      }
    }
  }

  // Calls take(position_of) if this thread has edge items. Past the last of them, position_of(k) repeats that one's
  // position, so loads need no tests, and can all be under way at once.
  template <class Take>
  GRIDFOLD_DEVICE void with_edges(const Take& take) const {
    if constexpr (Run > 1) {
      if (GRIDFOLD_LIKELY(first_edge() < 0)) return;
      const int first = static_cast<int>(opaque(first_edge())) - head;
      take([&](int k) { return edge_position(min_of(first + k, tail - 1)); });
    }
  }

  // For a k that is only known at run time.
  [[nodiscard]] GRIDFOLD_DEVICE Index position(int k) const {
    const int edge = first_edge() + (k & (Run - 1)) - head;
    const bool is_edge = Run > 1 && k >= N - Run && first_edge() >= 0;
    return is_edge ? edge_position(edge) : run_position(k / Run) + (k & (Run - 1));
  }

 private:
  // The head's items are numbered below zero, and the tail's from it.
  [[nodiscard]] GRIDFOLD_DEVICE Index edge_position(int edge) const { return first_run + edge + (edge < 0 ? 0 : in_runs); }

  [[nodiscard]] GRIDFOLD_DEVICE int run_offset(int slot) const {
    return static_cast<int>(lanes.rank()) * Run + slot * stride();
  }

  // The number of this lane's first edge item among the warp's. It is negative if the lane has none.
  [[nodiscard]] GRIDFOLD_DEVICE int first_edge() const {
    return ((head + tail + Run - 1) & -Run) + run_offset(0) - stride();
  }
};

} // namespace gridfold::detail
