// Reads runs of any source's raw items, so that each array of a zip keeps its wide loads.
#pragma once

#include <gridfold/input/access.cuh>
#include <gridfold/input/sources.cuh>
#include <gridfold/input/tuning.cuh>

namespace gridfold::detail {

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
  template <int Run>
  using run = item_run<typename Source::raw, Run>;

  template <int Run, int Batch, class Exists>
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

  template <int, int Batch, class Exists>
  GRIDFOLD_DEVICE static pack<position_run, Batch> load(position_source, const strided_runs<Exists>& at) {
    return make_pack<Batch>([&](int k) { return position_run{at.position + k * at.stride}; });
  }
};

template <class Source>
struct run_source<Source, cuda::std::enable_if_t<is_one_of<Source, constant_source, supplied_source>>> {
  static constexpr int wide_items = 0;
  static constexpr size_t item_bytes = 0;
  template <int>
  using run = constant_run;

  template <int, int Batch, class Exists>
  GRIDFOLD_DEVICE static pack<constant_run, Batch> load(Source source, const strided_runs<Exists>&) {
    return make_pack<Batch>([&](int) { return constant_run{source(int64_t{0})}; });
  }
};

template <class T>
struct run_source<pointer_source<T>> {
  static constexpr int wide_items = chunking<T>::applies ? chunking<T>::items : 0;
  static constexpr size_t item_bytes = sizeof(T);
  template <int Run>
  using run = item_run<T, Run>;

  template <int Run, int Batch, class Exists>
  GRIDFOLD_DEVICE static pack<run<Run>, Batch> load(const pointer_source<T>& source, const strided_runs<Exists>& at) {
    const T* first = source.first + at.position;
    return detail::load_runs<Run, Batch>(first, wide_run<T, Run>::fits(first), at.stride, at.exists);
  }
};

template <size_t... K, class... Sources>
struct run_source<zip_source_base<cuda::std::index_sequence<K...>, Sources...>> {
  static constexpr int wide_items = largest_of(run_source<Sources>::wide_items...);
  static constexpr size_t item_bytes = (run_source<Sources>::item_bytes + ...);
  template <int Run>
  using run = zipped_run<cuda::std::index_sequence<K...>, typename run_source<Sources>::template run<Run>...>;

  template <int Run, int Batch, class Exists>
  GRIDFOLD_DEVICE static pack<run<Run>, Batch> load(const zip_source<Sources...>& zip, const strided_runs<Exists>& at) {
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
