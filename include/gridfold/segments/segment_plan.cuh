// segment_plan: checks segments once, and keeps cuts of their merge path, so that later calls need no search.
#pragma once

#include <gridfold/segments/check_segments.cuh>

namespace gridfold {
namespace detail {

// What the host learns of the segments. It starts with every bit set.
struct alignas(16) plan_findings {
  unsigned long long first_bad;
  int64_t steps;
  int none_is_split;
  int none_is_long;
};

// The bytes of a source's integers, if a plan can read them where they are, and otherwise zero.
template <class Source>
inline constexpr size_t borrowed_bytes = 0;
template <class T>
inline constexpr size_t borrowed_bytes<pointer_source<T>> = sizeof(T) == 4 || sizeof(T) == 8 ? sizeof(T) : 0;

// The making of a plan, in one allocation: the findings, the cuts, the sums of spans, and the segments' bounds unless
// the caller's arrays will do. Sorted keys become offsets.
template <class Segments>
struct plan_study {
  static constexpr int threads = 256;
  static constexpr unsigned parts = threads / warp_size;

  Segments segments;
  planned_segments plan;
  unsigned shares = 0;
  int64_t longest_even = 0;
  plan_findings* findings = nullptr;
  int64_t* sums = nullptr;
  uint32_t* bounds = nullptr;

  plan_study(const Segments& described, int64_t items, int64_t hint) : segments(described) {
    const int64_t steps = detail::expected_steps(segments, items, hint);
    const int64_t tiles =
        min_of(steps / tuning::min_tile_steps, tuning::ample_tiles + steps / tuning::steps_per_further_tile);
    plan.count = detail::segment_count(segments, items);
    plan.items = items;
    plan.tiles = static_cast<unsigned>(clamp<int64_t>(tiles, 1, tuning::max_tiles));
    plan.words = borrowed() == 8 || (borrowed() == 0 && items >> 32 != 0) ? 2 : 1;
    plan.wide = plan.words == 2 && items >> 32 != 0;
    longest_even = min_of(tuning::max_even_ratio * steps / max_of<int64_t>(plan.count, 1), tuning::max_even_length);
    plan.has_lengths = is_spans<Segments>;
    if (is_spans<Segments>)
      shares =
          static_cast<unsigned>(clamp<int64_t>(plan.count / (threads * tuning::span_batch), 1, span_sums::max_shares));
  }

  [[nodiscard]] size_t bytes() const { return bounds_place() + copied_bounds() * integer_bytes(); }

  void lay_over(char* memory) {
    findings = reinterpret_cast<plan_findings*>(memory);
    plan.cuts = reinterpret_cast<stored_cut*>(findings + 1);
    sums = reinterpret_cast<int64_t*>(memory + sums_place());
    plan.starts = bounds = reinterpret_cast<uint32_t*>(memory + bounds_place());
    if constexpr (borrowed() != 0 && is_offsets<Segments>) plan.starts = words_at(segments.offsets);
    plan.ends = plan.starts + (is_spans<Segments> ? plan.count : 1) * plan.words;
    if constexpr (borrowed() != 0 && is_spans<Segments>) {
      plan.starts = words_at(segments.starts);
      plan.ends = words_at(segments.lengths);
    }
  }

  // The first kernel, for spans alone. It has a block for each share.
  GRIDFOLD_DEVICE void sum_shares() const { path().sum_share(warp_worker{}, threadIdx.x / warp_size, blockIdx.x); }

  GRIDFOLD_DEVICE void check_and_cut() const {
    const int64_t rank = int64_t{blockIdx.x} * threads + threadIdx.x, size = int64_t{gridDim.x} * threads;
    auto own_path = path();
    own_path.grain = 1;
    if constexpr (is_spans<Segments>) own_path.measure(warp_worker{});
    if (rank == 0) findings->steps = own_path.length();
    for (int64_t tile = rank / half_warp::size(); tile <= plan.tiles; tile += size / half_warp::size()) {
      const path_cut cut = detail::cut_before_share(half_warp{}, own_path, own_path.length(), tile, plan.tiles);
      if (half_warp::rank() != 0) continue;
      const_cast<stored_cut*>(plan.cuts)[tile] = stored(cut);
      if (cut.offset >= tuning::cut_items) findings->none_is_split = 0;
    }

    if constexpr (!is_fixed<Segments>) {
      int64_t bad = no_bad_entry;
      bool any_long = false;
      GRIDFOLD_UNROLL_BY_4
      for (int64_t k = rank; k < segment_rules<Segments>::entries(segments, plan.items); k += size) {
        bad = min_of(bad, bad_entry<Segments>{segments, plan.items}(k));
        any_long |= shows_a_long_one(k);
      }
      if (bad != no_bad_entry) atomicMin(&findings->first_bad, bad);
      if (any_long) findings->none_is_long = 0;
    }

    for (int64_t k = rank; k < static_cast<int64_t>(copied_bounds()); k += size) {
      const int64_t bound = bound_at(own_path, k);
      bounds[k * plan.words] = static_cast<uint32_t>(bound);
      if (plan.words == 2) bounds[2 * k + 1] = static_cast<uint32_t>(bound >> 32);
    }
  }

  fault conclude(const plan_findings& found, planned_segments& finished) const {
    if constexpr (!is_fixed<Segments>) {
      if (const auto bad = static_cast<int64_t>(found.first_bad); bad >= 0) return bad_entry_fault<Segments>(bad);
    }
    finished = plan;
    finished.steps = found.steps;
    finished.splits = found.none_is_split == 0;
    finished.even = found.none_is_long != 0;
    if constexpr (is_fixed<Segments>) finished.even = segments.length <= longest_even;
    if (finished.even && plan.count > 0)
      finished.mean_length = static_cast<int>(divide_up(found.steps, plan.count) - tuning::end_steps);
    return {};
  }

  // The threads that check_and_cut() can use.
  [[nodiscard]] int64_t most_threads() const {
    return largest_of<int64_t>(int64_t{plan.tiles + 1} * (warp_size / 2), plan.count,
                               is_keys<Segments> ? plan.items / 4 : 0);
  }

 private:
  GRIDFOLD_HOST_DEVICE static constexpr size_t borrowed() {
    if constexpr (is_offsets<Segments>) {
      return borrowed_bytes<decltype(Segments::offsets)>;
    } else if constexpr (is_spans<Segments>) {
      constexpr size_t starts = borrowed_bytes<decltype(Segments::starts)>;
      return starts == borrowed_bytes<decltype(Segments::lengths)> ? starts : 0;
    } else {
      return 0;
    }
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE size_t copied_bounds() const {
    return borrowed() != 0 || plan.count == 0 ? 0 : is_spans<Segments> ? 2 * plan.count : plan.count + 1;
  }
  [[nodiscard]] size_t integer_bytes() const { return plan.words * sizeof(uint32_t); }
  [[nodiscard]] size_t sums_place() const { return sizeof(plan_findings) + (plan.tiles + 1) * sizeof(stored_cut); }
  [[nodiscard]] size_t bounds_place() const { return sums_place() + span_sums::size(parts, shares) * sizeof(int64_t); }

  GRIDFOLD_DEVICE auto path() const {
    auto made = detail::merge_path_of(segments, plan.items);
    if constexpr (is_spans<Segments>) made.sums = span_sums::at(sums, parts, shares);
    return made;
  }

  template <class T>
  static const uint32_t* words_at(const pointer_source<T>& source) {
    return reinterpret_cast<const uint32_t*>(source.first);
  }

  // Whether entry k belongs to a segment that is too long to be even.
  [[nodiscard]] GRIDFOLD_DEVICE bool shows_a_long_one(int64_t k) const {
    if constexpr (is_keys<Segments>) {
      return k >= longest_even && segments.keys(k) == segments.keys(k - longest_even);
    } else {
      return k < plan.count && detail::extent_of(segments, k, plan.items).length > longest_even;
    }
  }

  // Offset k; or the starts of spans, and then their lengths.
  template <class Path>
  [[nodiscard]] GRIDFOLD_DEVICE int64_t bound_at([[maybe_unused]] const Path& own_path, int64_t k) const {
    if constexpr (is_spans<Segments>) {
      return k < plan.count ? detail::integer_at(segments.starts, k)
                            : detail::integer_at(segments.lengths, k - plan.count);
    } else if constexpr (is_offsets<Segments>) {
      return detail::integer_at(segments.offsets, k);
    } else if constexpr (is_keys<Segments>) {
      return own_path.start_of(thread_worker{}, k, plan.items, in_proportion(k, plan.count, plan.items));
    } else {
      return k == plan.count ? plan.items : k * segments.length;
    }
  }
};

enum class plan_step : unsigned char { sum_shares, check_and_cut };

inline namespace GRIDFOLD_DETAIL_ABI {

template <plan_step Step, class Segments>
__global__ void __launch_bounds__(plan_study<Segments>::threads) plan_kernel(const plan_study<Segments> study) {
  assume_plain_launch<plan_study<Segments>::threads>();
  if constexpr (Step == plan_step::sum_shares) {
    study.sum_shares();
  } else {
    study.check_and_cut();
  }
}

// Puts all of a study's work on the stream.
template <class Segments>
status start_study(const plan_study<Segments>& study, cudaStream_t stream) {
  GRIDFOLD_DETAIL_TRY(
      from_cuda(cudaMemsetAsync(study.findings, 0xff, sizeof(plan_findings), stream), "making a segment plan"));
  if constexpr (is_spans<Segments>) {
    const kernel_handle summing(plan_kernel<plan_step::sum_shares, Segments>, 0, 0);
    GRIDFOLD_DETAIL_TRY(
        summing.launch(launch_kind::plain, {static_cast<int>(study.shares), study.threads}, stream, study));
  }
  const kernel_handle cutting(plan_kernel<plan_step::check_and_cut, Segments>, 0, 0);
  const int64_t blocks =
      min_of<int64_t>(divide_up<int64_t>(study.most_threads(), study.threads), tuning::max_plan_blocks);
  return cutting.launch(launch_kind::plain, {static_cast<int>(blocks), study.threads}, stream, study);
}

// As a template argument, it keeps apart the copies of a function that launches kernels from outside this namespace.
struct this_build {};

} // namespace GRIDFOLD_DETAIL_ABI
} // namespace detail

/// Segments that have been checked and divided once, for many calls with any operator, group and launch shape.
/// The caller keeps the segments' arrays alive and unchanged. Any number of launches may use a plan at once.
class segment_plan {
 public:
  /// Studies the segments of a range of `item_count` items, on the options' stream, and waits for it.
  /// Throws gridfold::error on failure. If the segments are bad, it names the first bad entry.
  template <class Segments, class = detail::this_build>
  segment_plan(const Segments& segments, int64_t item_count, const launch_options& options = {}) {
    static_assert(!detail::is_planned<Segments>, "gridfold: these segments have a plan already");
    if constexpr (detail::check_segment_form<Segments>() && !detail::is_planned<Segments>) {
      const detail::launch_request& request = request_of(options);
      const auto make = [&](const auto& counted) -> status {
        detail::plan_study study(counted, item_count, request.work_items);
        bytes_ = study.bytes();
        memory_ = detail::allocate(bytes_, "allocating a segment plan");
        study.lay_over(static_cast<char*>(memory_.get()));
        detail::plan_findings found{};
        GRIDFOLD_DETAIL_TRY(detail::start_study(study, request.stream));
        GRIDFOLD_DETAIL_TRY(detail::read_from_device(study.findings, found, request.stream));
        return study.conclude(found, plan_);
      };
      detail::with_known_count(segments, item_count, request.stream, make).check();
    }
  }

  /// What kernels take. A plan also converts to it.
  [[nodiscard]] segment_plan_ref ref() const& { return memory_ ? plan_ : segment_plan_ref{}; }

  template <class View = segment_plan_ref>
  segment_plan_ref ref() const&& {
    return detail::refuse_temporary<View>();
  }
  operator segment_plan_ref() const& { return ref(); } // NOLINT(google-explicit-constructor)
  template <class View = segment_plan_ref>
  operator segment_plan_ref() const&& { // NOLINT(google-explicit-constructor)
    return detail::refuse_temporary<View>();
  }

  /// The device memory that it owns, in bytes.
  [[nodiscard]] size_t size() const { return memory_ ? bytes_ : 0; }

 private:
  detail::device_memory memory_;
  size_t bytes_ = 0;
  segment_plan_ref plan_;
};

} // namespace gridfold
