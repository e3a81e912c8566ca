// Where segments end within one tile of a warp's stretch.
#pragma once

#include <gridfold/arch/warp.cuh>
#include <gridfold/segments/merge_path.cuh>

namespace gridfold::detail {

// A tile's first position, and the part of it that belongs to this warp.
struct tile_window {
  int64_t tile;
  int from, to;
};

// Where the segment ends within the tile, or at.to + 1 if it does not end here.
template <class Path>
GRIDFOLD_DEVICE int end_on_path(const Path& path, const tile_window& at, int64_t segment) {
  // Unsigned, because a tile may start before item 0 and a bad offset may be the largest integer.
  const auto end = static_cast<uint64_t>(path.end(segment, at.tile + at.from, at.tile + at.to));
  return static_cast<int>(min_of<uint64_t>(end - at.tile, at.to + 1));
}

// A path of sorted keys searches for each end, which reads few keys if few segments end. If more end than a full warp
// has lanes, it is quicker to read the tile's keys once and note every end.
template <int Size>
class end_table {
 public:
  // Every lane. `first` is the open segment. False if the table is not worth filling, or the keys are not sorted.
  template <class Key>
  GRIDFOLD_DEVICE bool fill(const path_by_keys<Key>& path, const tile_window& at, int64_t first) {
    const int64_t open = at.tile + at.to < path.last ? path.key(at.tile + at.to) : path.segments;
    if (open - first <= warp_size) return false;
    __syncwarp(); // the last tile's ends are read
    if (lane_id() == 0) {
      first_ = first;
      open_ = open;
    }
    const auto entry_of = [&](int64_t key) { return static_cast<int>(clamp<int64_t>(key - first, 0, Size)); };
    int reached = 0;
    GRIDFOLD_NO_UNROLL
    for (int start = at.from; start <= at.to; start += tuning::key_batch * warp_size) {
      const auto item_of = [&](int k) { return start + k * int{warp_size} + static_cast<int>(lane_id()); };
      const auto entries = make_pack<tuning::key_batch>(
          [&](int k) { return entry_of(item_of(k) < at.to ? path.key(at.tile + item_of(k)) : open); });
      GRIDFOLD_UNROLL
      for (int k = 0; k < tuning::key_batch; ++k) {
        const int left = shuffle_up(all_lanes, entries[k], 1);
        const int before = lane_id() == 0 ? reached : left;
        if (__any_sync(all_lanes, entries[k] < before) != 0) return false;
        GRIDFOLD_NO_UNROLL
        for (int entry = before; entry < entries[k]; ++entry) {
          ends_[entry] = static_cast<unsigned short>(item_of(k));
        }
        reached = shuffle(all_lanes, entries[k], warp_size - 1);
      }
    }
    __syncwarp(); // the table is written
    return true;
  }

  // As end_on_path.
  template <class Key>
  [[nodiscard]] GRIDFOLD_DEVICE int end(const path_by_keys<Key>& path, const tile_window& at, int64_t segment) const {
    if (segment >= open_) return at.to + 1;
    if (GRIDFOLD_UNLIKELY(segment - first_ >= Size)) return end_on_path(path, at, segment); // past many empty ones
    return ends_[segment - first_];
  }

 private:
  int64_t first_; // the segment of the first entry
  int64_t open_;  // the first that does not end in the tile
  unsigned short ends_[Size];
};

} // namespace gridfold::detail
