// Concurrent requests: many ranges that a kernel's threads discover, and trees whose nodes ask for their children.
#include "bench.hpp"

#include <support/kd_check.cuh>
#include <support/text.hpp>

#include <cmath>
#include <functional>
#include <numeric>

namespace bench {
namespace {

namespace gf = gridfold;

struct ranges {
  const float* x;
  const int *start, *length;
  float* mean;
  int count;
};

__global__ void ask_each(ranges all, float* sums, gf::workspace_ref ws) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= all.count) return;
  const auto then = [=](float total) { all.mean[i] = total / static_cast<float>(all.length[i]); };
  gf::launch_child_reduce(gf::items(all.x + all.start[i], all.length[i]), gf::sum{}, sums + i, ws, then, gf::concurrent)
      .check();
}

// The count is read when the request is served.
__global__ void ask_each_late(ranges all, float* sums, gf::workspace_ref ws) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= all.count) return;
  const auto then = [mean = all.mean + i, length = all.length + i](float total) {
    *mean = total / static_cast<float>(*length);
  };
  gf::launch_child_reduce(gf::items(all.x + all.start[i], gf::device_count(all.length + i)), gf::sum{}, sums + i, ws,
                          then, gf::concurrent)
      .check();
}

// 256 threads.
__device__ float block_sum(const float* x, int count) {
  __shared__ float totals[8];
  float v = 0;
#pragma unroll 8
  for (auto i = static_cast<int>(threadIdx.x); i < count; i += 256) v += x[i];
  for (int d = 16; d != 0; d /= 2) v += __shfl_xor_sync(~0U, v, d);
  __syncthreads();
  totals[threadIdx.x / 32] = v;
  __syncthreads();
  return totals[0] + totals[1] + totals[2] + totals[3] + totals[4] + totals[5] + totals[6] + totals[7];
}

struct work_list {
  int *start, *length, *owner, *count;
};

__global__ void serve_list(const float* x, work_list list, float* mean) {
  for (auto slot = static_cast<int>(blockIdx.x); slot < *list.count; slot += static_cast<int>(gridDim.x)) {
    const float total = block_sum(x + list.start[slot], list.length[slot]);
    if (threadIdx.x == 0) mean[list.owner[slot]] = total / static_cast<float>(list.length[slot]);
  }
}

__global__ void ask_by_list(ranges all, work_list list) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < all.count) {
    const int slot = atomicAdd(list.count, 1);
    list.start[slot] = all.start[i], list.length[slot] = all.length[i], list.owner[slot] = i;
  }
  if (i == 0) serve_list<<<min(all.count, 1056), 256, 0, cudaStreamTailLaunch>>>(all.x, list, all.mean);
}

double draw(std::size_t k, int seed) { return (support::uniform(k, seed) + 1) / 2; }

class range_jobs {
 public:
  explicit range_jobs(report& out) : out_(out) {
    for (int k = 0; k < items; ++k) running_[k + 1] = running_[k] + (host_[k] = static_cast<float>(draw(k, 1)));
    support::check(cudaMemcpy(x_.data(), host_.data(), items * sizeof(float), cudaMemcpyHostToDevice));
  }

  void add(const std::string& name, int count, const std::function<int(int)>& length_of, bool is_late = false) {
    std::vector<int> starts(count), lengths(count);
    for (int k = 0; k < count; ++k) {
      lengths[k] = length_of(k);
      starts[k] = static_cast<int>(draw(k, 2) * (items - lengths[k]));
    }
    const support::device_array<int> start(starts), length(lengths), list(std::size_t{3} * count + 1);
    const support::device_array<float> mean(count), sums(count);
    const ranges all{x_.data(), start.data(), length.data(), mean.data(), count};
    const auto measure = [&](const std::string& who, const auto& run) {
      support::check(cudaMemsetAsync(mean.data(), 0, count * sizeof(float), stream_));
      run();
      const std::vector<float> found = mean.read();
      gf::take_child_status(ws_).check();
      for (int k = 0; k < count; ++k)
        support::expect_near(found[k], (running_[starts[k] + lengths[k]] - running_[starts[k]]) / lengths[k], 1e-3,
                             who.c_str());
      return entry{who, support::time_on(stream_, run)};
    };
    const int blocks = (count + 127) / 128;
    const work_list lists{list.data(), list.data() + count, list.data() + 2L * count, list.data() + 3L * count};
    const entry peer = measure("a work list by hand", [&] {
      support::check(cudaMemsetAsync(lists.count, 0, sizeof(int), stream_));
      ask_by_list<<<blocks, 128, 0, stream_>>>(all, lists);
    });
    const entry ours = measure(
        "ours", [&] { (is_late ? ask_each_late : ask_each)<<<blocks, 128, 0, stream_>>>(all, sums.data(), ws_); });
    out_.add(support::format("%d %s", count, name.c_str()), ours.time, {peer});
  }

  static constexpr int items = 1 << 24;

 private:
  report& out_;
  std::vector<float> host_ = std::vector<float>(items);
  std::vector<double> running_ = std::vector<double>(items + 1);
  support::device_array<float> x_{items};
  gf::workspace ws_;
  support::stream stream_;
};

// A node of a binary tree over sorted numbers, which splits at their mean. Nodes are numbered as in a heap.
struct mean_node {
  const float* x;
  float* means;
  int count, id, limit;

  __host__ __device__ bool split(float total, mean_node& left, mean_node& right) const {
    const float mean = means[id] = total / static_cast<float>(count);
    if (2 * id >= limit) return false;
    int low = 0;
    for (int high = count; low < high;)
      x[(low + high) / 2] < mean ? low = (low + high) / 2 + 1 : high = (low + high) / 2;
    left = {x, means, low, 2 * id, limit}, right = {x + low, means, count - low, 2 * id + 1, limit};
    return true;
  }
};

struct asking_node {
  mean_node at;
  gf::workspace_ref ws;

  __device__ void ask() const {
    gf::launch_child_reduce(gf::items(at.x, at.count), gf::sum{}, at.means + at.id, ws, *this, gf::concurrent).check();
  }
  __device__ void operator()(float total) const {
    mean_node left{}, right{};
    if (!at.split(total, left, right)) return;
    asking_node{left, ws}.ask();
    asking_node{right, ws}.ask();
  }
};

__global__ void grow_by_requests(asking_node root) { root.ask(); }

__global__ void grow_by_children(mean_node at) {
  const float total = block_sum(at.x, at.count);
  mean_node left{}, right{};
  if (threadIdx.x != 0 || !at.split(total, left, right)) return;
  grow_by_children<<<1, 256, 0, cudaStreamFireAndForget>>>(left);
  grow_by_children<<<1, 256, 0, cudaStreamFireAndForget>>>(right);
}

void tree_of_means(report& out) {
  constexpr int points = 1 << 18, limit = 512;
  std::vector<float> sorted(points), expected(limit);
  for (int k = 0; k < points; ++k) sorted[k] = static_cast<float>(std::pow((k + 0.5) / points, 2));
  std::vector<mean_node> nodes(std::size_t{2} * limit, {sorted.data(), expected.data(), points, 1, limit});
  for (std::size_t id = 1; id < limit; ++id) {
    const double total = std::accumulate(nodes[id].x, nodes[id].x + nodes[id].count, 0.0);
    nodes[id].split(static_cast<float>(total), nodes[2 * id], nodes[2 * id + 1]);
  }
  const support::device_array<float> x(sorted), means(limit);
  const gf::workspace ws;
  const support::stream stream;
  const auto measure = [&](const std::string& who, const auto& run) {
    support::check(cudaMemsetAsync(means.data(), 0, limit * sizeof(float), stream));
    run();
    const std::vector<float> found = means.read();
    for (int id = 1; id < limit; ++id) support::expect_near(found[id], expected[id], 1e-4, who.c_str());
    return entry{who, support::time_on(stream, run)};
  };
  const mean_node root{x.data(), means.data(), points, 1, limit};
  const entry peer = measure("fire-and-forget children", [&] { grow_by_children<<<1, 256, 0, stream>>>(root); });
  const entry ours = measure("ours", [&] { grow_by_requests<<<1, 1, 0, stream>>>({root, ws}); });
  out.add("a tree of 511 nodes that split at the mean", ours.time, {peer});
}

// A block of 1024 for each node of the k-d tree.
__global__ void __launch_bounds__(1024) kd_by_children(const kd::tree* all, kd::node* own) {
  __shared__ int moved[2];
  const kd::point* from = all->points_at(own->depth) + own->first;
  const int count = own->count;
  if (threadIdx.x < 2) moved[threadIdx.x] = 0;
  const kd::box bounds = gf::all_reduce(cooperative_groups::this_thread_block(), gf::items(from, count),
                                        gf::fuse(gf::minimum{}, gf::maximum{}));
  if (threadIdx.x == 0) own->bounds = bounds;
  if (count <= all->leaf_points) return;
  const kd::cut plane = kd::cut_of(bounds);
  kd::point* to = all->points_at(own->depth + 1) + own->first;
  for (auto i = static_cast<int>(threadIdx.x); i < count; i += 1024) {
    const kd::point p = from[i];
    to[p[plane.axis] <= plane.at ? atomicAdd(&moved[0], 1) : count - 1 - atomicAdd(&moved[1], 1)] = p;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  own->left = atomicAdd(all->last_node, 2) + 1;
  kd::node* children = all->nodes + own->left;
  children[0] = {{}, own->first, moved[0], own->depth + 1, 0, {}};
  children[1] = {{}, own->first + moved[0], moved[1], own->depth + 1, 0, {}};
  kd_by_children<<<1, 1024, 0, cudaStreamFireAndForget>>>(all, children);
  kd_by_children<<<1, 1024, 0, cudaStreamFireAndForget>>>(all, children + 1);
}

__global__ void start_kd_by_children(const kd::tree* all) {
  kd_by_children<<<1, 1024, 0, cudaStreamFireAndForget>>>(all, all->nodes);
}

// The leaves are large, so that the peer's launches take less than half of the pool.
void kd_tree(report& out) {
  kd::problem points(1000000, 4096);
  const support::stream stream;
  int nodes = 0;
  const auto measure = [&](const std::string& who, auto* kernel) {
    const auto run = [&] { kernel<<<1, 1, 0, stream>>>(points.reset(stream)); };
    run();
    nodes = points.check();
    return entry{who, support::time_on(stream, run)};
  };
  const entry ours = measure("ours", kd::build);
  support::expect(nodes < 1024, "the k-d tree has too many nodes for its peer");
  const entry peer = measure("fire-and-forget children", start_kd_by_children);
  out.add(support::format("a k-d tree of 10^6 points in %d nodes", nodes), ours.time, {peer});
}

void requests(report& out) {
  range_jobs jobs(out);
  const auto spread = [](int k) { return static_cast<int>(64 * std::exp2(8 * draw(k, 3))); };
  for (const int count : {1, 10, 1000, 100000}) jobs.add("ranges of 64 to 16384", count, spread);
  jobs.add("such ranges, counted late", 100000, spread, true);
  jobs.add("ranges of 8", 100000, [](int) { return 8; });
  jobs.add("ranges of 100000", 2000, [](int) { return 100000; });
  jobs.add("ranges of 8, and one of 2^24", 10000, [](int k) { return k == 5000 ? range_jobs::items : 8; });
  tree_of_means(out);
  kd_tree(out);
}

const registration suite("requests", requests);

} // namespace
} // namespace bench
