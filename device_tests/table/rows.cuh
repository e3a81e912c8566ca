// The rows of docs/what-works.md: a small example of each group, input and operator. Each is named as its row is.
#pragma once

#include <gridfold/gridfold.cuh>

#include <algorithm>
#include <cmath>
#include <vector>

namespace test::rows {

namespace gf = gridfold;
namespace cg = cooperative_groups;

// A group has a launch that holds just one of it, and with(f) calls f on it.
template <unsigned Threads, unsigned Blocks = 1, unsigned Size = Threads * Blocks>
struct group {
  static constexpr unsigned threads = Threads, blocks = Blocks, size = Size, cluster = 0;
  using is_group = void;
};

template <unsigned Size>
struct tile : group<Size> {
  template <class F>
  __device__ static void with(const F& f) {
    f(cg::tiled_partition<Size>(cg::this_thread_block()));
  }
};
struct thread_block_tile_8 : tile<8> {};
struct thread_block_tile_32 : tile<32> {};
struct thread_block_tile_64 : tile<64> {};

struct coalesced_group : group<32, 1, 11> {
  template <class F>
  __device__ static void with(const F& f) {
    const auto some = cg::binary_partition(cg::tiled_partition<32>(cg::this_thread_block()), threadIdx.x % 3 == 0);
    if (threadIdx.x % 3 == 0) f(some);
  }
};

struct warp_group : group<96, 1, 64> {
  template <class F>
  __device__ static void with(const F& f) {
    if (const gf::warp_group<1> warps(1, 2); warps.is_member()) f(warps);
  }
};

struct thread_block : group<72> {
  template <class F>
  __device__ static void with(const F& f) {
    f(cg::this_thread_block());
  }
};

struct cluster_group : group<32, 2> {
  static constexpr unsigned cluster = 2;
  template <class F>
  __device__ static void with(const F& f) {
    f(cg::this_cluster());
  }
};

struct grid_group : group<64, 3> {
  template <class F>
  __device__ static void with(const F& f) {
    f(cg::this_grid());
  }
};

// `count` items in memory, and the lists of two arrays that cover them.
template <class T>
struct data {
  const T* first;
  int count;
  const T* const* halves;
  const int* half_counts;
};

// An input has so many positions for each thread, less a few, and make(group, data) gives it.
template <int Each, int Spare = 0>
struct input {
  using is_input = void;
  static constexpr int columns = 1;
  static int count(unsigned threads) { return static_cast<int>(threads) * Each - Spare; }
  __host__ __device__ static bool has(int) { return true; }
};

struct value : input<1> {
  template <class Group, class T>
  __device__ static T make(const Group& group, data<T> in) {
    return in.first[group.thread_rank()];
  }
};

struct optional : input<1> {
  __host__ __device__ static bool has(int position) { return position % 3 != 1; }
  template <class Group, class T>
  __device__ static cuda::std::optional<T> make(const Group& group, data<T> in) {
    if (!has(static_cast<int>(group.thread_rank()))) return {};
    return in.first[group.thread_rank()];
  }
};

struct each : input<2> {
  template <class Group, class T>
  __device__ static auto make(const Group& group, data<T> in) {
    const T own[] = {in.first[2 * group.thread_rank()], in.first[2 * group.thread_rank() + 1]};
    return gf::each(own);
  }
};

struct load : input<4, 5> {
  template <class Group, class T>
  __device__ static auto make(const Group& group, data<T> in) {
    return gf::load<4>(group, in.first, in.count);
  }
};

struct items : input<3, 2> {
  template <class Group, class T>
  __host__ __device__ static auto make(const Group&, data<T> in) {
    return gf::items(in.first, in.count);
  }
};

struct generate : input<3, 2> {
  template <class T>
  struct read {
    const T* first;
    __host__ __device__ T operator()(int64_t k) const { return first[k]; }
  };
  template <class Group, class T>
  __host__ __device__ static auto make(const Group&, data<T> in) {
    return gf::generate(in.count, read<T>{in.first});
  }
};

struct concat : input<3, 2> {
  template <class Group, class T>
  __host__ __device__ static auto make(const Group&, data<T> in) {
    return gf::concat(in.halves, in.half_counts, 2);
  }
};

struct items_of_matrix : input<3> {
  template <class Group, class T>
  __host__ __device__ static auto make(const Group&, data<T> in) {
    return gf::items(gf::matrix(in.first, 3, in.count / 3));
  }
};

struct matrix : input<3> {
  static constexpr int columns = 3;
  template <class Group, class T>
  __host__ __device__ static auto make(const Group&, data<T> in) {
    return gf::matrix(in.first, in.count / columns, columns);
  }
};

// One of the items that make one result: a whole number from 1 to 101, and its index there.
struct entry {
  int value, index;
};
using entries = std::vector<entry>;

template <class F>
double sum_of(const entries& all, const F& f) {
  double total = 0;
  for (const entry& one : all) total += f(one.value);
  return total;
}
inline double sum_of(const entries& all) {
  return sum_of(all, [](int number) { return number; });
}
inline entry best_of(const entries& all) {
  return *std::max_element(all.begin(), all.end(), [](entry a, entry b) { return a.value < b.value; });
}

// An operator has op(); item(value); digest(result), a number that depends on all of the result; expected(entries),
// the same on the host; and `start`, the value of an atomic's target.
template <class Op, class Item = float>
struct op_on {
  static constexpr int start = 0;
  __host__ __device__ static Op op() { return {}; }
  static Item item(int number) { return static_cast<Item>(number); }
  __host__ __device__ static double digest(double result) { return result; }
  static double expected(const entries& all) { return sum_of(all); }
};

struct sum : op_on<gf::sum> {};
struct exact_sum : op_on<gf::exact_sum> {};

struct product : op_on<gf::product> {
  static constexpr int start = 1;
  static float item(int number) { return number % 20 == 0 ? 2 : 1; }
  static double expected(const entries& all) {
    return std::exp2(sum_of(all, [](int number) { return item(number) - 1; }));
  }
};

template <class Op>
struct largest_by : op_on<Op> {
  static double expected(const entries& all) { return best_of(all).value; }
};
struct maximum : largest_by<gf::maximum> {};
struct cg_greater : largest_by<cg::greater<float>> {};

struct with_identity : maximum {
  __host__ __device__ static auto op() { return gf::with_identity(gf::maximum{}, 0); }
};

struct arg_max : op_on<gf::arg_max> {
  __host__ __device__ static double digest(gf::indexed<float> best) {
    return best.value + 200.0 * static_cast<int>(best.index);
  }
  static double expected(const entries& all) { return best_of(all).value + 200.0 * best_of(all).index; }
};

struct partial : arg_max {
  __host__ __device__ static auto op() { return gf::partial(gf::arg_max{}); }
  __host__ __device__ static double digest(gf::partial_t<gf::arg_max, float> best) {
    return arg_max::digest(gf::finish(gf::arg_max{}, best));
  }
};

struct bit_xor : op_on<gf::bit_xor, int> {
  static double expected(const entries& all) {
    int bits = 0;
    for (const entry& one : all) bits ^= one.value;
    return bits;
  }
};

struct norm2 : op_on<gf::norm2> {
  static double expected(const entries& all) {
    return std::sqrt(sum_of(all, [](int number) { return number * number; }));
  }
};

struct moments : op_on<gf::moments> {
  __host__ __device__ static double digest(gf::moments_result<float> found) {
    return found.m2 + static_cast<double>(found.count) * found.mean * found.mean;
  }
  static double expected(const entries& all) {
    return sum_of(all, [](int number) { return number * number; });
  }
};

struct callable : op_on<gf::sum, int> {
  struct last {
    __host__ __device__ int operator()(int, int later) const { return later; }
  };
  __host__ __device__ static auto op() { return gf::with_identity(last{}, 0); }
  static double expected(const entries& all) { return all.back().value; }
};

struct commutative : op_on<gf::sum, int> {
  struct add {
    __host__ __device__ int operator()(int a, int b) const { return a + b; }
  };
  __host__ __device__ static auto op() { return gf::with_identity(gf::commutative(add{}), 0); }
};

struct reducer : op_on<gf::sum> {
  struct rounded_sum {
    using state = int;
    static constexpr bool commutative = true;
    __host__ __device__ static int identity() { return 0; }
    __host__ __device__ static int lift(float item) { return static_cast<int>(item); }
    __host__ __device__ static int combine(int a, int b) { return a + b; }
  };
  __host__ __device__ static auto op() { return gf::reducer(rounded_sum{}); }
};

struct array : op_on<gf::sum> {
  static float3 item(int number) { return {static_cast<float>(number), 1, -2}; }
  __host__ __device__ static double digest(float3 sums) { return sums.x + 4 * sums.y + 2 * sums.z; }
};

struct fuse : op_on<gf::sum> {
  __host__ __device__ static auto op() { return gf::fuse(gf::sum{}, gf::maximum{}); }
  __host__ __device__ static double digest(cuda::std::tuple<float, float> both) {
    return cuda::std::get<0>(both) + 3 * cuda::std::get<1>(both);
  }
  static double expected(const entries& all) { return sum_of(all) + 3 * best_of(all).value; }
};

} // namespace test::rows
