// Float operations whose meaning no compiler flag or optimisation changes.
#pragma once

#include <gridfold/arch/target.cuh>
#include <gridfold/core/numbers.cuh>

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace gridfold::detail {

// a + b, never fused with a multiply that made an operand. A lane that fused its own product would round differently
// from the lane that receives that product by a shuffle.
template <class Real>
GRIDFOLD_HOST_DEVICE Real unfused_add(Real a, Real b) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 4) {
    return __fadd_rn(a, b);
  } else {
    return __dadd_rn(a, b);
  }
#else
  return a + b;
#endif
}

// The other architectures add doubles at a 32nd of the rate of floats, or less.
inline constexpr bool has_fast_doubles =
    GRIDFOLD_DETAIL_ARCH == 800 || GRIDFOLD_DETAIL_ARCH == 900 || GRIDFOLD_DETAIL_ARCH == 1000;

// a + b, rounded towards +infinity. The sum must not overflow.
GRIDFOLD_HOST_DEVICE double add_upwards(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dadd_ru(a, b);
#else
  const double sum = a + b, taken = sum - a;
  return (a - (sum - taken)) + (b - taken) > 0 ? ::nextafter(sum, infinity<double>()) : sum;
#endif
}

// e^x, within 2 ulps and the rounding of x * log2(e). A float result below 2^-126 is zero on the device.
template <class Real>
GRIDFOLD_HOST_DEVICE Real quick_exp(Real x) {
  if constexpr (sizeof(Real) == 8) {
    return ::exp(x);
  } else {
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504F));
    return x;
#else
    return ::expf(x);
#endif
  }
}

// 1 / x, within an ulp, for an x from 1 to 2^126.
template <class Real>
GRIDFOLD_HOST_DEVICE Real quick_inverse(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 4) {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
    return x;
  } else
#endif
  {
    return 1 / x;
  }
}

// The larger, or the one that is not NaN.
template <class Real>
GRIDFOLD_HOST_DEVICE Real max_number(Real a, Real b) {
  if constexpr (sizeof(Real) == 4) {
    return ::fmaxf(a, b);
  } else {
    return ::fmax(a, b);
  }
}

enum class relation : unsigned char { less, at_most, equal };

// Compares two numbers. Under --use_fast_math the operators would take every subnormal float for zero.
template <relation Relation, class T>
GRIDFOLD_HOST_DEVICE bool compare(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (cuda::std::is_same_v<T, float>) {
    uint32_t holds = 0;
    if constexpr (Relation == relation::less) {
      asm("{ .reg .pred p; setp.lt.f32 p, %1, %2; selp.u32 %0, 1, 0, p; }" : "=r"(holds) : "f"(a), "f"(b));
    } else if constexpr (Relation == relation::at_most) {
      asm("{ .reg .pred p; setp.le.f32 p, %1, %2; selp.u32 %0, 1, 0, p; }" : "=r"(holds) : "f"(a), "f"(b));
    } else {
      asm("{ .reg .pred p; setp.eq.f32 p, %1, %2; selp.u32 %0, 1, 0, p; }" : "=r"(holds) : "f"(a), "f"(b));
    }
    return holds != 0;
  } else
#endif
  {
    return Relation == relation::less ? a < b : (Relation == relation::at_most ? a <= b : a == b);
  }
}

enum class wanted : unsigned char { smallest, largest };
enum class nans : unsigned char { win, lose };

inline constexpr bool has_float_extrema = GRIDFOLD_DETAIL_ARCH >= 800;

#ifdef __CUDACC__
// One instruction, where has_float_extrema. -0 ranks below +0.
template <wanted Wanted, nans Nans>
GRIDFOLD_DEVICE float native_extremum(float a, float b) {
  float result = 0;
  if constexpr (Wanted == wanted::largest && Nans == nans::win) {
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  } else if constexpr (Wanted == wanted::largest) {
    asm("max.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  } else if constexpr (Nans == nans::win) {
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  } else {
    asm("min.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  }
  return result;
}

// The same for both halves of a word at once.
template <wanted Wanted, nans Nans, class Half>
GRIDFOLD_DEVICE uint32_t native_extrema(uint32_t a, uint32_t b) {
  using pair = cuda::std::conditional_t<cuda::std::is_same_v<Half, __half>, __half2, __nv_bfloat162>;
  const auto left = detail::bit_cast<pair>(a), right = detail::bit_cast<pair>(b);
  if constexpr (Wanted == wanted::largest) {
    return detail::bit_cast<uint32_t>(Nans == nans::win ? __hmax2_nan(left, right) : __hmax2(left, right));
  } else {
    return detail::bit_cast<uint32_t>(Nans == nans::win ? __hmin2_nan(left, right) : __hmin2(left, right));
  }
}

// The ceiling of value * first * second, where the last two are powers of two and the result fits. It is 1 or more for
// any value above zero, whatever the compiler's flags.
GRIDFOLD_DEVICE uint64_t ceiling_of_product(float value, float first, float second) {
  uint64_t ceiling = 0;
  asm("{ .reg .f32 t; mul.rp.f32 t, %1, %2; mul.rp.f32 t, t, %3; cvt.rpi.u64.f32 %0, t; }"
      : "=l"(ceiling)
      : "f"(value), "f"(first), "f"(second));
  return ceiling;
}
GRIDFOLD_DEVICE uint64_t ceiling_of_product(double value, double first, double second) {
  return __double2ull_ru(__dmul_ru(__dmul_ru(value, first), second));
}
#endif

} // namespace gridfold::detail
