// Counts a range over a list of arrays. The warps of a scope share a long list, and keep the sums of its parts in
// shared memory, so that each can then find its place without reading the rest.
#pragma once

#include <gridfold/group/traits.cuh>
#include <gridfold/input/list_cursor.cuh>
#include <gridfold/input/tuning.cuh>

namespace gridfold::detail {

struct list_parts_buffer;

// They hold what listed_count() last left there.
template <class Group>
GRIDFOLD_DEVICE list_parts parts_of_list([[maybe_unused]] const Group& group, [[maybe_unused]] int arrays) {
  using traits = group_traits<Group>;
  if constexpr (traits::counts_in_scope) {
    constexpr int most =
        tuning::max_list_parts * (traits::tile_warps > 0 ? traits::tile_warps : max_block_warps) / int{max_block_warps};
    if (arrays > 1 << tuning::min_list_part_log2) {
      return {traits::scope(group).template scratch<list_parts_buffer, int64_t, most>(),
              max_of(bit_width((arrays - 1) / most), +tuning::min_list_part_log2)};
    }
  }
  return {};
}

// The lanes add up the counts of the arrays from `first` up to `end`. The sum is negative if any count is, or if zipped
// lists differ in one.
template <class Lanes, class Count>
GRIDFOLD_DEVICE int64_t sum_of_list(const Lanes& lanes, const Count& count, int first, int end) {
  constexpr int batch = tuning::counts_in_flight;
  const auto step = static_cast<int>(lanes.size());
  const auto list = detail::first_list(count);
  int64_t total = 0;
  bool is_bad = false;
  GRIDFOLD_NO_UNROLL
  for (int start = first + static_cast<int>(lanes.rank()); start < end; start += batch * step) {
    const auto load = [&](const auto& from) {
      return make_pack<batch>([&](int k) { return start + k * step < end ? from.counts[start + k * step] : 0; });
    };
    const auto counts = load(list);
    GRIDFOLD_UNROLL
    for (int k = 0; k < batch; ++k) {
      is_bad |= static_cast<int64_t>(counts[k]) < 0;
      total += static_cast<int64_t>(counts[k]);
    }
    if constexpr (!cuda::std::is_same_v<Count, cuda::std::remove_const_t<decltype(list)>>) {
      detail::each_count(count, [&]([[maybe_unused]] const auto& other) {
        if constexpr (has_list<cuda::std::decay_t<decltype(other)>>) {
          if (static_cast<const void*>(other.counts) == list.counts && sizeof *other.counts == sizeof *list.counts)
            return;
          const auto others = load(other);
          GRIDFOLD_UNROLL
          for (int k = 0; k < batch; ++k) is_bad |= static_cast<int64_t>(others[k]) != static_cast<int64_t>(counts[k]);
        }
      });
    }
  }
  total = sum_of_counts(lanes, total);
  return __any_sync(lanes.mask(), is_bad) != 0 ? -1 : total;
}

// Every thread of the group. The count is negative if any array's is, or if zipped lists are not cut alike.
template <class Group, class Range>
GRIDFOLD_DEVICE int64_t listed_count(const Group& group, const Range& range) {
  const auto own = group_traits<Group>::readers(group);
  const int arrays = detail::first_list(range.count).arrays;
  bool are_alike = arrays >= 0;
  detail::each_count(range.count, [&]([[maybe_unused]] const auto& other) {
    if constexpr (has_list<cuda::std::decay_t<decltype(other)>>) are_alike &= other.arrays == arrays;
  });
  if (!are_alike) return -1;
  const list_parts parts = detail::parts_of_list(group, arrays);
  const int size = parts.sums != nullptr ? 1 << parts.size_log2 : arrays;
  const int count = parts.sums != nullptr ? ((arrays - 1) >> parts.size_log2) + 1 : 1;
  const auto sync = [&] {
    if constexpr (group_traits<Group>::counts_in_scope) group_traits<Group>::scope(group).sync();
  };

  int64_t total = 0;
  if (parts.sums != nullptr) sync(); // the last call is done with the sums
  GRIDFOLD_NO_UNROLL
  for (int part = parts.sums != nullptr ? own.scope_rank / int{warp_size} : 0; part < count;
       part += divide_up<int>(own.scope_size, warp_size)) {
    total = detail::sum_of_list(own.lanes, range.count, part * size, min_of(part * size + size, arrays));
    if (parts.sums != nullptr && own.lanes.rank() == 0) parts.sums[part] = total;
  }
  if (parts.sums != nullptr) {
    sync(); // the sums are written
    total = detail::sum_of_list(own.lanes, listed_counts<int64_t>{parts.sums, count}, 0, count);
  }
  return detail::read_count(range.count, [&](const auto&) { return total; });
}

// As by_position(), once the group has counted the input.
template <class Group, class Input>
GRIDFOLD_DEVICE decltype(auto) with_cursor([[maybe_unused]] const Group& group, const Input& input,
                                           list_cursor& cursor) {
  list_parts parts;
  if constexpr (is_listed<Input>) parts = detail::parts_of_list(group, detail::first_list(input.count).arrays);
  return detail::by_position(input, parts, cursor);
}

} // namespace gridfold::detail
