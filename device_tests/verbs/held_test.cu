// Items held in registers.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

using Held = gpu_test;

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

template <class Case, int N>
void check_held() {
  using item = typename Case::item;
  uint64_t seed = 0;
  for (const int threads : {1, 32, 75, 256}) {
    for (const int count : {0, 1, threads * N / 3, threads * N - 1, threads * N}) {
      SCOPED_TRACE(testing::Message() << count << " items, " << threads << " threads");
      for (const auto& items : inputs_for<Case>(count, ++seed)) {
        const guarded<item> in(items, seed % 2 * alignof(item)), copy(items.size(), seed % 3 * alignof(item));
        const guarded<result_of<Case>> out(threads);
        hold<Case, N><<<1, threads>>>(in.data(), count, out.data(), copy.data());
        for (const auto& found : out.read()) ASSERT_TRUE(check_slice<Case>(found, items, 0, count));
        ASSERT_EQ(std::memcmp(static_cast<const void*>(copy.read().data()), static_cast<const void*>(items.data()),
                              count * sizeof(item)),
                  0);
      }
    }
  }
}

TEST_F(Held, ArgMaxOfBfloat16) { check_held<arg_case<__nv_bfloat16>, 16>(); }
TEST_F(Held, SumOfFloat) { check_held<sum_case<float>, 6>(); }
TEST_F(Held, KeepsOrder) { check_held<order_case, 8>(); }

using HeldDeathTest = gpu_test;

TEST_F(HeldDeathTest, TooManyToHoldTraps) {
  const device_array<float> data(1000);
  expect_trap([&] { hold<sum_case<float>, 6><<<1, 32>>>(data.data(), 193, data.data(), data.data()); }, "Raise N");
}

} // namespace
} // namespace test
