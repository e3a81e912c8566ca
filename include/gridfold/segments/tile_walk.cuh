// One warp walks its stretch of the merge path a tile of items at a time, at a cost that does not depend on the
// lengths.
//
// Each lane loads a run of consecutive items. If no segment ends in the tile, it just adds them up. Otherwise:
//   1. with a lane per segment, the warp marks the last item of each that ends here;
//   2. with a lane per run, it makes running totals that restart after each mark, and carries them across lanes;
//   3. with a lane per segment again, it picks the total at each end, and delivers the results side by side.
#pragma once

#include <gridfold/fold/range_fold.cuh>
#include <gridfold/segments/carries.cuh>
#include <gridfold/segments/tile_ends.cuh>

namespace gridfold::detail {

// A warp's shared memory. With this alone, the running totals are fetched by shuffles.
template <int Run>
struct tile_marks {
  static constexpr int run = Run;
  static constexpr bool staged = false;
  static constexpr bool has_table = false;
  struct alignas(Run) marks { // a byte for each item, which are read as words
    cuda::std::conditional_t<Run % 4 == 0, uint32_t[(Run + 3) / 4], unsigned char[Run]> at;
  };
  marks ends[warp_size];
};

// The same, with room to stage the running totals.
template <class State, int Run>
struct alignas(16) tile_memory : tile_marks<Run> {
  static constexpr bool staged = true;
  State totals[Run][warp_size + 1]; // the extra column spreads one run's totals over the banks
};

template <class State, int Run>
struct keyed_tile_memory : tile_memory<State, Run> {
  static constexpr bool has_table = true;
  end_table<warp_size * Run> table;
};

template <class Lanes, class Memory, class Range, class Path, class Carries>
class tile_walker {
  using R = decltype(Carries::inner);
  using state = state_t<R>;
  using raw = raw_t<Range>;
  using format = chunk_format<Range>;
  static constexpr int run = Memory::run;
  static constexpr bool vectorized = has_vector_loads<Range> && run % format::items == 0;
  // Where stream() takes every long run of tiles, only its loop needs the registers that compensate a float sum.
  using lane_total_type = running_total<R, compensates<R> && !(R::commutative && vectorized && !format::may_skew)>;

 public:
  GRIDFOLD_DEVICE tile_walker(const Lanes& lanes, Memory& memory, const Range& range, const Path& path,
                              const Carries& carries, const path_stretch& stretch)
      : lanes_(lanes),
        memory_(memory),
        range_(range),
        path_(path),
        carries_(carries),
        stretch_(stretch),
        segment_(stretch.from.segment),
        result_(carries.identity()),
        lane_total_(carries.inner.identity()) {}

  // The stretch's carry, in the first lane.
  GRIDFOLD_DEVICE state_t<Carries> walk() {
    const int size = static_cast<int>(lanes_.size()) * run;
    int64_t tile = stretch_.from.item;
    bool aligned = false;
    if constexpr (vectorized) { // tiles start where whole chunks do
      const chunk_plan plan = detail::plan_for(range_, tile, format::items);
      aligned = plan.skew == 0;
      if (plan.head != 0) tile -= format::items - plan.head;
      // And in a long stretch, where whole tiles do.
      if constexpr (Memory::staged && reading_of<Range> == reading::one_array && format::items * sizeof(raw) == 16) {
        const auto address = reinterpret_cast<cuda::std::uintptr_t>(range_.source.first) / sizeof(raw) + tile;
        if (aligned && stretch_.to.item - tile >= tuning::min_aligned_tiles * size) tile -= address % (warp_size * run);
      }
    }
    memory_.ends[lane_id()] = {};
    result_.last_end = stretch_.from.item;
    GRIDFOLD_NO_UNROLL
    do {
      const int from = static_cast<int>(max_of<int64_t>(stretch_.from.item - tile, 0));
      const int to = static_cast<int>(min_of<int64_t>(stretch_.to.item - tile, size));
      const bool open = step({tile, from, to}, aligned);
      tile += size;
      if constexpr (R::commutative && vectorized) {
        if (open && aligned) tile = stream(tile, size);
      }
    } while (tile < stretch_.to.item);
    fold_lane_totals();
    return result_;
  }

 private:
  // Adds up the whole tiles from here that lie inside the open segment, with coalesced loads and nothing else in the
  // loop. Gives the first tile after them.
  GRIDFOLD_DEVICE int64_t stream(int64_t tile, int size) {
    int64_t end = stretch_.to.item;
    if (tile + size >= end) return tile;
    if (segment_ < stretch_.to.segment) end = min_of(end, path_.end(segment_, tile, end));
    const chunk_reader<Range> reader(range_, tile, chunk_plan{});
    const int lanes = static_cast<int>(lanes_.size());
    running_total<R> running(lane_total_.recent);
    GRIDFOLD_NO_UNROLL
    for (int64_t first = lane_id(); tile + size < end; tile += size, first += size / reader.items) {
      running.settle();
      const auto loaded = reader.template load_batch<run / format::items>(first, lanes, size);
      running.recent =
          detail::absorb_batch(reader, loaded, carries_.inner, running.recent, first, lanes, size, reader.begin);
    }
    lane_total_.recent = running.total();
    return tile;
  }

  // True if no segment ends in the tile.
  GRIDFOLD_DEVICE bool step(const tile_window& at, bool aligned) {
    const R& reducer = carries_.inner;
    if constexpr (Memory::has_table) tabled_ = memory_.table.fill(path_, at, segment_);
    const int first_ends = end_in(at, segment_ + lane_id()); // requested with the items
    auto totals = load(at, aligned);
    if ((R::commutative || compensates<R>) && shuffle(lanes_.mask(), first_ends, 0) > at.to) {
      state own = detail::fold_tree<run>(reducer, [&](int k) { return totals[k]; });
      if constexpr (!R::commutative)
        own = select(lane_id() == 0, detail::warp_fold(lanes_, reducer, own), reducer.identity());
      lane_total_.settle();
      lane_total_.recent = detail::fast_combine(reducer, lane_total_.recent, own);
      has_lane_totals_ = true;
      return true;
    }
    fold_lane_totals();
    const int64_t ending = mark_ends(at, first_ends);
    const state carried = scan(totals);
    deliver_ends(at, first_ends, ending, totals, carried);
    return false;
  }

  // Where the segment ends within the tile, or past at.to if it does not end here.
  [[nodiscard]] GRIDFOLD_DEVICE int end_in(const tile_window& at, int64_t segment) const {
    if (segment >= stretch_.to.segment) return at.to + 1;
    if constexpr (Memory::has_table) {
      if (tabled_) return memory_.table.end(path_, at, segment);
    }
    return end_on_path(path_, at, segment);
  }

  [[nodiscard]] GRIDFOLD_DEVICE pack<state, run> load(const tile_window& at, [[maybe_unused]] bool aligned) const {
    const R& reducer = carries_.inner;
    const int first = static_cast<int>(lane_id()) * run;
    const int64_t position = at.tile + first;
    if constexpr (vectorized) {
      if (GRIDFOLD_LIKELY(aligned && first >= at.from && first + run <= at.to)) {
        constexpr int items = format::items;
        const chunk_reader<Range> reader(range_, position, chunk_plan{});
        constexpr reuse reused = Memory::staged ? reuse::unlikely : reuse::unknown;
        const auto loaded = reader.template load_batch<run / items, reused>(0, 1, run / items);
        const auto chunks = make_pack<run / items>([&](int k) { return reader.unpack(loaded[k]); });
        return make_pack<run>([&](int k) { return detail::lift(reducer, chunks[k / items][k % items], position + k); });
      }
    }
    return detail::lift_items<run>(
        reducer, position, 1, [&](int k) { return first + k >= at.from && first + k < at.to; },
        [&](int k) { return detail::staged_item(range_, position + k); });
  }

  // Moves what the lanes added up in tiles without ends into the open segment's total.
  GRIDFOLD_DEVICE void fold_lane_totals() {
    if (!has_lane_totals_) return;
    result_.tail = carries_.inner.combine(result_.tail, detail::warp_fold(lanes_, carries_.inner, lane_total_.total()));
    lane_total_ = lane_total_type(carries_.inner.identity());
    has_lane_totals_ = false;
  }

  // Step 1. Gives the number of segments that end in the tile.
  [[nodiscard]] GRIDFOLD_DEVICE int64_t mark_ends(const tile_window& at, int end) const {
    auto* marks = reinterpret_cast<unsigned char*>(memory_.ends);
    int64_t ending = 0;
    __syncwarp(lanes_.mask()); // the last tile's marks are cleared, and its totals are read
    GRIDFOLD_NO_UNROLL
    for (;;) {
      if (end > at.from && end <= at.to) marks[end - 1] = 1;
      const unsigned ended = __popc(__ballot_sync(lanes_.mask(), end <= at.to));
      ending += ended;
      if (ended < lanes_.size()) break;
      end = end_in(at, segment_ + ending + lane_id());
    }
    __syncwarp(lanes_.mask()); // the marks are written
    return ending;
  }

  // Step 2. Turns the items into running totals within the lane, and gives what flows into the lane from before it.
  GRIDFOLD_DEVICE state scan(pack<state, run>& totals) {
    const R& reducer = carries_.inner;
    const unsigned mask = lanes_.mask();
    const unsigned lane = lane_id();
    const auto marks = detail::to_words(memory_.ends[lane]);
    memory_.ends[lane] = {};

    state open = select(lane == 0, result_.tail, reducer.identity());
    bool any_mark = false;
    GRIDFOLD_UNROLL
    for (int k = 0; k < run; ++k) {
      totals[k] = detail::fast_combine(reducer, open, totals[k]);
      if constexpr (Memory::staged) memory_.totals[k][lane] = totals[k];
      open = select((marks[k / 4] & (1U << (k % 4 * 8))) != 0, reducer.identity(), totals[k]);
      any_mark |= marks[k / 4] != 0;
    }

    // A lane adds the open totals of the lanes before it, back to the nearest that has a mark.
    const unsigned marked = __ballot_sync(mask, any_mark) << (warp_size - 1 - lane);
    const unsigned reach = min_of<unsigned>(__clz(static_cast<int>(marked)), lane);
    GRIDFOLD_UNROLL
    for (unsigned distance = 1; distance < warp_size; distance *= 2) {
      const state before = shuffle_up(mask, open, distance);
      if (distance <= reach) open = detail::fast_combine(reducer, before, open);
    }
    result_.tail = shuffle(mask, open, lanes_.size() - 1);
    __syncwarp(mask); // the totals are staged
    return select(lane == 0, reducer.identity(), shuffle_up(mask, open, 1));
  }

  [[nodiscard]] GRIDFOLD_DEVICE state total_at(int item, [[maybe_unused]] const pack<state, run>& totals) const {
    if constexpr (Memory::staged) {
      return memory_.totals[item % run][item / run];
    } else {
      state found = shuffle(lanes_.mask(), totals[0], item / run);
      GRIDFOLD_UNROLL
      for (int k = 1; k < run; ++k) {
        found = select(item % run == k, shuffle(lanes_.mask(), totals[k], item / run), found);
      }
      return found;
    }
  }

  // Step 3.
  GRIDFOLD_DEVICE void deliver_ends(const tile_window& at, int end, int64_t ending, const pack<state, run>& totals,
                                    const state& carried) {
    const R& reducer = carries_.inner;
    const unsigned mask = lanes_.mask();
    GRIDFOLD_NO_UNROLL
    while (ending > 0) {
      const auto batch = static_cast<unsigned>(min_of<int64_t>(ending, lanes_.size()));
      end = min_of(end, at.to);
      const int before = shuffle_up(mask, end, 1);
      const int64_t start = lane_id() == 0 ? result_.last_end : at.tile + before;
      const auto last = static_cast<unsigned>(max_of(end - 1, 0));

      state total = total_at(last, totals);
      const state inflow = shuffle(mask, carried, last / run);
      if (start < at.tile + last / run * run) total = detail::fast_combine(reducer, inflow, total);
      if (at.tile + end <= start) total = reducer.identity();

      if (result_.segment < 0 && lane_id() == 0) {
        result_.first_end = at.tile + end;
        result_.head = total;
      } else if (lane_id() < batch) {
        carries_.emit(segment_ + lane_id(), start, at.tile + end, total);
      }
      result_.segment = stretch_.from.segment;
      result_.last_end = at.tile + shuffle(mask, end, batch - 1);
      segment_ += batch;
      ending -= batch;
      if (ending > 0) end = end_in(at, segment_ + lane_id());
    }
  }

  const Lanes& lanes_;
  Memory& memory_;
  const Range& range_;
  const Path& path_;
  const Carries& carries_;
  path_stretch stretch_;
  int64_t segment_;         // the open one
  state_t<Carries> result_; // its tail is the open segment's total, less the lanes' own totals
  lane_total_type lane_total_;
  bool has_lane_totals_ = false;
  bool tabled_ = false; // the memory's table holds this tile's ends
};

} // namespace gridfold::detail
