// A single pass for any grid, in any launch. Totals climb a fixed tree of meetings, so no counter is hot, no block
// collects much, and the order of the fold does not depend on which blocks do. Only a block's leaders take part.
#pragma once

#include <gridfold/group/exchange/gather.cuh>
#include <gridfold/group/exchange/meeting.cuh>
#include <gridfold/group/remaining_block.cuh>

namespace gridfold::detail {

// A node of the tree, among the `nodes` of a level whose slots start at `level`. A meeting has a Batch of slots for its
// ticket, and then Words for each of its members. A batch never crosses a page.
template <unsigned Radix, unsigned Words, unsigned Batch>
struct tree_node {
  static_assert(Radix % Batch == 0);
  unsigned node, nodes, level = 0;

  [[nodiscard]] GRIDFOLD_HOST_DEVICE bool is_root() const { return nodes == 1; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE unsigned member() const { return node % Radix; }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE unsigned members() const { return min_of(nodes - (node - member()), Radix); }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE unsigned ticket_slot() const {
    return level + node / Radix * (Radix * Words + Batch);
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE unsigned post_slot(unsigned member) const {
    return ticket_slot() + Batch + member * Words;
  }
  [[nodiscard]] GRIDFOLD_HOST_DEVICE tree_node parent() const {
    const unsigned meetings = (nodes + Radix - 1) / Radix;
    return {node / Radix, meetings, level + (nodes * Words + Batch - 1) / Batch * Batch + meetings * Batch};
  }
};

// One block's part, for the reducer R. Making it takes the first ticket, whose latency hides behind the block's fold.
//
// Until that ticket is back, each instruction of the leaders keeps a new block from starting. And the collectors' code
// must fit the 32 registers of a kernel at full occupancy, so it carries little along, and has one trap.
template <kernel_of Owner, class R>
class single_pass {
  using keys = key_form<R>; // all the way, rather than there and back at each level
  using folded = key_reducer_t<R>;
  using table_type = totals_table<folded>;
  static constexpr bool is_callers = Owner == kernel_of::caller;
  static constexpr bool is_flat = R::has_own_folds; // all blocks have one meeting
  static constexpr unsigned words = word_count<state_t<folded>>;
  static constexpr unsigned radix = tree_radix(words);
  static constexpr unsigned batch = tuning::tree_requests(words);
  using place = tree_node<is_flat ? top_bit<unsigned> : radix, is_flat ? 0 : words, batch>;
  using ticket = cuda::std::conditional_t<is_flat, word, uint32_t>;
  using meeting = meetings<Owner, ticket, words>;

  // One lane would need four registers for each word of a large element that it posts.
  static constexpr bool shares_posting = words / table_type::width > 8;

  static constexpr unsigned no_post = ~0U; // for the root, or for lack of room

  enum class ending : unsigned char { passed_on, has_total, no_room, dirty };

 public:
  GRIDFOLD_DEVICE explicit single_pass(workspace_layout layout)
      : layout_(layout), own_{static_cast<unsigned>(block_in_grid()), static_cast<unsigned>(grid_blocks())} {
    if (block_scope::rank() < warp_size) enter(block_scope::rank() == 0, for_first_thread(counter()));
  }

  // Every thread that remains. Folds the items of the grid, and is true in the one thread whose `total` has been set.
  template <class Items>
  GRIDFOLD_DEVICE bool fold(const R& reducer, const Items& items, state_t<R>& total) {
    const remaining_block block = is_callers ? remaining_block() : remaining_block(full_warp{});
    if constexpr (is_callers && !Items::traits::is_per_thread) block.require_all();
    if constexpr (is_flat) {
      return fold_flat(block, items, total);
    } else {
      const auto table =
          table_type::template in<remaining_totals_buffer, max_of(radix, max_block_warps)>(block_scope{});
      const folded folder = keys::reducer_of(reducer);
      live_lanes collectors;
      block.fold(table, folder, keys::encode(items.fold(reducer)), [&](auto leaders, unsigned rows) {
        take_over(leaders);
        if (pass_on(leaders, table, folder, rows)) collectors = live(leaders);
      });
      if (GRIDFOLD_LIKELY(collectors.size() == 0)) return false;
      if (!has_total(has_room() ? climb(collectors, table, folder) : ending::no_room) || collectors.rank() != 0)
        return false;
      total = keys::decode(table.first_row());
      return true;
    }
  }

 private:
  template <class Items>
  GRIDFOLD_DEVICE bool fold_flat(const remaining_block& block, const Items& items, state_t<R>& total) {
    const live_lanes leaders = block.in_each_warp(
        [](auto lanes, unsigned row, unsigned) { return row == 0 ? as_live(lanes) : live_lanes{~0U, 0}; });
    const auto own = own_folds<R>::block_total(
        items, Items::traits::is_per_thread ? block_workers{leaders.rank(), leaders.size()} : block_workers{});
    if (leaders.size() == 0 || !has_total(has_room() ? ending::has_total : ending::no_room)) return false;
    take_over(leaders);
    total = own;
    const auto collects = [&] {
      return is_last(leaders) && has_total(leaders.rank() != 0 || close() ? ending::has_total : ending::dirty);
    };
    return (own_.is_root() || own_folds<R>::template collect<Owner>(layout_, leaders, total, collects)) &&
           leaders.rank() == 0;
  }

  [[nodiscard]] GRIDFOLD_DEVICE word& counter() const {
    return is_flat ? grid_ticket(layout_) : layout_.clean(own_.ticket_slot());
  }

  [[nodiscard]] GRIDFOLD_DEVICE bool has_room() const {
    if (!is_callers) return true;
    const uint64_t blocks = uint64_t{opaque(gridDim.x)} * gridDim.y * gridDim.z; // anew, or it would hold registers
    const size_t needed = tree_slots(blocks, block_slots<R>);
    return all_of(layout_.holds(needed), needed <= top_bit<unsigned>);
  }
  // It traps on a fault.
  [[nodiscard]] GRIDFOLD_DEVICE bool has_total(ending end) const {
    if constexpr (is_callers) {
      if (GRIDFOLD_UNLIKELY(end > ending::has_total)) {
        fail(end == ending::dirty // a number in the message would take registers
                 ? dirty_workspace
                 : "gridfold: single_pass_reduce on this grid needs a larger workspace, aligned to 16 bytes, and can "
                   "use 32 GiB at most. Size it with gridfold::workspace_bytes<Op, Item>(blocks)\n");
      }
    } else {
      require_clean<Owner>(end != ending::dirty);
    }
    return end == ending::has_total;
  }

  // The lanes that may come to lead. A block checks only the room for its own post: the collectors check the rest.
  GRIDFOLD_DEVICE void enter(bool takes_ticket, word& tickets) {
    const unsigned slot = own_.post_slot(own_.member());
    post_ = all_of(!own_.is_root(), !is_callers || layout_.reaches(slot + words)) ? slot : no_post;
    if (all_of(takes_ticket, post_ != no_post)) ticket_ = meeting::take_ticket(tickets, own_.member());
  }

  // The thread that has come last. False if the tickets were not the members'.
  [[nodiscard]] GRIDFOLD_DEVICE bool close() const {
    if constexpr (is_callers && !is_flat) open_tree_meetings(layout_).add(~word{0});
    meeting::close(counter(), own_.members());
    return ticket_ == meeting::last_ticket(own_.member(), own_.members());
  }

  GRIDFOLD_DEVICE static live_lanes live(full_warp) { return {block_scope::rank(), warp_size}; }
  GRIDFOLD_DEVICE static live_lanes live(live_lanes lanes) { return lanes; }

  // The first leader holds the ticket, even if the block's first thread has returned.
  GRIDFOLD_DEVICE void take_over(full_warp) {}
  GRIDFOLD_DEVICE void take_over([[maybe_unused]] live_lanes leaders) {
    if constexpr (is_callers) enter(all_of(leaders.rank() == 0, block_scope::rank() != 0), counter());
  }

  [[nodiscard]] GRIDFOLD_DEVICE bool is_last(live_lanes leaders) const {
    const unsigned earlier = meeting::earlier_than(ticket_);
    const bool is_first = earlier == 0, is_last = earlier >= own_.members() - 1;
    if (GRIDFOLD_LIKELY(__any_sync(all_lanes, all_of(leaders.rank() == 0, is_first || is_last)) == 0)) return false;
    if (all_of(is_callers && !is_flat, leaders.rank() == 0, is_first)) open_tree_meetings(layout_).add(1);
    return __any_sync(all_lanes, all_of(leaders.rank() == 0, is_last)) != 0;
  }

  // Folds the table's rows into this node's total, and posts that. True if these lanes are to collect its meeting, or
  // if it has no post, and its total has gone to the first row.
  template <class Lanes>
  GRIDFOLD_DEVICE bool pass_on(const Lanes& leaders, const table_type& table, const folded& reducer,
                               unsigned rows) const {
    table.fold_rows(leaders, reducer, rows, [&](unsigned k, const auto& total) {
      if (shares_posting || GRIDFOLD_UNLIKELY(post_ == no_post)) return table.set(k, total);
      const auto own = detail::to_words(total);
      GRIDFOLD_UNROLL
      for (int j = 0; j < own.size; ++j) {
        meeting::post(layout_.clean(post_ + k * own.size + j), own[j]);
      }
    });
    if constexpr (shares_posting) {
      __syncwarp(); // the total is written
      GRIDFOLD_NO_UNROLL
      for (unsigned k = live(leaders).rank(); all_of(k < words, post_ != no_post); k += live(leaders).size())
        meeting::post(layout_.clean(post_ + k), table.word_at(k));
    }
    return post_ == no_post || is_last(live(leaders));
  }

  // Collects this node's meeting, and each above that it comes to last. A lane that finds dirt leaves the others
  // waiting for its trap.
  GRIDFOLD_DEVICE ending climb(live_lanes lanes, const table_type& table, const folded& reducer) {
    GRIDFOLD_NO_UNROLL
    for (;;) {
      __syncwarp(); // the table is read, or holds the root's total
      if (own_.is_root()) return ending::has_total;
      const unsigned posts = own_.post_slot(0), members = own_.members();
      if (lanes.rank() == 0 && GRIDFOLD_UNLIKELY(!close())) return ending::dirty;

      // The parent is sure to have its total soon, so its ticket can travel meanwhile.
      const place parent = own_.parent();
      own_ = {opaque(parent.node), opaque(parent.nodes), parent.level}; // or the child would hold its registers too
      if (all_of(lanes.rank() == 0, !own_.is_root())) ticket_ = meeting::take_ticket(counter(), own_.member());
      GRIDFOLD_NO_UNROLL
      for (unsigned first = opaque(lanes.rank()) * batch; first < members * words; first += lanes.size() * batch) {
        const auto slot_of = [run = &layout_.clean(posts + first)](int k) -> word& { return run[k]; };
        pack<uint32_t, batch> values;
        if (GRIDFOLD_UNLIKELY(!meeting::template take<clearing::by_flip>(slot_of, members * words - first, values)))
          return ending::dirty;
        table.set_words(first, values);
      }
      __syncwarp(); // every member's row is written
      post_ = own_.is_root() ? no_post : own_.post_slot(own_.member());
      if (!pass_on(lanes, table, reducer, members)) return ending::passed_on;
    }
  }

  workspace_layout layout_;
  place own_;
  ticket ticket_ = 0;
  unsigned post_ = no_post; // the slot for this node's total
};

} // namespace gridfold::detail
