// Folds one state per thread across a scope.
#pragma once

#include <gridfold/arch/toolkit.cuh>
#include <gridfold/group/scope.cuh>
#include <gridfold/group/totals_table.cuh>
#include <gridfold/operators/runs.cuh>

namespace gridfold::detail {

struct warp_totals_buffer;
struct broadcast_buffer;
struct spread_total_buffer;

struct quick_totals_buffer;
struct rake_buffer;
struct rake_totals_buffer;

// Folds those of slots[first] to slots[first + N - 1] that lie below `count`. It reads all N, as wide loads.
template <int N, class R>
GRIDFOLD_DEVICE state_t<R> fold_slots(const R& reducer, const state_t<R>* slots, unsigned first, unsigned count) {
  constexpr size_t bytes = N * sizeof(state_t<R>);
  struct alignas(bytes % 16 == 0 ? 16 : alignof(state_t<R>)) run {
    state_t<R> at[N];
  };
  const run loaded = *reinterpret_cast<const run*>(slots + first);
  return detail::fold_tree<N>(reducer,
                              [&](int k) { return select(first + k < count, loaded.at[k], reducer.identity()); });
}

template <class R>
inline constexpr bool is_small = sizeof(state_t<R>) <= tuning::max_raked_bytes;

template <class R>
inline constexpr bool is_large_state = sizeof(state_t<R>) > tuning::max_inlined_bytes && !R::has_own_folds;

template <class R>
using leaf_is_quick = cuda::std::bool_constant<uses_redux<R> || sums_upwards<R>>;
// Whether a warp's fold is so cheap that every warp may finish a scope's by itself.
template <class R>
inline constexpr bool is_small_and_quick = is_small<R> && every_leaf<leaf_is_quick, R>;

// Whether one lane folds several states from shared memory sooner than lanes exchange them.
template <class R>
inline constexpr bool rakes = swaps_freely<R> && is_small<R> && !is_small_and_quick<R>;

// Whether R has merge_about(), as in statistics.cuh, and a lane rakes those sums.
template <class R, class = void>
inline constexpr bool rakes_as_sums = false;
template <class R>
inline constexpr bool rakes_as_sums<R, cuda::std::void_t<typename R::shifted_sum>> = rakes<typename R::shifted_sum>;

// A warp's total in shared memory. A user's large value is padded, so that it moves 16 bytes at a time.
template <class R>
inline constexpr bool is_large_value =
    is_callable<R> && in_range(sizeof(state_t<R>), tuning::max_butterfly_bytes + 1, tuning::max_unrolled_bytes);
template <class State>
struct alignas(16) padded : State {};
template <class R>
using total_slot = cuda::std::conditional_t<is_large_value<R>, padded<state_t<R>>, state_t<R>>;

// A full warp folds up to 32 states from shared memory. Every lane gets the total.
template <class R>
GRIDFOLD_DEVICE state_t<R> fold_warp_totals(const R& reducer, const total_slot<R>* totals, unsigned lane,
                                            unsigned count) {
  if constexpr (is_large_value<R>) {
    const bool present = lane < count && totals[lane].present != 0;
    if (__all_sync(all_lanes, present == (lane < count)) == 0 || count > tuning::max_serial_totals)
      return detail::warp_fold(full_warp{}, reducer, state_t<R>{totals[lane].value, present});
    state_t<R> total{totals[0].value, 1};
    GRIDFOLD_UNROLL_BY_4
    for (unsigned k = 1; k < count; ++k)
      total.value = reducer.combine_present(total.value, total_slot<R>(totals[k]).value);
    return total;
  } else if constexpr (rakes<R> && !uses_tensors<R> && !summarizes<R>) {
    const state_t<R> eight = detail::fold_slots<8>(reducer, totals, count <= 8 ? 0 : lane % 4 * 8, count);
    return count <= 8 ? eight : detail::agree_by_butterfly<4>(all_lanes, reducer, eight);
  } else {
    return detail::warp_fold(full_warp{}, reducer, detail::fold_slots<1>(reducer, totals, lane, count));
  }
}

// Whether this thread's warp starts below a rank. Where the compiler cannot see that a whole warp takes a branch, it
// adds a second way through each shuffle. For a user's large value that costs many moves, so a vote shows it.
template <warps Shape, class R>
GRIDFOLD_DEVICE bool in_warps_below(unsigned rank, unsigned end) {
  if constexpr (Shape == warps::whole && is_callable<R>) {
    return __any_sync(all_lanes, rank < end) != 0;
  } else {
    return rank / warp_size * warp_size < end;
  }
}

template <class R>
inline constexpr bool folds_spread = is_spread<R> && sizeof(state_t<R>) >= tuning::min_spread_bytes;

// Every thread calls write(table), and together they write its first `rows`. After one barrier, the first warp writes
// their total to the table that this gives.
template <warps Shape = warps::whole, class Scope, class R, class Write>
GRIDFOLD_DEVICE totals_table<R> fold_spread_rows(const Scope& scope, const R& reducer, unsigned rows,
                                                 const Write& write) {
  const auto table = totals_table<R>::template in<warp_totals_buffer, max_block_warps>(scope);
  const auto result = totals_table<R>::template in<spread_total_buffer, 1>(scope);
  write(table);
  scope.sync(); // the rows are written, and the last call's total is read
  if (scope.rank() < warp_size) {
    const auto keep = [&](unsigned k, const auto& total) { result.set(k, total); };
    if (Shape == warps::whole || GRIDFOLD_LIKELY(scope.size() >= warp_size)) {
      table.fold_rows(full_warp{}, reducer, rows, keep);
    } else {
      table.fold_rows(live_lanes{scope.rank(), scope.size()}, reducer, rows, keep);
    }
  }
  return result;
}

// The same, where each thread brings a state.
template <warps Shape = warps::whole, class Scope, class R>
GRIDFOLD_DEVICE totals_table<R> fold_spread(const Scope& scope, const R& reducer, const state_t<R>& own) {
  return detail::fold_spread_rows<Shape>(scope, reducer, warp_count(scope), [&](const auto& table) {
    const unsigned row = scope.rank() / warp_size;
    if (Shape == warps::whole || (Shape == warps::tested && GRIDFOLD_LIKELY(has_whole_warps(scope)))) {
      table.fold_into(row, full_warp{}, reducer, own);
    } else {
      table.fold_into(row, own_lanes<warps::any>(scope), reducer, own);
    }
  });
}

template <warps Shape, class Scope, class R, class Own>
GRIDFOLD_COLD state_t<R> cold_fold_to_first_warp(Scope scope, R reducer, Own own);

// Leaves the scope's total in its first warp. It holds one barrier, and the caller must pass another before the next
// call.
template <warps Shape, class Scope, class R, class Own>
GRIDFOLD_DEVICE state_t<R> fold_to_first_warp([[maybe_unused]] const Scope& scope, [[maybe_unused]] const R& reducer,
                                              const Own& own) {
  if constexpr (cuda::std::is_same_v<Own, scope_total<state_t<R>>>) {
    return own.state;
  } else if constexpr (folds_spread<R>) {
    const auto total = detail::fold_spread<Shape>(scope, reducer, own);
    if (scope.rank() < warp_size) __syncwarp(); // the total is written
    return scope.rank() < warp_size ? total.first_row() : reducer.identity();
  } else if constexpr (Shape == warps::tested) {
    if (GRIDFOLD_UNLIKELY(!has_whole_warps(scope)))
      return detail::cold_fold_to_first_warp<warps::any>(scope, reducer, own);
    return detail::fold_to_first_warp<warps::whole>(scope, reducer, own);
  } else if constexpr (has_radix_key<R>) {
    return key_form<R>::decode(
        detail::fold_to_first_warp<Shape>(scope, key_form<R>::reducer_of(reducer), key_form<R>::encode(own)));
  } else {
    state_t<R> total = detail::fold_to_first_lane(own_lanes<Shape>(scope), reducer, own);
    auto* totals = scope.template scratch<warp_totals_buffer, total_slot<R>, max_block_warps>();
    const unsigned rank = scope.rank();
    if (rank % warp_size == 0) totals[rank / warp_size] = total_slot<R>{total};
    scope.sync(); // every warp's total is written
    if (in_warps_below<Shape, R>(rank, 1) && (Shape == warps::whole || scope.size() > warp_size)) {
      total = detail::fold_warp_totals(reducer, totals, rank, warp_count(scope));
    }
    return total;
  }
}

template <warps Shape, class Scope, class R, class Own>
GRIDFOLD_COLD state_t<R> cold_fold_to_first_warp(Scope scope, R reducer, Own own) {
  return detail::fold_to_first_warp<Shape>(scope, reducer, own);
}

// Gives every thread the first thread's value. Holds one barrier. A verb may end with it and leave slow warps still
// reading, so the caller must pass another barrier first, within its own verb.
template <class Scope, class T>
GRIDFOLD_DEVICE T broadcast_first(const Scope& scope, const T& value) {
  T* slot = scope.template scratch<broadcast_buffer, T, 1>();
  if (scope.rank() == 0) *slot = value;
  scope.sync(); // the value is written
  return *slot;
}

// For whole warps, where R is_small_and_quick.
template <class Scope, class R>
GRIDFOLD_DEVICE state_t<R> scope_fold_in_each_warp(const Scope& scope, const R& reducer, state_t<R> state) {
  auto* totals = scope.template scratch<quick_totals_buffer, state_t<R>, max_block_warps>();
  const unsigned rank = scope.rank();
  state = detail::warp_fold(full_warp{}, reducer, state);
  scope.sync(); // the last call's readers are done with `totals`
  if (rank % warp_size == 0) totals[rank / warp_size] = state;
  scope.sync(); // every warp's total is written
  return detail::warp_fold(full_warp{}, reducer,
                           detail::fold_slots<1>(reducer, totals, rank % warp_size, warp_count(scope)));
}

// A tile's barrier spins on shared memory, and is slow, so this has only one. The last warp to reach it turns every
// warp's total into the tile's, and each warp then reads only its own place.
template <unsigned Size, class Tile, class R>
GRIDFOLD_DEVICE state_t<R> tile_fold(const tile_scope<Size, Tile>& scope, const R& reducer, state_t<R> state) {
  constexpr int count = Size / warp_size;
  auto* totals = scope.template scratch<warp_totals_buffer, state_t<R>, count>();
  const unsigned lane = scope.rank() % warp_size;
  state_t<R>& own = totals[scope.rank() / warp_size];
  state = detail::warp_fold(full_warp{}, reducer, state);
  if (lane == 0) own = state;
  detail::sync_tile_after(scope.tile, [&] {
    const state_t<R> total = detail::warp_fold(tile_lanes<count>{}, reducer, totals[lane % count]);
    __syncwarp(); // the warps' totals are read
    if (lane < count) totals[lane] = total;
  });
  state = own;
  __syncwarp(); // the next call may write `own`
  return state;
}

// For reducers that rake, and up to MaxThreads threads in whole warps. The states go to shared memory, and the first
// warp rakes them until each Left lanes, 1 or 4, hold the whole total between them. One barrier; the caller must pass
// another before the next call.
template <int Left, unsigned MaxThreads, class Scope, class R, class Then>
GRIDFOLD_DEVICE void rake(const Scope& scope, const R& reducer, state_t<R> state, const Then& in_first_warp) {
  constexpr unsigned capacity = tuning::raked_states;
  constexpr unsigned threads_per_slot = MaxThreads / capacity;
  auto* slots = scope.template scratch<rake_buffer, state_t<R>, capacity>();
  const unsigned rank = scope.rank();

  state = detail::fold_by_butterfly<1, threads_per_slot>(all_lanes, reducer, state);
  if (rank % threads_per_slot == 0) slots[rank / threads_per_slot] = state;
  scope.sync(); // the slots are written
  if (rank >= warp_size) return;
  const unsigned count = scope.size() / threads_per_slot; // a multiple of 4, so a run is all real or all padding
  const auto four_from = [&](unsigned first) {
    // A user's combine may follow a pointer in its state, so it must not see the padding.
    const unsigned read = first < count ? first : 0;
    return select(first < count, detail::fold_slots<4>(reducer, slots + read, 0, 4), reducer.identity());
  };
  static_assert(capacity == 8 * warp_size);
  state = four_from(4 * rank);
  // All eight of a larger state at once would take more registers than the rest of a row's kernel.
  if (sizeof state <= 8 || count > 4 * warp_size) state = reducer.combine(state, four_from(4 * (rank + warp_size)));
  if constexpr (Left == 1) {
    in_first_warp(detail::warp_fold(full_warp{}, reducer, state));
  } else if constexpr (uses_tensors<R>) {
    in_first_warp(sum_to_quarters(state));
  } else {
    in_first_warp(detail::fold_by_butterfly<Left, warp_size>(all_lanes, reducer, state));
  }
}

// An SM shuffles one warp a cycle, so butterflies in all warps would bound a full chip. Instead the first warp rakes
// the states down to four, and every thread combines those.
template <unsigned MaxThreads, class Scope, class R>
GRIDFOLD_DEVICE state_t<R> scope_fold_by_rake(const Scope& scope, const R& reducer, const state_t<R>& state) {
  auto* totals = scope.template scratch<rake_totals_buffer, state_t<R>, 4>();
  // The rake's barrier shows that the last call has read `totals`.
  rake<4, MaxThreads>(scope, reducer, state, [&](const state_t<R>& quarter) {
    if (scope.rank() < 4) totals[scope.rank()] = quarter;
  });
  scope.sync(); // the totals are written, and the slots are free
  return detail::fold_slots<4>(reducer, totals, 0, 4);
}

// As fold_to_first_warp, for whole warps, but with the barrier as early as it can be: a fence may follow it.
template <class Scope, class R, class Own>
GRIDFOLD_DEVICE state_t<R> fold_after_barrier(const Scope& scope, const R& reducer, const Own& own) {
  if constexpr (rakes<R> && cuda::std::is_same_v<Own, state_t<R>>) {
    state_t<R> total = own;
    const auto keep = [&](const state_t<R>& raked) { total = raked; };
    if (GRIDFOLD_LIKELY(scope.size() <= tuning::raked_states)) {
      rake<1, tuning::raked_states>(scope, reducer, own, keep);
    } else if constexpr (uses_tensors<R>) {
      total = detail::fold_to_first_warp<warps::whole>(scope, reducer, own);
    } else {
      rake<1, max_block_threads>(scope, reducer, own, keep);
    }
    return total;
  } else {
    return detail::fold_to_first_warp<warps::whole>(scope, reducer, own);
  }
}

template <warps Shape, class Scope, class R>
GRIDFOLD_DEVICE state_t<R> scope_fold(const Scope& scope, const R& reducer, const state_t<R>& own);

// For reducers that rakes_as_sums.
template <warps Shape, class R, class Scope>
GRIDFOLD_DEVICE bool merge_in_scope(const Scope& scope, typename R::real centre, const state_t<R>& own,
                                    state_t<R>& total) {
  const auto add = [&](const auto& sum, const auto& value) {
    return detail::scope_fold<warps::whole>(scope, sum, value);
  };
  return (Shape == warps::whole || has_whole_warps(scope)) && R::merge_about(centre, own, add, total);
}

template <warps Shape, class Scope, class R>
GRIDFOLD_COLD state_t<R> merge_again(Scope scope, R reducer, typename R::real mean, state_t<R> own) {
  state_t<R> total = own;
  if (detail::merge_in_scope<Shape, R>(scope, mean, own, total)) return total;
  return broadcast_first(scope, detail::fold_to_first_warp<warps::any>(scope, reducer, own));
}

// Gives every thread the scope's total. It is a barrier, and may be called again at once.
template <warps Shape, class Scope, class R>
GRIDFOLD_DEVICE state_t<R> scope_fold(const Scope& scope, [[maybe_unused]] const R& reducer, const state_t<R>& own) {
  if constexpr (folds_spread<R>) {
    const auto total = detail::fold_spread<Shape>(scope, reducer, own);
    scope.sync(); // the total is written
    return total.first_row();
  } else if constexpr (Shape != warps::any && rakes_as_sums<R>) {
    state_t<R> total = own;
    const bool merged = detail::merge_in_scope<Shape, R>(scope, 0, own, total);
    if (GRIDFOLD_LIKELY(merged)) return total;
    return detail::merge_again<Shape>(scope, reducer, total.mean, own);
  } else if constexpr (Shape == warps::tested) {
    if constexpr (rakes<R>) { // the usual size first, with one test
      if (GRIDFOLD_LIKELY(all_of(has_whole_warps(scope), scope.size() <= tuning::raked_states)))
        return scope_fold_by_rake<tuning::raked_states>(scope, reducer, own);
    }
    if (GRIDFOLD_LIKELY(has_whole_warps(scope))) return detail::scope_fold<warps::whole>(scope, reducer, own);
    if constexpr (is_small_and_quick<R>) { // this much is shorter inline than a call
      return detail::scope_fold<warps::any>(scope, reducer, own);
    } else {
      return broadcast_first(scope, detail::cold_fold_to_first_warp<warps::any>(scope, reducer, own));
    }
  } else if constexpr (Shape == warps::whole && is_small_and_quick<R>) {
    return scope_fold_in_each_warp(scope, reducer, own);
  } else if constexpr (Shape == warps::whole && rakes<R>) {
    if (GRIDFOLD_LIKELY(scope.size() <= tuning::raked_states))
      return scope_fold_by_rake<tuning::raked_states>(scope, reducer, own);
    return scope_fold_by_rake<max_block_threads>(scope, reducer, own);
  } else {
    return broadcast_first(scope, detail::fold_to_first_warp<Shape>(scope, reducer, own));
  }
}

} // namespace gridfold::detail
