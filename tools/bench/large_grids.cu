// Cooperative grids at their extremes: as many blocks as fit, and long vectors.
#include "chain.cuh"
#include "contest.cuh"

#include <cub/block/block_reduce.cuh>
#include <support/text.hpp>
#include <support/values.hpp>

namespace bench {
namespace {

constexpr int steps = 200;

// Each step takes the mean of the last one's results, plus one.
__global__ void __launch_bounds__(256, blocks_per_sm) means(double* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const double share = 1.0 / static_cast<double>(grid.num_threads());
  double value = 0;
  for (int step = 0; step < steps; ++step) value = gf::all_reduce(grid, value + 1, gf::sum{}, ws) * share;
  if (grid.thread_rank() == 0) *out = value;
}

// Each step has a zeroed line of `totals`.
template <int Threads>
__global__ void __launch_bounds__(Threads) means_by_cub(double* out, double* totals) {
  using reduce = cub::BlockReduce<double, Threads>;
  __shared__ typename reduce::TempStorage storage;
  const auto grid = cg::this_grid();
  const double share = 1.0 / static_cast<double>(grid.num_threads());
  double value = 0;
  for (int step = 0; step < steps; ++step, totals += 16) {
    value = reduce(storage).Sum(value + 1);
    if (threadIdx.x == 0) atomicAdd(totals, value);
    grid.sync();
    value = *totals * share;
  }
  if (grid.thread_rank() == 0) *out = value;
}

template <int Threads>
void full_row(report& out) {
  int per_sm = 0;
  support::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, means, Threads, 0));
  const int blocks = per_sm * support::gpu().multiProcessorCount;
  const support::device_array<double> totals(std::size_t{16} * steps);
  const gf::workspace ws;
  contest<double> ways(1, 1e-9, 1);
  ways.expect({steps});
  const auto options = ways.options().blocks(blocks).threads(Threads);
  const entry peer = ways("CUB, an atomic and grid.sync()", [&] {
    support::check(cudaMemsetAsync(totals.data(), 0, totals.size() * sizeof(double), ways.stream()));
    gf::launch_persistent(means_by_cub<Threads>, options, ways.out(), totals.data()).check();
  });
  const entry ours = ways("ours", [&] { gf::launch_persistent(means, options, ways.out(), ws).check(); });
  out.add(support::format("grid of %d x %d, double sum", blocks, Threads), ours.time.per(steps),
          {{peer.name, peer.time.per(steps)}});
}

__global__ void __launch_bounds__(1024) add_vectors(const float* x, int length, float* out, gf::workspace_ref ws) {
  gf::reduce_across(cg::this_grid(), gf::items(x + std::size_t{blockIdx.x} * length, length), gf::sum{}, out, ws);
}

// Each block copies its whole vector to a table, since another block could not read it in general.
__global__ void __launch_bounds__(1024) add_vectors_by_hand(const float* x, int length, float* out, float* table) {
  const auto grid = cg::this_grid();
  const std::size_t row = std::size_t{blockIdx.x} * length;
  for (unsigned j = threadIdx.x; j < length / 4; j += blockDim.x)
    reinterpret_cast<float4*>(table + row)[j] = reinterpret_cast<const float4*>(x + row)[j];
  grid.sync();
  for (auto j = static_cast<unsigned>(grid.thread_rank()); j < length; j += grid.num_threads()) {
    float sum = 0;
#pragma unroll 8
    for (unsigned block = 0; block < gridDim.x; ++block) sum += table[std::size_t{block} * length + j];
    out[j] = sum;
  }
  grid.sync();
}

__global__ void fill(float* x, std::size_t count) {
  for (auto i = cg::this_grid().thread_rank(); i < count; i += cg::this_grid().num_threads())
    x[i] = static_cast<float>(support::uniform(i));
}

void vector_row(report& out, int blocks, int threads) {
  constexpr int length = 1 << 18;
  const support::device_array<float> x(std::size_t{length} * blocks), table(x.size());
  fill<<<1024, 256>>>(x.data(), x.size());
  const gf::workspace ws;
  contest<float> ways(length, 1e-5, 2);
  const auto options = ways.options().blocks(blocks).threads(threads);
  const entry peer = ways("by hand", [&] {
    gf::launch_persistent(add_vectors_by_hand, options, x.data(), length, ways.out(), table.data()).check();
  });
  out.add(
      support::format("reduce_across of %d x %d floats", blocks, length),
      ways("ours", [&] { gf::launch_persistent(add_vectors, options, x.data(), length, ways.out(), ws).check(); }).time,
      {peer});
}

void large_grids(report& out) {
  const int sms = support::gpu().multiProcessorCount;
  full_row<128>(out);
  full_row<64>(out);
  vector_row(out, 8, 1024);
  vector_row(out, sms, 1024);
  vector_row(out, 4 * sms, 256);
}

const registration suite("large-grids", large_grids);

} // namespace
} // namespace bench
