// Runs rms_norm_backward.cuh, and checks both gradients against the host.
#include "rms_norm_backward.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

namespace gf = gridfold;
using rows::bf16;

template <class... Promise>
void check_shape(int count, int width, Promise... promise) {
  const auto x = support::random_values<bf16>(static_cast<std::size_t>(count) * width, 5);
  const auto dy = support::random_values<bf16>(x.size(), 1, 1), weight = support::random_values<bf16>(width, 2, 2);
  std::vector<float> inverse_rms;
  std::vector<double> dx(x.size()), dweight(width);
  for (std::size_t start = 0; start < x.size(); start += width) {
    const auto at = [&](const std::vector<bf16>& items, int k) { return double{float(items[start + k])}; };
    double squares = 0, dot = 0;
    for (int k = 0; k < width; ++k) squares += at(x, k) * at(x, k), dot += at(x, k) * at(dy, k) * float(weight[k]);
    const double scale = inverse_rms.emplace_back(static_cast<float>(1 / std::sqrt(squares / width + rows::epsilon)));
    for (int k = 0; k < width; ++k) {
      dx[start + k] = (at(dy, k) * float(weight[k]) - at(x, k) * dot * scale * scale / width) * scale;
      dweight[k] += at(dy, k) * at(x, k) * scale;
    }
  }

  const support::device_array<bf16> device_x(x), device_dy(dy), device_weight(weight), device_dx(x.size());
  const support::device_array<float> device_inverse_rms(inverse_rms), device_dweight(width);
  const rows::backward_job job{device_x.data(),
                               device_dy.data(),
                               device_weight.data(),
                               device_inverse_rms.data(),
                               device_dx.data(),
                               device_dweight.data(),
                               count,
                               width};
  const int blocks = std::min(count, 2 * support::gpu().multiProcessorCount);
  const gf::workspace ws(gf::across_workspace_bytes<gf::sum, float>(blocks, width));
  const auto options = gf::launch_options{}.threads(static_cast<int>(rows::threads_for(width, 16))).max_blocks(blocks);
  gf::launch_persistent(rows::rms_norm_backward<16, Promise...>, options, job, ws, promise...).check();

  const auto found_dx = device_dx.read();
  const auto found_dweight = device_dweight.read();
  for (std::size_t k = 0; k < dx.size(); ++k)
    support::expect_near(float(found_dx[k]), dx[k], std::abs(dx[k]) / 250 + 1e-6, "a gradient of x");
  for (int k = 0; k < width; ++k) support::expect_near(found_dweight[k], dweight[k], 1e-4, "a gradient of a weight");
  std::printf("%d rows of %d match the host\n", count, width);
}

int main() {
  return support::run("rms_norm_backward", [] {
    support::require_gpu();
    check_shape(700, 4096, gf::aligned);
    check_shape(301, 1001);
    check_shape(1, 2880);
  });
}
