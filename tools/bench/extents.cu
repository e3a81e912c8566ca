// The least and the greatest values of points, of a pitched image, and of a volume inside its halo.
#include "contest.cuh"
#include "peers/spread_sum.cuh"

#include <cuda/std/mdspan>
#include <support/values.hpp>

namespace bench {
namespace {

__device__ unsigned key_of(float value) {
  return __float_as_uint(value) ^ (static_cast<unsigned>(__float_as_int(value) >> 31) | 1U << 31);
}
__device__ float value_of(unsigned key) { return __uint_as_float(key >> 31 != 0 ? key ^ 1U << 31 : ~key); }

// Each thread brings N minima and then N maxima. The last block writes the grid's to `out`, and zeroes `scratch` again.
template <int N>
__device__ void publish(const float (&values)[2 * N], unsigned* scratch, float* out) {
  __shared__ unsigned keys[2 * N][32];
  const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
#pragma unroll
  for (int k = 0; k < 2 * N; ++k) keys[k][warp] = peers::warp_max(k < N ? ~key_of(values[k]) : key_of(values[k]));
  __syncthreads();
  if (warp != 0) return;
  unsigned own = 0, ticket = 0;
#pragma unroll
  for (int k = 0; k < 2 * N; ++k) {
    const unsigned most = peers::warp_max(lane < blockDim.x / 32 ? keys[k][lane] : 0);
    if (lane == k) own = most;
  }
  if (lane < 2 * N) atomicMax(&scratch[lane], own);
  __threadfence();
  __syncwarp();
  if (lane == 0) ticket = atomicInc(&scratch[32], gridDim.x - 1);
  if (__shfl_sync(peers::all_lanes, ticket, 0) != gridDim.x - 1 || lane >= 2 * N) return;
  __threadfence();
  const unsigned most = atomicExch(&scratch[lane], 0);
  out[lane] = value_of(lane < N ? ~most : most);
}

// The count is a multiple of 4, so three vectors hold four points.
__global__ void __launch_bounds__(1024) box_by_hand(const float4* points, int count, unsigned* scratch, float* out) {
  float box[6] = {INFINITY, INFINITY, INFINITY, -INFINITY, -INFINITY, -INFINITY};
  for (auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < count / 4;
       i += static_cast<int>(gridDim.x * blockDim.x)) {
    const float4* own = points + std::ptrdiff_t{3} * i;
    const float4 a = own[0], b = own[1], c = own[2];
    const float all[12] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, c.x, c.y, c.z, c.w};
#pragma unroll
    for (int k = 0; k < 12; ++k) box[k % 3] = fminf(box[k % 3], all[k]), box[3 + k % 3] = fmaxf(box[3 + k % 3], all[k]);
  }
  publish<3>(box, scratch, out);
}

// The width is a multiple of 8. A warp takes a row.
__global__ void __launch_bounds__(1024)
    image_by_hand(const std::uint16_t* image, int width, int height, int pitch, unsigned* scratch, float* out) {
  unsigned low = ~0U, high = 0;
  for (unsigned y = threadIdx.x / 32 * gridDim.x + blockIdx.x; y < height; y += gridDim.x * blockDim.x / 32) {
#pragma unroll 8
    for (auto x = static_cast<int>(threadIdx.x % 32); x < width / 8; x += 32) {
      const uint4 q = __ldg(reinterpret_cast<const uint4*>(image + std::size_t{y} * pitch) + x);
      low = __vminu2(__vminu2(__vminu2(q.x, q.y), __vminu2(q.z, q.w)), low);
      high = __vmaxu2(__vmaxu2(__vmaxu2(q.x, q.y), __vmaxu2(q.z, q.w)), high);
    }
  }
  publish<1>({static_cast<float>(min(low >> 16, low & 0xffff)), static_cast<float>(max(high >> 16, high & 0xffff))},
             scratch, out);
}

// A warp takes a row.
__global__ void __launch_bounds__(1024)
    volume_by_hand(const float* first, int n, int side, unsigned* scratch, float* out) {
  float low = INFINITY, high = -INFINITY;
  for (unsigned r = (blockIdx.x * blockDim.x + threadIdx.x) / 32; r < n * n; r += gridDim.x * blockDim.x / 32) {
    const float* row = first + (std::size_t{r / n} * side + r % n) * side;
#pragma unroll 8
    for (auto x = static_cast<int>(threadIdx.x % 32); x < n; x += 32)
      low = fminf(low, row[x]), high = fmaxf(high, row[x]);
  }
  publish<1>({low, high}, scratch, out);
}

template <class Out>
struct put_both {
  Out* out;
  template <class T>
  __device__ void operator()(cuda::std::tuple<T, T> both) const {
    cuda::std::tie(out[0], out[1]) = both;
  }
};

// by_hand(ways) launches the peer.
template <class Out, class Range, class ByHand>
void row(report& out, const std::string& job, const Range& items, const ByHand& by_hand) {
  contest<float> ways(2 * sizeof(Out) / sizeof(float), 0);
  const gf::workspace ws;
  const put_both<Out> put{reinterpret_cast<Out*>(ways.out())};
  const auto both = gf::fuse(gf::minimum{}, gf::maximum{});
  const entry peer = ways("by hand", [&] { by_hand(ways); });
  out.add(job, ways("ours", [&] { gf::launch_reduce(items, both, put, ws, ways.options()).check(); }).time, {peer});
}

void extents(report& out) {
  const int sms = support::gpu().multiProcessorCount;
  const support::device_array<unsigned> scratch(64);
  const support::device_array<float> values(support::random_values(48000000));
  for (const int count : {1000000, 16000000}) {
    const auto* points = reinterpret_cast<const float3*>(values.data());
    row<float3>(out, "bounding box of " + std::to_string(count) + " float3", gf::items(points, count),
                [&](const auto& ways) {
                  box_by_hand<<<(count > 1000000 ? 2 : 1) * sms, 1024, 0, ways.stream()>>>(
                      reinterpret_cast<const float4*>(points), count, scratch.data(), ways.out());
                });
  }

  constexpr int width = 3840, height = 2160, pitch = 4096;
  std::vector<std::uint16_t> pixels(std::size_t{pitch} * height);
  for (std::size_t k = 0; k < pixels.size(); ++k) pixels[k] = k % pitch < width ? 100 + support::hash(k) % 60000 : 0;
  const support::device_array<std::uint16_t> image(pixels);
  row<float>(out, "extrema of a pitched 4K image", gf::items(gf::matrix(image.data(), height, width, pitch)),
             [&](const auto& ways) {
               image_by_hand<<<sms, 544, 0, ways.stream()>>>(image.data(), width, height, pitch, scratch.data(),
                                                             ways.out());
             });

  constexpr int n = 256, halo = 3, side = n + 2 * halo;
  using cube = cuda::std::dextents<int, 3>;
  const float* first = values.data() + std::ptrdiff_t{halo * side + halo} * side + halo;
  const cuda::std::layout_stride::mapping<cube> inner(cube(n, n, n), cuda::std::array{side * side, side, 1});
  row<float>(out, "extrema of 256^3 floats in a halo", gf::items(cuda::std::mdspan(first, inner)),
             [&](const auto& ways) {
               volume_by_hand<<<2 * sms, 1024, 0, ways.stream()>>>(first, n, side, scratch.data(), ways.out());
             });
}

const registration suite("extents", extents);

} // namespace
} // namespace bench
