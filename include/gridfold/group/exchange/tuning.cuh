// The tuning constants of the exchanges, chosen by timing on an H100 SXM. Those that size the workspace's fixed part
// change only with the version.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// Copies of each word that blocks poll. One copy costs 2.8 us a call at 1056 blocks, four 2.0 us, eight 2.4 us.
inline constexpr unsigned exchange_copies = 4;
inline constexpr unsigned max_blocks_on_one_copy = 160;

// The tallies that turns use up before the grid zeroes them, which costs two grid barriers. It is a multiple of the
// copies.
inline constexpr unsigned epoch_tallies = 388;

// A state of up to this many parts is exchanged part by part.
inline constexpr int max_parts = 16;
inline constexpr int max_lone_key_words = 2;

// Tagged words beat a counter with its fence (1.15 against 1.5 us at 132 blocks) up to these sizes.
inline constexpr unsigned max_tagged_blocks = 288;
inline constexpr int max_tagged_words = 6;

// Words of blocks' totals that a thread requests at once: enough for a full chip of 256-thread blocks in one round
// trip.
inline constexpr int gathered_words = 6;

// The totals that a thread of a single pass requests at once, if they are small.
inline constexpr int collected_states = 4;

// The words that a lane requests at once where one warp reads from all the blocks. Five requests of 16 bytes serve 160
// blocks.
inline constexpr int words_in_flight = 20;

// A table of up to this many words is tagged: 64 doubles from each of 136 blocks.
inline constexpr unsigned tagged_table_words = 17408;

// The shared memory for a block's vector in a cluster. A longer one takes several rounds.
inline constexpr unsigned cluster_row_words = 2048;

} // namespace gridfold::detail::tuning
