// Sources give the raw item at a position.
#pragma once

#include <gridfold/arch/returned.cuh>
#include <gridfold/core/record.cuh>
#include <gridfold/input/counts.cuh>

#include <cuda/std/type_traits>

namespace gridfold::detail {

template <class T>
struct pointer_source {
  using raw = T;
  const T* first;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t i) const { return first[i]; }
  GRIDFOLD_HOST_DEVICE static int64_t span(int64_t count) { return count; }
};

template <class Iterator>
struct iterator_source {
  using raw = cuda::std::remove_cv_t<typename Iterator::value_type>;
  mutable Iterator first;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t i) const {
    return detail::returned<raw>(*(first + static_cast<typename Iterator::difference_type>(i)));
  }
};

template <class T, class = void>
inline constexpr bool is_iterator = false;
template <class T>
inline constexpr bool is_iterator<
    T,
    cuda::std::void_t<typename T::value_type, decltype(*(cuda::std::declval<T&>() + typename T::difference_type{}))>> =
    true;

struct position_source {
  using raw = int64_t;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t i) const { return i; }
};

// The same integer at every position.
struct constant_source {
  using raw = int64_t;
  int64_t value;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t) const { return value; }
};

// Holds the place of a constant_source, which the call supplies for one part of the range at a time.
struct supplied_source {
  using raw = int64_t;
  template <class Position>
  GRIDFOLD_HOST_DEVICE raw operator()(Position) const {
    static_assert(always_false<Position>,
                  "gridfold: with_segment() is for the segmented calls. Elsewhere, enumerate() gives positions");
    return 0;
  }
};

template <class Source>
inline constexpr bool is_pointer_source = false;
template <class T>
inline constexpr bool is_pointer_source<pointer_source<T>> = true;

// Whether the source reads one array, to whose item 0 it has the pointer `first`. Then span(count) tells how many items
// of memory lie from there to the end of its `count`.
template <class Source>
inline constexpr bool has_first_item = is_pointer_source<Source>;

// A list of arrays. It gives no item by its position, which would take a search. Groups read it array by array, or
// through a cursor: see list_fold.cuh and list_cursor.cuh.
template <class T, class Integer>
struct list_source {
  using raw = T;
  const T* const* pointers;
  listed_counts<Integer> list;
};

template <class Indices, class... Sources>
struct zip_source_base;
template <size_t... K, class... Sources>
struct zip_source_base<cuda::std::index_sequence<K...>, Sources...> {
  using raw = record<typename Sources::raw...>;
  record<Sources...> parts;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t i) const { return {{detail::part<K>(parts)(i)}...}; }
};
template <class... Sources>
using zip_source = zip_source_base<cuda::std::index_sequence_for<Sources...>, Sources...>;

// Calls f on each source that is not a zip.
template <class Source, class F>
GRIDFOLD_HOST_DEVICE void each_source(const Source& source, const F& f) {
  f(source);
}
template <size_t... K, class... Sources, class F>
GRIDFOLD_HOST_DEVICE void each_source(const zip_source_base<cuda::std::index_sequence<K...>, Sources...>& zip,
                                      const F& f) {
  (detail::each_source(detail::part<K>(zip.parts), f), ...);
}

// The same zips, in which each source that f takes has become f(source).
template <class Source, class F>
GRIDFOLD_HOST_DEVICE auto map_sources(const Source& source, [[maybe_unused]] const F& f) {
  if constexpr (cuda::std::is_invocable_v<const F&, const Source&>) {
    return f(source);
  } else {
    return source;
  }
}
template <size_t... K, class... Sources, class F>
GRIDFOLD_HOST_DEVICE auto map_sources(const zip_source_base<cuda::std::index_sequence<K...>, Sources...>& zip,
                                      const F& f) {
  return zip_source<decltype(detail::map_sources(detail::part<K>(zip.parts), f))...>{
      {{detail::map_sources(detail::part<K>(zip.parts), f)}...}};
}

} // namespace gridfold::detail
