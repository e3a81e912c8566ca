// Reads a range over a list of arrays piece by piece, so that each piece has its wide loads.
//
// The arrays are laid end to end, each behind a *lead* that stands for the time of starting it. Every warp or scope
// takes an equal share of that line, so neither one huge array nor many tiny ones fall to a single one.
#pragma once

#include <gridfold/group/team_rounds.cuh>
#include <gridfold/input/list_count.cuh>
#include <gridfold/input/range_fold.cuh>

namespace gridfold::detail {

// Who takes a piece together. Scopes and warps take theirs in order, and teams of lanes take several at once.
enum class sharing : unsigned char { scopes, warps, teams };

// Whether a scope that took one array at a time would mostly be starting them.
template <class Lanes, class Range>
GRIDFOLD_DEVICE bool is_mostly_starts([[maybe_unused]] const readers<Lanes>& group, [[maybe_unused]] const Range& whole,
                                      [[maybe_unused]] int64_t total) {
  if constexpr (is_listed<Range>) {
    return detail::first_list(whole.count).arrays * tuning::array_lead_items * group.scope_size > 4 * total;
  } else {
    return false;
  }
}

// A scope whose teams must meet now and then takes its share in turns. These are enough for about `items` in each.
template <class Lanes, class Range>
GRIDFOLD_DEVICE int64_t turns_for(const readers<Lanes>& group, [[maybe_unused]] const Range& whole, int64_t total,
                                  int64_t items) {
  if constexpr (is_listed<Range>) total += detail::first_list(whole.count).arrays * tuning::team_lead_items;
  return total / (group.size / group.scope_size * items) + 1;
}

// The readers of one turn, which stand for those of a larger group.
template <class Lanes>
GRIDFOLD_DEVICE readers<Lanes> in_turn(readers<Lanes> group, int64_t turn, int64_t turns) {
  group.rank = (group.rank - group.scope_rank) * turns + turn * group.scope_size + group.scope_rank;
  group.size *= turns;
  return group;
}

// An array, and the position of its first item.
struct list_place {
  int array = 0;
  int64_t origin = 0;
};

// Every lane. An array that starts at `from` on the line, or not far before.
template <class Lanes, class Integer>
GRIDFOLD_DEVICE list_place approach(const Lanes& lanes, const listed_counts<Integer>& list, list_parts parts,
                                    int64_t lead, int64_t from) {
  list_place at;
  const auto skip_by = [&](int arrays, const auto& items_in) {
    GRIDFOLD_NO_UNROLL
    for (; at.array + arrays < list.arrays && at.origin + (at.array + arrays) * lead <= from; at.array += arrays) {
      const int64_t after = at.origin + items_in(at.array);
      if (after + (at.array + arrays) * lead > from) break;
      at.origin = after;
    }
  };
  const auto step = static_cast<int>(lanes.size());
  if (parts.sums != nullptr) {
    const auto part_at = [&](int array) { return parts.sums + (array >> parts.size_log2); };
    if (step <= list.arrays >> parts.size_log2)
      skip_by(step << parts.size_log2, [&](int array) { return sum_of_counts(lanes, part_at(array)[lanes.rank()]); });
    skip_by(1 << parts.size_log2, [&](int array) { return *part_at(array); });
  }
  const int batch = step * tuning::counts_in_flight;
  skip_by(batch, [&](int array) { return detail::sum_of_list(lanes, list, array, array + batch); });
  skip_by(step, [&](int array) { return sum_of_counts(lanes, list.count_at(array + static_cast<int>(lanes.rank()))); });
  return at;
}

// The sum of `value` over the lanes before this one.
template <class Lanes>
GRIDFOLD_DEVICE int64_t sum_before(const Lanes& lanes, int64_t value) {
  const unsigned rank = lanes.rank();
  int64_t sum = value;
  GRIDFOLD_NO_UNROLL
  for (unsigned distance = 1; distance < lanes.size(); distance *= 2) {
    const unsigned source = rank - (distance <= rank ? distance : 0);
    const int64_t before =
        shuffle(lanes.mask(), sum, lanes.size() == warp_size ? source : lane_of_member(lanes.mask(), source));
    if (distance <= rank) sum += before;
  }
  return sum - value;
}

// For map_sources, in every lane, each of which has an array of the lists: the same items, at the positions of the
// array of lane `member`.
struct within_array {
  list_place own;
  unsigned mask, member;

  template <class T, class Integer>
  GRIDFOLD_DEVICE pointer_source<T> operator()(const list_source<T, Integer>& source) const {
    return {detail::shuffle(mask, source.pointers[own.array] - own.origin, member)};
  }
};

// Calls take(sharers, piece, begin, count) for each piece of the range that falls to this thread's sharers. A range
// that is not listed is one piece for all the readers. The group has counted the range.
template <class Group, class Lanes, class Range, class Take>
GRIDFOLD_DEVICE void each_piece([[maybe_unused]] const Group& group, const readers<Lanes>& all,
                                [[maybe_unused]] sharing how, const Range& whole, int64_t total, const Take& take) {
  if constexpr (!is_listed<Range>) {
    take(all, whole, int64_t{0}, total);
  } else {
    const Lanes& lanes = all.lanes;
    const auto list = detail::first_list(whole.count);
    const int rank = how == sharing::scopes ? all.scope_rank : static_cast<int>(lanes.rank());
    const int size = how == sharing::scopes ? all.scope_size : static_cast<int>(lanes.size());
    const int64_t lead = how == sharing::teams ? tuning::team_lead_items
                                               : (how == sharing::warps ? warp_size : size) * tuning::array_lead_items;
    const int64_t length = total + list.arrays * lead;
    const int64_t from = share_start(length, all.rank - rank, all.size);
    const int64_t to = share_start(length, all.rank - rank + size, all.size);

    GRIDFOLD_NO_UNROLL
    for (list_place at = detail::approach(lanes, list, detail::parts_of_list(group, list.arrays), lead, from);
         at.array < list.arrays && at.origin + at.array * lead < to; at.array += static_cast<int>(lanes.size())) {
      const int array = at.array + static_cast<int>(lanes.rank());
      const int64_t count = list.count_at(array);
      const list_place own{min_of(array, list.arrays - 1), at.origin + detail::sum_before(lanes, count)};
      at.origin = shuffle(lanes.mask(), own.origin + count, bit_width(lanes.mask()) - 1);
      const auto cut_at = [&](int64_t place) {
        const int64_t offset = max_of<int64_t>(place - own.origin - (array + 1) * lead, 0);
        return offset >= count ? count : offset & -tuning::piece_alignment;
      };
      const int64_t own_begin = own.origin + cut_at(from), own_count = cut_at(to) - cut_at(from);

      using source = decltype(detail::map_sources(whole.source, within_array{}));
      using piece = range<source, int64_t, typename Range::stage_type>;
      constexpr unsigned lane_items = chunk_format<piece>::items * chunk_format<piece>::batch;
      const auto take_round = [&](const team_turn& team) {
        const source arrays = detail::map_sources(whole.source, within_array{own, lanes.mask(), team.member});
        const int64_t begin = shuffle(lanes.mask(), own_begin, team.member);
        const int64_t items = shuffle(lanes.mask(), own_count, team.member);
        const int sharers = team.log2 < warp_size_log2 ? 1 << team.log2 : size,
                  sharer = team.log2 < warp_size_log2 ? rank & (sharers - 1) : rank;
        if (team.works)
          take(readers<Lanes>{sharer, sharers, sharer, sharers, lanes}, piece{arrays, total, whole.stage}, begin,
               items);
      };
      detail::each_team_round(lanes, own_count > 0, own_count, how == sharing::teams ? 0 : warp_size_log2, lane_items,
                              take_round);
    }
  }
}

// This thread's state for a listed range. Folding those in rank order gives the total.
template <class Group, class Lanes, class Range, class R>
GRIDFOLD_DEVICE state_t<R> fold_listed(const Group& group, const readers<Lanes>& all, const Range& whole,
                                       const R& reducer, int64_t total) {
  running_total<R> running(select(total == 0, detail::empty_state(reducer), reducer.identity()));
  detail::each_piece(group, all, R::commutative ? sharing::teams : sharing::warps, whole, total,
                     [&](const readers<Lanes>& sharers, const auto& piece, int64_t begin, int64_t count) {
                       state_t<R> own = detail::fold_range<unsigned>(sharers, piece, reducer, begin, count, begin);
                       if constexpr (!R::commutative)
                         own = select(sharers.rank == 0, detail::warp_fold(sharers.lanes, reducer, own),
                                      reducer.identity());
                       running.settle();
                       running.recent = reducer.combine(running.recent, own);
                     });
  return running.total();
}

} // namespace gridfold::detail
