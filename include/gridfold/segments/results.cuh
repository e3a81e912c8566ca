// Hands each segment's result to `out`.
#pragma once

#include <gridfold/arch/warp.cuh>
#include <gridfold/input/reader.cuh>
#include <gridfold/operators/estimate.cuh>
#include <gridfold/operators/output.cuh>

namespace gridfold::detail {

template <class R>
GRIDFOLD_DEVICE state_t<R> or_empty([[maybe_unused]] const R& reducer, [[maybe_unused]] int64_t length,
                                    state_t<R> total) {
  if constexpr (has_empty_state<R>) {
    if (length == 0) total = reducer.empty();
  }
  return total;
}

// Delivers those estimates that are certain. For each other segment, it sets the bit of its distance from `first`.
template <class R, class Out>
struct estimated_results {
  decltype(detail::estimator_of(cuda::std::declval<const R&>())) reducer;
  const Out& out;
  int64_t first;
  unsigned& uncertain;

  template <class State>
  GRIDFOLD_DEVICE void deliver(int64_t segment, int64_t length, const State& estimate) const {
    const State total = detail::or_empty(reducer, length, estimate);
    if (GRIDFOLD_LIKELY(detail::is_certain<R>(total))) {
      detail::deliver(out, reducer.finish(total), segment);
    } else {
      uncertain |= 1U << static_cast<unsigned>(segment - first);
    }
  }
};

template <class R, class Outcome, class Out>
struct segment_results {
  R reducer;
  Out out;

  // Whether a warp tries estimates first, and reads only the uncertain segments again.
  template <class Range>
  static constexpr bool estimates = is_estimated<R, Outcome> && is_plain_array<Range>;

  GRIDFOLD_DEVICE void deliver(int64_t segment, int64_t length, const state_t<R>& total) const {
    detail::deliver(out, Outcome{length}(reducer, detail::or_empty(reducer, length, total)), segment);
  }

  // Every lane of a warp. fold(results) delivers some of the 32 segments from `first`. This gives the bits of those
  // that are left.
  template <class Fold>
  [[nodiscard]] GRIDFOLD_DEVICE unsigned estimate(int64_t first, const Fold& fold) const {
    unsigned uncertain = 0;
    fold(estimated_results<R, Out>{detail::estimator_of(reducer), out, first, uncertain});
    return redux<redux_op::bit_or>(all_lanes, uncertain);
  }
};

} // namespace gridfold::detail
