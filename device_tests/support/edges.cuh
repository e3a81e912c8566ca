// Whether launchers ask for a dependent launch, as a graph shows it.
#pragma once

#include "gpu_test.cuh"

#include <optional>

namespace test {

// The edges of a graph of two launches that are programmatic.
inline int programmatic_edges(std::optional<bool> allowed, float* data, const gf::workspace& ws) {
  const captured two([&](gf::launch_options options) {
    if (allowed) options.dependent_launch(*allowed);
    gf::launch_reduce(gf::items(data, 64), gf::sum{}, data + 64, ws, options).check();
    gf::launch_reduce(gf::items(data, 65), gf::sum{}, data + 65, ws, options).check();
  });
  cudaGraphNode_t from = nullptr, to = nullptr;
  cudaGraphEdgeData edge{};
  std::size_t count = 1;
#if CUDART_VERSION >= 13000
  support::check(cudaGraphGetEdges(two.graph(), &from, &to, &edge, &count));
#else
  support::check(cudaGraphGetEdges_v2(two.graph(), &from, &to, &edge, &count));
#endif
  EXPECT_EQ(count, 1U);
  return edge.type == cudaGraphDependencyTypeProgrammatic ? 1 : 0;
}

} // namespace test
