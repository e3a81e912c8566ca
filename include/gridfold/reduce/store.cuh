// store: writes an input to an array.
#pragma once

#include <gridfold/input/input.cuh>

namespace gridfold {
namespace detail {

// A quick test on the addresses' low words, which every pair of arrays that overlap passes.
template <class T, class U>
GRIDFOLD_DEVICE bool may_overlap(const T* first, int64_t span, const U* to, int64_t count) {
  const uint64_t end = reinterpret_cast<cuda::std::uintptr_t>(to + count);
  const uint64_t both = span * sizeof(T) + count * sizeof(U);
  return static_cast<uint32_t>(end - reinterpret_cast<cuda::std::uintptr_t>(first)) <=
         static_cast<uint32_t>(min_of<uint64_t>(both, ~0U));
}

// An item that lands on another than its own could overwrite it before it is read.
template <class T, class U>
GRIDFOLD_DEVICE void require_apart_or_same(const T* first, int64_t span, const U* to, int64_t count) {
  const int64_t gap = reinterpret_cast<const char*>(to) - reinterpret_cast<const char*>(first);
  if (all_of(detail::overlap(first, span, to, count), sizeof(T) != sizeof(U) || gap != 0 || span != count, count > 1)) {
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
template <class Lanes, class Index, class Range, class U>
GRIDFOLD_DEVICE void store_items(const readers<Lanes, Index>& group, const Range& range, int64_t begin, Index count,
                                 U* to) {
  using source = run_source_of<Range>;
  constexpr int run =
      common_run(source::wide_items > 0 ? source::wide_items : run_source<pointer_source<U>>::wide_items,
                 max_of(source::item_bytes, sizeof(U)));
  using reader_type = chunk_reader<Range, run_format<Range, run, 1>>;
  const zip_source<pointer_source<U>, typename Range::source_type> arrays{{{{to}}, {range.source}}};
  const reader_type reader(range, begin, detail::plan_runs<run>(arrays, begin, count));
  const bool fits = !chunking<U>::may_skew || wide_run<U, run>::fits(to + begin + reader.plan.head);

  const int batch = detail::spread_batch(group, reader.plan.chunks, reader.batch);
  detail::each_batch(group, reader.plan, batch, [&](Index first, int left) {
    const auto loaded = reader.template load_batch<reader_type::batch>(first, group.scope_size, left);
    const auto at = reader.template runs_from<placed::aligned>(first, group.scope_size, left);
    GRIDFOLD_UNROLL
    for (int k = 0; k < reader_type::batch; ++k) {
      if (!at.exists(k)) break;
      detail::store_present(reader.unpack(loaded[k]), at.address_in(to, k), fits);
    }
  });
  detail::each_edge(group, reader.plan, [&](Index k) {
    detail::store_present(detail::staged_run(range, reader.edge_item(k)), to + begin + reader.edge_offset(k), false);
  });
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
      bool is_near = false;
      detail::each_array_of(input, [&](const auto& array) {
        is_near |= detail::may_overlap(array.first, array.span(items.count), destination, items.count);
      });
      if (GRIDFOLD_UNLIKELY(is_near)) {
        detail::each_array_of(input, [&](const auto& array) {
          detail::require_apart_or_same(array.first, array.span(items.count), destination, items.count);
        });
      }
      detail::each_piece(group, items.readers(), detail::sharing::teams, input, items.count,
                         [&](const auto& sharers, const auto& piece, int64_t begin, int64_t count) {
                           detail::each_slab<detail::walk_index<Group>>(
                               sharers, begin, count, [&](const auto& walkers, int64_t first, auto slab_items) {
                                 detail::store_items(walkers, piece, first, slab_items, destination);
                               });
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
