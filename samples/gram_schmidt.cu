// Runs gram_schmidt.cuh on nearly dependent vectors, and checks the basis on the host.
#include "gram_schmidt.cuh"

#include <support/timing.cuh>
#include <support/values.hpp>

#include <numeric>

int main() {
  return support::run("gram_schmidt", [] {
    support::require_gpu();
    constexpr int n = 30011, count = 40;
    std::vector<double> given = support::random_values<double>(std::size_t{n} * count, 1e-6);
    for (std::size_t k = 0; k < given.size(); ++k) given[k] += support::uniform(k % n, 1);
    const support::device_array<double> vectors(given);
    const gridfold::workspace ws;
    const auto launch = [&] {
      gridfold::launch_persistent(krylov::orthonormalise<>, {}, vectors.data(), n, count, ws).check();
    };

    launch();
    const std::vector<double> basis = vectors.read();
    const auto dot = [](const std::vector<double>& a, std::ptrdiff_t i, const std::vector<double>& b,
                        std::ptrdiff_t j) {
      return std::inner_product(a.begin() + i * n, a.begin() + (i + 1) * n, b.begin() + j * n, 0.0);
    };
    for (int i = 0; i < count; ++i) {
      for (int j = 0; j <= i; ++j) {
        support::expect_near(dot(basis, i, basis, j), i == j ? 1 : 0, 1e-13, "a product of two basis vectors");
        if (j < i) support::expect_near(dot(basis, i, given, j), 0, 1e-11, "a product with an earlier given vector");
      }
    }
    std::printf("%d vectors of %d are orthonormal, in %.0f us\n", count, n,
                support::time_on(nullptr, launch).microseconds);
  });
}
