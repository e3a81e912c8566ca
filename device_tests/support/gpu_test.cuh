// What the tests on the GPU share: launches, checks of failures, and memory that shows stray writes.
#pragma once

#include "fixture.hpp"

#include <gridfold/gridfold.cuh>
#include <support/clusters.cuh>
#include <support/device.cuh>
#include <support/random.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace gf = gridfold;
namespace cg = cooperative_groups;

#define ASSERT_OK(...)                            \
  do {                                            \
    const gf::status status = (__VA_ARGS__);      \
    ASSERT_TRUE(status.ok()) << status.message(); \
  } while (false)

namespace test {

using support::device_array;

// Under emulation and under compute-sanitizer, kernels are hundreds of times slower, so jobs are cut short.
inline bool is_short_run() { return is_emulated || std::getenv("GRIDFOLD_SHORT_TESTS") != nullptr; }
inline int rounds(int normal) { return is_short_run() ? normal / 1000 + 3 : normal; }

template <class T>
bool same_bytes(const T& a, const T& b) {
  return std::memcmp(static_cast<const void*>(&a), static_cast<const void*>(&b), sizeof a) == 0;
}

inline void expect_error(const gf::status& status, cudaError_t code, const std::string& words) {
  EXPECT_EQ(status.code(), code) << status.message();
  EXPECT_NE(std::string(status.message()).find(words), std::string::npos) << status.message();
}

// Runs `launch` in a process of its own, since a trap ends the CUDA context. It must fail, and print one line with
// `words`, or nothing if there are none.
template <class Launch>
void expect_trap(const Launch& launch, const std::string& words) {
  std::string line = ".*" + words + ".*";
  for (std::size_t at = 0; (at = line.find(".*", at)) != std::string::npos;) line.replace(at, 1, "[^\n]");
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto run = [&] {
    std::fflush(stdout); // what GoogleTest has printed is no part of the message
    dup2(STDERR_FILENO, STDOUT_FILENO);
    launch();
    const cudaError_t code = cudaDeviceSynchronize();
    std::fflush(stdout);
    (is_emulated ? std::exit : std::_Exit)(code == cudaSuccess ? 0 : 3); // only the first records coverage
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(3), words.empty() ? "^$" : "^" + line + "\n$");
}

// `count` poisoned items between two poisoned bands, `shift` bytes past an aligned address.
template <class T>
class guarded {
 public:
  static constexpr unsigned char poison = 0x7b; // a huge positive number in every type

  explicit guarded(std::size_t count, std::size_t shift = 0)
      : count_(count), start_(band + shift), bytes_(start_ + count * sizeof(T) + band, poison) {
#ifdef GRIDFOLD_EMULATED
    emulator::confine_array(data(), count * sizeof(T));
#endif
  }

  explicit guarded(const std::vector<T>& values, std::size_t shift = 0) : guarded(values.size(), shift) {
    support::check(cudaMemcpy(data(), values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
    support::finish();
  }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(bytes_.data() + start_); }

  // The items. It fails the test if a band has changed.
  [[nodiscard]] std::vector<T> read() const {
    const std::vector<unsigned char> all = bytes_.read();
    const std::size_t end = start_ + count_ * sizeof(T);
    EXPECT_EQ(std::count(all.data(), all.data() + start_, poison), static_cast<std::ptrdiff_t>(start_))
        << "a write before the array";
    EXPECT_EQ(std::count(all.data() + end, all.data() + all.size(), poison), static_cast<std::ptrdiff_t>(band))
        << "a write after the array";
    std::vector<T> values;
    values.reserve(count_);
    for (std::size_t k = 0; k < count_; ++k) values.push_back(gf::detail::from_bytes<T>(&all[start_ + k * sizeof(T)]));
    return values;
  }

  [[nodiscard]] bool untouched() const {
    const std::vector<unsigned char> all = bytes_.read();
    return std::all_of(all.begin(), all.end(), [](unsigned char byte) { return byte == poison; });
  }

 private:
  static constexpr std::size_t band = 1024;
  std::size_t count_, start_;
  device_array<unsigned char> bytes_;
};

// Calls f(method) for launch_reduce's methods, each as a type whose `value` is the method.
template <bool Atomic = true, class F>
void each_method(const F& f) {
  const auto with = [&](auto method) {
    SCOPED_TRACE(testing::Message() << "method " << static_cast<int>(method.value));
    f(method);
  };
  with(std::integral_constant<gf::reduce_method, gf::reduce_method::single_pass>{});
  with(std::integral_constant<gf::reduce_method, gf::reduce_method::grid_sync>{});
  if constexpr (Atomic) with(std::integral_constant<gf::reduce_method, gf::reduce_method::atomic>{});
}

// What launch_reduce gives for these items.
template <class Op, gf::reduce_method Method = gf::reduce_method::single_pass, class T>
gf::result_t<Op, T> launched(const std::vector<T>& items, gf::workspace_ref ws,
                             const gf::launch_options& options = {}) {
  const guarded in(items);
  const guarded<gf::result_t<Op, T>> out(1);
  gf::launch_reduce<Method>(gf::items(in.data(), items.size()), Op{}, out.data(), ws, options).check();
  return out.read()[0];
}

// What `record` puts on a stream, as a graph that is only looked at.
class captured {
 public:
  template <class Record>
  explicit captured(const Record& record) {
    const support::stream stream;
    support::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    record(gf::launch_options{}.stream(stream));
    support::check(cudaStreamEndCapture(stream, &graph_));
  }
  captured(const captured&) = delete;
  captured& operator=(const captured&) = delete;
  ~captured() { cudaGraphDestroy(graph_); }

  [[nodiscard]] cudaGraph_t graph() const { return graph_; }

  // Of its one node.
  [[nodiscard]] cudaKernelNodeParams kernel() const {
    cudaGraphNode_t node = nullptr;
    std::size_t count = 1;
    cudaKernelNodeParams found{};
    support::check(cudaGraphGetNodes(graph_, &node, &count));
    support::check(cudaGraphKernelNodeGetParams(node, &found));
    return found;
  }

  // Mangled.
  [[nodiscard]] std::string kernel_name() const {
    const char* name = nullptr;
    support::check(cudaFuncGetName(&name, static_cast<const void*>(kernel().func)));
    return name;
  }

 private:
  cudaGraph_t graph_ = nullptr;
};

// A workspace of just this many slots, with bands that show a write outside it.
class tight_workspace {
 public:
  explicit tight_workspace(std::size_t slots)
      : memory_(std::vector<char>(gf::detail::workspace_layout::bytes_for(slots))),
        bytes_(gf::detail::workspace_layout::bytes_for(slots)) {}
  tight_workspace(const tight_workspace&) = delete;
  tight_workspace& operator=(const tight_workspace&) = delete;

  [[nodiscard]] gf::workspace_ref ref() const { return {memory_.data(), bytes_}; }
  void check_bands() const { static_cast<void>(memory_.read()); }

 private:
  guarded<char> memory_;
  std::size_t bytes_;
};

// Holds the thread for about this many cycles.
__device__ inline void stall(unsigned cycles) {
  if (cycles == 0) return;
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

// The block's one shared variable of this type. The emulator cannot declare one with __shared__.
template <class T>
__device__ T& shared_variable() {
  return *static_cast<T*>(gf::detail::shared_bytes<T, sizeof(T)>());
}

// on_grid(kernel, blocks, threads)(arguments...) is an ordinary launch, which a host compiler can read too.
template <class... Params>
auto on_grid(void (*kernel)(Params...), dim3 blocks, dim3 threads, cudaStream_t stream = nullptr) {
  return [=](Params... args) {
    const cudaLaunchConfig_t config{blocks, threads, 0, stream, nullptr, 0};
    support::check(cudaLaunchKernelEx(&config, kernel, args...), "a launch");
  };
}

// Whether this build of the kernel has clusters.
template <class Kernel>
bool has_clusters(Kernel kernel) {
  cudaFuncAttributes attributes{};
  support::check(cudaFuncGetAttributes(&attributes, kernel));
  return attributes.ptxVersion >= 90;
}

// A launch with clusters of `cluster` blocks or, if that is zero, a cooperative one.
template <class... Params, class... Args>
void launch_together(void (*kernel)(Params...), dim3 blocks, dim3 threads, unsigned cluster, Args... args) {
  if (cluster > 0) return support::launch_clusters(kernel, blocks.x / cluster, {cluster, threads.x}, nullptr, args...);
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t config{blocks, threads, 0, nullptr, &attribute, 1};
  support::check(cudaLaunchKernelEx(&config, kernel, args...), "a launch");
}

// The largest cooperative grid.
template <class Kernel>
int most_blocks(Kernel kernel, int threads) {
  int per_sm = 0, sms = 0;
  support::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel, threads, 0));
  support::check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  return per_sm * sms;
}

} // namespace test
