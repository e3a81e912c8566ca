// Partials that travel between MPI ranks as bytes. It needs no GPU.
#include "world.hpp"

namespace test {
namespace {

template <class Op, class T>
gf::result_t<Op, T> reduce_over_ranks(const std::vector<T>& items, const Op& op, uint64_t seed) {
  const std::vector<T> own = own_shard(items, seed);
  gf::partial_t<Op, T> total{};
  for (const auto& each : gathered(gf::partial(op, gf::items(own.data(), own.size()))))
    total = gf::merge(op, total, each);
  return gf::finish(op, total);
}

template <class Case>
class OverRanks : public testing::Test {};

using cases = testing::Types<sum_case<float>, arg_case<float>, moments_case<double>, exact_case<double>, order_case,
                             fused_case<maximum_case<float>, arg_case<float, -1>>, mean_case, hash_case,
                             norm_case<double>, complex_product_case<cuda::std::complex<float>>>;
TYPED_TEST_SUITE(OverRanks, cases, numbered);

TYPED_TEST(OverRanks, MatchTheReferenceOfAllItems) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    for (const auto& items : inputs_for<TypeParam>(seed < 3 ? seed : 1000 + seed, seed)) {
      EXPECT_TRUE(check_slice<TypeParam>(reduce_over_ranks(items, TypeParam::op(), seed), items, 0, items.size()))
          << "seed " << seed;
    }
  }
}

TEST(Ranks, GetTheSameBits) {
  const auto [sum, moments] =
      reduce_over_ranks(make_items<sum_case<float>>(5000, 1), gf::fuse(gf::sum{}, gf::moments{}), 1);
  expect_same_bits_on_every_rank(sum);
  expect_same_bits_on_every_rank(moments.m2);
}

} // namespace
} // namespace test

int main(int argc, char** argv) { return test::run_on_ranks(argc, argv); }
