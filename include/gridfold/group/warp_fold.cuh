// Folds one state per lane, in lane order, and leaves the total in every lane.
#pragma once

#include <gridfold/arch/tensor.cuh>
#include <gridfold/arch/warp.cuh>
#include <gridfold/group/tuning.cuh>
#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/bitwise.cuh>
#include <gridfold/operators/radix_key.cuh>

namespace gridfold::detail {

// A reducer that has_own_folds specialises this, with
//
//   across_lanes(lanes, reducer, state)     what warp_fold gives
//   block_total(input, workers)             the scope_total of a group_input, where the group is made of whole blocks
//   with_estimate(input, then)              if it has_estimate: gives then(own, total), where `own` is this thread's
//                                           estimate, and total() gives block_total without calling the caller's code
//                                           again
//   collect(layout, lanes, total, is_last)  what one warp of each block does with its total, in a single pass
template <class R>
struct own_folds;

template <class R>
inline constexpr bool uses_redux = has_redux && (R::kind == family::radix_key || is_bitwise<R> || is_int32_sum<R>);

template <class R>
inline constexpr bool is_native_extremum =
    has_float_extrema && R::kind == family::extremum && cuda::std::is_same_v<state_t<R>, float>;

// On a whole warp.
template <class R>
inline constexpr bool uses_tensors = has_fast_doubles && is_double_sum<R>;

template <class R>
inline constexpr bool sums_upwards = has_fast_doubles && R::kind == family::upward_sums;

template <class R>
inline constexpr redux_op redux_op_of = R::kind == family::bit_and   ? redux_op::bit_and
                                        : R::kind == family::bit_or  ? redux_op::bit_or
                                        : R::kind == family::bit_xor ? redux_op::bit_xor
                                                                     : redux_op::add;

template <class R>
GRIDFOLD_DEVICE state_t<R> fold_by_redux(unsigned mask, const state_t<R>& state) {
  if constexpr (R::kind == family::radix_key) {
    // From the top word down, only the lanes that still tie for the lead take part.
    state_t<R> best;
    bool leading = true;
    GRIDFOLD_UNROLL
    for (int k = state_t<R>::size - 1; k >= 0; --k) {
      best[k] = redux<redux_op::unsigned_max>(mask, leading ? state[k] : 0);
      leading = leading && state[k] == best[k];
    }
    return best;
  } else {
    return move_words(state, [=](uint32_t word) { return redux<redux_op_of<R>>(mask, word); });
  }
}

// Whether lanes may pass their operands in either order. A user's reducer can then give different bits in each.
template <class R>
inline constexpr bool swaps_freely = R::symmetric || (R::kind == family::custom && R::commutative);

// A butterfly over the lanes that differ in the bits from First up to, but not including, Last. Each has the total,
// but not always with the same bits.
template <int First, int Last, class R>
GRIDFOLD_DEVICE state_t<R> fold_by_butterfly(unsigned mask, const R& reducer, state_t<R> state) {
  GRIDFOLD_UNROLL
  for (int distance = First; distance < Last; distance *= 2) {
    const state_t<R> other = shuffle_xor(mask, state, distance);
    if constexpr (swaps_freely<R>) {
      state = reducer.combine(state, other);
    } else { // both lanes make the very same call
      const bool upper = (lane_id() & distance) != 0;
      state = reducer.combine(select(upper, other, state), select(upper, state, other));
    }
  }
  return state;
}

// The total of each Width lanes, with the same bits in all of them. Making the same call is not enough for a user's
// reducer: for sm_100, nvcc sees that a + b has no order, and fuses each lane's own product into it.
template <int Width, class R>
GRIDFOLD_DEVICE state_t<R> agree_by_butterfly(unsigned mask, const R& reducer, const state_t<R>& state) {
  const state_t<R> total = detail::fold_by_butterfly<1, Width>(mask, reducer, state);
  if constexpr (R::symmetric || is_callable<R>) {
    return total;
  } else {
    return shuffle(mask, total, 0, Width);
  }
}

// A tree over the lanes, whose first gets the total. Among scattered lanes, each learns whom to read
// next from the lane that it reads now.
template <class Lanes, class R>
GRIDFOLD_DEVICE state_t<R> fold_by_tree(const Lanes& lanes, const R& reducer, state_t<R> state) {
  const unsigned count = lanes.size();
  const unsigned mask = lanes.mask();
  const unsigned rank = lanes.rank();
  const unsigned above = mask & (~1U << lane_id());
  unsigned source = above != 0 ? lowest_bit(above) : lane_id();
  GRIDFOLD_NO_UNROLL
  for (unsigned distance = 1; distance < count; distance *= 2) {
    const state_t<R> other = shuffle(mask, state, source);
    source = shuffle(mask, source, source);
    if ((rank & (2 * distance - 1)) == 0 && rank + distance < count) state = reducer.combine(state, other);
  }
  return state;
}

// The same, with the total in every lane.
template <class Lanes, class R>
GRIDFOLD_DEVICE state_t<R> agree_by_tree(const Lanes& lanes, const R& reducer, const state_t<R>& state) {
  return shuffle(lanes.mask(), detail::fold_by_tree(lanes, reducer, state), lowest_bit(lanes.mask()));
}

// For a whole warp, whose first lane gets the total. The states that are present move to the lowest lanes, so that no
// step need test or move a guard. Each lane then joins its run of them to the next.
template <class R>
GRIDFOLD_DEVICE state_t<R> fold_present(const R& reducer, const state_t<R>& state) {
  const unsigned present = __ballot_sync(all_lanes, state.present != 0);
  const unsigned count = __popc(present);
  const unsigned lane = lane_id();
  auto value = state.value;
  if (GRIDFOLD_UNLIKELY((present & (present + 1)) != 0))
    value = shuffle(all_lanes, value, lane_of_member(present, lane));
  const auto join = [&](unsigned distance) {
    const auto later = shuffle_down(all_lanes, value, distance);
    if (lane + distance < count) value = reducer.combine_present(value, later);
  };
  if constexpr (sizeof state <= tuning::max_unrolled_bytes) {
    GRIDFOLD_UNROLL
    for (unsigned distance = 1; distance < warp_size; distance *= 2) {
      if (distance == warp_size / 4 && count <= distance) break;
      join(distance);
    }
  } else {
    GRIDFOLD_NO_UNROLL
    for (unsigned distance = 1; distance < count; distance *= 2) join(distance);
  }
  return {value, min_of(count, 1U)};
}

// Folds N values per lane at once. At each step a lane keeps one half of its values and trades the other half
// away, so 8 values take 9 shuffles and 8 more to hand them round, where 8 butterflies take 40.
template <int N, int Distance>
struct transposition {
  static constexpr int half = (N + 1) / 2;
  static constexpr bool done = N == 1 || Distance == 0;

  // The lane of the tile, and the slot in that lane, where element k ends.
  GRIDFOLD_DEVICE static constexpr int lane_of(int k) {
    if constexpr (done) {
      return 0;
    } else {
      return (k >= half ? Distance : 0) + transposition<half, Distance / 2>::lane_of(k % half);
    }
  }
  GRIDFOLD_DEVICE static constexpr int slot_of(int k) {
    if constexpr (done) {
      return k;
    } else {
      return transposition<half, Distance / 2>::slot_of(k % half);
    }
  }

  // The lanes whose slot ends with an element, rather than padding or a copy; and which element that is.
  GRIDFOLD_DEVICE static constexpr unsigned holders_of(int slot) {
    unsigned lanes = 0;
    for (int k = 0; k < N; ++k) lanes |= slot_of(k) == slot ? 1U << lane_of(k) : 0;
    return lanes;
  }
  GRIDFOLD_DEVICE static unsigned scaled_element_in(unsigned lane, int scale) {
    if constexpr (done) {
      return 0;
    } else {
      return (lane & Distance) * (half * scale / Distance) +
             transposition<half, Distance / 2>::scaled_element_in(lane, scale);
    }
  }
  GRIDFOLD_DEVICE static unsigned element_in(unsigned lane, int slot) {
    return scaled_element_in(lane, max_of(Distance, 1)) / max_of(Distance, 1) + slot;
  }

  template <class R>
  GRIDFOLD_DEVICE static auto fold(unsigned mask, const R& reducer, const pack<state_t<R>, N>& values) {
    if constexpr (done) {
      return make_pack<N>([&](int k) { return detail::fold_by_butterfly<1, 2 * Distance>(mask, reducer, values[k]); });
    } else {
      const bool upper = (lane_id() & Distance) != 0;
      const auto kept = make_pack<half>([&](int k) {
        const state_t<R> high = k + half < N ? values[(k + half) % N] : reducer.identity();
        return reducer.combine(select(upper, high, values[k]),
                               shuffle_xor(mask, select(upper, values[k], high), Distance));
      });
      return transposition<half, Distance / 2>::fold(mask, reducer, kept);
    }
  }
};

template <class Lanes, class R>
GRIDFOLD_DEVICE state_t<R> warp_fold(const Lanes& lanes, const R& reducer, const state_t<R>& state);

// The lanes' sum of counts, if it is below 2^58. Words have the fastest sum, and 32 of the low parts fit one.
template <class Lanes>
GRIDFOLD_DEVICE int64_t sum_of_counts(const Lanes& lanes, int64_t count) {
  constexpr int low_bits = 26;
  const plain_sum<unsigned> add{};
  return detail::warp_fold(lanes, add, static_cast<unsigned>(count) % (1U << low_bits)) +
         (int64_t{detail::warp_fold(lanes, add, static_cast<unsigned>(count >> low_bits))} << low_bits);
}

// Whether R is an array whose elements a warp folds soonest all at once.
template <class R>
GRIDFOLD_DEVICE constexpr bool transposes() {
  if constexpr (R::repeats >= tuning::min_transposed_elements) {
    using inner = part_t<0, R>;
    return is_leaf<inner> && !inner::has_own_folds && !has_radix_key<inner> && !uses_redux<inner>;
  } else {
    return false;
  }
}

template <class Lanes, class R>
GRIDFOLD_DEVICE state_t<R> warp_fold(const Lanes& lanes, const R& reducer, const state_t<R>& state) {
  constexpr int width = Lanes::fixed_size;
  if constexpr (width == 1) {
    return state;
  } else if constexpr (width > 1 && transposes<R>()) {
    using plan = transposition<R::repeats, width / 2>;
    const auto owned = plan::fold(lanes.mask(), reducer.template part<0>(), state);
    return make_pack<R::repeats>(
        [&](int k) { return shuffle(lanes.mask(), owned[plan::slot_of(k)], plan::lane_of(k), width); });
  } else if constexpr (!is_leaf<R>) {
    return detail::state_by_parts<R>(
        [&](auto part) { return detail::warp_fold(lanes, part.reducer(reducer), part.state(state)); });
  } else if constexpr (R::has_own_folds) {
    return own_folds<R>::across_lanes(lanes, reducer, state);
  } else if constexpr (R::kind == family::statistic) {
    const auto fold = [&](const auto& part, const auto& value) {
      if constexpr (cuda::std::is_same_v<decltype(value), const int64_t&>) {
        return sum_of_counts(lanes, value);
      } else {
        return detail::warp_fold(lanes, part, value);
      }
    };
    return R::across(state, fold, [&](auto value) { return shuffle(lanes.mask(), value, lowest_bit(lanes.mask())); });
  } else if constexpr (is_native_extremum<R> && in_range(width, 2, tuning::min_redux_lanes - 1)) {
    state_t<R> best = state;
    GRIDFOLD_UNROLL
    for (int distance = 1; distance < width; distance *= 2)
      best = native_extremum<R::want, R::nan_rule>(best, shuffle_xor(lanes.mask(), best, distance));
    return best;
  } else if constexpr (has_radix_key<R>) {
    return key_form<R>::decode(detail::warp_fold(lanes, key_form<R>::reducer_of(reducer), key_form<R>::encode(state)));
  } else if constexpr (uses_redux<R> && (width == 0 || width >= tuning::min_redux_lanes)) {
    return fold_by_redux<R>(lanes.mask(), state);
  } else if constexpr (uses_tensors<R> && width == warp_size) {
    return sum_of_warp<Lanes>(state);
  } else if constexpr (sums_upwards<R> && cuda::std::is_same_v<Lanes, full_warp>) {
    const auto sums = detail::bit_cast<pack<double, sizeof state / sizeof(double)>>(state);
    return detail::bit_cast<state_t<R>>(make_pack<sums.size>([&](int k) { return upward_sum_of_warp(sums[k]); }));
  } else if constexpr (is_callable<R> && width == warp_size) {
    return shuffle(all_lanes, detail::fold_present(reducer, state), 0);
  } else if constexpr (width > 0 && sizeof(state) <= tuning::max_butterfly_bytes) {
    return detail::agree_by_butterfly<width>(lanes.mask(), reducer, state);
  } else {
    return detail::agree_by_tree(lanes, reducer, state);
  }
}

// The same, but only the first lane is sure to get the total.
template <class Lanes, class R>
GRIDFOLD_DEVICE state_t<R> fold_to_first_lane(const Lanes& lanes, const R& reducer, const state_t<R>& state) {
  if constexpr (is_callable<R> && Lanes::fixed_size == warp_size) {
    return detail::fold_present(reducer, state);
  } else if constexpr (R::kind == family::custom && Lanes::fixed_size == warp_size &&
                       sizeof state <= tuning::max_butterfly_bytes) {
    return detail::fold_by_butterfly<1, warp_size>(all_lanes, reducer, state);
  } else {
    return detail::warp_fold(lanes, reducer, state);
  }
}

// Folds N values of each lane of a tile, and calls take(k, total) once for each. The totals stay spread over the lanes,
// so one instruction of take serves many. A caller that has the lane's rank at hand saves a slow read of it.
template <class Lanes, class R, int N, class Take>
GRIDFOLD_DEVICE void fold_each(const Lanes& lanes, const R& reducer, const pack<state_t<R>, N>& values,
                               const Take& take, unsigned lane = lane_id() % Lanes::fixed_size) {
  constexpr int width = Lanes::fixed_size;
  if constexpr (uses_tensors<R> &&
                cuda::std::is_same_v<Lanes, full_warp>) { // the second product finishes eight values at once
    GRIDFOLD_UNROLL
    for (int first = 0; first < N; first += 8) {
      const unsigned own = first + lane / 4;
      double quarter = sum_to_quarters(values[first]);
      GRIDFOLD_UNROLL
      for (int k = first + 1; k < min_of(first + 8, N); ++k) {
        const double other = sum_to_quarters(values[k]);
        if (own == static_cast<unsigned>(k)) quarter = other;
      }
      const double total = sum_of_four_lanes(quarter);
      if (N == 1 ? lane == 0 : all_of(lane % 4 == 0, own < N)) take(N == 1 ? 0 : own, total);
    }
  } else if constexpr (N == 1) {
    const state_t<R> total = detail::fold_to_first_lane(lanes, reducer, values[0]);
    if (lane == 0) take(0, total);
  } else if constexpr (uses_redux<R> && width >= tuning::min_redux_lanes) {
    GRIDFOLD_UNROLL
    for (int first = 0; first < N; first += width) {
      state_t<R> own = fold_by_redux<R>(lanes.mask(), values[first]);
      GRIDFOLD_UNROLL
      for (int k = first + 1; k < min_of(first + width, N); ++k) {
        own = select(first + lane == static_cast<unsigned>(k), fold_by_redux<R>(lanes.mask(), values[k]), own);
      }
      if (first + lane < N) take(first + lane, own);
    }
  } else {
    using plan = transposition<N, width / 2>;
    const auto owned = plan::fold(lanes.mask(), reducer, values);
    GRIDFOLD_UNROLL
    for (int slot = 0; slot < owned.size; ++slot) {
      if ((plan::holders_of(slot) >> lane & 1) != 0) take(plan::element_in(lane, slot), owned[slot]);
    }
  }
}

} // namespace gridfold::detail
