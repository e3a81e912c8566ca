// Runs add_rms_norm.cuh, and checks it against the host.
#include "add_rms_norm.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

using rows::bf16;

template <class... Promise>
void check_width(int width, Promise... promise) {
  constexpr std::size_t count = 9;
  const auto x = support::random_values<bf16>(count * width, 5), before = support::random_values<bf16>(x.size(), 3, 1);
  const auto weight = support::random_values<bf16>(width, 2, 2);
  const support::device_array<bf16> device_x(x), residual(before), device_weight(weight), y(x.size());
  rows::add_rms_norm<16><<<count, rows::threads_for(width, 16)>>>(device_x.data(), residual.data(),
                                                                  device_weight.data(), y.data(), width, promise...);

  const auto after = residual.read(), found = y.read();
  for (std::size_t start = 0; start < x.size(); start += width) {
    const auto h = [&](int k) { return double{float(x[start + k])} + float(before[start + k]); };
    double squares = 0;
    for (int k = 0; k < width; ++k) squares += h(k) * h(k);
    for (int k = 0; k < width; ++k) {
      const double expected = h(k) / std::sqrt(squares / width + rows::epsilon) * float(weight[k]);
      support::expect_near(float(after[start + k]), h(k), std::abs(h(k)) / 250, "a residual");
      support::expect_near(float(found[start + k]), expected, std::abs(expected) / 250, "a normalised value");
    }
  }
  std::printf("%zu rows of %d match the host\n", count, width);
}

int main() {
  return support::run("add_rms_norm", [] {
    support::require_gpu();
    for (const int width : {4096, 2880, 1001, 16384}) check_width(width);
    check_width(5120, gridfold::aligned);
  });
}
