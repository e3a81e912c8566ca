// A block's cache of cells, in shared memory. A place belongs to the first cell that comes to it, until the next flush.
//
// If all cells fit, each has places of its own, one for every few lanes. If not, hot cells are almost sure to come
// first, and the rest go straight to the workspace. So nothing has to choose between the two. A cell may hold several
// places, since all are added to it in the end.
#pragma once

#include <gridfold/by_key/cell_table.cuh>
#include <gridfold/group/scope.cuh>

namespace gridfold::detail {

class cell_cache {
 public:
  static constexpr size_t place_bytes = sizeof(word) + sizeof(unsigned);

  // `memory` has room for `places`, a power of two.
  GRIDFOLD_DEVICE cell_cache(void* memory, unsigned places, const cell_table& table)
      : table_(table),
        amounts_(static_cast<word*>(memory)),
        last_(places - 1),
        row_step_(min_of(table.key_count(), places / 2 + places / 16)),
        copies_log2_(clamp(leading_zeros(max_of(table.size(), 1U) - 1) - leading_zeros(last_), 0, 5)) {}

  [[nodiscard]] GRIDFOLD_DEVICE const cell_table& table() const { return table_; }

  // Every thread of the block, with a barrier after it.
  GRIDFOLD_DEVICE void clear() const {
    GRIDFOLD_NO_UNROLL
    for (unsigned place = block_scope::rank(); place <= last_; place += block_scope::size()) {
      amounts_[place] = 0;
      owners()[place] = 0;
    }
  }

  // The same. It moves everything to the table.
  template <class R>
  GRIDFOLD_DEVICE void flush() const {
    GRIDFOLD_NO_UNROLL
    for (unsigned place = block_scope::rank(); place <= last_; place += block_scope::size()) {
      const unsigned owner = owners()[place];
      if (owner == 0) continue;
      const auto row = static_cast<int>((owner - 1) / table_.key_count());
      table_.update(state_cells<R>::rule_of(row), row, (owner - 1) % table_.key_count(), amounts_[place]);
      amounts_[place] = 0;
      owners()[place] = 0;
    }
  }

  // Whether every cell has its own places, and enough of them for a whole warp with one key.
  [[nodiscard]] GRIDFOLD_DEVICE bool is_ample() const { return 1U << copies_log2_ >= tuning::crowd_copies; }

  // The lanes that happen to come together: whether most have the same key as their neighbour. It is only a hint.
  [[nodiscard]] GRIDFOLD_DEVICE bool is_crowded(unsigned key) const {
    if (is_ample()) return false;
    const unsigned lanes = __activemask();
    return __popc(__ballot_sync(lanes, __shfl_xor_sync(lanes, key, 1) == key)) >= tuning::min_crowd;
  }

  // False if the cell found no place.
  [[nodiscard]] GRIDFOLD_DEVICE bool update(cell_rule rule, int row, unsigned key, word amount, bool crowded) const {
    const unsigned number = table_.number_of(row, key), owner = number + 1;
    const unsigned lane = lane_id();
    const unsigned own = (row * row_step_ + key) << copies_log2_ | (lane & ((1U << copies_log2_) - 1));
    // It differs between blocks. A hot cell that hotter ones had shut out in every block would serialise in L2.
    const unsigned scattered = (number * 0x9E3779B1 + blockIdx.x * 0x85EBCA6B) >> 16;
    unsigned place = (crowded ? scattered + lane % tuning::crowd_copies : own) & last_;
    bool has_place = owners()[place] == owner;
    if (GRIDFOLD_UNLIKELY(!has_place)) {
      GRIDFOLD_UNROLL // lanes would not come together again after a loop
      for (int probe = 0; probe <= tuning::cache_probes; ++probe) {
        if (has_place) continue;
        if (probe > 0) place = (own + probe * (scattered | 1)) & last_;
        unsigned found = owners()[place];
        if (found == 0) found = atomicCAS(owners() + place, 0, owner);
        has_place = found == 0 || found == owner;
      }
      if (!has_place && amount != 0) table_.update(rule, row, key, amount);
    }
    if (has_place) {
      const int carry = apply(rule.op, amounts_ + place, amount);
      if (GRIDFOLD_UNLIKELY(carry != 0)) table_.follow_up(rule.flags_row, row, key, carry);
    }
    return has_place;
  }

 private:
  // One more than the number of each place's cell, or zero.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned* owners() const { return reinterpret_cast<unsigned*>(amounts_ + last_ + 1); }

  // By 32-bit atomics where it can, since only those are native here. Gives what an exact sum carries out.
  GRIDFOLD_DEVICE static int apply(cell_op op, word* cell, word amount) {
    auto* halves = reinterpret_cast<unsigned*>(cell);
    const auto low = static_cast<unsigned>(amount);
    auto high = static_cast<unsigned>(amount >> 32);
    if (op == cell_op::add_32) atomicAdd(halves, low);
    if (op == cell_op::raise_32) atomicMax(halves, low);
    if (op == cell_op::raise_64) atomicMax(cell, amount);
    if (op == cell_op::bit_or) atomicOr(halves, low);
    if (op == cell_op::bit_or && high != 0) atomicOr(halves + 1, high);
    if (op == cell_op::bit_xor) atomicXor(halves, low);
    if (op == cell_op::bit_xor && high != 0) atomicXor(halves + 1, high);
    if (op != cell_op::add_64 && op != cell_op::add_exactly) return 0;
    high += atomicAdd(halves, low) + low < low ? 1 : 0;
    const unsigned before = atomicAdd(halves + 1, high);
    return op == cell_op::add_exactly ? carry_of(before, high) : 0;
  }

  cell_table table_;
  word* amounts_;
  unsigned last_;
  unsigned row_step_; // a multiple of the places would have all the cells of a hot key compete for one
  int copies_log2_;
};

} // namespace gridfold::detail
