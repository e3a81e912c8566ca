// Bad offsets, spans and sorted keys trap on every path, and negative keys are dropped.
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using NegativeKeys = gpu_test;
using ChangedPlan = gpu_test;
using BadSegmentsDeathTest = gpu_test;

// A launcher with and without a shape, or a kernel's warp, block of 5 threads, or grid.
enum class path : unsigned char { launcher, shaped, warp, threads, grid };

template <class Segments>
__global__ void __launch_bounds__(256)
    in_kernel(path by, const int* in, int count, Segments segments, int* out, gf::workspace_ref ws) {
  const auto block = cg::this_thread_block();
  const auto items = gf::items(in, count);
  if (by == path::warp) gf::segmented_reduce(cg::tiled_partition<32>(block), items, segments, gf::sum{}, out);
  if (by == path::threads) gf::segmented_reduce(block, items, segments, gf::sum{}, out);
  if (by == path::grid) gf::segmented_reduce(cg::this_grid(), items, segments, gf::sum{}, out, ws);
}

// The sums of `count` ones, which are the segments' lengths.
template <class Segments>
void sum_ones(path by, int count, const Segments& segments, int* out) {
  const gf::workspace ws;
  const device_array<int> ones(std::vector<int>(count, 1));
  const int* in = ones.data();
  if (by <= path::shaped) {
    const auto options = gf::launch_options{}.threads(by == path::shaped ? 64 : 0);
    gf::launch_segmented_reduce(gf::items(in, count), segments, gf::sum{}, out, ws, options).check();
  } else {
    launch_together(in_kernel<Segments>, by == path::grid ? 9 : 1,
                    by == path::threads ? 5 : (by == path::warp ? 32 : 96), 0, by, in, count, segments, out, ws.ref());
  }
}

template <class Integer, class Describe>
void expect_bad(path by, int count, const std::vector<Integer>& entries, const Describe& describe,
                const std::string& words) {
  expect_trap(
      [&] {
        const device_array<Integer> array(entries);
        const device_array<int> out(entries.size());
        sum_ones(by, count, describe(static_cast<const Integer*>(array.data())), out.data());
      },
      words);
}

template <class Integer = int>
void expect_bad_offsets(path by, int count, const std::vector<Integer>& offsets, const std::string& words) {
  expect_bad(by, count, offsets, [&](const Integer* first) { return gf::offsets(first, offsets.size() - 1); }, words);
}

void expect_bad_keys(path by, int key_count, const std::vector<int>& keys, const std::string& words) {
  expect_bad(
      by, static_cast<int>(keys.size()), keys, [&](const int* first) { return gf::sorted_keys(first, key_count); },
      words);
}

std::vector<int> rising(int count, int step, int every = 1) {
  std::vector<int> values(count);
  for (int k = 0; k < count; ++k) values[k] = k / every * step;
  return values;
}

TEST_F(BadSegmentsDeathTest, OffsetsPastTheEnd) {
  expect_bad_offsets(path::launcher, 6, {1, 3, 5, 7}, "segment 2 has the offsets 5 and 7.*6 items");
}

TEST_F(BadSegmentsDeathTest, OffsetsThatFall) {
  for (const path by : {path::warp, path::threads, path::grid})
    expect_bad_offsets(by, 6, {0, 2, 4, 0}, "segment 2 has the offsets 4 and 0");
}

TEST_F(BadSegmentsDeathTest, ExtremeOffsets) {
  expect_bad_offsets<int64_t>(path::launcher, 6, {INT64_MIN, 3, 6}, "segment 0 has the offsets -9223372036854775808");
}

TEST_F(BadSegmentsDeathTest, OneAmongManyOffsets) {
  std::vector<int> offsets = rising(30001, 7);
  offsets[20000] = offsets[19998];
  expect_bad_offsets(path::shaped, 210000, offsets, "segment 19999 ");
}

TEST_F(BadSegmentsDeathTest, OneAmongLongSegments) {
  std::vector<int> offsets = rising(41, 50000);
  offsets[30] = 1;
  expect_bad_offsets(path::launcher, 2000000, offsets, "segment 29 ");
}

TEST_F(BadSegmentsDeathTest, Spans) {
  const auto spans = [](const int* first) { return gf::spans(first, first + 2, 2); };
  expect_bad(path::launcher, 6, std::vector<int>{0, 4, 2, 3}, spans, "segment 1 is a span from 4, of length 3");
  expect_bad(path::grid, 6, std::vector<int>{-1, 4, 2, 2}, spans, "segment 0 is a span from -1");
  expect_bad(path::warp, 6, std::vector<int>{0, 4, 2, -2}, spans, "segment 1 is a span from 4, of length -2");
}

TEST_F(BadSegmentsDeathTest, KeysThatAreTooLarge) {
  expect_bad_keys(path::launcher, 3, {1, 1, 2, 2, 3, 3},
                  "the key 3 at position [45], which is not below the key count, 3");
  expect_bad_keys(path::grid, 999, rising(100000, 1, 100), "the key 999 at position");
}

TEST_F(BadSegmentsDeathTest, KeysOutOfOrder) {
  expect_bad_keys(path::launcher, 3, {0, 1, 0, 1, 1, 2}, "the key 1 at position 1 and the key 0 at position 2");
  expect_bad_keys(path::threads, 3, {0, 0, 1, 2, 2, -1}, "out of order");
}

TEST_F(BadSegmentsDeathTest, TwoSortedRunsOfKeys) {
  std::vector<int> keys = rising(200000, 1, 10000);
  for (int& key : keys) key %= 10;
  expect_bad_keys(path::launcher, 10, keys, "out of order");
}

TEST_F(NegativeKeys, AreDropped) {
  for (const auto& [dropped, every] : {std::pair{1, 2}, {3000, 1}, {70001, 900}}) {
    std::vector<int> keys = rising(100 * every, 1, every);
    keys.insert(keys.begin(), dropped, -1);
    keys[dropped / 2] = -7;
    const guarded array(keys);
    const int count = static_cast<int>(keys.size());
    const auto segments = gf::sorted_keys(static_cast<const int*>(array.data()), 100);
    for (const path by : {path::launcher, path::shaped, path::warp, path::threads, path::grid}) {
      const guarded<int> out(100);
      sum_ones(by, count, segments, out.data());
      EXPECT_EQ(out.read(), std::vector<int>(100, every)) << dropped << " dropped, path " << static_cast<int>(by);
    }
    const gf::segment_plan plan(segments, count);
    const guarded<int> out(100);
    sum_ones(path::launcher, count, plan.ref(), out.data());
    EXPECT_EQ(out.read(), std::vector<int>(100, every)) << dropped << " dropped, with a plan";
  }
}

TEST_F(NegativeKeys, MayBeAllThereIs) {
  const guarded keys(std::vector<int>(5000, -1));
  const guarded<int> out(3);
  sum_ones(path::launcher, 5000, gf::sorted_keys(static_cast<const int*>(keys.data()), 3), out.data());
  EXPECT_EQ(out.read(), std::vector<int>(3, 0));
}

// Two segments of 100,000 items in all, planned as halves.
void sum_after_moving_the_middle(int middle, int* out) {
  const device_array<int> offsets(std::vector<int>{0, 50000, 100000});
  const gf::segment_plan plan(gf::offsets(offsets.data(), 2), 100000);
  support::check(cudaMemcpy(offsets.data() + 1, &middle, sizeof middle, cudaMemcpyHostToDevice));
  sum_ones(path::grid, 100000, plan.ref(), out);
}

TEST_F(ChangedPlan, GivesTheNewSegmentsIfTheyHoldItsCuts) {
  const guarded<int> out(2);
  sum_after_moving_the_middle(50001, out.data());
  EXPECT_EQ(out.read(), (std::vector<int>{50001, 49999}));
}

TEST_F(BadSegmentsDeathTest, APlanWhoseCutsHaveMoved) {
  const device_array<int> out(2);
  expect_trap([&] { sum_after_moving_the_middle(10, out.data()); }, "segment 0 has changed since its plan was made");
}

} // namespace
} // namespace test
