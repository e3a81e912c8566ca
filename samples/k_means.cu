// Clusters a million points on the GPU with one kernel launch. The kernel is in k_means.cuh.
#include "k_means.cuh"

#include <support/blobs.hpp>
#include <support/timing.cuh>
#include <support/values.hpp>

#include <array>
#include <cstring>

namespace {

using k_means::centre_count;

// One step from `before`, on the host, must lead to `after`.
void check_step(const std::vector<float4>& points, const std::vector<float4>& before,
                const std::vector<float4>& after) {
  std::vector<std::array<double, 5>> sums(centre_count);
  for (const float4& point : points) {
    auto& sum = sums[k_means::nearest(point, before.data())];
    sum = {sum[0] + point.x, sum[1] + point.y, sum[2] + point.z, sum[3] + point.w, sum[4] + 1};
  }
  for (int c = 0; c < centre_count; ++c) {
    const float found[] = {after[c].x, after[c].y, after[c].z, after[c].w};
    for (int k = 0; k < 4 && sums[c][4] > 0; ++k)
      support::expect_near(found[k], sums[c][k] / sums[c][4], 1e-5, "a centre");
  }
}

} // namespace

int main() {
  return support::run("k_means", [] {
    support::require_gpu();
    constexpr int count = 1000000, steps = 20;
    const std::vector<float4> points = support::blobs(count, centre_count);
    const support::device_array<float4> device_points(points);
    const gridfold::workspace ws;
    const auto centres_after = [&](int taken, const gridfold::launch_options& options) {
      const support::device_array<float4> centres(std::vector<float4>(points.begin(), points.begin() + centre_count));
      gridfold::launch_persistent(k_means::cluster, options, device_points.data(), count, centres.data(), taken, ws)
          .check();
      return centres.read();
    };

    const std::vector<float4> found = centres_after(steps, {});
    check_step(points, centres_after(steps - 1, {}), found);
    for (const auto& [threads, blocks] : {std::pair{64, 200}, {333, 7}}) {
      const auto other = centres_after(steps, gridfold::launch_options{}.threads(threads).max_blocks(blocks));
      support::expect(std::memcmp(static_cast<const void*>(found.data()), static_cast<const void*>(other.data()),
                                  centre_count * sizeof(float4)) == 0,
                      "another launch shape gave other centres");
    }
    std::printf("%d steps on %d points: the same bits from three launch shapes. The first centre is (%g, %g, %g, %g)\n",
                steps, count, found[0].x, found[0].y, found[0].z, found[0].w);
  });
}
