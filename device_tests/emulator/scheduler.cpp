// Which blocks are resident, which thread runs next, and what ends a grid.
#include "state.hpp"

#include <cstdio>
#include <exception>
#include <list>
#include <random>
#include <utility>

namespace emulator {
namespace {

// Turns of polling warps, with no write between them and nothing else to run.
constexpr long hang_turns = 200000;

constexpr unsigned without_ordering = 1; // ThreadSanitizer's flag for a switch that orders no memory

// NOLINTBEGIN(bugprone-throwing-static-initialization, bugprone-random-generator-seed)
std::mt19937_64 dice;
std::vector<std::unique_ptr<fiber>> spare_stacks;
// NOLINTEND(bugprone-throwing-static-initialization, bugprone-random-generator-seed)

struct running_grid {
  const grid_launch* launch = nullptr;
  std::uint64_t own_dice = 0;
  std::list<cluster> resident, ended;
  std::vector<warp*> ready, polling;
  warp* turn = nullptr;
  bool is_turn_cut = false;
  bool descends = false; // the order of the lanes in this turn
  long idle_turns = 0;
  long long clock = 0;
  grid_gate gate;
  std::vector<grid_launch> tails;
  std::string fault;
  fiber host;
  void* host_identity = nullptr;
};

running_grid* grid;

uint3 index_in(dim3 shape, unsigned long long rank) {
  return {static_cast<unsigned>(rank % shape.x), static_cast<unsigned>(rank / shape.x % shape.y),
          static_cast<unsigned>(rank / shape.x / shape.y)};
}

void enqueue(warp& of, std::vector<warp*>& queue) {
  if (!std::exchange(of.is_queued, true)) queue.push_back(&of);
}

// Each place at which threads wait, with their number and the first of them.
std::string waiting_threads() {
  std::map<std::string, std::pair<int, const thread*>> places;
  for (cluster& together : grid->resident) {
    for (block& of : together.blocks) {
      for (warp& each : of.warps) {
        each_lane(each.live, [&](unsigned lane) {
          const thread& one = each.lanes[lane];
          ++places.try_emplace(one.waits_at, 0, &one).first->second.first;
        });
      }
    }
  }
  std::string text;
  for (const auto& [place, found] : places) {
    text += (text.empty() ? "" : "; ") + std::to_string(found.first) + " at " + place + ", from thread " +
            std::to_string(found.second->rank) + " of block " + std::to_string(found.second->home->home->rank);
  }
  return text;
}

// Null if the grid cannot go on.
warp* next_warp() {
  const std::uint64_t roll = dice();
  const bool polls = !grid->polling.empty() && (grid->ready.empty() || roll % 8 == 0);
  std::vector<warp*>& queue = polls ? grid->polling : grid->ready;
  if (queue.empty() || (grid->ready.empty() && ++grid->idle_turns > hang_turns)) {
    grid->fault = (queue.empty() ? "deadlock" : "hang") + (": threads wait for ever: " + waiting_threads());
    return nullptr;
  }
  std::swap(queue[(roll >> 8) % queue.size()], queue.back());
  warp* chosen = queue.back();
  queue.pop_back();
  chosen->is_queued = false;
  grid->descends = (roll & 8) != 0;
  return chosen;
}

void end_turn() {
  warp& last = *std::exchange(grid->turn, nullptr);
  grid->is_turn_cut = false;
  last.runnable |= std::exchange(last.paused, 0);
  if (last.runnable != 0) enqueue(last, std::exchange(last.polls, false) ? grid->polling : grid->ready);
}

thread* next_thread() {
  if (warp* last = grid->turn) {
    if (last->runnable == 0 && last->gathering != 0) gather_active_lanes(*last);
    if (last->runnable == 0 || grid->is_turn_cut) end_turn();
  }
  if (grid->turn == nullptr) grid->turn = next_warp();
  if (grid->turn == nullptr) return nullptr;
  unsigned& runnable = grid->turn->runnable;
  const int lane = grid->descends ? 31 - __builtin_clz(runnable) : __builtin_ctz(runnable);
  runnable ^= 1U << lane;
  return &grid->turn->lanes[lane];
}

[[noreturn]] void run_threads();

std::unique_ptr<fiber> take_stack(block& of) {
  auto& spare = of.spare_stacks.empty() ? spare_stacks : of.spare_stacks;
  if (spare.empty()) return std::make_unique<fiber>(run_threads);
  std::unique_ptr<fiber> stack = std::move(spare.back());
  spare.pop_back();
  return stack;
}

// A null thread is the host.
void pass_control(fiber& from, thread* to) {
  self = to;
  if (checks_races())
    __tsan_switch_to_fiber(to != nullptr ? own_block().race_identity : grid->host_identity, without_ordering);
  if (to == nullptr) return from.switch_to(grid->host);
  threadIdx = to->index;
  blockIdx = own_block().index;
  if (!to->stack) to->stack = take_stack(own_block());
  from.switch_to(*to->stack);
}

// What throws on the host, as status::check() does, prints and traps on a GPU.
bool call_kernel() {
  try {
    grid->launch->kernel();
    return true;
  } catch (const std::exception& error) {
    std::puts(error.what());
    return false;
  }
}

// A stack serves one thread after another.
void run_threads() {
  for (;;) {
    if (!call_kernel()) fault("a trap");
    release(grid);
    block& of = own_block();
    self->home->live ^= 1U << own_lane();
    --of.live;
    --of.home->live;
    grid->idle_turns = 0;
    release_instructions(*self->home);
    release_barriers(of);

    fiber& stack = *self->stack;
    of.spare_stacks.push_back(std::move(self->stack));
    if (of.home->live == 0) end_turn();
    pass_control(stack, of.home->live == 0 ? nullptr : next_thread());
  }
}

void admit(unsigned long long number) {
  const grid_launch& launch = *grid->launch;
  const auto threads = static_cast<unsigned>(size_of(launch.threads));
  cluster& together = grid->resident.emplace_back();
  together.live = launch.cluster_blocks * threads;
  for (unsigned k = 0; k < launch.cluster_blocks; ++k) {
    block& of = together.blocks.emplace_back();
    of.home = &together;
    of.rank = number * launch.cluster_blocks + k;
    of.index = index_in(launch.blocks, of.rank);
    of.live = threads;
    if (checks_races()) of.race_identity = __tsan_create_fiber(0);
    of.warps.resize((threads + warp_size - 1) / warp_size);
    for (unsigned rank = 0; rank < threads; ++rank) {
      warp& home = of.warps[rank / warp_size];
      thread& one = home.lanes[rank % warp_size];
      home.home = &of;
      home.live |= 1U << rank % warp_size;
      one.home = &home;
      one.rank = rank;
      one.index = index_in(launch.threads, rank);
      one.waits_at = "the start of the kernel";
    }
    for (warp& each : of.warps) wake(each, each.live);
  }
}

void free_ended_clusters() {
  for (cluster& together : grid->ended) {
    for (block& of : together.blocks) {
      for (auto& stack : of.spare_stacks) spare_stacks.push_back(std::move(stack));
      if (checks_races()) __tsan_destroy_fiber(of.race_identity);
      for (const auto& buffer : of.shared) {
        if (!buffer.second.has_clean_bands())
          grid->fault = "block " + std::to_string(of.rank) + " wrote outside a shared buffer";
      }
    }
  }
  grid->ended.clear();
}

// CUDA promises no order among the blocks of an ordinary launch, nor that two of them run at once.
void run_blocks() {
  const unsigned long long count = size_of(grid->launch->blocks) / grid->launch->cluster_blocks;
  const unsigned long long at_once = grid->launch->is_cooperative ? count : 1 + dice() % 6;
  const unsigned long long first = dice() % 2 * dice() % count, step = dice() % 2 == 0 ? 1 : count - 1;
  for (unsigned long long admitted = 0; grid->fault.empty() && (admitted < count || !grid->resident.empty());) {
    while (admitted < count && grid->resident.size() < at_once) admit((first + step * admitted++) % count);
    pass_control(grid->host, next_thread());
    const auto done =
        std::find_if(grid->resident.begin(), grid->resident.end(), [](cluster& one) { return one.live == 0; });
    if (done != grid->resident.end()) grid->ended.splice(grid->ended.end(), grid->resident, done);
    if (!checks_races()) free_ended_clusters(); // a stack that another block takes over would look like a race
  }
  acquire(grid);
  grid->ended.splice(grid->ended.end(), grid->resident);
  free_ended_clusters();
}

void pause(const char* at) {
  self->home->paused |= 1U << own_lane();
  suspend(at);
}

} // namespace

void seed_scheduler(std::uint64_t seed) { dice.seed(seed); }

std::string run(const grid_launch& launch) {
  // A grid's tail launches run in turn, each with its own before the next.
  for (std::vector<grid_launch> pending{launch}; !pending.empty();) {
    const grid_launch next = std::move(pending.back());
    pending.pop_back();
    running_grid own;
    grid = &own;
    own.launch = &next;
    own.own_dice = dice();
    if (checks_races()) own.host_identity = __tsan_get_current_fiber();
    gridDim = next.blocks;
    blockDim = next.threads;
    run_blocks();
    grid = nullptr;
    if (!own.fault.empty()) return own.fault;
    pending.insert(pending.end(), own.tails.rbegin(), own.tails.rend());
  }
  return {};
}

void suspend(const char* waits_at) {
  self->waits_at = waits_at;
  fiber& stack = *self->stack;
  pass_control(stack, next_thread());
}

void wake(warp& of, unsigned lanes) {
  of.runnable |= lanes;
  if (&of != grid->turn) enqueue(of, grid->ready);
}

void cut_turn_short() { grid->is_turn_cut = true; }

void before_write() {
  pause("an atomic operation");
  grid->idle_turns = 0;
}

void before_poll() {
  self->home->polls = true;
  pause("a poll of memory");
}

long long read_clock() {
  before_poll();
  grid->idle_turns = 0;
  return grid->clock += 100;
}

// The stacks are abandoned, so nothing on them may own memory.
void fault(const char* cause) {
  grid->fault = cause + (", in thread " + std::to_string(self->rank)) + " of block " + std::to_string(own_block().rank);
  release(grid);
  pass_control(*self->stack, nullptr);
  __builtin_unreachable();
}

grid_gate& gate_of_grid() { return grid->gate; }
const grid_launch& own_launch() { return *grid->launch; }
void launch_after_grid(grid_launch launch) { grid->tails.push_back(std::move(launch)); }
std::uint64_t dice_of_grid() { return grid->own_dice; }
unsigned rank_in_block() { return self->rank; }
unsigned long long rank_of_block() { return own_block().rank; }
bool is_on_own_stack(const void* address) { return self->stack->holds(address); }

} // namespace emulator
