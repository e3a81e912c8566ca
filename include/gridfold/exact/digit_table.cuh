// A block's exact sum, made in shared memory.
//
// Each item is cut into 16-bit digits, which go by native 32-bit atomics into a table with a row for each digit and
// a column for each lane. So there are no bank conflicts, nothing waits for an add, the cost does not depend on the
// exponents, and the table's size does not depend on the scope's. Where doubles are fast, a thread holds back in one
// those runs of floats that it can add exactly, which is nearly all.
#pragma once

#include <gridfold/exact/exact_sum.cuh>
#include <gridfold/input/input.cuh>

namespace gridfold::detail {

struct digit_table_buffer;
struct exact_total_buffer;

template <class R>
class digit_table {
  using real = typename R::real;
  using parts = float_parts<real>;

  static constexpr int digits = (parts::fraction_bits + 1 + 15 + 15) / 16; // digits that one item touches
  static constexpr int rows = (parts::max_scale / 16 + digits + 1) / 2 * 2;
  // A counter takes 2^15 digits before it can overflow. Each warp adds to it, and a thread may get a batch above its
  // share.
  static constexpr int items_between_drains = (1 << 15) / max_block_warps - 128;

  struct alignas(16) table {
    int32_t counters[rows][warp_size];
    int64_t row_totals[rows];
    uint32_t seen;
  };

 public:
  // A reducer whose lift() deposits the item, and whose state is only what the flags need.
  struct depositing_reducer : reducer_defaults {
    using state = extreme_bits<real>;
    int32_t* column;

    GRIDFOLD_DEVICE static state identity() { return state::none(); }
    GRIDFOLD_DEVICE static state combine(state left, state right) { return left.with(right); }

    [[nodiscard]] GRIDFOLD_DEVICE state lift(const typename R::item& item, int64_t) const {
      return deposit(widen(item));
    }

    // Multiplying shifts and signs the significand at once, on a unit that the other steps leave idle.
    [[nodiscard]] GRIDFOLD_DEVICE state deposit(real value) const {
      const float_parts<real> number(value);
      const auto factor = static_cast<int32_t>((number.negative ? ~0U : 1U) << (number.scale % 16));
      int32_t* counter = column + (number.scale & ~15U) * (warp_size / 16);
      const auto deposit_word = [&](int64_t product) {
        atomicAdd(counter, static_cast<int32_t>(static_cast<uint32_t>(product) & 0xffff));
        atomicAdd(counter + warp_size, static_cast<int32_t>(static_cast<uint32_t>(product) >> 16));
        counter += 2 * warp_size;
        return static_cast<int32_t>(product >> 32);
      };
      int32_t rest = 0;
      if constexpr (sizeof(real) == 8) rest = deposit_word(int64_t{static_cast<uint32_t>(number.significand)} * factor);
      rest = deposit_word(int64_t{static_cast<int32_t>(number.significand >> (8 * sizeof(real) - 32))} * factor + rest);
      atomicAdd(counter, rest);
      return state::of(value);
    }
  };

  // A reducer that deposits only those runs that would round its sum.
  struct holding_reducer : reducer_defaults {
    static constexpr bool takes_runs = true;
    struct state {
      double held;
      interval deposited;
      bool any; // or else `held` is no item's -0
    };

    GRIDFOLD_DEVICE static state identity() { return {-0.0, interval::at(-0.0), false}; }

    template <class Item, int N>
    GRIDFOLD_DEVICE static state absorb_run(state own, const pack<Item, N>& items) {
      interval sum = interval::at(own.held);
      GRIDFOLD_UNROLL
      for (int k = 0; k < N; ++k) {
        sum = sum.plus(detail::lift(typename R::estimator{}, items[k], 0));
        own.any |= detail::is_present(items[k]);
      }
      if (GRIDFOLD_LIKELY(sum.is_point())) return {sum.high, own.deposited, own.any};
      if (GRIDFOLD_UNLIKELY(!(::fabs(sum.high) < infinity<double>())))
        atomicOr(&shared().seen, extreme_bits<double>::of(sum.high).seen());
      own.deposited = own.deposited.plus(sum.plus(interval::at(-own.held)));
      own.held += 0.0; // not all the items were -0
      detail::absorb(depositor(), depositing_reducer::identity(), items, 0);
      return own;
    }
  };

  // A few items in registers are better kept there, until an estimate shows whether the table is needed.
  template <class Input>
  GRIDFOLD_DEVICE static constexpr bool holds_back() {
    if constexpr (input_traits<Input>::is_shared) {
      return has_fast_doubles && sizeof(real) == 4;
    } else {
      return has_fast_doubles && sizeof(real) == 4 && input_traits<Input>::own_items > 16;
    }
  }

  // Every thread of the block that remains.
  GRIDFOLD_DEVICE explicit digit_table(block_workers workers) : table_(shared()), workers_(workers) {
    auto* vectors = reinterpret_cast<uint4*>(&table_);
    GRIDFOLD_NO_UNROLL
    for (unsigned k = workers.rank; k < sizeof(table) / sizeof(uint4); k += workers.count) {
      vectors[k] = {};
    }
    block_scope::sync(); // the table is zero
  }

  // This thread's state for the items of a group_input.
  template <class Group, class Input>
  GRIDFOLD_DEVICE auto fold(const group_input<Group, Input>& items) const {
    const auto folder = reducer_for<Input>();
    auto own = folder.identity();
    if constexpr (input_traits<Input>::is_shared) {
      using index = walk_index<Group>;
      // The block drains after each array of a list, or, if they are short, after each of its turns at many.
      const int64_t turns =
          detail::is_mostly_starts(items.readers(), items.input, items.count)
              ? detail::turns_for(items.readers(), items.input, items.count, items_between_drains * max_block_warps)
              : 0;
      const auto take_piece = [&](const auto& sharers, const auto& piece, int64_t first, int64_t count) {
        const auto walkers = detail::indexed_by<index>(sharers);
        const index slab = (turns > 0 ? max_block_warps + 1 : walkers.size) * items_between_drains;
        GRIDFOLD_NO_UNROLL
        for (;; first += slab, count -= slab) {
          own = detail::absorb_range(walkers, piece, folder, own, first,
                                     static_cast<index>(min_of<int64_t>(count, slab)), 0);
          if (count > slab || (is_listed<Input> && turns == 0)) drain<1>();
          if (count <= slab) break;
        }
      };
      GRIDFOLD_NO_UNROLL
      for (int64_t turn = 0; turn < max_of<int64_t>(turns, 1); ++turn) {
        detail::each_piece(items.group, detail::in_turn(items.readers(), turn, max_of<int64_t>(turns, 1)),
                           turns > 0 ? sharing::teams : sharing::scopes, items.input, items.count, take_piece);
        if (turns > 0) drain<1>();
      }
    } else {
      items.each_run([&](int, const auto& run, int64_t) { own = detail::absorb(folder, own, run, 0); });
      if constexpr (input_traits<Input>::own_items > items_between_drains) drain<1>();
    }
    return own;
  }

  // The total, from what fold() gave.
  [[nodiscard]] GRIDFOLD_DEVICE scope_total<state_t<R>> total_with(extreme_bits<real> extremes) const {
    atomicOr(&table_.seen, extremes.seen());
    drain<4>();
    auto& total = *block_scope::scratch<exact_total_buffer, state_t<R>>();
    if (workers_.rank == 0) {
      // Two rows make a word. The upper row's total is split, since shifting it whole could overflow.
      total.template assign<lying::in_memory>([&](int k) {
        const auto row = [&](int r) { return r >= 0 && r < rows ? table_.row_totals[r] : 0; };
        return row(2 * k) + ((row(2 * k + 1) & 0xffff) << 16) + (row(2 * k - 1) >> 16);
      });
      total.seen = table_.seen;
    }
    block_scope::sync(); // the total is written, and the table is free
    return {total};
  }

  // What is held is up to three floats.
  [[nodiscard]] GRIDFOLD_DEVICE scope_total<state_t<R>> total_with(state_t<holding_reducer> own) const {
    auto extremes = depositing_reducer::identity();
    GRIDFOLD_NO_UNROLL
    for (bool more = own.any; more; more = own.held != 0) {
      const float part = other_precision(own.held);
      extremes = extremes.with(depositor().deposit(part));
      own.held -= other_precision(part);
    }
    return total_with(extremes);
  }

 private:
  GRIDFOLD_DEVICE static table& shared() { return *block_scope::scratch<digit_table_buffer, table, 1>(); }
  GRIDFOLD_DEVICE static depositing_reducer depositor() { return {{}, &shared().counters[0][lane_id()]}; }

  template <class Input>
  GRIDFOLD_DEVICE static auto reducer_for() {
    if constexpr (holds_back<Input>()) {
      return holding_reducer{};
    } else {
      return depositor();
    }
  }

  // Moves the counters into the row totals. Each of the Loads that are in flight takes four registers.
  template <int Loads>
  GRIDFOLD_DEVICE void drain() const {
    block_scope::sync(); // every deposit has landed
    GRIDFOLD_NO_UNROLL
    for (unsigned row = workers_.rank; row < rows; row += workers_.count) {
      auto* counters = reinterpret_cast<int4*>(table_.counters[row]);
      int64_t sum = table_.row_totals[row];
      [[maybe_unused]] constexpr int step = Loads;
      GRIDFOLD_UNROLL_BY_STEP
      for (unsigned k = 0; k < warp_size / 4; ++k) {
        const unsigned quad = (k + row) % (warp_size / 4); // rows start at different banks
        const int4 four = counters[quad];
        counters[quad] = {};
        sum += (int64_t{four.x} + four.y) + (int64_t{four.z} + four.w);
      }
      table_.row_totals[row] = sum;
    }
    block_scope::sync(); // the totals are written, and the counters are zero
  }

  table& table_;
  block_workers workers_;
};

} // namespace gridfold::detail
