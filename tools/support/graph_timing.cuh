// Timing of launches that replay as a graph.
#pragma once

#include <support/timing.cuh>

namespace support {

// The time per call when call(0) to call(calls - 1) replay as one graph, so that the host is not the limit.
template <class Call>
timing time_in_graph(cudaStream_t on, int calls, const Call& call, int repeats = 9) {
  const graph replay(on, [&] {
    for (int k = 0; k < calls; ++k) call(k);
  });
  return time_on(on, [&] { replay.launch(); }, repeats).per(calls);
}

} // namespace support
