// Shapes of cooperative grids that take every exchange, and the check of one result for each thread.
#pragma once

#include "groups.cuh"

#include <numeric>

namespace test {

struct grid_shape {
  unsigned blocks, threads;

  [[nodiscard]] unsigned size() const { return blocks * threads; }
  friend std::ostream& operator<<(std::ostream& out, grid_shape shape) {
    return out << shape.blocks << " blocks of " << shape.threads;
  }
};

// A lone block; short warps; fewer warps than parts; both sides of each threshold; and as many blocks as fit.
template <class Kernel>
std::vector<grid_shape> grid_shapes(Kernel kernel) {
  std::vector<grid_shape> shapes = {{1, 96}, {7, 45},   {3, 5},   {2, 32},  {33, 64},
                                    {5, 96}, {20, 256}, {3, 544}, {2, 1024}};
  if (!is_short_run())
    shapes.insert(shapes.end(), {{132, 128}, {160, 256}, {161, 160}, {288, 192}, {289, 64}, {8192, 32}});
  for (grid_shape& shape : shapes)
    shape.blocks = std::min<unsigned>(shape.blocks, most_blocks(kernel, static_cast<int>(shape.threads)));
  return shapes;
}

// The kernel takes (items, results, workspace), and gives each thread the grid's total.
template <class Case, class Kernel>
void check_on_all_grids(Kernel kernel) {
  const gf::workspace ws;
  uint64_t seed = 0;
  for (const grid_shape shape : grid_shapes(kernel)) {
    for (const auto& items : inputs_for<Case>(shape.size(), ++seed)) {
      SCOPED_TRACE(testing::Message() << shape << ", seed " << seed);
      const guarded in(items);
      const guarded<result_of<Case>> out(items.size());
      launch_together(kernel, shape.blocks, shape.threads, 0, in.data(), out.data(), ws.ref());
      std::vector<unsigned> threads(items.size());
      std::iota(threads.begin(), threads.end(), 0);
      ASSERT_NO_FATAL_FAILURE(check_members<Case>(out.read(), threads, {items.begin(), items.end()}));
    }
  }
}

} // namespace test
