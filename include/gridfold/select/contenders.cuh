// What a thread brings to top_k at one time: up to 32 items in a few runs, compared by ordered keys.
//
// Nearly every item loses, so each run is judged by its best value first. That and the run's first and last index
// bound the key of its best item from above and below, with no search for where that item lies.
#pragma once

#include <gridfold/arch/warp.cuh>
#include <gridfold/input/access.cuh>
#include <gridfold/operators/radix_key.cuh>
#include <gridfold/operators/runs.cuh>

namespace gridfold::detail {

template <int Words>
GRIDFOLD_DEVICE bool is_below(const pack<uint32_t, Words>& a, const pack<uint32_t, Words>& b) {
  const auto pair = [](const pack<uint32_t, Words>& key, int k) { return uint64_t{key[k + 1]} << 32 | key[k]; };
  bool below = Words % 2 != 0 && a[0] < b[0];
  GRIDFOLD_UNROLL
  for (int k = Words % 2; k < Words; k += 2) {
    below = static_cast<bool>(unsigned{pair(a, k) < pair(b, k)} | unsigned{all_of(pair(a, k) == pair(b, k), below)});
  }
  return below;
}

// The order of top_k. NaN ranks above every number, so it comes first among the largest and last among the smallest.
template <class Item, class Position, wanted Wanted>
struct top_order : arg_reducer<Item, Position, Wanted> {
  static constexpr nans nan_rule = Wanted == wanted::largest ? nans::win : nans::lose;
};

// The keys of a top_order R. The zero key stands for no item, and every item's is above it.
template <class R>
struct ranking {
  using key = state_t<typename radix_keys<R>::reducer>;

  GRIDFOLD_DEVICE static key key_of(typename R::value_type value, int64_t index) {
    return radix_keys<R>::encode(R::make(value, index));
  }
  GRIDFOLD_DEVICE static typename R::result result_of(const key& found) {
    return R::finish(select(is_below(key{}, found), radix_keys<R>::decode(found), R::identity()));
  }
};

template <class Key>
GRIDFOLD_DEVICE Key larger_of(const Key& a, const Key& b) {
  return radix_key_reducer<Key::size>::combine(a, b);
}

// Whether to raise a threshold first, when `passing` of `threads` threads have an item above it.
GRIDFOLD_DEVICE bool too_many_pass(unsigned passing, unsigned threads, unsigned k) {
  return passing >= k && passing > min_of(k + k / 2, threads - 1);
}

// The runs of Run items that make one set of contenders. With more, 1024 threads would not have the registers.
template <class R, int Run>
inline constexpr int contending_runs =
    max_of((R::keeps_own_index ? 8 : (sizeof(typename R::number) > 4 ? 6 : 32)) / Run, 1);

// position_of(k) gives the position of item k, and rises within a run.
template <class R, int Runs, int Run, class PositionOf>
class contenders {
  using number = typename R::number;
  using value = typename R::value_type;
  using key = typename ranking<R>::key;

 public:
  static constexpr int count = Runs * Run;

  // fill(put) calls put(k, item) for each item that exists. It may be an optional.
  template <class Fill>
  GRIDFOLD_DEVICE contenders(const Fill& fill, const PositionOf& position_of) : position_of_(position_of) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < count; ++k) {
      numbers_.set(k, narrow<number>(extremum_reducer<number, R::want, R::nan_rule>::identity()));
    }
    fill([&](int k, const auto& item) {
      if (detail::is_present(item)) put(k, detail::present(item));
    });
    GRIDFOLD_UNROLL
    for (int run = 0; run < Runs; ++run) {
      best_[run] = widen(numbers_[run * Run]);
      GRIDFOLD_UNROLL
      for (int k = 1; k < Run; ++k) {
        best_[run] = extreme_of<R::want, R::nan_rule>(best_[run], widen(numbers_[run * Run + k]));
      }
    }
  }

  // A key that one of the items reaches, or zero.
  [[nodiscard]] GRIDFOLD_DEVICE key assured() const {
    value best = best_[Runs - 1];
    int leader = -1;
    GRIDFOLD_UNROLL
    for (int run = Runs - 1; run >= 0; --run) { // any run would do, but the earliest of equals has the highest key
      const bool leads = all_of((present_ >> run * Run & run_bits) != 0,
                                leader < 0 || is_nan(R::nan_rule == nans::win ? best_[run] : best) ||
                                    beats_or_ties<R::want>(best_[run], best));
      best = leads ? best_[run] : best;
      leader = leads ? run : leader;
    }
    return select(leader >= 0, ranking<R>::key_of(best, index_bound<wanted::largest>(leader)), key{});
  }

  // A bit for each item that may reach the threshold.
  [[nodiscard]] GRIDFOLD_DEVICE uint32_t reaching(const key& threshold) const {
    const value least = radix_keys<R>::decode(threshold).value;
    uint32_t bits = 0;
    GRIDFOLD_UNROLL
    for (int run = 0; run < Runs; ++run) {
      if (beats<R::want>(least, best_[run])) continue;
      key limit = ranking<R>::key_of(best_[run], index_bound<wanted::smallest>(run));
      limit[0] |= 1; // the item there may be -0
      if (is_below(limit, threshold)) continue;
      // Unpacked ahead of the caller's loop, the numbers would take a register each.
      const item_run<number, count> numbers{make_pack<size_of<decltype(numbers_.words)>>([&](int k) {
        return sizeof(number) < 4 && k * 4 / (Run * sizeof(number)) == run ? opaque(numbers_.words[k])
                                                                           : numbers_.words[k];
      })};
      GRIDFOLD_UNROLL
      for (int k = run * Run; k < (run + 1) * Run; ++k) {
        bits |= beats<R::want>(least, widen(numbers[k])) ? 0 : 1U << k;
      }
    }
    return bits & present_;
  }

  [[nodiscard]] GRIDFOLD_DEVICE key key_at(unsigned k) const {
    int64_t index = 0;
    if constexpr (R::keeps_own_index) {
      index = detail::pick<count>(k, [&](int j) { return indices_[j]; });
    } else {
      index = position_of_(static_cast<int>(k));
    }
    if constexpr (sizeof(number) >= 4) {
      return ranking<R>::key_of(detail::pick<count>(k, [&](int j) { return numbers_[j]; }), index);
    } else {
      constexpr unsigned per_word = 4 / sizeof(number);
      const uint32_t word =
          detail::pick<size_of<decltype(numbers_.words)>>(k / per_word, [&](int j) { return numbers_.words[j]; });
      return ranking<R>::key_of(widen(detail::bit_cast<number>(word >> k % per_word * (32 / per_word))), index);
    }
  }

 private:
  static constexpr uint32_t run_bits = (1U << Run) - 1;

  template <class Item>
  GRIDFOLD_DEVICE void put(int k, const Item& item) {
    if constexpr (R::keeps_own_index) {
      if (item.index < 0) return;
      numbers_.set(k, item.value);
      indices_[k] = item.index;
    } else {
      numbers_.set(k, item);
    }
    present_ |= 1U << k;
  }

  // No index in the run is more extreme.
  template <wanted Wanted>
  [[nodiscard]] GRIDFOLD_DEVICE int64_t index_bound(int run) const {
    if constexpr (R::keeps_own_index) {
      const auto bound_of = [&](int each) {
        int64_t bound = indices_[each * Run];
        GRIDFOLD_UNROLL
        for (int k = 1; k < Run; ++k) {
          bound = extreme_of<Wanted, nans::win>(bound, indices_[each * Run + k]);
        }
        return bound;
      };
      return detail::pick<Runs>(run, bound_of);
    } else {
      return position_of_(run * Run + (Wanted == wanted::largest ? Run - 1 : 0));
    }
  }

  PositionOf position_of_;
  item_run<number, count> numbers_{}; // an absent item is the last in the order
  pack<int64_t, R::keeps_own_index ? count : 1> indices_{};
  pack<value, Runs> best_{};
  uint32_t present_ = 0;
};

template <class R, int Runs, int Run, class Fill, class PositionOf>
GRIDFOLD_DEVICE contenders<R, Runs, Run, PositionOf> make_contenders(const Fill& fill, const PositionOf& position_of) {
  return {fill, position_of};
}

} // namespace gridfold::detail
