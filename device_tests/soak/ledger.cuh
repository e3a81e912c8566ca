// One stream's record of a round: the calls made, the results promised and delivered, and the first wrong one.
#pragma once

#include <gridfold/gridfold.cuh>

#include <cstdint>
#include <iterator>
#include <string>

namespace soak {

namespace gf = gridfold;
namespace cg = cooperative_groups;
using std::int64_t;
using std::uint64_t;

enum class verb : unsigned char {
  all_reduce,
  other_inputs,
  reduce,
  start_all_reduce,
  across,
  single_pass_reduce,
  atomic_reduce,
  held,
  store,
  top_k,
  selection,
  segmented_reduce,
  planned_reduce,
  matrix_segments,
  reduce_by_key,
  launch_persistent,
  launch_reduce,
  launch_atomic_reduce,
  launch_segmented_reduce,
  launch_planned_reduce,
  launch_matrix_segments,
  launch_column_reduce,
  launch_reduce_by_key,
  segment_plan,
  check_segments,
  launch_all_reduce,
  launch_child_reduce,
  concurrent_request,
  launch_child_segmented_reduce,
  count
};
inline constexpr int verb_count = static_cast<int>(verb::count);

struct verb_words {
  const char* name;
  const char* shape; // what the numbers of its shape mean
};
inline constexpr const char* segments_shape = "form, segments, items, fixed length";
inline constexpr verb_words words[] = {
    {"all_reduce", "case, threads, items, extra arguments"},
    {"all_reduce of each, of a matrix's items and of arrays", "case, threads, rows, columns"},
    {"reduce", "threads, items"},
    {"start_all_reduce", "case, relaxed"},
    {"reduce_across and all_reduce_across", "case, blocks, length"},
    {"single_pass_reduce", "case, items, threads that stay in a block"},
    {"atomic_reduce", "threads, items, first item"},
    {"load and held items", "threads, items, first item, first place"},
    {"store", "threads, items, first item, first place"},
    {"top_k", "held, items, k, stride"},
    {"select, quantile and select_weighted", "case, items, place, stride"},
    {"segmented_reduce", segments_shape},
    {"segmented_reduce with a plan", segments_shape},
    {"segmented_reduce of a matrix", "form, segments, rows, columns"},
    {"reduce_by_key", "items, keys"},
    {"plan_persistent and launch_persistent", "blocks, threads"},
    {"launch_reduce", "items, method, floats"},
    {"launch_reduce by atomics", "items, method, floats"},
    {"launch_segmented_reduce", segments_shape},
    {"launch_segmented_reduce with a plan", segments_shape},
    {"launch_segmented_reduce of a matrix", "form, segments, rows, columns"},
    {"launch_column_reduce", "rows, columns, pitch, in order"},
    {"launch_reduce_by_key", "items, keys"},
    {"segment_plan", segments_shape},
    {"check_segments", segments_shape},
    {"launch_all_reduce", "items, in order"},
    {"launch_child_reduce", "items, callers, links"},
    {"launch_child_reduce, concurrent", "items, callers, levels"},
    {"launch_child_segmented_reduce", "segments, items, callers"},
};
static_assert(std::size(words) == verb_count);

enum class level : unsigned char { host, warp, tile_or_warp_group, block, cluster, grid };
template <class Group, class Traits = gf::detail::group_traits<Group>>
inline constexpr level level_of = Traits::within_warp         ? level::warp
                                  : !Traits::has_whole_blocks ? level::tile_or_warp_group
                                  : !Traits::spans_blocks     ? level::block
                                  : Traits::is_grid           ? level::grid
                                                              : level::cluster;
inline constexpr level on_host = level::host;
inline constexpr const char* level_names[] = {"the host", "a warp",    "a tile or warp group",
                                              "a block",  "a cluster", "a grid"};
static_assert(std::size(level_names) == static_cast<int>(level::grid) + 1);

struct description {
  verb what;
  level group;
  int step; // of its kernel, or for a launcher of its round
  int shape[4];
};

struct wrong_result {
  description of;
  int64_t index; // the segment, key, column, rank or place, if it has one
  unsigned block, blocks, thread, threads;
};

struct tally {
  unsigned calls[verb_count];
  unsigned promised[verb_count]; // the times that `out` must run
};

struct ledger {
  static constexpr int lanes = 32;

  tally made;
  unsigned delivered[verb_count][lanes]; // a counter for each lane, so that a warp's atomics do not collide
  unsigned wrong;
  wrong_result first_wrong;
};

// One call of a verb or launcher, against which its results are checked.
struct call {
  ledger* book;
  description about;

  __device__ void check(bool right, int64_t index = -1) const {
    if (!right && atomicAdd(&book->wrong, 1) == 0)
      book->first_wrong = {about, index, blockIdx.x, gridDim.x, threadIdx.x, blockDim.x};
  }

  // For `out`, whose runs are counted.
  __device__ void deliver(bool right, int64_t index = -1) const {
    atomicAdd(&book->delivered[static_cast<int>(about.what)][threadIdx.x % ledger::lanes], 1);
    check(right, index);
  }
};

inline std::string to_string(const description& about) {
  const verb_words& said = words[static_cast<int>(about.what)];
  std::string text = std::string(said.name) + " on " + level_names[static_cast<int>(about.group)] + ", step " +
                     std::to_string(about.step) + ", shape (" + said.shape + ") =";
  for (const int number : about.shape) text += " " + std::to_string(number);
  return text;
}

// What went wrong in a round, or nothing. The host counted `launched`, and the GPU ran that work `runs` times.
inline std::string audit(const ledger& book, const tally& launched, unsigned runs) {
  using std::to_string;
  std::string text;
  if (const wrong_result& first = book.first_wrong; book.wrong > 0) {
    text = "\n  " + to_string(book.wrong) + " wrong results. The first: " + soak::to_string(first.of) + ", index " +
           to_string(first.index) + ", in thread " + to_string(first.thread) + " of " + to_string(first.threads) +
           ", block " + to_string(first.block) + " of " + to_string(first.blocks);
  }
  for (int k = 0; k < verb_count; ++k) {
    const unsigned promised = book.made.promised[k] + runs * launched.promised[k];
    unsigned delivered = 0;
    for (const unsigned part : book.delivered[k]) delivered += part;
    if (delivered == promised) continue;
    text +=
        std::string("\n  ") + words[k].name + " gave " + to_string(delivered) + " results, not " + to_string(promised);
  }
  return text;
}

} // namespace soak
