#include "bench.hpp"

#include <support/json.hpp>
#include <support/text.hpp>

#include <algorithm>
#include <cstdio>

namespace bench {

using support::format;
using support::json_string;

std::vector<suite>& suites() {
  static std::vector<suite> all;
  return all;
}

std::string size_name(long long count) {
  for (int power = 8; power < 62; ++power) {
    if (count == 1LL << power) return "2^" + std::to_string(power);
  }
  return std::to_string(count);
}

std::string gigabytes_per_second(double bytes, support::timing time) {
  return format("%.0f GB/s", bytes * 1e-3 / time.microseconds);
}

void report::add_spread(const std::string& job, std::vector<row> shapes) {
  std::sort(shapes.begin(), shapes.end(), [](const row& a, const row& b) { return a.ratio() < b.ratio(); });
  const auto add_one = [&](const char* which, const row& shape) {
    add(format("%s%s of %zu shapes", job.c_str(), which, shapes.size()), shape.ours, {shape.peer}, shape.note);
  };
  add_one("the worst", shapes.front());
  if (shapes.size() >= 20) add_one("the tenth percentile", shapes[shapes.size() / 10]);
  add_one("the median", shapes[shapes.size() / 2]);
}

void report::add(const std::string& job, support::timing ours, const std::vector<entry>& peers,
                 const std::string& note) {
  const auto faster = [](const entry& a, const entry& b) { return a.time.microseconds < b.time.microseconds; };
  if (rows_.empty() || rows_.back().suite != suite) {
    std::printf("\n%-44s %10s %10s %6s %6s  %s\n", suite.c_str(), "ours, us", "peer, us", "ratio", "spread",
                "best peer");
  }
  rows_.push_back({suite, job, ours, *std::min_element(peers.begin(), peers.end(), faster), note});
  const row& added = rows_.back();
  std::printf("%-44s %10.4g %10.4g %6.2f %5.1f%%  %s%s\n", job.c_str(), ours.microseconds, added.peer.time.microseconds,
              added.ratio(), 100 * std::max(ours.spread, added.peer.time.spread), added.peer.name.c_str(),
              note.empty() ? "" : ("; " + note).c_str());
}

void report::skip(const std::string& job, const std::string& why) {
  skipped_.push_back(job + ": " + why);
  std::printf("skipped: %s\n", skipped_.back().c_str());
}

std::string report::json(const std::string& card, int cub_version) const {
  std::string text = format("{\n \"card\": %s,\n \"cuda\": %d,\n \"cub\": %d,\n \"skipped\": [",
                            json_string(card).c_str(), CUDART_VERSION, cub_version);
  for (const std::string& job : skipped_) text += (&job == skipped_.data() ? "" : ", ") + json_string(job);
  text += "],\n \"rows\": [";
  for (const row& each : rows_) {
    text += format(
        "%s\n  {\"suite\": %s, \"job\": %s, \"ours_us\": %.5g, \"peer\": %s, \"peer_us\": %.5g, \"ratio\": %.3f, "
        "\"spread\": %.4f, \"note\": %s}",
        &each == rows_.data() ? "" : ",", json_string(each.suite).c_str(), json_string(each.job).c_str(),
        each.ours.microseconds, json_string(each.peer.name).c_str(), each.peer.time.microseconds, each.ratio(),
        std::max(each.ours.spread, each.peer.time.spread), json_string(each.note).c_str());
  }
  return text + "\n ]\n}\n";
}

} // namespace bench
