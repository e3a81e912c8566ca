// A group of some of a block's warps.
#pragma once

#include <gridfold/core/contracts.cuh>
#include <gridfold/group/scope.cuh>

namespace gridfold {
namespace detail {

template <class Group, class>
struct group_traits;

} // namespace detail

/// `warps` whole warps of the block from `first_warp`, on named barrier `Barrier`. Groups that work at the same time
/// need different barriers. The block's other warps may do anything else, or have exited.
///
/// Any thread may make one, and only its members use it. A run outside the block's whole warps traps.
template <int Barrier>
class warp_group {
  static_assert(Barrier >= 1 && Barrier <= 15,
                "gridfold: a warp_group's barrier is a number from 1 to 15. Barrier 0 is the whole block's");

 public:
  GRIDFOLD_DEVICE warp_group(int first_warp, int warps)
      : scope_{first_warp * detail::warp_size, warps * detail::warp_size} {
    const auto whole_warps = static_cast<int>(detail::block_scope::size() / detail::warp_size);
    if (GRIDFOLD_UNLIKELY(first_warp < 0 || warps < 1 || warps > whole_warps - first_warp))
      detail::fail(
          "gridfold: a warp_group needs one warp or more, all within the whole warps of its block, but it has %lld "
          "from warp %lld, and the block has %lld\n",
          warps, first_warp, whole_warps);
  }

  /// Whether the calling thread is a member.
  [[nodiscard]] GRIDFOLD_DEVICE bool is_member() const { return scope_.rank() < scope_.size(); }

  [[nodiscard]] GRIDFOLD_DEVICE unsigned thread_rank() const { return scope_.rank(); }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned num_threads() const { return scope_.size(); }
  GRIDFOLD_DEVICE void sync() const { scope().sync(); }

 private:
  friend struct detail::group_traits<warp_group, void>;

  // A non-member that arrives would corrupt the barrier's count.
  [[nodiscard]] GRIDFOLD_DEVICE detail::warp_run_scope<Barrier> scope() const {
    if (GRIDFOLD_UNLIKELY(!is_member()))
      detail::fail("gridfold: thread %lld has used a warp_group that it is not in\n", detail::block_scope::rank());
    return scope_;
  }

  detail::warp_run_scope<Barrier> scope_;
};

} // namespace gridfold
