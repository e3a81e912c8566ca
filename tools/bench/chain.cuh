// Times an in-kernel reduction as a chain: each call depends on the last, and every thread needs the result.
#pragma once

#include "bench.hpp"

#include <gridfold/gridfold.cuh>
#include <support/values.hpp>

#include <algorithm>
#include <cmath>
#include <functional>

namespace bench {

namespace gf = gridfold;
namespace cg = cooperative_groups;

// Small enough that the chain converges, and large enough that every result shows in the next value.
inline constexpr float feedback = 0x1p-11F;

// What a step may use. Peers keep `turn` in a register, which a library call cannot.
struct chain_context {
  int turn;
  gf::workspace_ref workspace;
  void* scratch;
};

template <class Step>
__device__ __forceinline__ void run_chain(const float* in, float* out, int calls, float gain, chain_context context) {
  const unsigned rank = blockIdx.x * blockDim.x + threadIdx.x;
  const float mine = in[rank];
  float x = mine;
  float result = 0;
#pragma unroll 2
  for (context.turn = 0; context.turn < calls; ++context.turn) {
    result = Step{}(x, context);
    x = result * gain + mine;
  }
  out[rank] = result;
}

#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000)
inline constexpr int blocks_per_sm = 8;
#else
inline constexpr int blocks_per_sm = 4;
#endif

// By default the bounds keep every step at full occupancy.
template <class Step, int Threads = 256, int Blocks = 0>
__global__ void __launch_bounds__(Threads, Blocks > 0 ? Blocks : blocks_per_sm)
    chain(const float* in, float* out, int calls, float gain, chain_context context) {
  run_chain<Step>(in, out, calls, gain, context);
}

using chain_kernel = void (*)(const float*, float*, int, float, chain_context);

// What a step must give for one group's values.
using chain_reference = std::function<double(const float* values, int count)>;

inline double sum_of(const float* values, int count) {
  double sum = 0;
  for (int k = 0; k < count; ++k) sum += values[k];
  return sum;
}
inline double maximum_of(const float* values, int count) { return *std::max_element(values, values + count); }
inline double arg_max_of(const float* values, int count) {
  return maximum_of(values, count) + static_cast<double>(std::max_element(values, values + count) - values);
}

struct chain_shape {
  int blocks, threads;
  int group; // threads that reduce together
  int calls;
  bool cooperative = false;
};

class chain_timer {
 public:
  chain_timer(chain_shape shape, chain_reference reference)
      : shape_(shape),
        reference_(std::move(reference)),
        values_(support::random_values(static_cast<std::size_t>(shape.blocks) * shape.threads)),
        in_(values_),
        out_(values_.size()),
        scratch_(1 << 17) {}

  // Checks three calls against the host, then times the chain.
  entry operator()(const std::string& name, chain_kernel kernel) const {
    launch(kernel, 3);
    const std::vector<float> results = out_.read();
    for (std::size_t first = 0; first < results.size(); first += shape_.group) {
      std::vector<float> x(shape_.group);
      double expected = 0;
      for (int call = 0; call < 3; ++call) {
        for (int k = 0; k < shape_.group; ++k) x[k] = static_cast<float>(expected * gain() + values_[first + k]);
        expected = reference_(x.data(), shape_.group);
      }
      for (int k = 0; k < shape_.group; ++k) {
        if (std::abs(results[first + k] - expected) <= 1e-4 * (std::sqrt(shape_.group) + std::abs(expected))) continue;
        throw std::runtime_error(name + " gave " + std::to_string(results[first + k]) + ", not " +
                                 std::to_string(expected));
      }
    }
    return {name, support::time_on(nullptr, [&] { launch(kernel, shape_.calls); }, 5).per(shape_.calls)};
  }

  [[nodiscard]] support::timing unchecked(chain_kernel kernel) const {
    return support::time_on(nullptr, [&] { launch(kernel, shape_.calls); }, 5).per(shape_.calls);
  }

 private:
  [[nodiscard]] float gain() const { return std::min(feedback, 0.25F / static_cast<float>(shape_.group)); }

  void launch(chain_kernel kernel, int calls) const {
    const chain_context context{0, workspace_, scratch_.data()};
    if (shape_.cooperative) {
      const auto options = gf::launch_options{}.blocks(shape_.blocks).threads(shape_.threads);
      gf::launch_persistent(kernel, options, in_.data(), out_.data(), calls, gain(), context).check();
    } else {
      kernel<<<shape_.blocks, shape_.threads>>>(in_.data(), out_.data(), calls, gain(), context);
    }
  }

  chain_shape shape_;
  chain_reference reference_;
  std::vector<float> values_;
  support::device_array<float> in_, out_;
  support::device_array<double> scratch_;
  gf::workspace workspace_;
};

// What a step gives for a result, so that the whole of it is used.
__device__ inline float use(float result) { return result; }
__device__ inline float use(gf::indexed<float> result) {
  return result.value + static_cast<float>(static_cast<int>(result.index));
}

} // namespace bench
