// Cases, as in cases.hpp, for users' reducers, norms, complex numbers, 128-bit integers and partial results.
#pragma once

#include "cases.hpp"

#include <gridfold/host.cuh>

#include <thrust/complex.h>
#include <cuda/std/complex>

#include <complex>

namespace test {

// Whole items, so that the total is exact and the mean has one right value.
struct mean_case {
  struct mean_of {
    struct state {
      double total;
      long long count;
    };
    static constexpr bool commutative = true;
    GRIDFOLD_HOST_DEVICE static state identity() { return {0, 0}; }
    GRIDFOLD_HOST_DEVICE static state lift(float item) { return {item, 1}; }
    GRIDFOLD_HOST_DEVICE static state absorb(state s, float item) { return {s.total + item, s.count + 1}; }
    GRIDFOLD_HOST_DEVICE static state combine(state a, state b) { return {a.total + b.total, a.count + b.count}; }
    GRIDFOLD_HOST_DEVICE static double finish(state s) {
      return s.count > 0 ? s.total / static_cast<double>(s.count) : -1;
    }
  };
  using item = float;
  static constexpr bool rounds = false;
  GRIDFOLD_HOST_DEVICE static auto op() { return gf::reducer(mean_of{}); }
  static float make(uint64_t i, uint64_t seed) { return static_cast<float>(support::hash(i, seed) % 1000); }
  static verdict check(double found, const maybe_items<float>& items) {
    double total = 0, count = 0;
    for (const auto& each : items) total += each.value_or(0), count += each ? 1 : 0;
    return near(found, count > 0 ? total / count : -1);
  }
};

// A polynomial hash: it keeps order, has data of its own, and its state has no default constructor and is its result.
struct hash_case {
  struct hash_of {
    using state = affine;
    unsigned base;
    [[nodiscard]] GRIDFOLD_HOST_DEVICE static state identity() { return {1, 0}; }
    [[nodiscard]] GRIDFOLD_HOST_DEVICE state lift(unsigned char item) const { return {base, item}; }
    GRIDFOLD_HOST_DEVICE static state combine(const state& a, const state& b) { return then_apply{}(a, b); }
  };
  using item = unsigned char;
  static constexpr bool rounds = false;
  GRIDFOLD_HOST_DEVICE static auto op() { return gf::reducer(hash_of{131}); }
  static item make(uint64_t i, uint64_t seed) { return seeded_number<item>(i, seed); }
  static verdict check(const affine& found, const maybe_items<item>& items) {
    unsigned hash = 0;
    for (const auto& each : items) hash = each ? hash * 131 + *each : hash;
    return found.marker == affine::good ? near(found.shift, hash) : verdict(false) << "it saw a state that is not one";
  }
};

// The sum of each item times its position, which wraps.
struct weighted_case {
  struct weighted_sum {
    using state = uint64_t;
    static constexpr bool commutative = true;
    GRIDFOLD_HOST_DEVICE static state identity() { return 0; }
    GRIDFOLD_HOST_DEVICE static state lift(unsigned item, int64_t at) { return item * static_cast<state>(at + 1); }
    GRIDFOLD_HOST_DEVICE static state absorb(state s, unsigned item, int64_t at) { return s + lift(item, at); }
    GRIDFOLD_HOST_DEVICE static state combine(state a, state b) { return a + b; }
  };
  using item = unsigned;
  static constexpr bool rounds = false;
  GRIDFOLD_HOST_DEVICE static auto op() { return gf::reducer(weighted_sum{}); }
  static item make(uint64_t i, uint64_t seed) { return seeded_number<item>(i, seed); }
  static verdict check(uint64_t found, const maybe_items<item>& items) {
    uint64_t total = 0;
    for (std::size_t k = 0; k < items.size(); ++k) total += (k + 1) * items[k].value_or(0);
    return near(found, total);
  }
};

// A long double holds the square of any double.
template <class Real>
verdict near_norm(Real found, long double squares, std::size_t count) {
  const long double expected = std::sqrt(squares);
  if (std::isinf(static_cast<Real>(expected))) return near(found, INFINITY);
  const long double rounded = std::numeric_limits<Real>::epsilon() * expected + std::numeric_limits<Real>::denorm_min();
  return near(found, expected, squares == 0 ? 0 : rounded + rounding_bound<double>(expected, count));
}

// Seeds take turns at scales: ordinary, subnormal, near overflow, and both sides of each point where doubles are
// scaled. Summable items are all 1, so the norm shows their count.
template <class T>
struct norm_case : builtin_case<T, gf::norm2> {
  static constexpr bool rounds = true;
  static T make(uint64_t i, uint64_t seed) {
    if ((seed & summable) != 0) return static_cast<T>(1.0F);
    if constexpr (std::is_floating_point_v<T>) {
      using limits = std::numeric_limits<T>;
      const int edge = sizeof(T) == 8 ? 1 : 0;
      const int exponents[] = {0, limits::min_exponent - 9, limits::max_exponent - 14, -499 * edge, 481 * edge};
      return static_cast<T>(std::ldexp(support::uniform(i, seed), exponents[seed % 5]));
    } else {
      return seeded_number<T>(i, seed);
    }
  }
  template <class Real>
  static verdict check(Real found, const maybe_items<T>& items) {
    long double squares = 0;
    for (const auto& each : items) squares += each ? exactly(*each) * exactly(*each) : 0;
    return near_norm(found, squares, items.size());
  }
};

template <class Complex>
struct complex_norm_case : builtin_case<Complex, gf::norm2> {
  using part = typename Complex::value_type;
  static constexpr bool rounds = true;
  static Complex make(uint64_t i, uint64_t seed) {
    return {norm_case<part>::make(2 * i, seed), norm_case<part>::make(2 * i + 1, seed)};
  }
  static verdict check(part found, const maybe_items<Complex>& items) {
    maybe_items<part> parts;
    for (const auto& each : items) {
      if (each) parts.insert(parts.end(), {each->real(), each->imag()});
    }
    return norm_case<part>::check(found, parts);
  }
};

template <class Complex>
struct complex_sum_case : builtin_case<Complex, gf::sum> {
  using part = typename Complex::value_type;
  static constexpr bool rounds = true;
  static Complex make(uint64_t i, uint64_t seed) {
    return {sum_case<part>::make(i, seed), sum_case<part>::make(i, seed + 1)};
  }
  static verdict check(Complex found, const maybe_items<Complex>& items) {
    maybe_items<part> reals, imaginaries;
    for (const auto& each : items) {
      reals.push_back(each ? std::optional(each->real()) : std::nullopt);
      imaginaries.push_back(each ? std::optional(each->imag()) : std::nullopt);
    }
    const verdict first = sum_case<part>::check(found.real(), reals);
    return first ? sum_case<part>::check(found.imag(), imaginaries) : first;
  }
};

// Items are i, -1 or -i, and a few 1 + i or (1 - i) / 2, so every product is exact and a lost item turns it.
template <class Complex>
struct complex_product_case : builtin_case<Complex, gf::product> {
  static Complex make(uint64_t i, uint64_t seed) {
    const uint64_t dice = support::hash(i, seed);
    const Complex choices[] = {{0, 1}, {-1, 0}, {0, -1}, {1, 1}, {0.5, -0.5}};
    return choices[dice % 5000 < 2 || i == 1 ? 3 + dice % 2 : dice % 3];
  }
  static verdict check(Complex found, const maybe_items<Complex>& items) {
    std::complex<double> total = 1;
    for (const auto& each : items) {
      if (each) total *= std::complex<double>(each->real(), each->imag());
    }
    if (total == std::complex<double>(found.real(), found.imag())) return verdict(true);
    return verdict(false) << "found (" << found.real() << ", " << found.imag() << "), expected " << total;
  }
};

// Odd seeds give few distinct upper halves, so that the lower ones decide, and every fourth gives many equal items.
template <class T, class Op>
struct int128_case : builtin_case<T, Op> {
  static T make(uint64_t i, uint64_t seed) {
    const uint64_t dice = support::hash(seed % 4 == 3 ? i % 7 : i, seed);
    return static_cast<T>(__uint128_t{seed % 2 == 0 ? support::hash(dice) : dice % 3 - 1} << 64 | dice | 1);
  }
  static verdict same(T found, T expected) {
    return verdict(found == expected) << "found the halves " << static_cast<uint64_t>(found >> 64) << " and "
                                      << static_cast<uint64_t>(found);
  }
  static verdict check(T found, const maybe_items<T>& items) {
    constexpr bool adds = std::is_same_v<Op, gf::sum>;
    __uint128_t total = adds ? 0 : 1;
    for (const auto& each : items) {
      if (each) total = adds ? total + *each : total * *each;
    }
    return same(found, static_cast<T>(total));
  }
};

struct int128_extrema_case : int128_case<__int128_t, gf::sum> {
  GRIDFOLD_HOST_DEVICE static auto op() { return gf::fuse(gf::maximum{}, gf::arg_min{}); }
  template <class Result>
  static verdict check(const Result& found, const maybe_items<item>& items) {
    auto highest = static_cast<item>(__uint128_t{1} << 127);
    int64_t lowest = -1;
    for (std::size_t k = 0; k < items.size(); ++k) {
      if (!items[k]) continue;
      highest = std::max(highest, *items[k]);
      if (lowest < 0 || *items[k] < *items[lowest]) lowest = static_cast<int64_t>(k);
    }
    const auto& [maximum, arg_min] = found;
    if (arg_min.index != lowest || (lowest >= 0 && arg_min.value != *items[lowest]))
      return verdict(false) << "found index " << arg_min.index << ", expected " << lowest;
    return same(maximum, highest);
  }
};

// The partial must be right alone, and between two that the host makes. The last shows its count of positions.
template <class Inner>
struct partial_case {
  using item = typename Inner::item;
  static constexpr bool rounds = Inner::rounds;
  GRIDFOLD_HOST_DEVICE static auto op() { return gf::partial(Inner::op()); }
  static item make(uint64_t i, uint64_t seed) { return Inner::make(i, seed); }
  static verdict check(const gf::partial_t<decltype(Inner::op()), item>& found, maybe_items<item> items) {
    if (found.positions != static_cast<int64_t>(items.size()))
      return verdict(false) << "found " << found.positions << " positions, expected " << items.size();
    verdict alone = Inner::check(gf::finish(Inner::op(), found), items);
    if (!alone) return alone << " alone";
    const std::vector<item> edge = make_items<Inner>(2, 4);
    const auto beside = gf::partial(Inner::op(), gf::items(edge.data(), edge.size()));
    items.insert(items.begin(), edge.begin(), edge.end());
    items.insert(items.end(), edge.begin(), edge.end());
    const auto merged = gf::merge(Inner::op(), beside, gf::merge(Inner::op(), found, beside));
    return Inner::check(gf::finish(Inner::op(), merged), items) << " when merged";
  }
};

// Where `count` items are cut for this many shards. Some shards are empty.
inline int64_t shard_start(int shard, int shards, int64_t count, uint64_t seed) {
  std::vector<int64_t> cuts{0, count};
  for (int k = 1; k < shards; ++k) {
    const uint64_t dice = support::hash(k, seed);
    cuts.push_back(dice % 4 == 0 ? cuts[dice / 4 % cuts.size()] : static_cast<int64_t>(dice / 4 % (count + 1)));
  }
  std::sort(cuts.begin(), cuts.end());
  return cuts[shard];
}

// Inner's operator with a result of 42 for no items.
template <class Inner>
struct fallback_case : Inner {
  __host__ __device__ static auto op() { return gf::with_identity(Inner::op(), 42); }
  static verdict check(result_of<Inner> found, const maybe_items<typename Inner::item>& items) {
    const bool any = std::any_of(items.begin(), items.end(), [](const auto& item) { return item.has_value(); });
    return any ? Inner::check(found, items) : near(found, result_of<Inner>{42});
  }
};

} // namespace test
