// The tuning constants of reduce_by_key, chosen by timing on an H200.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// The cells that a block gathers in shared memory: in a caller's kernel, and for each warp of the launcher's.
inline constexpr unsigned kernel_cache_cells = 2048;
inline constexpr unsigned warp_cache_cells = 256;

// Beside those, a block keeps some places for hot keys. The lanes that have one spread over this many.
inline constexpr unsigned places_per_hot_place = 16;
inline constexpr unsigned hot_copies = 4;

// Lanes swap the first elements of an array, up to this many for each lane of their team.
inline constexpr unsigned max_swapped_teams = 2;

// The cells of up to this many keys get a sector each in the workspace.
inline constexpr unsigned max_spread_keys = 1 << 14;
inline constexpr unsigned spread = 4;

// The loop over the items has code for about this many deposits. With more, it would not fit the instruction cache.
inline constexpr int max_unrolled_states = 16;

// After this many items for each thread, a block whose cache has turned cells away empties it for the keys to come.
inline constexpr int64_t items_between_flushes = 64;

// The launcher gives each thread at least this many items, or one key.
inline constexpr int64_t min_keyed_items = 4;

} // namespace gridfold::detail::tuning
