// Segments with operators that cost more than a sum: moments, exact sums, and rigid bodies' force and torque.
#include "segment_bench.cuh"

#include <thrust/iterator/transform_iterator.h>
#include <rigid_bodies.cuh>

namespace bench {
namespace {

constexpr int item_count = segment_bench::item_count;

struct welford {
  float count, mean, squares;
};
struct to_welford {
  __host__ __device__ welford operator()(float x) const { return {1, x, 0}; }
};
struct merge_welford {
  __device__ welford operator()(const welford& a, const welford& b) const {
    const float count = a.count + b.count, step = b.mean - a.mean;
    const float share = count == 0 ? 0 : __fdividef(b.count, count);
    return {count, a.mean + step * share, a.squares + b.squares + step * step * a.count * share};
  }
};

void moments_rows(report& out, const segment_bench& bench, const std::string& name, const length_of& length) {
  using result = gf::result_t<gf::moments, float>;
  const host_division host(item_count, length);
  const division parts = host.view();
  const support::device_array<result> ours(parts.segments);
  const support::device_array<welford> theirs(parts.segments);
  const support::timing time = bench.data.time(item_count, [&](int call) {
    gf::launch_segmented_reduce(bench.input(call, item_count), gf::offsets(parts.offsets, parts.segments),
                                gf::moments{}, ours.data(), bench.data.workspace, bench.data.options())
        .check();
  });
  const support::timing cub_time = bench.data.time(item_count, [&](int call) {
    bench.data.cub([&](void* scratch, std::size_t& bytes) {
      return cub::DeviceSegmentedReduce::Reduce(
          scratch, bytes, thrust::make_transform_iterator(bench.data.input(call, item_count), to_welford{}),
          theirs.data(), parts.segments, parts.offsets, parts.offsets + 1, merge_welford{}, welford{},
          bench.data.stream);
    });
  });
  const std::vector<result> found = ours.read();
  const std::vector<welford> expected = theirs.read();
  for (int s = 0; s < parts.segments; ++s) {
    if (!(std::abs(found[s].mean - expected[s].mean) <= 1e-5 &&
          std::abs(found[s].variance() - expected[s].squares / expected[s].count) <= 1e-5))
      throw std::runtime_error(support::format("the moments of segment %d differ from CUB's", s));
  }
  out.add("moments, " + name, time, {{"cub::DeviceSegmentedReduce, Welford", cub_time}});
  out.add("moments, " + name, time, {bench.flat(4.0 * item_count + (4.0 + sizeof(result)) * parts.segments)});
}

void exact_row(report& out, const segment_bench& bench, const std::string& name, const length_of& length) {
  const host_division host(item_count, length);
  const division parts = host.view();
  out.add("exact_sum, " + name, bench.time_ours(parts, gf::offsets(parts.offsets, parts.segments), gf::exact_sum{}),
          {{"gridfold sum", bench.time_offsets(parts)}});
}

// A team knows its body, so it loads the centre once and keeps six sums in registers.
template <int Lanes, class Vector>
__global__ void bodies_by_hand(rigid::bodies<Vector> all) {
  const int body = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x) / Lanes;
  const int lane = static_cast<int>(threadIdx.x % Lanes);
  decltype(Vector::x) sums[6] = {};
  if (body < all.count) {
    const Vector centre = all.centres[body];
    for (int i = all.offsets[body] + lane, end = all.offsets[body + 1]; i < end; i += Lanes) {
      const auto each = rigid::load_of(centre, all.positions[i], all.forces[i]);
      for (int k = 0; k < 6; ++k) sums[k] += each[k];
    }
  }
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    for (auto& sum : sums) sum += __shfl_xor_sync(~0U, sum, distance);
  }
  if (body < all.count && lane == 0) {
    all.total_forces[body] = {sums[0], sums[1], sums[2], 0};
    all.total_torques[body] = {sums[3], sums[4], sums[5], 0};
  }
}

// A mean of 3 stands for water, whose bodies are all alike.
template <class Vector>
void bodies_row(report& out, const segment_bench& bench, const char* type, int mean) {
  const rigid::scene<Vector> scene(support::offsets_for(
      1500000, [=](std::int64_t body) { return mean == 3 ? 3 : support::uniform_length(body, 2 * mean - 1); }));
  const rigid::bodies<Vector> all = scene.view();
  const cudaStream_t stream = bench.data.stream;
  const auto time = [&](const auto& call) {
    scene.check([&] { call(0); });
    return support::time_in_graph(stream, 20, call);
  };
  const auto by_hand = [&](auto kernel, int lanes) {
    return entry{"by hand, the best of 1, 8 and 32 lanes",
                 time([&](int) { kernel<<<(all.count * lanes + 255) / 256, 256, 0, stream>>>(all); })};
  };
  const std::vector<entry> peers{by_hand(bodies_by_hand<1, Vector>, 1), by_hand(bodies_by_hand<8, Vector>, 8),
                                 by_hand(bodies_by_hand<32, Vector>, 32)};
  const auto add = [&](const char* how, const auto& segments) {
    out.add(support::format("rigid bodies of %d, %s, %s", mean, type, how),
            time([&](int) { rigid::sum_per_body(all, segments, bench.data.workspace, stream).check(); }), peers);
  };
  const auto offsets = gf::offsets(all.offsets, all.count);
  const gf::segment_plan plan(offsets, all.particles);
  add("plan", plan.ref());
  add("no plan", offsets);
}

struct alignas(16) padded_double3 {
  double x, y, z, unused;
};

void operators(report& out) {
  const segment_bench bench;
  const auto up_to_299 = [](std::int64_t s) { return support::uniform_length(s, 299); };
  for (const int length : {50, 100, 197, 300, 600, 1535})
    moments_rows(out, bench, "length " + size_name(length), [=](std::int64_t) { return length; });
  moments_rows(out, bench, "uniform 1..299", up_to_299);
  for (const int length : {3, 50, 300})
    exact_row(out, bench, "length " + size_name(length), [=](std::int64_t) { return length; });
  exact_row(out, bench, "uniform 1..299", up_to_299);
  exact_row(out, bench, "power law", support::power_law_length);
  exact_row(out, bench, "length 2^16", [](std::int64_t) { return 1 << 16; });
  for (const int mean : {3, 20, 150}) bodies_row<float4>(out, bench, "float", mean);
  for (const int mean : {3, 20, 150}) bodies_row<padded_double3>(out, bench, "double", mean);
}

const registration suite("segment-operators", operators);

} // namespace
} // namespace bench
