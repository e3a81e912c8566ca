// The block-to-block protocols on host threads, a thread for each block. It is built with ThreadSanitizer, which
// reports a plain access that the protocol's releases and acquires do not order.
#include <gtest/gtest.h>
#include <gridfold/exchange/grid_protocol.cuh>
#include <gridfold/exchange/single_pass_protocol.cuh>
#include <support/random.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>
#include <vector>

namespace {

namespace detail = gridfold::detail;
using detail::exchange;
using detail::ordering;
using detail::waiting;
using two_words = detail::pack<std::uint32_t, 2>;

constexpr detail::lone_team team;

class Protocol : public testing::Test {
 protected:
  [[nodiscard]] detail::workspace_layout layout() {
    return detail::workspace_layout({memory_.data(), memory_.size() * sizeof(detail::word)});
  }

  template <class Body>
  static void launch(unsigned blocks, const Body& body) {
    std::vector<std::thread> threads(blocks);
    for (unsigned block = 0; block < blocks; ++block) threads[block] = std::thread(body, block);
    for (std::thread& thread : threads) thread.join();
  }

  // Each block calls step(exchange, block, call) for every call, as a grid would. Each has room for sums_in(call) sums.
  template <class Step>
  void run_grid(unsigned blocks, int calls, const Step& step) {
    launch(blocks, [&](unsigned block) {
      for (int call = 0; call < calls; ++call) {
        if (support::hash(call, block) % 8 == 0) std::this_thread::yield();
        detail::turn_records records;
        records.read(layout(), block);
        const unsigned own_turn = records.turn();
        const exchange turn(layout(), block, blocks, own_turn,
                            {sums_in(call), detail::needs_copies(blocks), detail::needs_copies(blocks)});
        step(turn, block, call);
        turn.advance_records(team, 1);
        if (exchange::needs_new_epoch(turn.next_turn()))
          exchange::start_epoch(layout(), block, blocks, [&] { detail::wait_for_all_blocks(layout(), block, blocks); });
      }
    });
  }

  static unsigned sums_in(int call) { return 1 + support::hash(call, 99) % detail::tuning::max_parts; }

  [[nodiscard]] bool is_clean(std::size_t slots) {
    for (std::size_t slot = 0; slot < slots; ++slot) {
      if (layout().clean(slot) != 0) return false;
    }
    const detail::workspace_layout whole = layout();
    const detail::workspace_header& header = whole.header();
    return header.ticket[0] == 0 && header.gate[0] == 0 && header.gate[1] == 0;
  }

 private:
  std::vector<detail::word> memory_ =
      std::vector<detail::word>(detail::workspace_layout::bytes_for(1024) / sizeof(detail::word));
};

template <class T>
T add_up(const exchange& turn, unsigned sum, T value) {
  return turn.total<ordering::relaxed, T>(team, sum, turn.add<ordering::relaxed, waiting::at_once>(team, sum, value));
}

template <waiting When = waiting::at_once>
void pass_barrier(const exchange& turn) {
  turn.wait_for_arrivals<When>(team, turn.arrive<When>(team));
}

// Every sum is added to before any is waited for, and what the adds gave is not used.
void expect_many_sums(const exchange& turn, unsigned sums, unsigned block, unsigned blocks, int call) {
  const auto scaled = [&](unsigned sum, unsigned units) {
    return std::ldexp(units * (sum % 2 == 0 ? 1.0 : -1.0), static_cast<int>(support::hash(call, sum) % 2080) - 1074);
  };
  for (unsigned sum = 0; sum < sums; ++sum)
    turn.add<ordering::relaxed, waiting::at_once>(team, sum, scaled(sum, block + 1));
  for (unsigned sum = 0; sum < sums; ++sum)
    EXPECT_EQ((turn.total<ordering::relaxed, double>(team, sum, {})), scaled(sum, blocks * (blocks + 1) / 2));
}

TEST_F(Protocol, EveryExchangeAcrossGridSizesAndEpochs) {
  for (const unsigned blocks : {3U, 2U, 5U, 2U, 33U}) {
    run_grid(blocks, blocks > 32 ? 9 : 151, [&](const exchange& turn, unsigned block, int call) {
      const auto value_of = [&](unsigned from) { return two_words{{from + call, ~(from * call)}}; };
      const auto expect_all = [&](const auto& get) {
        for (unsigned from = 0; from < blocks; ++from)
          EXPECT_EQ(std::pair(get(from)[0], get(from)[1]), std::pair(value_of(from)[0], value_of(from)[1]));
      };
      const unsigned total = blocks * (blocks - 1) / 2 + blocks * call;
      const auto kind = support::hash(call) % 7;
      if (kind == 0) {
        EXPECT_EQ(add_up(turn, 0, 0 - block - call), 0 - total);
      } else if (kind == 1) {
        EXPECT_EQ(add_up(turn, 0, std::ldexp(static_cast<float>(block + call), call - 149)),
                  std::ldexp(static_cast<float>(total), call - 149));
      } else if (kind == 2) {
        EXPECT_EQ(add_up(turn, 0, (block + call) * ~std::uint64_t{0x123456789}), total * ~std::uint64_t{0x123456789});
      } else if (kind == 3) {
        EXPECT_EQ(add_up(turn, 0, (block + call) * 1234567.0), total * 1234567.0);
      } else if (kind == 4) {
        expect_many_sums(turn, sums_in(call), block, blocks, call);
      } else if (kind == 5) {
        turn.publish(team, value_of(block));
        pass_barrier(turn);
        expect_all([&](unsigned from) { return turn.read<2>(from); });
      } else {
        turn.post(team, block, value_of(block));
        expect_all([&](unsigned from) { return turn.posted<2>().await(from); });
      }
    });
  }
}

TEST_F(Protocol, ALargerGridFindsTheTurnInEveryBlock) {
  for (const unsigned blocks : {2U, 31U, 32U, 33U, 5U}) {
    unsigned next = 0;
    run_grid(blocks, 1, [&](const exchange& turn, unsigned block, int) {
      if (block == 0) next = turn.next_turn();
    });
    for (unsigned block = 0; block < detail::max_cooperative_blocks; ++block) {
      detail::turn_records records;
      records.read(layout(), block);
      ASSERT_EQ(records.turn(), next) << "block " << block << ", after a grid of " << blocks;
    }
  }
}

// The mail is plain memory, and the barrier beside the exchange is all that orders its writes before its reads.
TEST_F(Protocol, BarrierPublishesPlainWrites) {
  constexpr unsigned blocks = 3;
  std::vector<int> mail(std::size_t{2} * blocks);
  run_grid(blocks, 200, [&](const exchange& turn, unsigned block, int call) {
    int* slots = mail.data() + std::size_t{blocks} * (call % 2);
    slots[block] = call;
    const auto added = turn.add<ordering::relaxed, waiting::at_once>(team, 0, 0.5F);
    if (call % 3 == 0) {
      pass_barrier(turn);
    } else {
      const std::uint32_t before = turn.before_arrival();
      static_cast<void>(turn.arrive<waiting::later>(team));
      std::this_thread::yield(); // the work between a start and its wait
      turn.wait_for_arrivals<waiting::later>(team, before);
    }
    EXPECT_EQ((turn.total<ordering::relaxed, float>(team, 0, added)), 1.5F);
    EXPECT_EQ(slots[(block + 1) % blocks], call);
  });
}

// As all_reduce_across does. Each column's owner reads a plain table after the barrier, and leaves the total in its
// first row; or it polls the tagged table beside the barrier, and posts the total.
TEST_F(Protocol, TablesOfVectors) {
  constexpr unsigned blocks = 3;
  run_grid(blocks, 300, [&](const exchange& turn, unsigned block, int call) {
    const bool tagged = support::hash(call) % 3 != 0;
    const auto columns = static_cast<unsigned>(support::hash(call, 1) % 8);
    for (unsigned column = 0; column < columns; ++column) {
      if (tagged) turn.column<1>(column).post(block, {{block + column + call}});
      if (!tagged) turn.slot(block * columns + column) = block + column + call;
    }
    const std::uint32_t before = turn.arrive<waiting::later>(team);
    if (!tagged) turn.wait_for_arrivals<waiting::later>(team, before);
    for (unsigned column = block; column < columns; column += blocks) {
      std::uint32_t total = 0;
      for (unsigned row = 0; row < blocks; ++row)
        total += tagged ? turn.column<1>(column).await(row)[0] : turn.slot(row * columns + column);
      if (tagged) turn.post(team, column, detail::to_words(total));
      if (!tagged) turn.slot(column) = total;
    }
    if (!tagged) detail::wait_for_all_blocks(layout(), block, blocks);
    for (unsigned column = 0; column < columns; ++column)
      EXPECT_EQ(tagged ? turn.posted<1>().await(column)[0] : turn.slot(column), 3 + blocks * (column + call));
    if (tagged) turn.wait_for_arrivals<waiting::later>(team, before);
  });
}

// With copies, a turn has a barrier of its own, or else its first sum is one.
TEST_F(Protocol, ManyBlocksUseEveryCopy) {
  constexpr unsigned blocks = detail::tuning::max_blocks_on_one_copy + 3;
  std::vector<int> mail(std::size_t{4} * blocks);
  run_grid(blocks, 4, [&](const exchange& turn, unsigned block, int call) {
    mail[4 * block + call] = 1;
    if (call == 0) {
      pass_barrier<waiting::later>(turn);
    } else if (call == 1) {
      const auto added = turn.add<ordering::barrier, waiting::at_once>(team, 0, 1U);
      EXPECT_EQ((turn.total<ordering::barrier, std::uint32_t>(team, 0, added)), +blocks);
    } else if (call == 2) {
      turn.add<ordering::barrier, waiting::later>(team, 0, 0.5);
      EXPECT_EQ((turn.total<ordering::barrier, double>(team, 0, {})), blocks / 2.0);
    } else {
      return expect_many_sums(turn, std::min(sums_in(call), 2U), block, blocks, call);
    }
    EXPECT_EQ(mail[4 * ((block + 1) % blocks) + call], 1);
  });
}

TEST_F(Protocol, OneBlockCollectsAndLeavesAllClean) {
  for (unsigned run = 0; run < 60; ++run) {
    const unsigned blocks = 2 + run % 7;
    std::vector<detail::word> collected;
    launch(blocks, [&](unsigned block) {
      const bool last = detail::take_ticket(layout().header().ticket[0], blocks) == blocks - 1;
      const detail::partial_slots slots(layout(), 1, blocks);
      const detail::counted_sums sums(layout(), 1, blocks);
      slots.leave(block, two_words{{0, block + run}});
      sums.add(block, 0, ~0U);
      for (unsigned from = 0; last && from < blocks; ++from)
        collected.push_back(slots.take(from, slots.peek<2>(from))[1]);
      if (last) collected.push_back(sums.take(0));
    });
    std::vector<detail::word> expected(blocks);
    std::iota(expected.begin(), expected.end(), run);
    expected.push_back(detail::word{~0U} * blocks);
    ASSERT_EQ(collected, expected);
    ASSERT_TRUE(is_clean(1024));
  }
}

// The cell is filled and read as plain memory, and the gate is all that orders those with the blocks' updates.
TEST_F(Protocol, AtomicPassFillsTheCellFirstAndReadsItLast) {
  for (unsigned run = 0; run < 60; ++run) {
    const unsigned blocks = 1 + run % 7;
    detail::word& cell = layout().header().cell[0];
    std::vector<detail::word> totals;
    launch(blocks, [&](unsigned) {
      const detail::cell_gate gate(layout());
      gate.arrive(blocks, [&] { cell = run; });
      if (gate.pass([&] { detail::global_atomic(cell).fetch_add(100); })) totals.push_back(cell);
    });
    ASSERT_EQ(totals, std::vector<detail::word>{run + 100 * blocks});
    ASSERT_TRUE(is_clean(0));
  }
}

// As for the costs of spans: plain results, which every block reads.
TEST_F(Protocol, EveryBlockSeesTheTasksThatOthersDid) {
  for (unsigned run = 0; run < 60; ++run) {
    const unsigned blocks = 1 + run % 7;
    const unsigned tasks = 1 + run % 5;
    std::vector<unsigned> results(tasks);
    launch(blocks, [&](unsigned) {
      const detail::task_gate gate(layout());
      for (unsigned task = gate.claim(); task < tasks; task = gate.claim()) {
        ++results[task];
        gate.finish();
      }
      gate.pass(tasks, blocks);
      EXPECT_EQ(results, std::vector<unsigned>(tasks, 1));
    });
    ASSERT_TRUE(is_clean(1024));
  }
}

} // namespace
