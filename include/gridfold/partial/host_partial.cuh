// The partial result of a range in host memory.
#pragma once

#include <gridfold/input/list_cursor.cuh>
#include <gridfold/launch/arguments.cuh>
#include <gridfold/operators/compensated.cuh>
#include <gridfold/partial/partial.cuh>

namespace gridfold {

/// Reduces a range in host memory on the calling thread, and gives the partial_t that a GPU's can be merged with.
/// Throws gridfold::error for a null pointer or a negative count.
template <class Op, class Items>
[[nodiscard]] auto partial(const Op& op, const Items& items) {
  if constexpr (detail::check_range<Items>()) {
    using item = detail::present_t<detail::staged_t<Items>>;
    using partial_op = decltype(gridfold::partial(op));
    const auto reducer = detail::bind<item>(gridfold::partial(op));
    status(detail::check_items(items)).check();
    const int64_t count = detail::count_of(items);
    status(detail::check_part(count)).check();

    detail::running_total<cuda::std::remove_const_t<decltype(reducer)>> running(reducer.identity());
    detail::list_cursor cursor;
    const auto& readable = detail::by_position(items, detail::list_parts{}, cursor);
    for (int64_t k = 0; k < count; ++k) {
      running.settle();
      running.recent = detail::absorb_item(reducer, running.recent, detail::staged_item(readable, k), k);
    }
    return detail::outcome_t<partial_op, item>{count}(reducer, running.total());
  }
}

} // namespace gridfold
