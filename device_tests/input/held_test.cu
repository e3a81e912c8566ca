// Items held in registers.
#include "../support/groups.cuh"

#include <numeric>

namespace test {
namespace {

using Held = gpu_test;
using bfloat16 = __nv_bfloat16;

template <class Case, int N>
__global__ void __launch_bounds__(1024)
    hold(const typename Case::item* in, int count, result_of<Case>* out, typename Case::item* copy) {
  const auto block = cg::this_thread_block();
  const auto held = gf::load<N>(block, in, count);
  out[threadIdx.x] = gf::all_reduce(block, held, Case::op());
  held.map([](const auto& item) { return cuda::std::make_tuple(item); })
      .map([](const auto& one) { return cuda::std::get<0>(one); })
      .store(copy);
}

// Counts around nothing, a warp's stretch and the capacity.
std::vector<int> edge_counts(int threads, int n) {
  std::vector<int> counts;
  for (const int near : {0, 32 * n, threads * n / 3, threads * n}) {
    for (const int step : {-17, -9, -7, -2, -1, 0, 1, 3, 8, 15}) {
      if (near + step >= 0 && near + step <= threads * n && (!is_short_run() || step % 7 == 0))
        counts.push_back(near + step);
    }
  }
  return counts;
}

template <class Case, int N>
void check_held() {
  using item = typename Case::item;
  uint64_t seed = 0;
  for (const int threads : {1, 2, 33, 75, 256}) {
    for (const int count : edge_counts(threads, N)) {
      for (const auto& items : inputs_for<Case>(count, ++seed)) {
        const std::size_t shift = support::hash(seed) % 16 / alignof(item) * alignof(item);
        SCOPED_TRACE(testing::Message() << count << " items from byte " << shift << ", " << threads << " threads");
        const guarded<item> in(items, shift), copy(items.size(), seed % 3 == 0 ? alignof(item) : shift);
        const guarded<result_of<Case>> out(threads);
        on_grid(hold<Case, N>, 1, threads)(in.data(), count, out.data(), copy.data());
        const auto found = out.read();
        ASSERT_TRUE(check_slice<Case>(found.front(), items, 0, count));
        ASSERT_TRUE(check_slice<Case>(found.back(), items, 0, count));
        ASSERT_TRUE(std::equal(items.begin(), items.end(), copy.read().begin(), same_bytes<item>));
      }
    }
  }
}

TEST_F(Held, ArgMaxOfBfloat16) { check_held<arg_case<bfloat16>, 16>(); }
TEST_F(Held, SumOfFloat) { check_held<sum_case<float>, 6>(); }
TEST_F(Held, SumOfBytes) { check_held<sum_case<signed char>, 32>(); }
TEST_F(Held, PairsAtAnyAddress) { check_held<elements_case<sum_case<float>, 2>, 4>(); }
TEST_F(Held, TriplesOfBytes) { check_held<elements_case<sum_case<signed char>, 3>, 16>(); }
TEST_F(Held, KeepsOrder) { check_held<order_case, 8>(); }
TEST_F(Held, Moments) { check_held<moments_case<float>, 12>(); }
TEST_F(Held, FusedLogSumExpAndArgMax) { check_held<fused_case<log_sum_exp_case, arg_case<float>>, 8>(); }

template <class Case>
__global__ void __launch_bounds__(1024) hold_on_group(group_kind kind, const typename Case::item* in, int count,
                                                      result_of<Case>* out, gf::workspace_ref workspace) {
  with_group(kind, workspace, [&](const auto& group, auto... extra) {
    if constexpr (sizeof...(extra) < 2)
      out[cg::this_grid().thread_rank()] = gf::all_reduce(group, gf::load<8>(group, in, count), Case::op(), extra...);
  });
}

TEST_F(Held, KeepsOrderOnEveryGroup) {
  const gf::workspace workspace;
  for (uint64_t seed = 0; seed < (is_short_run() ? 1U : 8U); ++seed) {
    for (const group_launch& launch : group_launches(hold_on_group<order_case>, seed)) {
      if (launch.kind == group_kind::relaxed_grid) continue;
      const auto groups = launch.groups();
      std::size_t smallest = launch.size();
      for (const auto& group : groups) smallest = std::min(smallest, group.second.size());
      const auto items = make_items<order_case>(8 * smallest - seed / 2, seed);
      SCOPED_TRACE(testing::Message() << launch << ", " << items.size() << " items, seed " << seed);
      const guarded in(items, 4 * (support::hash(seed) % 4));
      const guarded<affine> out(launch.size());
      launch_together(hold_on_group<order_case>, launch.blocks, launch.threads, launch.cluster, launch.kind, in.data(),
                      static_cast<int>(items.size()), out.data(), workspace.ref());
      const auto found = out.read();
      for (const auto* group : {&groups.begin()->second, &groups.rbegin()->second})
        ASSERT_NO_FATAL_FAILURE(check_members<order_case>(found, *group, {items.begin(), items.end()}));
    }
  }
}

struct zip_results {
  long long total;
  gf::indexed<int> best;
  int kept, maps;
};

// It has no launch bounds. Positions that are multiples of 3, and items of `b` that are 0, are dropped.
template <class A, class B>
__global__ void zip_and_filter(const A* a, const B* b, int count, int* products, zip_results* out) {
  const auto block = cg::this_thread_block();
  const auto first = gf::load<16>(block, a, count);
  const auto nonzero = first.load(b).filter([](B v) { return static_cast<int>(v) != 0; });
  const auto product =
      gf::zip(first.enumerate().filter([](int64_t i, A) { return i % 3 != 0; }), nonzero).map([&](int64_t i, A x, B y) {
        atomicAdd(&out->maps, 1);
        return static_cast<int>(i) + static_cast<int>(x) * static_cast<int>(y);
      });
  product.store(products);
  const auto found = gf::all_reduce(block, gf::zip(product, product, product.map([](int) { return 1; })),
                                    gf::fuse(gf::sum{}, gf::arg_max{}, gf::sum{}));
  if (threadIdx.x != 0) return;
  out->total = cuda::std::get<0>(found);
  out->best = cuda::std::get<1>(found);
  out->kept = cuda::std::get<2>(found);
}

template <class A, class B>
void check_zip() {
  uint64_t seed = 0;
  for (const int threads : {3, 70}) {
    for (const int count : edge_counts(threads, 16)) {
      const auto number = [&](int i, int salt) { return static_cast<int>(support::hash(i, seed + salt) % 9) - 4; };
      ++seed;
      std::vector<A> a;
      std::vector<B> b;
      std::vector<int> expected(count, 0x7b7b7b7b); // the poison, where nothing is stored
      zip_results wanted{0, {0, -1}, 0, 0};
      for (int i = 0; i < count; ++i) {
        a.push_back(static_cast<A>(static_cast<float>(number(i, 0))));
        b.push_back(static_cast<B>(static_cast<float>(number(i, 99))));
        if (i % 3 == 0 || number(i, 99) == 0) continue;
        expected[i] = i + number(i, 0) * number(i, 99);
        if (wanted.kept++ == 0 || expected[i] > wanted.best.value) wanted.best = {expected[i], i};
        wanted.total += expected[i];
      }
      const std::size_t shift = seed % 16; // in items. Every other time, the later arrays are aligned like the first
      const std::size_t other = seed % 2 == 0 ? shift : support::hash(seed) % 16;
      SCOPED_TRACE(testing::Message() << count << " items, " << threads << " threads, shifts " << shift << " "
                                      << other);
      const guarded<A> in_a(a, shift * sizeof(A));
      const guarded<B> in_b(b, other * sizeof(B));
      const guarded<int> products(count, other * sizeof(int));
      const device_array<zip_results> out(1);
      on_grid(zip_and_filter<A, B>, 1, threads)(in_a.data(), in_b.data(), count, products.data(), out.data());
      const zip_results found = out.at(0);
      ASSERT_EQ(products.read(), expected);
      ASSERT_EQ(found.total, wanted.total);
      ASSERT_EQ(found.best.index, wanted.best.index);
      ASSERT_EQ(found.kept, wanted.kept);
      ASSERT_EQ(found.maps, wanted.kept);
    }
  }
}

TEST_F(Held, ZipsBfloat16WithFloats) { check_zip<bfloat16, float>(); }
TEST_F(Held, ZipsDoublesWithBytes) { check_zip<double, signed char>(); }
TEST_F(Held, ZipsBytesWithHalves) { check_zip<signed char, __half>(); }

// The rows are `width` apart, so each is aligned in its own way. It has no launch bounds.
__global__ void add_rows(const bfloat16* in, int rows, int width, bfloat16* last_row, float* sums) {
  const auto block = cg::this_thread_block();
  auto row = gf::load<16>(block, in, width);
  auto total = row.map([](bfloat16) { return 0.0F; });
  for (int r = 0; r < rows; ++r)
    total = gf::zip(total, total.load(in + r * width)).map([](float sum, bfloat16 v) { return sum + float(v); });
  total.store(sums);
  row = gf::load<16>(block, in + (rows - 1) * width, width - 1);
  row.store(last_row);
}

TEST_F(Held, AssignmentCopiesItemsAndPositionsOn1024Threads) {
  constexpr int rows = 4, width = 16383;
  const auto items = make_items<sum_case<bfloat16>>(std::size_t{rows} * width, summable);
  const guarded in(items);
  const guarded<bfloat16> last_row(width - 1);
  const guarded<float> sums(width);
  on_grid(add_rows, 1, 1024)(in.data(), rows, width, last_row.data(), sums.data());
  const auto found = sums.read();
  const auto copied = last_row.read();
  for (int k = 0; k < width; ++k) {
    float sum = 0;
    for (int r = 0; r < rows; ++r) sum += float(items[r * width + k]);
    ASSERT_EQ(found[k], sum) << k;
    if (k < width - 1) ASSERT_EQ(float(copied[k]), float(items[(rows - 1) * width + k])) << k;
  }
}

// An optional that a map gives is the next map's item, and a verb drops the empty ones.
__global__ void map_to_optionals(const int* in, int count, int* out) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto even =
      gf::load<4>(warp, in, count).map([](int v) { return v % 2 == 0 ? cuda::std::optional(v) : cuda::std::nullopt; });
  out[0] = gf::all_reduce(warp, even, gf::sum{});
  out[1] = gf::all_reduce(warp, even.map([](cuda::std::optional<int>&& v) { return v.value_or(100); }), gf::sum{});
}

TEST_F(Held, MapsSeeOptionals) {
  const device_array<int> in(std::vector<int>{1, 2, 3, 4, 5, 6, 7}), out(2);
  on_grid(map_to_optionals, 1, 32)(in.data(), 7, out.data());
  EXPECT_EQ(out.read(), (std::vector<int>{12, 412}));
}

__global__ void zip_two_loads(float* a, const float* b, int a_count, int b_count) {
  const auto block = cg::this_thread_block();
  gf::zip(gf::load<4>(block, a, a_count), gf::load<4>(block, b, b_count))
      .map([](float x, float y) { return x + y; })
      .store(a);
}

TEST_F(Held, ZipsLoadsThatAreAlike) {
  const guarded a(std::vector<float>(100, 1), 4), b(std::vector<float>(100, 2), 20);
  on_grid(zip_two_loads, 1, 32)(a.data(), b.data(), 100, 100);
  EXPECT_EQ(a.read(), std::vector<float>(100, 3));
}

__global__ void add_aligned(const bfloat16* a, const float* b, int count, float* sums, float* total) {
  const auto block = cg::this_thread_block();
  const auto first = gf::load<16>(block, a, count, gf::aligned);
  const auto both = gf::zip(first, first.load(b)).map([](bfloat16 x, float y) { return float(x) + y; });
  both.store(sums);
  *total = gf::all_reduce(block, both, gf::sum{});
}

TEST_F(Held, AlignedRows) {
  for (const int count : {0, 8, 504, 512, 520, 70 * 16}) {
    const auto a = make_items<sum_case<bfloat16>>(count, summable);
    const auto b = make_items<sum_case<float>>(count, summable + 2);
    const guarded in_a(a, 16);
    const guarded<float> in_b(b), sums(count), total(1);
    on_grid(add_aligned, 1, 70)(in_a.data(), in_b.data(), count, sums.data(), total.data());
    std::vector<float> expected(count);
    for (int k = 0; k < count; ++k) expected[k] = float(a[k]) + b[k];
    EXPECT_EQ(sums.read(), expected);
    EXPECT_EQ(total.read()[0], std::accumulate(expected.begin(), expected.end(), 0.0F));
  }
}

using HeldDeathTest = gpu_test;

TEST_F(HeldDeathTest, TooManyToHoldTraps) {
  const device_array<float> data(1000);
  for (const int count : {193, -1})
    expect_trap([&] { on_grid(hold<sum_case<float>, 6>, 1, 32)(data.data(), count, data.data(), data.data()); },
                "Raise N");
}

TEST_F(HeldDeathTest, ABrokenPromiseOfAlignmentTraps) {
  const device_array<bfloat16> a(100);
  const device_array<float> b(200);
  for (const auto wrong : {int3{1, 0, 0}, int3{0, 1, 0}, int3{0, 0, 1}}) {
    expect_trap(
        [&] {
          on_grid(add_aligned, 1, 32)(a.data() + wrong.x, b.data(), 64 + wrong.y, b.data() + 100 + wrong.z, b.data());
        },
        "gridfold::aligned");
  }
}

TEST_F(HeldDeathTest, ZipOfOtherLayoutsTraps) {
  const device_array<float> data(1000);
  expect_trap([&] { on_grid(zip_two_loads, 1, 32)(data.data(), data.data() + 500, 100, 99); }, "first.load");
  expect_trap([&] { on_grid(zip_two_loads, 1, 32)(data.data(), data.data() + 501, 100, 100); }, "first.load");
}

} // namespace
} // namespace test
