// The protocols between blocks, emulated under ThreadSanitizer. Each block is one thread to it, so it reports any plain
// access, of the library's or of these kernels', that the protocols' releases and acquires do not order.
#include "../support/grids.cuh"

namespace test {
namespace {

using Races = gpu_test;
using RacesDeathTest = gpu_test;

// Before each call every thread writes plain mail, and after it reads that of another block. call(n) is to give n.
template <class Call>
__global__ void pass_mail(int calls, int* mail, int* wrong, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto rank = static_cast<int>(grid.thread_rank()), size = static_cast<int>(grid.num_threads());
  for (int call = 1; call <= calls; ++call) {
    int* slots = mail + call % 2 * size;
    slots[rank] = call;
    const bool is_right = Call{}(call, ws) == call;
    if (!is_right || slots[(rank + blockDim.x) % size] != call) atomicAdd(wrong, 1);
  }
}

template <class Call>
void check_mail(grid_shape shape, int calls, gf::workspace_ref ws, unsigned cluster = 0) {
  const device_array<int> mail(std::size_t{2} * shape.size()), wrong(1);
  launch_together(pass_mail<Call>, shape.blocks, shape.threads, cluster, calls, mail.data(), wrong.data(), ws);
  EXPECT_EQ(wrong.at(0), 0) << shape;
}

// One workspace through short warps, one warp, several, the end of an epoch, and enough blocks for copies.
template <class Call>
void check_on_grids() {
  use_large_card();
  const gf::workspace ws;
  for (const grid_shape shape : {grid_shape{3, 5}, {5, 32}, {3, 96}}) check_mail<Call>(shape, 5, ws);
  check_mail<Call>({2, 32}, gf::detail::tuning::accumulator_slots, ws);
  check_mail<Call>({gf::detail::tuning::max_blocks_without_replicas + 3, 32}, 3, ws);
}

template <class T>
auto only(int value) {
  return gf::generate(1, [=](int64_t) { return static_cast<T>(value); });
}

template <class T, class Op, class... Relaxed>
struct whole {
  int operator()(int value, gf::workspace_ref ws) const {
    return static_cast<int>(gf::all_reduce(cg::this_grid(), only<T>(value), Op{}, ws, Relaxed{}...));
  }
};

template <class T, class Op>
struct started {
  int operator()(int value, gf::workspace_ref ws) const {
    auto call = gf::start_all_reduce(cg::this_grid(), only<T>(value), Op{}, ws);
    stall(support::hash(blockIdx.x, value) % 2 * 300);
    return static_cast<int>(call.wait());
  }
};

struct in_parts {
  int operator()(int value, gf::workspace_ref ws) const {
    const auto [total, most] =
        gf::all_reduce(cg::this_grid(), only<double>(value), gf::fuse(gf::sum{}, gf::maximum{}), ws);
    return total == most ? static_cast<int>(total) : 0;
  }
};

// The longer vector needs the plain table.
template <int Length>
struct across {
  int operator()(int value, gf::workspace_ref ws) const {
    auto& results = shared_variable<int[Length]>();
    const auto own = gf::generate(value < 4 ? Length : 1, [=](int64_t) { return blockIdx.x == 1 ? value : 0; });
    gf::all_reduce_across(cg::this_grid(), own, gf::sum{}, results, ws);
    return results[0];
  }
};

struct by_cluster {
  int operator()(int value, gf::workspace_ref) const {
    return gf::all_reduce(cg::this_cluster(), only<int>(value), gf::sum{});
  }
};

TEST_F(Races, IntSums) { check_on_grids<whole<int, gf::sum>>(); }
TEST_F(Races, DoubleSums) { check_on_grids<whole<double, gf::sum>>(); }
TEST_F(Races, TaggedAndCountedProducts) { check_on_grids<whole<double, gf::product>>(); }
TEST_F(Races, Parts) { check_on_grids<in_parts>(); }
TEST_F(Races, StartedSums) { check_on_grids<started<double, gf::sum>>(); }
TEST_F(Races, StartedProducts) { check_on_grids<started<float, gf::product>>(); }
TEST_F(Races, ShortVectors) { check_on_grids<across<3>>(); }

TEST_F(Races, LongVectors) {
  const gf::workspace ws;
  check_mail<across<7000>>({3, 64}, 5, ws);
}

TEST_F(Races, Clusters) {
  for (const grid_shape shape : {grid_shape{2, 64}, {5, 7}}) check_mail<by_cluster>(shape, 9, {}, shape.blocks);
}

// A relaxed call promises no order, which shows that these tests can fail.
TEST_F(RacesDeathTest, ARelaxedCallIsNoBarrier) {
  const gf::workspace ws;
  EXPECT_DEATH((check_mail<whole<int, gf::sum, gf::relaxed_t>>({3, 64}, 2, ws)), "data race");
}

// The atomic method fills and reads its cell as plain memory.
TEST_F(Races, EachMethodOfTheLauncher) {
  const gf::workspace ws;
  for (const int blocks : {2, 7, 33}) {
    const auto options = gf::launch_options{}.blocks(blocks).threads(32);
    each_method([&](auto method) {
      EXPECT_EQ((launched<gf::sum, method.value>(std::vector<int>(5000, 3), ws, options)), 15000);
    });
    EXPECT_EQ(launched<gf::exact_sum>(std::vector<float>(5000, 3), ws, options), 15000);
  }
}

// Blocks share the task of measuring spans, and pass carries on.
TEST_F(Races, Spans) {
  const std::vector<int> lengths = [] {
    std::vector<int> some(3000, 2);
    some[7] = some[2000] = 20000;
    return some;
  }();
  const guarded ones(std::vector<int>(20000, 1)), starts(std::vector<int>(3000)), device_lengths(lengths);
  const gf::workspace ws;
  for (const int blocks : {2, 9}) {
    const guarded<int> out(lengths.size());
    ASSERT_OK(gf::launch_segmented_reduce(gf::items(ones.data(), 20000),
                                          gf::spans(starts.data(), device_lengths.data(), 3000), gf::sum{}, out.data(),
                                          ws, gf::launch_options{}.blocks(blocks).threads(64)));
    EXPECT_EQ(out.read(), lengths);
  }
}

} // namespace
} // namespace test
