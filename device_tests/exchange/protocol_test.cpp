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
using two_words = detail::pack<std::uint32_t, 2>;

struct lone_team {
  static constexpr unsigned stride = 1;
  [[nodiscard]] static unsigned lane() { return 0; }
  [[nodiscard]] static unsigned size() { return 1; }
  static void sync() {}
  [[nodiscard]] static std::uint32_t sum(std::uint32_t value) { return value; }
  [[nodiscard]] static double add_in_order(double total, double value, bool counts) {
    return counts ? total + value : total;
  }
};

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

  // Each block calls step(exchange, block, call) for every call, as a grid would.
  template <class Step>
  void run_grid(unsigned blocks, int calls, const Step& step) {
    launch(blocks, [&](unsigned block) {
      for (int call = 0; call < calls; ++call) {
        if (support::hash(call, block) % 8 == 0) std::this_thread::yield();
        detail::turn_records records;
        records.read(layout(), block);
        const exchange turn(layout(), block, blocks, records.turn());
        step(turn, block, call);
        turn.record_turn();
        if (turn.ends_epoch())
          exchange::start_epoch(layout(), block, blocks, [&] { detail::wait_for_all_blocks(layout(), block, blocks); });
      }
    });
  }

  [[nodiscard]] bool is_clean(std::size_t slots) {
    for (std::size_t slot = 0; slot < slots; ++slot) {
      if (layout().clean(slot) != 0) return false;
    }
    const detail::workspace_header& header = layout().header();
    return header.ticket[0] == 0 && header.gate[0] == 0 && header.gate[1] == 0;
  }

 private:
  std::vector<detail::word> memory_ =
      std::vector<detail::word>(detail::workspace_layout::bytes_for(1024) / sizeof(detail::word));
};

TEST_F(Protocol, EveryExchangeAcrossGridSizesAndEpochs) {
  for (const unsigned blocks : {3U, 2U, 5U, 2U}) {
    run_grid(blocks, 301, [&](const exchange& turn, unsigned block, int call) {
      const auto value_of = [&](unsigned from) { return two_words{{from + call, ~(from * call)}}; };
      const auto expect_all = [&](const auto& get) {
        for (unsigned from = 0; from < blocks; ++from)
          EXPECT_EQ(std::pair(get(from)[0], get(from)[1]), std::pair(value_of(from)[0], value_of(from)[1]));
      };
      const unsigned total = blocks * (blocks - 1) / 2 + blocks * call;
      const auto kind = support::hash(call) % 4;
      if (kind == 0) {
        EXPECT_EQ(turn.add<ordering::relaxed>(lone_team{}, 0 - block - call), 0 - total);
      } else if (kind == 1) {
        EXPECT_EQ(
            turn.add<ordering::relaxed>(lone_team{}, std::ldexp(static_cast<float>(block + call), call % 200 - 149)),
            std::ldexp(static_cast<float>(total), call % 200 - 149));
      } else if (kind == 2) {
        turn.publish_and_wait(lone_team{}, value_of(block));
        expect_all([&](unsigned from) { return turn.read<2>(from); });
      } else {
        turn.post(lone_team{}, value_of(block));
        expect_all([&](unsigned from) { return turn.await<2>(from); });
      }
    });
  }
}

// The mail is plain memory, and the exchange is all that orders its writes before its reads.
TEST_F(Protocol, BarrierPublishesPlainWrites) {
  constexpr unsigned blocks = 3;
  std::vector<int> mail(std::size_t{2} * blocks);
  run_grid(blocks, 200, [&](const exchange& turn, unsigned block, int call) {
    int* slots = mail.data() + std::size_t{blocks} * (call % 2);
    slots[block] = call;
    if (call % 3 == 0) {
      turn.publish_and_wait(lone_team{}, two_words{});
    } else {
      EXPECT_EQ(turn.add<ordering::barrier>(lone_team{}, 0.5F), 1.5F);
    }
    EXPECT_EQ(slots[(block + 1) % blocks], call);
  });
}

TEST_F(Protocol, ManyBlocksUseEveryCopy) {
  constexpr unsigned blocks = detail::tuning::max_blocks_on_one_copy + 3;
  run_grid(blocks, 2, [&](const exchange& turn, unsigned, int) {
    EXPECT_EQ(turn.add<ordering::barrier>(lone_team{}, 1U), +blocks);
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

// As for the costs of spans: plain results, which every block reads, and then a collection that resets the gate.
TEST_F(Protocol, EveryBlockSeesTheTasksThatOthersDid) {
  for (unsigned run = 0; run < 60; ++run) {
    const unsigned blocks = 1 + run % 7;
    const unsigned tasks = 1 + run % 5;
    std::vector<unsigned> results(tasks);
    launch(blocks, [&](unsigned block) {
      const bool last = detail::take_ticket(layout().header().ticket[0], blocks) == blocks - 1;
      const detail::task_gate gate(layout());
      for (unsigned task = gate.claim(); task < tasks; task = gate.claim()) {
        ++results[task];
        gate.finish();
      }
      gate.wait(tasks);
      EXPECT_EQ(results, std::vector<unsigned>(tasks, 1));
      const detail::partial_slots slots(layout(), 0, blocks);
      slots.leave(block, two_words{});
      for (unsigned from = 0; last && from < blocks; ++from) static_cast<void>(slots.take(from, slots.peek<2>(from)));
      if (last) gate.reset();
    });
    ASSERT_TRUE(is_clean(1024));
  }
}

// The most blocks that it takes, each adding the same value, for every exponent.
TEST(Addends, FloatBinsAreExactAndNeverOverflow) {
  using bins = detail::float_addends;
  for (std::uint32_t exponent = 0; exponent < 256; ++exponent) {
    for (const std::uint32_t rest : {0U, 1U, 0x7fffffU, 0x80000000U, 0x807fffffU}) {
      const auto value = detail::bit_cast<float>((exponent << 23) | rest);
      const detail::addend one = bins::encode(value);
      const detail::word total = one.amount * bins::max_blocks;
      const double found = bins::decode(one.index, total);
      ASSERT_EQ(total & bins::max_blocks, bins::max_blocks);
      ASSERT_TRUE(std::isnan(value)
                      ? std::isnan(found)
                      : found == double{value} * bins::max_blocks && std::signbit(found) == std::signbit(value))
          << value;
    }
  }
}

} // namespace
