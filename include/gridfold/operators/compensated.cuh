// Kahan summation for the loops in which one thread adds many values to one state. Plain float adds would lose a
// digit for every tenfold of the count.
#pragma once

#include <gridfold/operators/parts_within.cuh>

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace gridfold::detail {

// Compensation doubles a state's registers, so larger states go without.
inline constexpr size_t max_compensated_bytes = 64;

template <class R>
using float_sums = parts_within<R, float>;

template <class R>
inline constexpr bool compensates = float_sums<R>::count > 0 && sizeof(state_t<R>) <= max_compensated_bytes;

// A state that a loop adds to. The loop adds to `recent`, and calls settle() once a round.
template <class R, bool = compensates<R>>
struct running_total {
  state_t<R> recent;

  GRIDFOLD_HOST_DEVICE explicit running_total(const state_t<R>& start) : recent(start) {}
  GRIDFOLD_HOST_DEVICE void settle() {}
  [[nodiscard]] GRIDFOLD_HOST_DEVICE state_t<R> total() const { return recent; }
};

template <class R>
struct running_total<R, true> {
  state_t<R> recent;

  GRIDFOLD_HOST_DEVICE explicit running_total(const state_t<R>& start)
      : recent(start),
        settled_(detail::bit_cast<state_t<R>>(make_pack<word_count<state_t<R>>>([](int) { return -0.0F; }))) {}

  // Moves each recent sum into the settled one, and leaves behind what that add rounded away.
  GRIDFOLD_HOST_DEVICE void settle() {
    float_sums<R>::each(settled_, recent, [](float& settled, float& rest) {
      const float sum = unfused_add(settled, rest);
      const float lost = unfused_add(rest, -unfused_add(sum, -settled));
      settled = sum;
      rest = ::fabsf(lost) < infinity<float>() ? lost : -0.0F; // an infinite sum has lost nothing
    });
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE state_t<R> total() const {
    running_total copy = *this;
    float_sums<R>::each(copy.settled_, copy.recent,
                        [](float settled, float& rest) { rest = unfused_add(settled, rest); });
    return copy.recent;
  }

 private:
  state_t<R> settled_; // only its float sums mean anything
};

} // namespace gridfold::detail
