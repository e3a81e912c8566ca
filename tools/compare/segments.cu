// The segmented methods. Their kernels are slow to compile, so only the usual types and operators have them.
#include "registry.cuh"

#include <cub/device/device_segmented_reduce.cuh>
#include <support/device.cuh>

namespace compare {
namespace {

template <class T, class Op>
struct segment_methods {
  using typed = typed_job<T, Op>;

  static void add_to([[maybe_unused]] method_set& set) {
    if constexpr (gf::detail::is_one_of<cub_op<Op>, gf::sum, gf::maximum>)
      set.segmented = {{"segmented", by_segments}, {"CUB", segments_by_cub}};
  }

  static void by_segments(const job& raw) {
    const typed given{raw};
    gf::launch_segmented_reduce(gf::items(given.items(), raw.count), gf::offsets(raw.offsets, raw.segments), Op{},
                                given.out(), raw.workspace, given.options())
        .check();
  }

  static void segments_by_cub(const job& raw) {
    const typed given{raw};
    std::size_t bytes = raw.cub_scratch_bytes;
    if constexpr (std::is_same_v<cub_op<Op>, gf::sum>) {
      support::check(cub::DeviceSegmentedReduce::Sum(raw.cub_scratch, bytes, given.items(), given.out(), raw.segments,
                                                     raw.offsets, raw.offsets + 1, raw.stream),
                     "CUB");
    } else {
      support::check(cub::DeviceSegmentedReduce::Max(raw.cub_scratch, bytes, given.items(), given.out(), raw.segments,
                                                     raw.offsets, raw.offsets + 1, raw.stream),
                     "CUB");
    }
  }
};

const registration<segment_methods> entered;

} // namespace
} // namespace compare
