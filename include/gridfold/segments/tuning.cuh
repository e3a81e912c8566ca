// The tuning constants of segments, chosen by timing on an H100 SXM.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// The steps of the merge path that a segment's end takes, where an item takes one.
inline constexpr int64_t end_steps = 4;

// A segment is cut only at multiples of this many items, so a shorter one is never split.
inline constexpr int64_t cut_items = 256;

// The most items that a lane requests at once, and the most bytes that they take. Generated items hold their
// predicates through a chain of loads, and a thread has too few of those for more.
inline constexpr int lane_batch = 8;
inline constexpr int generated_batch = 4;
inline constexpr size_t lane_batch_bytes = 96;

// A team grows by a lane for each batch of items, until its lanes read whole sectors together. After that each lane
// takes more: a little more of an array, whose loads are quick, and much more if joining the lanes' states is costly.
inline constexpr int array_team = 8;
inline constexpr int array_lane_items = 16;
inline constexpr int summary_team = 4;
inline constexpr int summary_lane_items = 64;
inline constexpr size_t max_cheap_state_bytes = 12;
inline constexpr size_t max_medium_state_bytes = 32;

// A batch's shortest segments go first, a lane each, if there are this many and the batch is nearly full. So do all of
// an array's, if none is long and they have few items together.
inline constexpr int min_singles = 12;
inline constexpr int min_full_batch = 25;
inline constexpr unsigned max_light_length = 40;
inline constexpr unsigned max_light_items = 320;

// A warp keeps between this and twice as much of its items on their way to L2, and this many of its offsets. With more,
// all the warps together would push them out again before their use.
inline constexpr unsigned read_ahead_bytes = 1024;
inline constexpr unsigned single_read_ahead_bytes = 512;
inline constexpr int read_ahead_segments = 128;

// Sorted keys are read ahead while segments have no more items than this on average. Of longer ones, the searches read
// only a few.
inline constexpr int64_t max_dense_key_step = 32;

// The lengths of spans that a lane requests at once, to add them up.
inline constexpr int span_batch = 8;

// For items in registers: the shared memory in which each warp leaves its parts of a batch of segments.
inline constexpr size_t own_segment_bytes = 128;

// The general kernel. Its blocks are small, so that an SM has a mixture of the work.
inline constexpr int segment_threads = 256;
inline constexpr int64_t min_steps_per_warp = 64;
inline constexpr int64_t wave_steps = 768; // for each warp
inline constexpr int64_t min_waves = 4;
inline constexpr int64_t max_waves = 24;
inline constexpr size_t min_waved_item_bytes = 8; // smaller items do not pay for each wave's search

// Segments taken directly, without the path: the longest that a warp takes alone, and the most offsets that each block
// will read to learn that all segments are that short.
inline constexpr int64_t max_direct_length = 2048;
inline constexpr int64_t max_few_segments = 2048;

// Below this length a block takes several rounds of short segments, so that it is worth starting, if that leaves
// enough threads for each SM.
inline constexpr int64_t min_single_round_length = 256;
inline constexpr int direct_rounds = 4;
inline constexpr int64_t min_threads_for_rounds = 32768;

// Segments are even if none is longer than this, or than this many times the mean steps.
inline constexpr int64_t max_even_length = 512;
inline constexpr int64_t max_even_ratio = 4;
inline constexpr int min_even_lane_items = 2;
inline constexpr int64_t max_even_thread_items = 32; // of an array. More are better walked, and read ahead

// Long segments get a block each from this mean size, counting an item as 4 to 16 bytes. The blocks are half as large
// below the second. There is a limit to their count, since the host cannot see whether they cover the whole range.
inline constexpr int64_t min_long_segment_bytes = 6144;
inline constexpr int64_t min_wide_segment_chunks = 2048;
inline constexpr int64_t max_long_segments = 1 << 16;

// One of up to this many chunks is done sooner by its own block than split blocks could join their parts. Split blocks
// with more threads than these would take longer to join their carries; fewer would leave DRAM idle.
inline constexpr int64_t min_split_chunks = 4096;
inline constexpr int split_threads = 1 << 16;

// Matrices, timed on an H200. A lane keeps up to this many words of states, or more if they summarize their rows. A
// line takes up to this many batches of a segment's rows before its team gets another line.
inline constexpr size_t max_run_state_words = 8;
inline constexpr size_t max_summary_run_words = 12;
inline constexpr int line_batches = 2;

// A worker's share of a strip is about 2^this grains, so that long shares split few segments.
inline constexpr int grains_in_share_log2 = 3;

// The shared memory for a block's carries, the most that one of them takes, and how much of other blocks' a thread
// requests at once.
inline constexpr size_t strip_carry_words = 4096;
inline constexpr size_t max_line_state_words = 512;
inline constexpr int carry_words_in_flight = 16;

// A line takes up to this many batches if that keeps a fixed-length segment within one block.
inline constexpr int max_unjoined_batches = 4;

// The launcher's blocks. A lane with more words than max_run_state_words, compensation included, would spill at 64
// registers, so an SM then has fewer threads.
inline constexpr int max_strip_warps = 16;
inline constexpr int min_strip_warps = 4;
inline constexpr int roomy_strip_threads = 768;

// A plan has a tile for each few steps, up to several tiles for each warp of a full GPU. Then it grows far more slowly.
inline constexpr int64_t min_tile_steps = 32;
inline constexpr int64_t ample_tiles = 16384;
inline constexpr int64_t steps_per_further_tile = 512;
inline constexpr int64_t max_tiles = 1 << 19;
inline constexpr int64_t max_plan_blocks = 4096;

} // namespace gridfold::detail::tuning
