// The names that the toolkit does not publish.
#pragma once

#include <gridfold/core/config.cuh>

// Only the functors' names are needed, and their whole headers would add a tenth to every user's compile time.
#if __has_include(<cuda/std/__functional/operations.h>)
#include <cuda/std/__functional/operations.h>
#else
#include <cuda/std/functional>
#endif

#if __has_include(<cuda/__functional/maximum.h>) // from CCCL 2.8
#include <cuda/__functional/maximum.h>
#include <cuda/__functional/minimum.h>
#define GRIDFOLD_DETAIL_HAS_CUDA_EXTREMA
#endif

#ifdef __CUDACC__
#include <cooperative_groups.h>

_CG_BEGIN_NAMESPACE
template <class>
struct plus;
template <class>
struct less;
template <class>
struct greater;
template <class>
struct bit_and;
template <class>
struct bit_or;
template <class>
struct bit_xor;
_CG_END_NAMESPACE

#ifdef _CG_HAS_CLUSTER_GROUP
#define GRIDFOLD_DETAIL_HAS_CLUSTER_GROUP
#endif

namespace gridfold::detail {

namespace cg = cooperative_groups;

GRIDFOLD_DEVICE unsigned mask_of(const cg::coalesced_group& group) {
  return cg::details::_coalesced_group_data_access::get_mask(group);
}

// Below sm_80, a tile of several warps has a barrier only if its block was given a block_tile_memory.
template <unsigned Size, class Parent>
GRIDFOLD_DEVICE bool has_barrier([[maybe_unused]] const cg::thread_block_tile<Size, Parent>& tile) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return true;
#else
  return __isShared(cg::details::multi_warp_sync_location_getter(tile)) != 0;
#endif
}

// The barrier of a tile of several warps, in which the last warp to arrive runs last() before any leaves.
template <unsigned Size, class Parent, class Last>
GRIDFOLD_DEVICE void sync_tile_after(const cg::thread_block_tile<Size, Parent>& tile, const Last& last) {
  auto* barrier = cg::details::multi_warp_sync_location_getter(tile);
  const unsigned rank = cg::details::cta::thread_rank();
  if (!cg::details::sync_warps_last_releases(barrier, rank, Size / warp_size)) return;
  last();
  __syncwarp();
  cg::details::sync_warps_release(barrier, rank % warp_size == 0, rank, Size / warp_size);
}

} // namespace gridfold::detail
#endif
