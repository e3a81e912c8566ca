// Batch statistics, the global arg_max and an exact sum of items that are sharded over MPI ranks.
// Each rank's GPU makes a partial result, MPI gathers those as bytes, and every rank merges them in rank order.
#include <mpi.h>
#include <gridfold/gridfold.cuh>
#include <support/device.cuh>
#include <support/shards.hpp>

namespace gf = gridfold;

namespace {

auto describe(const float* shard, std::size_t count, int ranks) {
  const auto op = gf::fuse(gf::moments{}, gf::arg_max{}, gf::exact_sum{});
  using partial = gf::partial_t<decltype(op), float>;
  const gf::workspace ws;
  const support::device_array<partial> out(1);
  gf::launch_reduce(gf::items(shard, count), gf::partial(op), out.data(), ws).check();

  const partial own = out.at(0);
  std::vector<partial> all(ranks);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  partial total{};
  for (const partial& each : all) total = gf::merge(op, total, each);
  return gf::finish(op, total);
}

} // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int failure = support::run("sharded_statistics_mpi", [] {
    support::require_gpu();
    int rank = 0, ranks = 0, gpus = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    support::check(cudaGetDeviceCount(&gpus));
    support::check(cudaSetDevice(rank % gpus));
    const support::device_array<float> items(support::shard_of(rank, ranks));
    support::check_and_print(describe(items.data(), items.size(), ranks), rank, ranks);
  });
  if (failure != 0) MPI_Abort(MPI_COMM_WORLD, failure); // the other ranks may be waiting for this one
  MPI_Finalize();
}
