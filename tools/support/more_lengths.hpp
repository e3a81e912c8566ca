// The segment lengths that only the tools and tests need.
#pragma once

#include <support/lengths.hpp>

#include <cmath>

namespace support {

// Mostly 1 or 2, and now and then millions.
inline std::int64_t power_law_length(std::int64_t segment) {
  return static_cast<std::int64_t>(
      std::min(1e7, std::pow((static_cast<double>(hash(segment) >> 32) + 1) * 0x1p-32, -1 / 1.05)));
}

inline std::vector<int> lengths_between(const std::vector<int>& offsets) {
  std::vector<int> lengths(offsets.size() - 1);
  for (std::size_t s = 0; s < lengths.size(); ++s) lengths[s] = offsets[s + 1] - offsets[s];
  return lengths;
}

} // namespace support
