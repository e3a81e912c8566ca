// Runs layer_norm.cuh, and checks it against the host.
#include "layer_norm.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

using rows::bf16;

void check_width(int width) {
  constexpr std::size_t count = 9;
  auto x = support::random_values<bf16>(count * width, 5);
  for (bf16& value : x) value = bf16(float(value) + 100); // a mean far from zero
  const auto weight = support::random_values<bf16>(width, 2, 1), bias = support::random_values<bf16>(width, 1, 2);
  const support::device_array<bf16> device_x(x), device_weight(weight), device_bias(bias), y(x.size());
  rows::layer_norm<<<count, rows::block_for<bf16>(width)>>>(device_x.data(), device_weight.data(), device_bias.data(),
                                                            y.data(), width);

  const auto found = y.read();
  for (std::size_t start = 0; start < x.size(); start += width) {
    double mean = 0, variance = 0;
    for (int k = 0; k < width; ++k) mean += double{float(x[start + k])} / width;
    for (int k = 0; k < width; ++k) variance += std::pow(float(x[start + k]) - mean, 2) / width;
    for (int k = 0; k < width; ++k) {
      const double expected =
          (float(x[start + k]) - mean) / std::sqrt(variance + rows::epsilon) * float(weight[k]) + float(bias[k]);
      support::expect_near(float(found[start + k]), expected, std::abs(expected) / 250 + 1e-5, "a normalised value");
    }
  }
  std::printf("%zu rows of %d match the host\n", count, width);
}

int main() {
  return support::run("layer_norm", [] {
    support::require_gpu();
    for (const int width : {768, 4096, 1001, 40000}) check_width(width);
  });
}
