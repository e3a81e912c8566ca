// Top-p sampling of a language model's next token. The same logits and seed give the same token in any launch shape.
#pragma once

#include <support/clusters.cuh>
#include <support/random.hpp>
#include <support/rows.cuh>

namespace rows {

struct sampling {
  const float* logits;
  int vocabulary;
  float inverse_temperature, top_p;
  std::uint64_t seed;
  int* tokens;

  // In [0, 1).
  [[nodiscard]] __host__ __device__ double dice(std::size_t row) const {
    return static_cast<double>(support::hash(row, seed) >> 11) * 0x1p-53;
  }
};

// Draws among the likeliest tokens that together have top_p of the probability. With top_p = 1 it draws among all.
template <class Group>
__device__ void draw_token(const Group& group, const sampling& job, std::size_t row) {
  const auto logits = gf::items(job.logits + row * job.vocabulary, job.vocabulary);
  const float peak = gf::all_reduce(group, logits, gf::maximum{}, gf::relaxed);
  const auto weight_of = [=](float logit) { return __expf((logit - peak) * job.inverse_temperature); };
  const auto weighed = logits.map([=](float logit) { return cuda::std::make_pair(logit, weight_of(logit)); });
  const float least = job.top_p < 1 ? *gf::select_weighted(group, weighed, job.top_p, gf::largest) : -INFINITY;
  const auto kept = logits.map([=](float logit) { return logit >= least ? weight_of(logit) : 0; });
  const auto token = gf::select_weighted(group, kept.enumerate(), job.dice(row));
  if (group.thread_rank() == 0) job.tokens[row] = static_cast<int>(*token);
}

// A block of any size for each row.
static __global__ void sample_by_block(sampling job) { draw_token(cg::this_thread_block(), job, blockIdx.x); }

// A cluster for each row, for when there are too few rows to fill the card.
static __global__ void sample_by_cluster([[maybe_unused]] sampling job) {
#ifdef SUPPORT_HAS_CLUSTERS
  draw_token(cg::this_cluster(), job, cg::this_grid().cluster_index().x);
#endif
}

} // namespace rows
