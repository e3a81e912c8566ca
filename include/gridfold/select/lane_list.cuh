// The k largest keys among the lanes of a tile, in registers. Lane r ends with the key of rank r.
#pragma once

#include <gridfold/group/warp_fold.cuh>
#include <gridfold/select/contenders.cuh>

namespace gridfold::detail {

// It keeps a threshold that k of them are known to reach, and inserts only those that reach it
// too. When many lanes pass it at once, it first rises to about the k-th largest of the lanes' own bests.
template <class R, class Lanes>
class lane_list {
  using key = typename ranking<R>::key;
  static constexpr int width = Lanes::fixed_size;

 public:
  GRIDFOLD_DEVICE explicit lane_list(unsigned k) : k_(k) {}

  template <class Contenders>
  GRIDFOLD_DEVICE void offer(const Contenders& items) {
    const unsigned mask = Lanes::mask();
    key rest = items.assured();
    if (too_many_pass(__popc(__ballot_sync(mask, !is_below(rest, threshold_))), width, k_)) {
      key best{};
      GRIDFOLD_NO_UNROLL
      for (unsigned round = 0; round < k_; ++round) {
        best = detail::warp_fold(Lanes{}, typename radix_keys<R>::reducer{}, rest);
        rest = select(is_below(rest, best), rest, key{});
      }
      threshold_ = larger_of(threshold_, best);
    }

    GRIDFOLD_NO_UNROLL
    for (uint32_t pending = items.reaching(threshold_); __any_sync(mask, pending != 0) != 0;) {
      const key next = select(pending != 0, items.key_at(lowest_bit(pending)), key{});
      pending &= pending - 1;
      GRIDFOLD_NO_UNROLL
      for (unsigned lanes = __ballot_sync(mask, !is_below(next, threshold_)); lanes != 0;) {
        const unsigned lane = highest_bit(lanes);
        insert(shuffle(mask, next, lane));
        lanes ^= 1U << lane;
      }
      threshold_ = larger_of(threshold_, shuffle(mask, own_, k_ - 1, width));
    }
  }

  [[nodiscard]] GRIDFOLD_DEVICE key own() const { return own_; }

 private:
  GRIDFOLD_DEVICE void insert(const key& added) {
    const key above = shuffle_up(Lanes::mask(), own_, 1, width);
    const key moving = select(all_of(Lanes::rank() > 0, is_below(above, added)), above, added);
    own_ = select(is_below(own_, added), moving, own_);
  }

  unsigned k_;
  key threshold_{{1}}; // the lowest key of an item
  key own_{};
};

} // namespace gridfold::detail
