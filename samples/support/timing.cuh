// Timing with CUDA events.
#pragma once

#include <support/device.cuh>

#include <algorithm>
#include <vector>

namespace support {

struct timing {
  double microseconds = 0; // the median
  double spread = 0;       // the distance between the quartiles, over the median

  [[nodiscard]] timing per(double calls) const { return {microseconds / calls, spread}; }
};

// Runs `work` twice to warm up, then times it. A failed launch throws.
template <class Work>
timing time_on(cudaStream_t on, const Work& work, int repeats = 9) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  std::vector<double> times;
  for (int run = -2; run < repeats; ++run) {
    float milliseconds = 0;
    check(cudaEventRecord(start, on));
    work();
    check(cudaGetLastError(), "a timed launch");
    check(cudaEventRecord(stop, on));
    check(cudaEventSynchronize(stop), "a timed kernel");
    check(cudaEventElapsedTime(&milliseconds, start, stop));
    if (run >= 0) times.push_back(1e3 * milliseconds);
  }
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  std::sort(times.begin(), times.end());
  const double median = times[times.size() / 2];
  return {median, (times[times.size() * 3 / 4] - times[times.size() / 4]) / median};
}

} // namespace support
