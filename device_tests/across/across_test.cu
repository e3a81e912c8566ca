// reduce_across and all_reduce_across.
#include "../support/grids.cuh"

namespace test {
namespace {

using Across = gpu_test;

// Block b's vector is row b of a matrix. Each group has a row of results, or each block if all receive them.
template <class Case>
struct matrix_job {
  const typename Case::item* items;
  int length;
  result_of<Case>* out;
  int* calls; // of the map, and of `out`
  gf::workspace_ref ws;
};

enum class form : unsigned char { range, held, filtered };

__host__ __device__ bool is_kept(std::size_t block, int64_t position) {
  return support::hash(position, block) % 3 != 0;
}

template <class Case, form Form, bool All, class Group>
__device__ void reduce_rows(const Group& group, const matrix_job<Case>& job) {
  using item = typename Case::item;
  const item* row = job.items + std::size_t{blockIdx.x} * job.length;
  auto* own =
      job.out + std::size_t{All ? blockIdx.x : blockIdx.x / static_cast<unsigned>(group.num_blocks())} * job.length;
  const auto counted = [=](item value) { return atomicAdd(job.calls, 1), value; };
  const auto out = [=](int64_t j, const result_of<Case>& result) { own[j] = result, atomicAdd(job.calls + 1, 1); };
  const auto call = [&](const auto& input) {
    if constexpr (All) {
      gf::all_reduce_across(group, input, Case::op(), out, job.ws);
    } else {
      gf::reduce_across(group, input, Case::op(), out, job.ws);
    }
  };
  if constexpr (Form == form::range) {
    call(gf::items(row, job.length).map(counted));
  } else if constexpr (Form == form::held) {
    call(gf::load<8>(cg::this_thread_block(), row, job.length).map(counted));
  } else {
    const auto held = gf::load<4>(cg::this_thread_block(), row, job.length).map(counted).enumerate();
    call(held.filter([](int64_t j, item) { return is_kept(blockIdx.x, j); }).map([](int64_t, item value) {
      return value;
    }));
  }
}

template <class Case, form Form, bool All>
__global__ void __launch_bounds__(1024) across([[maybe_unused]] bool on_cluster, matrix_job<Case> job) {
#ifdef SUPPORT_HAS_CLUSTERS
  if (on_cluster) return reduce_rows<Case, Form, All>(cg::this_cluster(), job);
#endif
  reduce_rows<Case, Form, All>(cg::this_grid(), job);
}

// A cluster of zero blocks stands for a grid.
template <class Case, form Form, bool All>
void check_launch(grid_shape shape, unsigned cluster, int length, gf::workspace_ref ws) {
  SCOPED_TRACE(testing::Message() << shape << ", cluster " << cluster << ", length " << length << ", " << ws.size()
                                  << " bytes");
  const std::size_t group = cluster > 0 ? cluster : shape.blocks, receivers = All ? shape.blocks : shape.blocks / group;
  const auto items = inputs_for<Case>(std::size_t{shape.blocks} * length, length + shape.threads).back();
  const guarded in(items);
  const guarded<result_of<Case>> out(receivers * length);
  const device_array<int> calls(2);
  launch_together(across<Case, Form, All>, shape.blocks, shape.threads, cluster, cluster > 0,
                  matrix_job<Case>{in.data(), length, out.data(), calls.data(), ws});
  const auto results = out.read();
  ASSERT_EQ(calls.read(), (std::vector<int>{static_cast<int>(items.size()), static_cast<int>(results.size())}));
  for (std::size_t first = 0; first < shape.blocks; first += group) {
    for (int j = 0; j < length; ++j) {
      maybe_items<typename Case::item> column;
      std::vector<unsigned> places;
      for (std::size_t block = first; block < first + group; ++block) {
        column.push_back(Form != form::filtered || is_kept(block, j) ? std::optional(items[block * length + j])
                                                                     : std::nullopt);
        places.push_back((All ? block : first / group) * length + j);
      }
      ASSERT_NO_FATAL_FAILURE(check_members<Case>(results, places, column)) << "at position " << j;
    }
  }
}

// The lengths lie on both sides of the tagged table's limits, and take several rounds in the least workspace that the
// manual asks for, and in a cluster.
template <class Case, form Form, bool All>
void check() {
  const auto kernel = across<Case, Form, All>;
  const gf::workspace roomy;
  const auto fitted = [](int length, unsigned threads) {
    return Form == form::range ? length : std::min(length, static_cast<int>(threads) * (Form == form::held ? 8 : 4));
  };
  for (const grid_shape shape : grid_shapes(kernel)) {
    const guarded<char> memory(
        std::vector<char>(gf::workspace_bytes<decltype(Case::op()), typename Case::item>(shape.blocks)));
    const gf::workspace_ref least(memory.data(), memory.read().size());
    for (const int length : {0, 1, 30, 287, 288, 1001}) {
      if (std::size_t{shape.blocks} * length > (is_short_run() ? 4000 : 100000)) continue;
      for (const gf::workspace_ref ws : {roomy.ref(), least})
        ASSERT_NO_FATAL_FAILURE((check_launch<Case, Form, All>(shape, 0, fitted(length, shape.threads), ws)));
    }
    static_cast<void>(memory.read()); // which checks its bands
  }
  if (!has_clusters(kernel)) return;
  for (const auto& [cluster, threads] : {std::pair{1U, 64U}, {3U, 45U}, {8U, 1024U}, {2U, 1U}}) {
    for (const int length : {0, 5, 2048, 4099})
      ASSERT_NO_FATAL_FAILURE(
          (check_launch<Case, Form, All>({2 * cluster, threads}, cluster, fitted(length, threads), {})));
  }
}

TEST_F(Across, DoublesToAll) { check<sum_case<double>, form::range, true>(); }
TEST_F(Across, HeldFloatsToOne) { check<sum_case<float>, form::held, false>(); }
TEST_F(Across, HeldHalvesToAll) { check<sum_case<__half>, form::held, true>(); }
TEST_F(Across, ArgMaxGivesTheBlock) { check<arg_case<float>, form::filtered, true>(); }
TEST_F(Across, InOrderToAll) { check<order_case, form::filtered, true>(); }
TEST_F(Across, LargeValuesInOrderToOne) { check<large_order_case, form::range, false>(); }
TEST_F(Across, ExactSumsToAll) { check<exact_case<float>, form::range, true>(); }
TEST_F(Across, MomentsToOne) { check<moments_case<double>, form::held, false>(); }

// Many blocks and few positions, so that several warps share a packet's rows; and several batches for each thread.
TEST_F(Across, TallAndLongTables) {
#ifdef GRIDFOLD_EMULATED
  emulator::sms = 8;
#endif
  const gf::workspace ws;
  const auto blocks = static_cast<unsigned>(std::min(170, most_blocks(across<order_case, form::range, false>, 96)));
  check_launch<order_case, form::range, false>({blocks, 96}, 0, 150, ws);
  check_launch<sum_case<float>, form::range, false>({blocks, 96}, 0, 301, ws);
  for (const int length : {2000, 9999}) check_launch<sum_case<float>, form::range, false>({3, 96}, 0, length, ws);
}

// A callable without an identity; results in place of the input; a wider `out`; the barriers; and other calls between.
template <class... Relaxed>
__global__ void __launch_bounds__(1024)
    across_rounds(int count, int* mail, long long* totals, int* wrong, gf::workspace_ref ws) {
  auto& own = shared_variable<int[400]>();
  const auto grid = cg::this_grid();
  const auto block = cg::this_thread_block();
  const auto blocks = static_cast<int>(gridDim.x), self = static_cast<int>(blockIdx.x);
  int faults = 0;
  for (int round = 0; round < count; ++round) {
    const auto length = static_cast<int>(support::hash(round) % 400 >> round % 7);
    stall(support::hash(grid.thread_rank() / 32, round) % 64 == 0 ? 3000 : 0);
    block.sync(); // the last round has read `own`
    gf::store(block, gf::generate(length, [=](int64_t j) { return static_cast<int>(j) + round + self; }), own);
    if (threadIdx.x == blockDim.x - 1) mail[round % 2 * blocks + self] = round;
    block.sync();
    gf::all_reduce_across(grid, gf::items(own, length), [](int, int later) { return later; }, own, ws, Relaxed{}...);
    for (int j = length - 1 - static_cast<int>(threadIdx.x); j >= 0; j -= static_cast<int>(blockDim.x))
      faults += own[j] != j + round + blocks - 1;
    if (sizeof...(Relaxed) == 0) faults += mail[round % 2 * blocks + (self + 1) % blocks] != round;
    if (round % 3 == 0) faults += gf::all_reduce(grid, round, gf::maximum{}, ws, gf::relaxed) != round;
    if (round % 5 != 0) continue;
    gf::reduce_across(grid, gf::generate(length, [=](int64_t) { return 2000000000 - round; }), gf::sum{}, totals, ws);
    if (length > 0) faults += totals[grid.thread_rank() % length] != (2000000000LL - round) * blocks;
  }
  atomicAdd(wrong, faults);
  atomicAdd(wrong + 1, 1);
}

template <class... Relaxed>
void check_rounds() {
  const gf::workspace ws;
  for (const grid_shape shape : grid_shapes(across_rounds<Relaxed...>)) {
    const device_array<int> mail(std::size_t{2} * shape.blocks, 0xff), wrong(2);
    const device_array<long long> totals(400);
    launch_together(across_rounds<Relaxed...>, shape.blocks, shape.threads, 0, rounds(500), mail.data(), totals.data(),
                    wrong.data(), ws.ref());
    EXPECT_EQ(wrong.read(), (std::vector<int>{0, static_cast<int>(shape.size())})) << shape;
  }
}

TEST_F(Across, ManyCallsWithDelays) { check_rounds(); }
TEST_F(Across, ManyRelaxedCallsWithDelays) { check_rounds<gf::relaxed_t>(); }

// A warp's last lane holds all of a vector that is shorter than one access. The last block's first thread then has
// nothing to send, and the other blocks can finish the call before it comes.
__global__ void with_a_late_first_thread(const int* items, int length, int calls, int* counts, gf::workspace_ref ws) {
  const auto check = [=](int64_t j, int total) {
    atomicAdd(counts + (total == items[j] * static_cast<int>(gridDim.x) ? 0 : 1), 1);
  };
  for (int call = 0; call < calls; ++call) {
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {
      while (atomicAdd(counts + 2, 1) % 16 != 15) __nanosleep(1000); // its warp does not wait for a loop of atomics
      __threadfence();                                               // which empties L1
    }
    gf::all_reduce_across(cg::this_grid(), gf::load<4>(cg::this_thread_block(), items, length), gf::sum{}, check, ws,
                          gf::relaxed);
  }
}

TEST_F(Across, FirstThreadHoldsNothingAndComesLate) {
  const gf::workspace ws;
  const device_array<int> items(std::vector<int>{3, 5, 7});
  const int calls = rounds(1000), blocks = 8;
  for (const unsigned threads : {32, 64}) {
    for (const int length : {1, 3}) {
      const device_array<int> counts(3);
      launch_together(with_a_late_first_thread, blocks, threads, 0, items.data(), length, calls, counts.data(),
                      ws.ref());
      EXPECT_EQ(counts.read(), (std::vector<int>{calls * blocks * length, 0, 16 * calls}));
    }
  }
}

// Each window is a turn, and a block's record counts those.
TEST_F(Across, SizedWorkspaceTakesOneRound) {
  use_large_card();
  using job = sum_case<float>;
  for (const int length : {1001, 1025}) {
    const gf::workspace ws(gf::across_workspace_bytes<gf::sum, float>(20, 1001));
    check_launch<job, form::held, false>({20, 256}, 0, length, ws);
    unsigned record = 0;
    support::check(cudaMemcpy(&record, gf::detail::cycle_of(gf::detail::workspace_layout(ws)).block_epochs,
                              sizeof record, cudaMemcpyDeviceToHost));
    EXPECT_EQ(record / gf::detail::epoch_number::accumulator, length == 1001 ? 1U : 2U);
  }
}

__global__ void uneven(int first_length, int length, [[maybe_unused]] bool on_cluster, float* x, gf::workspace_ref ws) {
  const auto items = gf::items(x, blockIdx.x == 0 ? first_length : length);
#ifdef SUPPORT_HAS_CLUSTERS
  if (on_cluster) return gf::reduce_across(cg::this_cluster(), items, gf::sum{}, x);
#endif
  gf::all_reduce_across(cg::this_grid(), items, gf::sum{}, x, ws, gf::relaxed);
}

using AcrossDeathTest = gpu_test;

TEST_F(AcrossDeathTest, LengthsDiffer) {
  const gf::workspace ws;
  const device_array<float> x(1000);
  for (const auto& lengths : {std::pair{5, 6}, {5, 1000}, {1000, 5}, {0, 1000}})
    expect_trap([&] { launch_together(uneven, 3, 64, 0, lengths.first, lengths.second, false, x.data(), ws.ref()); },
                "same length");
  if (has_clusters(uneven))
    expect_trap([&] { launch_together(uneven, 2, 64, 2, 5, 6, true, x.data(), ws.ref()); }, "same length");
}

TEST_F(AcrossDeathTest, OtherMisuse) {
  const gf::workspace ws;
  const tight_workspace tiny(32);
  const device_array<float> x(1000);
  expect_trap([&] { on_grid(uneven, 3, 64)(5, 5, false, x.data(), ws); }, "launch_persistent");
  expect_trap([&] { launch_together(uneven, 3, 64, 0, 5, 5, false, x.data(), gf::workspace_ref()); },
              "workspace_bytes");
  expect_trap([&] { launch_together(uneven, 9, 64, 0, 1000, 1000, false, x.data(), tiny.ref()); }, "workspace_bytes");
}

} // namespace
} // namespace test
