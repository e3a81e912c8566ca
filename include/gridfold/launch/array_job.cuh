// The whole-array reduction as a job: its checks, its shape and its kernel body, for the host and child launchers.
#pragma once

#include <gridfold/core/output.cuh>
#include <gridfold/group/atomic.cuh>
#include <gridfold/group/single_pass.cuh>
#include <gridfold/launch/arguments.cuh>
#include <gridfold/launch/plan.cuh>

namespace gridfold::detail {

// The library's own kernels have one dimension and whole warps, which spares them a fifth of a small job's time.
// Threads is the size of their blocks, or zero if the plan chooses it.
template <int Threads>
GRIDFOLD_DEVICE void assume_plain_launch() {
  __builtin_assume(blockDim.y == 1 && blockDim.z == 1 && gridDim.y == 1 && gridDim.z == 1);
  __builtin_assume(threadIdx.y == 0); // one by one: nvcc ignores these when they are joined
  __builtin_assume(threadIdx.z == 0);
  __builtin_assume(blockIdx.y == 0);
  __builtin_assume(blockIdx.z == 0);
  if constexpr (Threads > 0) __builtin_assume(blockDim.x == Threads);
}

// The atomic method: every block combines its total into a cell in the workspace. A float sum's cell is a double,
// since hundreds of float adds in a row would cost it a digit.
template <class R>
class atomic_pass {
  using cell_reducer = cuda::std::conditional_t<is_float_sum<R>, arithmetic_reducer<double, false>, R>;
  using cell = typename cell_reducer::result;

 public:
  GRIDFOLD_DEVICE atomic_pass(workspace_layout layout, const R& reducer, bool empty)
      : reducer_(reducer), cell_(reinterpret_cast<cell*>(layout.header().cell)), gate_(layout) {
    if (rank_in_block() != 0) return;
    gate_.arrive(gridDim.x, [&] {
      const auto start =
          detail::convert<cell>(reducer.finish(select(empty, detail::empty_state(reducer), reducer.identity())));
      *reinterpret_cast<words_of<cell>*>(cell_) = detail::to_words(start);
    });
  }

  template <class Own, class Out>
  GRIDFOLD_DEVICE void fold(const Own& own, const Out& out) const {
    const state_t<R> state = detail::fold_to_first_warp<warps::whole>(reducer_, own);
    const auto update = [&] {
      if constexpr (is_float_sum<R>) {
        detail::combine_into(cell_reducer{}, state, cell_);
      } else {
        detail::combine_into(reducer_, state, cell_);
      }
    };
    if (rank_in_block() == 0 && gate_.pass(update)) detail::deliver(out, detail::convert<typename R::result>(*cell_));
  }

 private:
  const R& reducer_;
  cell* cell_;
  cell_gate gate_;
};

template <class Range, class Op, class Out>
struct array_job {
  using reducer = reducer_for_t<Range, Op>;
  static constexpr kernel_needs needs{};

  Range items;
  Op op;
  Out out;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE fault check(const launch_request& request) const {
    GRIDFOLD_DETAIL_TRY(detail::check_items(items));
    if (request.method == reduce_method::atomic && !can_combine_atomically<reducer>() && !is_widened<Op>) {
      return fault(cudaErrorNotSupported,
                   "the atomic method takes only commutative operators whose accumulator is their "
                   "4- or 8-byte result, and arrays of those. Use single_pass for this one");
    }
    return detail::check_out(out);
  }

  template <class Limits>
  GRIDFOLD_HOST_DEVICE fault plan(const launch_request& request, const Limits& limits, workspace_ref workspace,
                                  launch_shape& shape) const {
    using reader = chunk_reader<Range>;
    GRIDFOLD_DETAIL_TRY(
        detail::plan_array(request, limits, detail::known_count(items), reader::items, reader::batch, shape));
    return fit_workspace(is_widened<Op> ? 1 : request.blocks, workspace, block_slots<reducer>, shape.blocks);
  }

  // The arguments have been checked, so the kernel holds no message to print. A negative count on the device traps.
  template <reduce_method Method>
  GRIDFOLD_DEVICE void run(workspace_ref workspace) const {
    const cg::grid_group grid = cg::this_grid();
    const workspace_layout layout(workspace);
    const reducer bound = detail::reducer_for<Range>(op);
    const auto group = block_readers(blockIdx.x, gridDim.x, full_warp{});
    const auto own = [&] {
      if constexpr (is_count_in_memory<typename Range::count_type>) {
        return detail::range_state<level::grid>(group, items, detail::checked_count(items), bound);
      } else {
        return detail::range_state<level::grid>(group, items, items.count, bound);
      }
    };
    if constexpr (Method == reduce_method::grid_sync) {
      const auto total = detail::grid_fold<ordering::relaxed>(bound, own(), workspace);
      if (grid.thread_rank() == 0) detail::deliver(out, bound.finish(total));
    } else if constexpr (Method == reduce_method::atomic) {
      const atomic_pass<reducer> pass(layout, bound, detail::count_of(items) == 0);
      pass.fold(own(), out);
    } else {
      const single_pass<warps::whole> pass(layout);
      state_t<reducer> total;
      if (pass.fold(bound, own(), total)) detail::deliver(out, bound.finish(total));
    }
  }
};

} // namespace gridfold::detail
