// Runs warp_specialised.cuh, and checks it against the host.
#include "warp_specialised.cuh"

#include <support/device.cuh>
#include <support/values.hpp>

using rows::bf16;

void check_normalised(const std::vector<bf16>& found, const std::vector<bf16>& x, const std::vector<bf16>& weight) {
  const std::size_t width = weight.size();
  for (std::size_t start = 0; start < x.size(); start += width) {
    double squares = 0;
    for (std::size_t k = 0; k < width; ++k) squares += std::pow(float(x[start + k]), 2);
    for (std::size_t k = 0; k < width; ++k) {
      const double expected = float(x[start + k]) / std::sqrt(squares / width + rows::epsilon) * float(weight[k]);
      support::expect_near(float(found[start + k]), expected, std::abs(expected) / 250, "a normalised value");
    }
  }
}

int main() {
  return support::run("warp_specialised", [] {
    support::require_gpu();
    constexpr std::size_t tokens = 20, query_width = 5120, key_width = 1024;
    const auto queries = support::random_values<bf16>(tokens * query_width, 3, 1);
    const auto keys = support::random_values<bf16>(tokens * key_width, 5, 2);
    const auto values = support::random_values<bf16>(tokens * key_width, 7, 3);
    const auto query_weight = support::random_values<bf16>(query_width, 2, 4);
    const auto key_weight = support::random_values<bf16>(key_width, 2, 5);
    const support::device_array<bf16> q(queries), k(keys), v(values), q_weight(query_weight), k_weight(key_weight);
    const support::device_array<__nv_fp8_e4m3> codes(values.size());
    const support::device_array<float> scales(tokens);

    constexpr int query_warps = rows::threads_for(query_width, 16) / 32,
                  key_warps = rows::threads_for(key_width, 16) / 32;
    rows::prepare_attention<16><<<tokens, 32 * (query_warps + 2 * key_warps)>>>(
        {q.data(), k.data(), v.data(), q_weight.data(), k_weight.data(), codes.data(), scales.data(), query_width,
         key_width},
        query_warps, key_warps);

    check_normalised(q.read(), queries, query_weight);
    check_normalised(k.read(), keys, key_weight);
    for (std::size_t token = 0; token < tokens; ++token) {
      const bf16* row = &values[token * key_width];
      double peak = 0;
      for (std::size_t i = 0; i < key_width; ++i) peak = std::fmax(peak, std::abs(float(row[i])));
      const double scale = scales.at(token);
      support::expect_near(scale, peak / rows::fp8_max, 1e-6 * scale, "a scale");
      const auto found = codes.read(token * key_width, key_width);
      for (std::size_t i = 0; i < key_width; ++i) // the format has three bits of fraction
        support::expect_near(float(found[i]) * scale, float(row[i]), std::abs(float(row[i])) / 16 + scale / 512,
                             "a value");
    }
    std::printf("%zu tokens match the host, by groups of %d, %d and %d warps\n", tokens, query_warps, key_warps,
                key_warps);
  });
}
