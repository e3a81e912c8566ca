// The merge-path partition, on the host.
#include "../support/cases.hpp"

#include <gridfold/segments/merge_path.cuh>
#include <support/more_lengths.hpp>

namespace test {
namespace {

namespace detail = gf::detail;

template <class Path>
detail::path_stretch stretch_of(const Path& path, int worker, int workers, unsigned lanes) {
  return detail::find_stretch(path, worker, workers, lanes, [&](const auto& tests, unsigned& from, unsigned& to) {
    for (unsigned lane = 0; lane < lanes; ++lane) from += tests(lane).from, to += tests(lane).to;
  });
}

// The stretches must tile the path, be of equal length, and start only at places that lie on it.
template <class Path>
void check_stretches(const Path& path, const std::vector<int>& offsets, int workers, unsigned lanes) {
  const int64_t segments = static_cast<int64_t>(offsets.size()) - 1;
  detail::path_point reached{0, 0};
  for (int worker = 0; worker < workers; ++worker) {
    const detail::path_stretch stretch = stretch_of(path, worker, workers, lanes);
    ASSERT_EQ(std::pair(stretch.from.item, stretch.from.segment), std::pair(reached.item, reached.segment));
    ASSERT_NEAR(stretch.to.item + stretch.to.segment - reached.item - reached.segment, 1.0 * path.length() / workers,
                1.01);
    reached = stretch.to;
    ASSERT_GE(reached.item, offsets[reached.segment]);
    ASSERT_LE(reached.item, offsets[std::min(reached.segment + 1, segments)]);
  }
  ASSERT_EQ(reached.item + reached.segment, offsets.back() + segments);
}

TEST(SegmentPath, DividesAnyLengthsEvenly) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const int items = static_cast<int>(support::hash(seed) % 20000);
    const int64_t length = support::uniform_length(static_cast<int64_t>(seed), 90);
    const std::vector<int> offsets = support::offsets_for(items, [&](int64_t s) -> int64_t {
      if (seed % 3 == 0) return length;
      return seed % 3 == 1 ? support::power_law_length(s + length) - 1 : static_cast<int64_t>(s % 500 == 499) * 3000;
    });
    const int segments = static_cast<int>(offsets.size()) - 1;
    std::vector<int> keys;
    for (int s = 0; s < segments; ++s) keys.insert(keys.end(), offsets[s + 1] - offsets[s], s);
    const int workers = 1 + static_cast<int>(support::hash(seed, 1) % 200);
    const unsigned lanes = seed % 2 == 0 ? 32 : 1 + seed % 31;
    SCOPED_TRACE(seed);
    check_stretches(detail::merge_path_of(gf::offsets(offsets.data(), segments), items), offsets, workers, lanes);
    check_stretches(detail::merge_path_of(gf::sorted_keys(keys.data(), segments), items), offsets, workers, lanes);
    if (seed % 3 == 0) check_stretches(detail::merge_path_of(gf::fixed_length(length), items), offsets, workers, lanes);
  }
}

// In order, the split blocks' parts must cover each split segment and end it once, and leave every other segment alone.
TEST(SegmentPath, SplitBlocksShareExactlyTheSplitSegments) {
  int split = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    const int split_blocks = 1 + static_cast<int>(support::hash(seed, 1) % 100);
    const int items = 1 + static_cast<int>(support::hash(seed) % 300000);
    const std::vector<int> offsets = support::offsets_for(items, [&](int64_t s) -> int64_t {
      if (seed % 2 == 0)
        return items / split_blocks + 1 + static_cast<int>(support::hash(s, seed) % 5); // the rule's edge
      return 300 * (support::power_law_length(s + static_cast<int64_t>(1000 * seed)) - 1);
    });
    const auto segments = gf::offsets(offsets.data(), static_cast<int64_t>(offsets.size()) - 1);
    const auto path = detail::merge_path_of(segments, items);
    const detail::split_rule rule{10, static_cast<unsigned>(split_blocks)};
    std::vector<int64_t> covered(segments.count), ended(segments.count);
    for (int block = 0; block < split_blocks; ++block) {
      for (const auto which : {detail::stretch_end::head, detail::stretch_end::tail}) {
        const auto part = detail::part_of(segments, path, rule, stretch_of(path, block, split_blocks, 32), which);
        if (part.segment < 0) continue;
        ASSERT_EQ(part.origin, covered[part.segment]);
        ASSERT_EQ(part.items.begin, offsets[part.segment] + part.origin);
        covered[part.segment] += part.items.length;
        ended[part.segment] += which == detail::stretch_end::tail ? 0 : 1;
      }
    }
    for (int64_t s = 0; s < segments.count; ++s) {
      const int length = offsets[s + 1] - offsets[s];
      const int shared = rule.holds(length, path.length()) ? 1 : 0;
      ASSERT_EQ(std::pair(covered[s], ended[s]), std::pair(int64_t{length} * shared, int64_t{shared})) << s;
      split += shared;
    }
  }
  EXPECT_GT(split, 1000);
}

} // namespace
} // namespace test
