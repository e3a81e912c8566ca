// A table of totals in shared memory, which any lanes of one warp can fold.
//
// A state of like leaves, such as an array of sums, is *spread*: each leaf is an element with a column of its own, and
// no thread holds more than one. Any other state is a single element.
#pragma once

#include <gridfold/group/scope.cuh>
#include <gridfold/group/warp_fold.cuh>

namespace gridfold::detail {

template <class R>
struct like_first_leaf {
  template <class Leaf>
  using test = cuda::std::is_same<Leaf, first_leaf_t<R>>;
};

template <class R, class Leaf = first_leaf_t<R>>
inline constexpr bool is_spread = !is_leaf<R> && every_leaf<like_first_leaf<R>::template test, R> && Leaf::symmetric &&
                                  !Leaf::has_own_folds && cuda::std::is_empty_v<Leaf>;

template <class R, class Element = cuda::std::conditional_t<is_spread<R>, first_leaf_t<R>, R>>
class totals_table {
  using element = state_t<Element>;
  static constexpr size_t element_bytes = sizeof(words_of<element>);
  struct alignas(min_of<size_t>(element_bytes & (0 - element_bytes), 16)) stored {
    words_of<element> words;
  };

 public:
  static constexpr unsigned width = is_spread<R> ? sum_over_leaves<counts_once, R>() : 1;

  // Rows rows, in the scope's buffer for Use.
  template <class Use, int Rows, class Scope>
  GRIDFOLD_DEVICE static totals_table in(const Scope& scope) {
    return totals_table(scope.template scratch<Use, stored, Rows * width>());
  }

  [[nodiscard]] GRIDFOLD_DEVICE uint32_t word_at(unsigned k) const {
    return reinterpret_cast<const uint32_t*>(elements_)[k];
  }

  // Writes N words from word `first` of the table, which is a multiple of N.
  template <int N>
  GRIDFOLD_DEVICE void set_words(unsigned first, const pack<uint32_t, N>& words) const {
    *reinterpret_cast<pack<uint4, N / 4>*>(reinterpret_cast<uint32_t*>(elements_) + first) =
        detail::bit_cast<pack<uint4, N / 4>>(words);
  }

  // A whole warp folds its lanes' states into a row. As a tile it does without the tensor cores, whose products of
  // several values would take more registers.
  GRIDFOLD_DEVICE void fold_into(unsigned row, full_warp, const R& reducer, const state_t<R>& own) const {
    detail::fold_each(
        cuda::std::conditional_t<(width > 2), tile_lanes<warp_size>, full_warp>{}, element_reducer(reducer),
        detail::bit_cast<pack<element, width>>(own),
        [&](unsigned k, const element& total) { set(row * width + k, total); }, block_scope::rank() % warp_size);
  }

  // The same for all the lanes that a warp has left.
  GRIDFOLD_DEVICE void fold_into(unsigned row, some_lanes lanes, const R& reducer, const state_t<R>& own) const {
    const auto values = detail::bit_cast<pack<element, width>>(own);
    constexpr unsigned together = clamp<unsigned>(tuning::max_butterfly_bytes / element_bytes, 1, width);
    GRIDFOLD_UNROLL
    for (unsigned first = 0; first < width; first += together) { // a few at a time, which spares registers
      auto totals = make_pack<together>([&](int k) { return values[min_of(first + k, width - 1)]; });
      if constexpr (uses_redux<Element>) {
        totals = make_pack<together>([&](int k) { return fold_by_redux<Element>(lanes.mask(), totals[k]); });
      } else {
        // In each step, every other lane that is left takes the next one's totals.
        unsigned later = opaque(lanes.mask()) & (~1U << lane_id());
        GRIDFOLD_NO_UNROLL
        for (unsigned place = lanes.rank(); __any_sync(all_lanes, later != 0) != 0; place /= 2) {
          const auto others = shuffle(all_lanes, totals, lowest_bit(later));
          if (place % 2 != 0) later = 0;
          if (later != 0)
            totals = make_pack<together>([&](int k) { return element_reducer(reducer).combine(totals[k], others[k]); });
          later &= __ballot_sync(all_lanes, place % 2 == 0);
        }
      }
      GRIDFOLD_UNROLL
      for (unsigned k = 0; k < together; ++k) {
        if (first + k < width && lanes.rank() == 0) set(row * width + first + k, totals[k]);
      }
    }
  }

  // Element k, counted from the start of the first row.
  [[nodiscard]] GRIDFOLD_DEVICE element at(unsigned k) const { return detail::bit_cast<element>(elements_[k]); }
  GRIDFOLD_DEVICE void set(unsigned k, const element& value) const { elements_[k] = {detail::to_words(value)}; }

  // Folds up to 32 rows in order, and calls take(k, total) in some lane for each element.
  template <class Take>
  GRIDFOLD_DEVICE void fold_rows(full_warp lanes, const R& reducer, unsigned rows, const Take& take) const {
    const unsigned lane = block_scope::rank() % warp_size;
    const Element folder = element_reducer(reducer);
    const auto element_in = [&](unsigned row, unsigned column) {
      return select(row < rows, at(row * width + column), folder.identity());
    };
    if constexpr (width == 1 && element_bytes > tuning::max_butterfly_bytes) {
      fold_columns(lanes, reducer, rows, take);
    } else if constexpr (width == 1 || (uses_redux<Element> && width <= tuning::max_redux_elements)) {
      detail::fold_each(lanes, folder, make_pack<width>([&](int k) { return element_in(lane, k); }), take, lane);
    } else { // the lanes that are `apart` share a column
      constexpr unsigned apart = width > 16 ? 32 : width > 8 ? 16 : width > 4 ? 8 : width > 2 ? 4 : 2;
      constexpr unsigned sharers = warp_size / apart, batch = min_of(width > 16 ? 8U : 4U, apart);
      GRIDFOLD_NO_UNROLL
      for (unsigned first = 0; first < width; first += apart) {
        const unsigned column = first + lane % apart;
        element total = folder.identity();
        GRIDFOLD_NO_UNROLL
        for (unsigned row = 0; row < rows; row += batch * sharers) {
          total = folder.combine(total, detail::fold_tree<batch>(folder, [&](int k) {
                                   return element_in(row + k * sharers + lane / apart, min_of(column, width - 1));
                                 }));
        }
        total = detail::fold_by_butterfly<apart, warp_size>(all_lanes, folder, total);
        if (all_of(lane < apart, column < width)) take(column, total);
      }
    }
  }

  // The same for up to 64 rows. The result does not depend on which lanes there are.
  template <class Take>
  GRIDFOLD_DEVICE void fold_rows(live_lanes lanes, const R& reducer, unsigned rows, const Take& take) const {
    fold_columns(lanes, reducer, rows, take);
  }

  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> first_row() const {
    return detail::bit_cast<state_t<R>>(*reinterpret_cast<const pack<stored, width>*>(elements_));
  }

 private:
  GRIDFOLD_DEVICE explicit totals_table(stored* first) : elements_(first) {}

  GRIDFOLD_DEVICE static Element element_reducer([[maybe_unused]] const R& reducer) {
    if constexpr (is_spread<R>) {
      return {};
    } else {
      return reducer;
    }
  }

  // The total of `count` elements that are Apart, or of the first fan_in of them.
  template <unsigned Apart>
  GRIDFOLD_DEVICE static element fold_run(const R& reducer, const stored* first, unsigned count) {
    constexpr unsigned step = max_of<unsigned>(tuning::max_raked_bytes / element_bytes, 1); // more would take registers
    auto total = detail::bit_cast<element>(*first);
    GRIDFOLD_NO_UNROLL
    for (unsigned from = 1; from < min_of(count, fan_in); from += step) {
      GRIDFOLD_UNROLL
      for (unsigned k = 0; k < step; ++k) {
        if (from + k < min_of(count, fan_in))
          total = element_reducer(reducer).combine(total, detail::bit_cast<element>(first[(from + k) * Apart]));
      }
    }
    return total;
  }

  template <class Lanes, class Take>
  GRIDFOLD_DEVICE void fold_columns(const Lanes& lanes, const R& reducer, unsigned rows, const Take& take) const {
    const unsigned runs = (rows + fan_in - 1) / fan_in;
    GRIDFOLD_NO_UNROLL
    for (unsigned task = lanes.rank(); task < runs * width; task += lanes.size()) {
      const unsigned row = task / width * fan_in, first = row * width + task % width;
      set(first, fold_run<width>(reducer, elements_ + first, rows - row));
    }
    __syncwarp(lanes.mask()); // each run's total is in its first row
    GRIDFOLD_NO_UNROLL
    for (unsigned k = lanes.rank(); k < width; k += lanes.size())
      take(k, fold_run<fan_in * width>(reducer, elements_ + k, runs));
  }

  static constexpr unsigned fan_in = 8;
  stored* elements_;
};

} // namespace gridfold::detail
