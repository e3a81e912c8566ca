// segment_plan: made from each form, and used by launchers and in kernels.
#include "../support/segment_calls.cuh"

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace test {
namespace {

using SegmentPlan = gpu_test;
using float_sum = sum_case<float>;

// Runs with a plan of the segments.
template <class Run>
auto planned(const Run& run) {
  return [&run](const auto& range, const auto& segments, auto out, uint64_t seed) {
    const gf::segment_plan plan(segments, range.count);
    run(range, plan.ref(), out, seed);
    support::finish();
  };
}

template <class Case, class Run>
void check_every_form(const Run& run) {
  check_offsets<Case>(planned(run));
  check_offsets<Case, int64_t>(planned(run));
  check_keys<Case>(planned(run));
  check_spans<Case>(planned(run));
  check_fixed<Case>(planned(run), 30000);
}

TEST_F(SegmentPlan, LaunchedSum) { check_every_form<float_sum>(launcher<float_sum>{}); }
TEST_F(SegmentPlan, LaunchedInOrder) { check_every_form<order_case>(launcher<order_case>{}); }

TEST_F(SegmentPlan, ArgMaxOnEveryGroup) {
  using Case = arg_case<float>;
  on_every_group<Case>([](const auto& run) {
    check_offsets<Case>(planned(run));
    check_spans<Case>(planned(run));
  });
}

struct position {
  __host__ __device__ int64_t operator()(int64_t i) const { return i; }
};

// The sum of each segment's positions, by a launcher.
template <class Segments>
std::vector<int64_t> position_sums(const Segments& segments, int64_t items, int64_t count,
                                   const gf::launch_options& options = {}) {
  const gf::workspace ws;
  const guarded<int64_t> out(count);
  gf::launch_segmented_reduce(gf::generate(items, position{}), segments, gf::sum{}, out.data(), ws, options).check();
  return out.read();
}

std::vector<int64_t> position_sums(const segmentation& segments) {
  std::vector<int64_t> sums(segments.count());
  for (int64_t s = 0; s < segments.count(); ++s)
    sums[s] = segments.lengths[s] * segments.starts[s] + segments.lengths[s] * (segments.lengths[s] - 1) / 2;
  return sums;
}

TEST_F(SegmentPlan, EvenSegmentsOfEveryTeamSize) {
  for (const int most : {1, 7, 20, 40, 90, 200, 512}) {
    segmentation segments;
    for (int s = 0; s < rounds(9001); ++s) segments.add(s % 11 == 3 ? 0 : support::uniform_length(s, most));
    const guarded offsets(segments.offsets<int>());
    const gf::segment_plan plan(gf::offsets(offsets.data(), segments.count()), segments.items);
    ASSERT_TRUE(is_short_run() || plan.ref().even) << most;
    for (const int blocks : {0, 3})
      EXPECT_EQ(position_sums(plan.ref(), segments.items, segments.count(), gf::launch_options{}.blocks(blocks)),
                position_sums(segments));
    check_offsets<float_sum>(planned(launcher<float_sum>{}), {segments, segments});
  }
}

TEST_F(SegmentPlan, PastThirtyTwoBits) {
  constexpr int64_t start = (int64_t{1} << 32) - 500;
  for (const int64_t giant : {5, 300000}) {
    segmentation segments;
    segments.items = start;
    for (int s = 0; s < 400; ++s) segments.add(s == 250 ? giant : s % 7);
    const guarded offsets(segments.offsets<int64_t>()), lengths(segments.lengths);
    const guarded short_lengths(std::vector<int>(segments.lengths.begin(), segments.lengths.end()));
    const auto check = [&](const auto& form) {
      gf::launch_options options;
      if (is_short_run()) options.work_items(giant); // or the plan has tiles for all the items
      const gf::segment_plan plan(form, segments.items, options);
      EXPECT_EQ(position_sums(plan.ref(), segments.items, 400), position_sums(segments));
    };
    check(gf::offsets(offsets.data(), 400));
    check(gf::spans(offsets.data(), lengths.data(), 400));
    check(gf::spans(offsets.data(), short_lengths.data(), 400));
  }
}

// Enough for several waves of blocks, and for their carries to be joined in groups.
TEST_F(SegmentPlan, AGiantOverManyWaves) {
  segmentation segments;
  for (int s = 0; s < 5000; ++s) segments.add(s % 2000 == 1000 ? rounds(20000000) + s : s % 400);
  const guarded offsets(segments.offsets<int>());
  const auto rows = gf::offsets(offsets.data(), segments.count());
  EXPECT_EQ(position_sums(rows, segments.items, 5000), position_sums(segments));
  const gf::segment_plan plan(rows, segments.items);
  EXPECT_EQ(position_sums(plan.ref(), segments.items, 5000), position_sums(segments));
}

struct triangle {
  __host__ __device__ int operator()(int k) const { return k * (k + 1) / 2; }
};

TEST_F(SegmentPlan, FromIteratorsNarrowIntegersAndADeviceCount) {
  segmentation segments;
  for (int s = 0; s < 300; ++s) segments.add(s + 1);
  const guarded narrow(segments.offsets<unsigned short>());
  const guarded count(std::vector<int>{300});
  const auto check = [&](const auto& form) {
    const gf::segment_plan plan(form, segments.items);
    EXPECT_EQ(position_sums(plan.ref(), segments.items, 300), position_sums(segments));
  };
  check(gf::offsets(narrow.data(), gf::device_count(count.data())));
  check(gf::offsets(thrust::make_transform_iterator(thrust::counting_iterator<int>(0), triangle{}), 300));
}

template <class Segments>
std::string refusal(const Segments& segments, int64_t items) {
  try {
    const gf::segment_plan plan(segments, items);
  } catch (const gf::error& failure) {
    return failure.what();
  }
  return "accepted";
}

TEST_F(SegmentPlan, NamesTheFirstBadEntry) {
  std::vector<int> rising(100001);
  for (int k = 0; k <= 100000; ++k) rising[k] = k;
  rising[70000] = rising[90000] = -4;
  const guarded bad(rising);
  const auto expect_words = [](const std::string& message, const char* words) {
    EXPECT_NE(message.find(words), std::string::npos) << message;
  };
  expect_words(refusal(gf::offsets(bad.data(), 69999), 69999), "accepted");
  expect_words(refusal(gf::offsets(bad.data(), 100000), 100000), "offset 70000 ");
  expect_words(refusal(gf::offsets(bad.data(), 100000), 500), "offset 501 ");
  expect_words(refusal(gf::sorted_keys(bad.data(), 100001), 100001), "key 70000 ");
  expect_words(refusal(gf::spans(bad.data(), bad.data(), 100000), 1000), "span 501 ");
  expect_words(refusal(gf::fixed_length(0), 1000), "fixed_length(0)");
  expect_words(refusal(gf::offsets(bad.data(), -1), 1000), "negative");
  expect_words(refusal(gf::offsets(bad.data(), 1), -1), "negative");
  expect_words(refusal(gf::offsets(static_cast<const int*>(nullptr), 1), 1), "null");
}

TEST_F(SegmentPlan, MovesAndRefusesAShorterRange) {
  static_assert(!std::is_copy_constructible_v<gf::segment_plan>);
  const guarded offsets(std::vector<int>{0, 2, 5});
  const guarded<int64_t> out(2);
  const gf::workspace ws;
  gf::segment_plan first(gf::offsets(offsets.data(), 2), 5), second(gf::fixed_length(1), 9);
  second = std::move(first);
  EXPECT_EQ(position_sums(second.ref(), 8, 2), (std::vector<int64_t>{1, 9}));
  const auto launch = [&](const gf::segment_plan& plan, int64_t items) {
    return gf::launch_segmented_reduce(gf::generate(items, position{}), plan.ref(), gf::sum{}, out.data(), ws);
  };
  expect_error(launch(first, 5), cudaErrorInvalidValue, "moved from"); // NOLINT(bugprone-use-after-move)
  expect_error(launch(second, 4), cudaErrorInvalidValue, "made for 5 items");
  EXPECT_TRUE(out.untouched());
}

__global__ void by_plan(const int* in, gf::segment_plan_ref plan, int* sums) {
  gf::segmented_reduce(cg::this_thread_block(), gf::items(in, 5), plan, gf::sum{}, sums);
}

TEST_F(SegmentPlan, StandsForItsRef) {
  const gf::workspace ws;
  const guarded in(std::vector<int>{1, 2, 3, 4, 5});
  const guarded<int> sums(4);
  const gf::segment_plan plan(gf::fixed_length(3), 5);
  ASSERT_OK(gf::check_segments(plan, 5, ws));
  ASSERT_OK(gf::launch_segmented_reduce(gf::items(in.data(), 5), plan, gf::sum{}, sums.data(), ws));
  ASSERT_OK(gf::launch_persistent(by_plan, gf::launch_options{}.blocks(1), in.data(), plan, sums.data() + 2));
  EXPECT_EQ(sums.read(), (std::vector<int>{6, 9, 6, 9}));
}

TEST_F(SegmentPlan, TakesLittleMemory) {
  const int rows = 150000, entries = 7 * rows; // never shortened, since a small plan is mostly its fixed part
  const guarded offsets(fixed_segmentation(entries, 7).offsets<int>());
  EXPECT_LT(gf::segment_plan(gf::offsets(offsets.data(), rows), entries).size(), 12 * entries / 25);
}

using SegmentPlanDeathTest = gpu_test;

__global__ void with_too_few_items(gf::segment_plan_ref plan, int64_t* out) {
  gf::segmented_reduce(cg::tiled_partition<32>(cg::this_thread_block()), gf::generate(4, position{}), plan, gf::sum{},
                       out);
}

TEST_F(SegmentPlanDeathTest, AShorterRangeTraps) {
  const device_array<int64_t> out(5);
  const gf::segment_plan plan(gf::fixed_length(1), 5);
  expect_trap([&] { on_grid(with_too_few_items, 1, 32)(plan.ref(), out.data()); },
              "made for 5 items, but the range has 4");
}

TEST_F(SegmentPlanDeathTest, ANullPlanTraps) {
  expect_trap([&] { on_grid(with_too_few_items, 1, 32)({}, nullptr); }, "plan is null, or has been moved from");
}

} // namespace
} // namespace test
