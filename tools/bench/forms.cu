// Other ways to write a job, each beside the usual way or a kernel by hand.
#include "arena.cuh"

#include <cooperative_groups/reduce.h>

#include <cmath>

namespace bench {
namespace {

namespace cg = cooperative_groups;
constexpr int width = 4096, threads = 256, row_count = 16384, item_count = width * row_count, group_size = 128;

__device__ auto own_row(const float* x) {
  return gf::load<width / threads>(cg::this_thread_block(), x + std::size_t{blockIdx.x} * width, width);
}

__global__ void by_member(const float* x, float* y) { own_row(x).store(y + std::size_t{blockIdx.x} * width); }
__global__ void by_verb(const float* x, float* y) {
  gf::store(cg::this_thread_block(), own_row(x), y + std::size_t{blockIdx.x} * width);
}

__global__ void peaks_of_held(const float* x, float* peaks) {
  gf::segmented_reduce(cg::this_thread_block(), own_row(x), gf::fixed_length(group_size), gf::maximum{},
                       peaks + std::size_t{blockIdx.x} * (width / group_size));
}
__global__ void peaks_by_hand(const float* x, float* peaks) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const std::size_t first = std::size_t{blockIdx.x} * (width / 4) + threadIdx.x;
  float4 own[width / 4 / threads];
  for (int k = 0; k < width / 4 / threads; ++k)
    own[k] = reinterpret_cast<const float4*>(x)[first + std::size_t{threads} * k];
  for (int k = 0; k < width / 4 / threads; ++k) {
    const float peak =
        cg::reduce(warp, fmaxf(fmaxf(own[k].x, own[k].y), fmaxf(own[k].z, own[k].w)), cg::greater<float>{});
    if (warp.thread_rank() == 0) peaks[(first + std::size_t{threads} * k) / 32] = peak;
  }
}

// The blocks' vectors and the pairs of a cooperative grid: four items for each thread, as a range or its own.
template <bool IsOwn>
__device__ auto four_each(const float* x, const cg::thread_block& block) {
  if constexpr (IsOwn) {
    const float4 own = reinterpret_cast<const float4*>(x)[threadIdx.x];
    const float four[] = {own.x, own.y, own.z, own.w};
    return gf::each(four);
  } else {
    return gf::items(x, 4 * block.num_threads());
  }
}

template <bool IsOwn>
__global__ void across(const float* x, float* sums, gf::workspace_ref ws) {
  gf::reduce_across(cg::this_grid(),
                    four_each<IsOwn>(x + std::size_t{blockIdx.x} * 4 * threads, cg::this_thread_block()), gf::sum{},
                    sums, ws);
}

struct with_key {
  __host__ __device__ cuda::std::tuple<int, float> operator()(std::int64_t position, float value) const {
    return {static_cast<int>(position % 61), value};
  }
};

template <bool IsOwn>
__global__ void keyed(const float* x, float* sums, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  if constexpr (IsOwn) {
    gf::reduce_by_key(grid, gf::load<4>(grid, x, 4 * grid.num_threads()).enumerate().map(with_key{}), 61, gf::sum{},
                      sums, ws);
  } else {
    gf::reduce_by_key(grid, gf::items(x, 4 * grid.num_threads()).enumerate().map(with_key{}), 61, gf::sum{}, sums, ws);
  }
}

struct finish_into {
  float* sums;
  __device__ void operator()(std::int64_t key, gf::partial_t<gf::sum, float> sum) const {
    sums[key] = gf::finish(gf::sum{}, sum);
  }
};

void forms(report& out) {
  const arena<float> data;
  const support::device_array<float> results(item_count);
  float* const y = results.data();

  // Both take the input, and must leave the same first `count` results.
  const auto compare = [&](const std::string& job, int count, const auto& ours, const std::string& peer_name,
                           const auto& peer) {
    const auto results_of = [&](const auto& launch) {
      support::check(cudaMemsetAsync(y, 0xff, count * sizeof(float), data.stream));
      launch(data.data());
      return results.read(0, count);
    };
    support::expect(results_of(ours) == results_of(peer), job + " differs from " + peer_name);
    const auto time = [&](const auto& launch) {
      return data.time(item_count, [&](int call) { launch(data.input(call, item_count)); });
    };
    out.add(job, time(ours), {{peer_name, time(peer)}});
  };

  const auto on_rows = [&](auto kernel) {
    return [&, kernel](const float* x) { kernel<<<row_count, threads, 0, data.stream>>>(x, y); };
  };
  compare("gf::store of held rows of 4096", item_count, on_rows(by_verb), "held.store", on_rows(by_member));
  compare("maxima of each 128 in held rows of 4096", item_count / group_size, on_rows(peaks_of_held),
          "by hand, with cg::reduce", on_rows(peaks_by_hand));

  const auto on_grid = [&](auto kernel) {
    return [&, kernel](const float* x) {
      const auto options = data.options().threads(threads).blocks(support::gpu().multiProcessorCount);
      gf::launch_persistent(kernel, options, x, y, data.workspace.ref()).check();
    };
  };
  compare("reduce_across of each, 1024 positions", 4 * threads, on_grid(across<true>), "a range",
          on_grid(across<false>));
  compare("61 keys, 4 held pairs a thread", 61, on_grid(keyed<true>), "a range", on_grid(keyed<false>));

  const auto by_key = [&](auto op, auto to) {
    return [&, op, to](const float* x) {
      gf::launch_reduce_by_key(gf::items(x, item_count).enumerate().map(with_key{}), 61, op, to, data.workspace,
                               data.options())
          .check();
    };
  };
  compare("61 keys, exact_sum", 61, by_key(gf::exact_sum{}, y), "sum", by_key(gf::sum{}, y));
  compare("61 keys, partial(sum)", 61, by_key(gf::partial(gf::sum{}), finish_into{y}), "sum", by_key(gf::sum{}, y));
  compare("61 keys, with_identity(maximum)", 61, by_key(gf::with_identity(gf::maximum{}, 0), y), "maximum",
          by_key(gf::maximum{}, y));

  const auto whole = [&](auto op) {
    return [&, op](const float* x) {
      gf::launch_reduce(gf::items(x, item_count), op, y, data.workspace, data.options()).check();
    };
  };
  compare("2^26 floats, with_identity(maximum)", 1, whole(gf::with_identity(gf::maximum{}, 0)), "maximum",
          whole(gf::maximum{}));
  compare("2^26 floats, cg::greater", 1, whole(cg::greater<float>{}), "maximum", whole(gf::maximum{}));
}

const registration suite("forms", forms);

} // namespace
} // namespace bench
