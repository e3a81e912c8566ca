// A GPU on one host thread. Each CUDA thread is a fiber, and a warp runs as far as it can before another, in an order
// that a seed decides. docs/emulator.md says what that shows, and what it cannot.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

// NOLINTBEGIN(bugprone-throwing-static-initialization)
inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;
// NOLINTEND(bugprone-throwing-static-initialization)

namespace emulator {

inline constexpr int threads_per_sm = 2048;
inline constexpr int blocks_per_sm = 32;

// Each resident thread takes two memory mappings, of which Linux allows a process 65530.
inline constexpr int most_sms = 12;
inline constexpr int usual_sms = 2;
inline int sms = usual_sms;

// What memory holds before it is written, and what a shuffle reads from a lane outside its mask.
inline constexpr unsigned char poison = 0x7b;

// Goes back to the usual card, forgets any fault, and starts the order of the warps again.
void reset(std::uint64_t seed);

// Tells where the array lies in the device allocation around it. Otherwise it is the whole allocation.
void confine_array(const void* first, std::size_t bytes);
bool leaves_its_array(const void* address, std::size_t bytes);

inline unsigned long long size_of(dim3 shape) { return 1ULL * shape.x * shape.y * shape.z; }

inline std::atomic<std::uint32_t> launches;

struct grid_launch {
  dim3 blocks, threads;
  std::size_t shared_bytes = 0;
  unsigned cluster_blocks = 1;
  bool is_cooperative = false;
  std::function<void()> kernel;
  std::uint32_t number = ++launches; // a graph's replays keep it
};

// Runs the grid, and then its tail launches. Gives the fault that ended one of them, or an empty string.
std::string run(const grid_launch& launch);

// The rest is for a thread of a running grid.

const grid_launch& own_launch();
void launch_after_grid(grid_launch launch);
[[noreturn]] void fault(const char* cause);

unsigned rank_in_block();
unsigned long long rank_of_block();

// The same for all the threads of a grid.
std::uint64_t dice_of_grid();

// Each lets other warps run first. A thread that polls may be waiting for another, and is served late. If all that
// can run do only that for long, the grid has hung.
void before_write();
void before_poll();
long long read_clock();

// Barriers. Each gives the votes of its threads, and the rank of the last to arrive.
struct barrier_outcome {
  unsigned votes, last;
};
barrier_outcome block_barrier(bool vote = false);
barrier_outcome named_barrier(int number, unsigned threads, bool vote = false);
barrier_outcome tile_barrier(unsigned threads);
void cluster_arrive();
void cluster_wait();
void grid_barrier();
void fence();

// The block's buffer of this key. Each starts as poison.
void* shared_buffer(const void* key, std::size_t bytes);

// The rank in the cluster of the block whose shared memory this is, or -1.
int owner_of_shared(const void* address);
void* in_block(const void* shared, unsigned rank_in_cluster);
bool is_on_own_stack(const void* address);

} // namespace emulator
