// Extrema as ordered keys, on the host.
#include "../support/cases.hpp"

#include <gridfold/operators/radix_key.cuh>

namespace test {
namespace {

namespace detail = gf::detail;

// Combining two states as keys must be right by the same reference as the operator itself.
template <class Case, class Position = int64_t>
void check_keys() {
  using item = typename Case::item;
  using R = detail::reducer_t<decltype(Case::op()), item, Position>;
  using keys = detail::radix_keys<R>;
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    const auto items = make_items<Case>(seed % 7, seed);
    auto best = keys::reducer::combine(keys::reducer::identity(), keys::encode(R::identity()));
    for (std::size_t k = items.size(); k-- > 0;)
      best = keys::reducer::combine(best, keys::encode(R::lift(items[k], k)));
    ASSERT_TRUE(check_slice<Case>(R::finish(keys::decode(best)), items, 0, items.size())) << "seed " << seed;
  }
}

TEST(OrderedKeys, Extrema) {
  check_keys<maximum_case<float>>();
  check_keys<minimum_case<float>>();
  check_keys<minimum_case<double>>();
  check_keys<minimum_case<int>>();
  check_keys<maximum_case<uint64_t>>();
  check_keys<extremum_case<float, gf::minimum_number, -1, true>>();
}

TEST(OrderedKeys, Args) {
  check_keys<arg_case<float>, int>();
  check_keys<arg_case<float, -1>>();
  check_keys<arg_case<double, -1>, int>();
  check_keys<arg_case<unsigned>>();
}

} // namespace
} // namespace test
