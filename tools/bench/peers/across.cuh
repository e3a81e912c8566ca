// Hand-written kernels that reduce a vector over the blocks: through a table in global memory, and one grid.sync().
#pragma once

#include "packs.cuh"

#include <gram_schmidt.cuh>
#include <rms_norm_backward.cuh>

namespace peers {

// The fastest warp sum of doubles that we know, which is the library's without its checks.
__device__ inline double tensor_warp_sum(double value) {
  namespace detail = gridfold::detail;
  return detail::warp_fold(detail::full_warp{}, detail::plain_sum<double>{}, value);
}

// The dot products of w with m vectors, `steps` times, on up to Width blocks. A warp takes one vector on the block's
// slice, and after the barrier every block adds up the whole table. Two tables take turns, which saves a second
// barrier.
template <int Width>
__global__ void __launch_bounds__(1024, 1)
    dot_products(const double* basis, int m, const double* w, int n, int steps, double* out, double* tables) {
  __shared__ double dots[krylov::max_vectors];
  const int lane = static_cast<int>(threadIdx.x % 32);
  for (int step = 0; step < steps; ++step) {
    double* table = tables + std::ptrdiff_t{step % 2} * krylov::max_vectors * Width;
    const krylov::slice own(n);
    for (unsigned j = threadIdx.x / 32; j < m; j += 32) {
      double sum = 0;
#pragma unroll 8
      for (int i = own.begin + lane; i < own.end; i += 32) sum += basis[std::size_t{j} * n + i] * w[i];
      sum = tensor_warp_sum(sum);
      if (lane == 0) table[j * Width + blockIdx.x] = sum;
    }
    cg::this_grid().sync();
    for (unsigned j = threadIdx.x / 32; j < m; j += 32) {
      double sum = 0;
#pragma unroll
      for (int k = 0; k < Width / 32; ++k) {
        if (lane + 32 * k < gridDim.x) sum += table[j * Width + lane + 32 * k];
      }
      sum = tensor_warp_sum(sum);
      if (lane == 0) dots[j] = sum;
    }
    __syncthreads();
  }
  if (blockIdx.x == 0 && threadIdx.x < m) out[threadIdx.x] = dots[threadIdx.x];
}

// The grid sums the columns of a table with a row for each block. A block takes strips of 32, eight threads across.
__device__ __forceinline__ void column_sums(const float* table, int width, float* out) {
  __shared__ float4 staged[512];
  const unsigned row_step = blockDim.x / 8;
  for (unsigned strip = blockIdx.x; strip * 32 < width; strip += gridDim.x) {
    float4 sum{};
#pragma unroll 8
    for (unsigned row = threadIdx.x / 8; row < gridDim.x; row += row_step) {
      const float4 item =
          __ldcg(reinterpret_cast<const float4*>(table + std::size_t{row} * width) + (strip * 8 + threadIdx.x % 8));
      sum.x += item.x, sum.y += item.y, sum.z += item.z, sum.w += item.w;
    }
    staged[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < 32) {
      float total = 0;
      for (unsigned k = 0; k < row_step; ++k) total += reinterpret_cast<const float*>(staged)[k * 32 + threadIdx.x];
      out[strip * 32 + threadIdx.x] = total;
    }
    __syncthreads();
  }
}

// The width is 8 * Packs times the block's size. A block loads its next row while it reduces this one, and its share of
// the weights' gradient stays in registers.
template <int Packs>
__global__ void __launch_bounds__(512) rms_norm_backward(rows::backward_job job, float* table) {
  __shared__ float scratch[64];
  int scratch_half = 0; // the halves alternate, so that a row needs one barrier
  const auto index = [](int k) { return static_cast<int>(threadIdx.x + k * blockDim.x); };
  const auto start_of = [&](unsigned row) { return std::size_t{row} * job.width; };
  packed weight[Packs], x[Packs], dy[Packs], next_x[Packs], next_dy[Packs];
  floats dweight[Packs] = {};
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    weight[k] = load_pack(job.weight, index(k));
    next_x[k] = load_pack(job.x + start_of(blockIdx.x), index(k));
    next_dy[k] = load_pack(job.dy + start_of(blockIdx.x), index(k));
  }
  for (unsigned row = blockIdx.x; row < job.rows; row += gridDim.x) {
    const float scale = job.inverse_rms[row];
#pragma unroll
    for (int k = 0; k < Packs; ++k) {
      x[k] = next_x[k], dy[k] = next_dy[k];
      if (row + gridDim.x < job.rows) {
        next_x[k] = load_pack(job.x + start_of(row + gridDim.x), index(k));
        next_dy[k] = load_pack(job.dy + start_of(row + gridDim.x), index(k));
      }
    }
    float dot = 0;
#pragma unroll
    for (int k = 0; k < Packs; ++k) {
      const floats v = widen(x[k]), g = widen(dy[k]), w = widen(weight[k]);
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        const float term = g.at[j] * v.at[j] * scale;
        dweight[k].at[j] += term, dot += term * w.at[j];
      }
    }
    scratch_half ^= 32;
    const float projection = block_sum(dot, scratch + scratch_half) * (scale / static_cast<float>(job.width));
#pragma unroll
    for (int k = 0; k < Packs; ++k) {
      const floats v = widen(x[k]), g = widen(dy[k]), w = widen(weight[k]);
      floats dx;
#pragma unroll
      for (int j = 0; j < 8; ++j) dx.at[j] = (g.at[j] * w.at[j] - v.at[j] * projection) * scale;
      store_pack(job.dx + start_of(row), index(k), narrow(dx));
    }
  }
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    float4* own = reinterpret_cast<float4*>(table + start_of(blockIdx.x)) + std::ptrdiff_t{2} * index(k);
    const float* sums = dweight[k].at;
    own[0] = {sums[0], sums[1], sums[2], sums[3]};
    own[1] = {sums[4], sums[5], sums[6], sums[7]};
  }
  cg::this_grid().sync();
  column_sums(table, job.width, job.dweight);
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
// Every block of a cluster adds up all the blocks' vectors, which are in shared memory, into `totals`.
__device__ __forceinline__ void cluster_sums(float4* own, int vectors, float4* totals) {
  const auto cluster = cg::this_cluster();
  cluster.sync();
  for (unsigned k = threadIdx.x; k < vectors; k += blockDim.x) {
    float4 sum{};
#pragma unroll 8
    for (int block = 0; block < cluster.num_blocks(); ++block) {
      const float4 item = cluster.map_shared_rank(own, block)[k];
      sum.x += item.x, sum.y += item.y, sum.z += item.z, sum.w += item.w;
    }
    totals[k] = sum;
  }
  cluster.sync();
}
#endif

} // namespace peers
