// What the built-in operators share: they take numbers, and work element by element on arrays and vector types.
#pragma once

#include <gridfold/operators/reducer.cuh>

#include <cuda/std/array>

namespace gridfold {

/// A value and where it was found. An index of -1 means that there was no item.
template <class T>
struct indexed {
  T value;
  int64_t index;
};

namespace detail {

// vector_of<T, N>::type is the CUDA vector type of N Ts, or else an array.
template <class T, int N>
struct vector_of {
  using type = cuda::std::array<T, N>;
};

// elements<T> describes an array or a vector type.
template <class T, class = void>
struct elements {
  static constexpr int count = 0;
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

template <class Inner, class Item>
struct elementwise_reducer : reducer_defaults {
  static constexpr int count = elements<Item>::count;
  static constexpr family kind = family::elementwise;
  static constexpr bool symmetric = Inner::symmetric;
  using inner = Inner;
  using state = pack<state_t<Inner>, count>;
  using result = typename elements<Item>::template rebind<typename Inner::result>;

  GRIDFOLD_HOST_DEVICE static state identity() {
    return make_pack<count>([](int) { return Inner::identity(); });
  }
  GRIDFOLD_HOST_DEVICE static state empty() {
    return make_pack<count>([](int) { return detail::empty_state(Inner{}); });
  }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t position) {
    return make_pack<count>([&](int k) { return Inner::lift(detail::element(item, k), position); });
  }
  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    return make_pack<count>([&](int k) { return Inner::combine(left[k], right[k]); });
  }
  GRIDFOLD_HOST_DEVICE static result finish(const state& total) {
    return detail::bit_cast<result>(make_pack<count>([&](int k) { return Inner::finish(total[k]); }));
  }
};

// A built-in derives from this, and names its reducer for one number as `reducer<T, Position>`.
struct builtin {
  template <class T>
  static constexpr bool takes = is_number<T>;
};

template <class Op>
struct binder<Op, cuda::std::enable_if_t<cuda::std::is_base_of_v<builtin, Op>>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const Op& op) {
    if constexpr (elements<Item>::count > 0) {
      return elementwise_reducer<decltype(bind<typename elements<Item>::type, Position>(op)), Item>{};
    } else if constexpr (Op::template takes<Item>) {
      return typename Op::template reducer<Item, Position>{};
    } else {
      static_assert(always_false<Op, Item>,
                    "gridfold: this built-in operator does not take this item type. Built-ins take numbers (bit_and, "
                    "bit_or and bit_xor only integers, exact_sum only floats), and arrays and vector types of them. "
                    "Complex numbers go to sum, product and norm2, 128-bit integers to sum, product and the extrema, "
                    "and a partial to the operator that made it. Use gridfold::fuse for a tuple, and your own "
                    "callable or gridfold::reducer for any other type");
      return refused_reducer<Item>{};
    }
  }
};

} // namespace detail
} // namespace gridfold
