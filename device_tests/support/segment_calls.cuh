// The segmented calls, by launcher and on each group, as the `run` of the checks in segmentations.cuh.
#pragma once

#include "segmentations.cuh"

namespace test {

template <class Case>
struct launcher {
  gf::workspace ws;

  template <class Range, class Kind, class Out>
  void operator()(const Range& range, const Kind& segments, Out out, uint64_t seed) const {
    const auto of = [](int blocks, int threads) { return gf::launch_options{}.blocks(blocks).threads(threads); };
    const auto wide_or_long = seed % 2 == 0 ? of(3, 1024) : of(70, 32);
    const gf::launch_options shapes[] = {{}, of(5, 96), is_short_run() ? wide_or_long : of(300, 1024)};
    ASSERT_OK(gf::launch_segmented_reduce(range, segments, Case::op(), out, ws, shapes[seed % 3]));
  }
};

// Runs twice, and between the runs another thread overwrites each result, so both the barrier and the reuse show.
template <class Case, class Range, class Segments>
__global__ void __launch_bounds__(1024)
    by_group(int kind, Range range, Segments segments, int64_t count, result_of<Case>* out, gf::workspace_ref ws) {
  const auto run = [&](const auto& group) {
    GRIDFOLD_NO_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      gf::segmented_reduce(group, range, segments, Case::op(), out, ws);
      if (pass == 1) break;
      for (int64_t s = group.thread_rank(); s < count; s += group.num_threads())
        memset(static_cast<void*>(out + s), 0x11, sizeof *out);
      group.sync();
    }
  };
  if (kind == 0) run(cg::tiled_partition<32>(cg::this_thread_block()));
  if (kind == 1) run(cg::this_thread_block());
  if (kind == 2) run(cg::this_grid());
}

template <class Case>
struct on_group {
  int kind, blocks, threads;
  gf::workspace_ref ws;

  template <class Range, class Segments>
  void operator()(const Range& range, const Segments& segments, result_of<Case>* out, uint64_t) const {
    const int64_t count = gf::detail::segment_count(segments, range.count);
    launch_together(by_group<Case, Range, Segments>, blocks, threads, 0, kind, range, segments, count, out, ws);
  }
};

template <class Case, class Check>
void on_every_group(const Check& check) {
  use_large_card();
  const gf::workspace ws;
  const int large = is_short_run() ? 2 : 30;
  for (const auto& [kind, blocks, threads] : {std::tuple{0, 1, 32},
                                              {1, 1, 256},
                                              {1, 1, 77},
                                              {1, 1, 5},
                                              {2, 1, 64},
                                              {2, large, 1024},
                                              {2, 100, 45},
                                              {2, 9, 3}}) {
    SCOPED_TRACE(testing::Message() << "group " << kind << ", " << blocks << " blocks of " << threads);
    if (!is_short_run() || threads >= 32) check(on_group<Case>{kind, blocks, threads, ws});
  }
}

} // namespace test
