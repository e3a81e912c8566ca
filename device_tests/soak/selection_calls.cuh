// Random calls of top_k and the other selections, on permutations of 0 to count - 1.
#pragma once

#include "job.cuh"

namespace soak {

// Rising, falling or scattered. The stride has no factor in common with the count.
struct permutation {
  int count, stride, shift;

  __device__ static permutation random(int count, dice& d) {
    constexpr int prime = 1000003;
    static_assert(prime > max_items);
    const int order = d.below(4);
    return {count, order == 0 ? 1 : order == 1 ? count - 1 : prime, d.heads() ? 0 : d.below(count + 1)};
  }
  __device__ float operator()(int position) const {
    return static_cast<float>((int64_t{position} * stride + shift) % count);
  }
};

template <int MostK = 256, class Group, class Input, class... Smallest>
__device__ void check_top_k(const Group& group, const job& j, dice d, const Input& input, const permutation& values,
                            Smallest... smallest) {
  const int k = 1 + d.skewed((level_of<Group> == level::warp ? size_of(group) : MostK) - 1, 4);
  const call c =
      j.begin(group, verb::top_k, k, !gf::detail::input_traits<Input>::is_shared, values.count, k, values.stride);
  const auto out = [&](int64_t rank, gf::indexed<float> found) {
    if (rank >= values.count) return c.deliver(found.index == -1, rank);
    c.deliver(found.value == static_cast<float>(sizeof...(Smallest) > 0 ? rank : values.count - 1 - rank) &&
                  found.index >= 0 && found.index < values.count &&
                  values(static_cast<int>(found.index)) == found.value,
              rank);
  };
  gf::top_k<MostK>(group, input, k, out, smallest...);
}

template <int MostK = 256, class Group, class... Smallest>
__device__ void top_k_call(const Group& group, const job& j, dice d, Smallest... smallest) {
  const int first = d.below(max_first_item + 1), count = d.skewed(min(max_items, 64 * size_of(group)), 10);
  const auto values = permutation::random(count, d);
  const auto input = gf::items(j.items + first, count).map([=](int item) { return values(item - first); });
  check_top_k<MostK>(group, j, d, input, values, smallest...);
}

// On a tile of up to 32.
template <class Tile>
__device__ void own_top_k_call(const Tile& tile, const job& j, dice d) {
  const auto values = permutation::random(2 * size_of(tile), d);
  const float own[] = {values(2 * rank_in(tile)), values(2 * rank_in(tile) + 1)};
  check_top_k(tile, j, d, gf::each(own), values);
}

template <class Group>
__device__ void held_top_k_call(const Group& group, const job& j, dice d) {
  const int count = 4 * d.skewed(2 * size_of(group), 4); // whole accesses, as gf::aligned promises
  const auto values = permutation::random(count, d);
  check_top_k(group, j, d, gf::load<8>(group, j.items, count, gf::aligned).map(values), values);
}

// Every weight is 1, so each call finds the value `place`.
template <class Group, class... Workspace>
__device__ void selection_call(const Group& group, const job& j, dice d, Workspace... workspace) {
  const int count = 1 + d.skewed(min(max_items - 1, 64 * size_of(group)), 10), place = d.below(count);
  constexpr bool may_weigh = level_of<Group> != level::cluster; // that kernel lacks the shared memory
  const int which = d.below(may_weigh ? 3 : 2);
  const auto values = permutation::random(count, d);
  const auto input = gf::items(j.items, count).map(values);
  const call c = j.begin(group, verb::selection, 0, which, count, place, values.stride);
  float found = -1;
  if (which == 0) found = *gf::select(group, input, place, workspace...);
  if (which == 1) found = gf::quantile(group, input, place / fmax(count - 1.0, 1.0), workspace...);
  if constexpr (may_weigh) {
    const auto pairs = input.map([](float value) { return cuda::std::make_pair(value, 1.0F); });
    if (which == 2) found = *gf::select_weighted(group, pairs, (place + 0.5) / count, workspace...);
  }
  c.check(fabsf(found - static_cast<float>(place)) < 1e-6F);
}

} // namespace soak
