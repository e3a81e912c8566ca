// The merge-path partition, on the host.
#include "../support/cases.hpp"

#include <gridfold/segments/merge_path.cuh>
#include <support/more_lengths.hpp>

namespace test {
namespace {

namespace detail = gf::detail;
namespace tuning = detail::tuning;

struct serial_lanes {
  unsigned lanes;
  [[nodiscard]] unsigned size() const { return lanes; }
  template <class Test>
  [[nodiscard]] unsigned count(const Test& test) const {
    unsigned passed = 0;
    for (unsigned rank = 0; rank < lanes; ++rank) passed += test(rank) ? 1 : 0;
    return passed;
  }
};

// Each cut must lie on the path, at the start of a segment or a multiple of cut_items into it, and near its place.
template <class Path>
void check_cuts(const Path& path, const std::vector<int>& offsets, int workers, unsigned lanes) {
  const int64_t segments = static_cast<int64_t>(offsets.size()) - 1;
  ASSERT_EQ(path.length(), offsets.back() + tuning::end_steps * segments);
  int64_t reached = 0;
  for (int worker = 0; worker <= workers; ++worker) {
    const detail::path_cut cut = detail::cut_before_share(serial_lanes{lanes}, path, path.length(), worker, workers);
    ASSERT_LE(cut.segment, segments);
    ASSERT_EQ(cut.item, offsets[cut.segment] + cut.offset);
    ASSERT_EQ(cut.offset % tuning::cut_items, 0);
    ASSERT_EQ(cut.open, cut.offset > 0);
    ASSERT_TRUE(!cut.open || cut.item < offsets[cut.segment + 1]);
    const int64_t steps = cut.item + tuning::end_steps * cut.segment;
    ASSERT_GE(steps, reached);
    ASSERT_NEAR(steps, 1.0 * path.length() * worker / workers, tuning::cut_items + tuning::end_steps + workers);
    reached = steps;
  }
  ASSERT_EQ(reached, path.length());
}

TEST(SegmentPath, DividesAnyLengthsEvenly) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const int items = static_cast<int>(support::hash(seed) % 50000);
    const int64_t length = support::uniform_length(static_cast<int64_t>(seed), 900);
    const std::vector<int> offsets = support::offsets_for(items, [&](int64_t s) -> int64_t {
      if (seed % 3 == 0) return length;
      return seed % 3 == 1 ? support::power_law_length(s + length) - 1 : static_cast<int64_t>(s % 500 == 499) * 3000;
    });
    const int segments = static_cast<int>(offsets.size()) - 1;
    std::vector<int> keys;
    for (int s = 0; s < segments; ++s) keys.insert(keys.end(), offsets[s + 1] - offsets[s], s);
    const int workers = 1 + static_cast<int>(support::hash(seed, 1) % 200);
    const unsigned lanes = seed % 2 == 0 ? 16 : 1;
    SCOPED_TRACE(seed);
    check_cuts(detail::merge_path_of(gf::offsets(offsets.data(), segments), items), offsets, workers, lanes);
    check_cuts(detail::merge_path_of(gf::sorted_keys(keys.data(), segments), items), offsets, workers, lanes);
    if (seed % 3 == 0) check_cuts(detail::merge_path_of(gf::fixed_length(length), items), offsets, workers, lanes);
  }
}

TEST(SegmentPath, SearchFindsThePlaceFromAnyGuess) {
  for (const int64_t last : {int64_t{0}, int64_t{1}, int64_t{17}, int64_t{5000}, int64_t{1} << 40}) {
    for (uint64_t seed = 0; seed < 200; ++seed) {
      const auto up_to_last = [&](uint64_t k) { return static_cast<int64_t>(support::hash(seed, k) % (last + 1)); };
      const int64_t place = up_to_last(0), guess = seed % 2 == 0 ? up_to_last(1) : place + up_to_last(1) % 3;
      const auto holds = [&](int64_t k) {
        EXPECT_TRUE(k >= 0 && k < last) << k;
        return k >= place;
      };
      ASSERT_EQ(detail::search(serial_lanes{seed % 3 == 0 ? 1U : 16U}, last, guess, holds), place);
    }
  }
}

} // namespace
} // namespace test
