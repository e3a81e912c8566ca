// The threads, warps, blocks and clusters of the running grid. Only the emulator's own files see them.
#pragma once

#include "allocation.hpp"
#include "fiber.hpp"
#include "machine.hpp"

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <vector>

namespace emulator {

inline constexpr unsigned warp_size = 32;

struct warp;
struct block;
struct cluster;

struct operands {
  std::uint64_t first, second;
};

// A warp instruction. It sets the `result` of each of these lanes from what they have `given`.
using instruction = void (*)(warp& of, unsigned lanes);

struct thread {
  std::unique_ptr<fiber> stack; // from its first turn until it returns
  warp* home = nullptr;
  unsigned rank = 0;
  uint3 index{};
  const char* waits_at = nullptr;

  instruction executes = nullptr;
  unsigned mask = 0;
  operands given{}, result{};

  unsigned cluster_phase = 0; // of its last arrival
};

// Each set of lanes is a mask. A lane that is live and not running is in one of the other sets, or at a barrier.
struct warp {
  block* home = nullptr;
  unsigned live = 0, runnable = 0, paused = 0;
  unsigned meeting = 0;   // at a warp instruction
  unsigned gathering = 0; // at __activemask()
  bool polls = false, is_queued = false;
  std::array<thread, warp_size> lanes;
};

struct barrier {
  std::vector<std::pair<warp*, unsigned>> waiting;
  unsigned arrived = 0, votes = 0;
};

struct block {
  cluster* home = nullptr;
  unsigned long long rank = 0;
  uint3 index{};
  unsigned live = 0;
  std::vector<warp> warps;
  std::array<barrier, 16> named;
  std::map<std::pair<unsigned, unsigned>, barrier> of_tiles;
  std::vector<std::pair<const void*, allocation>> shared;
  std::vector<std::unique_ptr<fiber>> spare_stacks;
  void* race_identity = nullptr; // to ThreadSanitizer, a block is one thread
};

// The blocks that start and end together. Without clusters, it has one.
struct cluster {
  std::deque<block> blocks;
  unsigned live = 0, phase = 0;
  barrier gate;
};

struct grid_gate {
  unsigned long long arrived = 0;
  long phases[2] = {}; // their addresses tell ThreadSanitizer one barrier from the next
};

inline thread* self;
inline unsigned own_lane() { return self->rank % warp_size; }
inline block& own_block() { return *self->home->home; }

template <class F>
void each_lane(unsigned lanes, const F& f) {
  for (; lanes != 0; lanes &= lanes - 1) f(static_cast<unsigned>(__builtin_ctz(lanes)));
}

// From the scheduler. A thread is suspended until some thread wakes it, which it may have done itself.
void suspend(const char* waits_at);
void wake(warp& of, unsigned lanes);
void cut_turn_short(); // once the running thread is suspended
grid_gate& gate_of_grid();
void seed_scheduler(std::uint64_t seed);

// From the instructions and barriers, which need not wait for a thread that has returned.
void release_instructions(warp& of);
void release_barriers(block& of);
void gather_active_lanes(warp& of);

} // namespace emulator
