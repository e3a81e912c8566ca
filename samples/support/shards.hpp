// One long array, cut into shards, for the samples that reduce across GPUs and processes.
#pragma once

#include <support/exact_reference.hpp>
#include <support/values.hpp>

#include <algorithm>

namespace support {

inline constexpr std::int64_t sharded_items = 3000001;

// Magnitudes from 2^-40 to 2^40, so that a plain sum would depend on the cut.
inline std::vector<float> shard_of(int shard, int shards) {
  std::vector<float> items;
  for (std::int64_t i = sharded_items * shard / shards; i < sharded_items * (shard + 1) / shards; ++i) {
    items.push_back(static_cast<float>(std::ldexp(uniform(i), static_cast<int>(hash(i, 1) % 81) - 40)));
  }
  return items;
}

// Checks one rank's moments, arg_max and exact sum against those of the whole array.
template <class Results>
void check_and_print(const Results& found, int rank, int ranks) {
  const auto& [moments, peak, sum] = found;
  const std::vector<float> items = shard_of(0, 1);
  exact_reference total;
  for (const float item : items) total.add(item);
  const double mean = total.rounded<double>() / sharded_items;
  double variance = 0;
  for (const float item : items) variance += (item - mean) * (item - mean) / sharded_items;

  expect(moments.count == sharded_items, "the count is wrong");
  expect_near(moments.mean, mean, 1e-5 * std::sqrt(variance), "the mean");
  expect_near(moments.variance(), variance, 1e-4 * variance, "the variance");
  expect(peak.index == std::max_element(items.begin(), items.end()) - items.begin(), "the index is wrong");
  expect_near(sum, total.rounded<float>(), 0, "the sum");
  std::printf("rank %d of %d: mean %g, variance %g, largest at %lld, sum %a\n", rank + 1, ranks, moments.mean,
              moments.variance(), static_cast<long long>(peak.index), sum);
}

} // namespace support
