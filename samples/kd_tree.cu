// Builds the tree of kd_tree.cuh over a million points, and checks every node.
#include <support/kd_check.cuh>

int main() {
  return support::run("kd_tree", [] {
    support::require_gpu();
    kd::problem points(1000000, 32);
    kd::build<<<1, 1>>>(points.reset(nullptr));
    std::printf("%d nodes from one launch\n", points.check());
  });
}
