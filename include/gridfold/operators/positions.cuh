// Shifts the positions that a state holds.
#pragma once

#include <gridfold/operators/callable.cuh>
#include <gridfold/operators/extrema.cuh>
#include <gridfold/operators/fuse.cuh>

namespace gridfold::detail {

// Makes the state's positions count from `start`.
template <class R>
GRIDFOLD_HOST_DEVICE state_t<R> rebase([[maybe_unused]] const R& reducer, const state_t<R>& state,
                                       [[maybe_unused]] int64_t start) {
  if constexpr (R::kind == family::arg_extremum) {
    return R::make(state.value, state.index() - (R::keeps_own_index || state.index() < 0 ? 0 : start));
  } else if constexpr (R::kind == family::elementwise) {
    return make_pack<R::count>([&](int k) { return detail::rebase(typename R::inner{}, state[k], start); });
  } else if constexpr (R::kind == family::fused) {
    return reducer.each(
        [&](const auto& each, auto k) { return detail::rebase(each, detail::part<decltype(k)::value>(state), start); });
  } else if constexpr (is_guarded<R>) {
    return {detail::rebase(reducer.inner, state.value, start), state.present};
  } else {
    return state;
  }
}

} // namespace gridfold::detail
