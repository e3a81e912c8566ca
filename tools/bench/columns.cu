// Sums of a matrix's columns, beside a flat sum of the same items.
#include "arena.cuh"

#include <support/text.hpp>

#include <cmath>

namespace bench {
namespace {

constexpr int item_count = 1 << 26;

void columns(report& out) {
  const arena<float> data;
  const support::device_array<float> results(item_count);
  std::vector<float> host(item_count);
  support::check(cudaMemcpy(host.data(), data.data(), host.size() * sizeof(float), cudaMemcpyDeviceToHost));
  const support::timing flat = data.time(item_count, [&](int call) {
    gf::launch_reduce(gf::items(data.input(call, item_count), item_count), gf::sum{}, results.data(), data.workspace,
                      data.options())
        .check();
  });

  const auto add_row = [&](int columns, int pitch) {
    const int rows = item_count / pitch;
    const auto launch = [&](int call) {
      gf::launch_column_reduce(gf::matrix(data.input(call, item_count), rows, columns, pitch), gf::sum{},
                               results.data(), data.workspace, data.options())
          .check();
    };
    launch(0);
    std::vector<double> expected(columns);
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) expected[column] += host[row * pitch + column];
    }
    const std::vector<float> found = results.read(0, columns);
    for (int column = 0; column < columns; ++column) {
      if (!(std::abs(found[column] - expected[column]) <= 1e-4 * std::sqrt(rows)))
        throw std::runtime_error(support::format("a column's sum is %g, not %g", found[column], expected[column]));
    }
    out.add(support::format("columns of %d x %d%s", rows, columns, pitch != columns ? ", pitched" : ""),
            data.time(item_count, launch),
            {{"the flat sum's GB/s", {flat.microseconds * (rows + 1) * columns / item_count, 0}}});
  };
  for (const int columns : {3, 32, 100, 1001, 8192, 1 << 18, 1 << 22, 1 << 24}) add_row(columns, columns);
  add_row(1000, 1024);
}

const registration suite("column", columns);

} // namespace
} // namespace bench
