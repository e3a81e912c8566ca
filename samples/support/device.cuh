// Device memory, streams and error handling for the samples, tools and tests.
#pragma once

#include <support/program.hpp>

#include <cuda_runtime.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace support {

#ifdef GRIDFOLD_EMULATED
inline constexpr bool is_emulated = true;
#else
inline constexpr bool is_emulated = false;
#endif

inline void check(cudaError_t code, const char* doing = "a CUDA call") {
  if (code != cudaSuccess) throw std::runtime_error(std::string(doing) + " failed: " + cudaGetErrorString(code));
}

// Reports a failed launch, then waits for the device.
inline void finish() {
  check(cudaGetLastError(), "a launch");
  check(cudaDeviceSynchronize(), "a kernel");
}

inline bool has_gpu() {
  int count = 0;
  const bool found = cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
  cudaGetLastError();
  return found;
}

inline void require_gpu() {
  if (!has_gpu()) throw cannot_run("this program needs an NVIDIA GPU and its driver, and found none");
}

inline const cudaDeviceProp& gpu() {
  static const cudaDeviceProp properties = [] {
    cudaDeviceProp found{};
    check(cudaGetDeviceProperties(&found, 0), "reading the GPU's properties");
    return found;
  }();
  return properties;
}

// Its constructors return with the contents ready on any stream.
template <class T>
class device_array {
 public:
  // Every byte is `fill`.
  explicit device_array(std::size_t count, int fill = 0) : count_(count) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes() + (count == 0 ? 1 : 0)), "allocating device memory");
    memory_.reset(memory);
    check(cudaMemset(memory, fill, bytes()));
    check(cudaStreamSynchronize(nullptr));
  }

  explicit device_array(const std::vector<T>& values) : device_array(values.size()) {
    check(cudaMemcpy(memory_.get(), static_cast<const void*>(values.data()), bytes(), cudaMemcpyHostToDevice));
    check(cudaStreamSynchronize(nullptr));
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] std::size_t size() const { return count_; }

  // Waits for the device first.
  [[nodiscard]] std::vector<T> read(std::size_t first, std::size_t count) const {
    finish();
    std::vector<Raw> raw(count);
    check(cudaMemcpy(raw.data(), data() + first, count * sizeof(T), cudaMemcpyDeviceToHost));
    const T* values = reinterpret_cast<const T*>(raw.data());
    return std::vector<T>(values, values + count);
  }
  [[nodiscard]] std::vector<T> read() const { return read(0, count_); }
  [[nodiscard]] T at(std::size_t index) const { return read(index, 1)[0]; }

 private:
  struct alignas(T) Raw { // T may have no default constructor
    unsigned char bytes[sizeof(T)];
  };
  struct release {
    void operator()(void* memory) const { cudaFree(memory); }
  };

  [[nodiscard]] std::size_t bytes() const { return count_ * sizeof(T); }

  std::size_t count_;
  std::unique_ptr<void, release> memory_;
};

class stream {
 public:
  stream() {
    cudaStream_t created = nullptr;
    check(cudaStreamCreate(&created), "creating a stream");
    handle_.reset(created);
  }
  operator cudaStream_t() const { return handle_.get(); } // NOLINT(google-explicit-constructor)

 private:
  struct release {
    void operator()(cudaStream_t handle) const { cudaStreamDestroy(handle); }
  };
  std::unique_ptr<CUstream_st, release> handle_;
};

// What `record` puts on the stream, ready to replay.
class graph {
 public:
  template <class Record>
  graph(cudaStream_t on, const Record& record) : stream_(on) {
    cudaGraph_t captured = nullptr;
    cudaGraphExec_t ready = nullptr;
    check(cudaStreamBeginCapture(on, cudaStreamCaptureModeThreadLocal), "starting a capture");
    try {
      record();
    } catch (...) {
      if (cudaStreamEndCapture(on, &captured) == cudaSuccess) cudaGraphDestroy(captured);
      throw;
    }
    check(cudaStreamEndCapture(on, &captured), "capturing a graph");
    const cudaError_t code = cudaGraphInstantiate(&ready, captured, 0);
    cudaGraphDestroy(captured);
    check(code, "instantiating a graph");
    handle_.reset(ready);
  }
  void launch() const { check(cudaGraphLaunch(handle_.get(), stream_), "replaying a graph"); }

 private:
  struct release {
    void operator()(cudaGraphExec_t handle) const { cudaGraphExecDestroy(handle); }
  };
  cudaStream_t stream_;
  std::unique_ptr<CUgraphExec_st, release> handle_;
};

} // namespace support
