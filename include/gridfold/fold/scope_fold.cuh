// Folds one state per thread across a block of any size and shape.
//
// No call knows which came before it, so each buffer in shared memory is guarded by the barriers of the
// functions that use it.
#pragma once

#include <gridfold/fold/warp_fold.cuh>

namespace gridfold::detail {

GRIDFOLD_DEVICE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
GRIDFOLD_DEVICE unsigned rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
GRIDFOLD_DEVICE unsigned block_warps() { return (block_size() + warp_size - 1) / warp_size; }

// The lanes of this thread's warp that exist.
GRIDFOLD_DEVICE some_lanes own_warp() {
  return first_lanes(block_size() - opaque(rank_in_block()) / warp_size * warp_size);
}

GRIDFOLD_DEVICE bool has_whole_warps() { return block_size() % warp_size == 0; }

// What is known of a block's warps. A shuffle whose mask is only known at run time costs several of the others.
enum class warps : unsigned char { whole, any };

template <warps Shape>
using warp_lanes = cuda::std::conditional_t<Shape == warps::whole, full_warp, some_lanes>;

template <warps Shape>
GRIDFOLD_DEVICE warp_lanes<Shape> own_lanes() {
  if constexpr (Shape == warps::whole) {
    return {};
  } else {
    return own_warp();
  }
}

enum class buffer : unsigned char {
  warp_totals,
  broadcast,
  redux_totals,
  rake,
  rake_totals,
  mailbox,
  mailbox_barrier,
  turn,
  segment_flags,
  span_costs,
  split_parts,
  digit_columns,
  counted_sums,
};

template <buffer Use, size_t Bytes>
GRIDFOLD_DEVICE void* shared_bytes() {
  __shared__ uint4 memory[(Bytes + 15) / 16];
  return memory;
}

// Count Ts of static shared memory. Calls with the same use and size share them, whatever the type.
template <buffer Use, class T, int Count>
GRIDFOLD_DEVICE T* shared_array() {
  return static_cast<T*>(shared_bytes<Use, sizeof(T) * Count>());
}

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
inline constexpr bool is_small = sizeof(state_t<R>) <= tuning::max_raked_bytes && !R::once;

// A full warp folds up to 32 states from shared memory. Every lane gets the total, unless R runs once.
template <class R>
GRIDFOLD_DEVICE state_t<R> fold_warp_totals(const R& reducer, const state_t<R>* totals, unsigned lane, unsigned count) {
  if constexpr (R::once) {
    return detail::fold_by_tree(full_warp{}, reducer, totals[lane], count);
  } else if constexpr (is_small<R> && !uses_redux<R>) {
    const state_t<R> eight = detail::fold_slots<8>(reducer, totals, count <= 8 ? 0 : lane % 4 * 8, count);
    return count <= 8 ? eight : detail::fold_by_butterfly<1, 4>(all_lanes, reducer, eight);
  } else {
    return detail::warp_fold(full_warp{}, reducer, detail::fold_slots<1>(reducer, totals, lane, count));
  }
}

// What a thread may bring instead of a state of its own: its warp's total, valid in the first lane; or the block's,
// valid in the first warp. A barrier was passed in making the latter, and another must be before making the next.
template <class State>
struct warp_total {
  State state;
};
template <class State>
struct block_total {
  State state;
};

// These leave the block's total in its first warp. Each holds one barrier, and the caller must pass another before
// the next call.
template <warps Shape, class R>
GRIDFOLD_DEVICE state_t<R> fold_to_first_warp(const R&, const block_total<state_t<R>>& total) {
  return total.state;
}

template <warps Shape, class R>
GRIDFOLD_DEVICE state_t<R> fold_to_first_warp(const R& reducer, warp_total<state_t<R>> total) {
  auto* totals = shared_array<buffer::warp_totals, state_t<R>, max_block_warps>();
  const unsigned rank = rank_in_block();
  if (rank % warp_size == 0) totals[rank / warp_size] = total.state;
  __syncthreads(); // every warp's total is written
  if (rank < warp_size && (Shape == warps::whole || block_size() > warp_size)) {
    total.state = detail::fold_warp_totals(reducer, totals, rank, block_warps());
  }
  return total.state;
}

template <warps Shape, class R>
GRIDFOLD_DEVICE state_t<R> fold_to_first_warp(const R& reducer, const state_t<R>& state) {
  if constexpr (has_key<R>) {
    return keys<R>::decode(detail::fold_to_first_warp<Shape>(typename keys<R>::reducer{}, keys<R>::encode(state)));
  } else {
    return detail::fold_to_first_warp<Shape>(
        reducer, warp_total<state_t<R>>{detail::warp_fold(own_lanes<Shape>(), reducer, state)});
  }
}

template <class R, class Own>
GRIDFOLD_COLD state_t<R> ragged_fold_to_first_warp(R reducer, Own own) {
  return detail::fold_to_first_warp<warps::any>(reducer, own);
}

template <class R, class Own>
GRIDFOLD_DEVICE state_t<R> fold_to_first_warp(const R& reducer, const Own& own) {
  if (GRIDFOLD_UNLIKELY(!has_whole_warps())) return detail::ragged_fold_to_first_warp(reducer, own);
  return detail::fold_to_first_warp<warps::whole>(reducer, own);
}

// Gives every thread the first thread's value. Holds one barrier. A verb may end with it and leave slow warps still
// reading, so the caller must pass another barrier first, within its own verb.
template <class T>
GRIDFOLD_DEVICE T broadcast_first(const T& value) {
  T* slot = shared_array<buffer::broadcast, T, 1>();
  if (rank_in_block() == 0) *slot = value;
  __syncthreads(); // the value is written
  return *slot;
}

// For whole warps. A redux is so cheap that every warp finishes the reduction itself.
template <class R>
GRIDFOLD_DEVICE state_t<R> block_fold_by_redux(const R& reducer, state_t<R> state) {
  auto* totals = shared_array<buffer::redux_totals, state_t<R>, max_block_warps>();
  const unsigned rank = rank_in_block();
  state = fold_by_redux<R>(all_lanes, state);
  __syncthreads(); // the last call's readers are done with `totals`
  if (rank % warp_size == 0) totals[rank / warp_size] = state;
  __syncthreads(); // every warp's total is written
  return fold_by_redux<R>(all_lanes, detail::fold_slots<1>(reducer, totals, rank % warp_size, block_warps()));
}

// For whole warps and symmetric reducers. The states go to shared memory, and the first warp rakes them until each
// Left lanes hold the whole total between them. One barrier; the caller must pass another before the next call.
template <int Left, unsigned MaxThreads, class R, class Then>
GRIDFOLD_DEVICE void rake(const R& reducer, state_t<R> state, const Then& in_first_warp) {
  constexpr unsigned capacity = tuning::raked_states;
  constexpr unsigned threads_per_slot = MaxThreads / capacity;
  auto* slots = shared_array<buffer::rake, state_t<R>, capacity>();
  const unsigned rank = rank_in_block();

  state = detail::fold_by_butterfly<1, threads_per_slot>(all_lanes, reducer, state);
  if (rank % threads_per_slot == 0) slots[rank / threads_per_slot] = state;
  __syncthreads(); // the slots are written
  if (rank >= warp_size) return;
  const unsigned count = block_size() / threads_per_slot; // a multiple of 4, so a run is all real or all padding
  state = detail::fold_tree<capacity / (4 * warp_size)>(reducer, [&](int k) {
    const unsigned first = 4 * (rank + k * warp_size);
    return select(first < count, detail::fold_slots<4>(reducer, slots + first, 0, 4), reducer.identity());
  });
  in_first_warp(detail::fold_by_butterfly<Left, warp_size>(all_lanes, reducer, state));
}

// An SM shuffles one warp a cycle, so butterflies in all warps would bound a full chip. Instead the first warp rakes
// the states down to four, and every thread combines those.
template <unsigned MaxThreads, class R>
GRIDFOLD_DEVICE state_t<R> block_fold_by_rake(const R& reducer, const state_t<R>& state) {
  auto* totals = shared_array<buffer::rake_totals, state_t<R>, 4>();
  rake<4, MaxThreads>(reducer, state, [&](const state_t<R>& quarter) { // its barrier: the last call has read `totals`
    if (rank_in_block() < 4) totals[rank_in_block()] = quarter;
  });
  __syncthreads(); // the totals are written, and the slots are free
  return detail::fold_slots<4>(reducer, totals, 0, 4);
}

template <class R>
inline constexpr bool rakes = R::symmetric && is_small<R> && !uses_redux<R>;

// These give every thread the block's total. Each is a barrier, and may be called again at once.
template <warps Shape, class R>
GRIDFOLD_DEVICE state_t<R> block_fold(const R& reducer, const state_t<R>& state) {
  if constexpr (has_key<R>) {
    return keys<R>::decode(detail::block_fold<Shape>(typename keys<R>::reducer{}, keys<R>::encode(state)));
  } else if constexpr (Shape == warps::whole && uses_redux<R>) {
    return block_fold_by_redux(reducer, state);
  } else if constexpr (Shape == warps::whole && rakes<R>) {
    if (GRIDFOLD_LIKELY(block_size() <= tuning::raked_states))
      return block_fold_by_rake<tuning::raked_states>(reducer, state);
    return block_fold_by_rake<max_block_threads>(reducer, state);
  } else {
    return broadcast_first(detail::fold_to_first_warp<Shape>(reducer, state));
  }
}

template <class R>
GRIDFOLD_DEVICE state_t<R> block_fold(const R& reducer, const state_t<R>& state) {
  if constexpr (rakes<R>) { // the usual size first, with one test
    if (GRIDFOLD_LIKELY(all_of(has_whole_warps(), block_size() <= tuning::raked_states)))
      return block_fold_by_rake<tuning::raked_states>(reducer, state);
  }
  if (GRIDFOLD_LIKELY(has_whole_warps())) return detail::block_fold<warps::whole>(reducer, state);
  if constexpr (uses_redux<R> || has_key<R>) { // this much is shorter inline than a call
    return detail::block_fold<warps::any>(reducer, state);
  } else {
    return broadcast_first(detail::ragged_fold_to_first_warp(reducer, state));
  }
}

template <class R>
GRIDFOLD_DEVICE state_t<R> block_fold(const R&, const block_total<state_t<R>>& total) {
  return broadcast_first(total.state);
}

} // namespace gridfold::detail
