// Sums and products of complex numbers.
#pragma once

#include <gridfold/core/complex.cuh>
#include <gridfold/operators/builtin.cuh>

namespace gridfold::detail {

// A sum of two elements, so it takes the arrays' fast paths and atomics. Sum adds one part.
template <class Sum, class Item, class Base = elementwise_reducer<Sum, typename complex_traits<Item>::parts>>
struct complex_sum_reducer : Base {
  using result = typename complex_traits<Item>::template of<typename Sum::result>;

  GRIDFOLD_HOST_DEVICE static state_t<Base> lift(const Item& item, int64_t position) {
    return Base::lift(detail::parts_of(item), position);
  }
  GRIDFOLD_HOST_DEVICE static result finish(const state_t<Base>& total) {
    return detail::bit_cast<result>(Base::finish(total));
  }

  template <size_t, class Value>
  using part_of = typename complex_traits<Value>::part;
  template <size_t>
  GRIDFOLD_HOST_DEVICE static auto item_of(const Item& item, int k) {
    return detail::parts_of(item)[k];
  }
  template <class Part>
  GRIDFOLD_HOST_DEVICE static complex_sum_reducer<Part, Item> with_parts(const Part&) {
    return {};
  }
};

template <class Item, class Real = wide_t<typename complex_traits<Item>::part>>
struct complex_product_reducer : reducer_defaults {
  using real = Real;
  using result = typename complex_traits<Item>::template of<Real>;
  struct state {
    real re, im;
  };

  GRIDFOLD_HOST_DEVICE static state identity() { return {1, 0}; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) {
    const auto parts = detail::parts_of(item);
    return {detail::convert<real>(parts[0]), detail::convert<real>(parts[1])};
  }

  // Groups pad with the identity, and multiplying by it would turn an infinity's other part into NaN.
  GRIDFOLD_HOST_DEVICE static state combine(const state& a, const state& b) {
    const state product{a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return detail::select(is_identity(a), b, detail::select(is_identity(b), a, product));
  }
  GRIDFOLD_HOST_DEVICE static result finish(const state& total) { return detail::bit_cast<result>(total); }

 private:
  GRIDFOLD_HOST_DEVICE static bool is_identity(const state& z) { return all_of(z.re == 1, to_bits(z.im) == 0); }
};

} // namespace gridfold::detail
