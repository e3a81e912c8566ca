// Sums of doubles across a whole warp on the FP64 tensor cores, as products with a matrix of ones. A product takes
// about as long as one shuffle and its add, and rounds as plain adds do. Padding is -0, which changes no sum.
#pragma once

#include <gridfold/arch/floats.cuh>
#include <gridfold/arch/warp.cuh>

namespace gridfold::detail {

#ifdef __CUDACC__
// Lane l gives element (l / 4, l % 4) of an 8 x 4 matrix, and (l % 4, l / 4) of a 4 x 8 one. It gets elements
// 2 * (l % 4) and the next of row l / 4 of their product.
template <bool Upwards, class Double>
GRIDFOLD_DEVICE pack<Double, 2> matrix_product(Double left, Double right) {
  static_assert(has_fast_doubles || always_false<Double>, "check has_fast_doubles first");
  pack<Double, 2> product{};
  if constexpr (Upwards) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64.rp {%0, %1}, {%2}, {%3}, {%4, %4};"
                 : "=d"(product[0]), "=d"(product[1])
                 : "d"(left), "d"(right), "d"(-0.0));
  } else {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%4, %4};"
                 : "=d"(product[0]), "=d"(product[1])
                 : "d"(left), "d"(right), "d"(-0.0));
  }
  return product;
}

// Every lane of a warp: whether they have all come to the same copy of this code. Each copy declares a variable, whose
// address tells it from the others. Where ptxas knows that the lanes are together, it removes the test.
GRIDFOLD_DEVICE bool is_warp_in_one_copy() {
  uint64_t copy = 0;
  asm volatile("{ .global .b8 gridfold_copy; mov.u64 %0, gridfold_copy; }" : "=l"(copy));
  int same = 0;
  __match_all_sync(all_lanes, static_cast<uint32_t>(copy), &same);
  return same != 0;
}
#endif

// Gives lane l the sum of the eight lanes from 8 * (l % 4). So each four lanes hold the warp's sum between them.
template <class Double>
GRIDFOLD_DEVICE Double sum_to_quarters(Double value) {
  const pack<Double, 2> eighths = matrix_product<false, Double>(1, value);
  return unfused_add(eighths[0], eighths[1]);
}

// Gives each four lanes their own sum.
template <class Double>
GRIDFOLD_DEVICE Double sum_of_four_lanes(Double value) {
  return matrix_product<false, Double>(value, 1)[0];
}

// Gives every lane of a full warp its sum, with each add rounded towards +infinity.
template <class Double>
GRIDFOLD_DEVICE Double upward_sum_of_warp(Double value) {
  const pack<Double, 2> eighths = matrix_product<true, Double>(1, value);
  return matrix_product<true, Double>(add_upwards(eighths[0], eighths[1]), 1)[0];
}

// The additions of sum_to_quarters and sum_of_four_lanes by shuffles, in the same order.
template <class Double>
GRIDFOLD_COLD Double sum_of_parted_warp(Double value) {
  const auto sum_of_four = [](Double own, unsigned first, unsigned step) {
    Double sum = -0.0;
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 0; k < 4; ++k) {
      sum = unfused_add(sum, shuffle(all_lanes, own, first + k * step));
    }
    return sum;
  };
  const Double eighth = sum_of_four(value, lane_id() & ~3U, 1);
  return sum_of_four(unfused_add(eighth, shuffle_xor(all_lanes, eighth, 4)), 0, 8);
}

// Gives every lane the warp's sum. A product needs all the lanes at the very same instruction.
template <class Lanes, class Double>
GRIDFOLD_DEVICE Double sum_of_warp(Double value) {
  if (cuda::std::is_same_v<Lanes, full_warp> || GRIDFOLD_LIKELY(is_warp_in_one_copy()))
    return sum_of_four_lanes(sum_to_quarters(value));
  return sum_of_parted_warp(value);
}

} // namespace gridfold::detail
