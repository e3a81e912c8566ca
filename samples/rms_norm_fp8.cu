// Runs rms_norm_fp8.cuh, and checks it against the host.
#include "rms_norm_fp8.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

#include <algorithm>

using rows::bf16;
using rows::group_items;

void check_width(int width) {
  constexpr std::size_t count = 9;
  const auto x = support::random_values<bf16>(count * width, 5), weight = support::random_values<bf16>(width, 2, 1);
  const support::device_array<bf16> device_x(x), device_weight(weight);
  const support::device_array<rows::fp8> codes(x.size());
  const support::device_array<float> scales(x.size() / group_items);
  rows::rms_norm_fp8<<<count, rows::block_for<rows::fp8>(width)>>>(device_x.data(), device_weight.data(), codes.data(),
                                                                   scales.data(), width);

  const auto found_codes = codes.read();
  const auto found_scales = scales.read();
  for (std::size_t start = 0; start < x.size(); start += width) {
    double squares = 0;
    for (int k = 0; k < width; ++k) squares += std::pow(double{float(x[start + k])}, 2);
    const double norm = 1 / std::sqrt(squares / width + rows::epsilon);
    const auto value = [&](int k) { return float(x[start + k]) * norm * float(weight[k]); };
    for (int first = 0; first < width; first += group_items) {
      double scale = 0;
      for (int k = first; k < first + group_items; ++k) scale = std::max(scale, std::abs(value(k)) / rows::fp8_max);
      support::expect_near(found_scales[(start + first) / group_items], scale, 1e-6 * scale, "a scale");
      for (int k = first; k < first + group_items; ++k) {
        const double code = value(k) / scale;
        support::expect_near(float(found_codes[start + k]), code, std::abs(code) / 16 + 1e-3, "a code");
      }
    }
  }
  std::printf("%zu rows of %d match the host\n", count, width);
}

int main() {
  return support::run("rms_norm_fp8", [] {
    support::require_gpu();
    for (const int width : {128, 2944, 7168}) check_width(width);
  });
}
