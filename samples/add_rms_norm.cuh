// Residual add and RMSNorm with weights, a block for each row. Each array is read once, 16 bytes at a time.
#pragma once

#include <support/rows.cuh>

namespace rows {

// residual += x, and y = residual / rms(residual) * weight. The block has at least width / N threads.
// Pass gf::aligned last if every row starts 16-byte aligned, which saves the code for those that do not.
template <int N, class... Promise>
__global__ void add_rms_norm(const bf16* x, bf16* residual, const bf16* weight, bf16* y, int width,
                             Promise... promise) {
  const auto block = cg::this_thread_block();
  const std::size_t row = std::size_t{blockIdx.x} * width;
  const auto input = gf::load<N>(block, x + row, width, promise...);
  const auto before = input.load(residual + row);
  const auto weights = input.load(weight); // every load is under way before anything waits for one
  const float share = 1 / static_cast<float>(width);

  const auto h = gf::zip(input, before).map([](float a, float b) { return a + b; });
  h.store(residual + row);
  const float squares = gf::all_reduce(block, h.map([](float v) { return v * v; }), gf::sum{});
  const float scale = rsqrtf(squares * share + epsilon);
  gf::zip(h, weights).map([=](float v, float w) { return v * scale * w; }).store(y + row);
}

} // namespace rows
