// Runs all_reduce on every kind of group, at awkward shapes, and checks every thread's result.
#pragma once

#include "cases.hpp"
#include "gpu_test.cuh"

#include <map>

namespace test {

enum class group_kind : unsigned char { tile_4, tile_32, scattered, block, cluster, grid, relaxed_grid };

__host__ __device__ inline unsigned scatter_label(unsigned thread) { return support::hash(thread) % 3; }

// Calls body(group, extra arguments...).
template <class Body>
__device__ void with_group(group_kind kind, gf::workspace_ref workspace, const Body& body) {
  const auto block = cg::this_thread_block();
  switch (kind) {
    case group_kind::tile_4:
      return body(cg::tiled_partition<4>(block));
    case group_kind::tile_32:
      return body(cg::tiled_partition<32>(block));
    case group_kind::scattered:
      return body(cg::labeled_partition(cg::tiled_partition<32>(block),
                                        static_cast<int>(scatter_label(cg::this_grid().thread_rank()))));
    case group_kind::block:
      return body(block);
    case group_kind::cluster:
#ifdef SUPPORT_HAS_CLUSTERS
      body(cg::this_cluster());
#endif
      return;
    case group_kind::grid:
      return body(cg::this_grid(), workspace);
    case group_kind::relaxed_grid:
      return body(cg::this_grid(), workspace, gf::relaxed);
  }
}

struct group_launch {
  group_kind kind;
  dim3 blocks, threads;
  unsigned cluster = 0;

  [[nodiscard]] unsigned block_size() const { return threads.x * threads.y * threads.z; }
  [[nodiscard]] unsigned size() const { return blocks.x * blocks.y * blocks.z * block_size(); }

  // The threads of each group, in rank order.
  [[nodiscard]] std::map<unsigned, std::vector<unsigned>> groups() const {
    const unsigned widths[] = {4, 32, 32, block_size(), block_size() * cluster, size(), size()};
    std::map<unsigned, std::vector<unsigned>> members;
    for (unsigned thread = 0; thread < size(); ++thread) {
      members[thread / widths[static_cast<int>(kind)] * 3 + (kind == group_kind::scattered ? scatter_label(thread) : 0)]
          .push_back(thread);
    }
    return members;
  }

  friend std::ostream& operator<<(std::ostream& out, const group_launch& launch) {
    return out << "group kind " << static_cast<int>(launch.kind) << ", " << launch.size() << " threads in blocks of "
               << launch.block_size();
  }
};

// Fixed awkward shapes, and some that the seed picks.
template <class Kernel>
std::vector<group_launch> group_launches(Kernel kernel, uint64_t seed) {
  const auto pick = [&](unsigned k, unsigned most) { return static_cast<unsigned>(1 + support::hash(k, seed) % most); };
  const auto fits = [&](unsigned blocks, unsigned threads) {
    return std::min<unsigned>(blocks, most_blocks(kernel, static_cast<int>(threads)));
  };
  std::vector<group_launch> launches = {{group_kind::tile_4, 2, 64},
                                        {group_kind::tile_32, 2, 64},
                                        {group_kind::scattered, 2, 64},
                                        {group_kind::block, 2, pick(0, 31)},
                                        {group_kind::block, 2, pick(1, 1024)},
                                        {group_kind::block, 2, 32 * pick(2, 8)},
                                        {group_kind::block, 2, dim3(8, 4, pick(3, 32))}};
  for (const group_kind kind : {group_kind::grid, group_kind::relaxed_grid}) {
    launches.push_back({kind, 1, pick(4, 300)});
    launches.push_back({kind, dim3(3, 2, 2), dim3(5, pick(5, 40))});
    launches.push_back({kind, fits(pick(6, 100), 1024), 32 * pick(7, 32)});
    launches.push_back({kind, fits(is_short_run() ? 40 : 200 + pick(8, 300), 64), 64});
  }
  if (has_clusters(kernel)) {
    const unsigned size = pick(9, 8);
    launches.push_back({group_kind::cluster, 2 * size, 32 * pick(10, 32), size});
    launches.push_back({group_kind::cluster, 16, pick(11, 70), 8});
  }
  return launches;
}

template <class Case, bool Optional>
__global__ void __launch_bounds__(1024)
    reduce_values(group_kind kind, const typename Case::item* in, const char* present, result_of<Case>* out,
                  gf::workspace_ref workspace) {
  const auto rank = cg::this_grid().thread_rank();
  with_group(kind, workspace, [&](const auto& group, auto... extra) {
    if constexpr (Optional) {
      const auto value = present[rank] != 0 ? cuda::std::optional(in[rank]) : cuda::std::nullopt;
      out[rank] = gf::all_reduce(group, value, Case::op(), extra...);
    } else {
      out[rank] = gf::all_reduce(group, in[rank], Case::op(), extra...);
    }
  });
}

// Equal bytes are the usual case. Results with padding may differ there, and are then checked one by one.
template <class Case>
void check_members(const std::vector<result_of<Case>>& results, const std::vector<unsigned>& members,
                   const maybe_items<typename Case::item>& items) {
  const auto& first = results[members[0]];
  ASSERT_TRUE(Case::check(first, items));
  int checked = 0;
  for (const unsigned thread : members) {
    if (same_bytes(results[thread], first)) continue;
    ASSERT_FALSE(std::is_arithmetic_v<result_of<Case>>) << "thread " << thread << " has other bits";
    if (++checked < 8) ASSERT_TRUE(Case::check(results[thread], items)) << "in thread " << thread;
  }
}

template <class Case, bool Optional = false>
void check_values_on_all_groups() {
  const gf::workspace workspace;
  const auto kernel = reduce_values<Case, Optional>;
  for (uint64_t seed = 0; seed < (is_short_run() ? 1U : 5U); ++seed) {
    for (const group_launch& launch : group_launches(kernel, seed)) {
      SCOPED_TRACE(testing::Message() << launch << ", seed " << seed);
      for (const auto& items : inputs_for<Case>(launch.size(), seed)) {
        std::vector<char> present(items.size(), 1);
        for (std::size_t k = 0; Optional && k < present.size(); ++k)
          present[k] = seed != 4 && support::hash(k, seed) % (2 + 9 * seed) == 0 ? 1 : 0;
        const guarded in(items);
        const device_array<char> flags(present);
        const guarded<result_of<Case>> out(items.size());
        launch_together(kernel, launch.blocks, launch.threads, launch.cluster, launch.kind, in.data(), flags.data(),
                        out.data(), workspace.ref());

        const auto results = out.read();
        for (const auto& group : launch.groups()) {
          maybe_items<typename Case::item> own;
          for (const unsigned thread : group.second)
            own.push_back(present[thread] != 0 ? std::optional(items[thread]) : std::nullopt);
          ASSERT_NO_FATAL_FAILURE(check_members<Case>(results, group.second, own));
        }
      }
    }
  }
}

template <class Case>
__global__ void __launch_bounds__(1024) reduce_range(group_kind kind, const typename Case::item* in, int64_t count,
                                                     result_of<Case>* out, gf::workspace_ref workspace) {
  const auto write = [&](const auto& group, auto... extra) {
    out[cg::this_grid().thread_rank()] = gf::all_reduce(group, gf::items(in, count), Case::op(), extra...);
  };
  with_group(kind, workspace, [&](const auto& group, auto... extra) {
    if constexpr (sizeof...(extra) < 2) write(group, extra...); // relaxed reads a range in the same way
  });
}

// Lengths around the edges of chunks and batches, from every address that the type allows.
template <class Case>
void check_ranges_on_all_groups() {
  using item = typename Case::item;
  const gf::workspace workspace;
  uint64_t seed = 0;
  for (const int64_t count : {0, 1, 2, 3, 15, 16, 17, 33, 127, 129, 511, 1025, 4095, 4097, 20011, 70001}) {
    if (is_short_run() && count % 4 != 1) continue;
    for (const auto& items : inputs_for<Case>(count, ++seed)) {
      const maybe_items<item> expected(items.begin(), items.end());
      std::size_t shift = seed * alignof(item);
      for (const group_launch& launch : group_launches(reduce_range<Case>, seed)) {
        if (launch.kind == group_kind::relaxed_grid) continue;
        shift = (shift + alignof(item)) % 32;
        SCOPED_TRACE(testing::Message() << launch << ", " << count << " items from byte " << shift);
        const guarded in(items, shift);
        const guarded<result_of<Case>> out(launch.size());
        launch_together(reduce_range<Case>, launch.blocks, launch.threads, launch.cluster, launch.kind, in.data(),
                        count, out.data(), workspace.ref());
        const auto results = out.read();
        const auto groups = launch.groups();
        ASSERT_NO_FATAL_FAILURE(check_members<Case>(results, groups.begin()->second, expected));
        ASSERT_NO_FATAL_FAILURE(check_members<Case>(results, groups.rbegin()->second, expected));
      }
    }
  }
}

} // namespace test
