// Random calls of the verbs that give one result, or one for each position of the blocks' vectors.
#pragma once

#include "job.cuh"

namespace soak {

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

// It must be its launch's only use of the workspace.
__device__ inline void single_pass_call(const job& j) {
  const auto grid = cg::this_grid();
  const int count = j.parts.items;
  const call c = j.begin(grid, verb::single_pass_reduce, 1, count);
  if (const auto all = gf::single_pass_reduce(grid, gf::items(j.items, count).map(as_run{}), in_order(), j.ws))
    c.deliver(all->covers(0, count));
}

} // namespace soak
