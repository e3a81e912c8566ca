// The target of an atomic reduction, and where each number of a result goes in it.
//
// A fuse has a tuple of targets, one for each operator. Any other operator is a *run* of one or more like leaves, whose
// target points to the result, or to the first of its numbers, or is an array of a pointer for each element.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/operators/atomic_update.cuh>
#include <gridfold/operators/with_identity.cuh>

namespace gridfold::detail {

template <class T>
struct is_pointer_array : cuda::std::false_type {};
template <class T, size_t N>
struct is_pointer_array<cuda::std::array<T*, N>> : cuda::std::true_type {};
template <class T, size_t N>
struct is_pointer_array<T* [N]> : cuda::std::true_type {};

// What a run's target points to, or void if it is no such target.
template <class Target, class = void>
struct pointee {
  using type = cuda::std::conditional_t<cuda::std::is_pointer_v<cuda::std::decay_t<Target>>,
                                        cuda::std::remove_pointer_t<cuda::std::decay_t<Target>>, void>;
};
template <class Target>
struct pointee<Target, cuda::std::enable_if_t<is_pointer_array<Target>::value>>
    : pointee<cuda::std::decay_t<decltype(cuda::std::declval<Target>()[0])>> {};

// The numbers of an array, a vector or a complex number, however deep. Anything else is one number.
template <class T, class = void>
struct numbers_of {
  using type = T;
  static constexpr int count = 1;
};
template <class T>
struct numbers_of<T, cuda::std::enable_if_t<(elements<T>::count > 0)>> : numbers_of<typename elements<T>::type> {
  static constexpr int count = elements<T>::count * numbers_of<typename elements<T>::type>::count;
};
template <class T>
struct numbers_of<T, cuda::std::enable_if_t<is_complex<T>>> {
  using type = typename complex_traits<T>::part;
  static constexpr int count = 2;
};

// The type that stands for a target where a destination widens an operator with this Result.
template <class Result, class Target, class = void>
struct atomic_destination {
  using type = typename pointee<Target>::type;
};
template <class Result, class Target>
struct atomic_destination<Result, Target, cuda::std::enable_if_t<(elements<Result>::count > 0)>> {
  using number = typename numbers_of<typename pointee<Target>::type>::type;
  using type = cuda::std::conditional_t<
      is_number<number>,
      cuda::std::array<typename atomic_destination<typename elements<Result>::type, number*>::type,
                       elements<Result>::count>,
      void>;
};
template <class... Results, class... Targets>
struct atomic_destination<cuda::std::tuple<Results...>, cuda::std::tuple<Targets...>,
                          cuda::std::enable_if_t<sizeof...(Results) == sizeof...(Targets)>> {
  template <class T>
  using or_none = cuda::std::conditional_t<cuda::std::is_void_v<T>, no_fallback, T>;
  using type = cuda::std::tuple<or_none<typename atomic_destination<Results, cuda::std::decay_t<Targets>>::type>...>;
};

// The run at `place` within a reducer, after First other leaves, and its target.
template <class Place, class Target, int First>
struct target_run {
  static constexpr int first = First;
  using R = reducer_at<Place>;
  using leaf = first_leaf_t<R>;
  using pointed = typename pointee<Target>::type;
  using number = cuda::std::conditional_t<is_leaf<R>, pointed, typename numbers_of<pointed>::type>;
  static constexpr int count = sum_over_leaves<counts_once, R>();
  static constexpr int each = is_leaf<R> ? 1 : numbers_of<pointed>::count; // numbers behind one pointer

  Place place;
  const Target& target;

  GRIDFOLD_HOST_DEVICE static constexpr bool has_shape() {
    if constexpr (is_pointer_array<Target>::value) {
      return !is_leaf<R> && sizeof(Target) / sizeof(void*) * each == count;
    } else {
      return !cuda::std::is_void_v<pointed> && !cuda::std::is_const_v<pointed> &&
             (each == 1 || each == count || each == count / R::repeats);
    }
  }

  // Combines the total of leaf number k into its number.
  template <class Whole>
  GRIDFOLD_DEVICE void update(const Whole& reducer, unsigned k, const state_t<leaf>& total) const {
    number* to = address_of(k);
    if constexpr (alignof(number) < sizeof(number)) {
      if (reinterpret_cast<cuda::std::uintptr_t>(to) % sizeof(number) != 0) {
        fail("gridfold: atomic_reduce needs a target that is aligned to its own size, %lld bytes, but it is at %#llx\n",
             sizeof(number), reinterpret_cast<cuda::std::uintptr_t>(to));
      }
    }
    detail::combine_atomically(detail::first_leaf(place.reducer(reducer)), total, to);
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE number* address_of(unsigned k) const {
    if constexpr (is_pointer_array<Target>::value) {
      return reinterpret_cast<number*>(detail::pick<count / each>(k / each, [&](int j) { return target[j]; })) +
             k % each;
    } else {
      return reinterpret_cast<number*>(const_cast<pointed*>(static_cast<const pointed*>(target))) + k;
    }
  }
};

template <class R, class = void>
inline constexpr bool has_presence = false;
template <class R>
inline constexpr bool has_presence<R, cuda::std::enable_if_t<R::parts::size() == 2>> =
    cuda::std::is_same_v<part_t<1, R>, presence_reducer>;

// How an operator and a target fit, from worst to best.
enum class atomic_fit : unsigned char { no_operator, no_target, fits };

template <class Place, class Target, int First = 0, class Parts = typename reducer_at<Place>::parts>
struct target_walk;

template <class Place, class Target, int First, size_t... K>
struct target_walk<Place, Target, First, cuda::std::index_sequence<K...>> {
  using R = reducer_at<Place>;
  static constexpr bool is_fuse = !is_leaf<R> && is_tuple<typename R::result>;
  template <size_t Part>
  using target_of = typename tuple_part<Part, Target>::type;

  GRIDFOLD_HOST_DEVICE static constexpr atomic_fit fit() {
    if constexpr (has_presence<R>) {
      return target_walk<part_place<Place, 0>, Target>::fit();
    } else if constexpr (is_fuse && !is_tuple<Target>) {
      return atomic_fit::no_target;
    } else if constexpr (is_fuse) {
      atomic_fit worst =
          cuda::std::tuple_size<Target>::value == sizeof...(K) ? atomic_fit::fits : atomic_fit::no_target;
      ((worst = min_of(worst, target_walk<part_place<Place, K>, or_int<target_of<K>>>::fit())), ...);
      return worst;
    } else {
      using run = target_run<Place, Target, First>;
      using leaf = typename run::leaf;
      if constexpr (run::has_shape()) {
        if constexpr (has_atomic<leaf, typename run::number>()) return atomic_fit::fits;
      }
      return has_atomic<leaf, wide_t<typename leaf::result>>() ? atomic_fit::no_target : atomic_fit::no_operator;
    }
  }

  // Calls f with each target_run.
  template <class F>
  GRIDFOLD_DEVICE static void each(Place place, const Target& target, const F& f) {
    if constexpr (has_presence<R>) {
      target_walk<part_place<Place, 0>, Target, First>::each({place, 0}, target, f);
    } else if constexpr (is_fuse) {
      (target_walk<part_place<Place, K>, target_of<K>, First + leaves_before(K)>::each({place, 0},
                                                                                       cuda::std::get<K>(target), f),
       ...);
    } else {
      f(target_run<Place, Target, First>{place, target});
    }
  }

 private:
  GRIDFOLD_HOST_DEVICE static constexpr int leaves_before(size_t part) {
    return (0 + ... + (K < part ? sum_over_leaves<counts_once, part_t<K, R>>() : 0));
  }
  template <class T>
  using or_int = cuda::std::conditional_t<cuda::std::is_void_v<T>, int, T>;
};

template <class R, class Target>
using targets_of = target_walk<whole_place<R>, Target>;

// Threads that all have the whole total share its updates: this is `rank` of `threads`.
template <class R, class Target>
GRIDFOLD_DEVICE void combine_into(const R& reducer, const state_t<R>& total, const Target& target, unsigned rank = 0,
                                  unsigned threads = 1) {
  targets_of<R, Target>::each({}, target, [&](auto run) {
    using at = decltype(run);
    const auto totals = detail::bit_cast<pack<state_t<typename at::leaf>, at::count>>(run.place.state(total));
    for (unsigned k = rank; k < at::count; k += threads)
      run.update(reducer, k, detail::pick<at::count>(k, [&](int j) { return totals[j]; }));
  });
}

} // namespace gridfold::detail
