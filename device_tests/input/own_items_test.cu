// Items in the threads' registers as the input of the calls that give or write many results.
#include "../support/more_cases.hpp"
#include "../support/segmentations.cuh"

#include <numeric>

namespace test {
namespace {

using OwnItems = gpu_test;

constexpr int most_items = 16;

// It calls twice with no barrier between, so the reuse of shared memory shows.
template <class Case, class Segments>
__global__ void __launch_bounds__(1024)
    held_segments(const typename Case::item* in, int count, Segments segments, result_of<Case>* out) {
  const auto run = [&](const auto& group) {
    const auto held = gf::load<most_items>(group, in, count);
    gf::segmented_reduce(group, held, segments, Case::op(), [](int64_t, const auto&) {}, gf::relaxed);
    gf::segmented_reduce(group, held, segments, Case::op(), out);
  };
  if (blockDim.y == 2) {
    run(cg::tiled_partition<32>(cg::this_thread_block()));
  } else {
    run(cg::this_thread_block());
  }
}

// Seeded lengths, empty ones among them, that nearly fill a warp and blocks of each shape.
template <class Case, class Describe>
void check_held_segments(const Describe& describe) {
  uint64_t seed = 0;
  for (const dim3 threads : {dim3(16, 2), dim3(1), dim3(7), dim3(77), dim3(256), dim3(is_short_run() ? 96 : 1024)}) {
    for (const int longest : {3, 40, 1500}) {
      segmentation segments;
      ++seed;
      for (int64_t length = 0; segments.items + length <= threads.x * threads.y * most_items;) {
        segments.add(length);
        length = static_cast<int64_t>(support::hash(segments.count(), seed) % (longest + 1));
      }
      describe(segments, [&](const auto& described) {
        check_segments_with<Case>(segments, seed, [&](auto in, int64_t count, auto out) {
          on_grid(held_segments<Case, std::decay_t<decltype(described)>>, 1, threads)(in, static_cast<int>(count),
                                                                                      described, out);
        });
      });
    }
  }
}

template <class Case>
void check_held_offsets() {
  check_held_segments<Case>([](const segmentation& segments, const auto& run) {
    const guarded offsets(segments.offsets<int>());
    run(gf::offsets(offsets.data(), segments.count()));
  });
}

TEST_F(OwnItems, SegmentsGiveTheirOwnIndices) { check_held_offsets<fused_case<sum_case<float>, arg_case<float>>>(); }
TEST_F(OwnItems, SegmentsKeepOrder) { check_held_offsets<order_case>(); }

TEST_F(OwnItems, SegmentsBySortedKeys) {
  check_held_segments<sum_case<float>>([](const segmentation& segments, const auto& run) {
    const guarded keys(segments.keys());
    run(gf::sorted_keys(keys.data(), segments.count()));
  });
}

TEST_F(OwnItems, SpansThatOverlapWithAndWithoutAPlan) {
  check_held_segments<sum_case<int>>([](segmentation& segments, const auto& run) {
    for (int64_t s = 0; s < segments.count(); ++s)
      segments.starts[s] = static_cast<int64_t>(support::hash(s) % (segments.items - segments.lengths[s] + 1));
    const guarded starts(segments.starts), lengths(segments.lengths);
    const auto spans = gf::spans(starts.data(), lengths.data(), segments.count());
    run(spans);
    const gf::segment_plan plan(spans, segments.items);
    run(gf::segment_plan_ref(plan));
  });
}

__global__ void store_own(const int* in, int count, short* odd, int* triples) {
  const auto block = cg::this_thread_block();
  gf::store(block, gf::load<8>(block, in, count).filter([](int item) { return item % 2 != 0 || item > 200; }), odd);
  const auto rank = static_cast<int>(block.thread_rank());
  const int own[] = {3 * rank, 3 * rank + 1, 3 * rank + 2};
  gf::store(block, gf::each(own), triples);
}

TEST_F(OwnItems, StoreAtEveryAlignment) {
  constexpr int threads = 45, count = 333;
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (std::size_t shift = 0; shift < 4; ++shift) {
    const guarded in(numbers, 4 * shift);
    const guarded odd(std::vector<short>(count, -1), shift * shift * 2);
    const guarded<int> triples(std::size_t{3} * threads, 4 * shift);
    on_grid(store_own, 1, threads)(in.data(), count, odd.data(), triples.data());
    const std::vector<short> found = odd.read();
    for (int k = 0; k < count; ++k) ASSERT_EQ(found[k], k % 2 != 0 || k > 200 ? k : -1) << "shift " << shift;
    EXPECT_EQ(triples.read(), std::vector<int>(numbers.begin(), numbers.begin() + std::ptrdiff_t{3} * threads));
  }
}

// Position j of block b has j + b.
__global__ void across_own(bool is_cluster, int* sums, gf::workspace_ref ws) {
  const auto first = static_cast<int>(2 * threadIdx.x + blockIdx.x);
  const int own[] = {first, first + 1};
  int* const out = sums + 2 * blockIdx.x * blockDim.x;
  if (!is_cluster) gf::all_reduce_across(cg::this_grid(), gf::each(own), gf::sum{}, out, ws);
#ifdef SUPPORT_HAS_CLUSTERS
  if (is_cluster) gf::all_reduce_across(cg::this_cluster(), gf::each(own), gf::sum{}, out, gf::relaxed);
#endif
}

TEST_F(OwnItems, AcrossAGridAndARelaxedCluster) {
  const gf::workspace ws;
  for (const auto& [cluster, threads] : {std::pair{0, 64}, {0, 200}, {4, 33}}) {
    if (cluster > 0 && !has_clusters(across_own)) continue;
    const guarded<int> sums(std::size_t{8} * threads);
    launch_together(across_own, 4, threads, cluster, cluster > 0, sums.data(), ws.ref());
    const std::vector<int> found = sums.read();
    for (int k = 0; k < 8 * threads; ++k) ASSERT_EQ(found[k], 4 * (k % (2 * threads)) + 6) << threads << " threads";
  }
}

__global__ void held_by_key(const int* keys, const float* values, int count, int key_count, float* sums,
                            gf::workspace_ref ws) {
  const auto held = gf::load<4>(cg::this_grid(), keys, count);
  gf::reduce_by_key(cg::this_grid(), gf::zip(held, held.load(values)), key_count, gf::sum{}, sums, ws);
}

TEST_F(OwnItems, ByKey) {
  constexpr int count = 3001;
  const gf::workspace ws;
  for (const int key_count : {3, 5000}) {
    std::vector<int> keys(count);
    std::vector<float> values(count), expected(key_count);
    for (int k = 0; k < count; ++k) {
      keys[k] = static_cast<int>(support::hash(k) % (key_count + 1)) - 1;
      values[k] = static_cast<float>(k % 77);
      if (keys[k] >= 0) expected[keys[k]] += values[k];
    }
    const guarded device_keys(keys, 4);
    const guarded device_values(values);
    const guarded<float> sums(key_count);
    launch_together(held_by_key, 3, 256, 0, device_keys.data(), device_values.data(), count, key_count, sums.data(),
                    ws.ref());
    EXPECT_EQ(sums.read(), expected);
  }
}

using OwnItemsDeathTest = gpu_test;

TEST_F(OwnItemsDeathTest, AnOffsetPastTheHeldItemsTraps) {
  const auto launch = [] {
    const device_array<float> in(40), out(2);
    const device_array<int> offsets(std::vector<int>{0, 9, 41});
    const auto segments = gf::offsets(offsets.data(), 2);
    on_grid(held_segments<sum_case<float>, std::decay_t<decltype(segments)>>, 1, 64)(in.data(), 40, segments,
                                                                                     out.data());
  };
  expect_trap(launch, "segment 1 has the offsets 9 and 41");
}

} // namespace
} // namespace test
