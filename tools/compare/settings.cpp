#include "settings.hpp"

#include <support/more_lengths.hpp>

#include <algorithm>
#include <climits>
#include <map>

namespace compare {

using support::expect;

const char* const usage = R"(Usage: gridfold-compare [FILE] [OPTIONS]

Runs every reduction method on the same data. For each it prints the result, its error against an exact host
reference, whether repeated runs give the same bits, the time, GB/s, and CUB's time over its own.

FILE is a NumPy .npy array or a Matrix Market file. Without one, the data is generated.

  --op OP          sum (default), exact_sum, minimum, maximum, arg_min or arg_max
  --type TYPE      float (default), double, half, int8 to int64 or uint8 to uint64; a file is converted to it
  --size N         the number of items, as 1000000 or 2^20 (default 2^21; of a file, its first N)
  --threads N      threads per block, a multiple of 32, for gridfold's methods (default: chosen)
  --segments WHAT  one result per segment: a length, uniform:MAX, power-law, or rows (of a Matrix Market FILE)
  --format FORMAT  table (default), csv or json; --csv and --json are short for those
  --sweep          run over sizes up to --size (default 2^26) and over block sizes, and draw a chart
  --bars FILE      measure nothing, and draw the ratios in FILE: lines of a label, a tab and a number, under headings
  --chart FILE     where those two draw, as SVG (default gridfold-compare.svg); it must not exist yet
  --help
)";

namespace {

std::string parse_op(const std::string& word) {
  const std::map<std::string, std::string> other_names = {
      {"min", "minimum"}, {"max", "maximum"}, {"argmin", "arg_min"}, {"argmax", "arg_max"}};
  for (const auto& [other, name] : other_names) {
    if (word == other || word == name) return name;
  }
  expect(word == "sum" || word == "exact_sum",
         "there is no operator '" + word + "'; choose from sum, exact_sum, minimum, maximum, arg_min, arg_max");
  return word;
}

} // namespace

settings parse_settings(support::arguments args) {
  settings chosen;
  bool has_chart = false;
  while (!args.empty()) {
    if (args.flag("--help") || args.flag("-h")) {
      chosen.help = true;
    } else if (args.flag("--op")) {
      chosen.op = parse_op(args.text());
    } else if (args.flag("--type")) {
      chosen.type = &find_type(args.text());
    } else if (args.flag("--size")) {
      chosen.size = args.integer(0, std::int64_t{1} << 40);
    } else if (args.flag("--threads")) {
      chosen.threads = static_cast<int>(args.integer(32, 1024));
      expect(chosen.threads % 32 == 0, "--threads must be a multiple of 32");
    } else if (args.flag("--segments")) {
      chosen.segments = args.text();
      expect(!chosen.segments.empty(), "--segments needs a value");
    } else if (args.flag("--format")) {
      chosen.format = args.text();
    } else if (args.flag("--csv")) {
      chosen.format = "csv";
    } else if (args.flag("--json")) {
      chosen.format = "json";
    } else if (args.flag("--sweep")) {
      chosen.sweep = true;
    } else if (args.flag("--bars")) {
      chosen.bars = args.text();
    } else if (args.flag("--chart")) {
      chosen.chart = args.text();
      has_chart = true;
    } else {
      const std::string file = args.positional();
      expect(chosen.file.empty(), "give one file, not both " + chosen.file + " and " + file);
      chosen.file = file;
    }
  }
  expect(chosen.format == "table" || chosen.format == "csv" || chosen.format == "json",
         "there is no format '" + chosen.format + "'; choose from table, csv, json");
  expect(chosen.sweep || !chosen.bars.empty() || !has_chart, "--chart goes with --sweep or --bars");
  return chosen;
}

dataset load_data(const settings& chosen) {
  if (chosen.file.empty()) {
    const std::int64_t usual = chosen.sweep ? 1 << 26 : 1 << 21;
    return generate(chosen.type != nullptr ? *chosen.type : find_type("float"), chosen.size >= 0 ? chosen.size : usual);
  }
  dataset data = read_dataset(chosen.file);
  expect(chosen.size <= data.size(), "--size is " + std::to_string(chosen.size) + ", but " + chosen.file +
                                         " has only " + std::to_string(data.size()) + " items");
  if (chosen.size >= 0) data.bytes.resize(chosen.size * data.type->bytes);
  return chosen.type != nullptr ? data.converted(*chosen.type) : data;
}

std::vector<int> make_offsets(const settings& chosen, const dataset& data, std::int64_t count) {
  const std::string& what = chosen.segments;
  expect(count <= INT_MAX, "--segments takes at most 2^31 - 1 items");
  const int items = static_cast<int>(count);
  if (what == "rows") {
    expect(!data.rows.empty(), "--segments rows needs a Matrix Market file");
    std::vector<int> offsets(data.rows.begin(), std::upper_bound(data.rows.begin(), data.rows.end(), items));
    if (offsets.back() < items) offsets.push_back(items);
    return offsets;
  }
  if (what == "power-law") return support::offsets_for(items, support::power_law_length);
  const bool uniform = what.rfind("uniform:", 0) == 0;
  const std::int64_t length = support::arguments::parse_integer("--segments, unless it is rows or power-law,",
                                                                what.substr(uniform ? 8 : 0), 1, INT_MAX);
  return support::offsets_for(
      items, [=](std::int64_t segment) { return uniform ? support::uniform_length(segment, length) : length; });
}

} // namespace compare
