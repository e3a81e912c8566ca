// select_weighted: the value at which a running weight reaches a share of the total.
//
// A first reading finds the largest weight, which sets the unit in which all become integers. Their sums are then
// exact, and so the same in any order.
#pragma once

#include <gridfold/select/selecting.cuh>

namespace gridfold {
namespace detail {

template <class Item, class = void>
struct weighted_traits {
  using value = void;
};
template <template <class...> class Pair, class Value, class Weight>
struct weighted_traits<
    Pair<Value, Weight>,
    cuda::std::enable_if_t<is_number<Weight> && is_one_of<Pair<Value, Weight>, cuda::std::tuple<Value, Weight>,
                                                          cuda::std::pair<Value, Weight>>>> {
  using value = Value;
  using real = real_t<Weight>;

  GRIDFOLD_DEVICE static auto key_of(const Pair<Value, Weight>& pair) {
    return sort_keys<Value>::of(cuda::std::get<0>(pair));
  }
  GRIDFOLD_DEVICE static real weight_of(const Pair<Value, Weight>& pair) {
    return detail::convert<real>(cuda::std::get<1>(pair));
  }
};

// Turns weights into integers of 40 bits, or fewer where more than 2^23 of them could overflow their sum.
template <class Real>
class weight_unit {
  using parts = float_parts<Real>;

 public:
  GRIDFOLD_DEVICE weight_unit(Real largest, int64_t count) {
    const int bits = 63 - bit_width(max_of<int64_t>(count - 1, int64_t{1} << 22));
    const parts top(largest);
    const int exponent = bits - (bit_width(top.significand) + static_cast<int>(top.scale) + parts::unit_exponent);
    first_ = power_of_two<Real>(exponent / 2);
    second_ = power_of_two<Real>(exponent - exponent / 2);
  }

  // It rounds up, so that no weight is lost.
  [[nodiscard]] GRIDFOLD_DEVICE uint64_t units_of(Real weight) const {
    return ceiling_of_product(weight, first_, second_);
  }

 private:
  Real first_, second_; // their product may be too large for a Real
};

// The units, from 1 to `total`, at which the running weight reaches the share.
GRIDFOLD_DEVICE uint64_t units_of_share(double share, uint64_t total) {
  const auto units = static_cast<uint64_t>(ceil(share * static_cast<double>(total)));
  return max_of<uint64_t>(share == 1 ? total : min_of(units, total), 1);
}

} // namespace detail

/// Of (value, weight) pairs in the order of their values, gives every thread the first value at which the running
/// weight reaches `share` of the total. It is a cuda::std::optional, which is empty if no weight is above zero.
///
/// A zero weight is never chosen. A negative, infinite or NaN one traps, and so does a share outside 0 to 1. Each
/// weight is rounded up to a multiple of at most 2^-39 of the largest, for up to 2^23 items. So the result is the same
/// for any order and shape.
///
/// Every thread of the group calls it, with the same share. It reads a range several times, and is a barrier on exit.
/// The options are a workspace, which a grid needs, and then gridfold::largest, which starts from the largest value.
template <class Group, class Input, class... Options>
GRIDFOLD_DEVICE auto select_weighted(const Group& group, const Input& pairs, double share, Options... rest) {
  using pair = detail::item_t<Input>;
  using traits = detail::weighted_traits<pair>;
  using T = typename traits::value;
  const auto options = detail::selection_options_of(rest...);
  if constexpr (decltype(options)::template suit<Group, Input, T>()) {
    using keys = detail::sort_keys<T>;
    using key = typename keys::key;
    using real = typename traits::real;
    using either = cuda::std::common_type_t<key, detail::bits_of<real>>;
    if (GRIDFOLD_UNLIKELY(!(share >= 0 && share <= 1)))
      detail::fail("gridfold: select_weighted needs a share from 0 to 1\n");
    const auto items = detail::input_of(group, pairs);

    key lowest = ~key{0}, highest = 0;
    detail::bits_of<real> heaviest = 0;
    detail::visit_items(items, [&](const pair& item) {
      const auto bits = detail::to_bits(traits::weight_of(item)); // those of negative weights are above NaN's
      lowest = detail::min_of(lowest, traits::key_of(item));
      highest = detail::max_of(highest, traits::key_of(item));
      heaviest = bits == detail::top_bit<real> ? heaviest : detail::max_of(heaviest, bits);
    });
    const auto bounds = detail::largest_in(
        group, cuda::std::array<either, 3>{static_cast<key>(~lowest), highest, heaviest}, options.workspace);
    if (GRIDFOLD_UNLIKELY(bounds[2] >= detail::to_bits(detail::infinity<real>())))
      detail::fail("gridfold: select_weighted has a weight that is negative, infinite or NaN\n");
    const key low = ~static_cast<key>(bounds[0]) & keys::used;
    const key width = static_cast<key>(bounds[1]) - low;
    const detail::key_interval<key> all{low, detail::max_of(detail::bit_width(width), keys::low_bit), keys::low_bit};
    const detail::weight_unit<real> unit(detail::bit_cast<real>(bounds[2]), items.count);

    using bins_type = detail::histogram<uint64_t, detail::histogram_rows<Group>>;
    const auto fill = [&](const auto& step, bins_type& bins) {
      // A warp's adds to one slot take turns. So a thread adds up its items for as long as they fall into the same.
      unsigned slot = 0;
      uint64_t units = 0;
      detail::visit_items(items, [&](const pair& item) {
        const key own = traits::key_of(item);
        if (!step.holds(own)) return;
        const unsigned next = step.slot_of(own);
        if (next != slot && units != 0) {
          bins.add(slot, units);
          units = 0;
        }
        slot = next;
        units += unit.units_of(traits::weight_of(item));
      });
      if (units != 0) bins.add(slot, units);
    };
    const auto chosen = detail::radix_select<bins_type>(
        detail::totals_of(group, options.workspace), all, 0, fill,
        [&](uint64_t total) { return options.rank_of(detail::units_of_share(share, total) - 1, total); },
        [](const auto&) { return false; });
    return chosen.exists() ? cuda::std::optional<T>(keys::value_of(chosen.keys.low)) : cuda::std::optional<T>();
  } else {
    return cuda::std::optional<int>();
  }
}

} // namespace gridfold
