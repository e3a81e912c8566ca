// One sum in four ways: by launch_reduce's three methods, and by atomics into a running total.
#include <gridfold/gridfold.cuh>
#include <support/timing.cuh>
#include <support/values.hpp>

#include <numeric>

namespace gf = gridfold;

// It needs no workspace, and several kernels may add to one total at once. The last bits depend on their timing.
__global__ void add_to_total(const float* x, std::size_t n, float* total) {
  gf::atomic_reduce(cooperative_groups::this_grid(), gf::items(x, n), gf::sum{}, total);
}

int main() {
  return support::run("methods", [] {
    support::require_gpu();
    const auto host = support::random_values(4000003);
    const double expected = std::accumulate(host.begin(), host.end(), 0.0);
    const support::device_array<float> x(host), total(1);
    const gf::workspace ws;
    const auto show = [&](const char* name, const auto& launch) {
      const support::timing time = support::time_on(nullptr, launch);
      support::expect_near(total.at(0), expected, 0.05, name);
      std::printf("%-14s %.9g in %.1f us\n", name, total.at(0), time.microseconds);
    };
    const auto items = gf::items(x.data(), x.size());
    using gf::reduce_method;
    show("single_pass", [&] { gf::launch_reduce(items, gf::sum{}, total.data(), ws).check(); });
    show("atomic", [&] { gf::launch_reduce<reduce_method::atomic>(items, gf::sum{}, total.data(), ws).check(); });
    show("grid_sync", [&] { gf::launch_reduce<reduce_method::grid_sync>(items, gf::sum{}, total.data(), ws).check(); });
    show("atomic_reduce", [&] {
      support::check(cudaMemsetAsync(total.data(), 0, sizeof(float)));
      add_to_total<<<4 * support::gpu().multiProcessorCount, 256>>>(x.data(), x.size(), total.data());
    });
  });
}
