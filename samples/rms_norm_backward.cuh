// The backward pass of RMSNorm, with the gradient of its weights, as one persistent kernel. A block takes a row at a
// time, and keeps its share of that gradient in registers until the end.
#pragma once

#include <support/rows.cuh>

namespace rows {

struct backward_job {
  const bf16 *x, *dy, *weight;
  const float* inverse_rms; // of each row, from the forward pass
  bf16* dx;
  float* dweight;
  int rows, width;
};

// The grid has no more blocks than there are rows, and a block at least width / N threads. Pass gf::aligned last if
// every row starts 16-byte aligned.
template <int N, class... Promise>
__global__ void __launch_bounds__(8192 / N)
    rms_norm_backward(backward_job job, gf::workspace_ref ws, Promise... promise) {
  const auto block = cg::this_thread_block();
  const auto weight = gf::load<N>(block, job.weight, job.width, promise...);
  const auto start_of = [&](unsigned row) { return std::size_t{row} * job.width; };
  const float share = 1 / static_cast<float>(job.width);
  auto dweight = weight.map([](bf16) { return 0.0F; });
  auto next_x = weight.load(job.x + start_of(blockIdx.x)), next_dy = weight.load(job.dy + start_of(blockIdx.x));
  float next_scale = job.inverse_rms[blockIdx.x];

  for (unsigned row = blockIdx.x; row < job.rows; row += gridDim.x) {
    const float scale = next_scale;
    const auto x = next_x, dy = next_dy;
    if (row + gridDim.x < job.rows) { // the next row loads while this one is reduced
      next_x = weight.load(job.x + start_of(row + gridDim.x));
      next_dy = weight.load(job.dy + start_of(row + gridDim.x));
      next_scale =
          job.inverse_rms[row + gridDim.x + threadIdx.y]; // if it were uniform, the warp would wait for it here
    }
    const auto terms =
        gf::zip(x, dy).map([=](bf16 v, bf16 g) { return __bfloat162float(g) * __bfloat162float(v) * scale; });
    dweight = gf::zip(dweight, terms).map([](float sum, float term) { return sum + term; });
    const auto weighted = gf::zip(terms, weight).map([](float term, bf16 w) { return term * __bfloat162float(w); });
    const float projection = gf::all_reduce(block, weighted, gf::sum{}) * (scale * share);
    gf::zip(x, dy, weight)
        .map([=](bf16 v, bf16 g, bf16 w) {
          return (__bfloat162float(g) * __bfloat162float(w) - __bfloat162float(v) * projection) * scale;
        })
        .store(job.dx + start_of(row));
  }
  gf::reduce_across(cg::this_grid(), dweight, gf::sum{}, job.dweight, ws);
}

} // namespace rows
