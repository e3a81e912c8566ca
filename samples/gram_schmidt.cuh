// Classical Gram-Schmidt, as GMRES uses it: the dot products of a vector with a basis whose size is known only at run
// time are one grid-wide call.
#pragma once

#include <gridfold/gridfold.cuh>

namespace krylov {

namespace gf = gridfold;
namespace cg = cooperative_groups;

inline constexpr int max_vectors = 128;

// The rows that a block owns, in every vector.
struct slice {
  int begin, end;

  __device__ explicit slice(int n) {
    const int size = (n - 1) / static_cast<int>(32 * gridDim.x) * 32 + 32;
    begin = static_cast<int>(blockIdx.x) * size, end = min(n, begin + size);
  }
};

// dots[j] = w . basis[j] for each j below m, in every block's shared memory. A warp takes one vector at a time, so a
// thread holds one sum whatever m is.
template <class... Relaxed>
__device__ void dot_products(const double* basis, int m, const double* w, int n, slice own, double* dots,
                             gf::workspace_ref ws, Relaxed... relaxed) {
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  for (unsigned j = threadIdx.x / 32; j < m; j += blockDim.x / 32) {
    double sum = 0;
#pragma unroll 8
    for (int i = own.begin + static_cast<int>(warp.thread_rank()); i < own.end; i += 32)
      sum += basis[std::size_t{j} * n + i] * w[i];
    if (const auto total = gf::reduce(warp, sum, gf::sum{})) dots[j] = *total;
  }
  block.sync();
  gf::all_reduce_across(cg::this_grid(), gf::items(dots, m), gf::sum{}, dots, ws, relaxed...);
}

// Makes `count` vectors of n orthonormal, in place. Each is projected twice, which keeps the basis orthogonal to
// rounding even if the vectors are nearly dependent.
template <int Passes = 2>
__global__ void __launch_bounds__(1024) orthonormalise(double* vectors, int n, int count, gf::workspace_ref ws) {
  __shared__ double dots[max_vectors];
  const auto block = cg::this_thread_block();
  const slice own(n);
  const int first = own.begin + static_cast<int>(threadIdx.x), stride = static_cast<int>(blockDim.x);
  for (int m = 0; m < count; ++m) {
    double* w = vectors + static_cast<std::size_t>(m) * n;
    double squares = 0;
    for (int pass = 0; pass < Passes; ++pass) {
      block.sync();                                               // w is written, and the last dots are read
      dot_products(vectors, m, w, n, own, dots, ws, gf::relaxed); // a block reads only rows that it owns
      squares = 0;
      for (int i = first; i < own.end; i += stride) {
        double rest = w[i];
        for (int j = 0; j < m; ++j) rest -= dots[j] * vectors[static_cast<std::size_t>(j) * n + i];
        w[i] = rest, squares += rest * rest;
      }
    }
    const double scale = rsqrt(gf::all_reduce(cg::this_grid(), squares, gf::sum{}, ws, gf::relaxed));
    for (int i = first; i < own.end; i += stride) w[i] *= scale;
  }
}

} // namespace krylov
