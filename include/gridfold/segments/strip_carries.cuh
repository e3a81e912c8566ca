// The fix-up of carries.cuh for a matrix, where a carry is a state for each column of a strip. The whole block joins
// them, a thread for each column.
#pragma once

#include <gridfold/segments/carries.cuh>
#include <gridfold/segments/strips.cuh>

namespace gridfold::detail {

struct strip_carries_buffer;

// With fixed lengths, a worker has a head or a tail, but never both.
template <class T, class R, bool IsFixed>
class strip_carries {
  using state = state_t<R>;
  static constexpr int run = strip_shape_for<T, R>().run;
  static constexpr unsigned capacity = strip_shape_for<T, R>().carries;

  struct head {
    int64_t strip, segment, length;
  };
  struct table {
    state states[capacity]; // each worker's tail, and then each one's head
    state open[strip_shape_for<T, R>().most_lanes * run];
    head heads[max_block_warps];
    stretch_link links[max_block_warps];
    unsigned firsts;
  };

 public:
  GRIDFOLD_DEVICE strip_carries(const worker_place& place, int lanes_log2)
      : place_(place), width_log2_(lanes_log2 + bit_width(run) - 1) {}

  [[nodiscard]] GRIDFOLD_DEVICE unsigned width() const { return 1U << width_log2_; }

  // Every lane of a worker, before its walk. `length` is what comes before the worker of the segment that it ends.
  template <class Lanes>
  GRIDFOLD_DEVICE void start(const Lanes& lanes, [[maybe_unused]] const R& reducer, stretch_link link,
                             int64_t strip = 0, int64_t segment = 0, int64_t length = 0) const {
    if (lanes.rank() == 0) {
      shared().links[place_.own] = link;
      shared().heads[place_.own] = {strip, segment, length};
    }
    if constexpr (!IsFixed) { // with bad offsets, the walk may note neither
      GRIDFOLD_NO_UNROLL
      for (unsigned slot = lanes.rank(); slot < width(); slot += lanes.size())
        at(portion::head, place_.own, slot) = at(portion::tail, place_.own, slot) = reducer.identity();
      __syncwarp(lanes.mask());
    }
  }

  // The lanes of one line.
  GRIDFOLD_DEVICE void note(portion which, int lane, [[maybe_unused]] int64_t length,
                            const pack<state, run>& totals) const {
    GRIDFOLD_UNROLL
    for (int j = 0; j < run; ++j) at(which, place_.own, lane * run + j) = totals[j];
    if (!IsFixed && all_of(which == portion::head, lane == 0)) shared().heads[place_.own].length += length;
  }

  // Every thread of the block, after the walk. It starts and ends with a barrier. With fixed lengths, each task has
  // `shares` workers.
  template <class Lanes, class Reader, class Results, class Grid>
  GRIDFOLD_DEVICE void join(const Lanes& lanes, const Reader& reader, const Results& results,
                            [[maybe_unused]] const Grid& grid, [[maybe_unused]] unsigned shares) const {
    constexpr bool in_grid = !cuda::std::is_same_v<Grid, no_grid>;
    block_scope::sync(); // the carries are written
    const stretch_link* links = shared().links;
    const unsigned last = place_.working - 1, threads = place_.working * lanes.size();
    const unsigned rank = place_.works() ? block_scope::rank() : top_bit<unsigned>;
    unsigned firsts = 0; // the workers that do not lie within one segment
    GRIDFOLD_NO_UNROLL
    for (unsigned start = 0; start <= last; start += place_.works() ? lanes.size() : 1) {
      const unsigned worker = start + lanes.rank();
      firsts |= (place_.works() ? lanes.votes(worker <= last && !links[worker].passes) : !links[start].passes) << start;
    }

    // Total number `worker` is that one's head, or with `last + 1` the block's carry. Gives it to whoever is next.
    const auto hand_on = [&](unsigned worker, unsigned slot, const state& total, [[maybe_unused]] bool is_whole) {
      if (worker <= last) {
        const head ended = shared().heads[worker];
        const column_run columns = reader.run_of(ended.strip, slot / run);
        const auto j = static_cast<int>(slot % run);
        if (j < columns.count) results.deliver(ended.segment, columns.first + j * columns.step, ended.length, total);
      } else if constexpr (in_grid) {
        grid.of_column(slot).leave(place_.block, total, !is_whole);
      }
    };

    // The total that needs the blocks before this one, if any does.
    unsigned open = ~0U;
    if constexpr (in_grid) {
      const unsigned first = firsts != 0 ? lowest_bit(firsts) : last + 1;
      if (firsts != 0 ? links[first].ends : grid.ends_group(place_.block)) open = first;
    }

    GRIDFOLD_NO_UNROLL
    for (unsigned k = rank; k < (last + (in_grid ? 2 : 1)) << width_log2_; k += threads) {
      const unsigned worker = k >> width_log2_, slot = k & (width() - 1), own = min_of(worker, last);
      if (!(worker <= last ? links[own].ends : links[own].goes_on)) continue;
      state total = at(worker <= last ? portion::head : portion::tail, own, slot);
      const unsigned earlier = worker <= last ? firsts & ((1U << own) - 1) : firsts;
      [[maybe_unused]] constexpr int step = summarizes<R> ? 1 : 4;
      GRIDFOLD_UNROLL_BY_STEP
      for (int before = static_cast<int>(own) - 1; before >= max_of(bit_width(earlier) - 1, 0); --before)
        total = results.reducer.combine(at(portion::tail, before, slot), total);
      if (worker == open) {
        shared().open[slot] = total;
      } else {
        hand_on(worker, slot, total, earlier != 0);
      }
    }

    if constexpr (in_grid) {
      if (open != ~0U) {
        const unsigned first_block = IsFixed ? place_.block * place_.working / shares * shares / place_.working : 0;
        const bool is_whole = grid.gather(place_.block, open <= last, [&](const auto& carries, int end) {
          return look_back(lanes, results.reducer, carries, end, carries.number_of(first_block));
        });
        GRIDFOLD_NO_UNROLL
        for (unsigned slot = block_scope::rank(); slot < width(); slot += block_scope::size())
          hand_on(open, slot, shared().open[slot], is_whole);
      }
    }
    block_scope::sync(); // the next call may write the carries
  }

 private:
  GRIDFOLD_DEVICE static table& shared() { return *block_scope::scratch<strip_carries_buffer, table>(); }
  [[nodiscard]] GRIDFOLD_DEVICE state& at(portion which, unsigned worker, unsigned slot) const {
    return shared().states[((!IsFixed && which == portion::head ? place_.working : 0) + worker) * width() + slot];
  }

  // Every thread of the block. As look_back in carries.cuh, for each column of the open total. The first worker finds
  // how many carries there are to take, unless fixed lengths tell that. Each of several threads then takes a stretch of
  // a column's, and leaves its total in `spare`.
  template <class Lanes, class Carries>
  GRIDFOLD_DEVICE bool look_back(const Lanes& lanes, const R& reducer, const Carries& carries, int end,
                                 [[maybe_unused]] int known_first) const {
    state* const totals = shared().open;
    state* const spare = shared().states;
    constexpr int batch = clamp(tuning::carry_words_in_flight / word_count<state>, 1, 8);
    const auto size = static_cast<int>(lanes.size());
    const int takers = clamp<int>(block_scope::size() >> width_log2_, 1, place_.working);
    unsigned firsts = 0;
    GRIDFOLD_NO_UNROLL
    for (; end > 0 && firsts == 0; end -= size) {
      if (!IsFixed && place_.own == 0) {
        decltype(carries.peek(0)) seen{};
        firsts = detail::await_firsts(lanes, carries, end - size + static_cast<int>(lanes.rank()), seen);
        if (lanes.rank() == 0) shared().firsts = firsts;
      }
      block_scope::sync(); // the bits are written, and the spare states are free
      if constexpr (IsFixed) {
        if (known_first >= max_of(end - size, 0)) firsts = 1U << (known_first - (end - size));
      } else {
        firsts = shared().firsts;
      }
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
