// A data-dependent loop, five ways. Each round sums |x - centre| over the array, and the next centre depends on that.
// This file links the device runtime, so it is a program of its own.
#include "bench.hpp"

#include <thrust/iterator/transform_iterator.h>
#include <cub/device/device_reduce.cuh>
#include <gridfold/dynamic.cuh>
#include <support/values.hpp>

#include <cmath>

namespace bench {
namespace {

namespace gf = gridfold;

struct loop_state {
  float centre, total;
  int rounds;
};

struct loop {
  const float* items;
  int count, rounds;
  loop_state* state;
  gf::workspace_ref workspace;

  // Ends a round, and tells whether another follows.
  [[nodiscard]] __host__ __device__ bool advance(loop_state& now, float total) const {
    now.centre = total / static_cast<float>(count) - 0.25F;
    return ++now.rounds < rounds;
  }
};

struct distance {
  float centre;
  __host__ __device__ float operator()(float x) const { return fabsf(x - centre); }
};

struct distance_in_memory {
  const loop_state* state;
  __host__ __device__ float operator()(float x) const { return fabsf(x - state->centre); }
};

struct next_child {
  loop job;
  __device__ void launch() const {
    gf::launch_child_reduce(gf::items(job.items, job.count).map(distance{job.state->centre}), gf::sum{},
                            &job.state->total, job.workspace, *this)
        .check();
  }
  __device__ void operator()(float total) const {
    if (job.advance(*job.state, total)) launch();
  }
};

__global__ void start_children(loop job) { next_child{job}.launch(); }

__global__ void cub_from_kernel(loop job, void* scratch, std::size_t bytes, bool first) {
  if (!first && !job.advance(*job.state, job.state->total)) return;
  const auto distances = thrust::make_transform_iterator(job.items, distance{job.state->centre});
  if (cub::DeviceReduce::Sum(scratch, bytes, distances, &job.state->total, job.count) != cudaSuccess) __trap();
  cub_from_kernel<<<1, 1, 0, cudaStreamTailLaunch>>>(job, scratch, bytes, false);
}

__global__ void persistent(loop job) {
  const auto grid = cooperative_groups::this_grid();
  loop_state now{};
  while (job.advance(now, gf::all_reduce(grid, gf::items(job.items, job.count).map(distance{now.centre}), gf::sum{},
                                         job.workspace, gf::relaxed))) {
  }
  if (grid.thread_rank() == 0) *job.state = now;
}

struct set_condition {
  loop job;
  cudaGraphConditionalHandle handle;
  __device__ void operator()(float total) const {
    cudaGraphSetConditional(handle, job.advance(*job.state, total) ? 1 : 0);
  }
};

// A graph whose one node repeats a launch_reduce while that says so.
class while_graph {
 public:
  while_graph(const loop& job, cudaStream_t stream) : stream_(stream) {
    support::check(cudaGraphCreate(&graph_, 0));
    cudaGraphNodeParams node{};
    node.type = cudaGraphNodeTypeConditional;
    node.conditional.type = cudaGraphCondTypeWhile;
    node.conditional.size = 1;
    support::check(cudaGraphConditionalHandleCreate(&node.conditional.handle, graph_, 1, cudaGraphCondAssignDefault));
    cudaGraphNode_t added = nullptr;
#if CUDART_VERSION >= 13000
    support::check(cudaGraphAddNode(&added, graph_, nullptr, nullptr, 0, &node));
#else
    support::check(cudaGraphAddNode(&added, graph_, nullptr, 0, &node));
#endif
    support::check(cudaStreamBeginCaptureToGraph(stream, node.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                                 cudaStreamCaptureModeThreadLocal));
    gf::launch_reduce(gf::items(job.items, job.count).map(distance_in_memory{job.state}), gf::sum{},
                      set_condition{job, node.conditional.handle}, job.workspace, gf::launch_options{}.stream(stream))
        .check();
    support::check(cudaStreamEndCapture(stream, nullptr));
    support::check(cudaGraphInstantiate(&ready_, graph_, 0), "instantiating a conditional graph");
  }
  while_graph(const while_graph&) = delete;
  while_graph& operator=(const while_graph&) = delete;
  ~while_graph() {
    cudaGraphExecDestroy(ready_);
    cudaGraphDestroy(graph_);
  }
  void launch() const { support::check(cudaGraphLaunch(ready_, stream_)); }

 private:
  cudaStream_t stream_;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t ready_ = nullptr;
};

void through_host(const loop& job, cudaStream_t stream) {
  loop_state now{};
  do {
    gf::launch_reduce(gf::items(job.items, job.count).map(distance{now.centre}), gf::sum{}, &job.state->total,
                      job.workspace, gf::launch_options{}.stream(stream))
        .check();
    support::check(cudaMemcpyAsync(&now.total, &job.state->total, sizeof(float), cudaMemcpyDeviceToHost, stream));
    support::check(cudaStreamSynchronize(stream));
  } while (job.advance(now, now.total));
  support::check(cudaMemcpyAsync(job.state, &now, sizeof now, cudaMemcpyHostToDevice, stream));
}

void loop_rows(report& out, int count) {
  const std::vector<float> host = support::random_values(count);
  const support::device_array<float> items(host);
  const support::device_array<loop_state> state(1);
  const support::device_array<char> scratch(1 << 20);
  const gf::workspace workspace;
  const support::stream stream;
  const loop job{items.data(), count, 100, state.data(), workspace};

  loop_state expected{};
  for (bool more = true; more;) {
    double total = 0;
    for (const float x : host) total += std::abs(x - expected.centre);
    more = job.advance(expected, static_cast<float>(total));
  }
  const auto measure = [&](const std::string& who, const auto& run) {
    const auto from_start = [&] {
      support::check(cudaMemsetAsync(job.state, 0, sizeof(loop_state), stream));
      run();
    };
    from_start();
    const loop_state found = state.at(0);
    support::expect(found.rounds == job.rounds && std::abs(found.centre - expected.centre) < 1e-5,
                    who + " ended the loop wrongly");
    return entry{who, support::time_on(stream, from_start, 5).per(job.rounds)};
  };

  const entry cub = measure("CUB called from a kernel",
                            [&] { cub_from_kernel<<<1, 1, 0, stream>>>(job, scratch.data(), scratch.size(), true); });
  const while_graph conditional(job, stream);
  const auto add = [&](const entry& ours) { out.add(size_name(count) + " a round, " + ours.name, ours.time, {cub}); };
  add(measure("child launches", [&] { start_children<<<1, 1, 0, stream>>>(job); }));
  add(measure("persistent kernel", [&] {
    gf::launch_persistent(persistent, gf::launch_options{}.stream(stream).work_items(count / 16), job).check();
  }));
  add(measure("conditional graph", [&] { conditional.launch(); }));
  add(measure("host round trip", [&] { through_host(job, stream); }));
}

void children(report& out) {
  loop_rows(out, 1 << 12);
  loop_rows(out, 1 << 20);
  loop_rows(out, 1 << 24);
}

const registration suite("child", children);

} // namespace
} // namespace bench
