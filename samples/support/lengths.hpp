// Seeded segments.
#pragma once

#include <support/random.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace support {

// From 1 to `most`.
inline std::int64_t uniform_length(std::int64_t segment, std::int64_t most) {
  return 1 + static_cast<std::int64_t>(hash(segment) % most);
}

// The offsets of segments of length_of(0), length_of(1), ..., cut off at `items`.
template <class LengthOf>
std::vector<int> offsets_for(int items, const LengthOf& length_of) {
  std::vector<int> offsets{0};
  while (offsets.back() < items) {
    const std::int64_t length = length_of(static_cast<std::int64_t>(offsets.size()) - 1);
    offsets.push_back(static_cast<int>(std::min<std::int64_t>(items, offsets.back() + length)));
  }
  return offsets;
}

} // namespace support
