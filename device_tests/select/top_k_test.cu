// top_k, against a stable sort on the host.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

#include <support/clusters.cuh>

namespace test {
namespace {

using TopK = gpu_test;
using bfloat16 = __nv_bfloat16;

enum class where : unsigned char { warp, block, cluster };

template <class T>
struct at_positions {
  static std::optional<gf::indexed<T>> item(const std::vector<T>& items, int i) { return gf::indexed<T>{items[i], i}; }
};

template <class From>
struct smallest : From {};

template <class From>
constexpr bool wants_smallest = false;
template <class From>
constexpr bool wants_smallest<smallest<From>> = true;

template <class T>
struct from_range : at_positions<T> {
  static constexpr int capacity = 1 << 20; // for each thread
  template <class Group>
  __device__ static auto input(const Group&, const T* in, int count, int*) {
    return gf::items(in, count);
  }
};

template <class T, int N>
struct from_held : at_positions<T> {
  static constexpr int capacity = N;
  template <class Group>
  __device__ static auto input(const Group& group, const T* in, int count, int*) {
    return gf::load<N>(group, in, count);
  }
};

template <class T>
struct from_values : at_positions<T> {
  static constexpr int capacity = 1;
  template <class Group>
  __device__ static auto input(const Group& group, const T* in, int count, int*) {
    return group.thread_rank() < count ? cuda::std::optional(in[group.thread_rank()]) : cuda::std::nullopt;
  }
};

template <class T, int N>
struct from_each : at_positions<T> {
  static constexpr int capacity = N;
  template <class Group>
  __device__ static auto input(const Group& group, const T* in, int count, int*) {
    cuda::std::optional<T> own[N];
    for (int k = 0, at = static_cast<int>(group.thread_rank()) * N; k < N && at + k < count; ++k) own[k] = in[at + k];
    return gf::each(own);
  }
};

// Every third position is dropped, and the calls are counted.
template <class T>
struct from_filter : from_range<T> {
  template <class Group>
  __device__ static auto input(const Group&, const T* in, int count, int* calls) {
    const auto keep = [=](int64_t i, T) { return atomicAdd(calls, 1) >= 0 && i % 3 != 0; };
    return gf::items(in, count).enumerate().filter(keep).map([](int64_t, T v) { return v; });
  }
  static std::optional<gf::indexed<T>> item(const std::vector<T>& items, int i) {
    return i % 3 != 0 ? from_range<T>::item(items, i) : std::nullopt;
  }
};

// Indices that fall, repeat, pass 32 bits, or mark the item as absent.
template <class T>
struct from_indexed : from_range<T> {
  __host__ __device__ static int64_t index(int64_t i) { return i % 7 == 0 ? -5 : (int64_t{1} << 40) - i / 2 * 999999; }
  template <class Group>
  __device__ static auto input(const Group&, const T* in, int count, int*) {
    return gf::items(in, count).enumerate().map([](int64_t i, T v) { return gf::indexed<T>{v, index(i)}; });
  }
  static std::optional<gf::indexed<T>> item(const std::vector<T>& items, int i) {
    return index(i) >= 0 ? std::optional(gf::indexed<T>{items[i], index(i)}) : std::nullopt;
  }
};

// It calls twice, at once. After the barrier on exit, the last thread copies the last rank.
template <where Where, class From, class T>
__global__ void __launch_bounds__(1024) find(const T* in, int count, int k, gf::indexed<T>* out, int* calls) {
  const auto run = [&](const auto& group) {
    GRIDFOLD_NO_UNROLL
    for (int fewer = count > 0 ? 1 : 0; fewer >= 0; --fewer) {
      if constexpr (wants_smallest<From>) {
        gf::top_k(group, From::input(group, in, count - fewer, calls), k, out, gf::smallest);
      } else {
        gf::top_k(group, From::input(group, in, count - fewer, calls), k, out);
      }
    }
    if (group.thread_rank() == group.num_threads() - 1) out[k] = out[k - 1];
  };
  if constexpr (Where == where::warp) {
    run(cg::tiled_partition<32>(cg::this_thread_block()));
  } else if constexpr (Where == where::block) {
    run(cg::this_thread_block());
  } else {
#ifdef SUPPORT_HAS_CLUSTERS
    run(cg::this_cluster());
#endif
  }
}

constexpr int kinds_of_data = 10;

template <class T>
T datum(int kind, int i, int count) {
  const auto from = [](double value) { return static_cast<T>(std::is_integral_v<T> ? std::fmod(value, 100) : value); };
  if (kind < 4) return awkward_number<T>(i, kind);
  if (kind == 4) return from(7);
  if (kind == 5) return from(i / 8.0);
  if (kind == 6) return from(-i / 8.0);
  if (kind == 7) return from(std::min(i, count - i) % 2048);
  if constexpr (std::is_integral_v<T>) {
    return kind == 8 ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  } else {
    return from(kind == 8 ? -INFINITY : NAN);
  }
}

template <where Where, class From, class T>
void check_once(const std::vector<T>& items, int k, support::cluster_shape shape, std::size_t shift) {
  const int count = static_cast<int>(items.size());
  std::vector<std::pair<long double, int64_t>> ranked;
  for (int i = 0; i < count; ++i) {
    if (const auto item = From::item(items, i)) ranked.emplace_back(exactly(item->value), item->index);
  }
  const auto precedes = [](const auto& a, const auto& b) {
    if (std::isnan(a.first) != std::isnan(b.first)) return std::isnan(a.first) != wants_smallest<From>;
    if (a.first < b.first || a.first > b.first) return (a.first < b.first) == wants_smallest<From>;
    return a.second < b.second;
  };
  std::partial_sort(ranked.begin(), ranked.begin() + std::min<std::size_t>(k, ranked.size()), ranked.end(), precedes);

  const guarded in(items, shift * sizeof(T));
  const guarded<gf::indexed<T>> out(k + 1);
  const device_array<int> calls(1);
  if constexpr (Where == where::cluster) {
    support::launch_clusters(find<Where, From, T>, 1, shape, nullptr, in.data(), count, k, out.data(), calls.data());
  } else {
    on_grid(find<Where, From, T>, 1, shape.threads)(in.data(), count, k, out.data(), calls.data());
  }
  const auto found = out.read();
  for (std::size_t place = 0; place < found.size(); ++place) {
    const std::size_t rank = std::min<std::size_t>(place, k - 1);
    ASSERT_EQ(found[place].index, rank < ranked.size() ? ranked[rank].second : -1) << "at " << place;
    if (rank >= ranked.size()) continue;
    const long double value = exactly(found[place].value);
    // The two zeros of one repeated index have no order.
    if (!std::is_base_of_v<from_indexed<T>, From> || value != 0 || ranked[rank].first != 0)
      ASSERT_TRUE(near(value, ranked[rank].first)) << "at " << place;
  }
  if constexpr (std::is_same_v<From, from_filter<T>>) ASSERT_EQ(calls.at(0), std::max(2 * count - 1, 0));
}

template <where Where, class T, class From = from_range<T>>
void check_top_k() {
  if (Where == where::cluster && !has_clusters(find<Where, From, T>)) GTEST_SKIP() << "clusters need sm_90";
  const unsigned sizes[] = {1, 32, 45, 256, 1000, 1024};
  const int most = Where == where::warp ? 32 : 256;
  for (int trial = 0; trial < (is_short_run() ? 6 : 120); ++trial) {
    const auto dice = [&](int salt, int sides) { return static_cast<int>(support::hash(trial, salt) % sides); };
    const support::cluster_shape shape{Where == where::cluster ? 1U + dice(0, 8) : 1U,
                                       Where == where::warp ? 32 : sizes[dice(1, 6)]};
    const int ks[] = {1, 8, 32, most, 1 + dice(2, most)};
    const int k = ks[dice(3, 5)];
    const int64_t threads = int64_t{shape.blocks} * shape.threads;
    const int64_t room = std::min({threads * From::capacity, threads * 300, int64_t{is_short_run() ? 5000 : 70000}});
    const int64_t counts[] = {dice(4, k + 2), room, room - dice(5, 9), dice(6, static_cast<int>(room) + 1)};
    const auto count = static_cast<int>(std::clamp<int64_t>(counts[dice(7, 4)], 0, room));
    const int kind = trial % kinds_of_data;
    SCOPED_TRACE(testing::Message() << "trial " << trial << ": the top " << k << " of " << count << " items of kind "
                                    << kind << ", " << shape.blocks << " blocks of " << shape.threads);
    std::vector<T> items;
    items.reserve(count);
    for (int i = 0; i < count; ++i) items.push_back(datum<T>(kind, i, count));
    ASSERT_NO_FATAL_FAILURE((check_once<Where, From>(items, k, shape, dice(8, 16))));
  }
}

TEST_F(TopK, WarpRangeOfFloats) { check_top_k<where::warp, float>(); }
TEST_F(TopK, WarpHeldBfloat16) { check_top_k<where::warp, bfloat16, from_held<bfloat16, 48>>(); }
TEST_F(TopK, WarpValuesOfInt64) { check_top_k<where::warp, int64_t, from_values<int64_t>>(); }
TEST_F(TopK, WarpIndexed) { check_top_k<where::warp, float, from_indexed<float>>(); }
TEST_F(TopK, BlockRangeOfBfloat16) { check_top_k<where::block, bfloat16>(); }
TEST_F(TopK, BlockRangeOfDoubles) { check_top_k<where::block, double>(); }
TEST_F(TopK, BlockRangeOfBytes) { check_top_k<where::block, signed char>(); }
TEST_F(TopK, BlockHeldFloats) { check_top_k<where::block, float, from_held<float, 12>>(); }
TEST_F(TopK, BlockValues) { check_top_k<where::block, float, from_values<float>>(); }
TEST_F(TopK, BlockFiltered) { check_top_k<where::block, float, from_filter<float>>(); }
TEST_F(TopK, BlockIndexed) { check_top_k<where::block, float, from_indexed<float>>(); }
TEST_F(TopK, ClusterRangeOfFloats) { check_top_k<where::cluster, float>(); }
TEST_F(TopK, ClusterHeldHalves) { check_top_k<where::cluster, __half, from_held<__half, 16>>(); }

TEST_F(TopK, WarpEach) { check_top_k<where::warp, float, from_each<float, 35>>(); }
TEST_F(TopK, SmallestOnAWarp) { check_top_k<where::warp, float, smallest<from_range<float>>>(); }
TEST_F(TopK, SmallestOfEach) { check_top_k<where::block, int, smallest<from_each<int, 3>>>(); }
TEST_F(TopK, SmallestOfDoubles) { check_top_k<where::block, double, smallest<from_range<double>>>(); }
TEST_F(TopK, SmallestIndexed) { check_top_k<where::block, float, smallest<from_indexed<float>>>(); }
TEST_F(TopK, SmallestHeldHalves) { check_top_k<where::cluster, __half, smallest<from_held<__half, 16>>>(); }

TEST_F(TopK, SmallestOfUnsigned) { check_top_k<where::block, unsigned, smallest<from_values<unsigned>>>(); }

using TopKDeathTest = gpu_test;

TEST_F(TopKDeathTest, AKOutsideItsRangeTraps) {
  const device_array<float> in(100);
  const device_array<gf::indexed<float>> out(300);
  expect_trap(
      [&] { on_grid(find<where::warp, from_range<float>, float>, 1, 32)(in.data(), 100, 33, out.data(), nullptr); },
      "k from 1.*not 33");
  for (const int k : {0, 257})
    expect_trap(
        [&] { on_grid(find<where::block, from_values<float>, float>, 1, 64)(in.data(), 50, k, out.data(), nullptr); },
        "k from 1");
}

} // namespace
} // namespace test
