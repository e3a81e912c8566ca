#include "report.hpp"

#include <support/json.hpp>
#include <support/program.hpp>
#include <support/text.hpp>

#include <cmath>
#include <sstream>

namespace compare {

using support::format;

namespace {

std::string number(long double value, int digits) { return std::isnan(value) ? "nan" : format("%.*Lg", digits, value); }

// JSON has no infinity or NaN, so those are strings.
std::string json_number(long double value, int digits) {
  return std::isfinite(value) ? number(value, digits) : support::json_string(number(value, digits));
}

} // namespace

std::string as_table(const std::vector<measurement>& rows, int digits) {
  std::string text = format("%-20s %11s %7s %26s %9s %9s %10s %8s %7s\n", "method", "items", "threads", "result",
                            "error", "same bits", "time, us", "GB/s", "vs CUB");
  for (const measurement& row : rows) {
    const std::string result =
        number(row.result.value, digits) + (row.result.index >= 0 ? " at " + std::to_string(row.result.index) : "");
    text += format("%-20s %11lld %7s %26s %9.2g %9s %10.2f %8.1f %7.3f\n", row.method.c_str(),
                   static_cast<long long>(row.size), row.threads > 0 ? std::to_string(row.threads).c_str() : "auto",
                   result.c_str(), row.error, row.repeats ? "yes" : "no", row.microseconds, row.gigabytes_per_second,
                   row.ratio_to_cub);
  }
  return text;
}

std::string as_csv(const std::vector<measurement>& rows, int digits) {
  std::string text = "method,items,threads,result,index,error,same_bits,microseconds,gb_per_s,ratio_to_cub\n";
  for (const measurement& row : rows) {
    text +=
        format("%s,%lld,%d,%s,%lld,%g,%s,%g,%g,%g\n", row.method.c_str(), static_cast<long long>(row.size), row.threads,
               number(row.result.value, digits).c_str(), static_cast<long long>(row.result.index), row.error,
               row.repeats ? "true" : "false", row.microseconds, row.gigabytes_per_second, row.ratio_to_cub);
  }
  return text;
}

std::vector<measurement> from_csv(const std::string& text) {
  std::vector<measurement> rows;
  std::istringstream lines(text);
  std::string line;
  for (std::getline(lines, line); std::getline(lines, line);) {
    std::vector<std::string> cells;
    std::istringstream fields(line);
    for (std::string cell; std::getline(fields, cell, ',');) cells.push_back(cell);
    support::expect(cells.size() == 10, "cannot read the row '" + line + "'");
    const auto real = [&](int k) { return static_cast<double>(std::stold(cells[k])); };
    rows.push_back({cells[0],
                    std::stoll(cells[1]),
                    std::stoi(cells[2]),
                    {std::stold(cells[3]), std::stoll(cells[4])},
                    real(5),
                    cells[6] == "true",
                    real(7),
                    real(8),
                    real(9)});
  }
  return rows;
}

std::string as_json(const std::vector<measurement>& rows, int digits, const std::string& title) {
  std::string text = "{\n \"title\": " + support::json_string(title) + ",\n \"rows\": [";
  for (const measurement& row : rows) {
    text += format(
        "%s\n  {\"method\": %s, \"items\": %lld, \"threads\": %d, \"result\": %s, \"index\": %lld, \"error\": %s, "
        "\"same_bits\": %s, \"microseconds\": %g, \"gb_per_s\": %g, \"ratio_to_cub\": %g}",
        &row == rows.data() ? "" : ",", support::json_string(row.method).c_str(), static_cast<long long>(row.size),
        row.threads, json_number(row.result.value, digits).c_str(), static_cast<long long>(row.result.index),
        json_number(row.error, 6).c_str(), row.repeats ? "true" : "false", row.microseconds, row.gigabytes_per_second,
        row.ratio_to_cub);
  }
  return text + "\n ]\n}\n";
}

} // namespace compare
