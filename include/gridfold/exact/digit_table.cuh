// A block's exact sum, made in shared memory.
//
// Each item is cut into 16-bit digits, which go by native 32-bit atomics into a table with a row for each digit and
// a column for each lane. So there are no bank conflicts, nothing waits for an add, the cost does not depend on the
// exponents, and the table's size does not depend on the scope's.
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
  static constexpr int64_t adds_per_counter = int64_t{1} << 15;
  static constexpr int64_t items_above_share = 128;

  struct table {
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

    // Multiplying shifts and signs the significand at once, on a unit that the other steps leave idle.
    [[nodiscard]] GRIDFOLD_DEVICE state lift(const typename R::item& item, int64_t) const {
      const float_parts<real> number(widen(item));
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
      return state::of(widen(item));
    }
  };

  // Every thread of the block that remains.
  GRIDFOLD_DEVICE explicit digit_table(block_workers workers)
      : table_(*block_scope::scratch<digit_table_buffer, table, 1>()), workers_(workers) {
    auto* words = reinterpret_cast<uint32_t*>(&table_);
    GRIDFOLD_NO_UNROLL
    for (unsigned k = workers.rank; k < word_count<table>; k += workers.count) {
      words[k] = 0;
    }
    block_scope::sync(); // the table is zero
  }

  [[nodiscard]] GRIDFOLD_DEVICE depositing_reducer depositor() const { return {{}, &table_.counters[0][lane_id()]}; }

  // The total, once this thread has deposited its last item. Each may have deposited up to 1024 since the last drain.
  [[nodiscard]] GRIDFOLD_DEVICE scope_total<state_t<R>> total_with(extreme_bits<real> extremes) const {
    atomicOr(&table_.seen, extremes.seen());
    drain();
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

  template <class Lanes, class Range>
  [[nodiscard]] GRIDFOLD_DEVICE scope_total<state_t<R>> total_of_range(const readers<Lanes>& group, const Range& range,
                                                                       int64_t count) const {
    auto extremes = extreme_bits<real>::none();
    bool fresh = true;
    detail::each_piece<sharing::scopes>(
        group, range, count, [&](const readers<Lanes>& sharers, const auto& piece, int64_t first, int64_t items) {
          const int64_t slab =
              sharers.size * (static_cast<unsigned>(adds_per_counter) / warp_count(block_scope{}) - items_above_share);
          GRIDFOLD_NO_UNROLL
          for (int64_t done = 0; done < items; done += slab, fresh = false) {
            if (!fresh) drain();
            extremes = extremes.with(
                detail::fold_range(sharers, piece, depositor(), first + done, min_of(slab, items - done)));
          }
        });
    return total_with(extremes);
  }

 private:
  // Moves the counters into the row totals.
  GRIDFOLD_DEVICE void drain() const {
    block_scope::sync(); // every deposit has landed
    GRIDFOLD_NO_UNROLL
    for (unsigned row = workers_.rank; row < rows; row += workers_.count) {
      auto* counters = reinterpret_cast<int4*>(table_.counters[row]);
      int64_t sum = table_.row_totals[row];
      GRIDFOLD_UNROLL_BY_4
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
