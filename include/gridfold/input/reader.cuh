// Reads a range a chunk at a time: 16-byte loads from pointers, zipped or not, and single items from anything else.
#pragma once

#include <gridfold/input/range.cuh>
#include <gridfold/input/run_source.cuh>
#include <gridfold/input/tuning.cuh>

namespace gridfold::detail {

template <class Range>
using run_source_of = run_source<typename Range::source_type>;

template <class Range>
inline constexpr bool has_vector_loads = run_source_of<Range>::wide_items > 0;

enum class reading : unsigned char { by_item, one_array, by_runs };

template <class Range>
inline constexpr reading reading_of = !has_vector_loads<Range>                         ? reading::by_item
                                      : is_pointer_source<typename Range::source_type> ? reading::one_array
                                                                                       : reading::by_runs;

// What a thread holds of a chunk between its load and its use. For a range that is read one item at a time (an
// iterator, generated items, or large items) that is the staged item, because a generated item's loads are in its
// stages.
template <class Range, reading = reading_of<Range>>
struct chunk_format {
  static constexpr reading way = reading::by_item;
  static constexpr int items = 1;
  static constexpr int batch =
      clamp<int>(tuning::bytes_in_flight / max_of(sizeof(raw_t<Range>), sizeof(staged_t<Range>) / 2), 1, 4);
  using loaded = words_of<staged_t<Range>>;
};

template <class Range>
struct chunk_format<Range, reading::one_array> : chunking<raw_t<Range>> {
  using shape = chunking<raw_t<Range>>;
  static constexpr reading way = reading::one_array;
  static constexpr int batch = max_of(tuning::bytes_in_flight / (16 * shape::vectors), 1);
  using loaded = pack<uint32_t, 4 * (shape::vectors + (shape::may_skew ? 1 : 0))>;
};

// Runs of any source, with wide loads for each array that is aligned for them.
template <class Range, int Items>
struct run_format {
  using source = run_source_of<Range>;
  static constexpr reading way = reading::by_runs;
  static constexpr int items = Items;
  static constexpr int batch =
      clamp<int>(tuning::bytes_in_flight / (items * max_of<size_t>(source::item_bytes, 1)), 1, 4);
  using loaded = typename source::template run<items>;
};

template <class Range>
struct chunk_format<Range, reading::by_runs>
    : run_format<Range, common_run(run_source_of<Range>::wide_items, run_source_of<Range>::item_bytes)> {};

template <class Range>
GRIDFOLD_HOST_DEVICE chunk_plan plan_for([[maybe_unused]] const Range& range, [[maybe_unused]] int64_t begin,
                                         int64_t count) {
  if constexpr (reading_of<Range> == reading::one_array) {
    return detail::plan_chunks(range.source.first + begin, count);
  } else if constexpr (reading_of<Range> == reading::by_runs) {
    run_aligner<chunk_format<Range>::items> aligner;
    aligner.add(range.source, begin);
    return cut_into_chunks<chunk_format<Range>::items>(count, aligner.head);
  } else {
    return {0, count, 0, 0};
  }
}

// The chunks of the items from `begin`. Loading and unpacking are apart, so that several loads can be in flight.
template <class Range, class Format = chunk_format<Range>>
struct chunk_reader {
  using format = Format;
  using loaded = typename format::loaded;
  static constexpr int items = format::items;
  static constexpr int batch = format::batch;

  const Range& range;
  int64_t begin;
  chunk_plan plan;

  GRIDFOLD_DEVICE chunk_reader(const Range& whole, int64_t first, int64_t count)
      : chunk_reader(whole, first, detail::plan_for(whole, first, count)) {}
  GRIDFOLD_DEVICE chunk_reader(const Range& whole, int64_t first, chunk_plan chunks)
      : range(whole), begin(first), plan(chunks) {}

  // The chunks first, first + stride, ...: a batch of them, or those within `left` of the first.
  template <int Batch>
  [[nodiscard]] GRIDFOLD_DEVICE pack<loaded, Batch> load_batch(int64_t first, int stride, int left) const {
    pack<loaded, Batch> chunks{}; // left unset, they would hold their registers all through the caller's loop
    if constexpr (format::way == reading::by_runs) {
      chunks = run_source_of<Range>::template load<items, Batch>(
          range.source,
          detail::runs_at(begin + plan.head + first * items, stride * items, [&](int k) { return k * stride < left; }));
    } else if constexpr (format::way == reading::one_array) {
      const raw_t<Range>* place = range.source.first + begin + plan.head + first * items;
      const unsigned skew = format::may_skew ? plan.skew : 0;
      GRIDFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        if (k * stride >= left) continue;
        const char* start = reinterpret_cast<const char*>(place + k * stride * items) - skew;
        GRIDFOLD_UNROLL
        for (int vector = 0; vector < loaded::size / 4; ++vector) {
          if (vector < format::vectors || skew != 0)
            detail::load_vector(start + size_t{16} * vector, &chunks[k][4 * vector]);
        }
      }
    } else {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        if (k * stride < left) chunks[k] = detail::to_words(detail::staged_item(range, begin + first + k * stride));
      }
    }
    return chunks;
  }

  // The position of edge item k, from `begin`.
  template <class Index>
  [[nodiscard]] GRIDFOLD_DEVICE Index edge_offset(Index k) const {
    return k < plan.head ? k : k + static_cast<Index>(plan.chunks) * items;
  }

  // A chunk's staged items.
  GRIDFOLD_DEVICE auto unpack(const loaded& chunk) const {
    if constexpr (format::way == reading::by_item) {
      return pack<staged_t<Range>, 1>{{detail::bit_cast<staged_t<Range>>(chunk)}};
    } else if constexpr (format::way == reading::by_runs) {
      return make_pack<items>([&](int k) { return range.stage(chunk[k]); });
    } else {
      auto raw = detail::bit_cast<pack<raw_t<Range>, items>>(without_skew(chunk));
      if constexpr (cuda::std::is_same_v<typename Range::stage_type, no_stage>) {
        return raw;
      } else {
        return make_pack<items>([&](int k) { return range.stage(raw[k]); });
      }
    }
  }

 private:
  // Shifts the words down until the chunk's first byte is their first.
  [[nodiscard]] GRIDFOLD_DEVICE loaded without_skew(loaded words) const {
    if constexpr (format::may_skew) {
      const unsigned skew = plan.skew;
      GRIDFOLD_UNROLL
      for (int k = 0; k + 2 < words.size; ++k) {
        words[k] = (skew & 8) != 0 ? words[k + 2] : words[k];
      }
      GRIDFOLD_UNROLL
      for (int k = 0; k + 1 < words.size; ++k) {
        words[k] = (skew & 4) != 0 ? words[k + 1] : words[k];
      }
      GRIDFOLD_UNROLL
      for (int k = 0; k + 1 < words.size; ++k) {
        words[k] = __funnelshift_r(words[k], words[k + 1], 8 * skew);
      }
    }
    return words;
  }
};

} // namespace gridfold::detail
