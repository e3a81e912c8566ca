// The emulator itself, on kernels that are wrong on purpose. They must never run on a GPU.
#include "../support/gpu_test.cuh"

#include <set>

namespace test {
namespace {

using Emulator = gpu_test;
using EmulatorDeathTest = gpu_test;

// What the emulator says of the last launch.
std::string fault() { return cudaGetErrorString(cudaDeviceSynchronize()); }

__global__ void barrier_in_a_branch() { threadIdx.x == 5 ? __syncwarp() : __syncthreads(); }

TEST_F(Emulator, NamesWhereADeadlockWaits) {
  on_grid(barrier_in_a_branch, 1, 64)();
  EXPECT_EQ(fault(),
            "deadlock: threads wait for ever: 1 at __syncwarp(), from thread 5 of block 0; 63 at the block's barrier, "
            "from thread 0 of block 0");
}

__global__ void one_block_misses_the_call(gf::workspace_ref ws) {
  if (blockIdx.x != 1) gf::all_reduce(cg::this_grid(), 1, gf::sum{}, ws);
}

TEST_F(Emulator, EndsAPollThatNobodyWillAnswer) {
  const gf::workspace ws;
  launch_together(one_block_misses_the_call, 2, 32, 0, ws.ref());
  EXPECT_EQ(fault().rfind("hang: threads wait for ever: 1 at a poll of memory, from thread 0 of block 0", 0), 0U)
      << fault();
}

__global__ void trap_in_one_thread() {
  if (blockIdx.x == 2 && threadIdx.x == 33) __trap();
  __syncthreads();
}

__global__ void count_threads(int* count) { atomicAdd(count, 1); }

TEST_F(Emulator, ATrapFailsAllThatFollowsUntilAReset) {
  const device_array<int> count(1);
  on_grid(trap_in_one_thread, 4, 64)();
  EXPECT_EQ(fault(), "a trap, in thread 33 of block 2");
  EXPECT_THROW(on_grid(count_threads, 1, 1)(count.data()), std::runtime_error);
  emulator::reset(0);
  on_grid(count_threads, dim3(3, 2, 2), dim3(7, 5, 3))(count.data());
  EXPECT_EQ(count.at(0), 12 * 105);
}

__global__ void odd_lanes_and_a_warp_return(unsigned* out) {
  if (threadIdx.x % 2 == 1 || threadIdx.x / 32 == 1) return;
  out[0] = __syncthreads_count(true);
  out[1] = __ballot_sync(~0U, true);
  out[2] = __shfl_sync(~0U, 7, 1);
}

TEST_F(Emulator, NothingWaitsForThreadsThatReturned) {
  const device_array<unsigned> out(3);
  on_grid(odd_lanes_and_a_warp_return, 9, 96)(out.data());
  EXPECT_EQ(out.read(), (std::vector<unsigned>{32, 0x55555555, 0x7b7b7b7b}));
}

__global__ void outside_its_mask() { __syncwarp(1); }

TEST_F(Emulator, RefusesALaneOutsideItsMask) {
  on_grid(outside_its_mask, 1, 2)();
  EXPECT_EQ(fault(), "a warp instruction whose mask leaves out its own lane, in thread 1 of block 0");
}

__global__ void pass_to_neighbour(unsigned distance, bool with_barrier, int* wrong) {
  auto& mail = shared_variable<unsigned[64]>();
  mail[threadIdx.x] = blockIdx.x;
  if (with_barrier) __syncthreads();
  if (mail[threadIdx.x ^ distance] != blockIdx.x) *wrong = static_cast<int>(mail[threadIdx.x ^ distance]);
}

TEST_F(Emulator, AMissingBarrierReadsPoison) {
  for (const unsigned distance : {1, 32}) {
    const device_array<int> wrong(2);
    on_grid(pass_to_neighbour, 3, 64)(distance, true, wrong.data());
    on_grid(pass_to_neighbour, 3, 64)(distance, false, wrong.data() + 1);
    EXPECT_EQ(wrong.read(), (std::vector<int>{0, 0x7b7b7b7b}));
  }
}

__global__ void note_order(unsigned* order) { order[1 + order[0]++] = cg::this_grid().thread_rank(); }

TEST_F(Emulator, TheSeedDecidesTheOrder) {
  const auto order_for = [](uint64_t seed) {
    const device_array<unsigned> order(1 + 5 * 96);
    emulator::reset(seed);
    on_grid(note_order, 5, 96)(order.data());
    return order.read();
  };
  EXPECT_EQ(order_for(1), order_for(1));
  EXPECT_EQ((std::set{order_for(1), order_for(2), order_for(3)}.size()), 3U);
}

__global__ void append_digit(int* number, int digit) {
  if (digit == 1) {
    gf::detail::tail_launch(append_digit, 1, 1, 0, number, 2);
    gf::detail::tail_launch(append_digit, 1, 1, 0, number, 4);
  }
  if (digit == 2) gf::detail::tail_launch(append_digit, 1, 1, 0, number, 3);
  *number = 10 * *number + digit;
}

TEST_F(Emulator, TailLaunchesRunInTurnWithTheirOwn) {
  const device_array<int> number(1);
  on_grid(append_digit, 1, 1)(number.data(), 1);
  EXPECT_EQ(number.at(0), 1234);
}

__global__ void write_to_an_ended_block() {
  const auto cluster = cg::this_cluster();
  if (cluster.block_rank() == 1) return;
  stall(100000);
  *cluster.map_shared_rank(&shared_variable<int>(), 1) = 1;
}

TEST_F(Emulator, RefusesTheSharedMemoryOfAnEndedBlock) {
  launch_together(write_to_an_ended_block, 2, 1, 2);
  EXPECT_EQ(fault(), "using the shared memory of a block that has ended, in thread 0 of block 0");
}

// This program is built with AddressSanitizer.
__global__ void read_past(const int* global, int* out) {
  __syncthreads();
  *out = (global != nullptr ? global : +shared_variable<int[4]>())[threadIdx.x];
}

TEST_F(EmulatorDeathTest, AddressSanitizerSeesAReadPastSharedOrGlobalMemory) {
  const device_array<int> four(4);
  EXPECT_DEATH(on_grid(read_past, 1, 5)(four.data(), four.data()), "use-after-poison");
  EXPECT_DEATH(on_grid(read_past, 1, 5)(nullptr, four.data()), "use-after-poison");
}

} // namespace
} // namespace test
