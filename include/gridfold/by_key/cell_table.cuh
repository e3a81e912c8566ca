// The cells of all keys, in the workspace's clean slots: row after row, since most items change the same few rows.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/by_key/cells.cuh>
#include <gridfold/by_key/tuning.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// Slots have 32-bit numbers.
inline constexpr int64_t max_key_cells = 0xfffffffe;

class cell_table {
 public:
  // The workspace holds `rows` slots for each key. L2 serves the atomics on a line one by one, so a few cells are
  // spread out if there is room.
  GRIDFOLD_DEVICE cell_table(workspace_layout layout, unsigned key_count, int rows)
      : layout_(layout),
        key_count_(key_count),
        size_(key_count * rows),
        gap_(key_count <= tuning::max_spread_keys && layout.holds(size_t{size_} * tuning::spread) ? tuning::spread
                                                                                                  : 1) {}

  [[nodiscard]] GRIDFOLD_DEVICE workspace_layout layout() const { return layout_; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned key_count() const { return key_count_; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned size() const { return size_; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned number_of(int row, unsigned key) const { return row * key_count_ + key; }

  GRIDFOLD_DEVICE void update(cell_rule rule, int row, unsigned key, word amount) const {
    word* target = &cell(row, key);
    if (rule.op == cell_op::add_exactly) {
      const word before = global_atomic(*target).fetch_add(amount);
      const int carry = carry_of(before, amount);
      if (GRIDFOLD_UNLIKELY(carry != 0 || before + amount == 0)) follow_up(rule.flags_row, row, key, carry);
    }
    if (amount == 0) return;
    if (rule.op == cell_op::add_32 || rule.op == cell_op::add_64) atomicAdd(target, amount);
    if (rule.op == cell_op::raise_32 || rule.op == cell_op::raise_64) atomicMax(target, amount);
    if (rule.op == cell_op::bit_or) atomicOr(target, amount);
    if (rule.op == cell_op::bit_xor) atomicXor(target, amount);
  }

  // For a cell of an exact sum that has overflowed, or come to zero. Both are common with some inputs. A warp does not
  // wait for a lane that enters a loop of atomics, and the two may stay apart, so only a second overflow goes to one.
  GRIDFOLD_DEVICE void follow_up(int flags_row, int row, unsigned key, int carry) const {
    atomicOr(&cell(flags_row, key), word{seen_other});
    if (carry != 0) carry = carry_from(row, key, carry);
    if (GRIDFOLD_UNLIKELY(carry != 0)) carry_on(*this, row + 2, key, carry);
  }

  // Once every update is visible: the key's state. It leaves the cells at zero, after it has requested them all.
  template <class R>
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> take(unsigned key) const {
    const state_t<R> state = state_cells<R>::join([&](int row) { return cell(row, key); });
    GRIDFOLD_UNROLL_BY_4
    for (int row = 0; row < state_cells<R>::rows; ++row) {
      if (word& own = cell(row, key); own != 0) own = 0;
    }
    return state;
  }

 private:
  [[nodiscard]] GRIDFOLD_DEVICE word& cell(int row, unsigned key) const {
    return layout_.clean(number_of(row, key) * gap_);
  }

  // Adds a row's carry to the next row but one, and gives what that carries out.
  [[nodiscard]] GRIDFOLD_DEVICE int carry_from(int row, unsigned key, int carry) const {
    return carry_of<word>(global_atomic(cell(row + 2, key)).fetch_add(carry), carry);
  }

  GRIDFOLD_COLD static void carry_on(cell_table table, int row, unsigned key, int carry) {
    GRIDFOLD_NO_UNROLL
    for (; carry != 0; row += 2) carry = table.carry_from(row, key, carry);
  }

  workspace_layout layout_;
  unsigned key_count_, size_, gap_;
};

} // namespace gridfold::detail
