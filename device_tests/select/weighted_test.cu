// select_weighted, against running sums on the host. It is compiled with --use_fast_math.
#include "trials.cuh"

#include <numeric>

namespace test::selection {
namespace {

using Weighted = gpu_test;

template <class T>
struct chosen {
  cuda::std::optional<T> from_smallest, from_largest;
};

enum class form : unsigned char { range, held, optional };

template <where Where, form Form, class T, class W>
__global__ void __launch_bounds__(1024)
    choose(const T* values, const W* weights, int count, double share, chosen<T>* out, gf::workspace_ref ws) {
  on_group<Where>([&](const auto& group) {
    const auto pairs = [&] {
      if constexpr (Form == form::range) {
        return gf::zip(gf::items(values, count), gf::items(weights, count));
      } else if constexpr (Form == form::held) {
        const auto held = gf::load<8>(group, values, count);
        return gf::zip(held, held.load(weights));
      } else {
        const auto rank = static_cast<int>(group.thread_rank());
        return rank < count ? cuda::std::optional(cuda::std::pair{values[rank], weights[rank]}) : cuda::std::nullopt;
      }
    }();
    const auto from_smallest = gf::select_weighted(group, pairs, share, ws);
    out[cg::this_grid().thread_rank()] = {from_smallest, gf::select_weighted(group, pairs, share, ws, gf::largest)};
  });
}

using pairs = std::vector<std::pair<long double, long double>>;

// The pairs are in order, and their sums are exact.
void check_chosen(const std::optional<long double>& got, const pairs& sorted, double share) {
  long double total = 0, running = 0;
  for (const auto& pair : sorted) total += pair.second;
  ASSERT_EQ(got.has_value(), total > 0);
  for (const auto& [value, weight] : sorted) {
    running += weight;
    if (weight == 0 || running < share * total || !got) continue;
    ASSERT_TRUE(near(*got, value));
    break;
  }
}

// Whole weights of up to 20 bits, times a power of two that may make them subnormal or huge, and shares of a few bits.
// So nothing rounds, and the running weight often equals the share.
template <where Where, form Form, class T, class W>
void check_weighted() {
  const auto kernel = choose<Where, Form, T, W>;
  if (Where == where::cluster && !has_clusters(kernel)) GTEST_SKIP() << "clusters need sm_90";
  const gf::workspace ws;
  for (int number = 0; number < trial<Where>::count(); ++number) {
    const trial<Where> one(kernel, number);
    const auto values = one.template items<T>(Form == form::range ? 1000 : (Form == form::held ? 8 : 1), 4);
    const auto count = static_cast<int>(values.size());
    const int scales[] = {0, sizeof(W) == 4 ? -149 : -1074, sizeof(W) == 4 ? 107 : 1003};
    const int scale = std::is_integral_v<W> ? 0 : scales[one.dice(2, 3)], kinds[] = {2, 5, 1 << 20};
    std::vector<W> weights(count);
    pairs sorted(count);
    for (int i = 0; i < count; ++i) {
      const auto whole = static_cast<long double>(support::hash(i, number) % kinds[one.dice(3, 3)]);
      weights[i] = static_cast<W>(std::ldexp(whole == 0 && i % 2 == 0 ? -whole : whole, scale));
      sorted[i] = {exactly(values[i]), whole};
    }
    std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
      return sorts_before(a.first, b.first) || (a.first == b.first && std::signbit(a.first) && !std::signbit(b.first));
    });
    const pairs reversed(sorted.rbegin(), sorted.rend());
    const double share = std::clamp((one.dice(9, 96) - 16) / 64.0, 0.0, 1.0);
    SCOPED_TRACE(testing::Message() << one << ": a share of " << share << " of " << count << ", scale " << scale);

    const guarded in(values, one.dice(8, 16) * sizeof(T));
    const guarded in_weights(weights, one.dice(10, 4) * sizeof(W));
    const guarded<chosen<T>> out(one.threads());
    one.launch(kernel, in.data(), in_weights.data(), count, share, out.data(), ws.ref());
    const auto all = out.read();
    const auto exact = [](const auto& got) { return got ? std::optional(exactly(*got)) : std::nullopt; };
    for (const auto& got : {all[one.first_member()], all.back()}) {
      ASSERT_NO_FATAL_FAILURE(check_chosen(exact(got.from_smallest), sorted, share));
      ASSERT_NO_FATAL_FAILURE(check_chosen(exact(got.from_largest), reversed, share));
    }
  }
}

TEST_F(Weighted, WarpHeld) { check_weighted<where::warp, form::held, float, float>(); }
TEST_F(Weighted, WarpGroupOptionals) { check_weighted<where::warp_group, form::optional, signed char, int>(); }
TEST_F(Weighted, BlockRange) { check_weighted<where::block, form::range, float, float>(); }
TEST_F(Weighted, BlockRangeOfDoubles) { check_weighted<where::block, form::range, double, double>(); }
TEST_F(Weighted, ClusterHeld) { check_weighted<where::cluster, form::held, bfloat16, float>(); }
TEST_F(Weighted, GridRange) { check_weighted<where::grid, form::range, int64_t, float>(); }

chosen<float> on_block(const std::vector<float>& values, const std::vector<float>& weights, double share,
                       unsigned threads = 64) {
  const device_array<float> in(values), in_weights(weights);
  const device_array<chosen<float>> out(threads);
  on_grid(choose<where::block, form::range, float, float>, 1, threads)(
      in.data(), in_weights.data(), static_cast<int>(values.size()), share, out.data(), {});
  return out.at(0);
}

TEST_F(Weighted, TheLightestWeightCounts) {
  const std::vector<float> values{1, 2, 3, 4, 5}, weights{0, 1e-45F, 1e38F, 1e-45F, 0};
  EXPECT_EQ(on_block(values, weights, 0).from_smallest, 2.0F);
  EXPECT_EQ(on_block(values, weights, 1).from_smallest, 4.0F);
  EXPECT_EQ(on_block(values, weights, 0.001).from_smallest, 3.0F);
}

TEST_F(Weighted, NoWeightGivesNothing) { EXPECT_FALSE(on_block({1, 2}, {0, -0.0F}, 0.5).from_largest); }

// As floats, these sums would round differently in each order, and the share lies on an edge.
TEST_F(Weighted, AnyOrderAndShapeGiveTheSame) {
  std::vector<float> values(3000), weights(3000);
  std::iota(values.begin(), values.end(), 0.0F);
  for (int i = 0; i < 1500; ++i) weights[i] = weights[2999 - i] = static_cast<float>(std::exp(9 * support::uniform(i)));
  for (const unsigned threads : {7, 64, 1024}) {
    EXPECT_EQ(on_block(values, weights, 0.5, threads).from_smallest, 1499.0F);
    EXPECT_EQ(on_block(values, weights, 0.5, threads).from_largest, 1500.0F);
    std::rotate(values.begin(), values.begin() + 333, values.end());
    std::rotate(weights.begin(), weights.begin() + 333, weights.end());
  }
}

__global__ void draw_among_many(int64_t count, int64_t* out, gf::workspace_ref ws) {
  const auto weights = gf::generate(count, [](int64_t) { return 0.7F; });
  *out = gf::select_weighted(cg::this_grid(), weights.enumerate(), 0.75, ws).value_or(-1);
}

TEST_F(Weighted, MoreThan32BitsOfItems) {
  if (is_short_run()) GTEST_SKIP() << "it takes too long";
  const gf::workspace ws;
  const device_array<int64_t> out(1);
  ASSERT_OK(gf::launch_persistent(draw_among_many, {}, int64_t{1} << 33, out.data(), ws));
  EXPECT_EQ(out.at(0), (int64_t{3} << 31) - 1);
}

using WeightedDeathTest = gpu_test;

void expect_refused(float weight, double share, const char* words) {
  const device_array<float> in(std::vector<float>{1, weight, 1});
  const device_array<chosen<float>> out(64);
  const auto launch = on_grid(choose<where::block, form::range, float, float>, 1, 64);
  expect_trap([&] { launch(in.data(), in.data(), 3, share, out.data(), {}); }, words);
}

TEST_F(WeightedDeathTest, ABadWeightTraps) {
  for (const float weight : {-1e-45F, NAN, INFINITY}) expect_refused(weight, 0.5, "negative, infinite or NaN");
}

TEST_F(WeightedDeathTest, AShareOutsideItsRangeTraps) { expect_refused(1, -0.1, "share from 0 to 1"); }

} // namespace
} // namespace test::selection
