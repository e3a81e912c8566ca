// Checks that what a group's threads are to share is the same memory for them all.
#pragma once

#include <gridfold/group/traits.cuh>
#include <gridfold/operators/output.cuh>

namespace gridfold::detail {

struct own_shared_buffer;

// Every thread of the cluster. One block's shared memory, mapped into the others, is own to that block alone.
template <class Cluster>
GRIDFOLD_COLD bool is_each_blocks_own(Cluster cluster, const void* pointer) {
  bool* own = block_scope::scratch<own_shared_buffer, bool>();
  if (block_scope::rank() == 0) *own = __isShared(pointer) != 0;
  cluster.sync(); // every block has written its flag
  const bool both = *cluster.map_shared_rank(own, 0) && *cluster.map_shared_rank(own, 1);
  cluster.sync(); // the flags are read
  return both;
}

// Every thread of the group. The messages take the group's count of threads, and of blocks.
template <class Group>
GRIDFOLD_DEVICE void require_common_memory(const Group& group, const void* pointer, const char* if_local,
                                           [[maybe_unused]] const char* if_shared) {
  if (GRIDFOLD_UNLIKELY(__isLocal(pointer) != 0) && group.num_threads() > 1) fail(if_local, group.num_threads());
  if constexpr (group_traits<Group>::spans_blocks) {
    if (GRIDFOLD_UNLIKELY(is_any_blocks_shared(pointer)) && group.num_blocks() > 1) {
      if constexpr (!group_traits<Group>::is_grid) {
        if (!detail::is_each_blocks_own(group, pointer)) return;
      }
      fail(if_shared, group.num_blocks());
    }
  }
}

template <class Group, class T>
GRIDFOLD_DEVICE void require_common_items(const Group& group, const T* first) {
  detail::require_common_memory(
      group, const_cast<cuda::std::remove_cv_t<T>*>(first),
      "gridfold: %lld threads are to share an array, but it is a thread's own. For several items in each thread, pass "
      "gridfold::each(array)\n",
      "gridfold: %lld blocks are to share an array, but it is in a block's own shared memory. Reduce it with the block "
      "first, or use gridfold::each or gridfold::reduce_across\n");
}

inline constexpr const char* out_is_local =
    "gridfold: %lld threads share the writing of an array, but it is a thread's own. Use shared or global memory, "
    "or a callable\n";

template <class Group, class Out>
GRIDFOLD_DEVICE void require_common_out([[maybe_unused]] const Group& group, [[maybe_unused]] const Out& out) {
  if constexpr (is_array_pointer<Out>) {
    detail::require_common_memory(
        group, const_cast<cuda::std::remove_cv_t<cuda::std::remove_pointer_t<Out>>*>(out), out_is_local,
        "gridfold: %lld blocks share the writing of an array, but it is in a block's own shared memory. Use global "
        "memory, or gridfold::all_reduce_across to give each block every result\n");
  }
}

// `summary` is made of a range's count and addresses. Only the threads of one warp can compare theirs cheaply.
template <class Group>
GRIDFOLD_DEVICE void require_one_range([[maybe_unused]] const Group& group, uint32_t summary, int64_t count) {
  const unsigned active = __activemask();
  int same = 0;
  if constexpr (group_traits<Group>::within_warp && !group_traits<Group>::is_whole_warp) {
    // A match on each group's own mask would run once for each group in the warp.
    const unsigned own = active & group_traits<Group>::lanes(group).mask();
    same = shuffle(active, summary, lowest_bit(own)) == summary;
  } else {
    __match_all_sync(group_traits<Group>::is_whole_warp ? all_lanes : active, summary, &same);
  }
  if (GRIDFOLD_UNLIKELY(same == 0)) {
    fail(
        "gridfold: the threads of a group must pass the same array and count, but thread %lld, with %lld items, "
        "differs from another. For several items in each thread, pass gridfold::each(array)\n",
        group.thread_rank(), count);
  }
}

GRIDFOLD_DEVICE uint32_t with_address(uint32_t summary, const volatile void* pointer) {
  return summary * 0x9E3779B1 + static_cast<uint32_t>(reinterpret_cast<cuda::std::uintptr_t>(pointer));
}

} // namespace gridfold::detail
