// Random verbs, groups, operators, shapes and delays on several streams, beside a busy one, with graph replays.
// Every result is checked. Usage: gridfold_soak [--seconds N] [--seed N]
#include <gridfold/gridfold.cuh>
#include <support/device.cuh>
#include <support/fill.cuh>
#include <support/more_lengths.hpp>

#include <chrono>
#include <future>
#include <random>

namespace {

namespace gf = gridfold;
namespace cg = cooperative_groups;
using std::int64_t;

constexpr int max_items = 1 << 18;

// The items are 0, 1, 2, ..., so every result has a closed form that the kernels check for themselves.
struct run_of {
  int first, last;
};
struct join_runs {
  __host__ __device__ run_of operator()(run_of a, run_of b) const {
    return {a.last + 1 == b.first ? a.first : -99, b.last};
  }
};
struct as_run {
  __host__ __device__ run_of operator()(int i) const { return {i, i}; }
};

__host__ __device__ unsigned sum_between(int64_t first, int64_t end) {
  return static_cast<unsigned>((first + end - 1) * (end - first) / 2);
}

struct job {
  const int* items;
  int count;
  const int* offsets;
  const int* lengths;
  int segments;
  std::uint64_t seed;
  unsigned long long* tally; // the checks made, and those that failed
  gf::workspace_ref ws;

  __device__ void check(bool right) const {
    if (!right) atomicAdd(tally + 1, 1);
    if (threadIdx.x == 0) atomicAdd(tally, 1);
  }
  __device__ void operator()(int total) const { check(static_cast<unsigned>(total) == sum_between(0, count)); }
  __device__ void operator()(int64_t s, int total) const {
    check(static_cast<unsigned>(total) == sum_between(offsets[s], offsets[s + 1]));
  }

  __device__ void lag(int step) const {
    if (support::hash(blockIdx.x * 32 + threadIdx.x / 32, seed + step) % 40 == 0) __nanosleep(3000);
  }
};

struct check_fixed {
  job j;
  int length;
  __device__ void operator()(int64_t s, int total) const {
    j.check(static_cast<unsigned>(total) == sum_between(s * length, min((s + 1) * length, int64_t{j.count})));
  }
};

template <class Group, class... Extra>
__device__ void random_call(const Group& group, const job& j, std::uint64_t dice, Extra... extra) {
  const int rank = static_cast<int>(group.thread_rank());
  const int size = static_cast<int>(group.num_threads());
  const int count = static_cast<int>((dice >> 16) % (1 + min(j.count, 64 * size)));
  switch (dice % 7) {
    case 0:
      return j.check(gf::all_reduce(group, 1.0F, gf::sum{}, extra...) == static_cast<float>(size));
    case 1:
      return j.check(gf::all_reduce(group, static_cast<double>(rank), gf::arg_max{}, extra...).index == size - 1);
    case 2:
      return j.check(static_cast<unsigned>(gf::all_reduce(group, gf::items(j.items + 1, count), gf::sum{}, extra...)) ==
                     sum_between(1, count + 1));
    case 3: {
      const run_of all = gf::all_reduce(group, run_of{rank, rank}, join_runs{}, extra...);
      return j.check(all.first == 0 && all.last == size - 1);
    }
    case 4: {
      const double2 totals = gf::all_reduce(group, double2{0.5, -1.0 * rank}, gf::sum{}, extra...);
      return j.check(totals.x == size / 2.0 && totals.y == size * (1.0 - size) / 2);
    }
    case 5: {
      const auto [total, most] =
          gf::all_reduce(group, int64_t{rank} << 20, gf::fuse(gf::sum{}, gf::maximum{}), extra...);
      return j.check(total == (size * (size - 1LL) << 19) && most == (size - 1LL) << 20);
    }
    default:
      return j.check(gf::all_reduce(group, rank % 2 == 0 ? 1e30F : -1e30F, gf::exact_sum{}, extra...) ==
                     (size % 2 == 0 ? 0 : 1e30F));
  }
}

// A block's call comes between the start and the wait.
template <class... Relaxed>
__device__ void started_call(const job& j, std::uint64_t dice, Relaxed... relaxed) {
  const auto grid = cg::this_grid();
  const auto size = static_cast<int>(grid.num_threads()), rank = static_cast<int>(grid.thread_rank());
  const auto wait_for = [&](auto started) {
    j.lag(-2);
    j.check(gf::all_reduce(cg::this_thread_block(), 1.0, gf::sum{}) == blockDim.x);
    return started.wait();
  };
  if (dice % 2 == 0)
    return j.check(wait_for(gf::start_all_reduce(grid, 0.25, gf::sum{}, j.ws, relaxed...)) == size / 4.0);
  const run_of all = wait_for(gf::start_all_reduce(grid, run_of{rank, rank}, join_runs{}, j.ws, relaxed...));
  j.check(all.first == 0 && all.last == size - 1);
}

// Block b's vector is the items from b on.
template <class Group>
__device__ void across_call(const Group& group, const job& j, std::uint64_t dice) {
  const auto vector = gf::items(j.items + group.block_rank(), (dice >> 16) % 9000 >> (dice >> 32) % 10);
  const auto out = [&](int64_t k, int total) {
    j.check(static_cast<unsigned>(total) == sum_between(k, k + group.num_blocks()));
  };
  if (dice % 3 == 0) gf::reduce_across(group, vector, gf::sum{}, out, j.ws);
  if (dice % 3 == 1) gf::all_reduce_across(group, vector, gf::sum{}, out, j.ws);
  if (dice % 3 == 2) gf::all_reduce_across(group, vector, gf::sum{}, out, j.ws, gf::relaxed);
}

// Item i has the key i % keys.
__device__ void keyed_call(const job& j, std::uint64_t dice) {
  const auto grid = cg::this_grid();
  const int keys = 1 + static_cast<int>((dice >> 16) % 5000 >> (dice >> 32) % 12);
  const int each = min(j.count, 64 * static_cast<int>(grid.num_threads())) / keys;
  const auto pairs = gf::items(j.items, each * keys).map([=](int i) { return cuda::std::tuple{i % keys, 1.0F * i}; });
  const auto out = [&](int64_t key, float total) {
    const int64_t exact = key * each + int64_t{each} * (each - 1) / 2 * keys;
    j.check(total == static_cast<float>(exact));
  };
  gf::reduce_by_key(grid, pairs, keys, gf::sum{}, out, j.ws);
}

__global__ void __launch_bounds__(1024) cooperative(job j) {
  for (int step = 0; step < 40; ++step) {
    const std::uint64_t dice = support::hash(step, j.seed);
    const auto where = (dice >> 8) % 23;
    j.lag(step);
    if (where < 2) random_call(cg::coalesced_threads(), j, dice);
    if (where >= 2 && where < 5) random_call(cg::this_thread_block(), j, dice);
    if (where >= 5 && where < 10) random_call(cg::this_grid(), j, dice, j.ws);
    if (where >= 10 && where < 14) random_call(cg::this_grid(), j, dice, j.ws, gf::relaxed);
    const auto by_segments = [&](const auto& segments) {
      gf::segmented_reduce(cg::this_grid(), gf::items(j.items, j.count), segments, gf::sum{}, j, j.ws);
    };
    if (where == 14) by_segments(gf::spans(j.offsets, j.lengths, j.segments));
    if (where == 15 && step % 2 == 0) by_segments(gf::offsets(j.offsets, j.segments));
    if (where == 15 && step % 2 == 1)
      gf::segmented_reduce(cg::this_grid(), gf::items(j.items, j.count), gf::offsets(j.offsets, j.segments), gf::sum{},
                           j, j.ws, gf::relaxed);
    if (where == 16 || where == 17) started_call(j, dice);
    if (where == 18) started_call(j, dice, gf::relaxed);
    if (where == 19) keyed_call(j, dice);
    if (where > 19) across_call(cg::this_grid(), j, dice);
  }
}

__global__ void __launch_bounds__(1024) ordinary(job j) {
#if __CUDA_ARCH__ >= 900
  for (int step = 0; step < 10; ++step) {
    j.lag(step);
    random_call(cg::this_cluster(), j, support::hash(step, j.seed));
    if (step % 4 == 0) across_call(cg::this_cluster(), j, support::hash(~step, j.seed));
  }
#endif
  j.lag(-1);
  const auto op = gf::with_identity(join_runs{}, run_of{0, -1});
  if (const auto all = gf::single_pass_reduce(cg::this_grid(), gf::items(j.items, j.count).map(as_run{}), op, j.ws)) {
    j.check(all->first == 0 && all->last == j.count - 1);
  }
}

__global__ void busy(float* data, int count) {
  for (unsigned k = blockIdx.x * blockDim.x + threadIdx.x; k < count; k += gridDim.x * blockDim.x)
    data[k] = sinf(data[k] + 1);
}

void enqueue(const job& j, std::mt19937_64 random, cudaStream_t stream) {
  const auto pick = [&](int most) { return 1 + static_cast<int>(random() % most); };
  const int threads = random() % 2 == 0 ? 32 * pick(32) : pick(1024);
  auto options = gf::launch_options{}.stream(stream).threads(threads).max_blocks(pick(400));
  gf::launch_persistent(cooperative, options, j).check();
  if (pick(2) == 1) options = gf::launch_options{}.stream(stream); // which allows the launchers their shortcuts
  gf::launch_segmented_reduce(gf::items(j.items, j.count), gf::offsets(j.offsets, j.segments), gf::sum{}, j, j.ws,
                              options)
      .check();
  const check_fixed fixed{j, pick(1 << pick(17))};
  gf::launch_segmented_reduce(gf::items(j.items, j.count), gf::fixed_length(fixed.length), gf::sum{}, fixed, j.ws,
                              options)
      .check();
  gf::launch_reduce(gf::items(j.items, j.count), gf::sum{}, j, j.ws,
                    options.method(static_cast<gf::reduce_method>(pick(3))))
      .check();

  const unsigned cluster_blocks = support::gpu().major >= 9 ? pick(8) : 1;
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {cluster_blocks, 1, 1};
  const cudaLaunchConfig_t config{dim3(cluster_blocks * pick(100)), dim3(threads), 0, stream, &cluster,
                                  cluster_blocks > 1 ? 1U : 0U};
  support::check(cudaLaunchKernelEx(&config, ordinary, j), "a launch");
}

struct position {
  __device__ int operator()(std::size_t i) const { return static_cast<int>(i); }
};

// One stream's work, until the time is up. Gives the rounds made.
long soak_stream(job j, const std::vector<int>& offsets, std::uint64_t seed,
                 std::chrono::steady_clock::time_point end) {
  const gf::workspace ws;
  const support::stream stream;
  std::mt19937_64 random(seed);
  long rounds = 0;
  for (j.ws = ws; std::chrono::steady_clock::now() < end; ++rounds) {
    j.segments = static_cast<int>(random() % offsets.size() >> (random() % 12));
    j.count = offsets[j.segments];
    j.seed = random();
    const auto work = [&] { enqueue(j, std::mt19937_64(j.seed), stream); };
    if (rounds % 4 == 0) {
      const support::graph replay(stream, work);
      for (int k = 0; k < 3; ++k) replay.launch();
      support::check(cudaStreamSynchronize(stream), "a soak graph"); // before the graph goes: see docs/limits.md
    } else {
      work();
    }
    support::check(cudaStreamSynchronize(stream), "a soak kernel");
  }
  return rounds;
}

} // namespace

int main(int argc, char** argv) {
  return support::run("gridfold_soak", [&] {
    int64_t seconds = 3, seed = 0;
    for (support::arguments args(argc, argv); !args.empty();) {
      const bool is_seed = args.flag("--seed");
      support::expect(is_seed || args.flag("--seconds"), "usage: gridfold_soak [--seconds N] [--seed N]");
      (is_seed ? seed : seconds) = args.integer(is_seed ? 0 : 1, 1 << 30);
    }
    support::require_gpu();
    const std::vector<int> offsets = support::offsets_for(
        max_items, [](int64_t s) { return std::min<int64_t>(support::power_law_length(s) - 1, 20000); });
    const support::device_array<int> items(max_items + 1), device_offsets(offsets),
        device_lengths(support::lengths_between(offsets));
    const support::device_array<unsigned long long> tally(2);
    const support::device_array<float> noise(1 << 22);
    support::fill(items.data(), items.size(), position{});

    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
    const job first{items.data(), 0, device_offsets.data(), device_lengths.data(), 0, 0, tally.data(), {}};
    std::future<long> streams[3];
    for (int k = 0; k < 3; ++k) {
      streams[k] = std::async(std::launch::async, soak_stream, first, offsets, 3 * seed + k, end);
    }
    for (const support::stream stream; std::chrono::steady_clock::now() < end;) {
      busy<<<64, 256, 0, stream>>>(noise.data(), static_cast<int>(noise.size()));
      support::check(cudaStreamSynchronize(stream), "the busy kernel");
    }
    long rounds = 0;
    for (auto& stream : streams) rounds += stream.get();
    std::printf("%ld rounds, %llu checks by blocks, %llu wrong\n", rounds, tally.at(0), tally.at(1));
    support::expect(tally.at(0) > 0 && tally.at(1) == 0, "the soak failed");
  });
}
