// How a worker reads its stretch: the bounds of a batch of segments at a time, one in each lane, with the arrays on
// their way to L2 ahead of it. Its own loads are too few and too short to keep DRAM busy.
#pragma once

#include <gridfold/input/reader.cuh>
#include <gridfold/segments/workers.cuh>

namespace gridfold::detail {

// Every lane of a warp: asks L2 for `count` items from `first`, of each array of the source: up to 4096 bytes.
template <class Source>
GRIDFOLD_DEVICE void prefetch_items(const Source& source, int64_t first, unsigned count) {
  detail::each_source(source, [&]([[maybe_unused]] const auto& array) {
    if constexpr (is_pointer_source<cuda::std::decay_t<decltype(array)>>) {
      const unsigned offset = lane_id() * 128; // a line each
      if (offset < count * sizeof *array.first) prefetch(reinterpret_cast<const char*>(array.first + first) + offset);
    }
  });
}

// Stays ahead of a warp that reads a source in order.
template <class Source>
class read_ahead {
 public:
  // Every lane. The warp is about to read from `position`, and will stop at `end`.
  template <class Index>
  GRIDFOLD_DEVICE void at(const Source& source, Index position, Index end, unsigned bytes) {
    const unsigned distance = bytes / max_of<size_t>(run_source<Source>::item_bytes, 1);
    const unsigned lead = requested_ - static_cast<unsigned>(position);
    if (lead >= distance && lead <= 4 * distance) return;
    requested_ = static_cast<unsigned>(position) + 2 * distance;
    const unsigned skipped = lead < distance ? lead : 0;
    const auto room = static_cast<unsigned>(position < end ? min_of<Index>(end - position, 2 * distance) : 0);
    if (skipped < room) detail::prefetch_items(source, position + skipped, room - skipped);
  }

 private:
  unsigned requested_ = 0; // the low bits of the first position that has not been
};

// Segments whose bounds are in a list. request(lanes, first, count) gives each of the first `count` lanes those of
// segment first + rank. Batches are requested in order. `more_follow` tells that the worker will come to the batch that
// lies read_ahead_segments further.
template <class Segments>
class segment_batches {
 public:
  GRIDFOLD_DEVICE segment_batches(const Segments& segments, const path_stretch&) : list_(segments) {}

  template <class Lanes>
  GRIDFOLD_DEVICE auto request(const Lanes& lanes, int64_t first, int count, bool more_follow = false) const {
    decltype(detail::bounds_of(list_, first)) bounds{};
    const int64_t segment = first + lanes.rank();
    if (static_cast<int>(lanes.rank()) < count) bounds = detail::bounds_of(list_, segment);
    if (more_follow) {
      const int64_t later = segment + tuning::read_ahead_segments;
      detail::each_array(list_, [&]([[maybe_unused]] const auto& array) {
        if constexpr (is_pointer_source<cuda::std::decay_t<decltype(array)>>) prefetch(array.first + later);
      });
      if constexpr (is_planned<Segments>) {
        prefetch(list_.ends + later * list_.words);
        if (list_.has_lengths) prefetch(list_.starts + later * list_.words);
      }
    }
    return bounds;
  }

 private:
  const Segments& list_;
};

// Each lane searches the keys for its segment's end, so most keys of long segments are never read.
template <class Keys>
class segment_batches<key_segments<Keys>> {
 public:
  GRIDFOLD_DEVICE segment_batches(const key_segments<Keys>& segments, const path_stretch& stretch)
      : keys_(segments.keys), item_(stretch.from.item), last_(max_of(stretch.to.item, stretch.from.item)) {}

  template <class Lanes>
  GRIDFOLD_DEVICE segment_bounds<int64_t, int64_t> request(const Lanes& lanes, int64_t first, int count, bool = false) {
    if (count <= 0) return {};
    if (Lanes::fixed_size == warp_size && step_ <= tuning::max_dense_key_step)
      ahead_.at(keys_, item_, last_, tuning::read_ahead_bytes);
    const int64_t left = last_ - item_;
    // How far the key of the last of so many items lies past `first`.
    const auto distance = [&](int64_t items) {
      if (items > left) return count;
      return static_cast<int>(
          min_of<uint64_t>(wrapping_add(detail::integer_at(keys_, item_ + items - 1), -first), count));
    };
    // The lanes share out a window, which starts as wide as the last batch needed.
    int probe = 0;
    GRIDFOLD_NO_UNROLL
    for (;; step_ *= 2) {
      probe = distance(step_ * (lanes.rank() + 1));
      if (lanes.from(probe, lanes.size() - 1) == count) break;
    }
    const int own_segment = min_of<int>(lanes.rank(), count - 1);
    int64_t reach = step_ * lanes.first_above(probe, own_segment);
    GRIDFOLD_NO_UNROLL
    for (int64_t step = step_ / 2; step > 0; step /= 2) {
      if (distance(reach + step) <= own_segment) reach += step;
    }
    const int64_t before = lanes.from(reach, lanes.rank() - 1);
    const int64_t all = lanes.from(reach, lanes.size() - 1);
    const segment_bounds<int64_t, int64_t> own{item_ + (lanes.rank() == 0 ? 0 : before), item_ + reach};
    item_ += all;
    step_ = int64_t{1} << bit_width(all / lanes.size());
    return own;
  }

 private:
  const Keys& keys_;
  int64_t item_, last_;
  int64_t step_ = 4; // the items between two lanes' probes: a power of two
  read_ahead<Keys> ahead_;
};

} // namespace gridfold::detail
