// Tagged exchange: each block posts its total as words that carry the epoch's number, and polls every block's words. A
// value and its tag arrive together, so it needs no fence, and orders nothing else.
#pragma once

#include <gridfold/group/exchange/counted.cuh>

namespace gridfold::detail {

// Values of Words words, at `places` places.
template <int Words>
struct tagged_values {
  word* first;
  unsigned places, tag;

  // Tags only rise, so this is a store; but an atomic reaches a line that is being polled 0.2 us sooner.
  GRIDFOLD_DEVICE void post(unsigned place, const pack<uint32_t, Words>& value) const {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Words; ++k) {
      at(place, k).raise_to(word{tag} << 32 | value[k]);
    }
  }

  // Waits for the values at place_of(0) to place_of(Batch - 1), which it requests all at once.
  template <int Batch, class PlaceOf>
  [[nodiscard]] GRIDFOLD_DEVICE pack<pack<uint32_t, Words>, Batch> await(const PlaceOf& place_of) const {
    pack<word, Batch * Words> seen{};
    for (uint32_t stale = 1; stale != 0;) {
      seen = make_pack<Batch * Words>([&](int k) { return at(place_of(k / Words), k % Words).load(); });
      stale = 0;
      GRIDFOLD_UNROLL
      for (int k = 0; k < seen.size; ++k) {
        stale |= static_cast<uint32_t>(seen[k] >> 32) ^ tag;
      }
    }
    return make_pack<Batch>(
        [&](int j) { return make_pack<Words>([&](int k) { return static_cast<uint32_t>(seen[j * Words + k]); }); });
  }
  [[nodiscard]] GRIDFOLD_DEVICE pack<uint32_t, Words> await(unsigned place) const {
    return await<1>([=](int) { return place; })[0];
  }

  // The total of one thread's share of the blocks' values. A thread that has fewer than a batch asks for its last
  // again, since a test for each would space the loads out.
  template <int Batch, class R>
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> poll(const R& reducer, unsigned rank, unsigned threads) const {
    const share_of_states own = share_for<R>(rank, threads, resident_blocks());
    state_t<R> total = reducer.identity();
    GRIDFOLD_NO_UNROLL
    for (unsigned from = own.first; from < own.end; from += Batch * own.stride) {
      const auto values = await<Batch>([&](int k) { return min_of(from + k * own.stride, own.end - 1); });
      total = reducer.combine(total, detail::fold_tree<Batch>(reducer, [&](int k) {
                                return select(from + k * own.stride < own.end, detail::bit_cast<state_t<R>>(values[k]),
                                              reducer.identity());
                              }));
    }
    return total;
  }

  // One whole warp folds all the blocks' values, and every lane gets the total.
  template <class R>
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> fold_in_warp(const R& reducer) const {
    constexpr int batch = clamp(tuning::words_in_flight / (2 * Words), 1, tuning::narrow_polls);
    const state_t<R> share = poll<batch>(reducer, lane_in_block(), warp_size);
    __syncwarp(); // lanes that polled apart would take the slow way through each shuffle
    return detail::warp_fold(full_warp{}, reducer, share);
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<word> at(unsigned place, int k) const {
    return global_atomic((first + place)[k * places]);
  }
};

// One replica of an epoch's tagged words. A place has max_tagged_words, of which `skipped` are left for other values.
template <int Words>
GRIDFOLD_DEVICE tagged_values<Words> tagged_in(const epoch& now, unsigned replica, unsigned skipped) {
  const unsigned row = (now.half() * tuning::replicas + replica) * tuning::max_tagged_words + skipped;
  return {cycle_of(now.layout).tagged + row * tuning::max_tagged_blocks, tuning::max_tagged_blocks, now.number + 1};
}

// The replica that this block polls.
template <int Words>
GRIDFOLD_DEVICE tagged_values<Words> posted_in(const epoch& now, unsigned skipped = 0) {
  return tagged_in<Words>(now, now.block % tuning::replicas, skipped);
}

// A whole warp, whose first lanes have the value, posts it to every replica.
template <int Words>
GRIDFOLD_DEVICE void post_in(const epoch& now, unsigned place, const pack<uint32_t, Words>& value,
                             unsigned skipped = 0) {
  each_replica<warps::whole>(tuning::replicas,
                             [&](unsigned replica) { tagged_in<Words>(now, replica, skipped).post(place, value); });
}

// The exchange of a whole state. The first warps poll, and the last passes the barrier meanwhile.
template <ordering Order, waiting When, class R>
class tagged_exchange {
  static constexpr int words = word_count<state_t<R>>;
  static constexpr bool is_narrow = words <= tuning::max_narrow_words;
  static constexpr unsigned batch = is_narrow ? tuning::narrow_polls : 1;
  static constexpr bool has_barrier = Order == ordering::barrier;
  static constexpr bool arrives_early = has_barrier && When == waiting::at_once;

 public:
  // Beside a barrier, it beats the counted exchange only while no thread polls more than twice, and for a wide state
  // only on a small grid.
  GRIDFOLD_DEVICE static bool serves_grid() {
    constexpr unsigned most =
        has_barrier && !is_narrow ? tuning::max_blocks_without_replicas : tuning::max_tagged_blocks;
    return resident_blocks() <= min_of(most, (has_barrier ? 2 : 4) * batch * pollers());
  }

  GRIDFOLD_DEVICE static sent start(workspace_layout layout, const R& reducer, const state_t<R>& own) {
    sent out{{layout, block_scope::rank() < pollers() || (has_barrier && all_of(needs_replicas(), in_last_warp()))}};
    const state_t<R> total = arrives_early
                                 ? detail::fold_after_barrier(arriving_block<false>{{}, out.read, {}}, reducer, own)
                                 : detail::total_to_send<warps::whole, When>(reducer, own);
    if (in_first_warp()) {
      post_in(out.read.current(), resident_block(), detail::to_words(total));
      out.read.check();
    }
    if (!has_barrier && When == waiting::at_once) block_scope::sync(); // an earlier poll would be wasted
    if (has_barrier && !arrives_early && in_last_warp()) out.arrived = epoch_barrier<When>{out.read.current()}.arrive();
    return out;
  }

  GRIDFOLD_DEVICE static received<state_t<R>> finish(const sent& out, const R& reducer) {
    const shared_epoch shared = out.read.share_epoch<When>();
    const auto share_of = [&] {
      return posted_in<words>(out.read.current()).template poll<batch>(reducer, block_scope::rank(), pollers());
    };
    const auto wait_at_barrier = [&] {
      if (has_barrier && !arrives_early && in_last_warp()) epoch_barrier<When>{out.read.current()}.wait(out.arrived);
    };
    return {detail::fold_shares<When == waiting::later, is_narrow>(reducer, pollers(), share_of, wait_at_barrier),
            shared};
  }

 private:
  // The fewest whole warps that can request all blocks at once, if the block has them.
  GRIDFOLD_DEVICE static unsigned pollers() {
    const unsigned wanted = divide_up(resident_blocks(), batch * warp_size) * warp_size;
    return min_of(wanted, block_scope::size() - (has_barrier ? warp_size : 0));
  }
};

} // namespace gridfold::detail
