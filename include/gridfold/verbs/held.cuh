// Items held in registers, so that a kernel can reduce them, transform them and store them with one read of memory.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/verbs/groups.cuh>

namespace gridfold {
namespace detail {

// Where a thread's items lie. A warp holds one stretch of the array, in rows: each lane has Run consecutive items
// of each row. The layout does not depend on the address, so any array can receive the items.
template <int Run, class Lanes>
struct held_layout {
  Lanes lanes;
  int64_t first; // the position of this thread's first item
  int64_t count; // the items of the whole group

  [[nodiscard]] GRIDFOLD_DEVICE int64_t position(int k) const {
    return first + (k / Run * lanes.size() * Run + k % Run);
  }
  [[nodiscard]] GRIDFOLD_DEVICE bool exists(int k) const { return position(k) < count; }
};

// The unsigned integer or vector that moves this many bytes in one access.
template <size_t Bytes>
using access_unit = cuda::std::conditional_t<
    Bytes == 16, uint4,
    cuda::std::conditional_t<
        Bytes == 8, uint2,
        cuda::std::conditional_t<Bytes == 4, uint32_t,
                                 cuda::std::conditional_t<Bytes == 2, unsigned short, unsigned char>>>>;

// Run items as accesses of up to 16 bytes. As an array of bytes it would be stored byte by byte, which ptxas 13.0
// miscompiles for a bfloat16 that has just been converted.
template <class T, int Run>
struct wide_run {
  using unit = access_unit<common_alignment(sizeof(T) * Run)>;
  unit units[sizeof(T) * Run / sizeof(unit)];

  GRIDFOLD_DEVICE static bool fits(const T* address) {
    return reinterpret_cast<cuda::std::uintptr_t>(address) % alignof(wide_run) == 0;
  }

  GRIDFOLD_DEVICE static wide_run load(const T* address) {
    if constexpr (sizeof(wide_run) == 16) {
      words_of<wide_run> words;
      detail::load_vector(address, words.at);
      return detail::bit_cast<wide_run>(words);
    } else {
      return *reinterpret_cast<const wide_run*>(address);
    }
  }

  GRIDFOLD_DEVICE void store(T* address) const {
    if constexpr (sizeof(unit) == 16) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < static_cast<int>(sizeof units / 16); ++k) {
        store_vector(reinterpret_cast<unit*>(address) + k, units[k]);
      }
    } else {
      *reinterpret_cast<wide_run*>(address) = *this;
    }
  }
};

template <class T, int N, int Run, class Lanes>
class held {
 public:
  using item = T;
  using layout = held_layout<Run, Lanes>;

  GRIDFOLD_DEVICE explicit held(const layout& where) : where_(where) {}

  GRIDFOLD_DEVICE held(const layout& where, const T* source) : where_(where) {
    using run = wide_run<T, Run>;
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; k += Run) {
      const T* from = source + where_.position(k);
      if (GRIDFOLD_LIKELY(run::fits(source) && where_.exists(k + Run - 1))) {
        rows_[k / Run] = detail::to_words(run::load(from));
        continue;
      }
      GRIDFOLD_UNROLL
      for (int j = 0; j < Run; ++j) {
        if (where_.exists(k + j)) set(k + j, from[j]);
      }
    }
  }

  /// The items f(item), at the same positions. f runs at once, on each item that exists.
  template <class F>
  GRIDFOLD_DEVICE auto map(F f) const {
    held<cuda::std::decay_t<decltype(f(cuda::std::declval<T>()))>, N, Run, Lanes> mapped(where_);
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; ++k) {
      if (where_.exists(k)) mapped.set(k, f(get(k)));
    }
    return mapped;
  }

  /// Writes each item to its position in `destination`, converted to that array's type. It is not a barrier.
  template <class U>
  GRIDFOLD_DEVICE void store(U* destination) const {
    using run = wide_run<U, Run>;
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; k += Run) {
      U* to = destination + where_.position(k);
      if (GRIDFOLD_LIKELY(run::fits(destination) && where_.exists(k + Run - 1))) {
        detail::bit_cast<run>(make_pack<Run>([&](int j) { return detail::convert<U>(get(k + j)); })).store(to);
        continue;
      }
      GRIDFOLD_UNROLL
      for (int j = 0; j < Run; ++j) {
        if (where_.exists(k + j)) to[j] = detail::convert<U>(get(k + j));
      }
    }
  }

 private:
  template <class, int, int, class>
  friend class held;
  friend struct held_access;

  [[nodiscard]] GRIDFOLD_DEVICE T get(int k) const {
    return detail::from_bytes<T>(reinterpret_cast<const char*>(&rows_[k / Run]) + k % Run * sizeof(T));
  }
  GRIDFOLD_DEVICE void set(int k, T value) {
    memcpy(reinterpret_cast<char*>(&rows_[k / Run]) + k % Run * sizeof(T), static_cast<const void*>(&value), sizeof(T));
  }

  template <class R>
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> fold(const R& reducer) const {
    state_t<R> state = select(where_.count == 0, detail::empty_state(reducer), reducer.identity());
    GRIDFOLD_UNROLL
    for (int k = 0; k < N; k += Run) {
      state_t<R> own = R::commutative ? state : reducer.identity();
      if (GRIDFOLD_LIKELY(where_.exists(k + Run - 1))) {
        own = detail::absorb(reducer, own, make_pack<Run>([&](int j) { return get(k + j); }), where_.position(k));
      } else {
        GRIDFOLD_UNROLL
        for (int j = 0; j < Run - 1; ++j) {
          if (where_.exists(k + j))
            own = detail::absorb(reducer, own, pack<T, 1>{{get(k + j)}}, where_.position(k + j));
        }
      }
      if constexpr (R::commutative) {
        state = own;
      } else { // the warp's first lane keeps the total of its rows
        const state_t<R> row = detail::warp_fold(where_.lanes, reducer, own);
        if (where_.lanes.rank() == 0) state = reducer.combine(state, row);
      }
    }
    return state;
  }

  layout where_;
  words_of<wide_run<T, Run>> rows_[N / Run] = {};
};

struct held_access {
  template <class Held, class R>
  GRIDFOLD_DEVICE static state_t<R> fold(const Held& items, const R& reducer) {
    return items.fold(reducer);
  }
  template <class Held>
  GRIDFOLD_DEVICE static int64_t count(const Held& items) {
    return items.where_.count;
  }
};

template <class T>
inline constexpr bool is_held = false;
template <class T, int N, int Run, class Lanes>
inline constexpr bool is_held<held<T, N, Run, Lanes>> = true;

} // namespace detail

/// Reads `count` items into the group's registers, at most N to a thread, and traps if they do not fit.
/// The result is input for any verb on the same group, and has map(f) and store(pointer).
template <int N, class Group, class T>
GRIDFOLD_DEVICE auto load(const Group& group, const T* source, int64_t count) {
  static_assert(N > 0 && N <= 1024, "gridfold: load<N> needs N from 1 to 1024");
  if constexpr (detail::check_group<Group>()) {
    constexpr int run =
        static_cast<int>(detail::min_of<size_t>(detail::common_alignment(N), detail::chunking<T>::items));
    const auto readers = detail::readers_of(group);
    if (GRIDFOLD_UNLIKELY(count < 0 || count > readers.size * N)) {
      detail::fail(
          "gridfold: load<N> holds from 0 to N items for each thread of the group, and the count is outside "
          "that. Raise N or the group's size, or reduce gridfold::items(pointer, count) instead\n");
    }
    const int64_t lane = readers.lanes.rank();
    using held = detail::held<T, N, run, cuda::std::remove_const_t<decltype(readers.lanes)>>;
    return held({readers.lanes, (readers.rank - lane) * N + lane * run, count}, source);
  } else {
    return T(*source);
  }
}

} // namespace gridfold
