// Reads a range a chunk at a time: 16-byte loads from a pointer, and single items from anything else.
#pragma once

#include <gridfold/ranges/chunks.cuh>
#include <gridfold/ranges/range.cuh>
#include <gridfold/ranges/tuning.cuh>

namespace gridfold::detail {

template <class Range>
inline constexpr bool has_vector_loads =
    is_pointer_source<typename Range::source_type> && chunking<raw_t<Range>>::applies;

template <class Range>
GRIDFOLD_HOST_DEVICE chunk_plan plan_for([[maybe_unused]] const Range& range, [[maybe_unused]] int64_t begin,
                                         int64_t count) {
  if constexpr (has_vector_loads<Range>) {
    return detail::plan_chunks(range.source.first + begin, count);
  } else {
    return {0, count, 0, 0};
  }
}

// The chunks of a range that is read one item at a time: an iterator, generated items, or large items.
template <class Range, bool = has_vector_loads<Range>>
struct chunk_reader {
  static constexpr int items = 1;
  static constexpr int batch = clamp<int>(tuning::bytes_in_flight / sizeof(raw_t<Range>), 1, 4);
  using loaded = words_of<staged_t<Range>>;

  const Range& range;
  int64_t begin;
  chunk_plan plan;

  GRIDFOLD_DEVICE chunk_reader(const Range& whole, int64_t first, int64_t count)
      : chunk_reader(whole, first, detail::plan_for(whole, first, count)) {}
  GRIDFOLD_DEVICE chunk_reader(const Range& whole, int64_t first, chunk_plan chunks)
      : range(whole), begin(first), plan(chunks) {}

  // The stages run here, because a generated item's loads are inside them.
  [[nodiscard]] GRIDFOLD_DEVICE int64_t place(int64_t index) const { return begin + index; }
  GRIDFOLD_DEVICE void load(int64_t from, loaded& into) const {
    into = detail::to_words(range.stage(range.source(from)));
  }
  GRIDFOLD_DEVICE auto unpack(const loaded& from) const {
    return pack<staged_t<Range>, 1>{{detail::bit_cast<staged_t<Range>>(from)}};
  }
};

template <class Range>
struct chunk_reader<Range, true> {
  using shape = chunking<raw_t<Range>>;
  static constexpr int items = shape::items;
  static constexpr int batch = max_of(tuning::bytes_in_flight / (16 * shape::vectors), 1);
  using loaded = chunk<raw_t<Range>>;

  const Range& range;
  int64_t begin;
  chunk_plan plan;

  GRIDFOLD_DEVICE chunk_reader(const Range& whole, int64_t first, int64_t count)
      : chunk_reader(whole, first, detail::plan_for(whole, first, count)) {}
  GRIDFOLD_DEVICE chunk_reader(const Range& whole, int64_t first, chunk_plan chunks)
      : range(whole), begin(first), plan(chunks) {}

  [[nodiscard]] GRIDFOLD_DEVICE const raw_t<Range>* place(int64_t index) const {
    return range.source.first + begin + plan.head + index * items;
  }
  GRIDFOLD_DEVICE void load(const raw_t<Range>* from, loaded& into) const { into.load(from, plan.skew); }
  GRIDFOLD_DEVICE auto unpack(const loaded& from) const {
    const auto raw = from.unpack(plan.skew);
    if constexpr (cuda::std::is_same_v<typename Range::stage_type, no_stage>) {
      return raw;
    } else {
      return make_pack<items>([&](int k) { return range.stage(raw[k]); });
    }
  }
};

} // namespace gridfold::detail
