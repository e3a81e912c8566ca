// Hand-written BatchNorm statistics, and the squared norm of a list of tensors.
#pragma once

#include "packs.cuh"

namespace peers {

// The grid sums the columns of a float matrix. A block takes strips of 32 columns, eight threads across; 32 divides
// width. Fast because narrow strips spread even a small matrix over several blocks, in whole 128-byte lines.
static __global__ void column_sums(const float* matrix, int rows, int width, float* out) {
  __shared__ float4 staged[1024];
  const int quad = threadIdx.x % 8, first_row = threadIdx.x / 8, row_step = blockDim.x / 8, blocks = gridDim.x;
  for (int strip = blockIdx.x; strip * 32 < width; strip += blocks) {
    float4 sum{};
#pragma unroll 8
    for (int row = first_row; row < rows; row += row_step) {
      const float4 item = __ldcg(reinterpret_cast<const float4*>(matrix + size_t(row) * width) + strip * 8 + quad);
      sum.x += item.x;
      sum.y += item.y;
      sum.z += item.z;
      sum.w += item.w;
    }
    staged[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < 32) {
      float total = 0;
      for (int k = 0; k < row_step; ++k) total += reinterpret_cast<const float*>(staged)[k * 32 + threadIdx.x];
      out[strip * 32 + threadIdx.x] = total;
    }
    __syncthreads();
  }
}

inline constexpr int batch_norm_threads = 512;

// NHWC, where channels / 8 divides the block size. Each block writes `channels` sums, then `channels` sums of squares.
// Fast because a thread keeps its eight channels throughout, and shifting by row 0 is stable without a division per
// item.
static __global__ void __launch_bounds__(batch_norm_threads)
    batch_norm_partials(const bf16* x, int rows, int channels, float* partials) {
  __shared__ float staged[batch_norm_threads * 16];
  const int row_packs = channels / 8, block_rows = batch_norm_threads / row_packs;
  const int pack = threadIdx.x % row_packs, local_row = threadIdx.x / row_packs;
  const floats shift = widen(load_pack(x, pack));
  floats sums{}, squares{};
#pragma unroll 4
  for (int row = blockIdx.x * block_rows + local_row; row < rows; row += gridDim.x * block_rows) {
    const floats values = widen(load_pack(x + size_t(row) * channels, pack));
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const float shifted = values.at[j] - shift.at[j];
      sums.at[j] += shifted;
      squares.at[j] += shifted * shifted;
    }
  }
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    staged[local_row * 2 * channels + pack * 8 + j] = sums.at[j];
    staged[local_row * 2 * channels + channels + pack * 8 + j] = squares.at[j];
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 2 * channels; i += batch_norm_threads) {
    float total = 0;
    for (int row = 0; row < block_rows; ++row) total += staged[row * 2 * channels + i];
    partials[blockIdx.x * 2 * channels + i] = total;
  }
}

// One block, after column_sums of the partials. Cheap because the shift cancels out of the variance.
static __global__ void batch_norm_variance(const float* totals, int rows, int channels, float* variance) {
  for (int channel = threadIdx.x; channel < channels; channel += blockDim.x) {
    const float shifted_mean = totals[channel] / rows;
    variance[channel] = totals[channels + channel] / rows - shifted_mean * shifted_mean;
  }
}

struct tensor_chunk {
  const bf16* data;
  int size;
};

// One block per chunk. Fast because tensors of all sizes are cut into chunks beforehand, so one launch covers them
// evenly.
static __global__ void chunk_squares(const tensor_chunk* chunks, float* partials) {
  __shared__ float scratch[32];
  const tensor_chunk chunk = chunks[blockIdx.x];
  float sum = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < chunk.size / 8; i += blockDim.x) sum += sum_of_squares(load_pack(chunk.data, i));
  sum = block_sum(sum, scratch);
  if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

inline constexpr int sum_partials_threads = 1024;

// One block. Cheap because there is only one float per chunk.
static __global__ void sum_partials(const float* partials, int count, float* out) {
  __shared__ float scratch[32];
  float sum = 0;
  for (int i = threadIdx.x; i < count; i += sum_partials_threads) sum += partials[i];
  sum = block_sum(sum, scratch);
  if (threadIdx.x == 0) *out = sum;
}

} // namespace peers
