// Seeded segmentations, in each of the four forms, and a check of their results.
#pragma once

#include "cases.hpp"
#include "gpu_test.cuh"

#include <support/more_lengths.hpp>

namespace test {

struct segmentation {
  std::vector<int64_t> starts, lengths;
  int64_t items = 0;

  void add(int64_t length) {
    starts.push_back(items);
    lengths.push_back(length);
    items += length;
  }
  [[nodiscard]] int64_t count() const { return static_cast<int64_t>(starts.size()); }

  template <class Integer>
  [[nodiscard]] std::vector<Integer> offsets() const {
    std::vector<Integer> all(starts.begin(), starts.end());
    all.push_back(static_cast<Integer>(starts.empty() ? 0 : starts.back() + lengths.back()));
    return all;
  }
  [[nodiscard]] std::vector<int> keys() const {
    std::vector<int> all;
    for (int64_t s = 0; s < count(); ++s) all.insert(all.end(), lengths[s], static_cast<int>(s));
    return all;
  }
};

inline std::vector<segmentation> segmentations() {
  const int64_t scale = is_short_run() ? 300 : 6000;
  std::vector<segmentation> all(11);
  all[1].add(0);
  for (const int length : {1, 0, 100000, 65}) all[2].add(length);
  for (int64_t s = 0; s < scale; ++s) {
    all[3].add(1 + s % 8);
    all[4].add(std::min<int64_t>(support::power_law_length(s), 30000));
    all[5].add(s % 2500 == 1700 ? 700 : 0); // long runs of empty ones
    all[6].add(s == 77 ? 10 * scale : 3);
    if (s < scale / 10) all[7].add(support::uniform_length(s, 300) - 1);
    if (s < scale / 100) all[8].add((int64_t{64} << (s % 6)) + s / 6 % 3 - 1); // around the edges of tiles
    all[9].add(0);
    all[10].add(s % 1000 < 700 ? static_cast<int64_t>(s % 50 == 0) : s % 4); // more ends than a tile has items
  }
  return all;
}

// Long on average, so that the host launcher gives each segment a block and splits the huge ones.
inline std::vector<segmentation> long_segmentations() {
  std::vector<segmentation> all(is_short_run() ? 3 : 7);
  for (const int length : {0, 4097, 1, 9000, 0}) all[0].add(length);
  for (const int length : {70001, 0, 0, 66000, 5, 70000}) all[1].add(length); // giants side by side, first and last
  all[2].add(131072);
  if (is_short_run()) return all;
  for (int64_t s = 0; s < 2500; ++s) { // too many for the split blocks to read all offsets
    all[3].add(support::uniform_length(s, 4000) - 1);
    all[4].add(s % 1200 == 7 ? 1500000 + s : s % 3);
    if (s < 256) all[5].add(17001 + s % 5); // on both sides of a split block's stretch
    if (s < 300) all[6].add(std::min<int64_t>(2000 * support::power_law_length(s), 900000));
  }
  return all;
}

inline segmentation fixed_segmentation(int64_t items, int64_t length) {
  segmentation fixed;
  while (fixed.items < items) fixed.add(std::min(length, items - fixed.items));
  return fixed;
}

// Calls run(items pointer, item count, out pointer), and checks every segment's result.
template <class Case, class Run>
void check_segments_with(const segmentation& segments, uint64_t seed, const Run& run) {
  SCOPED_TRACE(testing::Message() << segments.count() << " segments of " << segments.items << " items, seed " << seed);
  for (const auto& items : inputs_for<Case>(segments.items, seed)) {
    const guarded in(items, seed * alignof(typename Case::item) % 32);
    const guarded<result_of<Case>> out(segments.count());
    run(static_cast<const typename Case::item*>(in.data()), segments.items, out.data());
    const auto results = out.read();
    for (int64_t s = 0; s < segments.count(); ++s) {
      ASSERT_TRUE(check_slice<Case>(results[s], items, segments.starts[s], segments.lengths[s])) << "in segment " << s;
    }
  }
}

// Each of these calls run(range, segments, out, seed) for every segmentation.

template <class Case, class Integer = int, class Run>
void check_offsets(const Run& run, const std::vector<segmentation>& all = segmentations()) {
  uint64_t seed = 0;
  for (segmentation segments : all) {
    const int64_t unused = seed % 2 * 5; // items before the first offset, and after the last
    for (int64_t& start : segments.starts) start += unused;
    segments.items += 2 * unused;
    const guarded offsets(segments.template offsets<Integer>());
    check_segments_with<Case>(segments, ++seed, [&](auto in, int64_t count, auto out) {
      run(gf::items(in, count), gf::offsets(offsets.data(), segments.count()), out, seed);
    });
  }
}

template <class Case, class Run>
void check_keys(const Run& run) {
  uint64_t seed = 0;
  for (const segmentation& segments : segmentations()) {
    const guarded keys(segments.keys());
    check_segments_with<Case>(segments, ++seed, [&](auto in, int64_t count, auto out) {
      run(gf::items(in, count), gf::sorted_keys(keys.data(), segments.count()), out, seed);
    });
  }
}

// The spans start anywhere, so they overlap and leave gaps.
template <class Case, class Run>
void check_spans(const Run& run) {
  uint64_t seed = 0;
  for (segmentation segments : segmentations()) {
    for (int64_t s = 0; s < segments.count(); ++s) {
      segments.starts[s] = static_cast<int64_t>(support::hash(s) % (segments.items - segments.lengths[s] + 1));
    }
    const guarded starts(segments.starts);
    const guarded lengths(std::vector<int>(segments.lengths.begin(), segments.lengths.end()));
    check_segments_with<Case>(segments, ++seed, [&](auto in, int64_t count, auto out) {
      run(gf::items(in, count), gf::spans(starts.data(), lengths.data(), segments.count()), out, seed);
    });
  }
}

template <class Case, class Run>
void check_fixed(const Run& run, int most_items = is_short_run() ? 30000 : 1 << 30) {
  uint64_t seed = 0;
  for (const auto& [items, length] : {std::pair{0, 3},
                                      {1000, 1},
                                      {5000, 3},
                                      {5000, 16},
                                      {5000, 17},
                                      {9000, 50},
                                      {9000, 100},
                                      {9001, 300},
                                      {30000, 2048},
                                      {30000, 2049},
                                      {2100000, 2051},
                                      {100, 100000}}) {
    if (items > most_items) continue;
    const int64_t each = length;
    check_segments_with<Case>(fixed_segmentation(items, each), ++seed, [&](auto in, int64_t count, auto out) {
      run(gf::items(in, count), gf::fixed_length(each), out, seed);
    });
  }
}

} // namespace test
