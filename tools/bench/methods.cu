// launch_reduce's three methods, beside the atomic single pass that an expert would write.
#include "arena.cuh"
#include "cub_steps.cuh"

#include <cmath>

namespace bench {
namespace {

constexpr int threads = 256;

// Each has our operator, and the peer's. Its total starts as bytes of `first_byte`.
struct summing : plus {
  using ours = gf::sum;
  static constexpr int first_byte = 0;
  static constexpr float identity = 0, tolerance = 1e-4F;
  __device__ static void update(float* total, float value) { atomicAdd(total, value); }
};
struct maximising : larger {
  using ours = gf::maximum;
  static constexpr int first_byte = 0xff; // a NaN with a sign, which any update replaces
  static constexpr float identity = -INFINITY, tolerance = 0;
  __device__ static void update(float* total, float value) { atomic_maximum(total, value); }
};

// A grid that fits the GPU, 16-byte loads, and one atomic for each block. `count` is a multiple of four.
template <class Op>
__global__ void __launch_bounds__(threads) by_atomics(const float* items, int count, float* total) {
  const Op op{};
  float own = Op::identity;
#pragma unroll 4
  for (unsigned i = blockIdx.x * threads + threadIdx.x; i < count / 4; i += gridDim.x * threads) {
    const float4 four = reinterpret_cast<const float4*>(items)[i];
    own = op(own, op(op(four.x, four.y), op(four.z, four.w)));
  }
  own = cub_reduce<threads>(own, op);
  if (threadIdx.x == 0) Op::update(total, own);
}

template <class Op, gf::reduce_method Method>
void by_method(const arena<float>& data, int call, int count, float* total) {
  const auto items = gf::items(data.input(call, count), count);
  gf::launch_reduce<Method>(items, typename Op::ours{}, total, data.workspace, data.options()).check();
}

template <class Op>
void method_rows(report& out, const arena<float>& data, const std::string& what, int count) {
  const support::device_array<float> totals(2);
  const int blocks = std::clamp(count / (4 * threads), 1, 8 * support::gpu().multiProcessorCount);
  const auto accumulating = [&](int call) {
    by_atomics<Op><<<blocks, threads, 0, data.stream>>>(data.input(call, count), count, totals.data());
  };
  const auto from_start = [&](int call) {
    support::check(cudaMemsetAsync(totals.data(), Op::first_byte, sizeof(float), data.stream));
    accumulating(call);
  };
  const entry peer{"atomics by hand", data.time(count, from_start)};
  const entry running{"the same into a running total", data.time(count, accumulating)};
  from_start(0);
  for (const auto& [name, method] : {std::pair{"single_pass", &by_method<Op, gf::reduce_method::single_pass>},
                                     {"atomic", &by_method<Op, gf::reduce_method::atomic>},
                                     {"grid_sync", &by_method<Op, gf::reduce_method::grid_sync>}}) {
    const auto ours = [&, launch = method](int call) { launch(data, call, count, totals.data() + 1); };
    const std::string job = what + " of " + size_name(count) + ", " + name;
    ours(0);
    support::expect(std::abs(totals.at(0) - totals.at(1)) <= Op::tolerance * std::sqrt(count),
                    job + " differs from its peer");
    const support::timing time = data.time(count, ours);
    out.add(job, time, {peer});
    if (method == &by_method<Op, gf::reduce_method::single_pass>) out.add(job, time, {running});
  }
}

void methods(report& out) {
  const arena<float> data;
  for (const int power : {10, 16, 22, 28}) {
    method_rows<maximising>(out, data, "maximum", 1 << power);
    method_rows<summing>(out, data, "sum", 1 << power);
  }
}

const registration suite("methods", methods);

} // namespace
} // namespace bench
