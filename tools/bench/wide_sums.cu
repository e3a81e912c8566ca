// Many sums at once: the energy and virial of a force kernel, and the Gauss-Newton sample's normal equations.
#include "contest.cuh"
#include "peers/spread_sum.cuh"

#include <support/matched_points.cuh>
#include <support/text.hpp>

namespace bench {
namespace {

using seven = cuda::std::array<double, 7>;

struct atoms {
  const float4* positions;
  const int* neighbours; // each slot has one for every atom
  float4* forces;
  int count, slots;

  // Lennard-Jones.
  [[nodiscard]] __device__ seven own_terms() const {
    const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (i >= count) return {};
    const float4 p = positions[i];
    float f[3] = {}, e[7] = {};
    for (int k = 0; k < slots; ++k) {
      const float4 q = positions[neighbours[k * count + i]];
      const float x = p.x - q.x, y = p.y - q.y, z = p.z - q.z, r2 = 1 / (x * x + y * y + z * z), r6 = r2 * r2 * r2;
      const float g = 24 * r6 * (2 * r6 - 1) * r2;
      f[0] += g * x, f[1] += g * y, f[2] += g * z, e[0] += 2 * r6 * (r6 - 1);
      e[1] += g * x * x, e[2] += g * y * y, e[3] += g * z * z, e[4] += g * x * y, e[5] += g * x * z, e[6] += g * y * z;
    }
    forces[i] = {f[0], f[1], f[2], 0};
    return {e[0], e[1], e[2], e[3], e[4], e[5], e[6]};
  }
};

__global__ void forces_by_pass(atoms all, seven* out, gf::workspace_ref ws) {
  if (const auto total = gf::single_pass_reduce(cg::this_grid(), all.own_terms(), gf::sum{}, ws)) *out = *total;
}

__global__ void forces_by_atomics(atoms all, double* out) {
  gf::atomic_reduce(cg::this_thread_block(), all.own_terms(), gf::sum{}, out);
}

// Blocks of 128. Without atomics, `out` has a row of 8 for each block.
template <bool Atomic>
__global__ void forces_by_hand(atoms all, double* out) {
  __shared__ double table[4][8];
  const unsigned t = threadIdx.x;
  const seven e = all.own_terms();
  const double values[8] = {e[0], e[1], e[2], e[3], e[4], e[5], e[6], 0};
  table[t / 32][t % 32 / 4] = peers::spread_sum(values, t % 32);
  __syncthreads();
  if (t >= 7) return;
  const double total = table[0][t] + table[1][t] + table[2][t] + table[3][t];
  if constexpr (Atomic) {
    atomicAdd(out + t, total);
  } else {
    out[blockIdx.x * 8 + t] = total;
  }
}

// One block of 1024.
__global__ void add_rows(const double* rows, int count, double* out) {
  __shared__ double table[32][32];
  double total = 0;
#pragma unroll 8
  for (auto i = static_cast<int>(threadIdx.x); i < count * 8; i += 1024) total += rows[i];
  total = peers::across_warps(total, table);
  total += __shfl_xor_sync(peers::all_lanes, total, 8);
  total += __shfl_xor_sync(peers::all_lanes, total, 16);
  if (threadIdx.x < 7) out[threadIdx.x] = total;
}

void force_rows(report& out, int side) {
  constexpr int slots = 26;
  const int count = side * side * side, blocks = (count + 127) / 128;
  std::vector<float4> positions(count);
  std::vector<int> neighbours(std::size_t{slots} * count);
  for (int i = 0; i < count; ++i) {
    const int at[] = {i % side, i / side % side, i / side / side};
    const auto shaken = [&](int axis) { return static_cast<float>(1.1 * at[axis] + 0.05 * support::uniform(i, axis)); };
    positions[i] = {shaken(0), shaken(1), shaken(2), 0};
    for (int k = 0; k < slots; ++k) {
      const int cell = k < 13 ? k : k + 1;
      const auto next = [&](int axis, int step) { return (at[axis] + step - 1 + side) % side; };
      neighbours[k * count + i] = next(0, cell % 3) + side * (next(1, cell / 3 % 3) + side * next(2, cell / 9));
    }
  }
  const support::device_array<float4> device_positions(positions), forces(count);
  const support::device_array<int> device_neighbours(neighbours);
  const support::device_array<double> rows(std::size_t{8} * blocks);
  const atoms all{device_positions.data(), device_neighbours.data(), forces.data(), count, slots};
  const gf::workspace ws;

  contest<double> ways(7, 1e-6);
  const auto launch = [&](auto kernel, auto... arguments) {
    kernel<<<blocks, 128, 0, ways.stream()>>>(all, arguments...);
  };
  const entry two_kernels = ways("two kernels by hand", [&] {
    launch(forces_by_hand<false>, rows.data());
    add_rows<<<1, 1024, 0, ways.stream()>>>(rows.data(), blocks, ways.out());
  });
  const entry atomics = ways("atomics by hand", [&] { ways.zero(), launch(forces_by_hand<true>, ways.out()); });
  cudaFuncAttributes kernel{};
  support::check(cudaFuncGetAttributes(&kernel, forces_by_pass));
  out.add(support::format("7 doubles of %d atoms, single pass", count),
          ways("ours", [&] { launch(forces_by_pass, reinterpret_cast<seven*>(ways.out()), ws.ref()); }).time,
          {two_kernels}, support::format("%d registers", kernel.numRegs));
  out.add(support::format("7 doubles of %d atoms, atomic_reduce", count),
          ways("ours", [&] { ways.zero(), launch(forces_by_atomics, ways.out()); }).time, {atomics});
}

using gauss_newton::matches;
using gauss_newton::pose;

template <class T>
__device__ __forceinline__ void leave_block_sums(const matches& all, const pose& at, T* partials, T (&table)[32][32]) {
  T sums[32] = {};
  for (auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < all.count;
       i += static_cast<int>(gridDim.x * blockDim.x)) {
    const auto own = gauss_newton::terms<T>{all, at}(i);
#pragma unroll
    for (int k = 0; k < 29; ++k) sums[k] += own[k];
  }
  const T total = peers::across_warps(peers::spread_sum(sums, threadIdx.x % 32), table);
  if (threadIdx.x < 32) partials[blockIdx.x * 32 + threadIdx.x] = total;
}

template <class T>
__device__ __forceinline__ T gather_block_sums(const T* partials, T (&table)[32][32]) {
  T total = 0;
#pragma unroll 9
  for (auto i = static_cast<int>(threadIdx.x); i < gridDim.x * 32; i += static_cast<int>(blockDim.x))
    total += __ldcg(partials + i);
  return peers::across_warps(total, table);
}

template <class T>
__global__ void __launch_bounds__(512) linearise_by_hand(matches all, T* partials, unsigned* ticket, T* out) {
  __shared__ T table[32][32];
  leave_block_sums(all, pose{}, partials, table);
  if (threadIdx.x < 32) __threadfence(), __syncwarp();
  if (__syncthreads_or(threadIdx.x == 0 && atomicInc(ticket, gridDim.x - 1) == gridDim.x - 1) == 0) return;
  __threadfence();
  const T total = gather_block_sums(partials, table);
  if (threadIdx.x < 29) out[threadIdx.x] = total;
}

template <class T>
__global__ void __launch_bounds__(512) align_by_hand(matches all, int steps, T* partials, pose* out) {
  __shared__ T table[32][32], sums[32];
  pose at{};
  for (int step = 0; step < steps; ++step) {
    T* turn = partials + step % 2 * gridDim.x * 32;
    leave_block_sums(all, at, turn, table);
    cg::this_grid().sync();
    const T total = gather_block_sums(turn, table);
    if (threadIdx.x < 32) sums[threadIdx.x] = total;
    __syncthreads();
    gauss_newton::improve(at, sums);
  }
  if (blockIdx.x + threadIdx.x == 0) *out = at;
}

template <class T>
void equation_rows(report& out, const support::matched_points& points, const char* type) {
  constexpr int steps = 10;
  const matches all = points.on_device();
  const int sms = support::gpu().multiProcessorCount;
  const support::device_array<T> partials(std::size_t{64} * sms);
  const support::device_array<unsigned> ticket(1);
  const gf::workspace ws;

  contest<T> once(29, 2e-6);
  const auto expected = points.first_sums();
  once.expect({expected.begin(), expected.end()});
  auto* sums = reinterpret_cast<gauss_newton::normal_equations<T>*>(once.out());
  const entry by_hand = once("by hand", [&] {
    linearise_by_hand<<<sms, 512, 0, once.stream()>>>(all, partials.data(), ticket.data(), once.out());
  });
  out.add(support::format("29 %s of %d points, launch_reduce", type, all.count),
          once("ours", [&] { gauss_newton::linearise(all, {}, sums, ws, once.options()).check(); }).time, {by_hand});

  contest<float> loop(6, 1e-5, 3);
  auto* found = reinterpret_cast<pose*>(loop.out());
  const entry peer = loop("by hand", [&] {
    gf::launch_persistent(align_by_hand<T>, loop.options().blocks(sms).threads(512), all, steps, partials.data(), found)
        .check();
  });
  const entry ours = loop(
      "ours", [&] { gf::launch_persistent(gauss_newton::align<T>, loop.options(), all, steps, found, ws).check(); });
  out.add(support::format("29 %s of %d points, a step of a loop", type, all.count), ours.time.per(steps),
          {{peer.name, peer.time.per(steps)}});
}

void wide_sums(report& out) {
  for (const int side : {64, 100}) force_rows(out, side);
  for (const int count : {307200, 1000000}) {
    const support::matched_points points(count);
    equation_rows<float>(out, points, "floats");
    equation_rows<double>(out, points, "doubles");
  }
}

const registration suite("wide-sums", wide_sums);

} // namespace
} // namespace bench
