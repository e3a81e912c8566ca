// store: writes a range to an array.
#pragma once

#include <gridfold/input/input.cuh>

namespace gridfold {
namespace detail {

// An item that lands on another than its own could overwrite it before it is read.
template <class T, class U>
GRIDFOLD_DEVICE void require_apart_or_same(const T* first, const U* to, int64_t count) {
  const int64_t gap = reinterpret_cast<const char*>(to) - reinterpret_cast<const char*>(first);
  if (GRIDFOLD_UNLIKELY(
          all_of(detail::overlap(first, count, to, count), sizeof(T) != sizeof(U) || gap != 0, count > 1))) {
    fail(
        "gridfold: the destination of a store of %lld items overlaps one of its arrays, and starts %lld bytes after "
        "it. It may only be that very array\n",
        count, gap);
  }
}

// Writes the `count` items from `begin`. The threads take turns as in fold_any_order, but the runs are cut where the
// destination's vectors start, since a narrow store costs more than a narrow load.
template <class Lanes, class Range, class U>
GRIDFOLD_DEVICE void store_items(const readers<Lanes>& group, const Range& range, int64_t begin, int64_t count, U* to) {
  using source = run_source_of<Range>;
  constexpr int run = common_run(max_of(source::wide_items, run_source<pointer_source<U>>::wide_items),
                                 max_of(source::item_bytes, sizeof(U)));
  constexpr int most = clamp<int>(tuning::bytes_in_flight / (run * max_of(source::item_bytes, size_t{1})), 1, 4);
  run_aligner<run> aligner;
  aligner.add(pointer_source<U>{to}, begin);
  aligner.add(range.source, begin);
  const chunk_plan plan = cut_into_chunks<run>(count, aligner.head);
  const bool fits = wide_run<U, run>::fits(to + begin + plan.head);
  const int batch = spread_batch(plan.chunks, group.size, most);

  GRIDFOLD_NO_UNROLL
  for (int64_t first = (group.rank - group.scope_rank) * batch + group.scope_rank; first < plan.chunks;
       first += batch * group.size) {
    const auto left = static_cast<int>(min_of<int64_t>(plan.chunks - first, batch * group.scope_size));
    const auto at = detail::runs_at(begin + plan.head + first * run, group.scope_size * run,
                                    [&](int k) { return k * group.scope_size < left; });
    const auto loaded = source::template load<run, most>(range.source, at);
    GRIDFOLD_UNROLL
    for (int k = 0; k < most; ++k) {
      if (!at.exists(k)) continue;
      const auto items = make_pack<run>([&](int j) { return range.stage(loaded[k][j]); });
      bool whole = fits;
      GRIDFOLD_UNROLL
      for (int j = 0; j < run; ++j) {
        whole &= detail::is_present(items[j]);
      }
      detail::store_run<run>(
          to + at.position + k * at.stride, whole, [&](int j) { return detail::present(items[j]); },
          [&](int j) { return detail::is_present(items[j]); });
    }
  }

  GRIDFOLD_NO_UNROLL
  for (int64_t edge = group.rank; edge < plan.head + plan.tail; edge += group.size) {
    const int64_t position = begin + edge + (edge < plan.head ? 0 : plan.chunks * run);
    const auto item = detail::staged_item(range, position);
    if (detail::is_present(item)) to[position] = detail::convert<U>(detail::present(item));
  }
}

} // namespace detail

/// Writes item i of the range to destination[i], converted to that array's type. A dropped item leaves its place alone.
///
/// Every thread of the group calls it. It works in any launch, and is not a barrier. The destination may be one of the
/// range's own arrays, and any other overlap traps.
template <class Group, class Items, class U>
GRIDFOLD_DEVICE void store(const Group& group, const Items& items, U* destination) {
  static_assert(detail::is_range<Items>,
                "gridfold: store takes a group, a range and a pointer. Held items have their own store(pointer)");
  if constexpr (detail::check_group<Group>() && detail::is_range<Items>) {
    detail::check_not_truncated<U, detail::present_t<detail::staged_t<Items>>>();
    const int64_t total = detail::checked_count(group, items);
    detail::require_common_out(group, destination);
    detail::each_array_of(items, [&](const auto* first) { detail::require_apart_or_same(first, destination, total); });
    detail::each_piece<detail::sharing::scopes>(
        detail::readers_of(group), items, total,
        [&](const auto& sharers, const auto& piece, int64_t begin, int64_t count) {
          detail::store_items(sharers, piece, begin, count, destination);
        });
  }
}

} // namespace gridfold
