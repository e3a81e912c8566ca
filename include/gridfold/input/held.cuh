// Items held in registers, so that a kernel can reduce them, transform them and store them with one read of memory.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/group/common_memory.cuh>
#include <gridfold/input/held_layout.cuh>
#include <gridfold/input/held_values.cuh>
#include <gridfold/input/tuning.cuh>

namespace gridfold {
namespace detail {

template <class Values, class Layout, class Kept>
struct held {
  using item = typename Values::item;
  template <class T>
  using values_of = slot_values<T, Layout::run, Layout::slots>;

  static constexpr bool has_full_way =
      Layout::items <= tuning::max_untested_items && cuda::std::is_same_v<Kept, all_kept>;

  Layout layout;
  Values values;
  Kept kept;

  /// The items of another array at the same positions. It is read widest if it is aligned like the first.
  template <class T>
  [[nodiscard]] GRIDFOLD_DEVICE held<values_of<T>, Layout, Kept> load(const T* source) const {
    const T* first = source + layout.run_position(0);
    values_of<T> loaded{detail::load_runs<Layout::run, Layout::slots>(first, layout.fits(first), layout.stride(),
                                                                      [&](int slot) { return layout.has_run(slot); })};
    layout.with_edges([&](const auto& edges) {
      auto& last = loaded.slots[Layout::slots - 1];
      GRIDFOLD_NO_UNROLL
      for (int k = edges.count - 1; k >= 0; --k) last = last.shifted_up(source[edges.position(k)]);
    });
    return {layout, loaded, kept};
  }

  /// The items f(item), at the same positions. f runs at once, on each item that exists.
  template <class F>
  GRIDFOLD_DEVICE auto map(F f) const {
    if constexpr (takes<F>()) {
      values_of<call_result_t<Values::arity, F, item>> mapped{};
      each_item([&](int k, int64_t position) { mapped.set(k, call(f, k, position)); });
      return held<decltype(mapped), Layout, Kept>{layout, mapped, kept};
    } else {
      return *this;
    }
  }

  /// The items that pass the predicate, which runs at once. The others take no part in later maps, verbs and stores.
  template <class Predicate>
  GRIDFOLD_DEVICE auto filter(Predicate keep) const {
    some_kept<Layout::items> passed{};
    if constexpr (takes<Predicate>())
      each_item([&](int k, int64_t position) { passed.bits[k / 32] |= call(keep, k, position) ? 1U << k % 32 : 0; });
    return held<Values, Layout, decltype(passed)>{layout, values, passed};
  }

  /// The items zipped after their 64-bit positions.
  [[nodiscard]] GRIDFOLD_DEVICE held<zipped_values<position_values, Values>, Layout, Kept> enumerate() const {
    return {layout, {{{position_values{}}, {values}}}, kept};
  }

  /// Writes each item to its position in `destination`, converted to that array's type. It is not a barrier.
  template <class U>
  GRIDFOLD_DEVICE void store(U* destination) const {
    check_not_truncated<U, item>();
    constexpr int run = Layout::run;
    if (GRIDFOLD_UNLIKELY(__isLocal(destination) != 0) && layout.threads() > 1) fail(out_is_local, layout.threads());
    U* first = destination + layout.run_position(0);
    const auto store_slots = [&](bool is_full, bool fits) {
      GRIDFOLD_UNROLL
      for (int slot = 0; slot < Layout::slots; ++slot) {
        if (!is_full && !layout.has_run(slot)) continue;
        detail::store_run<run>(
            first + slot * layout.stride(), fits && kept.has(slot * run, run),
            [&](int k) { return values.at(slot * run + k, int64_t{layout.run_position(slot)} + k); },
            [&](int k) { return kept.has(slot * run + k); });
      }
    };
    const bool fits = layout.fits(first);
    if constexpr (has_full_way) {
      if (GRIDFOLD_LIKELY(all_of(layout.is_full(), fits))) return store_slots(true, true);
      store_slots(false, fits);
    } else if (GRIDFOLD_LIKELY(fits)) {
      store_slots(false, true);
    } else {
      store_slots(false, false);
    }
    layout.with_edges([&](const auto& edges) {
      constexpr int last = Layout::items - run;
      auto rest = detail::make_run<item, run>([&](int k) { return values.at(last + k, edges.position(k)); });
      GRIDFOLD_NO_UNROLL
      for (int k = 0; k < edges.count; ++k, rest = rest.shifted_down()) {
        if (kept.has_within(last, k)) destination[edges.position(k)] = detail::convert<U>(rest[0]);
      }
    });
  }

 private:
  template <class F>
  GRIDFOLD_DEVICE static constexpr bool takes() {
    constexpr bool by_reference = !gives_value<Values::arity, F, item> && gives_value<Values::arity, F, item&>;
    static_assert(by_reference || gives_value<Values::arity, F, item>,
                  "gridfold: the callable of map or filter takes one item, or the elements of a zipped one, and must "
                  "return a value");
    check_takes_copy<by_reference>();
    return gives_value<Values::arity, F, item>;
  }

  template <class F>
  GRIDFOLD_DEVICE auto call(F& f, int k, int64_t position) const {
    return detail::call_on_item<Values::arity>(f, values.at(k, position));
  }

  template <class Take>
  GRIDFOLD_DEVICE void each_item(const Take& take) const {
    if constexpr (has_full_way) {
      layout.each_of_few_items(take);
    } else {
      layout.each_item([&](int k, int64_t position) {
        if (kept.has(k)) take(k, position);
      });
    }
  }
};

template <class T, class Layout>
inline constexpr bool has_layout = false;
template <class Values, class Layout, class Kept>
inline constexpr bool has_layout<held<Values, Layout, Kept>, Layout> = true;

template <int N, row_kind Rows, class Group, class T>
GRIDFOLD_DEVICE auto load(const Group& group, const T* source, int64_t count) {
  static_assert(N > 0 && N <= 1024, "gridfold: load<N> needs N from 1 to 1024");
  if constexpr (check_group<Group>()) {
    constexpr int run = static_cast<int>(min_of<size_t>(common_alignment(N), chunking<T>::items));
    auto readers = group_traits<Group>::readers(group);
    if (group_traits<Group>::within_warp) readers.scope_rank = static_cast<int>(readers.rank); // so that nvcc sees it
    if (GRIDFOLD_UNLIKELY(static_cast<uint64_t>(count) > static_cast<uint64_t>(readers.size) * N)) {
      fail(
          "gridfold: load<%lld> holds from 0 to N items for each of the group's %lld threads, and the count is %lld. "
          "Raise N or the group's size, or reduce gridfold::items(pointer, count) instead\n",
          N, readers.size, count);
    }
    detail::require_common_items(group, source);
    detail::require_one_range(group, detail::with_address(static_cast<uint32_t>(count), source), count);
    using index = cuda::std::conditional_t<group_traits<Group>::is_grid, int64_t, int>;
    using layout = held_layout<N, run, cuda::std::remove_const_t<decltype(readers.lanes)>, index, Rows,
                               typename group_traits<Group>::kind>;
    const layout where(readers, source, static_cast<index>(count));
    return held<position_values, layout, all_kept>{where, {}, {}}.load(source);
  } else {
    return T(*source);
  }
}

} // namespace detail

/// Passed last to load, it promises rows of whole, aligned accesses.
struct aligned_t {};
GRIDFOLD_DETAIL_TAG aligned_t aligned{};

/// Reads `count` items into the group's registers, at most N to a thread, and traps if they do not fit.
/// The result is input for any verb on the same group. Its address decides which thread holds which position.
template <int N, class Group, class T>
GRIDFOLD_DEVICE auto load(const Group& group, const T* source, int64_t count) {
  return detail::load<N, detail::row_kind::any>(group, source, count);
}

/// The same, in fewer instructions, for rows that are whole accesses: the count is a multiple of an
/// access's items, and this and every later array is aligned for one. Anything else traps.
template <int N, class Group, class T>
GRIDFOLD_DEVICE auto load(const Group& group, const T* source, int64_t count, aligned_t) {
  return detail::load<N, detail::row_kind::aligned>(group, source, count);
}

/// Held items of one layout, as tuples. The next map, and any filter before it, gets the elements as separate
/// arguments. A position is dropped if any part drops it. Layouts that differ trap: get the later parts by
/// `first.load(pointer)`.
template <class Values, class Layout, class Kept, class... Rest>
GRIDFOLD_DEVICE auto zip(const detail::held<Values, Layout, Kept>& first, const Rest&... rest) {
  if constexpr ((detail::has_layout<Rest, Layout> && ...)) {
    if (GRIDFOLD_UNLIKELY(!(first.layout.matches(rest.layout) && ...))) {
      detail::fail(
          "gridfold: zipped held items differ in their count, group or alignment. Read the later arrays with "
          "first.load(pointer)\n");
    }
    using values = detail::zipped_values<Values, decltype(rest.values)...>;
    using kept = decltype(detail::kept_by_all(first.kept, rest.kept...));
    return detail::held<values, Layout, kept>{
        first.layout, {{{first.values}, {rest.values}...}}, detail::kept_by_all(first.kept, rest.kept...)};
  } else {
    static_assert(detail::always_false<Layout>,
                  "gridfold: held items zip only with held items of the same layout. Read the later arrays with "
                  "first.load(pointer)");
    return first;
  }
}

} // namespace gridfold
