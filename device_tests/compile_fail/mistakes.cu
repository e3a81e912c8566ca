// Wrong calls, one for each value of MISTAKE. After each #if stand the words that its one error must contain.
// Without MISTAKE the file compiles.
#include <gridfold/gridfold.cuh>

namespace gf = gridfold;
namespace cg = cooperative_groups;

#ifndef MISTAKE
#define MISTAKE 0
#endif
constexpr int mistake = MISTAKE;

template <int N>
struct doubles {
  double at[N];
};

struct counted {
  int copies = 0;
  counted() = default;
  __device__ counted(const counted& other) : copies(other.copies + 1) {}
};

struct first {
  template <class T>
  __host__ __device__ T operator()(const T& a, const T&) const {
    return a;
  }
};

// A reducer that lacks one member, or has it wrong.
struct tally {
#if MISTAKE != 44
  using state = cuda::std::conditional_t<mistake == 45, counted, int>;
#endif
#if MISTAKE != 46
  __host__ __device__ static int identity() { return 0; }
#endif
  __host__ __device__ static cuda::std::conditional_t<mistake == 47, float, int> lift(float) { return 1; }
};
struct whole_tally : tally {
  __host__ __device__ static int combine(int a, int b) { return a + b; }
};
struct bad_finish : whole_tally {
  __host__ __device__ static int finish(int, int);
};
struct bad_absorb : whole_tally {
  template <class Item>
  __host__ __device__ static void absorb(int&, Item);
};
struct bad_commutative : whole_tally {
  bool commutative = true;
};
struct last_position : whole_tally {
  __host__ __device__ static int lift(float, std::int64_t at) { return static_cast<int>(at); }
};

__global__ void kernel(float* x, int n, [[maybe_unused]] gf::workspace_ref ws) {
  const auto block = cg::this_thread_block();
  *x = gf::all_reduce(block, gf::items(x, n), gf::sum{});
#if MISTAKE == 1 // gridfold::items
  gf::all_reduce(block, x, gf::sum{});
#elif MISTAKE == 2  // gridfold::each
  const float several[4] = {};
  gf::all_reduce(block, several, gf::sum{});
#elif MISTAKE == 3  // needs a workspace
  gf::all_reduce(cg::this_grid(), *x, gf::sum{});
#elif MISTAKE == 4  // with_identity
  gf::all_reduce(block, gf::items(x, n), first{});
#elif MISTAKE == 5  // with_identity
  gf::all_reduce(block, cuda::std::optional<float>(), first{});
#elif MISTAKE == 6  // max_accumulator_bytes
  gf::all_reduce(block, doubles<181>{}, first{});
#elif MISTAKE == 7  // max_accumulator_bytes
  gf::all_reduce(block, doubles<512>{}, first{});
#elif MISTAKE == 8  // gridfold::moves_as_bytes
  gf::all_reduce(block, counted{}, first{});
#elif MISTAKE == 9  // only integers
  gf::all_reduce(block, *x, gf::bit_or{});
#elif MISTAKE == 10 // order of arguments
  gf::all_reduce(*x, block, gf::sum{});
#elif MISTAKE == 11 // order of arguments
  gf::all_reduce(block, gf::sum{}, *x);
#elif MISTAKE == 14 // result_t
  gf::atomic_reduce(block, *x, gf::sum{}, &n);
#elif MISTAKE == 15 // one element for each operator
  gf::all_reduce(block, cuda::std::make_tuple(1, 2), gf::fuse(gf::sum{}, gf::sum{}, gf::sum{}));
#elif MISTAKE == 16 // gridfold::offsets
  gf::segmented_reduce(block, gf::items(x, n), &n, gf::sum{}, x);
#elif MISTAKE == 17 // device_count
  gf::all_reduce(block, gf::items(x, &n), gf::sum{});
#elif MISTAKE == 18 // and then the count
  gf::all_reduce(block, gf::items(n, x), gf::sum{});
#elif MISTAKE == 19 // takes one item
  gf::all_reduce(block, gf::items(x, n).filter(first{}), gf::sum{});
#elif MISTAKE == 20 // must return a value
  gf::all_reduce(block, gf::items(x, n).map([](float) {}), gf::sum{});
#elif MISTAKE == 22 // first argument must be
  gf::load<4>(n, x, n);
#elif MISTAKE == 31 // from 1 to 15
  gf::warp_group<0>(0, 1).sync();
#elif MISTAKE == 32 // from 1 to 15
  gf::warp_group<16>(0, 1).sync();
#elif MISTAKE == 33 // first.load(pointer)
  gf::zip(gf::load<4>(block, x, n), gf::load<8>(block, x, n));
#elif MISTAKE == 34 // elements of a zipped one
  static_cast<void>(gf::zip(gf::items(x, n), gf::items(x, n)).map([](float v) { return v; }));
#elif MISTAKE == 35 // elements of a zipped one
  gf::load<4>(block, x, n).enumerate().map([](float v) { return v; });
#elif MISTAKE == 37 // top_k takes numbers
  gf::top_k(block, float2{}, 1, [](int, gf::indexed<float>) {});
#elif MISTAKE == 91 // limit of top_k is at most 2048
  gf::top_k<4096>(block, *x, 1, [](int, gf::indexed<float>) {});
#elif MISTAKE == 92 // select_weighted takes pairs
  gf::select_weighted(block, gf::items(x, n), 0.5);
#elif MISTAKE == 93 // pass 1 - q
  gf::quantile(block, gf::items(x, n), 0.9, gf::largest);
#elif MISTAKE == 94 // needs a workspace
  gf::select(cg::this_grid(), gf::items(x, n), 1);
#elif MISTAKE == 39 // only with held items
  gf::zip(gf::load<4>(block, x, n), gf::items(x, n));
#elif MISTAKE == 42 // gridfold::items
  gf::all_reduce_across(cg::this_grid(), x, gf::sum{}, x, ws);
#elif MISTAKE == 12 // cannot reach the registers of another
  gf::segmented_reduce(cg::this_grid(), *x, gf::fixed_length(3), gf::sum{}, x, ws);
#elif MISTAKE == 13 // cannot be relaxed
  gf::reduce_across(cg::this_grid(), gf::items(x, n), gf::sum{}, x, ws, gf::relaxed);
#elif MISTAKE == 21 // gridfold::items
  gf::store(block, &n, x);
#elif MISTAKE == 43 // needs a workspace
  gf::reduce_across(cg::this_grid(), gf::items(x, n), gf::sum{}, x);
#elif MISTAKE == 44 // a member type 'state'
  gf::all_reduce(block, *x, gf::reducer(whole_tally{}));
#elif MISTAKE == 45 // 'state' must be trivially copyable
  gf::all_reduce(block, *x, gf::reducer(whole_tally{}));
#elif MISTAKE == 46 // 'state identity()'
  gf::all_reduce(block, *x, gf::reducer(whole_tally{}));
#elif MISTAKE == 47 // 'state lift(item)'
  gf::all_reduce(block, *x, gf::reducer(whole_tally{}));
#elif MISTAKE == 48 // 'state combine(state, state)'
  gf::all_reduce(block, *x, gf::reducer(tally{}));
#elif MISTAKE == 49 // 'finish' must take one state
  gf::all_reduce(block, *x, gf::reducer(bad_finish{}));
#elif MISTAKE == 50 // 'absorb' must take a state and an item
  gf::all_reduce(block, *x, gf::reducer(bad_absorb{}));
#elif MISTAKE == 51 // 'commutative' must be a static constexpr bool
  gf::all_reduce(block, *x, gf::reducer(bad_commutative{}));
#elif MISTAKE == 52 // gridfold::reducer
  gf::all_reduce(block, *x, whole_tally{});
#elif MISTAKE == 53 // cannot shift the positions
  gf::all_reduce(block, *x, gf::partial(gf::fuse(gf::sum{}, gf::reducer(last_position{}))));
#elif MISTAKE == 54 // is for the segmented calls
  gf::all_reduce(block, gf::items(x, n).with_segment().map([](std::int64_t, float v) { return v; }), gf::sum{});
#elif MISTAKE == 55 // a partial may be empty
  gf::all_reduce(block, *x, gf::partial(first{}));
#elif MISTAKE == 56 // around the whole operator
  gf::all_reduce(block, *x, gf::fuse(gf::partial(gf::sum{}), gf::maximum{}));
#elif MISTAKE == 57 // the operator that made the partial
  *x = gf::finish(gf::maximum{}, gf::partial_t<gf::sum, float>{});
#elif MISTAKE == 58 // a partial to the operator that made it
  gf::all_reduce(block, gf::partial_t<gf::sum, float>{}, gf::maximum{});
#elif MISTAKE == 61 // of up to 64 bits
  gf::top_k(block, __int128_t{n}, 1, [](int, auto) {});
#elif MISTAKE == 75 // the group that loaded them
  gf::reduce(cg::tiled_partition<32>(block), gf::load<16>(block, x, n), gf::maximum{});
#elif MISTAKE == 76 // the group that loaded them
  gf::reduce_across(cg::this_grid(), gf::load<4>(cg::tiled_partition<32>(block), x, n), gf::sum{}, x, ws);
#elif MISTAKE == 77 // by value or by const reference
  gf::all_reduce(block, gf::items(x, n).map([](float& v) { return v *= 2; }), gf::sum{});
#elif MISTAKE == 78 // by value or by const reference
  gf::load<4>(block, x, n).map([](float& v) { return v *= 2; });
#elif MISTAKE == 79 // cuda::std::complex
  gf::all_reduce(block, float2{}, gf::product{});
#elif MISTAKE == 80 // Round and clamp
  gf::store(block, gf::items(x, n), static_cast<signed char*>(nullptr));
#elif MISTAKE == 81 // Round and clamp
  gf::load<4>(block, x, n).store(static_cast<signed char*>(nullptr));
#elif MISTAKE == 82 // Round and clamp
  gf::segmented_reduce(block, gf::items(x, n), gf::fixed_length(3), gf::fuse(gf::sum{}),
                       static_cast<cuda::std::tuple<int>*>(nullptr));
#elif MISTAKE == 89 // A fuse takes a cuda::std::tuple of targets
  gf::atomic_reduce(block, *x, gf::fuse(gf::sum{}, gf::maximum{}), cuda::std::tuple{x});
#elif MISTAKE == 90 // items takes a plain matrix
  gf::items(gf::matrix(x, n, n).enumerate());
#endif
}

gf::status launch(float* x, gf::workspace_ref ws) {
#if MISTAKE == 23 // one argument for each
  return gf::launch_persistent(kernel, {}, x, ws);
#elif MISTAKE == 24  // proclaim_return_type
  return gf::launch_reduce(gf::items(x, 1).map([] __device__(float v) { return v; }), gf::sum{}, x, ws);
#elif MISTAKE == 25  // takes a range
  return gf::launch_reduce(x, gf::sum{}, x, ws);
#elif MISTAKE == 26  // must be a pointer to gridfold::result_t
  return gf::launch_reduce(gf::items(x, 1), gf::arg_max{}, x, ws);
#elif MISTAKE == 27  // data() or begin()
  return gf::launch_reduce(gf::items(cuda::std::array<float, 4>{}, 4), gf::sum{}, x, ws);
#elif MISTAKE == 71  // of plain values
  return gf::keyed_workspace_bytes<gf::arg_max, gf::indexed<double> >(1), gf::status{};
#elif MISTAKE == 171 // f(segment, column, result)
  return gf::launch_segmented_reduce(
      gf::matrix(x, 4, 4), gf::fixed_length(2), gf::sum{}, [] __device__(int, float) {}, ws);
#elif MISTAKE == 172 // gather takes integers
  return gf::matrix(x, 4, 4).enumerate().gather(static_cast<const int*>(nullptr), 0), gf::status{};
#elif MISTAKE == 72  // an integer key and a value
  return gf::launch_reduce_by_key(gf::zip(gf::items(x, 1), gf::items(x, 1)), 1, gf::sum{}, x, ws);
#elif MISTAKE == 83  // Give it a name
  return gf::launch_persistent(kernel, {}, x, 1, gf::workspace{}.ref());
#elif MISTAKE == 84  // Give it a name
  return ws = gf::workspace{}, gf::status{};
#elif MISTAKE == 85  // Give it a name
  return gf::check_segments(gf::segment_plan(gf::fixed_length(1), 1).ref(), 1, ws);
#elif MISTAKE == 88  // Give it a name
  return gf::check_segments(gf::segment_plan_ref(gf::segment_plan(gf::fixed_length(1), 1)), 1, ws);
#elif MISTAKE == 86  // accumulated in a narrower type
  return gf::launch_reduce(gf::items(static_cast<gf::partial_t<gf::sum, int>*>(nullptr), 0), gf::sum{}, x, ws);
#elif MISTAKE == 87  // by value or by const reference
  return gf::launch_reduce(gf::items(x, 1).map([] __device__(float& v) -> float { return v; }), gf::sum{}, x, ws);
#elif MISTAKE == 29  // gridfold::offsets
  return gf::check_segments(x, 1, ws);
#else
  return gf::launch_persistent(kernel, {}, x, 1, ws);
#endif
}
