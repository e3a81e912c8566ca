// Sums that blocks can make with one integer atomic each. Integer adds commute, so the total has the same bits in
// whatever order they land, and the low bits of each word count the blocks that have added to it.
#pragma once

#include <gridfold/core/numbers.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// Add `amount`, which includes a count of one, to word `index` of a line.
struct addend {
  unsigned index;
  word amount;
};

// One word: a wrapping 32-bit sum above the count.
struct int32_addends {
  static constexpr int words = 1;
  static constexpr uint32_t max_blocks = ~0U;
  GRIDFOLD_HOST_DEVICE static addend encode(uint32_t value) { return {0, (word{value} << 32) + 1}; }
  GRIDFOLD_HOST_DEVICE static uint32_t decode(word total) { return static_cast<uint32_t>(total >> 32); }
};

// Sixteen words. Each of the first 15 is a fixed-point bin for 17 of float's exponents: a significand takes 24 bits,
// its shift 16, carries 11 and the count 11. So each bin's sum is exact. The last word is for what has no
// fixed-point form: it counts +inf and -inf (NaN is both), and takes -0 as a bare count.
struct float_addends {
  static constexpr int words = 16;
  static constexpr int count_bits = 11;
  static constexpr uint32_t max_blocks = (1U << count_bits) - 1;
  static constexpr unsigned bin_width = 17;
  static constexpr unsigned special = words - 1;

  GRIDFOLD_HOST_DEVICE static addend encode(float value) {
    const uint32_t bits = to_bits(value);
    const uint32_t exponent = (bits >> 23) & 0xff;
    const uint32_t fraction = bits & 0x7fffff;
    const bool negative = has_sign_bit(value);
    const uint32_t scale = max_of(exponent, 1U) - 1; // value = significand * 2^(scale - 149)
    const uint32_t bin = (scale * 241) >> 12;        // scale / bin_width
    const auto significand = static_cast<int32_t>(fraction | (exponent != 0 ? 0x800000 : 0));
    const auto unit = static_cast<int32_t>(1U << (scale - bin * bin_width + count_bits));
    const auto amount = static_cast<word>(int64_t{negative ? -significand : significand} * unit);
    const uint32_t infinities =
        (fraction != 0 || !negative ? 1U << count_bits : 0) + (fraction != 0 || negative ? 1U << (2 * count_bits) : 0);
    const bool finite = exponent != 0xff;
    return {finite && bits != top_bit<float> ? bin : special, (finite ? amount : infinities) + 1};
  }

  // The exact value of one word that some block added to. The float sum is the sum of these.
  GRIDFOLD_HOST_DEVICE static double decode(unsigned index, word total) {
    const double up = ((total >> count_bits) & max_blocks) != 0 ? infinity<double>() : -0.0;
    const double down = (total >> (2 * count_bits)) != 0 ? -infinity<double>() : -0.0;
    const auto unit = detail::bit_cast<double>(word{1023 - 149 + bin_width * index} << 52);
    const double finite = static_cast<double>(static_cast<int64_t>(total) >> count_bits) * unit;
    return index == special ? up + down : finite;
  }
};

} // namespace gridfold::detail
