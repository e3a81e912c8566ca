// Warps and blocks, beside CUB and cooperative groups. Latency has one group on each SM; "full chip" fills them all.
#include "chain.cuh"
#include "cub_steps.cuh"

#include <cooperative_groups/reduce.h>
#include <cub/warp/warp_reduce.cuh>

#if __has_include(<cub/warp/warp_reduce_batched.cuh>)
#include <cub/warp/warp_reduce_batched.cuh>
#define BENCH_HAS_BATCHED_WARP_REDUCE
#endif

namespace bench {
namespace {

using pair = cub::KeyValuePair<int, float>;
constexpr int threads = 256;

template <int Size>
__device__ auto tile() {
  return cg::tiled_partition<Size>(cg::this_thread_block());
}

template <class T, class Op>
__device__ T cub_warp_reduce(T value, Op op) {
  __shared__ typename cub::WarpReduce<T>::TempStorage storage[threads / 32];
  return cub::WarpReduce<T>(storage[threadIdx.x / 32]).Reduce(value, op);
}

template <class Op>
struct warp_ours {
  __device__ float operator()(float x, chain_context) const { return use(gf::all_reduce(tile<32>(), x, Op{})); }
};
template <class Op>
struct block_ours {
  __device__ float operator()(float x, chain_context) const {
    return use(gf::all_reduce(cg::this_thread_block(), x, Op{}));
  }
};
struct own_sum {
  using state = float;
  static constexpr bool commutative = true;
  __device__ static state identity() { return 0; }
  __device__ static state lift(float item) { return item; }
  __device__ static state combine(state a, state b) { return a + b; }
};
using own_reducer = decltype(gf::reducer(own_sum{}));

template <int Size>
struct tile_ours {
  __device__ float operator()(float x, chain_context) const { return gf::all_reduce(tile<Size>(), x, gf::sum{}); }
};
struct four_warps_ours {
  __device__ float operator()(float x, chain_context) const {
    return gf::all_reduce(gf::warp_group<1>(0, 4), x, gf::sum{});
  }
};
template <int Size, class Op>
struct tile_cg {
  __device__ float operator()(float x, chain_context) const { return cg::reduce(tile<Size>(), x, Op{}); }
};
template <class Op>
struct warp_cub {
  __device__ float operator()(float x, chain_context) const { return __shfl_sync(~0U, cub_warp_reduce(x, Op{}), 0); }
};
struct warp_arg_max_cub {
  __device__ float operator()(float x, chain_context) const {
    const pair best = cub_warp_reduce(pair(static_cast<int>(threadIdx.x % 32), x), cub::ArgMax{});
    return __shfl_sync(~0U, best.value, 0) + static_cast<float>(__shfl_sync(~0U, best.key, 0));
  }
};
template <class Op, cub::BlockReduceAlgorithm Algorithm>
struct block_cub {
  __device__ float operator()(float x, chain_context) const { return cub_all_reduce<threads, Algorithm>(x, Op{}); }
};
template <cub::BlockReduceAlgorithm Algorithm>
struct block_arg_max_cub {
  __device__ float operator()(float x, chain_context) const {
    const pair best = cub_all_reduce<threads, Algorithm>(pair(static_cast<int>(threadIdx.x), x), cub::ArgMax{});
    return best.value + static_cast<float>(best.key);
  }
};

// What an expert writes for a maximum: redux.sync on an integer that orders as the float does. It ignores NaN.
__device__ int flip_if_negative(int bits) { return bits ^ (bits >> 31 & 0x7fffffff); }
__device__ int largest_of_warp(int key) { return cg::reduce(tile<32>(), key, cg::greater<int>{}); }
struct warp_redux {
  __device__ float operator()(float x, chain_context) const {
    return __int_as_float(flip_if_negative(largest_of_warp(flip_if_negative(__float_as_int(x)))));
  }
};
struct block_redux {
  __device__ float operator()(float x, chain_context context) const {
    __shared__ int keys[2][threads / 32];
    const int key = largest_of_warp(flip_if_negative(__float_as_int(x)));
    if (threadIdx.x % 32 == 0) keys[context.turn % 2][threadIdx.x / 32] = key;
    __syncthreads();
    return __int_as_float(flip_if_negative(largest_of_warp(keys[context.turn % 2][threadIdx.x % (threads / 32)])));
  }
};

struct four_warps_by_hand {
  __device__ float operator()(float x, chain_context context) const {
    __shared__ float4 totals[2];
    x = cg::reduce(tile<32>(), x, cg::plus<float>{});
    if (threadIdx.x % 32 == 0) (&totals[context.turn % 2].x)[threadIdx.x / 32] = x;
    asm volatile("barrier.sync 1, 128;" ::: "memory");
    const float4 all = totals[context.turn % 2];
    return (all.x + all.y) + (all.z + all.w);
  }
};

// The sums in double. Each side pays for the conversions.
template <bool Ours>
struct warp_double {
  __device__ float operator()(float x, chain_context) const {
    const double own = x;
    return static_cast<float>(Ours ? gf::all_reduce(tile<32>(), own, gf::sum{})
                                   : cg::reduce(tile<32>(), own, cg::plus<double>{}));
  }
};
struct block_double_ours {
  __device__ float operator()(float x, chain_context) const {
    return static_cast<float>(gf::all_reduce(cg::this_thread_block(), double{x}, gf::sum{}));
  }
};
template <cub::BlockReduceAlgorithm Algorithm>
struct block_double_cub {
  __device__ float operator()(float x, chain_context) const {
    return static_cast<float>(cub_all_reduce<threads, Algorithm>(double{x}, plus{}));
  }
};

// Sums x, x + 1, ..., x + 7, and weighs the results so that none can be left out.
template <class Sums>
struct warp_eight {
  __device__ float operator()(float x, chain_context) const {
    cuda::std::array<float, 8> values{};
    for (int k = 0; k < 8; ++k) values[k] = x + static_cast<float>(k);
    Sums{}(values);
    float weighted = 0;
    for (int k = 0; k < 8; ++k) weighted += values[k] * static_cast<float>(k + 1);
    return weighted * 0.03F;
  }
};
struct eight_ours {
  __device__ void operator()(cuda::std::array<float, 8>& values) const {
    values = gf::all_reduce(tile<32>(), values, gf::sum{});
  }
};
struct eight_cg {
  __device__ void operator()(cuda::std::array<float, 8>& values) const {
    for (float& value : values) value = cg::reduce(tile<32>(), value, cg::plus<float>{});
  }
};
#ifdef BENCH_HAS_BATCHED_WARP_REDUCE
struct eight_batched {
  __device__ void operator()(cuda::std::array<float, 8>& values) const {
    using batched = cub::WarpReduceBatched<float, 8>;
    __shared__ batched::TempStorage storage[threads / 32];
    const float own = batched(storage[threadIdx.x / 32]).Sum(values);
    for (int k = 0; k < 8; ++k) values[k] = __shfl_sync(~0U, own, k);
  }
};
#endif
double eight_sums_of(const float* values, int count) { return (36 * sum_of(values, count) + 168.0 * count) * 0.03; }

// Each thread of a block has the items x, x + 1, ..., x + 7.
template <class Sum>
struct block_of_arrays {
  __device__ float operator()(float x, chain_context) const {
    float values[8];
    for (int k = 0; k < 8; ++k) values[k] = x + static_cast<float>(k);
    return Sum{}(values) / 8;
  }
};
struct each_ours {
  __device__ float operator()(float (&values)[8]) const {
    return gf::all_reduce(cg::this_thread_block(), gf::each(values), gf::sum{});
  }
};
template <cub::BlockReduceAlgorithm Algorithm>
struct each_cub {
  __device__ float operator()(float (&values)[8]) const {
    using block = cub::BlockReduce<float, threads, Algorithm>;
    __shared__ typename block::TempStorage storage;
    return from_first_thread(block(storage).Sum(values));
  }
};
double array_sums_of(const float* values, int count) { return sum_of(values, count) + 3.5 * count; }

chain_shape alone(int group) { return {support::gpu().multiProcessorCount, group, group, 20000}; }
chain_shape full_chip(int group) {
  return {support::gpu().multiProcessorCount * support::gpu().maxThreadsPerMultiProcessor / threads, threads, group,
          5000};
}

void warps(report& out) {
  const chain_timer sum(alone(32), sum_of);
  const entry plain = sum("gridfold sum", chain<warp_ours<gf::sum>>);
  out.add("warp sum, latency", plain.time,
          {sum("cg::reduce", chain<tile_cg<32, cg::plus<float>>>), sum("cub::WarpReduce", chain<warp_cub<plus>>)});
  const entry by_shuffles = sum("cg::reduce", chain<warp_double<false>>);
  out.add("warp sum of doubles, latency", sum("ours", chain<warp_double<true>>).time, {by_shuffles});
  const chain_timer maximum(alone(32), maximum_of);
  out.add("warp maximum, latency", maximum("ours", chain<warp_ours<gf::maximum>>).time,
          {maximum("cg::reduce", chain<tile_cg<32, cg::greater<float>>>),
           maximum("cub::WarpReduce", chain<warp_cub<larger>>), maximum("redux.sync by hand", chain<warp_redux>)});
  const chain_timer arg_max(alone(32), arg_max_of);
  out.add("warp arg_max, latency", arg_max("ours", chain<warp_ours<gf::arg_max>>).time,
          {arg_max("cub::WarpReduce", chain<warp_arg_max_cub>)});
  const chain_timer eight(full_chip(32), eight_sums_of);
  out.add("warp sum of 8 values, full chip", eight("ours", chain<warp_eight<eight_ours>>).time,
          {
#ifdef BENCH_HAS_BATCHED_WARP_REDUCE
              eight("cub::WarpReduceBatched", chain<warp_eight<eight_batched>>),
#endif
              eight("cg::reduce", chain<warp_eight<eight_cg>>)});
  out.add("warp sum by a reducer, latency", sum("ours", chain<warp_ours<own_reducer>>).time, {plain});
  out.add("warp exact_sum, latency", sum("ours", chain<warp_ours<gf::exact_sum>>).time, {plain});
}

void blocks(report& out) {
  constexpr auto by_warps = cub::BLOCK_REDUCE_WARP_REDUCTIONS;
  constexpr auto raking = cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY;
  const auto sum_row = [&](const char* job, chain_shape shape) {
    const chain_timer sum(shape, sum_of);
    out.add(job, sum("ours", chain<block_ours<gf::sum>>).time,
            {sum("cub::BlockReduce", chain<block_cub<plus, by_warps>>),
             sum("cub::BlockReduce, raking", chain<block_cub<plus, raking>>),
             sum("cg::reduce", chain<tile_cg<threads, cg::plus<float>>>)});
  };
  sum_row("block of 256, sum, latency", alone(threads));
  sum_row("block of 256, sum, full chip", full_chip(threads));
  for (const auto& [how, shape] : {std::pair{"latency", alone(threads)}, {"full chip", full_chip(threads)}}) {
    const chain_timer doubles(shape, sum_of);
    out.add(std::string("block of 256, sum of doubles, ") + how, doubles("ours", chain<block_double_ours>).time,
            {doubles("cub::BlockReduce", chain<block_double_cub<by_warps>>),
             doubles("cub::BlockReduce, raking", chain<block_double_cub<raking>>)});
    const chain_timer floats(shape, sum_of);
    out.add(std::string("block of 256, sum by a reducer, ") + how, floats("ours", chain<block_ours<own_reducer>>).time,
            {floats("gridfold sum", chain<block_ours<gf::sum>>)});
    const chain_timer arrays(shape, array_sums_of);
    out.add(std::string("block of 256, sum of each thread's 8, ") + how,
            arrays("ours", chain<block_of_arrays<each_ours>>).time,
            {arrays("cub::BlockReduce", chain<block_of_arrays<each_cub<by_warps>>>),
             arrays("cub::BlockReduce, raking", chain<block_of_arrays<each_cub<raking>>>)});
  }
  const chain_timer maximum(alone(threads), maximum_of);
  out.add("block of 256, maximum, latency", maximum("ours", chain<block_ours<gf::maximum>>).time,
          {maximum("cub::BlockReduce", chain<block_cub<larger, by_warps>>),
           maximum("cub::BlockReduce, raking", chain<block_cub<larger, raking>>),
           maximum("redux.sync by hand", chain<block_redux>)});
  const chain_timer arg_max(alone(threads), arg_max_of);
  out.add("block of 256, arg_max, latency", arg_max("ours", chain<block_ours<gf::arg_max>>).time,
          {arg_max("cub::BlockReduce", chain<block_arg_max_cub<by_warps>>),
           arg_max("cub::BlockReduce, raking", chain<block_arg_max_cub<raking>>)});
  const chain_timer sum(alone(threads), sum_of);
  out.add("block of 256, exact_sum, latency", sum("ours", chain<block_ours<gf::exact_sum>>).time,
          {sum("gridfold sum", chain<block_ours<gf::sum>>)});
  const chain_timer four_warps(alone(128), sum_of);
  const std::vector<entry> peers{four_warps("cg::reduce", chain<tile_cg<128, cg::plus<float>>>),
                                 four_warps("a named barrier by hand", chain<four_warps_by_hand>)};
  out.add("warp_group of 4, sum, latency", four_warps("ours", chain<four_warps_ours>).time, peers);
  out.add("tile of 128, sum, latency", four_warps("ours", chain<tile_ours<128>>).time, peers);
}

const registration warp_suite("warp", warps);
const registration block_suite("block", blocks);

} // namespace
} // namespace bench
