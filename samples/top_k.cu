// Runs the kernels of top_k.cuh, and checks them against a sort on the host.
#include "top_k.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

#include <algorithm>
#include <numeric>

using rows::bf16;

// The columns of a row's k largest items. The lower column wins a tie.
template <class T>
std::vector<int> largest(const T* row, int width, int k) {
  std::vector<int> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  std::stable_sort(columns.begin(), columns.end(), [&](int a, int b) { return float(row[a]) > float(row[b]); });
  columns.resize(k);
  return columns;
}

void check_routing() {
  constexpr std::size_t tokens = 101, experts = 256, k = 8;
  const auto scores = support::random_values(tokens * experts, 4);
  const support::device_array<float> in(scores), gates(tokens * k);
  const support::device_array<int> chosen(tokens * k);
  rows::route<8><<<(tokens + 3) / 4, 4 * 32>>>(in.data(), tokens, experts, k, chosen.data(), gates.data());

  for (std::size_t token = 0; token < tokens; ++token) {
    const float* row = &scores[token * experts];
    const auto expected = largest(row, experts, k);
    support::expect(chosen.read(token * k, k) == expected, "a token's experts differ from the host's");
    double sum = 0;
    for (const int expert : expected) sum += std::exp(double{row[expert]});
    const auto found = gates.read(token * k, k);
    for (std::size_t rank = 0; rank < k; ++rank)
      support::expect_near(found[rank], std::exp(double{row[expected[rank]]}) / sum, 1e-6, "a gate");
  }
  std::printf("%zu tokens have their %zu best of %zu experts\n", tokens, k, experts);
}

void check_grouped_routing() {
  constexpr std::size_t tokens = 101;
  const auto logits = support::random_values(tokens * 256, 3), bias = support::random_values(256, 0.1);
  const support::device_array<float> in(logits), biases(bias), gates(tokens * 8);
  const support::device_array<int> chosen(tokens * 8);
  rows::route_by_groups<<<(tokens + 3) / 4, 4 * 32>>>({in.data(), biases.data(), tokens, chosen.data(), gates.data()});

  for (std::size_t token = 0; token < tokens; ++token) {
    const auto sigmoid = [&](int expert) { return 1 / (1 + std::exp(-logits[token * 256 + expert])); };
    float scores[8][32], groups[8];
    for (int expert = 0; expert < 256; ++expert) scores[expert / 32][expert % 32] = sigmoid(expert) + bias[expert];
    for (int group = 0; group < 8; ++group) {
      const auto best = largest(scores[group], 32, 2);
      groups[group] = scores[group][best[0]] + scores[group][best[1]];
    }
    std::vector<float> left(256, -INFINITY);
    for (const std::ptrdiff_t group : largest(groups, 8, 4)) std::copy_n(scores[group], 32, left.begin() + 32 * group);
    const auto expected = largest(left.data(), 256, 8);
    support::expect(chosen.read(token * 8, 8) == expected, "a token's grouped experts differ from the host's");
    double sum = 0;
    for (const int expert : expected) sum += sigmoid(expert);
    support::expect_near(gates.at(token * 8), sigmoid(expected[0]) / sum, 1e-6, "a grouped gate");
  }
  std::printf("%zu tokens have the 8 best experts of their 4 best groups\n", tokens);
}

void check_vocabulary(int width, int k, bool by_cluster) {
  constexpr std::size_t count = 3;
  const auto logits = support::random_values<bf16>(count * width, 20);
  const support::device_array<bf16> in(logits);
  const support::device_array<int> tokens(count * k);
  if (by_cluster) {
    support::launch_clusters(rows::likeliest_tokens_by_cluster<bf16>, count, {8, 256}, nullptr, in.data(), width, k,
                             tokens.data());
  } else {
    rows::likeliest_tokens<<<count, 512>>>(in.data(), width, k, tokens.data());
  }
  for (std::size_t row = 0; row < count; ++row) {
    support::expect(tokens.read(row * k, k) == largest(&logits[row * width], width, k),
                    "a row's tokens differ from the host's");
  }
  std::printf("%zu rows have their %d likeliest of %d tokens\n", count, k, width);
}

int main() {
  return support::run("top_k", [] {
    support::require_gpu();
    check_routing();
    check_grouped_routing();
    check_vocabulary(50257, 200, false);
    check_vocabulary(128256, 32, support::gpu().major >= 9);
  });
}
