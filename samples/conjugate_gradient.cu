// Solves A x = b on the GPU with one kernel launch. The kernel is in conjugate_gradient.cuh.
#include "conjugate_gradient.cuh"

#include <support/matrix_market.hpp>
#include <support/timing.cuh>

#include <cstring>

namespace {

constexpr const char* usage = R"(Usage: conjugate_gradient [MATRIX.mtx] [--poisson SIDE] [--max-steps N]

Solves A x = b, with b = A times ones, to a relative residual of 1e-8.
A is a symmetric positive definite Matrix Market file, or else the 3D Poisson problem of SIDE^3 points (default 48).
)";
constexpr double tolerance = 1e-8;

void solve(const support::linear_system& system, int max_steps) {
  const support::solver_state state(system);
  const support::solver_view view = state.view(tolerance, max_steps);
  const gridfold::workspace workspace;
  const gridfold::segment_plan plan(gridfold::offsets(view.offsets, view.rows), view.entries);
  const auto launch = [&] {
    solver::solve(view, plan.ref(), solver::lanes_for(view, state.longest_row()), workspace).check();
  };

  launch();
  const support::solver_outcome outcome = state.outcome();
  const std::vector<double> x = state.solution();
  const double residual = system.relative_residual(x);
  support::expect(outcome.end != support::solver_end::not_positive_definite,
                  "the matrix is not positive definite: step " + std::to_string(outcome.steps + 1) +
                      " found a direction p with p.Ap <= 0");
  std::printf("iterations:        %d\nrelative residual: %.3g (recomputed on the host)\n", outcome.steps, residual);
  support::expect(outcome.end == support::solver_end::converged,
                  "no convergence: the matrix is ill-conditioned or not positive definite, or --max-steps is too low");
  support::expect(residual <= 10 * tolerance, "rounding has led the solver astray: the matrix is too ill-conditioned");
  if constexpr (support::is_emulated) {
    std::printf("ran on:            %s, untimed\n", support::gpu().name);
    return;
  }

  const support::timing time = support::time_on(nullptr, launch, 3);
  std::printf("time per step:     %.2f us on %s\n", time.microseconds / outcome.steps, support::gpu().name);
  support::expect(std::memcmp(x.data(), state.solution().data(), x.size() * sizeof(double)) == 0,
                  "a second run gave other bits");
  std::printf("repeated runs:     the same bits\n");
}

} // namespace

int main(int argc, char** argv) {
  return support::run("conjugate_gradient", [&] {
    std::string path;
    int side = 0;
    int max_steps = 100000;
    for (support::arguments args(argc, argv); !args.empty();) {
      if (args.flag("--help")) {
        std::fputs(usage, stdout);
        return;
      }
      if (args.flag("--max-steps")) {
        max_steps = static_cast<int>(args.integer(1, 1 << 30));
        continue;
      }
      const bool chosen = side != 0 || !path.empty();
      if (args.flag("--poisson")) {
        side = static_cast<int>(args.integer(1, 512));
      } else {
        path = args.positional();
      }
      support::expect(!chosen, "give one matrix: a file, or --poisson");
    }
    const support::linear_system system(path.empty() ? support::poisson(side != 0 ? side : 48, 3)
                                                     : support::read_matrix_market(path));
    std::printf("matrix:            %s, %d rows, %zu entries\n", path.empty() ? "3D Poisson" : path.c_str(),
                system.matrix.rows, system.matrix.values.size());
    support::require_gpu();
    solve(system, max_steps);
  });
}
