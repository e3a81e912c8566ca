// Batch statistics, the global arg_max and an exact sum of items that are sharded over all visible GPUs.
// Every GPU gets the result in its own memory, with no trip to the host. The exact sum is the same for any number of
// GPUs.
#include <gridfold/nccl.cuh>
#include <support/device.cuh>
#include <support/shards.hpp>

#include <future>

namespace gf = gridfold;

namespace {

// Each rank calls this on a thread of its own.
auto describe(ncclComm_t comm, int gpu, int gpus) {
  support::check(cudaSetDevice(gpu));
  const auto op = gf::fuse(gf::moments{}, gf::arg_max{}, gf::exact_sum{});
  const support::device_array<float> shard(support::shard_of(gpu, gpus));
  const support::device_array<gf::result_t<decltype(op), float>> out(1);
  const gf::workspace ws;
  gf::launch_all_reduce(comm, gf::items(shard.data(), shard.size()), op, out.data(), ws).check();
  return out.at(0);
}

void check(ncclResult_t code) {
  support::expect(code == ncclSuccess, std::string("NCCL failed: ") + ncclGetErrorString(code));
}

} // namespace

int main() {
  return support::run("sharded_statistics_nccl", [] {
    support::require_gpu();
    int gpus = 0;
    support::check(cudaGetDeviceCount(&gpus));
    std::vector<ncclComm_t> comms(gpus);
    check(ncclCommInitAll(comms.data(), gpus, nullptr));

    std::vector<std::future<decltype(describe(nullptr, 0, 0))>> results(gpus);
    for (int gpu = 0; gpu < gpus; ++gpu) results[gpu] = std::async(std::launch::async, describe, comms[gpu], gpu, gpus);
    for (int gpu = 0; gpu < gpus; ++gpu) support::check_and_print(results[gpu].get(), gpu, gpus);
    for (ncclComm_t comm : comms) check(ncclCommDestroy(comm));
  });
}
