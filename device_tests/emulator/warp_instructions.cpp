// The instructions in which the lanes of a warp meet.
#include "intrinsics.hpp"
#include "state.hpp"

#include <gridfold/core/bits.cuh>

#include <cfenv>
#include <utility>

namespace emulator {
namespace {

using gridfold::detail::bit_cast;

// Executes the instruction at which this lane waits, if all the live lanes of its mask have come.
void try_to_execute(warp& of, unsigned lane) {
  const thread& one = of.lanes[lane];
  const unsigned lanes = one.mask & of.live;
  if ((lanes & ~of.meeting) != 0) return;
  bool agree = true;
  each_lane(lanes, [&](unsigned k) { agree &= of.lanes[k].mask == one.mask && of.lanes[k].executes == one.executes; });
  if (!agree) return;
  one.executes(of, lanes);
  of.meeting ^= lanes;
  wake(of, lanes);
}

operands meet(const char* name, instruction executes, unsigned mask, operands given) {
  const unsigned lane = own_lane();
  if ((mask >> lane & 1) == 0) fault("a warp instruction whose mask leaves out its own lane");
  self->executes = executes;
  self->mask = mask;
  self->given = given;
  self->home->meeting |= 1U << lane;
  try_to_execute(*self->home, lane);
  suspend(name);
  return self->result;
}

unsigned shuffle(unsigned mask, unsigned value, unsigned source) {
  const instruction move = [](warp& of, unsigned lanes) {
    each_lane(lanes, [&](unsigned lane) {
      const std::uint64_t from = of.lanes[lane].given.second;
      of.lanes[lane].result.first = (lanes >> from & 1) != 0 ? of.lanes[from].given.first : 0x01010101U * poison;
    });
  };
  return meet("a shuffle", move, mask, {value, source}).first;
}

template <class Combine>
unsigned fold(const char* name, unsigned mask, unsigned value) {
  const instruction combine = [](warp& of, unsigned lanes) {
    unsigned total = of.lanes[__builtin_ctz(lanes)].given.first;
    each_lane(lanes & (lanes - 1), [&](unsigned lane) { total = Combine{}(total, of.lanes[lane].given.first); });
    each_lane(lanes, [&](unsigned lane) { of.lanes[lane].result.first = total; });
  };
  return meet(name, combine, mask, {value, 0}).first;
}

struct larger {
  unsigned operator()(unsigned a, unsigned b) const { return std::max(a, b); }
};

// Gives each lane those that have given the same as it has.
void match(warp& of, unsigned lanes) {
  for (unsigned rest = lanes; rest != 0;) {
    const operands sought = of.lanes[__builtin_ctz(rest)].given;
    unsigned same = 0;
    each_lane(rest, [&](unsigned lane) {
      const operands given = of.lanes[lane].given;
      if (given.first == sought.first && given.second == sought.second) same |= 1U << lane;
    });
    each_lane(same, [&](unsigned lane) { of.lanes[lane].result = {same, lanes}; });
    rest ^= same;
  }
}

} // namespace

void release_instructions(warp& of) {
  each_lane(of.meeting, [&](unsigned lane) {
    if ((of.meeting >> lane & 1) != 0) try_to_execute(of, lane);
  });
}

void gather_active_lanes(warp& of) {
  match(of, of.gathering);
  wake(of, std::exchange(of.gathering, 0));
}

unsigned active_lanes(const char* file, int line) {
  const auto caller = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
  self->given = {reinterpret_cast<std::uintptr_t>(file), caller << 16 ^ static_cast<std::uint64_t>(line)};
  self->home->gathering |= 1U << own_lane();
  suspend("__activemask()");
  return self->result.first;
}

namespace {

template <int Rounding>
void multiply(warp& of, unsigned lanes) {
  if (lanes != ~0U) fault("a matrix product in a warp that is not whole");
  const auto element = [&](unsigned row, unsigned column) {
    volatile double sum = -0.0; // so that no add leaves the rounding mode's scope
    std::fesetround(Rounding);
    for (unsigned k = 0; k < 4; ++k)
      sum = sum + bit_cast<double>(of.lanes[4 * row + k].given.first) *
                      bit_cast<double>(of.lanes[4 * column + k].given.second);
    std::fesetround(FE_TONEAREST);
    return bit_cast<std::uint64_t>(double{sum});
  };
  for (unsigned lane = 0; lane < warp_size; ++lane)
    of.lanes[lane].result = {element(lane / 4, lane % 4 * 2), element(lane / 4, lane % 4 * 2 + 1)};
}

} // namespace

std::array<double, 2> matrix_product(double left, double right, bool upwards) {
  const operands product = meet("a matrix product", upwards ? multiply<FE_UPWARD> : multiply<FE_TONEAREST>, ~0U,
                                {bit_cast<std::uint64_t>(left), bit_cast<std::uint64_t>(right)});
  return {bit_cast<double>(product.first), bit_cast<double>(product.second)};
}

} // namespace emulator

using emulator::fold;
using emulator::own_lane;
using emulator::shuffle;

// NOLINTBEGIN(bugprone-reserved-identifier)
void __syncwarp(unsigned mask) {
  emulator::meet("__syncwarp()", [](emulator::warp&, unsigned) {}, mask, {});
}

unsigned __shfl_sync(unsigned mask, unsigned value, int lane, int width) {
  return shuffle(mask, value, (own_lane() & -width) + (lane & (width - 1)));
}
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance) {
  return shuffle(mask, value, (own_lane() ^ distance) % emulator::warp_size);
}
unsigned __shfl_up_sync(unsigned mask, unsigned value, unsigned distance, int width) {
  return shuffle(mask, value, own_lane() % width >= distance ? own_lane() - distance : own_lane());
}
unsigned __shfl_down_sync(unsigned mask, unsigned value, unsigned distance) {
  return shuffle(mask, value, own_lane() + distance < emulator::warp_size ? own_lane() + distance : own_lane());
}

unsigned __reduce_add_sync(unsigned mask, unsigned value) { return fold<std::plus<unsigned>>("a redux", mask, value); }
unsigned __reduce_and_sync(unsigned mask, unsigned value) {
  return fold<std::bit_and<unsigned>>("a redux", mask, value);
}
unsigned __reduce_or_sync(unsigned mask, unsigned value) { return fold<std::bit_or<unsigned>>("a redux", mask, value); }
unsigned __reduce_xor_sync(unsigned mask, unsigned value) {
  return fold<std::bit_xor<unsigned>>("a redux", mask, value);
}
unsigned __reduce_max_sync(unsigned mask, unsigned value) { return fold<emulator::larger>("a redux", mask, value); }

unsigned __ballot_sync(unsigned mask, bool vote) {
  return fold<std::bit_or<>>("a vote", mask, (vote ? 1U : 0U) << own_lane());
}

unsigned __match_any_sync(unsigned mask, unsigned value) {
  return emulator::meet("a match", emulator::match, mask, {value, 0}).first;
}
unsigned __match_all_sync(unsigned mask, unsigned value, int* same) {
  const auto [equal, present] = emulator::meet("a match", emulator::match, mask, {value, 0});
  *same = equal == present ? 1 : 0;
  return equal == present ? mask : 0;
}
// NOLINTEND(bugprone-reserved-identifier)
