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

// Fast because the row is read once, and one exchange carries both sums. They are of offsets from the row's first item,
// so that a large mean does not cancel. Without Centred it is RMSNorm, and has no bias.
template <bool Centred, int Packs>
__global__ void norm(norm_args args) {
  __shared__ float2 scratch[32];
  const size_t start = size_t(blockIdx.x) * args.width;
  const int thread = threadIdx.x, threads = blockDim.x, row_packs = args.width / 8;
  packed held[Packs];
#pragma unroll
  for (int k = 0; k < Packs; ++k)
    if (const int i = thread + k * threads; i < row_packs) held[k] = load_constant_pack(args.x + start, i);
  const float origin = Centred ? float(args.x[start]) : 0;
  float2 sums{0, 0};
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (thread + k * threads >= row_packs) continue;
    const floats values = widen(held[k]);
    for (float value : values.at) {
      if (Centred) value -= origin, sums.x += value;
      sums.y += value * value;
    }
  }
  sums = Centred ? block_sum(sums, scratch) : float2{0, block_sum(sums.y, &scratch[0].x)};
  const float share = __fdividef(1, args.width), mean = sums.x * share;
  const float scale = rsqrtf(fmaxf(sums.y * share - mean * mean, 0) + norm_epsilon), shift = -(origin + mean) * scale;
#pragma unroll
  for (int k = 0; k < Packs; ++k) {
    if (const int i = thread + k * threads; i < row_packs) {
      floats values = widen(held[k]);
      const floats weight = widen(load_constant_pack(args.weight, i));
      const floats bias = Centred ? widen(load_constant_pack(args.bias, i)) : floats{};
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        values.at[j] =
            Centred ? (values.at[j] * scale + shift) * weight.at[j] + bias.at[j] : values.at[j] * scale * weight.at[j];
      }
      store_pack(args.y + start, i, narrow(values));
    }
  }
}

} // namespace peers
