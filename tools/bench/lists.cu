// Calls on a concat of 2^26 floats, from one array to a million.
#include "arena.cuh"
#include "contest.cuh"

#include <support/more_lengths.hpp>

namespace bench {
namespace {

constexpr int item_count = 1 << 26;

__global__ void warp_for_each(const float* const* pointers, const int* counts, int arrays, float* out) {
  float sum = 0;
  for (unsigned array = (blockIdx.x * blockDim.x + threadIdx.x) / 32; array < static_cast<unsigned>(arrays);
       array += gridDim.x * blockDim.x / 32) {
    for (int i = static_cast<int>(threadIdx.x % 32); i < counts[array]; i += 32) sum += pointers[array][i];
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

template <class Range>
__global__ void __launch_bounds__(1024) flatten(Range items, float* out) {
  gf::store(cg::this_grid(), items, out);
}

template <class T>
struct array_at {
  const T* first;
  const int* offsets;
  __device__ const T* operator()(std::size_t k) const { return first + offsets[k]; }
};

struct sixteen_keys {
  __device__ int operator()(std::size_t i) const { return static_cast<int>(support::hash(i) % 16); }
};

class list_bench {
 public:
  list_bench() { support::fill(keys_.data(), item_count, sixteen_keys{}); }

  void add_rows(report& out, const std::string& name, const std::vector<int>& starts, bool every_call) const {
    const auto arrays = static_cast<int>(starts.size() - 1);
    const support::device_array<int> offsets(starts), counts(support::lengths_between(starts));
    const support::device_array<const float*> pointers(arrays);
    const support::device_array<const int*> key_pointers(arrays);
    support::fill(pointers.data(), arrays, array_at<float>{data_.data(), offsets.data()});
    support::fill(key_pointers.data(), arrays, array_at<int>{keys_.data(), offsets.data()});
    const auto list = gf::concat(pointers.data(), counts.data(), arrays);
    const auto flat = gf::items(data_.data(), item_count);

    contest<float> sums(1, 1e-3, 2);
    const entry by_hand = sums("a warp for each array", [&] {
      sums.zero();
      warp_for_each<<<8 * support::gpu().multiProcessorCount, 256, 0, sums.stream()>>>(pointers.data(), counts.data(),
                                                                                       arrays, sums.out());
    });
    const auto sum_of = [&](const auto& items, auto op, contest<float>& ways) {
      gf::launch_reduce(items, op, ways.out(), data_.workspace, ways.options()).check();
    };
    out.add("sum, " + name, sums("a list", [&] { sum_of(list, gf::sum{}, sums); }).time, {by_hand});
    if (!every_call) return;

    const auto beside_one_array = [&](const char* job, std::size_t results, const auto& call) {
      contest<float> ways(results, 1e-5, 2);
      const entry one = ways("one array", [&] { call(flat, gf::items(keys_.data(), item_count), ways); });
      const auto keys = gf::concat(key_pointers.data(), counts.data(), arrays);
      out.add(job + name, ways("a list", [&] { call(list, keys, ways); }).time, {one});
    };
    beside_one_array("exact sum, ", 1,
                     [&](const auto& items, const auto&, auto& ways) { sum_of(items, gf::exact_sum{}, ways); });
    beside_one_array("by 16 keys, ", 16, [&](const auto& items, const auto& keys, auto& ways) {
      gf::launch_reduce_by_key(gf::zip(keys, items), 16, gf::sum{}, ways.out(), data_.workspace, ways.options())
          .check();
    });
    beside_one_array("segments of 1000, ", item_count / 1000 + 1, [&](const auto& items, const auto&, auto& ways) {
      gf::launch_segmented_reduce(items, gf::fixed_length(1000), gf::sum{}, ways.out(), data_.workspace, ways.options())
          .check();
    });
    beside_one_array("store, ", 1 << 20, [&](const auto& items, const auto&, auto& ways) {
      flatten<<<support::gpu().multiProcessorCount, 1024, 0, ways.stream()>>>(items, copy_.data());
      support::check(
          cudaMemcpyAsync(ways.out(), copy_.data() + item_count / 3, 4 << 20, cudaMemcpyDefault, ways.stream()));
    });
  }

 private:
  arena<float> data_;
  support::device_array<int> keys_{item_count};
  support::device_array<float> copy_{item_count};
};

void lists(report& out) {
  const list_bench bench;
  for (const int arrays : {1 << 10, 1 << 14, 1 << 17, 1 << 20}) {
    bench.add_rows(out, size_name(arrays) + " arrays",
                   support::offsets_for(item_count, [=](std::int64_t) { return item_count / arrays; }),
                   arrays == 1 << 10 || arrays == 1 << 17);
  }
  const auto skewed = [](std::int64_t k) { return std::min<std::int64_t>(15 * support::power_law_length(k), 100000); };
  bench.add_rows(out, "power law of arrays", support::offsets_for(item_count, skewed), false);
}

const registration suite("lists", lists);

} // namespace
} // namespace bench
