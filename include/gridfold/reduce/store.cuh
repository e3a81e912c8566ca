// store: writes an input to an array.
#pragma once

#include <gridfold/input/input.cuh>

namespace gridfold {
namespace detail {

// An item that lands on another than its own could overwrite it before it is read.
template <class T, class U>
GRIDFOLD_DEVICE void require_apart_or_same(const T* first, int64_t span, const U* to, int64_t count) {
  const int64_t gap = reinterpret_cast<const char*>(to) - reinterpret_cast<const char*>(first);
  if (GRIDFOLD_UNLIKELY(all_of(detail::overlap(first, span, to, count),
                               sizeof(T) != sizeof(U) || gap != 0 || span != count, count > 1))) {
    fail(
        "gridfold: the destination of a store of %lld items overlaps one of its arrays, and starts %lld bytes after "
        "it. It may only be that very array\n",
        count, gap);
  }
}

// Writes those of a run's items that are present. `fits` tells that `to` is aligned for the whole run.
template <class Item, int N, class U>
GRIDFOLD_DEVICE void store_present(const pack<Item, N>& items, U* to, bool fits) {
  GRIDFOLD_UNROLL
  for (int k = 0; k < N; ++k) {
    fits &= detail::is_present(items[k]);
  }
  detail::store_run<N>(
      to, fits, [&](int k) { return detail::present(items[k]); }, [&](int k) { return detail::is_present(items[k]); });
}

// Writes the `count` items from `begin`. The runs are cut where the destination's vectors start, since a narrow store
// costs more than a narrow load.
template <class Lanes, class Range, class U>
GRIDFOLD_DEVICE void store_items(const readers<Lanes>& group, const Range& range, int64_t begin, int64_t count, U* to) {
  using source = run_source_of<Range>;
  constexpr int run = common_run(max_of(source::wide_items, run_source<pointer_source<U>>::wide_items),
                                 max_of(source::item_bytes, sizeof(U)));
  using reader_type = chunk_reader<Range, run_format<Range, run>>;
  run_aligner<run> aligner;
  aligner.add(pointer_source<U>{to}, begin);
  aligner.add(range.source, begin);
  const reader_type reader(range, begin, cut_into_chunks<run>(count, aligner.head));
  U* const runs = to + begin + reader.plan.head;
  const bool fits = wide_run<U, run>::fits(runs);

  range_walk<rounds::many, Lanes, int64_t, reader_type> walk(group, reader);
  walk.each_batch(spread_batch(reader.plan.chunks, group.size, reader.batch), [&](int64_t first, int left) {
    const auto loaded = reader.template load_batch<reader_type::batch>(first, group.scope_size, left);
    GRIDFOLD_UNROLL
    for (int k = 0; k < reader_type::batch; ++k) {
      if (k * group.scope_size < left)
        detail::store_present(reader.unpack(loaded[k]), runs + first * run + k * group.scope_size * run, fits);
    }
  });
  walk.each_edge([&](const auto& item, int64_t offset) { detail::store_present(item, to + begin + offset, false); });
}

} // namespace detail

/// Writes the item at position i to destination[i], converted to that array's type. A dropped item leaves its place
/// alone.
///
/// Every thread of the group calls it. It works in any launch, and is not a barrier. The destination may be one of a
/// range's own arrays, and any other overlap traps.
template <class Group, class Input, class U>
GRIDFOLD_DEVICE void store(const Group& group, const Input& input, U* destination) {
  if constexpr (detail::check_group<Group>() && detail::check_input<Input>()) {
    detail::check_not_truncated<U, detail::item_t<Input>>();
    const auto items = detail::input_of(group, input);
    detail::require_common_out(group, destination);
    if constexpr (detail::input_traits<Input>::is_shared) {
      detail::each_array_of(input, [&](const auto& array) {
        detail::require_apart_or_same(array.first, array.span(items.count), destination, items.count);
      });
      detail::each_piece<detail::sharing::scopes>(
          items.readers(), input, items.count,
          [&](const auto& sharers, const auto& piece, int64_t begin, int64_t count) {
            detail::store_items(sharers, piece, begin, count, destination);
          });
    } else {
      items.each_run([&](int, const auto& run, int64_t position) {
        U* const to = destination + position;
        detail::store_present(run, to, detail::wide_run<U, detail::size_of<decltype(run)>>::fits(to));
      });
    }
  }
}

} // namespace gridfold
