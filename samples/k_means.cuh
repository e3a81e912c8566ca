// k-means of 4D points as one persistent kernel. Its sums are exact, so the centres are the same for any launch shape.
#pragma once

#include <gridfold/gridfold.cuh>

namespace k_means {

namespace gf = gridfold;
namespace cg = cooperative_groups;

constexpr int centre_count = 16;

__host__ __device__ inline int nearest(float4 point, const float4* centres) {
  int best = 0;
  float least = INFINITY;
  for (int c = 0; c < centre_count; ++c) {
    const float4 to = centres[c];
    const float x = point.x - to.x, y = point.y - to.y, z = point.z - to.z, w = point.w - to.w;
    const float distance = fmaf(x, x, fmaf(y, y, fmaf(z, z, w * w)));
    if (distance < least) least = distance, best = c;
  }
  return best;
}

// Takes this many steps from the centres that it is given. A centre without points stays where it is.
static __global__ void __launch_bounds__(1024)
    cluster(const float4* points, int count, float4* centres, int steps, gf::workspace_ref ws) {
  __shared__ float4 own[centre_count];
  const auto assigned =
      gf::items(points, count).map([](float4 point) { return cuda::std::tuple{nearest(point, own), point, 1}; });
  const auto move = [=](std::int64_t c, const cuda::std::tuple<float4, int>& totals) {
    const float4 sum = cuda::std::get<0>(totals);
    const auto members = static_cast<float>(cuda::std::get<1>(totals));
    if (members > 0) centres[c] = {sum.x / members, sum.y / members, sum.z / members, sum.w / members};
  };
  for (int step = 0; step < steps; ++step) {
    for (unsigned c = threadIdx.x; c < centre_count; c += blockDim.x) own[c] = centres[c];
    __syncthreads();
    gf::reduce_by_key(cg::this_grid(), assigned, centre_count, gf::fuse(gf::sum{}, gf::sum{}), move, ws);
  }
}

} // namespace k_means
