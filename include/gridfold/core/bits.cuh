// Values as 32-bit words: the form in which any type crosses lanes, shared memory and blocks.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda/std/type_traits>
#include <cuda/std/utility>

#ifndef __CUDACC_RTC__
#include <cstring>
#endif

namespace gridfold::detail {

// A plain aggregate. Unlike cuda::std::array it is cheap to instantiate and takes an int index.
template <class T, int N>
struct pack {
  static constexpr int size = N;
  T at[N];
  GRIDFOLD_HOST_DEVICE constexpr T& operator[](int k) { return at[k]; }
  GRIDFOLD_HOST_DEVICE constexpr const T& operator[](int k) const { return at[k]; }
};

template <class T>
inline constexpr bool is_pack = false;
template <class T, int N>
inline constexpr bool is_pack<pack<T, N>> = true;

template <class Pack>
inline constexpr int size_of = cuda::std::remove_reference_t<Pack>::size;

template <class Make, int... K>
GRIDFOLD_HOST_DEVICE auto make_pack(const Make& make, cuda::std::integer_sequence<int, K...>) {
  return pack<cuda::std::decay_t<decltype(make(0))>, sizeof...(K)>{{make(K)...}};
}

// {make(0), ..., make(N - 1)}, called in that order. The element needs no default constructor.
template <int N, class Make>
GRIDFOLD_HOST_DEVICE auto make_pack(const Make& make) {
  return make_pack(make, cuda::std::make_integer_sequence<int, N>{});
}

template <class T>
inline constexpr int word_count = static_cast<int>((sizeof(T) + 3) / 4);

template <class T>
using words_of = pack<uint32_t, word_count<T>>;

// Under -rdc=true, nvcc loads a member's `{}` from global memory. This stays in registers.
template <class T>
GRIDFOLD_HOST_DEVICE words_of<T> zero_words() {
  return make_pack<word_count<T>>([](int) { return uint32_t{0}; });
}

// The T whose bytes start at `bytes`, within a local variable. T needs no default constructor.
template <class T>
GRIDFOLD_HOST_DEVICE T from_bytes(const void* bytes) {
  union storage {
    char unset;
    T value;
    GRIDFOLD_HOST_DEVICE storage() : unset() {}
    GRIDFOLD_HOST_DEVICE ~storage() {} // T may spell out its own
  } slot;
  memcpy(static_cast<void*>(&slot.value), bytes, sizeof(T));
  return slot.value;
}

template <class To, class From>
GRIDFOLD_HOST_DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) <= sizeof(From));
  return detail::from_bytes<To>(&from);
}

// By value: memcpy knows no alignment, and would read a value that lies in memory byte by byte.
template <class T>
GRIDFOLD_HOST_DEVICE words_of<T> to_words(T value) {
  words_of<T> words{};
  memcpy(words.at, static_cast<const void*>(&value), sizeof(T));
  return words;
}

// Chooses word by word. A plain ?: on structs chooses between addresses, which sends both to local memory.
template <class T>
GRIDFOLD_HOST_DEVICE T select(bool condition, const T& if_true, const T& if_false) {
  const words_of<T> a = detail::to_words(if_true);
  const words_of<T> b = detail::to_words(if_false);
  return detail::bit_cast<T>(make_pack<word_count<T>>([&](int k) { return condition ? a[k] : b[k]; }));
}

// value_of(k), for a k below N that is only known at run time. Indexing would send the values to local memory.
template <int N, int First = 0, class ValueOf>
GRIDFOLD_HOST_DEVICE auto pick([[maybe_unused]] unsigned k, const ValueOf& value_of) {
  if constexpr (N == 1) {
    return value_of(First);
  } else {
    constexpr int half = power_of_two_within(N - 1, N);
    return detail::select((k & half) != 0, detail::pick<N - half, First + half>(k, value_of),
                          detail::pick<half, First>(k, value_of));
  }
}

// The unsigned integer as wide as a 4- or 8-byte T.
template <class T>
using bits_of = cuda::std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
GRIDFOLD_HOST_DEVICE bits_of<T> to_bits(const T& value) {
  return detail::bit_cast<bits_of<T>>(value);
}

template <class T>
inline constexpr bits_of<T> top_bit = bits_of<T>{1} << (8 * sizeof(T) - 1);

// <cuda/std/bit> has this too, but does not compile under the min and max macros of windows.h.
GRIDFOLD_HOST_DEVICE int leading_zeros(uint32_t word) {
#ifdef __CUDA_ARCH__
  return __clz(static_cast<int>(word));
#else
  int zeros = 32;
  for (; word != 0; word >>= 1) --zeros;
  return zeros;
#endif
}

// The place of the highest bit that is set, or -1.
GRIDFOLD_HOST_DEVICE int highest_bit(uint32_t word) { return 31 - leading_zeros(word); }

// The fewest bits that hold the number.
GRIDFOLD_HOST_DEVICE int bit_width(uint64_t number) {
  const auto high = static_cast<uint32_t>(number >> 32);
  return high != 0 ? 64 - leading_zeros(high) : 32 - leading_zeros(static_cast<uint32_t>(number));
}

} // namespace gridfold::detail
