// PageRank as one persistent kernel: a sparse product by segments, then a grid reduction, until nothing changes.
#include <gridfold/gridfold.cuh>
#include <support/matrix_market.hpp>
#include <support/timing.cuh>
#include <support/values.hpp>

#include <algorithm>

namespace gf = gridfold;
namespace cg = cooperative_groups;

constexpr double damping = 0.85;
constexpr double tolerance = 1e-10;

struct link_graph {
  int vertices, links;
  gf::segment_plan_ref rows; // of `sources`
  const int* sources;        // row v lists the vertices that link to v
  const double* share;       // 1 / the links out of a vertex, or 0 if it has none
};

__global__ void __launch_bounds__(1024)
    pagerank(link_graph g, double* rank, double* next, int* steps, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto start = [=](std::int64_t v) { return rank[v] = 1.0 / g.vertices, g.share[v] == 0 ? rank[v] : 0; };
  double stranded = gf::all_reduce(grid, gf::generate(g.vertices, start), gf::sum{}, ws); // the rank of dead ends
  int step = 0;
  for (double change = 1; change > tolerance; ++step) {
    const double base = (1 - damping + damping * stranded) / g.vertices;
    const auto inflow = gf::items(g.sources, g.links).map([=](int from) { return rank[from] * g.share[from]; });
    const auto store = [=](std::int64_t v, double total) { next[v] = base + damping * total; };
    gf::segmented_reduce(grid, inflow, g.rows, gf::sum{}, store, ws);

    const auto accept = [=](std::int64_t v) {
      const double moved = fabs(next[v] - cuda::std::exchange(rank[v], next[v]));
      return double2{moved, g.share[v] == 0 ? next[v] : 0};
    };
    const double2 totals = gf::all_reduce(grid, gf::generate(g.vertices, accept), gf::sum{}, ws);
    change = totals.x, stranded = totals.y;
  }
  if (grid.thread_rank() == 0) *steps = step;
}

namespace {

// The ranks must sum to 1, and one more step on the host must leave them as they are.
void check_ranks(support::csr_matrix graph, const std::vector<double>& share, const std::vector<double>& rank) {
  double total = 0, stranded = 0, change = 0;
  for (int v = 0; v < graph.rows; ++v) total += rank[v], stranded += share[v] == 0 ? rank[v] : 0;
  for (std::size_t k = 0; k < graph.values.size(); ++k) graph.values[k] = share[graph.indices[k]];
  const std::vector<double> inflow = graph.times(rank);
  for (int v = 0; v < graph.rows; ++v)
    change += std::abs((1 - damping + damping * stranded) / graph.rows + damping * inflow[v] - rank[v]);
  support::expect_near(total, 1, 1e-9, "the total rank");
  support::expect_near(change, 0, 2 * tolerance, "one more step's change");
}

} // namespace

int main(int argc, char** argv) {
  return support::run("pagerank", [&] {
    support::arguments args(argc, argv);
    if (args.flag("--help")) {
      std::puts(
          "Usage: pagerank [GRAPH.mtx]\n\nEntry (i, j) is a link from j to i. The default is a generated power-law "
          "graph.");
      return;
    }
    const support::csr_matrix graph =
        args.empty() ? support::power_law_graph(200000) : support::read_matrix_market(args.positional());
    support::expect(args.empty(), "give one graph; try --help");
    support::expect(graph.rows == graph.columns && graph.rows > 0, "a graph's matrix must be square, and not empty");
    support::require_gpu();
    std::vector<double> share(graph.rows);
    for (const int from : graph.indices) ++share[from];
    for (double& links : share) links = links > 0 ? 1 / links : 0;

    const support::device_array<int> offsets(graph.offsets), sources(graph.indices), steps(1);
    const support::device_array<double> shares(share), rank(graph.rows), next(graph.rows);
    const int links = graph.offsets.back();
    const gf::segment_plan plan(gf::offsets(offsets.data(), graph.rows), links);
    const link_graph g{graph.rows, links, plan.ref(), sources.data(), shares.data()};
    const gf::workspace ws;
    const support::timing time = support::time_on(
        nullptr,
        [&] {
          gf::launch_persistent(pagerank, gf::launch_options{}.work_items(g.links / 2), g, rank.data(), next.data(),
                                steps.data(), ws)
              .check();
        },
        3);

    const std::vector<double> found = rank.read();
    check_ranks(graph, share, found);
    const auto top = std::max_element(found.begin(), found.end());
    std::printf("%d vertices, %d links: %d steps of %.1f us. Vertex %td ranks first, with %.4g\n", g.vertices, g.links,
                steps.at(0), time.microseconds / steps.at(0), top - found.begin() + 1, *top);
  });
}
