// The tuning constants of reading, for an H100 SXM.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// Bytes that a thread requests before it uses the first. Fewer leave DRAM idle.
inline constexpr int bytes_in_flight = 64;

// The most that a run of zipped items takes, in all its arrays together.
inline constexpr size_t max_run_bytes = 128;

// Up to this many held items, a full warp has code without tests. With more in one stretch of code, ptxas overlaps so
// many of them that it takes a third more registers.
inline constexpr int max_untested_items = 16;

// A launcher streams a range of this size, which no longer fits L2.
inline constexpr size_t min_streamed_bytes = size_t{64} << 20;

// The counts of a list that a lane requests at once. They have usually left the caches.
inline constexpr int counts_in_flight = 8;

// A scope sums a list in up to this many parts, of at least 2^this arrays.
inline constexpr int max_list_parts = 256;
inline constexpr int min_list_part_log2 = 8;

// Starting an array of a list takes about as long as reading this many items: with each thread if a scope or a warp
// takes one array at a time, and in all if teams take several.
inline constexpr int64_t array_lead_items = 32;
inline constexpr int64_t team_lead_items = 64;

// An array of a list is cut at multiples of this many items, so that the pieces have no edge items between them.
inline constexpr int64_t piece_alignment = 128;

} // namespace gridfold::detail::tuning
