// The methods that the host launches on a whole array: atomics, gridfold's launcher, and CUB.
#include "registry.cuh"

#include <support/cub_calls.cuh>

#include <algorithm>

namespace compare {
namespace {

template <class T, class Op>
__global__ void write_identity(gf::result_t<Op, T>* out) {
  *out = gf::all_reduce(cooperative_groups::tiled_partition<1>(cooperative_groups::this_thread_block()),
                        gf::generate(0, [](std::int64_t) { return T{}; }), Op{});
}

// A thread for each item, and an atomic for each group of Size threads; zero means a block.
template <int Size, class T, class Op>
__global__ void atomics(const T* items, std::int64_t count, gf::result_t<Op, T>* out) {
  const auto block = cooperative_groups::this_thread_block();
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const auto item = i < count ? cuda::std::optional<T>(items[i]) : cuda::std::nullopt;
  if constexpr (Size == 0) {
    gf::atomic_reduce(block, item, Op{}, out);
  } else {
    gf::atomic_reduce(cooperative_groups::tiled_partition<Size>(block), item, Op{}, out);
  }
}

// The same thread for each item, as at the end of a stencil, and a single pass.
template <class T, class Op>
__global__ void passes(const T* items, std::int64_t count, gf::result_t<Op, T>* out, gf::workspace_ref ws) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const auto item = i < count ? cuda::std::optional<T>(items[i]) : cuda::std::nullopt;
  if (const auto found = gf::single_pass_reduce(cooperative_groups::this_grid(), item, Op{}, ws)) *out = *found;
}

// As an expert would write it: a grid that just fills the GPU, wide loads, and an atomic for each block.
template <class T, class Op>
__global__ void fitted_atomics(const T* items, std::int64_t count, gf::result_t<Op, T>* out) {
  gf::atomic_reduce(cooperative_groups::this_grid(), gf::items(items, count), Op{}, out);
}

template <class T, class Op>
struct host_methods {
  using typed = typed_job<T, Op>;

  static void add_to(method_set& set) {
    set.workspace_bytes = gf::workspace_bytes<Op, T>;
    if constexpr (gf::detail::takes_atomic_pass<gf::detail::reducer_t<Op, T>>) {
      set.whole = {{"atomic per element", by_atomics<1>},
                   {"atomic per warp", by_atomics<32>},
                   {"atomic per block", by_atomics<0>},
                   {"atomic, fitted grid", by_fitted_atomics},
                   {"atomic method", launched<gf::reduce_method::atomic>}};
    }
    set.whole.insert(set.whole.end(), {{"single pass per block", by_passes},
                                       {"single pass", launched<gf::reduce_method::single_pass>},
                                       {"grid sync", launched<gf::reduce_method::grid_sync>},
                                       {"CUB", by_cub}});
  }

  static void by_passes(const job& raw) {
    const typed given{raw};
    const auto [blocks, threads] = thread_for_each(raw.count, raw.threads);
    passes<T, Op><<<blocks, threads, 0, raw.stream>>>(given.items(), raw.count, given.out(), raw.workspace);
    support::check(cudaGetLastError(), "launching the single-pass kernel");
  }

  // The time includes setting the target to the identity.
  template <int Size>
  static void by_atomics(const job& raw) {
    const typed given{raw};
    const auto [blocks, threads] = thread_for_each(raw.count, raw.threads);
    write_identity<T, Op><<<1, 1, 0, raw.stream>>>(given.out());
    atomics<Size, T, Op><<<blocks, threads, 0, raw.stream>>>(given.items(), raw.count, given.out());
    support::check(cudaGetLastError(), "launching the atomic kernel");
  }

  static void by_fitted_atomics(const job& raw) {
    const typed given{raw};
    const int threads = raw.threads > 0 ? raw.threads : 256;
    int resident = 0;
    support::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, fitted_atomics<T, Op>, threads, 0));
    const std::int64_t blocks = std::clamp<std::int64_t>(raw.count * sizeof(T) / (16 * threads), 1,
                                                         std::max(resident, 1) * support::gpu().multiProcessorCount);
    write_identity<T, Op><<<1, 1, 0, raw.stream>>>(given.out());
    fitted_atomics<T, Op><<<blocks, threads, 0, raw.stream>>>(given.items(), raw.count, given.out());
    support::check(cudaGetLastError(), "launching the atomic kernel");
  }

  template <gf::reduce_method Method>
  static void launched(const job& raw) {
    const typed given{raw};
    gf::launch_reduce<Method>(gf::items(given.items(), raw.count), Op{}, given.out(), raw.workspace, given.options())
        .check();
  }

  static void by_cub(const job& raw) {
    const typed given{raw};
    std::size_t bytes = raw.cub_scratch_bytes;
    support::expect(raw.count <= UINT_MAX, "the comparison with CUB takes at most 2^32 - 1 items");
    support::check(support::cub_reduce_call<cub_op<Op>>(raw.cub_scratch, bytes, given.items(),
                                                        static_cast<unsigned>(raw.count), given.out(), raw.stream),
                   "CUB");
  }
};

const registration<host_methods> entered;

} // namespace
} // namespace compare
