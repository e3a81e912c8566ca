// Kernels that launch reductions. All the callers of a kernel share its workspace.
#pragma once

#include "segment_calls.cuh"

#include <gridfold/dynamic.cuh>

namespace soak {
namespace {

// Sums whose continuation launches the next.
struct chain {
  check_total out;
  const int* items;
  gf::workspace_ref ws;
  gf::launch_options options;
  int links;

  __device__ void launch() const {
    out.c.check(gf::launch_child_reduce(gf::items(items, out.items), gf::sum{}, out, ws, *this, options).ok());
  }
  __device__ void operator()(int) const {
    if (links > 1) chain{out, items, ws, options, links - 1}.launch();
  }
};

__global__ void chain_parent(chain first) { first.launch(); }

// A sum whose continuation asks for two shorter ones.
struct branching {
  check_total out;
  const int* items;
  gf::workspace_ref ws;
  int levels;

  __device__ void ask() const {
    out.c.check(gf::launch_child_reduce(gf::items(items, out.items), gf::sum{}, out, ws, *this, gf::concurrent).ok());
  }
  __device__ void operator()(int) const {
    if (levels == 1) return;
    for (const int share : {2, 40}) branching{{out.c, out.items / share}, items, ws, levels - 1}.ask();
  }
};

__global__ void branching_parent(branching root) {
  root.out.items /= static_cast<int>(1 + threadIdx.x * threadIdx.x);
  root.ask();
}

struct count_segment {
  check_segment check;
  int* done;

  __device__ void operator()(int64_t segment, int total) const {
    check(segment, total);
    atomicAdd(done, 1);
  }
};

// The continuation must come after every result.
struct expect_all_done {
  call c;
  const int* done;
  int segments;

  __device__ void operator()() const { c.deliver(*done == segments); }
};

__global__ void segments_parent(job j, call c, gf::launch_options options) {
  const segmentation& parts = j.parts;
  int* done = j.places + threadIdx.x;
  *done = 0;
  c.check(gf::launch_child_segmented_reduce(gf::items(j.items, parts.items), gf::offsets(parts.offsets, parts.segments),
                                            gf::sum{}, count_segment{{c, parts}, done}, j.ws,
                                            expect_all_done{c, done, parts.segments}, options)
              .ok());
}

} // namespace
} // namespace soak
