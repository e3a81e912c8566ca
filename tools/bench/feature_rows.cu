// Segments of a matrix's rows: bags, a graph's neighbours, GroupNorm's statistics and the merge of split attention.
#include "arena.cuh"
#include "contest.cuh"
#include "peers/feature_rows.cuh"

#include <neighbour_means.cuh>
#include <support/more_lengths.hpp>

namespace bench {
namespace {

using peers::bf16;
using support::format;

template <class T>
__global__ void __launch_bounds__(1024)
    bags_by_grid(const T* x, int rows, int width, const int* offsets, int segments, float* out, gf::workspace_ref ws) {
  gf::segmented_reduce(cg::this_grid(), gf::matrix(x, rows, width), gf::offsets(offsets, segments), gf::sum{}, out, ws);
}

struct segment_of_row {
  const int* offsets;
  int segments;
  __device__ int operator()(std::size_t row) const {
    int low = 0;
    for (int high = segments; high - low > 1;)
      (static_cast<std::size_t>(offsets[(low + high) / 2]) <= row ? low : high) = (low + high) / 2;
    return low;
  }
};

template <class T>
class bags {
 public:
  bags(const arena<T>& data, const std::vector<int>& offsets, int width)
      : data_(data),
        offsets_(offsets),
        lengths_(support::lengths_between(offsets)),
        rows_(offsets.back()),
        segments_(static_cast<int>(offsets.size() - 1)),
        width_(width),
        ways_(std::size_t{1} * segments_ * width, 1e-4, 4),
        by_thread_(ways_("a thread for each segment and column", [&] {
          peers::by_segment_and_column<false><<<(segments_ * width + 255) / 256, 256, 0, ways_.stream()>>>(
              data.data(), nullptr, offsets_.data(), segments_, width, ways_.out());
        })) {}

  [[nodiscard]] row launched() { return {{}, {}, launch(gf::offsets(offsets_.data(), segments_)), flat(), {}}; }

  void add_forms(report& out, const std::string& job) {
    const auto offsets = gf::offsets(offsets_.data(), segments_);
    const support::device_array<int> keys(rows_);
    support::fill(keys.data(), rows_, segment_of_row{offsets_.data(), segments_});
    const gf::segment_plan plan(offsets, rows_);
    const auto in_kernel = [&] {
      gf::launch_persistent(bags_by_grid<T>, ways_.options(), data_.data(), rows_, width_, offsets_.data(), segments_,
                            ways_.out(), data_.workspace.ref())
          .check();
    };
    const support::timing ours = launch(offsets);
    out.add(job, ours, {by_thread_});
    out.add(job, ours, std::vector{flat()});
    out.add(job + ", plan", launch(plan.ref()), {by_thread_});
    out.add(job + ", spans", launch(gf::spans(offsets_.data(), lengths_.data(), segments_)), {by_thread_});
    out.add(job + ", sorted keys", launch(gf::sorted_keys(keys.data(), segments_)), {by_thread_});
    out.add(job + ", in a kernel", ways_("a grid", in_kernel).time, {by_thread_});
  }

 private:
  template <class Segments>
  support::timing launch(const Segments& segments) {
    return ways_("the launcher",
                 [&] {
                   gf::launch_segmented_reduce(gf::matrix(data_.data(), rows_, width_), segments, gf::sum{},
                                               ways_.out(), data_.workspace, ways_.options())
                       .check();
                 })
        .time;
  }

  [[nodiscard]] entry flat() const {
    const std::int64_t floats = (std::int64_t{rows_} * width_ * sizeof(T)) / 4 + std::int64_t{segments_} * (width_ + 1);
    const auto read = [&](int) {
      gf::launch_reduce(gf::items(reinterpret_cast<const float*>(data_.data()), floats), gf::sum{}, ways_.out(),
                        data_.workspace, ways_.options())
          .check();
    };
    return {"the flat sum of as many bytes", support::time_in_graph(ways_.stream(), 4, read, 5)};
  }

  const arena<T>& data_;
  support::device_array<int> offsets_, lengths_;
  int rows_, segments_, width_;
  contest<float> ways_;
  entry by_thread_;
};

// Seeded widths and lengths, of 2^26 items each.
template <class T>
void search_bags(report& out, const arena<T>& data, const char* type, int shapes) {
  std::vector<row> found;
  for (int seed = 0; seed < shapes; ++seed) {
    const auto up_to_power = [&](int draw, int power) {
      return static_cast<int>(std::exp2(std::abs(support::uniform(draw, seed)) * power));
    };
    const int width = seed % 2 == 0 ? up_to_power(0, 15) : 8 * up_to_power(0, 8), scale = up_to_power(1, 9);
    const int law = seed % 3;
    const auto length_of = [&](std::int64_t s) {
      return law == 0   ? support::uniform_length(s, 2 * scale + 1) - 1
             : law == 1 ? scale
                        : std::min<std::int64_t>(scale * support::power_law_length(s), 20000);
    };
    found.push_back(bags<T>(data, support::offsets_for((1 << 26) / width, length_of), width).launched());
    const char* laws[] = {"uniform", "equal", "power law"};
    found.back().note = format("width %d, %s %d", width, laws[law], scale);
  }
  out.add_spread(format("%s, ", type), found);
}

struct random_below {
  int count;
  __device__ int operator()(std::size_t i) const { return static_cast<int>(support::hash(i, 3) % count); }
};

void graph_row(report& out, const arena<float>& data, int width, bool has_hubs) {
  constexpr int edges = 4000000;
  const std::vector<int> starts = support::offsets_for(edges, [&](std::int64_t node) {
    return has_hubs ? std::min<std::int64_t>(3 * support::power_law_length(node), 20000)
                    : support::uniform_length(node, 32);
  });
  const auto nodes = static_cast<int>(starts.size() - 1);
  const support::device_array<int> offsets(starts), sources(edges);
  support::fill(sources.data(), edges, random_below{nodes});
  contest<float> ways(std::size_t{1} * nodes * width, 1e-5, 2);
  const entry by_thread = ways("a thread for each node and column", [&] {
    peers::by_segment_and_column<true><<<(nodes * width + 255) / 256, 256, 0, ways.stream()>>>(
        data.data(), sources.data(), offsets.data(), nodes, width, ways.out());
  });
  const entry by_warp = ways("a warp for each node", [&] {
    peers::neighbours_by_warp<<<(nodes + 3) / 4, 128, 0, ways.stream()>>>(
        reinterpret_cast<const float4*>(data.data()), sources.data(), offsets.data(), nodes, width / 4,
        reinterpret_cast<float4*>(ways.out()));
  });
  const entry ours = ways("the sample", [&] {
    neighbours::mean_features({nodes, edges, offsets.data(), sources.data()}, data.data(), width, ways.out(),
                              data.workspace, ways.stream())
        .check();
  });
  out.add(format("neighbours' means, width %d, %s", width, has_hubs ? "power law" : "1 to 32 each"), ours.time,
          {by_thread, by_warp});
}

// A group's mean and variance follow from its channels' means and mean squares.
struct mean_and_square {
  __host__ __device__ double2 operator()(const gf::moments_result<float>& channel) const {
    return {channel.mean, channel.variance() + double{channel.mean} * channel.mean};
  }
};
struct store_group {
  float2* out;
  double share;
  __device__ void operator()(std::int64_t group, double2 sums) const {
    const double mean = sums.x * share;
    out[group] = {static_cast<float>(mean), static_cast<float>(sums.y * share - mean * mean)};
  }
};

void group_norm_row(report& out, const arena<bf16>& data) {
  constexpr int samples = 16, pixels = 4096, channels = 320, groups = samples * peers::norm_groups;
  constexpr int items = samples * pixels * channels, per_group = channels / peers::norm_groups;
  const support::device_array<gf::moments_result<float>> by_channel(std::size_t{samples} * channels);
  const support::device_array<float2> statistics(groups);
  const auto ours = [&](int call) {
    gf::launch_segmented_reduce(gf::matrix(data.input(call, items), samples * pixels, channels),
                                gf::fixed_length(pixels), gf::moments{}, by_channel.data(), data.workspace,
                                data.options())
        .check();
    gf::launch_segmented_reduce(gf::items(by_channel.data(), by_channel.size()).map(mean_and_square{}),
                                gf::fixed_length(per_group), gf::sum{}, store_group{statistics.data(), 1.0 / per_group},
                                data.workspace, data.options())
        .check();
  };
  ours(0);
  const std::vector<float2> found = statistics.read();
  std::vector<entry> by_hand;
  for (const int parts : {16, 32}) {
    for (const int threads : {320, 480}) {
      const auto theirs = [&](int call) {
        support::check(cudaMemsetAsync(statistics.data(), 0, groups * sizeof(float2), data.stream));
        peers::group_sums_nhwc<<<samples * parts, threads, std::size_t{64} * threads, data.stream>>>(
            data.input(call, items), pixels, channels, parts, statistics.data());
      };
      theirs(0);
      const std::vector<float2> sums = statistics.read();
      for (int group = 0; group < groups; ++group) {
        const double offset = sums[group].x / (pixels * per_group);
        support::expect_near(found[group].y, sums[group].y / (pixels * per_group) - offset * offset, 1e-4,
                             "a variance");
      }
      by_hand.push_back({"by hand", data.time(items, theirs)});
    }
  }
  out.add("GroupNorm's statistics, NHWC, 16 x 4096 x 320", data.time(items, ours), by_hand);
}

// A block for each head.
__global__ void merge_by_block(peers::split_attention job) {
  const auto block = cg::this_thread_block();
  const float* lse = job.lse + blockIdx.x * job.splits;
  const auto stats = gf::all_reduce(block, gf::items(lse, job.splits), gf::softmax_stats{});
  const auto parts = gf::matrix(job.parts + blockIdx.x * job.splits * peers::head_size, job.splits, peers::head_size);
  const auto weighted = parts.enumerate().map(
      [=](std::int64_t split, std::int64_t, float v) { return stats.probability(lse[split]) * v; });
  gf::segmented_reduce(block, weighted, gf::fixed_length(job.splits), gf::sum{},
                       job.out + blockIdx.x * peers::head_size);
}

// The same in one pass, which scales the sum whenever the peak rises.
struct softmax_weighted {
  struct state {
    float peak, total, sum;
  };
  __device__ static state identity() { return {-1e30F, 0, 0}; }
  __device__ static state lift(float2 item) { return {item.x, 1, item.y}; }
  __device__ static state combine(state a, state b) {
    const float peak = fmaxf(a.peak, b.peak), u = __expf(a.peak - peak), v = __expf(b.peak - peak);
    return {peak, u * a.total + v * b.total, u * a.sum + v * b.sum};
  }
  __device__ static float finish(state s) { return __fdividef(s.sum, s.total); }
};

void attention_rows(report& out, const arena<float>& data, int heads, int splits) {
  const int items = heads * splits * peers::head_size;
  contest<bf16> ways(std::size_t{1} * heads * peers::head_size, 0.01, 100);
  const peers::split_attention job{data.data(), data.data() + items, ways.out(), splits};
  const auto kernel = [&](const char* name, auto merge, int blocks, int threads) {
    return ways(name, [&] { merge<<<blocks, threads, 0, ways.stream()>>>(job); });
  };
  const std::vector<entry> by_hand{kernel("by hand", peers::merge_splits<1>, heads / 4, 128),
                                   kernel("by hand", peers::merge_splits<4>, heads, 128),
                                   kernel("by hand", peers::merge_splits<16>, heads, 512)};
  const std::string name = format("split attention, %d x %d", heads, splits);
  out.add(name + ", a block each", kernel("blocks", merge_by_block, heads, std::min(8 * splits, 512)).time, by_hand);
  const auto scored =
      gf::matrix(job.parts, std::int64_t{heads} * splits, peers::head_size)
          .enumerate()
          .map([=] __host__ __device__(std::int64_t row, std::int64_t, float v) { return float2{job.lse[row], v}; });
  const entry launched = ways("the launcher", [&] {
    gf::launch_segmented_reduce(scored, gf::fixed_length(splits), gf::commutative(gf::reducer(softmax_weighted{})),
                                ways.out(), data.workspace, ways.options())
        .check();
  });
  out.add(name + ", launcher", launched.time, by_hand);
}

void feature_rows(report& out) {
  const arena<float> floats;
  const arena<bf16> halves;
  std::vector<int> offsets{0};
  for (int s = 0; s < 65536; ++s)
    offsets.push_back(offsets.back() + static_cast<int>(support::uniform_length(s, 33)) - 1);
  bags<float>(floats, offsets, 64).add_forms(out, "65536 bags of 0 to 32 x 64");
  for (const int width : {32, 128}) {
    graph_row(out, floats, width, false);
    graph_row(out, floats, width, true);
  }
  group_norm_row(out, halves);
  for (const auto& [heads, splits] : {std::pair{32, 64}, {256, 16}, {8192, 8}})
    attention_rows(out, floats, heads, splits);
  search_bags(out, floats, "floats", 40);
  search_bags(out, halves, "bfloat16", 20);
}

const registration suite("feature-rows", feature_rows);

} // namespace
} // namespace bench
