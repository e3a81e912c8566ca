// Items that may be absent.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda/std/optional>

namespace gridfold::detail {

template <class T>
struct optional_traits {
  static constexpr bool is_optional = false;
  using value = T;
};
template <class T>
struct optional_traits<cuda::std::optional<T>> {
  static constexpr bool is_optional = true;
  using value = T;
};
template <class T>
inline constexpr bool is_optional = optional_traits<T>::is_optional;
template <class T>
using present_t = typename optional_traits<T>::value;

template <class Item>
GRIDFOLD_HOST_DEVICE bool is_present([[maybe_unused]] const Item& item) {
  if constexpr (is_optional<Item>) {
    return item.has_value();
  } else {
    return true;
  }
}

template <class Item>
GRIDFOLD_HOST_DEVICE present_t<Item> present(const Item& item) {
  if constexpr (is_optional<Item>) {
    return *item;
  } else {
    return item;
  }
}

} // namespace gridfold::detail
