// A table of states with a row for each block, and the fold of its columns.
#pragma once

#include <gridfold/exchange/gather.cuh>
#include <gridfold/ranges/access.cuh>

namespace gridfold::detail {

// Folds a *cell*: the states of consecutive columns that move together. A built-in's small states fill 16 bytes, and
// whatever pads the last cell does them no harm. Any other state is a cell by itself.
template <class R>
struct cell_reducer : reducer_defaults {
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
  GRIDFOLD_DEVICE static unsigned cells_for(unsigned count) { return (count + columns - 1) / columns; }
};
template <class R>
using cell_t = state_t<cell_reducer<R>>;

// A block's row. word_at(k) is word k of the table, and each aligned four of those are one vector.
template <class R, class WordAt>
struct table_row {
  using cells = cell_reducer<R>;

  WordAt word_at;
  unsigned start; // a multiple of a cell's words

  [[nodiscard]] GRIDFOLD_DEVICE words_of<cell_t<R>> load(unsigned cell) const {
    using unit = unit_of<cell_t<R>>;
    return detail::bit_cast<words_of<cell_t<R>>>(make_pack<cells::words / word_count<unit>>([&](int k) {
      return reinterpret_cast<const unit&>(word_at(start + cell * cells::words + k * word_count<unit>));
    }));
  }

  GRIDFOLD_DEVICE void store(unsigned cell, const cell_t<R>& states) const { put(start + cell * cells::words, states); }

  // Those of the states for the columns from `first` that lie from 0 up to `count`, which is whole cells unless the
  // vector ends there.
  template <int Run>
  GRIDFOLD_DEVICE void store_run(int first, unsigned count, const pack<state_t<R>, Run>& states) const {
    constexpr int columns = cells::columns;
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
      if (column < count) put(start + column * cells::state_words, states[k]);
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

// The cells from `first` up to `end`.
struct cell_span {
  unsigned first, end;

  // The part of block `index` of `count`.
  [[nodiscard]] GRIDFOLD_DEVICE cell_span part(unsigned index, unsigned count) const {
    const unsigned each = divide_up(end - first, count);
    return {first + index * each, min_of(first + (index + 1) * each, end)};
  }
};

// Who folds one cell of every row. A block of under a warp has only threads.
enum class cell_folder : unsigned char { thread, warp };

// A block folds these cells in the order of the rows, and calls take(cell, totals) in one thread for each.
template <cell_folder Folder, class R, class RowOf, class Take>
GRIDFOLD_DEVICE void fold_cells(const R& reducer, unsigned rows, cell_span span, const RowOf& row_of,
                                const Take& take) {
  using cells = cell_reducer<R>;
  constexpr int batch = clamp(tuning::words_in_flight / cells::words, 1, Folder == cell_folder::warp ? 5 : 4);
  const bool by_warp = Folder == cell_folder::warp && block_scope::size() >= warp_size;
  const unsigned shift = by_warp ? 5 : 0;
  const unsigned folder = block_scope::rank() >> shift, folders = block_scope::size() >> shift;
  const unsigned lane = block_scope::rank() - (folder << shift);
  if (folder >= folders) return; // a short last warp

  GRIDFOLD_NO_UNROLL
  for (unsigned cell = span.first + folder; cell < span.end; cell += folders) {
    cell_t<R> totals = detail::gather<batch>(lane, 1U << shift, cells{{}, reducer}, rows,
                                             [&](unsigned row) { return row_of(row).load(cell); });
    if (by_warp) {
      __syncwarp();
      totals =
          make_pack<cells::columns>([&](int k) { return detail::fold_to_first_lane(full_warp{}, reducer, totals[k]); });
    }
    if (lane == 0) take(cell, totals);
  }
}

} // namespace gridfold::detail
