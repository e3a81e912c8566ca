// The cells of all keys, in the workspace's clean slots: row after row, since most items change the same few rows. The
// elements of an array lie side by side in each row, so that L2 can update several in one step.
//
// An exact sum has many rows, of which a key uses few. So each *page* of 32 keys has a word of marks after the cells,
// with a bit for each row that is in use.
#pragma once

#include <gridfold/arch/memory.cuh>
#include <gridfold/by_key/cells.cuh>
#include <gridfold/by_key/tuning.cuh>
#include <gridfold/workspace/layout.cuh>

namespace gridfold::detail {

// Cells have 32-bit numbers.
inline constexpr int64_t max_key_cells = 0xfffffffe;

// A state is `width` elements that are alike. Each element of each key has a *column* of the table.
template <class R>
struct keyed_elements {
  using element = R;
  static constexpr unsigned width = 1;
  GRIDFOLD_HOST_DEVICE static whole_place<R> place(int) { return {}; }
};
template <class Inner, class Item>
struct keyed_elements<elementwise_reducer<Inner, Item>> {
  using element = Inner;
  static constexpr unsigned width = elements<Item>::count;
  GRIDFOLD_HOST_DEVICE static part_place<whole_place<elementwise_reducer<Inner, Item>>, 0> place(int k) {
    return {{}, k};
  }
};

template <class R>
class cell_table {
 public:
  using elements = keyed_elements<R>;
  using column_cells = state_cells<typename elements::element>;
  static constexpr unsigned width = elements::width, page_keys = warp_size;
  static constexpr int leaves = sum_over_leaves<counts_once, R>();
  static constexpr int64_t max_keys = max_key_cells / state_cells<R>::rows;

  GRIDFOLD_HOST_DEVICE static constexpr size_t slots_for(size_t keys, size_t gap = 1) {
    return keys * state_cells<R>::rows * gap + (has_marks ? divide_up<size_t>(keys, page_keys) : 0);
  }

  // The workspace holds slots_for(key_count). L2 serves the atomics on a line one by one, so a few cells are spread out
  // if there is room.
  GRIDFOLD_DEVICE cell_table(workspace_layout layout, unsigned key_count)
      : layout_(layout),
        key_count_(key_count),
        gap_(width == 1 && key_count <= tuning::max_spread_keys && layout.holds(slots_for(key_count, tuning::spread))
                 ? tuning::spread
                 : 1) {}

  [[nodiscard]] GRIDFOLD_DEVICE workspace_layout layout() const { return layout_; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned key_count() const { return key_count_; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned columns() const { return key_count_ * width; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned size() const { return columns() * column_cells::rows; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned number_of(int row, unsigned column) const { return row * columns() + column; }
  [[nodiscard]] GRIDFOLD_DEVICE int row_of(unsigned number) const {
    return static_cast<int>(column_cells::rows == 1 ? 0 : number / columns());
  }
  [[nodiscard]] GRIDFOLD_DEVICE word& cell(int row, unsigned column) const {
    return layout_.clean(number_of(row, column) * gap_);
  }

  GRIDFOLD_DEVICE void update(cell_rule rule, int row, unsigned column, word amount) const {
    word* target = &cell(row, column);
    if (rule.op == cell_op::add_exactly) {
      const word before = atomicAdd(target, amount), after = before + amount;
      const bool overflows = static_cast<int32_t>(((before ^ after) & (amount ^ after)) >> 32) < 0;
      if (GRIDFOLD_LIKELY(all_of(before != 0, after != 0, !overflows))) return;
      if (before == 0) mark(row, column);
      if (overflows || after == 0) follow_up(rule.flags_row, row, column, carry_of(before, amount));
    }
    if (amount == 0) return;
    if (rule.op == cell_op::flag && set_bits(*target, amount)) mark(row, column);
    if (rule.op == cell_op::add_32 || rule.op == cell_op::add_64) atomicAdd(target, amount);
    if (rule.op == cell_op::raise_32 || rule.op == cell_op::raise_64) atomicMax(target, amount);
    if (rule.op == cell_op::bit_or) atomicOr(target, amount);
    if (rule.op == cell_op::bit_xor) atomicXor(target, amount);
  }

  // For a cell of an exact sum that has overflowed, or come to zero. Both are common with some inputs. A warp does not
  // wait for a lane that makes a call or enters a loop of atomics, and the two may stay apart, so only a second
  // overflow does that.
  GRIDFOLD_DEVICE void follow_up(int flags_row, int row, unsigned column, int carry) const {
    if (set_bits(cell(flags_row, column), seen_other) || carry != 0)
      set_bits(marks_of(column / (page_keys * width)), mark_of(flags_row) | mark_of(carry != 0 ? row + 1 : flags_row));
    if (carry != 0) carry = carry_into(row + 1, column, carry);
    if (GRIDFOLD_UNLIKELY(carry != 0)) carry_on(*this, row + 2, column, carry);
  }

  // The rest is for when every update is visible. The rows of a page that may not be zero: bit r % 64 stands for row r.
  [[nodiscard]] GRIDFOLD_DEVICE word take_marks([[maybe_unused]] unsigned page) const {
    word marks = 0;
    if constexpr (has_marks) {
      marks = marks_of(page);
      if (marks != 0) marks_of(page) = 0;
    }
    return marks | column_cells::unmarked_rows();
  }

  // The key's state. It leaves the cells at zero.
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> take(unsigned key, word marks) const {
    // Most sums of floats use only the row of 1.0, and code that knows this is far shorter.
    if constexpr (has_marks && column_cells::rows == exact_integer<float>::size) {
      constexpr word usual = word{1} << (126 + exact_shift) / 32;
      if (marks == usual) return take_rows(key, usual);
    }
    return take_rows(key, marks);
  }

 private:
  static constexpr bool has_marks = column_cells::template uses<cell_op::add_exactly>;

  // It requests all the cells of an element before it clears the first.
  [[nodiscard]] GRIDFOLD_DEVICE state_t<R> take_rows(unsigned key, word marks) const {
    const auto is_marked = [&](int row) { return !has_marks || (marks & mark_of(row)) != 0; };
    state_t<R> state;
    GRIDFOLD_NO_UNROLL
    for (unsigned k = 0; k < width; ++k) {
      const unsigned column = key * width + k;
      elements::place(k).state(state) =
          column_cells::join([&](int row) { return is_marked(row) ? cell(row, column) : 0; });
      GRIDFOLD_UNROLL_BY_4
      for (int row = 0; row < column_cells::rows; ++row) {
        if (is_marked(row) && cell(row, column) != 0) cell(row, column) = 0;
      }
    }
    return state;
  }

  [[nodiscard]] GRIDFOLD_DEVICE word& marks_of(unsigned page) const {
    return layout_.clean(size_t{size()} * gap_ + page);
  }

  GRIDFOLD_DEVICE static word mark_of(int row) { return word{1} << static_cast<unsigned>(row) % 64; }

  // False if they were seen to be set. Bits are only set until the barrier, so an earlier value is safe to go by, and
  // spares L2 the atomics of many threads on one word.
  GRIDFOLD_DEVICE static bool set_bits(word& target, word bits) {
    if ((load_recent(&target) & bits) == bits) return false;
    atomicOr(&target, bits);
    return true;
  }

  GRIDFOLD_DEVICE void mark(int row, unsigned column) const {
    set_bits(marks_of(column / (page_keys * width)), mark_of(row));
  }

  // Gives what that carries out.
  [[nodiscard]] GRIDFOLD_DEVICE int carry_into(int row, unsigned column, int carry) const {
    const word amount = static_cast<word>(int64_t{carry}) << 32;
    return carry_of(atomicAdd(&cell(row, column), amount), amount);
  }

  GRIDFOLD_COLD static void carry_on(cell_table table, int row, unsigned column, int carry) {
    GRIDFOLD_NO_UNROLL
    for (; carry != 0; ++row) {
      table.mark(row, column);
      carry = table.carry_into(row, column, carry);
    }
  }

  workspace_layout layout_;
  unsigned key_count_, gap_;
};

} // namespace gridfold::detail
