// What every call of a round is given. The items are 0, 1, 2, ..., so every result has a closed form.
#pragma once

#include "ledger.cuh"

#include <support/random.hpp>

namespace soak {

inline constexpr int max_items = 1 << 18;
inline constexpr int max_first_item = 7; // a call may start this far into the items, to vary their alignment
inline constexpr int places_per_thread = 8;

// Threads that hold equal dice, and throw them alike, make the same choices.
struct dice {
  uint64_t state;

  __host__ __device__ uint64_t next() { return state = support::hash(state); }
  __host__ __device__ int below(int sides) { return static_cast<int>(static_cast<unsigned>(next() >> 32) % sides); }
  __host__ __device__ int from_one_to(int most) { return 1 + below(most); }
  __host__ __device__ bool heads() { return below(2) == 0; }

  // From 0 to `most`, and then halved fewer than `halvings` times, so that small numbers are common.
  __host__ __device__ int skewed(int most, int halvings) {
    const int whole = below(most + 1);
    return whole >> below(halvings);
  }
};

// Consecutive items join into one run. Any lost, repeated or reordered item spoils its start.
struct run_of {
  int first, last;

  [[nodiscard]] __device__ bool covers(int start, int count) const {
    return count == 0 ? first == 0 && last == -1 : first == start && last == start + count - 1;
  }
};
struct join_runs {
  __host__ __device__ run_of operator()(run_of a, run_of b) const {
    return {a.last + 1 == b.first ? a.first : -99, b.last};
  }
};
struct as_run {
  __host__ __device__ run_of operator()(int i) const { return {i, i}; }
};
__host__ __device__ inline auto in_order() { return gf::with_identity(join_runs{}, run_of{0, -1}); }

// Whether `total` is the wrapped sum of the items from `first` up to `end`.
__device__ inline bool is_sum_between(int total, int64_t first, int64_t end) {
  return static_cast<unsigned>(total) == static_cast<unsigned>((first + end - 1) * (end - first) / 2);
}

// A launcher's `out`, for the sum or the run of the first items.
struct check_total {
  call c;
  int items;

  __device__ void operator()(int total) const { c.deliver(is_sum_between(total, 0, items)); }
  __device__ void operator()(run_of all) const { c.deliver(all.covers(0, items)); }
};

// For a launcher's map, which is the only way into its kernel: stalls at a few of the items.
__host__ __device__ inline void lag_at([[maybe_unused]] int item, [[maybe_unused]] uint64_t seed) {
#ifdef __CUDA_ARCH__
  if (support::hash(item, seed) % 8192 == 0) __nanosleep(3000);
#endif
}

enum class form : unsigned char { offsets, spans, sorted_keys, fixed_length };

// The three arrays describe the same segments. Those of a fixed length use none of them.
struct segmentation {
  const int* offsets;
  const int* lengths;
  const int* keys;
  int segments, items;
  form given_as;
  int length;

  [[nodiscard]] __host__ __device__ segmentation as(form other) const {
    return {offsets, lengths, keys, segments, items, other, 0};
  }
  [[nodiscard]] __host__ __device__ static segmentation fixed(int items, int length) {
    return {nullptr, nullptr, nullptr, (items + length - 1) / length, items, form::fixed_length, length};
  }
  [[nodiscard]] __device__ int64_t start_of(int64_t s) const {
    return given_as == form::fixed_length ? min(s * length, int64_t{items}) : offsets[s];
  }
};

struct job {
  const int* items;
  segmentation parts;
  segmentation planned; // what `plan` was made from
  gf::segment_plan_ref plan;
  int* places; // places_per_thread for each thread of the grid
  ledger* book;
  gf::workspace_ref ws;
  uint64_t seed;
  int step;

  // Gives the dice of a kernel's step, which are the same in every thread.
  __device__ dice start_step(int number) {
    step = number;
    lag(0);
    return {support::hash(number, seed)};
  }

  // Stalls a few warps.
  __device__ void lag(int salt) const {
    if (support::hash(blockIdx.x * 32 + threadIdx.x / 32, seed + 4 * step + salt) % 40 == 0) __nanosleep(3000);
  }

  // Every thread of the group, before a call whose `out` must run `results` times.
  template <class Group>
  __device__ call begin(const Group& group, verb what, int results, int a, int b = 0, int c = 0, int d = 0) const {
    if (group.thread_rank() == 0) {
      if (blockIdx.x == 0) atomicAdd(&book->made.calls[static_cast<int>(what)], 1);
      if (results > 0) atomicAdd(&book->made.promised[static_cast<int>(what)], results);
    }
    return {book, {what, level_of<Group>, step, {a, b, c, d}}};
  }
};

template <class Group>
__device__ int rank_in(const Group& group) {
  return static_cast<int>(group.thread_rank());
}

template <class Group>
__device__ int size_of(const Group& group) {
  return static_cast<int>(group.num_threads());
}

} // namespace soak
