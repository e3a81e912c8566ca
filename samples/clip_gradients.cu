// Runs clip_gradients.cuh, and checks it against the host.
#include "clip_gradients.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

using rows::bf16;

int main() {
  return support::run("clip_gradients", [] {
    support::require_gpu();
    const std::vector<int> sizes{50257 * 64, 768, 0, 3 * 768 * 768, 1, 2304, 768 * 768};
    std::vector<std::vector<bf16>> gradients;
    std::vector<support::device_array<bf16>> tensors;
    std::vector<bf16*> pointers;
    double squares = 0;
    for (const int size : sizes) {
      gradients.push_back(support::random_values<bf16>(size, 0.01, gradients.size()));
      pointers.push_back(tensors.emplace_back(gradients.back()).data());
      for (const bf16 v : gradients.back()) squares += std::pow(float(v), 2);
    }
    const support::device_array<bf16*> device_pointers(pointers);
    const support::device_array<int> device_sizes(sizes);
    const support::device_array<float> squared_norm(1);
    const rows::tensor_list list{device_pointers.data(), device_sizes.data(), static_cast<int>(sizes.size())};
    const gridfold::workspace ws;

    for (const float limit : {100.0F, 1.0F}) { // the first changes nothing
      rows::launch_squared_norm(list, squared_norm.data(), ws).check();
      rows::clip<<<2 * support::gpu().multiProcessorCount, 512>>>(list, squared_norm.data(), limit);

      support::expect_near(squared_norm.at(0), squares, 1e-6 * squares, "the squared norm");
      const double scale = std::fmin(limit / std::sqrt(squares), 1);
      for (std::size_t t = 0; t < tensors.size(); ++t) {
        const auto found = tensors[t].read();
        for (std::size_t k = 0; k < found.size(); ++k) {
          const double expected = float(gradients[t][k]) * scale;
          support::expect_near(float(found[k]), expected, scale < 1 ? std::abs(expected) / 250 : 0, "a gradient");
        }
      }
      std::printf("a norm of %.4g and a limit of %g: scaled by %.4g\n", std::sqrt(squares), limit, scale);
    }
  });
}
