// Kahan summation for the loops in which one thread adds many values to one state. Plain float adds would lose a
// digit for every tenfold of the count.
#pragma once

#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/callable.cuh>
#include <gridfold/operators/fuse.cuh>

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace gridfold::detail {

// Compensation doubles a state's registers, so larger states go without.
inline constexpr size_t max_compensated_bytes = 64;

// float_sums<R>::each(a, b, f) calls f on each pair of float sums within two of R's states.
template <class R, family = R::kind>
struct float_sums {
  static constexpr bool any = is_float_sum<R>;
  template <class F>
  GRIDFOLD_HOST_DEVICE static void each([[maybe_unused]] state_t<R>& a, [[maybe_unused]] state_t<R>& b,
                                        [[maybe_unused]] const F& f) {
    if constexpr (any) f(a, b);
  }
};

template <class R>
struct float_sums<R, family::elementwise> {
  using inner = float_sums<typename R::inner>;
  static constexpr bool any = inner::any;
  template <class F>
  GRIDFOLD_HOST_DEVICE static void each(state_t<R>& a, state_t<R>& b, const F& f) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < R::count; ++k) {
      inner::each(a[k], b[k], f);
    }
  }
};

template <class R>
struct float_sums<R, family::guarded> {
  using inner = float_sums<typename R::inner_type>;
  static constexpr bool any = inner::any;
  template <class F>
  GRIDFOLD_HOST_DEVICE static void each(state_t<R>& a, state_t<R>& b, const F& f) {
    if (b.present != 0) inner::each(a.value, b.value, f);
  }
};

template <size_t... K, class... Rs>
struct float_sums<fused_reducer<cuda::std::index_sequence<K...>, Rs...>, family::fused> {
  static constexpr bool any = (float_sums<Rs>::any || ...);
  template <class F>
  GRIDFOLD_HOST_DEVICE static void each(record<state_t<Rs>...>& a, record<state_t<Rs>...>& b, const F& f) {
    (float_sums<Rs>::each(static_cast<field<K, state_t<Rs>>&>(a).value, static_cast<field<K, state_t<Rs>>&>(b).value,
                          f),
     ...);
  }
};

template <class R>
inline constexpr bool compensates = float_sums<R>::any && sizeof(state_t<R>) <= max_compensated_bytes;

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
