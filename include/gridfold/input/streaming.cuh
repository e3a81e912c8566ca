// A range that is read once, and is larger than L2, would push out of it whatever the range's callables gather from.
#pragma once

#include <gridfold/input/reader.cuh>

namespace gridfold::detail {

// For map_sources.
struct with_hint {
  cache_hint hint;

  template <class T>
  GRIDFOLD_DEVICE hinted_source<T> operator()(const pointer_source<T>& source) const {
    return {source, hint};
  }
};

// For a launcher's range, whose arrays are in global memory: the same items, whose lines L2 gives up first if so many
// would not fit there.
template <class Source, class Count, class Stage>
GRIDFOLD_DEVICE decltype(auto) streamed(const range<Source, Count, Stage>& items, [[maybe_unused]] int64_t count) {
  if constexpr (has_vector_loads<range<Source, Count, Stage>> && has_callable<Stage>) {
    constexpr auto least = static_cast<int64_t>(tuning::min_streamed_bytes / run_source<Source>::item_bytes);
    const auto source = detail::map_sources(items.source, with_hint{hint_of_reuse(count >= least)});
    return range<cuda::std::remove_const_t<decltype(source)>, Count, Stage>{source, items.count, items.stage};
  } else {
    return items; // NOLINT(bugprone-return-const-ref-from-parameter): callers pass what they have named
  }
}

} // namespace gridfold::detail
