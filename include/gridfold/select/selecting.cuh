// What select, quantile and select_weighted share: the keys of numbers, a visit to each item, and their last arguments.
#pragma once

#include <gridfold/reduce/all_reduce.cuh>
#include <gridfold/select/direction.cuh>
#include <gridfold/select/radix_select.cuh>

#include <cuda/std/array>

namespace gridfold::detail {

// Keys that rise with the numbers, counted from the lowest. So NaNs with a sign wrap round, and join the others on top.
template <class T>
struct sort_keys {
  using wide = wide_t<T>;
  using key = bits_of<wide>;

  // A narrow float leaves the last bits of its float unused.
  static constexpr int low_bit = cuda::std::is_same_v<T, __nv_bfloat16>   ? 16
                                 : cuda::std::is_same_v<T, __half>        ? 13
                                 : cuda::std::is_same_v<T, __nv_fp8_e4m3> ? 20
                                 : cuda::std::is_same_v<T, __nv_fp8_e5m2> ? 21
                                                                          : 0;
  static constexpr int bits = 8 * sizeof(cuda::std::conditional_t<is_float<T>, wide, T>);
  static constexpr key used = ~key{0} << low_bit;

  GRIDFOLD_DEVICE static key_interval<key> all() { return {0, bits, low_bit}; }
  GRIDFOLD_DEVICE static key of(T value) { return to_ordered(widen(value)) - origin(); }
  GRIDFOLD_DEVICE static wide wide_of(key found) {
    return detail::bit_cast<wide>(to_bits(from_ordered<wide>((found & used) + origin())) & used);
  }
  GRIDFOLD_DEVICE static T value_of(key found) { return narrow<T>(wide_of(found)); }

  // Only NaNs have this key or a higher one. For integers it means nothing.
  GRIDFOLD_DEVICE static key first_nan() { return to_ordered(weakest<wanted::smallest, T>()) - origin() + 1; }

 private:
  GRIDFOLD_DEVICE static key origin() { return to_ordered(weakest<wanted::largest, T>()) & used; }
};

// The same number or pair, made opaque. What is computed from items in registers is the same in every step, and the
// compiler would keep it all, in several times as many registers.
template <class T>
GRIDFOLD_DEVICE T anew(const T& item) {
  if constexpr (is_number<T>) {
    return detail::move_words(item, [](uint32_t word) { return opaque(word); });
  } else {
    return {detail::anew(cuda::std::get<0>(item)), detail::anew(cuda::std::get<1>(item))};
  }
}

// A reducer that only looks at the items, so that a selection reads every kind of input as a reduction does.
template <class Visit, bool InRegisters>
struct visitor : reducer_defaults {
  using state = bool;
  using result = bool;
  const Visit& visit;

  GRIDFOLD_HOST_DEVICE static state identity() { return false; }
  GRIDFOLD_HOST_DEVICE static state combine(state, state) { return false; }
  template <class Item>
  GRIDFOLD_DEVICE state lift(const Item& item, int64_t) const {
    if constexpr (InRegisters) {
      visit(detail::anew(item));
    } else {
      visit(item);
    }
    return false;
  }
};

// Calls visit(item) for this thread's share of the items.
template <class Group, class Input, class Visit>
GRIDFOLD_DEVICE void visit_items(const group_input<Group, Input>& items, const Visit& visit) {
  using traits = input_traits<Input>;
  const visitor<Visit, !traits::is_shared> reducer{{}, visit};
  if constexpr (traits::is_shared) { // even a grid is small enough for the walk in 32 bits, since it is cooperative
    traits::template fold<Group, visitor<Visit, false>, unsigned>(items.group, items.input, items.count, reducer);
  } else {
    items.fold(reducer);
  }
}

// The largest of the threads' values at each place.
template <class Group, class T, size_t N>
GRIDFOLD_DEVICE cuda::std::array<T, N> largest_in(const Group& group, const cuda::std::array<T, N>& own,
                                                  workspace_ref workspace) {
  return detail::all_reduce<ordering::relaxed>(group, own, maximum{}, options_of(workspace));
}

// The rows of a group's histogram. The tiles of a block each have their own, so theirs are short.
template <class Group>
inline constexpr int histogram_rows =
    group_traits<Group>::tile_warps > 0 ? group_traits<Group>::tile_warps : grid_totals::rows;

template <wanted Wanted, bool HasWorkspace>
struct selection_options : verb_options<ordering::barrier, HasWorkspace> {
  // The rank, from the lowest, of place `k`. It is past the end if there is no such place.
  GRIDFOLD_DEVICE static uint64_t rank_of(uint64_t k, uint64_t total) {
    return Wanted == wanted::smallest || k >= total ? k : total - 1 - k;
  }

  template <class Group, class Input, class Number>
  GRIDFOLD_DEVICE static constexpr bool suit() {
    constexpr bool fits = !group_traits<Group>::within_warp || group_traits<Group>::is_whole_warp;
    static_assert(fits,
                  "gridfold: select, quantile and select_weighted take a group of one whole warp or more. On a smaller "
                  "tile, use gridfold::top_k");
    if constexpr (check_input<Input>()) {
      static_assert(is_number<Number>,
                    "gridfold: select and quantile take numbers of up to 64 bits, and select_weighted takes pairs of "
                    "them, as gridfold::zip(values, weights) gives");
    }
    return verb_options<ordering::barrier, HasWorkspace>::template suit<Group>() && fits && is_number<Number>;
  }
};

template <wanted Wanted = wanted::smallest>
GRIDFOLD_DEVICE selection_options<Wanted, false> selection_options_of(direction<Wanted> = {}) {
  return {};
}
template <wanted Wanted = wanted::smallest>
GRIDFOLD_DEVICE selection_options<Wanted, true> selection_options_of(workspace_ref workspace, direction<Wanted> = {}) {
  return {{workspace}};
}

} // namespace gridfold::detail
