// Whole jobs on rows, written with ranges as the manual advises. Where there is a hand-written kernel, the other must
// give its results.
#include "peers/row_jobs.cuh"

#include "rows.cuh"

#include <rms_norm_fp8.cuh>

namespace bench {
namespace {

using rows::block_for;
using rows::fp8;

constexpr tolerance code_tolerance{0.126F, 0.02F}, float_tolerance{1e-4F, 1e-6F}, no_tolerance{0, 0};

__global__ void quantize_row(peers::quantize_args args) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * args.width;
  const auto pairs = gf::zip(gf::items(args.x + start, args.width), gf::items(args.weight, args.width));
  const auto terms = pairs.map([](float v, float w) { return cuda::std::make_tuple(v * v, fabsf(v * w)); });
  const auto totals = gf::all_reduce(block, terms, gf::fuse(gf::sum{}, gf::maximum{}));
  const float norm = rsqrtf(cuda::std::get<0>(totals) / static_cast<float>(args.width) + rows::epsilon);
  const float factor =
      norm * peers::store_scale(cuda::std::get<1>(totals) * norm, args.scales + blockIdx.x, threadIdx.x == 0);
  gf::store(block, pairs.map([=](float v, float w) { return v * w * factor; }), args.codes + start);
}

__global__ void group_norm(peers::group_norm_args args) {
  const auto block = cg::this_thread_block();
  const int count = args.channels * args.pixels;
  const std::size_t start = std::size_t{blockIdx.x} * count;
  const auto stats = gf::all_reduce(block, gf::items(args.x + start, count), gf::moments{});
  const float scale = rsqrtf(stats.variance() + rows::epsilon);
  for (int k = 0; k < args.channels; ++k) {
    const unsigned channel = blockIdx.x % peers::norm_groups * args.channels + k;
    const float a = scale * float(args.weight[channel]), b = float(args.bias[channel]) - stats.mean * a;
    const std::size_t first = start + static_cast<std::size_t>(k) * args.pixels;
    const auto pixels = gf::items(args.x + first, args.pixels);
    gf::store(block, pixels.map([=](float v) { return peers::silu(v * a + b); }), args.y + first);
  }
}

__global__ void gumbel_sample([[maybe_unused]] peers::sample_args args) {
#ifdef SUPPORT_HAS_CLUSTERS
  const unsigned row = cg::this_grid().cluster_index().x;
  const auto keys = gf::items(args.logits + std::size_t{row} * args.vocabulary, args.vocabulary)
                        .enumerate()
                        .map([=](unsigned i, float v) { return v * args.inverse_temperature + peers::gumbel(row, i); });
  if (const auto best = gf::reduce(cg::this_cluster(), keys, gf::arg_max{}))
    args.tokens[row] = static_cast<int>(best->index);
#endif
}

struct magnitude {
  __host__ __device__ float operator()(float v) const { return fabsf(v); }
};

__global__ void softmax(const __half* x, __half* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::items(x + start, width);
  const auto stats = gf::all_reduce(block, row, gf::softmax_stats{});
  gf::store(block, row.map([=](float v) { return stats.probability(v); }), y + start);
}

__global__ void reference_softmax(const __half* x, __half* y, int width) {
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const double sum = reference_sum(width, [&](int i) { return exp(exact(x[start + i])); });
  for (int i = static_cast<int>(threadIdx.x); i < width; i += reference_threads)
    y[start + i] = exp(exact(x[start + i])) / sum;
}

__global__ void rms_norm_of_codes(const fp8* x, fp8* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::items(x + start, width).map([](fp8 v) { return float(v); });
  const float squares = gf::all_reduce(block, row.map([](float v) { return v * v; }), gf::sum{});
  const float scale = rsqrtf(squares / static_cast<float>(width) + rows::epsilon);
  gf::store(block, row.map([=](float v) { return v * scale; }), y + start);
}

struct arrays {
  device_array<bf16> x = bell_array<bf16>(most_row_items, 1, 1), y{most_row_items}, expected{most_row_items};
  device_array<bf16> weight = bell_array<bf16>(1 << 15, 1, 2), bias = bell_array<bf16>(1 << 15, 1, 3);
};

// The block has a thread for each 64 bytes of the output.
template <bool InGroups>
void quantize(report& out, const arrays& a, row_shape shape) {
  row_job job(format("RMSNorm to FP8, a scale for each %s, ", InGroups ? "128" : "row") + shape.name(), shape.items());
  const device_array<float> scales(shape.items() / 128), expected_scales(scales.size());
  auto *codes = reinterpret_cast<fp8*>(a.y.data()), *expected = reinterpret_cast<fp8*>(a.expected.data());
  const auto args = [&](std::size_t at) {
    return peers::quantize_args{a.x.data() + at, a.weight.data(), codes + at, scales.data(), shape.width};
  };
  for_each_of<1, 2, 4>([&](auto packs) {
    const auto kernel =
        InGroups ? peers::quantize_groups<decltype(packs)::value> : peers::quantize_row<decltype(packs)::value>;
    const unsigned threads = threads_for(shape.width, 8 * packs);
    if (packs == 1) {
      kernel<<<shape.rows, threads>>>({a.x.data(), a.weight.data(), expected, expected_scales.data(), shape.width});
      job.expect(codes, expected, shape.items(), code_tolerance);
      job.expect(scales.data(), expected_scales.data(), InGroups ? scales.size() : shape.rows, float_tolerance);
    }
    job.by_hand([&](std::size_t at) { kernel<<<shape.rows, threads, 0, job.stream>>>(args(at)); });
  });
  const unsigned threads = shape.rows < 100 ? block_for<bf16>(shape.width, true) : block_for<fp8>(shape.width);
  job.ours("", [&](std::size_t at) {
    if constexpr (InGroups) {
      rows::rms_norm_fp8<<<shape.rows, threads, 0, job.stream>>>(a.x.data() + at, a.weight.data(), codes + at,
                                                                 scales.data(), shape.width);
    } else {
      quantize_row<<<shape.rows, threads, 0, job.stream>>>(args(at));
    }
  });
  job.finish(out);
}

void normalise_groups(report& out, const arrays& a) {
  constexpr int channels = 10, pixels = 64 * 64;
  constexpr row_shape shape{16 * peers::norm_groups, channels * pixels};
  row_job job("GroupNorm and SiLU, 16 x 320 x 64 x 64", shape.items());
  const auto args = [&](std::size_t at, bf16* y) {
    return peers::group_norm_args{a.x.data() + at, a.weight.data(), a.bias.data(), y + at, channels, pixels};
  };
  const auto by_hand = [&](unsigned blocks, cudaStream_t on, const peers::group_norm_args& own) {
    support::launch_clusters(peers::group_norm<4>, shape.rows,
                             {blocks, threads_for(shape.width, 32, static_cast<int>(blocks))}, on, own);
  };
  by_hand(2, nullptr, args(0, a.expected.data()));
  job.expect(a.y.data(), a.expected.data(), shape.items(), bf16_tolerance);
  for (const unsigned blocks : {2, 4, 8})
    job.by_hand([&](std::size_t at) { by_hand(blocks, job.stream, args(at, a.y.data())); });
  job.ours("", [&](std::size_t at) {
    group_norm<<<shape.rows, block_for<bf16>(shape.width), 0, job.stream>>>(args(at, a.y.data()));
  });
  job.finish(out);
}

// Each side has its best cluster.
void sample(report& out, const device_array<float>& logits, int count) {
  const row_shape shape{count, 151936};
  row_job job("Gumbel arg_max, " + shape.name(), shape.items(), sizeof(float));
  const device_array<int> tokens(count), expected(count);
  const auto args = [&](std::size_t at, int* to) {
    return peers::sample_args{logits.data() + at, to, shape.width, 1.25F};
  };
  support::launch_clusters(peers::gumbel_sample<4>, count, {1, 512}, nullptr, args(0, expected.data()));
  job.expect(tokens.data(), expected.data(), count, no_tolerance);
  for (const unsigned blocks : {1, 4, 8, 16}) {
    for (const unsigned threads : {512, 1024}) {
      const auto launcher = [&](void (*kernel)(peers::sample_args)) {
        return [&, kernel](std::size_t at) {
          support::launch_clusters(kernel, count, {blocks, threads}, job.stream, args(at, tokens.data()));
        };
      };
      job.by_hand(launcher(peers::gumbel_sample<4>));
      job.ours(format("%u blocks of %u", blocks, threads), launcher(gumbel_sample));
    }
  }
  job.finish(out);
}

void column_peaks(report& out, const arrays& a) {
  constexpr row_shape shape{8192, 7168};
  row_job job("each column's largest magnitude, " + shape.name(), shape.items());
  const device_array<float> peaks(shape.width), expected(shape.width);
  const auto by_hand = [&](unsigned parts, cudaStream_t on, std::size_t at, float* to) {
    support::check(cudaMemsetAsync(to, 0, shape.width * sizeof(float), on));
    peers::column_peaks<8>
        <<<dim3(shape.width / 256, parts), dim3(32, 8), 0, on>>>(a.x.data() + at, shape.rows, shape.width, to);
  };
  by_hand(1, nullptr, 0, expected.data());
  job.expect(peaks.data(), expected.data(), shape.width, no_tolerance);
  for (const unsigned parts : {32, 37})
    job.by_hand([&](std::size_t at) { by_hand(parts, job.stream, at, peaks.data()); });
  const gf::workspace ws;
  job.ours("", [&](std::size_t at) {
    gf::launch_column_reduce(gf::matrix(a.x.data() + at, shape.rows, shape.width).map(magnitude{}), gf::maximum{},
                             peaks.data(), ws, gf::launch_options{}.stream(job.stream))
        .check();
  });
  job.finish(out);
}

// reference(x, y, shape) launches what the kernel must match.
template <class T, class Reference>
void beside_a_copy(report& out, const char* name, void (*kernel)(const T*, T*, int), tolerance allowed,
                   const Reference& reference) {
  constexpr std::size_t items = (std::size_t{200} << 20) / sizeof(T);
  const device_array<T> x = bell_array<T>(2 * items + 256, 1, 4), y(x.size()), expected(items);
  std::vector<row> shapes;
  for (int k = 0; k < 9; ++k) {
    const int width = static_cast<int>(std::exp2(12 + 2 * support::uniform(k, 5))) & -(k % 2 == 0 ? 16 : 1);
    const row_shape shape{static_cast<int>(items / width), width};
    row_job job(shape.name(), shape.items(), sizeof(T));
    reference(x.data(), expected.data(), shape);
    job.expect(y.data(), expected.data(), shape.items(), allowed);
    job.copy_as_floor(x.data(), y.data());
    job.ours("", [&](std::size_t at) {
      kernel<<<shape.rows, block_for<T>(width), 0, job.stream>>>(x.data() + at, y.data() + at, width);
    });
    shapes.push_back(job.shape());
  }
  out.add_spread(name, shapes);
}

void row_jobs(report& out) {
  const arrays a;
  for (const int count : {16384, 32}) {
    quantize<false>(out, a, {count, 7168});
    quantize<true>(out, a, {count, 7168});
  }
  column_peaks(out, a);
  beside_a_copy(out, "softmax of halves: ", softmax, {2e-3F, 1e-4F}, [](const __half* x, __half* y, row_shape shape) {
    reference_softmax<<<shape.rows, reference_threads>>>(x, y, shape.width);
  });
  beside_a_copy(out, "RMSNorm of FP8: ", rms_norm_of_codes, code_tolerance, [](const fp8* x, fp8* y, row_shape shape) {
    reference_norm<fp8><<<shape.rows, reference_threads>>>(x, nullptr, nullptr, nullptr, y, nullptr, shape.width);
  });
  if (support::gpu().major < 9) return out.skip("GroupNorm and Gumbel sampling", "their peers need clusters");
  normalise_groups(out, a);
  const auto logits = bell_array<float>(most_row_items / 2, 3, 5);
  for (const int count : {32, 256}) sample(out, logits, count);
}

const registration suite("row-jobs", row_jobs);

} // namespace
} // namespace bench
