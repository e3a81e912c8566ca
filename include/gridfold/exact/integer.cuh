// The integer in which floats add up exactly, and its rounding. Fast-math flags touch neither integers nor doubles.
#pragma once

#include <gridfold/exact/interval.cuh>

namespace gridfold::detail {

// What a sum has met besides finite values.
enum seen_flag : uint32_t { // NOLINT(performance-enum-size): it is a word of the state
  seen_plus_infinity = 1,
  seen_minus_infinity = 2, // NaN counts as both
  seen_minus_zero = 4,
  seen_other = 8,
};
inline constexpr int seen_flag_count = 4;

// The largest of some floats' top words, as signed and as unsigned integers. The flags follow from these two, which
// are cheaper to keep up.
template <class Real>
struct extreme_bits {
  int32_t as_signed;
  uint32_t as_unsigned;

  GRIDFOLD_HOST_DEVICE static extreme_bits none() { return {-0x7fffffff - 1, 0}; }
  GRIDFOLD_HOST_DEVICE static extreme_bits of(Real value) {
    const auto words = detail::to_words(value);
    const uint32_t top = words[words.size - 1] | (sizeof(Real) == 8 ? min_of(words[0], 1U) : 0);
    return {static_cast<int32_t>(top), top};
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE extreme_bits with(extreme_bits other) const {
    return {max_of(as_signed, other.as_signed), max_of(as_unsigned, other.as_unsigned)};
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE uint32_t seen() const {
    const extreme_bits up = of(infinity<Real>());
    const extreme_bits down = of(-infinity<Real>());
    const bool nan = as_signed > up.as_signed || as_unsigned > down.as_unsigned;
    const uint32_t zeros = as_unsigned == 0 ? 0U : seen_minus_zero;
    return (nan || as_signed == up.as_signed ? seen_plus_infinity : 0U) |
           (nan || as_unsigned == down.as_unsigned ? seen_minus_infinity : 0U) |
           (as_signed == none().as_signed ? zeros : seen_other);
  }
};

enum class lying : unsigned char { in_registers, in_memory };

// A two's-complement integer, in units of the smallest subnormal, with room for 2^63 of the largest values.
// Its loops have constant indices, so it can live in registers.
template <class Real>
struct exact_integer {
  using parts = float_parts<Real>;
  static constexpr int size = (parts::max_scale + parts::fraction_bits + 1 + 64 + 31) / 32;

  // Unrolled whole, a loop over a double's words in memory would request them all at once, and take over 64 registers.
  template <lying Where>
  static constexpr int unrolled = Where == lying::in_memory && size > 16 ? 4 : size;

  pack<uint32_t, size> words;
  uint32_t seen;

  // Becomes the sum of word_at(0), word_at(1), ..., each of which may be negative or wider than a word.
  template <lying Where = lying::in_registers, class WordAt>
  GRIDFOLD_HOST_DEVICE void assign(const WordAt& word_at) {
    int64_t carry = 0;
    [[maybe_unused]] constexpr int step = unrolled<Where>;
    GRIDFOLD_UNROLL_BY_STEP
    for (int k = 0; k < size; ++k) {
      carry += word_at(k);
      words[k] = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
  }

  template <class WordAt>
  GRIDFOLD_HOST_DEVICE void add(const WordAt& word_at) {
    assign([&](int k) { return int64_t{words[k]} + word_at(k); });
  }

  // value * 2^scale, for a value that takes Words words once it is shifted.
  template <int Words>
  GRIDFOLD_HOST_DEVICE static pack<uint32_t, size> scaled(int64_t value, uint32_t scale) {
    const int first = static_cast<int>(scale / 32);
    const uint32_t shift = scale % 32;
    const uint64_t low = static_cast<uint64_t>(value) << shift;
    const auto high = static_cast<uint32_t>((value >> 32) >> (32 - shift));
    const auto fill = static_cast<uint32_t>(value >> 63);
    return make_pack<size>([&](int k) {
      const uint32_t above = Words == 3 && k == first + 2 ? high : fill;
      const uint32_t upper = k == first + 1 ? static_cast<uint32_t>(low >> 32) : above;
      const uint32_t here = k == first ? static_cast<uint32_t>(low) : upper;
      return k < first ? 0U : here;
    });
  }

  GRIDFOLD_HOST_DEVICE static exact_integer from(Real value) {
    const parts number(value);
    const int64_t signed_value = static_cast<int64_t>(number.significand) * (number.negative ? -1 : 1);
    return {scaled<1 + sizeof(Real) / 4>(signed_value, number.scale), extreme_bits<Real>::of(value).seen()};
  }

  // The sum of up to 1024 values. visit(f) calls f on each, and may be called again. A double usually holds that of a
  // few floats.
  template <class Visit>
  GRIDFOLD_HOST_DEVICE static exact_integer of_all(const Visit& visit) {
    if constexpr (has_fast_doubles && sizeof(Real) == 4) {
      interval sum = interval::at(-0.0);
      uint32_t any = 0;
      visit([&](float value) { sum = sum.plus(interval::at(other_precision(value))), any = ~0U; });
      if (GRIDFOLD_LIKELY(sum.is_point())) {
        const float_parts<double> number(sum.high);
        const int scale = static_cast<int>(number.scale) + float_parts<double>::unit_exponent - parts::unit_exponent;
        const auto units = static_cast<int64_t>(number.significand >> clamp(-scale, 0, 63));
        return {scaled<3>(number.negative ? -units : units, max_of(scale, 0)),
                any & (to_bits(sum.high) == top_bit<double> ? seen_minus_zero : seen_other)};
      }
    }
    return by_windows(visit);
  }

  // Values of about the same size have an exact sum in 64 bits, so a pass takes the largest that is left with all that
  // are near it. Most data needs one pass.
  template <class Visit>
  GRIDFOLD_HOST_DEVICE static exact_integer by_windows(const Visit& visit) {
    constexpr int digit_bits = 27, window = 26; // with 10 bits for the count, they fill 63
    constexpr int digits = divide_up(parts::fraction_bits + 1, digit_bits);
    auto extremes = extreme_bits<Real>::none();
    int top = -1;
    visit([&](Real value) {
      extremes = extremes.with(extreme_bits<Real>::of(value));
      top = max_of(top, static_cast<int>(parts(value).scale));
    });
    exact_integer total{{}, extremes.seen()};
    GRIDFOLD_NO_UNROLL
    while (top >= 0) {
      const int base = max_of(top - window, 0);
      pack<int64_t, digits> sums{};
      int next = -1;
      visit([&](Real value) {
        const parts number(value);
        const int scale = static_cast<int>(number.scale);
        const auto factor =
            static_cast<int32_t>(in_range(scale, base, top) ? (number.negative ? ~0U : 1U) << (scale - base) : 0);
        GRIDFOLD_UNROLL
        for (int k = 0; k < digits; ++k) {
          const auto digit = static_cast<int32_t>(number.significand >> (k * digit_bits));
          sums[k] += int64_t{k + 1 < digits ? digit & ((1 << digit_bits) - 1) : digit} * factor;
        }
        if (all_of(scale < base, number.significand != 0)) next = max_of(next, scale);
      });
      GRIDFOLD_NO_UNROLL
      for (int k = 0; k < digits; ++k) {
        const auto part = scaled<3>(k == 0 ? sums[0] : sums[digits - 1], base + k * digit_bits);
        total.add([&](int j) { return int64_t{part[j]}; });
      }
      top = next;
    }
    return total;
  }

  // The nearest To; a tie goes to the even one. Another type than Real is reached through a double. If that is not the
  // last step, it rounds to odd, after which the second rounding gives what a single one would.
  template <class To = Real, lying Where = lying::in_registers>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE To round() const {
    using via = cuda::std::conditional_t<cuda::std::is_same_v<To, Real>, Real, double>;
    return detail::convert<To>(rounded<via, !cuda::std::is_same_v<To, via>, Where>());
  }

 private:
  template <class To, bool ToOdd, lying Where>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE To rounded() const {
    const bool up = (seen & seen_plus_infinity) != 0;
    const bool down = (seen & seen_minus_infinity) != 0;
    if (up && down) return quiet_nan<To>();
    if (up || down) return up ? infinity<To>() : -infinity<To>();

    // Finds the magnitude's top three words, and whether any bit below them is set.
    const bool negative = (words[size - 1] >> 31) != 0;
    uint64_t carry = negative ? 1 : 0;
    uint64_t recent = 0; // the two words below the current one
    uint32_t older = 0;  // all below those, or-ed
    int top = 0;
    uint32_t top_word = 0;
    uint64_t next_words = 0;
    uint32_t rest = 0;
    [[maybe_unused]] constexpr int step = unrolled<Where>;
    GRIDFOLD_UNROLL_BY_STEP
    for (int k = 0; k < size; ++k) {
      carry += negative ? ~words[k] : words[k];
      const auto word = static_cast<uint32_t>(carry);
      carry >>= 32;
      if (word != 0) {
        top = k;
        top_word = word;
        next_words = recent;
        rest = older;
      }
      older |= static_cast<uint32_t>(recent);
      recent = (recent >> 32) | (uint64_t{word} << 32);
    }
    if (top_word == 0) return detail::bit_cast<To>(seen == seen_minus_zero ? top_bit<To> : bits_of<To>{0});

    const int zeros = leading_zeros(top_word);
    const uint64_t leading = (uint64_t{top_word} << (32 + zeros)) | (next_words >> (32 - zeros));
    const bool sticky = rest != 0 || (next_words << (32 + zeros)) != 0;
    constexpr int finer_units = parts::unit_exponent - float_parts<To>::unit_exponent;
    return compose<To, ToOdd>(negative, leading, sticky, 32 * top + 32 - zeros + finer_units);
  }

  // `leading` holds the top 64 bits of a magnitude that is `length` bits long, in To's units.
  template <class To, bool ToOdd>
  GRIDFOLD_HOST_DEVICE static To compose(bool negative, uint64_t leading, bool sticky, int length) {
    const int kept = min_of(length, float_parts<To>::fraction_bits + 1);
    const int scale = min_of(length - kept, float_parts<To>::max_scale + 1);
    uint64_t significand = leading >> (64 - kept);
    const uint64_t dropped = (leading << kept) | (sticky ? 1 : 0);
    if constexpr (ToOdd) {
      if (dropped != 0) significand |= 1;
    } else {
      if (dropped > top_bit<uint64_t> || (dropped == top_bit<uint64_t> && significand % 2 == 1)) ++significand;
    }
    // The significand's leading one, and any carry out of it, step the exponent up.
    const uint64_t bits = min_of<uint64_t>(
        (static_cast<uint64_t>(scale) << float_parts<To>::fraction_bits) + significand, to_bits(infinity<To>()));
    return detail::bit_cast<To>(static_cast<bits_of<To>>(bits) | (negative ? top_bit<To> : 0));
  }
};

} // namespace gridfold::detail
