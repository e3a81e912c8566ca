// One sweep over three million cells, with its largest residual and least time step. The kernel is in stencil.cuh.
#include "stencil.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

#include <algorithm>

int main() {
  return support::run("stencil", [] {
    support::require_gpu();
    constexpr int nx = 2001, ny = 1501;
    const auto host = support::random_values(std::size_t{nx + 2} * (ny + 2));
    const support::device_array<float> u(host), next(host.size());
    const support::device_array<stencil::limits> out(1);
    const gridfold::workspace ws;
    const dim3 block(32, 8), grid((nx + block.x - 1) / block.x, (ny + block.y - 1) / block.y);
    stencil::sweep<<<grid, block>>>({u.data(), next.data(), nx, ny}, out.data(), ws);

    std::vector<float> host_next(host.size());
    stencil::limits expected{0, INFINITY};
    for (int y = 0; y < ny; ++y) {
      for (int x = 0; x < nx; ++x) {
        const stencil::limits cell = stencil::relax({host.data(), host_next.data(), nx, ny}, x, y);
        expected = {std::max(expected.residual, cell.residual), std::min(expected.time_step, cell.time_step)};
      }
    }
    const stencil::limits found = out.at(0);
    support::expect_near(found.residual, expected.residual, 1e-6, "the residual");
    support::expect_near(found.time_step, expected.time_step, 1e-6, "the time step");
    std::printf("%d x %d cells: the largest residual is %.6f, and the least time step %.6f\n", nx, ny, found.residual,
                found.time_step);
  });
}
