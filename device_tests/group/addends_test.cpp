// The integer forms in which blocks add up floats, doubles and 64-bit integers.
#include <gtest/gtest.h>
#include <gridfold/group/exchange/addends.cuh>
#include <support/random.hpp>

#include <cmath>
#include <vector>

namespace {

namespace detail = gridfold::detail;
using doubles = std::vector<double>;

// The sum, when `copies` blocks bring each value.
template <class T>
T added(const std::vector<T>& values, unsigned copies = 1) {
  using format = detail::addend<T>;
  std::vector<detail::word> words(format::words);
  for (const T value : values) {
    const format one{value};
    for (unsigned limb = 0; limb < format::limbs; ++limb) words.at(one.first + limb) += one.amount(limb) * copies;
  }
  std::size_t count = 0;
  for (const detail::word word : words) count += word & format::max_blocks;
  EXPECT_EQ(count, values.size() * copies * format::limbs);
  return format::total([&](const auto& f) {
    auto total = f(0, words[0]);
    for (unsigned index = 1; index < format::words; ++index) total += f(index, words[index]);
    return total;
  });
}

template <class Real>
bool same(Real found, Real expected) {
  return std::isnan(expected) ? std::isnan(found) : detail::to_bits(found) == detail::to_bits(expected);
}

// A lone value comes back as it is. The most blocks that there may be overflow no word.
template <class Real>
void check_every_exponent() {
  using bits = detail::bits_of<Real>;
  using parts = detail::float_parts<Real>;
  constexpr unsigned most = detail::addend<Real>::max_blocks;
  for (bits exponent = 0; exponent <= parts::special_exponent; ++exponent) {
    const bits ones = (bits{1} << parts::fraction_bits) - 1;
    for (const bits fraction : {bits{0}, bits{1}, ones, static_cast<bits>(support::hash(exponent) & ones)}) {
      for (const bits sign : {bits{0}, detail::top_bit<Real>}) {
        const auto value = detail::bit_cast<Real>(sign | exponent << parts::fraction_bits | fraction);
        ASSERT_PRED2(same<Real>, added<Real>({value}), value);
        ASSERT_PRED2(same<Real>, added<Real>({value}, 1024), value * 1024);
        const Real found = added<Real>({value}, most), expected = value * most;
        ASSERT_TRUE(same(found, expected) || (sizeof(Real) == 8 && std::nextafter(found, expected) == expected))
            << value;
      }
    }
  }
}

TEST(Addends, EveryExponentOfFloat) { check_every_exponent<float>(); }
TEST(Addends, EveryExponentOfDouble) { check_every_exponent<double>(); }

TEST(Addends, NoLimbOverflowsAlone) {
  constexpr double large = 0x1.8p1023;
  doubles values(1024, 0x1p1016); // in the limb below the top one
  values.insert(values.end(), 8, -0x1p1023);
  EXPECT_PRED2(same<double>, added(values), 0.0);
  values.push_back(large);
  EXPECT_EQ(added(values), large);
  values.push_back(0x1p1022);
  EXPECT_EQ(added(values), INFINITY);
  values.push_back(-INFINITY);
  EXPECT_EQ(added(values), -INFINITY);
}

TEST(Addends, DoublesAreWithinRoundingOfTheTrueSum) {
  for (int round = 0; round < 2000; ++round) {
    doubles values(1 + round % 40);
    long double total = 0, magnitude = 0;
    for (std::size_t k = 0; k < values.size(); ++k) {
      values[k] = std::ldexp(support::uniform(k, round), round - 1060 + static_cast<int>(support::hash(k, round) % 60));
      total += values[k], magnitude += std::abs(values[k]);
    }
    ASSERT_LE(std::abs(added(values) - total), magnitude * 0x1p-51L) << round;
  }
}

TEST(Addends, LongIntegersWrap) {
  for (const std::uint64_t value :
       {~std::uint64_t{0}, std::uint64_t{0xffffffff}, std::uint64_t{1} << 63, support::hash(1)})
    EXPECT_EQ(added<std::uint64_t>({value, 5}, detail::max_cooperative_blocks / 2),
              (value + 5) * (detail::max_cooperative_blocks / 2));
}

} // namespace
