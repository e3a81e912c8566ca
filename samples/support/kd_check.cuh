// The memory of the k-d tree sample, and its check against a tree that the host builds.
#pragma once

#include <kd_tree.cuh>
#include <support/device.cuh>
#include <support/values.hpp>

#include <algorithm>

namespace kd {

class problem {
 public:
  // The points are denser towards one corner, so the nodes of a level differ in size.
  problem(int count, int leaf_points)
      : host_(count),
        leaf_points_(leaf_points),
        nodes_(std::size_t{8} * count / leaf_points + 64),
        even_(count),
        odd_(count),
        all_(std::vector<tree>{{nodes_.data(), last_node_.data(), {even_.data(), odd_.data()}, leaf_points, ws_}}) {
    for (std::size_t k = 0; k < 3 * host_.size(); ++k)
      host_[k / 3][k % 3] = static_cast<float>(std::pow(support::uniform(k), 2));
    support::check(cudaMemcpy(given_.data(), host_.data(), host_.size() * sizeof(point), cudaMemcpyHostToDevice));
  }

  // Gives the argument of the kernel, once `stream` has put back the points and a bare root.
  const tree* reset(cudaStream_t stream) const {
    support::check(
        cudaMemcpyAsync(even_.data(), given_.data(), host_.size() * sizeof(point), cudaMemcpyDeviceToDevice, stream));
    support::check(cudaMemcpyAsync(nodes_.data(), root_.data(), sizeof(node), cudaMemcpyDeviceToDevice, stream));
    support::check(cudaMemsetAsync(last_node_.data(), 0, sizeof(int), stream));
    return all_.data();
  }

  // Gives the number of nodes.
  int check() {
    const std::vector<node> nodes = nodes_.read();
    gf::take_child_status(ws_).check();
    check(nodes, 0, 0, static_cast<int>(host_.size()));
    return last_node_.at(0) + 1;
  }

 private:
  void check(const std::vector<node>& nodes, int id, int first, int count) { // NOLINT(misc-no-recursion)
    const auto begin = host_.begin() + first, end = begin + count;
    point low = *begin, high = low;
    std::for_each(begin, end, [&](const point& p) {
      for (int k = 0; k < 3; ++k) low[k] = std::min(low[k], p[k]), high[k] = std::max(high[k], p[k]);
    });
    const node& found = nodes.at(id);
    support::expect(found.first == first && found.count == count && found.bounds == box{low, high} &&
                        (found.left == 0) == (count <= leaf_points_),
                    "node " + std::to_string(id) + " differs from the host's");
    if (found.left == 0) return;
    const cut plane = cut_of(found.bounds);
    const auto left =
        static_cast<int>(std::partition(begin, end, [&](const point& p) { return p[plane.axis] <= plane.at; }) - begin);
    check(nodes, found.left, first, left);
    check(nodes, found.left + 1, first + left, count - left);
  }

  std::vector<point> host_;
  int leaf_points_;
  gf::workspace ws_;
  support::device_array<node> nodes_, root_{std::vector<node>{{{}, 0, static_cast<int>(host_.size()), 0, 0, {}}}};
  support::device_array<int> last_node_{1};
  support::device_array<point> given_{host_.size()}, even_, odd_;
  support::device_array<tree> all_;
};

} // namespace kd
