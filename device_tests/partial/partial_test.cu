// partial(op) from every verb and launcher, which each count its positions; and merge and finish on the device.
#include "../support/groups.cuh"
#include "../support/launchers.cuh"
#include "../support/more_cases.hpp"

namespace test {
namespace {

using Partial = gpu_test;
using best_case = partial_case<arg_case<float>>;
using best = result_of<best_case>;

TEST_F(Partial, OfOptionalsOnEveryGroup) { check_values_on_all_groups<best_case, true>(); }
TEST_F(Partial, FromEveryLauncher) { check_launchers<best_case>(); }
TEST_F(Partial, OfAFuse) { check_array_launcher<partial_case<fused_case<exact_case<float>, maximum_case<float>>>>(); }

enum verb : unsigned char { filtered, held, started, in_segments, across, verb_count };
constexpr int blocks = 5, count = 1001;

__global__ void by_each_verb(const float* x, const int* length, best* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto block = cg::this_thread_block();
  const auto op = best_case::op();
  const auto items = gf::items(x, gf::device_count(length));
  const best kept = gf::all_reduce(grid, items.filter([](float v) { return v < 0; }), op, ws);
  const best loaded = gf::all_reduce(block, gf::load<16>(block, x, count), op);
  const best waited = gf::start_all_reduce(grid, items, op, ws).wait();
  if (grid.thread_rank() == 0) out[filtered] = kept, out[held] = loaded, out[started] = waited;
  gf::segmented_reduce(grid, items, gf::fixed_length(count), op, out + in_segments, ws);
  gf::reduce_across(grid, gf::items(x + blockIdx.x, 1), op, out + across, ws);
}

__global__ void in_a_single_pass(const float* x, best* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  if (const auto total = gf::single_pass_reduce(grid, x[grid.thread_rank()], best_case::op(), ws)) *out = *total;
}

TEST_F(Partial, FromEveryVerb) {
  const gf::workspace ws;
  const std::vector<float> items = make_items<best_case>(count, 0);
  const device_array<float> in(items);
  const device_array<int> length(std::vector<int>{count});
  const guarded<best> out(verb_count + 1);
  launch_together(by_each_verb, blocks, 64, 0, in.data(), length.data(), out.data(), ws.ref());
  on_grid(in_a_single_pass, blocks, 77)(in.data(), out.data() + verb_count, ws);

  const std::vector<best> found = out.read();
  maybe_items<float> negative;
  for (const float item : items) negative.push_back(item < 0 ? std::optional(item) : std::nullopt);
  EXPECT_TRUE(best_case::check(found[filtered], negative));
  for (const verb each : {held, started, in_segments})
    EXPECT_TRUE(check_slice<best_case>(found[each], items, 0, count)) << "verb " << int{each};
  EXPECT_TRUE(check_slice<best_case>(found[across], items, 0, blocks));
  EXPECT_TRUE(check_slice<best_case>(found[verb_count], items, 0, 77 * blocks));
}

__global__ void merge_in_turn(const best* partials, int shards, gf::indexed<float>* out) {
  best total{};
  for (int k = 0; k < shards; ++k) total = gf::merge(gf::arg_max{}, total, partials[k]);
  *out = gf::finish(gf::arg_max{}, total);
}

TEST_F(Partial, TheHostsAreMergedAndReducedOnTheDevice) {
  const gf::workspace ws;
  for (const int shards : {1, 2, 33, 5000}) {
    const std::vector<float> items = make_items<best_case>(20000, shards);
    std::vector<best> partials;
    for (int k = 0; k < shards; ++k) {
      const int first = 20000 / shards * k, end = k + 1 == shards ? 20000 : first + 20000 / shards;
      partials.push_back(gf::partial(gf::arg_max{}, gf::items(items.data() + first, end - first)));
      if (k % 7 == 0) partials.emplace_back();
    }
    EXPECT_TRUE(check_slice<arg_case<float>>(launched<gf::arg_max>(partials, ws), items, 0, 20000)) << shards;
    const device_array<best> in(partials);
    const guarded<gf::indexed<float>> out(1);
    on_grid(merge_in_turn, 1, 1)(in.data(), static_cast<int>(partials.size()), out.data());
    EXPECT_TRUE(check_slice<arg_case<float>>(out.read()[0], items, 0, 20000)) << shards;
  }
}

} // namespace
} // namespace test
