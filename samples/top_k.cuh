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

// A block of any size for each row.
template <class T>
__global__ void __launch_bounds__(1024) likeliest_tokens(const T* logits, int width, int k, int* tokens) {
  const std::size_t row = blockIdx.x;
  gf::top_k(cg::this_thread_block(), gf::items(logits + row * width, width), k,
            [=](int rank, gf::indexed<T> best) { tokens[row * k + rank] = static_cast<int>(best.index); });
}

// The same with a cluster for each row, for when there are too few rows to fill the card.
template <class T>
__global__ void __launch_bounds__(512)
    likeliest_tokens_by_cluster([[maybe_unused]] const T* logits, [[maybe_unused]] int width, [[maybe_unused]] int k,
                                [[maybe_unused]] int* tokens) {
#ifdef SUPPORT_HAS_CLUSTERS
  const std::size_t row = cg::this_grid().cluster_index().x;
  gf::top_k(cg::this_cluster(), gf::items(logits + row * width, width), k,
            [=](int rank, gf::indexed<T> best) { tokens[row * k + rank] = static_cast<int>(best.index); });
#endif
}

} // namespace rows
