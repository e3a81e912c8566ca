// partial, merge and finish on the host.
#include "../support/more_cases.hpp"
#include "../support/serial.hpp"

namespace test {
namespace {

template <class Case>
class Partials : public testing::Test {};

using cases =
    testing::Types<sum_case<float>, sum_case<std::int8_t>, product_case, xor_case, maximum_case<__half>,
                   extremum_case<float, gf::maximum_number, 1, true>, arg_case<float>, arg_case<double, -1>,
                   moments_case<float>, log_sum_exp_case, exact_case<float>, exact_case<double>, order_case,
                   large_case<11>, elements_case<arg_case<float>, 5>, fused_case<maximum_case<float>, arg_case<float>>,
                   mean_case, hash_case, norm_case<double>, complex_sum_case<cuda::std::complex<float>>,
                   complex_product_case<thrust::complex<double>>, int128_extrema_case>;
TYPED_TEST_SUITE(Partials, cases, numbered);

// Odd seeds drop a third of the items, which keep their positions.
TYPED_TEST(Partials, OfAnyShardsMergeInAnyBracketing) {
  using item = typename TypeParam::item;
  const auto op = TypeParam::op();
  for (uint64_t seed = 0; seed < 30; ++seed) {
    const auto count = static_cast<int64_t>(seed < 3 ? 2 * seed : 20 + support::hash(seed) % 200);
    const int shards = 1 + static_cast<int>(seed % 9);
    for (const auto& items : inputs_for<TypeParam>(count, seed)) {
      maybe_items<item> kept(items.begin(), items.end());
      for (int64_t k = 1; seed % 2 == 1 && k < count; ++k) {
        if (support::hash(k, seed) % 3 == 0) kept[k].reset();
      }
      std::vector<gf::partial_t<decltype(op), item>> partials;
      for (int shard = 0; shard < shards; ++shard) {
        const int64_t first = shard_start(shard, shards, count, seed);
        const auto item_at = [&](int64_t k) {
          return kept[first + k] ? cuda::std::optional<item>(*kept[first + k]) : cuda::std::nullopt;
        };
        partials.push_back(gf::partial(op, gf::generate(shard_start(shard + 1, shards, count, seed) - first, item_at)));
      }

      ASSERT_TRUE(TypeParam::check(reduce_serially(partials, op, seed), kept)) << "as items, seed " << seed;
      const auto whole = gf::partial(op, gf::items(partials.data(), shards));
      ASSERT_TRUE(partial_case<TypeParam>::check(whole, kept)) << "as a partial of partials, seed " << seed;
      while (partials.size() > 1) {
        const auto left = partials.begin() + support::hash(partials.size(), seed) % (partials.size() - 1);
        *left = gf::merge(op, left[0], left[1]);
        partials.erase(left + 1);
      }
      ASSERT_TRUE(TypeParam::check(gf::finish(op, partials[0]), kept)) << "merged, seed " << seed;
    }
  }
}

template <class Op, class T>
auto partial_of(const Op& op, const std::vector<T>& items) {
  return gf::partial(op, gf::items(items.data(), items.size()));
}

using best = gf::partial_t<gf::arg_max, float>;
static_assert(std::is_trivial_v<best> && std::has_unique_object_representations_v<best>);
static_assert(std::is_same_v<best, gf::partial_t<const gf::arg_max&, cuda::std::optional<float>>>);
static_assert(std::is_same_v<best, gf::partial_t<gf::arg_max, best>>);
static_assert(std::is_same_v<best, gf::result_t<decltype(gf::partial(gf::partial(gf::arg_max{}))), float>>);
static_assert(std::is_same_v<gf::result_t<gf::arg_max, best>, gf::indexed<float>>);

// A search of the list for each item would take minutes.
TEST(Partial, OfAMillionArraysOnTheHost) {
  const std::vector<int> items{1, 2, 3};
  const std::vector<const int*> pointers(1000000, items.data());
  std::vector<short> counts(pointers.size());
  for (std::size_t k = 0; k < counts.size(); ++k) counts[k] = static_cast<short>(k % 4);
  const auto all = gf::partial(gf::sum{}, gf::concat(pointers.data(), counts.data(), 1000000));
  EXPECT_EQ(gf::finish(gf::sum{}, all), 250000 * (1 + 3 + 6));
}

TEST(Partial, ZeroedIsEmpty) {
  EXPECT_EQ(gf::finish(gf::arg_max{}, best{}).index, -1);
  EXPECT_EQ(gf::finish(gf::product{}, gf::partial_t<gf::product, int>{}), 1);
  const auto negative = partial_of(gf::arg_max{}, std::vector<float>{-2, -1});
  EXPECT_EQ(gf::finish(gf::arg_max{}, gf::merge(gf::arg_max{}, best{}, negative)).index, 1);
  EXPECT_EQ(gf::finish(gf::arg_max{}, gf::merge(gf::arg_max{}, negative, best{})).value, -1);
}

TEST(Partial, AnEmptyShardLeavesTheSignOfZero) {
  const auto none = partial_of(gf::sum{}, std::vector<float>{});
  const auto minus_zero = partial_of(gf::sum{}, std::vector<float>{-0.0F});
  EXPECT_TRUE(near(gf::finish(gf::sum{}, gf::merge(gf::sum{}, none, none)), 0.0));
  EXPECT_TRUE(near(gf::finish(gf::sum{}, gf::merge(gf::sum{}, none, minus_zero)), -0.0));
}

TEST(Partial, IndicesPassThirtyTwoBits) {
  best many = partial_of(gf::arg_max{}, std::vector<float>{1, 2, 1});
  for (int doubling = 0; doubling < 40; ++doubling) many = gf::merge(gf::arg_max{}, many, many);
  EXPECT_EQ(gf::finish(gf::arg_max{}, many).index, 1);
  const best last = partial_of(gf::arg_max{}, std::vector<float>{0, 3});
  EXPECT_EQ(gf::finish(gf::arg_max{}, gf::merge(gf::arg_max{}, many, last)).index, (int64_t{3} << 40) + 1);
}

TEST(Partial, IndexedItemsKeepTheirOwnIndex) {
  using items = std::vector<gf::indexed<int>>;
  const auto merged = gf::merge(gf::arg_min{}, partial_of(gf::arg_min{}, items{{5, 70}, {6, 71}}),
                                partial_of(gf::arg_min{}, items{{4, 9}}));
  EXPECT_EQ(gf::finish(gf::arg_min{}, merged).index, 9);
}

TEST(Partial, IndicesShiftInsideAGuard) {
  const auto op = gf::with_identity(gf::arg_max{}, gf::indexed<int>{0, -7});
  const auto merged = gf::merge(op, partial_of(op, std::vector<int>{1, 2}), partial_of(op, std::vector<int>{0, 3}));
  EXPECT_EQ(gf::finish(op, merged).index, 3);
  EXPECT_EQ(gf::finish(op, partial_of(op, std::vector<int>{})).index, -7);
}

TEST(Partial, SoftmaxOfShards) {
  const gf::softmax_stats op;
  const auto found = gf::finish(
      op, gf::merge(op, partial_of(op, std::vector<float>{-1e9F}), partial_of(op, std::vector<float>(3, -1e9F))));
  EXPECT_EQ(found.probability(-1e9F), 0.25F);
}

TEST(Partial, BadRangesAreNamed) {
  const auto message_for = [](const auto& items) -> std::string {
    try {
      return std::to_string(gf::partial(gf::sum{}, items).positions);
    } catch (const gf::error& error) {
      return error.what();
    }
  };
  const int values[] = {1, 2, -4};
  EXPECT_EQ(message_for(gf::items(values, -3)), "gridfold: the count is negative: -3");
  EXPECT_EQ(message_for(gf::items(values, gf::device_count(values + 2))), "gridfold: the count is negative: -4");
  EXPECT_EQ(message_for(gf::items(static_cast<const int*>(nullptr), 2)),
            "gridfold: the items' pointer is null, and their count is not zero");
  EXPECT_EQ(message_for(gf::zip(gf::items(values, 2), gf::items(values, 3)).map([](int a, int b) { return a * b; })),
            "gridfold: the zipped ranges differ in their counts");
}

} // namespace
} // namespace test
