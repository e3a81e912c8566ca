// reduce_across and all_reduce_across: each block brings a vector, and each position is reduced over the blocks.
#pragma once

#include <gridfold/across/grid.cuh>
#include <gridfold/input/input.cuh>
#include <gridfold/reduce/options.cuh>
#include <gridfold/workspace/sizes.cuh>

namespace gridfold {
namespace detail {

// A block's vector, as cluster.cuh takes it. Each item's index is the block's rank.
template <class Input, class R>
struct block_vector {
  static constexpr bool is_shared = input_traits<Input>::is_shared;
  const group_input<cg::thread_block, Input> items;
  const R& reducer;
  unsigned block;
  int64_t length = items.count;

  template <int Run>
  [[nodiscard]] GRIDFOLD_DEVICE bool may_write(int64_t first, unsigned rank) const {
    return !is_shared || first + rank * Run <= length;
  }

  template <int Run, class Row>
  GRIDFOLD_DEVICE void write(const Row& row, int64_t first, unsigned count) const {
    if constexpr (is_shared) {
      unsigned run = block_scope::rank();
      if constexpr (Run > 1 && has_vector_loads<Input>) run = write_batches<Run>(row, first, count);
      GRIDFOLD_NO_UNROLL
      for (; run * Run < count; run += block_scope::size()) {
        const unsigned column = run * Run;
        row.store_run(static_cast<int>(column), count,
                      detail::lift_items<Run>(
                          reducer, block, 0, [&](int k) { return k == 0 || column + k < count; },
                          [&](int k) { return detail::staged_item(items.input, first + (column + k)); }));
      }
    } else {
      items.each_run([&](int, const auto& run, int64_t position) {
        row.store_run(static_cast<int>(position) - static_cast<int>(first), count,
                      make_pack<size_of<decltype(run)>>([&](int k) { return detail::lift(reducer, run[k], block); }));
      });
    }
  }

 private:
  // A long vector's whole runs, several at a time. Gives this thread's next run.
  template <int Run, class Row>
  GRIDFOLD_DEVICE unsigned write_batches(const Row& row, int64_t first, unsigned count) const {
    constexpr int batch = run_format<Input, Run>::batch;
    const unsigned threads = block_scope::size(), whole = count / Run;
    unsigned run = block_scope::rank();
    if (whole <= threads) return run;
    GRIDFOLD_NO_UNROLL
    for (; run < whole; run += batch * threads) {
      const auto exists = [&](int k) { return run + k * threads < whole; };
      const auto loaded = run_source_of<Input>::template load<Run, batch>(
          items.input.source, detail::runs_at(first + run * Run, static_cast<int>(threads * Run), exists));
      GRIDFOLD_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (!exists(k)) continue;
        row.store_run(static_cast<int>((run + k * threads) * Run), count, make_pack<Run>([&](int j) {
                        return detail::lift(reducer, items.input.stage(loaded[k][j]), block);
                      }));
      }
    }
    return whole + block_scope::rank();
  }
};

template <receivers Who, class Group, class Input, class Op, class Out, class Options>
GRIDFOLD_DEVICE void reduce_across([[maybe_unused]] const Group& group, [[maybe_unused]] const Input& input,
                                   [[maybe_unused]] const Op& op, [[maybe_unused]] Out out,
                                   [[maybe_unused]] Options options) {
  using traits = group_traits<Group>;
  static_assert(traits::spans_blocks,
                "gridfold: reduce_across and all_reduce_across take a cluster_group or a grid_group");
  static_assert(
      Who == receivers::every_block || Options::order == ordering::barrier,
      "gridfold: reduce_across cannot be relaxed, since its barrier publishes the results. all_reduce_across can");
  if constexpr (!traits::spans_blocks) {
    return;
  } else if constexpr (Options::template suit<Group>() && check_input<Input>()) {
    const cg::thread_block block = cg::this_thread_block();
    if constexpr (Who == receivers::one_block) {
      detail::require_common_out(group, out);
    } else {
      detail::require_common_out(block, out);
    }
    // Each block brings one item to a position, so only dropped items call for an identity.
    const auto reducer = detail::reducer_for<typename input_traits<Input>::item, int32_t>(detail::op_into<Out>(op));
    const int64_t count = detail::input_of(block, input).count;
    list_cursor cursor;
    const auto& readable = detail::with_cursor(block, input, cursor);
    const block_vector<cuda::std::decay_t<decltype(readable)>, cuda::std::remove_const_t<decltype(reducer)>> vector{
        {block, readable, count}, reducer, static_cast<unsigned>(group.block_rank())};
    const auto take = [&](int64_t position, const auto& total) {
      detail::deliver(out, outcome_for_t<Input, Op>{static_cast<int64_t>(group.num_blocks())}(reducer, total),
                      position);
    };
    if constexpr (traits::is_grid) {
      detail::fold_across_grid<Who, Options::order>(reducer, vector, take, workspace_layout(options.workspace));
    } else {
      detail::fold_across_cluster<Who>(group, reducer, vector, take);
    }
  }
}

} // namespace detail

/// Reduces position j of every block's vector, in the order of the blocks, and gives the result to `out` once: a
/// pointer, or a callable f(j, result) that runs on an unspecified thread of the group.
///
/// The vector is an input of the block. Every thread of the cluster or grid calls it, and the blocks' lengths are
/// equal. It is a barrier on exit. A grid needs a workspace after `out`, and a cooperative launch.
template <class Group, class Input, class Op, class Out, class... Options>
GRIDFOLD_DEVICE void reduce_across(const Group& group, const Input& input, const Op& op, Out out, Options... options) {
  detail::reduce_across<detail::receivers::one_block>(group, input, op, out, detail::options_of(options...));
}

/// The same, but every block gets every result in its own `out`, which may be its input. On exit the block sees those,
/// and all that the group wrote before the call. If gridfold::relaxed comes last, it may not see other blocks' writes,
/// and a grid's short vector then leaves the L1 cache as it is.
template <class Group, class Input, class Op, class Out, class... Options>
GRIDFOLD_DEVICE void all_reduce_across(const Group& group, const Input& input, const Op& op, Out out,
                                       Options... options) {
  detail::reduce_across<detail::receivers::every_block>(group, input, op, out, detail::options_of(options...));
}

/// As workspace_bytes, with room for reduce_across and all_reduce_across to take vectors of `length` items in one
/// round.
template <class Op, class Item>
GRIDFOLD_HOST_DEVICE constexpr size_t across_workspace_bytes(size_t blocks, size_t length) {
  using R = detail::reducer_t<Op, detail::present_t<Item>>;
  return detail::max_of(
      workspace_bytes<Op, Item>(blocks),
      detail::workspace_layout::bytes_for(blocks * detail::in_whole_pages(length) * detail::block_slots<R>));
}

} // namespace gridfold
