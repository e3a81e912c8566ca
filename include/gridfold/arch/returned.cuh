// What a user's function returns, on its way around a fault of ptxas.
//
// If a call is not inlined, a struct of bytes comes back packed in registers. Short of registers, ptxas 13.0 to 13.5
// may take a byte out of one of those after it has overwritten it. It does not if the bytes go straight to memory.
#pragma once

#include <gridfold/core/numbers.cuh>

namespace gridfold::detail {

// Stands for any one number in a list of initialisers.
struct any_number {
  template <class T, class = cuda::std::enable_if_t<cuda::std::is_arithmetic_v<T> || cuda::std::is_enum_v<T>>>
  GRIDFOLD_HOST_DEVICE operator T() const; // NOLINT(google-explicit-constructor)
};

template <class T, class Indices, class = void>
inline constexpr bool holds_numbers = false;
template <class T, size_t... K>
inline constexpr bool holds_numbers<T, cuda::std::index_sequence<K...>,
                                    cuda::std::void_t<decltype(T{(static_cast<void>(K), any_number{})...})>> = true;

// Fewer fields than this cannot use up the registers of any kernel.
inline constexpr size_t many_bytes = 20;

// An aggregate of bytes beside wider fields has more fields than words.
template <class T>
GRIDFOLD_HOST_DEVICE constexpr bool has_many_bytes() {
  if constexpr (sizeof(T) < many_bytes || !moves_as_bytes<T>) {
    return false;
  } else if constexpr (alignof(T) == 1 || !cuda::std::is_aggregate_v<T>) {
    return alignof(T) == 1;
  } else {
    return holds_numbers<T, cuda::std::make_index_sequence<sizeof(T) / 4 + many_bytes * 3 / 4>>;
  }
}

template <class T>
GRIDFOLD_HOST_DEVICE T returned(const T& value) {
#ifdef __CUDA_ARCH__
  if constexpr (has_many_bytes<T>()) {
    alignas(16) words_of<T> memory;
    void* place = &memory;
    asm volatile("" : "+l"(place));
    memcpy(place, static_cast<const void*>(&value), sizeof(T));
    asm volatile("" ::"l"(place) : "memory");
    return detail::bit_cast<T>(memory);
  } else
#endif
  {
    return value;
  }
}

} // namespace gridfold::detail
