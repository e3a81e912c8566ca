// Complex numbers: how they are recognised, taken apart, and put in tuples.
#pragma once

#include <gridfold/core/numbers.cuh>

#include <cuda/std/array>
#include <cuda/std/tuple>

namespace gridfold::detail {

// cuda::std::complex and thrust::complex are known by their members, since their headers are slow to compile.
template <class T, class = void>
struct complex_traits {
  static constexpr bool is_complex = false;
  using part = void;
};
template <template <class> class Complex, class Part>
struct complex_traits<
    Complex<Part>,
    cuda::std::enable_if_t<is_float<Part>, cuda::std::void_t<decltype(cuda::std::declval<Complex<Part>&>().real()),
                                                             decltype(cuda::std::declval<Complex<Part>&>().imag())>>> {
  static constexpr bool is_complex = sizeof(Complex<Part>) == 2 * sizeof(Part);
  using part = Part;
  using parts = cuda::std::array<Part, 2>; // the real one first
  template <class Other>
  using of = Complex<Other>;
};

template <class T>
inline constexpr bool is_complex = complex_traits<T>::is_complex;

template <class Complex>
GRIDFOLD_HOST_DEVICE auto parts_of(const Complex& number) {
  return detail::bit_cast<typename complex_traits<Complex>::parts>(number);
}

// The libcu++ of CUDA 13.0 cannot compile the making of a two-element tuple from a complex second argument, which it
// takes for a tuple itself. One that arrives by a conversion is hidden from it.
template <class T>
struct converted_to {
  const T& value;
  GRIDFOLD_HOST_DEVICE explicit converted_to(const T& given) : value(given) {}
  GRIDFOLD_HOST_DEVICE operator T() const { return value; } // NOLINT(google-explicit-constructor)
};

template <class T>
using tuple_argument = cuda::std::conditional_t<is_complex<T>, converted_to<T>, const T&>;

template <class... Ts>
GRIDFOLD_HOST_DEVICE cuda::std::tuple<Ts...> tuple_of(const Ts&... values) {
  return cuda::std::tuple<Ts...>(static_cast<tuple_argument<Ts>>(values)...);
}

} // namespace gridfold::detail
