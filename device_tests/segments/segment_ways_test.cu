// with_segment, iterators and counts in memory, relaxed calls, and the thread on which `out` runs.
#include "../support/segment_calls.cuh"

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace test {
namespace {

using SegmentWays = gpu_test;
using int_sum = sum_case<int>;

// Changes each item unless it is told the right segment, or comes more than once.
struct in_own_segment {
  const int* keys;
  int* visits;
  __device__ int operator()(int64_t segment, int64_t i, int item) const {
    return segment == keys[i] && atomicAdd(visits + i, 1) == 0 ? item : item + 1;
  }
};

TEST_F(SegmentWays, WithSegmentTellsEachItemOnce) {
  const launcher<int_sum> launch;
  std::vector<segmentation> all = segmentations();
  for (const segmentation& segments : long_segmentations()) all.push_back(segments);
  uint64_t seed = 0;
  for (const segmentation& segments : all) {
    const guarded offsets(segments.offsets<int>()), keys(segments.keys());
    const auto check = [&](const auto& form, uint64_t shape) {
      check_segments_with<int_sum>(segments, ++seed, [&](const int* in, int64_t count, int* out) {
        const device_array<int> visits(count);
        launch(gf::items(in, count).enumerate().with_segment().map(in_own_segment{keys.data(), visits.data()}), form,
               out, shape);
        support::finish();
      });
    };
    check(gf::offsets(offsets.data(), segments.count()), 0);
    const gf::segment_plan plan(gf::offsets(offsets.data(), segments.count()), segments.items);
    check(plan.ref(), seed);
  }
}

struct is_of_segment {
  __device__ bool operator()(int64_t segment, int item) const { return item % 3 == segment % 3; }
};
struct times_segment {
  __device__ int operator()(int64_t segment, int item) const { return static_cast<int>(segment) * item; }
};

TEST_F(SegmentWays, WithSegmentOfSpansThatOverlap) {
  const guarded starts(std::vector<int>{0, 0, 1, 0}), lengths(std::vector<int>{5, 5, 5, 3000});
  const guarded<int> out(4);
  const gf::workspace ws;
  const auto items = gf::items(thrust::counting_iterator<int>(0), 3000).with_segment();
  for (const auto& [kind, blocks, threads] : {std::tuple{0, 1, 32}, {1, 1, 5}, {2, 7, 64}}) {
    on_group<int_sum>{kind, blocks, threads, ws}(items.filter(is_of_segment{}).map(times_segment{}),
                                                 gf::spans(starts.data(), lengths.data(), 4), out.data(), 0);
    EXPECT_EQ(out.read(), (std::vector<int>{0, 1 + 4, 2 * (2 + 5), 3 * 3 * 999 * 500}));
  }
}

struct look_up {
  const int* table;
  __host__ __device__ int operator()(int k) const { return table[k]; }
};

TEST_F(SegmentWays, IteratorsAndCountsInMemory) {
  const launcher<int_sum> launch;
  const auto through = [](const guarded<int>& table) {
    return thrust::make_transform_iterator(thrust::counting_iterator<int>(0), look_up{table.data()});
  };
  uint64_t seed = 0;
  for (const segmentation& segments : segmentations()) {
    const guarded offsets(segments.offsets<int>()), keys(segments.keys());
    const guarded lengths(std::vector<int>(segments.lengths.begin(), segments.lengths.end()));
    const guarded in_memory(std::vector<int64_t>{segments.count()});
    const auto count = gf::device_count(in_memory.data());
    const auto check = [&](const auto& form) {
      check_segments_with<int_sum>(segments, ++seed, [&](const int* in, int64_t items, int* out) {
        ASSERT_OK(gf::check_segments(form, items, launch.ws));
        launch(gf::items(in, items), form, out, seed);
      });
    };
    check(gf::offsets(through(offsets), count));
    check(gf::spans(offsets.data(), through(lengths), count));
    check(gf::sorted_keys(through(keys), count));
  }
}

// Calls follow each other with no barrier, while blocks are held back at random. Each checks its results in `out`.
template <class Segments>
__global__ void __launch_bounds__(1024)
    back_to_back(Segments segments, const int* offsets, int items, int calls, int* tallies, gf::workspace_ref ws) {
  for (int call = 0; call < calls; ++call) {
    const uint64_t dice = support::hash(call, blockIdx.x);
    if (dice % 4 == 0 && (dice >> 8) % 4 == threadIdx.x / 32 % 4) stall((dice >> 16) % 20000);
    const auto range = gf::generate(items, [=](int64_t) { return call; });
    const auto out = [=](int64_t s, int total) {
      atomicAdd(tallies + (total == call * (offsets[s + 1] - offsets[s]) ? 0 : 1), 1);
    };
    if (call % 5 == 4) {
      gf::segmented_reduce(cg::this_grid(), range, segments, gf::sum{}, out, ws);
    } else if (call % 7 == 6) {
      gf::segmented_reduce(cg::this_thread_block(), range, segments, gf::sum{}, out, gf::relaxed);
    } else {
      gf::segmented_reduce(cg::this_grid(), range, segments, gf::sum{}, out, ws, gf::relaxed);
    }
  }
}

TEST_F(SegmentWays, RelaxedCallsFollowEachOtherAtOnce) {
  use_large_card();
  segmentation segments;
  for (int s = 0; s < 60; ++s) segments.add(s % 20 == 3 ? 20000 : s * 9);
  const guarded offsets(segments.offsets<int>());
  const auto rows = gf::offsets(offsets.data(), 60);
  const gf::segment_plan plan(rows, segments.items);
  const gf::workspace ws;
  const int calls = std::max(rounds(700), 8); // enough for each kind of call
  const auto check = [&](const auto& form) {
    for (const auto& [blocks, threads] : {std::pair{1, 64}, {70, 96}, {5, 1000}}) {
      const device_array<int> tallies(2);
      launch_together(back_to_back<std::decay_t<decltype(form)>>, blocks, threads, 0, form,
                      static_cast<const int*>(offsets.data()), static_cast<int>(segments.items), calls, tallies.data(),
                      ws.ref());
      int deliveries = 0;
      for (int call = 0; call < calls; ++call) deliveries += call % 5 != 4 && call % 7 == 6 ? 60 * blocks : 60;
      EXPECT_EQ(tallies.read(), (std::vector<int>{deliveries, 0})) << blocks << " blocks";
    }
  };
  check(rows);
  check(plan.ref());
}

template <class Range, class Segments>
__device__ __noinline__ void apart(const Range& range, const Segments& segments, int* out, gf::workspace_ref ws) {
  gf::segmented_reduce(cg::this_grid(), range, segments, gf::sum{}, out, ws);
}

template <class Range, class Segments>
__global__ void calls_apart(Range range, Segments segments, int* out, gf::workspace_ref ws) {
  apart(range, segments, out, ws);
}

TEST_F(SegmentWays, SpansInAFunctionThatIsNotInlined) {
  use_large_card();
  const gf::workspace ws;
  check_spans<int_sum>([&](auto range, auto segments, int* out, uint64_t seed) {
    launch_together(calls_apart<decltype(range), decltype(segments)>, 20, 13 + 20 * seed, 0, range, segments, out,
                    ws.ref());
  });
}

// Each thread hashes the segments that it is given, in their order.
template <class Segments>
__global__ void __launch_bounds__(1024)
    note_deliveries(Segments segments, int64_t items, uint64_t seed, uint64_t* traces, gf::workspace_ref ws) {
  uint64_t trace = 0;
  stall(support::hash(blockIdx.x, seed) % 50000);
  gf::segmented_reduce(
      cg::this_grid(), gf::generate(items, [](int64_t i) { return static_cast<float>(support::uniform(i)); }), segments,
      gf::sum{}, [&](int64_t s, float total) { trace = support::hash(trace + s, gf::detail::to_bits(total)); }, ws);
  traces[cg::this_grid().thread_rank()] = trace;
}

TEST_F(SegmentWays, OutRunsOnTheSameThreadInTheSameOrder) {
  use_large_card();
  const segmentation segments = segmentations()[4];
  const guarded offsets(segments.offsets<int>());
  const guarded lengths(std::vector<int>(segments.lengths.begin(), segments.lengths.end()));
  const gf::workspace ws;
  const auto check = [&](const auto& form) {
    std::vector<uint64_t> first;
    for (uint64_t run = 0; run < 8; ++run) {
      const device_array<uint64_t> traces(std::size_t{60} * 128);
      launch_together(note_deliveries<std::decay_t<decltype(form)>>, 60, 128, 0, form, segments.items, run,
                      traces.data(), ws.ref());
      if (run == 0) first = traces.read();
      ASSERT_EQ(traces.read(), first);
    }
    EXPECT_GT(first.size() - std::count(first.begin(), first.end(), 0), 60U);
  };
  check(gf::offsets(offsets.data(), segments.count()));
  check(gf::spans(offsets.data(), lengths.data(), segments.count()));
}

} // namespace
} // namespace test
