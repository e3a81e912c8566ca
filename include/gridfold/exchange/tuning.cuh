// The tuning constants of the exchanges, chosen by timing on an H100 SXM. Those that size the workspace's fixed part
// change only with the version.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// Copies of each word that blocks poll. One copy costs 2.8 us a call at 1056 blocks, four 2.0 us, eight 2.4 us.
inline constexpr unsigned exchange_copies = 4;
inline constexpr unsigned max_blocks_on_one_copy = 160;

// Turns between two clean-ups of the exchange. A clean-up costs two grid barriers.
inline constexpr unsigned turns_per_epoch = 256;

// Tagged words beat a counter with its fence (1.15 against 1.5 us at 132 blocks) up to these sizes.
inline constexpr unsigned max_tagged_blocks = 288;
inline constexpr int max_tagged_words = 4;

// Words of blocks' totals that a thread requests at once: enough for a full chip of 256-thread blocks in one round
// trip.
inline constexpr int gathered_words = 5;
inline constexpr int collected_states = 4;

} // namespace gridfold::detail::tuning
