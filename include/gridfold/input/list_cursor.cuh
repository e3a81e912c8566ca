// For calls that ask for a list's items by position. A thread keeps its place in the list, and moves from there.
#pragma once

#include <gridfold/input/range.cuh>

namespace gridfold::detail {

template <class Input>
inline constexpr bool is_listed = false;
template <class Source, class Count, class Stage>
inline constexpr bool is_listed<range<Source, Count, Stage>> = has_list<Count>;

// The sums of every 2^size_log2 counts, or null if the group keeps none.
struct list_parts {
  int64_t* sums = nullptr;
  int size_log2 = 0;
};

// An array of the list, and the positions that it holds.
struct list_cursor {
  int array = -1;
  int64_t begin = 0, end = 0;
};

// The cursor at a position, which the list has. It passes whole parts where it can.
template <class Integer>
GRIDFOLD_HOST_DEVICE_COLD list_cursor moved_to(list_cursor at, int64_t position, const Integer* counts,
                                               list_parts parts) {
  const auto starts_part = [&](int array) {
    return parts.sums != nullptr && (array & ((1 << parts.size_log2) - 1)) == 0;
  };
  GRIDFOLD_NO_UNROLL
  while (position < at.begin) {
    if (starts_part(at.array) && position < at.begin - parts.sums[(at.array >> parts.size_log2) - 1]) {
      at.begin -= parts.sums[(at.array >> parts.size_log2) - 1];
      at.array -= 1 << parts.size_log2;
    } else {
      at.end = at.begin;
      at.begin -= static_cast<int64_t>(counts[--at.array]);
    }
  }
  GRIDFOLD_NO_UNROLL
  while (position >= at.end) {
    if (starts_part(at.array + 1) && position >= at.end + parts.sums[(at.array + 1) >> parts.size_log2]) {
      at.end += parts.sums[(at.array + 1) >> parts.size_log2];
      at.array += 1 << parts.size_log2;
    } else {
      at.begin = at.end;
      at.end += static_cast<int64_t>(counts[++at.array]);
    }
  }
  return at;
}

template <class T, class Integer>
struct cursor_source {
  using raw = T;
  list_source<T, Integer> source;
  list_parts parts;
  list_cursor* at;

  GRIDFOLD_HOST_DEVICE raw operator()(int64_t i) const {
    if (GRIDFOLD_UNLIKELY(i < at->begin || i >= at->end)) *at = detail::moved_to(*at, i, source.list.counts, parts);
    return source.pointers[at->array][i - at->begin];
  }
};

// For map_sources. Zipped lists are cut alike, so they share the cursor.
struct through_cursor {
  list_parts parts;
  list_cursor* at;

  template <class T, class Integer>
  GRIDFOLD_HOST_DEVICE cursor_source<T, Integer> operator()(const list_source<T, Integer>& source) const {
    return {source, parts, at};
  }
};

// The same input, which gives any item by its position. If it is listed, it has no count.
template <class Input>
GRIDFOLD_HOST_DEVICE decltype(auto) by_position(const Input& input, [[maybe_unused]] list_parts parts,
                                                [[maybe_unused]] list_cursor& cursor) {
  if constexpr (is_listed<Input>) {
    const auto source = detail::map_sources(input.source, through_cursor{parts, &cursor});
    return range<cuda::std::remove_const_t<decltype(source)>, int64_t, typename Input::stage_type>{source, 0,
                                                                                                   input.stage};
  } else {
    return input; // NOLINT(bugprone-return-const-ref-from-parameter): callers pass what they have named
  }
}

} // namespace gridfold::detail
