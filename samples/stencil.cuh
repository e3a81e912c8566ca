// A Jacobi sweep with a thread for each cell. It also finds the largest residual and the least stable time step, in the
// same launch.
#pragma once

#include <gridfold/gridfold.cuh>

namespace stencil {

namespace gf = gridfold;
namespace cg = cooperative_groups;

// nx by ny cells, inside a halo of one.
struct field {
  const float* u;
  float* next;
  int nx, ny;
};

struct limits {
  float residual, time_step;
};

__host__ __device__ inline limits relax(const field& f, int x, int y) {
  const int row = f.nx + 2;
  const int i = (y + 1) * row + x + 1;
  const float mean = 0.25F * (f.u[i - 1] + f.u[i + 1] + f.u[i - row] + f.u[i + row]);
  const float residual = fabsf(mean - f.u[i]);
  f.next[i] = mean;
  return {residual, 2 - mean};
}

// The grid must just cover the cells: threads may return before the call, but each block must keep one.
static __global__ void sweep(field f, limits* out, gf::workspace_ref ws) {
  const auto x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const auto y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (x >= f.nx || y >= f.ny) return;
  const limits cell = relax(f, x, y);
  const auto both = gf::fuse(gf::maximum{}, gf::minimum{});
  const auto found = gf::single_pass_reduce(cg::this_grid(), cuda::std::tuple{cell.residual, cell.time_step}, both, ws);
  if (found) *out = {cuda::std::get<0>(*found), cuda::std::get<1>(*found)};
}

} // namespace stencil
