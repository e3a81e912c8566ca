// What the suites of segments share: items, a check of every segment's sum, and the flat sum to compare with.
#pragma once

#include "arena.cuh"

#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <support/more_lengths.hpp>
#include <support/text.hpp>

#include <functional>

namespace bench {

using length_of = std::function<std::int64_t(std::int64_t)>;

// Offsets in device memory.
struct division {
  int* offsets;
  int segments, items;

  // What a sum reads and writes.
  [[nodiscard]] double bytes() const { return 4.0 * items + 8.0 * segments; }
};

class host_division {
 public:
  explicit host_division(std::vector<int> offsets) : host_(std::move(offsets)), device_(host_) {}
  host_division(int items, const length_of& length) : host_division(support::offsets_for(items, length)) {}

  [[nodiscard]] const std::vector<int>& offsets() const { return host_; }
  [[nodiscard]] division view() const { return {device_.data(), static_cast<int>(host_.size()) - 1, host_.back()}; }

 private:
  std::vector<int> host_;
  support::device_array<int> device_;
};

// sums[k] is the sum of the items before k.
static __global__ void count_wrong_sums(division parts, const double* sums, const float* found, int* wrong) {
  const int s = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (s >= parts.segments) return;
  const int first = parts.offsets[s], end = parts.offsets[s + 1];
  if (!(fabs(found[s] - (sums[end] - sums[first])) <= 1e-4 * sqrtf(end - first) + 1e-9)) atomicAdd(wrong, 1);
}

class segment_bench {
 public:
  static constexpr int item_count = 1 << 26;
  static constexpr int most = 2 * item_count; // items, and segments

  segment_bench() {
    support::fill(sums_.data(), sums_.size(), shifted{data.data()});
    add_up(sums_.data(), most + 1);
  }

  // Replaces each value with the sum up to and including it.
  void add_up(double* values, int count) const {
    data.cub([&](void* scratch, std::size_t& bytes) {
      return cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count, data.stream);
    });
    support::finish();
  }

  [[nodiscard]] auto input(int call, int count) const -> decltype(gf::items(static_cast<const float*>(nullptr), 0)) {
    return gf::items(data.input(call, count), count);
  }

  [[nodiscard]] support::timing time_flat(int count) const {
    return data.time(count, [&](int call) {
      gf::launch_reduce(input(call, count), gf::sum{}, results.data(), data.workspace, data.options()).check();
    });
  }

  [[nodiscard]] entry flat(double bytes) const {
    return {"the flat sum's GB/s", time_flat(item_count).per(4.0 * item_count / bytes)};
  }

  // call(0) must leave each segment's sum in `results`.
  template <class Call>
  support::timing checked_time(const division& parts, int calls, const Call& call) const {
    support::check(cudaMemsetAsync(results.data(), 0xff, parts.segments * sizeof(float), data.stream));
    call(0);
    count_wrong_sums<<<(parts.segments + 255) / 256, 256, 0, data.stream>>>(parts, sums_.data(), results.data(),
                                                                            wrong_.data());
    support::expect(wrong_.at(0) == 0, support::format("%d of %d sums are wrong", wrong_.at(0), parts.segments));
    return support::time_in_graph(data.stream, parts.items < item_count / 8 ? 200 : calls, call, 5);
  }

  template <class Segments, class Op = gf::sum>
  support::timing time_ours(const division& parts, const Segments& segments, Op op = {}) const {
    return checked_time(parts, 8, [&](int call) {
      gf::launch_segmented_reduce(input(call, parts.items), segments, op, results.data(), data.workspace,
                                  data.options())
          .check();
    });
  }

  [[nodiscard]] support::timing time_offsets(const division& parts) const {
    return time_ours(parts, gf::offsets(parts.offsets, parts.segments));
  }

  // CUB takes tens of milliseconds on a million tiny segments, so it gets fewer calls there.
  template <class Call>
  support::timing time_cub(const division& parts, const Call& cub_call) const {
    return checked_time(parts, parts.segments > (1 << 20) ? 2 : 8, [&](int call) {
      data.cub(
          [&](void* scratch, std::size_t& bytes) { return cub_call(scratch, bytes, data.input(call, parts.items)); });
    });
  }

  [[nodiscard]] entry cub_by_offsets(const division& parts) const {
    return {"cub::DeviceSegmentedReduce", time_cub(parts, [&](void* scratch, std::size_t& bytes, const float* in) {
              return cub::DeviceSegmentedReduce::Sum(scratch, bytes, in, results.data(), parts.segments, parts.offsets,
                                                     parts.offsets + 1, data.stream);
            })};
  }

  arena<float> data;
  support::device_array<float> results{most};

  struct shifted {
    const float* items;
    __device__ double operator()(std::size_t i) const { return i == 0 ? 0 : items[i - 1]; }
  };

 private:
  support::device_array<double> sums_{most + 1};
  support::device_array<int> wrong_{1};
};

} // namespace bench
