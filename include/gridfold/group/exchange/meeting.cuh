// The block-to-block protocol of an ordinary launch. Some blocks *meet*: each takes a ticket and posts its total, and
// the last to take a ticket collects. The others are running by then, so waiting for their posts is safe.
//
// Tickets and posts are added to words that are zero between launches, and their bits are flipped back once they are
// read. Both bear the launch's tag. So whatever else is in those words shows, and nothing that is waited for can be
// overwritten.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/arch/limits.cuh>
#include <gridfold/arch/warp.cuh>
#include <gridfold/core/contracts.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// One thread per block. Gives the number of blocks that entered before. The counter is zero again after the last.
GRIDFOLD_DEVICE unsigned take_ticket(uint32_t& counter, unsigned blocks) {
  return global_atomic(counter).fetch_cycle(blocks - 1);
}

// The library's own kernels hold no message, since a printf would slow them.
enum class kernel_of : unsigned char { library, caller };

inline constexpr const char* dirty_workspace =
    "gridfold: the workspace is dirty. It was not zeroed, two launches are using it at once, one launch made two calls "
    "of single_pass_reduce on it, or all the threads of a block returned before that call\n";

template <kernel_of Owner>
GRIDFOLD_DEVICE void require_clean(bool is_clean) {
  if (GRIDFOLD_LIKELY(is_clean)) return;
  if constexpr (Owner == kernel_of::caller || is_debug_build) fail(dirty_workspace);
  __trap();
}

// The same counter, for a block's first thread. Where ptxas can see that all lanes would add to one address, it adds
// for them at once, and then waits for the result in order to share it out.
GRIDFOLD_DEVICE word& for_first_thread(word& counter) { return (&counter)[lane_id()]; }

// A meeting stays open if one of its blocks never comes. That of a whole grid has its ticket in the header, and those
// of a tree are counted there.
GRIDFOLD_DEVICE word& grid_ticket(workspace_layout layout) { return layout.header().meetings[0]; }
GRIDFOLD_DEVICE global_atomic<word> open_tree_meetings(workspace_layout layout) {
  return global_atomic(layout.header().meetings[1]);
}

// For some threads of a call that uses the clean slots without tags.
template <kernel_of Owner>
GRIDFOLD_DEVICE void require_no_open_meeting(workspace_layout layout) {
  require_clean<Owner>((global_atomic(grid_ticket(layout)).load() | open_tree_meetings(layout).load()) == 0);
}

// An SM makes only one atomic a cycle, so thousands of slots are cleared by stores. That is safe for a meeting that
// closes afterwards, and whose ticket any other launch would take before it posts.
enum class clearing : unsigned char { by_flip, by_store };

// The meetings of one launch, whose totals have Words words. A Ticket counts the members in its low bits, and adds up
// their signatures above those.
template <kernel_of Owner, class Ticket, int Words>
struct meetings {
  // One thread of member number `member`. The ticket is on its way until it is looked at.
  template <memory_order Order = memory_order::relaxed>
  [[nodiscard]] GRIDFOLD_DEVICE static Ticket take_ticket(word& counter, unsigned member) {
    return atomic_of(counter).template fetch_add<Order>(first_tickets(member + 1) - first_tickets(member));
  }
  GRIDFOLD_DEVICE static unsigned earlier_than(Ticket ticket) { return ticket & ((Ticket{1} << count_bits) - 1); }

  // What the last to come gets, if each member has taken exactly one ticket, and nothing else has.
  GRIDFOLD_DEVICE static Ticket last_ticket(unsigned member, unsigned members) {
    return first_tickets(members) - (first_tickets(member + 1) - first_tickets(member));
  }

  // The same thread, if it has come last.
  GRIDFOLD_DEVICE static void close(word& counter, unsigned members) {
    atomic_of(counter).flip(first_tickets(members));
  }

  // A post is one word and its check, which arrive together, so no fence is needed. It is never zero.
  GRIDFOLD_DEVICE static void post(word& slot, uint32_t value) {
    global_atomic(slot).add(word{value * scramble + tag()} << 32 | value);
  }

  // A look at slot_of(0) to slot_of(Count - 1), which does not wait.
  template <int Count, class SlotOf>
  [[nodiscard]] GRIDFOLD_DEVICE static pack<word, Count> peek(const SlotOf& slot_of) {
    return make_pack<Count>([&](int k) { return global_atomic(slot_of(k)).load(); });
  }

  // The collector waits until the first `posts` of those slots have theirs, and takes them. It starts from `seen`.
  // False if a slot holds anything else.
  template <clearing How, int Count, class SlotOf>
  [[nodiscard]] GRIDFOLD_DEVICE static bool take(const SlotOf& slot_of, unsigned posts, pack<uint32_t, Count>& values,
                                                 pack<word, Count> seen = {}) {
    __builtin_assume(posts > 0);
    GRIDFOLD_NO_UNROLL
    for (;; seen = peek<Count>(slot_of)) {
      bool complete = true;
      GRIDFOLD_UNROLL
      for (int k = 0; k < Count; ++k) {
        complete &= !all_of(seen[k] == 0, static_cast<unsigned>(k) < posts);
      }
      if (complete) break;
    }
    const uint32_t own_tag = tag();
    bool is_clean = true;
    values = make_pack<Count>([&](int k) {
      const auto value = static_cast<uint32_t>(seen[k]);
      is_clean &=
          !all_of(static_cast<uint32_t>(seen[k] >> 32) != value * scramble + own_tag, static_cast<unsigned>(k) < posts);
      if constexpr (How == clearing::by_store) {
        global_atomic(slot_of(k)).store(0);
      } else {
        global_atomic(slot_of(k)).flip(seen[k]);
      }
      return value;
    });
    return is_clean;
  }

 private:
  static constexpr int count_bits = sizeof(Ticket) == 8 ? 32 : 8;
  static constexpr uint32_t scramble = 0x9e3779b1;

  GRIDFOLD_DEVICE static global_atomic<Ticket> atomic_of(word& counter) {
    return global_atomic(reinterpret_cast<Ticket&>(counter));
  }
  GRIDFOLD_DEVICE static uint32_t tag() { return launch_number() * (2 * scramble) + (1 + (Words << 16)) * scramble; }

  // The sum of the first members' tickets. In a caller's kernel it is not linear, so that a member that comes twice
  // cannot stand for one that has returned.
  GRIDFOLD_DEVICE static Ticket first_tickets(unsigned members) {
    const uint32_t mixed = members * tag();
    return Ticket{Owner == kernel_of::caller ? mixed ^ mixed >> 15 : mixed} << count_bits | members;
  }
};

} // namespace gridfold::detail
