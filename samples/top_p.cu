// Draws many tokens with the kernels of top_p.cuh, and checks their distribution and that they repeat.
#include "top_p.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

#include <algorithm>
#include <numeric>

constexpr int vocabulary = 1001, draws = 20000;
constexpr float inverse_temperature = 1.25F;

// Each token's chance under top-p.
std::vector<double> chances(const std::vector<float>& logits, double top_p) {
  std::vector<double> weights(vocabulary);
  for (int i = 0; i < vocabulary; ++i) weights[i] = std::exp(double{logits[i]} * inverse_temperature);
  std::vector<double> falling = weights;
  std::sort(falling.rbegin(), falling.rend());
  const double goal = top_p * std::accumulate(falling.begin(), falling.end(), 0.0);
  double kept = 0, least = 0;
  for (const double weight : falling) {
    if (kept >= goal) break;
    kept += weight;
    least = weight;
  }
  for (double& weight : weights) weight = weight >= least ? weight / kept : 0;
  return weights;
}

// Pearson's test. Tokens that are too rare for it count as one.
void check_distribution(const std::vector<int>& tokens, const std::vector<double>& chance) {
  std::vector<double> seen(vocabulary + 1), expected(vocabulary + 1);
  const auto kind_of = [&](int token) { return chance.at(token) * draws < 5 ? vocabulary : token; };
  for (int token = 0; token < vocabulary; ++token) expected[kind_of(token)] += chance[token] * draws;
  for (const int token : tokens) {
    support::expect(chance.at(token) > 0, "a token outside the top p was drawn");
    ++seen[kind_of(token)];
  }
  double chi_squared = 0;
  int freedom = -1;
  for (int kind = 0; kind <= vocabulary; ++kind) {
    if (expected[kind] == 0) continue;
    chi_squared += std::pow(seen[kind] - expected[kind], 2) / expected[kind];
    ++freedom;
  }
  std::printf("chi-squared is %.1f with %d degrees of freedom\n", chi_squared, freedom);
  support::expect_near(chi_squared, freedom, 5 * std::sqrt(2.0 * freedom), "chi-squared");
}

int main() {
  return support::run("top_p", [] {
    support::require_gpu();
    const auto logits = support::random_values(vocabulary, 6);
    std::vector<float> all;
    for (int row = 0; row < draws; ++row) all.insert(all.end(), logits.begin(), logits.end());
    const support::device_array<float> in(all);

    for (const float top_p : {0.9F, 1.0F}) {
      const support::device_array<int> tokens(draws), again(draws);
      rows::sampling job{in.data(), vocabulary, inverse_temperature, top_p, 2024, tokens.data()};
      rows::sample_by_block<<<draws, 256>>>(job);
      std::printf("%d draws with p = %g: ", draws, top_p);
      check_distribution(tokens.read(), chances(logits, top_p));

      job.tokens = again.data();
      if (support::gpu().major >= 9) {
        support::launch_clusters(rows::sample_by_cluster, draws, {2, 64}, nullptr, job);
      } else {
        rows::sample_by_block<<<draws, 64>>>(job);
      }
      support::expect(again.read() == tokens.read(), "another launch shape drew other tokens");
    }
  });
}
