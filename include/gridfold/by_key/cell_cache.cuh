// A block's cache of cells, in shared memory. A cell may hold several places, since all are added to it in the end.
//
// If all cells fit twice, the cache is *ample*: each has places of its own, one for every few lanes. If not, a
// place belongs to the first cell that comes to it, until the next flush. A few places are kept for keys that two lanes
// have at once, so a key that becomes hot late still finds one. Other cells go straight to the workspace.
#pragma once

#include <gridfold/by_key/cell_table.cuh>
#include <gridfold/group/scope.cuh>

namespace gridfold::detail {

GRIDFOLD_HOST_DEVICE constexpr size_t cache_bytes(unsigned places) {
  return (places + places / tuning::places_per_hot_place) * (sizeof(word) + sizeof(unsigned));
}

template <class R>
class cell_cache {
  using column_cells = typename cell_table<R>::column_cells;

 public:
  // `memory` has cache_bytes(places), and `places` is a power of two.
  GRIDFOLD_DEVICE cell_cache(void* memory, unsigned places, const cell_table<R>& table)
      : table_(table),
        words_(static_cast<unsigned*>(memory)),
        places_(places),
        row_step_(min_of(table.columns(), places / 2 + places / 16)),
        copies_log2_(
            clamp(leading_zeros(max_of(table.size(), 1U) - 1) - leading_zeros(places - 1), 0, warp_size_log2)) {}

  [[nodiscard]] GRIDFOLD_DEVICE const cell_table<R>& table() const { return table_; }
  [[nodiscard]] GRIDFOLD_DEVICE bool is_ample() const { return copies_log2_ > 0; }

  // Every thread of the block, with a barrier after it.
  GRIDFOLD_DEVICE void clear() const {
    GRIDFOLD_NO_UNROLL
    for (unsigned k = block_scope::rank(); k < 3 * all_places() / 4; k += block_scope::size())
      reinterpret_cast<uint4*>(words_)[k] = {};
  }

  // The same. It moves everything to the table, and leaves the cache clear. Each thread first finds its places that are
  // taken, so that a warp waits for few atomics if they are few.
  GRIDFOLD_DEVICE void flush() const {
    const unsigned step = block_scope::size();
    GRIDFOLD_NO_UNROLL
    for (unsigned first = block_scope::rank(); first < all_places(); first += warp_size * step) {
      unsigned taken = 0;
      GRIDFOLD_NO_UNROLL
      for (unsigned k = 0; k < warp_size && first + k * step < all_places(); ++k)
        taken |= (owner(first + k * step) != 0 ? 1U : 0) << k;
      GRIDFOLD_NO_UNROLL
      for (; taken != 0; taken &= taken - 1) {
        const unsigned place = first + lowest_bit(taken) * step;
        const unsigned number = cuda::std::exchange(owner(place), 0) - 1;
        const int row = table_.row_of(number);
        table_.update(column_cells::rule_of(row), row, number - row * table_.columns(), take(place));
      }
    }
  }

  // The same after update_own(). Each cell's places are joined first, and the threads start at different banks.
  GRIDFOLD_DEVICE void flush_own() const {
    GRIDFOLD_NO_UNROLL
    for (unsigned number = block_scope::rank(); number < table_.size(); number += block_scope::size()) {
      const int row = table_.row_of(number);
      const unsigned column = number - row * table_.columns(), copies = 1U << copies_log2_;
      const cell_rule rule = column_cells::rule_of(row);
      word total = 0;
      bool is_used = rule.op != cell_op::add_exactly;
      [[maybe_unused]] constexpr int step = column_cells::template uses<cell_op::add_exactly> ? 1 : 4;
      GRIDFOLD_UNROLL_BY_STEP
      for (unsigned k = 0; k < copies; ++k) {
        const unsigned place = number << copies_log2_ | ((k + number) & (copies - 1));
        const word amount = take(place);
        if (rule.op == cell_op::add_exactly) {
          is_used |= cuda::std::exchange(owner(place), 0) != 0;
          if (const int carry = carry_of(total, amount); GRIDFOLD_UNLIKELY(carry != 0))
            table_.follow_up(rule.flags_row, row, column, carry);
        }
        total = joined(rule.op, total, amount);
      }
      if (is_used) table_.update(rule, row, column, total);
    }
  }

  // For an ample cache. An exact sum notes that it has used the place, since its items may cancel.
  GRIDFOLD_DEVICE void update_own(cell_rule rule, int row, unsigned column, word amount) const {
    const unsigned place = table_.number_of(row, column) << copies_log2_ | (lane_id() & ((1U << copies_log2_) - 1));
    if (apply(rule, row, column, place, amount)) atomicOr(&owner(place), 1);
  }

  // For any cache. False if the cell found no place. The lanes that have a hot key spread over a few.
  [[nodiscard]] GRIDFOLD_DEVICE bool update(cell_rule rule, int row, unsigned column, word amount, bool is_hot) const {
    if (rule.op == cell_op::flag) return table_.update(rule, row, column, amount), true; // it seldom needs an atomic
    const unsigned name = table_.number_of(row, column) + 1, copy = is_hot ? lane_id() / copy_lanes : 0;
    // Columns that are less than `places_` apart never meet. Others meet in some blocks only, since a hot cell that
    // another had shut out in every block would serialise in L2.
    const unsigned turn = (column & -places_) * (0x9E3779B1 + 0x3C6EF372 * blockIdx.x) >> 19;
    unsigned place = (column + turn + row * row_step_ + copy * (places_ / tuning::hot_copies + 8)) & (places_ - 1);
    bool has_place = owner(place) == name;
    if (!has_place) {
      has_place = claim(place, name, true);
      if (!has_place) {
        const unsigned scattered = name * (0x85EBCA6B + 0x3C6EF372 * blockIdx.x) >> 16;
        place = places_ + ((scattered + copy) & (places_ / tuning::places_per_hot_place - 1));
        has_place = claim(place, name, is_hot);
      }
      if (!has_place) table_.update(rule, row, column, amount);
    }
    if (has_place) apply(rule, row, column, place, amount);
    return has_place;
  }

 private:
  static constexpr unsigned copy_lanes = warp_size / tuning::hot_copies;

  // Lows, highs and owners each have an array, which spreads them over all the banks; unless 64-bit atomics need pairs.
  static constexpr bool has_pairs = column_cells::template uses<cell_op::raise_64>;

  [[nodiscard]] GRIDFOLD_DEVICE unsigned all_places() const { return places_ + places_ / tuning::places_per_hot_place; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned& low(unsigned place) const { return words_[has_pairs ? 2 * place : place]; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned& high(unsigned place) const {
    return words_[has_pairs ? 2 * place + 1 : all_places() + place];
  }
  // One more than the number of the place's cell, or zero.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned& owner(unsigned place) const { return words_[2 * all_places() + place]; }

  [[nodiscard]] GRIDFOLD_DEVICE bool claim(unsigned place, unsigned name, bool may_take) const {
    unsigned found = owner(place);
    if (found == 0 && may_take) {
      found = atomicCAS(&owner(place), 0, name);
      if (found == 0) found = name;
    }
    return found == name;
  }

  [[nodiscard]] GRIDFOLD_DEVICE word take(unsigned place) const {
    return word{cuda::std::exchange(high(place), 0)} << 32 | cuda::std::exchange(low(place), 0);
  }

  GRIDFOLD_DEVICE static word joined(cell_op op, word a, word b) {
    if (op == cell_op::raise_32 || op == cell_op::raise_64) return max_of(a, b);
    return op == cell_op::bit_or || op == cell_op::flag ? a | b : op == cell_op::bit_xor ? a ^ b : a + b;
  }

  // By 32-bit atomics where it can, since only those are native here. True if an exact sum may have been the first.
  GRIDFOLD_DEVICE bool apply(cell_rule rule, int row, unsigned column, unsigned place, word amount) const {
    const cell_op op = rule.op;
    const auto own_low = static_cast<unsigned>(amount);
    auto own_high = static_cast<unsigned>(amount >> 32);
    if (op == cell_op::add_32) atomicAdd(&low(place), own_low);
    if (op == cell_op::raise_32) atomicMax(&low(place), own_low);
    if (op == cell_op::raise_64) atomicMax(reinterpret_cast<word*>(&low(place)), amount);
    if (op == cell_op::bit_or || op == cell_op::flag) atomicOr(&low(place), own_low);
    if (op == cell_op::bit_or && own_high != 0) atomicOr(&high(place), own_high);
    if (op == cell_op::bit_xor) atomicXor(&low(place), own_low);
    if (op == cell_op::bit_xor && own_high != 0) atomicXor(&high(place), own_high);
    if (op != cell_op::add_64 && op != cell_op::add_exactly) return false;
    own_high += atomicAdd(&low(place), own_low) + own_low < own_low ? 1 : 0;
    const unsigned before = atomicAdd(&high(place), own_high);
    if (op != cell_op::add_exactly) return false;
    if (const int carry = carry_of(before, own_high); GRIDFOLD_UNLIKELY(carry != 0))
      table_.follow_up(rule.flags_row, row, column, carry);
    return before == 0;
  }

  cell_table<R> table_;
  unsigned* words_;
  unsigned places_;
  unsigned row_step_; // a multiple of the places would have all the cells of a hot key compete for one
  int copies_log2_;
};

} // namespace gridfold::detail
