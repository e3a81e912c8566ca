// States as cells: 64-bit words that start at zero, and that integer atomics update in any order with the same outcome.
// A state has a fixed number of rows, with a cell in each.
#pragma once

#include <gridfold/exact/exact_sum.cuh>
#include <gridfold/operators/bitwise.cuh>
#include <gridfold/operators/radix_key.cuh>
#include <gridfold/operators/unwrapped.cuh>

namespace gridfold::detail {

enum class cell_op : unsigned char { add_32, add_64, add_exactly, flag, raise_32, raise_64, bit_or, bit_xor };

struct cell_rule {
  cell_op op;
  int flags_row = 0; // of an exact sum
};

// For a leaf R, cells<R> has
//
//   rows                            zero if R's result would depend on the order
//   positions                       whether the state holds a position
//   main_op                         what its first row does
//   split(item, at, row, emit)      calls emit(rule, row, amount) for each cell that an item changes, at position `at`
//   join(row, cell_at)              the state of those cells
//   rule_of(row, own)               the rule of row number `own` among them
//
// and may have split_again(item, at, row, cell_at, emit), for a second reading of the items. Each is given the state's
// first row as `row`.
template <class R, class = void>
struct cells {
  static constexpr int rows = 0;
  static constexpr bool positions = false, reads_twice = false;
  static constexpr cell_op main_op = cell_op::flag;
};

// Code converts a state to its cell, and back.
template <cell_op Op, class R, class Code>
struct one_cell {
  static constexpr int rows = 1;
  static constexpr bool positions = false, reads_twice = false;
  static constexpr cell_op main_op = Op;

  template <class Item, class Emit>
  GRIDFOLD_HOST_DEVICE static void split(const Item& item, int64_t at, int row, const Emit& emit) {
    emit(cell_rule{Op}, row, Code::encode(R{}.lift(item, at)));
  }
  template <class CellAt>
  GRIDFOLD_HOST_DEVICE static state_t<R> join(int row, const CellAt& cell_at) {
    return Code::decode(cell_at(row));
  }
  GRIDFOLD_HOST_DEVICE static cell_rule rule_of(int, int) { return {Op}; }
};

// An and is an or of the complements.
template <class R>
struct bits_code {
  static constexpr bits_of<state_t<R>> flip = R::kind == family::bit_and ? ~bits_of<state_t<R>>{0} : 0;
  GRIDFOLD_HOST_DEVICE static uint64_t encode(state_t<R> state) { return to_bits(state) ^ flip; }
  GRIDFOLD_HOST_DEVICE static state_t<R> decode(uint64_t cell) { return static_cast<state_t<R>>(cell ^ flip); }
};

template <class R>
struct key_code {
  using key = state_t<typename radix_keys<R>::reducer>;
  using bits = cuda::std::conditional_t<sizeof(key) == 4, uint32_t, uint64_t>;
  GRIDFOLD_HOST_DEVICE static uint64_t encode(const state_t<R>& state) {
    return detail::bit_cast<bits>(radix_keys<R>::encode(state));
  }
  GRIDFOLD_HOST_DEVICE static state_t<R> decode(uint64_t cell) {
    return radix_keys<R>::decode(detail::bit_cast<key>(static_cast<bits>(max_of(cell, encode(R::identity())))));
  }
};

template <class R>
struct cells<R, cuda::std::enable_if_t<R::kind == family::sum && is_integer<state_t<R>>>>
    : one_cell<sizeof(state_t<R>) == 4 ? cell_op::add_32 : cell_op::add_64, R, bits_code<R>> {};

template <class R>
struct cells<R, cuda::std::enable_if_t<is_bitwise<R>>>
    : one_cell<R::kind == family::bit_xor ? cell_op::bit_xor : cell_op::bit_or, R, bits_code<R>> {};

template <class R>
GRIDFOLD_HOST_DEVICE constexpr bool has_long_index() {
  if constexpr (R::kind == family::arg_extremum) {
    return sizeof(typename R::index_type) > 4;
  } else {
    return false;
  }
}

// An arg state fits if its value and its position have 32 bits each.
template <class R>
struct cells<R, cuda::std::enable_if_t<R::is_ordered && sizeof(state_t<R>) <= 8>>
    : one_cell<sizeof(state_t<R>) == 4 ? cell_op::raise_32 : cell_op::raise_64, R, key_code<R>> {
  static constexpr bool positions = R::kind == family::arg_extremum;
};

// A 64-bit value fills a cell. A second reading finds the first position that has the best value.
template <class R>
struct cells<R, cuda::std::enable_if_t<R::is_ordered && R::kind == family::arg_extremum && !has_long_index<R>() &&
                                       sizeof(state_t<R>) == 16>> {
  static constexpr int rows = 2;
  static constexpr bool positions = true, reads_twice = true;
  static constexpr cell_op main_op = cell_op::raise_64;
  using keys = radix_keys<R>;

  template <class Item, class Emit>
  GRIDFOLD_HOST_DEVICE static void split(const Item& item, int64_t at, int row, const Emit& emit) {
    emit(cell_rule{cell_op::raise_64}, row, upper(keys::encode(R::lift(item, at))));
  }
  template <class Item, class CellAt, class Emit>
  GRIDFOLD_HOST_DEVICE static void split_again(const Item& item, int64_t at, int row, const CellAt& cell_at,
                                               const Emit& emit) {
    const auto key = keys::encode(R::lift(item, at));
    if (upper(key) == cell_at(row)) emit(cell_rule{cell_op::raise_32}, row + 1, key[0]);
  }
  template <class CellAt>
  GRIDFOLD_HOST_DEVICE static state_t<R> join(int row, const CellAt& cell_at) {
    const auto value = detail::to_words(uint64_t{cell_at(row)});
    const auto place = static_cast<uint32_t>(cell_at(row + 1));
    return place == 0 ? R::identity() : keys::decode({{place, value[0], value[1]}});
  }
  GRIDFOLD_HOST_DEVICE static cell_rule rule_of(int, int own) {
    return {own == 0 ? cell_op::raise_64 : cell_op::raise_32};
  }

 private:
  GRIDFOLD_HOST_DEVICE static uint64_t upper(const pack<uint32_t, 3>& key) { return uint64_t{key[2]} << 32 | key[1]; }
};

// The same where the state has room for longer positions, as in a partial.
template <class Item, wanted Wanted>
struct cells<arg_reducer<Item, int64_t, Wanted>> : cells<arg_reducer<Item, int, Wanted>> {
  template <class CellAt>
  GRIDFOLD_HOST_DEVICE static auto join(int row, const CellAt& cell_at) {
    const auto found = cells<arg_reducer<Item, int, Wanted>>::join(row, cell_at);
    return arg_reducer<Item, int64_t, Wanted>::make(found.value, found.index());
  }
};

// The positions that such a key holds.
inline constexpr int64_t max_cell_positions = int64_t{1} << 30;

// Signed cells that lie 32 bits apart: what one cell and the one below it add to the word in its place.
GRIDFOLD_HOST_DEVICE int64_t word_of_cells(int64_t below, int64_t own) {
  return static_cast<uint32_t>(own) + (below >> 32);
}

// The rules of so many such cells, with the flags in the last row.
template <int Rows>
struct exact_cells {
  static constexpr int rows = Rows;
  static constexpr bool positions = false, reads_twice = false;
  static constexpr cell_op main_op = cell_op::add_exactly;

  GRIDFOLD_HOST_DEVICE static cell_rule rule_of(int row, int own) {
    return {own == rows - 1 ? cell_op::flag : cell_op::add_exactly, row + rows - 1};
  }
};

// The cells of an exact sum hold its integer shifted by this much, so that numbers from 2^-16 to 2^16 share a row.
inline constexpr unsigned exact_shift = 18;

// An exact sum is its integer, with its words spread over signed cells that lie 32 bits apart. So an item
// changes one cell, or two for a double, and a cell that overflows carries into the next. The last row has the flags.
//
// Finite items that are not zero leave no flag. Whoever finds that an addition has left a cell at zero sets seen_other,
// so that items that cancel still give +0.
template <class Item, class Result>
struct cells<exact_reducer<Item, Result>> : exact_cells<exact_integer<wide_t<Item>>::size> {
  using real = wide_t<Item>;
  static constexpr int rows = exact_integer<real>::size;

  template <class Emit>
  GRIDFOLD_HOST_DEVICE static void split(const Item& item, int64_t, int row, const Emit& emit) {
    const real value = widen(item);
    const float_parts<real> number(value);
    if (GRIDFOLD_UNLIKELY(number.significand == 0 || !number.is_finite()))
      return emit(cell_rule{cell_op::flag}, row + rows - 1, extreme_bits<real>::of(value).seen());
    const cell_rule rule{cell_op::add_exactly, row + rows - 1};
    const auto magnitude = static_cast<cuda::std::make_signed_t<bits_of<real>>>(number.significand);
    const int64_t signed_value = number.negative ? -magnitude : magnitude;
    const unsigned scale = number.scale + exact_shift;
    const uint64_t shifted = static_cast<uint64_t>(signed_value) << scale % 32;
    row += static_cast<int>(scale / 32);
    if constexpr (sizeof(real) == 4) {
      emit(rule, row, shifted);
    } else {
      if (static_cast<uint32_t>(shifted) != 0) emit(rule, row, static_cast<uint32_t>(shifted));
      emit(rule, row + 1, static_cast<uint64_t>(signed_value >> (32 - scale % 32)));
    }
  }

  template <class CellAt>
  GRIDFOLD_HOST_DEVICE static exact_integer<real> join(int row, const CellAt& cell_at) {
    exact_integer<real> total{{}, static_cast<uint32_t>(cell_at(row + rows - 1))};
    int64_t below = 0;
    total.add([&](int k) {
      const int64_t own = k < rows - 1 ? static_cast<int64_t>(cell_at(row + k)) : 0;
      if (own != 0) total.seen |= seen_other;
      return word_of_cells(cuda::std::exchange(below, own), own);
    });
    const uint32_t sign = sign_mask(total.words[rows - 1]);
    GRIDFOLD_UNROLL
    for (int k = 0; k < rows; ++k)
      total.words[k] = total.words[k] >> exact_shift | (k + 1 < rows ? total.words[(k + 1) % rows] : sign)
                                                           << (32 - exact_shift);
    return total;
  }
};

// A plain sum of floats is the same, rounded.
template <class R>
struct cells<R, cuda::std::enable_if_t<R::kind == family::sum && is_float<state_t<R>>>>
    : cells<exact_reducer<state_t<R>, state_t<R>>> {
  using exact = cells<exact_reducer<state_t<R>, state_t<R>>>;

  template <class Item, class Emit>
  GRIDFOLD_HOST_DEVICE static void split(const Item& item, int64_t at, int row, const Emit& emit) {
    exact::split(R{}.lift(item, at), at, row, emit);
  }
  template <class CellAt>
  GRIDFOLD_HOST_DEVICE static state_t<R> join(int row, const CellAt& cell_at) {
    return exact::join(row, cell_at).round();
  }
};

// A sum that must not wrap has a cell for each word of its state. An item changes those of its own words, of which the
// top one has its sign, and the ones above them take the carries.
template <class Item, class Real>
struct cells<unwrapped_sum_reducer<Item, Real>> : exact_cells<unwrapped_sum_reducer<Item, Real>::words + 1> {
  using state = state_t<unwrapped_sum_reducer<Item, Real>>;

  template <class Emit>
  GRIDFOLD_HOST_DEVICE static void split(const Item& number, int64_t at, int row, const Emit& emit) {
    const state item = unwrapped_sum_reducer<Item, Real>::lift(number, at);
    constexpr int top = word_count<Item> - 1;
    GRIDFOLD_UNROLL
    for (int k = 0; k <= top; ++k) {
      const uint64_t amount = (k == top ? uint64_t{item[k + 1]} << 32 : 0) | item[k];
      if (amount != 0) emit(cells::rule_of(row, k), row + k, amount);
    }
  }

  template <class CellAt>
  GRIDFOLD_HOST_DEVICE static state join(int row, const CellAt& cell_at) {
    int64_t below = 0, sum = 0;
    return make_pack<state::size>([&](int k) {
      const auto own = static_cast<int64_t>(cell_at(row + k));
      sum = (sum >> 32) + word_of_cells(cuda::std::exchange(below, own), own);
      return static_cast<uint32_t>(sum);
    });
  }
};

// What an exact sum's cell carries into the upper half of the next, if `amount` was added to it when it held `before`.
template <class Bits>
GRIDFOLD_HOST_DEVICE int carry_of(Bits before, Bits amount) {
  const Bits after = before + amount;
  return ((before ^ after) & (amount ^ after) & top_bit<Bits>) == 0 ? 0 : (amount & top_bit<Bits>) == 0 ? 1 : -1;
}

// The cells of a whole operator, leaf after leaf.
template <class R>
struct state_cells {
  template <class Leaf>
  using rows_of = cuda::std::integral_constant<int, cells<Leaf>::rows>;
  template <class Leaf>
  using has_rows = cuda::std::bool_constant<(cells<Leaf>::rows > 0)>;
  template <class Leaf>
  using has_positions = cuda::std::bool_constant<cells<Leaf>::positions>;
  template <class Leaf>
  using has_second_reading = cuda::std::bool_constant<cells<Leaf>::reads_twice>;
  template <cell_op Op>
  struct doing {
    template <class Leaf>
    using test = cuda::std::bool_constant<cells<Leaf>::main_op == Op>;
  };

  static constexpr int rows = every_leaf<has_rows, R> ? sum_over_leaves<rows_of, R>() : 0;
  static constexpr bool positions = any_leaf<has_positions, R>, reads_twice = any_leaf<has_second_reading, R>;
  template <cell_op Op>
  static constexpr bool uses = any_leaf<doing<Op>::template test, R>;

  template <class Item, class Emit>
  GRIDFOLD_HOST_DEVICE static void split(const Item& item, int64_t at, const Emit& emit) {
    each<4>([&](auto place, auto own, int row) {
      const auto part = place.item(item);
      if (detail::is_present(part)) own.split(detail::present(part), at, row, emit);
    });
  }

  template <class Item, class CellAt, class Emit>
  GRIDFOLD_HOST_DEVICE static void split_again(const Item& item, int64_t at, const CellAt& cell_at, const Emit& emit) {
    each<4>([&]([[maybe_unused]] auto place, auto own, [[maybe_unused]] int row) {
      if constexpr (decltype(own)::reads_twice) {
        const auto part = place.item(item);
        if (detail::is_present(part)) own.split_again(detail::present(part), at, row, cell_at, emit);
      }
    });
  }

  // The bits, as cell_table has them, of the rows that no exact sum marks.
  GRIDFOLD_HOST_DEVICE static uint64_t unmarked_rows() {
    uint64_t bits = 0;
    each<4>([&](auto, auto own, int row) {
      for (int k = 0; own.main_op != cell_op::add_exactly && k < own.rows; ++k) bits |= uint64_t{1} << (row + k) % 64;
    });
    return bits;
  }

  template <class CellAt>
  GRIDFOLD_HOST_DEVICE static state_t<R> join(const CellAt& cell_at) {
    state_t<R> state;
    each<1>([&](auto place, auto own, int row) { place.state(state) = own.join(row, cell_at); });
    return state;
  }

  GRIDFOLD_HOST_DEVICE static cell_rule rule_of(int wanted_row) {
    cell_rule rule{};
    each<4>([&](auto, auto own, int row) {
      if (row == 0 || wanted_row >= row) rule = own.rule_of(row, wanted_row - row);
    });
    return rule;
  }

 private:
  // Calls f(place, the leaf's cells, its first row). A long array's code would be too large to unroll.
  template <int Unroll, class F>
  GRIDFOLD_HOST_DEVICE static void each(const F& f) {
    int row = 0;
    detail::each_leaf<R, Unroll>([&](auto place) {
      using own = cells<reducer_at<decltype(place)>>;
      f(place, own{}, row);
      row += own::rows;
    });
  }
};

} // namespace gridfold::detail
