// A scope is the threads that fold together above a warp: a block, or some of its warps. It has
//
//   rank(), size()               ranks follow the lanes, and only the last warp may be short
//   sync()                       a barrier among its threads
//   scratch<Use, T, Count>()     static shared memory that no other scope touches
//
// Use is a tag, which the feature that needs the buffer declares. No call knows which came before it, so each buffer
// is guarded by the barriers of the functions that use it.
#pragma once

#include <gridfold/arch/memory.cuh>
#include <gridfold/arch/warp.cuh>
#include <gridfold/core/contracts.cuh>

namespace gridfold::detail {

// A whole block, of any size and shape.
struct block_scope {
  GRIDFOLD_DEVICE static unsigned rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
  GRIDFOLD_DEVICE static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  GRIDFOLD_DEVICE static void sync() { __syncthreads(); }

  // A barrier that tells whether the condition holds in any thread.
  GRIDFOLD_DEVICE static bool sync_any(bool condition) { return __syncthreads_or(condition) != 0; }

  // A barrier that tells in how many threads it holds.
  GRIDFOLD_DEVICE static unsigned sync_count(bool condition) { return __syncthreads_count(condition); }

  template <class Use, class T, int Count = 1>
  GRIDFOLD_DEVICE static T* scratch() {
    return static_cast<T*>(shared_bytes<Use, sizeof(T) * Count>());
  }
};

// The threads of a block that share a step between two of its barriers. A thread that takes no part has the rank ~0.
struct block_workers {
  unsigned rank = block_scope::rank(), count = block_scope::size();
};

// Consecutive whole warps, on a named barrier. Runs that work at once have different barriers, and so different
// scratch.
template <int Barrier>
struct warp_run_scope {
  unsigned first_thread, threads;

  template <class Use>
  struct own;

  [[nodiscard]] GRIDFOLD_DEVICE unsigned rank() const { return block_scope::rank() - first_thread; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned size() const { return threads; }
  GRIDFOLD_DEVICE void sync() const { named_barrier<Barrier>(threads); }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned sync_count(bool condition) const {
    return counting_barrier<Barrier>(threads, condition);
  }

  // Before and after a fold. They would add 40% to a sum's latency, so they check only in a debug build.
  GRIDFOLD_DEVICE void claim_barrier() const {
    if (is_debug_build && rank() == 0) last_user() = first_thread;
  }
  GRIDFOLD_DEVICE void require_sole_user() const {
    if (is_debug_build && rank() == 0 && last_user() != first_thread) {
      fail(
          "gridfold: the warp_group from warp %lld shares its barrier with another that works at the same time. Give "
          "each its own number\n",
          first_thread / warp_size);
    }
  }

  GRIDFOLD_DEVICE static volatile unsigned& last_user() { return *scratch<warp_run_scope, unsigned>(); }

  template <class Use, class T, int Count = 1>
  GRIDFOLD_DEVICE static T* scratch() {
    return static_cast<T*>(shared_bytes<own<Use>, sizeof(T) * Count>());
  }
};

template <class Use, unsigned Size>
struct tile_buffer;

// One of the equal tiles into which a block is cut. Its barrier is that of cooperative groups, which
// tile_fold passes itself: a named barrier that is chosen at run time would reserve all 16, and so limit the blocks on
// an SM.
template <unsigned Size, class Tile>
struct tile_scope {
  const Tile& tile;

  GRIDFOLD_DEVICE static unsigned rank() { return block_scope::rank() % Size; }
  GRIDFOLD_DEVICE static unsigned size() { return Size; }
  GRIDFOLD_DEVICE void sync() const { tile.sync(); }

  template <class Use, class T, int Count = 1>
  GRIDFOLD_DEVICE static T* scratch() {
    void* all = shared_bytes<tile_buffer<Use, Size>, sizeof(T) * Count*(max_block_threads / Size)>();
    return static_cast<T*>(all) + block_scope::rank() / Size * Count;
  }
};

template <class Scope>
GRIDFOLD_DEVICE unsigned warp_count(const Scope& scope) {
  return (scope.size() + warp_size - 1) / warp_size;
}

template <class Scope>
GRIDFOLD_DEVICE bool has_whole_warps(const Scope& scope) {
  return scope.size() % warp_size == 0;
}

// What code assumes of a scope's warps: that they are whole; nothing, which is slower, since a shuffle whose mask is
// only known at run time costs several of the others; or whichever a test at run time finds.
enum class warps : unsigned char { whole, any, tested };

template <warps Shape>
using warp_lanes = cuda::std::conditional_t<Shape == warps::whole, full_warp, some_lanes>;

// The lanes of this thread's warp that exist.
template <warps Shape, class Scope>
GRIDFOLD_DEVICE warp_lanes<Shape> own_lanes([[maybe_unused]] const Scope& scope) {
  if constexpr (Shape == warps::whole) {
    return {};
  } else {
    return first_lanes(scope.size() - opaque(scope.rank()) / warp_size * warp_size);
  }
}

} // namespace gridfold::detail
