// Runs one case through each host launcher, at a few shapes.
#pragma once

#include "segmentations.cuh"

namespace test {

template <class Case>
void check_array_launcher() {
  const gf::workspace ws;
  uint64_t seed = 0;
  for (const int count : {0, 1, 33, 5000, 70001, rounds(1 << 20)}) {
    for (const auto& items : inputs_for<Case>(count, ++seed)) {
      const guarded in(items);
      each_method<false>([&](auto method) {
        for (const auto& options : {gf::launch_options{}, gf::launch_options{}.blocks(7)}) {
          const guarded<result_of<Case>> out(1);
          ASSERT_OK(gf::launch_reduce<method.value>(gf::items(in.data(), count), Case::op(), out.data(), ws, options));
          ASSERT_TRUE(check_slice<Case>(out.read()[0], items, 0, count)) << count << " items";
        }
      });
    }
  }
}

template <class Case>
void check_columns(gf::workspace_ref ws) {
  uint64_t seed = 0;
  for (const auto& [rows, columns] :
       {std::pair{0, 5}, {5, 0}, {1, 1}, {100000, 1}, {30011, 3}, {4000, 65}, {301, 300}, {3, 70001}, {40, 5000}}) {
    SCOPED_TRACE(testing::Message() << rows << " x " << columns);
    const int pitch = columns + static_cast<int>(++seed % 2) * 3;
    for (const auto& items : inputs_for<Case>(static_cast<std::size_t>(rows) * pitch, seed)) {
      const guarded in(items);
      // The emulated card is too small for the totals to be collected in two steps, unless it is asked for more blocks.
      const auto narrow = is_emulated ? gf::launch_options{}.blocks(40) : gf::launch_options{}.max_blocks(9);
      for (const auto& options : {gf::launch_options{}, gf::launch_options(narrow).threads(50)}) {
        const guarded<result_of<Case>> out(columns);
        ASSERT_OK(
            gf::launch_column_reduce(gf::matrix(in.data(), rows, columns, pitch), Case::op(), out.data(), ws, options));
        const auto results = out.read();
        for (int column = 0; column < columns; ++column) {
          maybe_items<typename Case::item> own;
          for (int row = 0; row < rows; ++row) own.emplace_back(items[row * pitch + column]);
          ASSERT_TRUE(Case::check(results[column], own)) << "in column " << column;
        }
      }
    }
  }
}

template <class Case>
void check_launchers() {
  const gf::workspace ws;
  const auto by_segments = [&](const auto& range, const auto& segments, auto out, uint64_t) {
    ASSERT_OK(gf::launch_segmented_reduce(range, segments, Case::op(), out, ws));
  };
  check_array_launcher<Case>();
  check_offsets<Case>(by_segments);
  check_offsets<Case>(by_segments, long_segmentations());
  check_spans<Case>(by_segments);
  check_columns<Case>(ws);
}

} // namespace test
