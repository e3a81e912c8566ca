// Reads a range over a list of arrays piece by piece, so that each piece has its wide loads.
//
// The arrays are laid end to end, each behind a stretch that stands for the time of starting it, and every sharers of
// threads takes an equal share of that line. So neither one huge array nor many tiny ones fall to a single sharers.
#pragma once

#include <gridfold/input/range_fold.cuh>

namespace gridfold::detail {

template <class Range>
inline constexpr bool is_listed = has_list<typename Range::count_type>;

// The count of a listed range, which the lanes add up together. It is negative if any array's is, or if zipped lists
// are not cut alike.
template <class Lanes, class Range>
GRIDFOLD_DEVICE int64_t listed_count(const Lanes& lanes, const Range& range) {
  const auto first = detail::first_list(range.count);
  return detail::read_count(range.count, [&](const auto& list) {
    if (list.arrays < 0 || list.arrays != first.arrays) return int64_t{-1};
    int64_t total = 0;
    int64_t signs = 0;
    constexpr int batch = tuning::counts_in_flight;
    const auto step = static_cast<int>(lanes.size());
    GRIDFOLD_NO_UNROLL
    for (auto start = static_cast<int>(lanes.rank()); start < list.arrays; start += batch * step) {
      const auto counts = make_pack<batch>([&](int k) { return list.count_at(start + k * step); });
      GRIDFOLD_UNROLL
      for (int k = 0; k < batch; ++k) {
        signs |= counts[k];
        if constexpr (!cuda::std::is_same_v<decltype(range.count), cuda::std::remove_const_t<decltype(first)>>)
          signs |= counts[k] == first.count_at(start + k * step) ? 0 : -1;
        total += counts[k];
      }
    }
    total = sum_of_counts(lanes, total);
    return __any_sync(lanes.mask(), signs < 0) != 0 ? -1 : total;
  });
}

enum class sharing : unsigned char { scopes, warps };

// Calls take(sharers, piece, begin, count), in order, for each piece of the range that falls to this thread's sharers.
// A range that is not listed is one piece for the whole group.
template <sharing Sharing, class Lanes, class Range, class Take>
GRIDFOLD_DEVICE void each_piece(const readers<Lanes>& group, const Range& whole, int64_t total, const Take& take) {
  if constexpr (!is_listed<Range>) {
    take(group, whole, int64_t{0}, total);
  } else {
    const readers<Lanes> sharers =
        Sharing == sharing::warps
            ? lane_readers(group.lanes)
            : readers<Lanes>{group.scope_rank, group.scope_size, group.scope_rank, group.scope_size, group.lanes};
    const auto list = detail::first_list(whole.count);
    const int64_t lead = (Sharing == sharing::warps ? warp_size : group.scope_size) * tuning::array_lead_items;
    const int64_t length = total + list.arrays * lead;
    const int64_t from = share_start(length, group.rank - sharers.rank, group.size);
    const int64_t to = share_start(length, group.rank - sharers.rank + sharers.size, group.size);

    int array = 0;
    int64_t origin = 0; // the position of that array's first item
    GRIDFOLD_NO_UNROLL
    for (const auto step = static_cast<int>(group.lanes.size()); array + step < list.arrays; array += step) {
      const int64_t items = sum_of_counts(group.lanes, list.count_at(array + static_cast<int>(group.lanes.rank())));
      if (origin + items + (array + step) * lead > from) break;
      origin += items;
    }
    GRIDFOLD_NO_UNROLL
    for (int64_t before = from - origin - array * lead; array < list.arrays; ++array) {
      const auto count = static_cast<int64_t>(list.counts[array]);
      before -= count + lead;
      if (before < 0) break;
      origin += count;
    }
    GRIDFOLD_NO_UNROLL
    for (; array < list.arrays && origin + array * lead < to; ++array) {
      const int64_t count = list.count_at(array);
      const auto cut_at = [&](int64_t place) {
        const int64_t offset = max_of<int64_t>(place - origin - (array + 1) * lead, 0);
        return offset >= count ? count : offset & -tuning::piece_alignment;
      };
      const int64_t begin = cut_at(from);
      const int64_t end = cut_at(to);
      if (begin < end) {
        using source = decltype(detail::map_sources(whole.source, within_array{array, origin}));
        const range<source, int64_t, typename Range::stage_type> piece{
            detail::map_sources(whole.source, within_array{array, origin}), total, whole.stage};
        take(sharers, piece, origin + begin, end - begin);
      }
      origin += count;
    }
  }
}

// This thread's state for a listed range. Folding those in rank order gives the total.
template <class Lanes, class Range, class R>
GRIDFOLD_DEVICE state_t<R> fold_listed(const readers<Lanes>& group, const Range& whole, const R& reducer,
                                       int64_t total) {
  running_total<R> running(select(total == 0, detail::empty_state(reducer), reducer.identity()));
  detail::each_piece<R::commutative ? sharing::scopes : sharing::warps>(
      group, whole, total, [&](const readers<Lanes>& sharers, const auto& piece, int64_t begin, int64_t count) {
        state_t<R> own = detail::fold_range(sharers, piece, reducer, begin, count, begin);
        if constexpr (!R::commutative)
          own = select(sharers.rank == 0, detail::warp_fold(sharers.lanes, reducer, own), reducer.identity());
        running.settle();
        running.recent = reducer.combine(running.recent, own);
      });
  return running.total();
}

} // namespace gridfold::detail
