// The barriers of a block, its tiles, a cluster and a grid.
#include "state.hpp"

namespace emulator {
namespace {

void join(barrier& at) {
  if (at.waiting.empty() || at.waiting.back().first != self->home) at.waiting.emplace_back(self->home, 0);
  at.waiting.back().second |= 1U << own_lane();
}

// Any warp may be the first to leave, so the turn of the one that came last ends here.
void open(barrier& at) {
  for (const auto& [of, lanes] : at.waiting) {
    each_lane(lanes, [&, of = of](unsigned lane) { of->lanes[lane].result = {at.votes, self->rank}; });
    wake(*of, lanes);
  }
  at.waiting.clear();
  at.arrived = at.votes = 0;
  cut_turn_short();
}

barrier_outcome pass(barrier& at, unsigned threads, bool vote, const char* name) {
  join(at);
  at.votes += vote ? 1 : 0;
  if (++at.arrived == threads) open(at);
  suspend(name);
  return {static_cast<unsigned>(self->result.first), static_cast<unsigned>(self->result.second)};
}

void open_if_all_arrived(cluster& together) {
  if (together.gate.arrived == 0 || together.gate.arrived != together.live) return;
  ++together.phase;
  open(together.gate);
}

} // namespace

void release_barriers(block& of) {
  if (of.live > 0 && of.named[0].arrived == of.live) open(of.named[0]);
  if (self->cluster_phase > of.home->phase) --of.home->gate.arrived;
  open_if_all_arrived(*of.home);
}

barrier_outcome block_barrier(bool vote) {
  return pass(own_block().named[0], own_block().live, vote, "the block's barrier");
}

barrier_outcome named_barrier(int number, unsigned threads, bool vote) {
  if (threads % warp_size != 0) fault("a named barrier among threads that are not whole warps");
  return pass(own_block().named.at(number), threads, vote, "a named barrier");
}

barrier_outcome tile_barrier(unsigned threads) {
  return pass(own_block().of_tiles[{threads, self->rank / threads}], threads, false, "a tile's barrier");
}

void cluster_arrive() {
  cluster& together = *own_block().home;
  if (self->cluster_phase > together.phase) fault("a second arrival at the cluster's barrier");
  release(&together);
  self->cluster_phase = together.phase + 1;
  ++together.gate.arrived;
  open_if_all_arrived(together);
}

void cluster_wait() {
  cluster& together = *own_block().home;
  if (self->cluster_phase > together.phase) {
    join(together.gate);
    suspend("the cluster's barrier");
  }
  acquire(&together);
}

void grid_barrier() {
  if (!own_launch().is_cooperative) fault("grid.sync() in an ordinary launch");
  grid_gate& gate = gate_of_grid();
  block_barrier();
  if (self->rank == 0) {
    before_write();
    const unsigned long long blocks = size_of(gridDim), phase = gate.arrived++ / blocks;
    release(&gate.phases[phase % 2]);
    while (gate.arrived / blocks == phase) before_poll();
    acquire(&gate.phases[phase % 2]);
  }
  block_barrier();
}

// ThreadSanitizer knows no fences. This orders all that a fence might.
void fence() {
  acquire(&gate_of_grid());
  release(&gate_of_grid());
}

} // namespace emulator
