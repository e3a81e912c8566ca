// gridfold-compare: every reduction method on the same data.
#include "measure.hpp"

#include <support/device.cuh>
#include <support/new_file.hpp>
#include <support/text.hpp>

#include <algorithm>
#include <optional>

namespace compare {
namespace {

// Puts each size's rows together, and compares each with CUB's.
void relate_to_cub(std::vector<measurement>& rows) {
  std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
    return std::pair(a.size, a.method == "CUB") < std::pair(b.size, b.method == "CUB");
  });
  double cub = 0;
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    if (row->method == "CUB") cub = row->microseconds;
    row->ratio_to_cub = cub / row->microseconds;
  }
}

// The digits that tell any two results apart.
int digits_for(const item_type& type) {
  if (type.kind != 'f') return 20;
  return type.bytes == 8 ? 17 : 9;
}

void run(const settings& chosen) {
  const dataset data = load_data(chosen);
  const std::string type = data.type->name;
  const auto methods = method_sets().find(type + " " + chosen.op);
  if (is_child_program()) {
    const bool known = methods != method_sets().end();
    if (!known) std::fputs("child launch: left out, since it is built only for float, double and int32\n", stderr);
    std::fputs(as_csv(known ? measure(chosen, data, methods->second) : std::vector<measurement>(), 21).c_str(), stdout);
    return;
  }

  support::expect(methods != method_sets().end(), chosen.op + " takes half, float and double, not " + type);
  const bool segmented = !chosen.segments.empty();
  const std::size_t segments = segmented ? make_offsets(chosen, data, data.size()).size() - 1 : 0;
  support::expect(!segmented || !methods->second.segmented.empty(),
                  "--segments takes sum, exact_sum and maximum, of float, double and int32");
  std::optional<support::new_file> chart;
  if (chosen.sweep) chart.emplace(chosen.chart);
  support::require_gpu();

  std::vector<measurement> rows = measure(chosen, data, methods->second);
  if (!segmented) {
    for (const measurement& row : measure_in_child_program(chosen, data)) rows.push_back(row);
  }
  relate_to_cub(rows);

  const std::string title = chosen.op + " of " + type +
                            (segmented ? support::format(" in %zu segments", segments) : "") + " on " +
                            support::gpu().name;
  const int digits = digits_for(*data.type);
  if (chosen.format == "table") {
    std::printf("%s\n%s", title.c_str(), as_table(rows, digits).c_str());
    if (segmented) std::puts("The result is the first segment's, and the error the largest of all.");
    if (chosen.op == "exact_sum") std::puts("CUB has no exact sum: its row is its plain one.");
  } else {
    std::fputs((chosen.format == "csv" ? as_csv(rows, digits) : as_json(rows, digits, title)).c_str(), stdout);
  }
  if (!chart) return;
  chart->write(as_chart(rows, title));
  std::fprintf(stderr, "The chart is in %s\n", chosen.chart.c_str());
}

} // namespace
} // namespace compare

int main(int argc, char** argv) {
  return support::run("gridfold-compare", [&] {
    const compare::settings chosen = compare::parse_settings({argc, argv});
    if (chosen.help) {
      std::fputs(compare::usage, stdout);
    } else if (!chosen.bars.empty()) {
      support::new_file(chosen.chart).write(compare::as_bars(support::read_file(chosen.bars)));
    } else {
      compare::run(chosen);
    }
  });
}
