// The benchmark's rows, and the list of suites that make them.
#pragma once

#include <support/timing.cuh>

#include <string>
#include <vector>

namespace bench {

// A time with a name: one peer's, or one of gridfold's.
struct entry {
  std::string name;
  support::timing time;
};

// The least ratio of the peer's time to ours that is required, and the one aimed at. Zero means none.
struct target {
  double must = 0;
  double goal = 0;
};

struct row {
  std::string suite, job;
  support::timing ours;
  entry peer;
  target aim;
  std::string note;

  [[nodiscard]] double ratio() const { return peer.time.microseconds / ours.microseconds; }
  // Ratios are judged as they are printed, to two decimals.
  [[nodiscard]] bool misses() const { return ratio() + 0.005 < aim.must; }
};

class report {
 public:
  std::string suite;                 // the one that is running
  std::string matrix;                // a Matrix Market file for the solver suite, if any
  std::vector<std::string> products; // those for the sparse suite

  // Adds and prints a row against the fastest of the peers.
  void add(const std::string& job, support::timing ours, const std::vector<entry>& peers, target aim = {},
           const std::string& note = "");
  void skip(const std::string& job, const std::string& why);

  [[nodiscard]] const std::vector<row>& rows() const { return rows_; }
  [[nodiscard]] std::string json(const std::string& card, int cub_version) const;

 private:
  std::vector<row> rows_;
  std::vector<std::string> skipped_;
};

struct suite {
  std::string name;
  void (*run)(report&);
};

std::vector<suite>& suites();

// Defining one at namespace scope adds a suite to the program.
struct registration {
  registration(const char* name, void (*run)(report&)) noexcept { suites().push_back({name, run}); }
};

// "2^20" for a power of two, and the digits otherwise.
std::string size_name(long long count);

std::string gigabytes_per_second(double bytes, support::timing time);

} // namespace bench
