// The tuning constants of the exchanges, chosen by timing on an H100 SXM. Those that size the workspace's fixed part
// change only with the version.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// Replicas of each word that blocks poll. One costs 2.8 us a call at 1056 blocks, four 2.0 us, eight 2.4 us.
inline constexpr unsigned replicas = 4;
inline constexpr unsigned max_blocks_without_replicas = 160;

// The accumulator slots that epochs use up before the grid zeroes them, which costs two grid barriers. It is a multiple
// of the replicas.
inline constexpr unsigned accumulator_slots = 388;

// A state of up to this many parts is exchanged part by part.
inline constexpr int max_parts = 16;

// The tagged words of one epoch: up to this many for each of this many blocks.
inline constexpr int max_tagged_words = 6;
inline constexpr unsigned max_tagged_blocks = 288;

// On an H200, at 132 blocks: a state of 2 words is polled soonest by a warp that requests 5 blocks in each lane, and
// one of 3 by a thread for each block (1.6 us, where the counted exchange takes 2.0). At 6 words the counted exchange
// wins.
inline constexpr int max_narrow_words = 2;
inline constexpr int narrow_polls = 5;
inline constexpr int max_whole_tagged_words = 5;

// Words of blocks' totals that a thread requests at once: enough for a full chip of 256-thread blocks in one round
// trip.
inline constexpr int gathered_words = 6;

// The totals that a thread of a collection requests at once, if they are small.
inline constexpr int collected_states = 4;

// The posts that a lane of a tree's collector requests at once, for totals of this many words. Each takes two
// registers, of which a wide total has just freed many.
GRIDFOLD_HOST_DEVICE constexpr unsigned tree_requests(unsigned words) { return words <= 16 ? 4 : words <= 32 ? 8 : 16; }

// A counted exchange goes through groups of 32 blocks where each block would otherwise read more totals, or more words,
// than these.
inline constexpr unsigned max_ungrouped_blocks = 640;
inline constexpr unsigned max_ungrouped_words = 1600;

// The words that a lane requests at once where one warp reads from all the blocks. Five requests of 16 bytes serve 160
// blocks.
inline constexpr int words_in_flight = 20;

// A table of up to this many words is tagged: 64 doubles from each of 136 blocks.
inline constexpr unsigned tagged_table_words = 17408;

} // namespace gridfold::detail::tuning
