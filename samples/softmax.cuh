// Softmax and cross-entropy over a vocabulary. A cluster holds a row in registers, so memory is read once.
// Each cluster has at least width / N threads.
#pragma once

#include <support/clusters.cuh>
#include <support/rows.cuh>

namespace rows {

template <int N>
__global__ void softmax([[maybe_unused]] const bf16* logits, [[maybe_unused]] bf16* probabilities,
                        [[maybe_unused]] int width) {
#ifdef SUPPORT_HAS_CLUSTERS
  const auto cluster = cg::this_cluster();
  const std::size_t row = std::size_t{cg::this_grid().cluster_index().x} * width;
  const auto held = gf::load<N>(cluster, logits + row, width);
  const auto stats = gf::all_reduce(cluster, held, gf::softmax_stats{}, gf::relaxed);
  held.map([=](bf16 logit) { return bf16(stats.probability(float(logit))); }).store(probabilities + row);
#endif
}

// The loss of each row, and its gradient with respect to the logits. The gradient may overwrite them.
template <int N>
__global__ void __launch_bounds__(1024)
    cross_entropy([[maybe_unused]] const bf16* logits, [[maybe_unused]] const int* targets,
                  [[maybe_unused]] float* losses, [[maybe_unused]] bf16* gradient, [[maybe_unused]] int width) {
#ifdef SUPPORT_HAS_CLUSTERS
  const auto cluster = cg::this_cluster();
  const std::size_t row = cg::this_grid().cluster_index().x;
  const int target = targets[row];
  const auto held = gf::load<N>(cluster, logits + row * width, width);
  const auto stats = gf::all_reduce(cluster, held, gf::softmax_stats{}, gf::relaxed);
  const float log_sum = logf(stats.sum);
  held.enumerate()
      .map([=](int column, bf16 logit) {
        if (column == target) losses[row] = log_sum - (float(logit) - stats.max);
        return bf16(stats.probability(float(logit)) - (column == target ? 1.0F : 0.0F));
      })
      .store(gradient + row * width);
#endif
}

// Without a gradient nothing is written back, so a block of any size streams the row.
template <class T>
__global__ void __launch_bounds__(1024) log_sum_exp(const T* logits, float* out, int width) {
  const auto row = gf::items(logits + std::size_t{blockIdx.x} * width, width);
  if (const auto total = gf::reduce(cg::this_thread_block(), row, gf::log_sum_exp{})) out[blockIdx.x] = *total;
}

} // namespace rows
