// Fits a line to points of which many are wild, by reweighted least squares in one cooperative launch.
#pragma once

#include <gridfold/gridfold.cuh>

namespace robust_fit {

namespace gf = gridfold;
namespace cg = cooperative_groups;

struct line {
  float slope, offset;
  float deviation; // of the points that belong to it
};

static __global__ void fit(const float2* points, int count, int steps, line* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto all = gf::items(points, count);
  line at{};
  for (int step = 0; step < steps; ++step) {
    const auto residual_of = [=](float2 p) { return p.y - at.slope * p.x - at.offset; };
    const float median = gf::quantile(grid, all.map(residual_of), 0.5, ws);
    const auto distance_of = [=](float2 p) { return fabsf(residual_of(p) - median); };
    const float deviation = 1.4826F * gf::quantile(grid, all.map(distance_of), 0.5, ws); // as for normal noise

    const auto terms_of = [=](float2 p) {
      const float scaled = fminf(distance_of(p) / (4.685F * deviation), 1);
      const double weight = (1 - scaled * scaled) * (1 - scaled * scaled); // Tukey's
      return cuda::std::array<double, 5>{weight, weight * p.x, weight * p.y, weight * p.x * p.x, weight * p.x * p.y};
    };
    const auto [n, x, y, xx, xy] = gf::all_reduce(grid, all.map(terms_of), gf::sum{}, ws);
    const double slope = (n * xy - x * y) / (n * xx - x * x);
    at = {static_cast<float>(slope), static_cast<float>((y - slope * x) / n), deviation};
  }
  if (grid.thread_rank() == 0) *out = at;
}

} // namespace robust_fit
