// Conversions on the way out: of held items, and of results. It is built with PyTorch's flags too, which turn off the
// conversions and operators of halves, so it uses none.
#include "../support/gpu_test.cuh"

#include <thrust/device_ptr.h>

namespace test {
namespace {

using Conversions = gpu_test;
using bfloat16 = __nv_bfloat16;

template <class T>
T from_float(float value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half(value);
  } else if constexpr (std::is_same_v<T, bfloat16>) {
    return __float2bfloat16(value);
  } else {
    return static_cast<T>(value);
  }
}

template <class T>
__host__ __device__ float to_float(T value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half2float(value);
  } else if constexpr (std::is_same_v<T, bfloat16>) {
    return __bfloat162float(value);
  } else {
    return static_cast<float>(value);
  }
}

// Whole numbers from -16 to 16, which every type holds.
float small_number(int i) { return static_cast<float>(static_cast<int>(support::hash(i) % 33) - 16); }

// `out` has three arrays, `pitch` apart. A range is stored only beside the longest held items.
template <int N, class From, class To>
__global__ void __launch_bounds__(192) load_and_store(const From* in, int count, To* out, int pitch) {
  const auto held = gf::load<N>(cg::this_thread_block(), in, count);
  if constexpr (std::is_integral_v<To>) { // a float is never truncated unasked
    const auto as_char = [](From item) { return static_cast<signed char>(to_float(item)); };
    held.map(as_char).store(out);
    held.map([=](From item) { return int{as_char(item)}; }).store(out + pitch);
    if constexpr (N == 16) gf::store(cg::this_thread_block(), gf::items(in, count).map(as_char), out + 2 * pitch);
  } else {
    held.store(out);
    held.map([](From item) { return to_float(item) + 0.0F; }).store(out + pitch);
    if constexpr (N == 16) gf::store(cg::this_thread_block(), gf::items(in, count), out + 2 * pitch);
  }
}

// Every alignment of the input, with the output aligned like it or not, at lengths around a vector and the capacity.
template <int N, class From, class To>
void check_store() {
  constexpr int arrays = N == 16 ? 3 : 2, band = 16, pitch = 192 * N + 2 * band, vector = 16 / sizeof(From);
  const guarded<From> in([&] {
    std::vector<From> items;
    items.reserve(pitch);
    for (int i = 0; i < pitch; ++i) items.push_back(from_float<From>(small_number(i)));
    return items;
  }());
  const std::vector<To> blank(arrays * pitch, from_float<To>(96));
  const guarded out(blank);
  for (int shift = 0; shift < (is_short_run() ? 2 : vector); ++shift) {
    const int lengths[] = {shift, vector + 1, 2 * vector - 1, 180 * N, 192 * N - vector, 192 * N - 1, 192 * N};
    for (int k = 0; k < (is_short_run() ? 2 : 14); ++k) {
      const int count = lengths[(k + 3) % 7], start = k < 7 ? shift : (shift + k) % band;
      support::check(cudaMemcpy(out.data(), blank.data(), blank.size() * sizeof(To), cudaMemcpyHostToDevice));
      on_grid(load_and_store<N, From, To>, 1, 192)(in.data() + shift, count, out.data() + start, pitch);
      const auto found = out.read();
      for (int i = 0; i < arrays * pitch; ++i) {
        const int position = i % pitch - start;
        const float expected = position >= 0 && position < count ? small_number(shift + position) : 96;
        if (to_float(found[i]) == expected) continue;
        FAIL() << "item " << position << " of " << count << " in array " << i / pitch << ", shifts " << shift << " and "
               << start << ", in " << __PRETTY_FUNCTION__;
      }
    }
  }
}

template <class... Types>
struct every_pair_of {
  template <int N, class From>
  static void check_from() {
    (check_store<N, From, Types>(), ...);
  }
  template <int N>
  static void check() {
    (check_from<N, Types>(), ...);
  }
};
using every_pair = every_pair_of<bfloat16, __half, float, double, __nv_fp8_e4m3, signed char>;

TEST_F(Conversions, StoreSixteenOfEveryPair) { every_pair::check<16>(); }
#ifndef __CUDA_NO_HALF_CONVERSIONS__
TEST_F(Conversions, StoreEightOfEveryPair) { every_pair::check<8>(); }
TEST_F(Conversions, StoreFourOfEveryPair) { every_pair::check<4>(); }
TEST_F(Conversions, StoreTwoOfEveryPair) { every_pair::check<2>(); }
TEST_F(Conversions, StoreOneOfEveryPair) { every_pair::check<1>(); }
#endif

template <class From, class To>
__global__ void store_one(const From* in, To* out) {
  gf::load<1>(cg::this_thread_block(), in, 1).store(out);
}

template <class To, class From>
float stored(From value) {
  const guarded in(std::vector<From>{value});
  const guarded<To> out(1);
  on_grid(store_one<From, To>, 1, 1)(in.data(), out.data());
  return to_float(out.read()[0]);
}

// Each lies just above a tie, and would become that tie as a float.
TEST_F(Conversions, RoundOnce) {
  EXPECT_EQ(stored<__half>(1 + 0x1p-11 + 0x1p-40), 1 + 0x1p-10);
  EXPECT_EQ(stored<bfloat16>(1 + 0x1p-8 + 0x1p-40), 1 + 0x1p-7);
  EXPECT_EQ(stored<bfloat16>(-(1 << 30) - (1 << 22) - 1), -0x1p30 - 0x1p23);
  EXPECT_EQ(stored<bfloat16>((1ULL << 63) + (1ULL << 55) + 1), 0x1p63 + 0x1p56);
}

template <class T>
void check_results_into() {
  const guarded in(std::vector<T>(200, from_float<T>(1)));
  const auto ones = gf::items(in.data(), 200);
  const guarded<T> out(9);
  const guarded<float> floats(3);
  const gf::workspace ws;
  ASSERT_OK(gf::launch_reduce(ones, gf::sum{}, out.data(), ws));
  ASSERT_OK(gf::launch_reduce(ones, gf::sum{}, thrust::device_pointer_cast(out.data() + 1), ws));
  ASSERT_OK(gf::launch_reduce(ones, cuda::std::plus<>{}, out.data() + 2, ws));
  ASSERT_OK(gf::launch_reduce(ones, cg::plus<T>{}, out.data() + 3, ws));
  ASSERT_OK(gf::launch_reduce(gf::items(in.data(), 0), gf::with_identity(gf::maximum{}, 7), out.data() + 4, ws));
  ASSERT_OK(gf::launch_segmented_reduce(ones, gf::fixed_length(150), gf::sum{}, out.data() + 5, ws));
  ASSERT_OK(gf::launch_column_reduce(gf::matrix(in.data(), 100, 2), gf::sum{}, out.data() + 7, ws));
  std::vector<float> found;
  for (const T& each : out.read()) found.push_back(to_float(each));
  EXPECT_EQ(found, (std::vector<float>{200, 200, 200, 200, 7, 150, 50, 100, 100}));

  ASSERT_OK(gf::launch_reduce(ones, gf::maximum{}, floats.data(), ws));
  ASSERT_OK(gf::launch_reduce(ones, gf::maximum{}, thrust::device_pointer_cast(floats.data() + 1), ws));
  ASSERT_OK(gf::launch_reduce(ones, cuda::std::plus<float>{}, floats.data() + 2, ws));
  EXPECT_EQ(floats.read(), (std::vector<float>{1, 1, 200}));

  const auto declared = gf::commutative(gf::with_identity(cuda::std::plus<T>{}, 0));
  ASSERT_OK(gf::launch_reduce(gf::items(floats.data(), 3), declared, out.data(), ws));
  EXPECT_EQ(to_float(out.read()[0]), 202);
}

TEST_F(Conversions, ResultsIntoHalves) { check_results_into<__half>(); }
#ifdef __CUDA_NO_HALF_CONVERSIONS__
TEST_F(Conversions, ResultsIntoBfloat16) { check_results_into<bfloat16>(); }
#endif

} // namespace
} // namespace test
