// RMSNorm with weights, a block for each row. The second read of the row comes from the cache.
#pragma once

#include <support/rows.cuh>

namespace rows {

template <class T>
__global__ void rms_norm(const T* x, const T* weight, T* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::items(x + start, width);
  const float squares = gf::all_reduce(block, row.map([](float v) { return v * v; }), gf::sum{});
  const float scale = rsqrtf(squares / static_cast<float>(width) + epsilon);
  const auto scaled = gf::zip(row, gf::items(weight, width)).map([=](float v, float w) { return v * scale * w; });
  gf::store(block, scaled, y + start);
}

} // namespace rows
