// How the work on a matrix is divided. It is plain arithmetic, which a launcher does before its kernel.
//
// The matrix is cut into *strips* of columns, as wide as a *line* of a warp's lanes can read together. A lane keeps the
// states of a run of columns, and reads down them.
#pragma once

#include <gridfold/core/bits.cuh>
#include <gridfold/input/tuning.cuh>
#include <gridfold/segments/tuning.cuh>

namespace gridfold::detail {

// What follows from the types: the columns of a lane's run, the rows that it requests at once, the states for which a
// block's carries have room, and the lanes of the widest line.
struct strip_shape {
  int run, batch;
  unsigned carries, most_lanes;

  GRIDFOLD_HOST_DEVICE static constexpr strip_shape of(size_t item_bytes, size_t state_words, bool summarizes) {
    const size_t words = summarizes ? tuning::max_summary_run_words : tuning::max_run_state_words;
    const int run =
        power_of_two_within(min_of<size_t>(16 % item_bytes == 0 ? 16 / item_bytes : 1, words / state_words), 8);
    const size_t row_bytes = max_of(run * item_bytes, summarizes ? 1 : 2 * state_words);
    const size_t carries = max_of<size_t>(tuning::strip_carry_words / state_words, size_t{2} * max_block_warps * run);
    return {run, power_of_two_within(tuning::bytes_in_flight / row_bytes, 16), static_cast<unsigned>(carries),
            static_cast<unsigned>(power_of_two_within(tuning::max_line_state_words / (run * state_words), warp_size))};
  }
};

// A line has 2^lanes_log2 lanes, of which the first `runs` have columns.
struct strip_plan {
  int lanes_log2, runs;
  int64_t strips;
};

// The widest line for which the carries of this many workers have room. With fixed lengths a worker has one carry, and
// otherwise two.
GRIDFOLD_HOST_DEVICE unsigned most_line_lanes(strip_shape shape, unsigned workers, bool is_fixed) {
  return min_of(shape.carries / (is_fixed ? shape.run : 2 * shape.run) >> bit_width(workers - 1), shape.most_lanes);
}

// The strips are equal, and start on the edges of sectors if the rows do.
GRIDFOLD_HOST_DEVICE strip_plan plan_strips(int64_t columns, int run, unsigned most_lanes) {
  const auto runs = static_cast<uint64_t>(columns + run - 1) / run;
  const int lanes_log2 = min_of(bit_width(max_of<uint64_t>(runs, 1) - 1), bit_width(most_lanes) - 1);
  const auto strips = static_cast<int64_t>((runs + (1U << lanes_log2) - 1) >> lanes_log2);
  if (strips <= 1) return {lanes_log2, static_cast<int>(runs), strips};
  if (strips > warp_size) return {lanes_log2, 1 << lanes_log2, strips};
  const unsigned each = divide_up(static_cast<unsigned>(runs), static_cast<unsigned>(strips));
  return {lanes_log2, min_of<int>(each + each % 2, 1 << lanes_log2), strips};
}

// Blocks that each have `working` workers of 2^lanes_log2 lanes. Only the first `served` have room for their carries.
struct strip_workers {
  unsigned served, working;
  int lanes_log2;
};

// The workers share *tasks*: each strip's whole merge path, or with fixed lengths each strip of each segment.
struct strip_division : strip_plan {
  int64_t tasks;
  unsigned shares; // the workers of each task. If it is 1, they take turns at the tasks
  unsigned served;
  bool crosses;  // a task has workers in several blocks
  int team_log2; // with fixed lengths, a task of one share has this many lanes
};

GRIDFOLD_HOST_DEVICE unsigned even_shares(int64_t tasks, strip_workers workers) {
  const unsigned all = workers.served * workers.working;
  return tasks < all ? all / max_of(static_cast<unsigned>(tasks), 1U) : 1;
}

GRIDFOLD_HOST_DEVICE strip_division divide_paths(const strip_plan& plan, strip_workers workers) {
  const unsigned shares = even_shares(plan.strips, workers);
  return {plan, plan.strips, shares, workers.served, workers.working % shares != 0, 0};
}

// No worker gets less than a batch of rows for each line. A short segment stays within a block, which is worth some
// idle warps.
GRIDFOLD_HOST_DEVICE strip_division divide_fixed(const strip_plan& plan, int batch, int64_t segments, int64_t length,
                                                 strip_workers workers) {
  const int64_t tasks = segments * plan.strips;
  const int batch_log2 = bit_width(batch) - 1 + workers.lanes_log2 - plan.lanes_log2;
  const int64_t batches = ((max_of<int64_t>(length, 1) - 1) >> batch_log2) + 1;
  auto shares = static_cast<unsigned>(min_of<int64_t>(even_shares(tasks, workers), batches));
  if (const unsigned within = 1U << (bit_width(min_of(shares, workers.working)) - 1);
      batches <= within * tuning::max_unjoined_batches) {
    shares = within;
  }
  int team_log2 = workers.lanes_log2;
  GRIDFOLD_NO_UNROLL
  while (shares == 1 && team_log2 > plan.lanes_log2 &&
         tasks << team_log2 > workers.served * workers.working * warp_size &&
         length <= int64_t{tuning::line_batches} * batch << (team_log2 - 1 - plan.lanes_log2)) {
    --team_log2;
  }
  return {plan, tasks, shares, workers.served, workers.working % shares != 0, team_log2};
}

} // namespace gridfold::detail
