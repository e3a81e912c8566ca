// A warp-specialised kernel: the step before attention, for one token in each block. Some warps normalise its query,
// others its key, and the rest quantise its value. Each group reduces on its own barrier, and waits for no other.
#pragma once

#include <support/rows.cuh>

namespace rows {

struct attention_input {
  bf16 *queries, *keys; // normalised in place
  const bf16 *values, *query_weight, *key_weight;
  __nv_fp8_e4m3* codes; // the values, each row over its scale
  float* scales;
  int query_width, key_width; // values are as wide as keys
};

inline constexpr float fp8_max = 448;

template <int N, class Group>
__device__ void normalise(const Group& group, bf16* row, const bf16* weight, int width) {
  const auto held = gf::load<N>(group, row, width);
  const float squares = gf::all_reduce(group, held.map([](bf16 v) { return float(v) * float(v); }), gf::sum{});
  const float scale = rsqrtf(squares / static_cast<float>(width) + epsilon);
  gf::zip(held, held.load(weight)).map([=](bf16 v, bf16 w) { return float(v) * scale * float(w); }).store(row);
}

// The block has threads_for(query_width, N) + 2 * threads_for(key_width, N) threads.
template <int N>
__global__ void prepare_attention(attention_input in, int query_warps, int key_warps) {
  const gf::warp_group<1> query(0, query_warps);
  const gf::warp_group<2> key(query_warps, key_warps);
  const gf::warp_group<3> value(query_warps + key_warps, key_warps);
  const std::size_t token = blockIdx.x;

  if (query.is_member()) {
    normalise<N>(query, in.queries + token * in.query_width, in.query_weight, in.query_width);
  } else if (key.is_member()) {
    normalise<N>(key, in.keys + token * in.key_width, in.key_weight, in.key_width);
  } else {
    const auto held = gf::load<N>(value, in.values + token * in.key_width, in.key_width);
    const float peak = gf::all_reduce(value, held.map([](bf16 v) { return fabsf(float(v)); }), gf::maximum{});
    const float inverse = peak > 0 ? fp8_max / peak : 1;
    held.map([=](bf16 v) { return float(v) * inverse; }).store(in.codes + token * in.key_width);
    if (value.thread_rank() == 0) in.scales[token] = 1 / inverse;
  }
}

} // namespace rows
