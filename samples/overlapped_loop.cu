// Jacobi sweeps for heat on many rings, until the change is small. The test lags a sweep behind, so each sweep runs
// while the last one's change is still being reduced.
#include <gridfold/gridfold.cuh>
#include <support/timing.cuh>
#include <support/values.hpp>

namespace gf = gridfold;
namespace cg = cooperative_groups;

constexpr int points = 32;   // of each ring
constexpr int substeps = 48; // in a sweep
constexpr int threads = 256;
constexpr double tolerance = 1e-9;

__host__ __device__ double relaxed_point(double left, double right, double source) {
  return (left + right + source) * 0.499;
}

// Each warp has a ring of its own, a point in each lane. All stop together.
template <bool Overlap>
__global__ void __launch_bounds__(threads)
    relax(const double* sources, double* out, int* sweeps, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto ring = cg::tiled_partition<points>(cg::this_thread_block());
  const auto lane = static_cast<int>(ring.thread_rank());
  const double source = sources[grid.thread_rank()];
  double heat = 0;
  const auto sweep = [&] {
    const double before = heat;
    for (int step = 0; step < substeps; ++step)
      heat = relaxed_point(ring.shfl(heat, (lane + points - 1) % points), ring.shfl(heat, (lane + 1) % points), source);
    return (heat - before) * (heat - before);
  };

  double change = sweep(), total = 0;
  int count = 1;
  do {
    if constexpr (Overlap) {
      auto reduction = gf::start_all_reduce(grid, change, gf::sum{}, ws, gf::relaxed);
      change = sweep();
      total = reduction.wait();
    } else {
      total = gf::all_reduce(grid, change, gf::sum{}, ws, gf::relaxed);
      change = sweep();
    }
    ++count;
  } while (total > tolerance * tolerance);
  out[grid.thread_rank()] = heat;
  if (grid.thread_rank() == 0) *sweeps = count;
}

int main() {
  return support::run("overlapped_loop", [] {
    support::require_gpu();
    const int blocks = support::gpu().multiProcessorCount;
    const auto sources = support::random_values<double>(std::size_t{threads} * blocks);
    const support::device_array<double> device_sources(sources);
    const support::device_array<int> sweeps(1);
    const gf::workspace ws;
    for (const auto& [how, kernel] : {std::pair{"all_reduce:", &relax<false>}, {"start and wait:", &relax<true>}}) {
      const support::device_array<double> out(sources.size());
      const support::timing time = support::time_on(nullptr, [&, kernel = kernel] {
        gf::launch_persistent(kernel, gf::launch_options{}.threads(threads).blocks(blocks), device_sources.data(),
                              out.data(), sweeps.data(), ws)
            .check();
      });
      const std::vector<double> found = out.read();
      for (std::size_t k = 0; k < found.size(); ++k) {
        const double* ring = &found[k - k % points];
        support::expect_near(found[k], relaxed_point(ring[(k - 1) % points], ring[(k + 1) % points], sources[k]),
                             tolerance, "a point");
      }
      std::printf("%-16s %d sweeps, %.2f us each\n", how, sweeps.at(0), time.microseconds / sweeps.at(0));
    }
  });
}
