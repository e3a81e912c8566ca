// Kernels whose machine code is checked, as instructions.cu's PTX is. None has launch bounds.
#include <gridfold/gridfold.cuh>

namespace gf = gridfold;
namespace cg = cooperative_groups;
using bf16 = __nv_bfloat16;

template <class... Promise>
__device__ void add_and_scale(const bf16* x, bf16* residual, const bf16* weight, bf16* y, int width,
                              Promise... promise) {
  const auto block = cg::this_thread_block();
  const auto input = gf::load<16>(block, x, width, promise...);
  const auto h = gf::zip(input, input.load(residual)).map([](bf16 a, bf16 b) { return float(a) + float(b); });
  h.store(residual);
  const float scale = rsqrtf(gf::all_reduce(block, h.map([](float v) { return v * v; }), gf::sum{}));
  gf::zip(h, h.load(weight)).map([=](float v, bf16 w) { return v * scale * float(w); }).store(y);
}

extern "C" {

// Two vectors of each array, nothing by bytes, and no register from R64 on, so that 1024 threads can launch. A
// full warp has stores of its own.
// SASS any_rows: 6 LDG?.E.128, 8 STG?.E.NA.128, 0 [.][US]8, 0 [^U]R(6[4-9]|[7-9][0-9]|[12][0-9][0-9])
__global__ void any_rows(const bf16* x, bf16* residual, const bf16* weight, bf16* y, int width) {
  add_and_scale(x, residual, weight, y, width);
}

// SASS aligned_rows: 6 LDG?.E.128, 8 STG?.E.NA.128, 0 [.]E[.][US]16, 0 [^U]R(6[4-9]|[7-9][0-9]|[12][0-9][0-9])
__global__ void aligned_rows(const bf16* x, bf16* residual, const bf16* weight, bf16* y, int width) {
  add_and_scale(x, residual, weight, y, width, gf::aligned);
}

// SASS widening_store: 2 LDG?.E.128, 8 STG?.E.NA.128
__global__ void widening_store(const bf16* x, float* y, int width) {
  gf::load<16>(cg::this_thread_block(), x, width).store(y);
}

// A batch is one vector of the halves and two of the floats. There is a second way for arrays that differ in alignment.
// SASS zipped_range: 6 LDG?.E.128, 0 CONSTANT
__global__ void zipped_range(const bf16* __restrict__ x, const float* __restrict__ y, int count, float* out) {
  const auto products =
      gf::zip(gf::items(x, count), gf::items(y, count)).map([](bf16 a, float b) { return float(a) * b; });
  *out = gf::all_reduce(cg::this_thread_block(), products, gf::sum{});
}

// SASS exact_doubles: 0 [^U]R(6[4-9]|[7-9][0-9]|[12][0-9][0-9])
__global__ void exact_doubles(const double* x, int count, double* out) {
  const auto row = gf::items(x + std::size_t{blockIdx.x} * count, count);
  if (const auto total = gf::reduce(cg::this_thread_block(), row, gf::exact_sum{})) out[blockIdx.x] = *total;
}

// With no register from R30 on, a kernel has 32, and fills an SM.
// SASS pass_of_two: 0 [^U]R([3-9][0-9]|[12][0-9][0-9]), 0 LDL
__global__ void pass_of_two(const float* x, unsigned count, float* out, gf::workspace_ref ws) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const auto found = gf::single_pass_reduce(cg::this_grid(), x[i], gf::fuse(gf::maximum{}, gf::minimum{}), ws);
  if (found) cuda::std::tie(out[0], out[1]) = *found;
}

// SASS pass_of_seven: 0 [^U]R(4[6-9]|[5-9][0-9]|[12][0-9][0-9]), 0 LDL
__global__ void pass_of_seven(cuda::std::array<double, 7>* x, gf::workspace_ref ws) {
  const auto total = gf::single_pass_reduce(cg::this_grid(), x[blockIdx.x * blockDim.x + threadIdx.x], gf::sum{}, ws);
  if (total) *x = *total;
}

struct seven {
  double at[7];
};

// With no register from R62 on, a block may have 1024 threads.
// SASS pass_of_struct: 0 [^U]R(6[2-9]|[7-9][0-9]|[12][0-9][0-9]), 0 LDL
__global__ void pass_of_struct(seven* x, gf::workspace_ref ws) {
  const auto add = [](seven a, const seven& b) {
    for (int k = 0; k < 7; ++k) a.at[k] += b.at[k];
    return a;
  };
  const auto total = gf::single_pass_reduce(cg::this_grid(), x[blockIdx.x * blockDim.x + threadIdx.x], add, ws);
  if (total) *x = *total;
}

// It fills an SM, and counts with the instruction that merges equal slots: a batch of 16 items, and an edge item.
// SASS median_of_row: 0 [^U]R([3-9][0-9]|[12][0-9][0-9]), 17 ATOMS.POPC
__global__ void median_of_row(const float* x, int width, float* medians) {
  const auto row = gf::items(x + std::size_t{blockIdx.x} * width, width);
  medians[blockIdx.x] = *gf::select(cg::this_thread_block(), row, width / 2);
}

// A batch is four runs of two items, in the same two ways.
// SASS stored_range: 8 LDG?.E.128, 4 STG?.E.64
__global__ void stored_range(const double* x, int count, float* y) {
  gf::store(cg::this_thread_block(), gf::items(x, count), y);
}
}
