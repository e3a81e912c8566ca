// The mean of each node's neighbours' features in a graph with a few hubs. The reduction is in neighbour_means.cuh.
#include "neighbour_means.cuh"

#include <support/lengths.hpp>
#include <support/timing.cuh>
#include <support/values.hpp>

int main() {
  return support::run("neighbour_means", [] {
    support::require_gpu();
    constexpr int edges = 1000000, width = 96;
    const std::vector<int> offsets = support::offsets_for(
        edges, [](std::int64_t node) { return node % 10000 == 7 ? 30000 : support::uniform_length(node, 24) - 1; });
    const auto nodes = static_cast<int>(offsets.size() - 1);
    std::vector<int> sources(edges);
    for (int edge = 0; edge < edges; ++edge) sources[edge] = static_cast<int>(support::hash(edge, 1) % nodes);
    const std::vector<float> features = support::random_values(std::size_t{width} * nodes);

    const support::device_array<int> device_offsets(offsets), device_sources(sources);
    const support::device_array<float> device_features(features), means(features.size());
    const neighbours::graph graph{nodes, edges, device_offsets.data(), device_sources.data()};
    const gridfold::workspace ws;
    const auto launch = [&] {
      neighbours::mean_features(graph, device_features.data(), width, means.data(), ws).check();
    };
    launch();

    const std::vector<float> found = means.read();
    for (int node = 0; node < nodes; ++node) {
      const int degree = std::max(offsets[node + 1] - offsets[node], 1);
      for (int column = 0; column < width; ++column) {
        double sum = 0;
        for (int edge = offsets[node]; edge < offsets[node + 1]; ++edge)
          sum += features[sources[edge] * width + column];
        support::expect_near(found[node * width + column], sum / degree, 1e-6, "a mean");
      }
    }
    std::printf("the means of %d features over %d nodes and %d edges match the host: %.1f us\n", width, nodes, edges,
                support::time_on(nullptr, launch).microseconds);
  });
}
