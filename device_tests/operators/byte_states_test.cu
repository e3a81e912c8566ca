// States of many bytes, in kernels that are short of registers.
#include "../support/byte_states.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using ByteStates = gpu_test;

template <class R>
__global__ void __launch_bounds__(1024)
    by_grid(const int* in, int count, const int* offsets, int segments, typename R::state* out, gf::workspace_ref ws) {
  gf::segmented_reduce(cg::this_grid(), gf::items(in, count), gf::offsets(offsets, segments), gf::reducer(R{}), out, ws,
                       gf::relaxed);
}

template <class R>
__global__ void __launch_bounds__(1024) by_block(const int* in, const int* offsets, typename R::state* out) {
  const auto own = gf::items(in + offsets[blockIdx.x], offsets[blockIdx.x + 1] - offsets[blockIdx.x]);
  if (const auto total = gf::reduce(cg::this_thread_block(), own, gf::reducer(R{}))) out[blockIdx.x] = *total;
}

template <class R, class Launch>
void check(const Launch& launch) {
  std::vector<int> starts = {0};
  for (const int length : {0, 1, 2, 3, 7, 8, 9, 16, 17, 100, 256, 257, 300, 1000, 5000})
    starts.push_back(starts.back() + length);
  std::vector<int> items(starts.back());
  for (std::size_t k = 0; k < items.size(); ++k) items[k] = static_cast<int>(support::hash(k) % 25) - 12;
  const int segments = static_cast<int>(starts.size()) - 1;
  const guarded in(items), offsets(starts);
  const guarded<typename R::state> out(segments);
  const gf::workspace ws;
  launch(static_cast<const int*>(in.data()), starts.back(), static_cast<const int*>(offsets.data()), segments,
         out.data(), ws.ref());
  const auto found = out.read();
  for (int s = 0; s < segments; ++s) {
    auto expected = R{}.identity();
    for (int k = starts[s]; k < starts[s + 1]; ++k) expected = R{}.combine(expected, R{}.lift(items[k]));
    EXPECT_TRUE(std::equal(std::begin(expected.at), std::end(expected.at), found[s].at)) << "segment " << s;
  }
}

TEST_F(ByteStates, SegmentsOfAGrid) {
  check<nibble_maps<48>>([](auto... arguments) { launch_together(by_grid<nibble_maps<48>>, 2, 32, 0, arguments...); });
}

TEST_F(ByteStates, SegmentsOfALauncher) {
  check<sketch<64>>([](const int* in, int count, const int* offsets, int segments, auto* out, gf::workspace_ref ws) {
    ASSERT_OK(gf::launch_segmented_reduce(gf::items(in, count), gf::offsets(offsets, segments),
                                          gf::reducer(sketch<64>{}), out, ws));
  });
}

TEST_F(ByteStates, RangesOfABlockWithAnAlignedState) {
  check<sketch<96, 16>>([](const int* in, int, const int* offsets, int segments, auto* out, gf::workspace_ref) {
    on_grid(by_block<sketch<96, 16>>, segments, 96)(in, offsets, out);
  });
}

} // namespace
} // namespace test
