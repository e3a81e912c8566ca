// launch_reduce's three methods, beside the atomic single pass that an expert would write.
#include "arena.cuh"

#include <cub/block/block_reduce.cuh>

#include <cmath>

namespace bench {
namespace {

constexpr int threads = 256;

// A grid that fits the GPU, 16-byte loads, and one atomic for each block. `count` is a multiple of four.
__global__ void __launch_bounds__(threads) by_atomics(const float* items, int count, float* total) {
  __shared__ cub::BlockReduce<float, threads>::TempStorage storage;
  float sum = 0;
#pragma unroll 4
  for (unsigned i = blockIdx.x * threads + threadIdx.x; i < count / 4; i += gridDim.x * threads) {
    const float4 four = reinterpret_cast<const float4*>(items)[i];
    sum += (four.x + four.y) + (four.z + four.w);
  }
  sum = cub::BlockReduce<float, threads>(storage).Sum(sum);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

template <gf::reduce_method Method>
void by_method(const arena<float>& data, int call, int count, float* total) {
  gf::launch_reduce<Method>(gf::items(data.input(call, count), count), gf::sum{}, total, data.workspace, data.options())
      .check();
}

void methods(report& out) {
  const arena<float> data;
  const support::device_array<float> totals(2);
  for (const int power : {10, 16, 22, 28}) {
    const int count = 1 << power;
    const int blocks = std::clamp(count / (4 * threads), 1, 8 * support::gpu().multiProcessorCount);
    const auto accumulating = [&](int call) {
      by_atomics<<<blocks, threads, 0, data.stream>>>(data.input(call, count), count, totals.data());
    };
    const auto from_zero = [&](int call) {
      support::check(cudaMemsetAsync(totals.data(), 0, sizeof(float), data.stream));
      accumulating(call);
    };
    const entry unzeroed{"atomics by hand, without zeroing the total", data.time(count, accumulating)};
    const entry peer{"atomics by hand", data.time(count, from_zero)};
    from_zero(0);
    for (const auto& [name, method] : {std::pair{"single_pass", &by_method<gf::reduce_method::single_pass>},
                                       {"atomic", &by_method<gf::reduce_method::atomic>},
                                       {"grid_sync", &by_method<gf::reduce_method::grid_sync>}}) {
      const auto ours = [&, launch = method](int call) { launch(data, call, count, totals.data() + 1); };
      const std::string job = std::string(name) + " of " + size_name(count);
      ours(0);
      support::expect(std::abs(totals.at(0) - totals.at(1)) <= 1e-4 * std::sqrt(count), job + " differs from its peer");
      const support::timing time = data.time(count, ours);
      out.add(job, time, {peer});
      if (method == &by_method<gf::reduce_method::single_pass>) out.add(job, time, {unzeroed});
    }
  }
}

const registration suite("methods", methods);

} // namespace
} // namespace bench
