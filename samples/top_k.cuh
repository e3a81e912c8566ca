// Top-k in two places of a language model: routing each token to its experts, and picking the likeliest next tokens.
#pragma once

#include <support/clusters.cuh>
#include <support/rows.cuh>

namespace rows {

// A warp for each token, with up to 32 * N experts. It writes the k best experts, and the softmax of their scores.
template <int N>
__global__ void route(const float* scores, int tokens, int experts, int k, int* chosen, float* gates) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const std::size_t token = std::size_t{blockIdx.x} * warp.meta_group_size() + warp.meta_group_rank();
  if (token >= tokens) return;

  cuda::std::optional<float> score; // on a warp, lane r gets rank r
  gf::top_k(warp, gf::load<N>(warp, scores + token * experts, experts), k, [&](int rank, gf::indexed<float> best) {
    chosen[token * k + rank] = static_cast<int>(best.index);
    score = best.value;
  });
  if (gates == nullptr) return;
  const auto stats = gf::all_reduce(warp, score, gf::softmax_stats{});
  if (score) gates[token * k + warp.thread_rank()] = stats.probability(*score);
}

struct alignas(16) eight_floats {
  float at[8];
};

struct sum_of_two_best {
  using state = float2; // the best, and the second
  static constexpr bool commutative = true;
  __device__ static state identity() { return {-INFINITY, -INFINITY}; }
  __device__ static state lift(float score) { return {score, -INFINITY}; }
  __device__ static state combine(state a, state b) {
    return {fmaxf(a.x, b.x), fmaxf(fminf(a.x, b.x), fmaxf(a.y, b.y))};
  }
  __device__ static float finish(state both) { return both.x + both.y; }

  template <class Group>
  __device__ static auto of(const Group& group, const float (&scores)[8]) {
    return gf::reduce(group, gf::each(scores), gf::reducer(sum_of_two_best{}));
  }
};

struct grouped_routing {
  const float *logits, *bias; // of 256 experts, in 8 groups
  int tokens;
  int* experts;
  float* gates;
};

// A warp for each token, and four lanes for each group. A group scores the sum of its two best experts, and the 8 best
// experts of the 4 best groups win. Their gates come from the scores without the bias.
template <class Scoring = sum_of_two_best>
__global__ void route_by_groups(grouped_routing job) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto group = cg::tiled_partition<4>(cg::this_thread_block());
  const std::size_t token = std::size_t{blockIdx.x} * warp.meta_group_size() + warp.meta_group_rank();
  if (token >= job.tokens) return;
  const float* logits = job.logits + token * 256;
  const unsigned lane = warp.thread_rank();
  const auto sigmoid = [](float logit) { return __fdividef(1, 1 + __expf(-logit)); };
  const auto own = reinterpret_cast<const eight_floats*>(logits)[lane];
  const auto bias = reinterpret_cast<const eight_floats*>(job.bias)[lane];
  float scores[8];
  for (int k = 0; k < 8; ++k) scores[k] = sigmoid(own.at[k]) + bias.at[k];

  const auto group_score = Scoring::of(group, scores);
  unsigned winner = 0;
  gf::top_k(warp, group_score, 4, [&](int, gf::indexed<float> best) { winner = 0xfU << best.index; });
  const bool has_won = (gf::all_reduce(warp, winner, gf::bit_or{}) >> lane & 1) != 0;

  for (float& score : scores) score = has_won ? score : -INFINITY;
  float gate = 0;
  gf::top_k(warp, gf::each(scores), 8, [&](int rank, gf::indexed<float> best) {
    job.experts[token * 8 + rank] = static_cast<int>(best.index);
    gate = sigmoid(logits[best.index]);
  });
  const float total = gf::all_reduce(warp, gate, gf::sum{});
  if (lane < 8) job.gates[token * 8 + lane] = __fdividef(gate, total);
}

// A block of any size for each row.
template <class T, int MostK = 256>
__global__ void likeliest_tokens(const T* logits, int width, int k, int* tokens) {
  const std::size_t row = blockIdx.x;
  gf::top_k<MostK>(cg::this_thread_block(), gf::items(logits + row * width, width), k,
                   [=](int rank, gf::indexed<T> best) { tokens[row * k + rank] = static_cast<int>(best.index); });
}

// The same with a cluster for each row, for when there are too few rows to fill the card.
template <class T, int MostK = 256>
__global__ void likeliest_tokens_by_cluster([[maybe_unused]] const T* logits, [[maybe_unused]] int width,
                                            [[maybe_unused]] int k, [[maybe_unused]] int* tokens) {
#ifdef SUPPORT_HAS_CLUSTERS
  const std::size_t row = cg::this_grid().cluster_index().x;
  gf::top_k<MostK>(cg::this_cluster(), gf::items(logits + row * width, width), k,
                   [=](int rank, gf::indexed<T> best) { tokens[row * k + rank] = static_cast<int>(best.index); });
#endif
}

} // namespace rows
