// top_k, against a stable sort on the host.
#include "trials.cuh"

namespace test::selection {
namespace {

using TopK = gpu_test;

template <class From>
struct smallest : From {};

template <class From>
constexpr bool wants_smallest = false;
template <class From>
constexpr bool wants_smallest<smallest<From>> = true;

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

// Every item has the same index, so that whole keys repeat.
template <class T>
struct from_one_index : from_range<T> {
  template <class Group>
  __device__ static auto input(const Group&, const T* in, int count, int*) {
    return gf::items(in, count).map([](T v) { return gf::indexed<T>{v, 9}; });
  }
  static std::optional<gf::indexed<T>> item(const std::vector<T>& items, int i) { return gf::indexed<T>{items[i], 9}; }
};

// It calls twice, at once. After the barrier on exit, the last thread copies the last rank. Each tile has its own
// results.
template <where Where, class From, int MostK, class T>
__global__ void __launch_bounds__(1024) find(const T* in, int count, int k, gf::indexed<T>* all, int* calls) {
  on_group<Where>([&](const auto& group) {
    gf::indexed<T>* out = all + (tile_size_of<Where> > 0 ? threadIdx.x / group.num_threads() * (k + 1) : 0);
    GRIDFOLD_NO_UNROLL
    for (int fewer = count > 0 ? 1 : 0; fewer >= 0; --fewer) {
      if constexpr (wants_smallest<From>) {
        gf::top_k<MostK>(group, From::input(group, in, count - fewer, calls), k, out, gf::smallest);
      } else {
        gf::top_k<MostK>(group, From::input(group, in, count - fewer, calls), k, out);
      }
    }
    if (group.thread_rank() == group.num_threads() - 1) out[k] = out[k - 1];
  });
}

template <class From, class Trial, class Kernel, class T>
void check_once(const Trial& one, Kernel kernel, const std::vector<T>& items, int k) {
  const int count = static_cast<int>(items.size());
  std::vector<std::pair<long double, int64_t>> ranked;
  for (int i = 0; i < count; ++i) {
    if (const auto item = From::item(items, i)) ranked.emplace_back(exactly(item->value), item->index);
  }
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
    return wants_smallest<From> ? sorts_before(a.first, b.first) : sorts_before(b.first, a.first);
  });

  const guarded in(items, one.dice(8, 16) * sizeof(T));
  const guarded<gf::indexed<T>> out(std::size_t{(one.threads() - one.first_member()) / one.members()} * (k + 1));
  const device_array<int> calls(1);
  one.launch(kernel, in.data(), count, k, out.data(), calls.data());
  const auto found = out.read();
  constexpr bool repeats_indices = std::is_base_of_v<from_indexed<T>, From> || std::is_same_v<from_one_index<T>, From>;
  for (std::size_t place = 0; place < found.size(); ++place) {
    const std::size_t rank = std::min<std::size_t>(place % (k + 1), k - 1);
    ASSERT_EQ(found[place].index, rank < ranked.size() ? ranked[rank].second : -1) << "at " << place;
    if (rank >= ranked.size()) continue;
    const long double value = exactly(found[place].value);
    // The two zeros of one repeated index have no order.
    if (!repeats_indices || value != 0 || ranked[rank].first != 0)
      ASSERT_TRUE(near(value, ranked[rank].first)) << "at " << place;
  }
  if constexpr (std::is_same_v<From, from_filter<T>>) ASSERT_EQ(calls.at(0), std::max(2 * count - 1, 0));
}

template <where Where, class T, class From = from_range<T>, int MostK = 256>
void check_top_k() {
  const auto kernel = find<Where, From, MostK, T>;
  if (Where == where::cluster && !has_clusters(kernel)) GTEST_SKIP() << "clusters need sm_90";
  const int most = tile_size_of<Where> > 0 ? static_cast<int>(tile_size_of<Where>) : MostK;
  for (int number = 0; number < trial<Where>::count(); ++number) {
    const trial<Where> one(kernel, number);
    const int ks[] = {1, 8, 32, most, most, 1 + one.dice(2, most)};
    const int k = std::min(ks[one.dice(3, 6)], most);
    const auto items = one.template items<T>(From::capacity, k + 2);
    SCOPED_TRACE(testing::Message() << one << ": the top " << k << " of " << items.size());
    ASSERT_NO_FATAL_FAILURE(check_once<From>(one, kernel, items, k));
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

TEST_F(TopK, PairsOfLanes) { check_top_k<where::tile_2, float, from_each<float, 7>>(); }
TEST_F(TopK, SmallTileRange) { check_top_k<where::tile_8, float>(); }
TEST_F(TopK, SmallTileHeld) { check_top_k<where::tile_8, __half, from_held<__half, 8>>(); }
TEST_F(TopK, SmallestOnASmallTile) { check_top_k<where::tile_8, double, smallest<from_each<double, 3>>>(); }
TEST_F(TopK, WarpEachOfAFew) { check_top_k<where::warp, int, from_each<int, 8>>(); }
TEST_F(TopK, WarpEachOfAFewHalves) { check_top_k<where::warp, __half, from_each<__half, 5>>(); }
TEST_F(TopK, SmallTileOfIntegers) { check_top_k<where::tile_8, int, from_each<int, 4>>(); }
TEST_F(TopK, WarpGroup) { check_top_k<where::warp_group, float>(); }
TEST_F(TopK, BlockRepeatedKeys) { check_top_k<where::block, float, from_one_index<float>>(); }
TEST_F(TopK, ClusterRepeatedKeys) { check_top_k<where::cluster, float, from_one_index<float>>(); }
TEST_F(TopK, BlockOf2048) { check_top_k<where::block, float, from_range<float>, 2048>(); }
TEST_F(TopK, BlockOf2048Doubles) { check_top_k<where::block, double, smallest<from_range<double>>, 2048>(); }
TEST_F(TopK, ClusterOf2048) { check_top_k<where::cluster, bfloat16, from_range<bfloat16>, 2048>(); }

// Only the last two items are above zero.
__global__ void find_among_many(int64_t count, gf::indexed<int>* out) {
  const auto item_at = [=](int64_t i) { return i < count - 2 ? 0 : 1; };
  gf::top_k(cg::this_thread_block(), gf::generate(count, item_at), 3, out);
}

TEST_F(TopK, MoreThan32BitsOfItems) {
  if (is_short_run()) GTEST_SKIP() << "it takes too long";
  constexpr int64_t count = (int64_t{1} << 32) + 5;
  const device_array<gf::indexed<int>> out(3);
  on_grid(find_among_many, 1, 1024)(count, out.data());
  EXPECT_EQ(out.at(0).index, count - 2);
  EXPECT_EQ(out.at(1).index, count - 1);
  EXPECT_EQ(out.at(2).index, 0);
}

using TopKDeathTest = gpu_test;

TEST_F(TopKDeathTest, AKOutsideItsRangeTraps) {
  const device_array<float> in(100);
  const device_array<gf::indexed<float>> out(300);
  const auto expect_refused = [&](auto kernel, int k, const char* words) {
    expect_trap([&] { on_grid(kernel, 1, 32)(in.data(), 20, k, out.data(), nullptr); }, words);
  };
  expect_refused(find<where::tile_8, from_range<float>, 256, float>, 9, "k from 1 to 8, not 9");
  expect_refused(find<where::block, from_values<float>, 256, float>, 0, "k from 1 to 256, not 0");
  expect_refused(find<where::block, from_values<float>, 256, float>, 257, "not 257.*top_k<2048>");
}

} // namespace
} // namespace test::selection
