// What the suites of row kernels share: input, the memory floors, and a job that is checked and timed in many shapes.
#pragma once

#include "bench.hpp"

#include <support/fill.cuh>
#include <support/graph_timing.cuh>
#include <support/random.hpp>
#include <support/rows.cuh>
#include <support/text.hpp>

#include <algorithm>
#include <functional>

namespace bench {

namespace gf = gridfold;
namespace cg = cooperative_groups;
using rows::bf16;
using rows::threads_for;
using support::device_array;
using support::format;

// A sum of three uniform values: bell-shaped, with the standard deviation `scale`.
template <class T>
struct bell {
  float scale;
  std::uint64_t seed;
  __device__ T operator()(std::size_t i) const {
    const double sum =
        support::uniform(3 * i, seed) + support::uniform(3 * i + 1, seed) + support::uniform(3 * i + 2, seed);
    return T(static_cast<float>(sum) * scale);
  }
};

template <class T>
device_array<T> bell_array(std::size_t count, float scale, std::uint64_t seed) {
  device_array<T> items(count);
  support::fill(items.data(), count, bell<T>{scale, seed});
  return items;
}

struct row_shape {
  int rows, width;
  [[nodiscard]] std::size_t items() const { return static_cast<std::size_t>(rows) * width; }
  [[nodiscard]] std::string name() const { return format("%d x %d", rows, width); }
};

inline constexpr std::size_t most_row_items = std::size_t{1} << 28;
inline constexpr int floor_threads = 256;

template <class Word>
__global__ void copy_floor(const Word* in, std::size_t count, Word* out) {
  const std::size_t i = blockIdx.x * std::size_t{floor_threads} + threadIdx.x;
  if (i < count) out[i] = in[i];
}

template <int Reads>
__global__ void read_floor(const uint4* in, std::size_t count, unsigned* sink) {
  const std::size_t first = blockIdx.x * std::size_t{floor_threads} * Reads + threadIdx.x;
  unsigned bits = 0;
#pragma unroll
  for (int k = 0; k < Reads; ++k) {
    if (first + floor_threads * k >= count) continue;
    const uint4 word = in[first + floor_threads * k];
    bits ^= word.x ^ word.y ^ word.z ^ word.w;
  }
  if (bits == 0x12345677) *sink = bits; // keeps the loads alive
}

// An error may be `relative` times the expected magnitude, which counts as at least `smallest`.
struct tolerance {
  float relative, smallest;
};

inline constexpr tolerance bf16_tolerance{0.02F, 0.05F};

template <class T>
__global__ void flag_mismatch(const T* found, const T* expected, std::size_t count, tolerance allowed, unsigned* flag) {
  for (std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x; i < count;
       i += std::size_t{gridDim.x} * blockDim.x) {
    const auto wanted = static_cast<float>(expected[i]);
    if (!(fabsf(static_cast<float>(found[i]) - wanted) <= allowed.relative * fmaxf(fabsf(wanted), allowed.smallest)))
      *flag = 1;
  }
}

inline constexpr int reference_threads = 128;

// For the references, which share no code with what they check: the sum of term(0) to term(count - 1), in every thread.
template <class Term>
__device__ double reference_sum(int count, const Term& term) {
  __shared__ double parts[reference_threads];
  double part = 0, total = 0;
  for (int i = static_cast<int>(threadIdx.x); i < count; i += reference_threads) part += term(i);
  parts[threadIdx.x] = part;
  __syncthreads();
  for (const double each : parts) total += each;
  __syncthreads();
  return total;
}

template <class T>
__device__ double exact(T value) {
  return static_cast<float>(value);
}

// y = (h - centre) / deviation * weight + bias, where h = x + residual. Any of the last three may be null.
template <class T, class Out = T>
__global__ void reference_norm(const T* x, const T* residual, const T* weight, const T* bias, Out* y, T* h_out,
                               int width) {
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto h = [&](int i) { return exact(x[start + i]) + (residual != nullptr ? exact(residual[start + i]) : 0); };
  const double centre = bias != nullptr ? reference_sum(width, h) / width : 0;
  const double squares = reference_sum(width, [&](int i) { return (h(i) - centre) * (h(i) - centre); });
  const double scale = rsqrt(squares / width + rows::epsilon);
  for (int i = static_cast<int>(threadIdx.x); i < width; i += reference_threads) {
    if (h_out != nullptr) h_out[start + i] = T(h(i));
    y[start + i] = Out((h(i) - centre) * scale * (weight != nullptr ? exact(weight[i]) : 1) +
                       (bias != nullptr ? exact(bias[i]) : 0));
  }
}

template <class Kernel>
bool launches_with(Kernel kernel, unsigned threads) {
  cudaFuncAttributes attributes{};
  support::check(cudaFuncGetAttributes(&attributes, kernel));
  return threads <= static_cast<unsigned>(attributes.maxThreadsPerBlock);
}

// One row of the report, with the best launch shape of each side. A launch gets the offset of its input, in items:
// inputs from 4 MB up rotate through 200 MB or more, so that they come from DRAM, and smaller ones stay in L2.
class row_job {
 public:
  using launch = std::function<void(std::size_t offset)>;

  row_job(std::string name, std::size_t items, std::size_t item_bytes = sizeof(bf16))
      : name_(std::move(name)), stride_((items + 127) / 128 * 128), bytes_(items * item_bytes), flag_(1) {
    const bool cached = bytes_ < (4 << 20);
    sets_ = cached ? 1 : static_cast<int>(((200 << 20) + bytes_ - 1) / bytes_);
    calls_ = cached ? 40 : std::max(sets_, 2);
  }

  // Before each check, `found` is set to `start`, or else poisoned.
  template <class T>
  void expect(T* found, const T* expected, std::size_t count, tolerance allowed, const T* start = nullptr) {
    resets_.emplace_back([=] {
      support::check(start != nullptr ? cudaMemcpy(found, start, count * sizeof(T), cudaMemcpyDeviceToDevice)
                                      : cudaMemset(found, 0xff, count * sizeof(T)));
    });
    checks_.emplace_back(
        [=, flag = flag_.data()] { flag_mismatch<<<512, 256>>>(found, expected, count, allowed, flag); });
  }

  // For results that the host must judge. `check` throws if they are wrong.
  template <class T>
  void expect(T* found, std::size_t count, const std::function<void()>& check) {
    resets_.emplace_back([=] { support::check(cudaMemset(found, 0xff, count * sizeof(T))); });
    checks_.push_back(check);
  }

  template <class T>
  void copy_as_floor(const T* from, T* to) {
    const std::size_t words = bytes_ / 16;
    floor_ = {"a copy", time([&](std::size_t offset) {
                copy_floor<<<(words + floor_threads - 1) / floor_threads, floor_threads, 0, stream>>>(
                    reinterpret_cast<const uint4*>(from + offset), words, reinterpret_cast<uint4*>(to + offset));
              })};
  }

  template <class T>
  void read_as_floor(const T* from) {
    const std::size_t words = bytes_ / 16;
    const device_array<unsigned> sink(1);
    floor_ = {"a read", time([&](std::size_t offset) {
                read_floor<4><<<(words + 4 * floor_threads - 1) / (4 * floor_threads), floor_threads, 0, stream>>>(
                    reinterpret_cast<const uint4*>(from + offset), words, sink.data());
              })};
  }

  void ours(const std::string& shape, const launch& run) { ours_.push_back({shape, check_and_time(shape, run)}); }
  void by_hand(const launch& run, const char* name = "by hand") {
    peers_.push_back({name, check_and_time("the peer", run)});
  }

  // Without a hand-written kernel, the floor is the peer.
  void finish(report& out) const {
    std::string note = fastest(ours_).name;
    if (!peers_.empty() && !floor_.name.empty())
      note += format("%s%s takes %.4g", note.empty() ? "" : "; ", floor_.name.c_str(), floor_.time.microseconds);
    out.add(name_, fastest(ours_).time, {peer()}, note);
  }

  // As one shape of a sweep.
  [[nodiscard]] row shape() const { return {"", "", fastest(ours_).time, peer(), name_}; }

  support::stream stream;

 private:
  [[nodiscard]] const entry& fastest(const std::vector<entry>& tried) const {
    support::expect(!tried.empty(), name_ + ": no shape can be launched");
    return *std::min_element(tried.begin(), tried.end(),
                             [](const entry& a, const entry& b) { return a.time.microseconds < b.time.microseconds; });
  }
  [[nodiscard]] const entry& peer() const { return peers_.empty() ? floor_ : fastest(peers_); }

  [[nodiscard]] support::timing time(const launch& run) const {
    return support::time_in_graph(stream, calls_, [&](int call) { run(call % sets_ * stride_); });
  }

  [[nodiscard]] support::timing check_and_time(const std::string& what, const launch& run) const {
    for (const auto& reset : resets_) reset();
    support::finish();
    run(0);
    support::finish();
    for (const auto& check : checks_) check();
    support::expect(!checks_.empty() && flag_.at(0) == 0, name_ + ": a wrong result from " + what);
    return time(run);
  }

  std::string name_;
  std::size_t stride_, bytes_;
  int sets_, calls_;
  device_array<unsigned> flag_;
  std::vector<std::function<void()>> resets_, checks_;
  std::vector<entry> ours_, peers_;
  entry floor_;
};

// Calls f(std::integral_constant<int, N>) for each N.
template <int... N, class F>
void for_each_of(const F& f) {
  (f(std::integral_constant<int, N>{}), ...);
}

} // namespace bench
