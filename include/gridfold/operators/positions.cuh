// Shifts the positions that a state holds.
#pragma once

#include <gridfold/operators/extrema.cuh>

namespace gridfold::detail {

// Makes the state's positions count from `start`.
template <class R>
GRIDFOLD_HOST_DEVICE state_t<R> rebase(const R& reducer, const state_t<R>& state, int64_t start) {
  return detail::map_leaf_states(reducer, state, [=](const auto& leaf, const auto& own) {
    using Leaf = cuda::std::decay_t<decltype(leaf)>;
    if constexpr (Leaf::kind == family::arg_extremum) {
      return Leaf::make(own.value, own.index() - (Leaf::keeps_own_index || own.index() < 0 ? 0 : start));
    } else {
      return own;
    }
  });
}

} // namespace gridfold::detail
