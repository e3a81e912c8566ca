// The walk by which the threads of a group share a range, in any order.
#pragma once

#include <gridfold/group/readers.cuh>
#include <gridfold/input/reader.cuh>

namespace gridfold::detail {

// A short range gets short batches, to spread it over the threads.
GRIDFOLD_DEVICE int spread_batch(int64_t chunks, int64_t threads, int most) {
  return min_of(chunks > 2 * threads ? 4 : 1 + (chunks > threads ? 1 : 0), most);
}

// With one round, the group is large enough for each thread to take at most one batch.
enum class rounds : unsigned char { one, many };

// The threads take turns at the chunks, `batch` at once, and at the edge items. A scope's batch is contiguous in
// memory, which DRAM serves best.
template <rounds Rounds, class Lanes, class Index, class Reader>
class range_walk {
  using raw = raw_t<cuda::std::decay_t<decltype(Reader::range)>>;

 public:
  // An edge item is requested before the chunks and used after them, so that a short range waits for memory once.
  GRIDFOLD_DEVICE range_walk(const readers<Lanes, Index>& group, const Reader& reader)
      : group_(group), reader_(reader) {
    if (group.rank < edge_items()) early_ = edge_item(group.rank);
  }

  // Calls take(first, left) for each of this thread's batches, which reader.load_batch(first, scope_size, left) reads.
  template <class Take>
  GRIDFOLD_DEVICE void each_batch(int batch, const Take& take) const {
    const auto chunks = static_cast<Index>(reader_.plan.chunks);
    const int scope_chunks = batch * group_.scope_size;
    GRIDFOLD_NO_UNROLL
    for (Index first = (group_.rank - group_.scope_rank) * batch + group_.scope_rank; first < chunks;
         first += batch * group_.size) {
      const auto left = static_cast<int>(min_of<Index>(chunks - first, scope_chunks));
      __builtin_assume(left > 0);
      take(first, left);
      if constexpr (Rounds == rounds::one) break;
    }
  }

  // Calls take(items, offset) with a pack of one item, for each of this thread's edge items.
  template <class Take>
  GRIDFOLD_DEVICE void each_edge(const Take& take) {
    GRIDFOLD_NO_UNROLL
    for (Index k = group_.rank; k < edge_items(); k += group_.size) {
      if (k != group_.rank) early_ = edge_item(k);
      take(detail::staged_run(reader_.range, detail::bit_cast<raw>(early_)), reader_.edge_offset(k));
      if constexpr (Rounds == rounds::one) break;
    }
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE int edge_items() const { return reader_.plan.head + reader_.plan.tail; }
  [[nodiscard]] GRIDFOLD_DEVICE words_of<raw> edge_item(Index k) const {
    return detail::to_words(reader_.range.source(reader_.begin + reader_.edge_offset(k)));
  }

  const readers<Lanes, Index>& group_;
  const Reader& reader_;
  words_of<raw> early_ = zero_words<raw>();
};

} // namespace gridfold::detail
