// Random calls of the verbs that give one result, or one for each position of the blocks' vectors.
#pragma once

#include "job.cuh"

namespace soak {

__device__ inline cuda::std::array<int, 7> multiples_of(int number) {
  return {number, 2 * number, 3 * number, 4 * number, 5 * number, 6 * number, 7 * number};
}

// `extra` is the workspace and gf::relaxed, or some of them.
template <class Group, class... Extra>
__device__ void all_reduce_call(const Group& group, const job& j, dice d, Extra... extra) {
  const int rank = rank_in(group), size = size_of(group);
  const int which = d.below(7), count = d.below(1 + min(j.parts.items, 64 * size));
  const call c = j.begin(group, verb::all_reduce, 0, which, size, count, sizeof...(Extra));
  switch (which) {
    case 0:
      return c.check(gf::all_reduce(group, 1.0F, gf::sum{}, extra...) == static_cast<float>(size));
    case 1:
      return c.check(gf::all_reduce(group, static_cast<double>(rank), gf::arg_max{}, extra...).index == size - 1);
    case 2:
      return c.check(
          is_sum_between(gf::all_reduce(group, gf::items(j.items + 1, count), gf::sum{}, extra...), 1, count + 1));
    case 3:
      return c.check(gf::all_reduce(group, run_of{rank, rank}, join_runs{}, extra...).covers(0, size));
    case 4: {
      const double2 totals = gf::all_reduce(group, double2{0.5, -1.0 * rank}, gf::sum{}, extra...);
      return c.check(totals.x == size / 2.0 && totals.y == size * (1.0 - size) / 2);
    }
    case 5: {
      const auto [total, most] =
          gf::all_reduce(group, int64_t{rank} << 20, gf::fuse(gf::sum{}, gf::maximum{}), extra...);
      return c.check(total == (size * (size - 1LL) << 19) && most == (size - 1LL) << 20);
    }
    default:
      return c.check(gf::all_reduce(group, rank % 2 == 0 ? 1e30F : -1e30F, gf::exact_sum{}, extra...) ==
                     (size % 2 == 0 ? 0 : 1e30F));
  }
}

template <class Group>
__device__ void reduce_call(const Group& group, const job& j, dice d) {
  const int count = d.skewed(min(max_items, 16 * size_of(group)), 4);
  const call c = j.begin(group, verb::reduce, 0, size_of(group), count);
  const auto total = gf::reduce(group, gf::items(j.items + 1, count), gf::sum{}, j.ws);
  c.check(rank_in(group) == 0 ? total && is_sum_between(*total, 1, count + 1) : !total);
}

// A block's call comes between the start and the wait.
template <class... Relaxed>
__device__ void started_call(const job& j, dice d, Relaxed... relaxed) {
  const auto grid = cg::this_grid();
  const int rank = rank_in(grid), size = size_of(grid), which = d.below(2);
  const call c = j.begin(grid, verb::start_all_reduce, 0, which, sizeof...(Relaxed));
  const auto wait_for = [&](auto started) {
    j.lag(1);
    c.check(gf::all_reduce(cg::this_thread_block(), 1.0, gf::sum{}) == blockDim.x);
    return started.wait();
  };
  if (which == 0) return c.check(wait_for(gf::start_all_reduce(grid, 0.25, gf::sum{}, j.ws, relaxed...)) == size / 4.0);
  c.check(wait_for(gf::start_all_reduce(grid, run_of{rank, rank}, join_runs{}, j.ws, relaxed...)).covers(0, size));
}

// Block b's vector is the items from b on.
template <class Group>
__device__ void across_call(const Group& group, const job& j, dice d) {
  const int which = d.below(3), length = d.skewed(9000, 10), blocks = static_cast<int>(group.num_blocks());
  const call c = j.begin(group, verb::across, which == 0 ? length : length * blocks, which, blocks, length);
  const auto vector = gf::items(j.items + group.block_rank(), length);
  const auto out = [&](int64_t k, int total) { c.deliver(is_sum_between(total, k, k + blocks), k); };
  if (which == 0) gf::reduce_across(group, vector, gf::sum{}, out, j.ws);
  if (which == 1) gf::all_reduce_across(group, vector, gf::sum{}, out, j.ws);
  if (which == 2) gf::all_reduce_across(group, vector, gf::sum{}, out, j.ws, gf::relaxed);
}

// Each thread's own array, a pitched matrix, and a sum that stays spread over the lanes.
template <class Group>
__device__ void other_input_call(const Group& group, const job& j, dice d) {
  const int rank = rank_in(group), size = size_of(group), which = d.below(3);
  const int columns = d.from_one_to(300), pitch = columns + d.below(5);
  const int rows = d.skewed(min(max_items, 64 * size) / pitch, 6);
  const call c = j.begin(group, verb::other_inputs, 0, which, size, rows, columns);
  if (which == 0) {
    const run_of own[] = {{2 * rank, 2 * rank}, {2 * rank + 1, 2 * rank + 1}};
    c.check(gf::all_reduce(group, gf::each(own), join_runs{}, j.ws).covers(0, 2 * size));
  } else if (which == 1) {
    const auto as_position = [=](int item) { return item / pitch * columns + item % pitch; };
    const auto positions = gf::items(gf::matrix(j.items, rows, columns, pitch)).map(as_position);
    c.check(is_sum_between(gf::all_reduce(group, positions, gf::sum{}, j.ws), 0, int64_t{rows} * columns));
  } else {
    const auto totals = gf::all_reduce(group, multiples_of(1), gf::sum{}, j.ws);
    c.check(totals == multiples_of(size));
  }
}

// It must be its launch's only use of the workspace, and its last call, since some threads return before it.
__device__ inline void single_pass_call(const job& j, dice d) {
  const auto grid = cg::this_grid();
  const int count = j.parts.items, staying = d.from_one_to(static_cast<int>(blockDim.x)), which = d.below(2);
  const call c = j.begin(grid, verb::single_pass_reduce, 1, which, count, staying);
  if (which == 0) {
    if (const auto all = gf::single_pass_reduce(grid, gf::items(j.items, count).map(as_run{}), in_order(), j.ws))
      c.deliver(all->covers(0, count));
    return;
  }
  if ((threadIdx.x + 37 * blockIdx.x) % blockDim.x >= staying) return;
  if (const auto totals = gf::single_pass_reduce(grid, multiples_of(1), gf::sum{}, j.ws))
    c.deliver(*totals == multiples_of(staying * static_cast<int>(gridDim.x)));
}

} // namespace soak
