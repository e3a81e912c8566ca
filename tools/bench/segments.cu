// Segments and columns, beside CUB and beside a flat sum of the same items.
#include "arena.cuh"

#include <cub/device/device_segmented_reduce.cuh>
#include <support/graph_timing.cuh>
#include <support/more_lengths.hpp>
#include <support/text.hpp>

#include <functional>

namespace bench {
namespace {

using length_of = std::function<std::int64_t(std::int64_t)>;
constexpr int item_count = 1 << 26;

class segment_bench {
 public:
  explicit segment_bench(report& out)
      : out_(out), items_(data_.input(0, item_count)), host_(item_count), results_(2 * std::size_t{item_count}) {
    support::check(cudaMemcpy(host_.data(), items_, host_.size() * sizeof(float), cudaMemcpyDeviceToHost));
    const support::timing flat = data_.time(item_count, [&](int call) {
      gf::launch_reduce(input(call, item_count), gf::sum{}, results_.data(), data_.workspace, data_.options()).check();
    });
    flat_bytes_per_us_ = 4.0 * item_count / flat.microseconds;
  }

  void by_offsets(const std::string& name, const length_of& length, int count = item_count, target small_aim = {}) {
    const std::vector<int> host = support::offsets_for(count, length);
    const support::device_array<int> offsets(host);
    const int segments = static_cast<int>(host.size()) - 1;
    const support::timing ours = time_ours(host, gf::offsets(offsets.data(), segments), gf::sum{});
    const entry peer = cub_by_offsets(host, offsets.data());
    if (count < item_count) {
      out_.add("offsets, " + name, ours, {peer}, small_aim);
      return;
    }
    const double bytes = 4.0 * count + 8.0 * segments;
    out_.add("offsets, " + name, ours, {peer}, {0.95, 0}, gigabytes_per_second(bytes, ours));
    add_against_flat("offsets, " + name, ours, bytes, {0.6, 0.85});
  }

  void by_fixed_length(int length) {
    const std::vector<int> host =
        support::offsets_for(item_count / length * length, [&](std::int64_t) { return length; });
    const int segments = static_cast<int>(host.size()) - 1;
    const std::string job = "fixed length " + size_name(length);
    const support::timing ours = time_ours(host, gf::fixed_length(length), gf::sum{});
#if CUB_VERSION >= 300200
    out_.add(job, ours,
             {{"CUB's fixed-size call", time_cub(host,
                                                 [&](void* scratch, std::size_t& bytes, const float* in) {
                                                   return cub::DeviceSegmentedReduce::Sum(scratch, bytes, in,
                                                                                          results_.data(), segments,
                                                                                          length, data_.stream);
                                                 })}},
             {0.95, 0});
#else
    out_.skip(job + " against CUB", "its fixed-size call needs CCCL 3.2");
#endif
    add_against_flat(job, ours, 4.0 * host.back() + 4.0 * segments, {0, 0.9});
  }

  // The same segments as keys, as spans, and summed exactly.
  void other_forms(const std::string& name, const length_of& length) {
    const std::vector<int> host = support::offsets_for(item_count, length);
    const int segments = static_cast<int>(host.size()) - 1;
    std::vector<int> host_keys(item_count);
    for (int s = 0; s < segments; ++s) {
      std::fill(host_keys.begin() + host[s], host_keys.begin() + host[s + 1], s);
    }
    const support::device_array<int> offsets(host), keys(host_keys), lengths(support::lengths_between(host)),
        unique_keys(segments + 1);
    out_.add("sorted keys, " + name, time_ours(host, gf::sorted_keys(keys.data(), segments), gf::sum{}),
             {{"cub ReduceByKey", time_cub(host, [&](void* scratch, std::size_t& bytes, const float* in) {
                 return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.data(), unique_keys.data(), in,
                                                       results_.data(), unique_keys.data() + segments,
                                                       cuda::std::plus<>{}, item_count, data_.stream);
               })}});
    out_.add("spans, " + name, time_ours(host, gf::spans(offsets.data(), lengths.data(), segments), gf::sum{}),
             {cub_by_offsets(host, offsets.data())});
    out_.add("exact_sum by offsets, " + name, time_ours(host, gf::offsets(offsets.data(), segments), gf::exact_sum{}),
             {{"gridfold sum", time_ours(host, gf::offsets(offsets.data(), segments), gf::sum{})}});
  }

  void columns(int columns, int pitch) {
    const int rows = item_count / pitch;
    const auto launch = [&](int call) {
      gf::launch_column_reduce(gf::matrix(data_.input(call, item_count), rows, columns, pitch), gf::sum{},
                               results_.data(), data_.workspace, data_.options())
          .check();
    };
    launch(0);
    std::vector<double> expected(columns);
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) expected[column] += host_[row * pitch + column];
    }
    const std::vector<float> found = results_.read(0, columns);
    for (int column = 0; column < columns; ++column) check_sum(found[column], expected[column], rows);
    add_against_flat(support::format("columns of %d x %d%s", rows, columns, pitch != columns ? ", pitched" : ""),
                     data_.time(item_count, launch), 4.0 * (rows + 1) * columns, {0.7, 0});
  }

 private:
  [[nodiscard]] auto input(int call, int count) const -> decltype(gf::items(static_cast<const float*>(nullptr), 0)) {
    return gf::items(data_.input(call, count), count);
  }

  static void check_sum(float found, double expected, int length) {
    if (std::abs(found - expected) <= 1e-4 * std::sqrt(length)) return;
    throw std::runtime_error(support::format("a sum of %d items is %g, not %g", length, found, expected));
  }

  template <class Call>
  support::timing checked_time(const std::vector<int>& offsets, int calls, const Call& call) const {
    support::check(cudaMemsetAsync(results_.data(), 0xff, (offsets.size() - 1) * sizeof(float), data_.stream));
    call(0);
    const std::vector<float> found = results_.read(0, offsets.size() - 1);
    for (std::size_t s = 0; s < found.size(); ++s) {
      double expected = 0;
      for (int k = offsets[s]; k < offsets[s + 1]; ++k) expected += host_[k];
      check_sum(found[s], expected, offsets[s + 1] - offsets[s]);
    }
    return support::time_in_graph(data_.stream, offsets.back() < item_count / 2 ? 200 : calls, call, 5);
  }

  template <class Segments, class Op>
  support::timing time_ours(const std::vector<int>& offsets, const Segments& segments, Op op) const {
    return checked_time(offsets, 8, [&](int call) {
      gf::launch_segmented_reduce(input(call, offsets.back()), segments, op, results_.data(), data_.workspace,
                                  data_.options())
          .check();
    });
  }

  // CUB takes tens of milliseconds on a million tiny segments, so it gets fewer calls there.
  template <class Call>
  support::timing time_cub(const std::vector<int>& offsets, const Call& cub_call) const {
    return checked_time(offsets, offsets.size() > (1 << 20) ? 2 : 8, [&](int call) {
      data_.cub([&](void* scratch, std::size_t& bytes) {
        return cub_call(scratch, bytes, data_.input(call, offsets.back()));
      });
    });
  }

  [[nodiscard]] entry cub_by_offsets(const std::vector<int>& host, int* offsets) const {
    const int segments = static_cast<int>(host.size()) - 1;
    return {"cub::DeviceSegmentedReduce", time_cub(host, [&](void* scratch, std::size_t& bytes, const float* in) {
              return cub::DeviceSegmentedReduce::Sum(scratch, bytes, in, results_.data(), segments, offsets,
                                                     offsets + 1, data_.stream);
            })};
  }

  void add_against_flat(const std::string& job, support::timing ours, double bytes, target aim) {
    out_.add(job, ours, {{"the flat sum's GB/s", {bytes / flat_bytes_per_us_, 0}}}, aim);
  }

  report& out_;
  arena<float> data_;
  const float* items_;
  std::vector<float> host_;
  support::device_array<float> results_;
  double flat_bytes_per_us_ = 0;
};

constexpr int lengths[] = {3, 16, 50, 300, 1000, 4096, 1 << 16, 1 << 22};

void segments(report& out) {
  segment_bench bench(out);
  for (const int length : lengths)
    bench.by_offsets("length " + size_name(length), [=](std::int64_t) { return length; });
  bench.by_offsets("uniform 1..299", [](std::int64_t s) { return support::uniform_length(s, 299); });
  bench.by_offsets("power law", support::power_law_length);
  bench.by_offsets("one giant + 50s", [](std::int64_t s) { return s == 0 ? item_count / 2 : 50; });
  bench.by_offsets("length 1 + i mod 8", [](std::int64_t s) { return 1 + s % 8; });
  bench.by_offsets("9 in 10 empty", [](std::int64_t s) { return support::hash(s, 1) % 10 == 0 ? 100 : 0; });
  bench.by_offsets("lengths rising from 1", [](std::int64_t s) { return s + 1; });
  bench.by_offsets("length 1800", [](std::int64_t) { return 1800; });
  bench.by_offsets("uniform 1..100000", [](std::int64_t s) { return support::uniform_length(s, 100000); });
  bench.by_offsets("power law x 500", [](std::int64_t s) { return 500 * support::power_law_length(s); });
  bench.by_offsets("3000s, then one of 250000", [](std::int64_t s) { return s < 22286 ? 3000 : item_count; });
  bench.by_offsets("128 of 4096", [](std::int64_t) { return 4096; }, 128 * 4096);
  bench.by_offsets("1000 bodies of up to 300", [](std::int64_t s) { return support::uniform_length(s, 300); }, 150000,
                   {1.0, 0});
  for (const int length : lengths) bench.by_fixed_length(length);
}

void segment_forms(report& out) {
  segment_bench bench(out);
  bench.other_forms("length 3", [](std::int64_t) { return 3; });
  bench.other_forms("uniform 1..299", [](std::int64_t s) { return support::uniform_length(s, 299); });
  bench.other_forms("power law", support::power_law_length);
  bench.other_forms("length 2^16", [](std::int64_t) { return 1 << 16; });
}

void columns(report& out) {
  segment_bench bench(out);
  for (const int columns : {3, 32, 100, 1001, 8192, 1 << 18, 1 << 22, 1 << 24}) bench.columns(columns, columns);
  bench.columns(1000, 1024);
}

const registration segment_suite("segment", segments);
const registration form_suite("segment-forms", segment_forms);
const registration column_suite("column", columns);

} // namespace
} // namespace bench
