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

// Whether it is one array, without callables.
template <class Range>
inline constexpr bool is_plain_array =
    has_first_item<typename Range::source_type> && cuda::std::is_same_v<typename Range::stage_type, no_stage>;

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

// Runs of any source, with wide loads for each array that is aligned for them. They are planned along with
// those of Others arrays.
template <class Range, int Items, int Others = 0>
struct run_format {
  using source = run_source_of<Range>;
  static constexpr reading way = reading::by_runs;
  static constexpr int items = Items;
  static constexpr bool may_skew = source::alignments + Others > 1;
  static constexpr int batch =
      clamp<int>(tuning::bytes_in_flight / (items * max_of<size_t>(source::item_bytes, 1)), 1, 4);
  using loaded = typename source::template run<items>;
};

template <class Range>
struct chunk_format<Range, reading::by_runs>
    : run_format<Range, common_run(run_source_of<Range>::wide_items, run_source_of<Range>::item_bytes)> {};

// The same format, with batches of up to Items items, or of one chunk.
template <class Format, int Items>
struct within_batch : Format {
  static constexpr int batch = clamp(Items / Format::items, 1, Format::batch);
};

template <class Range, class Count>
GRIDFOLD_HOST_DEVICE chunk_plan plan_for([[maybe_unused]] const Range& range, [[maybe_unused]] int64_t begin,
                                         Count count) {
  if constexpr (reading_of<Range> == reading::one_array) {
    return detail::plan_chunks(range.source.first + begin, count);
  } else if constexpr (reading_of<Range> == reading::by_runs) {
    return detail::plan_runs<chunk_format<Range>::items>(range.source, begin, count);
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
  static constexpr bool is_plain = is_plain_array<Range>;

  const Range& range;
  int64_t begin;
  chunk_plan plan;

  template <class Count>
  GRIDFOLD_DEVICE chunk_reader(const Range& whole, int64_t first, Count count)
      : chunk_reader(whole, first, detail::plan_for(whole, first, count)) {}
  GRIDFOLD_DEVICE chunk_reader(const Range& whole, int64_t first, chunk_plan chunks)
      : range(whole), begin(first), plan(chunks) {}

  // The chunks first, first + stride, ...: a batch of them, or those within `left` of the first.
  template <int Batch, class Index>
  [[nodiscard]] GRIDFOLD_DEVICE pack<loaded, Batch> load_batch(Index first, int stride, int left) const {
    pack<loaded, Batch> chunks{}; // left unset, they would hold their registers all through the caller's loop
    if constexpr (format::way == reading::by_runs) {
      if constexpr (format::may_skew) {
        if (GRIDFOLD_UNLIKELY(plan.skew != 0)) return load_runs_of<placed::skewed, Batch>(first, stride, left);
      }
      chunks = load_runs_of<placed::aligned, Batch>(first, stride, left);
    } else if constexpr (format::way == reading::one_array) {
      const auto at = runs_from<placed::aligned>(first, stride, left);
      const unsigned skew = format::may_skew ? plan.skew : 0;
      GRIDFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        if (!at.exists(k)) continue;
        const char* start = reinterpret_cast<const char*>(at.address_in(range.source.first, k)) - skew;
        GRIDFOLD_UNROLL
        for (int vector = 0; vector < loaded::size / 4; ++vector) {
          if (vector < format::vectors || skew != 0)
            detail::load_vector(start + size_t{16} * vector, &chunks[k][4 * vector], detail::hint_of(range.source));
        }
      }
    } else {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        if (k * stride < left)
          chunks[k] =
              detail::to_words(detail::staged_item(range, runs_from<placed::aligned>(first, stride, left).position(k)));
      }
    }
    return chunks;
  }

  template <placed Placed, class Index>
  GRIDFOLD_DEVICE auto runs_from(Index first, int stride, int left) const {
    const auto exists = [=](int k) { return k * stride < left; };
    return strided_runs<Placed, items, Index, decltype(exists)>{begin + plan.head, first, stride, exists};
  }

  // The position of edge item k, from `begin`.
  template <class Index>
  [[nodiscard]] GRIDFOLD_DEVICE Index edge_offset(Index k) const {
    return k < static_cast<Index>(plan.head) ? k : k + static_cast<Index>(plan.chunks) * items;
  }

  template <class Index>
  [[nodiscard]] GRIDFOLD_DEVICE raw_t<Range> edge_item(Index k) const {
    return range.source(begin + edge_offset(k));
  }

  // A chunk's staged items.
  GRIDFOLD_DEVICE auto unpack(const loaded& chunk) const {
    if constexpr (format::way == reading::by_item) {
      return pack<staged_t<Range>, 1>{{detail::bit_cast<staged_t<Range>>(chunk)}};
    } else if constexpr (format::way == reading::by_runs) {
      return make_pack<items>([&](int k) { return range.stage(chunk[k]); });
    } else {
      constexpr size_t step = format::may_skew ? alignof(raw_t<Range>) : 16;
      const auto raw = detail::bit_cast<item_run<raw_t<Range>, items>>(
          detail::without_skew<step, common_alignment(sizeof(raw_t<Range>))>(chunk, plan.skew));
      return make_pack<items>([&](int k) { return range.stage(raw[k]); });
    }
  }

 private:
  template <placed Placed, int Batch, class Index>
  [[nodiscard]] GRIDFOLD_DEVICE pack<loaded, Batch> load_runs_of(Index first, int stride, int left) const {
    return run_source_of<Range>::template load<items, Batch>(range.source, runs_from<Placed>(first, stride, left));
  }
};

} // namespace gridfold::detail
