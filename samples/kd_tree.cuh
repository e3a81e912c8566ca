// A k-d tree that grows from one host launch. Each node asks for its points' bounding box, and then for their split at
// the middle of its longest side. All the nodes of a level are served together.
#pragma once

#include <gridfold/dynamic.cuh>

namespace kd {

namespace gf = gridfold;

using point = cuda::std::array<float, 3>;
using box = cuda::std::tuple<point, point>;

struct node {
  box bounds;
  int first, count, depth;
  int left;     // the right child follows it. Zero in a leaf
  int moved[2]; // points that have gone to each side
};

struct tree {
  node* nodes; // zeroed, but for the root's count
  int* last_node;
  point* points[2]; // a node's are in the one that its depth picks
  int leaf_points;
  gf::workspace_ref ws;

  [[nodiscard]] __device__ point* points_at(int depth) const { return depth % 2 == 0 ? points[0] : points[1]; }
};

struct cut {
  int axis;
  float at;
};

// Points up to `at` go left. Both sides get some, unless the box is a single point.
__host__ __device__ inline cut cut_of(const box& bounds) {
  const auto& [low, high] = bounds;
  int axis = 0;
  for (int k = 1; k < 3; ++k) {
    if (high[k] - low[k] > high[axis] - low[axis]) axis = k;
  }
  const float middle = low[axis] / 2 + high[axis] / 2;
  return {axis, middle < high[axis] ? middle : low[axis]};
}

struct growing {
  const tree* all;
  node* own;

  __device__ void find_bounds() const {
    const auto points = gf::items(all->points_at(own->depth) + own->first, own->count);
    const auto extremes = gf::fuse(gf::minimum{}, gf::maximum{});
    const auto then = [self = *this](const box& bounds) { self.split(bounds); };
    gf::launch_child_reduce(points, extremes, &own->bounds, all->ws, then, gf::concurrent).check();
  }

  // The range's callable moves each point, and the sum counts those that go left.
  __device__ void split(const box& bounds) const;

  __device__ void add_children(int left_count) const {
    own->left = atomicAdd(all->last_node, 2) + 1;
    node* children = all->nodes + own->left;
    children[0] = {{}, own->first, left_count, own->depth + 1, 0, {}};
    children[1] = {{}, own->first + left_count, own->count - left_count, own->depth + 1, 0, {}};
    growing{all, children}.find_bounds();
    growing{all, children + 1}.find_bounds();
  }
};

__device__ inline void growing::split(const box& bounds) const {
  if (own->count <= all->leaf_points || cuda::std::get<0>(bounds) == cuda::std::get<1>(bounds)) return;
  point* to = all->points_at(own->depth + 1) + own->first;
  const auto move = [to, last = own->count - 1, moved = own->moved, plane = cut_of(bounds)](const point& p) {
    const bool is_left = p[plane.axis] <= plane.at;
    const auto side = cooperative_groups::labeled_partition(cooperative_groups::coalesced_threads(), is_left);
    int place = side.thread_rank() == 0 ? atomicAdd(moved + (is_left ? 0 : 1), static_cast<int>(side.size())) : 0;
    place = side.shfl(place, 0) + static_cast<int>(side.thread_rank());
    to[is_left ? place : last - place] = p;
    return is_left;
  };
  const auto points = gf::items(all->points_at(own->depth) + own->first, own->count);
  const auto then = [self = *this](int left_count) { self.add_children(left_count); };
  gf::launch_child_reduce(points.map(move), gf::sum{}, then, all->ws, gf::concurrent).check();
}

// One thread.
static __global__ void build(const tree* all) { growing{all, all->nodes}.find_bounds(); }

} // namespace kd
