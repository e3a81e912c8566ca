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

} // namespace
} // namespace test
