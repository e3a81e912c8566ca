// Runs rms_norm.cuh on three types, and checks it against the host.
#include "rms_norm.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

template <class T>
void check_width(int width, double precision) {
  constexpr std::size_t count = 9;
  const auto x = support::random_values<T>(count * width, 5), weight = support::random_values<T>(width, 2, 1);
  const support::device_array<T> device_x(x), device_weight(weight), y(x.size());
  rows::rms_norm<<<count, rows::block_for<T>(width)>>>(device_x.data(), device_weight.data(), y.data(), width);

  const auto found = y.read();
  for (std::size_t start = 0; start < x.size(); start += width) {
    double squares = 0;
    for (int k = 0; k < width; ++k) squares += std::pow(double{float(x[start + k])}, 2);
    for (int k = 0; k < width; ++k) {
      const double expected = float(x[start + k]) / std::sqrt(squares / width + rows::epsilon) * float(weight[k]);
      support::expect_near(float(found[start + k]), expected, (std::abs(expected) + 1e-4) * precision, "a value");
    }
  }
  std::printf("%zu rows of %d items of %zu bytes match the host\n", count, width, sizeof(T));
}

int main() {
  return support::run("rms_norm", [] {
    support::require_gpu();
    for (const int width : {1, 4096, 1001, 40000}) {
      check_width<rows::bf16>(width, 4e-3);
      check_width<__half>(width, 5e-4);
      check_width<float>(width, 1e-6);
    }
  });
}
