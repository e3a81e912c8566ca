// Adds a run of consecutive items to one thread's state. This is the inner loop of every range, and at memory speed
// an H100 has only about four instructions to spend on each byte.
#pragma once

#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/extrema.cuh>
#include <gridfold/operators/unwrapped.cuh>

namespace gridfold::detail {

// The same as extremum_reducer::combine, in one instruction where there is one.
template <wanted Wanted, nans Nans, class T>
GRIDFOLD_DEVICE T extreme_of(T a, T b) {
  if constexpr (has_float_extrema && cuda::std::is_same_v<T, float>) {
    return native_extremum<Wanted, Nans>(a, b);
  } else {
    return extremum_reducer<T, Wanted, Nans>::combine(a, b);
  }
}

template <class R>
GRIDFOLD_DEVICE state_t<R> fast_combine(const R& reducer, const state_t<R>& left, const state_t<R>& right) {
  if constexpr (R::kind == family::extremum) {
    return extreme_of<R::want, R::nan_rule>(left, right);
  } else {
    return reducer.combine(left, right);
  }
}

template <class R, int N>
GRIDFOLD_DEVICE state_t<R> absorb_states(const R& reducer, state_t<R> state, const pack<state_t<R>, N>& later) {
  if constexpr (R::kind == family::extremum) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; ++k) state = detail::fast_combine(reducer, state, later[k]);
    return state;
  } else {
    return reducer.combine(state, detail::fold_tree<N>(reducer, [&](int k) { return later[k]; }));
  }
}

template <class R, class Run>
inline constexpr bool seeks_best = false;
template <class R, class Item, int N>
inline constexpr bool seeks_best<R, pack<Item, N>> = R::kind == family::arg_extremum && is_number<Item> && N > 1;

// For an arg reducer: a run and its best value. The search for that value's position is left until it has won.
template <class R, class Run>
class best_run {
  using value = typename R::value_type;

 public:
  GRIDFOLD_DEVICE best_run(const Run& items, int start) : items_(items), best_(widen(items[0])), start_(start) {
    GRIDFOLD_UNROLL
    for (int k = 1; k < Run::size; ++k) {
      best_ = extreme_of<R::want, nans::win>(best_, widen(items[k]));
    }
  }

  GRIDFOLD_DEVICE void challenge(bool exists, const best_run& later) {
    const bool wins = all_of(exists, later.improves_on(best_));
    items_ = select(wins, later.items_, items_);
    best_ = wins ? later.best_ : best_;
    start_ = wins ? later.start_ : start_;
  }

  // The state followed by this run, whose start counts from `position`.
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> after(const state_t<R>& state, int64_t position) const {
    if (!improves_on(state.value) && state.index() >= 0) return state;
    int offset = Run::size - 1;
    value found = widen(items_[offset]); // equal to the best, but a zero may have the other sign
    GRIDFOLD_UNROLL
    for (int k = Run::size - 2; k >= 0; --k) {
      const value each = widen(items_[k]);
      if (ties(each, best_) || is_nan(each)) {
        offset = k;
        found = each;
      }
    }
    return R::make(is_float<value> ? found : best_, position + (start_ + offset));
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE bool improves_on(value earlier) const {
    return all_of(!is_nan(earlier), !beats_or_ties<R::want>(earlier, best_));
  }

  Run items_;
  value best_;
  int start_;
};

template <class R, class Item>
inline constexpr bool sums_in_64_bits = false;
template <class Item, class Result>
inline constexpr bool sums_in_64_bits<arithmetic_reducer<Item, arithmetic::add, Result>, Item> = sizeof(Result) == 8;

// The sum of a run's floats. Unlike combine(), its adds may fuse with the multiplies that made the items. No other lane
// sees those products, so the lanes still agree. Short chains fuse nearly every add, and round little more than a tree.
template <class R, class Item, int N>
GRIDFOLD_DEVICE state_t<R> sum_of_run(const R& reducer, const pack<Item, N>& items) {
  constexpr int chain = 8;
  return detail::fold_tree<(N + chain - 1) / chain>(reducer, [&](int part) {
    state_t<R> total = detail::lift(reducer, items[part * chain], 0);
    GRIDFOLD_UNROLL
    for (int k = part * chain + 1; k < min_of((part + 1) * chain, N); ++k) {
      total += detail::lift(reducer, items[k], 0);
    }
    return total;
  });
}

// What the reducer at a place sees of a run.
template <class Place, class Item, int N>
GRIDFOLD_DEVICE auto run_at(Place place, const pack<Item, N>& items) {
  return make_pack<N>([&](int k) { return place.item(items[k]); });
}

// The state followed by the items, the first of which stands at `position`. Unless there is just one, they all come
// after the state's. If they are Computed, they may be products.
template <bool Computed = false, class R, class Item, int N>
GRIDFOLD_DEVICE state_t<R> absorb(const R& reducer, state_t<R> state, const pack<Item, N>& items, int64_t position) {
  if constexpr (R::takes_runs) {
    return reducer.absorb_run(state, items);
  } else if constexpr (seeks_best<R, pack<Item, N>>) {
    return best_run<R, pack<Item, N>>(items, 0).after(state, position);
  } else if constexpr (is_integer<Item> && sizeof(Item) == 1 && N % 4 == 0 &&
                       cuda::std::is_same_v<R, plain_sum<Item>>) {
    const auto words = detail::to_words(items);
    GRIDFOLD_UNROLL
    for (int k = 0; k < N / 4; ++k) { // four bytes in one instruction
      using four = cuda::std::conditional_t<cuda::std::is_signed_v<Item>, int, unsigned>;
      state = static_cast<int>(__dp4a(static_cast<four>(words[k]), four{0x01010101}, static_cast<four>(state)));
    }
    return state;
  } else if constexpr (is_integer<Item> && sizeof(Item) < 4 && N > 1 &&
                       sums_in_64_bits<R, Item>) { // a run cannot overflow an int
    return reducer.combine(state, detail::absorb(plain_sum<Item>{}, 0, items, position));
  } else if constexpr (is_integer<Item> && sizeof(Item) <= 4 && N > 1 && is_unwrapped_sum<R>) { // nor these 64 bits
    using run_sum = arithmetic_reducer<Item, arithmetic::add, long long>;
    return reducer.combine(state, R::of(detail::absorb(run_sum{}, 0, items, position)));
  } else if constexpr (Computed && (is_float_sum<R> || is_double_sum<R>) && N > 1) {
    return reducer.combine(state, detail::sum_of_run(reducer, items));
  } else if constexpr (R::kind == family::extremum && has_float_extrema && is_half<Item> && N % 2 == 0) {
    const auto pairs = detail::to_words(items);
    uint32_t best = pairs[0];
    GRIDFOLD_UNROLL
    for (int k = 1; k < N / 2; ++k) {
      best = native_extrema<R::want, R::nan_rule, Item>(best, pairs[k]);
    }
    state = detail::fast_combine(reducer, state, reducer.lift(detail::bit_cast<Item>(best), position));
    return detail::fast_combine(reducer, state, reducer.lift(detail::bit_cast<Item>(best >> 16), position));
  } else if constexpr (R::kind == family::extremum) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      state = detail::fast_combine(reducer, state, detail::lift(reducer, items[k], position + k));
    }
    return state;
  } else if constexpr (R::has_absorb) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      state = detail::absorb_item(reducer, state, items[k], position + k);
    }
    return state;
  } else if constexpr (!is_leaf<R> && !is_optional<Item>) {
    return detail::state_by_parts<R>([&](auto part) {
      return detail::absorb<Computed>(part.reducer(reducer), part.state(state), detail::run_at(part, items), position);
    });
  } else {
    return reducer.combine(
        state, detail::fold_tree<N>(reducer, [&](int k) { return detail::lift(reducer, items[k], position + k); }));
  }
}

template <class R>
using has_summary = cuda::std::bool_constant<R::has_summary>;

// Whether R is much faster on all of a thread's items at once than on one run after another.
template <class R>
inline constexpr bool summarizes = any_leaf<has_summary, R>;

enum class so_far : unsigned char { no_items, some_items };

// The state followed by up to Items items, at most 1024. runs(take) calls take(run, position, k) as absorb() would be
// called, and may be called again. k is the number of the run's first item, or 0 if items before it may be missing.
template <so_far Before, int Items, class R, class Runs>
GRIDFOLD_DEVICE state_t<R> absorb_runs(const R& reducer, state_t<R> state, const Runs& runs) {
  if constexpr (R::has_summary) {
    const auto visit_first = [&](int most) {
      return [&runs, most](const auto& f) {
        runs([&](const auto& run, int64_t, int first) {
          GRIDFOLD_UNROLL
          for (int k = 0; k < size_of<decltype(run)>; ++k) {
            const bool is_wanted = first + k < most || is_optional<cuda::std::decay_t<decltype(run[k])>>;
            if (is_wanted && detail::is_present(run[k])) f(detail::present(run[k]));
          }
        });
      };
    };
    const state_t<R> own = R::summarize(visit_first(Items), visit_first((Items + 3) / 4));
    return Before == so_far::no_items ? own : reducer.combine(state, own);
  } else if constexpr (summarizes<R>) {
    return detail::state_by_parts<R>([&](auto part) {
      return detail::absorb_runs<Before, Items>(part.reducer(reducer), part.state(state), [&](const auto& take) {
        runs([&](const auto& run, int64_t position, int k) { take(detail::run_at(part, run), position, k); });
      });
    });
  } else {
    runs([&](const auto& run, int64_t position, int) { state = detail::absorb(reducer, state, run, position); });
    return state;
  }
}

// The state followed by those of N runs for which exists(k), which holds up to some k. Run k stands at position + k *
// step, and run_of(k) is called once to get it, since a range's callables may run only once, unless the runs are Plain.
template <int N, bool Plain = false, class R, class Step, class Exists, class RunOf>
GRIDFOLD_DEVICE state_t<R> absorb_spaced(const R& reducer, state_t<R> state, int64_t position, Step step,
                                         const Exists& exists, const RunOf& run_of) {
  using run = decltype(run_of(0));
  if constexpr (summarizes<R> && N * run::size > 1) {
    pack<words_of<run>, N> kept{};
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (!Plain && exists(k)) kept[k] = detail::to_words(run_of(k));
    }
    return detail::absorb_runs<so_far::some_items, N * run::size>(reducer, state, [&](const auto& take) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < N; ++k) {
        if (exists(k)) take(Plain ? run_of(k) : detail::bit_cast<run>(kept[k]), position + k * step, k * run::size);
      }
    });
  } else {
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (exists(k)) state = detail::absorb<!Plain>(reducer, state, run_of(k), position + k * step);
    }
    return state;
  }
}

} // namespace gridfold::detail
