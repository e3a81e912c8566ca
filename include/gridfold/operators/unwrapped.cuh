// Sums and products of integers whose destination is a float type. They never wrap.
#pragma once

#include <gridfold/operators/builtin.cuh>

namespace gridfold::detail {

// A two's-complement integer with room for 2^63 items, which is rounded once.
template <class Item, class Real>
struct unwrapped_sum_reducer : reducer_defaults {
  static constexpr bool symmetric = true;
  static constexpr bool transforms = true;
  static constexpr int words = word_count<Item> + 2;
  using state = pack<uint32_t, words>;
  using result = Real;

  GRIDFOLD_HOST_DEVICE static state identity() { return {}; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) { return of(widen(item)); }

  template <class Integer>
  GRIDFOLD_HOST_DEVICE static state of(Integer value) {
    const auto own = detail::to_words(value);
    const uint32_t fill = cuda::std::is_signed_v<Integer> ? fill_above(own[own.size - 1]) : 0;
    return make_pack<words>([&](int k) { return k < own.size ? own[k % own.size] : fill; });
  }

  GRIDFOLD_HOST_DEVICE static state combine(const state& left, const state& right) {
    uint64_t sum = 0;
    return make_pack<words>([&](int k) { return static_cast<uint32_t>(sum = (sum >> 32) + left[k] + right[k]); });
  }

  GRIDFOLD_HOST_DEVICE static result finish(const state& total) {
    return GRIDFOLD_LIKELY(fits<63>(total)) ? detail::convert<Real>(detail::bit_cast<long long>(total))
                                            : round_long(total);
  }

 private:
  GRIDFOLD_HOST_DEVICE static uint32_t fill_above(uint32_t word) { return 0 - (word >> 31); }

  // Whether all the bits from number Bits up are the sign.
  template <int Bits>
  GRIDFOLD_HOST_DEVICE static bool fits(const state& total) {
    uint32_t excess = (total[1] ^ fill_above(total[1])) >> (Bits - 32);
    GRIDFOLD_UNROLL
    for (int k = 2; k < words; ++k) {
      excess |= total[k] ^ fill_above(total[1]);
    }
    return excess == 0;
  }

  // Halves the total until it fits a long long, or for a narrower float a double. The lowest bit then tells whether any
  // was lost, so the one rounding that follows is that of the whole.
  GRIDFOLD_HOST_DEVICE_COLD static result round_long(state total) {
    constexpr int kept_bits = sizeof(Real) == 8 ? 62 : 52;
    double scale = 1;
    for (; !fits<kept_bits>(total); scale *= 2) {
      const uint32_t lost = total[0] & 1;
      total = make_pack<words>(
          [&](int k) { return total[k] >> 1 | (k + 1 < words ? total[(k + 1) % words] : fill_above(total[k])) << 31; });
      total[0] |= lost;
    }
    return detail::convert<Real>(static_cast<double>(detail::bit_cast<long long>(total)) * scale);
  }
};

template <class R>
inline constexpr bool is_unwrapped_sum = false;
template <class Item, class Real>
inline constexpr bool is_unwrapped_sum<unwrapped_sum_reducer<Item, Real>> = true;

// It multiplies in double. As among integers, a zero has no sign, and outweighs any other factor.
template <class Item>
struct unwrapped_product_reducer : reducer_defaults {
  static constexpr bool symmetric = true;
  using state = double;
  using result = double;

  GRIDFOLD_HOST_DEVICE static state identity() { return 1; }
  GRIDFOLD_HOST_DEVICE static state lift(const Item& item, int64_t) { return static_cast<double>(item); }
  GRIDFOLD_HOST_DEVICE static state combine(state left, state right) {
    return left == 0 || right == 0 ? 0 : left * right;
  }
  GRIDFOLD_HOST_DEVICE static result finish(state total) { return total; }
};

} // namespace gridfold::detail
