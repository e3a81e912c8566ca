// Ranges: a count of items that a group shares, with maps and filters applied as they are read.
#pragma once

#include <gridfold/input/sources.cuh>
#include <gridfold/input/stages.cuh>

namespace gridfold {
namespace detail {

template <class Source, class Count, class Stage>
struct range {
  using source_type = Source;
  using count_type = Count;
  using stage_type = Stage;

  Source source;
  Count count;
  Stage stage;

  /// The range of f(item). f runs exactly once per item, on an unspecified thread, and may write.
  template <class F>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto map(F f) const {
    return with_stage<map_stage>(f);
  }

  /// The range without the items that fail the predicate. The others keep their positions.
  template <class Predicate>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto filter(Predicate keep) const {
    return with_stage<filter_stage>(keep);
  }

  /// The range zipped after its 64-bit positions.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto enumerate() const { return zipped_after<position_source>(); }

  /// For the segmented calls: the range zipped after each item's 64-bit segment.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto with_segment() const { return zipped_after<supplied_source>(); }

 private:
  template <class First>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto zipped_after() const {
    return range<zip_source<First, Source>, Count, zip_stage<no_stage, Stage>>{
        {{{First{}}, {source}}}, count, {{{no_stage{}}, {stage}}}};
  }

  template <template <class, class> class Next, class F>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto with_stage([[maybe_unused]] const F& f) const {
    if constexpr (takes_items<F, Stage, typename Source::raw>()) {
      return range<Source, Count, Next<Stage, F>>{source, count, {stage, f}};
    } else {
      static_assert(always_false<F>,
                    "gridfold: the callable of map or filter takes one item, or the elements of a zipped one, "
                    "and that of generate one 64-bit position. Each must return a value");
      return *this;
    }
  }
};

template <class Source, class Count>
GRIDFOLD_HOST_DEVICE auto make_range(Source source, Count count) {
  return range<Source, decltype(as_count(count)), no_stage>{source, as_count(count), {}};
}

template <class T>
inline constexpr bool is_range = false;
template <class Source, class Count, class Stage>
inline constexpr bool is_range<range<Source, Count, Stage>> = true;

template <class Range>
using raw_t = typename Range::source_type::raw;

// What the stages give: the item, or an optional of it.
template <class Range>
using staged_t = typename Range::stage_type::template output<raw_t<Range>>;

template <class Range>
GRIDFOLD_HOST_DEVICE staged_t<Range> staged_item(const Range& items, int64_t position) {
  return items.stage(items.source(position));
}

// One raw item, as a run of one staged item.
template <class Range>
GRIDFOLD_HOST_DEVICE pack<staged_t<Range>, 1> staged_run(const Range& items, const raw_t<Range>& raw) {
  return {{items.stage(raw)}};
}

template <class Range>
GRIDFOLD_HOST_DEVICE int64_t count_of(const Range& items) {
  return detail::read_count(items.count, serial_list_sum{});
}

// Calls f with the source of each array that the range reads, other than those of a list.
template <class Range, class F>
GRIDFOLD_HOST_DEVICE void each_array_of(const Range& items, [[maybe_unused]] const F& f) {
  detail::each_source(items.source, [&]([[maybe_unused]] const auto& source) {
    if constexpr (has_first_item<cuda::std::decay_t<decltype(source)>>) f(source);
  });
}

// Whether two arrays share a byte. A negative count is one that is not known.
template <class A, class B>
GRIDFOLD_HOST_DEVICE bool overlap(const A* a, int64_t a_count, const B* b, int64_t b_count) {
  const auto gap =
      static_cast<int64_t>(reinterpret_cast<cuda::std::uintptr_t>(b) - reinterpret_cast<cuda::std::uintptr_t>(a));
  return all_of(a_count > 0, b_count > 0, gap < a_count * int64_t{sizeof(A)}, -gap < b_count * int64_t{sizeof(B)});
}

template <class First, class... Rest>
GRIDFOLD_HOST_DEVICE auto common_count(const First& first, const Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return first;
  } else {
    return detail::match_counts(first, detail::common_count(rest...));
  }
}

} // namespace detail

/// `count` items from `first`, a pointer or a random-access iterator. Every thread of the group passes the same range.
template <class Iterator, class Count>
GRIDFOLD_HOST_DEVICE auto items([[maybe_unused]] Iterator first, [[maybe_unused]] Count count) {
  if constexpr (cuda::std::is_pointer_v<Iterator>) {
    using item = cuda::std::remove_const_t<cuda::std::remove_pointer_t<Iterator>>;
    return detail::make_range(detail::pointer_source<item>{first}, count);
  } else if constexpr (detail::is_iterator<Iterator>) {
    return detail::make_range(detail::iterator_source<Iterator>{first}, count);
  } else {
    static_assert(detail::always_false<Iterator>,
                  "gridfold: items takes a pointer or a random-access iterator, and then the count. "
                  "For a container, pass its data() or begin()");
    return detail::make_range(detail::pointer_source<int>{}, 0);
  }
}

/// The range whose item i is f(i), for a 64-bit i from 0 up to `count`.
template <class Count, class F>
GRIDFOLD_HOST_DEVICE auto generate(Count count, F f) {
  return detail::make_range(detail::position_source{}, count).map(f);
}

/// One range over `array_count` arrays, of which number k has counts[k] items from pointers[k]. Both lists are in
/// device memory, and are read when the range is.
template <class T, class Integer>
GRIDFOLD_HOST_DEVICE auto concat(T* const* pointers, const Integer* counts, int64_t array_count) {
  static_assert(cuda::std::is_integral_v<Integer>, "gridfold: concat takes a list of pointers, and one of integers");
  using source = detail::list_source<cuda::std::remove_const_t<T>, Integer>;
  const detail::listed_counts<Integer> list{
      counts, static_cast<int>(array_count < 0 || array_count > detail::max_int_items ? -1 : array_count)};
  return detail::range<source, detail::listed_counts<Integer>, detail::no_stage>{{pointers, list}, list, {}};
}

/// The range of tuples of these ranges' items. Their counts must be equal. The next map, and any filter before it, gets
/// the elements as separate arguments. A position is dropped if any range drops it.
template <class... Sources, class... Counts, class... Stages>
GRIDFOLD_HOST_DEVICE auto zip(const detail::range<Sources, Counts, Stages>&... parts) {
  using count = decltype(detail::common_count(parts.count...));
  return detail::range<detail::zip_source<Sources...>, count, detail::zip_stage<Stages...>>{
      {{{parts.source}...}}, detail::common_count(parts.count...), {{{parts.stage}...}}};
}

} // namespace gridfold
