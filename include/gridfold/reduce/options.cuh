// What may follow a verb's other arguments: a workspace, and then gridfold::relaxed.
#pragma once

#include <gridfold/group/traits.cuh>

namespace gridfold {

/// Passed last, it gives up the barrier on exit from a cluster or grid call, for speed.
struct relaxed_t {};
GRIDFOLD_DETAIL_TAG relaxed_t relaxed{};

namespace detail {

template <ordering Order, bool HasWorkspace>
struct verb_options {
  static constexpr ordering order = Order;
  workspace_ref workspace;

  // Whether a call on this group has all that it needs.
  template <class Group>
  GRIDFOLD_DEVICE static constexpr bool suit() {
    static_assert(HasWorkspace || !group_traits<Group>::is_grid,
                  "gridfold: a grid-wide call needs a workspace: pass a gridfold::workspace_ref after the operator and "
                  "any 'out', and launch with gridfold::launch_persistent");
    return check_group<Group>() && (HasWorkspace || !group_traits<Group>::is_grid);
  }
};

GRIDFOLD_DEVICE verb_options<ordering::barrier, false> options_of() { return {}; }
GRIDFOLD_DEVICE verb_options<ordering::relaxed, false> options_of(relaxed_t) { return {}; }
GRIDFOLD_DEVICE verb_options<ordering::barrier, true> options_of(workspace_ref workspace) { return {workspace}; }
GRIDFOLD_DEVICE verb_options<ordering::relaxed, true> options_of(workspace_ref workspace, relaxed_t) {
  return {workspace};
}

template <class... Options>
using options_t = decltype(detail::options_of(cuda::std::declval<Options>()...));

} // namespace detail

} // namespace gridfold
