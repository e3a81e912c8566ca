// A table of states with a row for each block, and the fold of its columns.
#pragma once

#include <gridfold/group/exchange/gather.cuh>
#include <gridfold/input/access.cuh>

namespace gridfold::detail {

// Folds a *packet*: the states of consecutive columns that move together. A built-in's small states fill 16 bytes, and
// whatever pads the last packet does them no harm. Any other state is a packet by itself.
template <class R>
struct packet_reducer : reducer_defaults {
  static constexpr int state_words = word_count<state_t<R>>;
  static constexpr int columns = R::symmetric && state_words <= 2 ? 4 / state_words : 1;
  static constexpr int words = columns * state_words;
  static constexpr bool commutative = R::commutative;
  using state = pack<state_t<R>, columns>;

  const R& inner;

  [[nodiscard]] GRIDFOLD_DEVICE state identity() const {
    return make_pack<columns>([&](int) { return inner.identity(); });
  }
  [[nodiscard]] GRIDFOLD_DEVICE state combine(const state& left, const state& right) const {
    return make_pack<columns>([&](int k) { return inner.combine(left[k], right[k]); });
  }
  // The first lane of a whole warp gets the totals.
  [[nodiscard]] GRIDFOLD_DEVICE state fold_lanes(const state& own) const {
    return make_pack<columns>([&](int k) { return detail::fold_to_first_lane(full_warp{}, inner, own[k]); });
  }
  GRIDFOLD_DEVICE static unsigned packets_for(unsigned count) { return (count + columns - 1) / columns; }
};
template <class R>
using packet_t = state_t<packet_reducer<R>>;

// A block's row. word_at(k) is word k of the table, and each aligned four of those are one vector.
template <class R, class WordAt>
struct table_row {
  using packets = packet_reducer<R>;

  WordAt word_at;
  unsigned start; // a multiple of a packet's words

  [[nodiscard]] GRIDFOLD_DEVICE words_of<packet_t<R>> load(unsigned packet) const {
    using unit = unit_of<packet_t<R>>;
    return detail::bit_cast<words_of<packet_t<R>>>(make_pack<packets::words / word_count<unit>>([&](int k) {
      return reinterpret_cast<const unit&>(word_at(start + packet * packets::words + k * word_count<unit>));
    }));
  }

  GRIDFOLD_DEVICE void store(unsigned packet, const packet_t<R>& states) const {
    put(start + packet * packets::words, states);
  }

  // Those of the states for the columns from `first` that lie from 0 up to `count`, which is whole packets unless the
  // vector ends there.
  template <int Run>
  GRIDFOLD_DEVICE void store_run(int first, unsigned count, const pack<state_t<R>, Run>& states) const {
    constexpr int columns = packets::columns;
    if constexpr (Run % columns == 0) {
      if (GRIDFOLD_LIKELY(first % columns == 0)) {
        GRIDFOLD_UNROLL
        for (int k = 0; k < Run; k += columns) {
          const auto column = static_cast<unsigned>(first + k);
          if (column < count) store(column / columns, make_pack<columns>([&](int j) { return states[k + j]; }));
        }
        return;
      }
    }
    GRIDFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      const auto column = static_cast<unsigned>(first + k);
      if (column < count) put(start + column * packets::state_words, states[k]);
    }
  }

 private:
  template <class T>
  using unit_of = access_unit<common_alignment(sizeof(words_of<T>))>;

  template <class T>
  GRIDFOLD_DEVICE void put(unsigned at, const T& value) const {
    using unit = unit_of<T>;
    const auto units = detail::bit_cast<pack<unit, word_count<T> / word_count<unit>>>(detail::to_words(value));
    GRIDFOLD_UNROLL
    for (int k = 0; k < units.size; ++k) {
      wide_run<unit, 1>{{units[k]}}.store(reinterpret_cast<unit*>(&word_at(at + k * word_count<unit>)));
    }
  }
};

template <class R, class WordAt>
GRIDFOLD_DEVICE table_row<R, WordAt> row_at(const WordAt& word_at, unsigned start) {
  return {word_at, start};
}

// The packets from `first` up to `end`.
struct packet_span {
  unsigned first, end;

  // The part of block `index` of `count`.
  [[nodiscard]] GRIDFOLD_DEVICE packet_span part(unsigned index, unsigned count) const {
    const unsigned each = divide_up(end - first, count);
    return {first + index * each, min_of(first + (index + 1) * each, end)};
  }
};

struct packet_shares_buffer;

// For a block of whole warps that has several for each packet: they share its rows.
template <int Batch, class R, class RowOf, class Take>
GRIDFOLD_DEVICE void fold_few_packets(const packet_reducer<R>& packets, unsigned rows, packet_span span,
                                      const RowOf& row_of, const Take& take) {
  auto* shares = block_scope::scratch<packet_shares_buffer, packet_t<R>, max_block_warps>();
  const unsigned warps = warp_count(block_scope{}) / (span.end - span.first), warp = block_scope::rank() / warp_size;
  const unsigned packet = span.first + warp / warps, share = block_scope::rank() % (warps * warp_size);
  const packet_t<R> own = detail::gather<Batch>(share, warps * warp_size, packets, packet < span.end ? rows : 0,
                                                [&](unsigned row) { return row_of(row).load(packet); });
  __syncwarp();
  packet_t<R> totals = packets.fold_lanes(own);
  if (share % warp_size == 0) shares[warp] = totals;
  block_scope::sync(); // the warps' shares are written
  if (!all_of(share == 0, packet < span.end)) return;
  GRIDFOLD_NO_UNROLL
  for (unsigned k = 1; k < warps; ++k) totals = packets.combine(totals, shares[warp + k]);
  take(packet, totals);
}

// A block folds these packets in the order of the rows, and calls take(packet, totals) in one thread for each. Up to
// MostLanes lanes share a packet's rows: as many as keep the block's whole warps busy.
template <unsigned MostLanes, class R, class RowOf, class Take>
GRIDFOLD_DEVICE void fold_packets(const R& reducer, unsigned rows, packet_span span, const RowOf& row_of,
                                  const Take& take) {
  using packets = packet_reducer<R>;
  constexpr int batch = clamp(tuning::words_in_flight / packets::words, 1, MostLanes > 1 ? 5 : 4);
  const unsigned count = opaque(span.end - min_of(span.first, span.end));
  if constexpr (MostLanes > 1 && packets::words <= 4) {
    if (all_of(rows > batch * warp_size, in_range(count, 1, block_scope::size() / (2 * warp_size)),
               block_scope::size() >= 2 * warp_size, has_whole_warps(block_scope{})))
      return detail::fold_few_packets<batch>(packets{{}, reducer}, rows, span, row_of, take);
  }
  const unsigned threads = MostLanes > 1 && block_scope::size() >= warp_size
                               ? block_scope::size() / warp_size * warp_size
                               : block_scope::size();
  unsigned sharers = threads >= warp_size ? MostLanes : 1;
  while (sharers > 1 && count * sharers > threads) sharers /= 2;
  // Neighbouring lanes take neighbouring packets, so a packet's sharers are `apart`.
  const unsigned apart = MostLanes / sharers, lane = block_scope::rank() % MostLanes;
  const unsigned share = lane >> highest_bit(apart);
  if (block_scope::rank() >= threads) return;

  GRIDFOLD_NO_UNROLL
  for (unsigned first = block_scope::rank() / MostLanes * apart; first < count;
       first += threads >> highest_bit(sharers)) {
    const unsigned own = first + (lane & (apart - 1));
    packet_t<R> totals = detail::gather<batch>(share, sharers, packets{{}, reducer}, own < count ? rows : 0,
                                               [&](unsigned row) { return row_of(row).load(span.first + own); });
    if (sharers == warp_size) {
      __syncwarp();
      totals = packets{{}, reducer}.fold_lanes(totals);
    } else {
      GRIDFOLD_NO_UNROLL
      for (unsigned distance = apart; distance < MostLanes; distance *= 2)
        totals = packets{{}, reducer}.combine(totals, shuffle_xor(all_lanes, totals, static_cast<int>(distance)));
    }
    if (all_of(share == 0, own < count)) take(span.first + own, totals);
  }
}

} // namespace gridfold::detail
