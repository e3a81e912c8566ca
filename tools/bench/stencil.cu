// A stencil's largest residual, from an ordinary launch of many short blocks.
#include "contest.cuh"
#include "peers/spread_sum.cuh"

#include <cub/block/block_reduce.cuh>
#include <stencil.cuh>
#include <support/text.hpp>
#include <support/values.hpp>

namespace bench {
namespace {

using stencil::limits;

// Each has blocks of 32 x rows x layers. locate() tells whether a thread has a cell.
struct plane : stencil::field {
  static constexpr int rows = 8, layers = 1;
  __device__ bool locate(int3& at) const {
    at = make_int3(static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x),
                   static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y), 0);
    return at.x < nx && at.y < ny;
  }
  [[nodiscard]] __device__ limits relax(int3 at) const { return stencil::relax(*this, at.x, at.y); }
};

struct volume : stencil::field {
  static constexpr int rows = 4, layers = 2;
  int nz;
  __device__ bool locate(int3& at) const {
    const bool in_plane = plane{*this}.locate(at);
    at.z = static_cast<int>(blockIdx.z * blockDim.z + threadIdx.z);
    return in_plane && at.z < nz;
  }
  [[nodiscard]] __device__ limits relax(int3 at) const {
    const int row = nx + 2, layer = row * (ny + 2), i = (at.z + 1) * layer + (at.y + 1) * row + at.x + 1;
    const float mean = (u[i - 1] + u[i + 1] + u[i - row] + u[i + row] + u[i - layer] + u[i + layer]) * (1.0F / 6);
    const float residual = fabsf(mean - u[i]);
    next[i] = mean;
    return {residual, 2 - mean};
  }
};

template <class Field>
__device__ limits own_cell(const Field& f) {
  int3 at;
  return f.locate(at) ? f.relax(at) : limits{0, INFINITY};
}

template <class Field>
__global__ void by_pass(Field f, float* out, gf::workspace_ref ws) {
  if (const auto peak = gf::single_pass_reduce(cg::this_grid(), own_cell(f).residual, gf::maximum{}, ws)) *out = *peak;
}

template <class Field>
__global__ void by_fused_pass(Field f, float* out, gf::workspace_ref ws) {
  const limits cell = own_cell(f);
  const auto both = gf::fuse(gf::maximum{}, gf::minimum{});
  if (const auto found =
          gf::single_pass_reduce(cg::this_grid(), cuda::std::tuple{cell.residual, cell.time_step}, both, ws))
    cuda::std::tie(out[0], out[1]) = *found;
}

template <bool Returns, class Field>
__global__ void by_atomic(Field f, float* out) {
  int3 at;
  const bool has_cell = f.locate(at);
  if (Returns && !has_cell) return;
  gf::atomic_reduce(cg::this_thread_block(), has_cell ? f.relax(at).residual : 0, gf::maximum{}, out);
}

// The usual way: CUB, and an atomic on the bits.
template <class Field>
__global__ void by_cub(Field f, float* out) {
  using reduce = cub::BlockReduce<unsigned, 32, cub::BLOCK_REDUCE_WARP_REDUCTIONS, Field::rows, Field::layers>;
  __shared__ typename reduce::TempStorage storage;
  const unsigned peak = reduce(storage).Reduce(__float_as_uint(own_cell(f).residual), cuda::maximum<>{});
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0) atomicMax(reinterpret_cast<unsigned*>(out), peak);
}

// Atomics that nothing waits for, spread over 32 lines. Word 0 of a line has the residual's bits, and word 1 the
// complement of the time step's.
template <class Field>
__global__ void by_hand(Field f, unsigned* lines) {
  __shared__ unsigned peaks[2][8];
  const limits cell = own_cell(f);
  const unsigned lane = threadIdx.x, warp = threadIdx.z * blockDim.y + threadIdx.y;
  peaks[0][warp] = peers::warp_max(__float_as_uint(cell.residual));
  peaks[1][warp] = peers::warp_max(~__float_as_uint(cell.time_step));
  __syncthreads();
  if (warp > 1) return;
  const unsigned peak = peers::warp_max(peaks[warp][lane % 8]);
  if (lane == 0) atomicMax(&lines[(blockIdx.x + blockIdx.y * 8) % 32 * 32 + warp], peak);
}

// One block of 32 x 2.
__global__ void finish_by_hand(unsigned* lines, float* out) {
  const unsigned peak = peers::warp_max(cuda::std::exchange(lines[threadIdx.x * 32 + threadIdx.y], 0));
  out[threadIdx.y] = __uint_as_float(threadIdx.y == 1 ? ~peak : peak);
}

template <class Field>
void rows_of(report& out, int nx, int ny, int nz) {
  constexpr bool is_plane = Field::layers == 1;
  const std::size_t cells = static_cast<std::size_t>(nx + 2) * (ny + 2) * (is_plane ? 1 : nz + 2);
  const support::device_array<float> u(support::random_values(cells)), next(cells);
  const support::device_array<unsigned> lines(std::size_t{32} * 32);
  const gf::workspace ws;
  Field f{};
  static_cast<stencil::field&>(f) = {u.data(), next.data(), nx, ny};
  if constexpr (!is_plane) f.nz = nz;
  const dim3 block(32, Field::rows, Field::layers);
  const dim3 grid((nx + block.x - 1) / block.x, (ny + block.y - 1) / block.y, (nz + block.z - 1) / block.z);

  contest<float> ways(2, 1e-6);
  const auto launch = [&](auto kernel, auto... arguments) {
    kernel<<<grid, block, 0, ways.stream()>>>(f, arguments...);
  };
  const auto from_zero = [&](const char* name, auto kernel) {
    return ways(name, [&] { ways.zero(), launch(kernel, ways.out()); }, 1);
  };
  const entry two_kernels = ways("two kernels by hand", [&] {
    launch(by_hand<Field>, lines.data());
    finish_by_hand<<<1, dim3(32, 2), 0, ways.stream()>>>(lines.data(), ways.out());
  });
  const entry cub = from_zero("CUB, an atomic and a memset", by_cub<Field>);
  const auto add = [&](const entry& ours, const entry& peer) {
    out.add(support::format("%u blocks, %s", grid.x * grid.y * grid.z, ours.name.c_str()), ours.time, {peer});
  };
  add(ways("single pass", [&] { launch(by_pass<Field>, ways.out(), ws.ref()); }, 1), cub);
  add(from_zero("atomic_reduce", by_atomic<false, Field>), cub);
  add(from_zero("atomic_reduce, early return", by_atomic<true, Field>), cub);
  add(ways("single pass of two", [&] { launch(by_fused_pass<Field>, ways.out(), ws.ref()); }), two_kernels);
  if constexpr (is_plane) {
    auto* both = reinterpret_cast<limits*>(ways.out());
    add(ways("the same, early return", [&] { launch(stencil::sweep, both, ws.ref()); }), two_kernels);
  }
}

void stencils(report& out) {
  rows_of<plane>(out, 1000, 1000, 1);
  rows_of<plane>(out, 4000, 3001, 1);
  rows_of<volume>(out, 250, 250, 250);
}

const registration suite("stencil", stencils);

} // namespace
} // namespace bench
