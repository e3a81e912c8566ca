// Batch statistics, the global arg_max and an exact sum of items that are sharded over all visible GPUs.
// Every GPU gets the result in its own memory, with no trip to the host. The exact sum is the same for any number of
// GPUs.
#include <gridfold/nccl.cuh>
#include <support/device.cuh>
#include <support/shards.hpp>

#include <future>

namespace gf = gridfold;

namespace {

auto statistics() { return gf::fuse(gf::moments{}, gf::arg_max{}, gf::exact_sum{}); }
using results = gf::result_t<decltype(statistics()), float>;

// Every rank's memory is allocated before any rank starts, since allocating may wait for another GPU's kernel.
struct rank {
  int gpu;
  support::device_array<float> shard;
  support::device_array<results> out{1};
  gf::workspace ws{};
};

// Each rank calls this on a thread of its own.
results describe(const rank* own, ncclComm_t comm) {
  support::check(cudaSetDevice(own->gpu));
  gf::launch_all_reduce(comm, gf::items(own->shard.data(), own->shard.size()), statistics(), own->out.data(), own->ws)
      .check();
  return own->out.at(0);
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

    std::vector<rank> ranks;
    for (int gpu = 0; gpu < gpus; ++gpu) {
      support::check(cudaSetDevice(gpu));
      ranks.push_back({gpu, support::device_array<float>(support::shard_of(gpu, gpus))});
    }
    std::vector<std::future<results>> found(gpus);
    for (int gpu = 0; gpu < gpus; ++gpu) found[gpu] = std::async(std::launch::async, describe, &ranks[gpu], comms[gpu]);
    for (int gpu = 0; gpu < gpus; ++gpu) support::check_and_print(found[gpu].get(), gpu, gpus);
    for (ncclComm_t comm : comms) check(ncclCommDestroy(comm));
  });
}
