// Pairs of an item type and an operator, each with seeded items and a check that shares no code with the library.
//
// A case has `item`, op(), make(i, seed) and check(result, items), where an item may be absent. If it `rounds`, a
// tolerance could hide a lost item, so it is run on exactly summable items too.
#pragma once

#include <gtest/gtest.h>
#include <gridfold/host.cuh>
#include <support/exact_reference.hpp>
#include <support/random.hpp>

#include <cmath>
#include <cstring>
#include <optional>
#include <vector>

namespace test {

namespace gf = gridfold;
using std::int64_t;
using std::uint64_t;
using verdict = testing::AssertionResult;

template <class T>
using maybe_items = std::vector<std::optional<T>>;

template <class T>
long double exactly(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return static_cast<float>(value);
  }
}

inline verdict near(long double found, long double expected, long double bound = 0) {
  const bool same = found == expected && std::signbit(found) == std::signbit(expected);
  if (same || (std::isnan(found) && std::isnan(expected)) || (bound > 0 && std::abs(found - expected) <= bound))
    return verdict(true);
  return verdict(false) << "found " << found << ", expected " << expected << " within " << bound;
}

// In a seed, it asks for items whose every partial result is exact, so that one lost or doubled item shows.
inline constexpr uint64_t summable = uint64_t{1} << 40;

// What rounding may cost a sum whose terms have this total magnitude.
template <class Real>
long double rounding_bound(long double magnitude, std::size_t count) {
  return std::numeric_limits<Real>::epsilon() * magnitude * (8 + std::log2(1.0L + count)) +
         std::numeric_limits<Real>::denorm_min();
}

template <class T>
T seeded_number(uint64_t i, uint64_t seed) {
  if constexpr (std::is_same_v<T, bool>) {
    return support::hash(i, seed) % 2 == 0;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(support::hash(i, seed));
  } else {
    return static_cast<T>(support::uniform(i, seed) * 100);
  }
}

// Seeds take turns: plain values; few distinct ones, with both zeros; only negative ones; and some NaN and infinities.
template <class T>
T awkward_number(uint64_t i, uint64_t seed) {
  const uint64_t dice = support::hash(i, seed + 99);
  if constexpr (std::is_integral_v<T>) {
    return seed % 2 == 0
               ? seeded_number<T>(i, seed)
               : static_cast<T>(dice % 3 == 0 ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max());
  } else {
    const float specials[] = {NAN, -NAN, INFINITY, -INFINITY};
    if (seed % 4 == 1) return static_cast<T>(dice % 2 == 0 ? 0.0F : -0.0F);
    if (seed % 4 == 2) return static_cast<T>(-1 - static_cast<float>(dice % 5));
    return seed % 4 == 3 && dice % 37 == 0 ? static_cast<T>(specials[dice / 37 % 4]) : seeded_number<T>(i, seed);
  }
}

template <class T, class Op>
struct builtin_case {
  using item = T;
  static constexpr bool rounds = false;
  GRIDFOLD_HOST_DEVICE static Op op() { return {}; }
  static T make(uint64_t i, uint64_t seed) { return seeded_number<T>(i, seed); }
};

template <class T, class Op = gf::sum>
struct sum_case : builtin_case<T, Op> {
  static constexpr bool rounds = !std::is_integral_v<T>;

  // Summable items are 1 or 2, or all the negatives of those. A float holds the sum of ten million.
  static T make(uint64_t i, uint64_t seed) {
    if ((seed & summable) == 0) return seeded_number<T>(i, seed);
    return static_cast<T>(static_cast<float>(1 + support::hash(i, seed) % 2) * (seed % 2 == 0 ? 1.0F : -1.0F));
  }

  template <class Result>
  static verdict check(Result found, const maybe_items<T>& items) {
    uint64_t wrapped = 0;
    long double sum = 0;
    long double magnitude = 0;
    [[maybe_unused]] bool whole = true;
    for (const auto& item : items) {
      if (!item) continue;
      const long double value = exactly(*item);
      if constexpr (std::is_integral_v<T>) {
        wrapped += static_cast<uint64_t>(*item);
      } else {
        whole = whole && std::abs(value) < 1e9 && value == static_cast<int>(static_cast<double>(value));
      }
      sum += value;
      magnitude += std::abs(value);
    }
    if constexpr (std::is_integral_v<T>) {
      return near(found, static_cast<Result>(wrapped));
    } else {
      const bool exact = whole && magnitude <= 2 / std::numeric_limits<Result>::epsilon();
      return near(found, sum, items.empty() ? 0 : rounding_bound<Result>(exact ? 0 : magnitude, items.size()));
    }
  }
};

template <class Op, bool Xor>
struct odd_integers_case : builtin_case<uint64_t, Op> {
  static uint64_t make(uint64_t i, uint64_t seed) { return support::hash(i, seed) | 1; }
  static verdict check(uint64_t found, const maybe_items<uint64_t>& items) {
    uint64_t total = Xor ? 0 : 1;
    for (const auto& item : items) {
      if (item) total = Xor ? total ^ *item : total * *item;
    }
    return near(found, total);
  }
};
using product_case = odd_integers_case<gf::product, false>;
using xor_case = odd_integers_case<gf::bit_xor, true>;

// Few items differ from the identity, each in one bit, so that the result is seldom all ones or all zeros.
template <class T, bool And>
struct bits_case : builtin_case<T, std::conditional_t<And, gf::bit_and, gf::bit_or>> {
  static T make(uint64_t i, uint64_t seed) {
    const uint64_t dice = support::hash(i, seed);
    const uint64_t bit = dice % (1 + i / 2) == 0 ? uint64_t{1} << (dice >> 32) % (8 * sizeof(T)) : 0;
    return static_cast<T>(And ? ~bit : bit);
  }
  static verdict check(T found, const maybe_items<T>& items) {
    auto total = static_cast<T>(And ? -1 : 0);
    for (const auto& item : items) {
      if (item) total = And ? total & *item : total | *item;
    }
    return near(found, total);
  }
};

// Every item is negative, so a lost one shows in the sign. A few are halves or twos.
struct float_product_case : builtin_case<float, gf::product> {
  static float make(uint64_t i, uint64_t seed) {
    const uint64_t dice = support::hash(i, seed) % 2000;
    return dice == 0 ? -2.0F : (dice == 1 ? -0.5F : -1.0F);
  }
  static verdict check(float found, const maybe_items<float>& items) {
    long double total = 1;
    for (const auto& item : items) total *= item.value_or(1);
    return near(found, total);
  }
};

// Sign is 1 for the largest and -1 for the smallest.
template <class T, class Op, int Sign, bool SkipsNan = false>
struct extremum_case : builtin_case<T, Op> {
  static T make(uint64_t i, uint64_t seed) { return awkward_number<T>(i, seed); }
  static verdict check(T found, const maybe_items<T>& items) {
    std::optional<long double> best;
    for (const auto& item : items) {
      if (!item) continue;
      const long double value = Sign * exactly(*item);
      if (std::isnan(value) && SkipsNan) continue;
      if (!best || std::isnan(value) || value > *best || (value == *best && !std::signbit(value))) best = value;
    }
    if (best) return near(exactly(found), Sign * *best);
    if constexpr (std::is_integral_v<T>) {
      return near(found, Sign > 0 ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max());
    } else {
      return near(exactly(found), SkipsNan ? NAN : -Sign * INFINITY);
    }
  }
};
template <class T>
using maximum_case = extremum_case<T, gf::maximum, 1>;
template <class T>
using minimum_case = extremum_case<T, gf::minimum, -1>;

template <class T, int Sign = 1>
struct arg_case : builtin_case<T, std::conditional_t<(Sign > 0), gf::arg_max, gf::arg_min>> {
  static T make(uint64_t i, uint64_t seed) { return awkward_number<T>(i, seed); }
  static verdict check(gf::indexed<T> found, const maybe_items<T>& items) {
    int64_t index = -1;
    long double best = 0;
    for (std::size_t k = 0; k < items.size(); ++k) {
      const auto& item = items[k];
      if (!item || std::isnan(best)) continue;
      const long double value = exactly(*item);
      if (index >= 0 && !std::isnan(value) && Sign * value <= Sign * best) continue;
      index = static_cast<int64_t>(k);
      best = value;
    }
    if (found.index != index) return verdict(false) << "found index " << found.index << ", expected " << index;
    return index < 0 ? verdict(true) : near(exactly(found.value), best);
  }
};

template <class T>
struct moments_case : builtin_case<T, gf::moments> {
  static T make(uint64_t i, uint64_t seed) { return static_cast<T>(1e5 + support::uniform(i, seed)); }
  static verdict check(gf::moments_result<T> found, const maybe_items<T>& items) {
    int64_t count = 0;
    long double mean = 0;
    long double m2 = 0;
    for (const auto& item : items) count += item ? 1 : 0, mean += item.value_or(0);
    mean /= std::max<int64_t>(count, 1);
    for (const auto& item : items) m2 += item ? (*item - mean) * (*item - mean) : 0;
    if (found.count != count) return verdict(false) << "found count " << found.count << ", expected " << count;
    const verdict first = near(found.mean, mean, 2 * std::numeric_limits<T>::epsilon() * mean);
    return first ? near(found.m2, m2,
                        rounding_bound<T>(m2 * std::sqrt(1.0L + count) / 8, 0) + rounding_bound<T>(m2, 0) + m2 * 1e-13L)
                 : first;
  }
};

// Summable items are zeros, so the result is the logarithm of their count.
struct log_sum_exp_case : builtin_case<float, gf::log_sum_exp> {
  static constexpr bool rounds = true;
  static float make(uint64_t i, uint64_t seed) {
    if ((seed & summable) != 0) return 0;
    return i % 5 == 0 ? -INFINITY : static_cast<float>(500 + 9 * support::uniform(i, seed));
  }
  static verdict check(float found, const maybe_items<float>& items) {
    long double sum = 0;
    for (const auto& item : items) sum += item ? std::exp(exactly(*item)) : 0;
    return near(found, std::log(sum), std::log(sum) < 100 ? 2e-6 : 2e-4);
  }
};

// Seeds take turns: narrow values; all exponents; pairs that cancel around one tiny term; subnormals; near overflow.
template <class T, class Real = T>
struct exact_case : builtin_case<T, gf::exact_sum> {
  static T make(uint64_t i, uint64_t seed) {
    using limits = std::numeric_limits<Real>;
    if (!std::is_same_v<T, Real> || seed % 5 == 0) return seeded_number<T>(i, seed);
    const uint64_t pair = seed % 5 == 2 ? i / 2 : i;
    const int lowest = limits::min_exponent - limits::digits;
    int exponent = lowest + static_cast<int>(support::hash(pair, seed + 7) % (limits::max_exponent - lowest - 12));
    if (seed % 5 >= 3) exponent = seed % 5 == 3 ? limits::min_exponent - 3 : limits::max_exponent - 1;
    const double value = std::ldexp(support::uniform(pair, seed), exponent);
    return static_cast<T>(seed % 5 == 2 && i % 2 == 1 ? -value : value);
  }
  static verdict check(Real found, const maybe_items<T>& items) {
    support::exact_reference reference;
    for (const auto& item : items) {
      if (item) reference.add(static_cast<double>(exactly(*item)));
    }
    return near(found, reference.rounded<Real>());
  }
};

// Sums whose right answers can be read off.
template <class T>
std::vector<std::pair<std::vector<T>, T>> hard_sums() {
  using limits = std::numeric_limits<T>;
  const T ulp = limits::epsilon(), tiny = limits::denorm_min(), most = limits::max(), inf = limits::infinity(),
          nan = limits::quiet_NaN();
  const T half_last_step = std::ldexp(ulp, limits::max_exponent - 2);
  return {{{}, 0},
          {{-T{0}, -T{0}}, -T{0}},
          {{-T{0}, 0}, 0},
          {{-5, 5}, 0},
          {{1, ulp / 2}, 1},                      // a tie goes down to even
          {{1 + ulp, ulp / 2}, 1 + 2 * ulp},      // and up to even
          {{1, ulp / 2, tiny}, 1 + ulp},          // the tiniest term breaks it
          {{-1 - ulp, -ulp / 2, tiny}, -1 - ulp}, // in either direction
          {{most, tiny, -most}, tiny},            // cancellation over the whole range
          {{limits::min(), -tiny}, limits::min() - tiny},
          {{most, most, most, -most, -most}, most},
          {{most, half_last_step}, inf},
          {{most, half_last_step, -tiny}, most},
          {{-most, -most}, -inf},
          {{inf, -most, 1}, inf},
          {{inf, -inf}, nan},
          {{1, nan}, nan},
          {{1, -nan, -inf}, nan}};
}

// x -> scale x + shift. It has no default constructor, and composing poisons the marker if an operand's is wrong.
struct affine {
  static constexpr unsigned good = 0xC0FFEE;
  unsigned scale, shift, marker;
  GRIDFOLD_HOST_DEVICE affine(unsigned a, unsigned b, unsigned mark = good) : scale(a), shift(b), marker(mark) {}
};

struct then_apply {
  GRIDFOLD_HOST_DEVICE affine operator()(const affine& first, const affine& second) const {
    const bool real = first.marker == affine::good && second.marker == affine::good;
    return {first.scale * second.scale, first.shift * second.scale + second.shift, real ? affine::good : 0};
  }
};

// Its identity has a marker of its own, so the result shows if the operator ever saw it.
struct order_case {
  using item = affine;
  static constexpr bool rounds = false;
  GRIDFOLD_HOST_DEVICE static auto op() { return gf::with_identity(then_apply{}, affine(1, 0, 1)); }
  static affine make(uint64_t i, uint64_t seed) {
    return {static_cast<unsigned>(2 * (i + seed) + 3), static_cast<unsigned>(i + 7)};
  }
  static verdict check(affine found, const maybe_items<affine>& items) {
    std::optional<affine> total;
    for (const auto& item : items) {
      if (item) total = total ? then_apply{}(*total, *item) : *item;
    }
    const affine expected = total.value_or(affine(1, 0, 1));
    if (found.scale == expected.scale && found.shift == expected.shift && found.marker == expected.marker)
      return verdict(true);
    return verdict(false) << "found (" << found.scale << ", " << found.shift << ", " << found.marker << "), expected ("
                          << expected.scale << ", " << expected.shift << ", " << expected.marker << ")";
  }
};

// Four of those, as one value of 48 bytes.
struct large_order_case {
  struct item {
    affine at[4];
  };
  struct each_then_apply {
    GRIDFOLD_HOST_DEVICE item operator()(item first, const item& second) const {
      for (int k = 0; k < 4; ++k) first.at[k] = then_apply{}(first.at[k], second.at[k]);
      return first;
    }
  };
  static constexpr bool rounds = false;
  GRIDFOLD_HOST_DEVICE static auto op() {
    const affine none(1, 0, 1);
    return gf::with_identity(each_then_apply{}, item{{none, none, none, none}});
  }
  static item make(uint64_t i, uint64_t seed) {
    return {{order_case::make(i, seed), order_case::make(i, seed + 1), order_case::make(3 * i, seed),
             order_case::make(~i, seed)}};
  }
  static verdict check(const item& found, const maybe_items<item>& items) {
    for (int k = 0; k < 4; ++k) {
      maybe_items<affine> column;
      for (const auto& each : items) column.push_back(each ? std::optional(each->at[k]) : std::nullopt);
      verdict one = order_case::check(found.at[k], column);
      if (!one) return one << " in element " << k;
    }
    return verdict(true);
  }
};

// Vector holds N of Inner's items, and Op treats each element as Inner's operator does.
template <class Inner, int N, class Vector = cuda::std::array<typename Inner::item, N>>
struct elements_case {
  using item = Vector;
  using part = typename Inner::item;
  static constexpr bool rounds = Inner::rounds;
  GRIDFOLD_HOST_DEVICE static auto op() { return Inner::op(); }

  template <class Part, class Whole>
  static Part part_of(const Whole& whole, int k) {
    return gf::detail::from_bytes<Part>(reinterpret_cast<const char*>(&whole) + k * sizeof(Part));
  }
  static item make(uint64_t i, uint64_t seed) {
    part parts[N];
    for (int k = 0; k < N; ++k) parts[k] = Inner::make(i * N + k, seed);
    return part_of<item>(parts, 0);
  }
  template <class Result>
  static verdict check(const Result& found, const maybe_items<item>& items) {
    for (int k = 0; k < N; ++k) {
      maybe_items<part> column;
      for (const auto& each : items) column.push_back(each ? std::optional(part_of<part>(*each, k)) : std::nullopt);
      verdict one = Inner::check(part_of<gf::result_t<decltype(Inner::op()), part>>(found, k), column);
      if (!one) return one << " in element " << k;
    }
    return verdict(true);
  }
};

template <int N>
struct doubles {
  double at[N];
};

template <int N>
struct large_case : elements_case<sum_case<double>, N, doubles<N>> {
  struct add {
    GRIDFOLD_HOST_DEVICE doubles<N> operator()(doubles<N> a, const doubles<N>& b) const {
      for (int k = 0; k < N; ++k) a.at[k] += b.at[k];
      return a;
    }
  };
  GRIDFOLD_HOST_DEVICE static auto op() { return gf::commutative(gf::with_identity(add{}, doubles<N>{})); }
};

// Both operators on First's items.
template <class First, class Second>
struct fused_case {
  using item = typename First::item;
  static constexpr bool rounds = First::rounds;
  GRIDFOLD_HOST_DEVICE static auto op() { return gf::fuse(First::op(), Second::op()); }
  static item make(uint64_t i, uint64_t seed) { return First::make(i, seed); }
  template <class Result>
  static verdict check(const Result& found, const maybe_items<item>& items) {
    const verdict first = First::check(cuda::std::get<0>(found), items);
    return first ? Second::check(cuda::std::get<1>(found), items) : first;
  }
};

// Names the cases of a typed test.
struct numbered {
  template <class>
  static std::string GetName(int index) {
    return std::to_string(index);
  }
};

template <class Case>
using result_of = gf::result_t<decltype(Case::op()), typename Case::item>;

template <class Case>
std::vector<typename Case::item> make_items(std::size_t count, uint64_t seed) {
  std::vector<typename Case::item> items;
  items.reserve(count);
  for (std::size_t i = 0; i < count; ++i) items.push_back(Case::make(i, seed));
  return items;
}

// The seeded items and, if the case rounds, summable ones.
template <class Case>
std::vector<std::vector<typename Case::item>> inputs_for(std::size_t count, uint64_t seed) {
  std::vector<std::vector<typename Case::item>> inputs{make_items<Case>(count, seed)};
  if (Case::rounds) inputs.push_back(make_items<Case>(count, seed | summable));
  return inputs;
}

// Checks a result against `count` of the items from `first`.
template <class Case>
verdict check_slice(const result_of<Case>& found, const std::vector<typename Case::item>& items, int64_t first,
                    int64_t count) {
  return Case::check(found, maybe_items<typename Case::item>(items.begin() + first, items.begin() + first + count));
}

} // namespace test
