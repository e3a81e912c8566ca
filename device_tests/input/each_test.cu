// gf::each: several items for each thread.
#include "../support/gpu_test.cuh"
#include "../support/more_cases.hpp"

namespace test {
namespace {

using Each = gpu_test;

enum class by : unsigned char { tile, block, cluster, grid, started, single_pass };

template <class Case, int N>
__global__ void __launch_bounds__(1024)
    reduce_each(by kind, const typename Case::item* in, result_of<Case>* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto block = cg::this_thread_block();
  const auto own = gf::each(gf::detail::bit_cast<cuda::std::array<typename Case::item, N>>(
      gf::detail::make_pack<N>([&](int k) { return in[grid.thread_rank() * N + k]; })));
  if (kind == by::tile) *out = gf::all_reduce(cg::tiled_partition<8>(block), own, Case::op());
  if (kind == by::block) *out = gf::all_reduce(block, own, Case::op());
#ifdef SUPPORT_HAS_CLUSTERS
  if (kind == by::cluster) *out = gf::all_reduce(cg::this_cluster(), own, Case::op());
#endif
  if (kind == by::grid) *out = gf::all_reduce(grid, own, Case::op(), ws);
  if (kind == by::started) *out = gf::start_all_reduce(grid, own, Case::op(), ws).wait();
  if (kind != by::single_pass) return;
  if (const auto total = gf::single_pass_reduce(grid, own, Case::op(), ws)) *out = *total;
}

template <class Case, int N>
void check() {
  use_large_card();
  const gf::workspace ws;
  for (const auto& [kind, blocks, threads] : {std::tuple{by::tile, 1, 8},
                                              {by::block, 1, 256},
                                              {by::block, 1, 45},
                                              {by::cluster, 4, 64},
                                              {by::grid, 9, 128},
                                              {by::started, 9, 64},
                                              {by::single_pass, 70, 33}}) {
    if (kind == by::cluster && !has_clusters(reduce_each<Case, N>)) continue;
    for (const auto& items : inputs_for<Case>(std::size_t{N} * blocks * threads, threads)) {
      const guarded in(items);
      const guarded<result_of<Case>> out(1);
      launch_together(reduce_each<Case, N>, blocks, threads, kind == by::cluster ? blocks : 0, kind, in.data(),
                      out.data(), ws.ref());
      EXPECT_TRUE(check_slice<Case>(out.read()[0], items, 0, items.size())) << "kind " << static_cast<int>(kind);
    }
  }
}

TEST_F(Each, Sum) { check<sum_case<float>, 4>(); }
TEST_F(Each, ArgMax) { check<arg_case<float>, 5>(); }
TEST_F(Each, KeepsOrder) { check<order_case, 3>(); }
TEST_F(Each, Moments) { check<moments_case<float>, 8>(); }
TEST_F(Each, ExactSum) { check<exact_case<float>, 2>(); }
TEST_F(Each, Partial) { check<partial_case<arg_case<float>>, 2>(); }

__global__ void four_ones(float* out, int64_t* positions) {
  const auto block = cg::this_thread_block();
  const float ones[4] = {1, 1, 1, 1};
  out[0] = gf::all_reduce(block, gf::each(ones), gf::sum{});
  gf::atomic_reduce(block, gf::each(ones), gf::sum{}, out + 1);
  *positions = gf::all_reduce(block, gf::each(ones), gf::partial(gf::sum{})).positions;
}

TEST_F(Each, OfACArray) {
  const device_array<float> out(2);
  const device_array<int64_t> positions(1);
  on_grid(four_ones, 1, 256)(out.data(), positions.data());
  EXPECT_EQ(out.read(), std::vector<float>(2, 1024));
  EXPECT_EQ(positions.at(0), 1024);
}

} // namespace
} // namespace test
