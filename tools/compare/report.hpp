// What was measured, as a table, CSV, JSON or a chart.
#pragma once

#include "reference.hpp"

namespace compare {

struct measurement {
  std::string method;
  std::int64_t size = 0;
  int threads = 0;  // zero if chosen
  answer result;    // the first segment's
  double error = 0; // the largest over the segments
  bool repeats = false;
  double microseconds = 0, gigabytes_per_second = 0;
  double ratio_to_cub = 0; // CUB's time over this one's
};

// Each format prints results with this many significant digits.
std::string as_table(const std::vector<measurement>& rows, int digits);
std::string as_csv(const std::vector<measurement>& rows, int digits);
std::string as_json(const std::vector<measurement>& rows, int digits, const std::string& title);

// Reads what as_csv wrote.
std::vector<measurement> from_csv(const std::string& text);

// Time against size, with a line for each method at its best block size.
std::string as_chart(const std::vector<measurement>& rows, const std::string& title);

// A bar for each line that has a label, a tab and a ratio. Any other line is a heading.
std::string as_bars(const std::string& lines);

} // namespace compare
