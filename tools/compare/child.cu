// The device-launched method. Linking the device runtime can slow other kernels, so it has a program of its own,
// which gridfold-compare runs. Its kernels are slow to compile, so only the usual types have it.
#include "registry.cuh"

#include <gridfold/dynamic.cuh>
#include <support/device.cuh>

namespace compare {
namespace {

template <class T, class Op>
__global__ void parent(const T* items, std::int64_t count, gf::result_t<Op, T>* out, gf::workspace_ref workspace,
                       int threads) {
  gf::launch_child_reduce(gf::items(items, count), Op{}, out, workspace, gf::launch_options{}.threads(threads)).check();
}

template <class T, class Op>
struct child_methods {
  static void add_to(method_set& set) { set.whole = {{"child launch", run}}; }

  static void run(const job& raw) {
    const typed_job<T, Op> given{raw};
    parent<T, Op><<<1, 1, 0, raw.stream>>>(given.items(), raw.count, given.out(), raw.workspace, raw.threads);
    support::check(cudaGetLastError(), "launching the parent kernel");
  }
};

const registration<child_methods> entered;

} // namespace
} // namespace compare
