// RMSNorm with FP8 output and a scale for each 128 items. The block reduces the row, and then each tile of eight
// threads holds one group at a time.
#pragma once

#include <support/rows.cuh>

namespace rows {

using fp8 = __nv_fp8_e4m3;
inline constexpr int group_items = 128;
inline constexpr float fp8_max = 448;

// The width is a multiple of group_items. An item's value is its code times its group's scale.
template <class T>
__global__ void rms_norm_fp8(const T* x, const T* weight, fp8* codes, float* scales, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto squares = gf::items(x + start, width).map([](float v) { return v * v; });
  const float norm = rsqrtf(gf::all_reduce(block, squares, gf::sum{}) / static_cast<float>(width) + epsilon);

  const auto tile = cg::tiled_partition<group_items / 16>(block);
  const auto step = static_cast<int>(tile.meta_group_size()) * group_items;
  for (auto column = static_cast<int>(tile.meta_group_rank()) * group_items; column < width; column += step) {
    const auto group = gf::load<16>(tile, x + start + column, group_items);
    const auto weighted = gf::zip(group, group.load(weight + column)).map([](float v, float w) { return v * w; });
    const float peak = gf::all_reduce(tile, weighted.map([](float v) { return fabsf(v); }), gf::maximum{});
    const float scale = fmaxf(peak * norm, 1e-10F) * (1 / fp8_max);
    if (tile.thread_rank() == 0) scales[(start + column) / group_items] = scale;
    const float factor = __fdividef(norm, scale);
    weighted.map([=](float v) { return v * factor; }).store(codes + start + column);
  }
}

} // namespace rows
