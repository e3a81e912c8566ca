// The tuning constants of segments. The launchers' block sizes, and the limits for long segments, were chosen by timing
// on an H100 SXM. The others are estimates for that card.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// Larger states walk segments by fragments: tiles keep one state for each item.
inline constexpr size_t max_tiled_bytes = 32;

// Items that one lane folds alone. The warp shares a longer fragment of a segment.
inline constexpr int64_t max_lane_fragment = 64;

// Segments taken directly, without the path: the longest that a warp takes alone, the items that a lane requests at
// once, and the most offsets that each block will read to learn that all segments are that short.
inline constexpr int64_t max_direct_length = 2048;
inline constexpr int direct_batch = 8;
inline constexpr int64_t max_few_segments = 2048;

// Long segments. One of up to this many chunks is done sooner by its own block than split blocks could join their
// parts. Those cut a segment at multiples of split_cut_items: requests that straddle cache lines cost 3%.
inline constexpr int64_t min_split_chunks = 4096;
inline constexpr int64_t split_cut_items = 512;

// A launcher's warp aligns its tiles if it has this many, and requests this many sorted keys per lane at once.
inline constexpr int min_aligned_tiles = 8;
inline constexpr int key_batch = 6;

// Items per lane in a tile inside a caller's kernel, where only the marks go through shared memory.
inline constexpr int shuffled_run = 4;

// The launchers.
inline constexpr int segment_threads = 256;
inline constexpr int large_segment_threads = 1024; // fewer blocks leave fewer carries for the collector
inline constexpr int64_t min_steps_per_warp = 256;
inline constexpr size_t staged_run_bytes = 64; // of states, per lane
inline constexpr size_t max_staged_run_bytes = 128;

// Below this length a block takes several rounds of short segments, so that it is worth starting.
inline constexpr int64_t min_single_round_length = 256;
inline constexpr int direct_rounds = 4;

// Long segments get a block each from this mean size, counting an item as 4 to 16 bytes. The blocks are half as large
// below the second. Split blocks with more threads than these would take longer to join their carries; fewer would
// leave DRAM idle.
inline constexpr int64_t min_long_segment_bytes = 6144;
inline constexpr int64_t min_wide_segment_chunks = 2048;
inline constexpr int split_threads = 1 << 16;

} // namespace gridfold::detail::tuning
