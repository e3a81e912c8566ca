// A seeded search for the grids and accumulators on which single_pass_reduce does worst, beside CUB with atomics.
#include "contest.cuh"

#include <cub/block/block_reduce.cuh>
#include <support/text.hpp>
#include <support/values.hpp>

#include <algorithm>

namespace bench {
namespace {

constexpr unsigned distinct_items = 1 << 24;
constexpr std::size_t most_blocks = 1000000, most_words = 1 << 24; // in all the blocks' totals

template <class T, int N>
__device__ cuda::std::array<T, N> own_terms(const float* items) {
  const T item = items[(blockIdx.x * blockDim.x + threadIdx.x) % distinct_items];
  cuda::std::array<T, N> terms;
#pragma unroll
  for (int k = 0; k < N; ++k) terms[k] = item + static_cast<T>(k);
  return terms;
}

template <class T, int N>
__global__ void by_pass(const float* items, cuda::std::array<T, N>* out, gf::workspace_ref ws) {
  if (const auto total = gf::single_pass_reduce(cg::this_grid(), own_terms<T, N>(items), gf::sum{}, ws)) *out = *total;
}

template <class T, int N, int Threads>
__global__ void __launch_bounds__(Threads) by_cub(const float* items, T* out) {
  using terms = cuda::std::array<T, N>;
  using reduce = cub::BlockReduce<terms, Threads>;
  __shared__ typename reduce::TempStorage storage;
  __shared__ terms total;
  const terms own = reduce(storage).Reduce(own_terms<T, N>(items), [](terms a, const terms& b) {
#pragma unroll
    for (int k = 0; k < N; ++k) a[k] += b[k];
    return a;
  });
  if (threadIdx.x == 0) total = own;
  if constexpr (N > 1) __syncthreads();
  for (unsigned k = threadIdx.x; k < N; k += Threads) atomicAdd(out + k, total[k]);
}

struct search {
  support::device_array<float> items{support::random_values(distinct_items)};
  gf::workspace ws{gf::workspace_bytes<gf::sum, cuda::std::array<float, 16>>(most_blocks)};
  std::vector<row> found;

  // The counts of blocks are spread evenly over their logarithm.
  template <class T, int N, int Threads>
  void try_shapes() {
    cudaFuncAttributes kernel{};
    support::check(cudaFuncGetAttributes(&kernel, by_pass<T, N>));
    if (kernel.maxThreadsPerBlock < Threads) return;
    const auto most = static_cast<double>(std::min(most_blocks, most_words / (N * sizeof(T) / 4)));
    constexpr int draws = 5;
    for (int draw = 0; draw < draws; ++draw) {
      const double place = (draw + (support::uniform(found.size()) + 1) / 2) / draws;
      const auto blocks = static_cast<unsigned>(std::pow(most, place));
      contest<T> ways(N, sizeof(T) == 4 ? 2e-2 : 1e-9, blocks > 10000 ? 1 : 10); // the peer adds floats one by one
      auto* total = reinterpret_cast<cuda::std::array<T, N>*>(ways.out());
      const entry ours =
          ways("ours", [&] { by_pass<T, N><<<blocks, Threads, 0, ways.stream()>>>(items.data(), total, ws); });
      const entry peer = ways("CUB, atomics and a memset", [&] {
        ways.zero();
        by_cub<T, N, Threads><<<blocks, Threads, 0, ways.stream()>>>(items.data(), ways.out());
      });
      found.push_back(
          {"", "", ours.time, peer,
           support::format("%d %s from %u blocks of %d", N, sizeof(T) == 4 ? "floats" : "doubles", blocks, Threads)});
    }
  }

  template <class T, int... N>
  void try_widths() {
    ((try_shapes<T, N, 64>(), try_shapes<T, N, 256>()), ...);
    try_shapes<T, 1, 1024>();
    try_shapes<T, 8, 1024>();
  }
};

void pass_search(report& out) {
  search all;
  all.try_widths<float, 1, 3, 8, 29, 80>();
  all.try_widths<double, 1, 3, 8, 29, 80>();
  out.add_spread("", all.found);
}

const registration suite("pass-search", pass_search);

} // namespace
} // namespace bench
