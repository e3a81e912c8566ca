// The block-to-block protocol of a cooperative grid. docs/grid-exchange.md says why it is correct.
//
// It is written on global_atomic and a *team*, the warp of a block that speaks for it.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/group/exchange/addends.cuh>
#include <gridfold/group/exchange/epoch.cuh>
#include <gridfold/group/exchange/flip_barrier.cuh>
#include <gridfold/group/exchange/tuning.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// One thread, which posts a value alone.
struct lone_team {
  template <class F>
  GRIDFOLD_DEVICE static void each_below(unsigned count, const F& f) {
    for (unsigned k = 0; k < count; ++k) f(k);
  }
};

GRIDFOLD_DEVICE bool needs_copies(unsigned blocks) { return blocks > tuning::max_blocks_on_one_copy; }

// The fresh tallies that a turn takes: for how many sums, whether they have copies, and whether the barrier has too.
struct turn_needs {
  unsigned sums;
  bool copied, copied_barrier;
};

// A thread's own add to a word that it polls.
struct added_word {
  unsigned index = ~0U;
  word before = 0, amount = 0;
};

// Values whose every word carries its turn's tag, so that they need no fence, and order nothing else.
template <int Words>
struct tagged_values {
  using seen = pack<word, Words>;
  word* first;
  unsigned places, tag;

  GRIDFOLD_DEVICE void post(unsigned place, const pack<uint32_t, Words>& value) const {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Words; ++k) {
      // Tags only rise, so this is a store; but an atomic reaches a line that is being polled 0.2 us sooner.
      at(place, k).raise_to(word{tag} << 32 | value[k]);
    }
  }

  [[nodiscard]] GRIDFOLD_DEVICE seen peek(unsigned place) const {
    return make_pack<Words>([&](int k) { return at(place, k).load(); });
  }
  [[nodiscard]] GRIDFOLD_DEVICE bool is_current(const seen& words) const {
    uint32_t others = 0;
    GRIDFOLD_UNROLL
    for (int k = 0; k < Words; ++k) {
      others |= static_cast<uint32_t>(words[k] >> 32) ^ tag;
    }
    return others == 0;
  }
  GRIDFOLD_DEVICE static pack<uint32_t, Words> value_in(const seen& words) {
    return make_pack<Words>([&](int k) { return static_cast<uint32_t>(words[k]); });
  }

  [[nodiscard]] GRIDFOLD_DEVICE pack<uint32_t, Words> await(unsigned place) const {
    seen words{};
    do {
      words = peek(place);
    } while (!is_current(words));
    return value_in(words);
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<word> at(unsigned place, int k) const {
    return global_atomic((first + place)[k * places]);
  }
};

// One block's part in one turn.
class exchange {
 public:
  GRIDFOLD_DEVICE exchange(workspace_layout layout, unsigned block, unsigned blocks, unsigned turn, turn_needs needs)
      : layout_(layout), block_(block), blocks_(blocks), turn_(turn), needs_(needs) {}

  [[nodiscard]] GRIDFOLD_DEVICE unsigned next_turn() const {
    const unsigned tallies = max_of((needs_.sums + (needs_.copied_barrier ? 1 : 0)) * copies(), 1U);
    return (turn_ + tallies * turn_number::tally) ^ turn_number::odd;
  }

  // Between two block barriers: the block has read its turn, and is yet to read the next. The team has `lanes` threads,
  // as in every block.
  template <class Team>
  GRIDFOLD_DEVICE void advance_records(const Team& team, unsigned lanes) const {
    if (team.lane() == 0) turn_records::of_block(layout_, block_).store_cached(next_turn());
    GRIDFOLD_NO_UNROLL
    for (unsigned k = block_ * lanes + team.lane(); k < turn_records::absent_records; k += blocks_ * lanes) {
      turn_records::advance_absent(layout_, blocks_, k, next_turn());
    }
  }

  // Whether the largest turn might not fit.
  [[nodiscard]] GRIDFOLD_HOST_DEVICE static bool needs_new_epoch(unsigned turn) {
    return turn >= (tuning::epoch_tallies - (tuning::max_parts + 1) * all_copies) * turn_number::tally;
  }

  // Every thread of the grid, after the turn that ends an epoch.
  template <class GridBarrier>
  GRIDFOLD_DEVICE static void start_epoch(workspace_layout layout, unsigned thread, unsigned threads,
                                          const GridBarrier& grid_barrier) {
    grid_barrier(); // nobody still polls these words
    auto* words = reinterpret_cast<word*>(&epoch_of(layout));
    GRIDFOLD_NO_UNROLL
    for (unsigned k = thread; k < word_count<epoch_words> / 2; k += threads) {
      words[k] = 0;
    }
    grid_barrier(); // nobody adds to a word that is yet to be zeroed
  }

  // The turn's barrier.
  template <waiting When, class Team>
  [[nodiscard]] GRIDFOLD_DEVICE uint32_t arrive(const Team& team) const {
    uint32_t before = 0;
    team.each_below(copies(), [&](unsigned copy) {
      const uint32_t seen = barrier<When>(copy).arrive();
      if (copy == team.lane()) before = seen;
    });
    return before;
  }

  // For a team that waits later, and is not the one that arrives. Until its block has arrived, this is as good as what
  // arrive() gives.
  [[nodiscard]] GRIDFOLD_DEVICE uint32_t before_arrival() const {
    return needs_.copied ? 0 : barrier<waiting::later>(0).arrivals.load();
  }

  template <waiting When, class Team>
  GRIDFOLD_DEVICE void wait_for_arrivals(const Team& team, uint32_t before) const {
    if (team.lane() == 0) barrier<When>(0).wait(before);
  }

  // Adding exchange, for a team of Team::stride threads: it adds the block's value to sum number `sum`. The thread that
  // polls a word adds to it in the block's own copy, and threads after it add to the other copies. If Order is
  // a barrier, the sum is one: its adds release, and its polls acquire.
  template <ordering Order, waiting When, class T, class Team>
  GRIDFOLD_DEVICE added_word add(const Team& team, unsigned sum, T value) const {
    constexpr unsigned limbs = addend<T>::limbs;
    constexpr unsigned spacing = limbs == 3 ? 4 : limbs; // which spares a division
    const addend<T> own{value};
    added_word first;
    GRIDFOLD_UNROLL
    for (unsigned k = 0; k < spacing * all_copies; k += Team::stride) {
      const unsigned number = (team.lane() - own.first) % Team::stride + k;
      const unsigned limb = number % spacing, copy = number / spacing;
      added_word added{number < limbs ? own.first + limb : ~0U, 0, own.amount(limb)};
      if (all_of(limb < limbs, copy < copies()))
        added.before = global_atomic(word_of_sum(sum, copy, own.first + limb))
                           .template fetch_add<(Order == ordering::barrier ? arriving<When> : memory_order::relaxed)>(
                               added.amount);
      if (k == 0) first = added;
    }
    return first;
  }

  // Waits until all blocks have added, and gives the sum in the team's first thread. It may start from what add() gave.
  // Waiting for that keeps polls from queueing ahead of other blocks' adds, and may spare the last block any poll.
  template <ordering Order, class T, class Team>
  [[nodiscard]] GRIDFOLD_DEVICE T total(const Team& team, unsigned sum, added_word added) const {
    using format = addend<T>;
    constexpr memory_order polling = Order == ordering::barrier ? memory_order::acquire : memory_order::relaxed;
    constexpr int share = divide_up(format::words, Team::stride);
    static_assert(share * Team::stride <= epoch_words::tally_words);
    if (format::words == 1 && team.lane() != 0) return T{};
    word* const own_words = &word_of_sum(sum, 0, team.lane());
    auto seen = make_pack<share>(
        [&](int k) { return added.index == team.lane() + k * Team::stride ? added.before + added.amount : 0; });
    const auto sum_of = [&](const auto& f) {
      auto own = f(team.lane(), seen[0]);
      GRIDFOLD_UNROLL
      for (int k = 1; k < share; ++k) {
        own += f(team.lane() + k * Team::stride, seen[k]);
      }
      return format::words == 1 ? own : team.sum(own);
    };
    const auto count_in = [](unsigned, word one) { return static_cast<uint32_t>(one) & format::max_blocks; };

    while (sum_of(count_in) != blocks_ * format::limbs) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < share; ++k) { // a test before a thread's second load would make it wait for the first
        if (share > 1 || team.lane() < format::words)
          seen[k] = global_atomic(own_words[k * Team::stride]).template load<polling>();
      }
    }
    return format::total(sum_of);
  }

  // Counted exchange: a block writes words to slots, and reads the others' after the turn's barrier. Turns alternate
  // between two sets of slots: a block can be one turn ahead of another, never two.
  [[nodiscard]] GRIDFOLD_DEVICE uint32_t& slot(unsigned number) const { return layout_.dirty(half(), number); }

  template <int Words, class Team>
  GRIDFOLD_DEVICE void publish(const Team& team, const pack<uint32_t, Words>& value) const {
    if (team.lane() == 0) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Words; ++k) {
        published<Words>(block_, k).store(value[k]);
      }
    }
    team.sync(); // the threads that arrive have seen the value written
  }

  template <int Words>
  [[nodiscard]] GRIDFOLD_DEVICE pack<uint32_t, Words> read(unsigned block) const {
    return make_pack<Words>([&](int k) { return published<Words>(block, k).load(); });
  }

  // Tagged exchange: the team's first threads have the value, and post it to a place below max_tagged_blocks. A place
  // has max_tagged_words, of which `skipped` are left for other values.
  template <int Words, class Team>
  GRIDFOLD_DEVICE void post(const Team& team, unsigned place, const pack<uint32_t, Words>& value,
                            unsigned skipped = 0) const {
    team.each_below(all_copies, [&](unsigned copy) { tagged<Words>(copy, skipped).post(place, value); });
  }

  template <int Words>
  [[nodiscard]] GRIDFOLD_DEVICE tagged_values<Words> posted(unsigned skipped = 0) const {
    return tagged<Words>(block_ % all_copies, skipped);
  }

  // A column of the tagged table, with a place for each block. One table serves every turn: a block that has the totals
  // of all columns knows that they have been read.
  template <int Words>
  [[nodiscard]] GRIDFOLD_DEVICE tagged_values<Words> column(unsigned number) const {
    return {epoch().tagged_table + number * Words * blocks_, blocks_, turn_ + 1};
  }

  [[nodiscard]] GRIDFOLD_DEVICE unsigned half() const { return turn_ / turn_number::odd % 2; }

 private:
  static constexpr unsigned all_copies = tuning::exchange_copies;

  [[nodiscard]] GRIDFOLD_DEVICE epoch_words& epoch() const { return epoch_of(layout_); }

  [[nodiscard]] GRIDFOLD_DEVICE unsigned copies() const { return needs_.copied ? all_copies : 1; }

  // Copy 0 is the block's own.
  [[nodiscard]] GRIDFOLD_DEVICE word& word_of_sum(unsigned sum, unsigned copy, unsigned index) const {
    const unsigned tally = turn_ / turn_number::tally + sum * copies() + ((block_ + copy) & (copies() - 1));
    const unsigned place = tally % all_copies * (tuning::epoch_tallies / all_copies) + tally / all_copies;
    return epoch().tallies[place * epoch_words::tally_words + index];
  }

  // A small grid's needs no turn, so its fence need not wait for the turn to be read. Copies must be fresh, since a
  // block's adds to them may land in any order.
  template <waiting When>
  [[nodiscard]] GRIDFOLD_DEVICE flip_barrier<When> barrier(unsigned copy) const {
    return {
        needs_.copied ? reinterpret_cast<uint32_t&>(word_of_sum(needs_.sums, copy, 0)) : layout_.header().barrier[0],
        block_, blocks_};
  }

  template <int Words>
  [[nodiscard]] GRIDFOLD_DEVICE tagged_values<Words> tagged(unsigned copy, unsigned skipped) const {
    const unsigned row = (half() * all_copies + copy) * tuning::max_tagged_words + skipped;
    return {epoch().tagged + row * tuning::max_tagged_blocks, tuning::max_tagged_blocks, turn_ + 1};
  }

  // Each word of 32 blocks has a page, so a block's words are a constant distance apart, which spares their addresses.
  template <int Words>
  [[nodiscard]] GRIDFOLD_DEVICE global_atomic<uint32_t> published(unsigned block, int k) const {
    const unsigned lane = block % slot_page::slots;
    return global_atomic((&slot((block - lane) * Words + lane))[k * word_count<slot_page>]);
  }

  workspace_layout layout_;
  unsigned block_;
  unsigned blocks_;
  unsigned turn_;
  turn_needs needs_;
};

} // namespace gridfold::detail
