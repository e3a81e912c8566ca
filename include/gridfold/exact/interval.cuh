// Bounds on a sum of floats, from two sums of doubles that round outwards. A double has 29 more bits than a float, so
// both bounds nearly always round to the same result, which is then that of the exact sum.
#pragma once

#include <gridfold/arch/convert.cuh>
#include <gridfold/arch/floats.cuh>

namespace gridfold::detail {

// The lower bound is kept negated, so that both round upwards. `high` then gets the sign that a plain sum's zero would.
struct interval {
  double high, minus_low;

  GRIDFOLD_HOST_DEVICE static interval at(double value) { return {value, -value}; }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE interval plus(const interval& other) const {
    return {add_upwards(high, other.high), add_upwards(minus_low, other.minus_low)};
  }

  // Whether no add has rounded, and the sum is within the range of a float.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool is_point() const {
    return all_of(high == -minus_low, ::fabs(high) < 0x1p127);
  }
};

} // namespace gridfold::detail
