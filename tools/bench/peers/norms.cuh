// Hand-written RMSNorm and LayerNorm: a block for each row, with 8 * Packs * blockDim.x >= width.
#pragma once

#include "packs.cuh"

namespace peers {

inline constexpr float norm_epsilon = 1e-6F;

struct norm_args {
  const bf16 *x, *residual, *weight, *bias;
  bf16 *y, *new_residual;
  int width;
};

// Fast because every load is issued before the first store, and the row stays packed in registers across one barrier.
template <int Packs>
__global__ void add_rms_norm(norm_args args) {
  __shared__ float scratch[32];
  const size_t start = size_t(blockIdx.x) * args.width;
  const int thread = threadIdx.x, threads = blockDim.x, row_packs = args.width / 8;
  packed held[Packs], weight[Packs];
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (const int i = thread + k * threads; i < row_packs) {
      held[k] = load_pack(args.x + start, i);
      held[k] = add_packs(held[k], load_pack(args.residual + start, i));
      weight[k] = load_pack(args.weight, i);
    }
  }
  float squares = 0;
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (const int i = thread + k * threads; i < row_packs) {
      store_pack(args.new_residual + start, i, held[k]);
      squares += sum_of_squares(held[k]);
    }
  }
  const float scale = rsqrtf(block_sum(squares, scratch) / args.width + norm_epsilon);
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (const int i = thread + k * threads; i < row_packs) {
      floats values = widen(held[k]);
#pragma unroll
      for (int j = 0; j < 8; ++j) values.at[j] *= scale * widen(weight[k]).at[j];
      store_pack(args.y + start, i, narrow(values));
    }
  }
}

// Fast because the row is read once: the mean, the centred variance and the output all come from packs in registers.
template <int Packs>
__global__ void layer_norm(norm_args args) {
  __shared__ float scratch[64];
  const size_t start = size_t(blockIdx.x) * args.width;
  const int thread = threadIdx.x, threads = blockDim.x, row_packs = args.width / 8;
  packed held[Packs];
#pragma unroll
  for (int k = 0; k < Packs; ++k)
    if (const int i = thread + k * threads; i < row_packs) held[k] = load_pack(args.x + start, i);
  float sum = 0;
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (thread + k * threads < row_packs) {
      const floats values = widen(held[k]);
#pragma unroll
      for (int j = 0; j < 8; ++j) sum += values.at[j];
    }
  }
  const float mean = block_sum(sum, scratch) / args.width;
  float squares = 0;
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (thread + k * threads < row_packs) {
      const floats values = widen(held[k]);
#pragma unroll
      for (int j = 0; j < 8; ++j) squares += (values.at[j] - mean) * (values.at[j] - mean);
    }
  }
  const float scale = rsqrtf(block_sum(squares, scratch + 32) / args.width + norm_epsilon);
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (const int i = thread + k * threads; i < row_packs) {
      floats values = widen(held[k]);
      const floats weight = widen(load_pack(args.weight, i)), bias = widen(load_pack(args.bias, i));
#pragma unroll
      for (int j = 0; j < 8; ++j) values.at[j] = (values.at[j] - mean) * scale * weight.at[j] + bias.at[j];
      store_pack(args.y + start, i, narrow(values));
    }
  }
}

} // namespace peers
