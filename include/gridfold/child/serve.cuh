// The server of one type of request.
//
// Its *tasks*, the requests and the pieces of the split ones, are dealt out to the blocks in turn. A block takes a
// *round* of them, with a thread for each. Those threads list the work, the warps and then the whole block fold it, and
// the threads run their continuations at the same time.
#pragma once

#include <gridfold/child/request.cuh>
#include <gridfold/child/steps.cuh>
#include <gridfold/group/exchange/collection.cuh>

namespace gridfold::detail {

namespace tuning {

// The shared memory for a round. All types share one buffer, since the linker may lay several end to end.
inline constexpr size_t round_bytes = 16 << 10;

} // namespace tuning

// The groups that fold a request: this is part `index` of `count`.
struct serving_warps {
  unsigned index, count;
};
struct serving_blocks {
  unsigned index, count;
};

template <>
struct group_traits<serving_warps> : group_defaults {
  static constexpr bool is_launched = true, counts_in_scope = false;
  GRIDFOLD_DEVICE static detail::readers<full_warp> readers(serving_warps warps) {
    const auto lane = static_cast<int>(threadIdx.x % warp_size);
    return {warps.index * warp_size + lane, warps.count * warp_size, lane, warp_size, {}};
  }
};

template <>
struct group_traits<serving_blocks> : block_group<serving_blocks> {
  static constexpr bool is_launched = true, counts_in_scope = false;
  GRIDFOLD_DEVICE static auto readers(serving_blocks blocks) {
    return scope_readers<warps::whole>(block_scope{}, blocks.index, blocks.count);
  }
};

struct round_buffer;

// One step of a server. Only so many pieces have room for their totals, so a step takes the split requests that start
// in one *window* of the pieces. The first such step takes all the others too.
template <class Request>
class request_server {
  using range = decltype(Request::items);
  using keys = key_form<typename Request::reducer>;
  using state = typename Request::state;
  static constexpr unsigned block_warps = Request::threads / warp_size;
  struct task {
    unsigned unit, first_slot;
    unsigned short piece, parts; // its request's strands or pieces. Zero if it has no total to deliver
  };

  static constexpr size_t task_bytes = sizeof(task) + 2 + tuning::max_strands * (2 + sizeof(words_of<state>));
  static constexpr unsigned round_tasks = min_of<unsigned>((tuning::round_bytes - 16) / task_bytes, Request::threads);

  struct round_lists {
    unsigned strand_count, piece_count;
    task tasks[round_tasks];
    unsigned short strands[round_tasks * tuning::max_strands]; // a task's number times max_strands, plus a strand's
    unsigned short pieces[round_tasks];                        // tasks' numbers
    words_of<state> totals[tuning::max_strands][round_tasks];
  };

 public:
  GRIDFOLD_DEVICE request_server(const server_step& step, workspace_layout layout)
      : queue_(step.served()), layout_(layout), type_(step.type()) {}

  // Every thread, before a barrier and run().
  GRIDFOLD_DEVICE static void clear_lists() {
    if (threadIdx.x == 0) round().strand_count = round().piece_count = 0;
  }

  // Every thread. True if another step must follow.
  [[nodiscard]] GRIDFOLD_DEVICE bool run(unsigned step) const {
    if constexpr (Request::counts_late) {
      if (step-- == 0) return count_requests(), true;
    }
    const two_counts split{queue_.counts().split};
    const unsigned window = max_of(Request::room_in(layout_) / 2, 1U);
    const word window_start = word{step} * window, pieces_left = split.parts() - window_start;
    const unsigned requests = step == 0 ? queue_.requests() : 0;
    const unsigned tasks = requests + static_cast<unsigned>(min_of<word>(pieces_left, window + sm_count()));
    GRIDFOLD_NO_UNROLL
    for (unsigned first = blockIdx.x; first < tasks; first += round_tasks * gridDim.x) {
      const unsigned own = first + threadIdx.x * gridDim.x;
      const bool has_task = all_of(threadIdx.x < round_tasks, own < tasks);
      if (has_task && own < requests) list_request(own);
      if (has_task && own >= requests) list_piece(window_start, window, own - requests, split.things());
      block_scope::sync(); // the lists are written, and the last round's totals are read
      fold_strands();
      fold_pieces();
      block_scope::sync(); // the totals are written, and the lists are read
      clear_lists();
      if (has_task) deliver_own();
      block_scope::sync(); // the lists are clear
    }
    return pieces_left > window;
  }

 private:
  GRIDFOLD_DEVICE static round_lists& round() {
    static_assert(sizeof(round_lists) <= tuning::round_bytes);
    return *static_cast<round_lists*>(shared_bytes<round_buffer, tuning::round_bytes>());
  }

  [[nodiscard]] GRIDFOLD_DEVICE Request request_at(unsigned unit) const { return queue_.read<Request>(unit); }

  [[nodiscard]] GRIDFOLD_DEVICE int64_t count_at(unsigned unit) const {
    if constexpr (Request::counts_late) {
      return queue_.read<int64_t>(unit + record_units<Request>);
    } else {
      return request_at(unit).items.count;
    }
  }

  GRIDFOLD_DEVICE void count_requests() const {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = threadIdx.x / warp_size * gridDim.x + blockIdx.x; k < queue_.requests();
         k += block_warps * gridDim.x) {
      const request_handle handle = queue_.entry(k).request;
      if (handle.type() != type_) continue;
      const int64_t count = input_traits<range>::count(serving_warps{0, 1}, request_at(handle.unit()).items);
      if (threadIdx.x % warp_size != 0) continue;
      queue_.write(handle.unit() + record_units<Request>, count);
      Request::split_if_long(queue_, handle, count, layout_);
    }
  }

  // A split request has its pieces instead.
  GRIDFOLD_DEVICE void list_request(unsigned number) const {
    const request_handle handle = queue_.entry(number).request;
    task& own = round().tasks[threadIdx.x] = {handle.unit(), 0, 0, 0};
    if (handle.type() != type_) return;
    const int64_t count = count_at(handle.unit());
    if (const unsigned strands = Request::strands_of(count); strands != 0) {
      own.parts = strands;
      const unsigned first = atomicAdd(&round().strand_count, strands);
      GRIDFOLD_NO_UNROLL
      for (unsigned k = 0; k < strands; ++k) round().strands[first + k] = threadIdx.x * tuning::max_strands + k;
    } else if (Request::pieces_of(count, layout_) == 1) {
      list_for_block(1);
    }
  }

  GRIDFOLD_DEVICE void list_piece(word window_start, unsigned window, unsigned within, unsigned split_requests) const {
    const word piece = window_start + within;
    const queue_entry& entry = queue_.entry(queue_.split_with(piece, split_requests));
    const word start = entry.first_piece - window_start;
    round().tasks[threadIdx.x] = {entry.split.unit(), static_cast<unsigned>(start) * Request::piece_slots,
                                  static_cast<unsigned short>(piece - entry.first_piece), 0};
    if (all_of(entry.split.type() == type_, start < window))
      list_for_block(Request::pieces_of(count_at(entry.split.unit()), layout_));
  }

  GRIDFOLD_DEVICE static void list_for_block(unsigned pieces) {
    round().tasks[threadIdx.x].parts = pieces;
    round().pieces[atomicAdd(&round().piece_count, 1)] = threadIdx.x;
  }

  GRIDFOLD_DEVICE void fold_strands() const {
    const unsigned count = round().strand_count;
    GRIDFOLD_NO_UNROLL
    for (unsigned k = threadIdx.x / warp_size; k < count; k += block_warps) {
      const unsigned number = round().strands[k] / tuning::max_strands,
                     strand = round().strands[k] % tuning::max_strands;
      const task own = round().tasks[number];
      const Request asked = request_at(own.unit);
      if (k + block_warps < count)
        queue_.prefetch(round().tasks[round().strands[k + block_warps] / tuning::max_strands].unit);
      const auto reducer = detail::reducer_for<range>(asked.op);
      const int64_t items = count_at(own.unit) & 0xffffff; // it is that short, and the mask spares wide arithmetic
      const group_input<serving_warps, range> input{{strand, own.parts}, asked.items, items};

      const state total =
          detail::fold_to_first_lane(full_warp{}, keys::reducer_of(reducer), keys::encode(input.fold(reducer)));
      if (threadIdx.x % warp_size == 0) round().totals[strand][number] = detail::to_words(total);
    }
  }

  GRIDFOLD_DEVICE void fold_pieces() const {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 0; k < round().piece_count; ++k) {
      const unsigned number = round().pieces[k];
      const task own = round().tasks[number];
      const collection<state> pass(layout_, layout_.clean(own.first_slot), own.piece, own.parts);
      const Request asked = request_at(own.unit);
      const auto reducer = detail::reducer_for<range>(asked.op);
      const group_input<serving_blocks, range> input{{own.piece, own.parts}, asked.items, count_at(own.unit)};
      const auto share = input.fold(reducer);
      block_scope::sync(); // the task is read, and the first warp is done with the last one's totals
      state_t<typename Request::reducer> total;
      const bool has_total = pass.fold(reducer, share, total, own.first_slot + 1);
      if (has_total) round().totals[0][number] = detail::to_words(keys::encode(total));
      if (threadIdx.x == 0) round().tasks[number].parts = has_total ? 1 : 0;
    }
  }

  GRIDFOLD_DEVICE void deliver_own() const {
    const task own = round().tasks[threadIdx.x];
    if (own.parts == 0) return;
    const Request asked = request_at(own.unit);
    const auto reducer = detail::reducer_for<range>(asked.op);
    auto total = detail::bit_cast<state>(round().totals[0][threadIdx.x]);
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 1; k < own.parts; ++k)
      total = keys::reducer_of(reducer).combine(total, detail::bit_cast<state>(round().totals[k][threadIdx.x]));
    const outcome_for_t<range, decltype(Request::op)> outcome{count_at(own.unit)};
    asked.out(outcome(reducer, keys::decode(total)));
  }

  generation queue_;
  workspace_layout layout_;
  unsigned type_;
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Request>
GRIDFOLD_DEVICE server server_of();

template <class Request>
__global__ void __launch_bounds__(Request::threads, 1) serve_requests(const workspace_ref workspace) {
  assume_plain_launch<Request::threads>();
  const server_step step(workspace, server_of<Request>());
  request_server<Request>::clear_lists();
  step.run([&] { return request_server<Request>(step, workspace_layout(workspace)).run(step.number()); });
}

template <class Request>
GRIDFOLD_DEVICE server server_of() {
  return detail::make_server(&serve_requests<Request>, Request::threads);
}

template <class Request>
GRIDFOLD_DEVICE fault make_request(const Request& asked, workspace_ref workspace) {
  constexpr unsigned units = record_units<Request> + (Request::counts_late ? 1 : 0);
  return detail::enqueue(workspace, server_of<Request>(), units, [&](const generation& open, request_handle handle) {
    open.write(handle.unit(), asked);
    if constexpr (!Request::counts_late)
      Request::split_if_long(open, handle, asked.items.count, workspace_layout(workspace));
  });
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold::detail
