// The walk by which the threads of a group share a range, in any order.
#pragma once

#include <gridfold/group/readers.cuh>
#include <gridfold/input/reader.cuh>

namespace gridfold::detail {

// The readers with ranks of type Index. In 32 bits, a cluster reads as one scope, so that its blocks get equal shares
// of the last batch.
template <class Index, class Lanes>
GRIDFOLD_DEVICE readers<Lanes, Index> indexed_by(const readers<Lanes>& group) {
  if constexpr (cuda::std::is_same_v<Index, int64_t>) {
    return group;
  } else {
    const auto rank = static_cast<int>(group.rank), size = static_cast<int>(group.size);
    return {static_cast<Index>(rank), static_cast<Index>(size), rank, size, group.lanes};
  }
}

// Calls take(sharers, begin, count) for slabs of the items, where the sharers' ranks and the count are Index. In 32
// bits a walk takes half the instructions, and the compiler drops this loop when the caller's count is an int.
template <class Index, class Lanes, class Take>
GRIDFOLD_DEVICE void each_slab(const readers<Lanes>& group, int64_t begin, int64_t count, const Take& take) {
  constexpr int64_t slab = int64_t{1} << 31;
  const bool is_one = cuda::std::is_same_v<Index, int64_t> || count < slab;
  GRIDFOLD_NO_UNROLL
  for (;; begin += slab, count -= slab) {
    take(detail::indexed_by<Index>(group), begin, static_cast<Index>(is_one || count < slab ? count : slab));
    if (is_one || count <= slab) break;
  }
}

// A short range gets short batches, to spread it over the scopes.
template <class Lanes, class Index>
GRIDFOLD_DEVICE int spread_batch(const readers<Lanes, Index>& group, int64_t chunks, int most) {
  if (group.size == static_cast<Index>(group.scope_size)) return most;
  const auto own = static_cast<Index>(chunks);
  return min_of(own > 2 * group.size ? 4 : 1 + (own > group.size ? 1 : 0), most);
}

// With one round, the group is large enough for each thread to take at most one batch.
enum class rounds : unsigned char { one, many };

// The threads take turns at the chunks, `batch` at once. A scope's batch is contiguous in memory, which DRAM serves
// best. Calls take(first, left) for each of this thread's batches, which load_batch(first, scope_size, left) reads.
template <rounds Rounds = rounds::many, class Lanes, class Index, class Take>
GRIDFOLD_DEVICE void each_batch(const readers<Lanes, Index>& group, const chunk_plan& plan, int batch,
                                const Take& take) {
  const auto chunks = static_cast<Index>(plan.chunks);
  const int scope_chunks = batch * group.scope_size;
  GRIDFOLD_NO_UNROLL
  for (Index first = (group.rank - group.scope_rank) * batch + group.scope_rank; first < chunks;
       first += batch * group.size) {
    const auto left = static_cast<int>(min_of<Index>(chunks - first, scope_chunks));
    __builtin_assume(left > 0);
    take(first, left);
    if constexpr (Rounds == rounds::one) break;
  }
}

// They take turns at the edge items too. Calls take(k) with the number of each of this thread's.
template <rounds Rounds = rounds::many, class Lanes, class Index, class Take>
GRIDFOLD_DEVICE void each_edge(const readers<Lanes, Index>& group, const chunk_plan& plan, const Take& take) {
  GRIDFOLD_NO_UNROLL
  for (Index k = group.rank; GRIDFOLD_UNLIKELY(k < static_cast<Index>(plan.head + plan.tail)); k += group.size) {
    take(k);
    if constexpr (Rounds == rounds::one) break;
  }
}

} // namespace gridfold::detail
