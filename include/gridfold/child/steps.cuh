// The order in which servers run. A *server* is the kernel for one type of request, and each launch of it is a *step*
// of a generation.
//
// Servers are tail launches, so they run one at a time. The last block of one launches the next, which therefore starts
// after all that the continuations launched. Even then that may have made requests, so only a server that finds none
// lets the queue rest. A server looks in the queue for its work, so one too many does no harm. They are launched at
// least two at a time, which takes as long as one. Most jobs have one generation, so the second of the first two is the
// *lookout*: a server of no type, whose one warp starts and ends sooner than a full grid.
#pragma once

#include <gridfold/arch/limits.cuh>
#include <gridfold/arch/tail_launch.cuh>
#include <gridfold/child/account.cuh>
#include <gridfold/child/queue.cuh>
#include <gridfold/group/scope.cuh>

namespace gridfold::detail {

// A server's kernel, with the warps of its blocks in the top bits, which no address uses.
using server = word;
using server_kernel = void (*)(workspace_ref);
inline constexpr word server_warp = word{1} << 58;

GRIDFOLD_DEVICE server make_server(server_kernel kernel, unsigned threads) {
  return reinterpret_cast<word>(kernel) + threads / warp_size * server_warp;
}

// Others have been told that their requests are accepted, so a failure can only trap.
template <class = void>
GRIDFOLD_COLD void launch_server(server next, workspace_ref workspace) {
  global_atomic(queue_of(workspace_layout(workspace)).pending).fetch_add(1);
  if (!server_pool::take()) {
    fail(
        "gridfold: the servers of all the workspaces' concurrent requests need more than %lld pending launches. Share "
        "fewer workspaces, or raise cudaLimitDevRuntimePendingLaunchCount with cudaDeviceSetLimit\n",
        server_pool::budget());
  }
  const auto threads = static_cast<int>(next / server_warp * warp_size);
  const cudaError_t code =
      detail::tail_launch(reinterpret_cast<server_kernel>(next % server_warp), // NOLINT(performance-no-int-to-ptr)
                          threads == warp_size ? 1 : static_cast<int>(sm_count()), threads, 0, workspace);
  if (code != cudaSuccess)
    fail("gridfold: the device runtime refused to launch a server of concurrent requests, with CUDA error %lld\n",
         code);
}

// Every thread of a server. Each lane looks at one type.
class server_step {
  static constexpr uint32_t finished = ~0U;
  static_assert(max_request_types == warp_size);

 public:
  GRIDFOLD_DEVICE server_step(workspace_ref workspace, server kernel)
      : workspace_(workspace), server_(kernel), half_(global_atomic(state().served).load_cached()) {
    if (blockIdx.x == 0 && threadIdx.x == 0) server_pool::give_back();
    const generation_counts& counts = served().counts();
    const uint32_t steps = global_atomic(served().counts().steps[lane()]).load_cached();
    const unsigned own = __ballot_sync(all_lanes, all_of(counts.servers[lane()] == kernel, steps != finished));
    type_ = lowest_bit(own);
    number_ = __shfl_sync(all_lanes, steps, type_ % warp_size);
  }

  [[nodiscard]] GRIDFOLD_DEVICE generation served() const { return {workspace_layout(workspace_), half_}; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned type() const { return type_; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned number() const { return number_; } // among this type's steps

  // Calls work() if this type has requests left. That tells whether it needs another step.
  template <class Work>
  GRIDFOLD_DEVICE void run(const Work& work) const {
    if (type_ >= max_request_types) {
      if (blockIdx.x == 0 && threadIdx.x < warp_size) pass_on(workspace_, server_, half_);
      return;
    }
    if (threadIdx.x == 0) {
      global_atomic(state().open).store_cached(1 - half_);
      global_atomic(state().is_awake).store_cached(1);
    }
    block_scope::sync(); // this block's requests go to the next generation
    const bool has_more = work();
    block_scope::sync(); // the block has read the queue, and made its launches
    if (threadIdx.x >= warp_size) return;
    const bool is_last =
        threadIdx.x == 0 &&
        global_atomic(state().ticket).template fetch_cycle<memory_order::acq_rel>(gridDim.x - 1) == gridDim.x - 1;
    if (__any_sync(all_lanes, is_last) == 0) return;
    __syncwarp(); // every lane comes after the other blocks
    if (lane() == type_) served().counts().steps[type_] = has_more ? number_ + 1 : finished;
    pass_on(workspace_, server_, half_);
  }

  // The lookout's whole step. It finishes no generation, so it never has to guess the next server.
  GRIDFOLD_DEVICE static void look_out(workspace_ref workspace) {
    if (threadIdx.x == 0) server_pool::give_back();
    pass_on(workspace, 0, queue_of(workspace_layout(workspace)).served);
  }

 private:
  GRIDFOLD_DEVICE static unsigned lane() { return threadIdx.x % warp_size; }
  [[nodiscard]] GRIDFOLD_DEVICE queue_state& state() const { return queue_of(workspace_layout(workspace_)); }

  // One warp, when the step is done. It moves on from a generation that is finished, and makes sure of a next server.
  GRIDFOLD_COLD static void pass_on(workspace_ref workspace, server own_server, unsigned half) {
    queue_state& queue = queue_of(workspace_layout(workspace));
    generation_counts& counts = queue.generations[half];
    const unsigned pending = queue.pending - 1;
    const word coming = global_atomic(queue.generations[1 - half].servers[lane()]).load();
    const bool is_empty = __any_sync(all_lanes, counts.servers[lane()] != 0) == 0;
    word next = counts.steps[lane()] == finished ? 0 : counts.servers[lane()];
    if (__any_sync(all_lanes, next != 0) == 0 && !is_empty) {
      counts.servers[lane()] = 0, counts.steps[lane()] = 0;
      if (lane() == 0) counts.taken = counts.split = counts.refused = 0, queue.served = 1 - half;
      next = coming;
    }
    __syncwarp(); // every lane has read the count of launches
    if (lane() == 0) queue.pending = pending;
    if (all_of(lane() == 0, is_empty, pending == 0)) queue.is_awake = 0;
    if (is_empty || pending != 0) return;
    const unsigned launching = __ballot_sync(all_lanes, next != 0);
    const word first = shuffle(all_lanes, next, max_of(lowest_bit(launching), 0));
    if (__popc(launching) < 2 && lane() == ((launching & 1) != 0 ? 1 : 0)) next = launching != 0 ? first : own_server;
    __syncwarp(); // the count is written before it is added to
    if (next != 0) launch_server(next, workspace);
  }

  workspace_ref workspace_;
  server server_;
  unsigned half_, type_, number_;
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <class = void>
__global__ void __launch_bounds__(warp_size) look_for_requests(const workspace_ref workspace) {
  server_step::look_out(workspace);
}

// Any thread. Calls write(generation, handle) if the request is accepted. The first two requests wake a queue that
// rests.
template <class Write>
GRIDFOLD_DEVICE fault enqueue(workspace_ref workspace, server own, unsigned units, const Write& write) {
  const workspace_layout layout(workspace);
  const bool is_awake = global_atomic(queue_of(layout).is_awake).load_cached() != 0;
  const generation open(layout, global_atomic(queue_of(layout).open).load_cached());
  const queue_place place = open.join(own, units);
  if (place.refusal == child_error::none) write(open, place.handle);
  if (all_of(!is_awake, place.number < 2))
    launch_server(place.number == 0 ? own : make_server(&look_for_requests<>, warp_size), workspace);
  if (GRIDFOLD_LIKELY(place.refusal == child_error::none)) return {};
  const size_t needed =
      place.units_needed > request_handle::most_units ? ~size_t{0} : bytes_for_queue(place.units_needed);
  global_atomic(ledger_of(layout).bytes_needed).raise_to(needed);
  return child_account(workspace).refuse(place.refusal, static_cast<int64_t>(needed));
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold::detail
