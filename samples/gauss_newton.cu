// Recovers the motion between two clouds of a million points. The kernel is in gauss_newton.cuh.
#include "gauss_newton.cuh"

#include <support/matched_points.cuh>
#include <support/values.hpp>

int main() {
  return support::run("gauss_newton", [] {
    support::require_gpu();
    constexpr int count = 1000000, steps = 30;
    const support::matched_points points(count);
    const gridfold::workspace ws;

    const support::device_array<gauss_newton::normal_equations<double>> sums(1);
    gauss_newton::linearise(points.on_device(), {}, sums.data(), ws).check();
    const auto first = sums.at(0), expected = points.first_sums();
    for (std::size_t k = 0; k < first.size(); ++k) support::expect_near(first[k], expected[k], 0.1, "a sum");

    const support::device_array<gauss_newton::pose> out(1);
    gridfold::launch_persistent(gauss_newton::align<double>, {}, points.on_device(), steps, out.data(), ws).check();
    const gauss_newton::pose found = out.at(0);
    for (std::size_t k = 0; k < found.size(); ++k)
      support::expect_near(found[k], support::matched_points::motion[k], 1e-5, "the motion");
    std::printf("%.0f matches, %d steps: a turn of %.5f about z, and a move by (%.5f, %.5f, %.5f)\n", first[28], steps,
                found[2], found[3], found[4], found[5]);
  });
}
