// Jacobi-preconditioned conjugate gradient as one persistent kernel. The dot products and the stopping test stay on
// the device, and a step takes two grid-wide reductions and no other barrier.
#pragma once

#include <gridfold/gridfold.cuh>
#include <support/solver_state.cuh>

namespace solver {

namespace gf = gridfold;
namespace cg = cooperative_groups;
using support::solver_end;
using support::solver_view;

// The product is a segmented reduction over the plan's rows. With Lanes, that many threads share each row instead, and
// the first of them owns that row of every vector.
template <int Lanes = 0>
__global__ void __launch_bounds__(1024)
    conjugate_gradient(solver_view s, gf::segment_plan_ref rows, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto tile = cg::tiled_partition<Lanes == 0 ? 1 : Lanes>(cg::this_thread_block());
  const int first = static_cast<int>(grid.thread_rank() / tile.size());
  const int stride = static_cast<int>(grid.num_threads() / tile.size());
  const bool owner = tile.thread_rank() == 0;

  // Stores the residual r and z = r / diagonal, and gives r.z and r.r. The barrier publishes z.
  const auto set_residual = [&](auto residual_of) {
    double2 dots{};
    for (int i = first; owner && i < s.rows; i += stride) {
      const double r = residual_of(i), z = r * s.inverse_diagonal[i];
      s.r[i] = r, s.z[i] = z;
      dots.x += r * z, dots.y += r * r;
    }
    return gf::all_reduce(grid, dots, gf::sum{}, ws);
  };

  double2 dots = set_residual([&](int i) { return s.x[i] = s.last_p[i] = 0, s.b[i]; });
  const double goal = dots.y * s.tolerance * s.tolerance;
  double beta = 0;
  support::solver_outcome outcome{0, solver_end::converged};
  for (; !(dots.y <= goal); ++outcome.steps) {
    // q = A p. Computing p = z + beta p where it is needed saves a barrier.
    double curvature = 0;
    const auto direction = [&](int i) { return s.z[i] + beta * s.last_p[i]; };
    const auto term = [&](std::int64_t k) { return s.values[k] * direction(s.indices[k]); };
    const auto set_row = [&](std::int64_t i, double q) {
      curvature += (s.p[i] = direction(static_cast<int>(i))) * (s.q[i] = q);
    };
    if constexpr (Lanes == 0) {
      gf::segmented_reduce(grid, gf::generate(s.entries, term), rows, gf::sum{}, set_row, ws, gf::relaxed);
      curvature = gf::all_reduce(grid, curvature, gf::sum{}, ws); // the barrier publishes p and q
    } else {
      for (int i = first; i < s.rows; i += stride) {
        double q = 0;
        for (int k = s.offsets[i] + static_cast<int>(tile.thread_rank()); k < s.offsets[i + 1]; k += Lanes)
          q += term(k);
        if (const auto total = gf::reduce(tile, q, gf::sum{})) set_row(i, *total);
      }
      curvature = gf::all_reduce(grid, curvature, gf::sum{}, ws, gf::relaxed); // owners read only their rows
    }
    if (!(curvature > 0) || outcome.steps == s.max_steps) {
      outcome.end = curvature > 0 ? solver_end::out_of_steps : solver_end::not_positive_definite;
      break;
    }

    const double last_rz = dots.x, alpha = last_rz / curvature;
    dots = set_residual([&](int i) { return s.x[i] += alpha * s.p[i], s.r[i] - alpha * s.q[i]; });
    beta = dots.x / last_rz;
    cuda::std::swap(s.p, s.last_p);
  }
  if (grid.thread_rank() == 0) *s.outcome = outcome;
}

// The threads per row that suit the matrix, or 0 if its rows are so unequal that the product needs the plan.
inline int lanes_for(const solver_view& s, int longest_row) {
  const int mean_row = s.entries / s.rows;
  const int lanes = mean_row < 12 ? 1 : 16;
  return longest_row / lanes > 64 + 4 * mean_row / lanes ? 0 : lanes;
}

inline gf::status solve(const solver_view& s, gf::segment_plan_ref rows, int lanes, gf::workspace_ref ws,
                        cudaStream_t stream = nullptr) {
  gf::launch_options options;
  options.stream(stream).work_items(lanes == 0 ? s.entries / 2 : std::int64_t{s.rows} * lanes);
  const auto by_lanes = lanes == 1 ? conjugate_gradient<1> : conjugate_gradient<16>;
  return gf::launch_persistent(lanes == 0 ? conjugate_gradient<> : by_lanes, options, s, rows, ws);
}

} // namespace solver
