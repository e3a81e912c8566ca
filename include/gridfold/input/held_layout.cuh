// Where a thread's held items lie.
//
// Each warp holds one stretch of the array, of up to N items for each of its lanes. The stretch is cut like a range:
// edge items up to the first vector's edge, whole runs, and edge items again. The lanes take turns at the runs, each
// keeping them in its slots. There is always room for the edge items in the last slots of the last two lanes. So one
// 32-bit test serves a whole run, and only those slots are ever handled item by item.
//
// If the group has room to spare, the first stretch is shortened so that the others start on a vector's edge. Then only
// the first and the last warp have edge items.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/group/readers.cuh>
#include <gridfold/input/access.cuh>

namespace gridfold::detail {

enum class ends : unsigned char { head, tail, both };

// Aligned rows are whole runs in every array, so they need no code for edge items or narrow accesses.
enum class row_kind : unsigned char { any, aligned };

// Index is an integer type that holds the positions. Item k of a thread is item k % Run of slot k / Run.
template <int N, int Run, class Lanes, class Index, row_kind Rows, class Holders>
class held_layout {
 public:
  using holders = Holders; // the kind of the group
  static constexpr int items = N;
  static constexpr int run = Run;
  static constexpr int slots = N / Run;

  template <class T>
  GRIDFOLD_DEVICE held_layout(const readers<Lanes>& group, [[maybe_unused]] const T* source, Index count)
      : lanes_(group.lanes), count_(count), threads_(static_cast<Index>(group.size)) {
    const int lane = group.scope_rank & (warp_size - 1);
    const int lanes = Lanes::fixed_size > 0 ? Lanes::fixed_size
                                            : min_of<int>(group.scope_size - (group.scope_rank - lane), warp_size);
    const Index start = (static_cast<Index>(group.rank) - lane) * N;
    stride_ = lanes * Run;
    position_ = start + lane * Run;
    left_ = static_cast<int>(clamp<Index>(count - start, 0, lanes * N)) - lane * Run;
    is_full_ = count - start >= lanes * N;
    if constexpr (Rows == row_kind::aligned) {
      if (GRIDFOLD_UNLIKELY(count % Run != 0)) {
        fail(
            "gridfold: with gridfold::aligned, the count must be a multiple of the %lld items of one access, and it is "
            "%lld. Leave out gridfold::aligned for other rows\n",
            Run, count);
      }
    } else if constexpr (Run > 1) {
      const int aligned_from = detail::head_of(source) & (Run - 1);
      if (GRIDFOLD_UNLIKELY((aligned_from | (left_ & (Run - 1))) != 0))
        place_edges(static_cast<Index>(group.size), count, start, lane, aligned_from);
    }
  }

  [[nodiscard]] GRIDFOLD_DEVICE bool matches(const held_layout& other) const {
    return all_of(position_ == other.position_, stride_ == other.stride_, left_ == other.left_, edges_ == other.edges_);
  }

  [[nodiscard]] GRIDFOLD_DEVICE const Lanes& lanes() const { return lanes_; }
  [[nodiscard]] GRIDFOLD_DEVICE Index count() const { return count_; } // in the whole group
  [[nodiscard]] GRIDFOLD_DEVICE bool is_empty() const { return count_ == 0; }
  [[nodiscard]] GRIDFOLD_DEVICE Index threads() const { return threads_; }
  [[nodiscard]] GRIDFOLD_DEVICE bool has_edges() const { return edges_ != 0; }
  [[nodiscard]] GRIDFOLD_DEVICE int stride() const { return stride_; }
  [[nodiscard]] GRIDFOLD_DEVICE int64_t run_position(int slot) const { // unsigned, it takes no register for its sign
    return static_cast<cuda::std::make_unsigned_t<Index>>(position_ + slot * stride_);
  }

  // Whether every slot in the warp has a run.
  [[nodiscard]] GRIDFOLD_DEVICE bool is_full() const { return is_full_; }
  [[nodiscard]] GRIDFOLD_DEVICE bool has_run(int slot) const { return slot * stride_ < left_; }

  // Whether the runs of the array with this thread's first at `first` can be accessed whole.
  template <class T>
  [[nodiscard]] GRIDFOLD_DEVICE bool fits(const T* first) const {
    const bool wide = wide_run<T, Run>::fits(first);
    if (Rows == row_kind::aligned && GRIDFOLD_UNLIKELY(!wide)) {
      fail(
          "gridfold: with gridfold::aligned, every array must be aligned for accesses of %lld items, and one is at "
          "%#llx. Leave out gridfold::aligned for other rows\n",
          Run, reinterpret_cast<cuda::std::uintptr_t>(first - position_));
    }
    return Rows == row_kind::aligned || wide;
  }

  // Calls take(k, position) for each of this thread's items, with a test for each slot.
  template <class Take>
  GRIDFOLD_DEVICE void each_item(const Take& take) const {
    GRIDFOLD_UNROLL
    for (int slot = 0; slot < slots; ++slot) {
      if (!has_run(slot)) continue;
      GRIDFOLD_UNROLL
      for (int k = 0; k < Run; ++k) take(slot * Run + k, run_position(slot) + k);
    }
    each_edge(take);
  }

  // The same for a few items. A full warp tests nothing, and the others test each item, which takes the fewest
  // registers.
  template <class Take>
  GRIDFOLD_DEVICE void each_of_few_items(const Take& take) const {
    if (GRIDFOLD_LIKELY(is_full())) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < N; ++k) take(k, run_position(k / Run) + k % Run);
      return;
    }
    GRIDFOLD_UNROLL
    for (int slot = 0; slot < slots; ++slot) {
      const unsigned count = opaque(has_run(slot) ? Run : slot + 1 == slots ? edges_ & 255 : 0);
      GRIDFOLD_UNROLL
      for (unsigned k = 0; k < Run; ++k) {
        if (k < count) take(slot * Run + k, position(slot * Run + k));
      }
    }
  }

  // Calls take(k, position) for each of this thread's edge items in the chosen ends of the stretch.
  template <ends Which = ends::both, class Take>
  GRIDFOLD_DEVICE void each_edge(const Take& take) const {
    with_edges([&](const edge_items& own) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Run; ++k) {
        if (k < own.count && (Which == ends::both || (own.first + k < 0) == (Which == ends::head)))
          take(N - Run + k, own.position(k));
      }
    });
  }

  // The head's items are numbered below zero, and the tail's from it.
  struct edge_items {
    int first, count;
    Index before_runs, after_runs;
    [[nodiscard]] GRIDFOLD_DEVICE Index position(int k) const {
      return (first + k < 0 ? before_runs : after_runs) + first + k;
    }
  };

  // Calls take(edge_items) if this thread has any.
  template <class Take>
  GRIDFOLD_DEVICE void with_edges([[maybe_unused]] const Take& take) const {
    if constexpr (Run > 1 && Rows == row_kind::any) {
      if (GRIDFOLD_UNLIKELY(edges_ != 0)) take(unpack(static_cast<int>(opaque(edges_))));
    }
  }

  // For a k that is only known at run time. A lane without an item may pass -1, so the product is unsigned.
  [[nodiscard]] GRIDFOLD_DEVICE Index position(unsigned k) const {
    const auto within = static_cast<int>(k % Run);
    const bool is_edge = Run > 1 && k + Run >= N && edges_ != 0;
    return is_edge ? unpack(edges_).position(within) : position_ + static_cast<int>(k / Run * stride_) + within;
  }

 private:
  // `start` is where the stretch of an aligned array would.
  GRIDFOLD_DEVICE void place_edges(Index threads, Index count, Index start, int lane, int aligned_from) {
    const int spare = -aligned_from & (Run - 1);
    const int shift = all_of(threads > 1, count + spare <= threads * N) ? spare : 0;
    const Index end = min_of<Index>(start - shift + stride_ * slots, count);
    start = max_of<Index>(start - shift, 0);
    const auto own = static_cast<int>(max_of<Index>(end - start, 0));
    // One lane has only one last slot, so it goes without a head.
    const int head = stride_ > Run ? min_of(static_cast<int>(aligned_from - start) & (Run - 1), own) : 0;
    const int in_runs = (own - head) & -Run;
    const int edges = own - in_runs;
    const int first_edge = ((edges + Run - 1) & -Run) + lane * Run - stride_;
    position_ = start + head + lane * Run;
    left_ = in_runs - lane * Run;
    is_full_ = in_runs == stride_ * slots;
    if (first_edge >= 0) edges_ = (first_edge - head) * 65536 + lane * 256 + min_of(edges - first_edge, Run);
  }

  [[nodiscard]] GRIDFOLD_DEVICE edge_items unpack(int edges) const {
    return {edges >> 16, edges & 255, position_ - (edges >> 8 & 255) * Run, position_ + left_};
  }

  Lanes lanes_;
  Index count_, threads_;
  Index position_ = 0; // of the first slot's run
  int stride_ = 0;     // from one slot's run to the next
  int left_ = 0;       // items from `position_` to the end of the warp's runs
  bool is_full_ = false;
  int edges_ = 0; // the edge items' first number, their lane and their count, in one register
};

} // namespace gridfold::detail
