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

struct row {
  std::string suite, job;
  support::timing ours;
  entry peer;
  std::string note;

  [[nodiscard]] double ratio() const { return peer.time.microseconds / ours.microseconds; }
};

class report {
 public:
  std::string suite;                 // the one that is running
  std::string matrix;                // a Matrix Market file for the solver suite, if any
  std::vector<std::string> products; // those for the sparse suite

  // Adds and prints a row against the fastest of the peers.
  void add(const std::string& job, support::timing ours, const std::vector<entry>& peers, const std::string& note = "");
  // Adds the worst, the tenth percentile and the median of a sweep's rows, each of which names its shape in its note.
  void add_spread(const std::string& job, std::vector<row> shapes);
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
