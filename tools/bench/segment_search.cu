// Looks for slow shapes of offsets: seeded mixtures of laws, shuffled, sorted, clustered and padded. Each is timed
// against a flat sum of as many bytes, and the worst become rows.
#include "segment_bench.cuh"

namespace bench {
namespace {

constexpr int shapes = 300;
constexpr int worst_shown = 5;

enum class law : std::uint8_t { equal, uniform, power, log_uniform, mostly_empty, few_long, empty };
enum class order : std::uint8_t { shuffled, rising, falling, clustered };
constexpr const char* law_names[] = {"equal", "uniform", "power law", "log-uniform", "mostly empty", "few long"};
constexpr const char* order_names[] = {"", " rising", " falling", " clustered"};

// A run of segments whose lengths follow one law.
struct zone {
  law lengths;
  order by;
  double scale;
  int cluster;
  int segments;
  std::uint64_t seed;

  // The length that a fraction u of the segments are below.
  [[nodiscard]] __host__ __device__ double quantile(double u) const {
    switch (lengths) {
      case law::equal:
        return scale;
      case law::uniform:
        return floor(u * (2 * scale + 1));
      case law::power:
        return floor(scale * pow(1.0001 - u, -1 / 1.1));
      case law::log_uniform:
        return floor(pow(8 * scale, u));
      case law::mostly_empty:
        return u < 0.9 ? 0 : 10 * scale;
      case law::few_long:
        return u < 0.97 ? 2 : 30 * scale;
      default:
        return 0;
    }
  }

  __device__ double operator()(std::size_t s) const {
    const double place = (static_cast<double>(s) + 0.5) / segments;
    const double drawn = fabs(support::uniform(by == order::clustered ? s / cluster : s, seed));
    return quantile(by == order::rising ? place : by == order::falling ? 1 - place : drawn);
  }

  [[nodiscard]] std::string name() const {
    if (lengths == law::empty) return support::format("%d empty", segments);
    return support::format("%s %.0f%s", law_names[static_cast<int>(lengths)], scale,
                           lengths == law::equal ? "" : order_names[static_cast<int>(by)]);
  }
};

// One to three zones of 2^26 items in all, and perhaps a run of empty segments among them.
std::vector<zone> draw_shape(std::uint64_t seed) {
  std::uint64_t draws = 0;
  const auto below = [&](int count) { return static_cast<int>(support::hash(draws++, seed) % count); };
  const auto up_to_power = [&](int power) { return std::floor(std::exp2(below(64 * power) / 64.0)); };
  std::vector<zone> zones(1 + below(3));
  for (zone& each : zones) {
    each = {static_cast<law>(below(6)),
            static_cast<order>(below(4)),
            up_to_power(below(2) == 0 ? 9 : 18),
            static_cast<int>(up_to_power(12)),
            0,
            support::hash(draws++, seed)};
    double mean = 0;
    for (int k = 0; k < 10000; ++k) mean += each.quantile((k + 0.5) / 10000) / 10000;
    each.segments = static_cast<int>(segment_bench::item_count / std::max(mean, 1.0) / zones.size()) + 1;
  }
  if (below(3) == 0) {
    const zone padding{law::empty, order::shuffled, 0, 1, static_cast<int>(1024 * up_to_power(13)), 0};
    zones.insert(zones.begin() + below(static_cast<int>(zones.size()) + 1), padding);
  }
  return zones;
}

struct to_offset {
  const double* ends;
  __device__ int operator()(std::size_t s) const {
    return s == 0 ? 0 : static_cast<int>(fmin(ends[s - 1], 1.0 * segment_bench::most));
  }
};

void search(report& out) {
  const segment_bench bench;
  const support::device_array<double> ends(segment_bench::most);
  const support::device_array<int> offsets(segment_bench::most + 1);
  std::vector<row> found;
  for (std::uint64_t seed = 0; seed < shapes; ++seed) {
    std::string name;
    int segments = 0;
    for (const zone& each : draw_shape(seed)) {
      support::fill(ends.data() + segments, each.segments, each);
      segments += each.segments;
      name += (name.empty() ? "" : " + ") + each.name();
    }
    bench.add_up(ends.data(), segments);
    support::fill(offsets.data(), segments + 1, to_offset{ends.data()});
    const division parts{offsets.data(), segments, offsets.at(segments)};
    const entry flat{"the flat sum of as many bytes", bench.time_flat(parts.items + 2 * segments)};
    found.push_back({{}, name, bench.time_offsets(parts), flat, {}});
  }
  std::sort(found.begin(), found.end(), [](const row& a, const row& b) { return a.ratio() < b.ratio(); });
  const auto show = [&](const std::string& place, const row& shape) {
    out.add(support::format("%s of %d shapes", place.c_str(), shapes), shape.ours, {shape.peer}, shape.job);
  };
  for (int k = 0; k < worst_shown; ++k) show(k == 0 ? "the worst" : support::format("number %d", k + 1), found[k]);
  show("the tenth percentile", found[shapes / 10]);
  show("the median", found[shapes / 2]);
}

const registration suite("segment-search", search);

} // namespace
} // namespace bench
