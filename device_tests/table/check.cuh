// The test of one cell of docs/what-works.md that has a dot.
#pragma once

#include "../support/gpu_test.cuh"
#include "calls.cuh"

namespace test {

template <class Call, class Row>
void check_cell() {
  const auto launch = [](auto kernel, unsigned blocks, unsigned threads, unsigned cluster, auto... arguments) {
    if (blocks == 1) return on_grid(kernel, 1, threads)(arguments...); // a cooperative kernel has no children
    launch_together(kernel, blocks, threads, cluster, arguments...);
  };
  const calls::outcome outcome = calls::run_cell<Call, Row, true>(launch);
  for (std::size_t k = 0; k < outcome.found.size(); ++k)
    ASSERT_NEAR(outcome.found[k], outcome.expected[k], 1e-6 * outcome.expected[k]) << "result " << k;
}

} // namespace test
