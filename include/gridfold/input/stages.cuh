// Stages turn a raw item into the item to reduce, or into an optional once it may be dropped. A stage has
//
//   output<Raw>   what it gives
//   arity         the elements of a zipped item, which a callable gets as separate arguments; 0 for any other item
//   hides_type    whether host code is wrong about `output`
#pragma once

#include <gridfold/arch/lambda.cuh>
#include <gridfold/arch/returned.cuh>
#include <gridfold/core/complex.cuh>
#include <gridfold/core/optional.cuh>
#include <gridfold/core/record.cuh>

#include <cuda/std/tuple>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace gridfold::detail {

// call_with(arguments<Arity>{}, f, item) calls f on the item, or on its elements.
template <size_t Arity>
using arguments = cuda::std::make_index_sequence<Arity>;

template <class F, class Item>
GRIDFOLD_HOST_DEVICE auto call_with(cuda::std::index_sequence<>, F& f, Item&& item)
    -> decltype(f(static_cast<Item&&>(item))) {
  return f(static_cast<Item&&>(item));
}

template <size_t First, size_t... Rest, class F, class Tuple>
GRIDFOLD_HOST_DEVICE auto call_with(cuda::std::index_sequence<First, Rest...>, F& f, Tuple&& item)
    -> decltype(f(cuda::std::get<First>(static_cast<Tuple&&>(item)),
                  cuda::std::get<Rest>(static_cast<Tuple&&>(item))...)) {
  return f(cuda::std::get<First>(static_cast<Tuple&&>(item)), cuda::std::get<Rest>(static_cast<Tuple&&>(item))...);
}

template <size_t Arity, class F, class Item>
using call_result_t = cuda::std::decay_t<decltype(detail::call_with(arguments<Arity>{}, cuda::std::declval<F&>(),
                                                                    cuda::std::declval<Item>()))>;

template <size_t Arity, class F, class Item, class = void>
inline constexpr bool gives_value = false;
template <size_t Arity, class F, class Item>
inline constexpr bool gives_value<Arity, F, Item, cuda::std::void_t<call_result_t<Arity, F, Item>>> =
    !cuda::std::is_void_v<call_result_t<Arity, F, Item>>;

// A callable that has one signature, and takes floats where it is given bfloat16. The library widens those itself: the
// toolkit's conversion takes two instructions for the upper half of a word.
template <class F, class Result, class... Parameters>
struct taking {
  F& f;

  template <class Parameter, class Item>
  GRIDFOLD_HOST_DEVICE static decltype(auto) as(Item&& item) {
    if constexpr (cuda::std::is_same_v<cuda::std::decay_t<Parameter>, float> &&
                  cuda::std::is_same_v<cuda::std::decay_t<Item>, __nv_bfloat16>) {
      return widen(item);
    } else {
      return static_cast<Item&&>(item);
    }
  }
  template <class... Items>
  GRIDFOLD_HOST_DEVICE Result operator()(Items&&... items) const { // with `auto`, nvcc would refuse a kernel's lambda
    return f(as<Parameters>(static_cast<Items&&>(items))...);
  }
};

template <size_t Count, class F, class Result, class Class, class... Parameters,
          class = cuda::std::enable_if_t<sizeof...(Parameters) == Count &&
                                         (cuda::std::is_same_v<cuda::std::decay_t<Parameters>, float> || ...)>>
GRIDFOLD_HOST_DEVICE taking<F, Result, Parameters...> taking_as(F& f, Result (Class::*)(Parameters...) const) {
  return {f};
}

template <size_t Count, class F>
GRIDFOLD_HOST_DEVICE auto with_wide_items(F& f, int) -> decltype(detail::taking_as<Count>(f, &F::operator())) {
  return {f};
}
template <size_t, class F>
GRIDFOLD_HOST_DEVICE F& with_wide_items(F& f, long) {
  return f;
}

template <class Item>
inline constexpr bool has_bfloat16 = cuda::std::is_same_v<Item, __nv_bfloat16>;
template <class... Items>
inline constexpr bool has_bfloat16<cuda::std::tuple<Items...>> = (has_bfloat16<Items> || ...);

// Calls a user's callable on an item, or on its elements.
template <size_t Arity, class F, class Item>
GRIDFOLD_HOST_DEVICE auto call_on_item(F& f, Item&& item) {
  if constexpr (has_bfloat16<cuda::std::decay_t<Item>>) {
    auto&& taker = detail::with_wide_items<max_of<size_t>(Arity, 1)>(f, 0);
    return detail::returned(detail::call_with(arguments<Arity>{}, taker, static_cast<Item&&>(item)));
  } else {
    return detail::returned(detail::call_with(arguments<Arity>{}, f, static_cast<Item&&>(item)));
  }
}

template <bool ByReference>
GRIDFOLD_HOST_DEVICE constexpr void check_takes_copy() {
  static_assert(!ByReference,
                "gridfold: the callable of map or filter gets a copy of the item, so it must take it by value or by "
                "const reference. To change the array, return the new item and use store");
}

// Calls the callable of a map or a filter, which cannot change the item.
template <size_t Arity, class F, class Item>
GRIDFOLD_HOST_DEVICE auto call_on_copy(F& f, Item& item) {
  constexpr bool by_reference = !gives_value<Arity, F, const Item&>;
  check_takes_copy<by_reference>();
  using given = cuda::std::conditional_t<by_reference, Item&, const Item&>;
  return detail::call_on_item<Arity>(f, static_cast<given>(item));
}

template <size_t... Arity>
inline constexpr size_t zipped_arity = (max_of<size_t>(Arity, 1) + ...);

template <size_t K, size_t Arity, size_t... Later, class Item, class... Items>
GRIDFOLD_HOST_DEVICE const auto& zipped_element(cuda::std::index_sequence<Arity, Later...>,
                                                [[maybe_unused]] const Item& item,
                                                [[maybe_unused]] const Items&... later) {
  if constexpr (K >= zipped_arity<Arity>) {
    return detail::zipped_element<K - zipped_arity<Arity>>(cuda::std::index_sequence<Later...>{}, later...);
  } else if constexpr (Arity == 0) {
    return item;
  } else {
    return cuda::std::get<K>(item);
  }
}

template <size_t... K, class Arities, class... Items>
GRIDFOLD_HOST_DEVICE auto zipped_elements(cuda::std::index_sequence<K...>, Arities, const Items&... items) {
  return detail::tuple_of(detail::zipped_element<K>(Arities{}, items...)...);
}

// One flat tuple of these items, of which some may be zipped themselves.
template <size_t... Arity, class... Items>
GRIDFOLD_HOST_DEVICE auto zip_items(cuda::std::index_sequence<Arity...> arities, const Items&... items) {
  return detail::zipped_elements(arguments<zipped_arity<Arity...>>{}, arities, items...);
}

struct no_stage {
  static constexpr size_t arity = 0;
  static constexpr bool hides_type = false;
  template <class Raw>
  using output = Raw;
  template <class Raw>
  GRIDFOLD_HOST_DEVICE Raw operator()(const Raw& raw) const {
    return raw;
  }
};

template <class Before, class F>
struct map_stage {
  static constexpr size_t arity = 0;
  static constexpr bool hides_type = Before::hides_type || hides_return_type<F>;
  template <class Raw>
  using input = typename Before::template output<Raw>;
  template <class Raw>
  using mapped = call_result_t<Before::arity, F, present_t<input<Raw>>&>;
  template <class Raw>
  using output =
      cuda::std::conditional_t<is_optional<input<Raw>>, cuda::std::optional<present_t<mapped<Raw>>>, mapped<Raw>>;

  Before before;
  mutable F f;

  template <class Raw>
  GRIDFOLD_HOST_DEVICE output<Raw> operator()(const Raw& raw) const {
    auto item = before(raw);
    if constexpr (is_optional<input<Raw>>) {
      if (!item) return {};
      return detail::call_on_copy<Before::arity>(f, *item);
    } else {
      return detail::call_on_copy<Before::arity>(f, item);
    }
  }
};

template <class Before, class Predicate>
struct filter_stage {
  static constexpr size_t arity = Before::arity;
  static constexpr bool hides_type = Before::hides_type;
  template <class Raw>
  using output = cuda::std::optional<present_t<typename Before::template output<Raw>>>;

  Before before;
  mutable Predicate keep;

  template <class Raw>
  GRIDFOLD_HOST_DEVICE output<Raw> operator()(const Raw& raw) const {
    output<Raw> item = before(raw);
    if (item && detail::call_on_copy<arity>(keep, *item)) return item;
    return {};
  }
};

// Its raw item is a record of the parts' raw items. Every part's stages run, even where another drops the position.
template <class... Stages>
struct zip_stage {
  static constexpr size_t arity = zipped_arity<Stages::arity...>;
  static constexpr bool hides_type = (Stages::hides_type || ...);
  using arities = cuda::std::index_sequence<Stages::arity...>;

  template <class Raw>
  struct types;
  template <class Indices, class... Raws>
  struct types<record_base<Indices, Raws...>> {
    using staged = record<typename Stages::template output<Raws>...>;
    using tuple = decltype(detail::zip_items(
        arities{}, cuda::std::declval<present_t<typename Stages::template output<Raws>>>()...));
    static constexpr bool drops = (is_optional<typename Stages::template output<Raws>> || ...);
    using output = cuda::std::conditional_t<drops, cuda::std::optional<tuple>, tuple>;
  };
  template <class Raw>
  using output = typename types<Raw>::output;

  record<Stages...> parts;

  template <size_t... K, class... Raws>
  GRIDFOLD_HOST_DEVICE auto operator()(const record_base<cuda::std::index_sequence<K...>, Raws...>& raw) const
      -> output<record<Raws...>> {
    using own = types<record<Raws...>>;
    const typename own::staged staged{{detail::part<K>(parts)(detail::part<K>(raw))}...};
    if constexpr (own::drops) {
      if (!all_of(detail::is_present(detail::part<K>(staged))...)) return {};
    }
    return detail::zip_items(arities{}, detail::present(detail::part<K>(staged))...);
  }
};

template <class Stage>
inline constexpr bool has_callable = !cuda::std::is_same_v<Stage, no_stage>;
template <class... Stages>
inline constexpr bool has_callable<zip_stage<Stages...>> = (has_callable<Stages> || ...);

// Whether F gives a value for each item that Stage lets through. Host code cannot ask a __device__ lambda.
template <class F, class Stage, class Raw>
GRIDFOLD_HOST_DEVICE constexpr bool takes_items() {
  if constexpr (is_device_lambda<F> || Stage::hides_type) {
    return true;
  } else {
    return gives_value<Stage::arity, F, present_t<typename Stage::template output<Raw>>&>;
  }
}

} // namespace gridfold::detail
