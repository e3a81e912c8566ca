// Sums that blocks can make with integer atomics. Integer adds commute, so the total has the same bits in whatever
// order they land, and the low bits of each word count the adds to it. An addend<T> is one block's value, and has
//
//   words, limbs          a sum's words, and the consecutive ones that a block adds to
//   max_blocks            the largest grid, which is also the mask of a count
//   first                 the first of the block's words
//   amount(limb)          what it adds to one of them, which includes a count of one
//   total(sum_words)      the sum, where sum_words(f) adds up f(index, word) over the words, in a fixed order
//
// A lone warp makes these steps while its whole grid waits, so each instruction costs a few nanoseconds.
#pragma once

#include <gridfold/operators/radix_key.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

template <class T>
struct addend;

// A wrapping sum above the count.
template <>
struct addend<uint32_t> {
  static constexpr unsigned words = 1, limbs = 1, first = 0;
  static constexpr uint32_t max_blocks = ~0U;
  uint32_t value;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE word amount(unsigned) const { return (word{value} << 32) + 1; }

  template <class SumWords>
  GRIDFOLD_HOST_DEVICE static uint32_t total(const SumWords& sum_words) {
    return sum_words([](unsigned, word sum) { return static_cast<uint32_t>(sum >> 32); });
  }
};

// A word for each half, with 16 bits for its carries and 16 for the count.
template <>
struct addend<uint64_t> {
  static constexpr unsigned words = 2, limbs = 2, first = 0;
  static constexpr uint32_t max_blocks = 0xffff;
  uint64_t value;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE word amount(unsigned limb) const {
    return (word{static_cast<uint32_t>(limb == 0 ? value : value >> 32)} << 16) + 1;
  }

  template <class SumWords>
  GRIDFOLD_HOST_DEVICE static uint64_t total(const SumWords& sum_words) {
    return sum_words([](unsigned index, word sum) -> uint64_t { return index == 0 ? sum >> 16 : sum >> 16 << 32; });
  }
};

// A word of a float or a double sum holds a signed fixed-point number: up to 41 bits from each block, and 11 of
// carries, above a count of 11. So its sum is exact, and fits a double.
struct fixed_point_words {
  static constexpr int count_bits = 11;
  static constexpr uint32_t max_blocks = (1U << count_bits) - 1;

  // Infinities, NaN and -0 have no fixed-point form.
  template <class Real>
  GRIDFOLD_HOST_DEVICE static bool is_special(Real value) {
    return !float_parts<Real>(value).is_finite() || to_bits(value) == top_bit<Real>;
  }

  GRIDFOLD_HOST_DEVICE static double integer_in(word sum) {
    return static_cast<double>(static_cast<int64_t>(sum) >> count_bits);
  }
};

// Each of the first 15 words is a bin for 17 of float's exponents: a significand takes 24 bits, and its shift 16. The
// last counts +inf and -inf (NaN is both), and takes -0 as a bare count.
template <>
struct addend<float> : fixed_point_words {
  static constexpr unsigned words = 16, limbs = 1;
  static constexpr unsigned bin_width = 17;
  static constexpr unsigned special = words - 1;
  unsigned first;
  word bits;

  GRIDFOLD_HOST_DEVICE explicit addend(float value) {
    const float_parts<float> number(value);
    const auto significand = static_cast<int32_t>(number.significand);
    first = (number.scale * 241) >> 12; // scale / bin_width
    const auto unit = static_cast<int32_t>(1U << (number.scale - first * bin_width + count_bits));
    bits = static_cast<word>(int64_t{number.negative ? -significand : significand} * unit);
    if (GRIDFOLD_UNLIKELY(is_special(value))) {
      first = special;
      const auto counts_as = [&](float infinite) { return number.scale != 0 && to_bits(value) != to_bits(-infinite); };
      bits = (counts_as(infinity<float>()) ? 1U << count_bits : 0) +
             (counts_as(-infinity<float>()) ? 1U << (2 * count_bits) : 0);
    }
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE word amount(unsigned) const { return bits + 1; }

  template <class SumWords>
  GRIDFOLD_HOST_DEVICE static float total(const SumWords& sum_words) {
    return static_cast<float>(sum_words([](unsigned index, word sum) {
      const double up = ((sum >> count_bits) & max_blocks) != 0 ? infinity<double>() : -0.0;
      const double down = (sum >> (2 * count_bits)) != 0 ? -infinity<double>() : -0.0;
      const double finite = integer_in(sum) * power_of_two<double>(static_cast<int>(bin_width * index) - 149);
      return index == special || sum == 0 ? up + down : finite;
    }));
  }
};

// The first 52 words are the limbs of one number that spans all of double, and a significand lies across three. The
// next three count +inf, -inf and NaN, in units so large that one overflows by itself. -0 is three bare counts there.
template <>
struct addend<double> : fixed_point_words {
  static constexpr unsigned limbs = 3;
  static constexpr unsigned limb_bits = 41;
  static constexpr unsigned special = 52;
  static constexpr unsigned words = special + limbs;
  unsigned first, shift;
  word significand;
  uint32_t sign; // all ones, or zero

  GRIDFOLD_HOST_DEVICE explicit addend(double value) {
    const word bits = to_bits(value);
    const uint32_t scale = exponent_of(value) - 1;
    first = (scale * 1599) >> 16; // scale / limb_bits
    shift = scale - first * limb_bits;
    significand = (bits & (hidden_bit - 1)) | hidden_bit;
    sign = sign_mask(static_cast<uint32_t>(bits >> 32));
    if (GRIDFOLD_LIKELY(is_normal(value))) return;
    const bool nan = significand != hidden_bit;
    first = is_special(value) ? special : 0;
    shift = first == 0 ? 0 : limb_bits - 1;
    significand -= hidden_bit;
    if (exponent_of(value) == 0) return;
    significand = nan ? word{4} << limb_bits : (sign != 0 ? 4 : 1);
    if (nan) sign = 0;
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE word amount(unsigned limb) const {
    const word top = significand << count_bits;
    const word bits = limb == 0 ? top << shift : top >> min_of(limb * limb_bits - shift, 63U);
    const word magnitude = bits & ((word{1} << limb_bits) - 1) << count_bits;
    const word negate = word{sign} << 32 | sign;
    return (magnitude ^ negate) + (1 - sign);
  }

  template <class SumWords>
  GRIDFOLD_HOST_DEVICE static double total(const SumWords& sum_words) {
    const double quick = sum_words([](unsigned index, word sum) { return value_of(index, sum, 0); });
    if (GRIDFOLD_LIKELY(is_normal(quick))) return quick;
    // A zero needs its sign. And a limb may overflow where the sum does not, unless all are scaled down.
    const int headroom = exponent_of(quick) == 0 ? 0 : 16;
    return power_of_two<double>(headroom) * sum_words([=](unsigned index, word sum) {
             if ((index < special ? sum : sum >> count_bits) == 0) return -0.0;
             return index == words - 1 ? quiet_nan<double>() : value_of(index, sum, headroom);
           });
  }

 private:
  static constexpr word hidden_bit = word{1} << 52;

  GRIDFOLD_HOST_DEVICE static uint32_t exponent_of(double value) { return detail::to_words(value)[1] >> 20 & 0x7ff; }
  GRIDFOLD_HOST_DEVICE static bool is_normal(double value) { return in_range(exponent_of(value), 1, 0x7fe); }

  // The lowest units are subnormal, and so take two steps.
  GRIDFOLD_HOST_DEVICE static double value_of(unsigned index, word sum, int headroom) {
    const int exponent = static_cast<int>(index * limb_bits) - 1074 - headroom;
    if (index < 32) return integer_in(sum) * power_of_two<double>(exponent + 128) * 0x1p-128;
    return integer_in(sum) * power_of_two<double>(min_of(exponent, 1023));
  }
};

} // namespace gridfold::detail
