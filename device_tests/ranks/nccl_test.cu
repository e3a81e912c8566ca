// launch_all_reduce, with an NCCL rank for each MPI rank. They all use the first GPU.
#include "../support/gpu_test.cuh"
#include "world.hpp"

#include <gridfold/nccl.cuh>

namespace test {
namespace {

void check(ncclResult_t code) { gf::detail::from_nccl(code, "a test's call").check(); }

// NCCL refuses two ranks on one GPU, unless it takes them for two hosts that talk through the loopback interface.
ncclComm_t connect(int blocking) {
  setenv("NCCL_HOSTID", ("rank" + std::to_string(own_rank())).c_str(), 1);
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  for (const char* name : {"NCCL_IB_DISABLE", "NCCL_P2P_DISABLE", "NCCL_SHM_DISABLE"}) setenv(name, "1", 1);
  ncclUniqueId id{};
  if (own_rank() == 0) check(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t comm = nullptr;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = blocking;
  const ncclResult_t code = ncclCommInitRankConfig(&comm, rank_count(), id, own_rank(), &config);
  gf::detail::when_enqueued(comm, code, "ncclCommInitRankConfig").check();
  return comm;
}

// It lasts until the program ends.
ncclComm_t world() {
  static ncclComm_t comm = connect(1);
  return comm;
}

template <class Case>
void check_over_ranks(ncclComm_t comm = world()) {
  const gf::workspace ws;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    for (const auto& items : inputs_for<Case>(seed < 3 ? seed : 100000 * (seed - 2), seed)) {
      const auto own = own_shard(items, seed);
      const guarded in(own);
      const guarded<result_of<Case>> out(1);
      gf::launch_all_reduce(comm, gf::items(in.data(), own.size()), Case::op(), out.data(), ws).check();
      const result_of<Case> found = out.read()[0];
      EXPECT_TRUE(check_slice<Case>(found, items, 0, items.size())) << "seed " << seed;
      if constexpr (std::is_floating_point_v<result_of<Case>>) expect_same_bits_on_every_rank(found);
    }
  }
}

TEST(Nccl, SumOfFloats) { check_over_ranks<sum_case<float>>(); }
TEST(Nccl, ExactSum) { check_over_ranks<exact_case<double>>(); }
TEST(Nccl, MomentsAndArgMax) { check_over_ranks<fused_case<moments_case<float>, arg_case<float>>>(); }
TEST(Nccl, KeepsTheOrderOfRanks) { check_over_ranks<hash_case>(); }
TEST(Nccl, GivesAPartial) { check_over_ranks<partial_case<arg_case<float>>>(); }
TEST(Nccl, WaitsForACommunicatorThatDoesNotBlock) { check_over_ranks<sum_case<float>>(connect(0)); }

TEST(Nccl, ReplaysInAGraphIntoAWiderOut) {
  const gf::workspace ws;
  const support::stream stream;
  const device_array<int> in(3000);
  const guarded<long long> out(1);
  const support::graph replay(stream, [&, comm = world()] {
    gf::launch_all_reduce(comm, gf::items(in.data(), in.size()), gf::sum{}, out.data(), ws,
                          gf::launch_options{}.stream(stream))
        .check();
  });
  for (const int byte : {1, 2, 3}) {
    support::check(cudaMemsetAsync(in.data(), byte, in.size() * sizeof(int), stream));
    replay.launch();
    EXPECT_EQ(out.read()[0], 3000LL * 0x01010101 * byte * rank_count());
  }
}

TEST(Nccl, RefusesBadArgumentsBeforeItSends) {
  const gf::workspace ws;
  const guarded<float> out(1);
  const auto items = gf::items(out.data(), 0);
  expect_error(gf::launch_all_reduce(world(), gf::items(out.data(), -1), gf::sum{}, out.data(), ws),
               cudaErrorInvalidValue, "the count is negative");
  expect_error(gf::launch_all_reduce(world(), items, gf::sum{}, static_cast<float*>(nullptr), ws),
               cudaErrorInvalidValue, "`out` is null");
  EXPECT_FALSE(gf::launch_all_reduce(world(), items, gf::sum{}, out.data(), gf::workspace_ref{}).ok());
  EXPECT_TRUE(out.untouched());
}

// Two communicators of the same ranks stand in for two GPUs, since NCCL gives a process only one rank on a GPU.
TEST(Nccl, OneThreadDrivesSeveralCommunicators) {
  for (const int blocking : {1, 0}) {
    const ncclComm_t comms[] = {connect(blocking), connect(blocking)};
    const gf::workspace workspaces[2];
    const support::stream streams[2];
    const guarded in(std::vector<int>(3000, 1000000));
    const guarded<long long> out(2);
    const std::array items = {gf::items(in.data(), 3000), gf::items(in.data(), own_rank())};
    long long* outs[] = {out.data(), out.data() + 1};
    const gf::launch_options options[] = {gf::launch_options{}.stream(streams[0]),
                                          gf::launch_options{}.stream(streams[1])};
    gf::launch_all_reduce(comms, 2, items.data(), gf::sum{}, outs, workspaces, options).check();
    const long long ranks = rank_count();
    EXPECT_EQ(out.read(), (std::vector<long long>{3000000000 * ranks, 500000 * ranks * (ranks - 1)}));
    outs[1] = nullptr;
    expect_error(gf::launch_all_reduce(comms, 2, items.data(), gf::sum{}, outs, workspaces), cudaErrorInvalidValue,
                 "`out` is null");
  }
}

// It runs alone, since a trap ends the context. The group is never ended, so NCCL launches nothing that could wait.
TEST(InAGroup, Traps) {
  const gf::workspace ws;
  const device_array<float> out(1);
  ncclComm_t comm = world();
  check(ncclGroupStart());
  gf::launch_all_reduce(comm, gf::items(out.data(), 0), gf::sum{}, out.data(), ws).check();
  EXPECT_NE(cudaDeviceSynchronize(), cudaSuccess);
}

TEST(WithoutAGpu, AWaitForNcclEnds) {
  const auto never = [](ncclResult_t&) { return ncclSuccess; };
  expect_error(gf::detail::when_enqueued(ncclInProgress, "a call", std::chrono::seconds(0), never), cudaErrorTimeout,
               "a call is still in progress");
}

// NCCL checks its communicator before it looks for a GPU.
TEST(WithoutAGpu, AnNcclErrorIsNamed) {
  float* none = nullptr;
  expect_error(gf::launch_all_reduce(nullptr, gf::items(none, 0), gf::sum{}, none, gf::workspace_ref{}),
               cudaErrorInvalidValue, "ncclCommCount failed with NCCL error 4: invalid argument");
}

} // namespace
} // namespace test

int main(int argc, char** argv) { return test::run_on_ranks(argc, argv); }
