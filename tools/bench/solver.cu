// The conjugate gradient step, beside cuSPARSE and cuBLAS in a graph, and beside the same kernel written with CUB.
#include "bench.hpp"
#include "cub_steps.cuh"

#include <cooperative_groups/reduce.h>
#include <conjugate_gradient.cuh>
#include <support/matrix_market.hpp>
#include <support/text.hpp>

#include <cmath>
#include <filesystem>

#ifdef GRIDFOLD_BENCH_HAS_CUSPARSE
#include "library_solver.cuh"
#endif

namespace bench {
namespace {

namespace gf = gridfold;
namespace cg = cooperative_groups;
using support::solver_view;

struct add_pairs {
  __device__ double2 operator()(double2 a, double2 b) const { return {a.x + b.x, a.y + b.y}; }
};

// The sample's kernel, step for step, with CUB and grid.sync() for its reductions.
template <int Lanes, int Threads, grid_size Size>
__global__ void __launch_bounds__(Threads) cub_conjugate_gradient(solver_view s, double2* partials) {
  const auto tile = cg::tiled_partition<Lanes>(cg::this_thread_block());
  const int first = static_cast<int>((blockIdx.x * Threads + threadIdx.x) / Lanes);
  const int stride = static_cast<int>(gridDim.x * Threads / Lanes);
  const bool owner = tile.thread_rank() == 0;
  const auto set_residual = [&](auto residual_of) {
    double2 dots{};
    for (int i = first; owner && i < s.rows; i += stride) {
      const double r = residual_of(i), z = r * s.inverse_diagonal[i];
      s.r[i] = r, s.z[i] = z;
      dots.x += r * z, dots.y += r * r;
    }
    return cub_grid_all_reduce<Threads, Size>(dots, add_pairs{}, double2{}, partials);
  };

  double2 dots = set_residual([&](int i) { return s.x[i] = s.last_p[i] = 0, s.b[i]; });
  double beta = 0;
  for (int step = 0; step < s.max_steps && dots.y > 0; ++step) {
    double curvature = 0;
    const auto direction = [&](int i) { return s.z[i] + beta * s.last_p[i]; };
    for (int i = first; i < s.rows; i += stride) {
      double q = 0;
      for (int k = s.offsets[i] + static_cast<int>(tile.thread_rank()); k < s.offsets[i + 1]; k += Lanes)
        q += s.values[k] * direction(s.indices[k]);
      q = cg::reduce(tile, q, cg::plus<double>{});
      if (owner) curvature += (s.p[i] = direction(i)) * (s.q[i] = q);
    }
    const double last_rz = dots.x;
    const double alpha = last_rz / cub_grid_all_reduce<Threads, Size>(curvature, plus{}, 0.0, &partials[gridDim.x].x);
    dots = set_residual([&](int i) { return s.x[i] += alpha * s.p[i], s.r[i] - alpha * s.q[i]; });
    beta = dots.x / last_rz;
    cuda::std::swap(s.p, s.last_p);
  }
}

// A chain with a hub: the first row touches every unknown.
support::csr_matrix hub_matrix(int rows) {
  std::vector<support::matrix_entry> entries{{0, 0, 1}};
  for (int row = 1; row < rows; ++row) {
    const double spoke = -1e-3 / rows;
    entries.insert(entries.end(), {{row, row, 2.001}, {row, 0, spoke}, {0, row, spoke}});
    if (row > 1) entries.insert(entries.end(), {{row, row - 1, -1}, {row - 1, row, -1}});
  }
  return support::from_entries(rows, rows, std::move(entries));
}

// Every solver takes the same number of steps, and must reach about the residual that ours does.
void solver_rows(report& out, const std::string& name, support::csr_matrix matrix, int steps) {
  const support::linear_system system(std::move(matrix));
  const support::solver_state state(system);
  const solver_view view = state.view(0, steps);
  const int lanes = solver::lanes_for(view, state.longest_row());
  const gf::segment_plan plan(gf::offsets(view.offsets, view.rows), view.entries);
  const gf::workspace workspace;
  const support::stream stream;
  double reached = 0;
  const auto measure = [&](const std::string& who, const auto& solve) {
    support::check(cudaMemsetAsync(view.x, 0xff, view.rows * sizeof(double), stream));
    solve();
    const double residual = system.relative_residual(state.solution());
    if (reached == 0) reached = residual;
    support::expect(residual < 1 && std::abs(std::log10(residual / reached)) < 0.5,
                    support::format("%s reached a residual of %g on %s; ours reached %g", who.c_str(), residual,
                                    name.c_str(), reached));
    return entry{who, support::time_on(stream, solve, 3).per(steps)};
  };
  const auto sample = [&](const char* who, int with_lanes) {
    return measure(who, [&] { solver::solve(view, plan.ref(), with_lanes, workspace, stream).check(); });
  };
  const support::timing ours = sample("ours", lanes).time;
  support::expect(state.outcome().steps == steps, "the solver stopped early on " + name);

#ifdef GRIDFOLD_BENCH_HAS_CUSPARSE
  const library_solver library(view, stream);
  const support::graph replay(stream, [&] { library.enqueue(); });
  out.add(name, ours, {measure("cuSPARSE + cuBLAS in a graph", [&] { replay.launch(); })});
#else
  out.skip(name + " against cuSPARSE + cuBLAS", "this toolkit does not have them");
#endif

  out.add(name, ours, {lanes == 0 ? sample("our product by rows", 1) : sample("our product by a plan", 0)});
  if (lanes == 0) return; // the kernel on CUB has no plan, so it would be another algorithm

  const support::device_array<double2> partials(1 << 14);
  std::vector<entry> twins;
  const auto twin = [&](auto threads) {
    const auto options =
        gf::launch_options{}.stream(stream).threads(threads).work_items(std::int64_t{view.rows} * lanes);
    const auto time = [&](auto size, const gf::launch_options& shaped) {
      const auto kernel =
          lanes == 1 ? cub_conjugate_gradient<1, threads, size> : cub_conjugate_gradient<16, threads, size>;
      twins.push_back(measure("the same kernel on CUB",
                              [&] { gf::launch_persistent(kernel, shaped, view, partials.data()).check(); }));
    };
    time(std::integral_constant<grid_size, grid_size::any>{}, options);
    time(std::integral_constant<grid_size, grid_size::small>{},
         gf::launch_options(options).max_blocks(std::min<int>(threads, support::gpu().multiProcessorCount)));
  };
  twin(std::integral_constant<int, 128>{});
  twin(std::integral_constant<int, 256>{});
  twin(std::integral_constant<int, 512>{});
  twin(std::integral_constant<int, 1024>{});
  out.add(name, ours, twins);
}

void solvers(report& out) {
  if (out.matrix.empty()) {
    out.skip("a real matrix", "give one with --matrix");
  } else {
    solver_rows(out, std::filesystem::path(out.matrix).stem(), support::read_matrix_market(out.matrix), 200);
  }
  for (const int side : {64, 128, 180})
    solver_rows(out, support::format("Poisson %d^2", side), support::poisson(side, 2), 100);
  for (const int side : {32, 64, 128, 256})
    solver_rows(out, support::format("Poisson %d^3", side), support::poisson(side, 3), 50);
  solver_rows(out, "a chain of 2^16 with a hub", hub_matrix(1 << 16), 20);
}

const registration suite("solver", solvers);

} // namespace
} // namespace bench
