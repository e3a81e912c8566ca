// Reads runs of any source's raw items, so that each array of a zip keeps its wide loads.
#pragma once

#include <gridfold/input/access.cuh>
#include <gridfold/input/sources.cuh>
#include <gridfold/input/tuning.cuh>

namespace gridfold::detail {

// A pointer whose wide loads carry a hint.
template <class T>
struct hinted_source : pointer_source<T> {
  cache_hint hint;
};
template <class T>
inline constexpr bool is_pointer_source<hinted_source<T>> = true;

template <class T>
GRIDFOLD_DEVICE no_hint hint_of(const pointer_source<T>&) {
  return {};
}
template <class T>
GRIDFOLD_DEVICE cache_hint hint_of(const hinted_source<T>& source) {
  return source.hint;
}

// Runs are anywhere, or are those of plan_runs(), with or without its skew.
enum class placed : unsigned char { anywhere, aligned, skewed };

// Where a thread's runs lie: run k at position(k), if exists(k). It is `first + k * stride` steps of Step items from
// the origin, and all are aligned alike.
template <placed Placed, int Step, class Index, class Exists>
struct strided_runs {
  static constexpr placed where = Placed;
  int64_t origin;
  Index first;
  int stride;
  Exists exists;

  [[nodiscard]] GRIDFOLD_DEVICE int64_t position(int k) const {
    return origin + int64_t{first} * Step + k * stride * Step;
  }

  // A short walk counts in unsigned steps, and makes each address anew. A long one is better served by offsets that
  // it computes before its loop.
  template <class T>
  [[nodiscard]] GRIDFOLD_DEVICE T* address_in(T* array, int k) const {
    if constexpr (cuda::std::is_unsigned_v<Index>) {
      return detail::offset_by(array + origin, int64_t{first + k * stride} * Step);
    } else {
      return array + origin + int64_t{first} * Step + k * stride * Step;
    }
  }
};

template <class Exists>
GRIDFOLD_DEVICE strided_runs<placed::anywhere, 1, int, Exists> runs_at(int64_t position, int stride,
                                                                       const Exists& exists) {
  return {position, 0, stride, exists};
}

struct position_run {
  int64_t first;
  GRIDFOLD_DEVICE int64_t operator[](int k) const { return first + k; }
};

struct constant_run {
  int64_t value;
  GRIDFOLD_DEVICE int64_t operator[](int) const { return value; }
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
template <class Source, class = void>
struct run_source {
  static constexpr int wide_items = 0; // the items that fill a vector of its narrowest array, if it has an array
  static constexpr size_t item_bytes = sizeof(typename Source::raw);
  static constexpr int alignments = 0; // how many may differ among its arrays. plan_runs() can meet one
  template <int Run>
  using run = item_run<typename Source::raw, Run>;

  template <int Run, int Batch, class Runs>
  GRIDFOLD_DEVICE static pack<run<Run>, Batch> load(const Source& source, const Runs& at) {
    pack<run<Run>, Batch> runs{}; // left unset, they would hold their registers all through the caller's loop
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (at.exists(k))
        runs[k] = detail::make_run<typename Source::raw, Run>([&](int j) { return source(at.position(k) + j); });
    }
    return runs;
  }
};

template <>
struct run_source<position_source> {
  static constexpr int wide_items = 0;
  static constexpr size_t item_bytes = 0;
  static constexpr int alignments = 0;
  template <int>
  using run = position_run;

  template <int, int Batch, class Runs>
  GRIDFOLD_DEVICE static pack<position_run, Batch> load(position_source, const Runs& at) {
    return make_pack<Batch>([&](int k) { return position_run{at.position(k)}; });
  }
};

template <class Source>
struct run_source<Source, cuda::std::enable_if_t<is_one_of<Source, constant_source, supplied_source>>> {
  static constexpr int wide_items = 0;
  static constexpr size_t item_bytes = 0;
  static constexpr int alignments = 0;
  template <int>
  using run = constant_run;

  template <int, int Batch, class Runs>
  GRIDFOLD_DEVICE static pack<constant_run, Batch> load(Source source, const Runs&) {
    return make_pack<Batch>([&](int) { return constant_run{source(int64_t{0})}; });
  }
};

template <class Source>
struct run_source<Source, cuda::std::enable_if_t<is_pointer_source<Source>>> {
  using T = typename Source::raw;
  static constexpr int wide_items = chunking<T>::applies ? chunking<T>::items : 0;
  static constexpr size_t item_bytes = sizeof(T);
  static constexpr int alignments = chunking<T>::may_skew ? 2 : 1;
  template <int Run>
  using run = item_run<T, Run>;

  template <int Run, int Batch, class Runs>
  GRIDFOLD_DEVICE static pack<run<Run>, Batch> load(const Source& source, const Runs& at) {
    if constexpr (Runs::where == placed::anywhere) {
      const T* origin = source.first + at.origin;
      return detail::load_runs<Run, Batch>(origin, wide_run<T, Run>::fits(origin), at.stride, at.exists);
    } else {
      return detail::load_inner_runs<Run, Batch, Runs::where == placed::skewed>(
          [&](int k) { return at.address_in(source.first, k); }, at.exists, detail::hint_of(source));
    }
  }
};

template <size_t... K, class... Sources>
struct run_source<zip_source_base<cuda::std::index_sequence<K...>, Sources...>> {
  static constexpr int wide_items = largest_of(run_source<Sources>::wide_items...);
  static constexpr size_t item_bytes = (run_source<Sources>::item_bytes + ...);
  static constexpr int alignments = (run_source<Sources>::alignments + ...);
  template <int Run>
  using run = zipped_run<cuda::std::index_sequence<K...>, typename run_source<Sources>::template run<Run>...>;

  template <int Run, int Batch, class Runs>
  GRIDFOLD_DEVICE static pack<run<Run>, Batch> load(const zip_source<Sources...>& zip, const Runs& at) {
    const record<pack<typename run_source<Sources>::template run<Run>, Batch>...> parts{
        {run_source<Sources>::template load<Run, Batch>(detail::part<K>(zip.parts), at)}...};
    return make_pack<Batch>([&](int k) { return run<Run>{{{detail::part<K>(parts)[k]}...}}; });
  }
};

// The items of a run over several arrays: a vector of the narrowest, unless the others would then be too long.
GRIDFOLD_HOST_DEVICE constexpr int common_run(int wide_items, size_t item_bytes) {
  int run = max_of(wide_items, 1);
  while (run > 1 && run * item_bytes > tuning::max_run_bytes) run /= 2;
  return run;
}

// Cuts the `count` items from `begin` into runs. The first array of the source gets aligned accesses, and so does each
// later one that is aligned like those before. If any other is left, a run's worth of items at each end become edge
// items, so that the accesses around its runs stay within it.
template <int Run, class Source, class Count>
GRIDFOLD_HOST_DEVICE chunk_plan plan_runs(const Source& source, int64_t begin, Count count) {
  const auto each_pointer = [&](const auto& take) {
    detail::each_source(source, [&]([[maybe_unused]] const auto& part) {
      if constexpr (is_pointer_source<cuda::std::decay_t<decltype(part)>>) take(part.first + begin, part);
    });
  };
  unsigned skews = 0;
  const auto find_skews = [&](int head) {
    each_pointer([&](const auto* first, const auto& part) {
      skews |= wide_run<typename cuda::std::decay_t<decltype(part)>::raw, Run>::skew_at(first + head);
    });
  };
  find_skews(0);
  constexpr bool may_skew = run_source<Source>::alignments > 1;
  if (may_skew && GRIDFOLD_LIKELY(skews == 0)) return detail::cut_into_chunks<Run>(count, 0);

  int head = 0;
  int period = 1; // adding this to `head` would suit the same arrays
  each_pointer([&](const auto* first, const auto& part) {
    constexpr int own_period = min_of(Run, chunking<typename cuda::std::decay_t<decltype(part)>::raw>::items);
    const int own_head = detail::head_of(first) & (own_period - 1);
    if (own_period > period && (own_head & (period - 1)) == head) {
      head = own_head;
      period = own_period;
    }
  });
  skews = 0;
  if (may_skew) find_skews(head);
  const int margin = skews != 0 ? Run : 0;
  return detail::cut_into_chunks<Run>(count, head + margin, margin, skews);
}

} // namespace gridfold::detail
