// atomic_reduce.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Atomic = gpu_test;

// One atomic for each item in turn, by a group of one thread.
template <class T, class Op>
__global__ void one_by_one(const T* in, int count, T* target) {
  for (int k = 0; k < count; ++k)
    gf::atomic_reduce(cg::tiled_partition<1>(cg::this_thread_block()), in[k], Op{}, target);
}

template <class Case>
void check_every_triple() {
  using T = typename Case::item;
  const std::vector<T> values = {-INFINITY, -3,       -1,  -0.0, 0, std::numeric_limits<T>::denorm_min(),
                                 511,       INFINITY, NAN, -NAN};
  std::vector<T> triples;
  for (int k = 0; k < 1000; ++k) triples.insert(triples.end(), {values[k / 100], values[k / 10 % 10], values[k % 10]});
  const device_array<T> data(triples);
  const int step = is_short_run() ? 111 : 3;
  for (int k = 0; k < 3000; k += step)
    on_grid(one_by_one<T, decltype(Case::op())>, 1, 1)(data.data() + k + 1, 2, data.data() + k);
  const std::vector<T> found = data.read();
  for (int k = 0; k < 3000; k += step) ASSERT_TRUE(check_slice<Case>(found[k], triples, k, 3)) << "triple " << k / 3;
}

TEST_F(Atomic, MaximumOfFloat) { check_every_triple<maximum_case<float>>(); }
TEST_F(Atomic, MinimumOfFloat) { check_every_triple<minimum_case<float>>(); }
TEST_F(Atomic, MaximumOfDouble) { check_every_triple<maximum_case<double>>(); }
TEST_F(Atomic, MinimumOfDouble) { check_every_triple<minimum_case<double>>(); }
TEST_F(Atomic, MaximumNumber) { check_every_triple<extremum_case<float, gf::maximum_number, 1, true>>(); }

TEST_F(Atomic, SumKeepsSubnormals) {
  const device_array<float> data(std::vector<float>{1e-45F, 3e-45F, 1e-44F});
  on_grid(one_by_one<float, gf::sum>, 1, 1)(data.data() + 1, 2, data.data());
  EXPECT_EQ(data.at(0), 1e-45F + 3e-45F + 1e-44F);
}

struct targets {
  float peak = -INFINITY, product = 1, untouched = -0.0F;
  long long lowest = 0;
  unsigned bits = 0, gcd = 0;
  float3 vector{};
  int first = 0, second = 0, via_shared = 0, by_cluster = 0;
};

struct greatest_divisor {
  __device__ unsigned operator()(unsigned a, unsigned b) const {
    while (b != 0) a = cuda::std::exchange(b, a % b);
    return a;
  }
};

__global__ void contend(targets* to, float odd_one) {
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  const int rank = static_cast<int>(cg::this_grid().thread_rank());
  const float value = rank == 9999 ? odd_one : 1;
  gf::atomic_reduce(cg::tiled_partition<1>(block), value, gf::maximum{}, &to->peak);
  gf::atomic_reduce(warp, value, gf::product{}, &to->product);
  gf::atomic_reduce(block, gf::items(&to->peak, 0), gf::sum{}, &to->untouched);
  gf::atomic_reduce(block, cuda::std::optional<float>(), gf::sum{}, &to->untouched);
  gf::atomic_reduce(cg::this_grid(), -(1LL << 40) - rank, gf::minimum{}, &to->lowest);
  gf::atomic_reduce(cg::coalesced_threads(), 1U << (rank / 1024), gf::bit_or{}, &to->bits);
  gf::atomic_reduce(block, 42U * (rank + 2), gf::commutative(greatest_divisor{}), &to->gcd);
  gf::atomic_reduce(warp, float3{1, 2, -3}, gf::sum{}, &to->vector);
  gf::atomic_reduce(block, cuda::std::array<int, 2>{1, 2}, gf::sum{},
                    cuda::std::array<int*, 2>{&to->second, &to->first});
#ifdef SUPPORT_HAS_CLUSTERS
  gf::atomic_reduce(cg::this_cluster(), 1, gf::sum{}, &to->by_cluster);
#else
  gf::atomic_reduce(block, 1, gf::sum{}, &to->by_cluster);
#endif

  auto& shared = shared_variable<int>();
  if (threadIdx.x == 0) shared = 0;
  block.sync();
  gf::atomic_reduce(warp, 1, gf::sum{}, &shared);
  block.sync();
  if (threadIdx.x == 0) atomicAdd(&to->via_shared, shared);
}

TEST_F(Atomic, ManyGroupsAtOnce) {
  for (const float odd_one : {2.0F, NAN, -NAN}) {
    const device_array<targets> to(std::vector<targets>(1));
    if (has_clusters(contend)) {
      launch_together(contend, 64, 256, 4, to.data(), odd_one);
    } else {
      on_grid(contend, 64, 256)(to.data(), odd_one);
    }
    const targets found = to.at(0);
    EXPECT_TRUE(near(found.peak, odd_one));
    EXPECT_TRUE(near(found.product, odd_one));
    EXPECT_TRUE(near(found.untouched, -0.0));
    EXPECT_EQ(found.lowest, -(1LL << 40) - 16383);
    EXPECT_EQ(found.bits, 0xffffU);
    EXPECT_EQ(found.gcd, 42U);
    EXPECT_EQ((std::vector<float>{found.vector.x, found.vector.y, found.vector.z}),
              (std::vector<float>{16384, 32768, -49152}));
    EXPECT_EQ((std::vector<int>{found.first, found.second, found.via_shared, found.by_cluster}),
              (std::vector<int>{32768, 16384, 16384, 16384}));
  }
}

TEST_F(Atomic, ZeroChangesOnlyMinusZero) {
  const device_array<float> data(std::vector<float>{-0.0F, 0, 1e-45F, 0, -0.0F, -0.0F});
  for (const int k : {0, 2, 4}) on_grid(one_by_one<float, gf::sum>, 1, 1)(data.data() + k + 1, 1, data.data() + k);
  EXPECT_TRUE(near(data.at(0), 0.0) && near(data.at(2), 1e-45F) && near(data.at(4), -0.0));
}

using ten = cuda::std::array<float, 10>;

struct mixed_targets {
  long long wide_sum = 0, wide_peak = 0;
  double precise = 0, precise_low = 0;
  float of_ints = 0, low = 0;
  int count = 0;
  ten sums{};
  double3 extents[2] = {};
  __half half_sum{}, half_peak{};
  __nv_bfloat16 bf16_sum{}, bf16_low{};
};

template <class Group>
__device__ void update_all(const Group& group, int rank, mixed_targets* to) {
  const auto own = static_cast<float>(rank);
  gf::atomic_reduce(group, 1000000000, gf::sum{}, &to->wide_sum);
  gf::atomic_reduce(group, static_cast<short>(rank), gf::maximum{}, &to->wide_peak);
  gf::atomic_reduce(group, rank == 40 ? 0x1p24F : 1.0F, gf::sum{}, &to->precise);
  gf::atomic_reduce(group, -own, gf::minimum_number{}, &to->precise_low);
  gf::atomic_reduce(group, 1 << 30, gf::sum{}, &to->of_ints);
  gf::atomic_reduce(group, cuda::std::tuple{-own, 1, ten{0, 1, 2, 3, 4, 5, 6, 7, 8, own}},
                    gf::fuse(gf::minimum{}, gf::with_identity(gf::sum{}, 5), gf::sum{}),
                    cuda::std::tuple{&to->low, &to->count, to->sums.data()});
  gf::atomic_reduce(group, float3{own, -own, 2}, gf::fuse(gf::minimum{}, gf::maximum{}),
                    cuda::std::tuple{to->extents, to->extents + 1});
  gf::atomic_reduce(group, 1.0F, gf::sum{}, &to->half_sum);
  gf::atomic_reduce(group, __float2half(own), gf::maximum{}, &to->half_peak);
  gf::atomic_reduce(group, __float2bfloat16(1), gf::sum{}, &to->bf16_sum);
  gf::atomic_reduce(group, -own, gf::minimum{}, &to->bf16_low);
}

enum class atomic_group : unsigned char { warp, quarter, two_warps, block, partition };

// The ranks from `first` up to `end` remain.
template <atomic_group Kind>
__global__ void update_by(int first, int end, mixed_targets* to) {
  const auto block = cg::this_thread_block();
  const auto rank = static_cast<int>(cg::this_grid().thread_rank());
  if (rank < first || rank >= end) return;
  if constexpr (Kind == atomic_group::warp) update_all(cg::tiled_partition<32>(block), rank, to);
  if constexpr (Kind == atomic_group::quarter) update_all(cg::tiled_partition<8>(block), rank, to);
  if constexpr (Kind == atomic_group::two_warps) update_all(gf::warp_group<1>(0, 2), rank, to);
  if constexpr (Kind == atomic_group::block) update_all(block, rank, to);
  if constexpr (Kind == atomic_group::partition) {
    const auto label = static_cast<int>(support::hash(rank) % (1 + rank / 32 * 3));
    update_all(cg::labeled_partition(cg::coalesced_threads(), label), rank, to);
  }
}

template <atomic_group Kind>
void check_mixed_targets(int threads, int first, int end) {
  SCOPED_TRACE(testing::Message() << "group " << static_cast<int>(Kind) << ", ranks " << first << " to " << end);
  const device_array<mixed_targets> to(std::vector<mixed_targets>(1));
  on_grid(update_by<Kind>, 256 / threads, threads)(first, end, to.data());
  const mixed_targets found = to.at(0);
  const double count = end - first, last = end - 1;
  std::vector<double> expected{1e9 * count, last, 0x1p24 + count - 1, -last, 0x1p30 * count, -last, count};
  std::vector<double> seen{static_cast<double>(found.wide_sum),
                           static_cast<double>(found.wide_peak),
                           found.precise,
                           found.precise_low,
                           found.of_ints,
                           found.low,
                           static_cast<double>(found.count)};
  for (int k = 0; k < 10; ++k) {
    expected.push_back(count * (k < 9 ? k : (first + last) / 2));
    seen.push_back(found.sums[k]);
  }
  expected.insert(expected.end(), {0, -last, 0, last, 0, 2, count, last, count, -last});
  for (const double3& corner : found.extents) seen.insert(seen.end(), {corner.x, corner.y, corner.z});
  seen.insert(seen.end(), {__half2float(found.half_sum), __half2float(found.half_peak),
                           __bfloat162float(found.bf16_sum), __bfloat162float(found.bf16_low)});
  EXPECT_EQ(seen, expected);
}

TEST_F(Atomic, FusedWiderAndHalfTargets) {
  check_mixed_targets<atomic_group::warp>(128, 0, 256);
  check_mixed_targets<atomic_group::quarter>(128, 0, 256);
  check_mixed_targets<atomic_group::two_warps>(64, 0, 256);
  check_mixed_targets<atomic_group::block>(128, 0, 256);
  check_mixed_targets<atomic_group::partition>(128, 0, 256);
}

TEST_F(Atomic, AfterSomeThreadsHaveReturned) {
  for (const auto& [first, end] : {std::pair{0, 96}, {37, 201}, {40, 41}}) {
    check_mixed_targets<atomic_group::block>(256, first, end);
    check_mixed_targets<atomic_group::partition>(256, first, end);
  }
}

__global__ void by_partitions(const int* keys, int* sums) {
  const auto rank = static_cast<int>(cg::this_grid().thread_rank());
  const auto peers = cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), keys[rank]);
  gf::atomic_reduce(peers, rank, gf::sum{}, sums + keys[rank]);
}

TEST_F(Atomic, PartitionsKeepTheirOwnTargets) {
  std::vector<int> keys(4096), expected(64);
  for (int k = 0; k < 4096; ++k) expected[keys[k] = static_cast<int>(support::hash(k) % (1 + k / 64))] += k;
  const device_array<int> device_keys(keys), sums(64);
  on_grid(by_partitions, 32, 128)(device_keys.data(), sums.data());
  EXPECT_EQ(sums.read(), expected);
}

} // namespace
} // namespace test
