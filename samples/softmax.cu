// Runs the kernels of softmax.cuh, and checks them against the host.
#include "softmax.cuh"

#include <support/values.hpp>

#include <algorithm>

using rows::bf16;

void check_width(int width) {
  const std::vector<int> targets{0, width - 1, width / 3, 7};
  const std::size_t count = targets.size();
  auto logits = support::random_values<bf16>(count * width, 20);
  std::fill_n(logits.begin() + width, width, bf16(-1e9F));           // a row that is all masked
  std::fill_n(logits.end() - width / 2, width / 2, bf16(-INFINITY)); // and one that is half masked
  const support::device_array<bf16> in(logits), probabilities(logits.size()), gradient(logits);
  const support::device_array<int> device_targets(targets);
  const support::device_array<float> losses(count), log_sums(count);

  const support::cluster_shape shape{8, rows::threads_for(width, 32, 8)};
  support::launch_clusters(rows::softmax<32>, count, shape, nullptr, in.data(), probabilities.data(), width);
  support::launch_clusters(rows::cross_entropy<32>, count, shape, nullptr, gradient.data(), device_targets.data(),
                           losses.data(), gradient.data(), width);
  rows::log_sum_exp<<<count, 512>>>(in.data(), log_sums.data(), width);

  for (std::size_t row = 0; row < count; ++row) {
    const auto logit = [&](int k) { return double{float(logits[row * width + k])}; };
    double peak = -INFINITY, sum = 0;
    for (int k = 0; k < width; ++k) peak = std::max(peak, logit(k));
    for (int k = 0; k < width; ++k) sum += std::exp(logit(k) - peak);
    const auto found = probabilities.read(row * width, width), slopes = gradient.read(row * width, width);
    for (int k = 0; k < width; ++k) {
      const double p = std::exp(logit(k) - peak) / sum, slope = p - (k == targets[row] ? 1 : 0);
      support::expect_near(float(found[k]), p, p / 250, "a probability");
      support::expect_near(float(slopes[k]), slope, std::abs(slope) / 250, "a gradient");
    }
    support::expect_near(losses.at(row), std::log(sum) - (logit(targets[row]) - peak), 1e-5, "a loss");
    support::expect_near(log_sums.at(row), peak + std::log(sum), 2e-7 * std::abs(peak), "a log-sum-exp");
  }
  std::printf("%zu rows of %d match the host\n", count, width);
}

int main() {
  return support::run("softmax", [] {
    support::require_clusters();
    for (const int width : {1024, 50257, 128256}) check_width(width);
  });
}
