// Clips the gradients of a model, a list of tensors of any sizes, to a largest norm. Nothing returns to the host.
#pragma once

#include <support/rows.cuh>

namespace rows {

// Both lists are in device memory.
struct tensor_list {
  bf16* const* data;
  const int* sizes;
  int count;
};

struct square {
  __host__ __device__ float operator()(bf16 v) const { return float(v) * float(v); }
};

// One kernel reads all the tensors, and shares them evenly.
inline gf::status launch_squared_norm(tensor_list tensors, float* out, gf::workspace_ref ws,
                                      const gf::launch_options& options = {}) {
  return gf::launch_reduce(gf::concat(tensors.data, tensors.sizes, tensors.count).map(square{}), gf::sum{}, out, ws,
                           options);
}

// Any grid. Gradients within the limit are not touched.
template <class Real>
__global__ void clip(tensor_list tensors, const Real* squared_norm, Real limit) {
  const Real scale = limit / (sqrt(*squared_norm) + epsilon);
  if (scale >= 1) return;
  for (int k = 0; k < tensors.count; ++k) {
    const auto scaled = gf::items(tensors.data[k], tensors.sizes[k]).map([=](bf16 v) { return float(v) * scale; });
    gf::store(cg::this_grid(), scaled, tensors.data[k]);
  }
}

} // namespace rows
