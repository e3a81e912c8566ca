// A concurrent request, and the server that folds a generation's requests of its type.
//
// A request's own count alone decides how it is folded, so its bits do not depend on the others: a short one by a warp,
// and a longer one by a block for each piece. Those *tasks* are dealt out to the blocks in turn. A block folds a round of
// them, and then a thread for each runs the continuations at the same time.
#pragma once

#include <gridfold/child/arguments.cuh>
#include <gridfold/child/server.cuh>
#include <gridfold/group/exchange/collection.cuh>

namespace gridfold::detail {

namespace tuning {

// The batches of loads that a thread makes for a task, unless its request is split over all the blocks.
inline constexpr int task_batches = 4;

// The shared memory for the totals of a round.
inline constexpr size_t round_bytes = 4096;

} // namespace tuning

// The groups that fold a request.
struct serving_warp {};
struct serving_blocks {
  unsigned piece, pieces;
};

template <>
struct group_traits<serving_warp> : lane_group {
  static constexpr bool is_whole_warp = true, is_launched = true;
  GRIDFOLD_DEVICE static full_warp lanes(serving_warp) { return {}; }
};

template <>
struct group_traits<serving_blocks> : block_group<serving_blocks> {
  static constexpr bool is_launched = true;
  GRIDFOLD_DEVICE static auto readers(serving_blocks blocks) {
    return scope_readers<warps::whole>(block_scope{}, blocks.piece, blocks.pieces);
  }
};

// What the queue keeps of a call. A count that is in memory is read in a step of its own, and kept in the next unit.
template <class Range, class Op, class Out>
struct request {
  Range items;
  Op op;
  Out out;

  using reducer = reducer_for_t<Range, Op>;
  using state = state_t<key_reducer_t<reducer>>;
  static constexpr bool counts_late = is_count_in_memory<typename Range::count_type>;
  static constexpr int warp_items = chunk_reader<Range>::items * chunk_reader<Range>::batch * tuning::task_batches * warp_size;
  static constexpr unsigned piece_slots = word_count<state> + 1; // with room for the request's ticket

  // The pieces that have room for their totals at once.
  GRIDFOLD_DEVICE static unsigned room_in(workspace_layout layout) {
    return static_cast<unsigned>(min_of<size_t>(layout.slots(), top_bit<uint32_t>)) / piece_slots;
  }

  GRIDFOLD_DEVICE static unsigned pieces_of(int64_t count, workspace_layout layout) {
    constexpr int64_t piece_items = int64_t{warp_items} * (tuning::server_threads / warp_size);
    if (count <= piece_items) return 1;
    return static_cast<unsigned>(min_of<int64_t>(divide_up(count, piece_items), clamp(room_in(layout) / 2, 1U, server_blocks())));
  }

  GRIDFOLD_DEVICE static void split_if_long(const generation& queue, request_handle handle, int64_t count, workspace_layout layout) {
    if (const unsigned pieces = pieces_of(count, layout); pieces > 1) queue.split(handle, pieces);
  }
};

template <class Request>
inline constexpr unsigned record_units = queue_units_for(sizeof(Request));

struct round_tasks_buffer;
struct round_totals_buffer;

// One step of a server. Only so many pieces have room for their totals, so a step takes the split requests that start
// in one *window* of the pieces. The first such step takes all the others too.
template <class Request>
class request_server {
  using range = decltype(Request::items);
  using keys = key_form<typename Request::reducer>;
  using state = typename Request::state;
  static constexpr unsigned block_warps = tuning::server_threads / warp_size;
  static constexpr unsigned round_tasks = clamp<unsigned>(tuning::round_bytes / sizeof(words_of<state>), block_warps, tuning::server_threads);

  struct task {
    static constexpr unsigned short by_warp = 0, none = 0xffff;
    unsigned unit, first_slot;
    unsigned short piece, pieces;
  };

 public:
  GRIDFOLD_DEVICE request_server(const server_step& step, workspace_layout layout)
      : queue_(step.served()), layout_(layout), type_(step.type()) {}

  // Every thread. True if another step must follow.
  [[nodiscard]] GRIDFOLD_DEVICE bool run(unsigned step) const {
    if constexpr (Request::counts_late) {
      if (step-- == 0) return count_requests(), true;
    }
    const two_counts split{queue_.counts().split};
    const unsigned room = Request::room_in(layout_), window = max_of(room / 2, 1U);
    const word first_piece = word{step} * window, pieces_left = split.parts() - first_piece;
    const unsigned requests = step == 0 ? queue_.requests() : 0;
    const unsigned tasks = requests + static_cast<unsigned>(min_of<word>(pieces_left, window + server_blocks()));
    GRIDFOLD_NO_UNROLL
    for (unsigned first = blockIdx.x; first < tasks; first += round_tasks * gridDim.x) {
      const unsigned own = first + threadIdx.x * gridDim.x, count = min_of(divide_up(tasks - first, gridDim.x), round_tasks);
      if (threadIdx.x < count)
        round()[threadIdx.x] = own < requests ? whole_task(own) : piece_task(first_piece, window, own - requests, split.things());
      block_scope::sync(); // the tasks are written, and the last round's totals are read
      fold_by_warps(count);
      fold_by_block(count);
      block_scope::sync(); // the totals are written
      if (threadIdx.x < count) deliver_own();
    }
    return pieces_left > window;
  }

 private:
  GRIDFOLD_DEVICE static task* round() { return block_scope::scratch<round_tasks_buffer, task, tuning::server_threads>(); }
  GRIDFOLD_DEVICE static auto* totals() { return block_scope::scratch<round_totals_buffer, words_of<state>, round_tasks>(); }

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
    for (unsigned k = threadIdx.x / warp_size * gridDim.x + blockIdx.x; k < queue_.requests(); k += block_warps * gridDim.x) {
      const request_handle handle = queue_.entry(k).request;
      if (handle.type() != type_) continue;
      const int64_t count = input_traits<range>::count(serving_warp{}, request_at(handle.unit()).items);
      if (threadIdx.x % warp_size != 0) continue;
      queue_.write(handle.unit() + record_units<Request>, count);
      Request::split_if_long(queue_, handle, count, layout_);
    }
  }

  [[nodiscard]] GRIDFOLD_DEVICE task whole_task(unsigned number) const {
    const request_handle handle = queue_.entry(number).request;
    task found{handle.unit(), 0, 0, task::none};
    if (handle.type() != type_) return found;
    const int64_t count = count_at(handle.unit());
    if (Request::pieces_of(count, layout_) == 1) found.pieces = count <= Request::warp_items ? task::by_warp : 1;
    return found;
  }

  [[nodiscard]] GRIDFOLD_DEVICE task piece_task(word window_start, unsigned window, unsigned within, unsigned split_requests) const {
    const word piece = window_start + within;
    const queue_entry& entry = queue_.entry(queue_.split_with(piece, split_requests));
    const word start = entry.first_piece - window_start;
    task found{entry.split.unit(), static_cast<unsigned>(start) * Request::piece_slots,
               static_cast<unsigned short>(piece - entry.first_piece), task::none};
    if (all_of(entry.split.type() == type_, start < window)) found.pieces = Request::pieces_of(count_at(found.unit), layout_);
    return found;
  }

  GRIDFOLD_DEVICE void fold_by_warps(unsigned count) const {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = threadIdx.x / warp_size; k < count; k += block_warps) {
      const task own = round()[k];
      if (own.pieces != task::by_warp) continue;
      const Request asked = request_at(own.unit);
      const auto reducer = detail::reducer_for<range>(asked.op);
      const group_input<serving_warp, range> input{{}, asked.items, count_at(own.unit)};
      const state total = detail::fold_to_first_lane(full_warp{}, keys::reducer_of(reducer), keys::encode(input.fold(reducer)));
      if (threadIdx.x % warp_size == 0) totals()[k] = detail::to_words(total);
    }
  }

  // A piece that does not collect its request's total is done.
  GRIDFOLD_DEVICE void fold_by_block(unsigned count) const {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 0; k < count; ++k) {
      const task own = round()[k];
      if (own.pieces == task::by_warp || own.pieces == task::none) continue;
      const collection<state> pass(layout_, layout_.clean(own.first_slot), own.piece, own.pieces);
      const Request asked = request_at(own.unit);
      const auto reducer = detail::reducer_for<range>(asked.op);
      const group_input<serving_blocks, range> input{{own.piece, own.pieces}, asked.items, count_at(own.unit)};
      const auto share = input.fold(reducer);
      block_scope::sync(); // the first warp is done with the last task's totals
      state_t<typename Request::reducer> total;
      if (pass.fold(reducer, share, total, own.first_slot + 1)) {
        totals()[k] = detail::to_words(keys::encode(total));
      } else if (threadIdx.x == 0) {
        round()[k].pieces = task::none;
      }
    }
  }

  GRIDFOLD_DEVICE void deliver_own() const {
    const task own = round()[threadIdx.x];
    if (own.pieces == task::none) return;
    const Request asked = request_at(own.unit);
    const outcome_for_t<range, decltype(Request::op)> outcome{count_at(own.unit)};
    asked.out(outcome(detail::reducer_for<range>(asked.op), keys::decode(detail::bit_cast<state>(totals()[threadIdx.x]))));
  }

  generation queue_;
  workspace_layout layout_;
  unsigned type_;
};

inline namespace GRIDFOLD_DETAIL_ABI {

template <class Request>
GRIDFOLD_DEVICE word server_of();

// A wide state gets the registers of two or four blocks.
template <class Request>
__global__ void __launch_bounds__(tuning::server_threads, min_of(tuning::most_array_threads(word_count<typename Request::state>), max_bound_threads) / tuning::server_threads)
    serve_requests(const workspace_ref workspace) {
  assume_plain_launch<tuning::server_threads>();
  const server_step step(workspace, server_of<Request>());
  step.run([&] { return request_server<Request>(step, workspace_layout(workspace)).run(step.number()); });
}

template <class Request>
GRIDFOLD_DEVICE word server_of() {
  return reinterpret_cast<word>(&serve_requests<Request>);
}

template <class Request>
GRIDFOLD_DEVICE fault make_request(const Request& asked, workspace_ref workspace) {
  constexpr unsigned units = record_units<Request> + (Request::counts_late ? 1 : 0);
  return detail::enqueue(workspace, server_of<Request>(), units, [&](const generation& open, request_handle handle) {
    open.write(handle.unit(), asked);
    if constexpr (!Request::counts_late) Request::split_if_long(open, handle, asked.items.count, workspace_layout(workspace));
  });
}

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace gridfold::detail
