// The group contract. group_traits<Group> is all that the library knows of a kind of cooperative group:
//
//   readers(group)                        how its threads share an array
//   fold<Order>(group, reducer, own, ws)  gives every thread the total of their states
//   scope(group)                          the threads that work together within a block, but for a coalesced group
//   lanes(group)                          within a warp, its lanes
//
// and the flags of group_defaults.
#pragma once

#include <gridfold/group/exchange/cluster.cuh>
#include <gridfold/group/exchange/grid.cuh>
#include <gridfold/group/readers.cuh>
#include <gridfold/group/warp_group.cuh>

namespace gridfold::detail {

struct group_defaults {
  static constexpr bool is_group = true;
  static constexpr bool within_warp = false;
  static constexpr bool is_whole_warp = false;
  static constexpr bool is_scattered = false; // its lanes are only known at run time
  static constexpr int tile_warps = 0;        // the whole warps of a thread_block_tile
  static constexpr bool has_whole_blocks = false;
  static constexpr bool spans_blocks = false; // it has block_rank() and num_blocks()
  static constexpr bool is_grid = false;
  static constexpr bool is_launched = false;    // by the library, which has checked the arguments that it could see
  static constexpr bool counts_in_scope = true; // its scope counts an input together, and then reads it

  // Whether these readers, which a group of the same type gave, are this group's.
  template <class Group, class Lanes>
  GRIDFOLD_DEVICE static bool has_readers(const Group&, const Lanes&, unsigned) {
    return true;
  }
};

template <class Group, class = void>
struct group_traits : group_defaults {
  static constexpr bool is_group = false;
};

template <class Group>
GRIDFOLD_DEVICE constexpr bool check_group() {
  static_assert(
      group_traits<Group>::is_group,
      "gridfold: the first argument must be a thread_block_tile, a coalesced_group, a gridfold::warp_group, a "
      "thread_block, a cluster_group or a grid_group. The order of arguments is (group, input, operator)");
  return group_traits<Group>::is_group;
}

// Its traits add lanes().
struct lane_group : group_defaults {
  static constexpr bool within_warp = true, counts_in_scope = false;

  template <class Group>
  GRIDFOLD_DEVICE static auto readers(const Group& group) {
    return lane_readers(group_traits<Group>::lanes(group));
  }
  template <ordering, class Group, class R>
  GRIDFOLD_DEVICE static state_t<R> fold(const Group& group, const R& reducer, const state_t<R>& own, workspace_ref) {
    return detail::warp_fold(group_traits<Group>::lanes(group), reducer, own);
  }
};

template <>
struct group_traits<cg::coalesced_group> : lane_group {
  using kind = cg::coalesced_group; // what tells one kind of group from another, whatever its parent or barrier
  static constexpr bool is_scattered = true;

  GRIDFOLD_DEVICE static some_lanes lanes(const cg::coalesced_group& group) { return {mask_of(group)}; }
  GRIDFOLD_DEVICE static bool has_readers(const cg::coalesced_group& group, some_lanes lanes, unsigned) {
    return lanes.mask() == mask_of(group);
  }
};

// Cooperative groups require this too, but make the tiles anyway, and the last one then has threads that do not exist.
template <unsigned Size>
GRIDFOLD_DEVICE void require_whole_tile() {
  if (GRIDFOLD_LIKELY(block_scope::size() % Size == 0)) return;
  if (is_debug_build)
    fail("gridfold: a tile of %lld threads does not divide its block of %lld\n", Size, block_scope::size());
  __trap(); // a message would cost a kernel that has no other up to 6%
}

template <unsigned Size, class Parent>
struct group_traits<cg::thread_block_tile<Size, Parent>, cuda::std::enable_if_t<Size <= warp_size>> : lane_group {
  using kind = cg::thread_block_tile<Size>;
  static constexpr bool is_whole_warp = Size == warp_size;
  static constexpr int tile_warps = Size / warp_size;

  GRIDFOLD_DEVICE static auto scope(const cg::thread_block_tile<Size, Parent>& group) {
    require_whole_tile<Size>();
    return tile_scope<Size, cg::thread_block_tile<Size, Parent>>{group};
  }
  GRIDFOLD_DEVICE static tile_lanes<Size> lanes(const cg::thread_block_tile<Size, Parent>&) {
    require_whole_tile<Size>();
    return {};
  }
};

template <unsigned Size, class Parent>
struct group_traits<cg::thread_block_tile<Size, Parent>, cuda::std::enable_if_t<(Size > warp_size)>> : group_defaults {
  using tile = cg::thread_block_tile<Size, Parent>;
  using kind = cg::thread_block_tile<Size>;
  static constexpr int tile_warps = Size / warp_size;

  GRIDFOLD_DEVICE static tile_scope<Size, tile> scope(const tile& group) {
    require_whole_tile<Size>();
    if (GRIDFOLD_UNLIKELY(!detail::has_barrier(group))) {
      fail(
          "gridfold: below sm_80, a tile of %lld threads needs a shared cooperative_groups::block_tile_memory. Pass "
          "one to this_thread_block()\n",
          Size);
    }
    return {group};
  }
  GRIDFOLD_DEVICE static auto readers(const tile& group) { return scope_readers<warps::whole>(scope(group), 0, 1); }
  template <ordering, class R>
  GRIDFOLD_DEVICE static state_t<R> fold(const tile& group, const R& reducer, const state_t<R>& own, workspace_ref) {
    return detail::tile_fold(scope(group), reducer, own);
  }
};

template <int Barrier>
struct group_traits<warp_group<Barrier>> : group_defaults {
  using kind = warp_group<1>;

  GRIDFOLD_DEVICE static warp_run_scope<Barrier> scope(const warp_group<Barrier>& group) { return group.scope(); }
  GRIDFOLD_DEVICE static auto readers(const warp_group<Barrier>& group) {
    return scope_readers<warps::whole>(scope(group), 0, 1);
  }
  template <class Lanes>
  GRIDFOLD_DEVICE static bool has_readers(const warp_group<Barrier>& group, const Lanes&, unsigned threads) {
    return threads == group.num_threads();
  }
  template <ordering, class R>
  GRIDFOLD_DEVICE static state_t<R> fold(const warp_group<Barrier>& group, const R& reducer, const state_t<R>& own,
                                         workspace_ref) {
    const auto members = scope(group);
    members.claim_barrier();
    const state_t<R> total = detail::scope_fold<warps::whole>(members, reducer, own);
    members.require_sole_user();
    return total;
  }
};

// The threads of these groups may bring a scope_total in the place of their own states.
template <class Group, bool SpansBlocks = true>
struct block_group : group_defaults {
  using kind = Group;
  static constexpr bool has_whole_blocks = true;
  static constexpr bool spans_blocks = SpansBlocks;

  GRIDFOLD_DEVICE static block_scope scope(const Group&) { return {}; }
  GRIDFOLD_DEVICE static auto readers([[maybe_unused]] const Group& group) {
    if constexpr (SpansBlocks) {
      return scope_readers<warps::any>(block_scope{}, group.block_rank(), group.num_blocks());
    } else {
      return scope_readers<warps::any>(block_scope{}, 0, 1);
    }
  }
};

template <>
struct group_traits<cg::thread_block> : block_group<cg::thread_block, false> {
  template <ordering, class R, class Own>
  GRIDFOLD_DEVICE static Own fold(const cg::thread_block&, [[maybe_unused]] const R& reducer, const Own& own,
                                  workspace_ref) {
    if constexpr (cuda::std::is_same_v<Own, state_t<R>>) {
      return detail::scope_fold<warps::tested>(block_scope{}, reducer, own);
    } else {
      return own;
    }
  }
};

#ifdef GRIDFOLD_DETAIL_HAS_CLUSTER_GROUP
template <>
struct group_traits<cg::cluster_group> : block_group<cg::cluster_group> {
  template <ordering Order, class R, class Own>
  GRIDFOLD_DEVICE static state_t<R> fold(const cg::cluster_group& group, const R& reducer, const Own& own,
                                         workspace_ref) {
    return detail::cluster_fold<Order>(group, reducer, own);
  }
};
#endif

template <>
struct group_traits<cg::grid_group> : block_group<cg::grid_group> {
  static constexpr bool is_grid = true;

  template <ordering Order, class R, class Own>
  GRIDFOLD_DEVICE static state_t<R> fold(const cg::grid_group&, const R& reducer, const Own& own,
                                         workspace_ref workspace) {
    return detail::grid_fold<Order>(reducer, own, workspace);
  }
};

// The grid of one of the library's own kernels, which has one dimension and whole warps.
struct plain_grid {};

template <>
struct group_traits<plain_grid> : block_group<plain_grid> {
  static constexpr bool is_launched = true;

  GRIDFOLD_DEVICE static auto readers(plain_grid) {
    return scope_readers<warps::whole>(block_scope{}, blockIdx.x, gridDim.x);
  }
};

// The group's fold. Radix keys go all the way, rather than there and back at each level.
template <ordering Order, class Group, class R, class Own>
GRIDFOLD_DEVICE auto group_fold(const Group& group, const R& reducer, const Own& own, workspace_ref workspace = {}) {
  if constexpr (has_radix_key<R> && !group_traits<Group>::within_warp) {
    return key_form<R>::decode(
        detail::group_fold<Order>(group, key_form<R>::reducer_of(reducer), key_form<R>::encode(own), workspace));
  } else {
    return group_traits<Group>::template fold<Order>(group, reducer, own, workspace);
  }
}

} // namespace gridfold::detail
