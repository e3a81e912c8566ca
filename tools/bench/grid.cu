// Scalars on a cooperative grid, held to 32 registers, beside CUB with grid.sync().
#include "grid_jobs.cuh"

namespace bench {
namespace {

constexpr int threads = 256;

// The calls take turns at three totals, each in a line of its own. A float sum's bits do not repeat.
template <class Job>
struct grid_atomic {
  __device__ float operator()(float x, chain_context context) const {
    const auto grid = cg::this_grid();
    const auto total_of = [&](int turn) {
      return static_cast<decltype(Job::identity())*>(context.scratch) + turn % 3 * 64;
    };
    if (context.turn == 0) {
      if (grid.thread_rank() == 0) *total_of(0) = Job::identity();
      grid.sync();
    }
    if (grid.thread_rank() == 32) *total_of(context.turn + 1) = Job::identity();
    const auto own = cub_reduce<threads>(Job::peer_item(x), typename Job::peer{});
    if constexpr (std::is_same_v<Job, maximum_job>) {
      if (threadIdx.x == 0) atomic_maximum(total_of(context.turn), own);
    } else {
      if (threadIdx.x == 0) atomicAdd(total_of(context.turn), own);
    }
    grid.sync();
    return Job::result(*total_of(context.turn));
  }
};

template <class Job, grid_size Size = grid_size::small>
void grid_rows(report& out, int blocks, const std::string& what) {
  const chain_timer timer = grid_timer(blocks, threads, Job::reference);
  const std::vector<entry> peers{timer(cub_grid, chain<grid_cub<Job, threads, Size>>),
                                 timer("CUB, an atomic and grid.sync()", chain<grid_atomic<Job>>)};
  out.add(grid_name(blocks, threads, what), timer("ours", chain<grid_ours<Job>>).time, peers);
  out.add(grid_name(blocks, threads, what + ", relaxed"), timer("ours", chain<grid_ours<Job, gf::relaxed_t>>).time,
          peers);
}

struct bare_sync {
  __device__ float operator()(float x, chain_context) const {
    cg::this_grid().sync();
    return x;
  }
};

struct exact_job : sum_job<float> {
  __device__ static gf::exact_sum ours() { return {}; }
};

// Multiply-adds that wait for each other, and take about 1.25 us. They give zero, which the compiler cannot know.
__device__ float other_work(float x) {
  for (int step = 0; step < 610; ++step) x = x * 0.999F + 0.5F;
  return x < 0 ? 1 : 0;
}

template <class Step>
struct then_work {
  __device__ float operator()(float x, chain_context context) const {
    const float total = Step{}(x, context);
    return total + other_work(fabsf(total));
  }
};

template <class Job, class... Relaxed>
struct work_between {
  __device__ float operator()(float x, chain_context context) const {
    auto started = gf::start_all_reduce(cg::this_grid(), Job::item(x), Job::ours(), context.workspace, Relaxed{}...);
    float zero = other_work(fabsf(x));
    asm volatile("" : "+f"(zero)); // which keeps the work here
    return Job::result(started.wait()) + zero;
  }
};

template <class Job>
void overlap_rows(report& out, int blocks, const std::string& what) {
  const chain_timer timer = grid_timer(blocks, threads, Job::reference);
  const entry peer =
      timer(std::string(cub_grid) + ", then the work", chain<then_work<grid_cub<Job, threads, grid_size::small>>>);
  const std::string job = grid_name(blocks, threads, "start a " + what + ", work, wait");
  out.add(job, timer("ours", chain<work_between<Job>>).time, {peer});
  out.add(job + ", relaxed", timer("ours", chain<work_between<Job, gf::relaxed_t>>).time, {peer});
}

void grids(report& out) {
  const int sms = support::gpu().multiProcessorCount;
  grid_rows<sum_job<float>>(out, sms, "sum");
  grid_rows<sum_job<int>>(out, sms, "int sum");
  grid_rows<sum_job<double>>(out, sms, "double sum");
  grid_rows<maximum_job>(out, sms, "maximum");
  for (const int blocks_per_sm : {2, 8}) {
    gf::launch_shape shape;
    const auto options = gf::launch_options{}.blocks(blocks_per_sm * sms).threads(threads);
    if (const gf::status fits = gf::plan_persistent(chain<grid_ours<sum_job<float>>>, options, shape); !fits.ok()) {
      out.skip("a larger grid", fits.message());
      continue;
    }
    grid_rows<sum_job<float>, grid_size::any>(out, shape.blocks, "sum");
  }
  overlap_rows<sum_job<double>>(out, sms, "double sum");
  overlap_rows<maximum_job>(out, sms, "maximum");

  const chain_timer timer = grid_timer(sms, threads, sum_of);
  const entry no_sum{"a bare grid.sync()", timer.unchecked(chain<bare_sync>)};
  out.add(grid_name(sms, threads, "double sum against no sum"), timer("ours", chain<grid_ours<sum_job<double>>>).time,
          {no_sum});
  out.add(grid_name(sms, threads, "relaxed sum against no sum"),
          timer("ours", chain<grid_ours<sum_job<float>, gf::relaxed_t>>).time, {no_sum});
  out.add(grid_name(sms, threads, "exact_sum"), timer("ours", chain<grid_ours<exact_job>>).time,
          {timer("gridfold sum", chain<grid_ours<sum_job<float>>>)});
}

const registration suite("grid", grids);

} // namespace
} // namespace bench
