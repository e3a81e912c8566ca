// Parted exchange: a state of sums and radix keys goes part by part, each by a warp of its own if the block has that
// many. Sums are added, and keys are tagged. The last warp passes the barrier meanwhile.
#pragma once

#include <gridfold/group/exchange/added.cuh>
#include <gridfold/group/exchange/tagged.cuh>
#include <gridfold/operators/parts_within.cuh>

namespace gridfold::detail {

template <int Words>
using key_of = pack<uint32_t, Words>;

template <class T>
inline constexpr bool is_key = !is_number<T>;

// A state's parts are numbered by type, in this order.
template <class R, class... Ts>
struct part_types {
  static constexpr unsigned count = (parts_within<R, Ts>::count + ...);
  static constexpr unsigned key_words = ((is_key<Ts> ? parts_within<R, Ts>::count * word_count<Ts> : 0) + ...);
};
template <class R>
using all_parts = part_types<R, double, float, uint64_t, uint32_t, key_of<1>, key_of<2>, key_of<3>, key_of<4>>;

// A started call's senders may still be reading its totals when another call begins, so it has a buffer of its own.
template <class T, waiting When>
struct part_totals_buffer;

// The parts of type T. Those before them are First in number, and have SkippedWords of keys.
template <waiting When, class R, class T, unsigned First, unsigned SkippedWords>
struct parts_of_type {
  using within = parts_within<R, T>;
  using reducer = cuda::std::conditional_t<is_key<T>, radix_key_reducer<word_count<T>>,
                                           plain_sum<cuda::std::conditional_t<is_key<T>, int, T>>>;
  static constexpr unsigned count = within::count;

  GRIDFOLD_DEVICE static bool has(unsigned part) { return in_range(part, First, First + count - 1); }

  GRIDFOLD_DEVICE static void leave_warp_totals(state_t<R> state) {
    pack<T, count> values{};
    int next = 0;
    within::each(state, state, [&](auto value, auto) { values[next++] = static_cast<T>(value); });
    detail::fold_each(full_warp{}, reducer{}, values,
                      [](unsigned k, T total) { shared().warp_totals[k][block_scope::rank() / warp_size] = total; });
  }

  GRIDFOLD_DEVICE static T block_total(unsigned part) {
    return detail::fold_warp_totals(reducer{}, shared().warp_totals[index_of(part)], lane_in_block(),
                                    warp_count(block_scope{}));
  }

  template <ordering Order>
  GRIDFOLD_DEVICE static added_word send(const epoch& now, unsigned part, const T& total) {
    if constexpr (is_key<T>) {
      post_in(now, resident_block(), total, skipped_words(part));
      return {};
    } else {
      return add_to_sum<Order, When>(now, part, total);
    }
  }

  template <ordering Order>
  GRIDFOLD_DEVICE static void leave_grid_total(const epoch& now, unsigned part, [[maybe_unused]] added_word added) {
    T total{};
    if constexpr (is_key<T>) {
      total = posted_in<word_count<T>>(now, skipped_words(part)).fold_in_warp(reducer{});
    } else {
      total = await_sum<Order, T>(now, part, added);
    }
    if (lane_in_block() == 0) shared().grid_totals[index_of(part)] = total;
  }

  GRIDFOLD_DEVICE static void take_grid_totals(state_t<R>& state) {
    int next = 0;
    within::each(state, state, [&](auto& value, auto) {
      value = static_cast<cuda::std::remove_reference_t<decltype(value)>>(shared().grid_totals[next++]);
    });
  }

 private:
  struct table {
    T warp_totals[count][max_block_warps + 4]; // rows that start in different banks
    T grid_totals[count];
  };
  GRIDFOLD_DEVICE static table& shared() { return *block_scope::scratch<part_totals_buffer<T, When>, table>(); }
  GRIDFOLD_DEVICE static unsigned index_of(unsigned part) { return count > 1 ? part - First : 0; }
  GRIDFOLD_DEVICE static unsigned skipped_words(unsigned part) { return SkippedWords + index_of(part) * word_count<T>; }
};

// Calls f(parts_of_type) for each type that the state has.
template <waiting When, unsigned First = 0, unsigned SkippedWords = 0, class R, class T, class... Rest, class F>
GRIDFOLD_DEVICE void each_part_type(part_types<R, T, Rest...>, [[maybe_unused]] const F& f) {
  using own = part_types<R, T>;
  if constexpr (own::count > 0) f(parts_of_type<When, R, T, First, SkippedWords>{});
  if constexpr (sizeof...(Rest) > 0)
    detail::each_part_type<When, First + own::count, SkippedWords + own::key_words>(part_types<R, Rest...>{}, f);
}

template <class R>
inline constexpr bool can_be_added =
    every_leaf<is_sum_or_key, R> && all_parts<R>::count <= tuning::max_parts && all_parts<R>::key_words == 0;

// One warp polls a key for all the blocks, which suits only a grid without replicas. It wins for a lone narrow key, and
// for keys beside sums. Other keys are polled sooner together, by the tagged exchange.
template <class R>
inline constexpr bool can_be_parted =
    every_leaf<is_sum_or_key, R> && all_parts<R>::count <= tuning::max_parts &&
    in_range(all_parts<R>::key_words, 1,
             part_types<R, double, float, uint64_t, uint32_t>::count > 0 ? tuning::max_tagged_words
             : all_parts<R>::count == 1                                  ? tuning::max_narrow_words
                                                                         : 1);

// The parts of a state that has only one type.
template <waiting When, class R, class T, class... Rest>
GRIDFOLD_DEVICE auto only_part_type(part_types<R, T, Rest...>) {
  if constexpr (part_types<R, T>::count > 0) {
    return parts_of_type<When, R, T, 0, 0>{};
  } else {
    return detail::only_part_type<When>(part_types<R, Rest...>{});
  }
}

template <ordering Order, waiting When, class R, bool Replicated>
class parted_exchange {
  static constexpr unsigned count = all_parts<R>::count;
  // With replicas, so many blocks poll that a barrier of its own costs more than it saves, and the first sum is the
  // barrier. But a double takes two loads, and acquires would make them one after the other.
  static constexpr bool has_doubles = parts_within<R, double>::count > 0;
  static constexpr bool barrier_beside = Order == ordering::barrier && (!Replicated || has_doubles);
  static constexpr ordering first_order = barrier_beside ? ordering::relaxed : Order;

 public:
  // A block of one warp would pass the barrier and then exchange, so it takes the replicas if they spare it that.
  GRIDFOLD_DEVICE static bool serves_grid() {
    return Replicated || all_of(!needs_replicas(), !barrier_beside || has_doubles || warps() > 1);
  }

  GRIDFOLD_DEVICE static auto start(workspace_layout layout, const R&, const state_t<R>& own) {
    const bool reads = When == waiting::later || count > 1 ? warp() <= count : sends();
    sent out{{layout, reads || (Replicated && barrier_beside && in_last_warp())}};
    if constexpr (When == waiting::later) {
      if (barrier_beside && in_first_warp()) out.arrived = barrier_of(out).expect();
      block_scope::sync(); // the senders of a call that was started on another workspace have read their totals
      leave_warp_totals(block_scope{}, own);
      if (barrier_beside && in_last_warp()) out.arrived = barrier_of(out).arrive();
      if (sends()) send_own_parts(out.read);
      return out;
    } else if constexpr (barrier_beside) {
      return exchange_at_once(arriving_block<has_doubles>{{}, out.read, needs()}, out.read, own);
    } else {
      return exchange_at_once(block_scope{}, out.read, own);
    }
  }

  // If it waits later, no warp is to hold up the caller's work at both ends, so each job has another.
  GRIDFOLD_DEVICE static received<state_t<R>> finish(const sent& out, const R&) {
    const unsigned part = warps() > 1 ? warp() - 1 : 0;
    if (part < count) leave_grid_totals(out.read.current(needs()), part, max_of(warps() - 1, 1U), {});
    const shared_epoch shared = out.read.share_epoch<When>(needs());
    if (barrier_beside && in_first_warp()) barrier_of(out).wait(out.arrived);
    return {grid_total(), shared};
  }

  // If it waits at once, the senders have polled by now.
  GRIDFOLD_DEVICE static received<state_t<R>> finish(const shared_epoch& shared, const R&) {
    return {grid_total(), shared};
  }

 private:
  template <ordering Value>
  using order_tag = cuda::std::integral_constant<ordering, Value>;

  GRIDFOLD_DEVICE static epoch_needs needs() { return {count, Replicated, Replicated && barrier_beside}; }
  GRIDFOLD_DEVICE static epoch_barrier<When> barrier_of(const sent& out) { return {out.read.current(needs())}; }
  GRIDFOLD_DEVICE static unsigned warp() { return block_scope::rank() / warp_size; }
  GRIDFOLD_DEVICE static unsigned warps() { return block_scope::size() / warp_size; }

  // The warps that share the parts, and this one's first.
  GRIDFOLD_DEVICE static unsigned senders() { return barrier_beside ? max_of(warps() - 1, 1U) : warps(); }
  GRIDFOLD_DEVICE static bool sends() { return warp() < (count > 1 ? min_of(count, senders()) : 1); }
  GRIDFOLD_DEVICE static unsigned first_part() { return count > 1 ? warp() : 0; }

  template <class Block>
  GRIDFOLD_DEVICE static void leave_warp_totals(const Block& block, const state_t<R>& own) {
    each_type([&](auto parts) { parts.leave_warp_totals(own); });
    block.sync(); // the warps' totals are written, and so is all that the barrier is to publish
  }

  // A sender takes all its steps in one branch, since each further branch would cost 0.05 us. A warp that has nothing
  // to send shares the epoch, if there are several parts.
  template <class Block>
  GRIDFOLD_DEVICE static shared_epoch exchange_at_once(const Block& block, const read_epoch& read,
                                                       const state_t<R>& own) {
    const auto share = [&] { return read.share_epoch<When>(needs(), count > 1 && count < senders() ? count : 0); };
    const auto share_and_poll = [&](added_word added) {
      const shared_epoch shared = share();
      leave_grid_totals(read.current(needs()), first_part(), senders(), added);
      return shared;
    };
    if constexpr (count == 1 && barrier_beside) { // a rake lets the fence start sooner
      using part = decltype(detail::only_part_type<When>(all_parts<R>{}));
      using reducer = typename part::reducer;
      const auto total = detail::fold_after_barrier(block, reducer{}, detail::bit_cast<state_t<reducer>>(own));
      if (!sends()) return share();
      const added_word added = part::template send<first_order>(read.current(needs()), 0, total);
      read.check();
      return share_and_poll(added);
    } else {
      leave_warp_totals(block, own);
      return sends() ? share_and_poll(send_own_parts(read)) : share();
    }
  }

  // Only the add of a warp's first part gives anything back, so that none waits for another.
  GRIDFOLD_DEVICE static added_word send_own_parts(const read_epoch& read) {
    added_word added;
    const auto send = [&](auto parts, auto order, unsigned part) {
      return parts.template send<decltype(order)::value>(read.current(needs()), part, parts.block_total(part));
    };
    GRIDFOLD_NO_UNROLL
    for (unsigned part = first_part() + senders(); count > 1 && part < count; part += senders()) {
      with_type_of(part, [&](auto parts) { send(parts, order_tag<ordering::relaxed>{}, part); });
    }
    with_order_of(first_part(), [&](auto parts, auto order) { added = send(parts, order, first_part()); });
    read.check();
    return added;
  }

  GRIDFOLD_DEVICE static state_t<R> grid_total() {
    block_scope::sync(); // the grid's totals are written, and every block has arrived
    state_t<R> total{};
    each_type([&](auto parts) { parts.take_grid_totals(total); });
    return total;
  }

  GRIDFOLD_DEVICE static void leave_grid_totals(const epoch& now, unsigned first, unsigned stride, added_word added) {
    GRIDFOLD_NO_UNROLL
    for (unsigned part = count > 1 ? first : 0; part < count; part += stride, added = {}) {
      with_order_of(part, [&](auto parts, auto order) {
        parts.template leave_grid_total<decltype(order)::value>(now, part, added);
      });
      if (count == 1) break;
    }
  }

  template <class F>
  GRIDFOLD_DEVICE static void each_type(const F& f) {
    detail::each_part_type<When>(all_parts<R>{}, f);
  }

  template <class F>
  GRIDFOLD_DEVICE static void with_type_of(unsigned part, const F& f) {
    each_type([&](auto parts) {
      if (parts.count == count || parts.has(part)) f(parts);
    });
  }

  // The same, and f also gets the part's ordering.
  template <class F>
  GRIDFOLD_DEVICE static void with_order_of(unsigned part, const F& f) {
    with_type_of(part, [&](auto parts) {
      if (first_order == ordering::barrier && parts.has(0) && part == 0) {
        f(parts, order_tag<first_order>{});
      } else {
        f(parts, order_tag<ordering::relaxed>{});
      }
    });
  }
};

} // namespace gridfold::detail
