// Ways to do one job, each of which is checked and then timed in a graph.
#pragma once

#include "bench.hpp"

#include <gridfold/gridfold.cuh>
#include <support/graph_timing.cuh>
#include <support/values.hpp>

#include <cmath>

namespace bench {

namespace gf = gridfold;
namespace cg = cooperative_groups;

// Each way leaves its results in out(). They must be those that are expected, to within a share of the largest. If none
// are given, the first way's are.
template <class T>
class contest {
 public:
  contest(std::size_t results, double tolerance, int calls = 10)
      : out_(results), tolerance_(tolerance), calls_(calls) {}

  void expect(std::vector<double> results) { expected_ = std::move(results); }

  [[nodiscard]] T* out() const { return out_.data(); }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] gf::launch_options options() const { return gf::launch_options{}.stream(stream_); }
  void zero() const { support::check(cudaMemsetAsync(out(), 0, out_.size() * sizeof(T), stream_)); }

  // The first `results` of the outputs count, or all of them.
  template <class Launch>
  entry operator()(const std::string& name, const Launch& launch, std::size_t results = 0) {
    support::check(cudaMemsetAsync(out(), 0x7b, out_.size() * sizeof(T), stream_));
    launch();
    const std::vector<T> found = out_.read(0, results > 0 ? results : out_.size());
    if (expected_.empty()) expected_.assign(found.begin(), found.end());
    double largest = 0;
    for (const double value : expected_) largest = std::max(largest, std::abs(value));
    for (std::size_t k = 0; k < found.size(); ++k)
      support::expect_near(found[k], expected_[k], tolerance_ * largest, name.c_str());
    return {name, support::time_in_graph(stream_, calls_, [&](int) { launch(); }, 7)};
  }

 private:
  support::stream stream_;
  support::device_array<T> out_;
  std::vector<double> expected_;
  double tolerance_;
  int calls_;
};

} // namespace bench
