// Every call on a user's types, whose namespace has a function of the same name as each of gridfold's. It compiles
// only if argument-dependent lookup never so much as considers one of those.
#include <gridfold/dynamic.cuh>

#include <cuda/std/complex>

namespace gf = gridfold;
namespace cg = cooperative_groups;

namespace user {

template <class Name, class... Args>
struct forbidden {
  static_assert(sizeof(Name) == 0, "write detail:: before this call");
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define FORBID(name)                                                 \
  struct call_of_##name {};                                          \
  template <class... Args>                                           \
  typename forbidden<call_of_##name, Args...>::type name(Args&&...); \
  template <class First, class... Args>                              \
  typename forbidden<call_of_##name, Args...>::type name(Args&&...); \
  template <class First, auto Second, class... Args>                 \
  typename forbidden<call_of_##name, Args...>::type name(Args&&...); \
  template <class First, class Second, class... Args>                \
  typename forbidden<call_of_##name, Args...>::type name(Args&&...); \
  template <auto First, auto... Others, class... Args>               \
  typename forbidden<call_of_##name, Args...>::type name(Args&&...); \
  template <auto First, class Second, class... Args>                 \
  typename forbidden<call_of_##name, Args...>::type name(Args&&...);
// NOLINTEND(bugprone-macro-parentheses)
#if __has_include(<names.inc>)
#include <names.inc>
#endif

template <int N>
struct item {
  float at[N];
};

struct iterator {
  using value_type = int;
  using difference_type = int;
  __host__ __device__ iterator operator+(int) const { return {}; }
  __host__ __device__ int operator*() const { return 0; }
};

// The built-ins take this for a double4.
struct alignas(16) quaternion {
  double x, y, z, w;
};

struct to_quaternion {
  __host__ __device__ quaternion operator()(std::int64_t) const { return {}; }
};

struct first {
  template <class T>
  __host__ __device__ T operator()(const T& a, const T&) const {
    return a;
  }
};

struct to_float {
  template <class T>
  __host__ __device__ float operator()(const T& value) const {
    return value.at[0];
  }
};

struct last {
  template <class T>
  __host__ __device__ T operator()(std::int64_t, const T&, const T& value) const {
    return value;
  }
};

struct second {
  __host__ __device__ item<1> operator()(std::int64_t, const item<1>& value) const { return value; }
};

struct keep_first {
  using state = item<1>;
  __host__ __device__ static state identity() { return {}; }
  __host__ __device__ static state lift(state value) { return value; }
  __host__ __device__ static state absorb(state before, state) { return before; }
  __host__ __device__ static state combine(state a, state) { return a; }
};

template <class T>
struct complex {
  T parts[2];
  [[nodiscard]] __host__ __device__ T real() const { return parts[0]; }
  [[nodiscard]] __host__ __device__ T imag() const { return parts[1]; }
};

struct sink {
  template <class... Args>
  __device__ void operator()(const Args&...) const {}
};

} // namespace user

using one = user::item<1>;

template <class Input, class Op>
__device__ void on_every_group(const Input& input, const Op& op, gf::workspace_ref ws) {
  gf::all_reduce(cg::tiled_partition<32>(cg::this_thread_block()), input, op);
  gf::all_reduce(cg::this_thread_block(), input, op);
  gf::all_reduce(cg::this_cluster(), input, op);
  gf::all_reduce(cg::this_grid(), input, op, ws, gf::relaxed);
  gf::single_pass_reduce(cg::this_grid(), input, op, ws);
}

template <class T, class Op>
__device__ void every_verb(T* x, const Op& op, const int* offsets, gf::workspace_ref ws) {
  const auto block = cg::this_thread_block();
  const auto items = gf::items(x, 100);
  on_every_group(items, op, ws);
  gf::reduce(block, cuda::std::optional<T>(*x), op);
  gf::all_reduce(block, gf::load<4>(block, x, 100), op);
  gf::load<4>(block, x, 100).store(x);
  gf::segmented_reduce(cg::this_grid(), items, gf::offsets(user::iterator{}, 9), op, x, ws);
  gf::segmented_reduce(block, items, gf::spans(offsets, offsets, 9), op, user::sink{});
  gf::launch_child_reduce(items, op, x, ws, user::sink{}).check();
  gf::launch_child_reduce(items, op, x, ws, user::sink{}, gf::concurrent).check();
  gf::launch_child_segmented_reduce(items, gf::sorted_keys(offsets, 9), op, x, ws).check();
}

__global__ void verbs(one* x, float* floats, cuda::std::complex<float>* z, const int* offsets, gf::workspace_ref ws) {
  const auto block = cg::this_thread_block();
  const auto numbers = gf::items(x, 100).map(user::to_float{});
  every_verb(x, gf::with_identity(user::first{}, one{}), offsets, ws);
  on_every_group(numbers, gf::exact_sum{}, ws);
  on_every_group(numbers, gf::fuse(gf::sum{}, gf::arg_max{}, gf::with_identity(user::first{}, 0)), ws);
  on_every_group(gf::items(x, 100).filter(user::to_float{}), gf::fuse(gf::with_identity(user::first{}, one{})), ws);
  on_every_group(user::quaternion{}, gf::sum{}, ws);
  gf::atomic_reduce(block, *x, gf::commutative(user::first{}), x);
  gf::atomic_reduce(block, numbers, gf::sum{}, floats);
  gf::atomic_reduce(cg::coalesced_threads(), *x, gf::fuse(gf::commutative(user::first{})), cuda::std::make_tuple(x));
  gf::all_reduce(block, gf::items(gf::matrix(x, 3, 3, 4)), gf::with_identity(user::first{}, one{}));
  const auto op = gf::with_identity(user::first{}, one{});
  const auto held = gf::load<4>(block, x, 100);
  const auto listed = gf::zip(gf::concat(&x, offsets, 1), gf::items(x, 100)).enumerate().map(user::last{});
  gf::zip(held.enumerate(), held.load(x).filter(user::to_float{})).map(user::last{}).store(x);
  gf::all_reduce(gf::warp_group<1>(0, 1), listed, op);
  const auto tile = cg::tiled_partition<64>(block);
  gf::all_reduce(tile, gf::load<4>(tile, x, 100), op);
  gf::all_reduce(block, gf::zip(numbers, gf::items(x, 100)), gf::fuse(gf::moments{}, op));
  gf::store(block, listed, x);
  gf::reduce_by_key(cg::this_grid(), numbers.enumerate(), 9, gf::sum{}, user::sink{}, ws);
  gf::start_all_reduce(cg::this_grid(), *x, user::first{}, ws).wait();
  gf::all_reduce_across(cg::this_grid(), held, user::first{}, x, ws);
  gf::reduce_across(cg::this_cluster(), listed, op, user::sink{});
  gf::top_k(cg::this_cluster(), listed.map(user::to_float{}), 1, user::sink{});
  gf::top_k(block, held.map(user::to_float{}), 1, user::sink{});
  gf::select(block, held.map(user::to_float{}), 1);
  gf::quantile(cg::this_cluster(), listed.map(user::to_float{}), 0.5);
  gf::select_weighted(cg::this_grid(), listed.map(user::to_float{}).enumerate(), 0.5, ws);
  gf::launch_child_reduce(listed, op, x, ws).check();
  const auto own = gf::reducer(user::keep_first{});
  const auto partial = gf::all_reduce(block, gf::items(x, 100), gf::partial(own));
  *x = gf::all_reduce(block, gf::merge(own, partial, partial), own);
  *x = gf::finish(own, partial);
  gf::all_reduce(block, user::complex<double>{}, gf::fuse(gf::sum{}, gf::product{}, gf::norm2{}));
  gf::load<4>(block, z, 100).store(z);
  gf::load<4>(block, reinterpret_cast<cuda::std::array<float, 2>*>(z), 100)
      .store(reinterpret_cast<cuda::std::array<float, 2>*>(z));
}

void launchers(one* x, const int* offsets, gf::workspace_ref ws) {
  const auto op = gf::commutative(gf::with_identity(user::first{}, one{}));
  static_cast<void>(gf::partial(op, gf::items(x, 100)));
  gf::launch_persistent(verbs, {}, x, nullptr, nullptr, offsets, ws).check();
  gf::launch_reduce(gf::items(x, 100), op, user::sink{}, ws).check();
  gf::launch_segmented_reduce(gf::items(x, 100), gf::offsets(offsets, 9), op, x, ws).check();
  gf::launch_segmented_reduce(gf::items(x, 100), gf::fixed_length(9), op, x, ws).check();
  const gf::segment_plan plan(gf::spans(user::iterator{}, user::iterator{}, 9), 100);
  gf::launch_segmented_reduce(gf::items(x, 100).with_segment().map(user::second{}), plan.ref(), op, x, ws).check();
  gf::launch_column_reduce(gf::matrix(x, 10, 10), op, x, ws).check();
  gf::launch_segmented_reduce(gf::matrix(x, 10, 10).gather(user::iterator{}, 9).with_segment().map(user::second{}),
                              plan, op, x, ws)
      .check();
  gf::launch_reduce_by_key(gf::zip(gf::items(user::iterator{}, 9), gf::generate(9, user::to_quaternion{})), 9,
                           gf::sum{}, user::sink{}, ws)
      .check();
  gf::launch_column_reduce(gf::matrix(x, 10, 10).map(user::to_float{}), gf::moments{}, user::sink{}, ws).check();
}
