// The mean of each node's neighbours' features, as a layer of a graph network takes it.
#pragma once

#include <gridfold/gridfold.cuh>

namespace neighbours {

namespace gf = gridfold;

// Node v has the neighbours from sources[offsets[v]] up to sources[offsets[v + 1]].
struct graph {
  int nodes, edges;
  const int *offsets, *sources;
};

// A node without neighbours gets zeros.
inline gf::status mean_features(const graph& g, const float* features, int width, float* means, gf::workspace_ref ws,
                                cudaStream_t stream = nullptr) {
  const auto messages = gf::matrix(features, g.nodes, width).gather(g.sources, g.edges);
  const auto store = [=] __device__(std::int64_t node, std::int64_t column, float sum) {
    const int degree = g.offsets[node + 1] - g.offsets[node];
    means[node * width + column] = sum / static_cast<float>(max(degree, 1));
  };
  return gf::launch_segmented_reduce(messages, gf::offsets(g.offsets, g.nodes), gf::sum{}, store, ws,
                                     gf::launch_options{}.stream(stream));
}

} // namespace neighbours
