// Arrays, vector types and tuples: how they are recognised and taken apart.
#pragma once

#include <gridfold/core/numbers.cuh>

#include <cuda/std/array>
#include <cuda/std/tuple>

namespace gridfold::detail {

template <class T>
inline constexpr bool is_tuple = false;
template <class... Ts>
inline constexpr bool is_tuple<cuda::std::tuple<Ts...>> = true;

// vector_of<T, N>::type is the CUDA vector type of N Ts, or else an array.
template <class T, int N>
struct vector_of {
  using type = cuda::std::array<T, N>;
};

// elements<T> describes an array or a vector type.
template <class T, class = void>
struct elements {
  static constexpr int count = 0;
  using type = void;
};

template <class T, size_t N>
struct elements<cuda::std::array<T, N>> {
  static constexpr int count = static_cast<int>(N);
  using type = T;
  template <class U>
  using rebind = cuda::std::array<U, N>;
};

template <class T, int N>
struct vector_elements {
  static constexpr int count = N;
  using type = T;
  template <class U>
  using rebind = typename vector_of<U, N>::type;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define GRIDFOLD_DETAIL_VECTOR(Vector, Element, N)          \
  template <>                                               \
  struct elements<Vector> : vector_elements<Element, N> {}; \
  template <>                                               \
  struct vector_of<Element, N> {                            \
    using type = Vector;                                    \
  };
#define GRIDFOLD_DETAIL_VECTORS_TO_3(name, Element) \
  GRIDFOLD_DETAIL_VECTOR(name##1, Element, 1)       \
  GRIDFOLD_DETAIL_VECTOR(name##2, Element, 2) GRIDFOLD_DETAIL_VECTOR(name##3, Element, 3)
#define GRIDFOLD_DETAIL_VECTORS(name, Element) \
  GRIDFOLD_DETAIL_VECTORS_TO_3(name, Element) GRIDFOLD_DETAIL_VECTOR(name##4, Element, 4)
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
GRIDFOLD_DETAIL_VECTORS(char, signed char)
GRIDFOLD_DETAIL_VECTORS(uchar, unsigned char)
GRIDFOLD_DETAIL_VECTORS(short, short)
GRIDFOLD_DETAIL_VECTORS(ushort, unsigned short)
GRIDFOLD_DETAIL_VECTORS(int, int)
GRIDFOLD_DETAIL_VECTORS(uint, unsigned)
GRIDFOLD_DETAIL_VECTORS(float, float)
GRIDFOLD_DETAIL_VECTORS_TO_3(long, long)
GRIDFOLD_DETAIL_VECTORS_TO_3(ulong, unsigned long)
GRIDFOLD_DETAIL_VECTORS_TO_3(longlong, long long)
GRIDFOLD_DETAIL_VECTORS_TO_3(ulonglong, unsigned long long)
GRIDFOLD_DETAIL_VECTORS_TO_3(double, double)
GRIDFOLD_DETAIL_VECTOR(__half2, __half, 2)
GRIDFOLD_DETAIL_VECTOR(__nv_bfloat162, __nv_bfloat16, 2)
// clang-format on
#undef GRIDFOLD_DETAIL_VECTORS
#undef GRIDFOLD_DETAIL_VECTORS_TO_3
#undef GRIDFOLD_DETAIL_VECTOR

// double4 and its kin have other names in each toolkit, some deprecated, so they are known by their members.
template <class T>
struct elements<T, cuda::std::enable_if_t<sizeof(T) == 32 && alignof(T) >= 16 && sizeof(T::x) == 8 &&
                                          sizeof(T::y) == 8 && sizeof(T::z) == 8 && sizeof(T::w) == 8>> {
  static constexpr int count = 4;
  using type = decltype(T::x);
  template <class U>
  using rebind = cuda::std::conditional_t<cuda::std::is_same_v<U, type>, T, cuda::std::array<U, 4>>;
};

template <class T>
GRIDFOLD_HOST_DEVICE typename elements<T>::type element(T vector, int k) {
  using type = typename elements<T>::type;
  return detail::from_bytes<type>(reinterpret_cast<const char*>(&vector) + k * sizeof(type));
}

} // namespace gridfold::detail
