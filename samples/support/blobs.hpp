// Seeded 4D points in overlapping blobs.
#pragma once

#include <support/random.hpp>

#include <vector_types.h>

#include <vector>

namespace support {

inline std::vector<float4> blobs(int count, int blob_count) {
  std::vector<float4> points(count);
  for (int i = 0; i < count; ++i) {
    const std::uint64_t blob = hash(i, 9) % blob_count;
    const auto part = [=](int k) { return static_cast<float>(10 * uniform(blob, k) + 2 * uniform(i, 4 + k)); };
    points[i] = {part(0), part(1), part(2), part(3)};
  }
  return points;
}

} // namespace support
