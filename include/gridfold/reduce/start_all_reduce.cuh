// start_all_reduce: a grid's all_reduce in two halves, with room for other work between them.
#pragma once

#include <gridfold/input/input.cuh>
#include <gridfold/reduce/options.cuh>

namespace gridfold {
namespace detail {

template <ordering Order, class R, class Outcome>
class started_reduction {
  using keyed = key_form<R>;

 public:
  template <class Own>
  GRIDFOLD_DEVICE started_reduction(const R& reducer, Outcome outcome, const Own& own, workspace_ref workspace)
      : reducer_(reducer),
        outcome_(outcome),
        fold_(keyed::reducer_of(reducer), keyed::encode(own), workspace_layout(workspace)) {}

  GRIDFOLD_DEVICE started_reduction(started_reduction&& other) noexcept
      : reducer_(other.reducer_), outcome_(other.outcome_), fold_(other.fold_), owes_wait_(other.owes_wait_) {
    other.owes_wait_ = false;
  }

  /// For a handle that has been waited for. One that is still owed its wait traps.
  GRIDFOLD_DEVICE started_reduction& operator=(started_reduction&& other) noexcept {
    if (this == &other) return *this;
    if (GRIDFOLD_UNLIKELY(owes_wait_)) fail(needs_wait);
    memcpy(static_cast<void*>(&reducer_), static_cast<const void*>(&other.reducer_), sizeof(R)); // a lambda has no =
    outcome_ = other.outcome_;
    fold_ = other.fold_;
    owes_wait_ = other.owes_wait_;
    other.owes_wait_ = false;
    return *this;
  }

  started_reduction(const started_reduction&) = delete;
  started_reduction& operator=(const started_reduction&) = delete;

  GRIDFOLD_DEVICE ~started_reduction() {
    if (owes_wait_) fold_.finish(keyed::reducer_of(reducer_));
  }

  /// Gives every thread what all_reduce would. Every thread of the grid calls it, once.
  GRIDFOLD_DEVICE typename Outcome::template result<R> wait() {
    if (GRIDFOLD_UNLIKELY(!owes_wait_))
      fail("gridfold: wait() was called twice for one start_all_reduce, or on a handle that was moved from\n");
    owes_wait_ = false;
    return outcome_(reducer_, keyed::decode(fold_.finish(keyed::reducer_of(reducer_))));
  }

 private:
  R reducer_;
  Outcome outcome_;
  started_fold<Order, decltype(keyed::reducer_of(cuda::std::declval<R>()))> fold_;
  bool owes_wait_ = true;
};

// Stands in after a static_assert.
struct refused_start {
  GRIDFOLD_DEVICE static int wait() { return 0; }
};

} // namespace detail

/// Starts an all_reduce of the grid, and gives a move-only handle whose wait() gives the result.
///
/// Every thread starts, and every thread waits once: the destructor waits if it has not. Writes made before the start
/// are visible to the grid after the wait. Any other call may come between the two, except a grid call on the same
/// workspace, which traps. If gridfold::relaxed follows the workspace, no writes are made visible.
template <class Group, class Input, class Op, class... Options>
GRIDFOLD_DEVICE auto start_all_reduce([[maybe_unused]] const Group& grid, [[maybe_unused]] const Input& input,
                                      [[maybe_unused]] const Op& op, [[maybe_unused]] Options... options) {
  using given = detail::options_t<Options...>;
  static_assert(detail::group_traits<Group>::is_grid,
                "gridfold: start_all_reduce takes a grid_group. Use all_reduce for any other group");
  if constexpr (detail::group_traits<Group>::is_grid && given::template suit<detail::cg::grid_group>() &&
                detail::check_input<Input>()) {
    const auto reducer = detail::reducer_for<Input, int32_t>(op);
    const auto items = detail::input_of(grid, input);
    return detail::started_reduction<given::order, cuda::std::remove_const_t<decltype(reducer)>,
                                     detail::outcome_for_t<Input, Op>>(
        reducer, items.template outcome<Op>(), items.fold(reducer), detail::options_of(options...).workspace);
  } else {
    return detail::refused_start{};
  }
}

} // namespace gridfold
