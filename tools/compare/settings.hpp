// The command line.
#pragma once

#include "dataset.hpp"

#include <support/program.hpp>

namespace compare {

struct settings {
  std::string file, op = "sum", format = "table", segments, bars, chart = "gridfold-compare.svg";
  const item_type* type = nullptr;
  std::int64_t size = -1;
  int threads = 0;
  bool sweep = false, help = false;
};

extern const char* const usage;

settings parse_settings(support::arguments args);

// The file or generated values, with the type and size asked for.
dataset load_data(const settings& chosen);

// The offsets that --segments asks for, over the first `count` items.
std::vector<int> make_offsets(const settings& chosen, const dataset& data, std::int64_t count);

} // namespace compare
