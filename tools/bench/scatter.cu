// atomic_reduce into many targets: the backward pass of a splatting rasteriser, and a warp's partitions by key.
#include "contest.cuh"
#include "peers/spread_sum.cuh"

#include <cooperative_groups/reduce.h>
#include <support/text.hpp>
#include <support/values.hpp>

namespace bench {
namespace {

struct splat {
  float x, y, a, b, c, opacity, colour[3], depth;
};
using gradient = cuda::std::array<float, 10>;
constexpr int splats_in_tile = 96; // a tile is 16 x 16 pixels, and a block

struct pixel {
  float x, y, light = 1, behind = 0;

  // False, and zeros, if the splat misses the pixel.
  __device__ bool step(const splat& s, gradient& g) {
    const float dx = s.x - x, dy = s.y - y, power = 0.5F * (s.a * dx * dx + s.c * dy * dy) + s.b * dx * dy;
    g = {};
    if (power > 4.5F) return false;
    const float fall = expf(-power) - 0.0111F, alpha = s.opacity * fall, w = alpha * light;
    const float shade = s.colour[0] + 0.5F * s.colour[1] - s.colour[2] + 0.1F * s.depth;
    const float da = (shade - behind) * light, dp = -alpha * da;
    g = {dp * (s.a * dx + s.b * dy),
         dp * (s.b * dx + s.c * dy),
         0.5F * dp * dx * dx,
         dp * dx * dy,
         0.5F * dp * dy * dy,
         fall * da,
         w,
         0.5F * w,
         -w,
         0.1F * w};
    behind += w * shade, light *= 1 - alpha;
    return true;
  }
};

template <bool Ours>
__global__ void __launch_bounds__(256) splat_backward(const splat* splats, const int* lists, float* gradients) {
  __shared__ splat batch[splats_in_tile];
  __shared__ int ids[splats_in_tile];
  const auto t = static_cast<int>(threadIdx.y * 16 + threadIdx.x), lane = t % 32;
  if (t < splats_in_tile) batch[t] = splats[ids[t] = lists[(blockIdx.y * gridDim.x + blockIdx.x) * splats_in_tile + t]];
  __syncthreads();
  pixel own{static_cast<float>(blockIdx.x * 16 + threadIdx.x), static_cast<float>(blockIdx.y * 16 + threadIdx.y)};
  for (int k = 0; k < splats_in_tile; ++k) {
    gradient g;
    if (__any_sync(peers::all_lanes, own.step(batch[k], g)) == 0) continue;
    float* target = gradients + std::ptrdiff_t{10} * ids[k];
    if constexpr (Ours) {
      gf::atomic_reduce(cg::tiled_partition<32>(cg::this_thread_block()), g, gf::sum{}, target);
    } else {
      const float values[16] = {g[0], g[1], g[2], g[3], g[4], g[5], g[6], g[7], g[8], g[9]};
      const float total = peers::spread_sum(values, lane);
      if (lane % 2 == 0 && lane < 20) atomicAdd(target + lane / 2, total);
    }
  }
}

// A picture of 1280 x 720, in which each splat touches 2 x 2 tiles.
void splat_row(report& out) {
  constexpr int across = 80, down = 45, at_corner = splats_in_tile / 4, count = (across + 1) * (down + 1) * at_corner;
  std::vector<splat> splats(count);
  for (int i = 0; i < count; ++i) {
    const auto r = [&](int k) { return static_cast<float>(support::uniform(i, k) + 1) / 2; };
    const float a = 1 / (4 + 30 * r(2)), c = 1 / (4 + 30 * r(3));
    const int x = i / at_corner % (across + 1) * 16 - 8, y = i / at_corner / (across + 1) * 16 - 8;
    splats[i] = {static_cast<float>(x) + 16 * r(0),
                 static_cast<float>(y) + 16 * r(1),
                 a,
                 (r(4) - 0.5F) * std::sqrt(a * c),
                 c,
                 0.3F * r(5),
                 {r(6), r(7), r(8)},
                 r(9)};
  }
  std::vector<int> lists;
  for (int tile = 0; tile < across * down; ++tile) {
    for (int k = 0; k < splats_in_tile; ++k)
      lists.push_back(((tile / across + k / 2 % 2) * (across + 1) + tile % across + k % 2) * at_corner + k / 4);
  }
  const support::device_array<splat> device_splats(splats);
  const support::device_array<int> device_lists(lists);
  contest<float> ways(std::size_t{10} * count, 1e-5, 3);
  const auto by = [&](const char* name, auto kernel) {
    return ways(name, [&] {
      ways.zero();
      kernel<<<dim3(across, down), dim3(16, 16), 0, ways.stream()>>>(device_splats.data(), device_lists.data(),
                                                                     ways.out());
    });
  };
  const entry peer = by("by hand", splat_backward<false>);
  out.add("splatting, 10 floats from each warp", by("ours", splat_backward<true>).time, {peer});
}

enum class keyed : unsigned char { ours, by_atomics, by_groups, by_hand };

template <keyed Way>
__global__ void add_by_key(const int* keys, const float* values, float* sums) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const int key = keys[i];
  float value = values[i];
  if constexpr (Way == keyed::by_atomics) {
    atomicAdd(sums + key, value);
  } else if constexpr (Way == keyed::by_hand) { // lanes with one key form a list, and all lists are added up at once
    const unsigned lane = threadIdx.x % 32, same = __match_any_sync(peers::all_lanes, key);
    for (int next = __ffs(static_cast<int>(same & ~1U << lane)) - 1; __any_sync(peers::all_lanes, next >= 0) != 0;) {
      const float other = __shfl_sync(peers::all_lanes, value, next);
      const int after = __shfl_sync(peers::all_lanes, next, next);
      if (next >= 0) value += other, next = after;
    }
    if (lane == __ffs(static_cast<int>(same)) - 1) atomicAdd(sums + key, value);
  } else {
    const auto same = cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), key);
    if constexpr (Way == keyed::ours) {
      gf::atomic_reduce(same, value, gf::sum{}, sums + key);
    } else {
      value = cg::reduce(same, value, cg::plus<float>{});
      if (same.thread_rank() == 0) atomicAdd(sums + key, value);
    }
  }
}

void scatter(report& out) {
  splat_row(out);
  constexpr int count = 1 << 23, targets = 1 << 16;
  const support::device_array<float> values(support::random_values(count));
  for (const int choices : {1, 4, 16, 1024}) {
    std::vector<int> keys(count);
    for (int i = 0; i < count; ++i)
      keys[i] = static_cast<int>((support::hash(i / 32) % targets + support::hash(i, 1) % choices) % targets);
    const support::device_array<int> device_keys(keys);
    contest<float> ways(targets, 1e-5, 3);
    const auto by = [&](const char* name, auto kernel) {
      return ways(name, [&] {
        ways.zero();
        kernel<<<count / 256, 256, 0, ways.stream()>>>(device_keys.data(), values.data(), ways.out());
      });
    };
    const std::vector<entry> peers{by("atomicAdd", add_by_key<keyed::by_atomics>),
                                   by("cg::reduce", add_by_key<keyed::by_groups>),
                                   by("by hand", add_by_key<keyed::by_hand>)};
    out.add(support::format("a warp's partitions, among %d keys", choices), by("ours", add_by_key<keyed::ours>).time,
            peers);
  }
}

const registration suite("scatter", scatter);

} // namespace
} // namespace bench
