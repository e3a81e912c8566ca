// Norms that hold their rows, beside hand-written kernels and a copy.
#include "peers/norms.cuh"
#include "rows.cuh"

#include <add_rms_norm.cuh>
#include <warp_specialised.cuh>

namespace bench {
namespace {

template <int N, class Group, class T>
__device__ void plain_rms_norm(const Group& group, const T* x, T* y, int width) {
  const auto row = gf::load<N>(group, x, width).map([](T v) { return static_cast<float>(v); });
  const float squares = gf::all_reduce(group, row.map([](float v) { return v * v; }), gf::sum{});
  const float scale = rsqrtf(squares / static_cast<float>(width) + rows::epsilon);
  row.map([=](float v) { return v * scale; }).store(y);
}

// A NaN is left out of the sum, and where it was.
__global__ void rms_norm_of_numbers(const bf16* x, bf16* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::load<16>(block, x + start, width).filter([](bf16 v) { return !isnan(float(v)); });
  const float squares = gf::all_reduce(block, row.map([](bf16 v) { return float(v) * float(v); }), gf::sum{});
  const float scale = rsqrtf(squares / static_cast<float>(width) + rows::epsilon);
  row.map([=](bf16 v) { return float(v) * scale; }).store(y + start);
}

template <int N, int Size>
__global__ void __launch_bounds__(256) rms_norm_by_tile(const bf16* x, bf16* y, int width) {
  __shared__ cg::block_tile_memory<256> memory;
  const auto tile = cg::tiled_partition<Size>(cg::this_thread_block(memory));
  const std::size_t start = (std::size_t{blockIdx.x} * (256 / Size) + tile.meta_group_rank()) * width;
  plain_rms_norm<N>(tile, x + start, y + start, width);
}

struct arrays {
  device_array<bf16> in = bell_array<bf16>(most_row_items, 1, 1);
  device_array<bf16> weight = bell_array<bf16>(1 << 15, 1, 2);
  device_array<bf16> out{most_row_items}, expected{most_row_items};
};

// Every shape of a hand-written kernel, which needs aligned rows.
void time_peers(row_job& job, row_shape shape, const std::vector<void (*)(peers::norm_args)>& kernels,
                const std::function<peers::norm_args(std::size_t)>& args) {
  for (std::size_t k = 0; k < kernels.size() && shape.width % 8 == 0; ++k) {
    const unsigned threads = threads_for(shape.width, 8 << k);
    if (launches_with(kernels[k], threads))
      job.by_hand([&](std::size_t at) { kernels[k]<<<shape.rows, threads, 0, job.stream>>>(args(at)); });
  }
}

// Calls launch(kernel_for(N), threads, offset) for each N that fits a block.
template <int... N, class KernelFor, class Launch>
void time_ours(row_job& job, row_shape shape, const KernelFor& kernel_for, const Launch& launch) {
  for_each_of<N...>([&](auto n) {
    const unsigned threads = threads_for(shape.width, n);
    if (launches_with(kernel_for(n), threads))
      job.ours(format("N = %d", n.value), [&](std::size_t at) { launch(kernel_for(n), threads, at); });
  });
}

// Both sides update the residual in place, which lies behind y.
template <class... Promise>
void add_rms_norm(report& out, const arrays& a, row_shape shape, Promise... promise) {
  const std::size_t items = shape.items();
  row_job job((sizeof...(promise) > 0 ? "add + RMSNorm with gf::aligned, " : "add + RMSNorm, ") + shape.name(),
              2 * items);
  reference_norm<bf16><<<shape.rows, reference_threads>>>(a.in.data(), a.in.data() + items, a.weight.data(), nullptr,
                                                          a.expected.data(), a.expected.data() + items, shape.width);
  job.expect(a.out.data(), a.expected.data(), 2 * items, bf16_tolerance, a.in.data());
  job.copy_as_floor(a.in.data(), a.out.data());
  time_peers(job, shape, {peers::add_rms_norm<1>, peers::add_rms_norm<2>, peers::add_rms_norm<4>}, [&](std::size_t at) {
    bf16* y = a.out.data() + at;
    return peers::norm_args{a.in.data() + at, y + items, a.weight.data(), nullptr, y, y + items, shape.width};
  });
  time_ours<8, 16, 32>(
      job, shape, [](auto n) { return rows::add_rms_norm<decltype(n)::value, Promise...>; },
      [&](auto kernel, unsigned threads, std::size_t at) {
        bf16* y = a.out.data() + at;
        kernel<<<shape.rows, threads, 0, job.stream>>>(a.in.data() + at, y + items, a.weight.data(), y, shape.width,
                                                       promise...);
      });
  job.finish(out);
}

// An RMSNorm without weights, by launch(job, in, out).
template <class T, class Launch>
void plain(report& out, const T* in, const arrays& a, const std::string& name, row_shape shape, const Launch& launch) {
  T* found = reinterpret_cast<T*>(a.out.data());
  T* expected = reinterpret_cast<T*>(a.expected.data());
  row_job job(name + ", " + shape.name(), shape.items(), sizeof(T));
  reference_norm<T><<<shape.rows, reference_threads>>>(in, nullptr, nullptr, nullptr, expected, nullptr, shape.width);
  job.expect(found, expected, shape.items(), bf16_tolerance);
  job.copy_as_floor(in, found);
  job.ours("", [&](std::size_t at) { launch(job.stream, in + at, found + at); });
  job.finish(out);
}

template <int N, int Size>
void plain_by_tile(report& out, const arrays& a) {
  constexpr row_shape shape{(1 << 26) / (N * Size), N * Size};
  plain(out, a.in.data(), a, format("RMSNorm, tiles of %d", Size), shape, [&](cudaStream_t on, const bf16* x, bf16* y) {
    rms_norm_by_tile<N, Size><<<shape.rows / (256 / Size), 256, 0, on>>>(x, y, shape.width);
  });
}

// The queries and keys are checked. The values are read where the copy's last rows are, and written half as wide.
void warp_specialised(report& out, const arrays& a) {
  constexpr int tokens = 16384, query_width = 4096, key_width = 1024;
  constexpr std::size_t keys = std::size_t{tokens} * query_width, values = keys + std::size_t{tokens} * key_width;
  const device_array<float> scales(tokens);
  row_job job(format("three warp groups, %d x (%d + 2 x %d)", tokens, query_width, key_width),
              values + std::size_t{tokens} * key_width * 3 / 4);
  for (const auto& [start, width] : {std::pair{std::size_t{0}, query_width}, {keys, key_width}}) {
    reference_norm<bf16><<<tokens, reference_threads>>>(a.in.data() + start, nullptr, a.weight.data(), nullptr,
                                                        a.expected.data() + start, nullptr, width);
  }
  job.expect(a.out.data(), a.expected.data(), values, bf16_tolerance, a.in.data());
  job.copy_as_floor(a.in.data(), a.out.data());
  constexpr int query_warps = threads_for(query_width, 16) / 32, key_warps = threads_for(key_width, 16) / 32;
  job.ours("", [&](std::size_t at) {
    bf16* own = a.out.data() + at;
    rows::prepare_attention<16><<<tokens, 32 * (query_warps + 2 * key_warps), 0, job.stream>>>(
        {own, own + keys, a.in.data() + at + values, a.weight.data(), a.weight.data(),
         reinterpret_cast<__nv_fp8_e4m3*>(own + values), scales.data(), query_width, key_width},
        query_warps, key_warps);
  });
  job.finish(out);
}

void norms(report& out) {
  const arrays a;
  for (const row_shape shape :
       {row_shape{1, 4096}, {128, 4096}, {32768, 1024}, {32768, 4096}, {8192, 16384}, {16384, 5001}})
    add_rms_norm(out, a, shape);
  for (const int count : {1, 128}) add_rms_norm(out, a, {count, 4096}, gf::aligned);
  plain(out, a.in.data(), a, "RMSNorm, N = 16, filtered", {16384, 4096},
        [&](cudaStream_t on, const bf16* x, bf16* y) { rms_norm_of_numbers<<<16384, 256, 0, on>>>(x, y, 4096); });
  plain_by_tile<16, 8>(out, a);
  plain_by_tile<16, 32>(out, a);
  plain_by_tile<16, 64>(out, a);
  plain_by_tile<16, 128>(out, a);
  warp_specialised(out, a);
}

const registration suite("norms", norms);

} // namespace
} // namespace bench
