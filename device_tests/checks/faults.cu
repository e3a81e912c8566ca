// The calls that are most exposed to the faults that machine_faults.py looks for. They are only compiled.
#include "../support/byte_states.hpp"

#include <gridfold/gridfold.cuh>

namespace gf = gridfold;
namespace cg = cooperative_groups;

// Every step reads memory, by the loads that a compiler is most free to move.
struct reading {
  using state = float;
  static constexpr bool commutative = true;
  const float* __restrict__ floor;
  __device__ state identity() const { return __ldg(floor); }
  __device__ state lift(float item) const { return item + floor[1]; }
  __device__ static state combine(state a, state b) { return fmaxf(a, b); }
};

void every_launcher(const float* x, const int* integers, float* out, gf::workspace_ref ws) {
  const auto op = gf::reducer(reading{x});
  const auto items = gf::items(x, 100);
  gf::launch_reduce(items, op, out, ws).check();
  gf::launch_reduce<gf::reduce_method::atomic>(gf::items(x, gf::device_count(integers)), op, out, ws).check();
  gf::launch_segmented_reduce(items, gf::fixed_length(10), op, out, ws).check();
  gf::launch_column_reduce(gf::matrix(x, 10, 10), op, out, ws).check();
}

// Sums of spans' lengths are guarded 64-bit adds, and these kernels spill.
void spans(const double* x, const int* starts, const std::int64_t* lengths, gf::moments_result<double>* out,
           gf::workspace_ref ws) {
  gf::launch_segmented_reduce(gf::items(x, 100), gf::spans(starts, lengths, 9), gf::moments{}, out, ws).check();
}

__global__ void __launch_bounds__(1024)
    spans_of_a_grid(const float* x, const int* spans, int count, float* out, gf::workspace_ref ws) {
  gf::segmented_reduce(cg::this_grid(), gf::items(x, count), gf::spans(spans, spans + count, count), gf::sum{}, out,
                       ws);
}

void bytes(const int* x, const int* offsets, test::sketch<64>::state* out, gf::workspace_ref ws) {
  gf::launch_segmented_reduce(gf::items(x, 100), gf::offsets(offsets, 9), gf::reducer(test::sketch<64>{}), out, ws)
      .check();
}
