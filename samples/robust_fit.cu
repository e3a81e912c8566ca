// Recovers a line from a million points, a quarter of them far above it. The kernel is in robust_fit.cuh.
#include "robust_fit.cuh"

#include <support/device.cuh>
#include <support/random.hpp>
#include <support/values.hpp>

#include <algorithm>

int main() {
  return support::run("robust_fit", [] {
    support::require_gpu();
    constexpr int count = 1000001;
    constexpr double slope = 2.5, offset = -1;
    std::vector<float2> points(count);
    for (int i = 0; i < count; ++i) {
      const double x = support::uniform(i, 1);
      const double error = i % 4 == 0 ? 30 + 20 * support::uniform(i, 2) : 0.1 * support::uniform(i, 2);
      points[i] = {static_cast<float>(x), static_cast<float>(slope * x + offset + error)};
    }
    const support::device_array<float2> in(points);
    const support::device_array<robust_fit::line> out(1);
    const gridfold::workspace ws;
    gridfold::launch_persistent(robust_fit::fit, {}, in.data(), count, 10, out.data(), ws).check();
    const robust_fit::line found = out.at(0);
    support::expect_near(found.slope, slope, 1e-3, "the slope");
    support::expect_near(found.offset, offset, 3e-3, "the offset");

    std::vector<double> residuals(count);
    for (int i = 0; i < count; ++i) residuals[i] = points[i].y - found.slope * points[i].x - found.offset;
    const auto median = [&] {
      std::nth_element(residuals.begin(), residuals.begin() + count / 2, residuals.end());
      return residuals[count / 2];
    };
    const double centre = median();
    for (double& residual : residuals) residual = std::abs(residual - centre);
    support::expect_near(found.deviation, 1.4826 * median(), 1e-5, "the median absolute deviation");
    std::printf("y = %.4f x %+.4f, with a deviation of %.4f\n", found.slope, found.offset, found.deviation);
  });
}
