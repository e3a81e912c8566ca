// Random calls of the host launchers.
#pragma once

#include "segment_calls.cuh"

#include <support/device.cuh>

#ifdef __CUDACC_RDC__
#include "child_calls.cuh"
#endif
#ifdef GRIDFOLD_SOAK_HAS_NCCL
#include <gridfold/nccl.cuh>
#endif

namespace soak {

// Calls f with the library's description of the segments.
template <class F>
auto with_segments(const segmentation& parts, const F& f) {
  if (parts.given_as == form::offsets) return f(gf::offsets(parts.offsets, parts.segments));
  if (parts.given_as == form::spans) return f(gf::spans(parts.offsets, parts.lengths, parts.segments));
  if (parts.given_as == form::sorted_keys) return f(gf::sorted_keys(parts.keys, parts.segments));
  return f(gf::fixed_length(parts.length));
}

// The same items, in the segments of `parts` or of a random fixed length.
inline segmentation in_form(const segmentation& parts, form wanted, dice& d) {
  if (wanted != form::fixed_length) return parts.as(wanted);
  return segmentation::fixed(parts.items, d.from_one_to(1 << d.from_one_to(17)));
}

inline int random_threads(dice& d) { return d.heads() ? 32 * d.from_one_to(32) : d.from_one_to(1024); }

// Floats whose partial sums are exact in any order.
struct as_small_float {
  uint64_t seed;

  __host__ __device__ float operator()(int i) const {
    lag_at(i, seed);
    return static_cast<float>(i % 4);
  }
};
struct check_small_floats {
  call c;
  int items;

  __device__ void operator()(float total) const {
    const int rest = items % 4, exact = items / 4 * 6 + rest * (rest - 1) / 2;
    c.deliver(total == static_cast<float>(exact));
  }
};

// Column k becomes the run of the numbers from k on.
struct as_column_run {
  int pitch;
  uint64_t seed;

  __host__ __device__ run_of operator()(int i) const {
    lag_at(i, seed);
    return as_run{}(i / pitch + i % pitch);
  }
};
struct check_column {
  call c;
  int rows, pitch;

  __device__ void operator()(int64_t column, int total) const {
    const int64_t exact = column * rows + int64_t{rows} * (rows - 1) / 2 * pitch;
    c.deliver(static_cast<unsigned>(total) == static_cast<unsigned>(exact), column);
  }
  __device__ void operator()(int64_t column, run_of all) const {
    c.deliver(all.covers(static_cast<int>(column), rows), column);
  }
};

// Puts one round's launches on a stream, and keeps a list of them.
class launcher {
 public:
  launcher(const job& j, cudaStream_t stream) : j_(j), stream_(stream), d_{j.seed} {}

  [[nodiscard]] const tally& launched() const { return launched_; }
  [[nodiscard]] std::string list() const {
    std::string text;
    for (const description& about : list_) text += "\n  launched: " + to_string(about);
    return text;
  }

  void persistent(void (*kernel)(job, int)) {
    const auto options = shaped_options();
    gf::launch_shape shape;
    gf::plan_persistent(kernel, options, shape).check();
    begin(verb::launch_persistent, 0, shape.blocks, shape.threads);
    gf::launch_persistent(kernel, options, reseeded(), shape.blocks).check();
  }

  // An ordinary launch, in clusters where the GPU has them.
  void clustered(void (*kernel)(job)) {
    const unsigned cluster_blocks = support::gpu().major >= 9 ? d_.from_one_to(max_cluster_blocks) : 1;
    const dim3 blocks(cluster_blocks * d_.from_one_to(max_clusters)), threads(random_threads(d_));
    cudaLaunchAttribute cluster{};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {cluster_blocks, 1, 1};
    const cudaLaunchConfig_t config{blocks, threads, 0, stream_, &cluster, cluster_blocks > 1 ? 1U : 0U};
    support::check(cudaLaunchKernelEx(&config, kernel, reseeded()), "a launch");
  }

  template <gf::reduce_method Method>
  void reduce() {
    const int count = j_.parts.items, floats = d_.below(2);
    const verb what = Method == gf::reduce_method::atomic ? verb::launch_atomic_reduce : verb::launch_reduce;
    const call c = begin(what, 1, count, static_cast<int>(Method), floats);
    const auto items = gf::items(j_.items, count);
    const auto options = any_options();
    if (floats == 0) return gf::launch_reduce<Method>(items, gf::sum{}, check_total{c, count}, j_.ws, options).check();
    gf::launch_reduce<Method>(items.map(as_small_float{d_.next()}), gf::sum{}, check_small_floats{c, count}, j_.ws,
                              options)
        .check();
  }

  void segments(form given_as) {
    const segmentation parts = in_form(j_.parts, given_as, d_);
    with_segments(parts, [&](const auto& described) { segmented(verb::launch_segmented_reduce, parts, described); });
  }

  void planned() { segmented(verb::launch_planned_reduce, j_.planned, j_.plan); }

  void matrix_segments(form given_as) {
    matrix_rows rows(in_form(j_.parts, given_as, d_), 8 * max_items, d_);
    const segmentation& parts = rows.parts;
    rows.c = begin(verb::launch_matrix_segments, parts.segments * rows.columns, static_cast<int>(given_as),
                   parts.segments, parts.items, rows.columns);
    with_segments(parts, [&](const auto& described) {
      gf::launch_segmented_reduce(rows.matrix(j_.items), described, gf::sum{}, rows, j_.ws, any_options()).check();
    });
  }

  void columns() {
    const int width = d_.from_one_to(1 << d_.below(14)), pitch = width + d_.below(4);
    const int rows = d_.skewed(max_items / pitch, 4), ordered = d_.below(2);
    const check_column out{begin(verb::launch_column_reduce, width, rows, width, pitch, ordered), rows, pitch};
    const auto matrix = gf::matrix(j_.items, rows, width, pitch);
    const auto options = any_options();
    if (ordered == 0) return gf::launch_column_reduce(matrix, gf::sum{}, out, j_.ws, options).check();
    gf::launch_column_reduce(matrix.map(as_column_run{pitch, d_.next()}), in_order(), out, j_.ws, options).check();
  }

  void by_key() {
    const int count = d_.skewed(max_items, 6), keys = 1 + d_.skewed(most_keys(), 15);
    const check_key out{begin(verb::launch_reduce_by_key, keys, count, keys), count, keys};
    const auto pairs = gf::items(j_.items, count).map(as_pair{keys, d_.next()});
    gf::launch_reduce_by_key(pairs, keys, gf::sum{}, out, j_.ws, any_options()).check();
  }

#ifdef GRIDFOLD_SOAK_HAS_NCCL
  void over_ranks(ncclComm_t comm) {
    const int count = j_.parts.items, ordered = d_.below(2);
    const check_total out{begin(verb::launch_all_reduce, 1, count, ordered), count};
    const auto items = gf::items(j_.items, count);
    if (ordered == 0) return gf::launch_all_reduce(comm, items, gf::sum{}, out, j_.ws, any_options()).check();
    gf::launch_all_reduce(comm, items.map(as_run{}), in_order(), out, j_.ws, any_options()).check();
  }
#endif

#ifdef __CUDACC_RDC__
  void child_chains() {
    const int count = j_.parts.items, callers = d_.from_one_to(max_callers), links = d_.from_one_to(3);
    const call c = begin(verb::launch_child_reduce, callers * links, count, callers, links);
    chain_parent<<<callers, 1, 0, stream_>>>(chain{{c, count}, j_.items, j_.ws, child_options(), links});
    support::check(cudaGetLastError(), "a parent's launch");
  }

  void child_requests() {
    const int count = j_.parts.items, callers = d_.from_one_to(max_requests), levels = d_.from_one_to(3);
    const call c = begin(verb::concurrent_request, callers * ((1 << levels) - 1), count, callers, levels);
    branching_parent<<<1, callers, 0, stream_>>>(branching{{c, count}, j_.items, j_.ws, levels});
    support::check(cudaGetLastError(), "a parent's launch");
  }

  // Each caller's continuation counts as one more result.
  void child_segments() {
    const segmentation& parts = j_.parts;
    const int callers = d_.from_one_to(max_callers);
    const call c = begin(verb::launch_child_segmented_reduce, callers * (parts.segments + 1), parts.segments,
                         parts.items, callers);
    segments_parent<<<1, callers, 0, stream_>>>(j_, c, child_options());
    support::check(cudaGetLastError(), "a parent's launch");
  }
#endif

  static constexpr int max_callers = 4; // far below the budget of pending launches, on all streams together
  static constexpr int max_requests = 100;
  static constexpr int max_cluster_blocks = 8, max_clusters = 100;
  static constexpr int max_blocks = max_cluster_blocks * max_clusters; // of the soak's own kernels

 private:
  call begin(verb what, int results, int a, int b = 0, int c = 0, int d = 0) {
    ++launched_.calls[static_cast<int>(what)];
    launched_.promised[static_cast<int>(what)] += results;
    list_.push_back({what, on_host, static_cast<int>(list_.size()), {a, b, c, d}});
    return {j_.book, list_.back()};
  }

  template <class Segments>
  void segmented(verb what, const segmentation& parts, const Segments& described) {
    const call c =
        begin(what, parts.segments, static_cast<int>(parts.given_as), parts.segments, parts.items, parts.length);
    gf::launch_segmented_reduce(gf::items(j_.items, parts.items), described, gf::sum{}, check_segment{c, parts}, j_.ws,
                                any_options())
        .check();
  }

  job reseeded() {
    job own = j_;
    own.seed = d_.next();
    return own;
  }

  // A small card has a small default workspace.
  [[nodiscard]] int most_keys() const {
    int keys = 40000;
    while (gf::keyed_workspace_bytes<gf::sum, float>(keys + 1) > j_.ws.size()) keys /= 2;
    return keys;
  }

  // Every cooperative kernel fits one block on each SM.
  gf::launch_options shaped_options() {
    auto options = gf::launch_options{}.stream(stream_).threads(random_threads(d_));
    if (d_.below(4) == 0) return options.blocks(d_.from_one_to(support::gpu().multiProcessorCount));
    return options.max_blocks(d_.from_one_to(max_blocks / 2));
  }

  // An open shape allows the launchers their lean kernels.
  gf::launch_options any_options() {
    auto options = d_.heads() ? shaped_options() : gf::launch_options{}.stream(stream_);
    return options.dependent_launch(d_.below(8) != 0);
  }

  gf::launch_options child_options() {
    if (d_.heads()) return {};
    return gf::launch_options{}.threads(32 * d_.from_one_to(8)).max_blocks(d_.from_one_to(max_blocks / 2));
  }

  job j_;
  cudaStream_t stream_;
  dice d_;
  tally launched_{};
  std::vector<description> list_;
};

} // namespace soak
