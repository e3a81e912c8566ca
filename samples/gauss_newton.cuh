// Point-to-plane alignment by Gauss-Newton. Each step needs 29 sums over all the matches, which one call gives.
#pragma once

#include <gridfold/gridfold.cuh>

namespace gauss_newton {

namespace gf = gridfold;
namespace cg = cooperative_groups;

// A normal's w is 1, or 0 where the match was rejected.
struct matches {
  const float4 *source, *target, *normal;
  int count;
};

// A small rotation, then a translation.
using pose = cuda::std::array<float, 6>;

// The upper triangle of [J r]' [J r], row by row, and then the number of matches.
template <class Real>
using normal_equations = cuda::std::array<Real, 29>;

// What match i adds to them.
template <class Real>
struct terms {
  matches all;
  pose at;

  __host__ __device__ normal_equations<Real> operator()(std::int64_t i) const {
    const float4 p = all.source[i], q = all.target[i], n = all.normal[i];
    const float gap = (q.x - p.x) * n.x + (q.y - p.y) * n.y + (q.z - p.z) * n.z;
    float row[7] = {p.y * n.z - p.z * n.y, p.z * n.x - p.x * n.z, p.x * n.y - p.y * n.x, n.x, n.y, n.z, gap};
    for (int a = 0; a < 6; ++a) row[6] -= row[a] * at[a];
    normal_equations<Real> own;
    int k = 0;
    for (int a = 0; a < 7; ++a) {
      for (int b = a; b < 7; ++b) own[k++] = Real{row[a] * n.w} * Real{row[b]};
    }
    own[k] = n.w;
    return own;
  }
};

// A damped step along the diagonal, where a real program would solve the 6 x 6 system.
template <class Sums>
__host__ __device__ void improve(pose& at, const Sums& sums) {
  for (int a = 0; a < 6; ++a) {
    const int diagonal = a * 7 - a * (a - 1) / 2;
    at[a] += 0.5F * static_cast<float>(sums[diagonal + 6 - a]) / static_cast<float>(sums[diagonal]);
  }
}

// All the steps in one cooperative launch.
template <class Real>
__global__ void align(matches all, int steps, pose* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  pose at{};
  for (int step = 0; step < steps; ++step) {
    const auto sums = gf::all_reduce(grid, gf::generate(all.count, terms<Real>{all, at}), gf::sum{}, ws);
    improve(at, sums);
  }
  if (grid.thread_rank() == 0) *out = at;
}

// The sums of one step, for a solver on the host.
template <class Real>
gf::status linearise(matches all, pose at, normal_equations<Real>* out, const gf::workspace& ws,
                     const gf::launch_options& options = {}) {
  return gf::launch_reduce(gf::generate(all.count, terms<Real>{all, at}), gf::sum{}, out, ws, options);
}

} // namespace gauss_newton
