// Looks for slow inputs of reduce_by_key: seeded key counts, skews, runs, strides, padding and value types. Each is
// timed beside sorting, and beside atomics.
#include "arena.cuh"
#include "contest.cuh"

#include <cub/device/device_radix_sort.cuh>

namespace bench {
namespace {

using support::format;

constexpr int item_count = 1 << 24, most_keys = 1 << 22, shapes = 120;

// `live` keys, `stride` apart, in runs. Rows of `padded` items end in key 0, from a random place on.
struct key_law {
  int live = 1, stride = 1, run = 1, padded = 0;
  bool is_skewed = false;

  __device__ int operator()(std::size_t i) const {
    if (padded > 0 && i % padded >= support::hash(i / padded, 7) % padded) return 0;
    const double drawn = fabs(support::uniform(i / run, 5));
    return stride * min(static_cast<int>(is_skewed ? pow(live + 1.0, drawn) - 1 : drawn * live), live - 1);
  }

  [[nodiscard]] std::string name() const {
    return format("%d %s keys, stride %d, runs of %d, padded rows of %d", live, is_skewed ? "skewed" : "uniform",
                  stride, run, padded);
  }
};

key_law draw_law(std::uint64_t seed) {
  std::uint64_t draws = 0;
  const auto one_in = [&](int count) { return support::hash(draws++, seed) % count == 0; };
  const auto up_to = [&](int most) {
    return static_cast<int>(std::pow(most, std::abs(support::uniform(draws++, seed))));
  };
  key_law law;
  law.live = 1 + up_to(most_keys - 1);
  if (one_in(3)) law.stride = 1 << std::ilogb(up_to(most_keys / law.live));
  if (one_in(2)) law.run = up_to(4096);
  if (one_in(3)) law.padded = 64 * up_to(4096);
  law.is_skewed = one_in(2);
  return law;
}

// Small whole numbers, whose sums every way gets right.
template <class T>
struct value_at {
  __device__ T operator()(std::size_t i) const {
    const auto number = static_cast<float>(support::hash(i, 9) % 9) - 4;
    if constexpr (std::is_same_v<T, float4>) {
      return {number, 1 - number, 3 * number, 1};
    } else {
      return static_cast<T>(number);
    }
  }
};

struct add {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
  __device__ float4 operator()(float4 a, float4 b) const { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
};

#if __CUDA_ARCH__ >= 900
constexpr bool has_vector_atomics = true;
#else
constexpr bool has_vector_atomics = false;
#endif

template <bool InShared, class T>
__device__ void add_to(T* total, T value) {
  if constexpr (std::is_same_v<T, float4> && (InShared || !has_vector_atomics)) {
    atomicAdd(&total->x, value.x), atomicAdd(&total->y, value.y);
    atomicAdd(&total->z, value.z), atomicAdd(&total->w, value.w);
  } else {
    atomicAdd(total, value);
  }
}

template <bool InShared, class T>
__global__ void by_atomics(const int* keys, const T* values, int key_count, T* out) {
  extern __shared__ uint4 memory[];
  T* sums = InShared ? reinterpret_cast<T*>(memory) : out;
  const int held = InShared ? key_count : 0;
  for (int k = static_cast<int>(threadIdx.x); k < held; k += static_cast<int>(blockDim.x)) sums[k] = {};
  __syncthreads();
#pragma unroll 4
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < item_count; i += gridDim.x * blockDim.x)
    add_to<InShared>(sums + keys[i], values[i]);
  __syncthreads();
  for (int k = static_cast<int>(threadIdx.x); k < held; k += static_cast<int>(blockDim.x))
    add_to<false>(out + k, sums[k]);
}

class key_search {
 public:
  template <class T>
  void try_law(const key_law& law, const char* type) {
    const int key_count = law.live * law.stride;
    const support::device_array<T> values(item_count), sorted(item_count), ours(key_count), theirs(key_count);
    support::fill(keys_.data(), item_count, law);
    support::fill(values.data(), item_count, value_at<T>{});
    const support::timing time = support::time_on(
        stream_,
        [&] {
          gf::launch_reduce_by_key(gf::zip(gf::items(keys_.data(), item_count), gf::items(values.data(), item_count)),
                                   key_count, gf::sum{}, ours.data(), workspace_, gf::launch_options{}.stream(stream_))
              .check();
        },
        3);

    const auto sort = [&] {
      std::size_t bytes = scratch_.size();
      support::check(cub::DeviceRadixSort::SortPairs(scratch_.data(), bytes, keys_.data(), sorted_keys_.data(),
                                                     values.data(), sorted.data(), item_count, 0,
                                                     std::ilogb(key_count - 1) + 1, stream_));
      support::check(cub::DeviceReduce::ReduceByKey(scratch_.data(), bytes, sorted_keys_.data(), found_keys_.data() + 1,
                                                    sorted.data(), theirs.data(), found_keys_.data(), add{}, item_count,
                                                    stream_));
    };
    const std::string name = format("%s, %s", type, law.name().c_str());
    by_sorting_.push_back({{}, {}, time, {"CUB's sort and ReduceByKey", support::time_on(stream_, sort, 3)}, name});

    const std::size_t bytes = key_count * sizeof(T);
    const bool fits = bytes <= 48 << 10;
    const auto atomics = [&] {
      support::check(cudaMemsetAsync(theirs.data(), 0, bytes, stream_));
      const auto kernel = fits ? by_atomics<true, T> : by_atomics<false, T>;
      kernel<<<2 * support::gpu().multiProcessorCount, 1024, fits ? bytes : 0, stream_>>>(keys_.data(), values.data(),
                                                                                          key_count, theirs.data());
    };
    by_atomics_.push_back({{}, {}, time, {"atomics", support::time_on(stream_, atomics, 1)}, name});
    support::expect(std::memcmp(ours.read().data(), theirs.read().data(), bytes) == 0, name + ": the sums differ");
  }

  void add_rows(report& out) const {
    out.add_spread("beside sorting, ", by_sorting_);
    out.add_spread("beside atomics, ", by_atomics_);
  }

 private:
  support::stream stream_;
  support::device_array<int> keys_{item_count}, sorted_keys_{item_count}, found_keys_{most_keys + 1};
  support::device_array<char> scratch_{std::size_t{1} << 30};
  gf::workspace workspace_{gf::keyed_workspace_bytes<gf::sum, double>(most_keys)};
  std::vector<row> by_sorting_, by_atomics_;
};

void search(report& out) {
  key_search trials;
  for (int seed = 0; seed < shapes; ++seed) {
    const key_law law = draw_law(seed);
    if (seed % 5 < 2) trials.try_law<float>(law, "float");
    if (seed % 5 == 2) trials.try_law<double>(law, "double");
    if (seed % 5 == 3) trials.try_law<float4>(law, "float4");
    if (seed % 5 == 4) trials.try_law<int>(law, "int");
  }
  trials.add_rows(out);
}

const registration suite("key-search", search);

} // namespace
} // namespace bench
