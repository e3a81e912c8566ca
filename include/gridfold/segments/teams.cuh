// Teams of lanes that fold one segment each. A lane reads only items of its own segment, straight into its state. So
// teams need no shared memory, take states of any size, and know each item's segment and its position there.
#pragma once

#include <gridfold/input/range_fold.cuh>
#include <gridfold/segments/share.cuh>

namespace gridfold::detail {

// For map_sources: the same items, which are known to lie in this segment.
struct within_segment {
  int64_t segment;

  GRIDFOLD_HOST_DEVICE constant_source operator()(const supplied_source&) const { return {segment}; }
};

// The range as it is read for one segment.
template <class Source, class Count, class Stage>
GRIDFOLD_HOST_DEVICE decltype(auto) in_segment(const range<Source, Count, Stage>& items,
                                               [[maybe_unused]] int64_t segment) {
  using told = decltype(detail::map_sources(items.source, within_segment{}));
  if constexpr (cuda::std::is_same_v<told, Source>) {
    return items;
  } else {
    return range<told, Count, Stage>{detail::map_sources(items.source, within_segment{segment}), items.count,
                                     items.stage};
  }
}

// The state of the items at `first`, first + step, ..., that lie less than `left` after the first. That one has the
// place `position` in its segment. All the loads of a batch come before its first stage, which may write.
template <int Batch, class Range, class R>
GRIDFOLD_DEVICE state_t<R> fold_strided(const Range& range, const R& reducer, int64_t first, int left, int step,
                                        int64_t position) {
  constexpr bool loads_in_one_step =
      !has_vector_loads<Range> || cuda::std::is_same_v<typename Range::stage_type, no_stage>;
  state_t<R> total = reducer.identity();
  GRIDFOLD_NO_UNROLL
  for (; left > 0; left -= Batch * step, first += Batch * step, position += Batch * step) {
    const auto exists = [&](int k) { return k == 0 || k * step < left; };
    if constexpr (!summarizes<R> && loads_in_one_step && sizeof total <= 8 && !R::has_absorb) {
      // Given a chain of additions, ptxas would start it before the last load.
      const auto item_at = [&](int k) { return detail::staged_item(range, first + k * step); };
      total =
          detail::absorb_states(reducer, total, detail::lift_items<Batch>(reducer, position, step, exists, item_at));
    } else {
      const auto raw =
          run_source_of<Range>::template load<1, Batch>(range.source, detail::runs_at(first, step, exists));
      total = detail::absorb_spaced<Batch>(reducer, total, position, step, exists,
                                           [&](int k) { return detail::staged_run(range, raw[k][0]); });
    }
  }
  return total;
}

// Whether lanes join their states in a few instructions.
template <class R>
inline constexpr bool is_cheap =
    (sizeof(state_t<R>) <= tuning::max_cheap_state_bytes && !summarizes<R>) || sums_upwards<R>;

// How many lanes a segment gets.
template <class Range, class R>
struct team_sizes {
  static constexpr size_t item_bytes = max_of(run_source_of<Range>::item_bytes, sizeof(staged_t<Range>));
  static constexpr int room = static_cast<int>(tuning::lane_batch_bytes / item_bytes);
  static constexpr int most_fitting = room >= 8 ? 8 : room >= 4 ? 4 : clamp(room, 1, 2);
  static constexpr int batch =
      min_of(has_vector_loads<Range> ? tuning::lane_batch : tuning::generated_batch, most_fitting);

  static constexpr bool costly = !is_cheap<R>;
  static constexpr bool streams = chunk_format<Range>::items > 1; // a whole warp has wider loads than a team
  static constexpr int lane_items =
      !R::commutative ? tuning::lane_batch
      : summarizes<R> ? tuning::summary_lane_items
      : costly        ? tuning::lane_batch * (sizeof(state_t<R>) > tuning::max_medium_state_bytes ? 2 : 1)
      : streams       ? tuning::array_lane_items
                      : tuning::generated_batch;
  static constexpr int first_items = min_of(lane_items, tuning::lane_batch); // for each lane of a small team
  static constexpr int small_team = costly ? tuning::summary_team : tuning::array_team;
  static constexpr unsigned longest = lane_items * (R::commutative && streams ? warp_size / 2 : warp_size);
  static constexpr int too_many = warp_size + 1; // for one that is longer

  // Every lane: whether the batch is so light that even its longest segment is not worth a team.
  template <class Index>
  GRIDFOLD_DEVICE static bool is_light(Index items) {
    const unsigned weight =
        items > tuning::max_light_length ? tuning::max_light_items + 1 : static_cast<unsigned>(items);
    return detail::warp_fold(full_warp{}, plain_sum<unsigned>{}, weight) <= tuning::max_light_items;
  }

  // Every lane. `count` segments are in the batch.
  template <class Index>
  GRIDFOLD_DEVICE static int of(Index items, [[maybe_unused]] int count) {
    const unsigned length = items > longest ? 0 : static_cast<unsigned>(items);
    int lanes = static_cast<int>((length + first_items - 1) / first_items);
    if constexpr (R::commutative && costly) { // lanes that would idle take a share
      const unsigned total = detail::warp_fold(full_warp{}, plain_sum<unsigned>{}, length);
      const float spare = __fdividef(static_cast<float>(int{warp_size} - count), static_cast<float>(total + 1));
      const float per_item = clamp(spare, 1.0F / lane_items, 1.0F / batch);
      lanes = max_of(min_of(lanes, +small_team), __float2int_ru(static_cast<float>(length) * per_item));
    } else if constexpr (lane_items > first_items) {
      lanes = max_of(min_of(lanes, +small_team), static_cast<int>((length + lane_items - 1) / lane_items));
    }
    return items > longest ? too_many : clamp<int>(lanes, 1, warp_size);
  }
};

// The first lane of each team gets its total. `later` lanes of this one's team come after it, and no team of the warp
// is larger than `widest`.
template <class R>
GRIDFOLD_DEVICE state_t<R> fold_teams(const R& reducer, state_t<R> state, int later, int widest) {
  const auto join = [&](int distance) {
    if (distance >= widest) return false;
    const state_t<R> other = shuffle_down(all_lanes, state, distance);
    if (distance <= later) state = detail::fast_combine(reducer, state, other);
    return true;
  };
  if constexpr (is_cheap<R>) {
    static_cast<void>(join(1) && join(2) && join(4) && join(8) && join(16));
  } else {
    GRIDFOLD_NO_UNROLL
    for (int distance = 1; join(distance);) distance *= 2;
  }
  return state;
}

// A lane's place in a round.
struct team_place {
  int rank, size;
  unsigned length; // of its segment

  // Every lane. Each brings its own segment's length, team size and last lane in the round, and gets those of `member`
  // in one shuffle.
  GRIDFOLD_DEVICE static team_place in(int member, unsigned length, int size, int end) {
    const unsigned packed = warp_worker::from(length << 14 | size << 8 | (end & 0xff), member);
    const int lanes = static_cast<int>(packed >> 8 & 63);
    return {static_cast<int>(lane_id() - (packed & 0xff)) + lanes, lanes, packed >> 14};
  }
};

// Every lane of a warp, with its own segment of a batch if that is `present`. Calls take(segment, member, length,
// total) in one lane for each. locate(member) gives the segment_part in that lane, and read_from(item) is told where
// each round begins.
template <class Lanes, class Range, class R, class Index, class Locate, class ReadFrom, class Take>
GRIDFOLD_DEVICE void fold_by_teams(const Lanes& lanes, const Range& range, const R& reducer,
                                   const basic_extent<Index>& own, bool present, int count, const Locate& locate,
                                   const ReadFrom& read_from, const Take& take) {
  using sizes = team_sizes<Range, R>;
  lanes.rejoin();
  const int lane = static_cast<int>(lanes.rank());
  const int wanted = sizes::of(own.length, count);
  const int size = present ? wanted : 0;
  const int after = lanes.running_sum(size); // the lanes of all the rounds, up to this segment's last
  const int all = lanes.from(after, warp_size - 1);
  const int widest = detail::warp_fold(lanes, reducer_t<maximum, int>{}, size);
  GRIDFOLD_NO_UNROLL
  for (int base = 0; base < all;) {
    lanes.rejoin();
    const int fitting = __popc(lanes.votes(after <= base + int{warp_size}));
    const int limit = fitting > 0 ? lanes.from(after, fitting - 1) : 0;
    const bool is_long = limit <= base;
    const int member = is_long ? fitting : lanes.first_above(after, base + lane);
    const auto [segment, origin] = locate(member);
    const auto& told = detail::in_segment(range, segment);
    const Index begin = lanes.from(own.begin, member);
    Index length = 0;
    state_t<R> total = reducer.identity();
    bool leads = lane == 0;
    if (is_long) {
      length = lanes.from(own.length, member);
      total = detail::warp_fold(lanes, reducer,
                                detail::fold_range(lane_readers(lanes), told, reducer, begin, length, origin));
      base += sizes::too_many;
    } else {
      const team_place team = team_place::in(member, static_cast<unsigned>(own.length), size, after - base);
      const bool active = base + lane < limit;
      read_from(lanes.from(begin, 0));
      // Lanes take turns at the items, unless they must keep their order.
      const int skipped = R::commutative ? team.rank : team.rank * sizes::lane_items;
      const int left = active ? static_cast<int>(team.length) - skipped : 0;
      total = detail::fold_strided<sizes::batch>(told, reducer, int64_t{begin} + skipped,
                                                 R::commutative ? left : min_of<int>(left, sizes::lane_items),
                                                 R::commutative ? team.size : 1, origin + skipped);
      lanes.rejoin();
      total = detail::fold_teams(reducer, total, active ? team.size - 1 - team.rank : 0, widest);
      length = team.length;
      leads = active && team.rank == 0;
      base = limit;
    }
    if (leads) take(segment, member, length, total);
  }
}

} // namespace gridfold::detail
