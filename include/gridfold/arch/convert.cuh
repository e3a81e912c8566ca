// Conversions between numbers, and between the tuples and vectors that hold them, whatever the compiler's flags.
#pragma once

#include <gridfold/core/complex.cuh>
#include <gridfold/core/elements.cuh>

namespace gridfold::detail {

// Under --use_fast_math, a cast between float and double takes a subnormal float for zero.
GRIDFOLD_HOST_DEVICE double other_precision(float value) {
#ifdef __CUDA_ARCH__
  double wide = 0;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
  return wide;
#else
  return value;
#endif
}

GRIDFOLD_HOST_DEVICE float other_precision(double value) {
#ifdef __CUDA_ARCH__
  float rounded = 0;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(rounded) : "d"(value));
  return rounded;
#else
  return static_cast<float>(value);
#endif
}

// What static_cast<To> gives when the conversions of halves are on. It rounds once, and keeps subnormals.
template <class To, class From>
GRIDFOLD_HOST_DEVICE To convert(const From& value) {
  constexpr bool to_half = cuda::std::is_same_v<To, __half>;
  if constexpr (cuda::std::is_same_v<To, From> || !is_number<To> || !is_number<From>) {
    return static_cast<To>(value);
  } else if constexpr (is_narrow_float<From>) {
    return detail::convert<To>(widen(value));
  } else if constexpr (is_one_of<To, float, double> && is_float<From>) {
    return other_precision(value);
  } else if constexpr (!is_half<To>) {
    return static_cast<To>(value);
  } else if constexpr (cuda::std::is_same_v<From, float> || sizeof(From) < 4) {
    if constexpr (to_half) {
      return __float2half(static_cast<float>(value));
    } else {
      return __float2bfloat16(static_cast<float>(value));
    }
  } else if constexpr (to_half) { // an integer that a double must round is infinite as a half
    return __double2half(static_cast<double>(value));
  } else if constexpr (is_float<From>) {
    return __double2bfloat16(value);
  } else {
    return cuda::std::is_signed_v<From> ? __ll2bfloat16_rn(value) : __ull2bfloat16_rn(value);
  }
}

// The inverse of widen().
template <class T>
GRIDFOLD_HOST_DEVICE T narrow(wide_t<T> value) {
  if constexpr (cuda::std::is_same_v<T, __nv_fp8_e5m2>) {
    // Its constructor would clamp infinities. The format is the upper byte of a half.
    return detail::bit_cast<T>(static_cast<unsigned char>(detail::bit_cast<unsigned short>(__float2half(value)) >> 8));
  } else {
    return detail::convert<T>(value);
  }
}

// conversion<To, From> goes through tuples and vectors of the same shape. It has
//
//   applies      whether both are numbers, or of one shape
//   truncates    whether some float would become an integer
//   of(value)    the converted value
template <class To, class From, class = void>
struct conversion {
  static constexpr bool applies = is_number<To> && is_number<From>;
  static constexpr bool truncates = is_float<From> && cuda::std::is_integral_v<To> && !cuda::std::is_same_v<To, bool>;
  GRIDFOLD_HOST_DEVICE static To of(const From& value) { return detail::convert<To>(value); }
};

template <class To, class From>
struct conversion<To, From,
                  cuda::std::enable_if_t<(elements<To>::count > 0) && elements<To>::count == elements<From>::count &&
                                         !cuda::std::is_same_v<To, From>>> {
  using each = conversion<typename elements<To>::type, typename elements<From>::type>;
  static constexpr bool applies = each::applies;
  static constexpr bool truncates = each::truncates;
  GRIDFOLD_HOST_DEVICE static To of(const From& value) {
    return detail::bit_cast<To>(
        make_pack<elements<To>::count>([&](int k) { return each::of(detail::element(value, k)); }));
  }
};

template <class... Tos, class... Froms>
struct conversion<cuda::std::tuple<Tos...>, cuda::std::tuple<Froms...>,
                  cuda::std::enable_if_t<sizeof...(Tos) == sizeof...(Froms)>> {
  static constexpr bool applies =
      ((conversion<Tos, Froms>::applies || cuda::std::is_constructible_v<Tos, const Froms&>) && ...);
  static constexpr bool truncates = (conversion<Tos, Froms>::truncates || ...);
  GRIDFOLD_HOST_DEVICE static cuda::std::tuple<Tos...> of(const cuda::std::tuple<Froms...>& value) {
    return of_each(value, cuda::std::index_sequence_for<Tos...>{});
  }

  template <size_t... K>
  GRIDFOLD_HOST_DEVICE static auto of_each(const cuda::std::tuple<Froms...>& value, cuda::std::index_sequence<K...>) {
    return detail::tuple_of(conversion<Tos, Froms>::of(cuda::std::get<K>(value))...);
  }
};

// For every place where the library writes a From to the caller's To.
template <class To, class From>
GRIDFOLD_HOST_DEVICE constexpr void check_not_truncated() {
  static_assert(!conversion<To, From>::truncates,
                "gridfold: a float would be truncated to an integer, and might wrap. Round and clamp it yourself, in a "
                "map before a store, or in an 'out' callable that takes the float");
}

} // namespace gridfold::detail
