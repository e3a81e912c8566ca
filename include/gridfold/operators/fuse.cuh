// Several reductions in one pass and one exchange.
#pragma once

#include <gridfold/core/complex.cuh>
#include <gridfold/core/record.cuh>
#include <gridfold/operators/leaves.cuh>

#include <cuda/std/tuple>
#include <cuda/std/utility>

namespace gridfold {
namespace detail {

// What operator K sees of an item: element K of a tuple, and all of anything else.
template <size_t K, class Item>
GRIDFOLD_HOST_DEVICE const auto& feed(const Item& item) {
  if constexpr (is_tuple<Item>) {
    return cuda::std::get<K>(item);
  } else {
    return item;
  }
}

template <size_t K, class Item>
using fed_t = cuda::std::decay_t<decltype(detail::feed<K>(cuda::std::declval<const Item&>()))>;

template <size_t K, class Value, class = void>
struct tuple_part {
  using type = void;
};
template <size_t K, class... Ts>
struct tuple_part<K, cuda::std::tuple<Ts...>, cuda::std::enable_if_t<(K < sizeof...(Ts))>> {
  using type = cuda::std::decay_t<cuda::std::tuple_element_t<K, cuda::std::tuple<Ts...>>>;
};

template <class Indices, class... Rs>
struct fused_reducer;

template <size_t... K, class... Rs>
struct fused_reducer<cuda::std::index_sequence<K...>, Rs...> : reducer_defaults {
  using parts = cuda::std::index_sequence<K...>;
  static constexpr bool commutative = (Rs::commutative && ...);
  static constexpr bool symmetric = (Rs::symmetric && ...);
  static constexpr bool has_identity = (Rs::has_identity && ...);
  static constexpr bool hides_positions = (Rs::hides_positions || ...);
  using state = record<state_t<Rs>...>;
  using result = cuda::std::tuple<typename Rs::result...>;

  record<Rs...> each;

  GRIDFOLD_HOST_DEVICE state identity() const { return {{detail::part<K>(each).identity()}...}; }
  GRIDFOLD_HOST_DEVICE state empty() const { return {{detail::empty_state(detail::part<K>(each))}...}; }
  template <class Item>
  GRIDFOLD_HOST_DEVICE state lift(const Item& item, int64_t position) const {
    return {{detail::lift(detail::part<K>(each), detail::feed<K>(item), position)}...};
  }
  GRIDFOLD_HOST_DEVICE state combine(const state& left, const state& right) const {
    return {{detail::part<K>(each).combine(detail::part<K>(left), detail::part<K>(right))}...};
  }
  GRIDFOLD_HOST_DEVICE result finish(const state& total) const {
    return detail::tuple_of(detail::part<K>(each).finish(detail::part<K>(total))...);
  }

  template <size_t Part, class Value>
  using part_of = typename tuple_part<Part, Value>::type;
  template <size_t Part>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto part() const {
    return detail::part<Part>(each);
  }
  template <size_t Part, class State>
  GRIDFOLD_HOST_DEVICE static auto& state_of(State& states, int) {
    return detail::part<Part>(states);
  }
  template <size_t Part, class Item>
  GRIDFOLD_HOST_DEVICE static auto item_of(const Item& item, int) {
    return detail::feed<Part>(item);
  }
  template <class... Parts>
  GRIDFOLD_HOST_DEVICE static fused_reducer<parts, Parts...> with_parts(const Parts&... others) {
    return {{}, {{others}...}};
  }
};

template <class... Ops>
struct fused_op {
  record<Ops...> ops;
};

template <class... Ops>
struct binder<fused_op<Ops...>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind(const fused_op<Ops...>& fused) {
    if constexpr (fits<Item>()) {
      return bind_each<Item, Position>(fused, cuda::std::index_sequence_for<Ops...>{});
    } else {
      static_assert(always_false<Item>, "gridfold: a tuple given to fuse needs one element for each operator");
      return refused_reducer<Item>{};
    }
  }

  template <class Item>
  GRIDFOLD_HOST_DEVICE static constexpr bool fits() {
    if constexpr (is_tuple<Item>) {
      return cuda::std::tuple_size<Item>::value == sizeof...(Ops);
    } else {
      return true;
    }
  }

  template <class Item, class Position, size_t... K>
  GRIDFOLD_HOST_DEVICE static auto bind_each(const fused_op<Ops...>& fused, cuda::std::index_sequence<K...>) {
    using R = fused_reducer<cuda::std::index_sequence<K...>, reducer_t<Ops, present_t<fed_t<K, Item>>, Position>...>;
    static_assert(
        ((reducer_t<Ops, present_t<fed_t<K, Item>>, Position>::has_identity || !is_optional<fed_t<K, Item>>) && ...),
        "gridfold: an optional element may be empty, so its operator needs gridfold::with_identity(op, value)");
    return R{{}, {{detail::bind<present_t<fed_t<K, Item>>, Position>(detail::part<K>(fused.ops))}...}};
  }
};

} // namespace detail

/// Runs all the operators at once and gives a cuda::std::tuple of their results.
/// A tuple item feeds element k to operator k; any other item feeds them all.
template <class... Ops>
GRIDFOLD_HOST_DEVICE detail::fused_op<Ops...> fuse(Ops... ops) {
  static_assert(sizeof...(Ops) > 0, "gridfold: fuse needs at least one operator");
  detail::check_wrapped<Ops...>();
  return {{{ops}...}};
}

} // namespace gridfold
