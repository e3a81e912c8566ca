#include "measure.hpp"

#include <gridfold/launch/workspace.cuh>
#include <support/graph_timing.cuh>
#include <support/timing.cuh>

#include <algorithm>
#include <cmath>

namespace compare {

std::map<std::string, method_set>& method_sets() {
  static std::map<std::string, method_set> sets;
  return sets;
}

namespace {

// The first `count` items, with their right answers.
class problem {
 public:
  problem(const settings& chosen, const dataset& data, const method_set& methods, std::int64_t count)
      : methods_(methods),
        count_(count),
        segmented_(!chosen.segments.empty()),
        host_offsets_(segmented_ ? make_offsets(chosen, data, count) : std::vector<int>()),
        offsets_(host_offsets_),
        out_(results() * methods.result_bytes),
        bytes_moved_(
            static_cast<double>(count * data.type->bytes + (segmented_ ? results() * (4 + methods.result_bytes) : 0))) {
    for (std::size_t s = 0; s < results(); ++s) {
      expected_.push_back(
          exact_answer(data, chosen.op, segmented_ ? host_offsets_[s] : 0, segmented_ ? host_offsets_[s + 1] : count));
    }
  }

  // `shared` has the parts of the job that do not depend on the problem.
  [[nodiscard]] measurement run(const method& how, job shared, int threads) const {
    shared.count = count_;
    shared.offsets = offsets_.data();
    shared.segments = static_cast<int>(results());
    shared.out = out_.data();
    shared.threads = threads;
    const auto once = [&] { how.run(shared); };

    measurement row;
    row.method = how.name;
    row.size = count_;
    row.threads = threads;
    const std::vector<answer> found = answers(shared, once);
    if (!found.empty()) row.result = found[0];
    for (std::size_t s = 0; s < found.size(); ++s)
      row.error = std::max(row.error, error_between(found[s], expected_[s]));
    row.repeats = true;
    for (int again = 0; again < 5 && row.repeats; ++again) {
      const auto same = [](const answer& a, const answer& b) {
        return error_between(a, b) == 0 && std::signbit(a.value) == std::signbit(b.value);
      };
      row.repeats = std::equal(found.begin(), found.end(), answers(shared, once).begin(), same);
    }

    const double rough = support::time_on(shared.stream, once, 1).microseconds;
    const int calls = static_cast<int>(std::clamp(2000 / rough, 1.0, 100.0));
    const auto captured = [&](int call) {
      once();
      if (is_child_program() && call == calls - 1) add_closing_node(shared);
    };
    row.microseconds = rough > 2000 ? rough : support::time_in_graph(shared.stream, calls, captured, 5).microseconds;
    row.gigabytes_per_second = bytes_moved_ * 1e-3 / row.microseconds;
    return row;
  }

 private:
  [[nodiscard]] std::size_t results() const { return segmented_ ? host_offsets_.size() - 1 : 1; }

  // A graph does not wait for the children of its last node.
  static void add_closing_node(const job& shared) {
    auto* scratch = static_cast<char*>(shared.cub_scratch);
    support::check(cudaMemcpyAsync(scratch, scratch + 4, 4, cudaMemcpyDeviceToDevice, shared.stream));
  }

  // The output is poisoned first, so that a method that does nothing shows as wrong.
  template <class Once>
  [[nodiscard]] std::vector<answer> answers(const job& shared, const Once& once) const {
    support::check(cudaMemsetAsync(out_.data(), 0x7b, out_.size(), shared.stream));
    once();
    const std::vector<unsigned char> bytes = out_.read();
    std::vector<answer> found(results());
    for (std::size_t s = 0; s < found.size(); ++s) found[s] = methods_.decode(&bytes[s * methods_.result_bytes]);
    return found;
  }

  const method_set& methods_;
  std::int64_t count_;
  bool segmented_;
  std::vector<int> host_offsets_;
  support::device_array<int> offsets_;
  support::device_array<unsigned char> out_;
  double bytes_moved_;
  std::vector<answer> expected_;
};

} // namespace

std::vector<measurement> measure(const settings& chosen, const dataset& data, const method_set& methods) {
  std::vector<std::int64_t> sizes;
  for (std::int64_t size = 1 << 10; chosen.sweep && size < data.size(); size *= 4) sizes.push_back(size);
  sizes.push_back(data.size());
  const std::vector<int> block_sizes =
      chosen.sweep && chosen.threads == 0 ? std::vector<int>{0, 128, 256, 512, 1024} : std::vector<int>{chosen.threads};

  const support::device_array<unsigned char> items(data.bytes), cub_scratch(std::size_t{1} << 26);
  std::size_t workspace_bytes = gridfold::default_workspace_bytes();
  for (const int threads : block_sizes) {
    if (methods.workspace_bytes != nullptr && chosen.segments.empty())
      workspace_bytes =
          std::max(workspace_bytes, methods.workspace_bytes(thread_for_each(sizes.back(), threads).first));
  }
  const gridfold::workspace workspace(workspace_bytes);
  const support::stream stream;
  const job shared{items.data(), 0, nullptr, 0, nullptr, 0, workspace, cub_scratch.data(), cub_scratch.size(), stream};
  std::vector<measurement> rows;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    if (chosen.sweep) {
      std::fprintf(stderr, "%s %zu of %zu: %lld items\n", is_child_program() ? "child launches, size" : "size", k + 1,
                   sizes.size(), static_cast<long long>(sizes[k]));
    }
    const problem part(chosen, data, methods, sizes[k]);
    for (const method& how : chosen.segments.empty() ? methods.whole : methods.segmented) {
      for (const int threads : how.name == "CUB" ? std::vector<int>{0} : block_sizes)
        rows.push_back(part.run(how, shared, threads));
    }
  }
  return rows;
}

} // namespace compare
