// A user's functions get only real items and states, even where their result is thrown away: they may follow a pointer
// or an index in one. Only the emulator shows that, since there all memory that was never written is poison.
#include "../support/grids.cuh"
#include "../support/launchers.cuh"

namespace test {
namespace {

using Operands = gpu_test;

template <int Words>
struct sealed {
  unsigned total, seal[Words - 1];

  static sealed of(unsigned total) {
    sealed made{total, {}};
    std::fill_n(made.seal, Words - 1, ~total);
    return made;
  }

  [[nodiscard]] unsigned opened() const {
    if (std::count(seal, seal + Words - 1, ~total) != Words - 1) emulator::fault("a state that is not one");
    return total;
  }
};

template <int Words, bool Commutative>
struct sealed_sum {
  using state = sealed<Words>;
  static constexpr bool commutative = Commutative;

  static state identity() { return state::of(0); }
  static state lift(unsigned item) {
    if (item < 1 || item > 1000) emulator::fault("an item that is not one");
    return state::of(item);
  }
  static state combine(state a, state b) { return state::of(a.opened() + b.opened()); }
  static unsigned finish(state total) { return total.opened(); }
};

template <int Words, bool Commutative>
struct reducer_case : sum_case<unsigned> {
  static auto op() { return gf::reducer(sealed_sum<Words, Commutative>{}); }
  static unsigned make(uint64_t i, uint64_t seed) { return 1 + support::hash(i, seed) % 1000; }
};

template <int Words>
struct callable_case {
  using item = sealed<Words>;
  static constexpr bool rounds = false;

  static item add(item a, item b) { return item::of(a.opened() + b.opened()); }
  static auto op() {
    return gf::commutative(gf::with_identity([](item a, item b) { return add(a, b); }, item::of(0)));
  }
  static item make(uint64_t i, uint64_t seed) { return item::of(support::hash(i, seed)); }
  static verdict check(const item& found, const maybe_items<item>& items) {
    unsigned total = 0;
    for (const auto& each : items) total += each ? each->total : 0;
    return near(found.total, total);
  }
};

template <class Case>
__global__ void started_and_across(const typename Case::item* in, result_of<Case>* out, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  gf::all_reduce_across(grid, gf::items(in, 1), Case::op(), [](int64_t, const auto&) {}, ws);
  out[grid.thread_rank()] = gf::start_all_reduce(grid, in[grid.thread_rank()], Case::op(), ws).wait();
}

template <class Case>
void check_everywhere() {
  check_values_on_all_groups<Case, true>();
  check_ranges_on_all_groups<Case>();
  check_on_all_grids<Case>(started_and_across<Case>);
  check_launchers<Case>();
}

TEST_F(Operands, OfASmallCommutativeReducer) { check_everywhere<reducer_case<2, true>>(); }
TEST_F(Operands, OfALargeCommutativeReducer) { check_everywhere<reducer_case<9, true>>(); }
TEST_F(Operands, OfAReducerInOrder) { check_everywhere<reducer_case<2, false>>(); }
TEST_F(Operands, OfACallable) { check_everywhere<callable_case<2>>(); }
TEST_F(Operands, OfACallableOnLargeValues) { check_values_on_all_groups<callable_case<14>, true>(); }

} // namespace
} // namespace test
