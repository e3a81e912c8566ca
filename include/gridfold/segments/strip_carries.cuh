// The fix-up of carries.cuh for a matrix, where a carry is a state for each column of a strip. The whole block joins
// them, a thread for each column.
#pragma once

#include <gridfold/segments/carries.cuh>
#include <gridfold/segments/strips.cuh>

namespace gridfold::detail {

struct strip_carries_buffer;

template <class R, int Run>
class strip_carries {
  using state = state_t<R>;
  static constexpr unsigned capacity =
      max_of<unsigned>(tuning::strip_carry_bytes / sizeof(state), 2 * max_block_warps * Run);

  struct head {
    int64_t strip, segment, length;
  };
  struct table {
    state states[capacity]; // each worker's head, and then each one's tail
    head heads[max_block_warps];
    stretch_link links[max_block_warps];
    unsigned firsts;
  };

 public:
  // The widest line for which this many workers have room.
  GRIDFOLD_HOST_DEVICE static unsigned most_lanes(unsigned workers) {
    return min_of(capacity / (2 * Run) >> bit_width(workers - 1), warp_size);
  }

  GRIDFOLD_DEVICE strip_carries(const worker_place& place, int lanes_log2)
      : place_(place), width_log2_(lanes_log2 + bit_width(Run) - 1) {}

  // Every lane of a worker, before its walk. One without work has no share.
  template <class Lanes>
  GRIDFOLD_DEVICE void start(const Lanes& lanes, const R& reducer, int64_t strip, const worker_share& share) const {
    if (lanes.rank() == 0) {
      shared().links[place_.own] = stretch_link::of(share);
      shared().heads[place_.own] = {strip, share.stretch.from.segment, share.stretch.from.offset};
    }
    GRIDFOLD_NO_UNROLL // with bad offsets, the walk may note neither
    for (unsigned slot = lanes.rank(); slot < width(); slot += lanes.size()) {
      at(portion::head, place_.own, slot) = at(portion::tail, place_.own, slot) = reducer.identity();
    }
    __syncwarp(lanes.mask());
  }

  // The lanes of one line.
  GRIDFOLD_DEVICE void note(portion which, int lane, int64_t length, const pack<state, Run>& totals) const {
    GRIDFOLD_UNROLL
    for (int j = 0; j < Run; ++j) at(which, place_.own, lane * Run + j) = totals[j];
    if (all_of(which == portion::head, lane == 0)) shared().heads[place_.own].length += length;
  }

  // Every thread of the block, after the walk. It is a barrier, and tells whether the block had anything to join.
  template <class Lanes, class Reader, class Results, class Grid>
  GRIDFOLD_DEVICE bool join(const Lanes& lanes, const Reader& reader, const Results& results,
                            [[maybe_unused]] const Grid& grid) const {
    constexpr bool in_grid = !cuda::std::is_same_v<Grid, no_grid>;
    const stretch_link* links = shared().links;
    const stretch_link own = place_.works() ? links[place_.own] : stretch_link{};
    if (!block_scope::sync_any(own.ends || own.goes_on)) return false;
    const unsigned last = place_.working - 1;

    // A worker's total is its head, or with `last + 1` the block's carry. Gives it to whoever is next.
    const auto hand_on = [&](unsigned worker, unsigned slot, const state& total, [[maybe_unused]] bool is_whole) {
      if (worker <= last) {
        const head ended = shared().heads[worker];
        const column_run run = reader.run_of(ended.strip, slot / Run);
        const auto j = static_cast<int>(slot % Run);
        if (j < run.count) results.deliver(ended.segment, run.first + j * run.step, ended.length, total);
      } else if constexpr (in_grid) {
        grid.of_column(slot).leave(place_.block, total, !is_whole);
      }
    };
    const auto total_of = [&](unsigned worker, unsigned slot) -> state& {
      return worker <= last ? at(portion::head, worker, slot) : at(portion::tail, last, slot);
    };

    // The total that needs the blocks before this one, if any does.
    [[maybe_unused]] unsigned open = ~0U;
    if constexpr (in_grid) {
      unsigned first = 0;
      GRIDFOLD_NO_UNROLL
      while (first <= last && links[first].passes) ++first;
      if (first <= last ? links[first].ends : grid.ends_group(place_.block)) open = first;
    }

    GRIDFOLD_NO_UNROLL
    for (unsigned k = block_scope::rank(); k >> width_log2_ <= last + (in_grid ? 1 : 0); k += block_scope::size()) {
      const unsigned worker = k >> width_log2_, slot = k & (width() - 1);
      if (!(worker <= last ? links[worker].ends : links[last].goes_on)) continue;
      state total = total_of(worker, slot);
      bool is_whole = worker > last && !links[last].passes;
      GRIDFOLD_NO_UNROLL
      for (unsigned before = min_of(worker, last); before > 0 && !is_whole; --before) {
        total = results.reducer.combine(at(portion::tail, before - 1, slot), total);
        is_whole = !links[before - 1].passes;
      }
      if (worker == open) {
        total_of(worker, slot) = total;
      } else {
        hand_on(worker, slot, total, is_whole);
      }
    }

    if constexpr (in_grid) {
      if (open != ~0U) {
        state* const totals = &total_of(open, 0);
        state* const spare = &at(open <= last ? portion::tail : portion::head, 0, 0);
        const bool is_whole = grid.gather(place_.block, open <= last, [&](const auto& carries, int end) {
          return look_back(lanes, results.reducer, carries, end, totals, spare);
        });
        GRIDFOLD_NO_UNROLL
        for (unsigned slot = block_scope::rank(); slot < width(); slot += block_scope::size())
          hand_on(open, slot, totals[slot], is_whole);
      }
    }
    block_scope::sync(); // the next call may write the carries
    return true;
  }

 private:
  GRIDFOLD_DEVICE static table& shared() { return *block_scope::scratch<strip_carries_buffer, table>(); }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned width() const { return 1U << width_log2_; }
  [[nodiscard]] GRIDFOLD_DEVICE state& at(portion which, unsigned worker, unsigned slot) const {
    return shared().states[((which == portion::tail ? place_.working : 0) + worker) * width() + slot];
  }

  // Every thread of the block. As look_back in carries.cuh, for each column. The first worker finds how many carries
  // there are to take. Each of several threads then takes a stretch of a column's, and leaves its total in `spare`.
  template <class Lanes, class Carries>
  GRIDFOLD_DEVICE bool look_back(const Lanes& lanes, const R& reducer, const Carries& carries, int end, state* totals,
                                 state* spare) const {
    constexpr int batch = clamp(tuning::strip_carry_words / word_count<state>, 1, 8);
    const auto size = static_cast<int>(lanes.size());
    const int takers = clamp<int>(block_scope::size() >> width_log2_, 1, place_.working);
    unsigned firsts = 0;
    GRIDFOLD_NO_UNROLL
    for (; end > 0 && firsts == 0; end -= size) {
      if (place_.own == 0) {
        decltype(carries.peek(0)) seen{};
        firsts = detail::await_firsts(lanes, carries, end - size + static_cast<int>(lanes.rank()), seen);
        if (lanes.rank() == 0) shared().firsts = firsts;
      }
      block_scope::sync(); // the bits are written, and the spare states are free
      firsts = shared().firsts;
      const int first = max_of(end - size + max_of(bit_width(firsts) - 1, 0), 0);
      const int each = divide_up(end - first, takers);
      GRIDFOLD_NO_UNROLL
      for (unsigned k = block_scope::rank(); k < takers * width(); k += block_scope::size()) {
        const Carries column = carries.of_column(k & (width() - 1));
        const int start = first + static_cast<int>(k >> width_log2_) * each, stop = min_of(start + each, end);
        state total = reducer.identity();
        GRIDFOLD_NO_UNROLL
        for (int next = start; next < stop; next += batch) {
          const auto seen = make_pack<batch>([&](int j) { return column.peek(min_of(next + j, stop - 1)); });
          GRIDFOLD_UNROLL
          for (int j = 0; j < batch; ++j) {
            if (next + j < stop) total = reducer.combine(total, column.take(next + j, seen[j]));
          }
        }
        spare[k] = total;
      }
      block_scope::sync(); // the spare states are written, and the bits are read
      GRIDFOLD_NO_UNROLL
      for (unsigned slot = block_scope::rank(); slot < width(); slot += block_scope::size()) {
        state total = totals[slot];
        GRIDFOLD_NO_UNROLL
        for (int taker = divide_up(end - first, each) - 1; taker >= 0; --taker)
          total = reducer.combine(spare[taker * width() + slot], total);
        totals[slot] = total;
      }
    }
    if (firsts == 0) block_scope::sync(); // the totals are written, even if there was no carry to look at
    return firsts != 0;
  }

  worker_place place_;
  int width_log2_;
};

} // namespace gridfold::detail
