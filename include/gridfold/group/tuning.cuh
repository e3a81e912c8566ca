// The tuning constants of the folds. The rake's were chosen by timing on an H100 SXM; the others are estimates for it.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// redux.sync loses to shuffles on narrower tiles.
inline constexpr int min_redux_lanes = 16;

// Transposing costs a final broadcast of each element, which pays from three elements.
inline constexpr int min_transposed_elements = 3;

// Larger states take a rolled loop: an unrolled butterfly of them only costs code and registers.
inline constexpr size_t max_butterfly_bytes = 32;

// The same for a whole warp's tree of a user's values, whose steps choose no operands.
inline constexpr size_t max_unrolled_bytes = 80;

// nvcc's time grows with the square of a state's size. Above this one, kernels keep one copy of each step.
inline constexpr size_t max_inlined_bytes = 256;

// Up to this many warps' totals of a large value are combined sooner one by one than by shuffles.
inline constexpr unsigned max_serial_totals = 16;

// Up to this size, one lane combines several states from shared memory sooner than lanes shuffle them.
inline constexpr size_t max_raked_bytes = 16;

// States that one warp rakes from shared memory. Larger blocks shuffle down to this many first.
inline constexpr unsigned raked_states = 256;

// The warps' totals of up to this many elements are folded by a redux each. For more, the lanes share out the columns.
inline constexpr unsigned max_redux_elements = 8;

// From this size, an array's totals stay spread over the lanes until the scope's is complete.
inline constexpr size_t min_spread_bytes = 20;

} // namespace gridfold::detail::tuning
