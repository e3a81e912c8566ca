// Loads and stores of a run of consecutive items: wide where the address allows, and item by item where it does not.
// Held items, zipped ranges and gridfold::store use them, since their arrays need not be aligned alike.
#pragma once

#include <gridfold/arch/memory.cuh>
#include <gridfold/core/numbers.cuh>
#include <gridfold/ranges/chunks.cuh>
#include <gridfold/ranges/sources.cuh>
#include <gridfold/ranges/tuning.cuh>

namespace gridfold::detail {

// Run items, packed as they are in memory. They are taken out and put in by words where their size allows, since the
// compiler would otherwise go byte by byte.
template <class T, int Run>
struct item_run {
  static constexpr int bits = 8 * sizeof(T);
  words_of<pack<T, Run>> words;

  GRIDFOLD_DEVICE T operator[](int k) const {
    if constexpr (bits % 32 == 0) {
      return detail::bit_cast<T>(make_pack<word_count<T>>([&](int j) { return words[k * word_count<T> + j]; }));
    } else if constexpr (32 % bits == 0) {
      return detail::bit_cast<T>(words[k * bits / 32] >> k * bits % 32);
    } else {
      return detail::from_bytes<T>(reinterpret_cast<const char*>(&words) + k * sizeof(T));
    }
  }

  GRIDFOLD_DEVICE void set(int k, T value) {
    const words_of<T> own = detail::to_words(value);
    if constexpr (bits % 32 == 0) {
      GRIDFOLD_UNROLL
      for (int j = 0; j < word_count<T>; ++j) {
        words[k * word_count<T> + j] = own[j];
      }
    } else if constexpr (32 % bits == 0) {
      const int shift = k * bits % 32;
      uint32_t& word = words[k * bits / 32];
      word = (word & ~(((1U << bits) - 1) << shift)) | own[0] << shift;
    } else {
      memcpy(reinterpret_cast<char*>(&words) + k * sizeof(T), own.at, sizeof(T));
    }
  }

  // For rolled loops, which cannot index registers.
  [[nodiscard]] GRIDFOLD_DEVICE item_run shifted_up(const T& first) const {
    item_run moved{};
    moved.set(0, first);
    GRIDFOLD_UNROLL
    for (int k = 1; k < Run; ++k) {
      moved.set(k, (*this)[k - 1]);
    }
    return moved;
  }
  [[nodiscard]] GRIDFOLD_DEVICE item_run shifted_down() const {
    item_run moved{};
    GRIDFOLD_UNROLL
    for (int k = 1; k < Run; ++k) {
      moved.set(k - 1, (*this)[k]);
    }
    return moved;
  }
};

// item_at(0) to item_at(Run - 1), converted. One instruction turns two floats into halves.
template <class To, int Run, class ItemAt>
GRIDFOLD_DEVICE item_run<To, Run> make_run(const ItemAt& item_at) {
  item_run<To, Run> run{};
  if constexpr (cuda::std::is_same_v<decltype(item_at(0)), float> && is_one_of<To, __half, __nv_bfloat16> &&
                Run % 2 == 0) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Run / 2; ++k) {
      if constexpr (cuda::std::is_same_v<To, __half>) {
        run.words[k] = detail::bit_cast<uint32_t>(__floats2half2_rn(item_at(2 * k), item_at(2 * k + 1)));
      } else {
        run.words[k] = detail::bit_cast<uint32_t>(__floats2bfloat162_rn(item_at(2 * k), item_at(2 * k + 1)));
      }
    }
  } else {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      run.set(k, detail::convert<To>(item_at(k)));
    }
  }
  return run;
}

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
  static constexpr int count = static_cast<int>(sizeof(T) * Run / sizeof(unit));
  unit units[count];

  GRIDFOLD_DEVICE static bool fits(const T* address) {
    return alignof(T) >= sizeof(unit) || reinterpret_cast<cuda::std::uintptr_t>(address) % sizeof(unit) == 0;
  }

  template <reuse Reuse>
  GRIDFOLD_DEVICE static item_run<T, Run> load(const T* address) {
    if constexpr (sizeof(unit) == 16) {
      item_run<T, Run> run;
      GRIDFOLD_UNROLL
      for (int k = 0; k < count; ++k) {
        detail::load_vector<Reuse>(reinterpret_cast<const unit*>(address) + k, &run.words[4 * k]);
      }
      return run;
    } else {
      return {detail::to_words(*reinterpret_cast<const wide_run*>(address))};
    }
  }

  GRIDFOLD_DEVICE void store(T* address) const {
    if constexpr (sizeof(unit) == 16) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < count; ++k) {
        store_vector(reinterpret_cast<unit*>(address) + k, units[k]);
      }
    } else {
      *reinterpret_cast<wide_run*>(address) = *this;
    }
  }
};

// The runs from first + k * stride, where exists(k). One test serves them all: with a test for each, a wide load would
// wait for the one before.
template <int Run, int Batch, reuse Reuse = reuse::unknown, class T, class Exists>
GRIDFOLD_DEVICE pack<item_run<T, Run>, Batch> load_runs(const T* first, bool fits, int stride, const Exists& exists) {
  pack<item_run<T, Run>, Batch> runs{};
  if (GRIDFOLD_LIKELY(fits)) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (exists(k)) runs[k] = wide_run<T, Run>::template load<Reuse>(first + k * stride);
    }
  } else {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (exists(k)) runs[k] = detail::make_run<T, Run>([&](int j) { return first[k * stride + j]; });
    }
  }
  return runs;
}

// Writes item_at(0) to item_at(Run - 1), converted: at once if `whole`, which needs an address that fits; and otherwise
// those that are kept.
template <int Run, class U, class ItemAt, class Kept>
GRIDFOLD_DEVICE void store_run(U* to, bool whole, const ItemAt& item_at, const Kept& kept) {
  if (GRIDFOLD_LIKELY(whole)) {
    detail::bit_cast<wide_run<U, Run>>(detail::make_run<U, Run>(item_at)).store(to);
    return;
  }
  GRIDFOLD_UNROLL
  for (int k = 0; k < Run; ++k) {
    if (kept(k)) to[k] = detail::convert<U>(item_at(k));
  }
}

// Where a thread's runs lie: run k at position + k * stride, if exists(k). The stride is whole runs.
template <class Exists>
struct strided_runs {
  int64_t position;
  int stride;
  Exists exists;
};

template <class Exists>
GRIDFOLD_DEVICE strided_runs<Exists> runs_at(int64_t position, int stride, const Exists& exists) {
  return {position, stride, exists};
}

struct position_run {
  int64_t first;
  GRIDFOLD_DEVICE int64_t operator[](int k) const { return first + k; }
};

template <class Indices, class... Runs>
struct zipped_run;
template <size_t... K, class... Runs>
struct zipped_run<cuda::std::index_sequence<K...>, Runs...> {
  record<Runs...> parts;
  GRIDFOLD_DEVICE auto operator[](int k) const {
    return record<decltype(detail::part<K>(parts)[k])...>{{detail::part<K>(parts)[k]}...};
  }
};

// run_source<Source> reads runs of a source's raw items.
template <class Source>
struct run_source {
  static constexpr int wide_items = 0; // the items that fill a vector of its narrowest array, if it has an array
  static constexpr size_t item_bytes = sizeof(typename Source::raw);
  template <int Run>
  using run = item_run<typename Source::raw, Run>;

  template <int Run, int Batch, reuse, class Exists>
  GRIDFOLD_DEVICE static pack<run<Run>, Batch> load(const Source& source, const strided_runs<Exists>& at) {
    pack<run<Run>, Batch> runs{}; // left unset, they would hold their registers all through the caller's loop
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (at.exists(k))
        runs[k] =
            detail::make_run<typename Source::raw, Run>([&](int j) { return source(at.position + k * at.stride + j); });
    }
    return runs;
  }
};

template <>
struct run_source<position_source> {
  static constexpr int wide_items = 0;
  static constexpr size_t item_bytes = 0;
  template <int>
  using run = position_run;

  template <int, int Batch, reuse, class Exists>
  GRIDFOLD_DEVICE static pack<position_run, Batch> load(position_source, const strided_runs<Exists>& at) {
    return make_pack<Batch>([&](int k) { return position_run{at.position + k * at.stride}; });
  }
};

template <class T>
struct run_source<pointer_source<T>> {
  static constexpr int wide_items = chunking<T>::applies ? chunking<T>::items : 0;
  static constexpr size_t item_bytes = sizeof(T);
  template <int Run>
  using run = item_run<T, Run>;

  template <int Run, int Batch, reuse Reuse, class Exists>
  GRIDFOLD_DEVICE static pack<run<Run>, Batch> load(const pointer_source<T>& source, const strided_runs<Exists>& at) {
    const T* first = source.first + at.position;
    return detail::load_runs<Run, Batch, Reuse>(first, wide_run<T, Run>::fits(first), at.stride, at.exists);
  }
};

template <size_t... K, class... Sources>
struct run_source<zip_source_base<cuda::std::index_sequence<K...>, Sources...>> {
  static constexpr int wide_items = largest_of(run_source<Sources>::wide_items...);
  static constexpr size_t item_bytes = (run_source<Sources>::item_bytes + ...);
  template <int Run>
  using run = zipped_run<cuda::std::index_sequence<K...>, typename run_source<Sources>::template run<Run>...>;

  template <int Run, int Batch, reuse Reuse, class Exists>
  GRIDFOLD_DEVICE static pack<run<Run>, Batch> load(const zip_source<Sources...>& zip, const strided_runs<Exists>& at) {
    const record<pack<typename run_source<Sources>::template run<Run>, Batch>...> parts{
        {run_source<Sources>::template load<Run, Batch, Reuse>(detail::part<K>(zip.parts), at)}...};
    return make_pack<Batch>([&](int k) { return run<Run>{{{detail::part<K>(parts)[k]}...}}; });
  }
};

// The items of a run over several arrays: a vector of the narrowest, unless the others would then be too long.
GRIDFOLD_HOST_DEVICE constexpr int common_run(int wide_items, size_t item_bytes) {
  int run = max_of(wide_items, 1);
  while (run > 1 && run * item_bytes > tuning::max_run_bytes) run /= 2;
  return run;
}

// Finds the items before the first run. The first array that it is shown gets wide accesses, and so does each later one
// that is aligned like those before.
template <int Run>
struct run_aligner {
  int head = 0;
  int period = 1; // adding this to `head` would suit the same arrays

  template <class Source>
  GRIDFOLD_HOST_DEVICE void add(const Source&, int64_t) {}

  template <class T>
  GRIDFOLD_HOST_DEVICE void add(const pointer_source<T>& source, int64_t position) {
    constexpr int own_period = min_of(Run, chunking<T>::items);
    const int own_head = detail::head_of(source.first + position) & (own_period - 1);
    if (own_period > period && (own_head & (period - 1)) == head) {
      head = own_head;
      period = own_period;
    }
  }

  template <size_t... K, class... Sources>
  GRIDFOLD_HOST_DEVICE void add(const zip_source_base<cuda::std::index_sequence<K...>, Sources...>& zip,
                                int64_t position) {
    (add(detail::part<K>(zip.parts), position), ...);
  }
};

} // namespace gridfold::detail
