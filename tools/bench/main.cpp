// Checks, then times, each of gridfold's jobs beside its best peer.
#include "bench.hpp"

#include <cub/version.cuh>
#include <support/new_file.hpp>

#include <algorithm>
#include <optional>
#include <set>

namespace {

void print_usage() {
  std::puts(
      "Usage: gridfold-bench [SUITE...] [--json FILE] [--matrix FILE.mtx] [--product FILE.mtx]...\n\n"
      "Checks, then times, each job beside its best peer. The ratio is the peer's time over ours.\n"
      "  --json FILE     also write the rows as JSON, to a new file\n"
      "  --matrix FILE   add this symmetric positive definite matrix to the solver suite\n"
      "  --product FILE  add this square matrix to the sparse suite\n"
      "\nSuites (default: all):");
  for (const bench::suite& suite : bench::suites()) std::printf("  %s\n", suite.name.c_str());
}

} // namespace

int main(int argc, char** argv) {
  return support::run("gridfold-bench", [&] {
    bench::report report;
    std::optional<support::new_file> json;
    std::set<std::string> chosen;
    for (support::arguments args(argc, argv); !args.empty();) {
      if (args.flag("--help")) {
        print_usage();
        return;
      }
      if (args.flag("--json")) {
        json.emplace(args.text());
      } else if (args.flag("--matrix")) {
        report.matrix = args.text();
      } else if (args.flag("--product")) {
        report.products.push_back(args.text());
      } else {
        const std::string name = *chosen.insert(args.positional()).first;
        const auto& all = bench::suites();
        support::expect(std::any_of(all.begin(), all.end(), [&](const auto& suite) { return suite.name == name; }),
                        "there is no suite '" + name + "'; try --help");
      }
    }

    support::require_gpu();
    std::printf("%s, CUDA %d.%d, CUB %d.%d.%d\n", support::gpu().name, CUDART_VERSION / 1000,
                CUDART_VERSION % 1000 / 10, CUB_MAJOR_VERSION, CUB_MINOR_VERSION, CUB_SUBMINOR_VERSION);
    for (const bench::suite& suite : bench::suites()) {
      report.suite = suite.name;
      if (chosen.empty() || chosen.count(suite.name) != 0) suite.run(report);
    }
    if (json) json->write(report.json(support::gpu().name, CUB_VERSION));
  });
}
