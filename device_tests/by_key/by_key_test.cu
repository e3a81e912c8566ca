// reduce_by_key and launch_reduce_by_key. This file is built with --use_fast_math.

#include "../support/gpu_test.cuh"
#include "../support/more_cases.hpp"

#include <random>

namespace test {
namespace {

using ByKey = gpu_test;

// Here a plain sum must be exact.
template <class T, class Real = T>
struct keyed_sum_case : exact_case<T, Real> {
  __host__ __device__ static gf::sum op() { return {}; }
};

// Seeds take turns: uniform; skewed; sorted; one key; and few hot ones after many. Some are dropped, if they can be.
template <class Key>
std::vector<Key> make_keys(int count, int key_count, uint64_t seed) {
  std::vector<Key> keys(count);
  for (int i = 0; i < count; ++i) {
    const uint64_t dice = support::hash(i, seed);
    const auto uniform = static_cast<int64_t>(dice % key_count);
    const int64_t choices[] = {uniform, uniform >> (dice >> 40) % 16, int64_t{i} * key_count / count, key_count - 1,
                               i < count / 2 ? uniform : uniform % 3};
    keys[i] = static_cast<Key>(std::is_signed_v<Key> && (dice >> 50) % 50 == 0 ? -1 - i % 100 : choices[seed % 5]);
  }
  return keys;
}

template <class Op, class Value>
struct tight_for_keys : tight_workspace {
  tight_for_keys(int key_count, int times)
      : tight_workspace(
            times * (gf::keyed_workspace_bytes<Op, Value>(key_count) - sizeof(gf::detail::workspace_header)) / 16) {}
};

// Calls run(pairs, key_count, out, workspace, seed), and checks every key. With Positions, indices count in the range.
template <class Case, class Key = int, bool Positions = false, class Run>
void check_by_key(const std::vector<int>& key_counts, const Run& run) {
  using item = typename Case::item;
  uint64_t seed = 0;
  for (const int key_count : key_counts) {
    const tight_for_keys<decltype(Case::op()), item> ws(key_count, seed % 2 == 0 ? 1 : 4); // with room to spread
    for (int turn = 0; turn < (is_short_run() ? 1 : 5); ++turn, ++seed) {
      SCOPED_TRACE(testing::Message() << key_count << " keys, seed " << seed);
      const int count = is_short_run() ? 3001 : 40001;
      const std::vector<Key> keys = make_keys<Key>(count, key_count, seed);
      const auto items = make_items<Case>(count, seed + seed / 5);
      const guarded device_keys(keys, seed % 2 * sizeof(Key));
      const guarded device_items(items);
      const guarded<result_of<Case>> out(key_count);
      run(gf::zip(gf::items(device_keys.data(), count), gf::items(device_items.data(), count)), key_count, out.data(),
          ws.ref(), seed);
      std::vector<maybe_items<item>> columns(key_count);
      for (int i = 0; i < count; ++i) {
        if (static_cast<int64_t>(keys[i]) < 0) continue;
        if (Positions) columns[keys[i]].resize(i);
        columns[keys[i]].emplace_back(items[i]);
      }
      const auto found = out.read();
      for (int key = 0; key < key_count; ++key) ASSERT_TRUE(Case::check(found[key], columns[key])) << "key " << key;
    }
    ws.check_bands();
  }
}

template <class Case>
struct by_launcher {
  template <class Pairs, class Out>
  void operator()(const Pairs& pairs, int key_count, Out out, gf::workspace_ref ws, uint64_t seed) const {
    const gf::launch_options shapes[] = {
        {}, gf::launch_options{}.threads(96).blocks(2), gf::launch_options{}.threads(32).max_blocks(40)};
    ASSERT_OK(gf::launch_reduce_by_key(pairs, key_count, Case::op(), out, ws, shapes[seed % 3]));
  }
};

template <class Case, class Pairs>
__global__ void __launch_bounds__(1024)
    in_kernel(Pairs pairs, int key_count, result_of<Case>* out, gf::workspace_ref ws) {
  gf::reduce_by_key(cg::this_grid(), pairs, key_count, Case::op(), out, ws);
}

template <class Case>
struct by_grid {
  template <class Pairs>
  void operator()(const Pairs& pairs, int key_count, result_of<Case>* out, gf::workspace_ref ws, uint64_t seed) const {
    const std::pair<dim3, dim3> shapes[] = {{3, 1024}, {1, 77}, {dim3(4, 5), dim3(3, 3)}, {20, dim3(16, 4)}};
    launch_together(in_kernel<Case, Pairs>, shapes[seed % 4].first, shapes[seed % 4].second, 0, pairs, key_count, out,
                    ws);
  }
};

template <class Case, class Key = int, bool Positions = false>
void check_launched(const std::vector<int>& key_counts = {1, 100, 9000}) {
  check_by_key<Case, Key, Positions>(key_counts, by_launcher<Case>{});
}

// A float has 11 cells. These counts lie on both sides of where they fit the cache 4 times, and once.
TEST_F(ByKey, FloatsByLauncher) { check_launched<keyed_sum_case<float>>({1, 186, 187, 744, 745, 30000}); }
TEST_F(ByKey, FloatsInAKernel) {
  check_by_key<keyed_sum_case<float>>({1, 46, 47, 186, 187, 30000}, by_grid<keyed_sum_case<float>>{});
}
TEST_F(ByKey, Doubles) { check_launched<keyed_sum_case<double>, int64_t>(); }
TEST_F(ByKey, Halves) { check_launched<keyed_sum_case<__half, float>, std::uint8_t>({1, 256}); }
TEST_F(ByKey, Float3) { check_launched<elements_case<keyed_sum_case<float>, 3, float3>, unsigned>(); }
TEST_F(ByKey, VectorsInAKernel) { // some of its teams lack a lane
  using sums = elements_case<keyed_sum_case<float>, 4, float4>;
  check_by_key<sums>({1, 700}, by_grid<sums>{});
  using args = elements_case<arg_case<float>, 2>;
  check_by_key<args, int, true>({400}, by_grid<args>{});
}
TEST_F(ByKey, LongArrays) { check_launched<elements_case<keyed_sum_case<float>, 21>>({2, 300}); }
TEST_F(ByKey, Integers) {
  check_launched<fused_case<sum_case<std::int8_t>, minimum_case<std::int8_t>>, short>();
  check_launched<fused_case<sum_case<int64_t>, maximum_case<int64_t>>, uint64_t>();
}
TEST_F(ByKey, Extrema) {
  check_launched<fused_case<maximum_case<float>, extremum_case<float, gf::minimum_number, -1, true>>>();
  check_launched<minimum_case<double>>();
}
TEST_F(ByKey, Bits) {
  check_launched<fused_case<bits_case<uint64_t, true>, xor_case>>();
  check_launched<bits_case<short, false>>();
}
TEST_F(ByKey, ExactSum) { check_launched<exact_case<float>>(); }
TEST_F(ByKey, KeysWithoutItemsGetTheCallersIdentity) { check_launched<fallback_case<maximum_case<float>>>(); }
TEST_F(ByKey, ArgsGivePositionsInTheRange) {
  using both = fused_case<arg_case<float>, arg_case<float, -1>>;
  check_by_key<both, int, true>({1, 40}, by_grid<both>{});
  check_launched<arg_case<std::int8_t>, int, true>({40});
}
TEST_F(ByKey, ArgsOfSixtyFourBits) {
  using both = fused_case<arg_case<double>, keyed_sum_case<double>>;
  check_by_key<both, int, true>({1, 40}, by_grid<both>{});
  check_launched<arg_case<int64_t, -1>, int, true>({40});
}

// Item i has the key i % 3 and the value i % 7, or 10 more from position `raised`.
struct batch {
  int64_t raised;
  __host__ __device__ cuda::std::tuple<int, float> operator()(int64_t i) const {
    return {static_cast<int>(i % 3), static_cast<float>(i % 7 + (i >= raised ? 10 : 0))};
  }
};

TEST_F(ByKey, PartialsOfTwoBatchesMerge) {
  const auto op = gf::fuse(gf::exact_sum{}, gf::arg_max{});
  const guarded<gf::partial_t<decltype(op), float>> partials(8);
  const gf::workspace ws(gf::keyed_workspace_bytes<decltype(gf::partial(op)), float>(4));
  ASSERT_OK(gf::launch_reduce_by_key(gf::generate(21, batch{21}), 4, gf::partial(op), partials.data(), ws));
  ASSERT_OK(gf::launch_reduce_by_key(gf::generate(21, batch{20}), 4, gf::partial(op), partials.data() + 4, ws));
  const auto found = partials.read();
  const float sums[] = {42, 42, 52, 0};
  const int64_t indices[] = {6, 13, 41, -1};
  for (int key = 0; key < 4; ++key) {
    const auto [sum, best] = gf::finish(op, gf::merge(op, found[key], found[4 + key]));
    EXPECT_EQ(sum, sums[key]);
    EXPECT_EQ(best.index, indices[key]);
  }
}

// Each hard sum is a key's, and the items of all are shuffled together.
template <class T>
void check_hard_sums() {
  const auto sums = hard_sums<T>();
  std::vector<std::pair<int, T>> pairs;
  for (std::size_t key = 0; key < sums.size(); ++key) {
    for (const T item : sums[key].first) pairs.emplace_back(static_cast<int>(key), item);
  }
  const gf::workspace ws;
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::shuffle(pairs.begin(), pairs.end(), std::mt19937(seed));
    std::vector<int64_t> keys;
    std::vector<T> items;
    for (const auto& [key, item] : pairs) keys.push_back(key), items.push_back(item);
    const guarded device_keys(keys);
    const guarded device_items(items);
    const guarded<T> out(sums.size());
    ASSERT_OK(gf::launch_reduce_by_key(
        gf::zip(gf::items(device_keys.data(), keys.size()), gf::items(device_items.data(), keys.size())), sums.size(),
        gf::sum{}, out.data(), ws, gf::launch_options{}.blocks(1 + seed % 2).threads(32)));
    const std::vector<T> found = out.read();
    for (std::size_t key = 0; key < sums.size(); ++key)
      EXPECT_TRUE(near(found[key], sums[key].second)) << "key " << key;
  }
}

TEST_F(ByKey, HardSumsOfFloats) { check_hard_sums<float>(); }
TEST_F(ByKey, HardSumsOfDoubles) { check_hard_sums<double>(); }

// The value's significand is all ones, at the top of its cell, so cells overflow as often as they can.
template <class T>
struct heaviest {
  T value;
  int keys;
  __host__ __device__ cuda::std::tuple<int, T> operator()(int64_t i) const {
    const int key = static_cast<int>(i & (keys - 1));
    return {key, key % 2 == 0 ? value : -value};
  }
};

template <class T>
void check_overflows(T value, int count_log2, int keys_log2) {
  const int keys = 1 << keys_log2;
  const gf::workspace ws(gf::keyed_workspace_bytes<gf::sum, T>(keys));
  const guarded<T> out(keys);
  ASSERT_OK(gf::launch_reduce_by_key(gf::generate(int64_t{1} << count_log2, heaviest<T>{value, keys}), keys, gf::sum{},
                                     out.data(), ws));
  const std::vector<T> found = out.read();
  for (int key = 0; key < keys; ++key)
    ASSERT_EQ(found[key], std::ldexp(key % 2 == 0 ? value : -value, count_log2 - keys_log2)) << key;
}

TEST_F(ByKey, CellsCarry) {
  check_overflows(0x1.fffffep15F, 16, 1);
  check_overflows(0x1.fffffep15F, 19, 9);
  check_overflows(0x1.fffffep111F, 15, 1);
}

TEST_F(ByKey, CellsCarryForAnyCount) {
  if (is_short_run()) GTEST_SKIP() << "needs full speed";
  check_overflows(0x1.fffffep15F, 33, 1);
  check_overflows(0x1.fffffep15F, 27, 16);
  check_overflows(0x1.fffffffffffffp15, 28, 1);
}

// The carry out of row 1 finds row 2 full. The total rounds to 2^127 of row 0's units, which are 2^-167, or its
// negative.
__global__ void overflow_twice(float* sums, gf::workspace_ref ws) {
  using R = gf::detail::keyed_reducer_t<gf::sum, float>;
  const gf::detail::cell_table<R> table(gf::detail::workspace_layout(ws), 2);
  for (const unsigned key : {0, 1}) {
    for (const int row : {2, 1, 1})
      table.update(gf::detail::state_cells<R>::rule_of(row), row, key, key == 0 ? INT64_MAX : INT64_MIN);
  }
  __threadfence();
  const auto marks = table.take_marks(0);
  for (const unsigned key : {0, 1}) sums[key] = table.take(key, marks);
}

TEST_F(ByKey, ACarryMayOverflowInItsTurn) {
  const guarded<float> sums(2);
  const gf::workspace ws;
  on_grid(overflow_twice, 1, 1)(sums.data(), ws.ref());
  EXPECT_EQ(sums.read(), (std::vector<float>{0x1p-40F, -0x1p-40F}));
}

// Far more keys than the cache holds get 1, -0 and then -1, or 2 if they are odd. The low cell of such a double is
// zero.
template <class T>
struct short_numbers {
  static constexpr int keys = 1 << 15;
  __host__ __device__ cuda::std::tuple<int, T> operator()(int64_t i) const {
    const int key = static_cast<int>(i % keys);
    return {key, i < keys ? T{1} : i < 2 * keys ? -T{0} : key % 2 == 0 ? T{-1} : T{2}};
  }
};

template <class T>
void check_short_numbers() {
  constexpr int keys = short_numbers<T>::keys;
  const gf::workspace ws(gf::keyed_workspace_bytes<gf::sum, T>(keys));
  const guarded<T> out(keys);
  ASSERT_OK(gf::launch_reduce_by_key(gf::generate(3 * keys, short_numbers<T>{}), keys, gf::sum{}, out.data(), ws,
                                     gf::launch_options{}.blocks(2).threads(64)));
  const std::vector<T> found = out.read();
  for (int key = 0; key < keys; ++key) {
    ASSERT_EQ(found[key], key % 2 * 3) << key;
    ASSERT_FALSE(std::signbit(found[key])) << key;
  }
}

TEST_F(ByKey, ItemsThatCancelInTheWorkspaceGivePlusZero) {
  check_short_numbers<float>();
  check_short_numbers<double>();
}

// In a cache that has room for every cell, 1 and -1 cancel before they reach the workspace.
TEST_F(ByKey, ItemsThatCancelInTheCacheGivePlusZero) {
  const device_array<int> keys(std::vector<int>{0, 0, 0, 1, 2, 2});
  const device_array<float> values(std::vector<float>{1, -0.0F, -1, -0.0F, 0.0F, -0.0F});
  const guarded<float> out(4);
  const gf::workspace ws;
  ASSERT_OK(gf::launch_reduce_by_key(gf::zip(gf::items(keys.data(), 6), gf::items(values.data(), 6)), 4, gf::sum{},
                                     out.data(), ws));
  const std::vector<float> found = out.read();
  for (int key = 0; key < 4; ++key) EXPECT_TRUE(found[key] == 0 && std::signbit(found[key]) == (key == 1)) << key;
}

// Uniform keys fill the cache, and then come runs of one key.
struct padded_rows {
  __host__ __device__ cuda::std::tuple<int, float> operator()(int64_t i) const {
    return {i % 5000 < 3000 ? static_cast<int>(i % 5000 * 7 + 1) : 0, 1.0F};
  }
};

TEST_F(ByKey, APaddingKeyAmongFewOfManyKeys) {
  constexpr int key_count = 200001;
  const gf::workspace ws;
  const guarded<float> out(key_count);
  for (const int rows : {9, 0}) { // the second call finds the cells and their marks clear
    ASSERT_OK(gf::launch_reduce_by_key(gf::generate(5000 * rows, padded_rows{}), key_count, gf::sum{}, out.data(), ws,
                                       gf::launch_options{}.blocks(2).threads(128)));
    const std::vector<float> found = out.read();
    for (int key = 0; key < key_count; ++key)
      ASSERT_EQ(found[key], rows * (key == 0 ? 2000 : key % 7 == 1 && key < 21000 ? 1 : 0)) << key;
  }
}

// It counts its calls, and drops every third item.
struct noting_pair {
  int* calls;
  __device__ cuda::std::optional<cuda::std::tuple<int, int>> operator()(int64_t i) const {
    atomicAdd(calls + i, 1);
    if (i % 3 == 0) return {};
    return cuda::std::tuple<int, int>{static_cast<int>(i % 2), 2000000000};
  }
};

TEST_F(ByKey, EachCallableRunsOnceAndAWiderOutWidensTheSum) {
  const device_array<int> calls(60000);
  const guarded count(std::vector<int>{60000});
  const guarded<long long> out(3);
  const gf::workspace ws;
  ASSERT_OK(gf::launch_reduce_by_key(gf::generate(gf::device_count(count.data()), noting_pair{calls.data()}), 3,
                                     gf::sum{}, out.data(), ws));
  EXPECT_EQ(out.read(), (std::vector<long long>{40000000000000, 40000000000000, 0}));
  EXPECT_EQ(calls.read(), std::vector<int>(60000, 1));
}

// Each call must wait for the carries of the relaxed one before it, and show its results to every thread.
__global__ void __launch_bounds__(1024) among_other_calls(int calls, int* sums, int* wrong, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  for (int call = 0; call < calls; ++call) {
    if (support::hash(call, blockIdx.x) % 4 == 0) stall(5000);
    const auto values = gf::generate(64000, [=](int64_t) { return call; });
    gf::segmented_reduce(
        grid, values, gf::fixed_length(64000), gf::sum{},
        [=](int64_t, int total) { atomicAdd(wrong + (total == 64000 * call ? 1 : 0), 1); }, ws, gf::relaxed);
    gf::reduce_by_key(grid, gf::zip(gf::generate(64000, [](int64_t i) { return i % 8000; }), values), 8000, gf::sum{},
                      sums, ws);
    if (sums[grid.thread_rank() * 7 % 8000] != 8 * call) atomicAdd(wrong, 1);
  }
}

TEST_F(ByKey, FollowsOtherCallsAtOnce) {
  use_large_card();
  const device_array<int> sums(8000), wrong(2);
  const gf::workspace ws;
  launch_together(among_other_calls, 40, 128, 0, rounds(300), sums.data(), wrong.data(), ws.ref());
  EXPECT_EQ(wrong.read(), (std::vector<int>{0, rounds(300)}));
}

auto some_pairs(const int* keys, int64_t count) { return gf::zip(gf::items(keys, count), gf::items(keys, count)); }

TEST_F(ByKey, ErrorsNameTheCause) {
  const device_array<int> keys(4);
  const guarded<int> out(4);
  const gf::workspace ws(0);
  const auto launch = [&](int64_t key_count, int* to, const gf::launch_options& options = {}) {
    return gf::launch_reduce_by_key(some_pairs(keys.data(), 4), key_count, gf::sum{}, to, ws, options);
  };
  expect_error(launch(1000, out.data()), cudaErrorInvalidValue,
               "needs a workspace of " + std::to_string(gf::keyed_workspace_bytes<gf::sum, int>(1000)));
  expect_error(launch(-1, out.data()), cudaErrorInvalidValue, "the key count, -1, is outside");
  expect_error(launch(int64_t{1} << 62, out.data()), cudaErrorInvalidValue, "limit of 0 to 4294967294");
  expect_error(launch(4, nullptr), cudaErrorInvalidValue, "`out` is null");
  expect_error(launch(4, out.data(), gf::launch_options{}.blocks(100000)), cudaErrorCooperativeLaunchTooLarge, "fit");
  const guarded<gf::indexed<int>> best(4);
  expect_error(gf::launch_reduce_by_key(some_pairs(keys.data(), (1 << 30) + 1), 4, gf::arg_max{}, best.data(), ws),
               cudaErrorInvalidValue, "2^30 items");
  ASSERT_OK(gf::launch_reduce_by_key(some_pairs(nullptr, 0), 0, gf::sum{}, out.data(), ws));
  EXPECT_TRUE(out.untouched());
  ASSERT_OK(gf::launch_reduce_by_key(some_pairs(nullptr, 0), 4, gf::sum{}, out.data(), ws));
  EXPECT_EQ(out.read(), std::vector<int>(4, 0));
}

using ByKeyDeathTest = gpu_test;

TEST_F(ByKeyDeathTest, AKeyPastThirtyTwoBitsTraps) {
  const device_array<int64_t> keys(std::vector<int64_t>{0, int64_t{1} << 32});
  const device_array<double> values(2);
  const gf::workspace ws;
  const auto pairs = gf::zip(gf::items(keys.data(), 2), gf::items(values.data(), 2));
  expect_trap([&] { by_launcher<keyed_sum_case<double>>{}(pairs, 2, values.data(), ws, 0); },
              "the key 4294967296 at position 1, which is not below the key count, 2");
}

TEST_F(ByKeyDeathTest, ASmallWorkspaceTrapsWithTheSize) {
  const device_array<int> keys(1);
  const device_array<float> values(1000);
  const gf::workspace ws(0);
  const auto pairs = gf::zip(gf::items(keys.data(), 1), gf::items(values.data(), 1));
  expect_trap([&] { by_grid<keyed_sum_case<float>>{}(pairs, 1000, values.data(), ws, 0); },
              std::to_string(gf::keyed_workspace_bytes<gf::sum, float>(1000)).c_str());
  expect_trap([&] { by_grid<keyed_sum_case<float>>{}(pairs, -1, values.data(), ws, 0); },
              "the key count, -1, is outside");
}

} // namespace
} // namespace test
