// Which kernel a launcher chooses, on both sides of each threshold. Every launch's values are checked too.
#include "../support/segmentations.cuh"

namespace test {
namespace {

using Dispatch = gpu_test;
using float_sum = sum_case<float>;

// The job in the name of the kernel that `launch` starts with these options.
template <class Launch>
std::string job_of(const gf::launch_options& options, const Launch& launch) {
  std::string name = captured([&](const gf::launch_options& capturing) {
                       launch(gf::launch_options(options).stream(request_of(capturing).stream));
                     }).kernel_name();
  for (const char* job : {"short_array_job", "array_job", "short_segment_job", "long_segment_job", "segment_job"}) {
    if (name.find(job) != std::string::npos) return job;
  }
  return name;
}

template <class Case = float_sum>
std::string array_job_of(int64_t count, gf::workspace_ref ws, const gf::launch_options& options = {}) {
  const auto items = make_items<Case>(count, summable);
  const guarded in(items);
  const guarded<result_of<Case>> out(1);
  const auto launch = [&](const gf::launch_options& with) {
    gf::launch_reduce(gf::items(in.data(), count), Case::op(), out.data(), ws, with).check();
  };
  launch(options);
  EXPECT_TRUE(check_slice<Case>(out.read()[0], items, 0, count)) << count << " items";
  return job_of(options, launch);
}

TEST_F(Dispatch, Arrays) {
  if (is_short_run() && !is_emulated) GTEST_SKIP() << "needs full speed";
  const gf::workspace ws, smallest(0);
  constexpr int64_t row = 256 * 4; // a chunk for each thread of a block
  EXPECT_EQ(array_job_of(1056 * 4 * row + 3, ws), "short_array_job");
  EXPECT_EQ(array_job_of(1056 * 4 * row + 4, ws), "array_job");
  EXPECT_EQ(array_job_of(32 * row, smallest), "short_array_job");
  EXPECT_EQ(array_job_of(32 * row + 4, smallest), "array_job");
  EXPECT_EQ(array_job_of(100, ws, gf::launch_options{}.threads(256)), "array_job");
  EXPECT_EQ(array_job_of(100, ws, gf::launch_options{}.max_blocks(9)), "array_job");
  EXPECT_EQ((array_job_of<elements_case<float_sum, 8>>(100, ws)), "short_array_job");
  EXPECT_EQ((array_job_of<elements_case<float_sum, 9>>(100, ws)), "array_job");
  EXPECT_EQ(array_job_of<order_case>(100, ws), "array_job");
}

template <class Segments>
std::string segment_job_of(const segmentation& expected, const Segments& segments, gf::workspace_ref ws,
                           const gf::launch_options& options = {}) {
  std::string job;
  check_segments_with<float_sum>(expected, 0, [&](const float* in, int64_t count, float* out) {
    const auto launch = [&](const gf::launch_options& with) {
      gf::launch_segmented_reduce(gf::items(in, count), segments, gf::sum{}, out, ws, with).check();
    };
    launch(options);
    job = job_of(options, launch);
  });
  return job;
}

TEST_F(Dispatch, Segments) {
  const gf::workspace ws, smallest(0);
  const auto fixed = [](int64_t length, gf::workspace_ref with, const gf::launch_options& options = {}) {
    return segment_job_of(fixed_segmentation(20 * length, length), gf::fixed_length(length), with, options);
  };
  EXPECT_EQ(fixed(2048, ws), "short_segment_job");
  EXPECT_EQ(fixed(2049, ws), "long_segment_job");
  EXPECT_EQ(fixed(2049, smallest), "segment_job");
  EXPECT_EQ(fixed(2049, ws, gf::launch_options{}.threads(256)), "segment_job");
  for (const int64_t length : {8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 255, 256}) // where the lanes of a segment double
    EXPECT_EQ(fixed(length, ws), "short_segment_job");

  for (const int64_t items : {20 * 1536, 20 * 1536 - 1}) {
    const segmentation segments = fixed_segmentation(items, 1536);
    const guarded offsets(segments.offsets<int>());
    EXPECT_EQ(segment_job_of(segments, gf::offsets(offsets.data(), 20), ws),
              items % 2 == 0 ? "long_segment_job" : "segment_job");
    EXPECT_EQ(segment_job_of(segments, gf::offsets(offsets.data(), 20), ws, gf::launch_options{}.work_items(100)),
              "segment_job");
  }
  for (const int64_t length : {512, 513}) {
    const gf::segment_plan plan(gf::fixed_length(length), 20 * length);
    EXPECT_EQ(segment_job_of(fixed_segmentation(20 * length, length), plan.ref(), ws),
              length == 512 ? "short_segment_job" : "segment_job");
  }
}

#ifndef GRIDFOLD_EMULATED // there no launch starts early

// It lets the next kernel start at once, and writes long after.
__global__ void trigger_then_write(float* data, int count, float value) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  stall(400000);
  for (unsigned k = threadIdx.x; k < count; k += blockDim.x) data[k] = value;
}

TEST_F(Dispatch, EveryKernelWaitsForTheOneBeforeIt) {
  constexpr int count = 4096;
  const device_array<float> data(count), out(count);
  const auto items = gf::items(static_cast<const float*>(data.data()), count);
  const gf::workspace ws;
  const support::stream stream;
  const auto open = gf::launch_options{}.stream(stream), shaped = gf::launch_options(open).threads(64);
  float value = 0;
  const auto expect_sum_of = [&](int summed, const auto& launch) {
    for (int run = 0; run < 2; ++run) { // loading the kernel holds the first back
      on_grid(trigger_then_write, 1, 256, stream)(data.data(), count, ++value);
      ASSERT_OK(launch());
      EXPECT_EQ(out.at(0), summed * value);
    }
  };
  for (const auto& options : {open, shaped}) {
    expect_sum_of(count, [&] { return gf::launch_reduce(items, gf::sum{}, out.data(), ws, options); });
    for (const int length : {8, count}) {
      expect_sum_of(length, [&] {
        return gf::launch_segmented_reduce(items, gf::fixed_length(length), gf::sum{}, out.data(), ws, options);
      });
    }
  }
  expect_sum_of(count,
                [&] { return gf::launch_reduce<gf::reduce_method::atomic>(items, gf::sum{}, out.data(), ws, open); });
  expect_sum_of(
      64, [&] { return gf::launch_column_reduce(gf::matrix(data.data(), 64, 64), gf::sum{}, out.data(), ws, open); });
}

struct above_a_floor {
  using state = float;
  static constexpr bool commutative = true;
  const float* floor;
  __device__ state identity() const { return *floor; }
  __device__ static state lift(float item) { return item; }
  __device__ static state combine(state a, state b) { return fmaxf(a, b); }
};

TEST_F(Dispatch, AnIdentityWaitsToo) {
  const device_array<float> zeros(1000), floor(1), out(1);
  const gf::workspace ws;
  const support::stream stream;
  for (int run = 1; run <= 5; ++run) {
    on_grid(trigger_then_write, 1, 256, stream)(floor.data(), 1, static_cast<float>(run));
    ASSERT_OK(gf::launch_reduce(gf::items(zeros.data(), 1000), gf::reducer(above_a_floor{floor.data()}), out.data(), ws,
                                gf::launch_options{}.stream(stream)));
    EXPECT_EQ(out.at(0), run);
  }
}

#endif

// Item i is 1, and notes the thread that reads it.
struct note_reader {
  int* readers;
  __device__ int operator()(int64_t i) const {
    readers[i] = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    return 1;
  }
};

// The threads that read the first segment's items. It has `length` of them, and the others have one each.
std::vector<int> readers_of_first(int64_t length, int64_t count) {
  segmentation segments;
  for (int64_t s = 0; s < count; ++s) segments.add(s == 0 ? length : 1);
  const guarded offsets(segments.offsets<int64_t>());
  const guarded<int> readers(segments.items), out(count);
  const gf::workspace ws;
  const auto items = gf::generate(segments.items, note_reader{readers.data()});
  gf::launch_segmented_reduce(items, gf::offsets(offsets.data(), count), gf::sum{}, out.data(), ws).check();
  EXPECT_EQ(out.read(), std::vector<int>(segments.lengths.begin(), segments.lengths.end()));
  std::vector<int> found = readers.read();
  found.resize(length);
  return found;
}

// These choices are made in the kernel.
TEST_F(Dispatch, InsideTheSegmentKernels) {
  const auto one_warp = [](const std::vector<int>& readers) { return readers.back() / 32 == readers[0] / 32; };
  EXPECT_TRUE(one_warp(readers_of_first(2048, 2048)));
  EXPECT_FALSE(one_warp(readers_of_first(2049, 2048)));
  EXPECT_FALSE(one_warp(readers_of_first(2048, 2049)));

  // Long on average. A huge one is shared among the split blocks.
  const auto one_block = [](const std::vector<int>& readers) { return readers.back() / 128 == readers[0] / 128; };
  EXPECT_TRUE(one_block(readers_of_first(4096, 3)));
  EXPECT_FALSE(one_block(readers_of_first(4097, 3)));
}

} // namespace
} // namespace test
