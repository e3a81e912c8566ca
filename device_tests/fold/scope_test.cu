// The folds on a scope that is not the block: two runs of warps reduce at once, while the others have exited.
#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test {
namespace {

namespace detail = gf::detail;
using Scope = gpu_test;

template <int Barrier>
struct some_warps {
  unsigned first, count;

  template <class Use>
  struct own;

  [[nodiscard]] __device__ unsigned rank() const { return threadIdx.x - 32 * first; }
  [[nodiscard]] __device__ unsigned size() const { return 32 * count; }
  __device__ void sync() const { __barrier_sync_count(Barrier, size()); }
  template <class Use, class T, int Count>
  [[nodiscard]] __device__ T* scratch() const {
    return static_cast<T*>(detail::shared_bytes<own<Use>, sizeof(T) * Count>());
  }
};

template <class Case, class Warps>
__device__ void fold_items(const Warps& scope, const typename Case::item* in, int count, result_of<Case>* out) {
  const auto reducer = detail::bind<typename Case::item>(Case::op());
  using R = std::remove_const_t<decltype(reducer)>;
  const auto readers = detail::scope_readers<detail::warps::whole>(scope, 0, 1);
  const auto own = [&](int items) {
    if constexpr (detail::is_exact<R>) {
      return detail::digit_columns<R, Warps>(scope).total_of_range(readers, gf::items(in, items), items);
    } else {
      return detail::fold_range(readers, gf::items(in, items), reducer, 0, items);
    }
  };
#pragma unroll 1
  for (int fewer = 20; fewer >= 0; --fewer) // calls follow each other at once
    out[threadIdx.x] = reducer.finish(detail::scope_fold<detail::warps::tested>(scope, reducer, own(count - fewer)));
}

// Warps 1 to 3 take the first 1000 items, and warps 5 to 15 the other 9000.
template <class Case>
__global__ void __launch_bounds__(512) two_scopes(const typename Case::item* in, result_of<Case>* out) {
  const unsigned warp = threadIdx.x / 32;
  if (warp >= 1 && warp <= 3) fold_items<Case>(some_warps<1>{1, 3}, in, 1000, out);
  if (warp >= 5) fold_items<Case>(some_warps<2>{5, 11}, in + 1000, 9000, out);
}

template <class Case>
void check_two_scopes() {
  for (const auto& items : inputs_for<Case>(10000, 0)) {
    const guarded in(items);
    const guarded<result_of<Case>> out(512);
    two_scopes<Case><<<1, 512>>>(in.data(), out.data());
    const auto found = out.read();
    for (const int thread : {32, 77, 127}) EXPECT_TRUE(check_slice<Case>(found[thread], items, 0, 1000));
    for (const int thread : {160, 333, 511}) EXPECT_TRUE(check_slice<Case>(found[thread], items, 1000, 9000));
  }
}

TEST_F(Scope, SumOfFloat) { check_two_scopes<sum_case<float>>(); }
TEST_F(Scope, SumOfInt) { check_two_scopes<sum_case<int>>(); }
TEST_F(Scope, ArgMax) { check_two_scopes<arg_case<float>>(); }
TEST_F(Scope, KeepsOrder) { check_two_scopes<order_case>(); }
TEST_F(Scope, ExactSum) { check_two_scopes<exact_case<float>>(); }

} // namespace
} // namespace test
