// Random verbs, launchers, groups, operators, shapes and delays on several streams, beside a busy one, with graph
// replays. Every result is checked, and every run of an `out` is counted. With -rdc=true it makes child launches too.
// Usage: gridfold_soak [--seconds N] [--seed N]
#include "soak/launches.cuh"
#include "soak/watchdog.hpp"
#ifndef GRIDFOLD_SOAK_LAUNCHERS_ALONE
#include "soak/verb_kernels.cuh"
#endif

#include <support/more_lengths.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <random>

namespace soak {
namespace {

__global__ void busy(float* data, int count) {
  for (unsigned k = blockIdx.x * blockDim.x + threadIdx.x; k < count; k += gridDim.x * blockDim.x)
    data[k] = sinf(data[k] + 1);
}

#ifdef __CUDACC_RDC__
__global__ void nothing() {}
#endif

// A stream, and an NCCL communicator of one rank for it. More ranks on one GPU would need a process each.
struct channel {
  support::stream stream;
#ifdef GRIDFOLD_SOAK_HAS_NCCL
  std::unique_ptr<ncclComm, decltype(&ncclCommDestroy)> ranks{lone_rank(), ncclCommDestroy};

  static ncclComm_t lone_rank() {
    ncclComm_t comm = nullptr;
    gf::detail::from_nccl(ncclCommInitAll(&comm, 1, nullptr), "ncclCommInitAll").check();
    return comm;
  }
#endif
};

// Every kind of launch once, in a random order, so that each meets what any other has left in the workspace.
void enqueue(launcher& launch, uint64_t seed, [[maybe_unused]] const channel& on) {
  std::array<int, 22> order{};
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random(seed);
  std::shuffle(order.begin(), order.end(), random);
  for (const int kind : order) {
    if (kind < 4) launch.segments(static_cast<form>(kind));
    if (kind == 4) launch.planned();
    if (kind == 5) launch.columns();
    if (kind == 19) launch.matrix_segments(static_cast<form>(random() % 4));
    if (kind == 6) launch.by_key();
    if (kind == 7) launch.reduce<gf::reduce_method::single_pass>();
    if (kind == 8) launch.reduce<gf::reduce_method::grid_sync>();
    if (kind == 9) launch.reduce<gf::reduce_method::atomic>();
#ifndef GRIDFOLD_SOAK_LAUNCHERS_ALONE
    if (kind == 10) launch.persistent(grid_verbs);
    if (kind == 11) launch.persistent(block_verbs);
    if (kind == 12) launch.clustered(ordinary);
    if (kind == 17) launch.persistent(selection_verbs);
    if (kind == 18) launch.persistent(matrix_verbs);
    if (kind == 20) launch.persistent(long_top_k_verbs);
    if (kind == 21) launch.persistent(warp_group_top_k_verbs);
#endif
#ifdef GRIDFOLD_SOAK_HAS_NCCL
    if (kind == 13) launch.over_ranks(on.ranks.get());
#endif
#ifdef __CUDACC_RDC__
    if (kind == 14) launch.child_chains();
    if (kind == 15) launch.child_segments();
    if (kind == 16) launch.child_requests();
#endif
  }
#ifdef __CUDACC_RDC__
  nothing<<<1, 1, 0, on.stream>>>(); // a graph must not end with a parent
#endif
}

std::vector<int> numbers_below(int end) {
  std::vector<int> numbers(end);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<int> keys_between(const std::vector<int>& offsets) {
  std::vector<int> keys;
  for (std::size_t s = 1; s < offsets.size(); ++s) keys.resize(offsets[s], static_cast<int>(s - 1));
  return keys;
}

// What the streams share.
struct inputs {
  std::vector<int> offsets = support::offsets_for(
      max_items, [](int64_t s) { return std::min<int64_t>(support::power_law_length(s) - 1, 20000); });
  support::device_array<int> items{numbers_below(max_items + max_first_item)}, device_offsets{offsets},
      lengths{support::lengths_between(offsets)}, keys{keys_between(offsets)};
  std::mutex capturing; // freeing a plan waits for the whole device, so it stays out of other threads' captures
  std::atomic<bool> stop{false};

  // Some of the first segments.
  segmentation random_parts(dice& d) const {
    const int segments = d.skewed(static_cast<int>(offsets.size()) - 1, 12);
    return {device_offsets.data(), lengths.data(), keys.data(), segments, offsets[segments], form::offsets, 0};
  }
};

// One stream's work. Make it before any capture starts, since its arrays are filled on the default stream.
class soaker {
 public:
  progress made;
  std::array<long, verb_count> calls{};

  // Until told to stop. A failure is printed, and stops every stream.
  bool run(inputs& in, int64_t seed, int number) {
    dice d{support::hash(number, seed)};
    job j{in.items.data(), {}, {}, {}, places_.data(), book_.data(), ws_, 0, 0};
    try {
      for (; !in.stop; ++made.rounds) {
        j.parts = in.random_parts(d);
        made.round_seed = j.seed = ~d.next();
        if (made.rounds % 8 == 0) make_plan(in, j, d);
        if (d.below(4) == 0) check_offsets(in, j.parts, d);
        run_round(in, j, d.below(4) == 0);
      }
      return true;
    } catch (const std::exception& error) {
      in.stop = true;
      made.report(seed, number, error.what());
      return false;
    }
  }

 private:
  // Counts a call that waits for the stream, and names it in what it throws.
  template <class Call>
  void host_call(verb what, const segmentation& parts, const Call& make) {
    ++calls[static_cast<int>(what)];
    made.doing = words[static_cast<int>(what)].name;
    try {
      make(gf::launch_options{}.stream(on_.stream));
    } catch (const std::exception& error) {
      const description about{
          what, on_host, 0, {static_cast<int>(parts.given_as), parts.segments, parts.items, parts.length}};
      throw std::runtime_error(to_string(about) + ": " + error.what());
    }
  }

  void make_plan(inputs& in, job& j, dice& d) {
    const segmentation parts = in.random_parts(d);
    j.planned = in_form(parts, static_cast<form>(d.below(4)), d);
    made.doing = "waiting for a capture to end";
    const std::lock_guard lock(in.capturing);
    host_call(verb::segment_plan, j.planned, [&](const gf::launch_options& options) {
      j.plan = with_segments(
          j.planned, [&](const auto& segments) { return plan_.emplace(segments, j.planned.items, options).ref(); });
    });
  }

  // With too few items, the first offset past them must be named.
  void check_offsets(const inputs& in, const segmentation& parts, dice& d) {
    const int items = d.heads() ? parts.items : d.below(parts.items + 1);
    host_call(verb::check_segments, parts, [&](const gf::launch_options& options) {
      const gf::status found = gf::check_segments(gf::offsets(parts.offsets, parts.segments), items, ws_, options);
      if (items == parts.items) return found.check();
      const auto bad = std::upper_bound(in.offsets.begin(), in.offsets.end(), items) - in.offsets.begin();
      const std::string wanted = "offset " + std::to_string(bad) + " ";
      support::expect(!found.ok() && std::string(found.message()).find(wanted) != std::string::npos,
                      wanted + "is bad for " + std::to_string(items) + " items, but it said: " + found.message());
    });
  }

  void run_round(inputs& in, const job& j, bool as_graph) {
    const unsigned runs = as_graph ? 3 : 1;
    launcher launch(j, on_.stream);
    ledger book{};
    try {
      made.doing = as_graph ? "making a graph" : "launching";
      support::check(cudaMemsetAsync(j.book, 0, sizeof book, on_.stream), "clearing the ledger");
      if (as_graph) {
        std::unique_lock lock(in.capturing);
        const support::graph replay(on_.stream, [&] { enqueue(launch, j.seed, on_); });
        lock.unlock();
        made.doing = "replaying a graph";
        for (unsigned k = 0; k < runs; ++k) replay.launch();
        support::check(cudaStreamSynchronize(on_.stream), "a soak graph"); // before the graph goes: see docs/limits.md
      } else {
        enqueue(launch, j.seed, on_);
        made.doing = "waiting for its kernels";
        support::check(cudaStreamSynchronize(on_.stream), "a soak kernel");
      }
      made.doing = "reading the ledger";
      support::check(cudaMemcpyAsync(&book, j.book, sizeof book, cudaMemcpyDeviceToHost, on_.stream),
                     "reading the ledger");
      support::check(cudaStreamSynchronize(on_.stream), "reading the ledger");
      const std::string faults = audit(book, launch.launched(), runs);
      support::expect(faults.empty(), (as_graph ? "in a graph" : "outside a graph") + faults);
    } catch (const std::exception& error) {
      throw std::runtime_error(error.what() + launch.list());
    }
    for (int k = 0; k < verb_count; ++k) calls[k] += book.made.calls[k] + runs * launch.launched().calls[k];
  }

  gf::workspace ws_;
  channel on_;
  support::device_array<int> places_{std::size_t{launcher::max_blocks} * 1024 * places_per_thread};
  support::device_array<ledger> book_{1};
  std::optional<gf::segment_plan> plan_;
};

void soak_for(std::chrono::seconds time, int64_t seed) {
  constexpr int streams = 3;
  inputs in;
  soaker soakers[streams];
  const support::device_array<float> noise(1 << 22);
  const support::stream busy_stream;

  std::vector<const progress*> watched(streams);
  for (int k = 0; k < streams; ++k) watched[k] = &soakers[k].made;
  const watchdog watching(watched, seed);
  const auto end = std::chrono::steady_clock::now() + time;
  std::future<bool> outcomes[streams];
  for (int k = 0; k < streams; ++k)
    outcomes[k] = std::async(std::launch::async, [&, k] { return soakers[k].run(in, seed, k); });
  cudaError_t busy_code = cudaSuccess;
  while (!in.stop && busy_code == cudaSuccess && std::chrono::steady_clock::now() < end) {
    busy<<<64, 256, 0, busy_stream>>>(noise.data(), static_cast<int>(noise.size()));
    busy_code = cudaStreamSynchronize(busy_stream);
  }
  in.stop = true;

  int failed = 0;
  long rounds = 0;
  for (auto& outcome : outcomes) failed += outcome.get() ? 0 : 1;
  for (const soaker& one : soakers) rounds += one.made.rounds;
  for (int k = 0; k < verb_count; ++k) {
    long calls = 0;
    for (const soaker& one : soakers) calls += one.calls[k];
    std::printf("%10ld calls of %s\n", calls, words[k].name);
  }
  std::printf("%ld rounds, %d streams failed\n", rounds, failed);
  support::check(busy_code, "the busy kernel");
  support::expect(rounds > 0 && failed == 0, "the soak failed");
}

} // namespace
} // namespace soak

int main(int argc, char** argv) {
  return support::run("gridfold_soak", [&] {
    std::int64_t seconds = 3, seed = 0;
    for (support::arguments args(argc, argv); !args.empty();) {
      const bool is_seed = args.flag("--seed");
      support::expect(is_seed || args.flag("--seconds"), "usage: gridfold_soak [--seconds N] [--seed N]");
      (is_seed ? seed : seconds) = args.integer(is_seed ? 0 : 1, 1 << 30);
    }
    support::require_gpu();
    soak::soak_for(std::chrono::seconds(seconds), seed);
  });
}
