// Sums by unsorted key, beside a sort and beside float atomics, and a step of the k-means sample.
#include "arena.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <k_means.cuh>
#include <support/blobs.hpp>
#include <support/text.hpp>

#include <cmath>

namespace bench {
namespace {

namespace cg = cooperative_groups;
constexpr int item_count = 1 << 26;

enum class spread : std::uint8_t { uniform, skewed, sorted, equal };
constexpr const char* spread_names[] = {"uniform", "skewed", "sorted", "all equal"};

// Skewed keys are log-uniform, so key 0 has about 1 / log2(count) of the items.
struct key_at {
  spread how;
  int count;
  __device__ int operator()(std::size_t i) const {
    if (how == spread::uniform) return static_cast<int>(support::hash(i, 5) % count);
    if (how == spread::sorted) return static_cast<int>(i * count / item_count);
    if (how == spread::equal) return count / 2;
    return min(static_cast<int>(pow(count + 1.0, fabs(support::uniform(i, 5)))) - 1, count - 1);
  }
};

template <class F>
__device__ void each_pair(const int* keys, const float* values, const F& f) {
#pragma unroll 2
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < item_count / 4; i += gridDim.x * blockDim.x) {
    const int4 key = reinterpret_cast<const int4*>(keys)[i];
    const float4 value = reinterpret_cast<const float4*>(values)[i];
    f(key.x, value.x), f(key.y, value.y), f(key.z, value.z), f(key.w, value.w);
  }
}

__global__ void by_global_atomics(const int* keys, const float* values, int, float* out) {
  each_pair(keys, values, [=](int key, float value) { atomicAdd(out + key, value); });
}

__global__ void by_shared_atomics(const int* keys, const float* values, int key_count, float* out) {
  extern __shared__ float sums[];
  for (unsigned k = threadIdx.x; k < key_count; k += blockDim.x) sums[k] = 0;
  __syncthreads();
  each_pair(keys, values, [=](int key, float value) { atomicAdd(sums + key, value); });
  __syncthreads();
  for (unsigned k = threadIdx.x; k < key_count; k += blockDim.x) atomicAdd(out + k, sums[k]);
}

__global__ void __launch_bounds__(1024)
    in_a_kernel(const int* keys, const float* values, int key_count, float* out, gf::workspace_ref ws) {
  gf::reduce_by_key(cg::this_grid(), gf::zip(gf::items(keys, item_count), gf::items(values, item_count)), key_count,
                    gf::sum{}, out, ws);
}

struct as_short_double {
  __host__ __device__ double operator()(float v) const { return v; }
};
struct as_full_double {
  __host__ __device__ double operator()(float v) const { return v * (1 + 1e-9); }
};

// The first element's cells overflow as often as any can, and the second's keep coming to zero.
struct as_float4 {
  __host__ __device__ float4 operator()(float v) const { return {3 + v, v < 0 ? -1.0F : 1.0F, 0.5F, v}; }
};

struct store_last {
  float* sums;
  __device__ void operator()(std::int64_t key, double sum) const { sums[key] = static_cast<float>(sum); }
  __device__ void operator()(std::int64_t key, float4 sum) const { sums[key] = sum.w; }
};

class keyed_bench {
 public:
  void add_rows(report& out, int key_count, spread how) {
    support::fill(keys_.data(), item_count, key_at{how, key_count});
    const int* keys = keys_.data();
    const float* values = data_.data();
    const std::string job =
        support::format("%s keys, %s", size_name(key_count).c_str(), spread_names[static_cast<int>(how)]);

    const auto sort = [&] {
      cub_call([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted_keys_.data(), values, sorted_values_.data(),
                                               item_count, 0, std::ilogb(key_count), data_.stream);
      });
      cub_call([&](void* scratch, std::size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, sorted_keys_.data(), found_keys_.data() + 1,
                                              sorted_values_.data(), sums_.data(), found_keys_.data(),
                                              cuda::std::plus<>{}, item_count, data_.stream);
      });
    };
    const entry sorting{"CUB's sort and ReduceByKey", support::time_on(data_.stream, sort, 3)};
    std::vector<float> expected(key_count);
    const std::vector<int> present = found_keys_.read(1, found_keys_.at(0));
    const std::vector<float> sums = sums_.read(0, present.size());
    for (std::size_t k = 0; k < present.size(); ++k) expected[present[k]] = sums[k];

    // Float atomics on a hot key lose digits, so they get a wide tolerance.
    const auto time = [&](double tolerance, int repeats, const auto& work) {
      support::check(cudaMemsetAsync(sums_.data(), 0xff, key_count * sizeof(float), data_.stream));
      const support::timing taken = support::time_on(data_.stream, work, repeats);
      const std::vector<float> found = sums_.read(0, key_count);
      for (int key = 0; key < key_count; ++key) {
        if (!(std::abs(found[key] - expected[key]) <= tolerance))
          throw std::runtime_error(
              support::format("%s: key %d gives %g, not %g", job.c_str(), key, found[key], expected[key]));
      }
      return taken;
    };
    const support::timing ours = time(0.05, 5, [&] {
      gf::launch_reduce_by_key(gf::zip(gf::items(keys, item_count), gf::items(values, item_count)), key_count,
                               gf::sum{}, sums_.data(), workspace_, data_.options())
          .check();
    });
    out.add(job, ours, {sorting});
    if (how == spread::equal && key_count > 4096) return; // atomics on one address take a fifth of a second

    const bool fits = key_count <= 4096;
    const auto atomics = [&] {
      support::check(cudaMemsetAsync(sums_.data(), 0, key_count * sizeof(float), data_.stream));
      const auto kernel = fits ? by_shared_atomics : by_global_atomics;
      kernel<<<2 * support::gpu().multiProcessorCount, 1024, fits ? key_count * sizeof(float) : 0, data_.stream>>>(
          keys, values, key_count, sums_.data());
    };
    out.add(job, ours, {{fits ? "float atomics in shared memory" : "float atomics", time(5, 1, atomics)}});
    if (how != spread::uniform && how != spread::skewed) return;
    const auto add_wider = [&](const char* type, auto widen) {
      const auto pairs = gf::zip(gf::items(keys, item_count), gf::items(values, item_count).map(widen));
      const auto launch = [&] {
        gf::launch_reduce_by_key(pairs, key_count, gf::sum{}, store_last{sums_.data()}, workspace_, data_.options())
            .check();
      };
      out.add(job + ", as " + type, time(0.05, 3, launch), {{"gridfold, of floats", ours}});
    };
    if (key_count >= 256 && key_count <= 1 << 16) {
      add_wider("double", as_full_double{});
      add_wider("widened floats", as_short_double{});
      add_wider("float4", as_float4{});
    }
    out.add(job + ", in a kernel",
            time(0.05, 5,
                 [&] {
                   gf::launch_persistent(in_a_kernel, data_.options(), keys, values, key_count, sums_.data(),
                                         workspace_)
                       .check();
                 }),
            {sorting});
  }

 private:
  template <class Call>
  void cub_call(const Call& call) const {
    std::size_t bytes = scratch_.size();
    support::check(call(scratch_.data(), bytes), "a CUB call");
  }

  arena<float> data_;
  support::device_array<int> keys_{item_count}, sorted_keys_{item_count}, found_keys_{(1 << 20) + 1};
  support::device_array<float> sorted_values_{item_count}, sums_{1 << 20};
  support::device_array<char> scratch_{std::size_t{1} << 30};
  gf::workspace workspace_{gf::keyed_workspace_bytes<gf::sum, float>(1 << 20)};
};

// The sample's step with float atomics in shared memory. `sums` has three tables, which the steps use in turn.
__global__ void __launch_bounds__(1024)
    k_means_by_atomics(const float4* points, int count, float4* centres, int steps, float* sums) {
  constexpr int size = 5 * k_means::centre_count;
  __shared__ float4 own[k_means::centre_count];
  __shared__ float partial[size];
  const auto grid = cg::this_grid();
  if (threadIdx.x < k_means::centre_count) own[threadIdx.x] = centres[threadIdx.x];
  for (int step = 0; step < steps; ++step) {
    float* table = sums + step % 3 * size;
    if (threadIdx.x < size) partial[threadIdx.x] = 0;
    if (grid.thread_rank() < size) sums[(step + 1) % 3 * size + threadIdx.x] = 0;
    __syncthreads();
    for (unsigned i = grid.thread_rank(); i < count; i += grid.num_threads()) {
      const float4 point = points[i];
      float* to = partial + 5 * k_means::nearest(point, own);
      atomicAdd(to, point.x), atomicAdd(to + 1, point.y), atomicAdd(to + 2, point.z), atomicAdd(to + 3, point.w);
      atomicAdd(to + 4, 1.0F);
    }
    __syncthreads();
    if (threadIdx.x < size) atomicAdd(table + threadIdx.x, partial[threadIdx.x]);
    grid.sync();
    const float* sum = table + 5 * (threadIdx.x % k_means::centre_count);
    if (threadIdx.x < k_means::centre_count && sum[4] > 0)
      own[threadIdx.x] = {sum[0] / sum[4], sum[1] / sum[4], sum[2] / sum[4], sum[3] / sum[4]};
  }
  if (grid.thread_rank() < k_means::centre_count) centres[threadIdx.x] = own[threadIdx.x];
}

void k_means_row(report& out) {
  constexpr int count = 1000000, steps = 20;
  const support::device_array<float4> points(support::blobs(count, k_means::centre_count)),
      centres(k_means::centre_count);
  const support::device_array<float> sums(std::size_t{15} * k_means::centre_count);
  const gf::workspace workspace;
  const auto time = [&](auto kernel, auto scratch) {
    const auto run = [&](int taken) {
      support::check(
          cudaMemcpyAsync(centres.data(), points.data(), centres.size() * sizeof(float4), cudaMemcpyDefault));
      support::check(cudaMemsetAsync(sums.data(), 0, sums.size() * sizeof(float)));
      gf::launch_persistent(kernel, {}, points.data(), count, centres.data(), taken, scratch).check();
    };
    const support::timing many = support::time_on(nullptr, [&] { run(steps + 1); });
    const support::timing one = support::time_on(nullptr, [&] { run(1); });
    return support::timing{(many.microseconds - one.microseconds) / steps, many.spread};
  };
  const support::timing ours = time(k_means::cluster, workspace.ref());
  const std::vector<float4> found = centres.read();
  const support::timing theirs = time(k_means_by_atomics, sums.data());
  const std::vector<float4> expected = centres.read();
  for (int c = 0; c < k_means::centre_count; ++c)
    support::expect(std::abs(found[c].x - expected[c].x) + std::abs(found[c].w - expected[c].w) < 1e-3,
                    "the centres differ");
  out.add("a k-means step, 10^6 points and 16 centres", ours, {{"float atomics in shared memory", theirs}});
}

void keys(report& out) {
  keyed_bench bench;
  for (const int key_count : {16, 256, 4096, 1 << 16, 1 << 20}) {
    bench.add_rows(out, key_count, spread::uniform);
    bench.add_rows(out, key_count, spread::skewed);
    if (key_count == 16 || key_count == 1 << 16) continue;
    bench.add_rows(out, key_count, spread::sorted);
    bench.add_rows(out, key_count, spread::equal);
  }
  k_means_row(out);
}

const registration suite("keys", keys);

} // namespace
} // namespace bench
