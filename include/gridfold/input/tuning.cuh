// The tuning constants of reading, for an H100 SXM.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail::tuning {

// Bytes that a thread requests before it uses the first. Fewer leave DRAM idle.
inline constexpr int bytes_in_flight = 64;

// The most that a run of zipped items takes, in all its arrays together.
inline constexpr size_t max_run_bytes = 128;

} // namespace gridfold::detail::tuning
