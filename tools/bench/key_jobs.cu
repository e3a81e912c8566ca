// Jobs by key that are far from uniform floats: padding, few items, vectors, a histogram, particles and doubles'
// arg_max.
#include "arena.cuh"
#include "contest.cuh"

#include <cub/device/device_histogram.cuh>

namespace bench {
namespace {

using support::format;

constexpr int item_count = 1 << 26;

// Rows of `padded` items end in key 0, from a random place on.
struct key_at {
  int count, padded = 0;
  __device__ int operator()(std::size_t i) const {
    const bool pads = padded > 0 && i % padded >= support::hash(i / padded, 7) % padded;
    return pads ? 0 : static_cast<int>(support::hash(i, 5) % count);
  }
};

struct float4_at {
  const float* values;
  __device__ float4 operator()(std::size_t i) const { return {values[i], -values[i], 3 * values[i], 5 * values[i]}; }
};

struct double_at {
  __device__ double operator()(std::size_t i) const { return support::uniform(i); }
};

__global__ void by_atomics(const int* keys, const float* values, int count, float* out) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < static_cast<unsigned>(count);
       i += gridDim.x * blockDim.x)
    atomicAdd(out + keys[i], values[i]);
}

class key_jobs {
 public:
  void padding(report& out, int key_count) const {
    const entry plain{"the same keys without padding", checked_sums({key_count}, item_count)};
    std::vector<row> found;
    for (const int padded : {2048, 8192, 32768, 131072, 1 << 20})
      found.push_back({{}, {}, checked_sums({key_count, padded}, item_count), plain, format("rows of %d", padded)});
    out.add_spread(format("%s keys, padded, ", size_name(key_count).c_str()), found);
  }

  void few_items(report& out, int key_count) const {
    constexpr int count = 10000;
    const support::timing ours = checked_sums({key_count}, count);
    out.add(format("10^4 items into %d keys", key_count), ours,
            {{"float atomics and a memset",
              support::time_in_graph(data_.stream, 4, [&](int) { atomics(key_count, count); })}});
  }

  void vectors(report& out) const {
    const support::device_array<float4> values(item_count);
    support::fill(values.data(), item_count, float4_at{data_.data()});
    for (int key_count = 1 << 11; key_count <= 1 << 16; key_count *= 2) {
      const support::timing scalar = checked_sums({key_count}, item_count);
      const std::vector<float> expected = sums_.read(0, key_count);
      const support::timing ours =
          time(values.data(), item_count, key_count, gf::sum{}, reinterpret_cast<float4*>(sums_.data()));
      const std::vector<float> found = sums_.read(0, std::size_t{4} * key_count);
      for (int key = 0; key < key_count; ++key) support::expect_near(found[4 * key + 1], -expected[key], 0, "a sum");
      out.add(format("float4, %s keys", size_name(key_count).c_str()), ours,
              {{"four times a float's time", {4 * scalar.microseconds, scalar.spread}}});
    }
  }

  void arg_max(report& out, int key_count) const {
    const support::device_array<double> values(item_count);
    support::fill(values.data(), item_count, double_at{});
    support::fill(keys_.data(), item_count, key_at{key_count});
    const support::device_array<double> peaks(key_count);
    const support::device_array<gf::indexed<double>> best(key_count);
    const support::timing ours = time(values.data(), item_count, key_count, gf::arg_max{}, best.data());
    const support::timing alone = time(values.data(), item_count, key_count, gf::maximum{}, peaks.data());
    const gf::indexed<double> last = best.at(key_count - 1);
    support::expect(last.value == peaks.at(key_count - 1) && values.at(last.index) == last.value, "arg_max is wrong");
    out.add(format("arg_max of doubles, %s keys", size_name(key_count).c_str()), ours,
            {{"their maximum alone", alone}});
  }

 private:
  template <class T, class Op, class Result>
  support::timing time(const T* values, int count, int key_count, Op op, Result* results) const {
    const auto launch = [&](int) {
      gf::launch_reduce_by_key(gf::zip(gf::items(keys_.data(), count), gf::items(values, count)), key_count, op,
                               results, workspace_, data_.options())
          .check();
    };
    return support::time_in_graph(data_.stream, count == item_count ? 1 : 4, launch, 5);
  }

  void atomics(int key_count, int count) const {
    support::check(cudaMemsetAsync(expected_.data(), 0, key_count * sizeof(float), data_.stream));
    by_atomics<<<std::min(count / 256 + 1, 4096), 256, 0, data_.stream>>>(keys_.data(), data_.data(), count,
                                                                          expected_.data());
  }

  // Atomics lose digits on the padding key, so the check starts after it.
  [[nodiscard]] support::timing checked_sums(key_at law, int count) const {
    support::fill(keys_.data(), count, law);
    const support::timing taken = time(data_.data(), count, law.count, gf::sum{}, sums_.data());
    atomics(law.count, count);
    const std::size_t checked = std::min(law.count - 1, 1 << 22);
    const std::vector<float> found = sums_.read(1, checked), expected = expected_.read(1, checked);
    for (std::size_t k = 0; k < checked; ++k) support::expect_near(found[k], expected[k], 0.01, "a sum");
    return taken;
  }

  static constexpr int most_keys = 100000000;
  arena<float> data_;
  support::device_array<int> keys_{item_count};
  support::device_array<float> sums_{most_keys}, expected_{most_keys};
  gf::workspace workspace_{gf::keyed_workspace_bytes<gf::sum, float>(most_keys)};
};

struct pixel_at {
  __device__ std::uint8_t operator()(std::size_t i) const {
    const std::size_t x = i % 3840, y = i / 3840;
    const double shade = 120 + 100 * sin(static_cast<double>(x) * 0.003) * cos(static_cast<double>(y) * 0.004);
    return static_cast<std::uint8_t>(shade + static_cast<double>(support::hash(i) % 24));
  }
};

void histogram_row(report& out) {
  constexpr int pixels = 3840 * 2160;
  const support::device_array<std::uint8_t> image(pixels);
  const support::device_array<char> scratch(16 << 20);
  const gf::workspace workspace;
  support::fill(image.data(), pixels, pixel_at{});
  contest<int> ways(256, 0, 20);
  const entry cub = ways("CUB", [&] {
    std::size_t bytes = scratch.size();
    support::check(cub::DeviceHistogram::HistogramEven(scratch.data(), bytes, image.data(), ways.out(), 257, 0, 256,
                                                       pixels, ways.stream()));
  });
  const auto ones = gf::items(image.data(), pixels).map([] __host__ __device__(std::uint8_t grey) {
    return cuda::std::make_tuple(int{grey}, 1);
  });
  const auto launch = [&] {
    gf::launch_reduce_by_key(ones, 256, gf::sum{}, ways.out(), workspace, ways.options()).check();
  };
  out.add("a histogram of 256 bins, 4K image", ways("by key", launch).time, {cub});
}

// Particles give Channels values to each of the Width^3 cells around them, in a cube of 128^3.
constexpr int side = 128, grid_cells = side * side * side, particle_count = 1 << 20;

struct particles {
  const float4 *position, *momentum; // position.w is the mass
};

// Linear for 2, and quadratic for 3.
template <int Width>
__host__ __device__ float spline(float x, unsigned k, int& cell) {
  const auto base = static_cast<int>(Width == 2 ? x : x - 0.5F);
  const float f = x - static_cast<float>(base);
  cell = base + static_cast<int>(k);
  if (Width == 2) return k != 0 ? f : 1 - f;
  return k == 1 ? 0.75F - (f - 1) * (f - 1) : k == 0 ? 0.5F * (1.5F - f) * (1.5F - f) : 0.5F * (f - 0.5F) * (f - 0.5F);
}

template <int Width>
__host__ __device__ float weight_at(float4 p, unsigned corner, int& cell) {
  int x = 0, y = 0, z = 0;
  const float weight = spline<Width>(p.x, corner % Width, x) * spline<Width>(p.y, corner / Width % Width, y) *
                       spline<Width>(p.z, corner / Width / Width, z);
  cell = (z * side + y) * side + x;
  return weight;
}

template <int Width, int Channels>
struct corner_pair {
  particles in;
  __host__ __device__ auto operator()(std::int64_t k) const {
    const unsigned i = static_cast<unsigned>(k) / (Width * Width * Width);
    const float4 p = in.position[i];
    int cell = 0;
    const float w = weight_at<Width>(p, static_cast<unsigned>(k) % (Width * Width * Width), cell);
    if constexpr (Channels == 1) {
      return cuda::std::make_tuple(cell, w * p.w);
    } else {
      const float4 m = in.momentum[i];
      return cuda::std::make_tuple(cell, float4{w * m.x, w * m.y, w * m.z, w * p.w});
    }
  }
};

// A thread has one channel of one particle, so that neighbouring lanes update neighbouring words.
template <int Width, int Channels>
__global__ void deposit_fixed(particles in, unsigned long long* cells) {
  const unsigned own = blockIdx.x * blockDim.x + threadIdx.x, i = own / Channels, channel = own % Channels;
  const float4 p = in.position[i];
  const float amount = channel + 1 < Channels ? (&in.momentum[i].x)[channel] : p.w;
#pragma unroll
  for (int corner = 0; corner < Width * Width * Width; ++corner) {
    int cell = 0;
    const float w = weight_at<Width>(p, corner, cell);
    atomicAdd(cells + cell * Channels + channel, __float2ll_rn(w * amount * 0x1p40F));
  }
}

__global__ void round_fixed(unsigned long long* cells, float* grid) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const auto total = static_cast<long long>(cells[i]);
  grid[i] = static_cast<float>(total) * 0x1p-40F;
  if (total != 0) cells[i] = 0;
}

// Eight to a cell, in a box of 64 x 64 x 32.
struct particle_at {
  bool is_sorted, is_momentum;
  __device__ float4 operator()(std::size_t i) const {
    const auto drawn = [&](int k) { return static_cast<float>(fabs(support::uniform(8 * i + k))); };
    if (is_momentum) return {drawn(4) - 0.5F, drawn(5) - 0.5F, drawn(6), 0};
    const std::size_t cell = is_sorted ? i / 8 : support::hash(i, 1) % (particle_count / 8);
    const auto along = [&](std::size_t place, int k) { return 30 + static_cast<float>(place) + drawn(k); };
    return {along(cell % 64, 0), along(cell / 64 % 64, 1), along(cell / 4096, 2), 1 + drawn(3)};
  }
};

template <int Width, int Channels>
void deposit_row(report& out, bool is_sorted) {
  using value = std::conditional_t<Channels == 1, float, float4>;
  constexpr int corners = Width * Width * Width;
  const support::device_array<float4> position(particle_count), momentum(particle_count);
  const support::device_array<unsigned long long> cells(std::size_t{grid_cells} * Channels);
  support::fill(position.data(), particle_count, particle_at{is_sorted, false});
  support::fill(momentum.data(), particle_count, particle_at{is_sorted, true});
  const particles in{position.data(), momentum.data()};
  const gf::workspace workspace(gf::keyed_workspace_bytes<gf::sum, value>(grid_cells));
  contest<float> ways(cells.size(), 1e-5, 2);
  const entry fixed = ways("64-bit fixed point", [&] {
    deposit_fixed<Width, Channels><<<particle_count * Channels / 256, 256, 0, ways.stream()>>>(in, cells.data());
    round_fixed<<<grid_cells * Channels / 256, 256, 0, ways.stream()>>>(cells.data(), ways.out());
  });
  const entry ours = ways("by key", [&] {
    gf::launch_reduce_by_key(gf::generate(particle_count * corners, corner_pair<Width, Channels>{in}), grid_cells,
                             gf::sum{}, reinterpret_cast<value*>(ways.out()), workspace, ways.options())
        .check();
  });
  out.add(format("2^20 %s particles, %d cells x %d", is_sorted ? "sorted" : "shuffled", corners, Channels), ours.time,
          {fixed});
}

void jobs(report& out) {
  histogram_row(out);
  for (const bool is_sorted : {true, false}) {
    deposit_row<2, 1>(out, is_sorted);
    deposit_row<3, 4>(out, is_sorted);
  }
  const key_jobs sums;
  for (const int key_count : {50257, 1 << 20}) sums.padding(out, key_count);
  for (const int key_count : {10000000, 100000000}) sums.few_items(out, key_count);
  sums.vectors(out);
  for (const int key_count : {256, 1 << 20}) sums.arg_max(out, key_count);
}

const registration suite("key-jobs", jobs);

} // namespace
} // namespace bench
