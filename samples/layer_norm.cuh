// LayerNorm with weights and bias, a block for each row. One exchange gives the mean and the variance.
#pragma once

#include <support/rows.cuh>

namespace rows {

// The block has at least width / N threads.
template <int N>
__global__ void __launch_bounds__(1024)
    layer_norm(const bf16* x, const bf16* weight, const bf16* bias, bf16* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t row = std::size_t{blockIdx.x} * width;
  const auto input = gf::load<N>(block, x + row, width);
  const auto stats = gf::all_reduce(block, input, gf::moments{});
  const float mean = stats.mean, scale = rsqrtf(stats.variance() + epsilon);
  gf::zip(input, input.load(weight), input.load(bias))
      .map([=](bf16 v, bf16 w, bf16 b) { return bf16((float(v) - mean) * scale * float(w) + float(b)); })
      .store(y + row);
}

} // namespace rows
