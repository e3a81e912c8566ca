// select and quantile: the items at a place in the sorted order.
#pragma once

#include <gridfold/select/selecting.cuh>

namespace gridfold {
namespace detail {

// A slot counts in 32 bits. With more items than that, the threads share replicas of it.
template <class Items>
GRIDFOLD_DEVICE int spread_for(const Items& items) {
  if (GRIDFOLD_LIKELY(items.count < int64_t{1} << 32)) return 0;
  const auto sharers = items.readers();
  if ((items.count >> 31) * divide_up(sharers.scope_size, 1 << max_spread) >= sharers.size)
    fail("gridfold: %lld items are too many for a selection by %lld threads. Use more\n", items.count, sharers.size);
  return max_spread;
}

template <class Group, class Input, class RankOf, class IsEnough>
GRIDFOLD_DEVICE auto select_rank(const group_input<Group, Input>& items, workspace_ref workspace, const RankOf& rank_of,
                                 const IsEnough& is_enough) {
  using keys = sort_keys<item_t<Input>>;
  using bins_type = histogram<uint32_t, histogram_rows<Group>>;
  const auto fill = [&](const auto& step, bins_type& bins) {
    detail::visit_items(items, [&](const item_t<Input>& item) { bins.count(step.slot_of(keys::of(item))); });
  };
  const int spread = input_traits<Input>::is_shared ? detail::spread_for(items) : 0;
  return detail::radix_select<bins_type>(detail::totals_of(items.group, workspace), keys::all(), spread, fill, rank_of,
                                         is_enough);
}

// For each start, the first key from there on. After the highest key comes the lowest.
template <class Group, class Input, class Key, size_t N>
GRIDFOLD_DEVICE cuda::std::array<Key, N> first_keys_from(const group_input<Group, Input>& items,
                                                         workspace_ref workspace,
                                                         const cuda::std::array<Key, N>& starts) {
  cuda::std::array<Key, N> nearness{};
  detail::visit_items(items, [&](const item_t<Input>& item) {
    GRIDFOLD_UNROLL
    for (size_t k = 0; k < N; ++k)
      nearness[k] = max_of<Key>(nearness[k], starts[k] - 1 - sort_keys<item_t<Input>>::of(item));
  });
  auto found = detail::largest_in(items.group, nearness, workspace);
  GRIDFOLD_UNROLL
  for (size_t k = 0; k < N; ++k) found[k] = starts[k] - 1 - found[k];
  return found;
}

// As NumPy does it, but for an infinite end or distance, where that gives NaN.
GRIDFOLD_DEVICE double interpolate(double low, double high, double part) {
  const double distance = high - low;
  if (part == 0 || low == high) return low;
  if (is_infinite(distance)) return low * (1 - part) + high * part;
  return part < 0.5 ? unfused_add(low, distance * part) : unfused_add(high, -distance * (1 - part));
}

} // namespace detail

/// Gives every thread the item that a sort would put at place k, counted from 0 with the smallest first. It is a
/// cuda::std::optional, which is empty if there is no such place. NaN ranks above every number.
///
/// Every thread of the group calls it, with the same k. It reads a range several times, and is a barrier on exit.
/// The options are a workspace, which a grid needs, and then gridfold::largest, which counts from the other end.
template <class Group, class Input, class... Options>
GRIDFOLD_DEVICE auto select(const Group& group, const Input& input, int64_t k, Options... rest) {
  using T = detail::item_t<Input>;
  const auto options = detail::selection_options_of(rest...);
  if constexpr (decltype(options)::template suit<Group, Input, T>()) {
    using keys = detail::sort_keys<T>;
    // Once the item is the first of its interval, looking it up is quicker than a step. Short keys seldom get there.
    constexpr bool looks_up = keys::bits - keys::low_bit > 22;
    const auto items = detail::input_of(group, input);
    const auto chosen = detail::select_rank(
        items, options.workspace, [&](uint64_t total) { return options.rank_of(static_cast<uint64_t>(k), total); },
        [](const auto& now) { return looks_up && now.place.rank == 0; });
    if (!chosen.exists()) return cuda::std::optional<T>();
    auto key = chosen.keys.low;
    if constexpr (looks_up) {
      if (!chosen.keys.is_one_key())
        key = detail::first_keys_from(items, options.workspace, cuda::std::array<decltype(key), 1>{key})[0];
    }
    return cuda::std::optional<T>(keys::value_of(key));
  } else {
    return cuda::std::optional<int>();
  }
}

/// Gives every thread the q-th quantile, interpolated as by NumPy's default, so that 0.5 is the median. It is a float
/// for floats and narrower ones, and otherwise a double. It is NaN if there are no items, or if any is NaN.
///
/// Every thread of the group calls it, with the same q from 0 to 1. Any other traps. It reads a range several times,
/// and is a barrier on exit. A grid needs a workspace as the last argument.
template <class Group, class Input, class... Workspace>
GRIDFOLD_DEVICE auto quantile(const Group& group, const Input& input, double q, Workspace... workspace) {
  using T = detail::item_t<Input>;
  const auto options = detail::selection_options_of(workspace...);
  static_assert((cuda::std::is_convertible_v<Workspace, workspace_ref> && ...),
                "gridfold: only a workspace may follow quantile's q. To count from the largest, pass 1 - q");
  if constexpr (decltype(options)::template suit<Group, Input, T>()) {
    using keys = detail::sort_keys<T>;
    using real = detail::real_t<T>;
    if (GRIDFOLD_UNLIKELY(!(q >= 0 && q <= 1))) detail::fail("gridfold: quantile needs a q from 0 to 1\n");
    const auto place_of = [&](uint64_t total) {
      return q * static_cast<double>(detail::max_of<uint64_t>(total, 1) - 1);
    };
    const auto items = detail::input_of(group, input);
    const auto chosen = detail::select_rank(
        items, options.workspace, [&](uint64_t total) { return static_cast<uint64_t>(place_of(total)); },
        [](const auto& now) { return now.place.mass == 1; });
    if (!chosen.exists()) return detail::quiet_nan<real>();

    using key = typename keys::key;
    const cuda::std::array<key, 3> starts{chosen.keys.low, chosen.keys.low + (key{1} << chosen.keys.bits),
                                          keys::first_nan()};
    const auto [within, after, nan_if_any] = detail::first_keys_from(items, options.workspace, starts);
    if (detail::is_nan(keys::wide_of(nan_if_any))) return detail::quiet_nan<real>();
    const auto value_of = [](key one) { return detail::convert<double>(keys::wide_of(one)); };
    const double place = place_of(chosen.place.total);
    const double part = detail::unfused_add(place, -floor(place));
    const auto next = chosen.place.rank + 1 < chosen.place.mass ? within : after;
    return detail::convert<real>(detail::interpolate(value_of(within), value_of(next), part));
  } else {
    return 0;
  }
}

} // namespace gridfold
