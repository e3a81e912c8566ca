// LayerNorm with weights and bias, a block for each row. One exchange gives the mean and the variance.
#pragma once

#include <support/rows.cuh>

namespace rows {

template <class T>
__global__ void layer_norm(const T* x, const T* weight, const T* bias, T* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::items(x + start, width);
  const auto stats = gf::all_reduce(block, row, gf::moments{});
  const float mean = stats.mean;
  const float scale = rsqrtf(stats.variance() + epsilon);
  const auto normalised =
      gf::zip(row, gf::items(weight, width), gf::items(bias, width)).map([=](float v, float w, float b) {
        return (v - mean) * scale * w + b;
      });
  gf::store(block, normalised, y + start);
}

} // namespace rows
