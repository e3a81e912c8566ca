// What the queue keeps of a concurrent call, and how its items are divided.
//
// A request's own count alone decides that, so its bits do not depend on the others. A short one is cut into *strands*,
// each for a warp of one block. A longer one is cut into *pieces*, each for a whole block.
#pragma once

#include <gridfold/child/arguments.cuh>
#include <gridfold/child/queue.cuh>

namespace gridfold::detail {

namespace tuning {

// The batches of loads that a thread makes for a strand or a piece, unless its request is split over all the SMs.
inline constexpr int task_batches = 4;
inline constexpr int max_strands = 8;

} // namespace tuning

template <class Range, class Op, class Out>
struct request {
  Range items;
  Op op;
  Out out;

  using reducer = reducer_for_t<Range, Op>;
  using state = state_t<key_reducer_t<reducer>>;

  // A launch from the device gives an SM only enough shared memory for one block, so a server's block must fill it.
  static constexpr int threads = tuning::most_array_threads(word_count<state>);

  // A count that is in memory is read in a step of its own, and kept in a unit after the record.
  static constexpr bool counts_late = is_count_in_memory<typename Range::count_type>;

  static constexpr unsigned piece_slots = word_count<state> + 1; // with room for the request's ticket

  // The pieces that have room for their totals at once.
  GRIDFOLD_DEVICE static unsigned room_in(workspace_layout layout) {
    return static_cast<unsigned>(min_of<size_t>(layout.slots(), top_bit<uint32_t>)) / piece_slots;
  }

  // Zero if the request is too long for strands.
  GRIDFOLD_DEVICE static unsigned strands_of(int64_t count) {
    constexpr unsigned each = thread_items * warp_size;
    return count > int64_t{each} * tuning::max_strands ? 0 : max_of(divide_up(static_cast<unsigned>(count), each), 1U);
  }

  GRIDFOLD_DEVICE static unsigned pieces_of(int64_t count, workspace_layout layout) {
    constexpr int64_t each = int64_t{thread_items} * threads;
    if (count <= each) return 1;
    return static_cast<unsigned>(min_of<int64_t>(divide_up(count, each), clamp(room_in(layout) / 2, 1U, sm_count())));
  }

  GRIDFOLD_DEVICE static void split_if_long(const generation& queue, request_handle handle, int64_t count,
                                            workspace_layout layout) {
    if (const unsigned pieces = pieces_of(count, layout); pieces > 1) queue.split(handle, pieces);
  }

 private:
  static constexpr int thread_items = chunk_reader<Range>::items * chunk_reader<Range>::batch * tuning::task_batches;
};

template <class Request>
inline constexpr unsigned record_units = queue_units_for(sizeof(Request));

} // namespace gridfold::detail
