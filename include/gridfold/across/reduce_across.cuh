// reduce_across and all_reduce_across: each block brings a vector, and each position is reduced over the blocks.
#pragma once

#include <gridfold/across/grid.cuh>
#include <gridfold/operators/output.cuh>
#include <gridfold/operators/widening.cuh>
#include <gridfold/reduce/all_reduce.cuh>

namespace gridfold {
namespace detail {

// What a block brings at one position: an item, or an optional if it may be dropped.
template <class Input>
struct vector_item {
  using type = staged_t<Input>;
};
template <class Values, class Layout, class Kept>
struct vector_item<held<Values, Layout, Kept>> {
  using type = cuda::std::conditional_t<cuda::std::is_same_v<Kept, all_kept>, typename Values::item,
                                        cuda::std::optional<present_t<typename Values::item>>>;
};

// A block's vector, as across/cluster.cuh takes it. Each item's index is the block's rank.
template <class Input, class R>
struct block_vector {
  const Input& input;
  const R& reducer;
  unsigned block;
  int64_t length = checked_length();

  template <int Run>
  [[nodiscard]] GRIDFOLD_DEVICE bool may_write(int64_t first, unsigned rank) const {
    return !is_range<Input> || first + rank * Run <= length;
  }

  template <int Run, class Row>
  GRIDFOLD_DEVICE void write(const Row& row, int64_t first, unsigned count) const {
    if constexpr (is_range<Input>) {
      GRIDFOLD_NO_UNROLL
      for (unsigned run = block_scope::rank(); run * Run < count; run += block_scope::size()) {
        const unsigned column = run * Run;
        row.store_run(static_cast<int>(column), count,
                      detail::lift_items<Run>(
                          reducer, block, 0, [&](int k) { return k == 0 || column + k < count; },
                          [&](int k) { return detail::staged_item(input, first + (column + k)); }));
      }
    } else {
      using layout = typename Input::layout_type;
      const auto write_run = [&](auto run, int k, int64_t position) {
        row.store_run(static_cast<int>(position) - static_cast<int>(first), count,
                      detail::lift_items<decltype(run)::value>(
                          reducer, block, 0, [&](int j) { return input.kept.has(k + j); },
                          [&](int j) { return input.values.at(k + j, position + j); }));
      };
      GRIDFOLD_UNROLL
      for (int slot = 0; slot < layout::slots; ++slot) {
        if (input.layout.has_run(slot))
          write_run(cuda::std::integral_constant<int, layout::run>{}, slot * layout::run,
                    input.layout.run_position(slot));
      }
      input.layout.each_edge(
          [&](int k, int64_t position) { write_run(cuda::std::integral_constant<int, 1>{}, k, position); });
    }
  }

  [[nodiscard]] GRIDFOLD_DEVICE int64_t checked_length() const {
    if constexpr (is_range<Input>) {
      return detail::checked_count(cg::this_thread_block(), input);
    } else {
      input.require_loaded_by(cg::this_thread_block());
      return input.layout.count();
    }
  }
};

template <class Group, class Input, class Workspace>
GRIDFOLD_DEVICE constexpr bool check_across() {
  constexpr bool has_blocks = level_of<Group> == level::cluster || level_of<Group> == level::grid;
  static_assert(has_blocks, "gridfold: reduce_across and all_reduce_across take a cluster_group or a grid_group");
  constexpr bool is_vector = is_range<Input> || is_held<Input>;
  static_assert(is_vector,
                "gridfold: each block brings a vector to reduce_across and all_reduce_across: a range such as "
                "gridfold::items(pointer, length), or the items of gridfold::load<N>(block, pointer, length)");
  return has_blocks && is_vector && check_workspace_given<Group, Workspace>();
}

template <receivers Who, ordering Order = ordering::barrier, class Group, class Input, class Op, class Out,
          class Workspace>
GRIDFOLD_DEVICE void reduce_across([[maybe_unused]] const Group& group, [[maybe_unused]] const Input& input,
                                   [[maybe_unused]] const Op& op, [[maybe_unused]] Out out,
                                   [[maybe_unused]] Workspace workspace) {
  if constexpr (check_across<Group, Input, Workspace>()) {
    if constexpr (Who == receivers::one_block) {
      detail::require_common_out(group, out);
    } else {
      detail::require_common_out(cg::this_thread_block(), out);
    }
    using item = typename vector_item<Input>::type;
    const auto reducer = detail::reducer_for<item, int32_t>(detail::op_into<Out>(op));
    const block_vector<Input, cuda::std::remove_const_t<decltype(reducer)>> vector{
        input, reducer, static_cast<unsigned>(group.block_rank())};
    const auto take = [&](int64_t position, const auto& total) {
      detail::deliver(out, position,
                      outcome_for_t<Input, Op>{static_cast<int64_t>(group.num_blocks())}(reducer, total));
    };
    if constexpr (level_of<Group> == level::cluster) {
      detail::fold_across_cluster<Who>(group, reducer, vector, take);
    } else {
      detail::fold_across_grid<Who, Order>(reducer, vector, take, workspace_layout(workspace));
    }
  }
}

} // namespace detail

/// Reduces position j of every block's vector, in the order of the blocks, and gives the result to `out` once: a
/// pointer, or a callable f(j, result) that runs on an unspecified thread of the group.
///
/// The vector is a range that the block's threads share, or items that the block holds. Every thread of the cluster or
/// grid calls it, and the blocks' lengths are equal. It is a barrier on exit. A grid needs the workspace and a
/// cooperative launch.
template <class Group, class Input, class Op, class Out>
GRIDFOLD_DEVICE void reduce_across(const Group& group, const Input& input, const Op& op, Out out) {
  detail::reduce_across<detail::receivers::one_block>(group, input, op, out, detail::no_workspace{});
}

template <class Group, class Input, class Op, class Out>
GRIDFOLD_DEVICE void reduce_across(const Group& group, const Input& input, const Op& op, Out out,
                                   workspace_ref workspace) {
  detail::reduce_across<detail::receivers::one_block>(group, input, op, out, workspace);
}

/// The same, but every block gets every result in its own `out`, which may be its input. On exit the block sees those,
/// and all that the group wrote before the call.
template <class Group, class Input, class Op, class Out>
GRIDFOLD_DEVICE void all_reduce_across(const Group& group, const Input& input, const Op& op, Out out) {
  detail::reduce_across<detail::receivers::every_block>(group, input, op, out, detail::no_workspace{});
}

template <class Group, class Input, class Op, class Out>
GRIDFOLD_DEVICE void all_reduce_across(const Group& group, const Input& input, const Op& op, Out out,
                                       workspace_ref workspace) {
  detail::reduce_across<detail::receivers::every_block>(group, input, op, out, workspace);
}

/// The same, but it need not make other blocks' writes visible. Then a short vector leaves the L1 cache as it is.
template <class Group, class Input, class Op, class Out>
GRIDFOLD_DEVICE void all_reduce_across(const Group& group, const Input& input, const Op& op, Out out,
                                       workspace_ref workspace, relaxed_t) {
  detail::reduce_across<detail::receivers::every_block, detail::ordering::relaxed>(group, input, op, out, workspace);
}

} // namespace gridfold
