// Arrays, fused operators and structs on cooperative grids of many shapes, beside CUB with grid.sync().
#include "grid_jobs.cuh"

namespace bench {
namespace {

// Our kernels keep to the 64 registers that 1024 threads on an SM leave, and the peer's to what its grid does. A struct
// needs more, so it gets them in small blocks, as the peer does.
template <class Job, int Threads, int BlocksPerSm = 1>
void shape_row(report& out, int blocks, const std::string& what) {
  constexpr grid_size size = BlocksPerSm == 1 ? grid_size::small : grid_size::any;
  constexpr int our_bound = std::is_same_v<Job, struct_job> && Threads * BlocksPerSm <= 512 ? 512 : 1024;
  const chain_timer timer = grid_timer(blocks, Threads, Job::reference);
  const entry peer = timer(cub_grid, chain<grid_cub<Job, Threads, size>, Threads, BlocksPerSm>);
  out.add(grid_name(blocks, Threads, what), timer("ours", chain<grid_ours<Job>, our_bound, 1>).time, std::vector{peer});
}

template <class Job>
void shape_rows(report& out, const std::string& what) {
  const int sms = support::gpu().multiProcessorCount;
  shape_row<Job, 256>(out, std::min(sms, 16), what);
  shape_row<Job, 256>(out, sms, what);
  shape_row<Job, 1024>(out, sms, what);
  shape_row<Job, 128, 8>(out, 2 * sms, what);
  shape_row<Job, 128, 8>(out, 8 * sms, what);
}

void shapes(report& out) {
  const int sms = support::gpu().multiProcessorCount;
  shape_rows<sum_job<double>>(out, "double sum");
  shape_rows<array_job<double, 2>>(out, "2 doubles");
  shape_rows<array_job<double, 6>>(out, "6 doubles");
  shape_rows<arg_max_job>(out, "arg_max");
  shape_rows<sum_and_maximum_job<float>>(out, "fuse of sum and maximum");
  shape_rows<struct_job>(out, "64-byte struct");
  shape_row<struct_job, 512>(out, sms, "64-byte struct");
  shape_row<sum_job<long long>, 256>(out, sms, "64-bit sum");
  shape_row<array_job<float, 4>, 256>(out, sms, "4 floats");
  shape_row<array_job<double, 16>, 256>(out, sms, "16 doubles");
  shape_row<sum_and_count_job, 256>(out, sms, "fuse of a double sum and a count");
  shape_row<sum_and_maximum_job<double>, 256>(out, sms, "fuse of sum and maximum, in double");
}

const registration suite("grid-shapes", shapes);

} // namespace
} // namespace bench
