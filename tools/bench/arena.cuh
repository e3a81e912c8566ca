// Input for the whole-array jobs. Calls rotate through a large buffer, so that all but small inputs come from DRAM.
#pragma once

#include "bench.hpp"

#include <gridfold/gridfold.cuh>
#include <support/cub_calls.cuh>
#include <support/fill.cuh>
#include <support/graph_timing.cuh>
#include <support/random.hpp>

#include <algorithm>

namespace bench {

namespace gf = gridfold;

template <class T>
struct uniform_items {
  __device__ T operator()(std::size_t i) const {
    return static_cast<T>(support::uniform(i) * (std::is_integral_v<T> ? 127 : 1));
  }
};

template <class T>
class arena {
 public:
  // 4 GiB and a little, or less on a small card.
  arena() : capacity_(capacity_for_card()), items_(capacity_ + 16) {
    support::fill(items_.data(), items_.size(), uniform_items<T>{});
  }

  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  [[nodiscard]] T* data() const { return items_.data(); }

  // The input of call k: 256-byte aligned, and then `shift` items further.
  [[nodiscard]] const T* input(int call, std::int64_t count, int shift = 0) const {
    const std::int64_t stride = (count + 255) / 256 * 256;
    return items_.data() + call % (capacity_ / stride) * stride + shift;
  }

  template <class Call>
  [[nodiscard]] support::timing time(std::int64_t count, const Call& call) const {
    return support::time_in_graph(stream, count * sizeof(T) <= (64 << 20) ? 200 : 8, call, 7);
  }

  [[nodiscard]] gf::launch_options options() const { return gf::launch_options{}.stream(stream); }

  support::stream stream;
  support::cub_scratch cub;
  gf::workspace workspace;

 private:
  static std::int64_t capacity_for_card() {
    std::int64_t bytes = std::int64_t{4} << 30;
    while (static_cast<std::size_t>(bytes) > support::gpu().totalGlobalMem / 3) bytes /= 2;
    return bytes / static_cast<std::int64_t>(sizeof(T));
  }

  std::int64_t capacity_;
  support::device_array<T> items_;
};

} // namespace bench
