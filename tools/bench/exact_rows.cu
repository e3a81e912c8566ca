// Row kernels with exact sums, beside the same kernels with plain ones.
#include "rows.cuh"

#include <invariant_rows.cuh>
#include <rms_norm.cuh>

namespace bench {
namespace {

using kernel = void (*)(const bf16*, const bf16*, bf16*, int);

template <class Sum, int N>
__global__ void held_norm(const bf16* x, const bf16* weight, bf16* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::load<N>(block, x + start, width);
  const float squares = gf::all_reduce(block, row.map(invariant::square{}), Sum{});
  const float scale = rsqrtf(squares / static_cast<float>(width) + rows::epsilon);
  gf::zip(row, row.load(weight)).map([=](float v, float w) { return v * scale * w; }).store(y + start);
}

// As in the manual. The weights are the bias too.
template <class Sum>
__global__ void layer_norm(const bf16* x, const bf16* weight, bf16* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::items(x + start, width);
  const auto count = static_cast<float>(width);
  const float mean = gf::all_reduce(block, row, Sum{}) / count;
  const float squares = gf::all_reduce(block, row.map([=](float v) { return (v - mean) * (v - mean); }), Sum{});
  const float scale = rsqrtf(squares / count + rows::epsilon);
  const auto all = gf::zip(row, gf::items(weight, width), gf::items(weight, width));
  gf::store(block, all.map([=](float v, float w, float b) { return fmaf((v - mean) * scale, w, b); }), y + start);
}

__global__ void plain_log_softmax(const bf16* x, float* y, int width) {
  const auto block = cg::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::items(x + start, width);
  const float peak = gf::all_reduce(block, row, gf::maximum{});
  const float sum = gf::all_reduce(block, row.map(invariant::exp_below{peak}), gf::sum{});
  invariant::write_log_softmax(block, x + start, y + start, width, peak, sum);
}

__global__ void reference_log_softmax(const bf16* x, float* y, int width) {
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const double log_sum = log(reference_sum(width, [&](int i) { return exp(exact(x[start + i])); }));
  for (int i = static_cast<int>(threadIdx.x); i < width; i += reference_threads)
    y[start + i] = static_cast<float>(exact(x[start + i]) - log_sum);
}

void log_softmax(report& out, const bf16* x, row_shape shape) {
  const device_array<float> y(most_row_items), expected(shape.items());
  row_job job("log-softmax, " + shape.name(), shape.items());
  reference_log_softmax<<<shape.rows, reference_threads>>>(x, expected.data(), shape.width);
  job.expect(y.data(), expected.data(), shape.items(), {1e-5F, 1});
  const auto launcher = [&](void (*own)(const bf16*, float*, int)) {
    return [&, own](std::size_t at) {
      own<<<shape.rows, rows::block_for<float>(shape.width), 0, job.stream>>>(x + at, y.data() + at, shape.width);
    };
  };
  job.by_hand(launcher(plain_log_softmax), "gridfold sum");
  job.ours("", launcher(invariant::log_softmax<invariant::by_block>));
  job.finish(out);
}

// No double holds the sum of a few such squares.
struct far_apart {
  __device__ bf16 operator()(std::size_t i) const {
    return ldexp(support::uniform(i), static_cast<int>(support::hash(i, 1) % 100) - 50);
  }
};

void exact_rows(report& out) {
  const device_array<bf16> x = bell_array<bf16>(most_row_items, 1, 1), y(x.size()), expected(x.size());
  const auto weight = bell_array<bf16>(1 << 15, 1, 2);
  const auto add = [&](const char* name, row_shape shape, kernel plain, kernel exact, unsigned threads,
                       bool centred = false) {
    row_job job(name + (", " + shape.name()), shape.items());
    reference_norm<bf16><<<shape.rows, reference_threads>>>(
        x.data(), nullptr, weight.data(), centred ? weight.data() : nullptr, expected.data(), nullptr, shape.width);
    job.expect(y.data(), expected.data(), shape.items(), bf16_tolerance);
    const auto launcher = [&](kernel own) {
      return [&, own](std::size_t at) {
        own<<<shape.rows, threads, 0, job.stream>>>(x.data() + at, weight.data(), y.data() + at, shape.width);
      };
    };
    job.by_hand(launcher(plain), "gridfold sum");
    job.ours("", launcher(exact));
    job.finish(out);
  };
  const kernel plain = rows::rms_norm<bf16>, exact = invariant::rms_norm<invariant::by_block>;
  for (const row_shape shape : {row_shape{1, 4096}, {128, 4096}, {32768, 4096}, {16384, 8192}}) {
    const bool few = shape.rows < 1000;
    const unsigned threads = rows::block_for<bf16>(shape.width, few);
    add("RMSNorm", shape, plain, exact, threads);
    add(few ? "RMSNorm, load<16>" : "RMSNorm, load<32>", shape, few ? held_norm<gf::sum, 16> : held_norm<gf::sum, 32>,
        few ? held_norm<gf::exact_sum, 16> : held_norm<gf::exact_sum, 32>, threads);
  }
  add("LayerNorm", {32768, 4096}, layer_norm<gf::sum>, layer_norm<gf::exact_sum>, 128, true);
  log_softmax(out, x.data(), {4096, 32000});
  support::fill(x.data(), x.size(), far_apart{});
  add("RMSNorm, all exponents", {32768, 4096}, plain, exact, 128);
}

const registration suite("exact-rows", exact_rows);

} // namespace
} // namespace bench
