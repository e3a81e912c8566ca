// What the verbs need to know about each kind of cooperative group.
#pragma once

#include <gridfold/arch/toolkit.cuh>
#include <gridfold/group/warp_group.cuh>
#include <gridfold/input/range_fold.cuh>

namespace gridfold {

/// Passed last to all_reduce, it gives up the barrier on exit from a cluster or grid call, for speed.
struct relaxed_t {};
GRIDFOLD_DETAIL_TAG relaxed_t relaxed{};

namespace detail {

enum class level : unsigned char { unsupported, warp, tile, warp_run, block, cluster, grid };

// The grid of one of the library's own kernels. It has one dimension and whole warps, and the launcher has checked any
// count that it knew.
struct plain_grid {};

template <class Group>
inline constexpr level level_of = level::unsupported;
template <>
inline constexpr level level_of<plain_grid> = level::grid;
template <unsigned Size, class Parent>
inline constexpr level level_of<cg::thread_block_tile<Size, Parent>> = Size <= warp_size ? level::warp : level::tile;
template <int Barrier>
inline constexpr level level_of<warp_group<Barrier>> = level::warp_run;
template <>
inline constexpr level level_of<cg::coalesced_group> = level::warp;
template <>
inline constexpr level level_of<cg::thread_block> = level::block;
template <>
inline constexpr level level_of<cg::grid_group> = level::grid;
#ifdef GRIDFOLD_DETAIL_HAS_CLUSTER_GROUP
template <>
inline constexpr level level_of<cg::cluster_group> = level::cluster;
#endif

// What tells one kind of group from another, whatever its parent or barrier.
template <level Level, unsigned Size>
struct group_kind {};

template <class Group>
inline constexpr unsigned tile_size_of = 0;
template <unsigned Size, class Parent>
inline constexpr unsigned tile_size_of<cg::thread_block_tile<Size, Parent>> = Size;

template <class Group>
using kind_of = group_kind<level_of<Group>, tile_size_of<Group>>;

template <class Group>
inline constexpr bool is_whole_warp = cuda::std::is_convertible_v<Group, cg::thread_block_tile<warp_size>>;

template <class Group>
GRIDFOLD_DEVICE constexpr bool check_group() {
  static_assert(
      level_of<Group> != level::unsupported,
      "gridfold: the first argument must be a thread_block_tile, a coalesced_group, a gridfold::warp_group, a "
      "thread_block, a cluster_group or a grid_group. The order of arguments is (group, input, operator)");
  return level_of<Group> != level::unsupported;
}

struct no_workspace {};

template <class Group, class Workspace>
GRIDFOLD_DEVICE constexpr bool check_workspace_given() {
  constexpr bool given = level_of<Group> != level::grid || !cuda::std::is_same_v<Workspace, no_workspace>;
  static_assert(given,
                "gridfold: a grid-wide call needs a workspace: pass a gridfold::workspace_ref after the operator and "
                "any 'out', and launch with gridfold::launch_persistent");
  return given;
}

// Cooperative groups require this too, but make the tiles anyway, and the last one then has threads that do not exist.
template <unsigned Size>
GRIDFOLD_DEVICE void require_whole_tile() {
  if (GRIDFOLD_LIKELY(block_scope::size() % Size == 0)) return;
  if (is_debug_build)
    fail("gridfold: a tile of %lld threads does not divide its block of %lld\n", Size, block_scope::size());
  __trap(); // a message would cost a kernel that has no other up to 6%
}

template <unsigned Size, class Parent>
GRIDFOLD_DEVICE tile_lanes<Size> lanes_of(const cg::thread_block_tile<Size, Parent>&) {
  require_whole_tile<Size>();
  return {};
}

GRIDFOLD_DEVICE some_lanes lanes_of(const cg::coalesced_group& group) { return {mask_of(group)}; }

// The threads of a group above a warp that fold together before anything leaves their block.
template <class Group>
GRIDFOLD_DEVICE block_scope scope_of(const Group&) {
  return {};
}

template <unsigned Size, class Parent>
GRIDFOLD_DEVICE auto scope_of(const cg::thread_block_tile<Size, Parent>& tile) {
  require_whole_tile<Size>();
  if (GRIDFOLD_UNLIKELY(!detail::has_barrier(tile))) {
    fail(
        "gridfold: below sm_80, a tile of %lld threads needs a shared cooperative_groups::block_tile_memory. Pass one "
        "to this_thread_block()\n",
        Size);
  }
  return tile_scope<Size, cg::thread_block_tile<Size, Parent>>{tile};
}

template <int Barrier>
GRIDFOLD_DEVICE warp_run_scope<Barrier> scope_of(const warp_group<Barrier>& group) {
  return warp_group_access::scope(group);
}

template <class Group>
GRIDFOLD_DEVICE auto readers_of(const Group& group) {
  if constexpr (level_of<Group> == level::warp) {
    return lane_readers(lanes_of(group));
  } else if constexpr (level_of<Group> < level::block) {
    return scope_readers<warps::whole>(scope_of(group), 0, 1);
  } else if constexpr (level_of<Group> == level::block) {
    return scope_readers<warps::any>(scope_of(group), 0, 1);
  } else if constexpr (cuda::std::is_same_v<Group, plain_grid>) {
    return scope_readers<warps::whole>(scope_of(group), blockIdx.x, gridDim.x);
  } else {
    return scope_readers<warps::any>(scope_of(group), group.block_rank(), group.num_blocks());
  }
}

} // namespace detail
} // namespace gridfold
