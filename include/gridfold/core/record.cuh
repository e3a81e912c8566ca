// A tuple for the library's own use.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda/std/utility>

namespace gridfold::detail {

// A tuple that is a plain aggregate, so that it can be a state.
template <size_t K, class T>
struct field {
  T value;
};
template <class Indices, class... Ts>
struct record_base;
template <size_t... K, class... Ts>
struct record_base<cuda::std::index_sequence<K...>, Ts...> : field<K, Ts>... {};
template <class... Ts>
using record = record_base<cuda::std::index_sequence_for<Ts...>, Ts...>;

template <size_t K, class T>
GRIDFOLD_HOST_DEVICE const T& part(const field<K, T>& fields) {
  return fields.value;
}

template <size_t K, class T>
GRIDFOLD_HOST_DEVICE T& part(field<K, T>& fields) {
  return fields.value;
}

} // namespace gridfold::detail
